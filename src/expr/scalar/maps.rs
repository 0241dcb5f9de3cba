//! Functions that make maps of arrays and of other maps.

use arrow_buffer::BooleanBuffer;

use super::collection::lists_of_length;
use super::items::Items;
use super::list::flattened;
use super::search::item_type;
use super::{Builtin, defined, function};
use crate::base::dialect::values::MapKeys;
use crate::base::error::{Result, bail};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Array, Map};
use crate::expr::binding::ScalarCall;
use crate::expr::coercion::unify_args;
use crate::expr::kernels::merge::interleave;
use crate::types::{Column, ColumnData, DataType};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["map_from_entries"],
        "map_from_entries(array)",
        "A map of structs that each have a key and a value; NULL if one of them is.",
        from_entries,
    ),
    defined(
        &["map_from_arrays"],
        "map_from_arrays(keys, values)",
        "A map of two arrays that are equally long.",
        &[
            "k, v => map_from_entries(fail_if(length(k) <> length(v), 'there must be as many values as keys', arrays_zip(k, v)))",
        ],
    ),
    function(&["map_concat"], "map_concat(a, ...)", "The entries of all the maps.", map_concat),
    defined(
        &["map_contains_key", "map_contains"],
        "map_contains_key(map, key)",
        "Whether the map has the key.",
        &["m, k => array_position(map_keys(m), k) > 0"],
    ),
];

/// The two types of a map.
pub fn key_and_value(map: &DataType) -> [DataType; 2] {
    match map {
        DataType::Map(key, value) => [key, value].map(|of| DataType::clone(of)),
        _ => [DataType::Null, DataType::Null],
    }
}

pub fn entries(keys: Column, values: Column) -> Column {
    Column::new(ColumnData::Struct([keys, values].into()), None)
}

/// Lists of entries as maps, whose keys must differ.
pub fn checked_maps(lists: Column, rule: MapKeys) -> Result<Column> {
    let given = Items::of(&lists).into_column().lists();
    let merged = given.clone().with_equal_keys_merged();
    if rule == MapKeys::Distinct && given.items.fields()[0].null_count() > 0 {
        bail!(Data, "the key of a map cannot be NULL");
    }
    if rule == MapKeys::Distinct && merged.items.len() < given.items.len() {
        bail!(Data, "a map cannot have two equal keys");
    }
    Ok(Column::new(ColumnData::List(merged), lists.nulls().cloned()))
}

fn from_entries(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes(&[Array])?.fallible();
    let result = match item_type(call.type_of(0)) {
        DataType::Struct(ref fields) if let [key, value] = &fields[..] => {
            DataType::Map(key.data_type.clone().into(), value.data_type.clone().into())
        }
        _ => return Err(call.expected(0, "an array of structs with two fields")),
    };
    let rule = call.rules().map_keys;
    call.columns(result, move |args| {
        let items = Items::of(&args.columns[0]);
        let is_whole = BooleanBuffer::collect_bool(args.rows, |row| {
            !items.range(row).any(|item| items.values.is_null(item))
        });
        let entries = items.with_values(items.values.flatten().with_nulls(None));
        checked_maps(entries.with_more_nulls(Some(&is_whole.into())), rule)
    })
}

fn map_concat(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_many(1, &[Map])?.fallible();
    let result = unify_args(&mut call, "the maps")?;
    let rule = call.rules().map_keys;
    call.allocating().columns(result.clone(), move |args| {
        let maps = lists_of_length(
            interleave(&args.columns, &result, args.rows),
            args.columns.len(),
            args.rows,
        );
        checked_maps(flattened(&maps), rule)
    })
}

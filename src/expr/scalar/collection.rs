//! Making arrays, maps and structs, and taking them apart. Items are moved by position, whatever
//! their type.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};
use hashbrown::HashMap;

use super::search::{ItemSearch, item_type};
use super::{Builtin, function};
use crate::base::dialect::values::BadArguments;
use crate::base::dialect::{Dialect, Library};
use crate::base::error::{Result, bail, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Array, Integer, Map};
use crate::expr::binding::ScalarCall;
use crate::expr::coercion::unify;
use crate::expr::kernels::cast::own_items;
use crate::expr::kernels::merge::interleave;
use crate::types::{Column, ColumnData, DataType, Lists, Scalar, StructField};

pub const FUNCTIONS: &[Builtin] = &[
    function(&["array", "list_value"], "array(a, ...)", "An array of the arguments.", array),
    function(
        &["map"],
        "map(key, value, ...)",
        "A map. Of equal keys, the last value is kept.",
        map,
    ),
    function(
        &["struct", "row", "struct_pack"],
        "struct(a, ...)",
        "A struct whose fields are called `col1`, `col2` and so on.",
        |call| {
            let names = (1..=call.args.len()).map(|position| format!("col{position}")).collect();
            structure(call.takes_many(1, &[Any])?, names, 1)
        },
    ),
    function(
        &["named_struct"],
        "named_struct(name, value, ...)",
        "A struct with these fields.",
        named_struct,
    ),
    function(
        &["size", "cardinality", "array_length"],
        "size(collection)",
        "The number of items; -1 for NULL.",
        size,
    ),
    function(
        &["index"],
        "index(collection, key)",
        "`collection[key]`. An array counts from 0.",
        |call| {
            let dialect = call.dialect;
            let [collection, key] = call.takes(&[Any; 2])?.into_args();
            subscript(collection, key, dialect)
        },
    ),
    function(&["map_keys"], "map_keys(map)", "An array of the keys.", |call| entry_field(call, 0)),
    function(&["map_values"], "map_values(map)", "An array of the values.", |call| {
        entry_field(call, 1)
    }),
    function(
        &["map_entries"],
        "map_entries(map)",
        "An array of structs, each with a `key` and a `value`.",
        |call| {
            let call = call.takes(&[Map])?;
            let result = DataType::Array(item_type(call.type_of(0)).into());
            call.columns(result, |args| Ok(args.columns[0].clone()))
        },
    ),
    function(
        &["array_contains", "list_contains", "list_has", "array_has"],
        "array_contains(array, x)",
        "Whether an element equals `x`; never NULL.",
        array_contains,
    ),
    function(
        &["array_position"],
        "array_position(array, x)",
        "The position of `x`, from 1, or 0.",
        array_position,
    ),
];

pub fn array(mut call: ScalarCall) -> Result<Expr> {
    let (args, element) = unify_or_string(call.args, "the elements of an array", call.dialect)?;
    call.args = args;
    let result = DataType::Array(element.clone().into());
    call.seeing_nulls().columns(result, move |args| {
        Ok(lists_of_length(
            interleave(&args.columns, &element, args.rows),
            args.columns.len(),
            args.rows,
        ))
    })
}

fn named_struct(call: ScalarCall) -> Result<Expr> {
    let call = in_pairs(call.takes_many(2, &[Any])?)?;
    let name = |index| {
        Ok(call
            .constant(index)?
            .as_str()
            .ok_or_else(|| call.expected(index, "a name"))?
            .to_lowercase())
    };
    let names = (0..call.args.len()).step_by(2).map(name).collect::<Result<_>>()?;
    structure(call, names, 2)
}

fn size(call: ScalarCall) -> Result<Expr> {
    let parameter = if let DataType::Map(..) = call.type_of(0) { Map } else { Array };
    call.takes(&[parameter])?.seeing_nulls().columns(DataType::Int, |args| {
        let column = &args.columns[0];
        let lists = args.columns[0].lists();
        let size = |row| if column.is_null(row) { -1 } else { lists.range(row).len() as i64 };
        Ok((0..args.rows).map(size).collect::<Vec<_>>().into())
    })
}

fn array_contains(call: ScalarCall) -> Result<Expr> {
    let (call, search) = ItemSearch::in_array(call)?;
    call.seeing_nulls().columns(DataType::Boolean, move |args| {
        let lists = args.columns[0].lists();
        let sought = &args.columns[1];
        let found = search.find(&lists, &lists.items, sought)?.into_iter().enumerate();
        let found = found.map(|(row, item)| item.is_some() && !args.columns[0].is_null(row));
        Ok(found.collect::<BooleanBuffer>().into())
    })
}

fn array_position(call: ScalarCall) -> Result<Expr> {
    let (call, search) = ItemSearch::in_array(call)?;
    call.columns(DataType::Int, move |args| {
        let lists = args.columns[0].lists();
        let position =
            |(item, first): (Option<u32>, &u32)| item.map_or(0, |item| i64::from(item - first) + 1);
        let found = search.find(&lists, &lists.items, &args.columns[1])?;
        Ok(found.into_iter().zip(&lists.offsets).map(position).collect::<Vec<_>>().into())
    })
}

/// A map's value from its entries. Of equal keys, the first keeps its place and takes the last
/// value.
pub fn map_of(entries: impl Iterator<Item = (Scalar, Scalar)>) -> Scalar {
    let mut unique_entries = Vec::new();
    let mut positions = HashMap::new();
    for (key, value) in entries {
        let position = *positions.entry(key.clone()).or_insert(unique_entries.len());
        let entry = Scalar::Struct([key, value].into());
        if position == unique_entries.len() {
            unique_entries.push(entry);
        } else {
            unique_entries[position] = entry;
        }
    }
    Scalar::List(unique_entries.into())
}

/// Hive takes elements of no type for strings.
fn unify_or_string(
    values: Vec<Expr>,
    what: &str,
    dialect: Dialect,
) -> Result<(Vec<Expr>, DataType)> {
    match unify(values, what, dialect)? {
        (nulls, DataType::Null) if dialect.library == Library::Own => Ok((
            nulls.into_iter().map(|null| null.cast(&DataType::String).folded()).collect(),
            DataType::String,
        )),
        unified => Ok(unified),
    }
}

fn in_pairs(call: ScalarCall) -> Result<ScalarCall> {
    if call.args.len() % 2 == 1 {
        bail!(Invalid, "{} takes its arguments in pairs", call.name);
    }
    Ok(call)
}

pub fn lists_of_length(items: Column, length: usize, rows: usize) -> Column {
    let offsets = (0..=rows).map(|row| (row * length) as u32).collect();
    Column::new(ColumnData::List(Lists { offsets, items: items.into() }), None)
}

fn map(call: ScalarCall) -> Result<Expr> {
    let mut call = in_pairs(call)?.seeing_nulls();
    let every_other = |first: usize| call.args.iter().skip(first).step_by(2).cloned().collect();
    let (keys, key) = unify_or_string(every_other(0), "the keys of a map", call.dialect)?;
    let (values, value) = unify_or_string(every_other(1), "the values of a map", call.dialect)?;
    // Keys that are known to differ need no merging, so the map can be built a column at a time.
    let literal_keys: std::collections::BTreeSet<_> =
        keys.iter().filter_map(Expr::as_literal).collect();
    let keys_differ = literal_keys.len() == keys.len() || keys.len() == 1;
    call.args = keys.into_iter().zip(values).flat_map(<[Expr; 2]>::from).collect();
    let result = DataType::Map(key.clone().into(), value.clone().into());
    if !keys_differ {
        return call.scalars(result, |row| {
            Some(map_of(
                (0..row.count()).step_by(2).map(|key| (row.scalar(key), row.scalar(key + 1))),
            ))
        });
    }
    call.columns(result, move |args| {
        let half = |first: usize, data_type| {
            interleave(
                &args.columns.iter().skip(first).step_by(2).cloned().collect::<Vec<_>>(),
                data_type,
                args.rows,
            )
        };
        let entries =
            Column::new(ColumnData::Struct([half(0, &key), half(1, &value)].into()), None);
        Ok(lists_of_length(entries, args.columns.len() / 2, args.rows))
    })
}

/// Every `step`th argument is a field.
pub fn structure(call: ScalarCall, names: Vec<String>, step: usize) -> Result<Expr> {
    if let Some((_, name)) =
        names.iter().enumerate().find(|(index, name)| names[..*index].contains(name))
    {
        bail!(Invalid, "a struct cannot have two fields called {name}");
    }
    let values = call.args.iter().skip(step - 1).step_by(step);
    let fields = names
        .into_iter()
        .zip(values)
        .map(|(name, value)| StructField { name, data_type: value.data_type.clone() });
    let result = DataType::Struct(fields.collect());
    call.seeing_nulls().columns(result, move |args| {
        Ok(Column::new(
            ColumnData::Struct(args.columns.iter().skip(step - 1).step_by(step).cloned().collect()),
            None,
        ))
    })
}

/// One field of each struct in each list.
fn field_of_items(column: &Column, field: usize) -> Column {
    let lists = own_items(&column.lists());
    let items = lists.items.fields()[field].clone().with_more_nulls(lists.items.nulls());
    Column::new(ColumnData::List(Lists { offsets: lists.offsets, items: items.into() }), None)
}

fn entry_field(call: ScalarCall, field: usize) -> Result<Expr> {
    let call = call.takes(&[Map])?;
    let DataType::Map(key, value) = call.type_of(0) else { return Err(call.expected(0, "a map")) };
    let result = DataType::Array([key, value][field].clone());
    call.columns(result, move |args| Ok(field_of_items(&args.columns[0], field)))
}

/// The given rows of `items`, and NULL for `None`.
pub fn pick(
    items: &Column,
    data_type: &DataType,
    picks: impl Iterator<Item = Option<u32>>,
) -> Column {
    let (rows, valid): (Vec<_>, Vec<_>) =
        picks.map(|item| (item.unwrap_or(0), item.is_some())).unzip();
    if items.len() == 0 {
        return Column::all_null(data_type, rows.len());
    }
    items.gather(&rows).with_more_nulls(Some(&NullBuffer::from(valid)))
}

/// `array[i]` and `map[k]`.
pub fn subscript(value: Expr, index: Expr, dialect: Dialect) -> Result<Expr> {
    let call = ScalarCall::operator("[]", vec![value, index], dialect);
    let expr = match call.type_of(0).clone() {
        DataType::Array(element) => {
            let mut call = call.takes(&[Array, Integer])?;
            let is_checked = dialect.values.bad_arguments == BadArguments::Fail;
            if is_checked {
                call.rules();
                call = call.fallible();
            }
            call.columns(DataType::clone(&element), move |args| {
                let indexes = args.columns[1].ints();
                // A constant or a dictionary is not expanded for the sake of one item in each row.
                let ColumnData::List(lists) = args.columns[0].locate(0).0.data() else {
                    bail!(Internal, "an array is not a list")
                };
                let item = |row: usize| {
                    lists.range(args.columns[0].locate(row).1).nth(indexes[row].try_into().ok()?)
                };
                let is_outside = |&row: &usize| {
                    item(row).is_none() && args.columns.iter().all(|it| !it.is_null(row))
                };
                if is_checked && let Some(row) = (0..args.rows).find(is_outside) {
                    return Err(error!(Data, "the array has no index {}", indexes[row])
                        .with_hint("get(array, index) gives NULL"));
                }
                Ok(pick(
                    &lists.items,
                    &element,
                    (0..args.rows).map(|row| item(row).map(|item| item as u32)),
                ))
            })
        }
        DataType::Map(key, value) => {
            let (call, search) = ItemSearch::in_map(call, &key)?;
            call.columns(DataType::clone(&value), move |args| {
                let lists = args.columns[0].lists();
                let entries = lists.items.fields();
                Ok(pick(
                    &entries[1],
                    &value,
                    search.find(&lists, &entries[0], &args.columns[1])?.into_iter(),
                ))
            })
        }
        DataType::Null => Ok(Expr::null(DataType::Null)),
        other => bail!(Invalid, "only an array or a map takes a subscript, not {other}"),
    };
    Ok(expr?.folded())
}

/// `struct.name`, also over an array of structs.
pub fn field_access(value: Expr, name: &str) -> Result<Expr> {
    let in_array = matches!(value.data_type, DataType::Array(_));
    let struct_type = if in_array { item_type(&value.data_type) } else { value.data_type.clone() };
    let DataType::Struct(fields) = struct_type else {
        bail!(Invalid, "{value} is {}, which has no field {name}", value.data_type);
    };
    let Some(index) = fields.iter().position(|field| field.name.eq_ignore_ascii_case(name)) else {
        let missing = error!(NotFound, "{} has no field {name}", value.data_type);
        return Err(missing.suggesting(name, fields.iter().map(|field| &field.name)));
    };
    let name = format!(".{}", fields[index].name);
    let field = fields[index].data_type.clone();
    let call = ScalarCall::operator(&name, vec![value], Dialect::default());
    let expr = if in_array {
        call.columns(DataType::Array(Arc::new(field)), move |args| {
            Ok(field_of_items(&args.columns[0], index))
        })
    } else {
        call.columns(field, move |args| Ok(args.columns[0].fields()[index].clone()))
    };
    Ok(expr?.folded())
}

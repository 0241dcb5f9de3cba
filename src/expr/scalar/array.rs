//! Functions that reorder, pick from and combine the elements of arrays.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::collection::pick;
use super::elements::{ElementSet, Elements};
use super::search::{ItemSearch, item_type};
use super::{Builtin, function};
use crate::base::error::{Result, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Array, Integer, Text};
use crate::expr::binding::ScalarCall;
use crate::expr::coercion::{common_type, unify_args};
use crate::types::sort_key::RowComparator;
use crate::types::{Column, ColumnData, DataType, Lists, Scalar, SortOrder};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["sort_array", "list_sort"],
        "sort_array(array[, ascends])",
        "In ascending order, with NULLs first, or the reverse.",
        sort_array,
    )
    .or_defined(&[
        "a, direction:text => sort_array(a, upper(direction) <> 'DESC')",
        "a, ascends => if(ascends, sort_array(a), array_reverse(sort_array(a)))",
    ]),
    function(
        &["sort_array_by"],
        "sort_array_by(array, field, ...[, 'DESC'])",
        "An array of structs, in the order of some of their fields.",
        sort_by_fields,
    ),
    function(
        &["array_reverse", "list_reverse"],
        "array_reverse(array)",
        "In reverse order.",
        |call| {
            rearrange(call.takes(&[Array])?, 1, |all| all.rearranged(|_, items| items.reverse()))
        },
    ),
    function(
        &["array_distinct", "list_distinct"],
        "array_distinct(array)",
        "The first of each group of equal elements.",
        array_distinct,
    ),
    function(&["array_compact"], "array_compact(array)", "Without its NULLs.", array_compact),
    function(
        &["array_remove"],
        "array_remove(array, x)",
        "Without the elements that equal `x`.",
        remove,
    ),
    function(
        &["array_append", "list_append"],
        "array_append(array, x)",
        "With `x` at the end.",
        array_append,
    ),
    function(
        &["array_slice"],
        "array_slice(array, start, length)",
        "`length` elements from position `start`, counted from 0; none if there are not so many.",
        array_slice,
    ),
    function(
        &["array_concat", "list_concat", "array_cat", "list_cat"],
        "array_concat(a, b)",
        "The elements of `a`, and then those of `b`.",
        |call| rearrange(two_arrays(call)?, 2, concatenated),
    ),
    function(
        &["array_union"],
        "array_union(a, b)",
        "The distinct elements of either.",
        array_union,
    ),
    function(
        &["array_intersect", "list_intersect"],
        "array_intersect(a, b)",
        "The distinct elements of `a` that are in `b`.",
        |call| keep_by_membership(call, Keep::Members),
    ),
    function(
        &["array_except"],
        "array_except(a, b)",
        "The distinct elements of `a` that are not in `b`.",
        |call| keep_by_membership(call, Keep::Others),
    ),
    function(
        &["array_min", "list_min"],
        "array_min(array)",
        "The least element that is not NULL.",
        |call| extreme(call, Ordering::Less),
    ),
    function(&["array_max", "list_max"], "array_max(array)", "The greatest element.", |call| {
        extreme(call, Ordering::Greater)
    }),
    function(
        &["array_join", "array_to_string"],
        "array_join(array, separator[, for_null])",
        "The elements as one string. NULLs are skipped, or replaced.",
        array_join,
    ),
];

/// Finishes a call that makes an array of the elements of its first `arrays` arguments.
pub fn rearrange(
    call: ScalarCall,
    arrays: usize,
    kernel: impl Fn(&Elements) -> Column + Send + Sync + 'static,
) -> Result<Expr> {
    let result = call.type_of(0).clone();
    call.on_elements(arrays, result, kernel)
}

pub fn sort_array(call: ScalarCall) -> Result<Expr> {
    if matches!(item_type(call.type_of(0)), DataType::Map(..)) {
        return rearrange(call.takes(&[Array])?, 1, |all| {
            let entries = |&map: &u32| sorted_entries(&all.values.scalar(map as usize));
            all.rearranged(|_, maps| maps.sort_by_cached_key(entries))
        });
    }
    rearrange(call.takes(&[Array])?, 1, |all| sorted(all, &all.comparator()))
}

fn sorted(all: &Elements, order: &RowComparator) -> Column {
    all.rearranged(|_, items| items.sort_by(|&a, &b| order.compare(a as usize, b as usize)))
}

fn concatenated(all: &Elements) -> Column {
    all.rearranged(|row, items| items.extend(all.of(1, row)))
}

fn array_distinct(call: ScalarCall) -> Result<Expr> {
    rearrange(call.takes(&[Array])?, 1, |all| {
        let numbers = all.numbers();
        let mut seen = ElementSet::new(&numbers);
        all.rearranged(|row, items| items.retain(|&item| seen.insert(row, item)))
    })
}

fn array_compact(call: ScalarCall) -> Result<Expr> {
    rearrange(call.takes(&[Array])?, 1, |all| {
        all.rearranged(|_, items| items.retain(|&item| !all.values.is_null(item as usize)))
    })
}

fn array_append(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Array, Any])?;
    let element = item_type(call.type_of(0));
    let common = common_type(&element, call.type_of(1), call.dialect)
        .ok_or_else(|| call.expected(1, &element.to_string()))?;
    let call = call.casting(1, &common).casting(0, &DataType::Array(common.into()));
    rearrange(call.seeing_nulls(), 2, concatenated)
}

fn array_slice(call: ScalarCall) -> Result<Expr> {
    rearrange(call.takes(&[Array, Integer, Integer])?, 1, |all| {
        let starts = all.args.columns[1].ints();
        let lengths = all.args.columns[2].ints();
        all.rearranged(|row, items| {
            // A negative number becomes a huge one.
            let start = starts[row] as usize;
            let end = start.saturating_add(lengths[row] as usize);
            if end > items.len() {
                return items.clear();
            }
            items.truncate(end);
            items.drain(..start);
        })
    })
}

fn array_union(call: ScalarCall) -> Result<Expr> {
    rearrange(two_arrays(call)?, 2, |all| {
        let numbers = all.numbers();
        let mut seen = ElementSet::new(&numbers);
        all.rearranged(|row, items| {
            items.extend(all.of(1, row));
            items.retain(|&item| seen.insert(row, item));
        })
    })
}

fn array_join(call: ScalarCall) -> Result<Expr> {
    let call = call
        .takes_some(2, &[Array, Text, Text])?
        .casting(0, &DataType::Array(DataType::String.into()));
    call.strings(|row, out| {
        let texts = row.strings(0).filter_map(|item| item.or_else(|| Some(row.with(2)?.bytes(2))));
        texts.enumerate().try_for_each(|(index, text)| {
            out.extend_from_slice(if index == 0 { &[] } else { row.bytes(1) });
            out.extend_from_slice(text);
            row.allow(out.len())
        })
    })
}

fn remove(call: ScalarCall) -> Result<Expr> {
    let (call, search) = ItemSearch::in_array(call)?;
    let result = call.type_of(0).clone();
    call.columns(result, move |args| {
        let lists = args.columns[0].lists();
        let matches = search.matches(&lists, &lists.items, &args.columns[1])?;
        let mut offsets = vec![0];
        let mut kept = Vec::new();
        for row in 0..args.rows {
            kept.extend(lists.range(row).filter(|&item| !matches(item)).map(|item| item as u32));
            offsets.push(kept.len() as u32);
        }
        Ok(Column::new(
            ColumnData::List(Lists {
                offsets: offsets.into(),
                items: lists.items.gather(&kept).into(),
            }),
            None,
        ))
    })
}

/// Maps are ordered by their entries, in the order of their keys.
fn sorted_entries(map: &Scalar) -> Option<BTreeSet<Scalar>> {
    if let Scalar::List(entries) = map { Some(entries.iter().cloned().collect()) } else { None }
}

fn two_arrays(call: ScalarCall) -> Result<ScalarCall> {
    let mut call = call.takes(&[Array; 2])?;
    unify_args(&mut call, "the arrays")?;
    Ok(call)
}

#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Members,
    Others,
}

/// Keeps the distinct items that are, or that are not, members of the second argument.
fn keep_by_membership(call: ScalarCall, keep: Keep) -> Result<Expr> {
    rearrange(two_arrays(call)?, 2, move |all| {
        let numbers = all.numbers();
        let mut members = ElementSet::new(&numbers);
        let mut seen = ElementSet::new(&numbers);
        all.rearranged(|row, items| {
            for member in all.of(1, row) {
                members.insert(row, member);
            }
            items.retain(|&item| {
                members.contains(row, item) == (keep == Keep::Members) && seen.insert(row, item)
            });
        })
    })
}

/// The element that compares with the others as `wanted`.
fn extreme(call: ScalarCall, wanted: Ordering) -> Result<Expr> {
    let call = call.takes(&[Array])?;
    let result = item_type(call.type_of(0));
    call.on_elements(1, result.clone(), move |all| {
        let order = all.comparator();
        let better = |best: u32, item: u32| {
            if order.compare(item as usize, best as usize) == wanted { item } else { best }
        };
        let best =
            |row| all.of(0, row).filter(|&item| !all.values.is_null(item as usize)).reduce(better);
        pick(&all.values, &result, (0..all.args.rows).map(best))
    })
}

fn sort_by_fields(call: ScalarCall) -> Result<Expr> {
    let call = call.takes_many(2, &[Array, Text])?;
    let DataType::Struct(fields) = item_type(call.type_of(0)) else {
        return Err(call.expected(0, "an array of structs"));
    };
    let name = |arg| Ok(call.constant(arg)?.as_str().unwrap_or_default().to_lowercase());
    let mut names = (1..call.args.len()).map(name).collect::<Result<Vec<_>>>()?;
    // A last `'ASC'` or `'DESC'` is the direction, unless it is the only name.
    let has_several = names.len() > 1;
    let descends = names
        .pop_if(|last| has_several && ["asc", "desc"].contains(&&last[..]))
        .is_some_and(|last| last == "desc");
    let position = |name: &String| {
        let found = fields.iter().position(|field| field.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            error!(NotFound, "the structs have no field {name}")
                .suggesting(name, fields.iter().map(|f| &f.name))
        })
    };
    let keys = names.iter().map(position).collect::<Result<Vec<_>>>()?;
    let order = SortOrder::stored(descends);
    rearrange(call, 1, move |all| {
        // A NULL struct is less than one whose fields are NULL.
        let exists = Column::from(vec![0i64; all.values.len()]);
        let fields = all.values.fields();
        let columns = [exists].into_iter().chain(keys.iter().map(|&key| fields[key].clone()));
        let columns: Vec<_> =
            columns.map(|column| column.with_more_nulls(all.values.nulls())).collect();
        sorted(all, &RowComparator::new(&columns, &columns, &vec![order; columns.len()]))
    })
}

//! Functions that reorder, pick from and combine the elements of arrays.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use super::search::{ItemSearch, item_type};
use super::{Builtin, function};
use crate::base::error::{Result, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Array, Integer, Text};
use crate::expr::binding::{ArgRow, ScalarCall};
use crate::expr::coercion::{common_type, unify_args};
use crate::types::{Column, ColumnData, DataType, Lists, Scalar};

/// The longest array that `sequence` makes.
const MAX_SEQUENCE: i128 = 1 << 24;

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["sort_array", "array_sort", "list_sort"],
        "sort_array(array)",
        "In ascending order, with NULLs first.",
        sort_array,
    ),
    function(
        &["sort_array_by"],
        "sort_array_by(array, field, ...[, 'DESC'])",
        "An array of structs, in the order of some of their fields.",
        sort_by_fields,
    ),
    function(&["array_reverse"], "array_reverse(array)", "In reverse order.", |call| {
        rearrange(call.takes(&[Array])?, |_, items| items.reverse())
    }),
    function(
        &["array_distinct"],
        "array_distinct(array)",
        "The first of each group of equal elements.",
        |call| rearrange(call.takes(&[Array])?, |_, items| deduplicate(items)),
    ),
    function(&["array_compact"], "array_compact(array)", "Without its NULLs.", |call| {
        rearrange(call.takes(&[Array])?, |_, items| items.retain(|item| !item.is_null()))
    }),
    function(
        &["array_remove"],
        "array_remove(array, x)",
        "Without the elements that equal `x`.",
        remove,
    ),
    function(&["array_append"], "array_append(array, x)", "With `x` at the end.", array_append),
    function(
        &["array_slice"],
        "array_slice(array, start, length)",
        "`length` elements from position `start`, counted from 0; none if there are not so many.",
        array_slice,
    ),
    function(
        &["array_concat"],
        "array_concat(a, b)",
        "The elements of `a`, and then those of `b`.",
        |call| rearrange(two_arrays(call)?, |row, items| items.extend(elements(row, 1))),
    ),
    function(
        &["array_union"],
        "array_union(a, b)",
        "The distinct elements of either.",
        array_union,
    ),
    function(
        &["array_intersect"],
        "array_intersect(a, b)",
        "The distinct elements of `a` that are in `b`.",
        |call| {
            rearrange(two_arrays(call)?, |row, items| keep_by_membership(row, items, Keep::Members))
        },
    ),
    function(
        &["array_except"],
        "array_except(a, b)",
        "The distinct elements of `a` that are not in `b`.",
        |call| {
            rearrange(two_arrays(call)?, |row, items| keep_by_membership(row, items, Keep::Others))
        },
    ),
    function(&["array_min"], "array_min(array)", "The least element that is not NULL.", |call| {
        extreme(call, Ord::min)
    }),
    function(&["array_max"], "array_max(array)", "The greatest element.", |call| {
        extreme(call, Ord::max)
    }),
    function(
        &["array_join", "array_to_string"],
        "array_join(array, separator[, for_null])",
        "The elements as one string. NULLs are skipped, or replaced.",
        array_join,
    ),
    function(
        &["sequence"],
        "sequence(first, last[, step])",
        "The integers from `first` to `last`.",
        sequence,
    ),
];

fn sort_array(call: ScalarCall) -> Result<Expr> {
    if matches!(item_type(call.type_of(0)), DataType::Map(..)) {
        return rearrange(call.takes(&[Array])?, |_, maps| maps.sort_by_cached_key(sorted_entries));
    }
    rearrange(call.takes(&[Array])?, |_, items| items.sort())
}

fn array_append(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Array, Any])?;
    let element = item_type(call.type_of(0));
    let common = common_type(&element, call.type_of(1), call.dialect)
        .ok_or_else(|| call.expected(1, &element.to_string()))?;
    let call = call.casting(1, &common).casting(0, &DataType::Array(common.into()));
    rearrange(call.seeing_nulls(), |row, items| items.push(row.scalar(1)))
}

fn array_slice(call: ScalarCall) -> Result<Expr> {
    rearrange(call.takes(&[Array, Integer, Integer])?, |row, items| {
        let start = row.int(1) as usize;
        let length = row.int(2) as usize;
        *items =
            items.get(start..).and_then(|rest| rest.get(..length)).unwrap_or_default().to_vec();
    })
}

fn array_union(call: ScalarCall) -> Result<Expr> {
    rearrange(two_arrays(call)?, |row, items| {
        items.extend(elements(row, 1));
        deduplicate(items);
    })
}

fn array_join(call: ScalarCall) -> Result<Expr> {
    let call = call
        .takes_some(2, &[Array, Text, Text])?
        .casting(0, &DataType::Array(DataType::String.into()));
    call.strings(|row, out| {
        let items = elements(row, 0);
        let texts =
            items.iter().filter_map(|item| item.as_bytes().or_else(|| Some(row.with(2)?.bytes(2))));
        texts.enumerate().try_for_each(|(index, text)| {
            out.extend_from_slice(if index == 0 { &[] } else { row.bytes(1) });
            out.extend_from_slice(text);
            row.allow(out.len())
        })
    })
}

fn elements(row: ArgRow, arg: usize) -> Vec<Scalar> {
    if let Scalar::List(items) = row.scalar(arg) { items.to_vec() } else { Vec::new() }
}

/// An array of the first argument's type, which `change` makes from its elements.
fn rearrange(
    call: ScalarCall,
    change: impl Fn(ArgRow, &mut Vec<Scalar>) + Send + Sync + 'static,
) -> Result<Expr> {
    let result = call.type_of(0).clone();
    call.scalars(result, move |row| {
        let mut items = elements(row.with(0)?, 0);
        change(row, &mut items);
        Some(Scalar::List(items.into()))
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

fn deduplicate(items: &mut Vec<Scalar>) {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(item.clone()));
}

#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Members,
    Others,
}

/// Keeps the distinct items that are, or that are not, members of the second argument.
fn keep_by_membership(row: ArgRow, items: &mut Vec<Scalar>, keep: Keep) {
    let members: HashSet<_> = elements(row, 1).into_iter().collect();
    items.retain(|item| members.contains(item) == (keep == Keep::Members));
    deduplicate(items);
}

fn extreme(call: ScalarCall, better: fn(Scalar, Scalar) -> Scalar) -> Result<Expr> {
    let call = call.takes(&[Array])?;
    let result = item_type(call.type_of(0));
    call.scalars(result, move |row| {
        elements(row, 0).into_iter().filter(|item| !item.is_null()).reduce(better)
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
    rearrange(call, move |_, items| {
        items.sort_by(|a, b| {
            let order = match (a, b) {
                (Scalar::Struct(a), Scalar::Struct(b)) => {
                    keys.iter().map(|&key| &a[key]).cmp(keys.iter().map(|&key| &b[key]))
                }
                _ => a.cmp(b),
            };
            if descends { order.reverse() } else { order }
        });
    })
}

fn sequence(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_some(2, &[Integer; 3])?.fallible();
    let element = unify_args(&mut call, "the arguments of sequence")?;
    call.scalars(DataType::Array(element.into()), |row| {
        let first = row.wide(0);
        let distance = row.wide(1) - row.wide(0);
        let step = i128::from(row.int_or(2, if distance < 0 { -1 } else { 1 }));
        match distance.checked_div(step) {
            None => row.fail(error!(Data, "the step of a sequence cannot be 0")),
            Some(MAX_SEQUENCE..) => {
                row.fail(error!(Limit, "a sequence may have at most {MAX_SEQUENCE} elements"))
            }
            // The step leads away from the end.
            Some(_) if distance.signum() == -step.signum() => Some(Scalar::List([].into())),
            Some(steps) => {
                row.check(row.allowance.check_batch(steps as usize * size_of::<Scalar>()))?;
                Some(Scalar::List(
                    (0..=steps).map(|index| Scalar::Int(first + index * step)).collect(),
                ))
            }
        }
    })
}

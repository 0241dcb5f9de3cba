//! `array_sort` with a comparator.
//!
//! It is a bottom-up merge sort in which all the merges of a batch advance together, so that one call
//! of the lambda compares the heads of them all. It ends whatever the lambda says.

use crate::base::dialect::Library;
use std::ops::Range;

use crate::base::error::{Result, bail};
use crate::expr::binding::Parameter::Array;
use crate::expr::binding::{Closure, ScalarCall};
use crate::expr::scalar::array::{rearrange, sort_array};
use crate::expr::scalar::items::Items;
use crate::expr::scalar::search::item_type;
use crate::expr::{Expr, Lambda, coercion};
use crate::sql::Comparison;
use crate::types::DataType;

/// Two adjacent sorted runs, or what is left of them.
struct RunPair {
    row: u32,
    left: Range<usize>,
    right: Range<usize>,
    /// Where the next item goes.
    next: usize,
}

pub fn array_sort(call: ScalarCall) -> Result<Expr> {
    if call.lambda_count() == 0 {
        return if call.dialect.library == Library::Spark {
            with_nulls_last(call)
        } else {
            sort_array(call)
        };
    }
    let call = call.takes_lambdas(1..=1)?.takes(&[Array])?.fallible();
    let element = item_type(call.type_of(0));
    let Lambda { parameters, body } = call.lambda(0, 2, &[element.clone(), element])?;
    if !body.data_type.is_numeric() {
        bail!(Invalid, "the lambda of array_sort must give a number, not {}", body.data_type);
    }
    let is_before = coercion::compare(
        Comparison::Less,
        body,
        Expr::literal(0i64, DataType::Int),
        call.dialect,
    )?;
    let result = call.type_of(0).clone();
    call.with_closures(vec![Lambda { parameters, body: is_before }], result, |args, closures| {
        let items = Items::of(&args.columns[0]);
        let longest = (0..args.rows).map(|row| items.range(row).len()).max().unwrap_or(0);
        let mut order: Vec<u32> = (0..items.values.len() as u32).collect();
        let mut width = 1;
        while width < longest {
            order = merge_runs(&items, &order, width, &mut closures[0])?;
            width *= 2;
        }
        Ok(items.with_values(items.values.gather(&order)))
    })
}

fn with_nulls_last(mut call: ScalarCall) -> Result<Expr> {
    call.rules();
    rearrange(call.takes(&[Array])?, 1, |all| {
        let order = all.comparator();
        let is_null = |item: u32| all.values.is_null(item as usize);
        all.rearranged(|_, items| {
            items.sort_by(|&a, &b| {
                is_null(a).cmp(&is_null(b)).then(order.compare(a as usize, b as usize))
            })
        })
    })
}

/// Merges the sorted runs of `width` items in pairs.
fn merge_runs(
    items: &Items,
    order: &[u32],
    width: usize,
    is_before: &mut Closure,
) -> Result<Vec<u32>> {
    let mut pairs = Vec::new();
    for row in 0..items.row_count() {
        let Range { start, end } = items.range(row);
        for next in (start..end).step_by(2 * width).filter(|next| next + width < end) {
            let middle = next + width;
            pairs.push(RunPair {
                row: row as u32,
                left: next..middle,
                right: middle..end.min(middle + width),
                next,
            });
        }
    }
    let mut merged = order.to_vec();
    while !pairs.is_empty() {
        let heads = |head: fn(&RunPair) -> usize| {
            items.values.gather(&pairs.iter().map(|pair| order[head(pair)]).collect::<Vec<_>>())
        };
        // The right head goes first only if it is strictly before the left, so equal items keep their order.
        let heads = [heads(|pair| pair.right.start), heads(|pair| pair.left.start)];
        let takes_right =
            is_before.call_for_rows(&heads, || pairs.iter().map(|pair| pair.row).collect())?;
        if takes_right.null_count() > 0 {
            bail!(Data, "the lambda of array_sort gave NULL");
        }
        for (pair, takes_right) in pairs.iter_mut().zip(&takes_right.bools()) {
            let run = if takes_right { &mut pair.right } else { &mut pair.left };
            merged[pair.next] = order[run.start];
            run.start += 1;
            pair.next += 1;
            // The rest of the right run is in its place already.
            if pair.right.is_empty() {
                merged[pair.next..pair.right.end].copy_from_slice(&order[pair.left.clone()]);
            }
        }
        pairs.retain(|pair| !pair.left.is_empty() && !pair.right.is_empty());
    }
    Ok(merged)
}

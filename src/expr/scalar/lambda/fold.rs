//! `aggregate`, which folds each array into one value.
//!
//! All the arrays of a batch advance together: one call of the lambda takes in the first element of
//! each, the next the second, and so on. An array leaves when it has ended.

use crate::base::error::{Result, bail, error};
use crate::expr::binding::Parameter::{Any, Array};
use crate::expr::binding::{Closure, ScalarCall};
use crate::expr::scalar::collection::pick;
use crate::expr::scalar::items::Items;
use crate::expr::scalar::search::item_type;
use crate::expr::{Expr, Lambda, coercion};
use crate::types::{Column, DataType};

/// A total whose type has not settled after being widened this often never will.
const MAX_WIDENINGS: usize = 4;

pub fn aggregate(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_lambdas(1..=2)?.takes_some(1, &[Array, Any])?;
    let has_start = call.args.len() == 2;
    let merge = merging_lambda(&call)?;
    let total = merge.body.data_type.clone();
    if has_start {
        call.args[1] = coercion::implicit_cast(call.args[1].clone(), &total, call.dialect)?;
    } else {
        call = call.casting(0, &DataType::Array(total.clone().into()));
    }
    let mut lambdas = vec![merge];
    if call.lambda_count() == 2 {
        lambdas.push(call.lambda(1, 1, std::slice::from_ref(&total))?);
    }
    let result = lambdas[lambdas.len() - 1].body.data_type.clone();
    call.with_closures(lambdas, result.clone(), move |args, closures| {
        let items = Items::of(&args.columns[0]);
        let (rows, mut totals) = fold(&items, args.columns.get(1), &mut closures[0], &total)?;
        if let Some(finish) = closures.get_mut(1) {
            totals = finish.call_for_rows(&[totals], || rows.clone())?;
        }
        let mut places = vec![None; args.rows];
        for (place, &row) in (0..).zip(&rows) {
            places[row as usize] = Some(place);
        }
        Ok(pick(&totals, &result, places.into_iter()))
    })
}

/// Binds the first lambda, with a total that is wide enough for what the lambda makes of it.
fn merging_lambda(call: &ScalarCall) -> Result<Lambda> {
    let element = item_type(call.type_of(0));
    let start = call.args.get(1);
    let mut total = start.map_or(&element, |start| &start.data_type).clone();
    // A start such as 0.0 says nothing of the digits that the elements have.
    if let (DataType::Decimal { .. }, true) = (&total, element.is_numeric()) {
        total = coercion::common_type(&total, &element, call.dialect).unwrap_or(total);
    }
    for _ in 0..=MAX_WIDENINGS {
        let next = if start.is_some() { element.clone() } else { total.clone() };
        let lambda = call.lambda(0, 2, &[total.clone(), next])?;
        let made = &lambda.body.data_type;
        let clash =
            || error!(Invalid, "the total begins as {total}, and the lambda makes it {made}");
        let widened = coercion::carried_type(&total, made, call.dialect).ok_or_else(clash)?;
        if widened == total {
            return Ok(Lambda {
                body: coercion::implicit_cast(lambda.body, &total, call.dialect)?,
                ..lambda
            });
        }
        total = widened;
    }
    bail!(Invalid, "the type of the total grows with every element")
}

/// The rows that have a total, in any order, and the total of each.
fn fold(
    items: &Items,
    starts: Option<&Column>,
    merge: &mut Closure,
    total: &DataType,
) -> Result<(Vec<u32>, Column)> {
    let is_null = |row: usize| items.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
    let has_total = |&row: &u32| {
        !is_null(row as usize) && (starts.is_some() || !items.range(row as usize).is_empty())
    };
    let mut rows: Vec<u32> = (0..items.row_count() as u32).filter(has_total).collect();
    // With the longest arrays first, those that have ended are always the last.
    rows.sort_by_key(|&row| std::cmp::Reverse(items.range(row as usize).len()));
    let elements_at = |place: usize, rows: &[u32]| {
        items.values.gather(
            &rows.iter().map(|&row| items.offsets[row as usize] + place as u32).collect::<Vec<_>>(),
        )
    };

    let mut totals = starts.map_or_else(|| elements_at(0, &rows), |starts| starts.gather(&rows));
    let mut ended = Vec::new();
    for place in usize::from(starts.is_none()).. {
        let active = rows.partition_point(|&row| items.range(row as usize).len() > place);
        if active < totals.len() {
            ended.push(totals.slice(active, totals.len() - active));
        }
        if active == 0 {
            break;
        }
        let active = &rows[..active];
        totals = merge
            .call_for_rows(&[totals.slice(0, active.len()), elements_at(place, active)], || {
                active.to_vec()
            })?;
    }
    Ok((rows, Column::splice(total, ended.iter().rev())))
}

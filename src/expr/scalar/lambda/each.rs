//! The functions that call a lambda once for each element of an array.

use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::base::error::Result;
use crate::expr::binding::Parameter::Array;
use crate::expr::binding::{Closure, ScalarCall};
use crate::expr::scalar::items::{Items, zipped};
use crate::expr::scalar::search::item_type;
use crate::expr::{Expr, Lambda, coercion};
use crate::types::{Column, DataType};

/// The lambda's value for each item. If it has a second parameter, that counts from `first`.
fn apply(closure: &mut Closure, items: &Items, first: i64) -> Result<Column> {
    let mut values = vec![items.values.clone()];
    if closure.parameters() > 1 {
        values.push(items.places(first));
    }
    closure.call_for_rows(&values, || items.rows())
}

fn with_element_and_place(call: ScalarCall) -> Result<(ScalarCall, Lambda)> {
    let call = call.takes_lambdas(1..=1)?.takes(&[Array])?;
    let lambda = call.lambda(0, 1, &[item_type(call.type_of(0)), DataType::Int])?;
    Ok((call, lambda))
}

/// The lambda, whose result is used as a boolean.
pub fn as_condition(lambda: Lambda, call: &ScalarCall) -> Result<Lambda> {
    Ok(Lambda { body: coercion::condition(lambda.body, call.dialect)?, ..lambda })
}

pub fn transform(call: ScalarCall, first: i64) -> Result<Expr> {
    let (call, lambda) = with_element_and_place(call)?;
    let result = DataType::Array(lambda.body.data_type.clone().into());
    call.with_closures(vec![lambda], result, move |args, closures| {
        let items = Items::of(&args.columns[0]);
        Ok(items.with_values(apply(&mut closures[0], &items, first)?))
    })
}

pub fn filter(call: ScalarCall, first: i64) -> Result<Expr> {
    let (call, lambda) = with_element_and_place(call)?;
    let lambda = as_condition(lambda, &call)?;
    let result = call.type_of(0).clone();
    call.with_closures(vec![lambda], result, move |args, closures| {
        let items = Items::of(&args.columns[0]);
        Ok(items.kept(&apply(&mut closures[0], &items, first)?.trues()).into_column())
    })
}

/// `decisive` if the condition is so for any element; else NULL if it is NULL for any; else the
/// opposite.
pub fn any_is(call: ScalarCall, decisive: bool) -> Result<Expr> {
    let call = call.takes_lambdas(1..=1)?.takes(&[Array])?;
    let lambda = as_condition(call.lambda(0, 1, &[item_type(call.type_of(0))])?, &call)?;
    call.with_closures(vec![lambda], DataType::Boolean, move |args, closures| {
        let items = Items::of(&args.columns[0]);
        let results = apply(&mut closures[0], &items, 0)?;
        let truths = results.bools();
        let decides = |item: usize| truths.value(item) == decisive && !results.is_null(item);
        let is_decided =
            BooleanBuffer::collect_bool(args.rows, |row| items.range(row).any(decides));
        let is_known = |row: usize| {
            is_decided.value(row) || !items.range(row).any(|item| results.is_null(item))
        };
        let unknown = results
            .nulls()
            .map(|_| NullBuffer::new(BooleanBuffer::collect_bool(args.rows, is_known)));
        let values = if decisive { is_decided } else { !&is_decided };
        Ok(Column::from(values).with_nulls(unknown).with_more_nulls(items.nulls.as_ref()))
    })
}

pub fn zip_with(call: ScalarCall) -> Result<Expr> {
    let call = call.takes_lambdas(1..=1)?.takes(&[Array; 2])?;
    let types = [0, 1].map(|arg| item_type(call.type_of(arg)));
    let lambda = call.lambda(0, 2, &types)?;
    let result = DataType::Array(lambda.body.data_type.clone().into());
    call.with_closures(vec![lambda], result, move |args, closures| {
        let (pairs, sides) = zipped(&args.columns, &types);
        Ok(pairs.with_values(closures[0].call_for_rows(&sides, || pairs.rows())?))
    })
}

//! What rewrites need to know of aggregate functions.

use crate::error::Result;
use crate::expr::aggregate::AggregateCall;
use crate::expr::{Expr, Field, Op};

/// An aggregate with a new column for its result.
pub fn call(name: &str, args: Vec<Expr>) -> Result<(Field, AggregateCall)> {
    let call = AggregateCall::bind(name, args, false)?;
    Ok((Field::new(name, call.data_type.clone()), call))
}

/// Whether a repeated row leaves the result unchanged.
pub fn ignores_repeats(call: &AggregateCall) -> bool {
    matches!(call.name, "min" | "max" | "any_value" | "bool_and" | "bool_or" | "bit_and" | "bit_or" | "collect_set")
}

/// Whether the order of the rows certainly leaves the result unchanged, rounding apart.
pub fn ignores_order(call: &AggregateCall) -> bool {
    matches!(call.name, "count" | "sum" | "avg" | "min" | "max")
}

/// `value`, or where that is NULL for want of a group, what `call` gives for no rows: 0 for a count, NULL for a sum.
/// An aggregate that has a value for no rows has one for any rows, so NULL can mean nothing else.
pub fn or_result_of_no_rows(value: Expr, call: &AggregateCall) -> Result<Expr> {
    let mut accumulator = AggregateCall { distinct: false, ..call.clone() }.accumulator();
    accumulator.grow(1);
    let result = accumulator.finish(0..1)?.scalar(0);
    let data_type = call.data_type.clone();
    if result.is_null() {
        return Ok(value);
    }
    Ok(Expr::new(Op::Coalesce, vec![value, Expr::literal(result, data_type.clone())], data_type))
}

/// An aggregate computed in two steps: over small groups, and then over their results.
pub struct TwoSteps {
    pub first: Vec<(Field, AggregateCall)>,
    pub second: Vec<(Field, AggregateCall)>,
    /// The aggregate's value, from the second step's columns.
    pub result: Expr,
}

/// The second step passes over NULL, so it may also be given rows that an outer join has padded.
pub fn in_two_steps(whole: &AggregateCall) -> Result<Option<TwoSteps>> {
    let second_name = match whole.name {
        _ if whole.distinct => return Ok(None),
        "count" | "sum" => "sum",
        "min" | "max" | "bool_and" | "bool_or" | "bit_and" | "bit_or" => whole.name,
        "avg" if whole.args[0].data_type.is_numeric() => return mean_in_two_steps(whole),
        _ => return Ok(None),
    };
    let partial = Field::new(whole.name, whole.data_type.clone());
    let (field, second) = call(second_name, vec![partial.expr()])?;
    let result = or_result_of_no_rows(field.expr().cast(&whole.data_type), whole)?;
    Ok(Some(TwoSteps { first: vec![(partial, whole.clone())], second: vec![(field, second)], result }))
}

fn mean_in_two_steps(mean: &AggregateCall) -> Result<Option<TwoSteps>> {
    use crate::types::DataType;
    let is_exact = matches!(mean.data_type, DataType::Decimal { .. });
    // A sum that is narrower than the one inside `avg` could overflow where `avg` does not.
    let value = match &mean.args[0].data_type {
        DataType::Decimal { precision: 29.., .. } | DataType::BigInt => return Ok(None),
        _ => mean.args[0].clone(),
    };
    let part = |name| {
        in_two_steps(&AggregateCall {
            filter: mean.filter.clone(),
            ..AggregateCall::bind(name, vec![value.clone()], false)?
        })
    };
    let (Some(sum), Some(count)) = (part("sum")?, part("count")?) else { return Ok(None) };
    let operands = match is_exact {
        true => vec![sum.result, count.result.cast(&DataType::Decimal { precision: 19, scale: 0 })],
        false => vec![sum.result.cast(&mean.data_type), count.result.cast(&mean.data_type)],
    };
    Ok(Some(TwoSteps {
        first: [sum.first, count.first].concat(),
        second: [sum.second, count.second].concat(),
        result: Expr::new(Op::Arithmetic(crate::expr::Arithmetic::Divide), operands, mean.data_type.clone()),
    }))
}

//! What rewrites need to know of aggregate functions.

use super::estimate::Estimate;
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field, Op};
use crate::plan::{Aggregate, Operator, Plan};
use crate::sql::Arithmetic;
use crate::types::DataType;

/// An aggregate with a new column for its result.
pub fn call(function: AggregateFunction, args: Vec<Expr>) -> Result<(Field, AggregateCall)> {
    let call = AggregateCall::bind(function, args)?;
    Ok((Field::new(function.name(), call.data_type.clone()), call))
}

/// Whether the order of the rows certainly leaves the result unchanged, rounding apart.
pub fn ignores_order(call: &AggregateCall) -> bool {
    matches!(
        call.function,
        AggregateFunction::Count
            | AggregateFunction::Sum
            | AggregateFunction::Avg
            | AggregateFunction::Min
            | AggregateFunction::Max
    )
}

/// `value`, or where that is NULL because there was no group, what `call` gives for no rows: 0 for
/// a count, NULL for a sum. An aggregate that is not NULL for no rows is never NULL, so NULL can
/// mean nothing else.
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

/// An aggregate computed in two phases: over small groups, and then over their results. `count(x)`,
/// for one, is `count(x) AS n` and then `coalesce(sum(n), 0)`.
pub struct TwoPhaseAggregate {
    pub first: Vec<(Field, AggregateCall)>,
    pub second: Vec<(Field, AggregateCall)>,
    /// The aggregate's value, from the second phase's columns.
    pub result: Expr,
}

/// Splits an aggregate, if it can be split. `input` describes its rows, which decides whether
/// partial sums are safe from overflow. The second phase ignores NULL, so it may also be given rows
/// that an outer join has padded.
pub fn in_two_phases(whole: &AggregateCall, input: &Estimate) -> Result<Option<TwoPhaseAggregate>> {
    let second_function = match whole.function {
        _ if whole.distinct => return Ok(None),
        AggregateFunction::Count | AggregateFunction::CountIf => AggregateFunction::Sum,
        AggregateFunction::Sum if input.can_sum(whole) => AggregateFunction::Sum,
        AggregateFunction::Min
        | AggregateFunction::Max
        | AggregateFunction::AnyValue
        | AggregateFunction::BoolAnd
        | AggregateFunction::BoolOr
        | AggregateFunction::BitAnd
        | AggregateFunction::BitOr => whole.function,
        AggregateFunction::Avg => return mean_in_two_phases(whole, input),
        _ => return Ok(None),
    };
    let partial = Field::new(whole.function.name(), whole.data_type.clone());
    let (field, second) = call(second_function, vec![partial.expr()])?;
    let result = or_result_of_no_rows(field.expr().cast(&whole.data_type), whole)?;
    Ok(Some(TwoPhaseAggregate {
        first: vec![(partial, whole.clone())],
        second: vec![(field, second)],
        result,
    }))
}

/// A mean is a sum over a count, and each of those can be split.
fn mean_in_two_phases(mean: &AggregateCall, input: &Estimate) -> Result<Option<TwoPhaseAggregate>> {
    let part = |function| {
        let call = AggregateCall::bind(function, mean.args.clone())?;
        in_two_phases(&AggregateCall { filter: mean.filter.clone(), ..call }, input)
    };
    if !mean.args[0].data_type.is_numeric() || mean.args[0].is_volatile() {
        return Ok(None);
    }
    let (Some(sum), Some(count)) = (part(AggregateFunction::Sum)?, part(AggregateFunction::Count)?)
    else {
        return Ok(None);
    };
    Ok(Some(TwoPhaseAggregate {
        first: [sum.first, count.first].concat(),
        second: [sum.second, count.second].concat(),
        result: mean_from_sum(sum.result, count.result, &mean.data_type),
    }))
}

/// What `avg` gives, in its type and with its rounding.
pub fn mean_from_sum(sum: Expr, count: Expr, data_type: &DataType) -> Expr {
    let operands = match data_type {
        DataType::Decimal { .. } => {
            vec![sum, count.cast(&DataType::Decimal { precision: 19, scale: 0 })]
        }
        _ => vec![sum.cast(data_type), count.cast(data_type)],
    };
    Expr::new(Op::Arithmetic(Arithmetic::Divide), operands, data_type.clone())
}

/// Applies `rewrite` to each aggregate and its input, lowest first. It gives the plan that takes
/// their place.
pub fn rewrite_aggregates(
    plan: Plan,
    rewrite: &mut dyn FnMut(Aggregate, Plan) -> Result<Plan>,
) -> Result<Plan> {
    plan.try_transform(&mut |mut plan| match plan.operator {
        Operator::Aggregate(aggregate) => rewrite(aggregate, plan.inputs.remove(0)),
        _ => Ok(plan),
    })
}

/// The aggregate, with columns computed from its output if there are any.
pub fn grouped(input: Plan, aggregate: Aggregate, computed: Vec<(Field, Expr)>) -> Plan {
    let plan = input.then(Operator::Aggregate(aggregate));
    if computed.is_empty() { plan } else { plan.extend(computed) }
}

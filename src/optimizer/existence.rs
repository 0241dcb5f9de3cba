//! Answers "is there a row with a greater value?" from the greatest value, without visiting each
//! row.
//!
//! ```text
//! Semi join a.k = b.k AND a.x < b.y           Semi join a.k = b.k AND a.x < m
//!   Scan a                            ==>       Scan a
//!   Scan b                                      max(b.y) AS m by b.k: Scan b
//! ```

use super::aggregates;
use super::context::PassContext;
use super::estimate::Estimator;
use super::estimate::join::keys_leave_many_pairs;
use super::terms::{compared_sides, join_key_sides, named};
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::aggregate::AggregateFunction;
use crate::plan::{Aggregate, Join, Operator, Plan};
use crate::sql::Comparison;

/// The extra grouping pays once the pairs to be compared outnumber the rows this many times.
const MIN_PAIRS_PER_ROW: f64 = 4.0;

/// Applies to a semi, anti or mark join with keys and one inequality. It is safe because some right
/// row passes exactly when the least or the greatest value for its key does. NULL passes no
/// comparison, and `min` and `max` ignore it.
pub fn compare_with_extremes(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    plan.try_transform(&mut |mut plan| {
        if let Operator::Join(join) = &mut plan.operator
            && !join.kind.outputs_right()
        {
            rewrite(join, &mut plan.inputs, &mut context.estimator)?;
        }
        Ok(plan)
    })
}

fn rewrite(join: &mut Join, inputs: &mut [Plan], estimator: &mut Estimator) -> Result<()> {
    let right = inputs[1].columns();
    let (keys, rest): (Vec<_>, Vec<_>) =
        join.condition.iter().cloned().partition(|term| join_key_sides(term, &right).is_some());
    let [term] = &rest[..] else { return Ok(()) };
    let Some((outer, comparison, inner)) =
        compared_sides(term, &right).filter(|_| !estimator.may_fail(term))
    else {
        return Ok(());
    };
    let [left_rows, right_rows] = [0, 1].map(|side| estimator.estimate_plan(&inputs[side]));
    if inner.data_type.is_nested()
        || !keys_leave_many_pairs(&keys, &left_rows, &right_rows, MIN_PAIRS_PER_ROW)
    {
        return Ok(());
    }

    let extremes: &[AggregateFunction] = match comparison {
        Comparison::Less | Comparison::LessOrEqual => &[AggregateFunction::Max],
        Comparison::Greater | Comparison::GreaterOrEqual => &[AggregateFunction::Min],
        // Some value differs from `outer` if either extreme does.
        _ => &[AggregateFunction::Min, AggregateFunction::Max],
    };
    let mut aggregate = Aggregate { keys: Vec::new(), aggregates: Vec::new() };
    for &function in extremes {
        aggregate.aggregates.push(aggregates::call(function, vec![inner.clone()])?);
    }
    join.condition.clear();
    for (outer, comparison, inner) in keys.iter().filter_map(|key| compared_sides(key, &right)) {
        let (column, inner) = named("key", inner.clone());
        join.condition.push(outer.clone().compare(comparison, column.expr()));
        let key = (column, inner);
        if !aggregate.keys.contains(&key) {
            aggregate.keys.push(key);
        }
    }
    join.condition.push(Expr::any(
        aggregate
            .aggregates
            .iter()
            .map(|(extreme, _)| outer.clone().compare(comparison, extreme.expr())),
    ));
    inputs[1] = inputs[1].take().then(Operator::Aggregate(aggregate));
    Ok(())
}

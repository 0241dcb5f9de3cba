//! Moves limits down: next to the sort that they cut short, and ahead of work on rows that they
//! would discard.

use super::context::PassContext;
use super::terms::ids;
use crate::base::error::Result;
use crate::expr::aggregate::WindowFunction;
use crate::expr::{Expr, Field, Op};
use crate::plan::{Join, JoinKind, Limit, Operator, Plan};
use crate::sql::Comparison;

/// Moves limits down. This is safe because a limit moves only past an operator that outputs one row
/// for each that it reads. Where an operator outputs at least one, the limit stays, and its input
/// gets a looser copy.
pub fn push_limits_down(plan: Plan, _: &mut PassContext) -> Result<Plan> {
    Ok(plan.transform(&mut |mut plan| match plan.operator {
        Operator::Limit(limit) => push_limit(plan.inputs.remove(0), limit),
        Operator::Filter(_) => limit_window(plan),
        _ => plan,
    }))
}

/// The plan under `limit`, which is applied as low as it can be.
fn push_limit(mut plan: Plan, limit: Limit) -> Plan {
    // All the rows up to the last one wanted, with those that the offset skips.
    let leading =
        Limit { offset: 0, count: limit.count.map(|count| count.saturating_add(limit.offset)) };
    match &plan.operator {
        // One row out for each row in.
        Operator::Project(_) => return plan.map_inputs(&mut |input| push_limit(input, limit)),
        Operator::With(_) => {
            plan.inputs[1] = push_limit(plan.inputs[1].take(), limit);
            return plan;
        }
        Operator::Limit(inner) => {
            let left = inner.count.map(|count| count.saturating_sub(limit.offset));
            let count = left.into_iter().chain(limit.count).min();
            let both = Limit { offset: inner.offset.saturating_add(limit.offset), count };
            return plan.inputs.remove(0).then(Operator::Limit(both));
        }
        // Columns that the sort does not read are computed for the few rows that are left.
        Operator::Sort(_) if limit.count.is_some() && has_deferrable_projection(&plan) => {
            let mut project = plan.inputs.remove(0);
            plan.inputs = std::mem::take(&mut project.inputs);
            return push_limit(plan, limit).then(project.operator);
        }
        // At least one row out for each row in, so the leading rows of the input are enough.
        Operator::Join(Join { kind: JoinKind::Left | JoinKind::Mark(_), .. })
            if limit.count.is_some() =>
        {
            plan.inputs[0] = push_limit(plan.inputs[0].take(), leading);
        }
        Operator::Union(_) if limit.count.is_some() => {
            let is_blocking = |input: &Plan| {
                input
                    .nodes()
                    .any(|node| matches!(node.operator, Operator::Sort(_) | Operator::Join(_)))
            };
            plan = plan.map_inputs(&mut |input| {
                if is_blocking(&input) { push_limit(input, leading) } else { input }
            });
        }
        _ => {}
    }
    plan.then(Operator::Limit(limit))
}

/// Whether the sort is over a projection that computes none of its keys.
fn has_deferrable_projection(sort: &Plan) -> bool {
    let below = &sort.inputs[0].operator;
    matches!(below, Operator::Project(_))
        && sort.operator.columns_read().is_disjoint(&ids(below.fields_introduced()))
}

/// For a filter such as `row_number <= 10` over a window. A row's number and its rank depend only
/// on the rows before it, so the window need not keep the rows past the bound. Without partitions,
/// the rows numbered up to n are simply the first n in the window's order.
fn limit_window(mut plan: Plan) -> Plan {
    let (Operator::Filter(condition), [Plan { operator: Operator::Window(window), inputs }]) =
        (&plan.operator, &mut plan.inputs[..])
    else {
        return plan;
    };
    let only_uses = |functions: &[WindowFunction]| {
        window.functions.iter().all(|(_, call, _)| functions.contains(&call.function))
    };
    if !only_uses(&[WindowFunction::RowNumber, WindowFunction::Rank])
        || window.order_by.iter().any(|key| key.expr.is_volatile())
    {
        return plan;
    }
    let terms = condition.clone().conjuncts();
    let bounds = window
        .functions
        .iter()
        .flat_map(|(number, ..)| terms.iter().filter_map(|term| upper_bound(term, number)));
    match bounds.min() {
        Some(count)
            if window.partition_by.is_empty() && only_uses(&[WindowFunction::RowNumber]) =>
        {
            let mut input = inputs[0].take();
            if !window.order_by.is_empty() {
                input = input.then(Operator::Sort(window.order_by.clone()));
            }
            inputs[0] = push_limit(input, Limit { offset: 0, count: Some(count) });
        }
        top => window.top = top.map(|top| top.max(1)),
    }
    plan
}

/// The greatest value of `number`, or one more, that passes the term.
fn upper_bound(term: &Expr, number: &Field) -> Option<u64> {
    let is_upper = matches!(
        term.op,
        Op::Compare(Comparison::Less | Comparison::LessOrEqual | Comparison::Equal)
    );
    if !is_upper || term.args[0].as_column() != Some(number) {
        return None;
    }
    let bound = term.args[1].as_literal()?.as_int()?;
    u64::try_from(bound).ok()
}

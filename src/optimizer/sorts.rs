//! Removes the sorts whose order nothing can observe, and the sort keys that cannot change it.

use hashbrown::HashSet;

use super::aggregates::ignores_order;
use super::context::PassContext;
use crate::base::error::Result;
use crate::plan::{Operator, Plan};

/// Removes unobserved sorts. This is safe because a join, another sort or a sum forgets its input's
/// order. A limit, a write or `collect_list` shows it, as does the client, and a sort under those
/// stays.
pub fn remove_unobserved_sorts(plan: Plan, _: &mut PassContext) -> Result<Plan> {
    Ok(visit(plan, RowOrder::Observed))
}

/// Whether anything above a plan can see the order of its rows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RowOrder {
    Observed,
    Ignored,
}

fn visit(mut plan: Plan, order: RowOrder) -> Plan {
    let below = match &mut plan.operator {
        Operator::Sort(keys) => {
            // A constant or a repeated key breaks no tie.
            let mut seen = HashSet::new();
            keys.retain(|key| {
                key.expr.as_literal().is_none()
                    && (seen.insert(key.expr.clone()) || key.expr.is_volatile())
            });
            if order == RowOrder::Ignored || keys.is_empty() {
                return visit(plan.inputs.remove(0), order);
            }
            RowOrder::Ignored
        }
        Operator::With(_) => {
            // Any reader might observe the definition's order.
            plan.inputs[0] = visit(plan.inputs[0].take(), RowOrder::Observed);
            plan.inputs[1] = visit(plan.inputs[1].take(), order);
            return plan;
        }
        Operator::Join(_) => RowOrder::Ignored,
        Operator::Aggregate(aggregate)
            if aggregate.aggregates.iter().all(|(_, call)| ignores_order(call)) =>
        {
            RowOrder::Ignored
        }
        Operator::Window(window) if !window.order_by.is_empty() => RowOrder::Ignored,
        Operator::Aggregate(_)
        | Operator::Window(_)
        | Operator::Limit(_)
        | Operator::Script(_)
        | Operator::Write(_)
        | Operator::Export(_) => RowOrder::Observed,
        _ => order,
    };
    plan.map_inputs(&mut |input| visit(input, below))
}

//! Removes the sorts whose order nothing can observe, and the sort keys that cannot change it.

use hashbrown::HashSet;

use super::aggregates::ignores_order;
use super::context::PassContext;
use crate::base::error::Result;
use crate::plan::{Operator, Plan};

pub fn remove_unobserved_sorts(plan: Plan, _: &mut PassContext) -> Result<Plan> {
    Ok(visit(plan, true))
}

/// A join, another sort or a sum forgets its input's order. A limit, a write or `collect_list`
/// shows it, as does the client.
fn visit(mut plan: Plan, is_observed: bool) -> Plan {
    let observes = match &mut plan.operator {
        Operator::Sort(keys) => {
            let mut seen = HashSet::new();
            keys.retain(|key| {
                key.expr.as_literal().is_none()
                    && (seen.insert(key.expr.clone()) || key.expr.is_volatile())
            });
            if !is_observed || keys.is_empty() {
                return visit(plan.inputs.remove(0), is_observed);
            }
            false
        }
        Operator::With(_) => {
            plan.inputs[0] = visit(plan.inputs[0].take(), true);
            plan.inputs[1] = visit(plan.inputs[1].take(), is_observed);
            return plan;
        }
        Operator::Join(_) => false,
        Operator::Aggregate(aggregate) => {
            !aggregate.aggregates.iter().all(|(_, call)| ignores_order(call))
        }
        Operator::Window(window) => window.order_by.is_empty(),
        Operator::Limit(_) | Operator::Write(_) | Operator::Export(_) => true,
        _ => is_observed,
    };
    plan.map_inputs(&mut |input| visit(input, observes))
}

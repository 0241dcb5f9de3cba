//! Gives each reader of a cheap shared subplan a copy of its own.

use super::aggregates::ignores_order;
use super::context::PassContext;
use super::shared::{inline, is_worth_keeping, reads};
use crate::base::error::Result;
use crate::expr::Field;
use crate::expr::aggregate::AggregateCall;
use crate::plan::{Operator, Plan, SharedId};

/// Copying stops where the copies of one subplan would have this many operators, so that copies of
/// copies stay few.
const MAX_COPIED_OPERATORS: usize = 200;

/// Computing a subplan again can cost less than keeping its rows, and lets each reader have its own
/// filters, buckets and order. It is safe if the subplan is sure to give the same rows again.
pub fn inline_cheap_subplans(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    Ok(inline_cheap(plan, context))
}

fn inline_cheap(mut plan: Plan, context: &mut PassContext) -> Plan {
    let Operator::With(id) = plan.operator else {
        return plan.map_inputs(&mut |input| inline_cheap(input, context));
    };
    plan.inputs[0] = inline_cheap(plan.inputs[0].take(), context);
    let definition = &plan.inputs[0];
    let body = &plan.inputs[1];
    let readers = body.nodes().filter(|node| reads(node, id)).count();
    let (output, work) = context.estimator.measure(definition);
    let only_scans = definition.nodes().all(|node| {
        use Operator::*;
        matches!(
            node.operator,
            Scan(_) | Values(_) | SharedScan(_) | Filter(_) | Project(_) | Union(_) | Hint(_)
        )
    });
    let is_cheap =
        only_scans || !is_worth_keeping(definition, &output, work) || !context.shares_subplans();
    let is_small = definition.nodes().count() * readers <= MAX_COPIED_OPERATORS;
    if is_cheap && is_small && is_repeatable(definition) && !feeds_several_writes(body, id) {
        return inline_cheap(inline(plan), context);
    }
    // It stays shared. The subplans in the body that read it are measured with this estimate.
    context.estimator.define_shared(id, output);
    plan.inputs[1] = inline_cheap(plan.inputs[1].take(), context);
    plan
}

/// Whether nothing in the plan depends on chance, or on the order in which threads deliver rows. A
/// floating-point sum does.
fn is_repeatable(plan: &Plan) -> bool {
    let is_exact =
        |(_, call): &(Field, AggregateCall)| ignores_order(call) && !call.data_type.is_floating();
    let is_node_repeatable = |node: &Plan| match &node.operator {
        Operator::Limit(_)
        | Operator::Window(_)
        | Operator::FileScan(_)
        | Operator::Script(_)
        | Operator::Recursive(_) => false,
        Operator::Aggregate(aggregate) => aggregate.aggregates.iter().all(is_exact),
        _ => true,
    };
    plan.nodes().all(is_node_repeatable) && !plan.is_volatile()
}

/// A multi-insert, UPDATE or MERGE reads its source once.
fn feeds_several_writes(body: &Plan, id: SharedId) -> bool {
    let is_write = |node: &&Plan| {
        matches!(node.operator, Operator::Write(_) | Operator::Delete(_) | Operator::Export(_))
    };
    body.nodes().filter(is_write).filter(|write| write.nodes().any(|node| reads(node, id))).count()
        > 1
}

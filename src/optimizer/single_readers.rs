//! Puts a shared subplan that has only one reader in that reader's place.

use hashbrown::HashMap;

use super::context::PassContext;
use crate::base::error::Result;
use crate::plan::{Operator, Plan, SharedId};

/// A subplan with one reader is computed once either way, and in place it can be optimized with
/// what is around it. One with no reader goes.
pub fn inline_single_readers(plan: Plan, _: &mut PassContext) -> Result<Plan> {
    /// The body first: whether a subplan's reader counts depends on whether the subplan that holds
    /// it is read.
    fn count(plan: &Plan, readers: &mut HashMap<SharedId, usize>) {
        match &plan.operator {
            Operator::SharedScan(scan) => *readers.entry(scan.id).or_default() += 1,
            Operator::With(id) => {
                count(&plan.inputs[1], readers);
                if readers.contains_key(id) {
                    count(&plan.inputs[0], readers);
                }
            }
            _ => plan.inputs.iter().for_each(|input| count(input, readers)),
        }
    }
    fn place(
        mut plan: Plan,
        readers: &HashMap<SharedId, usize>,
        waiting: &mut HashMap<SharedId, Plan>,
    ) -> Plan {
        match &plan.operator {
            Operator::With(id) if readers.get(id).is_none_or(|&count| count == 1) => {
                waiting.insert(*id, plan.inputs.remove(0));
                place(plan.inputs.remove(0), readers, waiting)
            }
            Operator::SharedScan(scan) => match waiting.remove(&scan.id) {
                Some(definition) => {
                    let columns =
                        scan.columns.iter().map(|(field, source)| (field.clone(), source.expr()));
                    place(definition, readers, waiting).project(columns.collect())
                }
                None => plan,
            },
            _ => plan.map_inputs(&mut |input| place(input, readers, waiting)),
        }
    }
    let mut readers = HashMap::new();
    count(&plan, &mut readers);
    // A subquery draws again for each outer row, so a random subplan that is to be drawn once must
    // not move into one.
    if plan.nodes().any(|node| matches!(node.operator, Operator::Subquery(_))) {
        for node in plan.nodes() {
            if let Operator::With(id) = node.operator
                && node.inputs[0].is_random()
            {
                readers.entry(id).and_modify(|count| *count += 1);
            }
        }
    }
    Ok(place(plan, &readers, &mut HashMap::new()))
}

//! Puts a shared subplan that has only one reader in that reader's place.

use hashbrown::HashMap;

use super::context::PassContext;
use crate::base::error::Result;
use crate::plan::{Operator, Plan, SharedId};

/// Inlines each shared subplan that has one reader. This is safe because a subplan with one reader
/// is computed once either way. In place, it can be optimized with what is around it. A subplan
/// with no reader is dropped.
pub fn inline_single_readers(plan: Plan, _: &mut PassContext) -> Result<Plan> {
    let mut readers = HashMap::new();
    count_readers(&plan, &mut readers);
    // A subquery draws again for each outer row, and a recursion in each round. So a random subplan
    // that is to be drawn once must not move into either. An extra reader keeps it where it is.
    if plan
        .nodes()
        .any(|node| matches!(node.operator, Operator::Subquery(_) | Operator::Recursive(_)))
    {
        for node in plan.nodes() {
            if let Operator::With(id) = node.operator
                && node.inputs[0].is_random()
            {
                readers.entry(id).and_modify(|count| *count += 1);
            }
        }
    }
    Ok(move_definitions(plan, &readers, &mut HashMap::new()))
}

fn count_readers(plan: &Plan, readers: &mut HashMap<SharedId, usize>) {
    match &plan.operator {
        Operator::SharedScan(scan) => *readers.entry(scan.id).or_default() += 1,
        Operator::With(id) => {
            // The body first: the readers within a definition count only if that is read itself.
            count_readers(&plan.inputs[1], readers);
            if readers.contains_key(id) {
                count_readers(&plan.inputs[0], readers);
            }
        }
        _ => {
            for input in &plan.inputs {
                count_readers(input, readers);
            }
        }
    }
}

/// `waiting` holds the definitions that have been taken out of their `With`, until their reader is
/// met.
fn move_definitions(
    mut plan: Plan,
    readers: &HashMap<SharedId, usize>,
    waiting: &mut HashMap<SharedId, Plan>,
) -> Plan {
    match &plan.operator {
        Operator::With(id) if readers.get(id).is_none_or(|&count| count == 1) => {
            waiting.insert(*id, plan.inputs.remove(0));
            move_definitions(plan.inputs.remove(0), readers, waiting)
        }
        Operator::SharedScan(scan) => match waiting.remove(&scan.id) {
            Some(definition) => {
                let columns =
                    scan.columns.iter().map(|(field, source)| (field.clone(), source.expr()));
                move_definitions(definition, readers, waiting).project(columns.collect())
            }
            None => plan,
        },
        _ => plan.map_inputs(&mut |input| move_definitions(input, readers, waiting)),
    }
}

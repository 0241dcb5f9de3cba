//! Subplans with several readers: making them, and deciding whether each reader would be better off with its own copy.

use hashbrown::HashMap;

use super::Context;
use super::aggregates::ignores_order;
use super::estimate::Estimate;
use crate::base::error::Result;
use crate::expr::Field;
use crate::expr::aggregate::AggregateCall;
use crate::plan::{Operator, Plan, Renaming, SharedId, SharedScan};
use crate::types::DataType;

/// Copying stops where the copies of one subplan would have this many operators, so that copies of copies stay few.
const MOST_COPIED_OPERATORS: usize = 200;

/// A subplan that is being given several readers.
pub struct Shared {
    id: SharedId,
    definition: Plan,
    /// Each column of the plan as it was given, with the definition's.
    columns: Vec<(Field, Field)>,
}

impl Shared {
    pub fn new(plan: Plan) -> Self {
        let (definition, _) = plan.fresh_copy();
        let columns = plan.fields().into_iter().zip(definition.fields()).collect();
        Self { id: Field::new("shared", DataType::Null).id, definition, columns }
    }

    fn reader(&self, columns: Vec<(Field, Field)>) -> Plan {
        Plan::new(Operator::SharedScan(SharedScan { id: self.id, columns }), Vec::new())
    }

    /// The reader that takes the plan's place, with the plan's own columns.
    pub fn first_reader(&self) -> Plan {
        self.reader(self.columns.clone())
    }

    /// A reader with new columns, and the new column for each of the plan's.
    pub fn another_reader(&self) -> (Plan, Renaming) {
        let renaming: Renaming =
            self.columns.iter().map(|(field, _)| (field.id, field.fresh_copy())).collect();
        let columns = self
            .columns
            .iter()
            .map(|(field, source)| (renaming[&field.id].clone(), source.clone()));
        (self.reader(columns.collect()), renaming)
    }

    pub fn into_definition(self) -> (SharedId, Plan) {
        (self.id, self.definition)
    }

    /// `body` holds all the readers.
    pub fn around(self, body: Plan) -> Plan {
        Plan::new(Operator::With(self.id), vec![self.definition, body])
    }
}

/// Gives each reader in a `With` its own copy of the subplan.
pub fn inline(with: Plan) -> Plan {
    let Plan { operator: Operator::With(id), mut inputs } = with else { return with };
    inputs.remove(1).transform(&mut |plan| match &plan.operator {
        Operator::SharedScan(scan) if scan.id == id => {
            let (copy, renaming) = inputs[0].fresh_copy();
            copy.project(
                scan.columns
                    .iter()
                    .map(|(field, source)| (field.clone(), source.expr().renamed(&renaming)))
                    .collect(),
            )
        }
        _ => plan,
    })
}

/// A subplan with one reader is computed once either way, and in place it can be optimized with what is around it.
/// One with no reader goes.
pub fn inline_single_readers(plan: Plan, _: &mut Context) -> Result<Plan> {
    /// The body first: whether a subplan's reader counts depends on whether the subplan that holds it is read.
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
    // A subquery draws again for each outer row, so a random subplan that is to be drawn once must not move into one.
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

/// Computing a subplan again can cost less than keeping its rows, and lets each reader have its own filters, buckets and
/// order. It is safe if the subplan is sure to give the same rows again.
pub fn inline_cheap_subplans(plan: Plan, context: &mut Context) -> Result<Plan> {
    Ok(inline_cheap(plan, context))
}

fn inline_cheap(mut plan: Plan, context: &mut Context) -> Plan {
    let Operator::With(id) = plan.operator else {
        return plan.map_inputs(&mut |input| inline_cheap(input, context));
    };
    plan.inputs[0] = inline_cheap(plan.inputs[0].take(), context);
    let [definition, body] = [&plan.inputs[0], &plan.inputs[1]];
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
    let is_small = definition.nodes().count() * readers <= MOST_COPIED_OPERATORS;
    if is_cheap && is_small && is_repeatable(definition) && !feeds_several_writes(body, id) {
        return inline_cheap(inline(plan), context);
    }
    context.estimator.define_shared(id, output);
    plan.inputs[1] = inline_cheap(plan.inputs[1].take(), context);
    plan
}

/// Whether keeping a plan's output costs less than doing its work again.
pub fn is_worth_keeping(plan: &Plan, output: &Estimate, work: f64) -> bool {
    /// The cost of keeping one value and reading it back, where that of probing a hash table is 1.
    const KEPT_VALUE: f64 = 0.5;
    work > KEPT_VALUE * output.rows * plan.fields().len() as f64
}

/// Whether nothing in the plan depends on chance, or on the order in which threads deliver rows. A floating-point sum does.
fn is_repeatable(plan: &Plan) -> bool {
    let is_exact =
        |(_, call): &(Field, AggregateCall)| ignores_order(call) && !call.data_type.is_floating();
    let is_repeatable = |node: &Plan| match &node.operator {
        Operator::Limit(_) | Operator::Window(_) | Operator::FileScan(_) => false,
        Operator::Aggregate(aggregate) => aggregate.aggregates.iter().all(is_exact),
        _ => true,
    };
    plan.nodes().all(is_repeatable) && !plan.is_volatile()
}

fn reads(node: &Plan, id: SharedId) -> bool {
    matches!(&node.operator, Operator::SharedScan(scan) if scan.id == id)
}

/// A multi-insert, UPDATE or MERGE reads its source once.
fn feeds_several_writes(body: &Plan, id: SharedId) -> bool {
    let is_write = |node: &&Plan| {
        matches!(node.operator, Operator::Write(_) | Operator::Delete(_) | Operator::Export(_))
    };
    body.nodes().filter(is_write).filter(|write| write.nodes().any(|node| reads(node, id))).count()
        > 1
}

//! Makes subplans that have several readers, and turns them back into copies.

use super::estimate::Estimate;
use crate::expr::Field;
use crate::plan::{Operator, Plan, Renaming, SharedId, SharedScan};
use crate::types::DataType;

/// A subplan that is being given several readers.
pub struct SharedSubplan {
    id: SharedId,
    definition: Plan,
    /// Each column of the plan as it was given, with the definition's.
    columns: Vec<(Field, Field)>,
}

impl SharedSubplan {
    pub fn new(plan: Plan) -> Self {
        // The definition gets new columns, which leaves the old ones for the first reader.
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

    /// The `With` that defines the subplan for `body`, which holds all the readers.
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

/// Whether keeping a plan's output costs less than doing its work again.
pub fn is_worth_keeping(plan: &Plan, output: &Estimate, work: f64) -> bool {
    /// The cost of keeping one value and reading it back, where that of probing a hash table is 1.
    const KEPT_VALUE: f64 = 0.5;
    work > KEPT_VALUE * output.rows * plan.fields().len() as f64
}

/// Whether the node is a reader of the shared subplan `id`.
pub fn reads(node: &Plan, id: SharedId) -> bool {
    matches!(&node.operator, Operator::SharedScan(scan) if scan.id == id)
}

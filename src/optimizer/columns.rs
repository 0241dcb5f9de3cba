//! Drops the columns that nothing reads, and the operators that exist only to compute them.

use hashbrown::HashMap;

use super::context::PassContext;
use super::estimate::Estimator;
use super::keys::matches_at_most_once;
use super::terms::{ids, passed_through};
use crate::base::error::Result;
use crate::expr::{ColumnSet, Expr, Field};
use crate::plan::{JoinKind, Operator, Plan, SharedId};

/// Drops unread columns. This is safe because nothing can observe a column that nothing reads, and
/// an operator is dropped only if it neither adds nor removes a row.
pub fn prune_columns(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    let mut pruner = Pruner {
        needed: ids(&context.output),
        shared: HashMap::new(),
        estimator: &mut context.estimator,
    };
    Ok(pruner.prune(plan))
}

/// Walks from the root down, so that every reader of a column is met before the operator that
/// introduces it.
struct Pruner<'e, 'a> {
    estimator: &'e mut Estimator<'a>,
    /// The columns read by the operators met so far.
    needed: ColumnSet,
    /// For each shared subplan, the columns that its readers need.
    shared: HashMap<SharedId, ColumnSet>,
}

impl Pruner<'_, '_> {
    fn prune(&mut self, mut plan: Plan) -> Plan {
        if self.drop_unread_columns(&mut plan) {
            return self.prune(plan.inputs.remove(0));
        }
        if let Operator::Aggregate(aggregate) = &plan.operator
            && aggregate.keys.is_empty()
            && aggregate.aggregates.is_empty()
        {
            // It outputs one row whatever its input is.
            return Plan::single_row();
        }
        if let Operator::With(id) = plan.operator {
            // The body first, to learn what is read of the definition.
            plan.inputs[1] = self.prune(plan.inputs[1].take());
            let Some(read) = self.shared.remove(&id) else { return plan.inputs.remove(1) };
            self.needed.extend(&read);
            plan.inputs[0] = narrowed(self.prune(plan.inputs[0].take()), &read);
            return plan;
        }
        self.needed.extend(plan.operator.fields_read().map(|field| field.id));
        plan.map_inputs(&mut |input| self.prune(input))
    }

    /// Drops the operator's unread columns, and says whether its first input would then do in its
    /// place.
    fn drop_unread_columns(&mut self, plan: &mut Plan) -> bool {
        // A scan needs the columns of its own filters.
        if plan.inputs.is_empty() {
            self.needed.extend(plan.operator.columns_read());
        }
        let is_needed = |field: &Field| self.needed.contains(&field.id);
        match &mut plan.operator {
            Operator::Scan(scan) => scan.columns.retain(|(field, _)| is_needed(field)),
            Operator::FileScan(scan) => scan.columns.retain(|(field, _)| is_needed(field)),
            Operator::SharedScan(scan) => {
                scan.columns.retain(|(field, _)| is_needed(field));
                self.shared
                    .entry(scan.id)
                    .or_default()
                    .extend(scan.columns.iter().map(|(_, source)| source.id));
            }
            Operator::Values(values) => {
                retain_columns(&mut values.fields, [&mut values.rows.columns], is_needed)
            }
            Operator::Union(union) => {
                retain_columns(&mut union.fields, &mut union.branches, is_needed)
            }
            Operator::Expand(expand) => {
                retain_columns::<Expr>(&mut expand.fields, &mut expand.variants, is_needed)
            }
            Operator::Aggregate(aggregate) => {
                aggregate.aggregates.retain(|(field, _)| is_needed(field))
            }
            Operator::Project(project) => {
                project.columns.retain(|(field, _)| is_needed(field));
                return plan.operator.fields_introduced().is_empty();
            }
            Operator::Window(window) => {
                window.functions.retain(|(field, ..)| is_needed(field));
                return window.functions.is_empty();
            }
            Operator::Join(join) => {
                return match &join.kind {
                    JoinKind::Mark(mark) => !is_needed(mark),
                    // With at most one match, each left row comes out exactly once.
                    JoinKind::Left => {
                        !plan.inputs[1].fields().iter().any(is_needed)
                            && matches_at_most_once(
                                &join.condition,
                                &plan.inputs[1],
                                self.estimator,
                            )
                    }
                    _ => false,
                };
            }
            _ => {}
        }
        false
    }
}

/// Drops the unneeded fields, and what is in the same places in each of `lists`.
fn retain_columns<'l, T: 'l>(
    fields: &mut Vec<Field>,
    lists: impl IntoIterator<Item = &'l mut Vec<T>>,
    is_needed: impl Fn(&Field) -> bool,
) {
    for list in lists {
        let mut fields = fields.iter();
        list.retain(|_| fields.next().is_some_and(&is_needed));
    }
    fields.retain(is_needed);
}

/// A shared subplan stores all that it outputs, so it is cut down to the columns `read`.
fn narrowed(plan: Plan, read: &ColumnSet) -> Plan {
    let fields = plan.fields();
    if fields.len() == read.len() {
        return plan;
    }
    super::projections::merged(plan.project(
        fields.iter().filter(|field| read.contains(&field.id)).map(passed_through).collect(),
    ))
}

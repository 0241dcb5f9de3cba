//! Turns an inner join into a semi join where it only repeats rows, and nothing above can tell.

use hashbrown::HashSet;

use super::aggregates::ignores_repeats;
use super::context::PassContext;
use super::estimate::Estimator;
use super::keys::matches_at_most_once;
use super::terms::ids;
use crate::base::error::Result;
use crate::expr::{ColumnSet, Expr};
use crate::plan::{JoinKind, Operator, Plan, SharedId};

/// This follows the ordering of joins, since a semi join has fewer places to go than an inner one.
pub fn avoid_repeats(mut plan: Plan, context: &mut PassContext) -> Result<Plan> {
    Walk { read: ids(&context.output), counted: HashSet::new(), estimator: &mut context.estimator }
        .visit(&mut plan, true);
    Ok(plan)
}

struct Walk<'e, 'a> {
    /// The columns read by the operators met so far, from the root down.
    read: ColumnSet,
    /// The shared subplans with a reader to which repeats matter.
    counted: HashSet<SharedId>,
    estimator: &'e mut Estimator<'a>,
}

impl Walk<'_, '_> {
    /// `is_counted` is whether it matters how many times the plan outputs each row.
    fn visit(&mut self, plan: &mut Plan, is_counted: bool) {
        let is_counted = is_counted || plan.operator.expressions().any(Expr::is_volatile);
        if !is_counted {
            self.try_semi_join(plan);
        }
        self.read.extend(plan.operator.columns_read());
        let counts = match &plan.operator {
            Operator::With(id) => {
                self.visit(&mut plan.inputs[1], is_counted);
                let is_counted = self.counted.contains(id);
                return self.visit(&mut plan.inputs[0], is_counted);
            }
            Operator::SharedScan(scan) => {
                self.read.extend(scan.columns.iter().map(|(_, source)| source.id));
                return self.counted.extend(is_counted.then_some(scan.id));
            }
            Operator::Join(join) if !join.kind.outputs_right() => {
                self.visit(&mut plan.inputs[0], is_counted);
                return self.visit(
                    &mut plan.inputs[1],
                    plan.operator.expressions().any(Expr::is_volatile),
                );
            }
            Operator::Aggregate(aggregate) => {
                !aggregate.aggregates.iter().all(|(_, call)| ignores_repeats(call))
                    || plan.operator.expressions().any(Expr::is_volatile)
            }
            Operator::Filter(_)
            | Operator::Project(_)
            | Operator::Join(_)
            | Operator::Union(_)
            | Operator::Hint(_) => is_counted,
            _ => true,
        };
        plan.inputs.iter_mut().for_each(|input| self.visit(input, counts));
    }

    fn try_semi_join(&mut self, plan: &mut Plan) {
        let Plan { operator: Operator::Join(join), inputs } = plan else { return };
        if join.kind == JoinKind::Inner
            && !join.condition.is_empty()
            && let Some(unread) =
                [1, 0].into_iter().find(|&side| inputs[side].columns().is_disjoint(&self.read))
            && !matches_at_most_once(&join.condition, &inputs[unread], self.estimator)
        {
            inputs.swap(unread, 1);
            join.kind = JoinKind::Semi;
        }
    }
}

//! Turns an inner join into a semi join where it only repeats rows, and nothing above can tell.
//!
//! In `SELECT DISTINCT a.x FROM a JOIN b ON a.k = b.k`, it matters only whether a row of `a` has a
//! match.

use hashbrown::HashSet;

use super::context::PassContext;
use super::estimate::Estimator;
use super::keys::matches_at_most_once;
use super::terms::ids;
use crate::base::error::Result;
use crate::expr::{ColumnSet, Expr};
use crate::plan::{JoinKind, Operator, Plan, SharedId};

/// Makes semi joins of inner ones. This is safe because nothing reads the dropped input's columns,
/// and nothing above counts repeats. It runs after joins are ordered, since a semi join has fewer
/// places to go than an inner one.
pub fn avoid_repeats(mut plan: Plan, context: &mut PassContext) -> Result<Plan> {
    let mut finder = RepeatFinder {
        read: ids(&context.output),
        counted: HashSet::new(),
        estimator: &mut context.estimator,
    };
    finder.visit(&mut plan, Repeats::Counted);
    Ok(plan)
}

/// Whether it matters how many times a plan outputs each row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Repeats {
    Counted,
    Ignored,
}

struct RepeatFinder<'e, 'a> {
    /// The columns read by the operators met so far, from the root down.
    read: ColumnSet,
    /// The shared subplans with a reader to which repeats matter.
    counted: HashSet<SharedId>,
    estimator: &'e mut Estimator<'a>,
}

impl RepeatFinder<'_, '_> {
    fn visit(&mut self, plan: &mut Plan, above: Repeats) {
        // A volatile expression is computed anew for each copy of a row.
        let is_volatile = plan.operator.expressions().any(Expr::is_volatile);
        let own = if is_volatile { Repeats::Counted } else { Repeats::Ignored };
        let repeats = if is_volatile { Repeats::Counted } else { above };
        if repeats == Repeats::Ignored {
            self.try_semi_join(plan);
        }
        self.read.extend(plan.operator.columns_read());
        let below = match &plan.operator {
            Operator::With(id) => {
                self.visit(&mut plan.inputs[1], repeats);
                let by_readers =
                    if self.counted.contains(id) { Repeats::Counted } else { Repeats::Ignored };
                return self.visit(&mut plan.inputs[0], by_readers);
            }
            Operator::SharedScan(scan) => {
                self.read.extend(scan.columns.iter().map(|(_, source)| source.id));
                if repeats == Repeats::Counted {
                    self.counted.insert(scan.id);
                }
                return;
            }
            // These ask of their right input only whether it has a match.
            Operator::Join(join) if !join.kind.outputs_right() => {
                self.visit(&mut plan.inputs[0], repeats);
                return self.visit(&mut plan.inputs[1], own);
            }
            Operator::Aggregate(aggregate)
                if aggregate
                    .aggregates
                    .iter()
                    .all(|(_, call)| call.function.ignores_duplicates()) =>
            {
                own
            }
            Operator::Filter(_)
            | Operator::Project(_)
            | Operator::Join(_)
            | Operator::Union(_)
            | Operator::Hint(_) => repeats,
            _ => Repeats::Counted,
        };
        for input in &mut plan.inputs {
            self.visit(input, below);
        }
    }

    /// A join that repeats no row gains nothing, and is left alone.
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

//! Whether running a plan can fail on the rows of this snapshot: in an expression, a sum or a
//! scalar subquery.

use super::estimator::Estimator;
use super::relation::Estimate;
use crate::expr::Expr;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::plan::{JoinKind, Operator, Plan, Subquery, has_at_most_one_row};

impl Estimator<'_> {
    /// Learns where the plan's columns come from, for [`Self::may_fail`] and
    /// [`Self::plan_may_fail`].
    pub fn survey(&mut self, plan: &Plan) {
        // What is known of columns matters only to what can fail, and to outer joins.
        let needs_columns = |node: &Plan| {
            matches!(&node.operator, Operator::Join(join) if join.kind == JoinKind::Left)
                || node.operator.expressions().any(Expr::can_fail)
        };
        if plan.nodes().any(needs_columns) {
            self.survey_columns(plan);
        }
        self.survey_operators(plan);
    }

    /// Finds the sums that cannot overflow and the shared subplans that cannot fail.
    fn survey_operators(&mut self, plan: &Plan) {
        match &plan.operator {
            Operator::With(id) => {
                self.survey_operators(&plan.inputs[0]);
                if self.plan_may_fail(&plan.inputs[0]) {
                    self.fallible_shared.insert(*id);
                } else {
                    self.fallible_shared.remove(id);
                }
                return self.survey_operators(&plan.inputs[1]);
            }
            Operator::Aggregate(aggregate) => {
                // The types alone settle most sums, which saves reading statistics.
                let mut input = None;
                for (field, sum) in
                    aggregate.aggregates.iter().filter(|(_, call)| may_overflow(call))
                {
                    let input = input.get_or_insert_with(|| self.estimate_plan(&plan.inputs[0]));
                    if input.can_sum(sum) {
                        self.safe_sums.insert(field.id);
                    }
                }
            }
            _ => {}
        }
        for input in &plan.inputs {
            self.survey_operators(input);
        }
    }

    /// Whether any operator in the plan may fail. `false` is certain.
    pub fn plan_may_fail(&self, plan: &Plan) -> bool {
        plan.nodes().any(|node| self.operator_may_fail(node))
    }

    /// Whether the plan's top operator is a subquery that may fail, leaving aside its outer rows.
    pub fn subquery_may_fail(&self, plan: &Plan) -> bool {
        matches!(plan.operator, Operator::Subquery(_))
            && (self.operator_may_fail(plan) || self.plan_may_fail(&plan.inputs[1]))
    }

    /// Whether the plan's top operator may fail, leaving aside its inputs.
    pub fn operator_may_fail(&self, plan: &Plan) -> bool {
        let may_itself_fail = match &plan.operator {
            Operator::Aggregate(aggregate) => aggregate
                .aggregates
                .iter()
                .any(|(field, call)| may_overflow(call) && !self.safe_sums.contains(&field.id)),
            Operator::Window(window) => window
                .functions
                .iter()
                .filter_map(|(_, call, _)| call.as_aggregate())
                .any(|call| may_overflow(&call)),
            Operator::Subquery(Subquery::Scalar { .. }) => !has_at_most_one_row(&plan.inputs[1]),
            Operator::SharedScan(scan) => self.fallible_shared.contains(&scan.id),
            _ => false,
        };
        may_itself_fail || plan.operator.expressions().any(|expr| self.may_fail(expr))
    }
}

/// Whether the call is a sum that its types do not keep from overflowing.
fn may_overflow(call: &AggregateCall) -> bool {
    call.function == AggregateFunction::Sum && !Estimate::default().can_sum(call)
}

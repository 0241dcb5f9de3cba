//! A gate keeps a plan that may fail from doing so when no row needs its output.
//!
//! It is a semi join without a condition, whose right input has a row only if the left is needed.
//! The executor drops the failure of a join's input if the other is empty. So no rewrite may take
//! work out from under a gate.

use super::estimate::Estimator;
use crate::plan::{Join, JoinKind, Limit, Operator, Plan};

/// The rows of `plan` if `needed` has a row, and otherwise none, and no error.
pub fn gated(plan: Plan, needed: Plan) -> Plan {
    let first = needed.then(Operator::Limit(Limit { offset: 0, count: Some(1) }));
    plan.join(JoinKind::Semi, first, Vec::new())
}

/// Whether the plan's top operator has the form of a gate, and has something behind it that may
/// fail.
pub fn is_gate(plan: &Plan, estimator: &Estimator) -> bool {
    let Operator::Join(Join { kind: JoinKind::Semi, condition }) = &plan.operator else {
        return false;
    };
    condition.is_empty() && estimator.plan_may_fail(&plan.inputs[0])
}

//! Plans that carry their estimates, so that no subplan is estimated twice while a tree is built.

use crate::base::error::Result;
use crate::expr::Expr;
use crate::optimizer::estimate::{Estimate, Estimator};
use crate::plan::{Operator, Plan};

/// A plan, and the estimate of its output.
pub struct Estimated {
    pub plan: Plan,
    pub estimate: Estimate,
}

impl Estimated {
    /// Moves both out, and leaves a placeholder.
    pub fn take(&mut self) -> Self {
        Self { plan: self.plan.take(), estimate: std::mem::take(&mut self.estimate) }
    }
}

/// Puts an operator over its inputs, and estimates its output from theirs.
pub fn estimated_over(
    operator: Operator,
    inputs: Vec<Estimated>,
    estimator: &mut Estimator,
) -> Result<Estimated> {
    let estimates: Vec<_> = inputs.iter().map(|input| &input.estimate).collect();
    let estimate = estimator.estimate(&operator, &estimates)?;
    let plan = Plan::new(operator, inputs.into_iter().map(|input| input.plan).collect());
    Ok(Estimated { plan, estimate })
}

/// Keeps the rows that meet every term.
pub fn filtered(
    input: Estimated,
    terms: Vec<Expr>,
    estimator: &mut Estimator,
) -> Result<Estimated> {
    if terms.is_empty() {
        Ok(input)
    } else {
        estimated_over(Operator::Filter(Expr::all(terms)), vec![input], estimator)
    }
}

//! Plans that carry their estimates, so that no subplan is estimated twice while a tree is built.

use crate::base::error::Result;
use crate::expr::Expr;
use crate::optimizer::estimate::{Estimate, Estimator};
use crate::plan::{Operator, Plan};

pub type Estimated = (Plan, Estimate);

pub fn over(
    operator: Operator,
    inputs: Vec<Estimated>,
    estimator: &mut Estimator,
) -> Result<Estimated> {
    let estimate = estimator
        .estimate(&operator, &inputs.iter().map(|(_, estimate)| estimate).collect::<Vec<_>>())?;
    Ok((Plan::new(operator, inputs.into_iter().map(|(plan, _)| plan).collect()), estimate))
}

pub fn filtered(
    input: Estimated,
    terms: Vec<Expr>,
    estimator: &mut Estimator,
) -> Result<Estimated> {
    if terms.is_empty() {
        Ok(input)
    } else {
        over(Operator::Filter(Expr::all(terms)), vec![input], estimator)
    }
}

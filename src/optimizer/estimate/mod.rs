//! Estimates of what a plan outputs.
//!
//! Columns are taken to be independent, but for those of a compound key, and values to be evenly
//! spread, but for the heavy hitters. Bounds and the absence of NULLs are not estimates: a plan is
//! made for one snapshot, so they are facts.

mod column;
mod estimator;
mod expression;
mod failure;
pub mod join;
mod operator;
mod plan_failure;
mod relation;
mod selectivity;
mod tables;

pub use self::estimator::Estimator;
pub(super) use self::expression::keeps_form;
pub use self::relation::Estimate;

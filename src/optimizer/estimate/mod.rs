//! Estimates what a plan outputs, and judges whether it can fail.
//!
//! An [`Estimator`] gives each operator an [`Estimate`]: a number of rows, and a profile of each
//! column's values. The profiles of stored columns come from statistics ([`tables`]), and change as
//! they pass through filters ([`selectivity`]), joins ([`join`]) and other operators
//! ([`operator`]). What a table's buckets and order save is in [`layout`].
//!
//! Columns are assumed to be independent, except those of a compound key. Values are assumed to be
//! evenly spread, except the *heavy hitters*, which are the commonest values. Bounds and the
//! absence of NULLs are not guesses: a plan is made for one snapshot, so they are facts.
//! [`failure`] and [`plan_failure`] use them to prove that an expression cannot fail.

mod column;
mod estimator;
mod expression;
mod failure;
pub mod join;
mod layout;
mod operator;
mod plan_failure;
mod relation;
mod selectivity;
mod tables;

pub use self::estimator::Estimator;
pub(super) use self::expression::keeps_form;
pub use self::relation::Estimate;
pub use self::tables::AssumedTable;

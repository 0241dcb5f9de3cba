//! How a function asks the binder for its lambdas.

use super::{Expr, Lambda};
use crate::base::error::Result;
use crate::types::DataType;

/// The lambdas of a call, which cannot be bound until the types of their parameters are known.
pub trait LambdaSource {
    /// The number of parameters of each.
    fn arities(&self) -> Vec<usize>;

    fn bind(&self, index: usize, types: &[DataType]) -> Result<Lambda>;

    /// The keys of GROUP BY, which are computed for every row whatever a lambda does.
    fn group_keys(&self) -> Vec<Expr>;
}

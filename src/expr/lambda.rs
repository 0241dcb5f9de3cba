//! How a function asks the binder for its lambdas.

use super::Lambda;
use crate::base::error::Result;
use crate::types::DataType;

/// The lambdas of a call, which cannot be bound until the types of their parameters are known.
pub trait LambdaSource {
    /// The number of parameters of each.
    fn arities(&self) -> Vec<usize>;

    fn bind(&self, index: usize, types: &[DataType]) -> Result<Lambda>;
}

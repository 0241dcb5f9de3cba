//! Vectorized expressions, and the scalar, aggregate and table functions.

pub mod aggregate;
pub mod decimal;
mod interface;
mod tree;

pub use interface::*;
pub use tree::{Arithmetic, ColumnId, ColumnSet, Comparison, Expr, Field, Literal, Op};

//! The tools with which a scalar function or an operator is bound.
//!
//! A [`ScalarCall`] checks and casts the arguments, and is then finished with a kernel. The kernel
//! works on whole columns or, through `rows`, on one [`ArgRow`] at a time.

mod call;
mod closure;
mod few_values;
mod prepared;
mod rows;

pub use call::{Parameter, ScalarCall};
pub use closure::Closure;
pub use prepared::PreparedArg;
pub use rows::ArgRow;

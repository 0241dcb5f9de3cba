//! The tools with which a scalar function or an operator is bound.
//!
//! A [`Call`] checks and casts the arguments, and is then finished with a kernel. The kernel works
//! on whole columns or, through `rows`, on one [`Row`] at a time.

mod call;
mod rows;

pub use call::{Call, Parameter};
pub use rows::{Prepared, Row};

//! Plans: the logical one that the binder makes and the optimizer rewrites, and the physical one that runs.

mod explain;
mod logical;
mod operators;
mod physical;
mod properties;
mod rewrite;

pub use explain::ExplainFormat;
pub use logical::*;
pub use operators::*;
pub use physical::*;
pub use properties::{Arrangement, Key, Partitioning, Scheme};
pub use rewrite::Renaming;

//! Plans: the logical one that the binder makes and the optimizer rewrites, and the physical one that runs.

mod logical;
mod operators;
mod physical;
mod rewrite;

pub use logical::*;
pub use operators::*;
pub use physical::*;

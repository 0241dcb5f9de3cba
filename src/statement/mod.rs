//! What every statement works with: its circumstances, the way from a bound plan to rows, and its
//! output.

mod context;
mod execution;
mod local_files;
pub mod output;
mod plan_cache;
mod stack;

pub use context::{StatementContext, name_taken};
pub use execution::{NO_VIEWS, ReadyPlan, ViewCandidates, start};
pub use output::{Batches, Output};
pub use plan_cache::PlanCache;
pub use stack::Stack;

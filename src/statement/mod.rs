//! What every statement works with: its circumstances, the way from a bound plan to rows, and its output.

mod context;
mod execution;
mod local_files;
pub mod output;

pub use context::{StatementContext, name_taken};
pub use execution::{NO_VIEWS, Stack, lock_and_plan, plan_without_locks, start};
pub use output::{Batches, Output};

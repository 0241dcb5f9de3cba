//! What every statement works with: its circumstances, the way from a bound plan to rows, and its
//! output.

mod context;
mod execution;
mod kept_plan;
mod local_files;
pub mod output;

pub use context::{StatementContext, name_taken};
pub use execution::{NO_VIEWS, ReadyPlan, Stack, start};
pub use kept_plan::KeptPlan;
pub use output::{Batches, Output};

//! Runs a physical plan.

mod context;
mod files;
mod parallel;
mod results;
mod scan;
mod sort;
mod source;
mod spill;
mod window;
mod write;

use std::sync::Arc;

pub use context::{Context, Execution, Report};
pub use files::*;
pub use results::Results;
pub use write::compact;

use crate::error::Result;
use crate::plan::PhysicalPlan;
use crate::types::Batch;

/// Starts the plan. One that writes has done all its work when this returns.
pub fn execute(plan: &PhysicalPlan, execution: Arc<Execution>) -> Result<Results> {
    todo!()
}

/// Runs the plan to its end, discards the rows, and leaves measurements in the plan for EXPLAIN ANALYZE.
pub fn analyze(plan: &PhysicalPlan, execution: Arc<Execution>) -> Result<()> {
    todo!()
}

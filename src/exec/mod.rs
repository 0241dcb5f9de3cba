//! Runs a physical plan.
//!
//! Read [`source`] first: it says what operators give each other. [`pipeline`] turns a plan into sources,
//! [`parallel`] and [`results`] read them on all threads, and the rest are operators.

mod aggregate;
mod context;
mod files;
mod join;
mod measure;
mod parallel;
mod pipeline;
mod pool;
mod results;
mod rowwise;
mod scan;
mod shared;
mod shuffle;
mod sort;
mod source;
mod spill;
mod store;
mod window;
mod write;

use std::sync::Arc;

pub use context::{Context, Execution, Report};
pub use results::Results;
pub use write::{check_layout, check_partition_key, compact, merge_runs};

use crate::error::Result;
use crate::plan::PhysicalPlan;

/// Starts the plan. One that writes has done all its work when this returns.
pub fn execute(plan: &PhysicalPlan, execution: Arc<Execution>) -> Result<Results> {
    let context = Context::new(execution, Arc::default());
    Ok(Results::new(pipeline::start_input(plan, &Vec::new(), &context)?, &context))
}

/// Runs the plan to its end and discards the rows, which leaves measurements in it for EXPLAIN ANALYZE.
pub fn analyze(plan: &PhysicalPlan, execution: Arc<Execution>) -> Result<()> {
    execute(plan, execution)?.try_for_each(|batch| batch.map(drop))
}

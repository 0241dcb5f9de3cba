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

use self::measure::Measurements;
use crate::base::error::Result;
use crate::plan::{OperatorProfile, PhysicalPlan};

/// Starts the plan. One that writes has done all its work when this returns.
pub fn execute(plan: &PhysicalPlan, execution: Arc<Execution>) -> Result<Results> {
    start(plan, execution, Measurements::for_plan(plan))
}

/// Runs the plan to its end and discards the rows. It returns what each operator did, for EXPLAIN ANALYZE.
pub fn analyze(plan: &PhysicalPlan, execution: Arc<Execution>) -> Result<OperatorProfile> {
    let measurements = Measurements::for_plan(plan);
    for batch in start(plan, execution, measurements.clone())? {
        batch?;
    }
    Ok(measurements.profile())
}

fn start(
    plan: &PhysicalPlan,
    execution: Arc<Execution>,
    measurements: Arc<Measurements>,
) -> Result<Results> {
    let root = Context::new(execution.clone(), measurements);
    let rows = pipeline::start_operator(plan, &Vec::new(), &root)?;
    // Handing rows to the caller is charged to no operator.
    let reader = Context::new(execution, Arc::default());
    Ok(Results::new(rows, &reader))
}

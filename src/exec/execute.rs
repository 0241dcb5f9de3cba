//! The two ways to run a plan: for its rows, or for its measurements.

use std::sync::Arc;

use super::measure::Measurements;
use super::{Execution, OperatorContext, OrderedReader, pipeline, shared};
use crate::base::error::Result;
use crate::plan::{OperatorProfile, PhysicalOperator, PhysicalPlan};

/// Starts the plan. One that writes has done all its work when this returns.
pub fn execute(plan: &PhysicalPlan, execution: Arc<Execution>) -> Result<OrderedReader> {
    start(plan, execution, Measurements::for_plan(plan))
}

/// Runs the plan to its end and discards the rows. It returns what each operator did, for EXPLAIN
/// ANALYZE.
pub fn analyze(plan: &PhysicalPlan, execution: Arc<Execution>) -> Result<OperatorProfile> {
    let measurements = Measurements::for_plan(plan);
    let report = execution.report.clone();
    report.stages.start();
    for batch in start(plan, execution, measurements.clone())? {
        batch?;
    }
    Ok(OperatorProfile { parallelism: report.stages.finish(), ..measurements.profile() })
}

fn start(
    plan: &PhysicalPlan,
    execution: Arc<Execution>,
    measurements: Arc<Measurements>,
) -> Result<OrderedReader> {
    let running = execution.memory.admit_statement();
    let root = OperatorContext::new(execution.clone(), measurements);
    let mut rows = pipeline::start_operator(plan, &Vec::new(), &root)?;
    // The rows of RETURNING are computed before the commit, so that an error in them prevents it.
    let writes = |node: &PhysicalPlan| {
        matches!(node.operator, PhysicalOperator::Write(_) | PhysicalOperator::Delete(_))
    };
    if !plan.fields.is_empty() && plan.nodes().any(writes) {
        rows = shared::store(&*rows, &root)?;
    }
    // Handing rows to the caller is charged to no operator.
    let reader = OperatorContext::new(execution, Arc::default());
    Ok(OrderedReader::new(rows, &reader).holding(running))
}

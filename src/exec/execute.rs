//! The ways to run a plan: for its rows, for the stored rows that those name, or for its
//! measurements.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::measure::Measurements;
use super::parallel::drain;
use super::row_ids::{NumberedRun, RowSet};
use super::{Execution, OperatorContext, OrderedReader, pipeline, shared};
use crate::base::error::Result;
use crate::catalog::{Partition, Table};
use crate::plan::{OperatorProfile, PhysicalOperator, PhysicalPlan};

/// Starts the plan. One that writes has done all its work when this returns.
pub fn execute(plan: &PhysicalPlan, execution: Arc<Execution>) -> Result<OrderedReader> {
    start(plan, execution, Measurements::for_plan(plan))
}

/// Runs a plan whose only column is ids of the table's rows. Returns partitions that have just those
/// rows, each once.
pub fn pick_rows(
    plan: &PhysicalPlan,
    table: &Table,
    execution: Arc<Execution>,
) -> Result<Vec<Arc<Partition>>> {
    let _running = execution.memory.admit_statement();
    let reader = execution.snapshot.reader(table);
    let root = OperatorContext::new(execution, Measurements::for_plan(plan));
    let ids = pipeline::start_operator(plan, &Vec::new(), &root)?;
    let rows = RowSet::new(table.id, &root.row_ids, reader);
    drain(&root, &*ids, || (), |(), _, batch| rows.add(&batch.columns[0], &|_| Ok(())).map(drop))?;

    let mut partitions = BTreeMap::new();
    for (NumberedRun { partition, run, .. }, rows) in rows.into_runs() {
        let picked = partitions.entry(partition.key.clone());
        picked.or_insert_with(|| partition.without_rows()).pick(&run, rows);
    }
    Ok(partitions.into_values().map(Arc::new).collect())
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

//! Buckets, sorts, stores, deletes and compacts.
//!
//! A write adds one run to each partition that it has rows for. Rows for a single partition that
//! has no layout go straight to `store`; any others are first put in order by `scatter` where that
//! is quicker, or by `arrange`. The rows of an external table go to `external` instead.
//!
//! Invariants:
//! - Every run has the layout that is recorded with it, whichever statement wrote it.
//! - Changes are recorded only after every row is stored, so a write that fails changes nothing.

mod arrange;
mod compact;
mod delete;
mod external;
mod groups;
mod input;
mod layout;
mod partitions;
mod scatter;
mod store;
mod text;
mod verify;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

pub use compact::{compact, merge_runs};
pub use delete::run_delete;
pub use input::check_partition_key;
pub use verify::check_layout;

use super::OperatorContext;
use super::source::SourceRef;
use crate::base::error::Result;
use crate::catalog::{Change, Layout, Partition};
use crate::plan::{PartitionValue, PhysicalPlan, Write, WriteRoute};
use crate::storage::columnar::Run;
use groups::BucketSlot;
use input::{StoredColumns, WriteInput, input_position};
use partitions::{FoundPartitions, TargetPartitions};
use store::RunStore;

/// What a write keeps in memory of the rows that it sorts.
const HELD_BYTES_PER_THREAD: usize = 192 << 20;

/// Stores the rows of `source`, whose plan is `from`, and records the changes in the transaction.
pub fn run_write(
    write: &Write,
    source: SourceRef,
    from: &PhysicalPlan,
    context: &OperatorContext,
) -> Result<()> {
    let position = |field| input_position(&from.fields, field);
    let dynamic = write.partition.iter().filter_map(|value| match value {
        PartitionValue::Dynamic(field) => Some(position(field)),
        PartitionValue::Static(_) => None,
    });
    let mut positions: Vec<_> = write.columns.iter().map(position).collect::<Result<_>>()?;
    let bucket = positions.split_off(write.table.columns.len()).pop();
    let input = WriteInput {
        table: &write.table,
        source,
        columns: StoredColumns { table: write.table.clone(), positions },
        dynamic: dynamic.collect::<Result<_>>()?,
        estimated_rows: from.estimated_rows,
        estimated_bytes: from.estimated_bytes,
    };
    match &write.route {
        WriteRoute::Direct => store(write, input, context),
        WriteRoute::ThroughText(lines) => {
            let changed = text::ChangedValues::default();
            store(write, text::through_text(input, lines, &changed), context)?;
            if let Some(lost) = changed.lock().take() {
                context.warn(lost.warning(&write.table.name));
            }
            Ok(())
        }
        WriteRoute::Files(target) => external::write_files(write, target, input, bucket, context),
    }
}

fn store(write: &Write, input: WriteInput, context: &OperatorContext) -> Result<()> {
    // Encoding the rows costs far more than spilling them does.
    let context = &context.holding_at_most(HELD_BYTES_PER_THREAD * context.threads());
    let targets = TargetPartitions::new(write, context)?;
    // A wholly static partition is written, and so created or emptied, even if no row arrives.
    let mut static_layout = None;
    if input.dynamic.is_empty() {
        let partition = targets.find(std::iter::empty())?;
        static_layout = Some(targets.layout(partition.layout));
    }
    let runs = match static_layout {
        Some(layout) if layout == Layout::default() => {
            RunStore::new(input.table, &layout, &[], context)?
                .run(&*input.source, &|_, batch| {
                    Ok(vec![(BucketSlot::default(), input.columns.checked(&batch)?)])
                })?
        }
        Some(layout) if scatter::suits(&input, &layout, context) => {
            scatter::scatter_and_store(&input, &layout, context)?
        }
        _ => arrange::sort_and_store(&input, &targets, context)?,
    };

    for key in targets.others()? {
        targets.drop_partition(key)?;
    }
    record_changes(write, targets.into_found()?, runs, context)
}

/// Gives each partition its new run, if it has one. `runs` is keyed by the partitions' numbers.
fn record_changes(
    write: &Write,
    found: FoundPartitions,
    mut runs: BTreeMap<usize, Run>,
    context: &OperatorContext,
) -> Result<()> {
    for (key, target) in found.partitions {
        let runs: Vec<_> = runs.remove(&target.number).into_iter().collect();
        let table = write.table.clone();
        let layout = found.layouts[target.layout].clone();
        let partition = Partition { layout, runs, ..Partition::empty(&table, key) };
        if write.counted {
            context.execution.report.rows_changed.fetch_add(partition.rows(), Relaxed);
        }
        if write.overwrite {
            context.write_access()?.record(Change::Overwrite { table, partition });
        // Appending no rows is a change only if it creates the partition.
        } else if !partition.runs.is_empty()
            || context.execution.snapshot.partition(&table, &partition.key)?.is_none()
        {
            context.write_access()?.record(Change::Append { table, partition });
        }
    }
    Ok(())
}

//! Deletes rows by their ids: each run that loses some gets a new delete vector, and one that loses
//! all is dropped.

use std::sync::atomic::Ordering::Relaxed;

use super::input::input_position;
use crate::base::error::{Result, error};
use crate::catalog::{Change, Partition, PartitionWrite};
use crate::exec::OperatorContext;
use crate::exec::parallel::drain;
use crate::exec::row_ids::{NumberedRun, RowSet};
use crate::exec::source::SourceRef;
use crate::expr::Field;
use crate::plan::Delete;

pub fn run_delete(
    delete: &Delete,
    input: SourceRef,
    input_fields: &[Field],
    context: &OperatorContext,
) -> Result<()> {
    let table = &delete.table;
    let reader = context.execution.snapshot.reader(table);
    let access = context.write_access()?;
    let position = input_position(input_fields, &delete.row_id)?;
    let lock = |partition: &Partition| {
        access.lock_partition(table, &partition.key, PartitionWrite::RemoveRows)
    };
    let deleted = RowSet::new(table.id, &context.row_ids, reader.clone());
    drain(
        context,
        &*input,
        || (),
        |(), _, batch| {
            if !deleted.add(&batch.columns[position], &lock)? {
                let error =
                    error!(Data, "more than one source row matches the same row of {}", table.name);
                return Err(error.with_hint("make the source's rows distinct on the join key"));
            }
            context.execution.report.rows_changed.fetch_add(batch.rows as u64, Relaxed);
            Ok(())
        },
    )?;

    for (NumberedRun { partition, run, .. }, rows) in deleted.into_runs() {
        let new = run.without(rows, &reader, &access.writer(table)?)?;
        access.record(Change::ReplaceRuns {
            table: table.clone(),
            key: partition.key.clone(),
            old: vec![run],
            new: new.into_iter().collect(),
        });
    }
    Ok(())
}

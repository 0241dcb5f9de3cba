//! Deletes rows by their ids: each run that loses some gets a new delete vector, and one that loses
//! all is dropped.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::input::input_position;
use crate::base::error::{Result, bail, error};
use crate::catalog::{Change, Partition, PartitionWrite, Table};
use crate::exec::OperatorContext;
use crate::exec::parallel::drain;
use crate::exec::source::SourceRef;
use crate::expr::Field;
use crate::plan::Delete;
use crate::storage::ExtentReader;
use crate::storage::columnar::{RowBitmaps, Run, RunIndex};

/// A run, and those of its rows that the statement deletes.
struct RunDeletions<'a> {
    partition: &'a Arc<Partition>,
    run: &'a Run,
    first_id: u64,
    rows: Mutex<RowBitmaps>,
}

pub fn run_delete(
    delete: &Delete,
    input: SourceRef,
    input_fields: &[Field],
    context: &OperatorContext,
) -> Result<()> {
    let table = &delete.table;
    let snapshot = &context.execution.snapshot;
    let partitions = snapshot.partitions(table)?;
    let reader = snapshot.reader(table);
    // Row ids count through all the runs of the table, in the order in which a scan numbers them.
    let mut runs = Vec::new();
    let mut next_id = 0;
    for partition in &partitions {
        for run in &partition.runs {
            runs.push(RunDeletions { partition, run, first_id: next_id, rows: Mutex::default() });
            next_id += run.rows;
        }
    }
    let position = input_position(input_fields, &delete.row_id)?;
    drain(
        context,
        &*input,
        || (),
        |(), _, batch| {
            let ids = &batch.columns[position];
            if ids.null_count() > 0 || ids.ints().iter().any(|&id| id as u64 >= next_id) {
                bail!(Internal, "a row to delete is not in table {}", table.name);
            }
            // Sorted, the ids of one row group are adjacent, and are marked under one lock.
            let mut ids = ids.ints().to_vec();
            ids.sort_unstable();
            let mut rest = &ids[..];
            while let Some(&id) = rest.first() {
                let deletions =
                    &runs[runs.partition_point(|deletions| deletions.first_id <= id as u64) - 1];
                rest = deletions.mark_in_one_group(rest, table, &reader, context)?;
            }
            context.execution.report.rows_changed.fetch_add(batch.rows as u64, Relaxed);
            Ok(())
        },
    )?;

    let access = context.write_access()?;
    for deletions in runs.into_iter().filter(|deletions| !deletions.rows.lock().is_empty()) {
        let new =
            deletions.run.without(deletions.rows.into_inner(), &reader, &access.writer(table)?)?;
        let key = deletions.partition.key.clone();
        let old = vec![deletions.run.clone()];
        access.record(Change::ReplaceRuns {
            table: table.clone(),
            key,
            old,
            new: new.into_iter().collect(),
        });
    }
    Ok(())
}

impl RunDeletions<'_> {
    /// Marks the first of the ascending ids and those after it in its row group. Returns the
    /// others.
    fn mark_in_one_group<'a>(
        &self,
        ids: &'a [i64],
        table: &Table,
        reader: &ExtentReader,
        context: &OperatorContext,
    ) -> Result<&'a [i64]> {
        let index = RunIndex::of(self.run, reader)?;
        let group = index.group_of(ids[0] as u64 - self.first_id);
        let rows = index.group_rows(group);
        let (own, others) =
            ids.split_at(ids.partition_point(|&id| id as u64 - self.first_id < rows.end));
        let mut marked = self.rows.lock();
        // This is the first row to be deleted from the run.
        if marked.is_empty() {
            context.write_access()?.lock_partition(
                table,
                &self.partition.key,
                PartitionWrite::RemoveRows,
            )?;
        }
        let words = marked
            .entry(group)
            .or_insert_with(|| vec![0; (rows.end - rows.start).div_ceil(64) as usize]);
        for row in own.iter().map(|&id| (id as u64 - self.first_id - rows.start) as usize) {
            if words[row / 64] >> (row % 64) & 1 == 1 {
                let error =
                    error!(Data, "more than one source row matches the same row of {}", table.name);
                return Err(error.with_hint("make the source's rows distinct on the join key"));
            }
            words[row / 64] |= 1 << (row % 64);
        }
        Ok(others)
    }
}

//! Merges a partition's runs, so that appends and deletes leave it as quick to read as if it had
//! been loaded at once.
//!
//! The policy is tiered by size: the newest runs are merged when there are enough of them and none
//! is a large share of the whole. A row's run then grows severalfold each time the row is
//! rewritten, so both the number of runs and the rewrites of a row are logarithmic in the rows.

use std::sync::Arc;

use super::groups::BucketSlot;
use super::store::RunStore;
use crate::base::error::Result;
use crate::catalog::{Change, Layout, Partition, Table};
use crate::exec::{Execution, OperatorContext, scan};
use crate::expr::Field;
use crate::plan::{Scan, ScanColumn, ScanParts};
use crate::sql::CompactionKind;
use crate::storage::columnar::{GROUP_ROWS, Run};

const MIN_RUNS_TO_MERGE: usize = 8;
/// A merged run must have this many times the rows of the largest that goes into it.
const MIN_GROWTH: u64 = 4;

/// A run that has lost one row in this many is rewritten.
const DELETED_SHARE: u64 = 3;

/// Larger runs are left alone. Without a layout they read as fast apart as together; with one,
/// merging them would hold up the statement that happened to cause it.
const MAX_PLAIN_ROWS: u64 = GROUP_ROWS as u64;
const MAX_ARRANGED_ROWS: u64 = 64 * GROUP_ROWS as u64;

/// Merges runs of the partition and drops their deleted rows and dropped columns: all of them in a
/// major compaction, and otherwise only if and where the policy says. Returns the
/// `Change::ReplaceRuns`, or `None` if there is nothing to do.
pub fn compact(
    table: &Arc<Table>,
    partition: &Partition,
    kind: CompactionKind,
    execution: &Arc<Execution>,
) -> Result<Option<Change>> {
    let reader = execution.snapshot.reader(table);
    let old = match &partition.runs[..] {
        [only] if only.deleted_rows == 0 && table.dropped_columns_in(only, &reader)?.is_empty() => {
            return Ok(None);
        }
        runs if kind == CompactionKind::Major => runs.to_vec(),
        runs => choose(runs, &partition.layout),
    };
    if old.is_empty() {
        return Ok(None);
    }
    let new = merge_runs(table, &Partition { runs: old.clone(), ..partition.clone() }, execution)?;
    Ok(Some(Change::ReplaceRuns {
        table: table.clone(),
        key: partition.key.clone(),
        old,
        new: Vec::from_iter(new),
    }))
}

/// Writes the partition's live rows, in the table's present columns, as one run. `None` if there
/// are no such rows.
pub fn merge_runs(
    table: &Arc<Table>,
    partition: &Partition,
    execution: &Arc<Execution>,
) -> Result<Option<Run>> {
    let context = OperatorContext::new(execution.clone(), Arc::default());
    let fields: Vec<_> = table
        .columns
        .iter()
        .map(|column| Field::new(&*column.name, column.data_type.clone()))
        .collect();
    let scan = Scan {
        table: table.clone(),
        partitions: vec![Arc::new(partition.clone())].into(),
        columns: fields
            .iter()
            .cloned()
            .zip(table.columns.iter().map(|column| ScanColumn::Stored(column.id)))
            .collect(),
        filters: Vec::new(),
    };
    let layout = &partition.layout;
    let parts = match &layout.bucketing {
        None if layout.sorted_by.is_empty() => ScanParts::Morsels,
        bucketing => ScanParts::Buckets {
            count: bucketing.as_ref().map_or(1, |by| by.count),
            sorted: layout.sorted_by.len(),
        },
    };
    let slot = |part| BucketSlot {
        partition: 0,
        bucket: if parts == ScanParts::Morsels { 0 } else { part as u32 },
    };
    let rows = scan::start(&scan, parts, &fields, &[], &context)?;
    let new = RunStore::new(table, layout, &[], &context)?
        .run(&*rows, &|part, batch| Ok(vec![(slot(part), batch)]))?;
    Ok(new.into_values().next())
}

/// The runs to merge now, if any.
fn choose(runs: &[Run], layout: &Layout) -> Vec<Run> {
    let limit = if *layout == Layout::default() { MAX_PLAIN_ROWS } else { MAX_ARRANGED_ROWS };
    // Find the most runs, counted back from the newest, that are worth merging.
    let mut total = 0;
    let mut largest = 0;
    let mut newest = 0;
    let live_rows = runs.iter().rev().map(|run| run.rows - run.deleted_rows);
    for (count, rows) in (1..).zip(live_rows.take_while(|&rows| rows < limit)) {
        total += rows;
        largest = largest.max(rows);
        if count >= MIN_RUNS_TO_MERGE && total >= MIN_GROWTH * largest {
            newest = count;
        }
    }
    let is_chosen = |&(place, run): &(usize, &Run)| {
        place >= runs.len() - newest || DELETED_SHARE * run.deleted_rows >= run.rows
    };
    runs.iter().enumerate().filter(is_chosen).map(|(_, run)| run.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Extent;

    fn run(rows: u64, deleted_rows: u64) -> Run {
        Run {
            rows,
            deleted_rows,
            bytes: 0,
            index: Extent { offset: 0, len: 0, crc: 0 },
            deletes: None,
        }
    }

    #[test]
    fn small_appends_leave_few_runs_and_are_rewritten_few_times() {
        let mut runs = Vec::new();
        let mut rewritten = 0;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            runs.push(run(random.u64(1..4), 0));
            let chosen = choose(&runs, &Layout::default());
            let rows = chosen.iter().map(|run| run.rows).sum();
            runs.truncate(runs.len() - chosen.len());
            runs.extend((rows > 0).then(|| run(rows, 0)));
            rewritten += rows;
            assert!(runs.len() <= 40, "{} runs", runs.len());
        }
        assert!(rewritten <= 7 * runs.iter().map(|run| run.rows).sum::<u64>());
    }

    #[test]
    fn a_run_is_rewritten_once_a_third_of_it_is_deleted() {
        assert_eq!(choose(&[run(9_000_000, 2_999_999), run(5, 0)], &Layout::default()), []);
        assert_eq!(
            choose(&[run(9_000_000, 3_000_000), run(5, 0)], &Layout::default()),
            [run(9_000_000, 3_000_000)]
        );
    }
}

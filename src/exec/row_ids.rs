//! The ids by which a plan names stored rows, and sets of rows that are named so.
//!
//! A run gets a range of ids when a scan first opens it, so an id means something only within one
//! execution of a plan. The first run of each table starts at 0.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::error::{Result, bail};
use crate::catalog::{Partition, TableId};
use crate::storage::columnar::{RowBitmaps, Run, RunIndex};
use crate::storage::{Extent, ExtentReader};
use crate::types::Column;

/// The runs that have ids, by their tables.
#[derive(Default)]
pub struct RowIds(Mutex<BTreeMap<TableId, NumberedRuns>>);

#[derive(Default)]
struct NumberedRuns {
    /// Ascending by their ids, with no gaps.
    runs: Vec<NumberedRun>,
    /// The first id of each, by its index.
    first_ids: BTreeMap<Extent, u64>,
}

#[derive(Clone)]
pub struct NumberedRun {
    pub partition: Arc<Partition>,
    pub run: Run,
    first_id: u64,
}

impl RowIds {
    /// The id of the run's first row.
    pub fn first_id(&self, table: TableId, partition: &Arc<Partition>, run: &Run) -> u64 {
        let mut tables = self.0.lock();
        let NumberedRuns { runs, first_ids } = tables.entry(table).or_default();
        *first_ids.entry(run.index).or_insert_with(|| {
            let first_id = runs.last().map_or(0, |last| last.first_id + last.run.rows);
            runs.push(NumberedRun { partition: partition.clone(), run: run.clone(), first_id });
            first_id
        })
    }

    fn run_with(&self, table: TableId, id: u64) -> Option<NumberedRun> {
        let tables = self.0.lock();
        let runs = &tables.get(&table)?.runs;
        let found = &runs[runs.partition_point(|run| run.first_id <= id).checked_sub(1)?];
        (id - found.first_id < found.run.rows).then(|| found.clone())
    }
}

/// Some rows of one table. Any number of threads may add to it.
pub struct RowSet<'a> {
    table: TableId,
    ids: &'a RowIds,
    reader: ExtentReader,
    /// By the first id of each run.
    runs: Mutex<BTreeMap<u64, (NumberedRun, RowBitmaps)>>,
}

impl<'a> RowSet<'a> {
    pub fn new(table: TableId, ids: &'a RowIds, reader: ExtentReader) -> Self {
        Self { table, ids, reader, runs: Mutex::default() }
    }

    /// Adds the rows with these ids, and returns whether they were all new. `on_first_row` is called
    /// before the first row of a run is added.
    pub fn add(
        &self,
        ids: &Column,
        on_first_row: &dyn Fn(&Partition) -> Result<()>,
    ) -> Result<bool> {
        if ids.null_count() > 0 {
            bail!(Internal, "a row's id is NULL");
        }
        // Sorted, the ids of one row group are adjacent, and are marked under one lock.
        let mut ids: Vec<u64> = ids.ints().iter().map(|&id| id as u64).collect();
        ids.sort_unstable();
        let mut rest = &ids[..];
        let mut are_new = true;
        while let Some(&id) = rest.first() {
            let Some(run) = self.ids.run_with(self.table, id) else {
                bail!(Internal, "no row has the id {id}");
            };
            if !self.runs.lock().contains_key(&run.first_id) {
                on_first_row(&run.partition)?;
            }
            let index = RunIndex::of(&run.run, &self.reader)?;
            let group = index.group_of(id - run.first_id);
            let rows = index.group_rows(group);
            let (start, end) = (run.first_id + rows.start, run.first_id + rows.end);
            let (in_group, later) = rest.split_at(rest.partition_point(|&id| id < end));
            rest = later;

            let mut runs = self.runs.lock();
            let (_, groups) = runs.entry(run.first_id).or_insert_with(|| (run, RowBitmaps::new()));
            let no_rows = || vec![0; (end - start).div_ceil(64) as usize];
            let words = groups.entry(group).or_insert_with(no_rows);
            for row in in_group.iter().map(|id| (id - start) as usize) {
                are_new &= words[row / 64] >> (row % 64) & 1 == 0;
                words[row / 64] |= 1 << (row % 64);
            }
        }
        Ok(are_new)
    }

    /// Each run that has some of the rows, and those rows.
    pub fn into_runs(self) -> impl Iterator<Item = (NumberedRun, RowBitmaps)> {
        self.runs.into_inner().into_values()
    }
}

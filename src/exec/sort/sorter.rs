//! Run generation, the first phase of the external sort.

use super::layout::{Layout, SortColumn, with_strings_in_order};
use super::runs::{Run, SortedRuns};
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::Context;
use crate::exec::parallel::map_in_parallel;
use crate::exec::source::Cursor;
use crate::exec::spill::SpillFile;
use crate::types::{BATCH_ROWS, Batch, DataType};
use std::sync::Arc;

/// The rows in each of the first runs. Later ones are longer, so that a huge sort does not have too many.
const RUN_ROWS: usize = 1 << 17;

const LONG_RUN_ROWS: usize = 1 << 20;

/// What sorting needs for each row besides the row: its packed key twice, its number, and a copy of one column.
const WORKING_BYTES_PER_ROW: usize = 36;

/// Sorts more rows than fit in memory, on one thread. Rows with equal keys keep their order.
pub struct Sorter {
    pub(super) layout: Layout,
    buffer: Vec<Batch>,
    buffer_rows: usize,
    buffer_bytes: usize,
    /// Of each of the first runs.
    run_rows: usize,
    runs: Vec<Run>,
    /// Of the runs in memory.
    run_bytes: usize,
    /// Set by the first spill.
    file: Option<SpillFile>,
    reservation: Reservation,
    pub(super) context: Context,
}

impl Sorter {
    pub fn new(types: Vec<DataType>, keys: Vec<SortColumn>, context: &Context) -> Self {
        Self::with_layout(Layout::new(types, keys), context)
    }

    pub(super) fn with_layout(layout: Layout, context: &Context) -> Self {
        let (buffer, runs, reservation, context) =
            (Vec::new(), Vec::new(), context.reservation(), context.clone());
        let (run_rows, file) = (RUN_ROWS, None);
        Self {
            layout,
            buffer,
            buffer_rows: 0,
            buffer_bytes: 0,
            run_rows,
            runs,
            run_bytes: 0,
            file,
            reservation,
            context,
        }
    }

    /// For an input that is expected to fit in one long run, which is quicker than merging a few short ones.
    pub fn with_long_runs(self) -> Self {
        Self { run_rows: LONG_RUN_ROWS, ..self }
    }

    pub fn push(&mut self, batch: Batch) -> Result<()> {
        if batch.rows > 2 * BATCH_ROWS {
            return batch.into_slices().try_for_each(|slice| self.push(slice));
        }
        if batch.rows == 0 {
            return Ok(());
        }
        let (batch, bytes) = self.layout.compact(&batch);
        (self.buffer_rows, self.buffer_bytes) =
            (self.buffer_rows + batch.rows, self.buffer_bytes + bytes);
        self.buffer.push(batch);
        let refused = !self.reserve()?;
        let (share, forced) =
            (self.context.memory_per_thread(), self.context.settings().force_spill);
        // However little memory is free, a run is not so short that merging it would cost more than writing it.
        let worth_a_run =
            self.buffer_bytes >= share / 8 || forced && self.buffer_rows >= BATCH_ROWS;
        let full_rows = if self.has_spilled() {
            LONG_RUN_ROWS
        } else {
            (self.run_rows << (self.runs.len() / 64).min(3)).min(LONG_RUN_ROWS)
        };
        if refused && worth_a_run
            || self.buffer_rows >= full_rows
            || self.working_bytes() >= share + share / 4
        {
            self.end_run()?;
        }
        Ok(())
    }

    /// Sorts all of `rows`.
    pub fn sort(mut self, rows: Cursor) -> Result<Cursor> {
        for batch in rows {
            self.push(batch?)?;
        }
        self.finish()?.into_cursor()
    }

    pub fn finish(self) -> Result<SortedRuns> {
        self.finish_runs(false)
    }

    /// Finishes the sorters in parallel. There is at least one.
    pub fn finish_all(sorters: Vec<Sorter>, context: &Context) -> Result<SortedRuns> {
        // Merging from disk needs the memory that the runs of the others would hold.
        let spill = sorters.iter().any(Sorter::has_spilled);
        let finished = map_in_parallel(context, sorters, |sorter| sorter.finish_runs(spill))?;
        let combined = finished.into_iter().reduce(|mut all, more| {
            all.runs.extend(more.runs);
            all.reservations.extend(more.reservations);
            all
        });
        Ok(combined.expect("there is at least one sorter"))
    }

    fn finish_runs(mut self, spill: bool) -> Result<SortedRuns> {
        if spill {
            self.start_spilling()?;
        }
        self.end_run()?;
        let Self { runs, layout, reservation, context, .. } = self;
        Ok(SortedRuns { runs, layout, reservations: vec![reservation], context })
    }

    fn has_spilled(&self) -> bool {
        self.file.is_some()
    }

    fn working_bytes(&self) -> usize {
        self.buffer_bytes + WORKING_BYTES_PER_ROW * self.buffer_rows
    }

    /// Reserves what is held, spilling the runs if need be. False if even the buffer is more than the budget allows.
    fn reserve(&mut self) -> Result<bool> {
        let working_bytes = self.working_bytes();
        if self.context.may_hold(&mut self.reservation, self.run_bytes + working_bytes) {
            return Ok(true);
        }
        self.start_spilling()?;
        let allowed = self.context.may_hold(&mut self.reservation, working_bytes);
        self.reservation.resize(working_bytes);
        Ok(allowed)
    }

    fn start_spilling(&mut self) -> Result<()> {
        if self.file.is_none() {
            self.file = Some(SpillFile::new(&self.context));
            for run in std::mem::take(&mut self.runs) {
                if let Run::InMemory(sorted, bytes) = run {
                    self.add_run(Arc::unwrap_or_clone(sorted), bytes)?;
                }
            }
            self.run_bytes = 0;
        }
        Ok(())
    }

    fn end_run(&mut self) -> Result<()> {
        if self.buffer_rows > 0 {
            let sorted = self.layout.sort(std::mem::take(&mut self.buffer));
            self.add_run(sorted, self.buffer_bytes)?;
        }
        (self.buffer_rows, self.buffer_bytes) = (0, 0);
        self.reservation.resize(self.run_bytes);
        Ok(())
    }

    fn add_run(&mut self, sorted: Batch, bytes: usize) -> Result<()> {
        let row_bytes = bytes / sorted.rows;
        self.runs.push(match &self.file {
            Some(file) => Run::spill(
                Box::new([Ok(sorted)].into_iter()),
                row_bytes,
                file,
                &self.layout,
                &self.context,
            )?,
            None => {
                self.run_bytes += bytes;
                Run::InMemory(Arc::new(with_strings_in_order(sorted)), bytes)
            }
        });
        Ok(())
    }
}

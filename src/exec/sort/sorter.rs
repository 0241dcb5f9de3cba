//! Makes sorted runs: the first phase of the external sort.
//!
//! Rows gather in a buffer, which is sorted into a run when it is long enough or memory runs short.
//!
//! Invariant: a sorter's runs are all in memory or all on disk. The first refusal of memory moves
//! them there, and later runs follow.

use super::runs::{SortedRun, SortedRuns};
use super::spec::{KeyColumn, SortSpec, with_strings_in_order};
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::OperatorContext;
use crate::exec::parallel::map_in_parallel;
use crate::exec::source::Cursor;
use crate::exec::spill::SpillFile;
use crate::types::{BATCH_ROWS, Batch, DataType};
use std::sync::Arc;

/// The rows in each of the first runs. Later ones are longer, so that a huge sort does not have too
/// many.
const RUN_ROWS: usize = 1 << 17;

const LONG_RUN_ROWS: usize = 1 << 20;

/// What sorting needs for each row besides the row: its packed key twice, its number, and a copy of
/// one column.
const WORKING_BYTES_PER_ROW: usize = 36;

/// Sorts more rows than fit in memory, on one thread. Rows with equal keys keep their order.
pub struct Sorter {
    pub(super) spec: SortSpec,
    buffer: Vec<Batch>,
    buffer_rows: usize,
    buffer_bytes: usize,
    /// The rows in each of the first runs.
    run_rows: usize,
    runs: Vec<SortedRun>,
    /// The bytes of the runs that are in memory.
    run_bytes: usize,
    /// Set by the first spill.
    file: Option<SpillFile>,
    reservation: Reservation,
    pub(super) context: OperatorContext,
}

impl Sorter {
    pub fn new(types: Vec<DataType>, keys: Vec<KeyColumn>, context: &OperatorContext) -> Self {
        Self::with_spec(SortSpec::new(types, keys), context)
    }

    pub(super) fn with_spec(spec: SortSpec, context: &OperatorContext) -> Self {
        Self {
            spec,
            buffer: Vec::new(),
            buffer_rows: 0,
            buffer_bytes: 0,
            run_rows: RUN_ROWS,
            runs: Vec::new(),
            run_bytes: 0,
            file: None,
            reservation: context.reservation(),
            context: context.clone(),
        }
    }

    /// For an input that is expected to fit in one long run, which is quicker than merging a few
    /// short ones.
    pub fn with_long_runs(self) -> Self {
        Self { run_rows: LONG_RUN_ROWS, ..self }
    }

    pub fn push(&mut self, batch: Batch) -> Result<()> {
        if batch.rows > 2 * BATCH_ROWS {
            // Memory is checked after each batch, so a large one is taken in slices.
            for slice in batch.into_slices() {
                self.push(slice)?;
            }
            return Ok(());
        }
        if batch.rows == 0 {
            return Ok(());
        }
        let (batch, bytes) = self.spec.compact(&batch);
        self.buffer_rows += batch.rows;
        self.buffer_bytes += bytes;
        self.buffer.push(batch);
        let granted = self.reserve()?;
        let is_full = self.buffer_rows >= self.full_run_rows();
        let share = self.context.memory_per_thread();
        let exceeds_share = self.working_bytes() >= share + share / 4;
        if is_full || exceeds_share || (!granted && self.is_worth_a_run()) {
            self.end_run()?;
        }
        Ok(())
    }

    /// The rows at which a run ends though memory remains. Short runs are sorted in cache, but many
    /// are slow to merge, so the length doubles after every 64 runs. On disk, all runs are long.
    fn full_run_rows(&self) -> usize {
        if self.has_spilled() {
            return LONG_RUN_ROWS;
        }
        let doublings = (self.runs.len() / 64).min(3);
        (self.run_rows << doublings).min(LONG_RUN_ROWS)
    }

    /// However little memory is free, a run must not be so short that merging it would cost more
    /// than writing it.
    fn is_worth_a_run(&self) -> bool {
        self.buffer_bytes >= self.context.memory_per_thread() / 8
            || (self.context.settings().force_spill && self.buffer_rows >= BATCH_ROWS)
    }

    /// Sorts all of `rows`.
    pub fn sort(mut self, rows: Cursor) -> Result<Cursor> {
        for batch in rows {
            self.context.check_cancel()?;
            self.push(batch?)?;
        }
        self.finish()?.into_cursor()
    }

    /// Finishes the sorters in parallel, as the runs of one sort. There must be at least one.
    pub fn finish_all(sorters: Vec<Sorter>, context: &OperatorContext) -> Result<SortedRuns> {
        // If one has spilled, all do: merging from disk needs the memory that their runs would
        // hold.
        let any_spilled = sorters.iter().any(Sorter::has_spilled);
        let finished = map_in_parallel(context, sorters, |mut sorter| {
            if any_spilled {
                sorter.start_spilling()?;
            }
            sorter.finish()
        })?;
        let combined = finished.into_iter().reduce(|mut all, more| {
            all.runs.extend(more.runs);
            all.reservations.extend(more.reservations);
            all
        });
        Ok(combined.expect("there is at least one sorter"))
    }

    /// Makes a last run of the buffered rows.
    pub fn finish(mut self) -> Result<SortedRuns> {
        self.end_run()?;
        let Self { runs, spec, reservation, context, .. } = self;
        Ok(SortedRuns { runs, spec, reservations: vec![reservation], context })
    }

    fn has_spilled(&self) -> bool {
        self.file.is_some()
    }

    fn working_bytes(&self) -> usize {
        self.buffer_bytes + WORKING_BYTES_PER_ROW * self.buffer_rows
    }

    /// Reserves what is held, spilling the runs if need be. False if even the buffer is more than
    /// the budget allows.
    fn reserve(&mut self) -> Result<bool> {
        let working_bytes = self.working_bytes();
        if self.context.may_hold(&mut self.reservation, self.run_bytes + working_bytes) {
            return Ok(true);
        }
        self.start_spilling()?;
        let allowed = self.context.may_hold(&mut self.reservation, working_bytes);
        // The buffer is in memory whether or not that was allowed, so it is counted.
        self.reservation.resize(working_bytes);
        Ok(allowed)
    }

    /// Moves the runs to disk, unless they are there already.
    fn start_spilling(&mut self) -> Result<()> {
        if self.file.is_none() {
            self.file = Some(SpillFile::new(&self.context));
            for run in std::mem::take(&mut self.runs) {
                if let SortedRun::InMemory { rows: sorted, bytes } = run {
                    self.add_run(Arc::unwrap_or_clone(sorted), bytes)?;
                }
            }
            self.run_bytes = 0;
        }
        Ok(())
    }

    fn end_run(&mut self) -> Result<()> {
        if self.buffer_rows > 0 {
            let sorted = self.spec.sort(std::mem::take(&mut self.buffer));
            self.add_run(sorted, self.buffer_bytes)?;
        }
        self.buffer_rows = 0;
        self.buffer_bytes = 0;
        self.reservation.resize(self.run_bytes);
        Ok(())
    }

    fn add_run(&mut self, sorted: Batch, bytes: usize) -> Result<()> {
        debug_assert!(sorted.rows > 0, "no run is empty");
        let row_bytes = bytes / sorted.rows;
        let run = match &self.file {
            Some(file) => {
                let rows = Box::new(std::iter::once(Ok(sorted)));
                SortedRun::spill(rows, row_bytes, file, &self.spec, &self.context)?
            }
            None => {
                self.run_bytes += bytes;
                SortedRun::InMemory { rows: Arc::new(with_strings_in_order(sorted)), bytes }
            }
        };
        self.runs.push(run);
        Ok(())
    }
}

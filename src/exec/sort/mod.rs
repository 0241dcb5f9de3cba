//! The external sort.
//!
//! A [`Sorter`] cuts its input into runs that are small enough to sort in cache (`order`), and keeps them in memory
//! until the budget refuses, and on disk from then on. [`SortedRuns`] divides the keys into ranges, and each range
//! of all the runs is merged (`merge`) by whichever thread reads it.
//!
//! Invariant: every row accepted is in exactly one place, the buffer or a run. A failed write fails the statement,
//! so a full disk is an error and never a short answer.

mod layout;
mod merge;
mod order;
mod radix;
mod runs;
#[cfg(test)]
mod tests;
mod top;

use std::sync::Arc;

pub use layout::join;
use layout::{Layout, with_strings_in_order};
use merge::Merge;
use runs::Run;
pub use runs::SortedRuns;
use top::Top;
pub use top::Wanted;

use super::Context;
use super::parallel::drain;
use super::source::{Cursor, SourceRef, cursor_from, empty_source};
use super::spill::SpillFile;
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::types::{BATCH_ROWS, Batch, DataType, SortOrder};

/// The rows in each of the first runs. Later ones are longer, so that a huge sort does not have too many.
const RUN_ROWS: usize = 1 << 17;
const LONG_RUN_ROWS: usize = 1 << 20;

/// What sorting needs for each row besides the row: its packed key twice, its number, and a copy of one column.
const WORKING_BYTES_PER_ROW: usize = 36;

/// A column of a batch to sort by.
#[derive(Clone, Copy, Debug)]
pub struct SortColumn {
    pub position: usize,
    pub order: SortOrder,
}

/// Sorts more rows than fit in memory, on one thread. Rows with equal keys keep their order.
pub struct Sorter {
    layout: Layout,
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
    context: Context,
}

impl Sorter {
    pub fn new(types: Vec<DataType>, keys: Vec<SortColumn>, context: &Context) -> Self {
        Self::with_layout(Layout::new(types, keys), context)
    }

    fn with_layout(layout: Layout, context: &Context) -> Self {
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

    pub fn finish(self) -> Result<SortedRuns> {
        self.finish_runs(false)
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

/// Merges cursors that are each in order. Stretches that do not interleave pass through without a copy.
pub fn merge(mut inputs: Vec<Cursor>, types: Vec<DataType>, keys: Vec<SortColumn>) -> Cursor {
    if inputs.len() == 1 {
        return inputs.remove(0);
    }
    let mut merge = Merge::new(
        Layout::new(types, keys),
        inputs.into_iter().map(|input| (input, BATCH_ROWS / 2)),
    );
    cursor_from(move || merge.next())
}

/// ORDER BY: outputs the input's columns. With a limit it is a top-N, which outputs at least that many first rows.
pub fn start(
    input: SourceRef,
    types: Vec<DataType>,
    keys: Vec<SortColumn>,
    limit: Option<u64>,
    context: &Context,
) -> Result<SourceRef> {
    let wanted = match limit {
        Some(0) => return Ok(empty_source()),
        Some(limit) => Wanted::First(limit.try_into().unwrap_or(usize::MAX)),
        None => Wanted::All,
    };
    sort_all(&input, types, keys, wanted, context)?.into_source(0)
}

/// Reads all of `input` on every thread.
pub fn sort_all(
    input: &SourceRef,
    types: Vec<DataType>,
    keys: Vec<SortColumn>,
    wanted: Wanted,
    context: &Context,
) -> Result<SortedRuns> {
    let layout = Layout::new(types, keys);
    let new_worker = || Worker {
        early: Vec::new(),
        bytes_seen: 0,
        top: Top::new(layout.clone(), wanted).map(|top| (top, context.reservation())),
        sorter: Sorter::with_layout(layout.clone(), context),
    };
    let mut workers = drain(context, &**input, new_worker, Worker::push)?;
    let mut early: Vec<_> =
        workers.iter_mut().flat_map(|worker| std::mem::take(&mut worker.early)).collect();
    early.cold_sort_by_key(|(part, _)| *part);
    let mut last = new_worker();
    early.into_iter().try_for_each(|(_, batch)| last.accept(batch))?;
    workers.retain(|worker| worker.bytes_seen > Worker::EARLY_BYTES);
    let sorters = workers.into_iter().chain([last]).map(Worker::finish).collect::<Result<_>>()?;
    SortedRuns::combine(sorters, context)
}

/// One thread's share of a sort.
struct Worker {
    /// The first batches, with their parts. If no more come, they are sorted with the other threads' in the order of
    /// their parts, so that ties in a small result do not depend on which thread read what.
    early: Vec<(usize, Batch)>,
    bytes_seen: usize,
    top: Option<(Top, Reservation)>,
    sorter: Sorter,
}

impl Worker {
    const EARLY_BYTES: usize = 512 << 10;

    fn push(&mut self, part: usize, batch: Batch) -> Result<()> {
        if self.bytes_seen > Self::EARLY_BYTES {
            return self.accept(batch);
        }
        let (batch, bytes) = self.sorter.layout.compact(&batch);
        self.bytes_seen += bytes + size_of::<Batch>();
        self.early.push((part, batch));
        if self.bytes_seen > Self::EARLY_BYTES {
            std::mem::take(&mut self.early)
                .into_iter()
                .try_for_each(|(_, batch)| self.accept(batch))?;
        }
        Ok(())
    }

    fn accept(&mut self, batch: Batch) -> Result<()> {
        let Some((top, reservation)) = &mut self.top else { return self.sorter.push(batch) };
        if !top.push(batch) {
            return self.end_top();
        }
        if !self.sorter.context.may_hold(reservation, 2 * top.bytes) {
            reservation.resize(0);
            top.take().into_iter().try_for_each(|batch| self.sorter.push(batch))?;
        }
        Ok(())
    }

    fn end_top(&mut self) -> Result<()> {
        let mut candidates = self.top.take().into_iter().flat_map(|(mut top, _)| top.take());
        candidates.try_for_each(|batch| self.sorter.push(batch))
    }

    fn finish(mut self) -> Result<Sorter> {
        self.end_top().map(|()| self.sorter)
    }
}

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
mod sorter;
#[cfg(test)]
mod tests;
mod top;

use layout::Layout;
pub use layout::{SortColumn, join, partition_point};
use merge::Merge;
pub use runs::SortedRuns;
pub use sorter::Sorter;
use top::Top;
pub use top::Wanted;

use super::Context;
use super::adapters::{cursor_from, empty_source};
use super::parallel::drain;
use super::source::{Cursor, SourceRef};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::types::{BATCH_ROWS, Batch, DataType};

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
    Sorter::finish_all(sorters, context)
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

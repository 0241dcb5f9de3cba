//! The external merge sort.
//!
//! 1. **Runs** ([`sorter`]). Each thread cuts its input into runs, and sorts each in memory
//!    ([`order`]). The runs stay there until the budget refuses, and go to disk from then on.
//! 2. **Splitters** ([`runs`]). Keys sampled from the runs divide the order into ranges. Each range
//!    is one part of the output.
//! 3. **Merge** ([`merge`](mod@merge)). Whichever thread opens a part merges its range of every
//!    run.
//!
//! With runs of four rows, and two parts:
//!
//! ```text
//! input        7 2 9 4   8 1 5 3   6 0 5
//!
//! run 0        2 4 | 7 9           sorted in memory, and perhaps spilled
//! run 1        1 3 | 5 8
//! run 2        0   | 5 6
//!                  splitter: 4     a part ends with the last row that equals its splitter
//!
//! part 0       0 1 2 3 4           merges [2 4], [1 3] and [0]
//! part 1       5 5 6 7 8 9         merges [7 9], [5 8] and [5 6]; run 1's 5 comes first
//! ```
//!
//! The parts are merged in parallel, and reading them in turn gives the whole order. If the spilled
//! runs are too many to hold a block of each, some are first merged into longer ones. With a LIMIT,
//! [`top`] drops most rows before they reach a run.
//!
//! Invariant: every row accepted is in exactly one place, the buffer or a run. A failed write fails
//! the statement, so a full disk is an error and never a short answer.

mod best_keys;
mod merge;
mod order;
mod radix;
mod runs;
mod sorter;
mod spec;
#[cfg(test)]
mod tests;
mod top;

pub use best_keys::BestKeys;
use merge::KWayMerge;
pub use order::sorted_order;
pub use runs::SortedRuns;
pub use sorter::Sorter;
use spec::SortSpec;
pub use spec::{KeyColumn, concat_pieces};
use top::TopN;
pub use top::{SortLimit, first_rows};

use super::OperatorContext;
use super::adapters::{cursor_from, empty_source};
use super::parallel::drain;
use super::source::{Cursor, SourceRef};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::types::{BATCH_ROWS, Batch, DataType};

/// Merges cursors that are each in order. Stretches that do not interleave pass through without a
/// copy.
pub fn merge(mut inputs: Vec<Cursor>, types: Vec<DataType>, keys: Vec<KeyColumn>) -> Cursor {
    if inputs.len() == 1 {
        return inputs.remove(0);
    }
    let lookahead = BATCH_ROWS / 2;
    let inputs = inputs.into_iter().map(|input| (input, lookahead));
    let mut merge = KWayMerge::new(SortSpec::new(types, keys), inputs);
    cursor_from(move || merge.next())
}

/// ORDER BY: outputs the input's columns. With a limit it is a top-N, which outputs at least that
/// many first rows.
pub fn start(
    input: SourceRef,
    types: Vec<DataType>,
    keys: Vec<KeyColumn>,
    limit: Option<u64>,
    context: &OperatorContext,
) -> Result<SourceRef> {
    let sort_limit = match limit {
        Some(0) => return Ok(empty_source()),
        Some(limit) => SortLimit::First(limit.try_into().unwrap_or(usize::MAX)),
        None => SortLimit::All,
    };
    sort_all(&input, types, keys, sort_limit, context)?.into_source(0)
}

/// Reads all of `input` into sorted runs, on every thread.
pub fn sort_all(
    input: &SourceRef,
    types: Vec<DataType>,
    keys: Vec<KeyColumn>,
    sort_limit: SortLimit,
    context: &OperatorContext,
) -> Result<SortedRuns> {
    let spec = SortSpec::new(types, keys);
    let new_worker = || SortWorker {
        early: Vec::new(),
        bytes_seen: 0,
        top: TopN::new(spec.clone(), sort_limit).map(|top| (top, context.reservation())),
        sorter: Sorter::with_spec(spec.clone(), context),
    };
    let mut workers = drain(context, &**input, new_worker, SortWorker::push)?;
    // The threads that read little have kept their batches, which one more worker now sorts in the
    // input's order.
    let mut early: Vec<_> =
        workers.iter_mut().flat_map(|worker| std::mem::take(&mut worker.early)).collect();
    early.cold_sort_by_key(|(part, _)| *part);
    let mut last = new_worker();
    for (_, batch) in early {
        last.accept(batch)?;
    }
    workers.retain(|worker| worker.bytes_seen > SortWorker::EARLY_BYTES);
    let sorters =
        workers.into_iter().chain([last]).map(SortWorker::finish).collect::<Result<_>>()?;
    Sorter::finish_all(sorters, context)
}

/// One thread's share of a sort.
struct SortWorker {
    /// The first batches, with their parts. If no more come, they are sorted with the other
    /// threads' in the order of their parts, so that ties in a small result do not depend on which
    /// thread read what.
    early: Vec<(usize, Batch)>,
    bytes_seen: usize,
    /// The filter in front of the sorter, if there is a limit and for as long as it drops enough
    /// rows.
    top: Option<(TopN, Reservation)>,
    sorter: Sorter,
}

impl SortWorker {
    /// A thread keeps its batches in `early` until it has read more than this.
    const EARLY_BYTES: usize = 512 << 10;

    fn push(&mut self, part: usize, batch: Batch) -> Result<()> {
        if self.bytes_seen > Self::EARLY_BYTES {
            return self.accept(batch);
        }
        let (batch, bytes) = self.sorter.spec.compact(&batch);
        self.bytes_seen += bytes + size_of::<Batch>();
        self.early.push((part, batch));
        if self.bytes_seen > Self::EARLY_BYTES {
            for (_, batch) in std::mem::take(&mut self.early) {
                self.accept(batch)?;
            }
        }
        Ok(())
    }

    /// Passes a batch to the top-N filter if there is one, and otherwise to the sorter.
    fn accept(&mut self, batch: Batch) -> Result<()> {
        let Some((top, reservation)) = &mut self.top else { return self.sorter.push(batch) };
        if !top.push(batch) {
            return self.end_top();
        }
        if !self.sorter.context.may_hold(reservation, 2 * top.bytes) {
            // The candidates move to the sorter, which can spill them. The filter goes on, with the
            // thresholds that it has.
            reservation.resize(0);
            for batch in top.take() {
                self.sorter.push(batch)?;
            }
        }
        Ok(())
    }

    /// Gives up the top-N filter, and hands its candidates to the sorter.
    fn end_top(&mut self) -> Result<()> {
        let Some((mut top, reservation)) = self.top.take() else { return Ok(()) };
        let candidates = top.take();
        // The sorter reserves for them itself.
        drop(reservation);
        drop(top);
        for batch in candidates {
            self.sorter.push(batch)?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Sorter> {
        self.end_top()?;
        Ok(self.sorter)
    }
}

//! Finds the rows that a DISTINCT aggregate must pass over, by sorting the arguments with their row
//! numbers.

use std::ops::Range;

use arrow_buffer::BooleanBufferBuilder;

use super::function::reserve;
use super::marks::{Marks, changes, differs};
use super::spec::CallSpec;
use super::stretch::Stretch;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::OperatorContext;
use crate::exec::sort::{KeyColumn, Sorter};
use crate::expr::aggregate::{AggregateFunction, WindowFunction};
use crate::plan::FrameBound;
use crate::sql::FrameExclusion;
use crate::types::{Batch, DataType, SortOrder};

pub enum Duplicates {
    /// Every row counts.
    Allowed,
    /// The frame is tied to one end of the partition, so only the occurrence nearest that end
    /// counts, in any frame.
    Masked(Marks),
    /// A row counts in the frames that start after the previous occurrence of its value.
    Chained { least_starts: Vec<usize>, _reservation: Reservation },
}

impl Duplicates {
    pub fn find(call: &CallSpec, stretch: &Stretch, context: &OperatorContext) -> Result<Self> {
        // A set drops its own repeats, so it loses only time where frames have gaps.
        let is_set = call.call.function == WindowFunction::Aggregate(AggregateFunction::CollectSet);
        let needs_distinct =
            call.call.distinct || (is_set && call.frame.exclude == FrameExclusion::NoOthers);
        if !needs_distinct {
            return Ok(Self::Allowed);
        }
        let keep_first = call.frame.start == FrameBound::Unbounded;
        // The last occurrences would put a collection's items in another order.
        let may_keep_last = call.frame.end == FrameBound::Unbounded
            && !call.call.data_type.is_nested()
            && !call.call.data_type.is_text();
        if keep_first || may_keep_last {
            let mut kept = BooleanBufferBuilder::new(stretch.rows());
            kept.append_n(stretch.rows(), true);
            for_each_repeat(call, stretch, context, |earlier, later| {
                kept.set_bit(if keep_first { later } else { earlier }, false)
            })?;
            return Ok(Self::Masked(Marks::new(kept.finish())));
        }
        let mut reservation = context.reservation();
        reserve(
            &mut reservation,
            size_of::<usize>() * stretch.rows(),
            call.call.function.name(),
            context,
        )?;
        let mut least_starts = vec![0; stretch.rows()];
        for_each_repeat(call, stretch, context, |earlier, later| {
            least_starts[later] = earlier + 1
        })?;
        Ok(Self::Chained { least_starts, _reservation: reservation })
    }

    /// The row counts only in frames that start here or later.
    #[inline]
    pub fn least_start(&self, row: usize) -> usize {
        match self {
            Self::Allowed => 0,
            Self::Masked(kept) => {
                if kept.is_marked(row) {
                    0
                } else {
                    usize::MAX
                }
            }
            Self::Chained { least_starts, .. } => least_starts[row],
        }
    }

    /// Whether it is plain that none of the rows counts in any frame.
    pub fn excludes_all(&self, rows: Range<usize>) -> bool {
        let Self::Masked(kept) = self else { return false };
        kept.count_before(rows.start) == kept.count_before(rows.end)
    }
}

/// Visits each pair of successive rows of one partition that have equal arguments.
fn for_each_repeat(
    call: &CallSpec,
    stretch: &Stretch,
    context: &OperatorContext,
    mut visit: impl FnMut(usize, usize),
) -> Result<()> {
    let count = call.args.len();
    let types =
        call.args.iter().map(|&arg| stretch.spec.types[arg].clone()).chain([DataType::BigInt]);
    let keys = (0..count).map(|position| KeyColumn { position, order: SortOrder::ASCENDING });
    let mut sorter = Sorter::new(types.collect(), keys.collect(), context);
    for block in 0..stretch.blocks() {
        context.check_cancel()?;
        let mut batch = stretch.read(block)?.project(&call.args);
        batch.columns.push(stretch.rows_of(block).map(|row| row as i64).collect::<Vec<_>>().into());
        sorter.push(batch)?;
    }
    // The sort is stable, so the rows of one value ascend.
    let mut visit = |earlier: i64, later: i64| {
        let earlier = earlier as usize;
        let later = later as usize;
        let partition_of = |row: usize| stretch.partitions.count_before(row + 1);
        if partition_of(earlier) == partition_of(later) {
            visit(earlier, later);
        }
    };
    let mut previous: Option<Batch> = None;
    for batch in sorter.finish()?.into_cursor()? {
        let batch = batch?;
        let args = &batch.columns[..count];
        let rows = batch.columns[count].ints();
        // A value's rows may straddle two batches.
        if let Some(last) =
            previous.filter(|last| !last.columns.iter().zip(args).any(|(a, b)| differs(a, 0, b, 0)))
        {
            visit(last.columns[count].ints()[0], rows[0]);
        }
        if let Some(changed) = args.iter().map(changes).reduce(|a, b| &a | &b) {
            for at in (!&changed).set_indices() {
                visit(rows[at], rows[at + 1]);
            }
        }
        previous = Some(batch.slice(batch.rows - 1, 1));
    }
    Ok(())
}

//! Exact percentiles of whole partitions that are sorted by the value. Only the rows at the wanted
//! ranks are read, so a partition may be of any size.

use std::ops::Range;

use super::frames::Frames;
use super::function::WindowEvaluator;
use super::marks::Marks;
use super::spec::CallSpec;
use super::stretch::Stretch;
use crate::base::error::Result;
use crate::expr::aggregate::Percentiles;
use crate::plan::FrameBound;
use crate::types::Column;

pub struct SortedPercentile {
    results: Percentiles,
    frames: Frames,
    /// The position of the values, and the rows in which they are not NULL.
    column: usize,
    not_null: Marks,
}

impl SortedPercentile {
    /// Whether the call's frame is its partition, and that ascends by its argument.
    pub fn suits(call: &CallSpec, stretch: &Stretch) -> bool {
        let first_key = stretch.spec.order_keys.first();
        call.frame.start == FrameBound::Unbounded
            && call.frame.end == FrameBound::Unbounded
            && first_key.is_some_and(|key| key.position == call.args[0] && !key.order.descending)
    }

    pub fn new(results: Percentiles, call: &CallSpec, stretch: &Stretch) -> Result<Self> {
        let column = call.args[0];
        Ok(Self {
            results,
            frames: Frames::new(&call.frame),
            column,
            not_null: stretch.not_null(column)?,
        })
    }

    fn add_partition(&mut self, stretch: &Stretch, rows: &Range<usize>) -> Result<()> {
        let earlier = self.not_null.count_before(rows.start);
        let count = self.not_null.count_before(rows.end) - earlier;
        let mut failure = None;
        self.results.push(count, |rank| {
            let value = stretch.gather(self.column, &[Some(self.not_null.nth(earlier + rank))]);
            value.map_err(|error| failure = Some(error)).map_or(0.0, |value| value.floats()[0])
        });
        failure.map_or(Ok(()), Err)
    }
}

impl WindowEvaluator for SortedPercentile {
    fn evaluate(&mut self, stretch: &Stretch, block: usize) -> Result<Column> {
        let frames = self.frames.of_block(stretch, block)?;
        // For each row, the number of its partition among those of the block.
        let mut partitions = Vec::with_capacity(frames.len());
        for (number, rows) in frames.chunk_by(|a, b| a == b).enumerate() {
            self.add_partition(stretch, &rows[0])?;
            partitions.resize(partitions.len() + rows.len(), number as u32);
        }
        Ok(self.results.take().gather(&partitions))
    }
}

//! Finds each row's frame.
//!
//! Invariant: from row to row, neither the start nor the end of the frame moves back. An empty
//! frame has its end at its start.

use std::ops::Range;

use super::stretch::Stretch;
use crate::base::error::Result;
use crate::plan::{FrameBound, FrameSpec};
use crate::sql::FrameUnit;
use crate::types::{Column, ColumnData, DataType, Scalar, SortOrder, float_order};

/// The frames of one stretch, block after block.
pub struct Frames {
    frame: FrameSpec,
    start: EdgeCursor,
    end: EdgeCursor,
}

impl Frames {
    pub fn new(frame: &FrameSpec) -> Self {
        let start = EdgeCursor::new(FrameEnd::Start);
        let end = EdgeCursor::new(FrameEnd::End);
        Self { frame: frame.clone(), start, end }
    }

    /// The frame of each row of the block. Blocks must be asked for in order.
    pub fn of_block(&mut self, stretch: &Stretch, block: usize) -> Result<Vec<Range<usize>>> {
        let rows = stretch.rows_of(block);
        let partitions = PartitionBounds {
            starts: stretch.partitions.starts(rows.clone()),
            ends: stretch.partitions.ends(rows),
        };
        let unit = self.frame.unit;
        let starts = self.start.find(&self.frame.start, unit, stretch, block, &partitions)?;
        let ends = self.end.find(&self.frame.end, unit, stretch, block, &partitions)?;
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect())
    }
}

/// For each row of a block, where its partition starts and ends.
struct PartitionBounds {
    starts: Vec<usize>,
    ends: Vec<usize>,
}

impl PartitionBounds {
    fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.iter().zip(&self.ends).map(|(&start, &end)| start..end)
    }

    fn on(&self, side: FrameEnd) -> Vec<usize> {
        match side {
            FrameEnd::Start => self.starts.clone(),
            FrameEnd::End => self.ends.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum FrameEnd {
    /// The frame's first row.
    Start,
    /// The row after its last.
    End,
}

/// How far from the current row a bound lies: in rows, or in the values of the sort key.
#[derive(Clone, Copy)]
struct Offset<'a> {
    distance: &'a Scalar,
    following: bool,
}

const NO_OFFSET: Offset<'static> = Offset { distance: &Scalar::Int(0), following: true };

/// One edge of the frames. The fields after `side` serve a RANGE bound with an offset, which is
/// found by walking through the stretch once.
struct EdgeCursor {
    side: FrameEnd,
    /// Where the walk has come to.
    row: usize,
    /// The rows of the block that was last looked into, and the [`ordinals`] of their keys.
    loaded: Range<usize>,
    ordinals: Vec<i128>,
}

impl EdgeCursor {
    fn new(side: FrameEnd) -> Self {
        Self { side, row: 0, loaded: 0..0, ordinals: Vec::new() }
    }

    /// This edge of the frame of each row of the block.
    fn find(
        &mut self,
        bound: &FrameBound,
        unit: FrameUnit,
        stretch: &Stretch,
        block: usize,
        partitions: &PartitionBounds,
    ) -> Result<Vec<usize>> {
        let rows = stretch.rows_of(block);
        let offset = match bound {
            FrameBound::Unbounded => return Ok(partitions.on(self.side)),
            // Under RANGE, the current row stands for all its peers.
            FrameBound::CurrentRow if unit == FrameUnit::Range => {
                return Ok(match self.side {
                    FrameEnd::Start => stretch.peers.starts(rows),
                    FrameEnd::End => stretch.peers.ends(rows),
                });
            }
            FrameBound::CurrentRow => NO_OFFSET,
            FrameBound::Preceding(distance) => Offset { distance, following: false },
            FrameBound::Following(distance) => Offset { distance, following: true },
        };
        if unit == FrameUnit::Range {
            return self.find_by_key(offset, stretch, block, partitions);
        }
        let distance = offset.distance.as_int().unwrap_or(0);
        let distance = distance.clamp(0, stretch.rows() as i128) as isize;
        let signed_distance = if offset.following { distance } else { -distance };
        let shift = signed_distance + isize::from(self.side == FrameEnd::End);
        let shifted = |(row, partition): (usize, Range<usize>)| {
            row.saturating_add_signed(shift).max(partition.start).min(partition.end)
        };
        Ok(rows.zip(partitions.ranges()).map(shifted).collect())
    }

    /// A row's target is its key moved by the offset. Its frame starts at the first row of the
    /// partition that reaches the target, or ends at the first that is past it.
    fn find_by_key(
        &mut self,
        offset: Offset,
        stretch: &Stretch,
        block: usize,
        partitions: &PartitionBounds,
    ) -> Result<Vec<usize>> {
        let Some(key) = stretch.spec.order_keys.first() else {
            return Ok(partitions.on(self.side));
        };
        let ordinals_of = |block: usize, offset: Offset| -> Result<Vec<i128>> {
            let keys = &stretch.read(block)?.columns[key.position];
            Ok(ordinals(keys, &stretch.spec.types[key.position], key.order, offset))
        };
        let stops_at_equal = self.side == FrameEnd::Start;
        let targets = ordinals_of(block, offset)?;
        let mut edges = Vec::with_capacity(targets.len());
        for (target, partition) in targets.into_iter().zip(partitions.ranges()) {
            self.row = self.row.max(partition.start);
            while self.row < partition.end {
                if !self.loaded.contains(&self.row) {
                    let block = stretch.block_of(self.row);
                    self.loaded = stretch.rows_of(block);
                    self.ordinals = ordinals_of(block, NO_OFFSET)?;
                }
                let ordinal = self.ordinals[self.row - self.loaded.start];
                if ordinal > target || (ordinal == target && stops_at_equal) {
                    break;
                }
                self.row += 1;
            }
            edges.push(self.row);
        }
        Ok(edges)
    }
}

/// Numbers that ascend as the sorted keys do, after each key has been moved by the offset. NULL
/// does not move.
fn ordinals(
    keys: &Column,
    key_type: &DataType,
    order: SortOrder,
    Offset { distance: offset, following }: Offset,
) -> Vec<i128> {
    let adds = following != order.descending;
    let sign = if order.descending { -1 } else { 1 };
    let mut ordinals: Vec<_> = match keys.flatten().data() {
        ColumnData::Float(values) => {
            let distance =
                offset.as_float().or(offset.as_int().map(|offset| offset as f64)).unwrap_or(0.0);
            let distance = if adds { distance } else { -distance };
            let moved = |value: f64| match key_type {
                _ if !value.is_finite() => value,
                // In its own arithmetic a FLOAT of 0.3 is within 0.3 of 0.0. As a DOUBLE it is a
                // little more.
                DataType::Float => f64::from(value as f32 + distance as f32),
                _ => value + distance,
            };
            values.iter().map(|&value| sign * i128::from(float_order(moved(value)))).collect()
        }
        ColumnData::Bool(values) => values.iter().map(|value| sign * i128::from(value)).collect(),
        _ => {
            let distance = offset.as_int().unwrap_or(0) * if adds { 1 } else { -1 };
            // The two extremes are kept free for NULL.
            let moved =
                |value: i128| value.saturating_add(distance).clamp(1 - i128::MAX, i128::MAX - 1);
            keys.wides().iter().map(|&value| sign * moved(value)).collect()
        }
    };
    let null_ordinal = if order.nulls_first { i128::MIN } else { i128::MAX };
    for row in (0..keys.len()).filter(|&row| keys.is_null(row)) {
        ordinals[row] = null_ordinal;
    }
    ordinals
}

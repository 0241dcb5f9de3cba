//! Finds each row's frame.
//!
//! Invariant: an empty frame has its end at its start. From row to row, neither the start nor the
//! end of the frame moves back, except that an offset in months takes the late hours of 30 March and
//! the early hours of 31 March to one day of February.

use std::ops::Range;

use super::stretch::Stretch;
use crate::base::error::Result;
use crate::expr::add_months;
use crate::plan::{FrameBound, FrameSpec};
use crate::sql::{FrameExclusion, FrameUnit};
use crate::types::parse::{NANOS_PER_DAY, split_timestamp};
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

    /// What EXCLUDE leaves of the block's `frames`, as lists that have one piece of each frame, in
    /// the order of the rows. A list's edges move back only where those of `frames` do.
    pub fn pieces(
        &self,
        frames: Vec<Range<usize>>,
        stretch: &Stretch,
        block: usize,
    ) -> Vec<Vec<Range<usize>>> {
        let rows = stretch.rows_of(block);
        let (gap_starts, gap_ends) = match self.frame.exclude {
            FrameExclusion::NoOthers => return vec![frames],
            FrameExclusion::CurrentRow => {
                (rows.clone().collect(), (rows.start + 1..=rows.end).collect())
            }
            FrameExclusion::Group | FrameExclusion::Ties => {
                (stretch.peers.starts(rows.clone()), stretch.peers.ends(rows.clone()))
            }
        };
        let before =
            |(frame, gap): (&Range<usize>, usize)| frame.start..gap.clamp(frame.start, frame.end);
        let after =
            |(frame, gap): (&Range<usize>, usize)| gap.clamp(frame.start, frame.end)..frame.end;
        let own =
            |(frame, row): (&Range<usize>, usize)| row..row + usize::from(frame.contains(&row));
        let mut lists = vec![frames.iter().zip(gap_starts).map(before).collect()];
        if self.frame.exclude == FrameExclusion::Ties {
            lists.push(frames.iter().zip(rows).map(own).collect());
        }
        lists.push(frames.iter().zip(gap_ends).map(after).collect());
        lists
    }

    /// The [pieces](Self::pieces) of the block's frames.
    pub fn pieces_of_block(
        &mut self,
        stretch: &Stretch,
        block: usize,
    ) -> Result<Vec<Vec<Range<usize>>>> {
        let frames = self.of_block(stretch, block)?;
        Ok(self.pieces(frames, stretch, block))
    }

    pub fn has_exclusion(&self) -> bool {
        self.frame.exclude != FrameExclusion::NoOthers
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
    is_in_months: bool,
}

const NO_OFFSET: Offset<'static> =
    Offset { distance: &Scalar::Int(0), following: true, is_in_months: false };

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
        let months;
        let offset = match bound {
            FrameBound::Unbounded => return Ok(partitions.on(self.side)),
            // Under RANGE and GROUPS, the current row stands for all its peers.
            FrameBound::CurrentRow if unit != FrameUnit::Rows => {
                return Ok(match self.side {
                    FrameEnd::Start => stretch.peers.starts(rows),
                    FrameEnd::End => stretch.peers.ends(rows),
                });
            }
            FrameBound::CurrentRow => NO_OFFSET,
            FrameBound::Preceding(distance) => Offset { distance, following: false, ..NO_OFFSET },
            FrameBound::Following(distance) => Offset { distance, ..NO_OFFSET },
            FrameBound::MonthsAway(count) => {
                months = Scalar::from(*count);
                Offset { distance: &months, following: true, is_in_months: true }
            }
        };
        if unit == FrameUnit::Range {
            return self.find_by_key(offset, stretch, block, partitions);
        }
        let distance = offset.distance.as_int().unwrap_or(0);
        let distance = distance.clamp(0, stretch.rows() as i128) as isize;
        let signed_distance = if offset.following { distance } else { -distance };
        let shift = signed_distance + isize::from(self.side == FrameEnd::End);
        let shifted = |(row, partition): (usize, Range<usize>)| {
            let moved = match unit {
                FrameUnit::Groups => {
                    let group = stretch.peers.count_before(row + 1) - 1;
                    stretch.peers.nth(group.saturating_add_signed(shift))
                }
                _ => row.saturating_add_signed(shift),
            };
            moved.max(partition.start).min(partition.end)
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
        let keys = &stretch.read(block)?.columns[key.position];
        let targets = ordinals(keys, &stretch.spec.types[key.position], key.order, offset);
        let mut edges = Vec::with_capacity(targets.len());
        for (target, partition) in targets.into_iter().zip(partitions.ranges()) {
            self.row = self.row.max(partition.start);
            while offset.is_in_months
                && self.row > partition.start
                && self.is_beyond(self.row - 1, target, stretch)?
            {
                self.row -= 1;
            }
            while self.row < partition.end && !self.is_beyond(self.row, target, stretch)? {
                self.row += 1;
            }
            edges.push(self.row);
        }
        Ok(edges)
    }

    /// Whether the edge for `target` is at `row` or before it.
    #[inline]
    fn is_beyond(&mut self, row: usize, target: i128, stretch: &Stretch) -> Result<bool> {
        if !self.loaded.contains(&row) {
            self.load(stretch.block_of(row), stretch)?;
        }
        let ordinal = self.ordinals[row - self.loaded.start];
        Ok(ordinal > target || (ordinal == target && self.side == FrameEnd::Start))
    }

    fn load(&mut self, block: usize, stretch: &Stretch) -> Result<()> {
        let key = stretch.spec.order_keys[0];
        let keys = &stretch.read(block)?.columns[key.position];
        self.ordinals = ordinals(keys, &stretch.spec.types[key.position], key.order, NO_OFFSET);
        self.loaded = stretch.rows_of(block);
        Ok(())
    }
}

/// A date or a timestamp some months later. `None` if that is outside the calendar.
fn months_later(value: i128, key_type: &DataType, months: i64) -> Option<i128> {
    if *key_type == DataType::Date {
        return add_months(value as i64, months).map(i128::from);
    }
    let (days, nanos) = split_timestamp(value);
    Some(i128::from(add_months(days, months)?) * i128::from(NANOS_PER_DAY) + i128::from(nanos))
}

/// Numbers that ascend as the sorted keys do, after each key has been moved by the offset. NULL
/// does not move.
fn ordinals(
    keys: &Column,
    key_type: &DataType,
    order: SortOrder,
    Offset { distance: offset, following, is_in_months }: Offset,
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
            let moved = |(row, &value): (usize, &i128)| {
                let moved = match is_in_months && !keys.is_null(row) {
                    true => months_later(value, key_type, distance as i64)
                        .unwrap_or(distance.signum() * i128::MAX),
                    false => value.saturating_add(distance),
                };
                sign * moved.clamp(1 - i128::MAX, i128::MAX - 1)
            };
            keys.wides().iter().enumerate().map(moved).collect()
        }
    };
    let null_ordinal = if order.nulls_first { i128::MIN } else { i128::MAX };
    for row in (0..keys.len()).filter(|&row| keys.is_null(row)) {
        ordinals[row] = null_ordinal;
    }
    ordinals
}

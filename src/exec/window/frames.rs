//! Finds each row's frame.
//!
//! Invariant: from row to row, neither the start nor the end of the frame moves back. An empty frame has its end
//! at its start.

use std::ops::Range;

use super::stretch::Stretch;
use crate::base::error::Result;
use crate::plan::{Frame, FrameBound};
use crate::sql::FrameUnit;
use crate::types::{Column, Data, DataType, Scalar, SortOrder, float_order};

/// The frames of one stretch, block after block.
pub struct Frames {
    frame: Frame,
    searches: [Search; 2],
}

impl Frames {
    pub fn new(frame: &Frame) -> Self {
        Self { frame: frame.clone(), searches: Default::default() }
    }

    pub fn of_block(&mut self, stretch: &Stretch, block: usize) -> Result<Vec<Range<usize>>> {
        let rows = stretch.rows_of(block);
        let (firsts, ends) =
            (stretch.partitions.starts(rows.clone()), stretch.partitions.ends(rows.clone()));
        let partitions = || firsts.iter().zip(&ends).map(|(&first, &end)| first..end);
        let mut edge = |bound: &FrameBound, is_end: bool| -> Result<Vec<usize>> {
            let (offset, following) = match (bound, self.frame.unit) {
                (FrameBound::Unbounded, _) => {
                    return Ok(if is_end { &ends } else { &firsts }.clone());
                }
                (FrameBound::CurrentRow, FrameUnit::Range) if is_end => {
                    return Ok(stretch.peers.ends(rows.clone()));
                }
                (FrameBound::CurrentRow, FrameUnit::Range) => {
                    return Ok(stretch.peers.starts(rows.clone()));
                }
                (FrameBound::CurrentRow, FrameUnit::Rows) => (&Scalar::Int(0), true),
                (FrameBound::Preceding(offset), _) => (offset, false),
                (FrameBound::Following(offset), _) => (offset, true),
            };
            if self.frame.unit == FrameUnit::Range {
                return self.searches[usize::from(is_end)].run(
                    stretch,
                    block,
                    partitions(),
                    (offset, following),
                    is_end,
                );
            }
            let distance = offset.as_int().unwrap_or(0).clamp(0, stretch.rows() as i128) as isize;
            let shift = if following { distance } else { -distance } + isize::from(is_end);
            let shifted = |(row, within): (usize, Range<usize>)| {
                row.saturating_add_signed(shift).max(within.start).min(within.end)
            };
            Ok(rows.clone().zip(partitions()).map(shifted).collect())
        };
        let (starts, ends) = (edge(&self.frame.start, false)?, edge(&self.frame.end, true)?);
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect())
    }
}

/// One edge of a RANGE frame, walking through the stretch.
#[derive(Default)]
struct Search {
    row: usize,
    /// The block that was last looked into, and the places of its keys.
    loaded: Range<usize>,
    places: Vec<i128>,
}

impl Search {
    /// For each row of the block, the first row of its partition whose key is at its own plus the offset, or past it.
    fn run(
        &mut self,
        stretch: &Stretch,
        block: usize,
        partitions: impl Iterator<Item = Range<usize>>,
        offset: (&Scalar, bool),
        past: bool,
    ) -> Result<Vec<usize>> {
        let Some(key) = stretch.plan.order_keys.first() else {
            return Ok(partitions
                .map(|within| if past { within.end } else { within.start })
                .collect());
        };
        let key_type = &stretch.plan.types[key.position];
        let targets =
            places(&stretch.read(block)?.columns[key.position], key_type, key.order, offset);
        let mut edges = Vec::with_capacity(targets.len());
        for (target, within) in targets.into_iter().zip(partitions) {
            self.row = self.row.max(within.start);
            while self.row < within.end {
                if !self.loaded.contains(&self.row) {
                    let block = stretch.block_of(self.row);
                    self.loaded = stretch.rows_of(block);
                    self.places = places(
                        &stretch.read(block)?.columns[key.position],
                        key_type,
                        key.order,
                        (&Scalar::Int(0), true),
                    );
                }
                let place = self.places[self.row - self.loaded.start];
                if place > target || place == target && !past {
                    break;
                }
                self.row += 1;
            }
            edges.push(self.row);
        }
        Ok(edges)
    }
}

/// Numbers that ascend as the sorted keys do, after each key has been moved by the offset. NULL does not move.
fn places(
    keys: &Column,
    key_type: &DataType,
    order: SortOrder,
    (offset, following): (&Scalar, bool),
) -> Vec<i128> {
    let (adds, sign) = (following != order.descending, if order.descending { -1 } else { 1 });
    let mut places: Vec<_> = match keys.flatten().data() {
        Data::Float(values) => {
            let distance =
                offset.as_float().or(offset.as_int().map(|offset| offset as f64)).unwrap_or(0.0);
            let distance = if adds { distance } else { -distance };
            let moved = |value: f64| match key_type {
                _ if !value.is_finite() => value,
                // In its own arithmetic a FLOAT of 0.3 is within 0.3 of 0.0. As a DOUBLE it is a little more.
                DataType::Float => f64::from(value as f32 + distance as f32),
                _ => value + distance,
            };
            values.iter().map(|&value| sign * i128::from(float_order(moved(value)))).collect()
        }
        Data::Bool(values) => values.iter().map(|value| sign * i128::from(value)).collect(),
        _ => {
            let distance = offset.as_int().unwrap_or(0) * if adds { 1 } else { -1 };
            let moved =
                |value: i128| value.saturating_add(distance).clamp(1 - i128::MAX, i128::MAX - 1);
            keys.wides().iter().map(|&value| sign * moved(value)).collect()
        }
    };
    let null_place = if order.nulls_first { i128::MIN } else { i128::MAX };
    (0..keys.len()).filter(|&row| keys.is_null(row)).for_each(|row| places[row] = null_place);
    places
}

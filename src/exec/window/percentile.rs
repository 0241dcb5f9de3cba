//! Exact percentiles over a moving frame. The stretch's values are sorted once, and a Fenwick tree counts which of
//! them are in the frame, so that adding, removing and finding the nth each take logarithmic time.

use std::ops::Range;

use super::frames::Frames;
use super::function::{Function, reserve};
use super::spec::Call;
use super::stretch::Stretch;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::Context;
use crate::expr::aggregate::Percentiles;
use crate::types::{Column, float_order};

pub struct MovingPercentile {
    results: Percentiles,
    frames: Frames,
    /// The values that are not NULL, ascending, with their rows.
    sorted: Vec<(f64, usize)>,
    /// For each row, its value's place in `sorted` counting from 1, or 0 for NULL.
    places: Vec<usize>,
    /// Entry `i` counts the places in the frame among the last `lowest bit of i` up to `i`.
    tree: Vec<isize>,
    frame: Range<usize>,
    count: usize,
    _reservation: Reservation,
}

impl MovingPercentile {
    pub fn new(
        results: Percentiles,
        call: &Call,
        stretch: &Stretch,
        context: &Context,
    ) -> Result<Self> {
        let mut reservation = context.reservation();
        reserve(
            &mut reservation,
            4 * size_of::<usize>() * stretch.rows(),
            call.call.function.name(),
            context,
        )?;
        let (mut sorted, mut places) =
            (Vec::with_capacity(stretch.rows()), vec![0; stretch.rows()]);
        for block in 0..stretch.blocks() {
            let column = &stretch.read(block)?.columns[call.args[0]];
            let (values, start) = (column.floats(), stretch.start_of(block));
            sorted.extend(
                (0..values.len())
                    .filter(|&at| !column.is_null(at))
                    .map(|at| (values[at], start + at)),
            );
        }
        sorted.sort_unstable_by_key(|&(value, _)| float_order(value));
        sorted.iter().enumerate().for_each(|(place, &(_, row))| places[row] = place + 1);
        let (frames, tree) = (Frames::new(&call.frame), vec![0; sorted.len() + 1]);
        Ok(Self {
            results,
            frames,
            sorted,
            places,
            tree,
            frame: 0..0,
            count: 0,
            _reservation: reservation,
        })
    }

    fn adjust(&mut self, rows: Range<usize>, change: isize) {
        for mut place in self.places[rows].iter().copied().filter(|&place| place > 0) {
            self.count = self.count.wrapping_add_signed(change);
            while place < self.tree.len() {
                self.tree[place] += change;
                place += place & place.wrapping_neg();
            }
        }
    }
}

impl Function for MovingPercentile {
    fn evaluate(&mut self, stretch: &Stretch, block: usize) -> Result<Column> {
        for frame in self.frames.of_block(stretch, block)? {
            self.adjust(self.frame.end..frame.end, 1);
            self.adjust(self.frame.start..frame.start, -1);
            self.frame = frame;
            self.results.push(self.count, |nth| {
                let (mut place, mut left) = (0, nth as isize);
                for step in (0..=self.tree.len().ilog2()).rev().map(|bit| 1 << bit) {
                    if let Some(&count) =
                        self.tree.get(place + step).filter(|&&count| count <= left)
                    {
                        (place, left) = (place + step, left - count);
                    }
                }
                self.sorted[place].0
            });
        }
        Ok(self.results.take())
    }
}

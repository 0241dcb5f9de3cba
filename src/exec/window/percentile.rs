//! Percentiles over a moving frame. The stretch's values are sorted once, and a Fenwick tree
//! counts which of them are in the frame, so that adding, removing and finding the nth each take
//! logarithmic time.

use std::ops::Range;

use super::frames::Frames;
use super::function::{WindowEvaluator, reserve};
use super::spec::CallSpec;
use super::stretch::Stretch;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::OperatorContext;
use crate::expr::aggregate::Percentiles;
use crate::types::{Column, float_order};

pub struct MovingPercentile {
    results: Percentiles,
    frames: Frames,
    /// The values that are not NULL, ascending, with their rows.
    sorted: Vec<(f64, usize)>,
    /// For each row, its value's place in `sorted` counting from 1, or 0 for NULL.
    places: Vec<usize>,
    /// The Fenwick tree. If `b` is the lowest set bit of `i`, entry `i` counts the places from `i -
    /// b + 1` to `i` whose rows are in the frame.
    tree: Vec<isize>,
    /// The pieces of the frame, of which EXCLUDE makes up to three.
    pieces: [Range<usize>; 3],
    /// The values in the frame that are not NULL.
    count: usize,
    _reservation: Reservation,
}

impl MovingPercentile {
    pub fn new(
        results: Percentiles,
        call: &CallSpec,
        stretch: &Stretch,
        context: &OperatorContext,
    ) -> Result<Self> {
        let mut reservation = context.reservation();
        reserve(
            &mut reservation,
            4 * size_of::<usize>() * stretch.rows(),
            call.call.function.name(),
            context,
        )?;
        let mut sorted = Vec::with_capacity(stretch.rows());
        let mut places = vec![0; stretch.rows()];
        for block in 0..stretch.blocks() {
            let column = &stretch.read(block)?.columns[call.args[0]];
            let values = column.floats();
            let start = stretch.start_of(block);
            sorted.extend(
                (0..values.len())
                    .filter(|&at| !column.is_null(at))
                    .map(|at| (values[at], start + at)),
            );
        }
        sorted.sort_unstable_by_key(|&(value, _)| float_order(value));
        for (place, &(_, row)) in sorted.iter().enumerate() {
            places[row] = place + 1;
        }
        let frames = Frames::new(&call.frame);
        let tree = vec![0; sorted.len() + 1];
        Ok(Self {
            results,
            frames,
            sorted,
            places,
            tree,
            pieces: [0..0, 0..0, 0..0],
            count: 0,
            _reservation: reservation,
        })
    }

    /// Moves an edge of the frame. The rows that it passes going forward are added if `forward` is
    /// 1, and removed if it is -1.
    fn move_edge(&mut self, from: usize, to: usize, forward: isize) {
        let (rows, change) = if from <= to { (from..to, forward) } else { (to..from, -forward) };
        for mut place in self.places[rows].iter().copied().filter(|&place| place > 0) {
            self.count = self.count.wrapping_add_signed(change);
            while place < self.tree.len() {
                self.tree[place] += change;
                place += place & place.wrapping_neg();
            }
        }
    }
}

impl WindowEvaluator for MovingPercentile {
    fn evaluate(&mut self, stretch: &Stretch, block: usize) -> Result<Column> {
        let lists = self.frames.pieces_of_block(stretch, block)?;
        for row in 0..lists[0].len() {
            for (number, list) in lists.iter().enumerate() {
                let old = std::mem::replace(&mut self.pieces[number], list[row].clone());
                self.move_edge(old.end, list[row].end, 1);
                self.move_edge(old.start, list[row].start, -1);
            }
            self.results.push(self.count, |nth| {
                // Descend the tree to the last place with at most `nth` of the frame's values up to
                // it. The next place has the one wanted, and places count from 1.
                let mut place = 0;
                let mut left = nth as isize;
                for step in (0..=self.tree.len().ilog2()).rev().map(|bit| 1 << bit) {
                    if let Some(&count) =
                        self.tree.get(place + step).filter(|&&count| count <= left)
                    {
                        place += step;
                        left -= count;
                    }
                }
                self.sorted[place].0
            });
        }
        Ok(self.results.take())
    }
}

//! Merges sorted inputs, many rows at a time.
//!
//! Each step looks a fixed number of rows into every input. The least of the last rows seen is the
//! frontier: no row still unseen sorts before it. The rows up to the frontier are cut off each
//! input and sorted together. That is a few passes over data in cache, where a heap would make a
//! mispredicted comparison per row and level.
//!
//! ```text
//!             seen     unseen
//! input 0     1 4 8    9 ...
//! input 1     2 3 5    6 ...      the frontier is 5, the least of 8, 5 and 9
//! input 2     0 7 9    9 ...
//!
//! cut off     [1 4] [2 3 5] [0], which is sorted into 0 1 2 3 4 5
//! ```
//!
//! Invariant: of rows with equal keys, those of an earlier input come first.

use std::cmp::Ordering;
use std::collections::VecDeque;

use super::spec::{BatchRow, SortSpec};
use crate::base::error::Result;
use crate::base::search::partition_point;
use crate::exec::source::Cursor;
use crate::types::{BATCH_ROWS, Batch};

/// Rows from a stretch at least this long that does not interleave with others are passed on as
/// they are.
const LONG_STRETCH: usize = 512;

pub struct KWayMerge {
    spec: SortSpec,
    inputs: Vec<MergeInput>,
    ready: VecDeque<Batch>,
}

struct MergeInput {
    /// `None` once it has ended.
    cursor: Option<Cursor>,
    loaded: VecDeque<Batch>,
    /// The rows of the first batch that have been taken.
    taken: usize,
    /// The rows that are loaded and not taken.
    rows: usize,
    /// How far one step looks.
    lookahead: usize,
}

impl MergeInput {
    /// Reads until a step has enough rows to look at, or the input ends.
    fn load(&mut self) -> Result<()> {
        while self.rows < self.lookahead
            && let Some(cursor) = &mut self.cursor
        {
            match cursor.next().transpose()? {
                Some(batch) => {
                    self.rows += batch.rows;
                    self.loaded.push_back(batch);
                }
                None => self.cursor = None,
            }
        }
        Ok(())
    }

    /// The row that is `index` rows past the last one taken.
    fn row(&self, index: usize) -> BatchRow<'_> {
        let mut row = self.taken + index;
        for batch in &self.loaded {
            if row < batch.rows {
                return (batch, row);
            }
            row -= batch.rows;
        }
        unreachable!("only loaded rows are looked at")
    }

    /// The number of rows within the lookahead whose ordering against `bound` is at most `limit`.
    fn count_before(&self, spec: &SortSpec, bound: BatchRow, limit: Ordering) -> usize {
        let is_before = |index| spec.compare(self.row(index), bound) <= limit;
        if is_before(0) { partition_point(self.rows.min(self.lookahead), is_before) } else { 0 }
    }

    /// Moves the next `rows` rows to `pieces`.
    fn take(&mut self, mut rows: usize, pieces: &mut Vec<Batch>) {
        self.rows -= rows;
        while rows > 0 {
            let batch = &self.loaded[0];
            let taken = self.taken;
            let length = rows.min(batch.rows - taken);
            pieces.push(batch.slice(taken, length));
            self.taken = taken + length;
            rows -= length;
            if self.taken == batch.rows {
                self.loaded.pop_front();
                self.taken = 0;
            }
        }
    }
}

impl KWayMerge {
    /// Each input comes with the number of its rows that one step looks at.
    pub fn new(spec: SortSpec, inputs: impl IntoIterator<Item = (Cursor, usize)>) -> Self {
        let input = |(cursor, lookahead)| MergeInput {
            cursor: Some(cursor),
            loaded: VecDeque::new(),
            taken: 0,
            rows: 0,
            lookahead,
        };
        Self { spec, inputs: inputs.into_iter().map(input).collect(), ready: VecDeque::new() }
    }

    pub fn next(&mut self) -> Result<Option<Batch>> {
        if self.ready.is_empty() {
            self.inputs.iter_mut().try_for_each(MergeInput::load)?;
            self.inputs.retain(|input| input.rows > 0);
            let pieces = match self.lone_stretch() {
                Some((index, rows)) => {
                    let mut pieces = Vec::new();
                    self.inputs[index].take(rows, &mut pieces);
                    pieces
                }
                None => self.merge_to_frontier(),
            };
            for piece in pieces {
                if piece.rows <= BATCH_ROWS {
                    self.ready.push_back(piece)
                } else {
                    self.ready.extend(piece.into_slices())
                }
            }
        }
        Ok(self.ready.pop_front())
    }

    /// The input whose next rows come before all others', and how many do, if they are worth a
    /// batch.
    fn lone_stretch(&self) -> Option<(usize, usize)> {
        let least_head = |except: Option<usize>| {
            let others = (0..self.inputs.len()).filter(|&index| Some(index) != except);
            others.min_by(|&a, &b| self.spec.compare(self.inputs[a].row(0), self.inputs[b].row(0)))
        };
        let first = least_head(None)?;
        let input = &self.inputs[first];
        let Some(second) = least_head(Some(first)) else { return Some((first, input.rows)) };
        let rows =
            input.count_before(&self.spec, self.inputs[second].row(0), tie_limit(first, second));
        (rows >= LONG_STRETCH.min(input.lookahead)).then_some((first, rows))
    }

    /// Cuts the rows up to the frontier off every input, and sorts them into one batch, or into
    /// none if the inputs have ended.
    fn merge_to_frontier(&mut self) -> Vec<Batch> {
        // An input with fewer rows than its lookahead has ended. It hides no rows, so it sets no
        // frontier.
        let unfinished =
            self.inputs.iter().enumerate().filter(|(_, input)| input.rows >= input.lookahead);
        let last_seen = unfinished.map(|(index, input)| (index, input.row(input.lookahead - 1)));
        let frontier = last_seen.min_by(|a, b| self.spec.compare(a.1, b.1));
        let count = |(index, input): (usize, &MergeInput)| match frontier {
            Some((owner, bound)) => input.count_before(&self.spec, bound, tie_limit(index, owner)),
            None => input.rows,
        };
        let counts: Vec<_> = self.inputs.iter().enumerate().map(count).collect();
        let mut pieces = Vec::new();
        for (input, rows) in self.inputs.iter_mut().zip(counts) {
            input.take(rows, &mut pieces);
        }
        // The pieces are in the order of the inputs, and the sort is stable.
        if pieces.is_empty() { pieces } else { vec![self.spec.sort(pieces)] }
    }
}

/// How a row of input `index` may compare with a bound from input `owner`, and still be output with
/// or before it. For stability, a tie does not do for a later input.
fn tie_limit(index: usize, owner: usize) -> Ordering {
    if index <= owner { Ordering::Equal } else { Ordering::Less }
}

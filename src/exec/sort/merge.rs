//! Merges sorted inputs, many rows at a time.
//!
//! Each step looks a fixed number of rows into every input. The least of the last rows seen is the frontier: no row
//! still unseen sorts before it. The rows up to the frontier are cut off each input and sorted together. That is
//! a few passes over data in cache, where a heap would make a mispredicted comparison per row and level.
//!
//! Invariant: of rows with equal keys, those of an earlier input come first.

use std::collections::VecDeque;

use super::layout::{Layout, Row, partition_point};
use crate::base::error::Result;
use crate::exec::source::Cursor;
use crate::types::{BATCH_ROWS, Batch};

/// Rows from a stretch at least this long that does not interleave with others are passed on as they are.
const LONG_STRETCH: usize = 512;

pub struct Merge {
    layout: Layout,
    inputs: Vec<Input>,
    ready: VecDeque<Batch>,
}

struct Input {
    /// `None` once it has ended.
    cursor: Option<Cursor>,
    loaded: VecDeque<Batch>,
    /// The rows of the first batch that have been taken.
    taken: usize,
    /// The rows that are loaded and not taken.
    rows: usize,
    /// How far one step looks.
    reach: usize,
}

impl Input {
    fn load(&mut self) -> Result<()> {
        while let Some(cursor) = self.cursor.as_mut().filter(|_| self.rows < self.reach) {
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

    fn row(&self, index: usize) -> Row<'_> {
        let mut row = self.taken + index;
        for batch in &self.loaded {
            if row < batch.rows {
                return (batch, row);
            }
            row -= batch.rows;
        }
        unreachable!("only loaded rows are looked at")
    }

    /// The rows within reach that sort before `bound`, or that equal it too if `inclusive`.
    fn count_before(&self, layout: &Layout, bound: Row, inclusive: bool) -> usize {
        let before = |index| {
            let ordering = layout.compare(self.row(index), bound);
            ordering.is_lt() || inclusive && ordering.is_eq()
        };
        if before(0) { partition_point(self.rows.min(self.reach), before) } else { 0 }
    }

    fn take(&mut self, mut rows: usize, pieces: &mut Vec<Batch>) {
        self.rows -= rows;
        while rows > 0 {
            let (batch, taken) = (&self.loaded[0], self.taken);
            let length = rows.min(batch.rows - taken);
            pieces.push(batch.slice(taken, length));
            (self.taken, rows) = (taken + length, rows - length);
            if self.taken == batch.rows {
                self.loaded.pop_front();
                self.taken = 0;
            }
        }
    }
}

impl Merge {
    /// Each input comes with the number of its rows that one step looks at.
    pub fn new(layout: Layout, inputs: impl IntoIterator<Item = (Cursor, usize)>) -> Self {
        let input = |(cursor, reach)| Input {
            cursor: Some(cursor),
            loaded: VecDeque::new(),
            taken: 0,
            rows: 0,
            reach,
        };
        Self { layout, inputs: inputs.into_iter().map(input).collect(), ready: VecDeque::new() }
    }

    pub fn next(&mut self) -> Result<Option<Batch>> {
        if self.ready.is_empty() {
            self.inputs.iter_mut().try_for_each(Input::load)?;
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

    /// The input whose next rows come before all others', and how many do, if they are worth a batch.
    fn lone_stretch(&self) -> Option<(usize, usize)> {
        let least_head = |except: Option<usize>| {
            let others = (0..self.inputs.len()).filter(|&index| Some(index) != except);
            others
                .min_by(|&a, &b| self.layout.compare(self.inputs[a].row(0), self.inputs[b].row(0)))
        };
        let first = least_head(None)?;
        let input = &self.inputs[first];
        let Some(second) = least_head(Some(first)) else { return Some((first, input.rows)) };
        let rows = input.count_before(&self.layout, self.inputs[second].row(0), first < second);
        (rows >= LONG_STRETCH.min(input.reach)).then_some((first, rows))
    }

    fn merge_to_frontier(&mut self) -> Vec<Batch> {
        let unfinished =
            self.inputs.iter().enumerate().filter(|(_, input)| input.rows >= input.reach);
        let last_seen = unfinished.map(|(index, input)| (index, input.row(input.reach - 1)));
        let frontier = last_seen.min_by(|a, b| self.layout.compare(a.1, b.1));
        let count = |(index, input): (usize, &Input)| match frontier {
            Some((owner, bound)) => input.count_before(&self.layout, bound, index <= owner),
            None => input.rows,
        };
        let counts: Vec<_> = self.inputs.iter().enumerate().map(count).collect();
        let mut pieces = Vec::new();
        self.inputs.iter_mut().zip(counts).for_each(|(input, rows)| input.take(rows, &mut pieces));
        if pieces.is_empty() { pieces } else { vec![self.layout.sort(pieces)] }
    }
}

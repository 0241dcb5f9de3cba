//! The functions that need only positions: ranking, and fetching another row's value.

use std::ops::Range;

use super::frames::Frames;
use super::function::WindowEvaluator;
use super::marks::Marks;
use super::spec::CallSpec;
use super::stretch::Stretch;
use crate::base::error::{Result, bail};
use crate::exec::sort::concat_pieces;
use crate::types::Column;

/// The end of a range of rows that counting starts from.
#[derive(Clone, Copy)]
enum CountFrom {
    Start,
    End,
}

#[derive(Clone, Copy)]
pub enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(usize),
}

impl WindowEvaluator for Ranking {
    fn evaluate(&mut self, stretch: &Stretch, block: usize) -> Result<Column> {
        let rows = stretch.rows_of(block);
        let partitions = &stretch.partitions;
        let peers = &stretch.peers;
        let firsts = partitions.starts(rows.clone());
        let sizes = || {
            partitions.ends(rows.clone()).into_iter().zip(&firsts).map(|(end, first)| end - first)
        };
        let within =
            |rows: Vec<usize>| rows.into_iter().zip(&firsts).map(|(row, first)| row - first);
        let numbers: Vec<_> = match *self {
            Self::RowNumber => {
                rows.zip(&firsts).map(|(row, first)| (row - first + 1) as i64).collect()
            }
            Self::Rank => within(peers.starts(rows)).map(|before| before as i64 + 1).collect(),
            Self::DenseRank => {
                let mut rank =
                    (peers.count_before(rows.start) - peers.count_before(firsts[0])) as i64;
                let step = |row| {
                    // Without a branch: back to 0 at a new partition, and one up at each new peer
                    // group.
                    rank = rank * i64::from(!partitions.is_marked(row))
                        + i64::from(peers.is_marked(row));
                    rank
                };
                rows.map(step).collect()
            }
            Self::PercentRank => {
                let share =
                    |(before, size): (usize, usize)| before as f64 / (size - 1).max(1) as f64;
                return Ok(within(peers.starts(rows.clone()))
                    .zip(sizes())
                    .map(share)
                    .collect::<Vec<_>>()
                    .into());
            }
            Self::CumeDist => {
                let share = |(through, size): (usize, usize)| through as f64 / size as f64;
                return Ok(within(peers.ends(rows.clone()))
                    .zip(sizes())
                    .map(share)
                    .collect::<Vec<_>>()
                    .into());
            }
            Self::Ntile(tiles) => within(rows.clone().collect())
                .zip(sizes())
                .map(|(row, size)| tile(row, size, tiles) as i64 + 1)
                .collect(),
        };
        if stretch.rows() > i32::MAX as usize
            && numbers.iter().any(|&number| number > i32::MAX.into())
        {
            bail!(Data, "integer overflow in a ranking function: the result does not fit in int");
        }
        Ok(numbers.into())
    }
}

/// The tile of a row, both counted from 0. The first tiles each take one of the rows that are left
/// over.
fn tile(row: usize, rows: usize, tiles: usize) -> usize {
    let size = rows / tiles;
    let larger = rows % tiles;
    if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size }
}

/// Which row's value is wanted. Under IGNORE NULLS, only rows that have a value are counted.
#[derive(Clone, Copy)]
pub enum FetchTarget {
    Lag(usize),
    Lead(usize),
    /// From 0.
    NthInFrame(usize),
    LastInFrame,
}

/// `lag`, `lead`, `first_value`, `last_value` or `nth_value`.
pub struct Fetch {
    target: FetchTarget,
    /// The position of the value, and for `lag` and `lead`, of the default unless that is NULL.
    args: Vec<usize>,
    frames: Frames,
    not_null: Option<Marks>,
}

impl Fetch {
    pub fn new(target: FetchTarget, call: &CallSpec, stretch: &Stretch) -> Result<Self> {
        let skips =
            call.call.ignore_nulls && !matches!(target, FetchTarget::Lag(0) | FetchTarget::Lead(0));
        let not_null = skips.then(|| stretch.not_null(call.args[0])).transpose()?;
        Ok(Self { target, args: call.args.clone(), frames: Frames::new(&call.frame), not_null })
    }

    /// The row that is `skipped` rows in from one end of `among`.
    #[inline(always)]
    fn pick(&self, among: Range<usize>, skipped: usize, from: CountFrom) -> Option<usize> {
        let pick = |mut among: Range<usize>| match from {
            CountFrom::Start => among.nth(skipped),
            CountFrom::End => among.nth_back(skipped),
        };
        match &self.not_null {
            None => pick(among),
            // Under IGNORE NULLS, count among the marks, and then turn the mark back into a row.
            Some(marks) => pick(marks.count_before(among.start)..marks.count_before(among.end))
                .map(|nth| marks.nth(nth)),
        }
    }
}

impl Fetch {
    /// For each row of the block, the row that is `skipped` rows in from one end of its frame.
    fn pick_in_frames(
        &mut self,
        stretch: &Stretch,
        block: usize,
        skipped: usize,
        from: CountFrom,
    ) -> Result<Vec<Option<usize>>> {
        let mut lists = self.frames.pieces_of_block(stretch, block)?;
        if let [frames] = &lists[..] {
            return Ok(frames
                .iter()
                .map(|frame| self.pick(frame.clone(), skipped, from))
                .collect());
        }
        if let CountFrom::End = from {
            lists.reverse();
        }
        let count = |piece: &Range<usize>| match &self.not_null {
            Some(marks) => marks.count_before(piece.end) - marks.count_before(piece.start),
            None => piece.len(),
        };
        let pick = |row: usize| {
            let mut skipped = skipped;
            for piece in lists.iter().map(|list| &list[row]) {
                match skipped.checked_sub(count(piece)) {
                    Some(left) => skipped = left,
                    None => return self.pick(piece.clone(), skipped, from),
                }
            }
            None
        };
        Ok((0..lists[0].len()).map(pick).collect())
    }
}

impl WindowEvaluator for Fetch {
    fn evaluate(&mut self, stretch: &Stretch, block: usize) -> Result<Column> {
        let rows = stretch.rows_of(block);
        let sources: Vec<_> = match self.target {
            FetchTarget::Lag(0) | FetchTarget::Lead(0) => rows.map(Some).collect(),
            FetchTarget::Lag(offset) => {
                let firsts = stretch.partitions.starts(rows.clone());
                rows.zip(firsts)
                    .map(|(row, first)| self.pick(first..row, offset - 1, CountFrom::End))
                    .collect()
            }
            FetchTarget::Lead(offset) => {
                let ends = stretch.partitions.ends(rows.clone());
                rows.zip(ends)
                    .map(|(row, end)| self.pick(row + 1..end, offset - 1, CountFrom::Start))
                    .collect()
            }
            FetchTarget::NthInFrame(nth) => {
                self.pick_in_frames(stretch, block, nth, CountFrom::Start)?
            }
            FetchTarget::LastInFrame => self.pick_in_frames(stretch, block, 0, CountFrom::End)?,
        };
        let values = stretch.gather(self.args[0], &sources)?;
        let Some(&default) = self.args.get(1).filter(|_| sources.contains(&None)) else {
            return Ok(values);
        };
        // The defaults go after the values, and each row then picks from one half or the other.
        let both = concat_pieces(
            &stretch.spec.types[default],
            &[values, stretch.read(block)?.columns[default].clone()],
        );
        let choice = |(at, source): (usize, &Option<usize>)| match source {
            Some(_) => at as u32,
            None => (sources.len() + at) as u32,
        };
        Ok(both.gather(&sources.iter().enumerate().map(choice).collect::<Vec<_>>()))
    }
}

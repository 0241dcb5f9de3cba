//! Any aggregate over frames, through its [`Accumulator`]. Each distinct frame of a block is one group.
//!
//! A frame is the end of one block, some whole blocks, and the start of another. The whole blocks' states are in a
//! segment tree. Within a block, a frame is split at a pivot, and its halves are read from running totals that
//! spread out from the pivot. So a row costs the same whatever the frame's width, and nothing is ever subtracted,
//! which would be wrong for `min` and inexact for doubles.
//!
//! Collecting aggregates cannot share totals, and nor can DISTINCT when both ends of the frame move. For them each
//! row is sent to the frames that it counts in.

use std::ops::Range;

use super::distinct::Duplicates;
use super::frames::Frames;
use super::function::{Function, reserve};
use super::spec::Call;
use super::stretch::Stretch;
use crate::base::error::Result;
use crate::exec::Context;
use crate::expr::aggregate::{Accumulator, AggregateCall, Groups};
use crate::types::{BATCH_ROWS, Batch, Column};

pub struct FrameAggregate {
    call: AggregateCall,
    args: Vec<usize>,
    frames: Frames,
    duplicates: Duplicates,
    /// Whether the accumulator can [link](Accumulator::link) groups.
    links: bool,
    /// The states of a segment tree over the blocks.
    block_tree: Option<Vec<Column>>,
    /// The last frame of the block before, and its result.
    last: Option<(Range<usize>, Column)>,
    context: Context,
}

/// Rows of one block, and the group that they are part of.
type Piece = (u32, Range<u32>);

impl FrameAggregate {
    pub fn new(
        aggregate: AggregateCall,
        call: &Call,
        stretch: &Stretch,
        context: &Context,
    ) -> Result<Self> {
        let (links, duplicates) =
            (aggregate.accumulator().link(&[]), Duplicates::find(call, stretch, context)?);
        let (args, frames, context) =
            (call.args.clone(), Frames::new(&call.frame), context.clone());
        Ok(Self {
            call: aggregate,
            args,
            frames,
            duplicates,
            links,
            block_tree: None,
            last: None,
            context,
        })
    }

    fn accumulator(&self, groups: usize) -> Box<dyn Accumulator> {
        let mut accumulator = self.call.counting_accumulator(self.context.losses());
        accumulator.grow(groups);
        accumulator
    }

    fn read_args(&self, stretch: &Stretch, block: usize) -> Result<Batch> {
        let mut args = stretch.read(block)?.project(&self.args);
        if let Duplicates::Masked(kept) = &self.duplicates {
            let nulls = kept.as_nulls(stretch.rows_of(block));
            args.columns =
                args.columns.into_iter().map(|arg| arg.with_more_nulls(Some(&nulls))).collect();
        }
        Ok(args)
    }

    fn using_totals(&mut self, stretch: &Stretch, frames: &[Range<usize>]) -> Result<Column> {
        // Heads and tails are kept apart, so that in each list neither end moves back.
        let (mut heads, mut tails, mut middles) = (Vec::new(), Vec::new(), Vec::new());
        let add =
            |lists: &mut Vec<(usize, Vec<Piece>)>, block: usize, group: u32, rows: Range<usize>| {
                if lists.last().is_none_or(|(last, _)| *last != block) {
                    lists.push((block, Vec::with_capacity(frames.len())));
                }
                let (start, last) = (stretch.start_of(block), lists.len() - 1);
                lists[last].1.push((group, (rows.start - start) as u32..(rows.end - start) as u32));
            };
        // The first block that starts within the frame, and the first that does not end within it.
        let (mut first, mut last) =
            (stretch.block_of(frames[0].start), stretch.block_of(frames[0].end));
        for (group, frame) in (0..).zip(frames).filter(|(_, frame)| !frame.is_empty()) {
            while stretch.start_of(first) < frame.start {
                first += 1;
            }
            while last < stretch.blocks() && stretch.start_of(last + 1) <= frame.end {
                last += 1;
            }
            if frame.start < stretch.start_of(first) {
                add(
                    &mut heads,
                    first - 1,
                    group,
                    frame.start..frame.end.min(stretch.start_of(first)),
                );
            }
            if first < last {
                middles.push((group, first as u32..last as u32));
            }
            if first <= last && stretch.start_of(last) < frame.end {
                add(&mut tails, last, group, stretch.start_of(last)..frame.end);
            }
        }
        let mut results = self.accumulator(frames.len());
        for (block, pieces) in &heads {
            self.add_pieces(&mut *results, &self.read_args(stretch, *block)?, pieces)?;
        }
        self.add_whole_blocks(&mut *results, stretch, &middles)?;
        for (block, pieces) in &tails {
            self.add_pieces(&mut *results, &self.read_args(stretch, *block)?, pieces)?;
        }
        results.finish(0..frames.len())
    }

    /// A new pivot is chosen only when a piece starts past the old one, so no row is in two totals of one side.
    fn add_pieces(
        &self,
        results: &mut dyn Accumulator,
        args: &Batch,
        pieces: &[Piece],
    ) -> Result<()> {
        let (first, end) = (pieces[0].1.start, pieces[pieces.len() - 1].1.end);
        let (mut before, mut after) = (RunningTotals::default(), RunningTotals::new(pieces.len()));
        let (mut pivot, mut reached) = (0, 0);
        for (group, piece) in pieces {
            let (start, end) = (piece.start - first, piece.end - first);
            if start >= reached {
                (pivot, reached) = (start, start);
            } else if start > pivot {
                (pivot, reached) = (end, end);
                before.links.extend((start + 1..end).rev().map(|row| (row - 1, row)));
            }
            after.links.extend((reached.max(pivot + 1)..end).map(|row| (row, row - 1)));
            reached = end;
            if start < pivot {
                before.want(*group, start);
            }
            if pivot < end {
                after.want(*group, end - 1);
            }
        }
        let (args, each_row) =
            (args.slice(first as usize, (end - first) as usize), Vec::from_iter(0..end - first));
        for side in [before, after].iter().filter(|side| !side.groups.is_empty()) {
            let mut totals = self.accumulator(args.rows);
            totals.update(Groups::Each(&each_row), &args.columns)?;
            totals.link(&side.links);
            merge_rows(results, &side.groups, &totals.state(0..args.rows)?, &side.rows)?;
        }
        Ok(())
    }

    fn add_whole_blocks(
        &mut self,
        results: &mut dyn Accumulator,
        stretch: &Stretch,
        pieces: &[Piece],
    ) -> Result<()> {
        if pieces.is_empty() {
            return Ok(());
        }
        let tree = self.block_tree.take().map_or_else(|| self.build_block_tree(stretch), Ok)?;
        let (mut spans, mut nodes, mut span_of_piece, mut count) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        for alike in pieces.chunk_by(|a, b| a.1 == b.1) {
            covering_nodes(alike[0].1.clone(), stretch.blocks() as u32, &mut nodes);
            spans.resize(nodes.len(), count);
            span_of_piece.resize(span_of_piece.len() + alike.len(), count);
            count += 1;
        }
        let mut totals = self.accumulator(count as usize);
        merge_rows(&mut *totals, &spans, self.block_tree.insert(tree), &nodes)?;
        let groups: Vec<_> = pieces.iter().map(|(group, _)| *group).collect();
        merge_rows(results, &groups, &totals.state(0..count as usize)?, &span_of_piece)
    }

    fn build_block_tree(&self, stretch: &Stretch) -> Result<Vec<Column>> {
        let leaves = stretch.blocks();
        let mut tree = self.accumulator(2 * leaves);
        for block in 0..leaves {
            self.context.check_cancel()?;
            let args = self.read_args(stretch, block)?;
            tree.update(
                Groups::One { group: (leaves + block) as u32, rows: args.rows },
                &args.columns,
            )?;
        }
        tree.link(&(2..2 * leaves as u32).rev().map(|node| (node / 2, node)).collect::<Vec<_>>());
        tree.state(0..2 * leaves)
    }

    /// The frames that a row counts in are consecutive. If groups can be linked, they are the leaves of a segment
    /// tree, and the row goes only to the nodes that cover them.
    fn row_by_row(&self, stretch: &Stretch, frames: &[Range<usize>]) -> Result<Column> {
        let (count, span) = (frames.len(), frames[0].start..frames[frames.len() - 1].end);
        let first_leaf = if self.links { count } else { 0 };
        let (mut results, mut reservation) =
            (self.accumulator(first_leaf + count), self.context.reservation());
        let (mut ended, mut begun, mut groups, mut rows) = (0, 0, Vec::new(), Vec::new());
        for block in (stretch.block_of(span.start)..stretch.blocks())
            .take_while(|&block| stretch.start_of(block) < span.end)
        {
            let within = stretch.rows_of(block);
            if self.duplicates.covers(within.clone()) {
                continue;
            }
            let (args, end) = (stretch.read(block)?.project(&self.args), within.end.min(span.end));
            for row in within.start.max(span.start)..end {
                ended += frames[ended..].iter().take_while(|frame| frame.end <= row).count();
                begun += frames[begun..].iter().take_while(|frame| frame.start <= row).count();
                let least_start = self.duplicates.least_start(row);
                let fresh = if least_start == 0 {
                    0
                } else {
                    frames.partition_point(|frame| frame.start < least_start)
                };
                let counted_in = ended.max(fresh) as u32..begun as u32;
                if self.links {
                    covering_nodes(counted_in, count as u32, &mut groups)
                } else {
                    groups.extend(counted_in)
                }
                rows.resize(groups.len(), (row - within.start) as u32);
                if groups.len() >= BATCH_ROWS || row + 1 == end {
                    self.context.check_cancel()?;
                    results.update(Groups::Each(&groups), &args.gather(&rows).columns)?;
                    groups.clear();
                    rows.clear();
                    reserve(
                        &mut reservation,
                        results.memory_bytes(),
                        self.call.function.name(),
                        &self.context,
                    )?;
                }
            }
        }
        results.link(&(2..2 * first_leaf as u32).map(|node| (node, node / 2)).collect::<Vec<_>>());
        results.finish(first_leaf..first_leaf + count)
    }
}

impl Function for FrameAggregate {
    fn evaluate(&mut self, stretch: &Stretch, block: usize) -> Result<Column> {
        let mut frames = self.frames.of_block(stretch, block)?;
        let (mut distinct, mut codes) = (0, vec![0; frames.len()]);
        for row in 1..frames.len() {
            distinct += usize::from(frames[row] != frames[distinct]);
            (frames[distinct], codes[row]) = (frames[row].clone(), distinct as u32);
        }
        frames.truncate(distinct + 1);
        let results = match self.last.take() {
            Some((frame, result)) if frames == [frame.clone()] => result,
            _ if self.links && !matches!(self.duplicates, Duplicates::Chained { .. }) => {
                self.using_totals(stretch, &frames)?
            }
            _ => self.row_by_row(stretch, &frames)?,
        };
        self.last = Some((frames[distinct].clone(), results.slice(distinct, 1)));
        Ok(match distinct {
            0 => results.repeat(0, codes.len()),
            _ if frames.len() == codes.len() => results,
            _ if self.links => results.gather(&codes),
            _ => Column::dictionary(codes.into(), &results.into()),
        })
    }
}

/// The totals on one side of the pivots: how they are chained, and which of them each group wants.
#[derive(Default)]
struct RunningTotals {
    links: Vec<(u32, u32)>,
    groups: Vec<u32>,
    rows: Vec<u32>,
}

impl RunningTotals {
    fn new(room: usize) -> Self {
        Self {
            links: Vec::with_capacity(room),
            groups: Vec::with_capacity(room),
            rows: Vec::with_capacity(room),
        }
    }

    #[inline]
    fn want(&mut self, group: u32, row: u32) {
        self.groups.push(group);
        self.rows.push(row);
    }
}

fn merge_rows(
    results: &mut dyn Accumulator,
    groups: &[u32],
    states: &[Column],
    rows: &[u32],
) -> Result<()> {
    results.merge(
        Groups::Each(groups),
        &states.iter().map(|state| state.gather(rows)).collect::<Vec<_>>(),
    )
}

/// Adds the fewest nodes that cover `range` in a tree where node `n` has the children `2n` and `2n + 1`, and the
/// leaves are numbered from `leaves`.
fn covering_nodes(range: Range<u32>, leaves: u32, nodes: &mut Vec<u32>) {
    let (mut low, mut high) = (range.start + leaves, range.end + leaves);
    while low < high {
        nodes.extend(
            (low % 2 == 1).then_some(low).into_iter().chain((high % 2 == 1).then_some(high - 1)),
        );
        (low, high) = (low.div_ceil(2), high / 2);
    }
}

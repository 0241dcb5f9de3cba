//! Any aggregate over frames, through its [`Accumulator`]. Each distinct frame of a block is one
//! group.
//!
//! A frame is the end of one block, some whole blocks, and the start of another. The whole blocks'
//! states are in a segment tree. Within a block, a frame is split at a pivot, and its halves are
//! read from running totals that spread out from the pivot. So a row costs the same whatever the
//! frame's width, and nothing is ever subtracted, which would be wrong for `min` and inexact for
//! doubles.
//!
//! ```text
//! row            0  1  2  3 | 4  5  6       the pivot is row 4
//! before         <--------- |               before[r] totals the rows r..4
//! after                     | ------>       after[r] totals the rows 4..=r
//!
//! frame 1..5     before[1] with after[4]
//! frame 3..7     before[3] with after[6]
//! ```
//!
//! Collecting aggregates cannot share totals, and nor can DISTINCT when both ends of the frame
//! move. For them each row is sent to the frames that it counts in.

use std::ops::Range;

use super::distinct::Duplicates;
use super::frames::Frames;
use super::function::{WindowEvaluator, reserve};
use super::spec::CallSpec;
use super::stretch::Stretch;
use crate::base::error::Result;
use crate::exec::OperatorContext;
use crate::expr::aggregate::{Accumulator, AggregateCall, Groups};
use crate::types::{BATCH_ROWS, Batch, Column};

pub struct FrameAggregate {
    call: AggregateCall,
    args: Vec<usize>,
    frames: Frames,
    duplicates: Duplicates,
    /// Whether the accumulator can [link](Accumulator::link) groups.
    can_link: bool,
    /// The states of a segment tree over the blocks.
    block_tree: Option<Vec<Column>>,
    /// The last frame of the block before, and its result.
    last: Option<(Range<usize>, Column)>,
    context: OperatorContext,
}

/// A piece of one frame: some rows of a block, or some whole blocks.
struct FramePiece {
    /// The frame's group in the accumulator of the results.
    group: u32,
    range: Range<u32>,
}

/// The pieces that lie in one block. Their rows are numbered from its start.
struct BlockPieces {
    block: usize,
    pieces: Vec<FramePiece>,
}

impl FrameAggregate {
    pub fn new(
        aggregate: AggregateCall,
        call: &CallSpec,
        stretch: &Stretch,
        context: &OperatorContext,
    ) -> Result<Self> {
        let can_link = aggregate.accumulator().link(&[]);
        let duplicates = Duplicates::find(call, stretch, context)?;
        let args = call.args.clone();
        let frames = Frames::new(&call.frame);
        let context = context.clone();
        Ok(Self {
            call: aggregate,
            args,
            frames,
            duplicates,
            can_link,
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

    /// Cuts each frame into a head, whole blocks and a tail, and merges their states into its
    /// result in that order.
    fn add_by_totals(
        &mut self,
        results: &mut dyn Accumulator,
        stretch: &Stretch,
        frames: &[Range<usize>],
    ) -> Result<()> {
        // Heads and tails are kept apart, so that in each list neither end moves back.
        let mut heads = Vec::new();
        let mut tails = Vec::new();
        let mut middles = Vec::new();
        let add = |lists: &mut Vec<BlockPieces>, block: usize, group: u32, rows: Range<usize>| {
            if lists.last().is_none_or(|last| last.block != block) {
                lists.push(BlockPieces { block, pieces: Vec::with_capacity(frames.len()) });
            }
            let start = stretch.start_of(block);
            let range = (rows.start - start) as u32..(rows.end - start) as u32;
            let last = lists.len() - 1;
            lists[last].pieces.push(FramePiece { group, range });
        };
        // The first block that starts within the frame, and the first that does not end within it.
        let mut first = stretch.block_of(frames[0].start);
        let mut last = stretch.block_of(frames[0].end);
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
                middles.push(FramePiece { group, range: first as u32..last as u32 });
            }
            if first <= last && stretch.start_of(last) < frame.end {
                add(&mut tails, last, group, stretch.start_of(last)..frame.end);
            }
        }
        for BlockPieces { block, pieces } in &heads {
            self.add_pieces(results, &self.read_args(stretch, *block)?, pieces)?;
        }
        self.add_whole_blocks(results, stretch, &middles)?;
        for BlockPieces { block, pieces } in &tails {
            self.add_pieces(results, &self.read_args(stretch, *block)?, pieces)?;
        }
        Ok(())
    }

    /// Merges pieces of one block into their results, through running totals. A new pivot is chosen
    /// only when a piece starts past the old one, so no row is in two totals of one side.
    fn add_pieces(
        &self,
        results: &mut dyn Accumulator,
        args: &Batch,
        pieces: &[FramePiece],
    ) -> Result<()> {
        let first = pieces[0].range.start;
        let end = pieces[pieces.len() - 1].range.end;
        let mut before = RunningTotals::default();
        let mut after = RunningTotals::new(pieces.len());
        // `reached` is the end of the last piece: the totals after the pivot are linked up to
        // there.
        let mut pivot = 0;
        let mut reached = 0;
        for FramePiece { group, range: piece } in pieces {
            let start = piece.start - first;
            let end = piece.end - first;
            if start >= reached {
                // The piece overlaps no earlier one, so all of it can lie after a new pivot.
                pivot = start;
                reached = start;
            } else if start > pivot {
                // The totals after the pivot include rows before this piece. A new pivot at its end
                // serves it, and the later pieces that start within it.
                pivot = end;
                reached = end;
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
        let args = args.slice(first as usize, (end - first) as usize);
        let each_row = Vec::from_iter(0..end - first);
        for side in [before, after].iter().filter(|side| !side.groups.is_empty()) {
            // Each row starts as a group of its own, and linking makes those groups running totals.
            let mut totals = self.accumulator(args.rows);
            totals.update(Groups::Each(&each_row), &args.columns)?;
            totals.link(&side.links);
            merge_rows(results, &side.groups, &totals.state(0..args.rows)?, &side.rows)?;
        }
        Ok(())
    }

    /// Merges ranges of whole blocks into their results, from the segment tree.
    fn add_whole_blocks(
        &mut self,
        results: &mut dyn Accumulator,
        stretch: &Stretch,
        pieces: &[FramePiece],
    ) -> Result<()> {
        if pieces.is_empty() {
            return Ok(());
        }
        let tree = self.block_tree.take().map_or_else(|| self.build_block_tree(stretch), Ok)?;
        let mut spans = Vec::new();
        let mut nodes = Vec::new();
        let mut span_of_piece = Vec::new();
        let mut count = 0;
        // Neighbouring frames mostly span the same blocks, so each distinct span is totalled once.
        for alike in pieces.chunk_by(|a, b| a.range == b.range) {
            covering_nodes(alike[0].range.clone(), stretch.blocks() as u32, &mut nodes);
            spans.resize(nodes.len(), count);
            span_of_piece.resize(span_of_piece.len() + alike.len(), count);
            count += 1;
        }
        let mut totals = self.accumulator(count as usize);
        merge_rows(&mut *totals, &spans, self.block_tree.insert(tree), &nodes)?;
        let groups: Vec<_> = pieces.iter().map(|piece| piece.group).collect();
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
        // Each node is folded into its parent, from the leaves up.
        tree.link(&(2..2 * leaves as u32).rev().map(|node| (node / 2, node)).collect::<Vec<_>>());
        tree.state(0..2 * leaves)
    }

    /// The frames that a row counts in are consecutive. If groups can be linked, they are the
    /// leaves of a segment tree, and the row goes only to the nodes that cover them.
    fn add_row_by_row(
        &self,
        results: &mut dyn Accumulator,
        stretch: &Stretch,
        frames: &[Range<usize>],
    ) -> Result<()> {
        let count = frames.len();
        let span = frames[0].start..frames[frames.len() - 1].end;
        let mut reservation = self.context.reservation();
        let mut ended = 0;
        let mut begun = 0;
        let mut groups = Vec::new();
        let mut rows = Vec::new();
        for block in (stretch.block_of(span.start)..stretch.blocks())
            .take_while(|&block| stretch.start_of(block) < span.end)
        {
            let within = stretch.rows_of(block);
            if self.duplicates.excludes_all(within.clone()) {
                continue;
            }
            let args = stretch.read(block)?.project(&self.args);
            let end = within.end.min(span.end);
            for row in within.start.max(span.start)..end {
                // The row is in the frames that have begun and have not ended.
                ended += frames[ended..].iter().take_while(|frame| frame.end <= row).count();
                begun += frames[begun..].iter().take_while(|frame| frame.start <= row).count();
                // Under DISTINCT it does not count in a frame that has another occurrence which
                // does.
                let least_start = self.duplicates.least_start(row);
                let fresh = if least_start == 0 {
                    0
                } else {
                    frames.partition_point(|frame| frame.start < least_start)
                };
                let counted_in = ended.max(fresh) as u32..begun as u32;
                if self.can_link {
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
        Ok(())
    }

    /// The result of each frame, given lists that each have one piece of every frame.
    fn of_pieces(&mut self, stretch: &Stretch, lists: &[&[Range<usize>]]) -> Result<Column> {
        let count = lists[0].len();
        let uses_totals = self.can_link && !matches!(self.duplicates, Duplicates::Chained { .. });
        let first_leaf = if self.can_link && !uses_totals { count } else { 0 };
        let mut results = self.accumulator(first_leaf + count);
        for pieces in lists {
            if uses_totals {
                self.add_by_totals(&mut *results, stretch, pieces)?;
            } else {
                self.add_row_by_row(&mut *results, stretch, pieces)?;
            }
        }
        // Each node is folded into its children, from the root down, so that a leaf has all its
        // rows.
        results.link(&(2..2 * first_leaf as u32).map(|node| (node, node / 2)).collect::<Vec<_>>());
        results.finish(first_leaf..first_leaf + count)
    }

    /// The result of each frame, of which EXCLUDE takes nothing.
    fn of_whole_frames(
        &mut self,
        stretch: &Stretch,
        mut frames: Vec<Range<usize>>,
    ) -> Result<Column> {
        // Equal frames are adjacent, and are computed once. `codes` has the number of each row's
        // frame.
        let mut distinct = 0;
        let mut codes = vec![0; frames.len()];
        for row in 1..frames.len() {
            distinct += usize::from(frames[row] != frames[distinct]);
            frames[distinct] = frames[row].clone();
            codes[row] = distinct as u32;
        }
        frames.truncate(distinct + 1);
        let results = match self.last.take() {
            // The whole block has the frame that the block before ended with.
            Some((frame, result)) if frames == [frame.clone()] => result,
            _ => self.of_pieces(stretch, &[&frames])?,
        };
        self.last = Some((frames[distinct].clone(), results.slice(distinct, 1)));
        Ok(match distinct {
            0 => results.repeat(0, codes.len()),
            _ if frames.len() == codes.len() => results,
            _ if self.can_link => results.gather(&codes),
            // A collection is large, so its rows share it.
            _ => Column::dictionary(codes.into(), &results.into()),
        })
    }
}

impl WindowEvaluator for FrameAggregate {
    fn evaluate(&mut self, stretch: &Stretch, block: usize) -> Result<Column> {
        let frames = self.frames.of_block(stretch, block)?;
        // The frames are taken in runs, within which no edge moves back.
        let moves_on = |a: &Range<usize>, b: &Range<usize>| a.start <= b.start && a.end <= b.end;
        let lengths: Vec<_> = frames.chunk_by(moves_on).map(<[_]>::len).collect();
        if lengths.len() == 1 && !self.frames.has_exclusion() {
            return self.of_whole_frames(stretch, frames);
        }
        let lists = self.frames.pieces(frames, stretch, block);
        let mut results = Vec::new();
        let mut start = 0;
        for length in lengths {
            let run: Vec<_> = lists.iter().map(|list| &list[start..start + length]).collect();
            results.push(self.of_pieces(stretch, &run)?);
            start += length;
        }
        Ok(Column::concat(&self.call.data_type, results.iter()))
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

/// Merges row `rows[i]` of `states` into group `groups[i]` of `results`.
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

/// Adds the fewest nodes that cover `range` in a tree where node `n` has the children `2n` and `2n
/// + 1`, and the leaves are numbered from `leaves`.
fn covering_nodes(range: Range<u32>, leaves: u32, nodes: &mut Vec<u32>) {
    let mut low = range.start + leaves;
    let mut high = range.end + leaves;
    while low < high {
        // A node at either end whose sibling is outside the range cannot be left to its parent.
        if low % 2 == 1 {
            nodes.push(low);
        }
        if high % 2 == 1 {
            nodes.push(high - 1);
        }
        low = low.div_ceil(2);
        high /= 2;
    }
}

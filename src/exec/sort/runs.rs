//! Sorted runs, and reading them back as one order.
//!
//! Invariant: runs are listed, and merged, in the order in which their rows arrived, which keeps the sort stable.

use std::ops::Range;
use std::sync::Arc;

use super::layout::{Layout, partition_point};
use super::merge::Merge;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::Context;
use crate::exec::adapters::{cursor_from, source_of};
use crate::exec::parallel::map_in_parallel;
use crate::exec::source::{Cursor, SourceRef};
use crate::exec::spill::{SpillFile, SpilledBlock};
use crate::types::Batch;

/// The rows that one step of a merge sorts. A column of them fits in the second-level cache.
const STEP_ROWS: usize = 1 << 16;

/// A step takes at least this many rows of a run in memory, to pay for finding and slicing them.
const LEAST_REACH: usize = 512;

/// A merge holds up to two blocks of each run, and the sorted copy of one.
const BLOCKS_HELD_PER_RUN: usize = 3;

/// Blocks are sized so that one thread's memory can merge at least this many runs at once.
const FAN_IN: usize = 256;

/// A block on the border of two parts is read by both, so a part spans several.
const BLOCKS_PER_PART: usize = 12;

/// A run in memory offers one row in this many as a border between parts.
const SAMPLE_STRIDE: usize = 1024;

pub enum Run {
    /// With the bytes that it takes.
    InMemory(Arc<Batch>, usize),
    /// With the keys of each block's last row.
    Spilled(Vec<SpilledBlock>, Batch),
}

impl Run {
    /// Writes sorted rows, which take about `row_bytes` each.
    pub fn spill(
        sorted: Cursor,
        row_bytes: usize,
        file: &SpillFile,
        layout: &Layout,
        context: &Context,
    ) -> Result<Self> {
        let block_rows = (block_bytes(context) / row_bytes.max(1)).max(1);
        let (mut blocks, mut last_keys) = (Vec::new(), Vec::new());
        let key_types = layout.of_keys(layout.keys.len()).types;
        for batch in sorted {
            context.check_cancel()?;
            let (batch, mut last_rows) = (batch?, Vec::new());
            let rows = batch.rows.div_ceil(batch.rows.div_ceil(block_rows));
            for start in (0..batch.rows).step_by(rows) {
                let end = batch.rows.min(start + rows);
                blocks.push(file.write(&batch.slice(start, end - start))?);
                last_rows.push(end as u32 - 1);
            }
            last_keys
                .push(Batch::concat(&key_types, &[layout.key_columns(&batch).gather(&last_rows)]));
        }
        Ok(Self::Spilled(blocks, Batch::concat(&key_types, &last_keys)))
    }

    pub fn is_spilled(&self) -> bool {
        matches!(self, Self::Spilled(..))
    }

    fn rows(&self) -> usize {
        match self {
            Self::InMemory(batch, _) => batch.rows,
            Self::Spilled(blocks, _) => blocks.iter().map(SpilledBlock::rows).sum(),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::InMemory(_, bytes) => *bytes,
            Self::Spilled(blocks, _) => blocks.iter().map(SpilledBlock::flat_bytes).sum(),
        }
    }

    /// The keys of evenly spaced rows. Runs start at different rows, or alike runs would offer alike keys.
    fn sample(&self, index: usize, layout: &Layout) -> Batch {
        match self {
            Self::InMemory(batch, _) => {
                let rows = (index * 633 % SAMPLE_STRIDE..batch.rows)
                    .step_by(SAMPLE_STRIDE)
                    .map(|row| row as u32);
                layout.key_columns(batch).gather(&rows.collect::<Vec<_>>())
            }
            Self::Spilled(_, last_keys) => last_keys.clone(),
        }
    }

    /// The share of the run that may have rows of `part`.
    fn share(&self, borders: &Borders, part: usize) -> Share {
        match self {
            Self::InMemory(batch, _) => Share::InMemory(batch.clone()),
            Self::Spilled(blocks, last_keys) => {
                let ending_within = borders.rows_of(part, &borders.layout, last_keys);
                Share::Spilled(
                    blocks[ending_within.start..blocks.len().min(ending_within.end + 1)].to_vec(),
                )
            }
        }
    }
}

fn block_bytes(context: &Context) -> usize {
    (context.memory_per_thread() / (BLOCKS_HELD_PER_RUN * FAN_IN)).clamp(8 << 10, 256 << 10)
}

enum Share {
    InMemory(Arc<Batch>),
    Spilled(Vec<SpilledBlock>),
}

/// Divides the order into parts: part `i` has the rows after key `i - 1`, up to and including key `i`.
struct Borders {
    layout: Layout,
    keys: Batch,
}

impl Borders {
    fn none(layout: &Layout) -> Self {
        Self { layout: layout.of_keys(0), keys: Batch::new(Vec::new(), 0) }
    }

    /// The rows of a sorted batch that belong to `part`.
    fn rows_of(&self, part: usize, layout: &Layout, batch: &Batch) -> Range<usize> {
        let end_of = |part: usize| {
            let within =
                |row| layout.compare_across((batch, row), &self.layout, (&self.keys, part)).is_le();
            // Where runs do not interleave, most lie wholly on one side.
            if part == self.keys.rows || within(batch.rows - 1) {
                return batch.rows;
            }
            if within(0) { partition_point(batch.rows, within) } else { 0 }
        };
        part.checked_sub(1).map_or(0, end_of)..end_of(part)
    }
}

/// What one or several sorters took in, as sorted runs in memory or on disk.
pub struct SortedRuns {
    pub(super) runs: Vec<Run>,
    pub(super) layout: Layout,
    pub(super) reservations: Vec<Reservation>,
    pub(super) context: Context,
}

/// What the parts of one sort share.
struct Reader {
    layout: Layout,
    borders: Borders,
    row_bytes: usize,
    context: Context,
    _reservations: Vec<Reservation>,
}

impl SortedRuns {
    /// All rows in order, in one cursor.
    pub fn into_cursor(mut self) -> Result<Cursor> {
        self.reduce_fan_in()?;
        let borders = Borders::none(&self.layout);
        let shares = self.runs.iter().map(|run| run.share(&borders, 0)).collect();
        Ok(self.into_reader(borders).open(0, shares))
    }

    /// All rows in order, as consecutive key ranges that merge in parallel. Rows that are equal on the first
    /// `whole_keys` keys are in one part.
    pub fn into_source(mut self, whole_keys: usize) -> Result<SourceRef> {
        self.reduce_fan_in()?;
        let borders =
            self.borders(if whole_keys == 0 { self.layout.keys.len() } else { whole_keys });
        let shares = |part| (part, self.runs.iter().map(|run| run.share(&borders, part)).collect());
        let parts = (0..=borders.keys.rows).map(shares).collect();
        let reader = self.into_reader(borders);
        Ok(source_of(parts, move |(part, shares)| Ok(reader.open(part, shares))))
    }

    fn into_reader(self, borders: Borders) -> Arc<Reader> {
        let row_bytes = self.row_bytes();
        let Self { layout, reservations, context, .. } = self;
        Arc::new(Reader { layout, borders, row_bytes, context, _reservations: reservations })
    }

    fn row_bytes(&self) -> usize {
        self.runs.iter().map(Run::bytes).sum::<usize>()
            / self.runs.iter().map(Run::rows).sum::<usize>().max(1)
            + 1
    }

    fn borders(&self, key_count: usize) -> Borders {
        let rows: usize = self.runs.iter().map(Run::rows).sum();
        let parts = if self.runs.iter().any(Run::is_spilled) {
            let blocks = self
                .runs
                .iter()
                .map(|run| if let Run::Spilled(blocks, _) = run { blocks.len() } else { 0 });
            blocks.sum::<usize>() / (BLOCKS_PER_PART * self.runs.len())
        } else {
            rows / STEP_ROWS.max(LEAST_REACH * self.runs.len())
        };
        let parts = parts.max(self.context.threads().min(rows / (STEP_ROWS / 4)));
        if parts <= 1 || key_count == 0 {
            return Borders::none(&self.layout);
        }
        let layout = self.layout.of_keys(key_count);
        let samples =
            self.runs.iter().enumerate().map(|(index, run)| run.sample(index, &self.layout));
        let samples = layout.sort(samples.collect());
        let mut chosen: Vec<_> =
            (1..parts).map(|part| (part * samples.rows / parts) as u32).collect();
        chosen.retain(|&row| (row as usize) < samples.rows);
        chosen.dedup_by(|a, b| {
            layout.compare((&samples, *a as usize), (&samples, *b as usize)).is_eq()
        });
        Borders { keys: Batch::concat(&layout.types, &[samples.gather(&chosen)]), layout }
    }

    /// Merges neighbouring runs on disk, and no more of them than it must, until one merge can hold a block of each.
    fn reduce_fan_in(&mut self) -> Result<()> {
        let (context, layout, row_bytes) = (&self.context, &self.layout, self.row_bytes());
        let fan_in = (context.memory_per_thread()
            / (BLOCKS_HELD_PER_RUN * block_bytes(context).max(row_bytes)))
        .max(4);
        while self.runs.len() > fan_in && self.runs.iter().any(Run::is_spilled) {
            let mut excess = self.runs.len() - fan_in;
            let group_size = fan_in.min(excess.div_ceil(context.threads()) + 1);
            let (mut runs, mut groups) = (std::mem::take(&mut self.runs).into_iter(), Vec::new());
            while runs.len() > 0 {
                let group: Vec<_> = runs.by_ref().take(group_size.min(excess + 1)).collect();
                excess -= group.len() - 1;
                groups.push(group);
            }
            let file = SpillFile::new(context);
            self.runs = map_in_parallel(context, groups, |mut runs| {
                if runs.len() == 1 {
                    return Ok(runs.remove(0));
                }
                let group = Self {
                    runs,
                    layout: layout.clone(),
                    reservations: Vec::new(),
                    context: context.clone(),
                };
                Run::spill(group.into_cursor()?, row_bytes, &file, layout, context)
            })?;
        }
        Ok(())
    }
}

impl Reader {
    fn open(self: &Arc<Self>, part: usize, shares: Vec<Share>) -> Cursor {
        let step_rows = (2 * STEP_ROWS)
            .min(self.context.memory_per_thread() / (BLOCKS_HELD_PER_RUN * self.row_bytes));
        let (runs, mut held_rows) = (shares.len(), 0);
        let block_rows = block_bytes(&self.context) / self.row_bytes;
        let inputs = shares.into_iter().filter_map(|share| {
            let (cursor, reach): (Cursor, _) = match share {
                Share::InMemory(batch) => {
                    let rows = self.trim(part, &batch);
                    let reach = (step_rows / runs).max((2 * LEAST_REACH).min(step_rows)).max(1);
                    held_rows += reach.min(rows.rows);
                    (Box::new((rows.rows > 0).then_some(rows).map(Ok).into_iter()), reach)
                }
                Share::Spilled(blocks) => {
                    let reach = (step_rows / runs).max(block_rows).max(1);
                    held_rows += (BLOCKS_HELD_PER_RUN * reach)
                        .min(blocks.iter().map(SpilledBlock::rows).sum());
                    let (reader, mut blocks) =
                        (self.clone(), (!blocks.is_empty()).then_some(blocks)?.into_iter());
                    let next = move || {
                        blocks.next().map(|block| Ok(reader.trim(part, &block.read()?))).transpose()
                    };
                    (cursor_from(next), reach)
                }
            };
            Some((cursor, reach))
        });
        let mut merge = Merge::new(self.layout.clone(), inputs);
        let (reader, mut reservation) = (self.clone(), self.context.reservation());
        cursor_from(move || {
            reader.context.check_cancel()?;
            reservation.resize(held_rows * reader.row_bytes);
            merge.next()
        })
    }

    fn trim(&self, part: usize, batch: &Batch) -> Batch {
        let rows = self.borders.rows_of(part, &self.layout, batch);
        batch.slice(rows.start, rows.len())
    }
}

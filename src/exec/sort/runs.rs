//! Sorted runs, and reading them back as one order: the second phase of the external sort.
//!
//! A run on disk is a list of blocks, with the last key of each kept in memory. So a part finds the
//! blocks of its range without reading any:
//!
//! ```text
//! last keys of the blocks     10   20   30   40   50
//! the part 15 < key <= 35          ^^   ^^   ^^        20 and 30 end within it; 40 may begin in it
//! ```
//!
//! Invariant: runs are listed, and merged, in the order in which their rows arrived, which keeps
//! the sort stable.

use std::ops::Range;
use std::sync::Arc;

use super::merge::KWayMerge;
use super::spec::SortSpec;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::base::search::partition_point;
use crate::exec::OperatorContext;
use crate::exec::adapters::{cursor_from, source_of};
use crate::exec::parallel::map_in_parallel;
use crate::exec::source::{Cursor, SourceRef};
use crate::exec::spill::{SpillFile, SpilledBlock};
use crate::types::Batch;

/// The rows that one step of a merge sorts. A column of them fits in the second-level cache.
const STEP_ROWS: usize = 1 << 16;

/// A step takes at least this many rows of a run in memory, to pay for finding and slicing them.
const MIN_LOOKAHEAD: usize = 512;

/// A merge holds up to two blocks of each run, and the sorted copy of one.
const BLOCKS_HELD_PER_RUN: usize = 3;

/// Blocks are sized so that one thread's memory can merge at least this many runs at once.
const FAN_IN: usize = 256;

/// A block on the border of two parts is read by both, so a part spans several.
const BLOCKS_PER_PART: usize = 12;

/// A run in memory offers one row in this many as a possible splitter between parts.
const SAMPLE_STRIDE: usize = 1024;

pub enum SortedRun {
    InMemory {
        rows: Arc<Batch>,
        bytes: usize,
    },
    /// `last_keys` has one row for each block: the key columns of its last row.
    Spilled {
        blocks: Vec<SpilledBlock>,
        last_keys: Batch,
    },
}

impl SortedRun {
    /// Writes sorted rows, which take about `row_bytes` each.
    pub fn spill(
        sorted: Cursor,
        row_bytes: usize,
        file: &SpillFile,
        spec: &SortSpec,
        context: &OperatorContext,
    ) -> Result<Self> {
        let block_rows = (block_bytes(context) / row_bytes.max(1)).max(1);
        let mut blocks = Vec::new();
        let mut last_keys = Vec::new();
        let key_types = spec.of_keys(spec.keys.len()).types;
        for batch in sorted {
            context.check_cancel()?;
            let batch = batch?;
            let mut last_rows = Vec::new();
            // Blocks of equal size, so that the last is not tiny.
            let rows = batch.rows.div_ceil(batch.rows.div_ceil(block_rows));
            for start in (0..batch.rows).step_by(rows) {
                let end = batch.rows.min(start + rows);
                blocks.push(file.write(&batch.slice(start, end - start))?);
                last_rows.push(end as u32 - 1);
            }
            last_keys
                .push(Batch::concat(&key_types, &[spec.key_columns(&batch).gather(&last_rows)]));
        }
        Ok(Self::Spilled { blocks, last_keys: Batch::concat(&key_types, &last_keys) })
    }

    pub fn is_spilled(&self) -> bool {
        matches!(self, Self::Spilled { .. })
    }

    fn rows(&self) -> usize {
        match self {
            Self::InMemory { rows: batch, .. } => batch.rows,
            Self::Spilled { blocks, .. } => blocks.iter().map(SpilledBlock::rows).sum(),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::InMemory { bytes, .. } => *bytes,
            Self::Spilled { blocks, .. } => blocks.iter().map(SpilledBlock::flat_bytes).sum(),
        }
    }

    /// The keys of evenly spaced rows, as possible splitters. Each run starts at a different row,
    /// by its `index`, or else similar runs would all offer the same keys.
    fn sample(&self, index: usize, spec: &SortSpec) -> Batch {
        match self {
            Self::InMemory { rows: batch, .. } => {
                let rows = (index * 633 % SAMPLE_STRIDE..batch.rows)
                    .step_by(SAMPLE_STRIDE)
                    .map(|row| row as u32);
                spec.key_columns(batch).gather(&rows.collect::<Vec<_>>())
            }
            Self::Spilled { last_keys, .. } => last_keys.clone(),
        }
    }

    /// The stretch of the run that may have rows of `part`. It is trimmed exactly when it is read.
    fn slice_for(&self, splitters: &Splitters, part: usize) -> RunSlice {
        match self {
            Self::InMemory { rows: batch, .. } => RunSlice::InMemory(batch.clone()),
            Self::Spilled { blocks, last_keys } => {
                let ending_within = splitters.rows_of(part, &splitters.spec, last_keys);
                // The block after those may begin within the part.
                let end = blocks.len().min(ending_within.end + 1);
                RunSlice::Spilled(blocks[ending_within.start..end].to_vec())
            }
        }
    }
}

/// The size of a spilled block.
fn block_bytes(context: &OperatorContext) -> usize {
    (context.memory_per_thread() / (BLOCKS_HELD_PER_RUN * FAN_IN)).clamp(8 << 10, 256 << 10)
}

/// What one part has to read of one run.
enum RunSlice {
    InMemory(Arc<Batch>),
    Spilled(Vec<SpilledBlock>),
}

/// Divides the order into parts: part `i` has the rows after key `i - 1`, up to and including key
/// `i`.
struct Splitters {
    spec: SortSpec,
    keys: Batch,
}

impl Splitters {
    /// No splitters: the whole order is one part.
    fn none(spec: &SortSpec) -> Self {
        Self { spec: spec.of_keys(0), keys: Batch::new(Vec::new(), 0) }
    }

    /// The rows of a sorted batch that belong to `part`.
    fn rows_of(&self, part: usize, spec: &SortSpec, batch: &Batch) -> Range<usize> {
        let end_of = |part: usize| {
            let within =
                |row| spec.compare_across((batch, row), &self.spec, (&self.keys, part)).is_le();
            // Where runs do not interleave, most lie wholly on one side.
            if part == self.keys.rows || within(batch.rows - 1) {
                return batch.rows;
            }
            if within(0) { partition_point(batch.rows, within) } else { 0 }
        };
        let start = if part == 0 { 0 } else { end_of(part - 1) };
        start..end_of(part)
    }
}

/// What one or several sorters took in, as sorted runs in memory or on disk.
pub struct SortedRuns {
    pub(super) runs: Vec<SortedRun>,
    pub(super) spec: SortSpec,
    pub(super) reservations: Vec<Reservation>,
    pub(super) context: OperatorContext,
}

/// What the parts of one sort share.
struct RangeReader {
    spec: SortSpec,
    splitters: Splitters,
    row_bytes: usize,
    context: OperatorContext,
    _reservations: Vec<Reservation>,
}

impl SortedRuns {
    /// All rows in order, in one cursor.
    pub fn into_cursor(mut self) -> Result<Cursor> {
        self.reduce_fan_in()?;
        let splitters = Splitters::none(&self.spec);
        let slices = self.runs.iter().map(|run| run.slice_for(&splitters, 0)).collect();
        Ok(self.into_reader(splitters).open(0, slices))
    }

    /// All rows in order, as consecutive key ranges that merge in parallel. Rows that are equal on
    /// the first `whole_keys` keys are in one part. With 0, that holds for rows that are equal on
    /// all the keys.
    pub fn into_source(mut self, whole_keys: usize) -> Result<SourceRef> {
        self.reduce_fan_in()?;
        let splitters =
            self.splitters(if whole_keys == 0 { self.spec.keys.len() } else { whole_keys });
        let slices =
            |part| (part, self.runs.iter().map(|run| run.slice_for(&splitters, part)).collect());
        let parts = (0..=splitters.keys.rows).map(slices).collect();
        let reader = self.into_reader(splitters);
        Ok(source_of(parts, move |(part, slices)| Ok(reader.open(part, slices))))
    }

    fn into_reader(self, splitters: Splitters) -> Arc<RangeReader> {
        let row_bytes = self.row_bytes();
        let Self { spec, reservations, context, .. } = self;
        Arc::new(RangeReader { spec, splitters, row_bytes, context, _reservations: reservations })
    }

    /// The mean size of a row, and at least 1.
    fn row_bytes(&self) -> usize {
        let bytes: usize = self.runs.iter().map(SortedRun::bytes).sum();
        let rows: usize = self.runs.iter().map(SortedRun::rows).sum();
        bytes / rows.max(1) + 1
    }

    /// Chooses splitters on the first `key_count` keys, to make parts of about equal size.
    fn splitters(&self, key_count: usize) -> Splitters {
        let rows: usize = self.runs.iter().map(SortedRun::rows).sum();
        // A part should take enough from each run to pay for finding it there.
        let parts = if self.runs.iter().any(SortedRun::is_spilled) {
            let blocks = self.runs.iter().map(|run| {
                if let SortedRun::Spilled { blocks, .. } = run { blocks.len() } else { 0 }
            });
            blocks.sum::<usize>() / (BLOCKS_PER_PART * self.runs.len())
        } else {
            rows / STEP_ROWS.max(MIN_LOOKAHEAD * self.runs.len())
        };
        // But every thread should have a part, if the rows are enough for that.
        let parts = parts.max(self.context.threads().min(rows / (STEP_ROWS / 4)));
        if parts <= 1 || key_count == 0 {
            return Splitters::none(&self.spec);
        }
        // The splitters are the quantiles of a sample.
        let spec = self.spec.of_keys(key_count);
        let samples =
            self.runs.iter().enumerate().map(|(index, run)| run.sample(index, &self.spec));
        let samples = spec.sort(samples.collect());
        let mut chosen: Vec<_> =
            (1..parts).map(|part| (part * samples.rows / parts) as u32).collect();
        chosen.retain(|&row| (row as usize) < samples.rows);
        // A common key may be chosen several times, which would make empty parts.
        chosen.dedup_by(|a, b| {
            spec.compare((&samples, *a as usize), (&samples, *b as usize)).is_eq()
        });
        Splitters { keys: Batch::concat(&spec.types, &[samples.gather(&chosen)]), spec }
    }

    /// Merges neighbouring runs on disk, and no more of them than it must, until one merge can hold
    /// a block of each.
    fn reduce_fan_in(&mut self) -> Result<()> {
        let context = &self.context;
        let spec = &self.spec;
        let row_bytes = self.row_bytes();
        let fan_in = (context.memory_per_thread()
            / (BLOCKS_HELD_PER_RUN * block_bytes(context).max(row_bytes)))
        .max(4);
        while self.runs.len() > fan_in && self.runs.iter().any(SortedRun::is_spilled) {
            // Merging a group of n runs removes n - 1. The groups are sized to give each thread
            // one, and once no excess is left they are single runs, which stay as they are.
            let mut excess = self.runs.len() - fan_in;
            let group_size = fan_in.min(excess.div_ceil(context.threads()) + 1);
            let mut runs = std::mem::take(&mut self.runs).into_iter();
            let mut groups = Vec::new();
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
                    spec: spec.clone(),
                    reservations: Vec::new(),
                    context: context.clone(),
                };
                SortedRun::spill(group.into_cursor()?, row_bytes, &file, spec, context)
            })?;
        }
        Ok(())
    }
}

impl RangeReader {
    /// Merges one part, given its slice of each run.
    fn open(self: &Arc<Self>, part: usize, slices: Vec<RunSlice>) -> Cursor {
        let affordable_rows =
            self.context.memory_per_thread() / (BLOCKS_HELD_PER_RUN * self.row_bytes);
        let step_rows = (2 * STEP_ROWS).min(affordable_rows);
        let block_rows = block_bytes(&self.context) / self.row_bytes;
        let runs = slices.len();

        // The rows of one step are shared out among the runs, with a minimum for each.
        let mut inputs: Vec<(Cursor, usize)> = Vec::new();
        let mut held_rows = 0;
        for slice in slices {
            match slice {
                RunSlice::InMemory(batch) => {
                    let rows = self.trim(part, &batch);
                    let lookahead =
                        (step_rows / runs).max((2 * MIN_LOOKAHEAD).min(step_rows)).max(1);
                    held_rows += lookahead.min(rows.rows);
                    if rows.rows > 0 {
                        inputs.push((Box::new(std::iter::once(Ok(rows))), lookahead));
                    }
                }
                RunSlice::Spilled(blocks) => {
                    let lookahead = (step_rows / runs).max(block_rows).max(1);
                    let rows = blocks.iter().map(SpilledBlock::rows).sum();
                    held_rows += (BLOCKS_HELD_PER_RUN * lookahead).min(rows);
                    if !blocks.is_empty() {
                        inputs.push((self.read_blocks(part, blocks), lookahead));
                    }
                }
            }
        }

        let mut merge = KWayMerge::new(self.spec.clone(), inputs);
        let reader = self.clone();
        let mut reservation = self.context.reservation();
        cursor_from(move || {
            reader.context.check_cancel()?;
            reservation.resize(held_rows * reader.row_bytes);
            merge.next()
        })
    }

    fn read_blocks(self: &Arc<Self>, part: usize, blocks: Vec<SpilledBlock>) -> Cursor {
        let reader = self.clone();
        let mut blocks = blocks.into_iter();
        cursor_from(move || match blocks.next() {
            Some(block) => Ok(Some(reader.trim(part, &block.read()?))),
            None => Ok(None),
        })
    }

    /// The rows of a sorted batch that belong to `part`.
    fn trim(&self, part: usize, batch: &Batch) -> Batch {
        let rows = self.splitters.rows_of(part, &self.spec, batch);
        batch.slice(rows.start, rows.len())
    }
}

//! Redistributes rows so that equal keys are in one part: an external sort on the part number.
//!
//! Each thread gathers rows until it has a run's worth, and sorts them by part with a counting
//! sort. When memory runs short it merges its runs into one block per part, on disk. A part is then
//! read by merging its stretch of every run with its blocks.
//!
//! ```text
//! pending rows   a  b  c  d  e          a run    rows     b  e | d | a  c
//! their parts    2  0  2  1  0    ──►            starts   0      2   3      5
//! ```
//!
//! Invariant: every row accepted is in exactly one place: pending, in a run, or in a spilled block.

use std::collections::VecDeque;
use std::sync::Arc;

use super::OperatorContext;
use super::adapters::{cursor_from, cursor_over, flat_map_cursor, source_from};
use super::parallel::{drain, map_in_parallel};
use super::source::{Cursor, Source, SourceRef};
use super::spill::{SpillFile, SpilledBlock};
use crate::base::error::{Result, error};
use crate::base::memory::Reservation;
use crate::expr::Field;
use crate::plan::{Partitioning, Scheme};
use crate::types::hash::{Seed, hash_int};
use crate::types::simd::simd;
use crate::types::{BATCH_ROWS, Batch, Column, ColumnBuilder, DataType, bucket};

/// A run has this many rows per part, so that reading a part copies long stretches.
const RUN_ROWS_PER_PART: usize = 256;

/// A spilled block of this size is written and read at full speed.
const AMPLE_BLOCK_BYTES: usize = 64 << 10;

/// The function from a row to its part.
#[derive(Clone, Debug)]
pub struct Partitioner {
    /// The key columns' positions.
    pub keys: Vec<usize>,
    pub scheme: Scheme,
    pub parts: usize,
    /// How many shuffles by these keys the rows have been through. Each level divides keys
    /// independently of the others.
    pub level: u32,
}

impl Partitioner {
    pub fn by_hash(keys: Vec<usize>, parts: usize, level: u32) -> Self {
        Self { keys, scheme: Scheme::Shuffled, parts, level }
    }

    /// The one that gives rows of `fields` this partitioning.
    pub fn matching(partitioning: &Partitioning, fields: &[Field]) -> Result<Self> {
        let keys =
            partitioning.keys.iter().map(|key| key.position_in(fields)).collect::<Option<_>>();
        let keys = keys.ok_or_else(|| error!(Internal, "a shuffle's input lacks its key"))?;
        Ok(Self {
            keys,
            scheme: partitioning.scheme.clone(),
            parts: partitioning.parts as usize,
            level: 0,
        })
    }

    fn parts_of(&self, batch: &Batch) -> Vec<u32> {
        let keys = batch.project(&self.keys).columns;
        match &self.scheme {
            Scheme::Buckets(types) => {
                bucket::bucket_numbers(&keys, types, batch.rows, self.parts as u32)
            }
            Scheme::Shuffled => self.parts_of_hashes(&Seed::FIXED.rows(&keys, batch.rows)),
        }
    }

    fn parts_of_hashes(&self, hashes: &[u64]) -> Vec<u32> {
        // A part that is split again must be split by other bits than those that made it.
        let multiplier = hash_int(i64::from(self.level) + 1) | 1;
        let count = self.parts as u64;
        let mut parts = vec![0; hashes.len()];
        simd!(for (part, hash) in parts.iter_mut().zip(hashes) {
            // The product's high 32 bits, scaled to `0..count` without a division.
            *part = (((hash.wrapping_mul(multiplier) >> 32) * count) >> 32) as u32;
        });
        parts
    }
}

/// Rows sorted by part. Part `p` is the rows from `starts[p]` up to `starts[p + 1]`.
struct PartitionedRun {
    rows: Batch,
    starts: Vec<u32>,
}

/// One column of the rows that are not yet in a run.
struct PendingColumn {
    /// The column's pieces, for as long as they share one small dictionary, whose codes are quicker
    /// to move and to group by afterwards.
    coded: Vec<Column>,
    /// The values, once they do not. Only one of `coded` and `flat` has rows.
    flat: ColumnBuilder,
    /// The rows of the last run, to reserve as many for this one.
    expected_rows: usize,
}

impl PendingColumn {
    fn new(data_type: &DataType) -> Self {
        Self { coded: Vec::new(), flat: ColumnBuilder::new(data_type), expected_rows: 0 }
    }

    fn append(&mut self, column: &Column) {
        let first = self.coded.first().unwrap_or(column).small_dictionary();
        let same_dictionary =
            first.zip(column.small_dictionary()).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        if self.flat.len() == 0 && same_dictionary {
            self.coded.push(column.clone());
            return;
        }
        self.flat.reserve(std::mem::take(&mut self.expected_rows));
        for earlier in self.coded.drain(..) {
            self.flat.append(&earlier);
        }
        self.flat.append(column);
    }

    fn memory_bytes(&self) -> usize {
        self.flat.memory_bytes()
            + size_of::<u32>() * self.coded.iter().map(Column::len).sum::<usize>()
    }

    fn take(&mut self, data_type: &DataType) -> Column {
        let Self { coded, flat, .. } = std::mem::replace(self, Self::new(data_type));
        let column =
            if coded.is_empty() { flat.finish() } else { Column::splice(data_type, coded.iter()) };
        self.expected_rows = column.len();
        column
    }
}

/// One thread's share of a shuffle.
pub struct ShuffleWriter {
    partitioner: Partitioner,
    types: Vec<DataType>,
    pending: Vec<PendingColumn>,
    /// The part of each pending row.
    pending_parts: Vec<u32>,
    runs: Vec<PartitionedRun>,
    run_bytes: usize,
    /// By part; empty until the first spill.
    spilled: Vec<Vec<SpilledBlock>>,
    file: SpillFile,
    reservation: Reservation,
    context: OperatorContext,
}

impl ShuffleWriter {
    pub fn new(partitioner: &Partitioner, types: &[DataType], context: &OperatorContext) -> Self {
        Self {
            partitioner: partitioner.clone(),
            types: types.to_vec(),
            pending: types.iter().map(PendingColumn::new).collect(),
            pending_parts: Vec::new(),
            runs: Vec::new(),
            run_bytes: 0,
            spilled: Vec::new(),
            file: SpillFile::new(context),
            reservation: context.reservation(),
            context: context.clone(),
        }
    }

    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        self.pending_parts.extend(self.partitioner.parts_of(batch));
        for (pending, column) in self.pending.iter_mut().zip(&batch.columns) {
            pending.append(column);
        }
        let pending_bytes: usize = self.pending.iter().map(PendingColumn::memory_bytes).sum();
        let run_rows = (RUN_ROWS_PER_PART * self.partitioner.parts).max(8 * BATCH_ROWS);
        if self.pending_parts.len() >= run_rows
            || pending_bytes > self.context.memory_per_thread() / 6
        {
            self.end_run(pending_bytes)?;
        }
        Ok(())
    }

    /// Sorts the pending rows into a run, and spills unless there is room for it and for `headroom`
    /// more.
    fn end_run(&mut self, headroom: usize) -> Result<()> {
        if self.pending_parts.is_empty() {
            return Ok(());
        }
        let (order, starts) = counting_sort(&self.pending_parts, self.partitioner.parts);
        self.pending_parts.clear();
        let sorted =
            |(pending, data_type): (&mut PendingColumn, _)| pending.take(data_type).gather(&order);
        let rows =
            Batch::new(self.pending.iter_mut().zip(&self.types).map(sorted).collect(), order.len());
        self.run_bytes += rows.held_bytes();
        self.runs.push(PartitionedRun { rows, starts });
        let bytes = self.run_bytes + headroom;
        // Once all rows are bound for the disk, holding more than makes good blocks only costs page
        // faults.
        let makes_ample_blocks = !self.spilled.is_empty()
            && self.run_bytes >= AMPLE_BLOCK_BYTES * self.partitioner.parts;
        if makes_ample_blocks
            || bytes > self.context.memory_per_piece()
            || !self.context.may_hold(&mut self.reservation, bytes)
        {
            self.spill()?;
        }
        Ok(())
    }

    /// Writes all the runs to disk, part by part, and frees them.
    fn spill(&mut self) -> Result<()> {
        self.spilled.resize(self.partitioner.parts, Vec::new());
        for (part, blocks) in self.spilled.iter_mut().enumerate() {
            self.context.check_cancel()?;
            let mut runs = self.runs.iter();
            while let Some(batch) = read_runs(&mut runs, part, &self.types, 4 * BATCH_ROWS) {
                blocks.push(self.file.write(&batch)?);
            }
        }
        self.runs.clear();
        self.run_bytes = 0;
        self.reservation.resize(0);
        Ok(())
    }

    /// A writer that has spilled spills the rest too: the memory is of more use to whoever reads
    /// the parts.
    fn end(mut self) -> Result<Self> {
        self.end_run(0)?;
        if !self.spilled.is_empty() {
            self.spill()?;
        }
        self.pending = Vec::new();
        self.pending_parts = Vec::new();
        Ok(self)
    }
}

/// The row numbers in the order of their parts, and where each of the `count` parts starts.
fn counting_sort(parts: &[u32], count: usize) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0u32; count + 1];
    for &part in parts.iter() {
        starts[part as usize + 1] += 1;
    }
    for part in 0..count {
        starts[part + 1] += starts[part];
    }
    let mut order = vec![0; parts.len()];
    let mut next = starts.clone();
    for (row, &part) in parts.iter().enumerate() {
        let place = &mut next[part as usize];
        order[*place as usize] = row as u32;
        *place += 1;
    }
    (order, starts)
}

/// Joins up a part's stretches of the next runs, until they make `enough` rows.
fn read_runs<'a>(
    runs: &mut impl Iterator<Item = &'a PartitionedRun>,
    part: usize,
    types: &[DataType],
    enough: usize,
) -> Option<Batch> {
    let mut stretches = Vec::new();
    let mut rows = 0;
    while rows < enough
        && let Some(run) = runs.next()
    {
        let start = run.starts[part] as usize;
        let end = run.starts[part + 1] as usize;
        if start < end {
            stretches.push(run.rows.slice(start, end - start));
        }
        rows += end - start;
    }
    if stretches.len() > 1 { Some(Batch::splice(types, &stretches)) } else { stretches.pop() }
}

/// How much of one writer's rows a cursor has read.
struct ReadPosition {
    writer: usize,
    runs_read: usize,
    blocks_read: usize,
}

/// A finished shuffle. Each part can be read any number of times.
pub struct Shuffled {
    writers: Vec<ShuffleWriter>,
}

impl Shuffled {
    /// Shuffles all of a source, on all threads.
    pub fn of(
        input: &dyn Source,
        by: &Partitioner,
        types: &[DataType],
        context: &OperatorContext,
    ) -> Result<Arc<Self>> {
        let writers = drain(
            context,
            input,
            || ShuffleWriter::new(by, types, context),
            |to, _, batch| to.push(&batch),
        )?;
        Self::combine(writers, context)
    }

    /// Shuffles one cursor, on this thread.
    pub fn of_cursor(
        input: Cursor,
        by: &Partitioner,
        types: &[DataType],
        context: &OperatorContext,
    ) -> Result<Arc<Self>> {
        let mut writer = ShuffleWriter::new(by, types, context);
        for batch in input {
            context.check_cancel()?;
            writer.push(&batch?)?;
        }
        Self::finish(vec![writer])
    }

    /// Ends a shuffle that has one writer or more, on this thread.
    pub fn finish(writers: Vec<ShuffleWriter>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            writers: writers.into_iter().map(ShuffleWriter::end).collect::<Result<_>>()?,
        }))
    }

    /// Ends a shuffle that has one writer or more, on all threads.
    pub fn combine(writers: Vec<ShuffleWriter>, context: &OperatorContext) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { writers: map_in_parallel(context, writers, ShuffleWriter::end)? }))
    }

    pub fn parts(&self) -> usize {
        self.writers[0].partitioner.parts
    }

    pub fn rows(&self, part: usize) -> usize {
        let in_runs = self.writers.iter().flat_map(|writer| &writer.runs);
        let in_runs = in_runs.map(|run| (run.starts[part + 1] - run.starts[part]) as usize);
        in_runs.chain(self.blocks(part).map(SpilledBlock::rows)).sum()
    }

    fn blocks(&self, part: usize) -> impl Iterator<Item = &SpilledBlock> {
        self.writers.iter().flat_map(move |writer| writer.spilled.get(part).into_iter().flatten())
    }

    /// The writers take turns, so that rows come in roughly the order of the input, and keep any
    /// clustering.
    pub fn read(self: &Arc<Self>, part: usize) -> Cursor {
        let shuffled = self.clone();
        let mut turns: VecDeque<_> = (0..self.writers.len())
            .map(|writer| ReadPosition { writer, runs_read: 0, blocks_read: 0 })
            .collect();
        let joined_up = cursor_from(move || {
            // A writer goes to the back of the queue after each batch, until it has no more.
            while let Some(mut turn) = turns.pop_front() {
                let ShuffleWriter { runs, types, spilled, .. } = &shuffled.writers[turn.writer];
                let mut unread = runs[turn.runs_read..].iter();
                let batch = read_runs(&mut unread, part, types, BATCH_ROWS * 3 / 4);
                turn.runs_read = runs.len() - unread.len();
                if batch.is_some() {
                    turns.push_back(turn);
                    return Ok(batch);
                }
                if let Some(block) =
                    spilled.get(part).and_then(|blocks| blocks.get(turn.blocks_read))
                {
                    turn.blocks_read += 1;
                    turns.push_back(turn);
                    return block.read().map(Some);
                }
            }
            Ok(None)
        });
        flat_map_cursor(joined_up, |batch| Ok(cursor_over(batch)))
    }

    pub fn into_source(self: Arc<Self>) -> SourceRef {
        source_from(self.parts(), move |part| Ok(self.read(part)))
    }
}

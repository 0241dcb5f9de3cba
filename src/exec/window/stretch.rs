//! Cuts sorted rows into stretches of whole partitions.
//!
//! A stretch is one block when partitions are small, so that many are computed at once. A large
//! partition is many blocks, and those that the budget refuses are on disk. Rows are numbered from
//! the start of their stretch.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};

use super::marks::{Marks, changes, differs};
use super::spec::WindowSpec;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::OperatorContext;
use crate::exec::sort::concat_pieces;
use crate::exec::source::Cursor;
use crate::exec::spill::SpillFile;
use crate::exec::store::StoredBatch;
use crate::types::{BATCH_ROWS, Batch, Column, DataType};

/// The spilled blocks that stay in memory after being read: the current one, and those at the ends
/// of a few frames.
const CACHED_BLOCKS: usize = 8;

/// One or more whole partitions, in order.
pub struct Stretch {
    pub spec: Arc<WindowSpec>,
    blocks: Vec<StoredBatch>,
    /// The first row of each block, and then the number of rows.
    starts: Vec<usize>,
    /// The first row of each partition.
    pub partitions: Marks,
    /// The first row of each group of peers: rows of a partition whose sort keys are equal.
    pub peers: Marks,
    /// The spilled blocks that were read last, by number, the most recent first.
    cache: RefCell<VecDeque<(usize, Batch)>>,
    _reservation: Reservation,
}

impl Stretch {
    pub fn rows(&self) -> usize {
        self.starts[self.blocks.len()]
    }

    pub fn blocks(&self) -> usize {
        self.blocks.len()
    }

    /// `block` may be the number of blocks.
    pub fn start_of(&self, block: usize) -> usize {
        self.starts[block]
    }

    pub fn rows_of(&self, block: usize) -> Range<usize> {
        self.starts[block]..self.starts[block + 1]
    }

    /// `row` may be the number of rows.
    pub fn block_of(&self, row: usize) -> usize {
        self.starts.partition_point(|&start| start <= row) - 1
    }

    pub fn read(&self, block: usize) -> Result<Batch> {
        let spilled = match &self.blocks[block] {
            StoredBatch::InMemory(batch) => return Ok(batch.clone()),
            StoredBatch::Spilled(spilled) => spilled,
        };
        let mut cache = self.cache.borrow_mut();
        let cached =
            cache.iter().position(|(cached, _)| *cached == block).and_then(|at| cache.remove(at));
        let batch = cached.map_or_else(|| spilled.read(), |(_, batch)| Ok(batch))?;
        cache.truncate(CACHED_BLOCKS - 1);
        cache.push_front((block, batch.clone()));
        Ok(batch)
    }

    /// A column's values at ascending rows, and NULL where there is no row.
    pub fn gather(&self, position: usize, rows: &[Option<usize>]) -> Result<Column> {
        let data_type = &self.spec.types[position];
        let mut pieces = Vec::new();
        let mut rest = rows;
        // The rows ascend, so each turn takes all that fall in one block. A missing row picks the
        // block's first, and is masked as NULL at the end.
        while let Some(&row) = rest.iter().flatten().next() {
            let block = self.block_of(row);
            let within = self.rows_of(block);
            let local = rest.iter().map(|row| row.map_or(0, |row| row.wrapping_sub(within.start)));
            let local: Vec<_> =
                local.take_while(|&row| row < within.len()).map(|row| row as u32).collect();
            pieces.push(self.read(block)?.columns[position].gather(&local));
            rest = &rest[local.len()..];
        }
        if pieces.is_empty() {
            return Ok(Column::all_null(data_type, rows.len()));
        }
        let found =
            NullBuffer::new(BooleanBuffer::collect_bool(rows.len(), |at| rows[at].is_some()));
        Ok(concat_pieces(data_type, &pieces).with_more_nulls(Some(&found)))
    }

    /// The rows in which a column is not NULL.
    pub fn not_null(&self, position: usize) -> Result<Marks> {
        let mut bits = BooleanBufferBuilder::new(self.rows());
        for block in 0..self.blocks() {
            match self.read(block)?.columns[position].nulls() {
                Some(nulls) => bits.append_buffer(nulls.inner()),
                None => bits.append_n(self.rows_of(block).len(), true),
            }
        }
        Ok(Marks::new(bits.finish()))
    }
}

/// Reads sorted rows as one stretch after another.
pub struct Stretches {
    input: Option<Cursor>,
    spec: Arc<WindowSpec>,
    context: OperatorContext,
    file: SpillFile,
    /// The batch that holds the last row read.
    previous: Option<Batch>,
    open: OpenStretch,
}

/// A stretch whose last partition may not have ended yet.
struct OpenStretch {
    blocks: Vec<StoredBatch>,
    starts: Vec<usize>,
    /// Rows that are too few to be a block.
    pending: Vec<Batch>,
    partitions: BooleanBufferBuilder,
    peers: BooleanBufferBuilder,
    reservation: Reservation,
}

/// A batch, with a bit for each row that starts a partition, and for each that starts a peer group.
struct MarkedBatch {
    batch: Batch,
    partitions: BooleanBuffer,
    peers: BooleanBuffer,
}

impl OpenStretch {
    fn new(context: &OperatorContext) -> Self {
        let partitions = BooleanBufferBuilder::new(0);
        let peers = BooleanBufferBuilder::new(0);
        Self {
            blocks: Vec::new(),
            starts: vec![0],
            pending: Vec::new(),
            partitions,
            peers,
            reservation: context.reservation(),
        }
    }

    fn add(&mut self, marked: &MarkedBatch, rows: Range<usize>) {
        let MarkedBatch { batch, partitions, peers } = marked;
        if !rows.is_empty() {
            self.pending.push(batch.slice(rows.start, rows.len()));
        }
        self.partitions.append_buffer(&partitions.slice(rows.start, rows.len()));
        self.peers.append_buffer(&peers.slice(rows.start, rows.len()));
    }

    fn take_pending(&mut self, spec: &WindowSpec) -> Batch {
        self.starts.push(self.partitions.len());
        concat_batches(&spec.types, &std::mem::take(&mut self.pending))
    }
}

impl Stretches {
    pub fn new(input: Cursor, spec: Arc<WindowSpec>, context: &OperatorContext) -> Self {
        let file = SpillFile::new(context);
        let open = OpenStretch::new(context);
        Self { input: Some(input), spec, context: context.clone(), file, previous: None, open }
    }

    pub fn next(&mut self) -> Result<Option<Stretch>> {
        while let Some(batch) = self.input.as_mut().and_then(Iterator::next).transpose()? {
            self.context.check_cancel()?;
            let partitions = self.key_changes(&batch, self.spec.partition_keys.iter().copied());
            let peers = &partitions
                | &self.key_changes(&batch, self.spec.order_keys.iter().map(|key| key.position));
            let last_start = partitions.set_indices().last();
            let rows = batch.rows;
            self.previous = Some(batch.clone());
            let marked = MarkedBatch { batch, partitions, peers };
            // The rows before the batch's last partition complete the open stretch. That partition
            // may go on in the next batch, so it begins a new one.
            self.open.add(&marked, 0..last_start.unwrap_or(rows));
            if let Some(start) = last_start {
                let closed = self.close();
                self.open.add(&marked, start..rows);
                if closed.is_some() {
                    return Ok(closed);
                }
            }
            let pending_rows =
                self.open.partitions.len() - self.open.starts[self.open.blocks.len()];
            let pending_bytes = || self.open.pending.iter().map(Batch::flat_bytes).sum::<usize>();
            if pending_rows >= BATCH_ROWS / 2 || pending_bytes() > self.context.batch_bytes() {
                self.store_block()?;
            }
        }
        self.input = None;
        Ok(self.close())
    }

    /// The rows whose keys differ from those of the row before. The very first row's do.
    fn key_changes(
        &self,
        batch: &Batch,
        keys: impl Iterator<Item = usize> + Clone,
    ) -> BooleanBuffer {
        let differs_from = |previous: &Batch| {
            keys.clone().any(|key| {
                differs(&previous.columns[key], previous.rows - 1, &batch.columns[key], 0)
            })
        };
        let mut bits = BooleanBufferBuilder::new(batch.rows);
        bits.append(self.previous.as_ref().is_none_or(differs_from));
        match keys.map(|key| changes(&batch.columns[key])).reduce(|a, b| &a | &b) {
            Some(changes) => bits.append_buffer(&changes),
            None => bits.append_n(batch.rows - 1, false),
        }
        bits.finish()
    }

    /// Makes a block of the pending rows.
    fn store_block(&mut self) -> Result<()> {
        let open = &mut self.open;
        let batch = open.take_pending(&self.spec);
        let bytes = open.reservation.bytes() + batch.flat_bytes() + batch.rows;
        // Once one block is on disk, the rest follow it: they would keep alive the memory of those
        // in between.
        let spilling = matches!(open.blocks.last(), Some(StoredBatch::Spilled(_)));
        let stays = !spilling && self.context.may_hold(&mut open.reservation, bytes);
        open.blocks.push(if stays {
            StoredBatch::InMemory(batch)
        } else {
            StoredBatch::Spilled(self.file.write(&batch)?)
        });
        Ok(())
    }

    /// Ends the open stretch, and returns it unless it is empty.
    fn close(&mut self) -> Option<Stretch> {
        let mut open = std::mem::replace(&mut self.open, OpenStretch::new(&self.context));
        if !open.pending.is_empty() {
            let batch = open.take_pending(&self.spec);
            open.blocks.push(StoredBatch::InMemory(batch));
        }
        (!open.blocks.is_empty()).then(|| Stretch {
            spec: self.spec.clone(),
            blocks: open.blocks,
            starts: open.starts,
            partitions: Marks::new(open.partitions.finish()),
            peers: Marks::new(open.peers.finish()),
            cache: RefCell::default(),
            _reservation: open.reservation,
        })
    }
}

fn concat_batches(types: &[DataType], batches: &[Batch]) -> Batch {
    let pieces =
        |index: usize| batches.iter().map(|batch| batch.columns[index].clone()).collect::<Vec<_>>();
    let columns =
        types.iter().enumerate().map(|(index, data_type)| concat_pieces(data_type, &pieces(index)));
    Batch::new(columns.collect(), batches.iter().map(|batch| batch.rows).sum())
}

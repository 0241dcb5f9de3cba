//! Cuts sorted rows into stretches of whole partitions.
//!
//! A stretch is one block when partitions are small, so that many are computed at once. A large partition is many
//! blocks, and those that the budget refuses are on disk. Rows are numbered from the start of their stretch.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};

use super::marks::{Marks, changes, differs};
use super::spec::Plan;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::Context;
use crate::exec::sort::join;
use crate::exec::source::Cursor;
use crate::exec::spill::{SpillFile, SpilledBlock};
use crate::types::{BATCH_ROWS, Batch, Column, DataType};

/// The spilled blocks that stay in memory after being read: the current one, and those at the ends of a few frames.
const CACHED_BLOCKS: usize = 8;

enum Block {
    InMemory(Batch),
    Spilled(SpilledBlock),
}

pub struct Stretch {
    pub plan: Arc<Plan>,
    blocks: Vec<Block>,
    /// The first row of each block, and then the number of rows.
    starts: Vec<usize>,
    /// The first row of each partition.
    pub partitions: Marks,
    /// The first row of each group of peers: rows of a partition whose sort keys are equal.
    pub peers: Marks,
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
            Block::InMemory(batch) => return Ok(batch.clone()),
            Block::Spilled(spilled) => spilled,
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
        let (data_type, mut pieces, mut rest) = (&self.plan.types[position], Vec::new(), rows);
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
        Ok(join(data_type, &pieces).with_more_nulls(Some(&found)))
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

pub struct Stretches {
    input: Option<Cursor>,
    plan: Arc<Plan>,
    context: Context,
    file: SpillFile,
    /// The batch that holds the last row read.
    previous: Option<Batch>,
    open: OpenStretch,
}

struct OpenStretch {
    blocks: Vec<Block>,
    starts: Vec<usize>,
    /// Rows that are too few to be a block.
    loose: Vec<Batch>,
    partitions: BooleanBufferBuilder,
    peers: BooleanBufferBuilder,
    reservation: Reservation,
}

impl OpenStretch {
    fn new(context: &Context) -> Self {
        let (partitions, peers) = (BooleanBufferBuilder::new(0), BooleanBufferBuilder::new(0));
        Self {
            blocks: Vec::new(),
            starts: vec![0],
            loose: Vec::new(),
            partitions,
            peers,
            reservation: context.reservation(),
        }
    }

    fn add(
        &mut self,
        (batch, partitions, peers): &(Batch, BooleanBuffer, BooleanBuffer),
        rows: Range<usize>,
    ) {
        self.loose.extend((!rows.is_empty()).then(|| batch.slice(rows.start, rows.len())));
        self.partitions.append_buffer(&partitions.slice(rows.start, rows.len()));
        self.peers.append_buffer(&peers.slice(rows.start, rows.len()));
    }

    fn take_loose(&mut self, plan: &Plan) -> Batch {
        self.starts.push(self.partitions.len());
        join_batches(&plan.types, &std::mem::take(&mut self.loose))
    }
}

impl Stretches {
    pub fn new(input: Cursor, plan: Arc<Plan>, context: &Context) -> Self {
        let (file, open) = (SpillFile::new(context), OpenStretch::new(context));
        Self { input: Some(input), plan, context: context.clone(), file, previous: None, open }
    }

    pub fn next(&mut self) -> Result<Option<Stretch>> {
        while let Some(batch) = self.input.as_mut().and_then(Iterator::next).transpose()? {
            self.context.check_cancel()?;
            let partitions = self.key_changes(&batch, self.plan.partition_keys.iter().copied());
            let peers = &partitions
                | &self.key_changes(&batch, self.plan.order_keys.iter().map(|key| key.position));
            let last_start = partitions.set_indices().last();
            let rows = batch.rows;
            self.previous = Some(batch.clone());
            let marked = (batch, partitions, peers);
            self.open.add(&marked, 0..last_start.unwrap_or(rows));
            if let Some(start) = last_start {
                let closed = self.close();
                self.open.add(&marked, start..rows);
                if closed.is_some() {
                    return Ok(closed);
                }
            }
            if self.open.partitions.len() - self.open.starts[self.open.blocks.len()]
                >= BATCH_ROWS / 2
            {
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

    fn store_block(&mut self) -> Result<()> {
        let open = &mut self.open;
        let batch = open.take_loose(&self.plan);
        let bytes = open.reservation.bytes() + batch.flat_bytes() + batch.rows;
        // Once one block is on disk, the rest follow it: they would keep alive the memory of those in between.
        let spilling = matches!(open.blocks.last(), Some(Block::Spilled(_)));
        let stays = !spilling && self.context.may_hold(&mut open.reservation, bytes);
        open.blocks.push(if stays {
            Block::InMemory(batch)
        } else {
            Block::Spilled(self.file.write(&batch)?)
        });
        Ok(())
    }

    fn close(&mut self) -> Option<Stretch> {
        let mut open = std::mem::replace(&mut self.open, OpenStretch::new(&self.context));
        if !open.loose.is_empty() {
            let batch = open.take_loose(&self.plan);
            open.blocks.push(Block::InMemory(batch));
        }
        (!open.blocks.is_empty()).then(|| Stretch {
            plan: self.plan.clone(),
            blocks: open.blocks,
            starts: open.starts,
            partitions: Marks::new(open.partitions.finish()),
            peers: Marks::new(open.peers.finish()),
            cache: RefCell::default(),
            _reservation: open.reservation,
        })
    }
}

fn join_batches(types: &[DataType], batches: &[Batch]) -> Batch {
    let pieces =
        |index: usize| batches.iter().map(|batch| batch.columns[index].clone()).collect::<Vec<_>>();
    let columns =
        types.iter().enumerate().map(|(index, data_type)| join(data_type, &pieces(index)));
    Batch::new(columns.collect(), batches.iter().map(|batch| batch.rows).sum())
}

//! Keeps batches to be read again: in memory while the budget allows, and then on disk.

use std::sync::Arc;

use super::OperatorContext;
use super::source::Cursor;
use super::spill::{SpillFile, SpilledBlock};
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::types::Batch;

/// Batches in memory, and the reservation that pays for them.
pub struct BatchBuffer {
    pub batches: Vec<Batch>,
    pub rows: usize,
    pub bytes: usize,
    pub reservation: Reservation,
}

impl BatchBuffer {
    pub fn new(context: &OperatorContext) -> Self {
        Self { batches: Vec::new(), rows: 0, bytes: 0, reservation: context.reservation() }
    }

    /// Adds a batch. It is for the caller to grow the reservation.
    pub fn push(&mut self, batch: Batch) {
        let batch = batch.compacted();
        self.rows += batch.rows;
        self.bytes += batch.held_bytes();
        self.batches.push(batch);
    }

    /// The batches, which stay paid for until the cursor is dropped.
    pub fn into_cursor(self) -> Cursor {
        with_reservation(Box::new(self.batches.into_iter().map(Ok)), self.reservation)
    }

    /// Hands over the batches and gives up the reservation.
    pub fn take(&mut self) -> Vec<Batch> {
        self.rows = 0;
        self.bytes = 0;
        self.reservation.resize(0);
        std::mem::take(&mut self.batches)
    }
}

/// The same cursor, which now keeps the reservation until it is dropped.
pub fn with_reservation(cursor: Cursor, reservation: Reservation) -> Cursor {
    Box::new(cursor.inspect(move |_| {
        let _kept = &reservation;
    }))
}

/// A batch that can be read any number of times.
#[derive(Clone)]
pub enum StoredBatch {
    InMemory(Batch),
    Spilled(SpilledBlock),
}

impl StoredBatch {
    pub fn read(&self) -> Result<Batch> {
        match self {
            Self::InMemory(batch) => Ok(batch.clone()),
            Self::Spilled(block) => block.read(),
        }
    }
}

/// Batches in the order of their arrival.
pub struct RowStore {
    pub blocks: Vec<StoredBatch>,
    reservation: Reservation,
    file: SpillFile,
    context: OperatorContext,
}

impl RowStore {
    pub fn new(context: &OperatorContext) -> Self {
        let reservation = context.reservation();
        let file = SpillFile::new(context);
        Self { blocks: Vec::new(), reservation, file, context: context.clone() }
    }

    pub fn collect(batches: Cursor, context: &OperatorContext) -> Result<Arc<Self>> {
        let mut store = Self::new(context);
        for batch in batches {
            context.check_cancel()?;
            store.push(batch?)?;
        }
        Ok(Arc::new(store))
    }

    pub fn push(&mut self, batch: Batch) -> Result<()> {
        let batch = batch.compacted();
        let bytes = self.reservation.bytes() + batch.held_bytes();
        let fits = bytes <= self.context.memory_per_piece()
            && self.context.may_hold(&mut self.reservation, bytes);
        self.blocks.push(if fits {
            StoredBatch::InMemory(batch)
        } else {
            StoredBatch::Spilled(self.file.write(&batch)?)
        });
        Ok(())
    }

    pub fn has_spilled(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block, StoredBatch::Spilled(_)))
    }

    /// A cursor over all the batches. There may be any number of them.
    pub fn read(self: &Arc<Self>) -> Cursor {
        let store = self.clone();
        Box::new((0..store.blocks.len()).map(move |index| store.blocks[index].read()))
    }
}

//! The rows that a recursive UNION has given so far.
//!
//! They are divided by their hash, so that threads can work on a part each, and so that a part that
//! has no room in memory can be read back by itself.
//!
//! Invariant: a part's rows are all in its table or, if it has none, all on disk.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::error::{Result, error};
use crate::base::memory::Reservation;
use crate::exec::OperatorContext;
use crate::exec::adapters::source_of;
use crate::exec::aggregate::GroupTable;
use crate::exec::shuffle::{Partitioner, Shuffled};
use crate::exec::source::{Cursor, SourceRef};
use crate::exec::spill::{SpillFile, SpilledBlock};
use crate::exec::store::RowStore;
use crate::types::{Batch, DataType};

const PARTS: usize = 64;

pub struct SeenRows {
    types: Vec<DataType>,
    parts: Vec<Mutex<SeenPart>>,
    file: SpillFile,
    context: OperatorContext,
}

struct SeenPart {
    table: Option<GroupTable>,
    /// The table's first rows, in its order.
    spilled: Vec<SpilledBlock>,
    reservation: Reservation,
}

impl SeenRows {
    pub fn new(types: &[DataType], context: &OperatorContext) -> Arc<Self> {
        let empty = |_| {
            SeenPart { table: None, spilled: Vec::new(), reservation: context.reservation() }.into()
        };
        Arc::new(Self {
            types: types.to_vec(),
            parts: (0..PARTS).map(empty).collect(),
            file: SpillFile::new(context),
            context: context.clone(),
        })
    }

    /// One of each of the rows that have not been seen. They count as seen once they have been read.
    pub fn new_among(self: &Arc<Self>, rows: SourceRef) -> Result<SourceRef> {
        let by_hash = Partitioner::by_hash((0..self.types.len()).collect(), PARTS, 0);
        let shuffled = Shuffled::of(&*rows, &by_hash, &self.types, &self.context)?;
        let filled = (0..PARTS).filter(|&part| shuffled.rows(part) > 0).collect();
        let seen = self.clone();
        Ok(source_of(filled, move |part| {
            seen.add(&mut seen.parts[part].lock(), shuffled.read(part))
        }))
    }

    /// Adds rows to their part, and returns those that are new.
    fn add(&self, part: &mut SeenPart, rows: Cursor) -> Result<Cursor> {
        let mut table = part.table.take().map_or_else(|| self.read_back(part), Ok)?;
        let mut new = RowStore::new(&self.context);
        for batch in rows {
            self.context.check_cancel()?;
            let batch = batch?;
            let new_rows = add_rows(&mut table, &batch);
            if !new_rows.is_empty() {
                new.push(batch.select(&new_rows))?;
            }
            if table.memory_bytes() > self.context.memory_per_piece() {
                let error =
                    error!(OutOfMemory, "the rows of a recursive UNION outgrow memory_limit");
                return Err(error.with_hint("raise memory_limit, or write UNION ALL"));
            }
        }
        if self.context.may_hold(&mut part.reservation, table.memory_bytes()) {
            part.table = Some(table);
        } else {
            self.spill(part, table)?;
        }
        Ok(Arc::new(new).read())
    }

    fn read_back(&self, part: &SeenPart) -> Result<GroupTable> {
        let mut table = GroupTable::new(&self.types, 0);
        for block in &part.spilled {
            self.context.check_cancel()?;
            table.assign(&block.read()?);
        }
        Ok(table)
    }

    /// Writes those of the table's rows that are not on disk yet.
    fn spill(&self, part: &mut SeenPart, table: GroupTable) -> Result<()> {
        let written: usize = part.spilled.iter().map(SpilledBlock::rows).sum();
        let rows = table.len();
        for batch in
            Batch::new(table.into_keys(), rows).slice(written, rows - written).into_slices()
        {
            part.spilled.push(self.file.write(&batch)?);
        }
        part.reservation.resize(0);
        Ok(())
    }
}

/// Returns the first row of each value that the table lacked.
fn add_rows(table: &mut GroupTable, batch: &Batch) -> Vec<u32> {
    let known = table.len();
    let groups = table.assign(batch);
    let mut is_unmet = vec![true; table.len() - known];
    let mut is_new = |group: u32| {
        (group as usize).checked_sub(known).is_some_and(|new| std::mem::take(&mut is_unmet[new]))
    };
    (0..).zip(groups).filter(|&(_, group)| is_new(group)).map(|(row, _)| row).collect()
}

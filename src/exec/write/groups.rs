//! Cuts rows that are in their final order into row groups.
//!
//! Invariants:
//! - Rows keep their order, and a group has rows of one partition.
//! - A large bucket has groups of its own, so that reading it touches nothing else. Small buckets
//!   share one.
//! - A full group is cut only while half a group more is at hand, so that the last of a stretch is
//!   never tiny.

use std::collections::VecDeque;

use crate::storage::columnar::{GROUP_ROWS, Stretch};
use crate::types::{BATCH_ROWS, Batch, Column, DataType};

/// A bucket with this many rows is large.
const OWN_GROUP_ROWS: usize = 2 * BATCH_ROWS;

/// Where rows belong: a partition, by its number in this write, and a bucket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BucketSlot {
    pub partition: usize,
    pub bucket: u32,
}

/// Where a row is in the input. These sort in the input's order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputPosition {
    pub part: usize,
    /// The row's number in that part.
    pub row: u64,
}

/// Consecutive rows of one slot.
pub struct SlotRows {
    pub slot: BucketSlot,
    /// The position of the first row.
    pub position: InputPosition,
    pub batch: Batch,
    bytes: usize,
}

impl SlotRows {
    pub fn new(slot: BucketSlot, position: InputPosition, batch: Batch) -> Self {
        Self { slot, position, bytes: batch.flat_bytes(), batch }
    }

    /// Keeps the first `rows` rows and returns the others.
    fn split_off(&mut self, rows: usize) -> Self {
        let position = InputPosition { row: self.position.row + rows as u64, ..self.position };
        let rest = Self::new(self.slot, position, self.batch.slice(rows, self.batch.rows - rows));
        *self = Self::new(self.slot, self.position, self.batch.slice(0, rows));
        rest
    }
}

/// A row group that is yet to be encoded. It is not empty.
pub struct PendingGroup {
    pieces: Vec<SlotRows>,
}

impl PendingGroup {
    pub fn partition(&self) -> usize {
        self.pieces[0].slot.partition
    }

    /// The position of the first row.
    pub fn position(&self) -> InputPosition {
        self.pieces[0].position
    }

    /// The group's buckets, in order, each with its number of rows.
    pub fn stretches(&self) -> Vec<Stretch> {
        let stretch = |pieces: &[SlotRows]| {
            (pieces[0].slot.bucket, pieces.iter().map(|piece| piece.batch.rows).sum())
        };
        self.pieces.chunk_by(|a, b| a.slot == b.slot).map(stretch).collect()
    }

    /// A flat copy of one column.
    pub fn column(&self, position: usize, data_type: &DataType) -> Column {
        Column::concat(data_type, self.pieces.iter().map(|piece| &piece.batch.columns[position]))
    }
}

/// Holds rows until they make a row group.
pub struct GroupCutter {
    /// Wide rows make groups of about this size, and so of fewer rows.
    group_bytes: usize,
    pieces: VecDeque<SlotRows>,
    rows: usize,
    bytes: usize,
    /// The last slot seen, and its rows so far, those already cut included.
    slot: BucketSlot,
    slot_rows: usize,
}

impl GroupCutter {
    pub fn new(group_bytes: usize) -> Self {
        Self {
            group_bytes,
            pieces: VecDeque::new(),
            rows: 0,
            bytes: 0,
            slot: BucketSlot::default(),
            slot_rows: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether what is held would make less than half a group.
    pub fn holds_little(&self) -> bool {
        self.rows < GROUP_ROWS / 2 && self.bytes < self.group_bytes / 2
    }

    pub fn into_pieces(self) -> Vec<SlotRows> {
        self.pieces.into()
    }

    /// Adds rows, and any groups that they complete to `groups`.
    pub fn push(&mut self, mut piece: SlotRows, groups: &mut Vec<PendingGroup>) {
        if piece.bytes > self.group_bytes && piece.batch.rows > 1 {
            let rest = piece.split_off(piece.batch.rows / 2);
            self.push(piece, groups);
            self.push(rest, groups);
            // A slice left waiting would keep the whole of so large a batch in memory.
            return self.flush(groups);
        }
        if piece.slot != self.slot {
            // A group goes on into the next bucket only within a partition, after a small bucket,
            // and while it is less than half full.
            if piece.slot.partition != self.slot.partition
                || self.slot_rows >= OWN_GROUP_ROWS
                || !self.holds_little()
            {
                self.flush(groups);
            }
            self.slot = piece.slot;
            self.slot_rows = 0;
        }
        self.slot_rows += piece.batch.rows;
        self.rows += piece.batch.rows;
        self.bytes += piece.bytes;
        self.pieces.push_back(piece);
        // This bucket has turned out to be large, so the small ones before it are cut off.
        while self.slot_rows >= OWN_GROUP_ROWS && self.rows > self.slot_rows {
            groups.push(self.cut(self.rows - self.slot_rows));
        }
        while self.rows >= GROUP_ROWS * 3 / 2 || self.bytes >= self.group_bytes * 3 / 2 {
            groups.push(self.cut(GROUP_ROWS));
        }
    }

    /// Cuts all that is held.
    pub fn flush(&mut self, groups: &mut Vec<PendingGroup>) {
        while self.rows > 0 {
            let even_share = self.rows.div_ceil(self.rows.div_ceil(GROUP_ROWS));
            groups.push(self.cut(even_share.next_multiple_of(BATCH_ROWS)));
        }
    }

    /// The first `limit` rows, or fewer if they are wide.
    fn cut(&mut self, limit: usize) -> PendingGroup {
        let mut pieces = Vec::new();
        let mut room = limit.min(GROUP_ROWS);
        let mut bytes = 0;
        while room > 0
            && bytes < self.group_bytes
            && let Some(mut piece) = self.pieces.pop_front()
        {
            self.rows -= piece.batch.rows;
            self.bytes -= piece.bytes;
            if piece.batch.rows > room {
                let rest = piece.split_off(room);
                self.rows += rest.batch.rows;
                self.bytes += rest.bytes;
                self.pieces.push_front(rest);
            }
            room -= piece.batch.rows;
            bytes += piece.bytes;
            pieces.push(piece);
        }
        PendingGroup { pieces }
    }
}

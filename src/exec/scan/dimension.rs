//! Looks up one column of a view's dimension for the rows that link to it.
//!
//! A chunk's values are picked from their encoded form until that has cost about as much as
//! decoding all of them. Then it is decoded and cached, and the chunks used least recently make
//! room. So a dimension that is larger than the cache costs no more than picking would, and a few
//! survivors never pay for a whole chunk.

use std::sync::Arc;

use crate::base::error::{Result, bail, error};
use crate::base::memory::Reservation;
use crate::catalog::{Partition, Table};
use crate::exec::OperatorContext;
use crate::storage::ExtentReader;
use crate::storage::columnar::{RunColumn, RunIndex, SelectedRows};
use crate::types::{Column, ColumnData, DataType, StringView};

/// Picking one value costs about as much as decoding this many in a row.
const PICK_COST: usize = 8;

/// Opening a chunk costs about as much as picking this many values.
const OPEN_COST: usize = 64;

/// One thread's access to the column. It is handed from cursor to cursor.
pub struct DimensionLookup {
    index: Arc<RunIndex>,
    stored: Arc<RunColumn>,
    reader: ExtentReader,
    chunks: Vec<CachedChunk>,
    /// Takes the place of the chunks once all of them are in the cache together.
    whole: Option<Arc<Column>>,
    /// Counts the uses of chunks, to tell which was used least recently.
    clock: u64,
    limit_bytes: usize,
    reservation: Reservation,
}

#[derive(Clone, Default)]
struct CachedChunk {
    /// The values and their size in bytes, while the chunk is in the cache.
    decoded: Option<(Column, usize)>,
    /// The values picked since it was last decoded.
    picked: usize,
    last_used: u64,
}

impl DimensionLookup {
    /// `None` if the dimension has no rows.
    pub fn new(
        copy: &Table,
        partition: &Partition,
        column: u32,
        data_type: &DataType,
        limit_bytes: usize,
        context: &OperatorContext,
    ) -> Result<Option<Self>> {
        let Some(run) = partition.runs.first() else { return Ok(None) };
        let reader = context.execution.snapshot.reader(copy);
        let index = RunIndex::of(run, &reader)?;
        let stored = index.column(column, &reader)?.filter(|stored| stored.data_type == *data_type);
        let stored =
            stored.ok_or_else(|| error!(Corrupt, "a dimension lacks one of its columns"))?;
        let chunks = vec![CachedChunk::default(); index.groups()];
        let reservation = context.reservation();
        Ok(Some(Self {
            index,
            stored,
            reader,
            chunks,
            whole: None,
            clock: 0,
            limit_bytes,
            reservation,
        }))
    }

    /// The value for each link, which is a row's number from 1, or 0 for NULL.
    pub fn values(&mut self, links: &[i64]) -> Result<Column> {
        let (least, greatest) = links
            .iter()
            .fold((u64::MAX, 0), |(a, b), &link| (a.min(link as u64), b.max(link as u64)));
        if greatest > self.stored.summary_of_run().rows {
            bail!(Corrupt, "a row links to none of its dimension");
        }
        let rows = links.iter().map(|&link| (link as u64).saturating_sub(1));
        let values = match &self.whole {
            Some(whole) => {
                let rows: Vec<_> = rows.map(|row| row as u32).collect();
                if matches!(whole.data(), ColumnData::Text(_)) {
                    // Strings are passed on as codes, which later operators can use.
                    Column::dictionary(rows.into(), whole)
                } else {
                    whole.gather(&rows)
                }
            }
            None => self.pick_across(rows)?,
        };
        // A link of 0 has picked the first row, and is now masked as NULL.
        let linked = (least == 0).then(|| links.iter().map(|&link| link > 0).collect());
        Ok(values.with_more_nulls(linked.as_ref()))
    }

    /// Sorts the rows by chunk, picks from each, and puts the values back in order.
    fn pick_across(&mut self, rows: impl Iterator<Item = u64>) -> Result<Column> {
        let located: Vec<_> = rows.map(|row| (self.index.group_of(row), row)).collect();
        // A counting sort. `ends[group]` is first where the group starts, and moves to its end as
        // its rows are placed.
        let mut ends = vec![0; self.chunks.len() + 1];
        for &(group, _) in located.iter() {
            ends[group + 1] += 1;
        }
        for group in 1..ends.len() {
            ends[group] += ends[group - 1];
        }
        let mut offsets = vec![0; located.len()];
        let mut places = Vec::with_capacity(located.len());
        for (group, row) in located {
            offsets[ends[group]] = (row - self.index.group_rows(group).start) as u32;
            places.push(ends[group] as u32);
            ends[group] += 1;
        }
        let mut pieces = Vec::new();
        let mut start = 0;
        for (group, end) in ends.into_iter().enumerate() {
            if end > start {
                pieces.push(self.pick(group, &offsets[start..end])?);
                start = end;
            }
        }
        self.join_chunks();
        Ok(Column::splice(&self.stored.data_type, pieces.iter()).gather(&places))
    }

    /// Makes one column of the chunks, if all are decoded and there is room.
    fn join_chunks(&mut self) {
        let decoded =
            self.chunks.iter().map(|slot| slot.decoded.as_ref().map(|(column, _)| column));
        // Strings that do not share one dictionary take a view each.
        let rows = self.stored.summary_of_run().rows as usize;
        let bytes = self.reservation.bytes() + size_of::<StringView>() * rows;
        if let Some(chunks) = decoded.collect::<Option<Vec<_>>>()
            && bytes <= self.limit_bytes.min(u32::MAX as usize)
            && self.reservation.try_resize(bytes)
        {
            self.whole = Some(Arc::new(Column::splice(&self.stored.data_type, chunks.into_iter())));
            self.chunks.clear();
        }
    }

    fn pick(&mut self, group: usize, rows: &[u32]) -> Result<Column> {
        self.clock += 1;
        let slot = &mut self.chunks[group];
        let chunk_rows = self.stored.summary(group).rows as usize;
        slot.last_used = self.clock;
        if slot.decoded.is_none() {
            slot.picked += rows.len() + OPEN_COST;
            if slot.picked * PICK_COST < chunk_rows || !self.admit(group, chunk_rows)? {
                return self.pick_encoded(group, rows);
            }
        }
        let (column, _) = self.chunks[group].decoded.as_ref().expect("the chunk was just decoded");
        Ok(column.gather(rows))
    }

    /// Decodes just these rows of a chunk. The decoder needs them ascending and distinct.
    fn pick_encoded(&self, group: usize, rows: &[u32]) -> Result<Column> {
        let mut ascending = rows.to_vec();
        ascending.sort_unstable();
        ascending.dedup();
        let places: Vec<_> =
            rows.iter().map(|row| ascending.partition_point(|other| other < row) as u32).collect();
        Ok(self
            .stored
            .chunk(group, &self.reader)?
            .decode(SelectedRows::of(&ascending))?
            .gather(&places))
    }

    /// Decodes a chunk into the cache, unless there is no room even without the others.
    fn admit(&mut self, group: usize, rows: usize) -> Result<bool> {
        self.chunks[group].picked = 0;
        if rows * self.stored.mean_bytes() > self.limit_bytes {
            return Ok(false);
        }
        let column = self.stored.decode(group, &self.reader)?;
        let bytes = if column.is_flat() { column.flat_bytes() } else { 4 * rows };
        while self.reservation.bytes() + bytes > self.limit_bytes
            || !self.reservation.try_resize(self.reservation.bytes() + bytes)
        {
            let oldest = self
                .chunks
                .iter_mut()
                .filter(|slot| slot.decoded.is_some())
                .min_by_key(|slot| slot.last_used);
            let Some((_, freed)) = oldest.and_then(|slot| slot.decoded.take()) else {
                return Ok(false);
            };
            self.reservation.resize(self.reservation.bytes() - freed);
        }
        self.chunks[group].decoded = Some((column, bytes));
        Ok(true)
    }
}

//! The two phases of a hash join: building a table from buffered rows, and probing it.
//!
//! Every strategy but the merge joins through a [`JoinTable`].

use std::sync::Arc;

use super::build_table::{BuildTable, TableScope};
use super::hash_table::INSERT_ROWS;
use super::index::{KeyIndex, has_collisions};
use super::matcher::{Matcher, keep_equal_keys};
use super::pairs::RowPairs;
use super::ranges::RANGE_BYTES_PER_ROW;
use super::spec::JoinSpec;
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::OperatorContext;
use crate::exec::adapters::{cursor_from, source_from};
use crate::exec::parallel::map_in_parallel;
use crate::exec::source::{Cursor, SourceRef};
use crate::exec::store::BatchBuffer;
use crate::types::filter::KeyBitmap;
use crate::types::{Batch, Column, ColumnData};

/// Rows and slots are numbered in 32 bits, and a hash table has two slots for each row.
const MAX_ROWS: usize = 1 << 30;

/// The build rows that one task checks for a match, once the probe side has ended.
const PRESERVED_ROWS_PER_TASK: usize = 1 << 16;

/// Build rows, with an index on their keys.
pub struct JoinTable {
    pub build: Arc<BuildTable>,
    index: KeyIndex,
    _reservations: Vec<Reservation>,
}

impl JoinTable {
    /// Builds a table of the buffered rows, and takes over their reservations.
    pub fn build(
        spec: &JoinSpec,
        buffers: Vec<BatchBuffer>,
        scope: TableScope,
    ) -> Result<Arc<Self>> {
        let (batches, reservations): (Vec<_>, Vec<_>) =
            buffers.into_iter().map(|buffer| (buffer.batches, buffer.reservation)).unzip();
        let batch = concat(spec, batches.into_iter().flatten().collect(), scope)?;
        let keys = batch.project(&spec.build.keys).columns;
        let (index, chains) = KeyIndex::build(spec, &keys, batch.rows, scope)?;

        // Looking for collisions once saves comparing the keys of every pair later.
        let collides = !index.is_exact()
            && chains.as_ref().is_some_and(|chains| has_collisions(&keys, chains));
        let mut build = BuildTable::new(spec, batch, chains)?;
        build.has_collisions = collides;
        build.scope = scope;
        Ok(Arc::new(Self { build: Arc::new(build), index, _reservations: reservations }))
    }

    /// The set of the keys, if the index has one.
    pub fn bitmap(&self) -> Option<&Arc<KeyBitmap>> {
        match &self.index {
            KeyIndex::Ranked { keys, .. } => Some(keys),
            _ => None,
        }
    }

    /// Joins `probe` with these rows. The build rows that the join preserves are not included.
    pub fn probe(self: &Arc<Self>, spec: &Arc<JoinSpec>, mut probe: Cursor) -> Cursor {
        let table = self.clone();
        let spec = spec.clone();
        let mut matcher = Matcher::new(&spec);
        cursor_from(move || {
            loop {
                if let Some(output) = matcher.next()? {
                    return Ok(Some(output));
                }
                let Some(batch) = probe.next().transpose()? else { return Ok(None) };
                spec.context.check_cancel()?;
                let candidates = table.candidates(&spec, &batch);
                matcher.begin(batch, &table.build, candidates)?;
            }
        })
    }

    /// For each probe row that has any, the first build row with its key. If the table has
    /// collisions, it is only the first with its hash, and the matcher compares the keys.
    pub fn candidates(&self, spec: &JoinSpec, batch: &Batch) -> RowPairs {
        let mut pairs = self.index.find(spec, batch, self.build.rows);
        if !self.index.is_exact() && !self.build.has_collisions {
            // Each chain holds one key, so a comparison with its head settles the whole chain.
            keep_equal_keys(spec, batch, &self.build, &mut pairs);
        }
        pairs
    }

    /// The build rows that the join preserves, in parts. They must not be read until all the probe
    /// rows have been.
    pub fn preserved_source(self: &Arc<Self>, spec: &Arc<JoinSpec>) -> SourceRef {
        let table = self.clone();
        let spec = spec.clone();
        let rows = table.build.rows_to_check();
        source_from(rows.div_ceil(PRESERVED_ROWS_PER_TASK), move |part| {
            let start = part * PRESERVED_ROWS_PER_TASK;
            let end = rows.min(start + PRESERVED_ROWS_PER_TASK);
            Ok(table.build.preserved_rows_among(&spec, start..end))
        })
    }
}

/// The memory that building a table from these rows takes at its peak. If they are too many to
/// number, it is more than any budget grants.
pub fn table_bytes(spec: &JoinSpec, buffer: &BatchBuffer) -> usize {
    // Two hash slots of 16 bytes, a link of 4, and room for a Bloom filter.
    const INDEX_BYTES_PER_ROW: usize = 44;
    if buffer.rows > MAX_ROWS {
        return usize::MAX / 4;
    }
    let range_bytes = if spec.ranges.is_some() { RANGE_BYTES_PER_ROW } else { 0 };
    // While a column is being concatenated, it is held twice.
    buffer.bytes / 2 * 3 + (INDEX_BYTES_PER_ROW + range_bytes) * buffer.rows
}

/// The build rows that one thread has read for one table.
pub struct BuildBlock {
    pub buffer: BatchBuffer,
    /// Whether the input ended. If not, reading stopped because memory ran out.
    pub reached_end: bool,
}

impl BuildBlock {
    /// Reads build rows until they end, or until a table of them would be too large. The batch that
    /// crosses the limit is kept, so every call makes progress.
    pub fn read(spec: &JoinSpec, build: &mut Cursor) -> Result<Self> {
        let mut buffer = BatchBuffer::new(&spec.context);
        for batch in build {
            spec.context.check_cancel()?;
            buffer.push(batch?);
            let bytes = table_bytes(spec, &buffer);
            if !spec.context.may_work_on(&mut buffer.reservation, bytes) {
                return Ok(Self { buffer, reached_end: false });
            }
        }
        Ok(Self { buffer, reached_end: true })
    }
}

/// Concatenates the batches column by column, so that each column's pieces are freed as soon as it
/// is whole.
fn concat(spec: &JoinSpec, batches: Vec<Batch>, scope: TableScope) -> Result<Batch> {
    let rows = batches.iter().map(|batch| batch.rows).sum();
    let mut columns: Vec<_> =
        spec.build.types.iter().map(|data_type| (data_type, Vec::new())).collect();
    for batch in batches {
        for ((_, pieces), piece) in columns.iter_mut().zip(batch.columns) {
            pieces.push(piece);
        }
    }
    let in_parallel = scope == TableScope::Shared && rows > INSERT_ROWS;
    let concat_column = |(data_type, pieces): (_, Vec<Column>)| {
        // A join's few large columns are mostly plain integers, and all threads can copy one.
        if in_parallel && pieces.iter().all(is_plain_integers) {
            copy_integers(&pieces, rows, &spec.context)
        } else {
            Ok(Column::splice(data_type, pieces.iter()))
        }
    };
    let columns = if in_parallel {
        map_in_parallel(&spec.context, columns, concat_column)
    } else {
        columns.into_iter().map(concat_column).collect()
    };
    Ok(Batch::new(columns?, rows))
}

fn is_plain_integers(column: &Column) -> bool {
    matches!(column.data(), ColumnData::Int(_)) && column.nulls().is_none()
}

/// Copies the pieces into one column, each as a task with its own slice of the result.
fn copy_integers(pieces: &[Column], rows: usize, context: &OperatorContext) -> Result<Column> {
    let mut all = vec![0; rows];
    let mut rest = &mut all[..];
    let tasks =
        pieces.iter().filter_map(|piece| Some((rest.split_off_mut(..piece.len())?, piece.ints())));
    map_in_parallel(context, tasks.collect(), |(to, from)| {
        to.copy_from_slice(&from);
        Ok(())
    })?;
    Ok(all.into())
}

//! Rows of a join's build side, in memory: their columns, which of them share a key, and which have
//! matched.
//!
//! The rows with one key form a *chain*, a linked list that is held in one array. A *link* is a
//! row's number plus one, so that 0 can mean "no row" and zeroed memory is an empty table.
//!
//! ```text
//! row      0  1  2  3  4
//! key      a  b  a  c  a
//! chains   3  0  5  0  0      the chain of a is row 0, row 2, row 4
//! ```

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_buffer::BooleanBuffer;

use super::pairs::RowPicker;
use super::ranges::RangeIndex;
use super::spec::JoinSpec;
use crate::base::error::Result;
use crate::exec::adapters::cursor_from;
use crate::exec::source::Cursor;
use crate::types::{BATCH_ROWS, Batch, Column, ColumnData};

/// The link that ends a chain, or that marks an empty slot of an index.
pub const NO_ROW: u32 = 0;

/// Whom a table serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableScope {
    /// All threads build it and probe it, and it lasts as long as the join.
    Shared,
    /// One thread builds it for one piece of the join, and then drops it.
    Local,
}

pub struct BuildTable {
    pub columns: Vec<Arc<Column>>,
    pub rows: usize,
    /// For each row, the link to the next row with the same key. `None` if no two rows share one.
    pub chains: Option<Vec<u32>>,
    /// Whether a chain may hold different keys, because their hashes collide.
    pub has_collisions: bool,
    /// Set if the chains are long, and the join has inequalities.
    pub ranges: Option<RangeIndex>,
    pub scope: TableScope,
    /// For each row, whether it has matched. Empty unless the join preserves build rows.
    matched: Vec<AtomicBool>,
}

impl BuildTable {
    /// A local table, each of whose chains holds a single key.
    pub fn new(spec: &JoinSpec, batch: Batch, chains: Option<Vec<u32>>) -> Result<Self> {
        debug_assert!(chains.as_ref().is_none_or(|chains| chains.len() == batch.rows));
        let flags = if spec.build.is_preserved() { batch.rows } else { 0 };
        let ranges = match (&spec.ranges, &chains) {
            (Some(ranges), Some(chains)) => RangeIndex::new(ranges, &batch, chains)?,
            _ => None,
        };
        Ok(Self {
            ranges,
            columns: batch.columns.into_iter().map(Arc::new).collect(),
            rows: batch.rows,
            chains,
            has_collisions: false,
            scope: TableScope::Local,
            matched: (0..flags).map(|_| AtomicBool::new(false)).collect(),
        })
    }

    pub fn keys(&self, spec: &JoinSpec) -> Vec<Column> {
        spec.build.keys.iter().map(|&key| Column::clone(&self.columns[key])).collect()
    }

    /// The rows of a chain, from row `first` on.
    #[inline]
    pub fn chain_from(&self, first: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(first), move |&row| {
            self.chains.as_ref()?[row as usize].checked_sub(1)
        })
    }

    /// The picker's rows of the column at `position`.
    pub fn pick(&self, position: usize, picker: &RowPicker) -> Column {
        let column = &self.columns[position];
        match column.data() {
            _ if self.rows == 1 => column.repeat(0, picker.rows.len()),
            // The strings of a shared table stay in memory anyway, so they are passed on as a
            // dictionary whose codes are row numbers.
            ColumnData::Text(_) if self.scope == TableScope::Shared => {
                Column::dictionary(picker.rows.to_vec().into(), column)
            }
            _ => picker.pick(column),
        }
    }

    #[inline]
    pub fn is_matched(&self, row: u32) -> bool {
        self.matched[row as usize].load(Relaxed)
    }

    #[inline]
    pub fn set_matched(&self, row: u32) {
        // Reading first keeps a popular row's cache line shared between the cores.
        if !self.is_matched(row) {
            self.matched[row as usize].store(true, Relaxed);
        }
    }

    /// The number of rows that might be preserved: all of them, or none.
    pub fn rows_to_check(&self) -> usize {
        self.matched.len()
    }

    /// The output for the build rows that the join preserves. The cursor is lazy, and must not be
    /// pulled until every probe row has been matched.
    pub fn preserved_rows(self: &Arc<Self>, spec: &Arc<JoinSpec>) -> Cursor {
        self.preserved_rows_among(spec, 0..self.rows_to_check())
    }

    /// Like [`preserved_rows`](Self::preserved_rows), for a range of the rows.
    pub fn preserved_rows_among(
        self: &Arc<Self>,
        spec: &Arc<JoinSpec>,
        rows: Range<usize>,
    ) -> Cursor {
        let build = self.clone();
        let spec = spec.clone();
        let mut starts = rows.clone().step_by(BATCH_ROWS);
        cursor_from(move || {
            let Some(start) = starts.next() else { return Ok(None) };
            let len = BATCH_ROWS.min(rows.end - start);
            let matched =
                BooleanBuffer::collect_bool(len, |row| build.is_matched((start + row) as u32));
            let columns = build.columns.iter().map(|column| column.slice(start, len)).collect();
            Ok(Some(spec.preserved_build_rows(&Batch::new(columns, len), matched)))
        })
    }
}

//! Rows of a join's build side, in memory: their columns, which of them share a key, and which have matched.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_buffer::BooleanBuffer;

use super::spec::{JoinSpec, Picker};
use crate::exec::adapters::cursor_from;
use crate::exec::source::Cursor;
use crate::plan::PreservedRows;
use crate::types::{BATCH_ROWS, Batch, Column, Data};

/// Ends a chain, and stands for "no row" in an index. Elsewhere in those, a row is stored as its number plus one.
pub const NO_ROW: u32 = 0;

pub struct BuildTable {
    pub columns: Vec<Arc<Column>>,
    pub rows: usize,
    /// For each row, the next with the same key. `None` if no two rows share one.
    pub chains: Option<Vec<u32>>,
    /// Whether a chain may hold different keys, because their hashes collide.
    pub chains_are_mixed: bool,
    /// Whether the rows serve a whole statement, which makes it worth passing strings on as references to them.
    pub long_lived: bool,
    /// Empty unless the join preserves build rows.
    matched: Vec<AtomicBool>,
}

impl BuildTable {
    pub fn new(spec: &JoinSpec, batch: Batch, chains: Option<Vec<u32>>) -> Self {
        let flags = if spec.build.preserved == PreservedRows::None { 0 } else { batch.rows };
        Self {
            columns: batch.columns.into_iter().map(Arc::new).collect(),
            rows: batch.rows,
            chains,
            chains_are_mixed: false,
            long_lived: false,
            matched: (0..flags).map(|_| AtomicBool::new(false)).collect(),
        }
    }

    pub fn keys(&self, spec: &JoinSpec) -> Vec<Column> {
        spec.build.keys.iter().map(|&key| Column::clone(&self.columns[key])).collect()
    }

    /// The row after `row` with the same key.
    #[inline]
    pub fn next(&self, row: u32) -> Option<u32> {
        self.chains.as_ref()?[row as usize].checked_sub(1)
    }

    pub fn pick(&self, position: usize, picker: &Picker) -> Column {
        let column = &self.columns[position];
        match column.data() {
            _ if self.rows == 1 => column.repeat(0, picker.rows.len()),
            Data::Text(_) if self.long_lived => {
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

    /// The number of rows that [`preserved_rows`](Self::preserved_rows) has to look at.
    pub fn rows_to_check(&self) -> usize {
        self.matched.len()
    }

    /// What the join outputs of these rows apart from pairs. Every probe row must have been matched by now.
    pub fn preserved_rows(self: &Arc<Self>, spec: &Arc<JoinSpec>, rows: Range<usize>) -> Cursor {
        let (build, spec, mut starts) =
            (self.clone(), spec.clone(), rows.clone().step_by(BATCH_ROWS));
        cursor_from(move || {
            Ok(starts.next().map(|start| {
                let len = BATCH_ROWS.min(rows.end - start);
                let matched =
                    BooleanBuffer::collect_bool(len, |row| build.is_matched((start + row) as u32));
                let batch = Batch::new(
                    build.columns.iter().map(|column| column.slice(start, len)).collect(),
                    len,
                );
                spec.preserved_build_rows(&batch, matched)
            }))
        })
    }
}

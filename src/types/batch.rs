//! Some rows, column by column: the unit that operators exchange.

use arrow_buffer::BooleanBuffer;

use super::{Column, DataType, set_positions};

/// The rows that an operator aims to put in a batch, so that a pipeline's columns stay in cache.
/// It is a target only: a consumer must cope with more.
pub const BATCH_ROWS: usize = 4096;

/// Columns of equal length. There may be none, as under `count(*)`.
#[derive(Clone, Debug)]
pub struct Batch {
    pub columns: Vec<Column>,
    pub rows: usize,
}

impl Batch {
    pub fn new(columns: Vec<Column>, rows: usize) -> Self {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Self { columns, rows }
    }

    /// One flat batch that holds copies of all of `batches`.
    pub fn concat(types: &[DataType], batches: &[Batch]) -> Self {
        let column = |(index, data_type)| Column::concat(data_type, columns_at(batches, index));
        Self::new(types.iter().enumerate().map(column).collect(), total_rows(batches))
    }

    /// Like [`concat`](Self::concat), but the bytes of strings are shared and not copied.
    pub fn splice(types: &[DataType], batches: &[Batch]) -> Self {
        let column = |(index, data_type)| Column::splice(data_type, columns_at(batches, index));
        Self::new(types.iter().enumerate().map(column).collect(), total_rows(batches))
    }

    /// The given rows, in the given order.
    pub fn gather(&self, rows: &[u32]) -> Self {
        Self::new(self.columns.iter().map(|column| column.gather(rows)).collect(), rows.len())
    }

    /// The given rows, which are distinct and ascending.
    pub fn select(&self, rows: &[u32]) -> Self {
        if rows.len() == self.rows { self.clone() } else { self.gather(rows) }
    }

    /// The rows whose bit is set.
    pub fn filter(&self, keep: &BooleanBuffer) -> Self {
        self.select(&set_positions(keep))
    }

    pub fn slice(&self, offset: usize, rows: usize) -> Self {
        Self::new(self.columns.iter().map(|column| column.slice(offset, rows)).collect(), rows)
    }

    /// The columns at the given positions.
    pub fn project(&self, positions: &[usize]) -> Self {
        Self::new(
            positions.iter().map(|&position| self.columns[position].clone()).collect(),
            self.rows,
        )
    }

    /// Slices of at most [`BATCH_ROWS`] rows.
    pub fn into_slices(self) -> impl Iterator<Item = Batch> + Send {
        (0..self.rows)
            .step_by(BATCH_ROWS)
            .map(move |offset| self.slice(offset, BATCH_ROWS.min(self.rows - offset)))
    }

    /// The same rows, keeping alive little more than their own bytes.
    pub fn compacted(self) -> Self {
        Self::new(self.columns.into_iter().map(Column::compacted).collect(), self.rows)
    }

    /// The bytes that holding the batch costs, once it is compacted.
    pub fn held_bytes(&self) -> usize {
        self.columns.iter().map(Column::held_bytes).sum()
    }

    /// The bytes that a flat copy would take.
    pub fn flat_bytes(&self) -> usize {
        self.columns.iter().map(Column::flat_bytes).sum()
    }
}

/// The column at `index` of each batch.
fn columns_at(batches: &[Batch], index: usize) -> impl Iterator<Item = &Column> + Clone {
    batches.iter().map(move |batch| &batch.columns[index])
}

fn total_rows(batches: &[Batch]) -> usize {
    batches.iter().map(|batch| batch.rows).sum()
}

//! What a scan's tests need of the rows that they run on.

use crate::base::error::{Error, Result};
use crate::storage::columnar::{ColumnChunk, FilterVerdict, ScanFilter, SelectedRows};
use crate::types::{Batch, Column};

/// The columns of the rows that are being tested: a stored row group, or a window of a file.
pub trait TestedColumns {
    /// That of a filter on a column without a chunk, in the units of `ChunkFilter::cost`.
    const FILTER_COST: u32;

    /// Decodes some rows of a column, in the type that the plan expects.
    fn column(&mut self, column: usize, rows: SelectedRows) -> Result<Column>;

    /// Offers values that were decoded for a test, in case they are asked for again.
    fn note_tested(&mut self, _column: usize, _rows: SelectedRows, _values: &Column) {}

    /// What the bounds say of a filter on one column.
    fn judge(&self, _column: usize, _filter: &ScanFilter) -> FilterVerdict {
        FilterVerdict::SomeRows
    }

    /// The column's chunk, if its values are stored just as the plan sees them.
    fn encoded(&mut self, _column: usize) -> Result<Option<&ColumnChunk>> {
        Ok(None)
    }

    /// Names the column whose chunk could not be read.
    fn with_location(&self, _column: usize, error: Error) -> Error {
        error
    }

    fn batch(&mut self, columns: &[usize], rows: SelectedRows) -> Result<Batch> {
        let columns = columns.iter().map(|&column| self.column(column, rows));
        Ok(Batch::new(columns.collect::<Result<_>>()?, rows.len()))
    }
}

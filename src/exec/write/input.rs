//! The rows that a write is given, and the NOT NULL constraints that they must meet.

use crate::base::error::{Error, NOT_NULL_VIOLATION, Result, error};
use crate::catalog::{Table, TableColumn};
use crate::exec::source::SourceRef;
use crate::expr::Field;
use crate::types::{Batch, Scalar};
use std::sync::Arc;

/// The rows to write, and where in their batches the table's columns are.
pub struct WriteInput<'a> {
    pub table: &'a Table,
    pub source: SourceRef,
    pub columns: StoredColumns,
    /// The partition columns whose values come from the rows.
    pub dynamic: Vec<usize>,
    pub estimated_rows: f64,
    pub estimated_bytes: u64,
}

/// Where the table's stored columns are in the input's batches.
#[derive(Clone)]
pub struct StoredColumns {
    pub table: Arc<Table>,
    pub positions: Vec<usize>,
}

impl StoredColumns {
    /// The table's stored columns, once they are seen to meet its constraints.
    pub fn checked(&self, batch: &Batch) -> Result<Batch> {
        let batch = batch.project(&self.positions);
        let mut columns = self.table.columns.iter().zip(&batch.columns);
        match columns.find(|(column, values)| column.not_null && values.null_count() > 0) {
            Some((column, _)) => Err(null_refused(&self.table, column)),
            None => Ok(batch),
        }
    }
}

/// Refuses the default partition to a column that is NOT NULL.
pub fn check_partition_key(table: &Table, key: &[Scalar]) -> Result<()> {
    let refused = table
        .partition_columns
        .iter()
        .zip(key)
        .find(|(column, value)| column.not_null && value.is_null());
    refused.map_or(Ok(()), |(column, _)| Err(null_refused(table, column)))
}

pub fn input_position(fields: &[Field], field: &Field) -> Result<usize> {
    let position = fields.iter().position(|known| known == field);
    position.ok_or_else(|| error!(Internal, "the input of a write lacks column {}", field.name))
}

fn null_refused(table: &Table, column: &TableColumn) -> Error {
    error!(
        Data,
        "column {} of table {} is NOT NULL, and a row has NULL in it", column.name, table.name
    )
    .with_sqlstate(NOT_NULL_VIOLATION)
}

//! Adding rows in bulk.

use std::fmt;
use std::sync::Arc;

use super::{Connection, Params};
use crate::catalog::Table;
use crate::error::{Result, bail};
use crate::types::{Batch, Column, ColumnBuilder, Scalar};

/// The most that is held before it is written, unless the memory limit asks for less.
const BUFFER_BYTES: usize = 64 << 20;

/// The buffer is measured once in this many rows.
const ROWS_PER_MEASUREMENT: usize = 64;

/// Adds rows to a table, far faster than one `INSERT` each.
///
/// Rows are held in memory and written many at a time, each time as one statement. To add all of them or none, use
/// the appender inside a [`Transaction`](super::Transaction). Dropping it writes what is left, but only
/// [`finish`](Self::finish) can report a failure.
///
/// ```
/// let connection = skep::Database::open_in_memory()?.connect();
/// connection.execute("CREATE TABLE visits (page STRING, ms INT) PARTITIONED BY (day DATE)", ())?;
/// let day = skep::Date::from_ymd(2025, 3, 1)?;
/// let mut appender = connection.appender("visits")?;
/// appender.append_row(("/", 12, day))?;
/// appender.append_row(("/about", None::<i32>, day))?;
/// assert!(appender.append_row(("/", "slow", day)).is_err());
/// assert_eq!(appender.finish()?, 2);
/// # Ok::<(), skep::Error>(())
/// ```
pub struct Appender<'a> {
    connection: &'a Connection,
    pub(super) table: Arc<Table>,
    names: Vec<Option<String>>,
    builders: Vec<ColumnBuilder>,
    buffer_bytes: usize,
    rows_written: u64,
}

impl<'a> Appender<'a> {
    pub(super) fn new(connection: &'a Connection, name: &str) -> Result<Self> {
        let (table, memory_limit) = connection
            .shared
            .with_session(|session| Ok((session.table_to_append_to(name)?, session.memory_limit())))?;
        let names = table.all_columns().map(|column| Some(column.name.clone())).collect();
        let buffer_bytes = BUFFER_BYTES.min(memory_limit / 8);
        Ok(Self { connection, names, builders: builders(&table), table, buffer_bytes, rows_written: 0 })
    }

    /// Adds a row: a value for each column, with the partition columns last. A row that is refused changes nothing.
    pub fn append_row(&mut self, row: impl Into<Params>) -> Result<()> {
        let values = row.into().arrange(&self.names, "table's columns")?;
        let scalars = values.iter().zip(self.table.all_columns()).map(|(value, column)| {
            match value.to_scalar(&column.data_type) {
                Ok(Scalar::Null) if column.not_null => bail!(Data, "column {} is NOT NULL", column.name),
                scalar => scalar.map_err(|error| error.context(format!("column {}", column.name))),
            }
        });
        let scalars = scalars.collect::<Result<Vec<_>>>()?;
        self.builders.iter_mut().zip(&scalars).for_each(|(builder, scalar)| builder.push(scalar));
        if self.builders[0].len().is_multiple_of(ROWS_PER_MEASUREMENT) { self.flush_if_full() } else { Ok(()) }
    }

    /// Adds columns that have the table's types.
    pub(super) fn append_columns(&mut self, columns: &[Column]) -> Result<()> {
        self.builders.iter_mut().zip(columns).for_each(|(builder, column)| builder.append(column));
        self.flush_if_full()
    }

    /// Writes the rows that are held. If that fails, they are dropped.
    pub fn flush(&mut self) -> Result<()> {
        let rows = self.builders[0].len();
        if rows > 0 {
            let full = std::mem::replace(&mut self.builders, builders(&self.table));
            let batch = Batch::new(full.into_iter().map(ColumnBuilder::finish).collect(), rows);
            self.connection.shared.start(|session, control| session.append(&self.table, &batch, control))?;
            self.rows_written += rows as u64;
        }
        Ok(())
    }

    /// Writes the rows that are held, and returns the number added in all.
    pub fn finish(mut self) -> Result<u64> {
        self.flush()?;
        Ok(self.rows_written)
    }

    /// Drops the rows that are held. Those already written stay, unless their transaction is rolled back.
    pub fn discard(mut self) {
        self.builders = builders(&self.table);
    }

    fn flush_if_full(&mut self) -> Result<()> {
        let held: usize = self.builders.iter().map(ColumnBuilder::memory_bytes).sum();
        if held >= self.buffer_bytes { self.flush() } else { Ok(()) }
    }
}

fn builders(table: &Table) -> Vec<ColumnBuilder> {
    table.all_columns().map(|column| ColumnBuilder::new(&column.data_type)).collect()
}

impl Drop for Appender<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let _ = self.flush();
        }
    }
}

impl fmt::Debug for Appender<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Appender").field("table", &self.table.name.to_string()).finish_non_exhaustive()
    }
}

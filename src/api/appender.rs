//! Adding rows in bulk.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Params;
use super::state::Shared;
use crate::base::error::{Result, bail};
use crate::catalog::Table;
use crate::transaction::HasCommitted;
use crate::types::{Batch, Column, ColumnBuilder, Scalar};

/// The most that is held before it is written, unless the memory limit asks for less.
const BUFFER_BYTES: usize = 64 << 20;

/// The buffer is measured once in this many rows.
const ROWS_PER_MEASUREMENT: usize = 64;

/// Adds rows to a table, far faster than one `INSERT` each.
///
/// Rows are held in memory and written many at a time, each time as one statement. To add all of them or none, use
/// the appender inside a [`Transaction`](super::Transaction), whose rollback also drops those that are still held.
/// Dropping it writes what is left unless the last write failed. Prefer [`finish`](Self::finish): a failure while it is
/// dropped can be reported only by failing the connection's next statement.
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
    connection: &'a Shared,
    pub(super) table: Arc<Table>,
    names: Vec<Option<String>>,
    builders: Vec<ColumnBuilder>,
    buffer_bytes: usize,
    rows_written: u64,
    /// The held rows from `settled_rows` on were appended in this transaction, and share its fate.
    appended_in: Option<HasCommitted>,
    settled_rows: usize,
    /// The connection's count of calls when that was last known to be its transaction.
    calls_seen: u64,
    /// The caller has been told that the held rows were not written, so dropping the appender must not write them.
    has_failed: bool,
}

impl<'a> Appender<'a> {
    pub(super) fn new(connection: &'a Shared, name: &str) -> Result<Self> {
        let (table, memory_limit) = connection.with_session(|session| {
            Ok((session.table_to_append_to(name)?, session.memory_limit()))
        })?;
        let names = table.all_columns().map(|column| Some(column.name.clone())).collect();
        let buffer_bytes = BUFFER_BYTES.min(memory_limit / 8);
        Ok(Self {
            connection,
            names,
            builders: builders(&table),
            table,
            buffer_bytes,
            rows_written: 0,
            appended_in: None,
            settled_rows: 0,
            calls_seen: 0,
            has_failed: false,
        })
    }

    /// Adds a row: a value for each column, with the partition columns last. A row that is refused changes nothing.
    pub fn append_row(&mut self, row: impl Into<Params>) -> Result<()> {
        let values = row.into().arrange(&self.names, "table's columns")?;
        let scalars =
            values.iter().zip(self.table.all_columns()).map(|(value, column)| {
                match value.to_scalar(&column.data_type) {
                    Ok(Scalar::Null) if column.not_null => {
                        bail!(Data, "column {} is NOT NULL", column.name)
                    }
                    scalar => {
                        scalar.map_err(|error| error.context(format!("column {}", column.name)))
                    }
                }
            });
        let scalars = scalars.collect::<Result<Vec<_>>>()?;
        self.make_room(self.builders[0].len().is_multiple_of(ROWS_PER_MEASUREMENT))?;
        self.builders.iter_mut().zip(&scalars).for_each(|(builder, scalar)| builder.push(scalar));
        Ok(())
    }

    /// Adds columns that have the table's types.
    pub(super) fn append_columns(&mut self, columns: &[Column]) -> Result<()> {
        self.make_room(true).map(|()| self.hold(columns))
    }

    /// Writes the rows that are held. If that fails, they stay held.
    pub fn flush(&mut self) -> Result<()> {
        self.follow_transaction()?;
        let batch = self.take_held();
        if batch.rows > 0 {
            let written = self
                .connection
                .start(|session, control| session.append(&self.table, &batch, control));
            self.has_failed = written.is_err();
            written.inspect_err(|_| self.hold(&batch.columns))?;
            (self.rows_written, self.settled_rows) = (self.rows_written + batch.rows as u64, 0);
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
        self.take_held();
        self.settled_rows = 0;
    }

    /// Comes before rows are added, so that its failure refuses only those.
    fn make_room(&mut self, measures: bool) -> Result<()> {
        self.follow_transaction()?;
        if measures
            && self.builders.iter().map(ColumnBuilder::memory_bytes).sum::<usize>()
                >= self.buffer_bytes
        {
            self.flush()?;
        }
        self.has_failed = false;
        Ok(())
    }

    /// Notices the start or the end of a transaction, and drops the rows of one that was rolled back.
    fn follow_transaction(&mut self) -> Result<()> {
        let shared = self.connection;
        if shared.calls() == self.calls_seen {
            return Ok(());
        }
        shared.refuse_if_rolled_back()?;
        let current = shared.with_session(|session| Ok(session.transactor.current()))?;
        self.calls_seen = shared.calls();
        if current.as_ref().map(Arc::as_ptr) != self.appended_in.as_ref().map(Arc::as_ptr) {
            if std::mem::replace(&mut self.appended_in, current)
                .is_some_and(|has_committed| !has_committed.load(Relaxed))
            {
                let kept = self.take_held().slice(0, self.settled_rows);
                self.hold(&kept.columns);
            }
            self.settled_rows = self.builders[0].len();
        }
        Ok(())
    }

    fn take_held(&mut self) -> Batch {
        let (rows, held) =
            (self.builders[0].len(), std::mem::replace(&mut self.builders, builders(&self.table)));
        Batch::new(held.into_iter().map(ColumnBuilder::finish).collect(), rows)
    }

    fn hold(&mut self, columns: &[Column]) {
        self.builders.iter_mut().zip(columns).for_each(|(builder, column)| builder.append(column));
    }
}

fn builders(table: &Table) -> Vec<ColumnBuilder> {
    table.all_columns().map(|column| ColumnBuilder::new(&column.data_type)).collect()
}

impl Drop for Appender<'_> {
    fn drop(&mut self) {
        // If their transaction has been rolled back, the held rows went with it, and its caller has been told.
        if std::thread::panicking() || self.has_failed || self.follow_transaction().is_err() {
            return;
        }
        if let Err(error) = self.flush() {
            let error = error.context(format!(
                "an appender to {} was dropped, and its last rows are lost",
                self.table.name
            ));
            self.connection
                .fail_next_statement(error.with_hint("call finish() to get this error in time"));
        }
    }
}

impl fmt::Debug for Appender<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Appender")
            .field("table", &self.table.name.to_string())
            .finish_non_exhaustive()
    }
}

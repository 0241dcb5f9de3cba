//! Adding rows in bulk.
//!
//! An appender may outlive a transaction, and must not write rows that the user has rolled back. So
//! it notes where in its buffer the current transaction began:
//!
//! ```text
//! append a, b     held: a b         settled_rows = 0
//! BEGIN
//! append c        held: a b | c     settled_rows = 2
//! ROLLBACK
//! append d        held: a b | d     c is dropped first; after COMMIT it would have stayed
//! ```
//!
//! Rows that are written are a statement like any other. Had `a` and `b` been flushed after BEGIN,
//! they would have been part of the transaction.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Params;
use super::state::{ConnectionState, LostRows};
use crate::base::error::{Error, NOT_NULL_VIOLATION, Result, error};
use crate::catalog::{Table, TableColumn};
use crate::transaction::HasCommitted;
use crate::types::{Batch, Column, ColumnBuilder, Scalar};

/// The most that is held before it is written, unless the memory limit asks for less.
const BUFFER_BYTES: usize = 64 << 20;

/// The buffer is measured once in this many rows.
const ROWS_PER_MEASUREMENT: usize = 64;

/// Adds rows to a table, far faster than one `INSERT` each.
///
/// Rows are held in memory and written many at a time, each time as one statement. To add all of
/// them or none, use the appender inside a [`Transaction`](super::Transaction), whose rollback also
/// drops those that are still held. Dropping it writes what is left unless the last write failed.
/// Prefer [`finish`](Self::finish): a failure while it is dropped can be reported only by failing
/// the connection's next statement.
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
    connection: &'a ConnectionState,
    pub(super) table: Arc<Table>,
    /// The names of the columns, for values that are given by name.
    names: Vec<Option<String>>,
    /// The rows that are held, by column.
    builders: Vec<ColumnBuilder>,
    buffer_bytes: usize,
    rows_written: u64,
    /// The held rows from `settled_rows` on were appended in this transaction, and share its fate.
    /// The flag's address identifies the transaction. `None` outside one.
    appended_in: Option<HasCommitted>,
    settled_rows: usize,
    /// The connection's count of calls when `appended_in` was last brought up to date.
    calls_seen: u64,
    /// The caller has been told that the held rows were not written, so dropping the appender must
    /// not write them. Appending again shows that the caller still wants them, and clears this.
    has_failed: bool,
}

impl<'a> Appender<'a> {
    pub(super) fn new(connection: &'a ConnectionState, name: &str) -> Result<Self> {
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

    /// Adds a row: a value for each column, with the partition columns last. A row that is refused
    /// changes nothing.
    pub fn append_row(&mut self, row: impl Into<Params>) -> Result<()> {
        let row = row.into();
        let is_serialized = row.is_serialized;
        let mut values = row.arrange(&self.names, "table's columns")?;
        if is_serialized {
            for (value, column) in values.iter_mut().zip(self.table.all_columns()) {
                value.reinterpret_as(&column.data_type);
            }
        }
        // Every value is converted before any is added, so that a bad one leaves no partial row.
        let scalars = values.iter().zip(self.table.all_columns()).map(|(value, column)| {
            let scalar = value
                .to_scalar(&column.data_type)
                .map_err(|error| error.context(format!("column {}", column.name)))?;
            if column.not_null && matches!(scalar, Scalar::Null) {
                return Err(null_refused(column));
            }
            Ok(scalar)
        });
        let scalars = scalars.collect::<Result<Vec<_>>>()?;
        let is_time_to_measure = self.held_rows().is_multiple_of(ROWS_PER_MEASUREMENT);
        self.follow_transaction()?;
        if is_time_to_measure {
            self.flush_if_full()?;
        }
        self.has_failed = false;
        for (builder, scalar) in self.builders.iter_mut().zip(&scalars) {
            builder.push(scalar);
        }
        Ok(())
    }

    /// Adds columns that have the table's types.
    pub(super) fn append_columns(&mut self, columns: &[Column]) -> Result<()> {
        self.follow_transaction()?;
        self.flush_if_full()?;
        self.has_failed = false;
        self.hold(columns);
        Ok(())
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
            self.rows_written += batch.rows as u64;
            self.settled_rows = 0;
        }
        Ok(())
    }

    /// Writes the rows that are held, and returns how many it has written in all, in any
    /// transaction.
    pub fn finish(mut self) -> Result<u64> {
        self.flush()?;
        Ok(self.rows_written)
    }

    /// Drops the rows that are held. Those already written stay, unless their transaction is rolled
    /// back.
    pub fn discard(mut self) {
        self.take_held();
        self.settled_rows = 0;
    }

    /// Called before rows are added, so that its failure refuses only those.
    fn flush_if_full(&mut self) -> Result<()> {
        let held_bytes: usize = self.builders.iter().map(ColumnBuilder::memory_bytes).sum();
        if held_bytes >= self.buffer_bytes {
            self.flush()?;
        }
        Ok(())
    }

    /// Notices the start or the end of a transaction, and drops the rows of one that was rolled
    /// back.
    fn follow_transaction(&mut self) -> Result<()> {
        let state = self.connection;
        // This runs for every row, so it leaves the session alone unless that has been used.
        if state.calls() == self.calls_seen {
            return Ok(());
        }
        // A transaction that a conflict has aborted takes no rows until its user ends it.
        state.refuse_if_rolled_back()?;
        let current = state.with_session(|session| Ok(session.transactor.commit_flag()))?;
        self.calls_seen = state.calls();
        let is_same_transaction =
            current.as_ref().map(Arc::as_ptr) == self.appended_in.as_ref().map(Arc::as_ptr);
        if is_same_transaction {
            return Ok(());
        }
        let surviving_rows = self.surviving_rows();
        if surviving_rows < self.held_rows() {
            let surviving = self.take_held().slice(0, surviving_rows);
            self.hold(&surviving.columns);
        }
        self.appended_in = current;
        self.settled_rows = surviving_rows;
        Ok(())
    }

    /// How many of the held rows are still wanted, given that `appended_in` has ended.
    fn surviving_rows(&self) -> usize {
        let was_rolled_back =
            self.appended_in.as_ref().is_some_and(|has_committed| !has_committed.load(Relaxed));
        if was_rolled_back { self.settled_rows } else { self.held_rows() }
    }

    fn held_rows(&self) -> usize {
        self.builders[0].len()
    }

    fn take_held(&mut self) -> Batch {
        let rows = self.held_rows();
        let held = std::mem::replace(&mut self.builders, builders(&self.table));
        Batch::new(held.into_iter().map(ColumnBuilder::finish).collect(), rows)
    }

    fn hold(&mut self, columns: &[Column]) {
        for (builder, column) in self.builders.iter_mut().zip(columns) {
            builder.append(column);
        }
    }
}

pub(super) fn null_refused(column: &TableColumn) -> Error {
    error!(Data, "column {} is NOT NULL", column.name).with_sqlstate(NOT_NULL_VIOLATION)
}

fn builders(table: &Table) -> Vec<ColumnBuilder> {
    table.all_columns().map(|column| ColumnBuilder::new(&column.data_type)).collect()
}

impl Drop for Appender<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() || self.has_failed {
            return;
        }
        // The rows of an aborted transaction went with it, and its caller has been told. Nobody has
        // been told of any rows from before it.
        let is_aborted = self.follow_transaction().is_err();
        let earlier_rows = if is_aborted { self.surviving_rows() } else { self.settled_rows };
        if is_aborted && earlier_rows == 0 {
            return;
        }
        if let Err(error) = self.flush() {
            let error = error.context(format!(
                "an appender to {} was dropped, and its last rows are lost",
                self.table.name
            ));
            self.connection.fail_next_statement(LostRows {
                error: error.with_hint("call finish() to get this error in time"),
                predate_transaction: earlier_rows > 0,
            });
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

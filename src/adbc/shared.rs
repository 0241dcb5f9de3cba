//! What an ADBC connection shares with its statements: the library's connection, and autocommit.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use adbc_core::error::Result;
use arrow_array::RecordBatchReader;

use super::errors::{adbc_error, invalid_state};
use crate::arrow59;

pub type BatchReader = Box<dyn RecordBatchReader + Send>;

/// What a connection shares with its statements.
pub struct SharedConnection {
    pub connection: crate::Connection,
    pub arrow: arrow59::Options,
    pub autocommit: AtomicBool,
}

impl SharedConnection {
    pub fn new(connection: crate::Connection, arrow: arrow59::Options) -> Self {
        Self { connection, arrow, autocommit: AtomicBool::new(true) }
    }

    /// The connection, in a transaction unless autocommit is on. One begins only when it is needed,
    /// so that an idle connection holds no old snapshot.
    pub fn begin_if_needed(&self) -> crate::Result<&crate::Connection> {
        if !self.autocommit.load(Relaxed) && !self.connection.in_transaction() {
            self.connection.execute("BEGIN", ())?;
        }
        Ok(&self.connection)
    }

    /// Does work of several statements in the open transaction, or else in one of its own.
    pub fn atomically<T>(
        &self,
        work: impl FnOnce(&crate::Connection) -> crate::Result<T>,
    ) -> crate::Result<T> {
        self.begin_if_needed()?.atomically(work)
    }

    /// Ends the open transaction with `statement`, which is COMMIT or ROLLBACK.
    pub fn end(&self, statement: &str) -> Result<()> {
        if self.connection.in_transaction() {
            self.connection.execute(statement, ()).map_err(adbc_error)?;
        } else if self.autocommit.load(Relaxed) {
            return Err(invalid_state("there is no transaction: autocommit is on"));
        }
        Ok(())
    }
}

pub struct Canceller(pub crate::CancelHandle);

impl adbc_core::CancelHandle for Canceller {
    fn try_cancel(&self) -> Result<()> {
        self.0.cancel();
        Ok(())
    }
}

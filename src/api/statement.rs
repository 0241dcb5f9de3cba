//! Prepared statements.

use std::fmt;
use std::sync::{Arc, Weak};

use super::many::execute_many;
use super::state::ConnectionState;
use super::{CancelHandle, Column, MappedRows, Params, Row, Rows};
use crate::base::error::{Result, error};
use crate::session::{Prepared, Session};

/// A parsed statement, which runs on the connection that prepared it for as long as that is open.
///
/// Parameters are written `?`, `$1` or `:name`.
///
/// ```
/// let connection = skep::Database::open_in_memory()?.connect();
/// let statement = connection.prepare("SELECT :width * :height")?;
/// let area = statement.query_row(skep::Params::new().named("width", 3).named("height", 4))?;
/// assert_eq!(area.get::<i64>(0)?, 12);
/// assert_eq!(statement.query_row((5, 6))?.get::<i64>(0)?, 30);
/// # Ok::<(), skep::Error>(())
/// ```
pub struct Statement {
    connection: Weak<ConnectionState>,
    prepared: Arc<Prepared>,
    cancel: CancelHandle,
}

impl Statement {
    pub(super) fn new(connection: &Arc<ConnectionState>, prepared: Arc<Prepared>) -> Self {
        Self { connection: Arc::downgrade(connection), prepared, cancel: connection.cancel.part() }
    }

    /// Like [`Connection::execute`](super::Connection::execute).
    pub fn execute(&self, params: impl Into<Params>) -> Result<u64> {
        self.query(params)?.finish()
    }

    /// Runs the statement for each row of parameters, all or none, and returns the number of rows
    /// changed. An `INSERT INTO ... VALUES` of one row is run once for many of them.
    pub fn execute_many<P: Into<Params>>(&self, rows: impl IntoIterator<Item = P>) -> Result<u64> {
        let mut rows = rows.into_iter().map(Into::into);
        execute_many(&*self.connection()?, &self.prepared, &mut rows)
    }

    /// Like [`Connection::query`](super::Connection::query).
    pub fn query(&self, params: impl Into<Params>) -> Result<Rows> {
        let params = params.into();
        let connection = self.connection()?;
        let cancel = connection.cancel.token().or(&self.cancel.token());
        connection.run(cancel, |session, control| {
            let values = params.bind(&self.prepared, session)?;
            session.execute(&self.prepared, &values, control)
        })
    }

    /// Like [`Connection::query_row`](super::Connection::query_row).
    pub fn query_row(&self, params: impl Into<Params>) -> Result<Row> {
        self.query(params)?.first()
    }

    /// Like [`Connection::query_map`](super::Connection::query_map).
    pub fn query_map<T, F: FnMut(&Row) -> Result<T>>(
        &self,
        params: impl Into<Params>,
        map: F,
    ) -> Result<MappedRows<F>> {
        Ok(self.query(params)?.mapped(map))
    }

    /// A handle that stops this statement, and leaves the connection's others alone. It does not
    /// reach [`execute_many`](Self::execute_many).
    pub fn cancel_handle(&self) -> CancelHandle {
        self.cancel.clone()
    }

    /// Whether it inserts, updates, deletes or exports rows, and so has a count of them to give.
    pub fn counts_rows(&self) -> bool {
        self.prepared.counts_rows()
    }

    /// The columns that the statement would give with these values, found without running it.
    pub fn columns(&self, params: impl Into<Params>) -> Result<Vec<Column>> {
        let params = params.into();
        let describe = |session: &mut Session| {
            let values = params.bind(&self.prepared, session)?;
            session.columns(&self.prepared, &values)
        };
        Ok(self.connection()?.with_session(describe)?.into_iter().map(Column::new).collect())
    }

    /// The number of values that the statement needs.
    pub fn parameter_count(&self) -> usize {
        self.prepared.parameters().len()
    }

    /// The name, without its colon, of the parameter numbered `index` from 0, if it has one.
    pub fn parameter_name(&self, index: usize) -> Option<&str> {
        self.prepared.parameters().get(index)?.as_deref()
    }

    fn connection(&self) -> Result<Arc<ConnectionState>> {
        self.connection
            .upgrade()
            .ok_or_else(|| error!(Misuse, "the statement's connection has been closed"))
    }
}

impl fmt::Debug for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Statement").field(&self.prepared.sql).finish()
    }
}

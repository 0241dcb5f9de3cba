//! Connections, and the transactions and cancel handles that belong to them.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::state::ConnectionState;
use super::{
    AggregateFunction, Appender, CancelHandle, MappedRows, Params, Progress, Row, Rows,
    ScalarFunction, Statement, TableFunction,
};
use crate::base::error::Result;
use crate::session::{Control, Prepared, Session};
use crate::sql;
use crate::statement::Output;

/// A session on a database, with its own settings, transaction and temporary tables.
///
/// It runs one statement at a time, so give each thread a connection of its own. Dropping it rolls
/// back its transaction and frees its locks.
///
/// ```
/// let connection = skep::Database::open_in_memory()?.connect();
/// let script = "CREATE TABLE t (id INT, name STRING); INSERT INTO t VALUES (1, 'one')";
/// connection.execute_batch(script)?;
/// connection.execute("INSERT INTO t VALUES (?, ?)", (2, "two"))?;
/// let name: String = connection.query_row("SELECT name FROM t WHERE id = $1", [2])?.get("name")?;
/// assert_eq!(name, "two");
/// # Ok::<(), skep::Error>(())
/// ```
pub struct Connection {
    pub(super) state: Arc<ConnectionState>,
}

impl Connection {
    pub(super) fn new(session: Session) -> Self {
        Self { state: Arc::new(ConnectionState::new(session)) }
    }

    /// Runs one statement, and returns the number of rows that it inserted, updated, deleted or
    /// exported.
    pub fn execute(&self, sql: &str, params: impl Into<Params>) -> Result<u64> {
        self.query(sql, params)?.finish()
    }

    /// Runs a script, up to its first error. Any rows are computed and discarded.
    pub fn execute_batch(&self, sql: &str) -> Result<()> {
        // One token serves the whole script, so that a cancel between two statements stops it too.
        let cancel = self.state.cancel.token();
        for piece in sql::split(sql) {
            let run = |session: &mut Session, control: &Control| {
                let prepared = session.prepare(&piece.text, piece.origin)?;
                session.execute(&prepared, &[], control)
            };
            self.state
                .run(cancel.clone(), run)
                .and_then(Rows::finish)
                .map_err(|error| error.at(piece.origin))?;
        }
        Ok(())
    }

    /// Runs one statement, whose rows are computed as they are read.
    pub fn query(&self, sql: &str, params: impl Into<Params>) -> Result<Rows> {
        let params = params.into();
        self.state.start(|session, control| {
            let prepared = session.prepare(sql, sql::START)?;
            let values = params.bind(&prepared, session)?;
            session.execute(&prepared, &values, control)
        })
    }

    /// The first row of a query, or a `NotFound` error if it has none.
    pub fn query_row(&self, sql: &str, params: impl Into<Params>) -> Result<Row> {
        self.query(sql, params)?.first()
    }

    /// Like [`query`](Self::query), with each row passed through `map`.
    ///
    /// ```
    /// let connection = skep::Database::open_in_memory()?.connect();
    /// let squares = connection.query_map("SELECT n * n FROM range(?) r(n)", [3], |row| row.get(0))?;
    /// assert_eq!(squares.collect::<skep::Result<Vec<i64>>>()?, [0, 1, 4]);
    /// # Ok::<(), skep::Error>(())
    /// ```
    pub fn query_map<T, F: FnMut(&Row) -> Result<T>>(
        &self,
        sql: &str,
        params: impl Into<Params>,
        map: F,
    ) -> Result<MappedRows<F>> {
        Ok(self.query(sql, params)?.mapped(map))
    }

    /// Parses a statement, to be run many times. Names in it are looked up each time that it runs.
    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        let prepared: Prepared =
            self.state.with_session(|session| session.prepare(sql, sql::START))?;
        Ok(Statement::new(&self.state, prepared.into()))
    }

    /// Like [`prepare`](Self::prepare), but the last 32 short texts are parsed only once.
    pub fn prepare_cached(&self, sql: &str) -> Result<Statement> {
        let prepared = self.state.with_session(|session| session.prepare_cached(sql))?;
        Ok(Statement::new(&self.state, prepared))
    }

    /// SQL that lays the tables out for `workload`, which is a script of typical queries. It changes
    /// nothing, and each statement that it cannot use gives a warning. The setting
    /// `skep.advise.budget` limits the space.
    ///
    /// ```
    /// let connection = skep::Database::open_in_memory()?.connect();
    /// connection.execute("CREATE TABLE t AS SELECT n % 7 AS day, n FROM range(500000) r(n)", ())?;
    /// connection.set("skep.advise.budget", "1MB")?;
    /// let advice = connection.advise("SELECT sum(n) FROM t WHERE day > 2 GROUP BY day")?;
    /// assert!(advice.contains("CREATE MATERIALIZED VIEW"));
    /// connection.execute_batch(&advice)?;
    /// # Ok::<(), skep::Error>(())
    /// ```
    pub fn advise(&self, workload: &str) -> Result<String> {
        let mut advice = String::new();
        let rows = self.state.start(|session, control| {
            advice = session.advise(workload, control)?;
            Ok(Output::nothing())
        });
        rows?.finish()?;
        Ok(advice)
    }

    /// Begins a transaction, which is rolled back unless it is committed.
    pub fn transaction(&self) -> Result<Transaction<'_>> {
        self.execute("BEGIN", ())?;
        self.state.open_transaction_guard();
        Ok(Transaction { connection: self })
    }

    /// Runs `work` in the open transaction, or else in one of its own. If it fails, all that it did
    /// is undone, and an open transaction goes on without it. An [`Appender`] that it uses should
    /// be made within it.
    pub fn atomically<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.state.atomically(|| work(self))
    }

    /// Has a statement that changes the rows of a stored table begin a transaction, if none is open,
    /// as Python's `sqlite3` does. So does [`atomically`](Self::atomically). It is off at first.
    pub fn set_implicit_transactions(&self, is_on: bool) -> Result<()> {
        self.state.with_session(|session| {
            session.set_begins_implicitly(is_on);
            Ok(())
        })
    }

    /// Whether a transaction is open.
    pub fn in_transaction(&self) -> bool {
        self.state.inspect_session().in_transaction()
    }

    /// Starts adding rows in bulk to a table, which is named as in SQL.
    pub fn appender(&self, table: &str) -> Result<Appender<'_>> {
        Appender::new(&self.state, table)
    }

    /// Does what `SET name=value` does, with the value taken as it is. A name such as `hivevar:day`
    /// sets a variable.
    pub fn set(&self, name: &str, value: &str) -> Result<()> {
        self.state.with_session(|session| session.set(name, value))
    }

    /// Like [`set`](Self::set), for a name and a value from someone who may do no more than SQL
    /// may. With no value, it does what `RESET name` does.
    pub fn set_as_sql(&self, name: &str, value: Option<&str>) -> Result<()> {
        self.state.with_session(|session| session.set_as_sql(name, value))
    }

    /// The value of a setting or, under a name such as `hivevar:day`, of a variable.
    pub fn setting(&self, name: &str) -> Option<String> {
        self.state.inspect_session().setting(name)
    }

    /// The text with each `${variable}` filled in, as a statement's is before it is parsed.
    pub fn substitute(&self, text: &str) -> Result<String> {
        self.state.with_session(|session| session.substitute(text))
    }

    /// The `memory_limit` in bytes, which all the connections of a database share.
    pub fn memory_limit(&self) -> usize {
        self.state.inspect_session().memory_limit()
    }

    /// Counts so many bytes against `memory_limit` for as long as the connection is open, in place of
    /// any earlier number. It is for what the program itself holds to serve the connection.
    pub fn set_aside_memory(&self, bytes: usize) {
        self.state.inspect_session().set_aside_memory(bytes);
    }

    /// Makes a function available to this connection's SQL, in place of any earlier one of that
    /// name.
    pub fn create_function(&self, function: ScalarFunction) -> Result<()> {
        self.state.with_session(|session| {
            session.create_function(function.into_user_function(self.state.id)?)
        })
    }

    /// Like [`create_function`](Self::create_function), for an aggregate.
    pub fn create_aggregate(&self, function: AggregateFunction) -> Result<()> {
        self.create_function(function.0)
    }

    /// Like [`create_function`](Self::create_function), for a table function.
    pub fn create_table_function(&self, function: TableFunction) -> Result<()> {
        self.create_function(function.0)
    }

    /// A handle with which another thread can stop this connection's statements.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.state.cancel.clone()
    }

    /// How far the statement that began last has got, unless it has ended. Any thread may ask.
    pub fn progress(&self) -> Option<Progress> {
        let (report, began) = self.state.latest.lock().clone()?;
        Some(Progress::of(&*report.upgrade()?, began))
    }

    /// Has `handler` called, on another thread, about ten times a second while a statement runs.
    /// It may cancel the statement, but must not otherwise use this connection.
    pub fn set_progress_handler(&self, handler: impl Fn(Progress) + Send + Sync + 'static) {
        let id = self.state.id;
        *self.state.progress.lock() =
            Some(Arc::new(move |progress| id.call_back(|| handler(progress))));
    }

    /// Stops reporting the progress of later statements.
    pub fn clear_progress_handler(&self) {
        *self.state.progress.lock() = None;
    }

    /// The warnings given since the last call, oldest first. A query may give more until its rows
    /// end.
    pub fn take_warnings(&self) -> Vec<String> {
        self.state.warnings.take()
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}

/// An open transaction. It is used like its connection, and rolls back when dropped. Once a
/// conflict or a deadlock has rolled it back, the connection refuses statements until then.
///
/// ```
/// let connection = skep::Database::open_in_memory()?.connect();
/// let transaction = connection.transaction()?;
/// transaction.execute("CREATE TABLE t (id INT)", ())?;
/// drop(transaction);
/// assert_eq!(connection.query("SHOW TABLES", ())?.count(), 0);
/// # Ok::<(), skep::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "a transaction is rolled back unless it is committed"]
pub struct Transaction<'a> {
    connection: &'a Connection,
}

impl Transaction<'_> {
    /// Makes the transaction's changes durable and visible. After an error, none of them is.
    pub fn commit(self) -> Result<()> {
        self.execute("COMMIT", ()).map(drop)
    }

    /// Undoes the transaction's changes.
    pub fn rollback(self) -> Result<()> {
        self.connection.state.with_session(Session::abandon_transaction)
    }
}

impl Deref for Transaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.connection.state.close_transaction_guard();
    }
}

//! Connections, and the transactions and cancel handles that belong to them.

use std::fmt;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};

use super::callback::ConnectionId;
use super::progress::{ProgressHandler, Watcher};
use super::{Appender, Params, Progress, Row, Rows, ScalarFunction, Statement, guarded};
use crate::base::cancel::Cancel;
use crate::base::error::{Error, ErrorKind, Result};
use crate::exec::Report;
use crate::session::{Control, Prepared, Session};
use crate::sql;
use crate::statement::Output;

/// Warnings that nobody takes are dropped, oldest first, beyond this many.
const MAX_WARNINGS: usize = 1000;

/// A session on a database, with its own settings, transaction and temporary tables.
///
/// It runs one statement at a time, so give each thread a connection of its own. Dropping it rolls back its
/// transaction and frees its locks.
///
/// ```
/// let connection = skep::Database::open_in_memory()?.connect();
/// connection.execute_batch("CREATE TABLE t (id INT, name STRING); INSERT INTO t VALUES (1, 'one')")?;
/// connection.execute("INSERT INTO t VALUES (?, ?)", (2, "two"))?;
/// let name: String = connection.query_row("SELECT name FROM t WHERE id = $1", [2])?.get("name")?;
/// assert_eq!(name, "two");
/// # Ok::<(), skep::Error>(())
/// ```
pub struct Connection {
    pub(super) shared: Arc<Shared>,
}

pub(super) struct Shared {
    id: ConnectionId,
    session: Mutex<Session>,
    cancel: CancelHandle,
    warnings: Warnings,
    progress: Mutex<Option<ProgressHandler>>,
    guard: Mutex<Guard>,
    /// A failure that had no caller to be returned to. The next statement fails with it.
    unreported: Mutex<Option<Error>>,
    /// How often the session has been used. While this stays the same, so does its transaction.
    calls: AtomicU64,
}

/// The state of the connection's [`Transaction`].
#[derive(Default)]
enum Guard {
    #[default]
    Absent,
    Open,
    /// This error rolled it back. Whatever is run before it is dropped was meant to be part of it, and is refused.
    Failed(Error),
}

impl Connection {
    pub(super) fn new(session: Session) -> Self {
        let (cancel, warnings) = (CancelHandle(Arc::default()), Warnings::default());
        let (progress, guard, unreported, calls) = Default::default();
        let session = Mutex::new(session);
        let id = ConnectionId::unique();
        Self {
            shared: Arc::new(Shared {
                id,
                session,
                cancel,
                warnings,
                progress,
                guard,
                unreported,
                calls,
            }),
        }
    }

    /// Runs one statement, and returns the number of rows that it inserted, updated, deleted or exported.
    pub fn execute(&self, sql: &str, params: impl Into<Params>) -> Result<u64> {
        self.query(sql, params)?.finish()
    }

    /// Runs a script, up to its first error. Any rows are computed and discarded.
    pub fn execute_batch(&self, sql: &str) -> Result<()> {
        let cancel = self.shared.cancel.token();
        for piece in sql::split(sql) {
            let run = |session: &mut Session, control: &Control| {
                session.execute(&session.prepare(&piece.text, piece.origin)?, &[], control)
            };
            self.shared
                .run(cancel.clone(), run)
                .and_then(Rows::finish)
                .map_err(|error| error.at(piece.origin))?;
        }
        Ok(())
    }

    /// Runs one statement, whose rows are computed as they are read.
    pub fn query(&self, sql: &str, params: impl Into<Params>) -> Result<Rows> {
        let params = params.into();
        self.shared.start(|session, control| {
            let prepared = session.prepare(sql, sql::START)?;
            session.execute(&prepared, &params.bind(prepared.parameters())?, control)
        })
    }

    /// The first row of a query, or a `NotFound` error if it has none.
    pub fn query_row(&self, sql: &str, params: impl Into<Params>) -> Result<Row> {
        self.query(sql, params)?.first()
    }

    /// Parses a statement, to be run many times. Names in it are looked up each time that it runs.
    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        let prepared: Prepared =
            self.shared.with_session(|session| session.prepare(sql, sql::START))?;
        Ok(Statement::new(&self.shared, prepared))
    }

    /// Begins a transaction, which is rolled back unless it is committed.
    pub fn transaction(&self) -> Result<Transaction<'_>> {
        self.execute("BEGIN", ())?;
        *self.shared.guard.lock() = Guard::Open;
        Ok(Transaction { connection: self })
    }

    /// Runs `work` in the open transaction, or else in one of its own. If it fails, all that it did is undone, and an
    /// open transaction goes on without it. An [`Appender`] that it uses should be made within it.
    pub fn atomically<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let open = self.shared.with_session(|session| Ok(session.transactor.savepoint()))?;
        let Some(savepoint) = open else {
            let transaction = self.transaction()?;
            let result = work(self)?;
            return transaction.commit().map(|()| result);
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| work(self)));
        if !matches!(outcome, Ok(Ok(_))) {
            self.shared.session.lock().transactor.return_to(savepoint);
        }
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Whether a transaction is open.
    pub fn in_transaction(&self) -> bool {
        self.shared.inspect_session().in_transaction()
    }

    /// Starts adding rows in bulk to a table, which is named as in SQL.
    pub fn appender(&self, table: &str) -> Result<Appender<'_>> {
        Appender::new(self, table)
    }

    /// Does what `SET name=value` does, with the value taken as it is. A name such as `hivevar:day` sets a variable.
    pub fn set(&self, name: &str, value: &str) -> Result<()> {
        self.shared.with_session(|session| session.set(name, value))
    }

    /// The value of a setting or, under a name such as `hivevar:day`, of a variable.
    pub fn setting(&self, name: &str) -> Option<String> {
        self.shared.inspect_session().setting(name)
    }

    /// The `memory_limit` in bytes, which all the connections of a database share.
    pub fn memory_limit(&self) -> usize {
        self.shared.inspect_session().memory_limit()
    }

    /// Makes a function available to this connection's SQL, in place of any earlier one of that name.
    pub fn create_function(&self, function: ScalarFunction) -> Result<()> {
        self.shared.with_session(|session| {
            session.create_function(function.into_user_function(self.shared.id)?)
        })
    }

    /// A handle with which another thread can stop this connection's statements.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.shared.cancel.clone()
    }

    /// Has `handler` called, on another thread, about ten times a second while a statement runs.
    /// It may cancel the statement, but must not otherwise use this connection.
    pub fn set_progress_handler(&self, handler: impl Fn(Progress) + Send + Sync + 'static) {
        let id = self.shared.id;
        *self.shared.progress.lock() =
            Some(Arc::new(move |progress| id.call_back(|| handler(progress))));
    }

    /// Stops reporting the progress of later statements.
    pub fn clear_progress_handler(&self) {
        *self.shared.progress.lock() = None;
    }

    /// The warnings given since the last call, oldest first. A query may give more until its rows end.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.warnings.0.lock())
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}

impl Shared {
    /// After a fault in skep nothing is known of the transaction, so it is rolled back.
    pub(super) fn with_session<T>(
        &self,
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        self.id.refuse_reentry()?;
        let mut session = self.session.lock();
        self.calls.fetch_add(1, Relaxed);
        let result = guarded(|| work(&mut session));
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Internal) {
            let _ = guarded(|| session.abandon_transaction());
        }
        let mut guard = self.guard.lock();
        if matches!(*guard, Guard::Open) && !session.in_transaction() {
            *guard = result.as_ref().err().cloned().map_or(Guard::Absent, Guard::Failed);
        }
        result
    }

    /// For a method that cannot return an error. Within a callback it unwinds, which fails the statement.
    fn inspect_session(&self) -> MutexGuard<'_, Session> {
        if let Err(error) = self.id.refuse_reentry() {
            resume_unwind(Box::new(error.to_string()));
        }
        self.session.lock()
    }

    pub(super) fn fail_next_statement(&self, error: Error) {
        *self.unreported.lock() = Some(error);
    }

    pub(super) fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    pub(super) fn refuse_if_rolled_back(&self) -> Result<()> {
        let Guard::Failed(cause) = &*self.guard.lock() else { return Ok(()) };
        Err(Error::new(cause.kind(), cause.message())
            .context("the transaction was rolled back earlier"))
    }

    pub(super) fn start(
        &self,
        statement: impl FnOnce(&mut Session, &Control) -> Result<Output>,
    ) -> Result<Rows> {
        self.run(self.cancel.token(), statement)
    }

    fn run(
        &self,
        cancel: Cancel,
        statement: impl FnOnce(&mut Session, &Control) -> Result<Output>,
    ) -> Result<Rows> {
        self.refuse_if_rolled_back()?;
        self.unreported.lock().take().map_or(Ok(()), Err)?;
        let control = Control { cancel, report: Arc::default() };
        let watcher = self
            .progress
            .lock()
            .clone()
            .and_then(|handler| Watcher::start(handler, control.report.clone()));
        let running = Running {
            report: control.report.clone(),
            warnings: self.warnings.clone(),
            _watcher: watcher,
        };
        let output = self.with_session(|session| statement(session, &control))?;
        running.hand_over_warnings();
        Ok(Rows::new(output, running))
    }
}

#[derive(Clone, Default)]
struct Warnings(Arc<Mutex<Vec<String>>>);

/// Lives as long as a statement runs, and passes what it has to say to its connection.
pub(super) struct Running {
    pub report: Arc<Report>,
    warnings: Warnings,
    _watcher: Option<Watcher>,
}

impl Running {
    fn hand_over_warnings(&self) {
        let mut kept = self.warnings.0.lock();
        let earlier = kept.len();
        // A statement that had to start again says everything twice.
        for warning in self.report.warnings.lock().drain(..).take(MAX_WARNINGS) {
            if !kept[earlier..].contains(&warning) {
                kept.push(warning);
            }
        }
        let excess = kept.len().saturating_sub(MAX_WARNINGS);
        kept.drain(..excess);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // The count is whole only now.
        let losses = self.report.losses.tally().warning();
        self.report.warnings.lock().splice(..0, losses);
        self.hand_over_warnings();
    }
}

/// Stops a connection's statements from any thread.
///
/// ```
/// let connection = skep::Database::open_in_memory()?.connect();
/// let mut rows = connection.query("SELECT * FROM range(1000000000)", ())?;
/// let handle = connection.cancel_handle();
/// std::thread::spawn(move || handle.cancel()).join().unwrap();
/// assert_eq!(rows.find_map(Result::err).unwrap().kind(), skep::ErrorKind::Cancelled);
/// # Ok::<(), skep::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CancelHandle(Arc<Mutex<Cancel>>);

impl CancelHandle {
    /// Makes the statements that have begun fail with `Cancelled`. Later ones are not affected.
    pub fn cancel(&self) {
        let mut token = self.0.lock();
        token.cancel();
        *token = token.successor();
    }

    /// Cancels the statements that have begun and all later ones, and waits until they have removed their unfinished
    /// output files. A program that must end, as on SIGTERM, calls this first: skep handles no signals itself.
    pub fn shut_down(&self) {
        let token = self.token();
        token.cancel();
        token.wait_for_cleanups();
    }

    fn token(&self) -> Cancel {
        self.0.lock().clone()
    }
}

/// An open transaction. It is used like its connection, and rolls back when dropped. Once a conflict or a deadlock has
/// rolled it back, the connection refuses statements until then.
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
        self.connection.shared.with_session(Session::abandon_transaction)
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
        let _ = self.connection.shared.with_session(Session::abandon_transaction);
        *self.connection.shared.guard.lock() = Guard::Absent;
        // Rows that an appender failed to write would have been rolled back anyway.
        *self.connection.shared.unreported.lock() = None;
    }
}

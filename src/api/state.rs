//! The state of a connection, which its prepared statements and appenders share with it.
//!
//! Every statement starts in [`ConnectionState::run`], however the user asked for it.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::callback::ConnectionId;
use super::progress::{ProgressHandler, Watcher};
use super::running::{RunningStatement, Warnings};
use super::unwind::guarded;
use super::{CancelHandle, Rows};
use crate::base::cancel::Cancel;
use crate::base::error::{Error, ErrorKind, Result};
use crate::exec::StatementReport;
use crate::session::{Control, Session};
use crate::statement::Output;

/// A session, and what the API keeps beside it.
pub(super) struct ConnectionState {
    pub id: ConnectionId,
    session: Mutex<Session>,
    pub cancel: CancelHandle,
    pub warnings: Warnings,
    pub progress: Mutex<Option<ProgressHandler>>,
    /// The report of the statement that began last, and when it did.
    pub latest: Mutex<Option<(Weak<StatementReport>, Instant)>>,
    guard: Mutex<GuardState>,
    /// An error that had no caller to go to, from an appender being dropped. The next statement
    /// fails with it.
    unreported: Mutex<Option<LostRows>>,
    /// How often the session has been used. While this stays the same, so does its transaction.
    calls: AtomicU64,
}

/// Rows that a dropped appender could not write.
pub struct LostRows {
    pub error: Error,
    /// Whether some were appended before the open transaction began, and so outlive its rollback.
    pub predate_transaction: bool,
}

/// The state of the connection's [`Transaction`](super::Transaction) guard.
#[derive(Default)]
enum GuardState {
    #[default]
    Absent,
    Open,
    /// This error rolled the transaction back. Statements are refused until the guard is dropped,
    /// since they were meant to be part of it.
    Failed(Error),
}

impl ConnectionState {
    pub fn new(session: Session) -> Self {
        Self {
            id: ConnectionId::unique(),
            session: Mutex::new(session),
            cancel: CancelHandle::new(),
            warnings: Warnings::default(),
            progress: Mutex::default(),
            latest: Mutex::default(),
            guard: Mutex::default(),
            unreported: Mutex::default(),
            calls: AtomicU64::new(0),
        }
    }

    /// Notes that the open transaction belongs to a `Transaction` guard.
    pub fn open_transaction_guard(&self) {
        *self.guard.lock() = GuardState::Open;
    }

    /// Rolls back the guard's transaction if it is still open, and accepts statements again.
    pub fn close_transaction_guard(&self) {
        let _ = self.with_session(Session::abandon_transaction);
        *self.guard.lock() = GuardState::Absent;
        // The transaction's own rows would have been rolled back even if they had been written.
        self.unreported.lock().take_if(|lost| !lost.predate_transaction);
    }

    /// Does what `Connection::atomically` says.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.refuse_if_rolled_back()?;
        let (is_implicit, savepoint) = self.with_session(|session| {
            let is_implicit = session.begin_implicitly(&Control::default())?;
            Ok((is_implicit, session.transactor.savepoint()))
        })?;
        let is_own = savepoint.is_none();
        if is_own {
            self.execute("BEGIN")?;
            self.open_transaction_guard();
        }
        // A panic in `work` undoes its statements too, and then goes on to the caller.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let result = work()?;
            if is_own {
                self.execute("COMMIT")?;
            }
            Ok(result)
        }));
        let has_failed = !matches!(outcome, Ok(Ok(_)));
        match savepoint {
            None => self.close_transaction_guard(),
            Some(_) if has_failed && is_implicit => self.close_transaction_guard(),
            Some(savepoint) if has_failed => self.session.lock().transactor.return_to(savepoint),
            Some(_) => {}
        }
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Runs a statement that has no parameters and no rows.
    fn execute(&self, sql: &str) -> Result<()> {
        let run = |session: &mut Session, control: &Control| {
            let prepared = session.prepare(sql, crate::sql::START)?;
            session.execute(&prepared, &[], control)
        };
        self.start(run).map(drop)
    }

    /// Runs `work` on the session, and turns a panic into an error.
    pub fn with_session<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        self.id.refuse_reentry()?;
        let mut session = self.session.lock();
        self.calls.fetch_add(1, Relaxed);
        let result = guarded(|| work(&mut session));
        // After a fault in skep nothing is known of the transaction, so it is rolled back.
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Internal) {
            let _ = guarded(|| session.abandon_transaction());
        }
        let mut guard = self.guard.lock();
        if matches!(*guard, GuardState::Open) && !session.in_transaction() {
            // The call has ended the guard's transaction: as it was asked to, or by failing.
            *guard = match &result {
                Ok(_) => GuardState::Absent,
                Err(error) => GuardState::Failed(error.clone()),
            };
        }
        result
    }

    /// Locks the session for a method that cannot return an error. Within a callback it unwinds,
    /// which fails the statement.
    pub fn inspect_session(&self) -> MutexGuard<'_, Session> {
        if let Err(error) = self.id.refuse_reentry() {
            resume_unwind(Box::new(error.to_string()));
        }
        self.session.lock()
    }

    pub fn fail_next_statement(&self, lost: LostRows) {
        *self.unreported.lock() = Some(lost);
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    pub fn refuse_if_rolled_back(&self) -> Result<()> {
        let GuardState::Failed(cause) = &*self.guard.lock() else { return Ok(()) };
        Err(Error::new(cause.kind(), cause.message())
            .context("the transaction was rolled back earlier"))
    }

    /// Starts a statement, which only a later cancel can stop.
    pub fn start(
        &self,
        statement: impl FnOnce(&mut Session, &Control) -> Result<Output>,
    ) -> Result<Rows> {
        self.run(self.cancel.token(), statement)
    }

    /// Starts a statement under `cancel`, which the statements of a script share.
    pub fn run(
        &self,
        cancel: Cancel,
        statement: impl FnOnce(&mut Session, &Control) -> Result<Output>,
    ) -> Result<Rows> {
        self.refuse_if_rolled_back()?;
        if let Some(lost) = self.unreported.lock().take() {
            return Err(lost.error);
        }
        let control = Control { cancel, report: Arc::default() };
        *self.latest.lock() = Some((Arc::downgrade(&control.report), Instant::now()));
        let watcher = self
            .progress
            .lock()
            .clone()
            .and_then(|handler| Watcher::start(handler, control.report.clone()));
        let mut running =
            RunningStatement::new(control.report.clone(), self.warnings.clone(), watcher);
        let (output, threads) = self.with_session(|session| {
            running.is_emulating = session.is_emulating();
            let output = statement(session, &control).map_err(|error| running.explained(error))?;
            Ok((output, session.threads()))
        })?;
        running.hand_over_warnings();
        Ok(Rows::new(output, running, threads))
    }
}

//! The state of a connection, which its prepared statements and appenders share with it.
//!
//! Every statement starts in [`Shared::run`], however the user asked for it.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};

use super::callback::ConnectionId;
use super::progress::{ProgressHandler, Watcher};
use super::running::{Running, Warnings};
use super::unwind::guarded;
use super::{CancelHandle, Rows};
use crate::base::cancel::Cancel;
use crate::base::error::{Error, ErrorKind, Result};
use crate::session::{Control, Session};
use crate::statement::Output;
use crate::transaction::Savepoint;

pub(super) struct Shared {
    pub id: ConnectionId,
    session: Mutex<Session>,
    pub cancel: CancelHandle,
    pub warnings: Warnings,
    pub progress: Mutex<Option<ProgressHandler>>,
    guard: Mutex<Guard>,
    /// A failure that had no caller to be returned to. The next statement fails with it.
    unreported: Mutex<Option<Error>>,
    /// How often the session has been used. While this stays the same, so does its transaction.
    calls: AtomicU64,
}

/// The state of the connection's [`Transaction`](super::Transaction) guard.
#[derive(Default)]
enum Guard {
    #[default]
    Absent,
    Open,
    /// This error rolled it back. Whatever is run before it is dropped was meant to be part of it, and is refused.
    Failed(Error),
}

impl Shared {
    pub fn new(session: Session) -> Self {
        Self {
            id: ConnectionId::unique(),
            session: Mutex::new(session),
            cancel: CancelHandle::new(),
            warnings: Warnings::default(),
            progress: Mutex::default(),
            guard: Mutex::default(),
            unreported: Mutex::default(),
            calls: AtomicU64::new(0),
        }
    }

    /// Notes that the open transaction belongs to a `Transaction` guard.
    pub fn open_transaction_guard(&self) {
        *self.guard.lock() = Guard::Open;
    }

    /// Rolls back the guard's transaction if it is still open, and accepts statements again.
    pub fn close_transaction_guard(&self) {
        let _ = self.with_session(Session::abandon_transaction);
        *self.guard.lock() = Guard::Absent;
        // Rows that an appender failed to write would have been rolled back anyway.
        *self.unreported.lock() = None;
    }

    pub fn return_to(&self, savepoint: Savepoint) {
        self.session.lock().transactor.return_to(savepoint);
    }

    /// After a fault in skep nothing is known of the transaction, so it is rolled back.
    pub fn with_session<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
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
    pub fn inspect_session(&self) -> MutexGuard<'_, Session> {
        if let Err(error) = self.id.refuse_reentry() {
            resume_unwind(Box::new(error.to_string()));
        }
        self.session.lock()
    }

    pub fn fail_next_statement(&self, error: Error) {
        *self.unreported.lock() = Some(error);
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    pub fn refuse_if_rolled_back(&self) -> Result<()> {
        let Guard::Failed(cause) = &*self.guard.lock() else { return Ok(()) };
        Err(Error::new(cause.kind(), cause.message())
            .context("the transaction was rolled back earlier"))
    }

    pub fn start(
        &self,
        statement: impl FnOnce(&mut Session, &Control) -> Result<Output>,
    ) -> Result<Rows> {
        self.run(self.cancel.token(), statement)
    }

    pub fn run(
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
        let running = Running::new(control.report.clone(), self.warnings.clone(), watcher);
        let output = self.with_session(|session| statement(session, &control))?;
        running.hand_over_warnings();
        Ok(Rows::new(output, running))
    }
}

//! A running statement's way to locks and to space in the file, shared by all of its threads.
//!
//! Invariant: once the statement is over, a thread that it left behind can get no lock or writer.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::connection::{ConnectionContext, HeldLocks, LockOrigin};
use super::effects::{Effects, RequiredLocks, TableWriters};
use super::policy::{LockPolicy, is_lockable, on_file};
use super::request::StatementRequest;
use crate::base::error::{Result, bail};
use crate::catalog::{Change, PartitionWrite, Table, WriteAccess};
use crate::lock::{Claim, Holder, LockMode};
use crate::storage::ExtentWriter;
use crate::types::Scalar;

/// What to do about a lock that is not free.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wait {
    UntilTimeout,
    /// Fail with `LockTimeout` at once.
    Never,
}

/// The part of a statement that its threads share, and that lasts from one attempt to the next.
pub(super) struct StatementAccess {
    pub connection: ConnectionContext,
    pub request: StatementRequest,
    pub policy: LockPolicy,
    /// `None` within a commit, which must not wait for any lock.
    holder: Option<Arc<Holder>>,
    pub effects: Mutex<Effects>,
    /// `None` once the statement is over. It is held while waiting, so that the statement waits for
    /// one thing at a time.
    writers: Mutex<Option<TableWriters>>,
}

/// Ends the statement's right to write when dropped, however long its `Execution` is kept.
pub(super) struct OpenAccess(Arc<StatementAccess>);

impl Deref for OpenAccess {
    type Target = Arc<StatementAccess>;

    fn deref(&self) -> &Arc<StatementAccess> {
        &self.0
    }
}

impl Drop for OpenAccess {
    fn drop(&mut self) {
        self.0.writers.lock().take();
    }
}

impl StatementAccess {
    /// Starts a statement, in the transaction with this id and these writers if there is one. The locks that it goes on
    /// to take belong to the `HeldLocks`, which may outlive it.
    pub fn open(
        connection: &ConnectionContext,
        request: &StatementRequest,
        within: Option<(u64, TableWriters)>,
    ) -> Result<(OpenAccess, HeldLocks)> {
        let (transaction_id, writers) = within.unzip();
        let locks = HeldLocks::new(connection, request, transaction_id, LockOrigin::Implicit);
        let access = Self {
            connection: connection.clone(),
            request: request.clone(),
            policy: LockPolicy::of(&request.settings)?,
            holder: Some(locks.holder.clone()),
            effects: Mutex::default(),
            writers: Mutex::new(Some(writers.unwrap_or_default())),
        };
        Ok((OpenAccess(Arc::new(access)), locks))
    }

    /// For the work that a commit does itself, with the transaction's `writer`.
    pub fn for_commit(
        connection: &ConnectionContext,
        request: &StatementRequest,
        writer: &ExtentWriter,
    ) -> Result<OpenAccess> {
        let writers = TableWriters { stored: Some(writer.clone()), temporary: None };
        Ok(OpenAccess(Arc::new(Self {
            connection: connection.clone(),
            request: request.clone(),
            policy: LockPolicy::of(&request.settings)?,
            holder: None,
            effects: Mutex::default(),
            writers: Mutex::new(Some(writers)),
        })))
    }

    /// Ends one attempt. The statement keeps its writers, and so the write lock, for the next.
    pub fn take_effects(&self) -> Effects {
        Effects {
            writers: self.writers.lock().clone().unwrap_or_default(),
            ..std::mem::take(&mut self.effects.lock())
        }
    }

    /// Takes the write lock if it is needed, and then the other locks. Returns whether any of those
    /// is new.
    pub fn obtain(&self, needs: &RequiredLocks, wait: Wait) -> Result<bool> {
        if needs.write_lock {
            self.take_write_lock(wait)?;
        }
        if needs.claims.is_empty() {
            return Ok(false);
        }
        self.while_open(|_| self.acquire(needs.claims.clone(), wait))
    }

    fn acquire(&self, claims: Vec<Claim>, wait: Wait) -> Result<bool> {
        let Some(holder) = &self.holder else { return Ok(false) };
        let timeout = match wait {
            Wait::UntilTimeout => self.policy.timeout(&self.request.settings),
            Wait::Never => Duration::ZERO,
        };
        self.connection.warehouse.locks.acquire(holder, claims, timeout, &self.request.cancel)
    }

    /// The writer for the database file. The first call takes the write lock.
    fn take_write_lock(&self, wait: Wait) -> Result<ExtentWriter> {
        self.while_open(|writers| {
            if let Some(writer) = &writers.stored {
                return Ok(writer.clone());
            }
            let timeout = match wait {
                Wait::UntilTimeout => self.request.settings.lock_timeout,
                Wait::Never => Duration::ZERO,
            };
            let writer = self.connection.take_write_lock(timeout, &self.request.cancel)?;
            // A VACUUM in this process shares the write lock, so it takes a second lock to keep it
            // out.
            self.acquire(vec![on_file(LockMode::SharedWrite)], wait)?;
            writers.stored = Some(writer.clone());
            Ok(writer)
        })
    }

    /// Runs `action` with the writers locked, unless the statement is over.
    pub fn while_open<T>(&self, action: impl FnOnce(&mut TableWriters) -> Result<T>) -> Result<T> {
        let mut writers = self.writers.lock();
        match writers.as_mut() {
            Some(writers) => action(writers),
            None => bail!(Internal, "a statement went on writing after its end"),
        }
    }
}

impl WriteAccess for StatementAccess {
    fn writer(&self, table: &Table) -> Result<ExtentWriter> {
        if is_lockable(table) {
            return self.take_write_lock(Wait::UntilTimeout);
        }
        self.while_open(|writers| {
            if let Some(writer) = &writers.temporary {
                return Ok(writer.clone());
            }
            let writer = self.connection.temporary_writer(&self.request)?;
            writers.temporary = Some(writer.clone());
            Ok(writer)
        })
    }

    fn lock_partition(&self, table: &Table, key: &[Scalar], write: PartitionWrite) -> Result<()> {
        let mode = match write {
            PartitionWrite::Append => LockMode::SharedWrite,
            PartitionWrite::RemoveRows => LockMode::ExclusiveWrite,
        };
        let claims = Vec::from_iter(self.policy.for_first_row(table, key, mode));
        let needs = RequiredLocks { write_lock: is_lockable(table), claims };
        self.obtain(&needs, Wait::UntilTimeout).map(drop)
    }

    fn record(&self, change: Change) {
        self.effects.lock().changes.push(change);
    }
}

//! A running statement's way to locks and to space in the file, shared by all of its threads.
//!
//! Invariant: once the statement is over, a thread that it left behind can get no lock or writer.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::connection::{Connection, HeldLocks};
use super::effects::{Effects, Needs, Writers};
use super::policy::{Policy, is_lockable, on_file};
use super::request::Request;
use super::work::Transaction;
use crate::base::error::{Result, error};
use crate::catalog::{Change, Table, WriteAccess};
use crate::lock::{Claim, Holder, Mode};
use crate::storage::ExtentWriter;
use crate::types::Scalar;

/// The part of a statement that its threads share, and that lasts from one attempt to the next.
pub(super) struct Access {
    pub connection: Connection,
    pub request: Request,
    pub policy: Policy,
    holder: Arc<Holder>,
    pub effects: Mutex<Effects>,
    /// `None` once the statement is over. It is held while waiting, so that the statement waits for one thing at a time.
    writers: Mutex<Option<Writers>>,
}

/// Ends the statement's right to write when dropped, however long its `Execution` is kept.
pub(super) struct OpenAccess(Arc<Access>);

impl Deref for OpenAccess {
    type Target = Arc<Access>;

    fn deref(&self) -> &Arc<Access> {
        &self.0
    }
}

impl Drop for OpenAccess {
    fn drop(&mut self) {
        self.0.writers.lock().take();
    }
}

impl Access {
    pub fn open(
        connection: &Connection,
        request: &Request,
        within: Option<&Transaction>,
    ) -> Result<(OpenAccess, HeldLocks)> {
        let locks =
            HeldLocks::new(connection, request, within.map(|transaction| transaction.id), false);
        let access = Self {
            connection: connection.clone(),
            request: request.clone(),
            policy: Policy::of(&request.settings)?,
            holder: locks.holder.clone(),
            effects: Mutex::default(),
            writers: Mutex::new(Some(within.map(Transaction::writers).unwrap_or_default())),
        };
        Ok((OpenAccess(Arc::new(access)), locks))
    }

    /// Ends one attempt.
    pub fn take_effects(&self) -> Effects {
        Effects {
            writers: self.writers.lock().clone().unwrap_or_default(),
            ..std::mem::take(&mut self.effects.lock())
        }
    }

    /// Returns whether any lock is new. Unless `patient`, it times out at once.
    pub fn obtain(&self, needs: &Needs, patient: bool) -> Result<bool> {
        if needs.turn {
            self.take_turn(patient)?;
        }
        if needs.claims.is_empty() {
            return Ok(false);
        }
        self.while_open(|_| self.acquire(needs.claims.clone(), patient))
    }

    fn acquire(&self, claims: Vec<Claim>, patient: bool) -> Result<bool> {
        let timeout =
            if patient { self.policy.timeout(&self.request.settings) } else { Duration::ZERO };
        self.connection.warehouse.locks.acquire(&self.holder, claims, timeout, &self.request.cancel)
    }

    pub fn take_turn(&self, patient: bool) -> Result<ExtentWriter> {
        self.while_open(|writers| {
            if let Some(writer) = &writers.stored {
                return Ok(writer.clone());
            }
            let timeout = if patient { self.request.settings.lock_timeout } else { Duration::ZERO };
            let writer = self.connection.take_turn(timeout, &self.request.cancel)?;
            self.acquire(vec![on_file(Mode::SharedWrite)], patient)?;
            Ok(writers.stored.insert(writer).clone())
        })
    }

    pub fn while_open<T>(&self, action: impl FnOnce(&mut Writers) -> Result<T>) -> Result<T> {
        action(
            self.writers
                .lock()
                .as_mut()
                .ok_or_else(|| error!(Internal, "a statement went on writing after its end"))?,
        )
    }
}

impl WriteAccess for Access {
    fn writer(&self, table: &Table) -> Result<ExtentWriter> {
        if is_lockable(table) {
            return self.take_turn(true);
        }
        self.while_open(|writers| match &writers.temporary {
            Some(writer) => Ok(writer.clone()),
            None => Ok(writers
                .temporary
                .insert(self.connection.temporary_writer(&self.request)?)
                .clone()),
        })
    }

    fn lock_partition(&self, table: &Table, key: &[Scalar], exclusive: bool) -> Result<()> {
        let claims = Vec::from_iter(self.policy.for_first_row(table, key, exclusive));
        self.obtain(&Needs { turn: is_lockable(table), claims }, true).map(drop)
    }

    fn record(&self, change: Change) {
        self.effects.lock().changes.push(change);
    }
}

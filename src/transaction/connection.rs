//! What all the statements of one connection share, and the locks that each of them holds.

use std::sync::Arc;
use std::time::Duration;

use super::policy::LockPolicy;
use super::request::StatementRequest;
use super::warehouse::Warehouse;
use crate::base::cancel::Cancel;
use crate::base::error::{Result, bail};
use crate::lock::Holder;
use crate::storage::{ExtentWriter, Store};

/// What every statement of a connection shares.
#[derive(Clone)]
pub(super) struct ConnectionContext {
    pub id: u64,
    pub warehouse: Arc<Warehouse>,
    /// The store, in memory, of this connection's temporary tables.
    pub temporary: Arc<Store>,
    pub read_only: bool,
}

impl ConnectionContext {
    /// Takes the write lock on the database file, which is held for as long as the writer is.
    pub fn take_write_lock(&self, timeout: Duration, cancel: &Cancel) -> Result<ExtentWriter> {
        if self.read_only {
            bail!(ReadOnly, "the database is open read-only");
        }
        let store = &self.warehouse.store;
        // A connection that holds locks goes ahead of the processes that are queuing: the
        // transactions now writing may need those locks before they can end.
        let skips_queue = || self.warehouse.locks.holds_any(self.id);
        match store.try_writer(skips_queue)? {
            Some(writer) => Ok(writer),
            None => store.writer(timeout, cancel),
        }
    }

    /// No other process shares the temporary tables, so this never waits.
    pub fn temporary_writer(&self, request: &StatementRequest) -> Result<ExtentWriter> {
        self.temporary.writer(request.settings.lock_timeout, &request.cancel)
    }
}

/// Why a statement takes locks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LockOrigin {
    /// It is `LOCK TABLE`.
    Explicit,
    /// It needs them in order to run.
    Implicit,
}

/// The locks of one statement. Dropping this releases them.
pub(super) struct HeldLocks {
    warehouse: Arc<Warehouse>,
    pub holder: Arc<Holder>,
}

impl HeldLocks {
    /// Starts with no locks. A statement outside any `transaction` counts as one of its own.
    pub fn new(
        connection: &ConnectionContext,
        request: &StatementRequest,
        transaction: Option<u64>,
        origin: LockOrigin,
    ) -> Self {
        let query = connection.warehouse.new_id();
        let holder = Holder {
            connection: connection.id,
            query,
            transaction: transaction.unwrap_or(query),
            explicit: origin == LockOrigin::Explicit,
            classic: matches!(LockPolicy::of(&request.settings), Ok(LockPolicy::Dummy)),
            sql: request.sql.clone(),
        };
        Self { warehouse: connection.warehouse.clone(), holder: Arc::new(holder) }
    }

    pub fn is_empty(&self) -> bool {
        !self.warehouse.locks.has_locks(self.holder.query)
    }
}

impl Drop for HeldLocks {
    fn drop(&mut self) {
        self.warehouse.locks.release(self.holder.query);
    }
}

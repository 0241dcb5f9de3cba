//! What all the statements of one connection share, and the locks that each of them holds.

use std::sync::Arc;
use std::time::Duration;

use super::policy::Policy;
use super::request::Request;
use super::warehouse::Warehouse;
use crate::base::cancel::Cancel;
use crate::base::error::{Result, bail};
use crate::lock::Holder;
use crate::storage::{ExtentWriter, Store};

/// What every statement of a connection shares.
#[derive(Clone)]
pub(super) struct Connection {
    pub id: u64,
    pub warehouse: Arc<Warehouse>,
    pub temporary: Arc<Store>,
    pub read_only: bool,
}

impl Connection {
    pub fn take_turn(&self, timeout: Duration, cancel: &Cancel) -> Result<ExtentWriter> {
        if self.read_only {
            bail!(ReadOnly, "the database is open read-only");
        }
        let store = &self.warehouse.store;
        store
            .try_writer(|| self.warehouse.locks.holds_any(self.id))?
            .map_or_else(|| store.writer(timeout, cancel), Ok)
    }

    /// No other process shares the temporary tables, so this never waits.
    pub fn temporary_writer(&self, request: &Request) -> Result<ExtentWriter> {
        self.temporary.writer(request.settings.lock_timeout, &request.cancel)
    }
}

/// The locks of one statement. Dropping this releases them.
pub(super) struct HeldLocks {
    warehouse: Arc<Warehouse>,
    pub holder: Arc<Holder>,
}

impl HeldLocks {
    pub fn new(
        connection: &Connection,
        request: &Request,
        transaction: Option<u64>,
        explicit: bool,
    ) -> Self {
        let query = connection.warehouse.new_id();
        let (transaction, sql) = (transaction.unwrap_or(query), request.sql.clone());
        let classic = matches!(Policy::of(&request.settings), Ok(Policy::Dummy));
        let holder =
            Holder { connection: connection.id, query, transaction, explicit, classic, sql };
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

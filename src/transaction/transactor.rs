//! One connection's transaction: begins and ends it, and runs each statement within it or as a
//! transaction of its own.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::access::{StatementAccess, Wait};
use super::attempt::{Attempt, AttemptScope, ViewKeeper};
use super::connection::{ConnectionContext, HeldLocks, LockOrigin};
use super::pending::{HasCommitted, PendingTransaction, Savepoint};
use super::policy::{self, LockPolicy, LockTarget};
use super::request::StatementRequest;
use super::warehouse::{OpenMode, Warehouse};
use crate::base::error::{ErrorKind, Result, bail};
use crate::catalog::{Catalog, Snapshot, Table};
use crate::lock::{LockMode, LockObject};
use crate::sql::TableName;
use crate::storage::Store;

/// How often a statement may lose a conflict before it gives up. Only writers that take no locks
/// come near it.
const MAX_ATTEMPTS: usize = 100;

/// The id of a transaction that no `BEGIN` has opened. Nothing lists it or returns to it.
const UNLISTED: u64 = 0;

/// A statement's work, with its result stored elsewhere so that callers need not be generic.
type Body<'a> = &'a mut dyn FnMut(&Attempt) -> Result<()>;

/// One connection's transaction, locks and temporary tables. Dropping it rolls back and unlocks.
pub struct Transactor {
    pub(super) connection: ConnectionContext,
    /// Between `BEGIN` and its end.
    open: Option<PendingTransaction>,
    /// The locks that `LOCK TABLE` took, each with the object that it named.
    explicit_locks: Vec<(LockObject, HeldLocks)>,
}

/// Holds the locks of a query until its rows are dropped.
pub struct ReadGuard {
    _locks: Option<HeldLocks>,
}

impl Transactor {
    pub fn new(warehouse: Arc<Warehouse>, mode: OpenMode) -> Self {
        let connection = ConnectionContext {
            id: warehouse.new_connection_id(),
            read_only: mode == OpenMode::ReadOnly || warehouse.read_only,
            temporary: Store::in_memory(),
            warehouse,
        };
        Self { connection, open: None, explicit_locks: Vec::new() }
    }

    pub fn warehouse(&self) -> &Arc<Warehouse> {
        &self.connection.warehouse
    }

    pub fn in_transaction(&self) -> bool {
        self.open.is_some()
    }

    /// Takes the transaction's snapshot.
    pub fn begin(&mut self, request: &StatementRequest) -> Result<()> {
        if self.in_transaction() {
            bail!(Invalid, "a transaction is already open");
        }
        let mut transaction =
            PendingTransaction::begin(&self.connection, self.connection.warehouse.new_id())?;
        transaction.list(&self.connection, request);
        self.open = Some(transaction);
        Ok(())
    }

    /// The transaction is over afterwards, even if this fails.
    pub fn commit(&mut self, request: &StatementRequest, keeper: ViewKeeper) -> Result<()> {
        let Some(transaction) = self.open.take() else {
            bail!(Invalid, "there is no transaction to commit")
        };
        transaction.commit(&self.connection, request, keeper)
    }

    pub fn rollback(&mut self) -> Result<()> {
        let Some(transaction) = self.open.take() else {
            bail!(Invalid, "there is no transaction to roll back")
        };
        drop(transaction);
        Ok(())
    }

    /// The flag that the open transaction sets when it commits. Its address identifies the
    /// transaction.
    pub fn commit_flag(&self) -> Option<HasCommitted> {
        self.open.as_ref().map(|transaction| transaction.has_committed.clone())
    }

    /// `None` outside a transaction.
    pub fn savepoint(&self) -> Option<Savepoint> {
        self.open.as_ref().map(PendingTransaction::savepoint)
    }

    /// Undoes the statements since then, unless a conflict has already ended the transaction.
    pub fn return_to(&mut self, savepoint: Savepoint) {
        if let Some(transaction) = &mut self.open {
            transaction.return_to(savepoint);
        }
    }

    /// What a statement would see now, for one that needs no locks.
    pub fn snapshot(&self) -> Result<Snapshot> {
        match &self.open {
            Some(transaction) => Ok(transaction.snapshot()),
            None => Ok(PendingTransaction::begin(&self.connection, UNLISTED)?.snapshot()),
        }
    }

    /// The materialized views of the last commit that VACUUM must rebuild, in order.
    pub fn views_with_deleted_values(&self) -> Result<Vec<Arc<Table>>> {
        Catalog::new(self.connection.warehouse.store.reader()?).views_with_deleted_values()
    }

    /// Runs one statement. `body` may be called again, so it must have no effect but through its
    /// [`Attempt`].
    pub fn run<T>(
        &mut self,
        request: &StatementRequest,
        keeper: ViewKeeper,
        mut body: impl FnMut(&Attempt) -> Result<T>,
    ) -> Result<(T, ReadGuard)> {
        let mut output = None;
        let mut body = |attempt: &Attempt| {
            output = None;
            output = Some(body(attempt)?);
            Ok(())
        };
        let warehouse = &self.connection.warehouse;
        // `memory_limit` may have changed since the last statement.
        warehouse.store.set_cache_limit((warehouse.memory().limit() / 8).max(1 << 20));
        let locks = match self.open.take() {
            Some(transaction) => {
                // The transaction keeps the statement's locks.
                self.run_within(transaction, request, &mut body)?;
                None
            }
            None => self.run_alone(request, keeper, &mut body)?,
        };
        Ok((output.expect("the body succeeded"), ReadGuard { _locks: locks }))
    }

    /// Runs a statement of an explicit transaction. A conflict or a deadlock ends the transaction,
    /// since nothing that it does next could help.
    fn run_within(
        &mut self,
        transaction: PendingTransaction,
        request: &StatementRequest,
        body: Body,
    ) -> Result<()> {
        let transaction = self.open.insert(transaction);
        transaction.list(&self.connection, request);
        transaction.check_not_overwritten()?;
        let within = Some((transaction.id, transaction.writers()));
        let (access, locks) = StatementAccess::open(&self.connection, request, within)?;
        let outcome = body(&Attempt::new(&access, transaction.snapshot(), AttemptScope::Explicit))
            .and_then(|()| {
                transaction.add(access.take_effects(), locks, &self.connection, request)
            });
        match outcome {
            Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Deadlock) => {
                self.open = None;
                Err(error.with_hint("the transaction was rolled back; run it again"))
            }
            outcome => outcome,
        }
    }

    /// Runs a statement as a transaction of its own, and again after each conflict. Returns its
    /// locks if it only reads, since its rows are computed later.
    fn run_alone(
        &self,
        request: &StatementRequest,
        keeper: ViewKeeper,
        body: Body,
    ) -> Result<Option<HeldLocks>> {
        let (access, locks) = StatementAccess::open(&self.connection, request, None)?;
        let report = &request.report;
        // What a failed attempt adds to the report is taken back, down to these values.
        let warnings = report.warnings.lock().len();
        let rows_changed = report.rows_changed.load(Relaxed);
        let losses = report.losses.tally();
        let mut attempts = 0;
        loop {
            attempts += 1;
            let transaction = PendingTransaction::begin(&self.connection, UNLISTED)?;
            let outcome =
                body(&Attempt::new(&access, transaction.snapshot(), AttemptScope::Autocommit));
            let outcome = outcome.and_then(|()| {
                let effects = access.take_effects();
                let only_reads = effects.only_reads();
                transaction.commit_alone(effects, &self.connection, request, keeper)?;
                Ok(only_reads)
            });
            match outcome {
                Err(error) if error.kind() == ErrorKind::Conflict && attempts < MAX_ATTEMPTS => {
                    request.cancel.check()?;
                    // Wait for the locks that the attempt found taken, before the next snapshot.
                    access.obtain(&access.take_effects().unmet, Wait::UntilTimeout)?;
                    report.warnings.lock().truncate(warnings);
                    report.losses.restore(losses.clone());
                    report.rows_changed.store(rows_changed, Relaxed);
                    report.rows_to_scan.store(0, Relaxed);
                    report.rows_scanned.store(0, Relaxed);
                }
                outcome => return outcome.map(|only_reads| only_reads.then_some(locks)),
            }
        }
    }

    /// The lock lasts until `unlock_table` or the end of the connection, whatever becomes of any
    /// transaction.
    pub fn lock_table(
        &mut self,
        request: &StatementRequest,
        target: &LockTarget,
        exclusive: bool,
    ) -> Result<()> {
        let policy = LockPolicy::of(&request.settings)?;
        let locks = HeldLocks::new(&self.connection, request, None, LockOrigin::Explicit);
        let mode = if exclusive { LockMode::Exclusive } else { LockMode::Shared };
        let claims = policy.for_explicit_lock(target, mode);
        self.connection.warehouse.locks.acquire(
            &locks.holder,
            claims,
            policy.timeout(&request.settings),
            &request.cancel,
        )?;
        self.explicit_locks.push((target.object(), locks));
        Ok(())
    }

    /// Releases the connection's explicit locks on the target itself.
    pub fn unlock_table(&mut self, target: &LockTarget) -> Result<()> {
        let object = target.object();
        let held = self.explicit_locks.len();
        self.explicit_locks.retain(|(locked, _)| *locked != object);
        if self.explicit_locks.len() == held {
            bail!(NotFound, "{object} is not locked by this connection");
        }
        Ok(())
    }

    /// Releases the explicit locks on a table that was dropped or renamed, and says whether there
    /// were any.
    pub fn unlock_dropped(&mut self, name: &TableName) -> bool {
        let table = policy::table_object(name);
        let held = self.explicit_locks.len();
        self.explicit_locks.retain(|(locked, _)| !locked.0.starts_with(&table.0));
        self.explicit_locks.len() < held
    }
}

impl AsMut<Self> for Transactor {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

/// Runs several statements, all or none, in the transaction that `owner` has open, or else in one
/// of their own.
pub fn atomically<Owner: AsMut<Transactor>, T>(
    owner: &mut Owner,
    request: &StatementRequest,
    keeper: ViewKeeper,
    work: impl FnOnce(&mut Owner) -> Result<T>,
) -> Result<T> {
    if let Some(savepoint) = owner.as_mut().savepoint() {
        return work(owner).inspect_err(|_| owner.as_mut().return_to(savepoint));
    }
    owner.as_mut().begin(request)?;
    let result =
        work(owner).and_then(|output| owner.as_mut().commit(request, keeper).map(|()| output));
    // After a failure the transaction may still be open. Dropping it rolls it back.
    owner.as_mut().open = None;
    result
}

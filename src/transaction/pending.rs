//! One transaction: its snapshot, the changes that it has made on top, and their commit.
//!
//! It spans two stores, the database file and the connection's temporary tables, and keeps the same
//! three things for each:
//!
//! ```text
//! base      the catalog as it was at BEGIN       what conflicts are measured from
//! changes   [Append t, DropTable u, ...]         what the commit replays on the newest catalog
//! current   base with the changes applied        what the next statement reads
//! ```
//!
//! Invariant: nothing is visible to others before the commit, so to roll back is to drop it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use super::attempt::ViewKeeper;
use super::compaction::{Compactor, written_partitions};
use super::connection::{ConnectionContext, HeldLocks};
use super::effects::{Effects, TableWriters};
use super::policy::is_stored;
use super::rebase::Committer;
use super::request::StatementRequest;
use super::warehouse::{TransactionInfo, Warehouse};
use crate::base::error::Result;
use crate::catalog::{self, Catalog, Change, ConflictPolicy, Snapshot, Table, TableId};
use crate::storage::ExtentWriter;

/// Dropping it rolls it back.
pub(super) struct PendingTransaction {
    pub id: u64,
    pub has_committed: HasCommitted,
    stored: StoreChanges,
    temporary: StoreChanges,
    /// The tables that its statements have read.
    read: BTreeSet<TableId>,
    /// The tables that it overwrites regardless of others' writes, unless they are also in `read`.
    winning_overwrites: BTreeSet<TableId>,
    /// The materialized views that its statements have made stale, and warned of.
    stale: BTreeSet<TableId>,
    /// The locks of each statement that took any, in order.
    locks: Vec<HeldLocks>,
    /// Where `SHOW TRANSACTIONS` finds it.
    listed_in: Option<ListingGuard>,
}

/// Whether a transaction has committed. It outlasts the transaction, and its address identifies it.
pub type HasCommitted = Arc<AtomicBool>;

/// A transaction's part in one store.
struct StoreChanges {
    base: Catalog,
    /// `base` with `changes` made.
    current: Catalog,
    changes: Vec<Change>,
    /// Declared after the snapshots, so that it is dropped after their pins and can reclaim what
    /// they held.
    writer: Option<ExtentWriter>,
}

/// A point that a transaction can return to. The tables that it read after that point still count
/// as read.
pub struct Savepoint {
    transaction: u64,
    stored: StoreSavepoint,
    temporary: StoreSavepoint,
    winning_overwrites: BTreeSet<TableId>,
    stale: BTreeSet<TableId>,
    /// How many statements held locks.
    locks: usize,
}

/// How far a transaction had got in one store.
struct StoreSavepoint {
    current: Catalog,
    change_count: usize,
}

/// What a transaction has committed to one store.
struct Committed {
    writer: ExtentWriter,
    changes: Vec<Change>,
    /// The materialized views that the commit made stale.
    stale: Vec<Arc<Table>>,
}

/// Removes a transaction from `SHOW TRANSACTIONS` when dropped.
struct ListingGuard {
    warehouse: Arc<Warehouse>,
    transaction: u64,
}

impl Drop for ListingGuard {
    fn drop(&mut self) {
        self.warehouse.transactions.lock().remove(&self.transaction);
    }
}

impl PendingTransaction {
    pub fn begin(connection: &ConnectionContext, id: u64) -> Result<Self> {
        Ok(Self {
            id,
            has_committed: Arc::default(),
            stored: StoreChanges::new(Catalog::new(connection.warehouse.store.reader()?)),
            temporary: StoreChanges::new(Catalog::new(connection.temporary.reader()?)),
            read: BTreeSet::new(),
            winning_overwrites: BTreeSet::new(),
            stale: BTreeSet::new(),
            locks: Vec::new(),
            listed_in: None,
        })
    }

    /// Shows the transaction in `SHOW TRANSACTIONS`, with `request` as its last statement.
    pub fn list(&mut self, connection: &ConnectionContext, request: &StatementRequest) {
        self.listed_in.get_or_insert_with(|| ListingGuard {
            warehouse: connection.warehouse.clone(),
            transaction: self.id,
        });
        let mut transactions = connection.warehouse.transactions.lock();
        let started =
            transactions.get(&self.id).map_or_else(SystemTime::now, |listed| listed.started);
        let row = TransactionInfo {
            connection: connection.id,
            started,
            snapshot: self.stored.base.reader().commit(),
            last_statement: request.sql.clone(),
        };
        transactions.insert(self.id, row);
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.stored.current.clone(), self.temporary.current.clone())
    }

    pub fn check_not_overwritten(&self) -> Result<()> {
        self.stored.base.reader().check_not_overwritten()
    }

    pub fn writers(&self) -> TableWriters {
        TableWriters {
            stored: self.stored.writer.clone(),
            temporary: self.temporary.writer.clone(),
        }
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint {
            transaction: self.id,
            stored: self.stored.savepoint(),
            temporary: self.temporary.savepoint(),
            winning_overwrites: self.winning_overwrites.clone(),
            stale: self.stale.clone(),
            locks: self.locks.len(),
        }
    }

    pub fn return_to(&mut self, savepoint: Savepoint) {
        // Its transaction has ended, and another has begun.
        if savepoint.transaction != self.id {
            return;
        }
        self.stored.return_to(savepoint.stored);
        self.temporary.return_to(savepoint.temporary);
        self.winning_overwrites = savepoint.winning_overwrites;
        self.stale = savepoint.stale;
        self.locks.truncate(savepoint.locks);
    }

    /// Adds a statement of an explicit transaction: all of it, or if it fails none.
    pub fn add(
        &mut self,
        effects: Effects,
        locks: HeldLocks,
        connection: &ConnectionContext,
        request: &StatementRequest,
    ) -> Result<()> {
        let (stored, temporary) = by_store(&effects.changes);
        // The steps that can fail come first, and work on copies of the catalogs.
        let stored_after = self.stored.current.with(&stored)?;
        let temporary_after = self.temporary.current.with(&temporary)?;
        // What a failed statement read may still have shaped the transaction, so it counts.
        self.read.extend(&effects.read);
        if !stored.is_empty() {
            // A conflict will not go away, so it is reported now and not after more work.
            self.check_conflicts(&stored, &effects.winning_overwrites, connection)?;
            self.track_stale_views(&stored, &stored_after, request)?;
        }

        self.stored.current = stored_after;
        self.temporary.current = temporary_after;
        self.absorb(effects);
        if locks.is_empty() {
            drop(locks);
        } else {
            self.locks.push(locks);
        }
        // The statement has succeeded, and a merge that fails changes nothing.
        self.stored.compact_own_runs(&stored, connection, request).ok();
        self.temporary.compact_own_runs(&temporary, connection, request).ok();
        Ok(())
    }

    /// Fails if a statement's `changes` clash with what others have committed since the snapshot.
    fn check_conflicts(
        &self,
        changes: &[Change],
        winning_overwrites: &BTreeSet<TableId>,
        connection: &ConnectionContext,
    ) -> Result<()> {
        let newest = Catalog::new(connection.warehouse.store.reader()?);
        let policy = self.conflict_policy(&(&self.winning_overwrites | winning_overwrites));
        let changes = catalog::without_maintenance(changes);
        catalog::check_conflicts(&self.stored.base, &newest, &changes, &policy)
    }

    /// An overwrite wins over others' writes only if it is blind: the transaction has not read the
    /// table.
    fn conflict_policy(&self, winning_overwrites: &BTreeSet<TableId>) -> ConflictPolicy {
        ConflictPolicy { blind_overwrites: winning_overwrites - &self.read, yields: false }
    }

    /// Warns of the materialized views that a statement's `changes` make stale.
    fn track_stale_views(
        &mut self,
        changes: &[Change],
        after: &Catalog,
        request: &StatementRequest,
    ) -> Result<()> {
        let made_stale = after.made_stale(&self.stored.current, changes)?;
        // A view that has been rebuilt is worth a new warning if it goes stale again.
        for rebuilt in changes.iter().filter_map(Change::built_view) {
            self.stale.remove(&rebuilt);
        }
        for view in &made_stale {
            self.stale.insert(view.id);
            warn_of_stale(view, request);
        }
        Ok(())
    }

    /// Commits a statement that is a transaction of its own.
    pub fn commit_alone(
        mut self,
        effects: Effects,
        connection: &ConnectionContext,
        request: &StatementRequest,
        keeper: ViewKeeper,
    ) -> Result<()> {
        self.absorb(effects);
        self.commit(connection, request, keeper)
    }

    /// Takes over a statement's changes and writers. It does not apply the changes to `current`.
    fn absorb(&mut self, effects: Effects) {
        let (stored, temporary) = by_store(&effects.changes);
        self.stored.absorb(stored, effects.writers.stored);
        self.temporary.absorb(temporary, effects.writers.temporary);
        self.read.extend(effects.read);
        self.winning_overwrites.extend(effects.winning_overwrites);
    }

    pub fn commit(
        self,
        connection: &ConnectionContext,
        request: &StatementRequest,
        keeper: ViewKeeper,
    ) -> Result<()> {
        let policy = self.conflict_policy(&self.winning_overwrites);
        let stored = self.stored.commit(
            || connection.take_write_lock(request.settings.lock_timeout, &request.cancel),
            |writer, base, changes| {
                Committer { connection, request, keeper, writer, base }.commit(changes, &policy)
            },
        )?;
        // The commit of temporary tables cannot conflict or meet a bad disk, so it goes second.
        let temporary = self.temporary.commit(
            || connection.temporary_writer(request),
            |writer, base, changes| catalog::commit(writer, base, changes, &policy),
        )?;
        self.has_committed.store(true, Relaxed);
        // The locks are still held, so the next writer of a partition does not undo the
        // compaction's work.
        for Committed { writer, changes, stale } in [stored, temporary].into_iter().flatten() {
            // A view that one of its statements made stale has been warned of already.
            for view in stale.iter().filter(|view| !self.stale.contains(&view.id)) {
                warn_of_stale(view, request);
            }
            Compactor { connection, request, writer: &writer }.after_commit(&changes);
        }
        Ok(())
    }
}

impl StoreChanges {
    fn new(base: Catalog) -> Self {
        Self { current: base.clone(), base, changes: Vec::new(), writer: None }
    }

    fn savepoint(&self) -> StoreSavepoint {
        StoreSavepoint { current: self.current.clone(), change_count: self.changes.len() }
    }

    fn return_to(&mut self, savepoint: StoreSavepoint) {
        self.current = savepoint.current;
        self.changes.truncate(savepoint.change_count);
    }

    fn absorb(&mut self, changes: Vec<Change>, writer: Option<ExtentWriter>) {
        self.changes.extend(changes);
        if let Some(writer) = writer {
            // Later statements read what this one wrote, though it is not committed.
            self.current.include(&writer);
            self.writer = Some(writer);
        }
    }

    /// Keeps a long series of small inserts from piling up runs before the commit.
    fn compact_own_runs(
        &mut self,
        latest: &[Change],
        connection: &ConnectionContext,
        request: &StatementRequest,
    ) -> Result<()> {
        let Some(writer) = &self.writer else { return Ok(()) };
        let compactor = Compactor { connection, request, writer };
        let mut merges = Vec::new();
        for (id, key) in written_partitions(latest) {
            let Some(table) = self.current.table_by_id(id)? else { continue };
            // The last group has the runs that the snapshot does not see: the transaction's own.
            let snapshot = self.base.reader().commit();
            if let Some(own) = self.current.runs_between(&table, &key, &[snapshot])?.pop() {
                merges.extend(compactor.merge(&self.current, &table, &own)?);
            }
        }
        self.current = self.current.with(&merges)?;
        self.changes.extend(merges);
        Ok(())
    }

    /// Returns what it committed, if anything.
    fn commit(
        mut self,
        new_writer: impl FnOnce() -> Result<ExtentWriter>,
        commit: impl FnOnce(&ExtentWriter, &Catalog, &mut Vec<Change>) -> Result<Vec<Arc<Table>>>,
    ) -> Result<Option<Committed>> {
        if self.changes.is_empty() {
            return Ok(None);
        }
        let writer = match self.writer {
            Some(writer) => writer,
            None => new_writer()?,
        };
        let stale = commit(&writer, &self.base, &mut self.changes)?;
        Ok(Some(Committed { writer, changes: self.changes, stale }))
    }
}

fn warn_of_stale(view: &Table, request: &StatementRequest) {
    let name = &view.name;
    request.warn(format!(
        "the materialized view {name} is stale until ALTER MATERIALIZED VIEW {name} REBUILD"
    ));
}

/// The changes to the file, and those to temporary tables.
fn by_store(changes: &[Change]) -> (Vec<Change>, Vec<Change>) {
    changes.iter().cloned().partition(is_stored)
}

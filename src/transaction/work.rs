//! One transaction: its snapshot, the changes that it has made on top, and their commit.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use super::compaction::{Compactor, written_partitions};
use super::connection::{Connection, HeldLocks};
use super::effects::{Effects, Writers};
use super::policy::is_lockable;
use super::request::Request;
use super::warehouse::{OpenTransaction, Warehouse};
use crate::base::error::Result;
use crate::catalog::{self, Catalog, Change, Precedence, Snapshot, Table, TableId};
use crate::storage::ExtentWriter;

/// Dropping it rolls it back.
pub(super) struct Transaction {
    pub id: u64,
    pub has_committed: HasCommitted,
    stored: Work,
    temporary: Work,
    read: BTreeSet<TableId>,
    overwritten: BTreeSet<TableId>,
    /// The materialized views that its statements have made stale, and warned of.
    stale: BTreeSet<TableId>,
    locks: Vec<HeldLocks>,
    /// Where `SHOW TRANSACTIONS` finds it.
    listed_in: Option<Listed>,
}

/// Whether a transaction has committed. It outlasts the transaction.
pub type HasCommitted = Arc<AtomicBool>;

/// A transaction's part in one store.
struct Work {
    base: Catalog,
    /// `base` with `changes` made.
    view: Catalog,
    changes: Vec<Change>,
    /// Declared after the snapshots, so that it is dropped after their pins and can reclaim what they held.
    writer: Option<ExtentWriter>,
}

/// How far a transaction had got. What it has read since still counts.
pub struct Savepoint {
    transaction: u64,
    /// Each store's view, and its number of changes.
    works: [(Catalog, usize); 2],
    overwritten: BTreeSet<TableId>,
    stale: BTreeSet<TableId>,
    locks: usize,
}

struct Committed {
    writer: ExtentWriter,
    changes: Vec<Change>,
    /// The materialized views that the commit made stale.
    stale: Vec<Arc<Table>>,
}

struct Listed(Arc<Warehouse>, u64);

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.transactions.lock().remove(&self.1);
    }
}

impl Transaction {
    pub fn begin(connection: &Connection, id: u64) -> Result<Self> {
        let work =
            |base: Catalog| Work { view: base.clone(), base, changes: Vec::new(), writer: None };
        Ok(Self {
            id,
            has_committed: Arc::default(),
            stored: work(Catalog::new(connection.warehouse.store.reader()?)),
            temporary: work(Catalog::new(connection.temporary.reader()?)),
            read: BTreeSet::new(),
            overwritten: BTreeSet::new(),
            stale: BTreeSet::new(),
            locks: Vec::new(),
            listed_in: None,
        })
    }

    /// Shows the transaction in `SHOW TRANSACTIONS`, with `request` as its last statement.
    pub fn list(&mut self, connection: &Connection, request: &Request) {
        self.listed_in.get_or_insert_with(|| Listed(connection.warehouse.clone(), self.id));
        let mut transactions = connection.warehouse.transactions.lock();
        let started =
            transactions.get(&self.id).map_or_else(SystemTime::now, |listed| listed.started);
        let (snapshot, last_statement) = (self.stored.base.reader().commit(), request.sql.clone());
        transactions.insert(
            self.id,
            OpenTransaction { connection: connection.id, started, snapshot, last_statement },
        );
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.stored.view.clone(), self.temporary.view.clone())
    }

    pub fn check_not_overwritten(&self) -> Result<()> {
        self.stored.base.reader().check_not_overwritten()
    }

    pub fn writers(&self) -> Writers {
        Writers { stored: self.stored.writer.clone(), temporary: self.temporary.writer.clone() }
    }

    pub fn savepoint(&self) -> Savepoint {
        let works =
            [&self.stored, &self.temporary].map(|work| (work.view.clone(), work.changes.len()));
        let (overwritten, stale) = (self.overwritten.clone(), self.stale.clone());
        Savepoint { transaction: self.id, works, overwritten, stale, locks: self.locks.len() }
    }

    pub fn return_to(&mut self, savepoint: Savepoint) {
        if savepoint.transaction != self.id {
            return;
        }
        for (work, (view, changes)) in
            [&mut self.stored, &mut self.temporary].into_iter().zip(savepoint.works)
        {
            work.view = view;
            work.changes.truncate(changes);
        }
        (self.overwritten, self.stale) = (savepoint.overwritten, savepoint.stale);
        self.locks.truncate(savepoint.locks);
    }

    /// Adds a statement of an explicit transaction: all of it, or if it fails none.
    pub fn add(
        &mut self,
        effects: Effects,
        locks: HeldLocks,
        connection: &Connection,
        request: &Request,
    ) -> Result<()> {
        let (stored, temporary) = by_store(&effects.changes);
        let views = (self.stored.view.with(&stored)?, self.temporary.view.with(&temporary)?);
        // What a failed statement read may still have shaped the transaction, so it counts.
        self.read.extend(&effects.read);
        if !stored.is_empty() {
            // A conflict will not go away, so it is reported now and not after more work.
            let newest = Catalog::new(connection.warehouse.store.reader()?);
            let blind_overwrites = &(&self.overwritten | &effects.overwritten) - &self.read;
            catalog::check_conflicts(
                &self.stored.base,
                &newest,
                &stored,
                &Precedence { blind_overwrites, yields: false },
            )?;
        }
        if !stored.is_empty() {
            let stale = views.0.made_stale(&self.stored.view, &stored)?;
            self.stale
                .retain(|view| stored.iter().all(|change| change.built_view() != Some(*view)));
            self.stale.extend(stale.iter().map(|view| view.id));
            stale.iter().for_each(|view| warn_of_stale(view, request));
        }
        (self.stored.view, self.temporary.view) = views;
        self.absorb(effects);
        self.locks.extend(Some(locks).filter(|locks| !locks.is_empty()));
        // The statement has succeeded, and a merge that fails changes nothing.
        self.stored.compact_own_runs(&stored, connection, request).ok();
        self.temporary.compact_own_runs(&temporary, connection, request).ok();
        Ok(())
    }

    /// Commits a statement that is a transaction of its own.
    pub fn commit_alone(
        mut self,
        effects: Effects,
        connection: &Connection,
        request: &Request,
    ) -> Result<()> {
        self.absorb(effects);
        self.commit(connection, request)
    }

    fn absorb(&mut self, effects: Effects) {
        let (stored, temporary) = by_store(&effects.changes);
        self.stored.absorb(stored, effects.writers.stored);
        self.temporary.absorb(temporary, effects.writers.temporary);
        self.read.extend(effects.read);
        self.overwritten.extend(effects.overwritten);
    }

    pub fn commit(self, connection: &Connection, request: &Request) -> Result<()> {
        let precedence =
            Precedence { blind_overwrites: &self.overwritten - &self.read, yields: false };
        // The commit of temporary tables cannot conflict or meet a bad disk, so it goes second.
        let stored = self.stored.commit(&precedence, || {
            connection.take_turn(request.settings.lock_timeout, &request.cancel)
        })?;
        let temporary =
            self.temporary.commit(&precedence, || connection.temporary_writer(request))?;
        self.has_committed.store(true, Relaxed);
        // The locks are still held, so the next writer of a partition does not undo the compaction's work.
        for Committed { writer, changes, stale } in [stored, temporary].into_iter().flatten() {
            stale
                .iter()
                .filter(|view| !self.stale.contains(&view.id))
                .for_each(|view| warn_of_stale(view, request));
            Compactor { connection, request, writer: &writer }.after_commit(&changes);
        }
        Ok(())
    }
}

impl Work {
    fn absorb(&mut self, changes: Vec<Change>, writer: Option<ExtentWriter>) {
        self.changes.extend(changes);
        if let Some(writer) = writer {
            self.view.include(&writer);
            self.writer = Some(writer);
        }
    }

    /// Keeps a long series of small inserts from piling up runs before the commit.
    fn compact_own_runs(
        &mut self,
        latest: &[Change],
        connection: &Connection,
        request: &Request,
    ) -> Result<()> {
        let Some(writer) = &self.writer else { return Ok(()) };
        let compactor = Compactor { connection, request, writer };
        let mut merges = Vec::new();
        for (id, key) in written_partitions(latest) {
            let Some(table) = self.view.table_by_id(id)? else { continue };
            if let Some(own) =
                self.view.runs_between(&table, &key, &[self.base.reader().commit()])?.pop()
            {
                merges.extend(compactor.merge(&self.view, &table, &own)?);
            }
        }
        self.view = self.view.with(&merges)?;
        self.changes.extend(merges);
        Ok(())
    }

    /// Returns what it committed, if anything.
    fn commit(
        self,
        precedence: &Precedence,
        new_writer: impl FnOnce() -> Result<ExtentWriter>,
    ) -> Result<Option<Committed>> {
        if self.changes.is_empty() {
            return Ok(None);
        }
        let writer = self.writer.map_or_else(new_writer, Ok)?;
        let stale = catalog::commit(&writer, &self.base, &self.changes, precedence)?;
        Ok(Some(Committed { writer, changes: self.changes, stale }))
    }
}

fn warn_of_stale(view: &Table, request: &Request) {
    let name = &view.name;
    request.warn(format!(
        "the materialized view {name} is stale until ALTER MATERIALIZED VIEW {name} REBUILD"
    ));
}

/// The changes to the file, and those to temporary tables.
fn by_store(changes: &[Change]) -> (Vec<Change>, Vec<Change>) {
    changes
        .iter()
        .cloned()
        .partition(|change| change.table().is_none_or(|table| is_lockable(table)))
}

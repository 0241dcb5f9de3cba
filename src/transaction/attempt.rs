//! One statement's dealings with its transaction: it asks for locks and space, and records its changes.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::policy::{Intent, Policy, is_lockable, on_file};
use super::warehouse::HeldLocks;
use super::work::Transaction;
use super::{Connection, Request};
use crate::base::cancel::Cancel;
use crate::base::error::{ErrorKind, Result, bail, error};
use crate::catalog::{Catalog, Change, Snapshot, Table, TableId, WriteAccess};
use crate::exec::Execution;
use crate::lock::{Claim, Holder, Mode};
use crate::plan::Operator;
use crate::sql::TableName;
use crate::storage::ExtentWriter;
use crate::types::Scalar;

/// The ids of temporary tables start here, so that they differ from any in a file.
const FIRST_TEMPORARY_ID: u64 = 1 << 63;

/// One try at running a statement.
pub struct Attempt<'a> {
    access: &'a Arc<Access>,
    snapshot: Snapshot,
    may_restart: bool,
    /// It fills a materialized view. What that reads is none of the user's reading: the catalog checks it at commit.
    fills_view: bool,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(access: &'a Arc<Access>, snapshot: Snapshot, may_restart: bool) -> Self {
        Self { access, snapshot, may_restart, fills_view: false }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Takes the locks that the operators of an optimized plan need before it runs. `named` are the tables that it scanned as it was
    /// written: one whose scan has given way to its counts, or to a view, has been read all the same.
    pub fn lock_plan(&self, operators: &[Operator], named: &[Arc<Table>]) -> Result<()> {
        let (access, named) = (self.access, if self.fills_view { &[] } else { named });
        access.effects.lock().read.extend(named.iter().map(|table| table.id));
        let mut writes = false;
        let operators = || {
            operators
                .iter()
                .filter(|operator| !(self.fills_view && matches!(operator, Operator::Scan(_))))
        };
        for operator in operators() {
            match operator {
                Operator::Scan(scan) => {
                    // A view may be standing in for its tables.
                    let members = scan.table.star().into_iter().flat_map(|star| &star.members);
                    access
                        .effects
                        .lock()
                        .read
                        .extend(members.map(|member| member.table).chain([scan.table.id]));
                }
                Operator::Delete(delete) => writes |= is_lockable(&delete.table),
                Operator::Write(write) => {
                    writes |= is_lockable(&write.table);
                    access.effects.lock().read.extend(write.if_absent.then_some(write.table.id));
                    // Between explicit transactions the first committer wins, except where Hive takes no lock.
                    if write.overwrite
                        && !self.fills_view
                        && (self.may_restart || access.policy == Policy::Dummy)
                    {
                        access.effects.lock().overwritten.insert(write.table.id);
                    }
                }
                _ => {}
            }
        }
        // If this needs no wait the snapshot is as good as new, and the commit catches the rare race.
        self.obtain(Needs { turn: writes, claims: access.policy.for_plan(operators(), named) })
            .map(drop)
    }

    /// Takes the lock for changing a table's definition. Nobody else can see a temporary table.
    pub fn lock_definition(&self, table: &Table) -> Result<()> {
        if table.is_temporary() { Ok(()) } else { self.lock(Intent::ChangeTable(&table.name)) }
    }

    /// Takes the locks that a DDL statement needs.
    pub fn lock(&self, intent: Intent) -> Result<()> {
        let is_temporary = |name: &TableName| {
            self.snapshot.table(name).map(|it| it.is_some_and(|it| !is_lockable(&it)))
        };
        match intent {
            Intent::ChangeTable(name) | Intent::ChangeFileFormat(name) if is_temporary(name)? => {
                return Ok(());
            }
            Intent::ChangePartitions(table, _) if !is_lockable(table) => return Ok(()),
            _ => {}
        }
        let has_new_locks =
            self.obtain(Needs { turn: true, claims: self.access.policy.for_intent(intent) })?;
        let store = &self.access.connection.warehouse.store;
        if self.may_restart && has_new_locks && store.reader()?.commit() != self.snapshot.commit() {
            bail!(Conflict, "the database kept changing while the statement took its locks");
        }
        Ok(())
    }

    /// Returns whether any lock is new. A statement that can start again does so instead of waiting here, because
    /// its snapshot would be stale afterwards, and would keep space from being reused meanwhile.
    fn obtain(&self, needs: Needs) -> Result<bool> {
        match self.access.obtain(&needs, !self.may_restart) {
            Err(error) if self.may_restart && error.kind() == ErrorKind::LockTimeout => {
                self.access.effects.lock().unmet = needs;
                bail!(Conflict, "the statement kept needing locks that others held")
            }
            outcome => outcome,
        }
    }

    pub fn new_table_id(&self, temporary: bool) -> Result<TableId> {
        let warehouse = &self.access.connection.warehouse;
        if temporary {
            return Ok(TableId(FIRST_TEMPORARY_ID + warehouse.new_id()));
        }
        // No other process can use an id while it is this one's turn.
        self.obtain(Needs { turn: true, claims: Vec::new() })?;
        warehouse
            .next_table_id
            .fetch_max(Catalog::new(warehouse.store.reader()?).next_table_id()?.0, Relaxed);
        Ok(TableId(warehouse.next_table_id.fetch_add(1, Relaxed)))
    }

    pub fn record(&self, change: Change) {
        self.access.record(change);
    }

    pub fn has_changes(&self) -> bool {
        !self.access.effects.lock().changes.is_empty()
    }

    /// What the statement has done to stored tables so far.
    pub fn changes(&self) -> Vec<Change> {
        let effects = self.access.effects.lock();
        effects
            .changes
            .iter()
            .filter(|it| it.table().is_none_or(|table| is_lockable(table)))
            .cloned()
            .collect()
    }

    /// The attempt in which to fill a view: it sees those changes. Call it on the one that the statement began with.
    pub fn after_changes(&self) -> Result<Self> {
        let writer = self.access.while_open(|writers| Ok(writers.stored.clone()))?;
        Ok(Self {
            snapshot: self.snapshot.with(&self.changes(), writer.as_ref())?,
            fills_view: true,
            ..*self
        })
    }

    /// Runs `work`, which overwrites partitions with the rows that they had.
    pub fn rearrange(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let earlier = self.access.effects.lock().changes.len();
        work()?;
        for change in &mut self.access.effects.lock().changes[earlier..] {
            if let Change::Overwrite { table, partition } = change {
                *change = Change::Rearrange { table: table.clone(), partition: partition.clone() };
            }
        }
        Ok(())
    }

    pub fn execution(&self) -> Arc<Execution> {
        let Request { settings, cancel, report, .. } = self.access.request.clone();
        let memory = self.access.connection.warehouse.memory().clone();
        let write: Option<Arc<dyn WriteAccess>> = Some(self.access.clone());
        Arc::new(Execution {
            snapshot: self.snapshot.clone(),
            settings,
            memory,
            cancel,
            write,
            report,
        })
    }
}

/// What a statement must have before it runs.
#[derive(Default)]
pub(super) struct Needs {
    /// The right to write to the database file.
    pub turn: bool,
    pub claims: Vec<Claim>,
}

/// What a statement has done.
#[derive(Default)]
pub(super) struct Effects {
    pub changes: Vec<Change>,
    pub read: BTreeSet<TableId>,
    /// Tables whose partitions it overwrites regardless of others' writes, provided that it has not read them.
    pub overwritten: BTreeSet<TableId>,
    pub writers: Writers,
    /// What it must wait for before its next attempt.
    pub unmet: Needs,
}

impl Effects {
    pub fn only_reads(&self) -> bool {
        self.changes.is_empty() && self.writers.stored.is_none()
    }
}

#[derive(Clone, Default)]
pub(super) struct Writers {
    pub stored: Option<ExtentWriter>,
    pub temporary: Option<ExtentWriter>,
}

/// The part of a statement that its threads share, and that lasts from one attempt to the next.
pub(super) struct Access {
    connection: Connection,
    request: Request,
    policy: Policy,
    holder: Arc<Holder>,
    effects: Mutex<Effects>,
    /// `None` once the statement is over. It is held while waiting, so that the statement waits for one thing at a time.
    writers: Mutex<Option<Writers>>,
}

/// Ends the statement's right to write when dropped, however long its [`Execution`] is kept.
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

    fn while_open<T>(&self, action: impl FnOnce(&mut Writers) -> Result<T>) -> Result<T> {
        action(
            self.writers
                .lock()
                .as_mut()
                .ok_or_else(|| error!(Internal, "a statement went on writing after its end"))?,
        )
    }
}

impl Connection {
    pub(super) fn take_turn(&self, timeout: Duration, cancel: &Cancel) -> Result<ExtentWriter> {
        if self.read_only {
            bail!(ReadOnly, "the database is open read-only");
        }
        let store = &self.warehouse.store;
        store
            .try_writer(|| self.warehouse.locks.holds_any(self.id))?
            .map_or_else(|| store.writer(timeout, cancel), Ok)
    }

    /// No other process shares the temporary tables, so this never waits.
    pub(super) fn temporary_writer(&self, request: &Request) -> Result<ExtentWriter> {
        self.temporary.writer(request.settings.lock_timeout, &request.cancel)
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

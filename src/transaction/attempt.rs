//! One statement's dealings with its transaction: it asks for locks and space, and records its changes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::access::Access;
use super::effects::Needs;
use super::policy::{Intent, Policy, is_lockable};
use super::request::Request;
use crate::base::error::{ErrorKind, Result, bail};
use crate::catalog::{Catalog, Change, Snapshot, Table, TableId, WriteAccess};
use crate::exec::Execution;
use crate::plan::Operator;
use crate::sql::TableName;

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

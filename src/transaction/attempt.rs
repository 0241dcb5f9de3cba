//! One statement's dealings with its transaction: it asks for locks and space, and records its
//! changes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::access::{StatementAccess, Wait};
use super::effects::RequiredLocks;
use super::keys::KeyCheck;
use super::policy::{Intent, LockPolicy, is_lockable, is_stored};
use super::request::StatementRequest;
use crate::base::error::{ErrorKind, Result, bail, error};
use crate::catalog::{Catalog, Change, Lag, Snapshot, Table, TableId, WriteAccess};
use crate::exec::Execution;
use crate::plan::Operator;
use crate::sql::TableName;

/// Where a statement runs, which decides what it does about a lock that is not free.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AttemptScope {
    /// As a transaction of its own. It can start again from a newer snapshot.
    Autocommit,
    /// After `BEGIN`. Its snapshot is fixed, so it waits.
    Explicit,
}

/// Brings a view up to date with the snapshot of an attempt, if it can. It is a function value because
/// `views/` is a layer above this one.
pub type ViewKeeper<'a> = &'a dyn Fn(&Attempt, &Lag) -> Result<()>;

/// For a statement that changes no stored row.
pub const NO_UPKEEP: ViewKeeper = &|_, _| Ok(());

/// One try at running a statement.
pub struct Attempt<'a> {
    access: &'a Arc<StatementAccess>,
    snapshot: Snapshot,
    /// The snapshot that the statement began with.
    start: Snapshot,
    scope: AttemptScope,
    /// Whether it fills a materialized view or checks constraints. The tables read for that do not
    /// count as read by the transaction: the commit checks them.
    is_upkeep: bool,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(
        access: &'a Arc<StatementAccess>,
        snapshot: Snapshot,
        scope: AttemptScope,
    ) -> Self {
        Self { access, start: snapshot.clone(), snapshot, scope, is_upkeep: false }
    }

    fn may_restart(&self) -> bool {
        self.scope == AttemptScope::Autocommit
    }

    /// Fails within a transaction, which could not take back what is done to a table's files.
    pub fn require_autocommit(&self, table: &Table) -> Result<()> {
        if !self.may_restart() {
            let error =
                error!(Invalid, "the files of {} cannot be changed in a transaction", table.name);
            return Err(error.with_hint("ROLLBACK could not restore them; COMMIT first"));
        }
        Ok(())
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Takes the locks that the operators of an optimized plan need before it runs.
    ///
    /// `named` are the tables that the query names. They count as read even if the optimizer has
    /// replaced a scan with stored counts or with a view.
    pub fn lock_plan(&self, operators: &[Operator], named: &[Arc<Table>]) -> Result<()> {
        let named = if self.is_upkeep { &[] } else { named };
        let operators = operators
            .iter()
            .filter(|operator| !(self.is_upkeep && matches!(operator, Operator::Scan(_))));
        for operator in operators.clone() {
            if let Operator::Write(write) = operator
                && write.table.is_external()
            {
                self.require_autocommit(&write.table)?;
            }
        }
        self.record_reads_and_overwrites(operators.clone(), named);
        let needs = RequiredLocks {
            write_lock: operators.clone().any(writes_to_file),
            claims: self.access.policy.for_plan(operators, named),
        };
        // Another may have committed between the snapshot and these locks. If that matters, the
        // commit reports a conflict.
        self.obtain(needs).map(drop)
    }

    /// Notes what the commit must know in order to tell whether another's write is a conflict.
    fn record_reads_and_overwrites<'p>(
        &self,
        operators: impl Iterator<Item = &'p Operator>,
        named: &[Arc<Table>],
    ) {
        // Between explicit transactions the first committer wins, except where Hive takes no lock.
        let overwrite_wins = self.may_restart() || self.access.policy == LockPolicy::Dummy;
        let mut effects = self.access.effects.lock();
        effects.read.extend(named.iter().map(|table| table.id));
        for operator in operators {
            match operator {
                Operator::Scan(scan) => {
                    effects.read.insert(scan.table.id);
                    // A star view is a stored join, so reading it counts as reading its tables.
                    if let Some(star) = scan.table.star() {
                        effects.read.extend(star.members.iter().map(|member| member.table));
                    }
                }
                Operator::Write(write) => {
                    // IF NOT EXISTS depends on what the table holds, which is to read it.
                    if write.if_absent {
                        effects.read.insert(write.table.id);
                    }
                    if write.overwrite && overwrite_wins && !self.is_upkeep {
                        effects.winning_overwrites.insert(write.table.id);
                    }
                }
                _ => {}
            }
        }
    }

    /// Takes the lock for changing a table's definition. Nobody else can see a temporary table.
    pub fn lock_definition(&self, table: &Table) -> Result<()> {
        if table.is_temporary() { Ok(()) } else { self.lock(Intent::ChangeTable(&table.name)) }
    }

    /// Takes the locks that a DDL statement needs.
    pub fn lock(&self, intent: Intent) -> Result<()> {
        let is_temporary = |name: &TableName| -> Result<bool> {
            Ok(self.snapshot.table(name)?.is_some_and(|table| table.is_temporary()))
        };
        match intent {
            Intent::ChangeTable(name) | Intent::ChangeFileFormat(name) if is_temporary(name)? => {
                return Ok(());
            }
            Intent::ChangePartitions(table, _) if table.is_temporary() => return Ok(()),
            _ => {}
        }
        let claims = self.access.policy.for_intent(intent);
        let has_new_locks = self.obtain(RequiredLocks::to_write(claims))?;
        // A commit between the snapshot and the lock may have changed what the statement has looked
        // at. The conflict starts it again, this time with the lock held.
        let store = &self.access.connection.warehouse.store;
        if self.may_restart() && has_new_locks && store.reader()?.commit() != self.snapshot.commit()
        {
            bail!(Conflict, "the database kept changing while the statement took its locks");
        }
        Ok(())
    }

    /// Returns whether any lock is new. A statement that can start again does so instead of waiting
    /// here, because its snapshot would be stale afterwards, and would keep space from being reused
    /// meanwhile.
    fn obtain(&self, needs: RequiredLocks) -> Result<bool> {
        let wait = if self.may_restart() { Wait::Never } else { Wait::UntilTimeout };
        match self.access.obtain(&needs, wait) {
            Err(error) if self.may_restart() && error.kind() == ErrorKind::LockTimeout => {
                // The transactor waits for these between the attempts.
                self.access.effects.lock().unmet = needs;
                bail!(Conflict, "the statement kept needing locks that others held")
            }
            outcome => outcome,
        }
    }

    pub fn new_temporary_table_id(&self) -> TableId {
        TableId(TableId::FIRST_TEMPORARY.0 + self.access.connection.warehouse.new_id())
    }

    pub fn new_table_id(&self) -> Result<TableId> {
        let warehouse = &self.access.connection.warehouse;
        // No other process can use an id while this one holds the write lock.
        self.obtain(RequiredLocks::to_write(Vec::new()))?;
        // The file knows the ids that were committed, and the counter those that this process has
        // handed out since.
        let first_unused = Catalog::new(warehouse.store.reader()?).next_table_id()?;
        warehouse.next_table_id.fetch_max(first_unused.0, Relaxed);
        Ok(TableId(warehouse.next_table_id.fetch_add(1, Relaxed)))
    }

    /// Adds a change to those that the statement makes if it succeeds.
    pub fn record(&self, change: Change) {
        self.access.record(change);
    }

    pub fn has_changes(&self) -> bool {
        !self.access.effects.lock().changes.is_empty()
    }

    /// What the statement has done so far.
    pub fn changes(&self) -> Vec<Change> {
        self.access.effects.lock().changes.clone()
    }

    /// An attempt in which to fill a view or to check constraints: its snapshot includes the
    /// statement's changes so far.
    pub fn after_changes(&self) -> Result<Self> {
        let writers = self.access.while_open(|writers| Ok(writers.clone()))?;
        let (stored, temporary): (Vec<_>, Vec<_>) = self.changes().into_iter().partition(is_stored);
        let snapshot = self.start.with(&stored, writers.stored.as_ref())?;
        Ok(Self {
            snapshot: snapshot.with_temporary(&temporary, writers.temporary.as_ref())?,
            start: self.start.clone(),
            is_upkeep: true,
            ..*self
        })
    }

    /// Fails if `changes`, which this attempt's snapshot has and the statement's first one lacks,
    /// break a primary, unique or foreign key.
    pub fn check_keys(&self, changes: &[Change]) -> Result<()> {
        let is_suspect = &|_: &Table| Ok(true);
        KeyCheck { execution: self.execution(), before: &self.start, is_suspect }.check(changes)
    }

    /// Runs `work`, which overwrites partitions with the rows that they had, and records its
    /// overwrites as rearrangements, which change no rows.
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

    /// The context in which to execute a plan as part of this attempt.
    pub fn execution(&self) -> Arc<Execution> {
        let StatementRequest { settings, cancel, report, .. } = self.access.request.clone();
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

fn writes_to_file(operator: &Operator) -> bool {
    match operator {
        Operator::Delete(delete) => is_lockable(&delete.table),
        Operator::Write(write) => is_lockable(&write.table),
        _ => false,
    }
}

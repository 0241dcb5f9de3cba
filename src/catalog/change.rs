//! The logical changes that a transaction is made of, and what each does to a catalog.
//!
//! The same changes are applied twice: to the transaction's own view as its statements succeed, and at commit to
//! whatever catalog is newest by then.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::DatabaseDefinition;
use super::materialized::Sources;
use super::records::{Contents, PartitionEntry, key};
use super::state::{Catalog, DEFAULT_DATABASE};
use super::table::{Partition, Table, TableId, TableKind};
use crate::base::error::{ErrorKind, Result, bail, error};
use crate::sql::TableName;
use crate::storage::columnar::Run;
use crate::storage::{Commit, Extent, ExtentWriter};
use crate::types::Scalar;
use crate::types::format::partition_name;

/// One logical change.
#[derive(Clone, Debug)]
pub enum Change {
    /// Creates or alters.
    PutDatabase(DatabaseDefinition),
    /// The database must be empty.
    DropDatabase(String),
    /// The id comes from `Attempt::new_table_id`.
    CreateTable(Arc<Table>),
    /// Replaces the definition with the same id; the name may differ.
    AlterTable(Arc<Table>),
    DropTable(Arc<Table>),
    /// Adds runs, creating the partition if need be. Appends commute with each other.
    Append {
        table: Arc<Table>,
        partition: Partition,
    },
    /// Creates the partition or replaces all of it.
    Overwrite {
        table: Arc<Table>,
        partition: Partition,
    },
    /// An overwrite with the rows that the partition had, so that no materialized view goes stale.
    Rearrange {
        table: Arc<Table>,
        partition: Partition,
    },
    /// Swaps some runs for others: the same rows when compacting, and fewer when deleting.
    ReplaceRuns {
        table: Arc<Table>,
        key: Vec<Scalar>,
        old: Vec<Run>,
        new: Vec<Run>,
    },
    DropPartition {
        table: Arc<Table>,
        key: Vec<Scalar>,
    },
    RenamePartition {
        table: Arc<Table>,
        from: Vec<Scalar>,
        to: Vec<Scalar>,
    },
    /// Says that the changes before this one have filled a materialized view from `sources`.
    Build {
        view: Arc<Table>,
        sources: Sources,
    },
    /// Drops a star view's rows from one partition of its fact table, whoever wrote them.
    DropDerived {
        view: Arc<Table>,
        fact_key: Vec<Scalar>,
    },
    /// Says that the changes before this one have kept a fresh star view in step with one of its tables.
    Maintain {
        view: Arc<Table>,
        base: TableId,
        uneven: BTreeSet<usize>,
    },
}

/// What a running statement needs from its transaction in order to write.
pub trait WriteAccess: Send + Sync {
    fn writer(&self, table: &Table) -> Result<ExtentWriter>;
    /// Called before the first row of a partition is written or deleted, to take its lock. It may wait.
    fn lock_partition(&self, table: &Table, key: &[Scalar], exclusive: bool) -> Result<()>;
    /// Records a change, which takes effect only if the whole statement succeeds.
    fn record(&self, change: Change);
}

impl Change {
    pub fn table(&self) -> Option<&Arc<Table>> {
        match self {
            Self::PutDatabase(_) | Self::DropDatabase(_) => None,
            Self::CreateTable(table) | Self::AlterTable(table) | Self::DropTable(table) => {
                Some(table)
            }
            Self::Append { table, .. }
            | Self::Overwrite { table, .. }
            | Self::ReplaceRuns { table, .. } => Some(table),
            Self::DropPartition { table, .. } | Self::RenamePartition { table, .. } => Some(table),
            Self::Rearrange { table, .. } | Self::Build { view: table, .. } => Some(table),
            Self::DropDerived { view, .. } | Self::Maintain { view, .. } => Some(view),
        }
    }

    pub fn built_view(&self) -> Option<TableId> {
        if let Self::Build { view, .. } = self { Some(view.id) } else { None }
    }

    /// The table whose rows or set of partitions this changes, if there is one.
    fn changed_table(&self) -> Option<TableId> {
        match self {
            Self::ReplaceRuns { table, old, new, .. } => {
                (live_rows(old) != live_rows(new)).then_some(table.id)
            }
            Self::Append { table, .. } | Self::Overwrite { table, .. } => Some(table.id),
            Self::DropPartition { table, .. } | Self::RenamePartition { table, .. } => {
                Some(table.id)
            }
            Self::PutDatabase(_)
            | Self::DropDatabase(_)
            | Self::Rearrange { .. }
            | Self::Build { .. } => None,
            Self::CreateTable(_)
            | Self::AlterTable(_)
            | Self::DropTable(_)
            | Self::Maintain { .. } => None,
            Self::DropDerived { view, .. } => Some(view.id),
        }
    }

    /// Whether this makes the database larger, as dropping, emptying, deleting and compacting do not.
    pub(super) fn adds_data(&self) -> bool {
        match self {
            Self::CreateTable(_) | Self::Append { .. } => true,
            Self::Overwrite { partition, .. } | Self::Rearrange { partition, .. } => {
                !partition.runs.is_empty()
            }
            _ => false,
        }
    }

    /// The partition to which this gives new runs, if there is one.
    pub fn written_partition(&self) -> Option<(&Arc<Table>, &[Scalar])> {
        match self {
            Self::Append { table, partition }
            | Self::Overwrite { table, partition }
            | Self::Rearrange { table, partition } => Some((table, &partition.key)),
            Self::ReplaceRuns { table, key, .. } => Some((table, key)),
            _ => None,
        }
    }
}

/// Names a table or one of its partitions in a message.
pub fn describe(table: &Table, key: &[Scalar]) -> String {
    let parts = table
        .partition_columns
        .iter()
        .zip(key)
        .map(|(column, value)| (&*column.name, value, &column.data_type));
    match key {
        [] => format!("table {}", table.name),
        _ => format!("partition {} of table {}", partition_name(parts), table.name),
    }
}

pub(super) fn live_rows<'a>(runs: impl IntoIterator<Item = &'a Run>) -> u64 {
    runs.into_iter().map(|run| run.rows - run.deleted_rows).sum()
}

/// Counts the runs that come and go, so that a commit takes and frees just the difference.
#[derive(Default)]
pub(super) struct Ledger(BTreeMap<(Extent, Option<Extent>), (Run, i64)>);

impl Ledger {
    fn count(&mut self, runs: &[Run], change: i64) {
        for run in runs {
            self.0.entry((run.index, run.deletes)).or_insert_with(|| (run.clone(), 0)).1 += change;
        }
    }

    pub fn settle(self, commit: &mut Commit) -> Result<()> {
        // A run with a new delete vector shares its other extents with the run that it replaces.
        let mut balance: BTreeMap<Extent, i64> = BTreeMap::new();
        for (run, change) in self.0.into_values().filter(|(_, change)| *change != 0) {
            let extents = run.extents(commit.newest());
            for extent in if change < 0 { unless_damaged(extents)? } else { extents? } {
                *balance.entry(extent).or_default() += change;
            }
        }
        for (extent, change) in balance {
            match change {
                1.. => commit.take(extent),
                0 => {}
                ..0 => commit.free(extent),
            }
        }
        Ok(())
    }
}

/// What is damaged can still be dropped. Its space cannot be listed, so it is lost until VACUUM.
fn unless_damaged<T>(listed: Result<Vec<T>>) -> Result<Vec<T>> {
    listed.or_else(
        |error| if error.kind() == ErrorKind::Corrupt { Ok(Vec::new()) } else { Err(error) },
    )
}

impl Catalog {
    /// The catalog with the changes made in memory.
    pub fn with(&self, changes: &[Change]) -> Result<Self> {
        let (mut changed, mut ledger) = (self.clone(), Ledger::default());
        changes.iter().try_for_each(|change| changed.apply(change, &mut ledger))?;
        Ok(changed)
    }

    /// After an error the catalog is fit only to be dropped.
    pub(super) fn apply(&mut self, change: &Change, ledger: &mut Ledger) -> Result<()> {
        self.has_changes = true;
        change.changed_table().map_or(Ok(()), |table| self.follow_rows(table))?;
        match change {
            Change::PutDatabase(database) => {
                self.put(&key::database(&database.name), Arc::new(database.clone()))
            }
            Change::DropDatabase(name) if name == DEFAULT_DATABASE => {
                bail!(Invalid, "cannot drop the default database")
            }
            Change::DropDatabase(name) if !self.tables(name)?.is_empty() => {
                Err(error!(Invalid, "database {name} is not empty")
                    .with_hint("add CASCADE to drop its tables too"))
            }
            Change::DropDatabase(name) => self.remove(&key::database(name)),
            Change::CreateTable(table) => self.create_table(table, ledger),
            Change::AlterTable(table) => {
                self.follow_definition(table)?;
                self.drop_copies(table.id, &Vec::from_iter(table.copies()), ledger)?;
                let contents = self.remove_definition(table)?;
                self.define(table, contents.changed, contents.partitions)
            }
            Change::DropTable(table) => {
                self.require_unneeded(table, "dropped")?;
                if table.materialized().is_some() {
                    self.remove(&key::build(table.id))?;
                    self.drop_copies(table.id, &[], ledger)?;
                }
                unless_damaged(self.partitions(table))?
                    .iter()
                    .for_each(|partition| ledger.count(&partition.runs, -1));
                self.drop_tree(table.id, unless_damaged(self.nodes_of(table))?);
                self.remove_definition(table)?;
                self.remove(&key::contents(table.id))
            }
            Change::Append { table, partition } => self.append(table, partition, ledger),
            Change::Overwrite { table, partition } => {
                self.overwrite(table, partition.clone(), ledger)
            }
            Change::Rearrange { table, partition } => {
                let before = self.version(table.id)?;
                self.overwrite(table, partition.clone(), ledger)?;
                self.follow_rearrangement(table.id, before)
            }
            Change::Build { view, sources } => self.record_build(view, sources),
            Change::DropDerived { view, fact_key } => self.drop_derived(view, fact_key, ledger),
            Change::Maintain { view, base, uneven } => self.record_maintenance(view, *base, uneven),
            Change::ReplaceRuns { table, key, old, new } => {
                self.replace_runs(table, key, old, new, ledger)
            }
            Change::DropPartition { table, key } => self.replace_entry(table, key, None, ledger),
            Change::RenamePartition { table, from, to } => {
                if self.entry(table, to)?.is_some() {
                    bail!(AlreadyExists, "{} already exists", describe(table, to));
                }
                let moved = Partition {
                    key: to.clone(),
                    ..Partition::clone(&self.existing(table, from)?.partition)
                };
                self.replace_entry(table, from, None, ledger)?;
                self.overwrite(table, moved, ledger)
            }
        }
    }

    fn create_table(&mut self, table: &Arc<Table>, ledger: &mut Ledger) -> Result<()> {
        self.define(table, self.next_commit(), None)?;
        self.put(
            key::NEXT_TABLE_ID,
            Arc::new(self.next_table_id()?.max(TableId(table.id.0.saturating_add(1)))),
        )?;
        if table.partition_columns.is_empty() && !matches!(table.kind, TableKind::View { .. }) {
            let only = Partition {
                key: Vec::new(),
                layout: table.layout.clone(),
                runs: Vec::new(),
                location: None,
            };
            self.overwrite(table, only, ledger)?;
        }
        Ok(())
    }

    fn define(
        &mut self,
        table: &Arc<Table>,
        changed: u64,
        partitions: Option<Extent>,
    ) -> Result<()> {
        let TableName { database, name } = table.name.clone();
        if !self.has_home(table)? {
            bail!(NotFound, "database {database} does not exist");
        }
        if self.table(&table.name)?.is_some() {
            bail!(AlreadyExists, "table {} already exists", table.name);
        }
        self.put(&key::table(&table.name), table.clone())?;
        let contents =
            Contents { database, name, defined: self.next_commit(), changed, partitions };
        self.put(&key::contents(table.id), Arc::new(contents))
    }

    fn remove_definition(&mut self, table: &Table) -> Result<Arc<Contents>> {
        let contents = self
            .contents(table.id)?
            .ok_or_else(|| error!(NotFound, "table {} does not exist", table.name))?;
        self.remove(&key::table(&contents.table_name()))?;
        Ok(contents)
    }

    pub(super) fn overwrite(
        &mut self,
        table: &Table,
        partition: Partition,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let (now, partition) = (self.next_commit(), Arc::new(partition));
        let added = vec![now; partition.runs.len()];
        let entry =
            PartitionEntry { partition: partition.clone(), added, changed: now, rewritten: now };
        self.replace_entry(table, &partition.key, Some(entry), ledger)
    }

    fn append(&mut self, table: &Table, more: &Partition, ledger: &mut Ledger) -> Result<()> {
        let Some(mut entry) = self.entry(table, &more.key)?.map(Arc::unwrap_or_clone) else {
            return self.overwrite(table, more.clone(), ledger);
        };
        let partition = Arc::make_mut(&mut entry.partition);
        if partition.runs.is_empty() {
            partition.layout = more.layout.clone();
        } else if !more.runs.is_empty() && partition.layout != more.layout {
            bail!(
                Conflict,
                "another transaction changed the layout of {}",
                describe(table, &more.key)
            );
        }
        partition.location = more.location.clone().or(partition.location.take());
        partition.runs.extend(more.runs.iter().cloned());
        entry.changed = self.next_commit();
        entry.added.resize(partition.runs.len(), entry.changed);
        self.replace_entry(table, &more.key, Some(entry), ledger)
    }

    /// The new runs take the place of the first old one, or of the one whose rows they share.
    pub(super) fn replace_runs(
        &mut self,
        table: &Table,
        key: &[Scalar],
        old: &[Run],
        new: &[Run],
        ledger: &mut Ledger,
    ) -> Result<()> {
        let mut entry = Arc::unwrap_or_clone(self.existing(table, key)?);
        let replaced: Vec<(Run, u64)> = entry.runs().filter(|(run, _)| old.contains(run)).collect();
        if replaced.len() != old.len() {
            bail!(Conflict, "another transaction changed {} first", describe(table, key));
        }
        let newest = replaced.iter().map(|(_, added)| *added).max().unwrap_or(self.next_commit());
        let (same_rows, others): (Vec<&Run>, _) =
            new.iter().partition(|run| old.iter().any(|old| old.index == run.index));
        let mut others = others.into_iter().map(|run| (run.clone(), newest));
        let mut runs = Vec::new();
        for (run, added) in entry.runs() {
            if old.contains(&run) {
                runs.extend(
                    same_rows
                        .iter()
                        .filter(|new| new.index == run.index)
                        .map(|new| (Run::clone(new), added)),
                );
                runs.extend(others.by_ref());
            } else {
                runs.push((run, added));
            }
        }
        runs.extend(others);
        entry.set_runs(runs);
        if live_rows(old) != live_rows(new) {
            (entry.changed, entry.rewritten) = (self.next_commit(), self.next_commit());
        }
        self.replace_entry(table, key, Some(entry), ledger)
    }

    fn existing(&self, table: &Table, key: &[Scalar]) -> Result<Arc<PartitionEntry>> {
        self.entry(table, key)?
            .ok_or_else(|| error!(NotFound, "{} does not exist", describe(table, key)))
    }

    /// Every change to a partition ends here.
    pub(super) fn replace_entry(
        &mut self,
        table: &Table,
        key: &[Scalar],
        entry: Option<PartitionEntry>,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let now = self.next_commit();
        let contents = self
            .contents(table.id)?
            .ok_or_else(|| error!(NotFound, "table {} does not exist", table.name))?;
        if contents.changed != now && entry.as_ref().is_none_or(|entry| entry.changed == now) {
            self.change_contents(table.id, |contents| contents.changed = now)?;
        }
        self.entry(table, key)?.inspect(|old| ledger.count(&old.partition.runs, -1));
        entry.as_ref().inspect(|new| ledger.count(&new.partition.runs, 1));
        self.set_entry(table.id, key, entry)
    }
}

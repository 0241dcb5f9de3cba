//! What each [`Change`] does to a catalog.

use std::sync::Arc;

use super::change::{Change, describe};
use super::database::DEFAULT_DATABASE;
use super::key;
use super::ledger::{Ledger, unless_damaged};
use super::records::{Contents, PartitionEntry};
use super::state::Catalog;
use super::table::{Partition, Table, TableId, TableKind, live_rows};
use crate::base::error::{Result, bail, error};
use crate::sql::TableName;
use crate::storage::Extent;
use crate::storage::columnar::Run;
use crate::types::Scalar;

impl Catalog {
    /// The catalog with the changes made in memory.
    pub fn with(&self, changes: &[Change]) -> Result<Self> {
        let mut changed = self.clone();
        let mut ledger = Ledger::default();
        for change in changes {
            changed.apply(change, &mut ledger)?;
        }
        Ok(changed)
    }

    /// Makes one change, and counts in `ledger` the runs that come and go. After an error the
    /// catalog must be dropped.
    pub(super) fn apply(&mut self, change: &Change, ledger: &mut Ledger) -> Result<()> {
        self.has_changes = true;
        if let Some(table) = change.changed_table() {
            self.on_row_change(table)?;
        }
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
            Change::AlterTable(table) => self.alter_table(table, ledger),
            Change::DropTable(table) => self.drop_table(table, ledger),
            Change::Append { table, partition } => self.append(table, partition, ledger),
            Change::Overwrite { table, partition } => {
                self.overwrite(table, partition.clone(), ledger)
            }
            Change::Rearrange { table, partition } => {
                let before = self.version(table.id)?;
                self.overwrite(table, partition.clone(), ledger)?;
                self.on_rearrangement(table.id, before)
            }
            Change::Build { view, sources } => self.record_build(view, sources),
            Change::DropDerived { view, fact_key } => self.drop_derived(view, fact_key, ledger),
            Change::Maintain { view, uneven, .. } => self.record_maintenance(view, uneven),
            Change::ReplaceRuns { table, key, old, new } => {
                self.replace_runs(table, key, old, new, ledger)
            }
            Change::DropPartition { table, key } => self.replace_entry(table, key, None, ledger),
            Change::DeclareColumns { table, key, undeclared } => {
                let mut entry = Arc::unwrap_or_clone(self.existing_entry(table, key)?);
                Arc::make_mut(&mut entry.partition).undeclared_columns.clone_from(undeclared);
                self.replace_entry(table, key, Some(entry), ledger)
            }
            Change::RenamePartition { table, from, to } => {
                self.rename_partition(table, from, to, ledger)
            }
        }
    }

    fn create_table(&mut self, table: &Arc<Table>, ledger: &mut Ledger) -> Result<()> {
        self.define(table, self.next_commit(), None)?;
        // Transactions may commit in another order than they took their ids in.
        let next_id = self.next_table_id()?.max(TableId(table.id.0.saturating_add(1)));
        self.put(key::NEXT_TABLE_ID, Arc::new(next_id))?;
        // A table without partition columns always has its one partition.
        if table.partition_columns.is_empty() && !table.is_view() {
            self.overwrite(table, Partition::empty(table, Vec::new()), ledger)?;
        }
        Ok(())
    }

    fn alter_table(&mut self, table: &Arc<Table>, ledger: &mut Ledger) -> Result<()> {
        self.on_redefinition(table)?;
        self.drop_copies(table.id, &Vec::from_iter(table.copies()), ledger)?;
        // The definition is stored under the table's name, which may be changing.
        let contents = self.remove_definition(table)?;
        self.define(table, contents.changed, contents.partitions)
    }

    fn drop_table(&mut self, table: &Table, ledger: &mut Ledger) -> Result<()> {
        self.require_no_dependent_view(table, "dropped")?;
        if table.materialized().is_some() {
            self.remove(&key::build(table.id))?;
            self.drop_copies(table.id, &[], ledger)?;
        }
        for partition in unless_damaged(self.partitions(table))? {
            ledger.remove(&partition.runs);
        }
        self.drop_tree(table.id, unless_damaged(self.nodes_of(table))?);
        self.remove_definition(table)?;
        self.remove(&key::contents(table.id))
    }

    fn rename_partition(
        &mut self,
        table: &Table,
        from: &[Scalar],
        to: &[Scalar],
        ledger: &mut Ledger,
    ) -> Result<()> {
        if self.entry(table, to)?.is_some() {
            bail!(AlreadyExists, "{} already exists", describe(table, to));
        }
        let moved = Partition {
            key: to.to_vec(),
            ..Partition::clone(&self.existing_entry(table, from)?.partition)
        };
        self.replace_entry(table, from, None, ledger)?;
        self.overwrite(table, moved, ledger)
    }

    /// Stores a table's definition, and its contents with the given version and tree of partitions.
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

    /// Removes the definition from under the table's stored name, and returns its contents, which
    /// stay.
    fn remove_definition(&mut self, table: &Table) -> Result<Arc<Contents>> {
        let contents = self.existing_contents(table)?;
        self.remove(&key::table(&contents.table_name()))?;
        Ok(contents)
    }

    fn overwrite(
        &mut self,
        table: &Table,
        mut partition: Partition,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let now = self.next_commit();
        if let Some(old) = self.entry(table, &partition.key)? {
            partition.undeclared_columns.clone_from(&old.partition.undeclared_columns);
        }
        let partition = Arc::new(partition);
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
        // All the runs of a partition have one layout, so only an empty one can change it.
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

    /// Swaps the runs `old` for `new`. A new run that differs from an old one only in its delete
    /// vector takes that one's place and age. The others go where the first old one was, and are as
    /// young as the youngest.
    pub(super) fn replace_runs(
        &mut self,
        table: &Table,
        key: &[Scalar],
        old: &[Run],
        new: &[Run],
        ledger: &mut Ledger,
    ) -> Result<()> {
        let mut entry = Arc::unwrap_or_clone(self.existing_entry(table, key)?);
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
                let successors = same_rows.iter().filter(|new| new.index == run.index);
                runs.extend(successors.map(|new| (Run::clone(new), added)));
                // This yields them all the first time, and nothing after that.
                runs.extend(others.by_ref());
            } else {
                runs.push((run, added));
            }
        }
        runs.extend(others);
        entry.set_runs(runs);
        // Compaction keeps the rows, and must not look like a change to other transactions.
        if live_rows(old) != live_rows(new) {
            entry.changed = self.next_commit();
            entry.rewritten = entry.changed;
        }
        self.replace_entry(table, key, Some(entry), ledger)
    }

    fn existing_contents(&self, table: &Table) -> Result<Arc<Contents>> {
        self.contents(table.id)?
            .ok_or_else(|| error!(NotFound, "table {} does not exist", table.name))
    }

    fn existing_entry(&self, table: &Table, key: &[Scalar]) -> Result<Arc<PartitionEntry>> {
        self.entry(table, key)?
            .ok_or_else(|| error!(NotFound, "{} does not exist", describe(table, key)))
    }

    /// Sets or removes a partition's entry. Every change to a partition goes through here.
    pub(super) fn replace_entry(
        &mut self,
        table: &Table,
        key: &[Scalar],
        entry: Option<PartitionEntry>,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let now = self.next_commit();
        let contents = self.existing_contents(table)?;
        let rows_changed = entry.as_ref().is_none_or(|entry| entry.changed == now);
        if rows_changed && contents.changed != now {
            self.change_contents(table.id, |contents| contents.changed = now)?;
        }
        if let Some(old) = self.entry(table, key)? {
            ledger.remove(&old.partition.runs);
        }
        if let Some(new) = &entry {
            ledger.add(&new.partition.runs);
        }
        self.set_entry(table.id, key, entry)
    }

    /// Drops a star view's rows that came from one partition of its fact table. The partitions are
    /// found now, and not by the statement, since another commit may have added some.
    fn drop_derived(
        &mut self,
        view: &Table,
        fact_key: &[Scalar],
        ledger: &mut Ledger,
    ) -> Result<()> {
        let places = view.star().map_or(&[][..], |star| &star.fact_partition);
        if view.partition_columns.is_empty() {
            return self.overwrite(view, Partition::empty(view, Vec::new()), ledger);
        }
        // If the view is partitioned exactly as the fact table is, one look-up replaces the search.
        let has_same_keys = places.iter().copied().eq(0..view.partition_columns.len());
        let candidates = if has_same_keys {
            Vec::from_iter(self.partition(view, fact_key)?)
        } else {
            self.partitions(view)?
        };
        for partition in &candidates {
            if places.iter().map(|&place| &partition.key[place]).eq(fact_key) {
                self.replace_entry(view, &partition.key, None, ledger)?;
            }
        }
        Ok(())
    }

    /// Drops the copies of dimensions that a table now has, but for those `kept`.
    fn drop_copies(&mut self, table: TableId, kept: &[TableId], ledger: &mut Ledger) -> Result<()> {
        let Some(view) = self.table_by_id(table)? else { return Ok(()) };
        for copy in view.copies().filter(|copy| !kept.contains(copy)) {
            if let Some(copy) =
                self.table_by_id(copy)?.filter(|it| it.kind == TableKind::Dimension { view: table })
            {
                self.apply(&Change::DropTable(copy), ledger)?;
            }
        }
        Ok(())
    }
}

//! The catalog of one store: one commit's metadata, and whatever has been changed on top of it in
//! memory.
//!
//! The main tree holds databases and tables. Each table has a tree of its own for its partitions,
//! so that damage to one table spares the others.
//!
//! Invariant: a table has both a definition, under its name, and [`Contents`], under its id.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::database::{DEFAULT_DATABASE, DatabaseDefinition};
use super::key;
use super::records::{Contents, PartitionEntry, Record};
use super::table::{Partition, Table, TableId, TableKind};
use crate::base::error::{Result, bail, error};
use crate::sql::TableName;
use crate::storage::tree::Tree;
use crate::storage::{Commit, Extent, ExtentReader, ExtentWriter};
use crate::types::Scalar;

/// The databases, tables and partitions of one store. Changing a catalog leaves its clones as they
/// were.
#[derive(Clone)]
pub struct Catalog {
    reader: ExtentReader,
    main: Tree,
    /// The trees of partitions that differ from the stored ones.
    changed_trees: BTreeMap<TableId, Tree>,
    /// The stored nodes of the trees of dropped tables.
    dropped_nodes: Vec<Extent>,
    /// The materialized views whose builds differ from the stored ones.
    pub(super) changed_builds: BTreeSet<TableId>,
    /// Whether it differs from the commit that it was read from.
    pub(super) has_changes: bool,
}

impl Catalog {
    pub fn new(reader: ExtentReader) -> Self {
        Self {
            main: Tree::new(reader.tree()),
            reader,
            changed_trees: BTreeMap::new(),
            dropped_nodes: Vec::new(),
            changed_builds: BTreeSet::new(),
            has_changes: false,
        }
    }

    pub fn reader(&self) -> &ExtentReader {
        &self.reader
    }

    /// Lets the catalog's readers see what a transaction writes.
    pub fn include(&mut self, writer: &ExtentWriter) {
        self.reader = self.reader.including(writer);
    }

    /// Ascending by name. `default` is among them even if it has no record.
    pub fn databases(&self) -> Result<Vec<DatabaseDefinition>> {
        let mut all: Vec<DatabaseDefinition> =
            self.scan(key::DATABASES)?.into_iter().map(Arc::unwrap_or_clone).collect();
        if let Err(place) =
            all.binary_search_by(|database| database.name.as_str().cmp(DEFAULT_DATABASE))
        {
            all.insert(
                place,
                DatabaseDefinition { name: DEFAULT_DATABASE.into(), ..Default::default() },
            );
        }
        Ok(all)
    }

    pub fn tables(&self, database: &str) -> Result<Vec<Arc<Table>>> {
        self.scan(&key::tables_in(database))
    }

    pub fn all_tables(&self) -> Result<Vec<Arc<Table>>> {
        self.scan(key::TABLES)
    }

    pub fn table(&self, name: &TableName) -> Result<Option<Arc<Table>>> {
        self.get(&key::table(name))
    }

    /// The table's current definition, whatever it is now called.
    pub fn table_by_id(&self, id: TableId) -> Result<Option<Arc<Table>>> {
        self.contents(id)?.map_or(Ok(None), |contents| self.table(&contents.table_name()))
    }

    pub fn next_table_id(&self) -> Result<TableId> {
        Ok(self.get(key::NEXT_TABLE_ID)?.map_or(TableId(1), |id| *id))
    }

    /// Ascending by key.
    pub fn partitions(&self, table: &Table) -> Result<Vec<Arc<Partition>>> {
        self.partitions_between(table, &[], &[])
    }

    /// Those whose keys are from `first` up to `last`, or start with `last`. Ascending by key.
    pub(super) fn partitions_between(
        &self,
        table: &Table,
        first: &[Scalar],
        last: &[Scalar],
    ) -> Result<Vec<Arc<Partition>>> {
        let (first, last) = (key::partition(first), key::partition(last));
        let values = self.tree_of(table.id)?.scan_between(&self.reader, &first, &last);
        let partitions = values.and_then(|values| {
            values
                .into_iter()
                .map(|value| {
                    Ok(check_key_types(PartitionEntry::from_value(value)?, table)?
                        .partition
                        .clone())
                })
                .collect()
        });
        partitions.map_err(|error| error.context(format!("table {}", table.name)))
    }

    pub fn partition(&self, table: &Table, key: &[Scalar]) -> Result<Option<Arc<Partition>>> {
        Ok(self.entry(table, key)?.map(|entry| entry.partition.clone()))
    }

    /// Divides a partition's runs into the groups that compaction may merge without troubling a
    /// transaction whose snapshot is one of `commits`. No group has both rows that such a snapshot
    /// sees and rows that it does not.
    pub fn runs_between(
        &self,
        table: &Table,
        key: &[Scalar],
        commits: &[u64],
    ) -> Result<Vec<Partition>> {
        let Some(entry) = self.entry(table, key)? else { return Ok(Vec::new()) };
        let mut groups = vec![
            Partition { runs: Vec::new(), ..Partition::clone(&entry.partition) };
            commits.len() + 1
        ];
        for (run, added) in entry.runs() {
            let snapshots_without_it = commits.partition_point(|commit| *commit < added);
            groups[snapshots_without_it].runs.push(run);
        }
        Ok(groups)
    }

    /// The stored nodes of the main tree.
    pub fn nodes(&self) -> Result<Vec<Extent>> {
        self.main.extents(&self.reader)
    }

    /// The stored nodes of a table's tree.
    pub fn nodes_of(&self, table: &Table) -> Result<Vec<Extent>> {
        self.tree_of(table.id)?.extents(&self.reader)
    }

    /// Makes the next commit write anew the nodes that start in `window`, so that they move.
    pub fn touch(&mut self, window: &Range<u64>) -> Result<()> {
        for table in self.all_tables()? {
            let mut tree = self.tree_of(table.id)?;
            if tree.touch(&self.reader, window)? {
                self.changed_trees.insert(table.id, tree);
            }
        }
        self.main.touch(&self.reader, window).map(drop)
    }

    /// Writes what has changed, and finishes the commit.
    pub fn store(mut self, mut commit: Commit) -> Result<()> {
        // The tables' trees go first, since the main tree holds their roots.
        for (id, tree) in std::mem::take(&mut self.changed_trees) {
            let partitions = tree.store(&mut commit)?;
            self.change_contents(id, |contents| contents.partitions = partitions)?;
        }
        for extent in &self.dropped_nodes {
            commit.free(*extent);
        }
        let root = self.main.store(&mut commit)?;
        commit.finish(root)
    }

    /// Whether the table's definition or rows are not what they were in an `earlier` commit.
    pub fn differs_from(&self, earlier: &Self, table: TableId) -> Result<bool> {
        let version = |catalog: &Self| -> Result<_> {
            Ok(catalog.contents(table)?.map(|contents| (contents.defined, contents.changed)))
        };
        Ok(version(self)? != version(earlier)?)
    }

    /// The number that changes made here are stamped with.
    pub(super) fn next_commit(&self) -> u64 {
        self.reader.commit() + 1
    }

    pub(super) fn get<T: Record>(&self, key: &[u8]) -> Result<Option<Arc<T>>> {
        let found =
            self.main.get(&self.reader, key).and_then(|value| value.map(T::from_value).transpose());
        found.map_err(|error| error.context("the catalog"))
    }

    pub(super) fn scan<T: Record>(&self, prefix: &[u8]) -> Result<Vec<Arc<T>>> {
        let found = self
            .main
            .scan(&self.reader, prefix)
            .and_then(|values| values.into_iter().map(T::from_value).collect());
        found.map_err(|error| error.context("the catalog"))
    }

    pub(super) fn put<T: Record>(&mut self, key: &[u8], record: Arc<T>) -> Result<()> {
        self.main.set(&self.reader, key, Some(record.to_value()?))
    }

    pub(super) fn remove(&mut self, key: &[u8]) -> Result<()> {
        self.main.set(&self.reader, key, None)
    }

    pub(super) fn database(&self, name: &str) -> Result<Option<Arc<DatabaseDefinition>>> {
        self.get(&key::database(name))
    }

    pub(super) fn has_database(&self, name: &str) -> Result<bool> {
        Ok(name == DEFAULT_DATABASE || self.database(name)?.is_some())
    }

    /// Whether the table's database exists, if it needs one here.
    pub(super) fn has_home(&self, table: &Table) -> Result<bool> {
        let needs_none = matches!(table.kind, TableKind::Temporary | TableKind::Dimension { .. });
        Ok(needs_none || self.has_database(&table.name.database)?)
    }

    pub(super) fn contents(&self, table: TableId) -> Result<Option<Arc<Contents>>> {
        self.get(&key::contents(table))
    }

    pub(super) fn change_contents(
        &mut self,
        table: TableId,
        change: impl FnOnce(&mut Contents),
    ) -> Result<()> {
        let mut contents =
            self.contents(table)?.ok_or_else(|| error!(NotFound, "the table no longer exists"))?;
        change(Arc::make_mut(&mut contents));
        self.put(&key::contents(table), contents)
    }

    fn tree_of(&self, table: TableId) -> Result<Tree> {
        match self.changed_trees.get(&table) {
            Some(tree) => Ok(tree.clone()),
            None => Ok(Tree::new(self.contents(table)?.and_then(|contents| contents.partitions))),
        }
    }

    /// A partition with its history, if it exists.
    pub(super) fn entry(
        &self,
        table: &Table,
        key: &[Scalar],
    ) -> Result<Option<Arc<PartitionEntry>>> {
        let key = key::partition(key);
        let value = match self.changed_trees.get(&table.id) {
            Some(tree) => tree.get(&self.reader, &key),
            None => self.tree_of(table.id)?.get(&self.reader, &key),
        };
        let entry = value.and_then(|value| {
            value
                .map(|value| check_key_types(PartitionEntry::from_value(value)?, table))
                .transpose()
        });
        entry.map_err(|error| error.context(format!("table {}", table.name)))
    }

    pub(super) fn set_entry(
        &mut self,
        table: TableId,
        key: &[Scalar],
        entry: Option<PartitionEntry>,
    ) -> Result<()> {
        // A changed tree is taken out and not cloned, so that its nodes can be changed in place.
        let mut tree = match self.changed_trees.remove(&table) {
            Some(tree) => tree,
            None => self.tree_of(table)?,
        };
        let value = entry.map(|entry| Arc::new(entry).to_value()).transpose()?;
        tree.set(&self.reader, &key::partition(key), value)?;
        self.changed_trees.insert(table, tree);
        Ok(())
    }

    /// Forgets a table's tree, and frees `nodes`.
    pub(super) fn drop_tree(&mut self, table: TableId, nodes: Vec<Extent>) {
        self.changed_trees.remove(&table);
        self.dropped_nodes.extend(nodes);
    }
}

/// Returns the entry if its key has the types of the table's partition columns.
fn check_key_types(entry: Arc<PartitionEntry>, table: &Table) -> Result<Arc<PartitionEntry>> {
    let types = table.partition_columns.iter().map(|column| &column.data_type);
    if !Scalar::are_of(&entry.partition.key, types) {
        bail!(Corrupt, "a partition's key does not fit the partition columns");
    }
    Ok(entry)
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Catalog at commit {}", self.reader.commit())
    }
}

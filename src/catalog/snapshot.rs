//! What one statement sees.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::DatabaseDefinition;
use super::change::Change;
use super::constraint::Constraint;
use super::materialized::Freshness;
use super::state::Catalog;
use super::table::{Partition, Table, TableId};
use crate::base::cold_sort::ColdSort;
use crate::base::error::{Result, error};
use crate::sql::TableName;
use crate::storage::{Extent, ExtentReader, ExtentWriter};
use crate::types::Scalar;

/// A commit, its transaction's own changes, and its connection's temporary tables. Cheap to clone.
/// While it lives, nothing that it refers to is reused.
#[derive(Clone, Debug)]
pub struct Snapshot(Arc<Catalogs>);

#[derive(Clone, Debug)]
struct Catalogs {
    stored: Catalog,
    temporary: Catalog,
    /// Whether a name may stand for a temporary table.
    names_temporary: bool,
}

/// Two snapshots of one connection with equal versions have the same tables and rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SnapshotVersion {
    /// Each commit's number, and the root of its tree.
    stored: (u64, Option<Extent>),
    temporary: (u64, Option<Extent>),
}

impl Snapshot {
    pub fn new(stored: Catalog, temporary: Catalog) -> Self {
        Self(Arc::new(Catalogs { stored, temporary, names_temporary: true }))
    }

    /// The snapshot in which no temporary table hides a stored one, as a materialized view's query
    /// needs.
    pub fn stored_only(&self) -> Self {
        Self(Arc::new(Catalogs { names_temporary: false, ..Catalogs::clone(&self.0) }))
    }

    /// The snapshot after changes to stored tables, whose rows `writer` has written.
    pub fn with(&self, changes: &[Change], writer: Option<&ExtentWriter>) -> Result<Self> {
        let mut stored = self.0.stored.with(changes)?;
        if let Some(writer) = writer {
            stored.include(writer);
        }
        Ok(Self(Arc::new(Catalogs { stored, ..Catalogs::clone(&self.0) })))
    }

    /// Like [`Self::with`], for changes to temporary tables.
    pub fn with_temporary(
        &self,
        changes: &[Change],
        writer: Option<&ExtentWriter>,
    ) -> Result<Self> {
        let mut temporary = self.0.temporary.with(changes)?;
        if let Some(writer) = writer {
            temporary.include(writer);
        }
        Ok(Self(Arc::new(Catalogs { temporary, ..Catalogs::clone(&self.0) })))
    }

    /// The number of the commit that it starts from.
    pub fn commit(&self) -> u64 {
        self.0.stored.reader().commit()
    }

    /// `None` if it has changes that are not committed.
    pub fn version(&self) -> Option<SnapshotVersion> {
        let version = |catalog: &Catalog| {
            let reader = catalog.reader();
            (!catalog.has_changes).then(|| (reader.commit(), reader.tree()))
        };
        Some(SnapshotVersion {
            stored: version(&self.0.stored)?,
            temporary: version(&self.0.temporary)?,
        })
    }

    /// `default` always exists.
    pub fn databases(&self) -> Result<Vec<DatabaseDefinition>> {
        self.0.stored.databases()
    }

    /// Tables and views, by name.
    pub fn tables(&self, database: &str) -> Result<Vec<Arc<Table>>> {
        let temporary =
            if self.0.names_temporary { self.0.temporary.tables(database)? } else { Vec::new() };
        let mut tables = [temporary, self.0.stored.tables(database)?].concat();
        // The sort is stable, so a temporary table comes first and hides its stored namesake.
        tables.cold_sort_by(|a, b| a.name.cmp(&b.name));
        tables.dedup_by(|a, b| a.name == b.name);
        Ok(tables)
    }

    /// A temporary table hides a stored one of the same name.
    pub fn table(&self, name: &TableName) -> Result<Option<Arc<Table>>> {
        let temporary = self.0.temporary.table(name)?.filter(|_| self.0.names_temporary);
        match temporary {
            Some(table) => Ok(Some(table)),
            None => self.0.stored.table(name),
        }
    }

    /// Ascending by key.
    pub fn partitions(&self, table: &Table) -> Result<Vec<Arc<Partition>>> {
        self.catalog_of(table).partitions(table)
    }

    /// Those whose keys start with `prefix` and go on with a value within the bounds, ascending.
    pub fn partitions_within(
        &self,
        table: &Table,
        prefix: &[Scalar],
        least: Option<&Scalar>,
        greatest: Option<&Scalar>,
    ) -> Result<Vec<Arc<Partition>>> {
        let key = |bound| prefix.iter().chain(bound).cloned().collect::<Vec<_>>();
        self.catalog_of(table).partitions_between(table, &key(least), &key(greatest))
    }

    pub fn partition(&self, table: &Table, key: &[Scalar]) -> Result<Option<Arc<Partition>>> {
        self.catalog_of(table).partition(table, key)
    }

    /// The definition that the table has here, if it exists.
    pub fn current(&self, table: &Table) -> Result<Option<Arc<Table>>> {
        self.catalog_of(table).table_by_id(table.id)
    }

    /// Whether the table had this constraint here already, on columns of the same types, so that the
    /// rows which it had meet it.
    pub fn has_verified(&self, table: &Table, constraint: &Constraint) -> Result<bool> {
        Ok(self.current(table)?.is_some_and(|own| {
            own.constraints.contains(constraint) && own.has_types_of(table, &constraint.columns)
        }))
    }

    /// The tables with a foreign key that names this one, enforced or not.
    pub fn children_of(&self, parent: &Table) -> Result<Vec<Arc<Table>>> {
        let mut tables = self.catalog_of(parent).all_tables()?;
        tables.retain(|table| {
            let mut references = table.constraints.iter().filter_map(Constraint::reference);
            references.any(|reference| reference.parent == parent.name)
        });
        Ok(tables)
    }

    /// The table that a foreign key of `child` refers to, and the ids of the columns there, if those
    /// are an enforced key.
    pub fn parent_key(
        &self,
        child: &Table,
        foreign_key: &Constraint,
    ) -> Result<Option<(Arc<Table>, Vec<u32>)>> {
        let Some(reference) = foreign_key.reference() else { return Ok(None) };
        let Some(parent) = self.catalog_of(child).table(&reference.parent)? else {
            return Ok(None);
        };
        let id_of = |name: &String| Some(parent.all_columns().find(|it| it.name == *name)?.id);
        let ids: Option<Vec<u32>> = reference.columns.iter().map(id_of).collect();
        let ids = ids.filter(|ids| parent.key_on(ids).is_some());
        Ok(ids.map(|ids| (parent, ids)))
    }

    pub fn freshness(&self, view: &Table) -> Result<Freshness> {
        self.0.stored.freshness(view.id)
    }

    /// Every materialized view, oldest first, with the tables and views that it was built from.
    pub fn materialized_views(&self) -> Result<Vec<(Arc<Table>, Vec<TableId>)>> {
        self.0.stored.materialized_views()
    }

    /// The members of a view's star that have dropped or repeated a row.
    pub fn uneven(&self, view: &Table) -> Result<BTreeSet<usize>> {
        Ok(self.0.stored.sources(view.id)?.unwrap_or_default().uneven)
    }

    /// The copy that a view has of one member of its star, if it has one, and the copy's rows.
    pub fn dimension(
        &self,
        view: &Table,
        member: usize,
    ) -> Result<Option<(Arc<Table>, Arc<Partition>)>> {
        let Some(id) = view.star().and_then(|star| star.members.get(member)?.copy) else {
            return Ok(None);
        };
        let damaged =
            || error!(Corrupt, "materialized view {} has lost the copy of a dimension", view.name);
        let copy = self.0.stored.table_by_id(id)?.ok_or_else(damaged)?;
        // Links are row numbers in a single run, so the copy can have no second run and no gaps.
        let is_whole = |partition: &Arc<Partition>| {
            partition.runs.len() <= 1 && partition.runs.iter().all(|run| run.deleted_rows == 0)
        };
        let partition = self.partition(&copy, &[])?.filter(is_whole).ok_or_else(damaged)?;
        Ok(Some((copy, partition)))
    }

    /// The tables and views that a materialized view was built from, oldest first.
    pub fn bases(&self, view: &Table) -> Result<Vec<Arc<Table>>> {
        let sources = self.0.stored.sources(view.id)?.unwrap_or_default();
        sources.tables.iter().filter_map(|id| self.0.stored.table_by_id(*id).transpose()).collect()
    }

    /// Fails if a materialized view reads `table`, which is about to be dropped or renamed.
    pub fn require_no_dependent_view(&self, table: &Table, verb: &str) -> Result<()> {
        self.catalog_of(table).require_no_dependent_view(table, verb)
    }

    /// Reads the table's runs.
    pub fn reader(&self, table: &Table) -> ExtentReader {
        self.catalog_of(table).reader().clone()
    }

    fn catalog_of(&self, table: &Table) -> &Catalog {
        if table.is_temporary() { &self.0.temporary } else { &self.0.stored }
    }
}

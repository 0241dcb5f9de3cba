//! What one statement sees.

use std::sync::Arc;

use super::*;
use crate::error::Result;
use crate::storage::ExtentReader;
use crate::types::Scalar;

/// A commit, its transaction's own changes, and its connection's temporary tables. Cheap to clone.
/// While it lives, nothing that it refers to is reused.
#[derive(Clone, Debug)]
pub struct Snapshot(Arc<Catalogs>);

#[derive(Debug)]
struct Catalogs {
    stored: Catalog,
    temporary: Catalog,
}

impl Snapshot {
    pub fn new(stored: Catalog, temporary: Catalog) -> Self {
        Self(Arc::new(Catalogs { stored, temporary }))
    }

    /// The number of the commit that it starts from.
    pub fn commit(&self) -> u64 {
        self.0.stored.reader().commit()
    }

    /// `default` always exists.
    pub fn databases(&self) -> Result<Vec<DatabaseDefinition>> {
        self.0.stored.databases()
    }

    /// Tables and views, by name.
    pub fn tables(&self, database: &str) -> Result<Vec<Arc<Table>>> {
        let mut tables = [self.0.temporary.tables(database)?, self.0.stored.tables(database)?].concat();
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        tables.dedup_by(|a, b| a.name == b.name);
        Ok(tables)
    }

    /// A temporary table hides a stored one of the same name.
    pub fn table(&self, name: &TableName) -> Result<Option<Arc<Table>>> {
        self.0.temporary.table(name)?.map_or_else(|| self.0.stored.table(name), |table| Ok(Some(table)))
    }

    /// Ascending by key.
    pub fn partitions(&self, table: &Table) -> Result<Vec<Arc<Partition>>> {
        self.catalog_of(table).partitions(table)
    }

    pub fn partition(&self, table: &Table, key: &[Scalar]) -> Result<Option<Arc<Partition>>> {
        self.catalog_of(table).partition(table, key)
    }

    pub fn freshness(&self, view: &Table) -> Result<Freshness> {
        self.0.stored.freshness(view.id)
    }

    /// The tables and views that a materialized view was built from, oldest first.
    pub fn bases(&self, view: &Table) -> Result<Vec<Arc<Table>>> {
        let sources = self.0.stored.sources(view.id)?.unwrap_or_default();
        sources.tables.iter().filter_map(|id| self.0.stored.table_by_id(*id).transpose()).collect()
    }

    /// Fails if a materialized view reads `table`, which is about to be dropped or renamed.
    pub fn require_unneeded(&self, table: &Table, verb: &str) -> Result<()> {
        self.catalog_of(table).require_unneeded(table, verb)
    }

    /// Reads the table's runs.
    pub fn reader(&self, table: &Table) -> ExtentReader {
        self.catalog_of(table).reader().clone()
    }

    fn catalog_of(&self, table: &Table) -> &Catalog {
        if table.kind == TableKind::Temporary { &self.0.temporary } else { &self.0.stored }
    }
}

//! Verifies, for `skep check`, that the catalog's records agree with each other.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::key;
use super::records::{Build, Contents};
use super::state::Catalog;
use super::table::{Partition, Table, TableKind};
use crate::base::error::{Result, bail};
use crate::storage::columnar::column_statistics;
use crate::types::{DataType, Scalar};

impl Catalog {
    /// Verifies that definitions and contents pair up, and that each is stored under its own key.
    pub fn check(&self) -> Result<()> {
        let tables = self.all_tables()?;
        let next_id = self.next_table_id()?;
        for table in &tables {
            let found = self
                .table_by_id(table.id)?
                .is_some_and(|found| found.id == table.id && found.name == table.name);
            if !found
                || table.id >= next_id
                || table.kind == TableKind::Temporary
                || !self.has_home(table)?
            {
                bail!(Corrupt, "the records of table {} disagree", table.name);
            }
        }
        if self.scan::<Contents>(key::CONTENTS)?.len() != tables.len() {
            bail!(Corrupt, "there are contents that belong to no table");
        }
        self.check_builds(&tables)
    }

    /// Verifies that materialized views and builds pair up, and that every base exists.
    fn check_builds(&self, tables: &[Arc<Table>]) -> Result<()> {
        let views: Vec<_> = tables.iter().filter(|table| table.materialized().is_some()).collect();
        let ids: BTreeSet<_> = tables.iter().map(|table| table.id).collect();
        for view in &views {
            let is_sound = |build: Arc<Build>| {
                build.view == view.id.0 && build.tables().all(|id| ids.contains(&id))
            };
            if !self.build(view.id)?.is_some_and(is_sound) {
                bail!(Corrupt, "the records of materialized view {} disagree", view.name);
            }
        }
        if self.builds()?.len() != views.len() {
            bail!(Corrupt, "there is a build that belongs to no materialized view");
        }
        // The copies that the views name must be exactly the copies that name those views.
        let owned: BTreeSet<_> =
            views.iter().flat_map(|view| view.copies().map(|copy| (copy, view.id))).collect();
        let owner = |table: &Arc<Table>| match table.kind {
            TableKind::Dimension { view } => Some((table.id, view)),
            _ => None,
        };
        if owned != tables.iter().filter_map(owner).collect() {
            bail!(
                Corrupt,
                "the materialized views and the copies of their dimensions do not pair up"
            );
        }
        Ok(())
    }

    /// Verifies that no link of a view's partition leads past its dimension. The chunks' bounds are
    /// checked elsewhere.
    pub fn check_links(&self, view: &Table, partition: &Partition) -> Result<()> {
        let members = view.star().into_iter().flat_map(|star| &star.members);
        for (link, copy) in members.filter_map(|member| member.link.zip(member.copy)) {
            let copied_rows = match self.table_by_id(copy)? {
                Some(copy) => self.partition(&copy, &[])?.map_or(0, |only| only.rows()),
                None => 0,
            };
            let runs = Vec::from_iter(&partition.runs);
            let links = column_statistics(self.reader(), &runs, link, &DataType::BigInt)?;
            // Links count rows from 1, and 0 means that the member had no row.
            let valid = 0..=i128::from(copied_rows);
            let is_valid = |bound: &Option<Scalar>| {
                bound.as_ref().and_then(Scalar::as_int).is_some_and(|link| valid.contains(&link))
            };
            let all_are_valid = links.nulls == 0 && is_valid(&links.min) && is_valid(&links.max);
            if !partition.runs.is_empty() && !all_are_valid {
                bail!(Corrupt, "a row links to none of its dimension");
            }
        }
        Ok(())
    }
}

//! What each materialized view was built from, and whether that has changed since.
//!
//! A table's *version* is the number of the commit that last changed its rows. A view's [`Build`]
//! holds the version that each of its base tables had, and the view is stale if any differs now. So
//! a writer need do nothing to make a view stale, and one that maintains a view brings the
//! versions in the `Build` up to date.
//!
//! ```text
//! commit                            version of t   in v's Build   v is
//! 5  INSERT INTO t                  5
//! 6  CREATE MATERIALIZED VIEW v     5              5              fresh
//! 7  INSERT INTO t, maintaining v   7              7              fresh
//! 8  a write that cannot maintain v 8              7              stale
//! ```
//!
//! Where comparing versions would miss a change, the one in the `Build` is erased, and then matches
//! none:
//! - when the base's columns change;
//! - when the commit that builds the view goes on to change the base;
//! - when another commit changed the base while the view was being built.
//!
//! Invariants:
//! 1. Every materialized view has a `Build`. Its bases exist, under the names that they had then.
//! 2. If a base's number is the one in the `Build`, the view was computed from exactly the rows
//!    that the base has. Two writers of facts that maintain a view of a join keep this true
//!    together, since each fact's rows in it depend on no other fact.
//! 3. No view is among its own bases, however remotely.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::change::{Change, Sources};
use super::key;
use super::records::Build;
use super::state::Catalog;
use super::table::{Table, TableColumn, TableId, TableKind};
use crate::base::cold_sort::ColdSort;
use crate::base::error::{Result, bail, error};

/// Whether a materialized view holds what its query would give. A later one is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    Fresh,
    /// No base table has changed, but the query also reads something that has no version.
    Unknown,
    Stale,
}

impl Freshness {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fresh => "fresh",
            Self::Unknown => "unknown",
            Self::Stale => "stale",
        }
    }
}

impl Catalog {
    /// A view is no fresher than the materialized views that it reads.
    pub fn freshness(&self, view: TableId) -> Result<Freshness> {
        let mut worst = Freshness::Fresh;
        for build in self.builds_beneath(&[view])? {
            if self.is_outdated(&build)? {
                return Ok(Freshness::Stale);
            }
            if build.has_unversioned {
                worst = Freshness::Unknown;
            }
        }
        Ok(worst)
    }

    /// `None` for anything but a materialized view.
    pub fn sources(&self, view: TableId) -> Result<Option<Sources>> {
        let Some(build) = self.build(view)? else { return Ok(None) };
        Ok(Some(Sources {
            tables: build.tables().collect(),
            has_unversioned: build.has_unversioned,
            is_outdated: self.is_outdated(&build)?,
            uneven: build.uneven.clone(),
        }))
    }

    /// Every materialized view, oldest first, with the tables and views that it was built from.
    pub fn materialized_views(&self) -> Result<Vec<(Arc<Table>, Vec<TableId>)>> {
        let mut views = Vec::new();
        for build in self.builds()? {
            if let Some(view) = self.table_by_id(TableId(build.view))? {
                views.push((view, build.tables().collect()));
            }
        }
        Ok(views)
    }

    /// The views that may hold values which their tables have lost, each after those that it reads.
    pub fn views_with_deleted_values(&self) -> Result<Vec<Arc<Table>>> {
        let mut views = Vec::new();
        for (view, _) in self.materialized_views()? {
            let builds = self.builds_beneath(&[view.id])?;
            let mut is_suspect = false;
            for build in &builds {
                is_suspect |= self.has_dead_copied_rows(TableId(build.view))?;
                for &(base, version) in &build.bases {
                    is_suspect |= !self.has_all_rows_of(TableId(base), version)?;
                }
            }
            if is_suspect {
                views.push((builds.len(), view));
            }
        }
        // A view has more builds beneath it than any view that it reads.
        views.cold_sort_by_key(|(depth, _)| *depth);
        Ok(views.into_iter().map(|(_, view)| view).collect())
    }

    /// Whether an indexed view's copy of a dimension has rows that the dimension has lost.
    fn has_dead_copied_rows(&self, view: TableId) -> Result<bool> {
        let rows = |table: TableId| -> Result<u64> {
            let Some(table) = self.table_by_id(table)? else { return Ok(0) };
            Ok(self.partitions(&table)?.iter().map(|partition| partition.rows()).sum())
        };
        let view = self.table_by_id(view)?;
        for member in view.iter().filter_map(|view| view.star()).flat_map(|star| &star.members) {
            if let Some(copy) = member.copy
                && rows(copy)? > rows(member.table)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a table is known still to have all that it had at `version`.
    fn has_all_rows_of(&self, table: TableId, version: Option<u64>) -> Result<bool> {
        let (Some(version), Some(table)) = (version, self.table_by_id(table)?) else {
            return Ok(false);
        };
        if self.version(table.id)? == Some(version) {
            return Ok(true);
        }
        // A dropped partition leaves no record, so only a table without partitions can show that it
        // has merely grown.
        Ok(table.partition_columns.is_empty()
            && self.entry(&table, &[])?.is_some_and(|only| only.rewritten <= version))
    }

    /// The views that are stale because `changes` turned `before` into this catalog.
    pub fn made_stale(&self, before: &Self, changes: &[Change]) -> Result<Vec<Arc<Table>>> {
        let builds = self.builds()?;
        let mut views = Vec::new();
        // Most commits touch no view and no base, and need not work out any freshness.
        let is_touched = |id| changes.iter().filter_map(Change::table).any(|table| table.id == id);
        let is_relevant = builds
            .iter()
            .flat_map(|build| build.tables().chain([TableId(build.view)]))
            .any(is_touched);
        if !is_relevant {
            return Ok(views);
        }
        for view in builds.iter().map(|build| TableId(build.view)) {
            let is_new = changes.iter().any(|change| change.built_view() == Some(view));
            if self.freshness(view)? == Freshness::Stale
                && (is_new || before.freshness(view)? != Freshness::Stale)
            {
                views.extend(self.table_by_id(view)?);
            }
        }
        Ok(views)
    }

    /// Fails if a materialized view reads `table`, which is about to be dropped or renamed.
    pub fn require_no_dependent_view(&self, table: &Table, verb: &str) -> Result<()> {
        for build in
            self.builds()?.iter().filter(|build| build.tables().any(|base| base == table.id))
        {
            if let Some(view) = self.table_by_id(TableId(build.view))? {
                let name = &table.name;
                let view = &view.name;
                let error = error!(
                    Invalid,
                    "{name} cannot be {verb}: the materialized view {view} needs it"
                );
                return Err(error.with_hint(format!("first DROP MATERIALIZED VIEW {view}")));
            }
        }
        Ok(())
    }

    /// Notes that `view` now holds what its query gives.
    pub(super) fn record_build(&mut self, view: &Table, sources: &Sources) -> Result<()> {
        if self.builds_beneath(&sources.tables)?.iter().any(|build| build.view == view.id.0) {
            bail!(
                Invalid,
                "the materialized view {} would be defined in terms of itself",
                view.name
            );
        }
        let mut bases = Vec::new();
        for base in &sources.tables {
            let missing = || error!(NotFound, "a table that {} reads no longer exists", view.name);
            let version = self.version(*base)?.ok_or_else(missing)?;
            let version = if sources.is_outdated { None } else { Some(version) };
            bases.push((base.0, version));
        }
        let Sources { has_unversioned, uneven, .. } = sources.clone();
        self.put_build(Build { view: view.id.0, bases, has_unversioned, uneven })
    }

    /// Notes that `view` has followed the changes to its tables.
    pub(super) fn record_maintenance(
        &mut self,
        view: &Table,
        uneven: &BTreeSet<usize>,
    ) -> Result<()> {
        let build =
            self.build(view.id)?.ok_or_else(|| error!(NotFound, "{} does not exist", view.name))?;
        let bases = build.tables().map(|base| Ok((base.0, self.version(base)?)));
        let bases = bases.collect::<Result<_>>()?;
        self.put_build(Build { bases, uneven: &build.uneven | uneven, ..*build })
    }

    /// Called before a table's definition is replaced with `new`. Makes stale the views that would
    /// read something else from it.
    pub(super) fn on_redefinition(&mut self, new: &Table) -> Result<()> {
        let Some(old) = self.table_by_id(new.id)? else { return Ok(()) };
        if old.name != new.name {
            self.require_no_dependent_view(&old, "renamed")?;
        }
        if !reads_alike(&old, new) {
            for build in self.builds()? {
                self.revise(&build, new.id, |_| None)?;
            }
        }
        Ok(())
    }

    /// Called before a table's rows change. All the changes of one commit get the same version, so
    /// a view that this commit has already built or maintained from the table would wrongly look
    /// fresh. Its version of the table is erased.
    pub(super) fn on_row_change(&mut self, table: TableId) -> Result<()> {
        let now = self.next_commit();
        for view in self.changed_builds.clone() {
            if let Some(build) = self.build(view)? {
                self.revise(&build, table, |version| version.filter(|version| *version != now))?;
            }
        }
        Ok(())
    }

    /// Called when a table that was at version `before` has got a new version with the same rows.
    /// The views that were current stay so.
    pub(super) fn on_rearrangement(&mut self, table: TableId, before: Option<u64>) -> Result<()> {
        let now = self.version(table)?;
        for build in self.builds()? {
            self.revise(&build, table, |version| if version == before { now } else { version })?;
        }
        Ok(())
    }

    /// Called at commit, if others have committed between the transaction's snapshot `base` and
    /// `newest`. Makes stale the views that `changes` build from rows that are no longer current.
    pub(super) fn invalidate_outdated_views(
        &mut self,
        base: &Self,
        newest: &Self,
        changes: &[Change],
    ) -> Result<()> {
        for change in changes {
            // A build is out of date if the others changed any of its bases.
            let Change::Build { view, sources } = change else { continue };
            for &table in &sources.tables {
                let definitions = base.table_by_id(table)?.zip(newest.table_by_id(table)?);
                let is_redefined = definitions.is_some_and(|(old, new)| !reads_alike(&old, &new));
                if (is_redefined || base.version(table)? != newest.version(table)?)
                    && let Some(build) = self.build(view.id)?
                {
                    self.revise(&build, table, |_| None)?;
                }
            }
        }
        Ok(())
    }

    /// Takes out of `changes`, which were made at `base`, the maintenance that is no longer right in
    /// this later catalog.
    pub fn discard_outdated_maintenance(
        &self,
        base: &Self,
        changes: &mut Vec<Change>,
    ) -> Result<()> {
        let mut outdated = Vec::new();
        for view in maintained_views(changes) {
            if !self.allows_maintenance(base, &view, changes)? {
                outdated.push(view);
            }
        }
        discard_maintenance(&outdated, changes);
        Ok(())
    }

    /// Whether the maintenance of `view` among `changes` is still right: because others have left
    /// its tables alone, or because both they and it are confined to facts, and it commutes.
    fn allows_maintenance(&self, base: &Self, view: &Table, changes: &[Change]) -> Result<bool> {
        let commutes = !changes.iter().any(|change| {
            matches!(change, Change::Maintain { view: own, commutes: false, .. } if own.id == view.id)
        });
        let fact = view.star().and_then(|star| star.members.first()).map(|fact| fact.table);
        let is_dimension = |table| view.star().is_some_and(|it| it.members_of(table) != [0]);
        let bases = base.sources(view.id)?.unwrap_or_default().tables;
        for table in bases.into_iter().chain(view.copies()).chain([view.id]) {
            let is_shared = table == view.id || (Some(table) == fact && !is_dimension(table));
            let defined = |catalog: &Self| -> Result<_> {
                Ok(catalog.contents(table)?.map(|contents| contents.defined))
            };
            let is_spoilt = if commutes && is_shared {
                defined(self)? != defined(base)?
            } else {
                self.differs_from(base, table)?
            };
            if is_spoilt {
                return Ok(false);
            }
        }
        Ok(self.freshness(view.id)? != Freshness::Stale)
    }

    /// The commit that last changed the table's rows, if the table exists.
    pub(super) fn version(&self, table: TableId) -> Result<Option<u64>> {
        Ok(self.contents(table)?.map(|contents| contents.changed))
    }

    fn is_outdated(&self, build: &Build) -> Result<bool> {
        for &(base, version) in &build.bases {
            if version.is_none() || version != self.version(TableId(base))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn build(&self, view: TableId) -> Result<Option<Arc<Build>>> {
        self.get(&key::build(view))
    }

    pub(super) fn builds(&self) -> Result<Vec<Arc<Build>>> {
        self.scan(key::BUILDS)
    }

    /// The builds of the materialized views among `tables`, and of those that they read in turn.
    fn builds_beneath(&self, tables: &[TableId]) -> Result<Vec<Arc<Build>>> {
        let mut pending = tables.to_vec();
        let mut seen = BTreeSet::new();
        let mut builds = Vec::new();
        while let Some(table) = pending.pop() {
            if seen.insert(table)
                && let Some(build) = self.build(table)?
            {
                pending.extend(build.tables());
                builds.push(build);
            }
        }
        Ok(builds)
    }

    /// Changes the version that `build` has for `table`, if that is one of its bases.
    fn revise(
        &mut self,
        build: &Build,
        table: TableId,
        revised: impl Fn(Option<u64>) -> Option<u64>,
    ) -> Result<()> {
        let revise = |&(base, version): &(u64, _)| {
            (base, if base == table.0 { revised(version) } else { version })
        };
        let bases: Vec<_> = build.bases.iter().map(revise).collect();
        if bases == build.bases {
            Ok(())
        } else {
            self.put_build(Build { bases, uneven: build.uneven.clone(), ..*build })
        }
    }

    fn put_build(&mut self, build: Build) -> Result<()> {
        let view = TableId(build.view);
        self.changed_builds.insert(view);
        self.put(&key::build(view), Arc::new(build))
    }
}

/// The changes, but for those that maintain views. Those are worked out again if need be, and so
/// cause no conflict.
pub fn without_maintenance(changes: &[Change]) -> Vec<Change> {
    let mut others = changes.to_vec();
    discard_maintenance(&maintained_views(changes), &mut others);
    others
}

/// The views that the changes maintain, and do not also build.
fn maintained_views(changes: &[Change]) -> Vec<Arc<Table>> {
    let mut seen: BTreeSet<_> = changes.iter().filter_map(Change::built_view).collect();
    let views = changes.iter().filter_map(Change::maintained_view);
    views.filter(|view| seen.insert(view.id)).cloned().collect()
}

/// Takes out all that changes the rows of these views and of their copies.
fn discard_maintenance(views: &[Arc<Table>], changes: &mut Vec<Change>) {
    let tables: BTreeSet<_> =
        views.iter().flat_map(|view| view.copies().chain([view.id])).collect();
    changes.retain(|change| {
        matches!(change, Change::AlterTable(_) | Change::DropTable(_))
            || change.table().is_none_or(|table| !tables.contains(&table.id))
    });
}

/// Whether a query gets the same from both definitions of a table, given the same stored rows.
pub(super) fn reads_alike(old: &Table, new: &Table) -> bool {
    fn meaning(column: &TableColumn) -> impl PartialEq {
        (column.id, &column.name, &column.data_type)
    }
    let same_source = match (&old.kind, &new.kind) {
        (TableKind::MaterializedView(_), TableKind::MaterializedView(_)) => true,
        (TableKind::External { .. }, _) => {
            (&old.kind, &old.file_format, &old.properties)
                == (&new.kind, &new.file_format, &new.properties)
        }
        (old, new) => old == new,
    };
    let (old, new) = (old.declared(), new.declared());
    same_source && old.all_columns().map(meaning).eq(new.all_columns().map(meaning))
}

//! Materialized views: CREATE and ALTER here, and what other statements do with them in the files beside.
//!
//! A view is filled from its statement's snapshot, and takes no more locks on its base tables than a query.
//! If one of them changes before the commit, the catalog finds that out, and the view is stale from the start.

mod fill;
mod layout;
mod maintain;
mod offer;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use maintain::maintain;
pub use offer::offer;

use super::create::{lock_table, name_taken};
use super::transaction::{Attempt, Intent};
use super::{Scope, definition, query};
use crate::binder::Materialization;
use crate::catalog::{Change, Snapshot, Sources, Table, TableKind, ViewLayout};
use crate::error::{Result, error};
use crate::optimizer::StarJoin;
use crate::sql::CreateMaterializedView;

pub fn create(scope: &Scope, attempt: &Attempt, create: &CreateMaterializedView) -> Result<()> {
    let (written, name) = (&create.table.name, scope.qualified(&create.table.name));
    scope.require_database_of(attempt.snapshot(), written)?;
    let existing = attempt.snapshot().table(&name)?;
    if existing.is_some() && create.table.if_not_exists {
        return Ok(());
    }
    attempt.lock(Intent::ChangeTable(&name))?;
    if let Some(table) = existing {
        return Err(name_taken(&table, written));
    }
    let id = attempt.new_table_id(false)?;
    let new = scope.bind(attempt.snapshot(), |binder| binder.create_materialized_view(create, id))?;
    if new.sources.has_unversioned {
        scope.warn(format!("{name} reads files or system tables, so skep cannot tell when it is stale"));
    }
    build(scope, attempt, new, Change::CreateTable).map_err(|error| error.at(written.position))
}

pub fn rebuild(scope: &Scope, attempt: &Attempt, old: &Arc<Table>) -> Result<()> {
    lock_table(attempt, old)?;
    let new = scope.bind(&attempt.snapshot().stored_only(), |binder| binder.rebuild(old, &statement_of(old)))?;
    for partition in attempt.snapshot().partitions(old)? {
        attempt.record(Change::DropPartition { table: old.clone(), key: partition.key.clone() });
    }
    build(scope, attempt, new, Change::AlterTable)
}

/// Records the view's definition through `define`, and fills it.
fn build(scope: &Scope, attempt: &Attempt, new: Materialization, define: fn(Arc<Table>) -> Change) -> Result<()> {
    let star = new.is_repeatable.then(|| StarJoin::find(&new.fill, attempt.snapshot())).flatten();
    let (view, uneven) = match star {
        Some(star) => {
            let (view, copies) = layout::design(&new.view, &star, attempt)?;
            attempt.record(define(view.clone()));
            for copy in copies {
                attempt.record(Change::CreateTable(copy));
            }
            let uneven = fill::fill_all(scope, attempt, &view, &star)?;
            (view, uneven)
        }
        None if new.view.materialized().is_some_and(|view| view.layout == ViewLayout::Indexed) => {
            return Err(error!(Invalid, "only a star join can have the indexed layout").with_hint(
                "select from stored tables with JOIN, LEFT JOIN and WHERE, and no clock, random or user-defined function",
            ));
        }
        None => {
            attempt.record(define(new.view.clone()));
            query::start_as_written(scope, attempt, new.fill)?;
            (new.view, BTreeSet::new())
        }
    };
    attempt.record(Change::Build { view, sources: Sources { uneven, ..new.sources } });
    Ok(())
}

pub fn set_rewrite(attempt: &Attempt, old: &Table, enabled: bool) -> Result<()> {
    lock_table(attempt, old)?;
    let mut new = old.clone();
    if let TableKind::MaterializedView(view) = &mut new.kind {
        view.rewrite_enabled = enabled;
    }
    attempt.record(Change::AlterTable(Arc::new(new)));
    Ok(())
}

fn statement_of(view: &Table) -> String {
    definition::create_statement(view)
}

/// Binds the query of a fresh star view again. `None` if this session would give it another meaning than it had.
fn star_of(scope: &Scope, snapshot: &Snapshot, view: &Table) -> Result<Option<StarJoin>> {
    let Some(stored) = view.star() else { return Ok(None) };
    let bound = scope.bind_quietly(&snapshot.stored_only(), |binder| binder.rebuild(view, &statement_of(view)))?;
    let places: Vec<_> = stored.members.iter().map(|member| member.place).collect();
    let is_as_stored = |star: &StarJoin| {
        bound.view.all_columns().eq(stored.declared_columns(view))
            && star.members.iter().map(|member| member.scan.table.id).eq(stored.members.iter().map(|it| it.table))
    };
    Ok(StarJoin::in_order(&bound.fill, &places).filter(|star| bound.is_repeatable && is_as_stored(star)))
}

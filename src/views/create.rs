//! Creates and rebuilds materialized views.
//!
//! A view is filled from its statement's snapshot, and takes no more locks on its base tables than
//! a query. If one of them changes before the commit, a star view catches up then. Any other is stale
//! from the start.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::rows::Upkeep;
use super::{fill, layout};
use crate::base::error::{Result, error};
use crate::binder::Materialization;
use crate::catalog::{Change, Snapshot, Sources, Table, TableId, TableKind, ViewLayout};
use crate::optimizer::StarJoin;
use crate::sql::CreateMaterializedView;
use crate::statement::{self, NO_VIEWS, StatementContext, name_taken};
use crate::transaction::{Attempt, Intent};

pub fn create(
    context: &StatementContext,
    attempt: &Attempt,
    create: &CreateMaterializedView,
) -> Result<()> {
    let written = &create.table.name;
    let name = context.qualified(written);
    context.require_database_of(attempt.snapshot(), written)?;
    let existing = attempt.snapshot().table(&name)?;
    if existing.is_some() && create.table.if_not_exists {
        return Ok(());
    }
    attempt.lock(Intent::ChangeTable(&name))?;
    if let Some(table) = existing {
        return Err(name_taken(&table, written));
    }
    let id = attempt.new_table_id()?;
    let new =
        context.bind(attempt.snapshot(), |binder| binder.create_materialized_view(create, id))?;
    if new.sources.has_unversioned {
        context.warn(format!(
            "{name} reads files or system tables, so skep cannot tell when it is stale"
        ));
    }
    build(context, attempt, new, Change::CreateTable).map_err(|error| error.at(written.position))
}

/// `ALTER MATERIALIZED VIEW ... REBUILD`: binds the query again, and replaces all the view's rows.
pub fn rebuild(context: &StatementContext, attempt: &Attempt, old: &Arc<Table>) -> Result<()> {
    attempt.lock_definition(old)?;
    let new = context.bind(&attempt.snapshot().stored_only(), |binder| binder.rebuild(old))?;
    for partition in attempt.snapshot().partitions(old)? {
        attempt.record(Change::DropPartition { table: old.clone(), key: partition.key.clone() });
    }
    build(context, attempt, new, Change::AlterTable)
}

/// Records the view's definition through `define`, and fills it.
fn build(
    context: &StatementContext,
    attempt: &Attempt,
    new: Materialization,
    define: fn(Arc<Table>) -> Change,
) -> Result<()> {
    let star = find_star(&new, attempt.snapshot());
    let (view, uneven) = match star {
        Some(star) => {
            let (view, copies) = layout::design(&new.view, &star, &|| attempt.new_table_id())?;
            attempt.record(define(view.clone()));
            for copy in copies {
                attempt.record(Change::CreateTable(copy));
            }
            let uneven = fill::fill_all(Upkeep { context, attempt, view: &view, star: &star })?;
            (view, uneven)
        }
        None if is_indexed(&new.view) => {
            return Err(error!(Invalid, "only a star join can have the indexed layout").with_hint(
                "select from stored tables with JOIN, LEFT JOIN and WHERE, and no GROUP BY and no \
                 clock, random or user-defined function",
            ));
        }
        None => {
            attempt.record(define(new.view.clone()));
            statement::start(context, attempt, new.fill, NO_VIEWS)?;
            (new.view, BTreeSet::new())
        }
    };
    attempt.record(Change::Build { view, sources: Sources { uneven, ..new.sources } });
    Ok(())
}

/// Only a query that always means the same can be maintained, or stand in for another.
fn find_star(new: &Materialization, snapshot: &Snapshot) -> Option<StarJoin> {
    let star = new.is_repeatable.then(|| StarJoin::find(&new.fill, snapshot))??;
    (star.grouping.is_none() || !is_indexed(&new.view)).then_some(star)
}

fn is_indexed(view: &Table) -> bool {
    view.materialized().is_some_and(|view| view.layout == ViewLayout::Indexed)
}

/// The view that the statement would make, with the id `id`, if that is a star view.
pub fn imagine(
    context: &StatementContext,
    snapshot: &Snapshot,
    create: &CreateMaterializedView,
    id: TableId,
) -> Result<Option<(Arc<Table>, StarJoin)>> {
    let new =
        context.bind_quietly(snapshot, |binder| binder.create_materialized_view(create, id))?;
    let Some(star) = find_star(&new, snapshot) else { return Ok(None) };
    Ok(Some((layout::design(&new.view, &star, &|| Ok(id))?.0, star)))
}

pub fn set_rewrite(attempt: &Attempt, old: &Table, enabled: bool) -> Result<()> {
    attempt.lock_definition(old)?;
    let mut new = old.clone();
    if let TableKind::MaterializedView(view) = &mut new.kind {
        view.rewrite_enabled = enabled;
    }
    attempt.record(Change::AlterTable(Arc::new(new)));
    Ok(())
}

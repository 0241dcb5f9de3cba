//! CREATE and ALTER MATERIALIZED VIEW.
//!
//! A view is filled from its statement's snapshot, and takes no more locks on its base tables than a query would.
//! If one of them changes before the commit, the catalog finds that out, and the view is stale from the start.

use std::sync::Arc;

use super::create::{lock_table, name_taken};
use super::transaction::{Attempt, Intent};
use super::{Scope, definition, query};
use crate::binder::Materialization;
use crate::catalog::{Change, Table, TableKind};
use crate::error::Result;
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
    attempt.record(Change::CreateTable(new.view.clone()));
    fill(scope, attempt, new)
}

pub fn rebuild(scope: &Scope, attempt: &Attempt, old: &Arc<Table>) -> Result<()> {
    lock_table(attempt, old)?;
    let new = scope.bind(attempt.snapshot(), |binder| binder.rebuild(old, &definition::create_statement(old)))?;
    for partition in attempt.snapshot().partitions(old)? {
        attempt.record(Change::DropPartition { table: old.clone(), key: partition.key.clone() });
    }
    attempt.record(Change::AlterTable(new.view.clone()));
    fill(scope, attempt, new)
}

fn fill(scope: &Scope, attempt: &Attempt, Materialization { view, sources, fill }: Materialization) -> Result<()> {
    query::start(scope, attempt, fill)?;
    attempt.record(Change::Build { view, sources });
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

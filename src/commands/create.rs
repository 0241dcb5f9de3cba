//! CREATE and DROP, of databases, tables and views.

use std::sync::Arc;

use super::{external, system};
use crate::base::dialect::DIALECT_KEYS;
use crate::base::error::{ErrorKind, Result, error};
use crate::catalog::{
    Change, DEFAULT_DATABASE, DatabaseDefinition, Partition, Sources, Table, TableKind,
};
use crate::plan::Plan;
use crate::sql::{self, Name, ObjectKind, ObjectName, Properties};
use crate::statement::{StatementContext, name_taken};
use crate::transaction::{Attempt, Intent};

pub fn create_database(
    attempt: &Attempt,
    name: &Name,
    if_not_exists: bool,
    comment: &Option<String>,
    properties: &Properties,
) -> Result<()> {
    attempt.lock(Intent::ChangeDatabase(&name.text))?;
    let stored = attempt.snapshot().databases()?.iter().any(|database| database.name == name.text);
    if stored || system::system_tables_in(&name.text).is_some() {
        let taken =
            error!(AlreadyExists, "the database {} exists already", name.text).at(name.position);
        return if if_not_exists { Ok(()) } else { Err(taken) };
    }
    attempt.record(Change::PutDatabase(DatabaseDefinition {
        name: name.text.clone(),
        comment: comment.clone(),
        properties: properties.clone(),
    }));
    Ok(())
}

pub fn alter_database(
    context: &StatementContext,
    attempt: &Attempt,
    name: &Name,
    properties: &Properties,
) -> Result<()> {
    attempt.lock(Intent::ChangeDatabase(&name.text))?;
    let mut database = context.database(attempt.snapshot(), name)?;
    database.properties.extend(properties.clone());
    attempt.record(Change::PutDatabase(database));
    Ok(())
}

pub fn drop_database(
    context: &StatementContext,
    attempt: &Attempt,
    name: &Name,
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    if name.text == DEFAULT_DATABASE {
        return Err(error!(Invalid, "the default database cannot be dropped").at(name.position));
    }
    match context.database(attempt.snapshot(), name) {
        Err(error) if if_exists && error.kind() == ErrorKind::NotFound => return Ok(()),
        found => found?,
    };
    attempt.lock(Intent::ChangeDatabase(&name.text))?;
    // A temporary table hides a stored one of its name, so the two kinds are listed apart.
    let mut tables = attempt.snapshot().tables(&name.text)?;
    tables.retain(|table| table.is_temporary());
    tables.extend(attempt.snapshot().stored_only().tables(&name.text)?);
    if !tables.is_empty() && !cascade {
        let error = error!(Invalid, "the database {} is not empty", name.text).at(name.position);
        return Err(error.with_hint("add CASCADE to drop its tables too"));
    }
    // This database's materialized views first forget their base tables, which can then be dropped.
    // A view in another database still prevents that.
    for view in tables.iter().filter(|table| table.materialized().is_some()) {
        attempt.record(Change::Build { view: view.clone(), sources: Sources::default() });
    }
    for table in tables {
        attempt.lock_definition(&table)?;
        attempt.record(Change::DropTable(table));
    }
    attempt.record(Change::DropDatabase(name.text.clone()));
    Ok(())
}

/// Records the new table and, for `AS SELECT`, returns the plan that fills it.
pub fn create_table(
    context: &StatementContext,
    attempt: &Attempt,
    create: &sql::CreateTable,
) -> Result<Option<Plan>> {
    let name = context.qualified(&create.name);
    context.require_database_of(attempt.snapshot(), &create.name)?;
    if let Some(location) = &create.location {
        context.require_file_access().map_err(|error| error.at(location.position))?;
    }
    // A temporary table may hide a stored one, but nothing may be made behind it.
    let existing =
        attempt.snapshot().table(&name)?.filter(|table| table.is_temporary() || !create.temporary);
    if existing.is_some() && create.if_not_exists {
        return Ok(None);
    }
    if !create.temporary {
        attempt.lock(Intent::ChangeTable(&name))?;
    }
    let replaceable = |table: &Table| {
        create.or_replace && table.query().is_none() && table.is_temporary() == create.temporary
    };
    if let Some(table) = existing.as_deref().filter(|table| !replaceable(table)) {
        return Err(name_taken(table, &create.name));
    }
    if let Some(old) = &existing {
        attempt.snapshot().require_no_dependent_view(old, "replaced")?;
    }
    let id =
        if create.temporary { attempt.new_temporary_table_id() } else { attempt.new_table_id()? };
    let (table, fill) =
        context.bind(attempt.snapshot(), |binder| binder.create_table(create, id))?;
    if let Some(old) = existing {
        attempt.record(Change::DropTable(old));
    }
    external::make_folder(context, &table, &Partition::empty(&table, Vec::new()))?;
    attempt.record(Change::CreateTable(table));
    Ok(fill)
}

/// CREATE VIEW, and `ALTER VIEW ... AS`, for which the view must exist.
pub fn create_view(
    context: &StatementContext,
    attempt: &Attempt,
    create: &sql::CreateView,
) -> Result<()> {
    let name = context.qualified(&create.name);
    context.require_database_of(attempt.snapshot(), &create.name)?;
    let existing = if create.must_exist {
        Some(context.table(attempt.snapshot(), &create.name)?)
    } else {
        attempt.snapshot().table(&name)?
    };
    if existing.is_some() && create.if_not_exists {
        return Ok(());
    }
    attempt.lock(Intent::ChangeTable(&name))?;
    let bind = |id| context.bind(attempt.snapshot(), |binder| binder.create_view(create, id));
    attempt.record(match existing {
        None => Change::CreateTable(bind(attempt.new_table_id()?)?),
        Some(old) if !create.or_replace || !old.is_view() => {
            return Err(name_taken(&old, &create.name));
        }
        // ALTER keeps the comment and the properties, but for the old query's dialect.
        Some(old) if create.must_exist => {
            let mut new = Table { comment: old.comment.clone(), ..Table::clone(&*bind(old.id)?) };
            new.properties.extend(
                old.properties
                    .clone()
                    .into_iter()
                    .filter(|(key, _)| !DIALECT_KEYS.contains(&&**key)),
            );
            Change::AlterTable(Arc::new(new))
        }
        Some(old) => Change::AlterTable(bind(old.id)?),
    });
    Ok(())
}

pub fn drop_table(
    context: &StatementContext,
    attempt: &Attempt,
    name: &ObjectName,
    kind: ObjectKind,
    if_exists: bool,
) -> Result<()> {
    let table = match context.table(attempt.snapshot(), name) {
        Err(error) if error.kind() == ErrorKind::NotFound && if_exists => return Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound => return context.forgive_missing(error),
        found => found?,
    };
    match require_kind(&table, name, kind, "DROP") {
        Err(_) if if_exists => {
            context.warn(format!("nothing was dropped: {name} is a {}", table.noun()))
        }
        Err(error) => return Err(error),
        Ok(()) => {
            attempt.lock_definition(&table)?;
            attempt
                .snapshot()
                .require_no_dependent_view(&table, "dropped")
                .map_err(|error| error.at(name.position))?;
            external::purge(context, attempt, &table, None)?;
            attempt.record(Change::DropTable(table));
        }
    }
    Ok(())
}

/// Fails if a statement about one kind of object names another.
pub fn require_kind(table: &Table, name: &ObjectName, kind: ObjectKind, verb: &str) -> Result<()> {
    if kind_of(table) != kind {
        let hint = format!("use {verb} {}", table.noun().to_uppercase());
        return Err(error!(Invalid, "{name} is a {}", table.noun())
            .at(name.position)
            .with_hint(hint));
    }
    Ok(())
}

fn kind_of(table: &Table) -> ObjectKind {
    match table.kind {
        TableKind::Managed | TableKind::Temporary | TableKind::External { .. } => ObjectKind::Table,
        TableKind::View { .. } => ObjectKind::View,
        TableKind::MaterializedView(_) | TableKind::Dimension { .. } => {
            ObjectKind::MaterializedView
        }
    }
}

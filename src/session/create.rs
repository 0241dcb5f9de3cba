//! CREATE and DROP, of databases, tables and views.

use std::sync::Arc;

use super::transaction::{Attempt, Intent};
use super::{Scope, scope::DEFAULT_DATABASE, system};
use crate::catalog::{Change, DatabaseDefinition, Sources, Table, TableKind};
use crate::dialect::DIALECT_KEYS;
use crate::error::{Error, ErrorKind, Result, error};
use crate::plan::Plan;
use crate::sql::{self, Name, ObjectKind, ObjectName, Properties};

pub fn create_database(
    attempt: &Attempt,
    name: &Name,
    if_not_exists: bool,
    comment: &Option<String>,
    properties: &Properties,
) -> Result<()> {
    attempt.lock(Intent::ChangeDatabase(&name.text))?;
    let stored = attempt.snapshot().databases()?.iter().any(|database| database.name == name.text);
    if stored || system::tables_in(&name.text).is_some() {
        let taken = error!(AlreadyExists, "the database {} exists already", name.text).at(name.position);
        return if if_not_exists { Ok(()) } else { Err(taken) };
    }
    let (name, comment, properties) = (name.text.clone(), comment.clone(), properties.clone());
    attempt.record(Change::PutDatabase(DatabaseDefinition { name, comment, properties }));
    Ok(())
}

pub fn alter_database(scope: &Scope, attempt: &Attempt, name: &Name, properties: &Properties) -> Result<()> {
    attempt.lock(Intent::ChangeDatabase(&name.text))?;
    let mut database = scope.database(attempt.snapshot(), name)?;
    database.properties.extend(properties.clone());
    attempt.record(Change::PutDatabase(database));
    Ok(())
}

pub fn drop_database(scope: &Scope, attempt: &Attempt, name: &Name, if_exists: bool, cascade: bool) -> Result<()> {
    if name.text == DEFAULT_DATABASE {
        return Err(error!(Invalid, "the default database cannot be dropped").at(name.position));
    }
    match scope.database(attempt.snapshot(), name) {
        Err(error) if if_exists && error.kind() == ErrorKind::NotFound => return Ok(()),
        found => found?,
    };
    attempt.lock(Intent::ChangeDatabase(&name.text))?;
    let mut tables = attempt.snapshot().tables(&name.text)?;
    tables.retain(|table| is_temporary(table));
    tables.extend(attempt.snapshot().stored_only().tables(&name.text)?);
    if !tables.is_empty() && !cascade {
        let error = error!(Invalid, "the database {} is not empty", name.text).at(name.position);
        return Err(error.with_hint("add CASCADE to drop its tables too"));
    }
    // The database's own materialized views let go of their bases first. One in another database still objects.
    for view in tables.iter().filter(|table| table.materialized().is_some()) {
        attempt.record(Change::Build { view: view.clone(), sources: Sources::default() });
    }
    for table in tables {
        lock_table(attempt, &table)?;
        attempt.record(Change::DropTable(table));
    }
    attempt.record(Change::DropDatabase(name.text.clone()));
    Ok(())
}

/// Records the new table and, for `AS SELECT`, returns the plan that fills it.
pub fn create_table(scope: &Scope, attempt: &Attempt, create: &sql::CreateTable) -> Result<Option<Plan>> {
    let name = scope.qualified(&create.name);
    scope.require_database_of(attempt.snapshot(), &create.name)?;
    if let Some(location) = &create.location {
        scope.require_file_access().map_err(|error| error.at(location.position))?;
    }
    // A temporary table may hide a stored one, but nothing may be made behind it.
    let existing = attempt.snapshot().table(&name)?.filter(|table| is_temporary(table) || !create.temporary);
    if existing.is_some() && create.if_not_exists {
        return Ok(None);
    }
    if !create.temporary {
        attempt.lock(Intent::ChangeTable(&name))?;
    }
    let replaceable =
        |table: &Table| create.or_replace && table.query().is_none() && is_temporary(table) == create.temporary;
    if let Some(table) = existing.as_deref().filter(|table| !replaceable(table)) {
        return Err(name_taken(table, &create.name));
    }
    existing.iter().try_for_each(|old| attempt.snapshot().require_unneeded(old, "replaced"))?;
    let id = attempt.new_table_id(create.temporary)?;
    let (table, fill) = scope.bind(attempt.snapshot(), |binder| binder.create_table(create, id))?;
    existing.into_iter().for_each(|old| attempt.record(Change::DropTable(old)));
    attempt.record(Change::CreateTable(table));
    Ok(fill)
}

pub fn create_view(scope: &Scope, attempt: &Attempt, create: &sql::CreateView) -> Result<()> {
    let name = scope.qualified(&create.name);
    scope.require_database_of(attempt.snapshot(), &create.name)?;
    let existing = match create.must_exist {
        true => Some(scope.table(attempt.snapshot(), &create.name)?),
        false => attempt.snapshot().table(&name)?,
    };
    if existing.is_some() && create.if_not_exists {
        return Ok(());
    }
    attempt.lock(Intent::ChangeTable(&name))?;
    let bind = |id| scope.bind(attempt.snapshot(), |binder| binder.create_view(create, id));
    attempt.record(match existing {
        None => Change::CreateTable(bind(attempt.new_table_id(false)?)?),
        Some(old) if !create.or_replace || !is_view(&old) => return Err(name_taken(&old, &create.name)),
        Some(old) if create.must_exist => {
            let mut new = Table { comment: old.comment.clone(), ..Table::clone(&*bind(old.id)?) };
            new.properties
                .extend(old.properties.clone().into_iter().filter(|(key, _)| !DIALECT_KEYS.contains(&&**key)));
            Change::AlterTable(Arc::new(new))
        }
        Some(old) => Change::AlterTable(bind(old.id)?),
    });
    Ok(())
}

pub fn drop_table(
    scope: &Scope,
    attempt: &Attempt,
    name: &ObjectName,
    kind: ObjectKind,
    if_exists: bool,
) -> Result<()> {
    let table = match scope.table(attempt.snapshot(), name) {
        Err(error) if error.kind() == ErrorKind::NotFound && if_exists => return Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound => return scope.forgive_missing(error),
        found => found?,
    };
    match require_kind(&table, name, kind, "DROP") {
        Err(_) if if_exists => scope.warn(format!("nothing was dropped: {name} is a {}", noun(&table))),
        Err(error) => return Err(error),
        Ok(()) => {
            lock_table(attempt, &table)?;
            attempt.snapshot().require_unneeded(&table, "dropped").map_err(|error| error.at(name.position))?;
            attempt.record(Change::DropTable(table));
        }
    }
    Ok(())
}

/// Takes the lock for changing a table's definition. Nobody else can see a temporary table.
pub fn lock_table(attempt: &Attempt, table: &Table) -> Result<()> {
    if is_temporary(table) { Ok(()) } else { attempt.lock(Intent::ChangeTable(&table.name)) }
}

/// Fails if a statement about one kind of object names another.
pub fn require_kind(table: &Table, name: &ObjectName, kind: ObjectKind, verb: &str) -> Result<()> {
    if kind_of(table) != kind {
        let hint = format!("use {verb} {}", noun(table).to_uppercase());
        return Err(error!(Invalid, "{name} is a {}", noun(table)).at(name.position).with_hint(hint));
    }
    Ok(())
}

pub fn name_taken(table: &Table, name: &ObjectName) -> Error {
    error!(AlreadyExists, "the {} {} exists already", noun(table), table.name).at(name.position)
}

pub fn is_view(table: &Table) -> bool {
    matches!(table.kind, TableKind::View { .. })
}

pub fn is_temporary(table: &Table) -> bool {
    table.kind == TableKind::Temporary
}

fn kind_of(table: &Table) -> ObjectKind {
    match table.kind {
        TableKind::Managed | TableKind::Temporary | TableKind::External { .. } => ObjectKind::Table,
        TableKind::View { .. } => ObjectKind::View,
        TableKind::MaterializedView(_) | TableKind::Dimension { .. } => ObjectKind::MaterializedView,
    }
}

fn noun(table: &Table) -> &'static str {
    match kind_of(table) {
        ObjectKind::Table => "table",
        ObjectKind::View => "view",
        ObjectKind::MaterializedView => "materialized view",
    }
}

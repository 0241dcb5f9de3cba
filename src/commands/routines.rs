//! Functions, macros and resources: what a job declares before it calls Java or a script.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::error::{Error, Result, error};
use crate::binder::Declarations;
use crate::catalog::{Change, DatabaseDefinition, Snapshot};
use crate::sql::{Name, ResourceAction, ResourceKind, RoutineChange};
use crate::statement::{Output, StatementContext};
use crate::transaction::{Attempt, Intent};

/// What `CREATE FUNCTION` does if the name is taken.
#[derive(Clone, Copy)]
pub enum OnExisting {
    Fail,
    Keep,
    Replace,
}

/// Changes the functions and macros of one connection.
pub fn change_routines(
    declarations: &mut Declarations,
    context: &StatementContext,
    snapshot: &Snapshot,
    change: &RoutineChange,
) -> Result<()> {
    let (name, if_exists, was_there) = match change {
        RoutineChange::CreateFunction { name, class } => {
            declarations.classes.insert(name.text.clone(), class.clone());
            return Ok(());
        }
        RoutineChange::CreateMacro(definition) => {
            let declared = Arc::new(declarations.new_macro(definition.clone())?);
            context.bind(snapshot, |binder| binder.check_macro(&declared))?;
            declarations.macros.insert(definition.name.text.clone(), declared);
            return Ok(());
        }
        RoutineChange::DropFunction { name, if_exists } => {
            (name, if_exists, declarations.classes.remove(&name.text).is_some())
        }
        RoutineChange::DropMacro { name, if_exists } => {
            (name, if_exists, declarations.macros.remove(&name.text).is_some())
        }
    };
    if was_there || *if_exists { Ok(()) } else { context.forgive_missing(no_function(name)) }
}

/// `CREATE FUNCTION`, which keeps the class's name in the function's database.
pub fn create_function(
    context: &StatementContext,
    attempt: &Attempt,
    name: &Name,
    class: &str,
    on_existing: OnExisting,
) -> Result<()> {
    let (mut database, function) = lock_home(context, attempt, name)?;
    match (database.function_class(function), on_existing) {
        (Some(_), OnExisting::Keep) => return Ok(()),
        (Some(_), OnExisting::Fail) => {
            let error = error!(AlreadyExists, "the function {} exists already", name.text);
            return Err(error.at(name.position));
        }
        _ => database.set_function(function, Some(class)),
    }
    attempt.record(Change::PutDatabase(database));
    Ok(())
}

pub fn drop_function(
    context: &StatementContext,
    attempt: &Attempt,
    name: &Name,
    if_exists: bool,
) -> Result<()> {
    let (mut database, function) = lock_home(context, attempt, name)?;
    if database.function_class(function).is_none() {
        return if if_exists { Ok(()) } else { context.forgive_missing(no_function(name)) };
    }
    database.set_function(function, None);
    attempt.record(Change::PutDatabase(database));
    Ok(())
}

/// Locks the database of `[database.]function`. Returns it, and the function's own name.
fn lock_home<'n>(
    context: &StatementContext,
    attempt: &Attempt,
    name: &'n Name,
) -> Result<(DatabaseDefinition, &'n str)> {
    let qualified = name.text.split_once('.');
    let database = qualified.map_or(&*context.call.database, |(database, _)| database);
    attempt.lock(Intent::ChangeDatabase(database))?;
    let database = Name { text: database.into(), position: name.position };
    let function = qualified.map_or(&*name.text, |(_, function)| function);
    Ok((context.database(attempt.snapshot(), &database)?, function))
}

/// The names of the macros and Java functions that a statement can call, each with what it is.
pub fn declared(
    context: &StatementContext,
    snapshot: &Snapshot,
) -> Result<BTreeMap<String, String>> {
    let mut declared = BTreeMap::new();
    for database in snapshot.databases()? {
        for (name, class) in database.functions() {
            declared.insert(format!("{}.{name}", database.name), format!("The Java class {class}"));
        }
    }
    for (name, class) in &context.declarations.classes {
        declared.insert(name.clone(), format!("The Java class {class}"));
    }
    for (name, known) in &context.declarations.macros {
        declared.insert(name.clone(), format!("A macro for {}", known.sql));
    }
    Ok(declared)
}

fn no_function(name: &Name) -> Error {
    error!(NotFound, "there is no function {}", name.text).at(name.position)
}

pub const RESOURCE_COLUMN: &str = "resource";

/// `ADD`, `DELETE` or `LIST`. Only paths are kept: nothing is opened until a script runs.
pub fn change_resources(
    declarations: &mut Declarations,
    action: ResourceAction,
    kind: ResourceKind,
    paths: &[String],
) -> Output {
    // No paths means all of the kind.
    let is_named = |(own, path): &(ResourceKind, String)| {
        *own == kind && (paths.is_empty() || paths.contains(path))
    };
    let resources = &mut declarations.resources;
    if action == ResourceAction::List {
        let listed = resources.iter().filter(|it| is_named(it)).map(|(_, path)| path);
        return Output::lines(RESOURCE_COLUMN, listed);
    }
    resources.retain(|resource| !is_named(resource));
    if action == ResourceAction::Add {
        resources.extend(paths.iter().map(|path| (kind, path.clone())));
    }
    Output::nothing()
}

//! What statements do to the folders of an external table, besides writing rows.

use std::path::PathBuf;
use std::sync::Arc;

use crate::base::dialect::{Feature, TableFiles};
use crate::base::error::{Result, error};
use crate::binder::{PURGE, TRANSLATED_TO_EXTERNAL};
use crate::catalog::{Change, Partition, Table};
use crate::files::{self, LoadedFiles, Placement};
use crate::sql::{DataStatement, FilePath, FileSystem, ObjectName, PartitionSpec};
use crate::statement::StatementContext;
use crate::transaction::{Attempt, Intent};
use crate::types::Scalar;
use crate::{exec, views};

const OTHER_FORMAT: Feature =
    Feature::Extension("LOAD DATA of files in another format than the table's");

/// Runs a `LOAD DATA` by copying files, if it is into one partition of an external table and the
/// files have that table's format. Returns whether it has. Any load that the imitated engine would
/// refuse is refused here.
pub fn load_by_copying(
    context: &StatementContext,
    attempt: &Attempt,
    statement: &DataStatement,
) -> Result<bool> {
    let DataStatement::Load { path, file_system, overwrite, table, partition } = statement else {
        return Ok(false);
    };
    let table = context.table(attempt.snapshot(), table)?;
    let values = context.bind(attempt.snapshot(), |binder| {
        let values = binder.partition_values(&table, partition)?;
        binder.check_load(&table, &values)?;
        Ok(values)
    })?;
    let refusals = context.dialect().refusals;
    let key = values.into_iter().collect::<Option<Vec<_>>>();
    let Some(key) = key.filter(|_| table.is_external() || refusals.refuses(OTHER_FORMAT)) else {
        return Ok(false);
    };
    table.file_format.require_known()?;
    let paths = context.paths()?;
    let source =
        paths.resolve(&path.text, *file_system).map_err(|error| error.at(path.position))?;
    let Some(loaded) = LoadedFiles::find(&source, &table, &context.paths()?)? else {
        refusals.check(OTHER_FORMAT).map_err(|error| error.at(path.position))?;
        return Ok(false);
    };
    if !table.is_external() {
        return Ok(false);
    }

    attempt.require_autocommit(&table)?;
    exec::check_partition_key(&table, &key)?;
    attempt.lock(Intent::ChangePartitions(&table, &key))?;
    let existing = attempt.snapshot().partition(&table, &key)?;
    let partition = existing.as_deref().cloned().unwrap_or_else(|| Partition::empty(&table, key));
    let hidden = stage(context, &table, &partition, Placement::overwriting_if(*overwrite))?;
    loaded.copy_into(&hidden, &context.request.cancel)?;
    if existing.is_none() {
        attempt.record(Change::Append { table, partition });
    }
    Ok(true)
}

/// Whether Hive takes an external table's files for the table's own, to truncate and to drop.
pub fn owns_files(table: &Table) -> bool {
    let is_set_to = |key: &str, value: &str| {
        table.properties.get(key).is_some_and(|it| it.eq_ignore_ascii_case(value))
    };
    let is_managed = is_set_to("EXTERNAL", "false") || is_set_to(TRANSLATED_TO_EXTERNAL, "true");
    table.is_external() && (is_managed || is_set_to(PURGE, "true"))
}

/// Does for DROP what can safely be done of Hive's deleting the files of a table, or of its
/// partition `key`. Only a table that was never declared EXTERNAL loses them, and only its data
/// files, which must be below `fs_root` or in a folder that had none before the table.
pub fn purge(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Table,
    key: Option<&[Scalar]>,
) -> Result<()> {
    if !owns_files(table) {
        return Ok(());
    }
    let partitions = match key {
        Some(key) => Vec::from_iter(attempt.snapshot().partition(table, key)?),
        None => attempt.snapshot().partitions(table)?,
    };
    let paths = context.paths().unwrap_or_default();
    let is_own = table.properties.contains_key(TRANSLATED_TO_EXTERNAL)
        && table.properties.get("EXTERNAL").is_none_or(|value| !value.eq_ignore_ascii_case("true"));
    for partition in partitions {
        let Ok(folder) = files::partition_folder(table, &partition, &paths) else { continue };
        let is_below_root = paths.root().is_some_and(|root| folder.starts_with(root));
        let is_in_new_folder = table.properties.contains_key(PURGE) && partition.location.is_none();
        let may_delete = is_own && (is_below_root || is_in_new_folder);
        let is_kept = files::holds_data(&folder)
            && !(may_delete && empty(context, attempt, table, &partition).is_ok());
        if is_kept {
            context.warn(format!(
                "the files in {} were left, though Hive would delete them",
                folder.display()
            ));
        }
    }
    Ok(())
}

/// Replaces a partition's files with none.
pub fn empty(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Table,
    partition: &Partition,
) -> Result<()> {
    attempt.require_autocommit(table)?;
    stage(context, table, partition, Placement::Instead).map(drop)
}

/// Makes the hidden folder whose files go to a partition when the statement ends.
fn stage(
    context: &StatementContext,
    table: &Table,
    partition: &Partition,
    placement: Placement,
) -> Result<PathBuf> {
    let paths = context.paths()?;
    let folder = files::partition_folder(table, partition, &paths)?;
    paths.confine(&folder)?;
    context.request.report.exports.lock().stage(&folder, placement, &context.request.cancel)
}

/// Makes the folder of a new table or partition, as Hive does, if it is below `fs_root`. A job may
/// then put files into it.
pub fn make_folder(context: &StatementContext, table: &Table, partition: &Partition) -> Result<()> {
    if !table.is_external() || context.dialect().table_files == TableFiles::Hidden {
        return Ok(());
    }
    let paths = context.paths()?;
    let Some(root) = paths.root() else { return Ok(()) };
    // A location that skep cannot reach is an error only once the table is used.
    let Ok(folder) = files::partition_folder(table, partition, &paths) else { return Ok(()) };
    if folder.starts_with(root) && !folder.exists() {
        paths.confine(&folder)?;
        std::fs::create_dir_all(folder)?;
    }
    Ok(())
}

/// Deals with a LOCATION for a table, or a partition `spec`, that is in the database file. Hive
/// would make the files there its rows. Returns whether they have been loaded.
pub fn adopt_files(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Arc<Table>,
    spec: &PartitionSpec,
    path: &FilePath,
) -> Result<bool> {
    let folder = context.paths()?.resolve(&path.text, FileSystem::Cluster);
    if !folder.is_ok_and(|folder| files::holds_data(&folder)) {
        context.warn(format!("LOCATION has no effect: {} is in the database file", table.name));
        return Ok(false);
    }
    let is_whole = spec.len() == table.partition_columns.len();
    if context.dialect().table_files == TableFiles::Hidden || !is_whole {
        let error =
            error!(Invalid, "{} is stored in the database file, so it has no LOCATION", table.name);
        return Err(error.at(path.position).with_hint("use LOAD DATA, or an external table"));
    }
    let name = ObjectName {
        database: Some(table.name.database.clone()),
        name: table.name.name.clone(),
        position: path.position,
    };
    let load = DataStatement::Load {
        path: path.clone(),
        file_system: FileSystem::Cluster,
        overwrite: true,
        table: name,
        partition: spec.clone(),
    };
    let plan = context.bind(attempt.snapshot(), |binder| binder.bind_statement(&load))?;
    views::start(context, attempt, plan)?;
    context.warn(format!("the files now in {} were loaded into {}", path.text, table.name));
    Ok(true)
}

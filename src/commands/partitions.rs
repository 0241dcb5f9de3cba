//! The statements that act on whole partitions: add, drop, rename, relocate, truncate and compact.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{external, rewrite};
use crate::base::dialect::TableFiles;
use crate::base::error::{Error, Result, bail, error};
use crate::base::settings::keys::DEFAULT_PARTITION_NAME;
use crate::catalog::{Change, Partition, Table, TableKind};
use crate::sql::{CompactionKind, Expression, FilePath, ObjectName, PartitionSpec};
use crate::statement::StatementContext;
use crate::transaction::{Attempt, Intent};
use crate::types::{DataType, Scalar, format};
use crate::{exec, files};

/// `k=v/k=v`, as Hive names the partition.
pub fn name(context: &StatementContext, table: &Table, key: &[Scalar]) -> String {
    let default = context.settings().text(DEFAULT_PARTITION_NAME.name).map(Scalar::from);
    let parts = table.partition_columns.iter().zip(key).map(|(column, value)| match &default {
        Some(default) if value.is_null() => (column.name.as_str(), default, &DataType::String),
        _ => (column.name.as_str(), value, &column.data_type),
    });
    format::partition_name(parts)
}

pub fn require_partitioned(table: &Table) -> Result<()> {
    if table.partition_columns.is_empty() {
        bail!(Invalid, "{} is not a partitioned table", table.name);
    }
    Ok(())
}

/// The text that a table keeps for a LOCATION.
pub fn stored_location(context: &StatementContext, path: &FilePath) -> Result<String> {
    let location = context.paths().and_then(|paths| paths.stored_location(&path.text));
    location.map_err(|error| error.at(path.position))
}

/// The same for a partition. To Hive, a relative path starts in the table's folder.
fn partition_location(context: &StatementContext, path: &FilePath) -> Result<String> {
    let is_hives = context.settings().fs_root.is_some()
        || context.dialect().table_files == TableFiles::Imitated;
    if is_hives && !files::is_absolute(&path.text) && !path.text.is_empty() {
        return context.require_file_access().map(|()| path.text.clone());
    }
    stored_location(context, path)
}

/// Where a partition of an external table is, without reference to the table.
pub fn whole_location(context: &StatementContext, table: &Table, partition: &Partition) -> String {
    let below_table = match &partition.location {
        Some(location) if files::is_absolute(location) => return location.clone(),
        Some(location) => location.clone(),
        None => name(context, table, &partition.key),
    };
    let TableKind::External { location } = &table.kind else { return below_table };
    format!("{}/{below_table}", location.trim_end_matches('/'))
}

fn require_stored(table: &Table, verb: &str) -> Result<()> {
    match table.kind {
        TableKind::Managed | TableKind::Temporary => Ok(()),
        TableKind::View { .. } => {
            bail!(Invalid, "{} is a view, which cannot be {verb}", table.name)
        }
        TableKind::MaterializedView(_) | TableKind::Dimension { .. } => {
            bail!(Invalid, "{} is a materialized view, which cannot be {verb}", table.name)
        }
        TableKind::External { .. } => {
            bail!(Invalid, "{} is an external table, which cannot be {verb}", table.name)
        }
    }
}

/// Locks the partitions that `spec` names, which is all of them if it is empty. It must name at
/// least one.
pub fn lock_named(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Table,
    spec: &PartitionSpec,
) -> Result<Vec<Arc<Partition>>> {
    let given = with_values_only(spec);
    let partitions =
        context.bind(attempt.snapshot(), |binder| binder.partitions_in(table, &given))?;
    match given.first() {
        None => attempt.lock(Intent::ChangePartitions(table, &[]))?,
        Some((column, _)) if partitions.is_empty() => {
            return Err(
                error!(NotFound, "{} has no such partition", table.name).at(column.position)
            );
        }
        Some(_) => {
            for partition in &partitions {
                attempt.lock(Intent::ChangePartitions(table, &partition.key))?;
            }
        }
    }
    Ok(partitions)
}

/// Locks the one partition that `spec` names. Returns its key, and the partition if it exists.
fn lock_one(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Table,
    spec: &PartitionSpec,
) -> Result<(Vec<Scalar>, Option<Arc<Partition>>)> {
    require_partitioned(table)?;
    let key = context.bind(attempt.snapshot(), |binder| binder.partition_key(table, spec))?;
    attempt.lock(Intent::ChangePartitions(table, &key))?;
    let partition = attempt.snapshot().partition(table, &key)?;
    Ok((key, partition))
}

fn no_partition(context: &StatementContext, table: &Table, key: &[Scalar]) -> Error {
    error!(NotFound, "{} has no partition {}", table.name, name(context, table, key))
}

pub fn partition_exists(context: &StatementContext, table: &Table, key: &[Scalar]) -> Error {
    error!(AlreadyExists, "{} has a partition {} already", table.name, name(context, table, key))
}

/// `ALTER TABLE ... ADD PARTITION`. Each partition may have a LOCATION.
pub fn add(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Arc<Table>,
    partitions: &[(PartitionSpec, Option<FilePath>)],
    if_not_exists: bool,
) -> Result<()> {
    let mut added = BTreeSet::new();
    for (spec, path) in partitions {
        let (key, existing) = lock_one(context, attempt, table, spec)?;
        // The snapshot does not show what this statement has added already.
        if existing.is_some() || added.contains(&key) {
            if if_not_exists {
                continue;
            }
            return Err(partition_exists(context, table, &key));
        }
        added.insert(key.clone());
        exec::check_partition_key(table, &key)?;
        let mut partition = Partition::empty(table, key);
        match path {
            Some(path) if table.is_external() => {
                partition.location = Some(partition_location(context, path)?);
            }
            // Loading the files makes the partition.
            Some(path) if external::adopt_files(context, attempt, table, spec, path)? => continue,
            _ => {}
        }
        external::make_folder(context, table, &partition)?;
        attempt.record(Change::Append { table: table.clone(), partition });
    }
    Ok(())
}

/// `ALTER TABLE ... DROP PARTITION (...), ...`: drops those that meet all the terms of any one
/// list.
pub fn drop_matching(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Arc<Table>,
    predicates: &[Vec<Expression>],
    if_exists: bool,
) -> Result<()> {
    require_partitioned(table)?;
    let mut keys = BTreeSet::new();
    for terms in predicates {
        let partitions =
            context.bind(attempt.snapshot(), |binder| binder.partitions_where(table, terms))?;
        if partitions.is_empty() && !if_exists {
            let error = error!(NotFound, "{} has no such partition", table.name);
            context.forgive_missing(error.at(terms.first().map(|term| term.position)))?;
        }
        keys.extend(partitions.iter().map(|partition| partition.key.clone()));
    }
    for key in keys {
        attempt.lock(Intent::ChangePartitions(table, &key))?;
        external::purge(context, attempt, table, Some(&key))?;
        attempt.record(Change::DropPartition { table: table.clone(), key });
    }
    Ok(())
}

pub fn rename(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Arc<Table>,
    from: &PartitionSpec,
    to: &PartitionSpec,
) -> Result<()> {
    let (from, partition) = lock_one(context, attempt, table, from)?;
    let partition = partition.ok_or_else(|| no_partition(context, table, &from))?;
    let (to, other) = lock_one(context, attempt, table, to)?;
    exec::check_partition_key(table, &to)?;
    if other.is_some() {
        return Err(partition_exists(context, table, &to));
    }
    match &table.kind {
        // The files stay where they are, which is no longer the usual folder.
        TableKind::External { .. } if partition.location.is_none() => {
            let location = Some(whole_location(context, table, &partition));
            attempt.record(Change::DropPartition { table: table.clone(), key: from });
            attempt.record(Change::Append {
                table: table.clone(),
                partition: Partition { location, ..Partition::empty(table, to) },
            });
        }
        _ => attempt.record(Change::RenamePartition { table: table.clone(), from, to }),
    }
    Ok(())
}

/// `ALTER TABLE ... PARTITION (...) SET LOCATION`
pub fn relocate(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Arc<Table>,
    spec: &PartitionSpec,
    path: &FilePath,
) -> Result<()> {
    let (key, partition) = lock_one(context, attempt, table, spec)?;
    partition.ok_or_else(|| no_partition(context, table, &key))?;
    if !table.is_external() {
        return external::adopt_files(context, attempt, table, spec, path).map(drop);
    }
    let partition = Partition {
        location: Some(partition_location(context, path)?),
        ..Partition::empty(table, key)
    };
    attempt.record(Change::Overwrite { table: table.clone(), partition });
    Ok(())
}

pub fn truncate(
    context: &StatementContext,
    attempt: &Attempt,
    name: &ObjectName,
    spec: &PartitionSpec,
) -> Result<()> {
    let table = context.table(attempt.snapshot(), name)?;
    if external::owns_files(&table) {
        let partitions = lock_named(context, attempt, &table, spec)?;
        return partitions.iter().try_for_each(|it| external::empty(context, attempt, &table, it));
    }
    require_stored(&table, "truncated").map_err(|error| error.at(name.position))?;
    for partition in lock_named(context, attempt, &table, spec)? {
        attempt.record(Change::Overwrite {
            table: table.clone(),
            partition: Partition::empty(&table, partition.key.clone()),
        });
    }
    Ok(())
}

/// A major compaction also gives the table's layout to a partition that was written under an
/// earlier one.
pub fn compact(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Arc<Table>,
    spec: &PartitionSpec,
    kind: CompactionKind,
) -> Result<()> {
    // Joining an external table's files would change no row, so they stay as they are.
    if table.is_external() {
        return lock_named(context, attempt, table, spec).map(drop);
    }
    require_stored(table, "compacted")?;
    for partition in lock_named(context, attempt, table, spec)? {
        if kind == CompactionKind::Major && partition.layout != table.layout {
            rewrite::rewrite(context, attempt, table, table, &partition)?;
        } else if let Some(change) = exec::compact(table, &partition, kind, &attempt.execution())? {
            attempt.record(change);
        }
    }
    Ok(())
}

/// `spec` without the columns that it names but gives no value, as in `PARTITION (day)`.
pub fn with_values_only(spec: &PartitionSpec) -> PartitionSpec {
    spec.iter().filter(|(_, value)| value.is_some()).cloned().collect()
}

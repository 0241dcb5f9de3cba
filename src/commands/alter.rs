//! ALTER, of tables and views.
//!
//! Invariant: every partition's recorded layout stays true of its rows. Where a new definition
//! would make it false, the partition is rewritten in the same statement.

use std::sync::Arc;

use super::create::require_kind;
use super::{columns, constraints, dependents, exchange, external, partitions, rewrite};
use crate::base::dialect::{DIALECT_KEYS, OnLoss, TableFiles};
use crate::base::error::{Result, error};
use crate::catalog::{Change, Layout, Partition, Table, TableKind};
use crate::expr::with_emulate_hint;
use crate::sql::{
    AlterAction, Cascade, ColumnDefinition, ConstraintDefinition, ObjectKind, ObjectName,
    PartitionSpec,
};
use crate::statement::{StatementContext, name_taken};
use crate::transaction::{Attempt, Intent};
use crate::views;

/// `spec` is the statement's `PARTITION (...)`, and is empty if it is about the whole table.
pub fn alter(
    context: &StatementContext,
    attempt: &Attempt,
    name: &ObjectName,
    kind: ObjectKind,
    spec: &PartitionSpec,
    action: &AlterAction,
) -> Result<()> {
    let table = context.table(attempt.snapshot(), name)?;
    // As in PostgreSQL, ALTER TABLE may rename a view. dbt counts on that.
    let renames_view = table.is_view() && matches!(action, AlterAction::Rename(_));
    if !renames_view || context.settings().emulate.is_hive() {
        require_kind(&table, name, kind, "ALTER")?;
    }
    let suits_view = matches!(
        action,
        AlterAction::Rename(_)
            | AlterAction::SetProperties(_)
            | AlterAction::UnsetProperties { .. }
    );
    // A view's partitions are only labels in Hive's metastore.
    let is_on_partitions =
        matches!(action, AlterAction::AddPartitions { .. } | AlterAction::DropPartitions { .. });
    if table.is_view() && is_on_partitions && context.dialect().table_files == TableFiles::Imitated
    {
        return Ok(());
    }
    if table.is_view() && !suits_view {
        return Err(error!(
            Invalid,
            "{name} is a view: only its name, properties and query can change"
        )
        .at(name.position));
    }
    match action {
        AlterAction::Rebuild => views::rebuild(context, attempt, &table),
        AlterAction::SetRewrite(enabled) => views::set_rewrite(attempt, &table, *enabled),
        AlterAction::AddPartitions { partitions, if_not_exists } if spec.is_empty() => {
            partitions::add(context, attempt, &table, partitions, *if_not_exists)
        }
        AlterAction::DropPartitions { predicates, if_exists } if spec.is_empty() => {
            partitions::drop_matching(context, attempt, &table, predicates, *if_exists)
        }
        AlterAction::RenamePartition(to) => partitions::rename(context, attempt, &table, spec, to),
        AlterAction::Compact(kind) => partitions::compact(context, attempt, &table, spec, *kind),
        AlterAction::Touch => partitions::lock_named(context, attempt, &table, spec).map(drop),
        AlterAction::SetLocation(path) if !spec.is_empty() => {
            partitions::relocate(context, attempt, &table, spec, path)
        }
        AlterAction::SetLocation(path) if !table.is_external() => {
            external::adopt_files(context, attempt, &table, spec, path).map(drop)
        }
        AlterAction::ExchangePartition(exchanged, source) => {
            exchange::exchange(context, attempt, &table, exchanged, source)
        }
        _ if !spec.is_empty() => follow_table(context, attempt, &table, spec, action),
        _ => redefine(context, attempt, &table, action),
    }
}

/// Alters the columns or the format of some partitions. They have none of their own, so this works
/// only where it brings them in line with their table, or changes no answer.
fn follow_table(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Arc<Table>,
    spec: &PartitionSpec,
    action: &AlterAction,
) -> Result<()> {
    let format = &table.file_format;
    let named = columns::named_by(action);
    let is_in_table = |named: &&ColumnDefinition| {
        table.columns.iter().any(|it| it.name == named.name.text && it.data_type == named.data_type)
    };
    let is_in_line = match action {
        AlterAction::SetFileFormat(..) | AlterAction::SetSerde { .. } if table.is_stored() => true,
        // A file in a binary format is known by its content.
        AlterAction::SetFileFormat(stored_as, _) => {
            stored_as.is_some() || format.stored_as.is_none()
        }
        AlterAction::SetSerde { class, properties } => {
            (class.is_none() || *class == format.serde)
                && properties.iter().all(|(key, value)| format.properties.get(key) == Some(value))
        }
        _ => !named.is_empty() && named.iter().all(is_in_table),
    };
    if !is_in_line {
        let error = error!(
            Unsupported,
            "this can be altered only for a whole table, not for one partition"
        );
        return Err(error.at(spec[0].0.position));
    }
    for partition in partitions::lock_named(context, attempt, table, spec)? {
        let is_named = |id: &u32| {
            let column = table.column_by_id(*id);
            column.is_some_and(|column| named.iter().any(|it| it.name.text == column.name))
        };
        let undeclared = partition.undeclared_columns.iter().copied().filter(|id| !is_named(id));
        declare(attempt, table, &partition, undeclared.collect());
    }
    Ok(())
}

/// Notes which columns each partition lacks in Hive, now that `old` has become `new`.
fn follow_cascade(
    context: &StatementContext,
    attempt: &Attempt,
    old: &Table,
    new: &Arc<Table>,
    action: &AlterAction,
) -> Result<()> {
    let (AlterAction::AddColumns(_, cascade)
    | AlterAction::ReplaceColumns(_, cascade)
    | AlterAction::ChangeColumn { cascade, .. }) = action
    else {
        return Ok(());
    };
    let is_imitated = context.dialect().table_files == TableFiles::Imitated;
    // The reader of ORC takes its columns from the table.
    let is_orc = old.file_format.stored_as.as_deref() == Some("orc");
    if !is_imitated || is_orc || old.partition_columns.is_empty() {
        return Ok(());
    }
    let ids = new.columns.iter().map(|column| column.id);
    let added: Vec<_> = ids.filter(|id| old.column_by_id(*id).is_none()).collect();
    for partition in attempt.snapshot().partitions(old)? {
        let undeclared = match cascade {
            Cascade::ToPartitions => Vec::new(),
            Cascade::TableOnly => [&partition.undeclared_columns[..], &added].concat(),
        };
        declare(attempt, new, &partition, undeclared);
    }
    Ok(())
}

fn declare(attempt: &Attempt, table: &Arc<Table>, partition: &Partition, undeclared: Vec<u32>) {
    if undeclared != partition.undeclared_columns {
        let key = partition.key.clone();
        attempt.record(Change::DeclareColumns { table: table.clone(), key, undeclared });
    }
}

/// Changes the table's definition, and rewrites the rows that no longer suit it.
fn redefine(
    context: &StatementContext,
    attempt: &Attempt,
    old: &Arc<Table>,
    action: &AlterAction,
) -> Result<()> {
    match action {
        AlterAction::SetFileFormat(..) | AlterAction::SetSerde { .. } if !old.is_temporary() => {
            attempt.lock(Intent::ChangeFileFormat(&old.name))?;
        }
        _ => attempt.lock_definition(old)?,
    }
    let mut new = altered(context, attempt, old, action)?;
    constraints::follow_definition(attempt, old, &mut new)?;
    let new = Arc::new(new);
    require_same_dialect(old, &new)?;
    let old_names = old.all_columns().map(|column| &column.name);
    let has_same_names = old_names.eq(new.all_columns().map(|column| &column.name));
    if !has_same_names && !old.is_temporary() {
        dependents::require_same_meaning(context, attempt.snapshot(), &new)?;
    }
    attempt.record(Change::AlterTable(new.clone()));
    follow_cascade(context, attempt, old, &new, action)?;
    // The check of a new primary key finds any NULL in the columns that it makes NOT NULL.
    if !new.is_stored() || matches!(action, AlterAction::AddConstraint(_)) {
        return Ok(());
    }
    rewrite::follow_definition(context, attempt, old, &new)
}

/// The definition that `action` makes of `old`.
fn altered(
    context: &StatementContext,
    attempt: &Attempt,
    old: &Arc<Table>,
    action: &AlterAction,
) -> Result<Table> {
    let snapshot = attempt.snapshot();
    let mut new = Table::clone(old);
    let mut declared = Vec::new();
    match action {
        AlterAction::Rename(name) => {
            snapshot.require_no_dependent_view(old, "renamed")?;
            context.require_database_of(snapshot, name)?;
            new.name = context.qualified(name);
            attempt.lock_definition(&new)?;
            if let Some(taken) = snapshot.table(&new.name)? {
                return Err(name_taken(&taken, name));
            }
        }
        AlterAction::SetProperties(properties) => {
            new.properties.extend(properties.clone());
            // To Hive, the comment is one of the properties.
            new.comment = new.properties.remove("comment").or(new.comment);
            if let Some(value) = properties.get("EXTERNAL") {
                check_external_property(context, old, value)?;
            }
        }
        AlterAction::UnsetProperties { keys, if_exists } => {
            for key in keys {
                let mut removed = new.properties.remove(key);
                if removed.is_none() && key == "comment" {
                    removed = new.comment.take();
                }
                if removed.is_none() && !if_exists {
                    return Err(error!(NotFound, "{} has no property {key}", old.name)
                        .suggesting(key, old.properties.keys()));
                }
            }
        }
        AlterAction::Cluster(clustering) => {
            new.layout = context.bind(snapshot, |binder| binder.layout(old, clustering))?
        }
        AlterAction::SetBuckets(count) => match &mut new.layout.bucketing {
            Some(bucketing) => bucketing.count = *count,
            None => return Err(error!(Invalid, "{} is not bucketed", old.name)),
        },
        AlterAction::UnsetSerdeProperties(keys) => {
            new.file_format.properties.retain(|key, _| !keys.contains(key));
        }
        AlterAction::NotClustered => new.layout = Layout::default(),
        AlterAction::NotSorted => new.layout.sorted_by.clear(),
        AlterAction::Skew(Some(skew)) => {
            new.skew = Some(context.bind(snapshot, |binder| binder.skew(old, skew))?);
        }
        AlterAction::Skew(None) => new.skew = None,
        // Each format brings its own SerDe.
        AlterAction::SetFileFormat(format, serde) => {
            if *format != old.file_format.stored_as || serde.is_some() {
                new.file_format.serde = serde.clone();
            }
            new.file_format.stored_as = format.clone();
        }
        AlterAction::SetSerde { class, properties } => {
            new.file_format.serde = class.clone().or(new.file_format.serde);
            new.file_format.properties.extend(properties.clone());
        }
        AlterAction::SetLocation(path) => {
            new.kind =
                TableKind::External { location: partitions::stored_location(context, path)? };
        }
        AlterAction::AddConstraint(constraint) => {
            declared.push(ConstraintDefinition::clone(constraint))
        }
        AlterAction::DropConstraint { name, if_exists } => {
            constraints::drop_constraint(context, &mut new, name, *if_exists)?
        }
        action => {
            context.bind(snapshot, |binder| columns::change(binder, &mut new, action))?;
            let named = columns::named_by(action);
            if !named.is_empty() {
                columns::as_changed_by_hive(context, old, &mut new)?;
            }
            declared.extend(named.iter().flat_map(|column| column.constraints.clone()));
        }
    }
    let emulation = context.settings().emulate;
    context.bind(snapshot, |binder| binder.add_constraints(&mut new, &declared, emulation))?;
    Ok(new)
}

/// In Hive the property EXTERNAL changes a table's kind. Here it cannot, so a `value` that asks for
/// that gets a warning or an error.
fn check_external_property(context: &StatementContext, table: &Table, value: &str) -> Result<()> {
    let is_external = matches!(table.kind, TableKind::External { .. });
    if value.eq_ignore_ascii_case("true") == is_external {
        return Ok(());
    }
    // In Hive this is how a table is dropped and its rows kept. Here DROP would delete them.
    if !is_external && context.dialect().on_loss == OnLoss::Fail {
        let error = error!(
            Unsupported,
            "{} cannot be made EXTERNAL: its rows are in the database file", table.name
        );
        return Err(with_emulate_hint(error.with_hint("to keep them in files, use EXPORT TABLE")));
    }
    context.warn(format!(
        "the EXTERNAL property is kept, but does not move the rows of {}",
        table.name
    ));
    Ok(())
}

/// A view's dialect is recorded in its properties, and changing those would change its meaning.
fn require_same_dialect(old: &Table, new: &Table) -> Result<()> {
    let is_changed =
        |key: &&str| old.query().is_some() && old.properties.get(*key) != new.properties.get(*key);
    if let Some(key) = DIALECT_KEYS.into_iter().find(is_changed) {
        let error = error!(Invalid, "the property {key} says what the query of {} means", old.name);
        return Err(error.with_hint("to change it, create the view again"));
    }
    Ok(())
}

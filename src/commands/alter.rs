//! ALTER, of tables and views.
//!
//! Invariant: every partition's recorded layout stays true of its rows. Where a new definition
//! would make it false, the partition is rewritten in the same statement.

use std::sync::Arc;

use super::create::require_kind;
use super::{columns, dependents, partitions, rewrite};
use crate::base::dialect::{DIALECT_KEYS, Dialect, OnLoss};
use crate::base::error::{Result, error};
use crate::catalog::{Change, Layout, Table, TableKind};
use crate::expr::with_emulate_hint;
use crate::files::absolute_location;
use crate::sql::{AlterAction, ObjectKind, ObjectName, PartitionSpec};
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
    require_kind(&table, name, kind, "ALTER")?;
    let suits_view = matches!(
        action,
        AlterAction::Rename(_)
            | AlterAction::SetProperties(_)
            | AlterAction::UnsetProperties { .. }
    );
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
        _ if !spec.is_empty() => {
            let error = error!(
                Unsupported,
                "this can be altered only for a whole table, not for one partition"
            );
            Err(error.at(spec[0].0.position))
        }
        _ => redefine(context, attempt, &table, action),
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
        AlterAction::SetFileFormat(_) | AlterAction::SetSerde { .. } if !old.is_temporary() => {
            attempt.lock(Intent::ChangeFileFormat(&old.name))?;
        }
        _ => attempt.lock_definition(old)?,
    }
    let new = Arc::new(altered(context, attempt, old, action)?);
    require_same_dialect(old, &new)?;
    let old_names = old.all_columns().map(|column| &column.name);
    let has_same_names = old_names.eq(new.all_columns().map(|column| &column.name));
    if !has_same_names && !old.is_temporary() {
        dependents::require_same_meaning(context, attempt.snapshot(), &new)?;
    }
    attempt.record(Change::AlterTable(new.clone()));
    if new.is_stored() { rewrite::follow_definition(context, attempt, old, &new) } else { Ok(()) }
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
        AlterAction::NotClustered => new.layout = Layout::default(),
        AlterAction::NotSorted => new.layout.sorted_by.clear(),
        AlterAction::Skew(Some(skew)) => {
            new.skew = Some(context.bind(snapshot, |binder| binder.skew(old, skew))?);
        }
        AlterAction::Skew(None) => new.skew = None,
        AlterAction::SetFileFormat(format) => new.file_format.stored_as = format.clone(),
        AlterAction::SetSerde { class, properties } => {
            new.file_format.serde = class.clone().or(new.file_format.serde);
            new.file_format.properties.extend(properties.clone());
        }
        AlterAction::SetLocation(path) => {
            partitions::require_external(context, old, path)?;
            new.kind = TableKind::External { location: absolute_location(&path.text)? };
        }
        action => context.bind(snapshot, |binder| columns::change(binder, &mut new, action))?,
    }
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
    if !is_external && Dialect::of(context.settings()).on_loss == OnLoss::Fail {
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

//! What ALTER TABLE does to a table's list of columns.
//!
//! Values are stored by column id. A column keeps its id, and so its values, when it is renamed,
//! moved or given another type.

use std::mem::discriminant;

use crate::base::dialect::{ColumnMatching, Feature, TableFiles};
use crate::base::error::{Error, Result, bail, error};
use crate::base::settings::keys::REFUSE_LOSSY_TYPE_CHANGES;
use crate::binder::Binder;
use crate::catalog::{Table, TableColumn, TableKind};
use crate::sql::{AlterAction, ColumnDefinition, ColumnPlace, Name, limits};
use crate::statement::StatementContext;
use crate::types::DataType;

/// Applies an action on columns to `table`, and checks the result.
pub fn change(binder: &mut Binder, table: &mut Table, action: &AlterAction) -> Result<()> {
    let before = table.clone();
    match action {
        AlterAction::AddColumns(definitions, _) => {
            for definition in definitions {
                let column = binder.column(definition, new_column_id(table))?;
                table.columns.push(column);
            }
        }
        AlterAction::ReplaceColumns(definitions, _) => replace(binder, table, definitions)?,
        AlterAction::ChangeColumn { old, new, place, .. } => {
            if table.partition_columns.iter().any(|column| column.name == old.text) {
                binder.allow(Feature::Extension("CHANGE of a partition column"))?;
            }
            let column = find(table, old)?;
            let changed = binder.column(new, column.id)?;
            // As in Hive, what the statement does not mention stays.
            let kept_default =
                column.default.take().filter(|_| changed.data_type == column.data_type);
            *column = TableColumn {
                not_null: changed.not_null || column.not_null,
                default: changed.default.or(kept_default),
                comment: changed.comment.or(column.comment.take()),
                ..changed
            };
            if let Some(place) = place {
                let moved = table.columns.remove(stored_position(&before, old)?);
                let at = if let ColumnPlace::After(name) = place {
                    stored_position(table, name)? + 1
                } else {
                    0
                };
                table.columns.insert(at, moved);
            }
        }
        AlterAction::RenameColumn { old, new } => find(table, old)?.name = new.text.clone(),
        AlterAction::DropColumn { name, if_exists: true } if find(table, name).is_err() => {}
        AlterAction::DropColumn { name, .. } => {
            table.columns.remove(stored_position(table, name)?);
        }
        _ => bail!(Internal, "the statement does not change columns"),
    }
    check(&before, table)
}

/// The columns that one of Hive's actions on columns defines.
pub fn named_by(action: &AlterAction) -> Vec<&ColumnDefinition> {
    match action {
        AlterAction::AddColumns(named, _) | AlterAction::ReplaceColumns(named, _) => {
            named.iter().collect()
        }
        AlterAction::ChangeColumn { new, .. } => vec![new],
        _ => Vec::new(),
    }
}

/// Hive changes no file when it changes columns. So each old value goes to whatever column the
/// file's format finds it for: by its place, or by its name.
pub fn as_changed_by_hive(context: &StatementContext, old: &Table, new: &mut Table) -> Result<()> {
    let dialect = context.dialect();
    if dialect.table_files == TableFiles::Hidden {
        return Ok(());
    }
    let is_set =
        |key: &str| old.properties.get(key).is_some_and(|it| it.eq_ignore_ascii_case("true"));
    let matching = match old.file_format.stored_as.as_deref() {
        Some("orc") => {
            let is_in_order = old.columns.iter().zip(&new.columns).all(|(was, now)| {
                was.name == now.name || new.columns.iter().all(|other| other.name != was.name)
            });
            if !is_in_order || new.columns.len() < old.columns.len() {
                dialect.refusals.check(Feature::SinceHive4("moving or dropping an ORC column"))?;
            }
            if old.is_transactional() { ColumnMatching::ByPosition } else { dialect.orc_columns }
        }
        Some("parquet") if is_set("parquet.column.index.access") => ColumnMatching::ByPosition,
        Some("parquet" | "avro" | "jsonfile") => ColumnMatching::ByName,
        _ if old.file_format.serde_name() == Some("JsonSerDe") => ColumnMatching::ByName,
        _ => ColumnMatching::ByPosition,
    };
    for place in 0..new.columns.len() {
        let TableColumn { id, name, .. } = new.columns[place].clone();
        let source = match matching {
            ColumnMatching::ByPosition => old.columns.get(place),
            ColumnMatching::ByName => old.columns.iter().find(|column| column.name == name),
        };
        new.columns[place].id = match source {
            Some(column) => column.id,
            None if old.column_by_id(id).is_some() => {
                context.warn(format!("as in Hive, the column {name} is NULL in the old rows"));
                new_column_id(new)
            }
            None => id,
        };
    }
    check(old, new)?;

    let retyped = new.columns.iter().filter_map(|now| Some((old.column_by_id(now.id)?, now)));
    for (was, now) in retyped.filter(|_| context.settings().value(REFUSE_LOSSY_TYPE_CHANGES)) {
        if !hive_widens(&was.data_type, &now.data_type) {
            let feature = Feature::Extension("a change to a type that may not hold the old values");
            dialect.refusals.check(feature).map_err(|error| {
                let hint = format!("SET {REFUSE_LOSSY_TYPE_CHANGES}=false allows it");
                error.context(format_args!("column {}", now.name)).with_hint(hint)
            })?;
        }
    }
    Ok(())
}

/// Whether Hive's metastore lets a column's type change in this way.
fn hive_widens(from: &DataType, to: &DataType) -> bool {
    use DataType::{BigInt, Binary, Boolean, Decimal, Double, Float, Int, SmallInt, TinyInt};
    let rank = |data_type: &DataType| match data_type {
        TinyInt => Some(1),
        SmallInt => Some(2),
        Int => Some(3),
        BigInt => Some(4),
        Decimal { .. } => Some(5),
        Float => Some(6),
        Double => Some(7),
        _ => None,
    };
    match (rank(from), rank(to)) {
        (Some(from), Some(to)) => from <= to,
        _ if to.is_string() => !from.is_nested() && !matches!(from, Boolean | Binary),
        _ if from.is_string() => matches!(to, Double | Decimal { .. }),
        _ => discriminant(from) == discriminant(to),
    }
}

/// REPLACE COLUMNS. A new column takes over the values of the old one of its name. Failing that, it
/// takes over those of the old one in its position, unless another new column has that one's name.
fn replace(binder: &mut Binder, table: &mut Table, definitions: &[ColumnDefinition]) -> Result<()> {
    let old = std::mem::take(&mut table.columns);
    for (place, definition) in definitions.iter().enumerate() {
        let is_free =
            |column: &&TableColumn| definitions.iter().all(|other| other.name.text != column.name);
        let source = old
            .iter()
            .find(|column| column.name == definition.name.text)
            .or(old.get(place).filter(is_free));
        let id = source.map_or_else(|| new_column_id(table), |column| column.id);
        let column = binder.column(definition, id)?;
        let is_in_key = table.primary_key().is_some_and(|key| key.columns.contains(&id));
        table.columns.push(TableColumn { not_null: column.not_null || is_in_key, ..column });
    }
    Ok(())
}

fn new_column_id(table: &mut Table) -> u32 {
    table.next_column_id += 1;
    table.next_column_id - 1
}

fn find<'a>(table: &'a mut Table, name: &Name) -> Result<&'a mut TableColumn> {
    let missing = no_column(table, name);
    table
        .columns
        .iter_mut()
        .chain(&mut table.partition_columns)
        .find(|column| column.name == name.text)
        .ok_or(missing)
}

/// The index of a column among those that are not partition columns.
fn stored_position(table: &Table, name: &Name) -> Result<usize> {
    if table.partition_columns.iter().any(|column| column.name == name.text) {
        return Err(error!(
            Invalid,
            "{} is a partition column, so it stays where it is", name.text
        )
        .at(name.position));
    }
    table
        .columns
        .iter()
        .position(|column| column.name == name.text)
        .ok_or_else(|| no_column(table, name))
}

pub fn no_column(table: &Table, name: &Name) -> Error {
    let missing = error!(NotFound, "{} has no column {}", table.name, name.text).at(name.position);
    missing.suggesting(&name.text, table.all_columns().map(|column| &column.name))
}

/// Refuses a new list of columns that is invalid, or that the partitions, the buckets, the sort
/// order or the skewed values cannot follow.
fn check(old: &Table, new: &Table) -> Result<()> {
    limits::check(new.all_columns().count(), limits::COLUMNS, "columns")?;
    if new.columns.is_empty() {
        bail!(Invalid, "a table needs at least one column that is not a partition column");
    }
    let mut names = std::collections::BTreeSet::new();
    if let Some(column) = new.all_columns().find(|column| !names.insert(&column.name)) {
        bail!(AlreadyExists, "{} has a column {} already", new.name, column.name);
    }
    for (was, now) in old.partition_columns.iter().zip(&new.partition_columns) {
        if (&was.data_type, was.not_null) != (&now.data_type, now.not_null) {
            bail!(Unsupported, "the type of the partition column {} cannot be changed", was.name);
        }
        if was.name != now.name && matches!(new.kind, TableKind::External { .. }) {
            bail!(
                Unsupported,
                "the partition column {} cannot be renamed: it names the table's folders",
                was.name
            );
        }
    }
    for was in &old.columns {
        let now = new.column_by_id(was.id).map(|column| &column.data_type);
        if new.layout.columns().any(|id| id == was.id)
            && now.is_none_or(|of| of.is_nested() && *of != was.data_type)
        {
            let error = error!(Invalid, "{} is bucketed or sorted by {}", new.name, was.name);
            return Err(error.with_hint("first change that with CLUSTERED BY or NOT CLUSTERED"));
        }
        if new.skew.iter().any(|skew| skew.columns.contains(&was.id)) && now != Some(&was.data_type)
        {
            let error = error!(Invalid, "{} is skewed by {}", new.name, was.name);
            return Err(error.with_hint("first change that with SKEWED BY or NOT SKEWED"));
        }
    }
    Ok(())
}

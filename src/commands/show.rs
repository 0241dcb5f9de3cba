//! SHOW. It takes no locks.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::describe::partitions_named;
use super::lock::lock_target;
use super::metastore::{Subject, properties};
use super::{partitions, routines, system};
use crate::base::error::{Result, error};
use crate::binder::{TEMPORARY, definition};
use crate::catalog::{Snapshot, Table};
use crate::expr;
use crate::sql::{GLOBAL_TEMP, Name, PartitionSpec, Show};
use crate::statement::{Output, StatementContext};
use crate::transaction::Transactor;
use crate::types::DataType;

pub fn show(transactor: &Transactor, context: &StatementContext, what: &Show) -> Result<Output> {
    let snapshot = &transactor.snapshot()?;
    match what {
        Show::Databases { pattern } => matching(
            "database_name",
            snapshot.databases()?.iter().map(|database| &database.name[..]),
            pattern,
        ),
        Show::Tables { database, pattern, views_only: false }
            if let Some(names) = system::system_tables_in(
                database.as_ref().map_or(&context.call.database, |name| &name.text),
            ) =>
        {
            matching("tab_name", names.iter().copied(), pattern)
        }
        Show::Tables { database: Some(name), pattern, .. } if name.text == GLOBAL_TEMP => {
            matching("tab_name", temporary_views(context, GLOBAL_TEMP), pattern)
        }
        Show::Tables { database, pattern, views_only } => {
            let tables = tables_in(context, snapshot, database.as_ref())?;
            let shown = tables.iter().filter(|table| table.is_view() || !views_only);
            let mut names: BTreeSet<_> = shown.map(|table| &table.name.name[..]).collect();
            if database.is_none() {
                names.extend(temporary_views(context, TEMPORARY));
            }
            if database.is_none() && !views_only {
                names.extend(context.declarations.frames.keys().map(String::as_str));
            }
            matching("tab_name", names.into_iter(), pattern)
        }
        Show::TableStatus { database, pattern, partition } => {
            let tables = tables_in(context, snapshot, database.as_ref())?;
            show_table_status(context, snapshot, &tables, pattern, partition)
        }
        Show::MaterializedViews { database, pattern } => {
            let tables = tables_in(context, snapshot, database.as_ref())?;
            show_materialized_views(snapshot, &tables, pattern.as_deref().unwrap_or("*"))
        }
        Show::Columns { table, pattern } if let Some(view) = context.declarations.view(table) => {
            matching("field", view.columns.iter().map(|column| &column.name[..]), pattern)
        }
        Show::Columns { table, pattern } => matching(
            "field",
            context.table(snapshot, table)?.declared().all_columns().map(|column| &column.name[..]),
            pattern,
        ),
        Show::Functions { pattern } => {
            let built_in =
                expr::functions().into_iter().flat_map(|function| function.names.iter().copied());
            let mut names: BTreeSet<&str> = built_in.collect();
            names.extend(context.call.user_functions.iter().map(|function| &function.name[..]));
            let declared = routines::declared(context, snapshot)?;
            names.extend(declared.keys().map(String::as_str));
            matching("tab_name", names.into_iter(), pattern)
        }
        Show::Partitions { table: name, predicate, limit } => {
            let table = context.table(snapshot, name)?;
            partitions::require_partitioned(&table).map_err(|error| error.at(name.position))?;
            let found =
                context.bind(snapshot, |binder| binder.partitions_where(&table, predicate))?;
            let mut names: Vec<_> =
                found.iter().map(|found| partitions::name(context, &table, &found.key)).collect();
            names.sort();
            names.truncate(limit.map_or(usize::MAX, |limit| limit as usize));
            Ok(Output::lines("partition", names))
        }
        Show::CreateTable(name) => Ok(Output::lines(
            "createtab_stmt",
            definition::create_statement(&*context.table(snapshot, name)?).split('\n'),
        )),
        Show::CreateDatabase(name) => {
            let statement = definition::create_database(&context.database(snapshot, name)?);
            Ok(Output::lines("createdb_stmt", statement.split('\n')))
        }
        Show::Properties { table, key } => {
            Ok(show_properties(&*context.table(snapshot, table)?, key.as_deref()))
        }
        Show::Locks { table, partition, extended } => {
            let target = table
                .as_ref()
                .map(|table| lock_target(transactor, context, table, partition))
                .transpose()?;
            Ok(Output::listing(transactor.show_locks(target.as_ref(), *extended)))
        }
        Show::Transactions => Ok(Output::listing(transactor.show_transactions())),
    }
}

fn temporary_views<'c>(
    context: &'c StatementContext,
    database: &'c str,
) -> impl Iterator<Item = &'c str> {
    context
        .declarations
        .views
        .keys()
        .filter(move |view| view.database == database)
        .map(|view| &view.name[..])
}

/// The tables of the named database, or else of the current one.
fn tables_in(
    context: &StatementContext,
    snapshot: &Snapshot,
    database: Option<&Name>,
) -> Result<Vec<Arc<Table>>> {
    match database {
        Some(name) => snapshot.tables(&context.database(snapshot, name)?.name),
        None => snapshot.tables(&context.call.database),
    }
}

fn show_materialized_views(
    snapshot: &Snapshot,
    tables: &[Arc<Table>],
    pattern: &str,
) -> Result<Output> {
    let pattern = name_pattern(pattern)?;
    let mut rows = Vec::new();
    for table in tables.iter().filter(|table| pattern.is_match(&table.name.name)) {
        for mut row in system::materialized_views(snapshot, table)? {
            row.insert(0, table.name.name[..].into());
            rows.push(row);
        }
    }
    let columns = [
        ("mv_name", DataType::String),
        ("rewrite_enabled", DataType::String),
        ("state", DataType::String),
        ("row_count", DataType::BigInt),
        ("bytes", DataType::BigInt),
    ];
    Ok(Output::rows(&columns, &rows))
}

/// `SHOW TABLE EXTENDED`
fn show_table_status(
    context: &StatementContext,
    snapshot: &Snapshot,
    tables: &[Arc<Table>],
    pattern: &str,
    spec: &PartitionSpec,
) -> Result<Output> {
    let pattern = name_pattern(pattern)?;
    let mut lines = Vec::new();
    for table in tables.iter().filter(|table| pattern.is_match(&table.name.name)) {
        let partitions = partitions_named(context, snapshot, table, spec)?;
        let partition = partitions.first().filter(|_| !spec.is_empty()).map(|it| &**it);
        let subject = Subject { table: &table.declared(), partition, partitions: &partitions };
        lines.extend(subject.status_lines());
    }
    Ok(Output::lines("tab_name", lines))
}

fn show_properties(table: &Table, key: Option<&str>) -> Output {
    let mut properties = properties(table);
    let Some(key) = key else {
        let rows: Vec<_> =
            properties.iter().map(|(key, value)| vec![key[..].into(), value[..].into()]).collect();
        return Output::texts(&["prpt_name", "prpt_value"], &rows);
    };
    let absent = || {
        format!("Table {}.{} does not have property: {key}", table.name.database, table.name.name)
    };
    Output::lines("prpt_value", [properties.remove(key).unwrap_or_else(absent)])
}

/// One column, with the names that match `pattern`, or all of them if there is none.
fn matching<'a>(
    column: &str,
    names: impl Iterator<Item = &'a str>,
    pattern: &Option<String>,
) -> Result<Output> {
    let Some(pattern) = pattern else { return Ok(Output::lines(column, names)) };
    let pattern = name_pattern(pattern)?;
    Ok(Output::lines(column, names.filter(|name| pattern.is_match(name))))
}

/// Hive has had two kinds of pattern, and both work: `*` with `|`, and `%` with `_`.
fn name_pattern(pattern: &str) -> Result<regex::Regex> {
    let pattern = pattern.split('|').map(str::trim).collect::<Vec<_>>().join("|");
    let mut chars = pattern.chars();
    let mut expression = String::new();
    while let Some(c) = chars.next() {
        expression += &match c {
            '*' | '%' => ".*".into(),
            '_' | '.' => ".".into(),
            '|' => "|".into(),
            '\\' => regex::escape(&chars.next().unwrap_or(c).to_string()),
            _ => regex::escape(&c.to_string()),
        };
    }
    regex::Regex::new(&format!("(?is)^(?:{expression})$"))
        .map_err(|_| error!(Limit, "the pattern is too long"))
}

//! SHOW. It takes no locks.

use std::collections::BTreeSet;

use super::lock::lock_target;
use super::{partitions, system};
use crate::base::error::{Result, error};
use crate::binder::definition;
use crate::catalog::Table;
use crate::expr;
use crate::sql::Show;
use crate::statement::{Output, StatementContext};
use crate::transaction::Transactor;
use crate::types::{DataType, Scalar};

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
        Show::Tables { database, pattern, views_only } => {
            let database =
                database.as_ref().map(|name| context.database(snapshot, name)).transpose()?;
            let tables = snapshot.tables(
                database.as_ref().map_or(&context.call.database, |database| &database.name),
            )?;
            let shown = tables.iter().filter(|table| table.is_view() || !views_only);
            matching("tab_name", shown.map(|table| &table.name.name[..]), pattern)
        }
        Show::MaterializedViews { database, pattern } => {
            let database =
                database.as_ref().map(|name| context.database(snapshot, name)).transpose()?;
            let tables = snapshot.tables(
                database.as_ref().map_or(&context.call.database, |database| &database.name),
            )?;
            let (pattern, mut rows) =
                (name_pattern(pattern.as_deref().unwrap_or("*"))?, Vec::new());
            for table in tables.iter().filter(|table| pattern.is_match(&table.name.name)) {
                let named = |facts: Vec<Scalar>| [vec![table.name.name[..].into()], facts].concat();
                rows.extend(system::materialized_views(snapshot, table)?.into_iter().map(named));
            }
            let texts =
                ["mv_name", "rewrite_enabled", "state"].map(|name| (name, DataType::String));
            let numbers = ["row_count", "bytes"].map(|name| (name, DataType::BigInt));
            Ok(Output::rows(&[&texts[..], &numbers[..]].concat(), &rows))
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

/// The table's properties. To Hive, its comment is one of them.
pub fn properties(table: &Table) -> crate::sql::Properties {
    table
        .properties
        .clone()
        .into_iter()
        .chain(table.comment.clone().map(|text| ("comment".into(), text)))
        .collect()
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

/// The names that match.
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

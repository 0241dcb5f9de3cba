//! Lists the system tables with their columns, and makes the rows of those that show the catalog.

use super::cells::{SystemRows, number, text, yes_or_no};
use super::constraints::{key_column_usage, table_constraints};
use super::stored::{self, materialized_views};
use crate::base::error::{Result, error};
use crate::binder::definition;
use crate::catalog::{Snapshot, Table, TableColumn, TableKind};
use crate::expr::{self, UserFunction};
use crate::plan::Values;
use crate::sql::{self, TableName};
use crate::statement::StatementContext;
use crate::statement::output::values_of_rows;
use crate::types::{DataType, Scalar};

pub const USER_DEFINED: &str = "Defined by the program that opened this connection";

/// The one catalog that every database is in.
const CATALOG: &str = "skep";

/// The names of a system database's tables. `None` for any other database.
pub fn system_tables_in(database: &str) -> Option<&'static [&'static str]> {
    match database {
        "information_schema" => Some(&[
            "columns",
            "key_column_usage",
            "schemata",
            "table_constraints",
            "tables",
            "views",
        ]),
        "sys" => Some(&[
            "buckets",
            "columns",
            "databases",
            "functions",
            "hot_keys",
            "keywords",
            "materialized_views",
            "partitions",
            "settings",
            "tables",
        ]),
        _ => None,
    }
}

/// The rows of the system table `name`. `None` if it is not in a system database.
pub fn system_table(
    context: &StatementContext,
    snapshot: &Snapshot,
    name: &TableName,
) -> Result<Option<Values>> {
    // Calls `rows_of` for every table, and starts each row with the table's name.
    let each_table = |rows_of: &dyn Fn(&Table) -> Result<SystemRows>| -> Result<SystemRows> {
        let mut rows = Vec::new();
        for database in snapshot.databases()? {
            for table in snapshot.tables(&database.name)? {
                let mut prefix = vec![text(&table.name.database), text(&table.name.name)];
                if name.database != "sys" {
                    prefix.insert(0, text(CATALOG));
                }
                for row in rows_of(&table)? {
                    rows.push(prefix.iter().cloned().chain(row).collect());
                }
            }
        }
        Ok(rows)
    };
    // A name that ends in # is a BIGINT. Any other column is a STRING.
    let (columns, rows) = match (name.database.as_str(), name.name.as_str()) {
        ("information_schema", "schemata") => {
            ("catalog_name schema_name comment", schemata(snapshot)?)
        }
        ("information_schema", "tables") => (
            "table_catalog table_schema table_name table_type is_insertable_into comment",
            each_table(&tables)?,
        ),
        ("information_schema", "views") => (
            "table_catalog table_schema table_name view_definition default_schema",
            each_table(&views)?,
        ),
        ("information_schema", "columns") => (
            "table_catalog table_schema table_name column_name ordinal_position# column_default \
             is_nullable data_type character_maximum_length# numeric_precision# numeric_scale# \
             is_partition_column comment",
            each_table(&columns)?,
        ),
        ("information_schema", "table_constraints") => (
            "table_catalog table_schema table_name constraint_name constraint_type enforced \
             check_clause definition",
            each_table(&table_constraints)?,
        ),
        ("information_schema", "key_column_usage") => (
            "table_catalog table_schema table_name constraint_name column_name ordinal_position# \
             referenced_table_schema referenced_table_name referenced_column_name",
            each_table(&key_column_usage)?,
        ),
        ("sys", "settings") => ("name value description", settings(context)),
        ("sys", "functions") => ("name kind usage description", functions(context)),
        ("sys", "keywords") => {
            ("keyword", sql::keywords().map(|keyword| vec![text(keyword)]).collect())
        }
        ("sys", "databases") => ("name create_statement", databases(snapshot)?),
        ("sys", "tables") => {
            ("table_schema table_name table_id# layout create_statement", each_table(&definitions)?)
        }
        ("sys", "buckets") => (
            "table_schema table_name bucket# row_count#",
            each_table(&|table| stored::buckets(snapshot, table))?,
        ),
        ("sys", "columns") => (
            "table_schema table_name column_name bytes# encodings nulls# distinct_count# min max",
            each_table(&|table| stored::columns(snapshot, table))?,
        ),
        ("sys", "materialized_views") => (
            "table_schema table_name rewrite_enabled state row_count# bytes#",
            each_table(&|table| materialized_views(snapshot, table))?,
        ),
        ("sys", "hot_keys") => (
            "table_schema table_name column_name value row_count#",
            each_table(&|table| stored::hot_keys(snapshot, table))?,
        ),
        ("sys", "partitions") => (
            "table_schema table_name partition_name partition_spec location row_count# \
             deleted_rows# bytes# runs# buckets# fingerprint",
            each_table(&|table| stored::partitions(context, snapshot, table))?,
        ),
        (database, table) => {
            let missing =
                |known| error!(NotFound, "there is no table {name}").suggesting(table, known);
            return system_tables_in(database).map_or(Ok(None), |known| Err(missing(known)));
        }
    };
    let column = |name: &'static str| {
        name.strip_suffix('#').map_or((name, DataType::String), |n| (n, DataType::BigInt))
    };
    Ok(Some(values_of_rows(&columns.split(' ').map(column).collect::<Vec<_>>(), &rows)))
}

fn schemata(snapshot: &Snapshot) -> Result<SystemRows> {
    let databases = snapshot.databases()?.into_iter();
    Ok(databases
        .map(|database| {
            vec![text(CATALOG), text(database.name), database.comment.as_deref().into()]
        })
        .collect())
}

fn databases(snapshot: &Snapshot) -> Result<SystemRows> {
    let databases = snapshot.databases()?.into_iter();
    Ok(databases
        .map(|database| vec![text(&database.name), text(definition::create_database(&database))])
        .collect())
}

fn tables(table: &Table) -> Result<SystemRows> {
    let kind = match table.kind {
        TableKind::Managed => "BASE TABLE",
        TableKind::Temporary => "LOCAL TEMPORARY",
        TableKind::External { .. } => "EXTERNAL TABLE",
        TableKind::View { .. } => "VIEW",
        TableKind::MaterializedView(_) | TableKind::Dimension { .. } => "MATERIALIZED VIEW",
    };
    let is_insertable = matches!(table.kind, TableKind::Managed | TableKind::Temporary);
    Ok(vec![vec![text(kind), yes_or_no(is_insertable), table.comment.as_deref().into()]])
}

fn definitions(table: &Table) -> Result<SystemRows> {
    let layout =
        Some(definition::layout_clauses(table).join(" ")).filter(|layout| !layout.is_empty());
    Ok(vec![vec![
        number(table.id.0 & i64::MAX as u64),
        layout.as_deref().into(),
        text(definition::create_statement(table)),
    ]])
}

fn views(table: &Table) -> Result<SystemRows> {
    let Some((sql, database)) = table.query() else { return Ok(Vec::new()) };
    Ok(vec![vec![text(sql), text(database)]])
}

fn columns(table: &Table) -> Result<SystemRows> {
    let table = table.declared();
    let row = |(index, column): (usize, &TableColumn)| {
        // The length of a string, and the precision and scale of a decimal.
        let sizes: [Option<i64>; 3] = match column.data_type {
            DataType::Varchar(length) | DataType::Char(length) => [Some(length.into()), None, None],
            DataType::Decimal { precision, scale } => {
                [None, Some(precision.into()), Some(scale.into())]
            }
            _ => [None; 3],
        };
        let mut row = vec![
            text(&column.name),
            number(index as u64 + 1),
            column.default.as_ref().map(|default| default.sql.as_str()).into(),
        ];
        row.extend([yes_or_no(!column.not_null), text(definition::type_name(&column.data_type))]);
        row.extend(sizes.map(Scalar::from));
        row.extend([yes_or_no(index >= table.columns.len()), column.comment.as_deref().into()]);
        row
    };
    Ok(table.all_columns().enumerate().map(row).collect())
}

fn settings(context: &StatementContext) -> SystemRows {
    let value = |key| context.settings().get(key, &context.memory).as_deref().into();
    context
        .settings()
        .keys()
        .into_iter()
        .map(|(key, purpose)| vec![text(key), value(key), purpose.into()])
        .collect()
}

fn functions(context: &StatementContext) -> SystemRows {
    let mut rows = Vec::new();
    for function in expr::functions() {
        let kind = format!("{:?}", function.kind).to_lowercase();
        rows.extend(
            function
                .names
                .iter()
                .map(|name| [name, &kind[..], function.usage, function.summary].map(text).into()),
        );
    }
    let user_functions = context.call.user_functions.iter();
    rows.extend(user_functions.map(|function| {
        [&function.name, "scalar", &usage(function), USER_DEFINED].map(text).into()
    }));
    rows.sort();
    rows
}

/// A user's function as it is called: `name(int, string)`.
pub fn usage(function: &UserFunction) -> String {
    format!(
        "{}({})",
        function.name,
        function.parameters.iter().map(DataType::to_string).collect::<Vec<_>>().join(", ")
    )
}

//! Turns a definition in the catalog back into the SQL that recreates it exactly.

use crate::base::dialect::{Dialect, EMULATE};
use crate::base::settings::Emulation;
use crate::catalog::{
    Constraint, ConstraintKind, DEFAULT_DATABASE, DatabaseDefinition, MaterializedView, Table,
    TableColumn, TableKind,
};
use crate::expr::{Expr, coercion};
use crate::sql::{
    self, CreateMaterializedView, ExpressionKind, FileFormat, Properties, TableName, quote_string,
};
use crate::types::DataType;
use crate::types::format::{self, backticked};

/// What `ROW FORMAT DELIMITED` can say, in the order that it must be said.
const DELIMITED_CLAUSES: [(&str, &str); 6] = [
    ("field.delim", "FIELDS TERMINATED BY"),
    ("escape.delim", "ESCAPED BY"),
    ("collection.delim", "COLLECTION ITEMS TERMINATED BY"),
    ("mapkey.delim", "MAP KEYS TERMINATED BY"),
    ("line.delim", "LINES TERMINATED BY"),
    ("serialization.null.format", "NULL DEFINED AS"),
];

const TEXT_SERDE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

/// What SHOW CREATE TABLE prints, laid out as Hive does it.
pub fn create_statement(table: &Table) -> String {
    let table = &*table.declared();
    let clauses = match &table.kind {
        TableKind::Managed | TableKind::Dimension { .. } => table_clauses(table, "TABLE"),
        TableKind::Temporary => table_clauses(table, "TEMPORARY TABLE"),
        TableKind::External { .. } if table.is_temporary() => {
            table_clauses(table, "TEMPORARY EXTERNAL TABLE")
        }
        TableKind::External { .. } => table_clauses(table, "EXTERNAL TABLE"),
        TableKind::MaterializedView(view) => materialized_view_clauses(table, view),
        TableKind::View { sql, .. } => view_clauses(table, sql),
    };
    clauses.join("\n")
}

fn table_clauses(table: &Table, kind: &str) -> Vec<String> {
    let constraints = table.constraints.iter().map(|it| constraint(table, it));
    let columns = list(table.columns.iter().map(column).chain(constraints));
    let mut clauses = vec![format!("CREATE {kind} {}{columns}", table_name(&table.name))];
    clauses.extend(comment_clause(&table.comment));
    if !table.partition_columns.is_empty() {
        clauses
            .push(format!("PARTITIONED BY {}", list(table.partition_columns.iter().map(column))));
    }
    clauses.extend(layout_clauses(table));
    clauses.extend(format_clauses(&table.file_format));
    if let TableKind::External { location } = &table.kind {
        clauses.push(format!("LOCATION {}", quote_string(location)));
    }
    clauses.extend(table_properties(table));
    clauses
}

fn materialized_view_clauses(table: &Table, view: &MaterializedView) -> Vec<String> {
    let mut clauses = vec![format!("CREATE MATERIALIZED VIEW {}", table_name(&table.name))];
    if !view.rewrite_enabled {
        clauses.push("DISABLE REWRITE".into());
    }
    clauses.extend(comment_clause(&table.comment));
    if !table.partition_columns.is_empty() {
        let names: Vec<_> =
            table.partition_columns.iter().map(|column| backticked(&column.name)).collect();
        clauses.push(format!("PARTITIONED ON ({})", names.join(", ")));
    }
    clauses.extend(layout_clauses(table));
    clauses.extend(format_clauses(&table.file_format));
    clauses.extend(table_properties(table));
    clauses.push(format!("AS {}", view.sql.trim()));
    clauses
}

fn view_clauses(view: &Table, query: &str) -> Vec<String> {
    let mut heading = format!("CREATE VIEW {}", table_name(&view.name));
    // The query names its own columns, so they are listed only to carry their comments.
    if view.columns.iter().any(|column| column.comment.is_some()) {
        heading +=
            &list(view.columns.iter().map(|column| backticked(&column.name) + &comment_on(column)));
    }
    let mut clauses = vec![heading];
    clauses.extend(comment_clause(&view.comment));
    clauses.extend(table_properties(view));
    clauses.push(format!("AS {}", query.trim()));
    clauses
}

fn comment_clause(comment: &Option<String>) -> Option<String> {
    comment.as_ref().map(|comment| format!("COMMENT {}", quote_string(comment)))
}

/// TBLPROPERTIES, which also records the dialect of the defaults and checks if they depend on it.
fn table_properties(table: &Table) -> Option<String> {
    let mut properties = table.properties.clone();
    let of_check = |constraint: &Constraint| match constraint.kind {
        ConstraintKind::Check { emulation, .. } if emulation != Emulation::Off => Some(emulation),
        _ => None,
    };
    let of_checks = || table.enforced_constraints().find_map(of_check);
    if let Some(emulation) = table.all_columns().find_map(emulation_needed).or_else(of_checks) {
        properties.insert(EMULATE.into(), emulation.name().into());
    }
    properties_clause("TBLPROPERTIES", &properties)
}

/// The `emulate` that a column's default was written under, unless the default is sure to mean the
/// same without it.
fn emulation_needed(column: &TableColumn) -> Option<Emulation> {
    let default = column.default.as_ref().filter(|default| default.emulation != Emulation::Off)?;
    let is_plain = match sql::parse_expression(&default.sql).ok()?.kind {
        ExpressionKind::Literal(value, data_type) => {
            let stored = coercion::implicit_cast(
                Expr::literal(value, data_type),
                &column.data_type,
                Dialect::default(),
            );
            stored.and_then(|stored| stored.evaluate_constant()).is_ok()
        }
        ExpressionKind::TypedString(_, data_type) => data_type == column.data_type,
        _ => false,
    };
    (!is_plain).then_some(default.emulation)
}

pub fn create_database(database: &DatabaseDefinition) -> String {
    let mut clauses = vec![format!("CREATE DATABASE IF NOT EXISTS {}", backticked(&database.name))];
    clauses.extend(comment_clause(&database.comment));
    clauses.extend(properties_clause("WITH DBPROPERTIES", &database.properties));
    clauses.join("\n")
}

pub fn table_name(name: &TableName) -> String {
    match name.database.as_str() {
        DEFAULT_DATABASE => backticked(&name.name),
        database => format!("{}.{}", backticked(database), backticked(&name.name)),
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("(\n  {})", items.collect::<Vec<_>>().join(",\n  "))
}

fn column(column: &TableColumn) -> String {
    let not_null = if column.not_null { " NOT NULL" } else { "" };
    let default =
        column.default.as_ref().map(|value| format!(" DEFAULT {}", value.sql)).unwrap_or_default();
    format!(
        "{} {}{not_null}{default}{}",
        backticked(&column.name),
        type_name(&column.data_type),
        comment_on(column)
    )
}

/// As it stands in CREATE TABLE, or after ALTER TABLE's ADD.
pub fn constraint(table: &Table, constraint: &Constraint) -> String {
    let names = |names: &[String]| {
        let quoted: Vec<_> = names.iter().map(|name| backticked(name)).collect();
        format!("({})", quoted.join(", "))
    };
    let columns = names(&table.column_names(&constraint.columns));
    let body = match &constraint.kind {
        ConstraintKind::PrimaryKey | ConstraintKind::Unique => columns,
        ConstraintKind::Check { sql, .. } => format!("({sql})"),
        ConstraintKind::ForeignKey(reference) => {
            let TableName { database, name } = &reference.parent;
            let is_default =
                table.name.database == DEFAULT_DATABASE && database == DEFAULT_DATABASE;
            let database = if is_default { String::new() } else { backticked(database) + "." };
            let listed = if reference.columns.is_empty() {
                String::new()
            } else {
                names(&reference.columns)
            };
            format!("{columns} REFERENCES {database}{}{listed}", backticked(name))
        }
    };
    let state = if constraint.is_enforced { "" } else { " DISABLE NOVALIDATE" };
    format!("CONSTRAINT {} {} {body}{state}", backticked(&constraint.name), constraint.keyword())
}

fn comment_on(column: &TableColumn) -> String {
    comment_clause(&column.comment).map(|clause| format!(" {clause}")).unwrap_or_default()
}

/// Unlike the type's own spelling, this quotes the names of fields where they need it.
pub fn type_name(data_type: &DataType) -> String {
    format::type_sql(data_type, crate::sql::quote_name)
}

/// The clauses for bucketing, sorting and skew. A materialized view has other words for them.
pub fn layout_clauses(table: &Table) -> Vec<String> {
    let name = |id: &u32| {
        table.column_by_id(*id).map(|column| backticked(&column.name)).unwrap_or_default()
    };
    let names = |ids: &[u32]| ids.iter().map(name).collect::<Vec<_>>().join(", ");
    let (bucketed, sorted, implied_count) = match table.materialized() {
        Some(_) => ("DISTRIBUTED ON", "SORTED ON", Some(CreateMaterializedView::BUCKETS)),
        None => ("CLUSTERED BY", "SORTED BY", None),
    };
    let mut clauses = Vec::new();
    let bucketing = table.layout.bucketing.as_ref();
    if let Some(bucketing) = bucketing {
        clauses.push(format!("{bucketed} ({})", names(&bucketing.columns)));
    }
    if !table.layout.sorted_by.is_empty() {
        let keys = table
            .layout
            .sorted_by
            .iter()
            .map(|key| name(&key.column) + if key.descending { " DESC" } else { " ASC" });
        clauses.push(format!("{sorted} ({})", keys.collect::<Vec<_>>().join(", ")));
    }
    let count =
        bucketing.map(|bucketing| bucketing.count).filter(|count| Some(*count) != implied_count);
    clauses.extend(count.map(|count| format!("INTO {count} BUCKETS")));
    if let Some(skew) = &table.skew {
        let tuples = skew.values.iter().map(|values| {
            let columns = skew.columns.iter().filter_map(|id| table.column_by_id(*id));
            let literals = values
                .iter()
                .zip(columns)
                .map(|(value, column)| format::literal(value, &column.data_type));
            format!("({})", literals.collect::<Vec<_>>().join(", "))
        });
        clauses.push(format!(
            "SKEWED BY ({}) ON ({})",
            names(&skew.columns),
            tuples.collect::<Vec<_>>().join(", ")
        ));
    }
    clauses
}

fn format_clauses(format: &FileFormat) -> Vec<String> {
    if let Some(handler) = format.storage_handler() {
        let stored_by = format!("STORED BY {}", quote_string(handler));
        let properties = properties_clause("WITH SERDEPROPERTIES", &format.properties);
        return [stored_by].into_iter().chain(properties).chain(stored_as_clause(format)).collect();
    }
    let delimited = DELIMITED_CLAUSES.iter().filter_map(|(key, clause)| {
        format.properties.get(*key).map(|value| format!("  {clause} {}", quote_string(value)))
    });
    let mut clauses: Vec<_> = delimited.collect();
    // ROW FORMAT DELIMITED cannot say everything: ESCAPED BY, for one, must follow FIELDS
    // TERMINATED BY. The SERDE form can.
    let escapes_alone = format.properties.contains_key("escape.delim")
        && !format.properties.contains_key("field.delim");
    if format.serde.is_some() || clauses.len() < format.properties.len() || escapes_alone {
        clauses = vec![format!(
            "ROW FORMAT SERDE {}",
            quote_string(format.serde.as_deref().unwrap_or(TEXT_SERDE))
        )];
        clauses.extend(properties_clause("WITH SERDEPROPERTIES", &format.properties));
    } else if !clauses.is_empty() {
        clauses.insert(0, "ROW FORMAT DELIMITED".into());
    }
    clauses.extend(stored_as_clause(format));
    clauses
}

fn stored_as_clause(format: &FileFormat) -> Option<String> {
    match format.unknown_input_format().map(quote_string) {
        // No output format is kept, and the syntax needs one.
        Some(class) => Some(format!("STORED AS INPUTFORMAT {class} OUTPUTFORMAT {class}")),
        None => format.stored_as.as_ref().map(|name| format!("STORED AS {}", name.to_uppercase())),
    }
}

pub fn properties_clause(keyword: &str, properties: &Properties) -> Option<String> {
    let pairs = properties
        .iter()
        .map(|(key, value)| format!("{}={}", quote_string(key), quote_string(value)));
    (!properties.is_empty()).then(|| format!("{keyword} {}", list(pairs)))
}

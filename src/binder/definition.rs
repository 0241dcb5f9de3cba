//! A table's definition as SQL, which recreates it exactly.

use crate::base::dialect::{Dialect, EMULATE};
use crate::base::settings::Emulation;
use crate::catalog::{DEFAULT_DATABASE, DatabaseDefinition, Table, TableColumn, TableKind};
use crate::expr::{Expr, coercion};
use crate::sql::{
    self, CreateMaterializedView, FileFormat, Form, Properties, TableName, quote_string,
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
    let (name, table) = (table_name(&table.name), &*table.declared());
    let comment = table.comment.iter().map(|comment| format!("COMMENT {}", quote_string(comment)));
    let mut properties = table.properties.clone();
    if let Some(emulation) = table.all_columns().find_map(emulation_needed) {
        properties.insert(EMULATE.into(), emulation.name().into());
    }
    let properties = properties_clause("TBLPROPERTIES", &properties);
    let kind = match &table.kind {
        TableKind::Managed | TableKind::Dimension { .. } => "",
        TableKind::Temporary => "TEMPORARY ",
        TableKind::External { .. } => "EXTERNAL ",
        TableKind::MaterializedView(view) => {
            let mut clauses = vec![format!("CREATE MATERIALIZED VIEW {name}")];
            clauses.extend((!view.rewrite_enabled).then(|| "DISABLE REWRITE".into()));
            clauses.extend(comment);
            let partitioned: Vec<_> =
                table.partition_columns.iter().map(|column| backticked(&column.name)).collect();
            clauses.extend(
                (!partitioned.is_empty())
                    .then(|| format!("PARTITIONED ON ({})", partitioned.join(", "))),
            );
            clauses.extend(
                layout_clauses(table).into_iter().chain(format_clauses(&table.file_format)),
            );
            clauses.extend(properties.into_iter().chain([format!("AS {}", view.sql.trim())]));
            return clauses.join("\n");
        }
        TableKind::View { sql, .. } => {
            let columns = list(
                table.columns.iter().map(|column| backticked(&column.name) + &comment_on(column)),
            );
            // The query names its own columns, so they are listed only to carry their comments.
            let columns = if table.columns.iter().any(|column| column.comment.is_some()) {
                &columns
            } else {
                ""
            };
            let clauses = [format!("CREATE VIEW {name}{columns}")]
                .into_iter()
                .chain(comment)
                .chain(properties);
            return clauses.chain([format!("AS {}", sql.trim())]).collect::<Vec<_>>().join("\n");
        }
    };
    let mut clauses =
        vec![format!("CREATE {kind}TABLE {name}{}", list(table.columns.iter().map(column)))];
    clauses.extend(comment);
    if !table.partition_columns.is_empty() {
        clauses
            .push(format!("PARTITIONED BY {}", list(table.partition_columns.iter().map(column))));
    }
    clauses.extend(layout_clauses(table));
    clauses.extend(format_clauses(&table.file_format));
    if let TableKind::External { location } = &table.kind {
        clauses.push(format!("LOCATION {}", quote_string(location)));
    }
    clauses.extend(properties);
    clauses.join("\n")
}

/// The `emulate` that a column's default was written under, unless the default is sure to mean the
/// same without it.
fn emulation_needed(column: &TableColumn) -> Option<Emulation> {
    let default = column.default.as_ref().filter(|default| default.emulation != Emulation::Off)?;
    let is_plain = match sql::parse_expression(&default.sql).ok()?.kind {
        Form::Literal(value, data_type) => {
            let stored = coercion::implicit_cast(
                Expr::literal(value, data_type),
                &column.data_type,
                Dialect::default(),
            );
            stored.and_then(|stored| stored.evaluate_constant()).is_ok()
        }
        Form::TypedString(_, data_type) => data_type == column.data_type,
        _ => false,
    };
    (!is_plain).then_some(default.emulation)
}

pub fn create_database(database: &DatabaseDefinition) -> String {
    let comment =
        database.comment.iter().map(|comment| format!("COMMENT {}", quote_string(comment)));
    let clauses = [format!("CREATE DATABASE IF NOT EXISTS {}", backticked(&database.name))]
        .into_iter()
        .chain(comment);
    clauses
        .chain(properties_clause("WITH DBPROPERTIES", &database.properties))
        .collect::<Vec<_>>()
        .join("\n")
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

fn comment_on(column: &TableColumn) -> String {
    column
        .comment
        .as_ref()
        .map(|comment| format!(" COMMENT {}", quote_string(comment)))
        .unwrap_or_default()
}

/// Unlike the type's own spelling, this quotes the names of fields where they need it.
pub fn type_name(data_type: &DataType) -> String {
    format::type_sql(data_type, crate::sql::quote_name)
}

pub fn layout_clauses(table: &Table) -> Vec<String> {
    let name = |id: &u32| {
        table.column_by_id(*id).map(|column| backticked(&column.name)).unwrap_or_default()
    };
    let names = |ids: &[u32]| ids.iter().map(name).collect::<Vec<_>>().join(", ");
    let (bucketed, sorted, implied_count) = match table.materialized() {
        Some(_) => ("DISTRIBUTED ON", "SORTED ON", Some(CreateMaterializedView::BUCKETS)),
        None => ("CLUSTERED BY", "SORTED BY", None),
    };
    let (mut clauses, bucketing) = (Vec::new(), table.layout.bucketing.as_ref());
    clauses
        .extend(bucketing.map(|bucketing| format!("{bucketed} ({})", names(&bucketing.columns))));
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
    let delimited = DELIMITED_CLAUSES.iter().filter_map(|(key, clause)| {
        format.properties.get(*key).map(|value| format!("  {clause} {}", quote_string(value)))
    });
    let mut clauses: Vec<_> = delimited.collect();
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
    clauses
        .extend(format.stored_as.iter().map(|name| format!("STORED AS {}", name.to_uppercase())));
    clauses
}

pub fn properties_clause(keyword: &str, properties: &Properties) -> Option<String> {
    let pairs = properties
        .iter()
        .map(|(key, value)| format!("{}={}", quote_string(key), quote_string(value)));
    (!properties.is_empty()).then(|| format!("{keyword} {}", list(pairs)))
}

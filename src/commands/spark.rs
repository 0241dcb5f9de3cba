//! Writes the SQL that registers an exported table with Spark.

use std::path::Path;

use crate::binder::definition::table_name;
use crate::catalog::Table;
use crate::files::spark_type;
use crate::sql::quote_string;
use crate::types::DataType;
use crate::types::format::backticked;

/// `USING parquet` is what makes Spark trust the buckets; under `STORED AS` it would shuffle.
pub(super) fn register_statements(table: &Table, folder: &Path) -> String {
    let name = table_name(&table.name);
    let columns: Vec<_> = table
        .all_columns()
        .map(|column| {
            format!("{} {}", backticked(&column.name), spark_type_name(&column.data_type))
        })
        .collect();
    let names = |ids: Vec<u32>| {
        ids.iter()
            .filter_map(|id| table.column_by_id(*id))
            .map(|column| backticked(&column.name))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut clauses = vec![
        format!("CREATE TABLE {name} (\n  {})", columns.join(",\n  ")),
        "USING parquet".into(),
    ];
    if !table.partition_columns.is_empty() {
        clauses.push(format!(
            "PARTITIONED BY ({})",
            names(table.partition_columns.iter().map(|column| column.id).collect())
        ));
    }
    if let Some(bucketing) = &table.layout.bucketing {
        let sorted = names(table.layout.sorted_by.iter().map(|key| key.column).collect());
        let sorted = if sorted.is_empty() { sorted } else { format!(" SORTED BY ({sorted})") };
        clauses.push(format!(
            "CLUSTERED BY ({}){sorted} INTO {} BUCKETS",
            names(bucketing.columns.clone()),
            bucketing.count
        ));
    }
    clauses.push(format!("LOCATION {};", quote_string(&folder.to_string_lossy())));
    if !table.partition_columns.is_empty() {
        clauses.push(format!("MSCK REPAIR TABLE {name};"));
    }
    clauses.join("\n") + "\n\n"
}

fn spark_type_name(data_type: &DataType) -> String {
    match data_type {
        // Spark would shift a plain TIMESTAMP into its session's time zone.
        DataType::Timestamp => "timestamp_ntz".into(),
        DataType::Array(element) => format!("array<{}>", spark_type_name(element)),
        DataType::Map(key, value) => {
            format!("map<{},{}>", spark_type_name(key), spark_type_name(value))
        }
        DataType::Struct(fields) => {
            let fields = fields.iter().map(|field| {
                format!("{}:{}", backticked(&field.name), spark_type_name(&field.data_type))
            });
            format!("struct<{}>", fields.collect::<Vec<_>>().join(","))
        }
        plain => spark_type(plain).to_string(),
    }
}

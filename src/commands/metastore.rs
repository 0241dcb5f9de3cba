//! A table as Hive's metastore would print it, for `DESCRIBE EXTENDED` and `SHOW TABLE EXTENDED`.
//! Clients parse these texts. skep keeps no owners and no times, so those are only placeholders.

use std::sync::Arc;

use crate::catalog::{Layout, Partition, Table, TableColumn, TableKind};
use crate::sql::{FileFormat, Properties};
use crate::types::{DataType, format};

/// For each name after `STORED AS`: its SerDe, its input format and its output format.
const CLASSES: [(&str, [&str; 3]); 6] = [
    (
        "orc",
        [
            "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
            "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
            "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
        ],
    ),
    (
        "parquet",
        [
            "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
            "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
            "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
        ],
    ),
    (
        "avro",
        [
            "org.apache.hadoop.hive.serde2.avro.AvroSerDe",
            "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat",
            "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",
        ],
    ),
    (
        "rcfile",
        [
            "org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe",
            "org.apache.hadoop.hive.ql.io.RCFileInputFormat",
            "org.apache.hadoop.hive.ql.io.RCFileOutputFormat",
        ],
    ),
    (
        "sequencefile",
        [
            TEXT_CLASSES[0],
            "org.apache.hadoop.mapred.SequenceFileInputFormat",
            "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
        ],
    ),
    ("jsonfile", ["org.apache.hadoop.hive.serde2.JsonSerDe", TEXT_CLASSES[1], TEXT_CLASSES[2]]),
];

const TEXT_CLASSES: [&str; 3] = [
    "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
    "org.apache.hadoop.mapred.TextInputFormat",
    "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
];

/// The Java classes with which Hive would read and write a table.
pub struct Classes<'a> {
    pub serde: &'a str,
    pub input: &'a str,
    pub output: &'a str,
}

impl<'a> Classes<'a> {
    pub fn of(format: &'a FileFormat) -> Self {
        let known = CLASSES.iter().find(|(name, _)| Some(*name) == format.stored_as.as_deref());
        let [serde, input, output] = known.map_or(TEXT_CLASSES, |(_, classes)| *classes);
        Self {
            serde: format.serde.as_deref().unwrap_or(serde),
            input: format.unknown_input_format().unwrap_or(input),
            output,
        }
    }
}

/// A table, or one partition of it.
pub struct Subject<'a> {
    pub table: &'a Table,
    /// The partition that the statement names.
    pub partition: Option<&'a Partition>,
    /// Those that sizes are summed over.
    pub partitions: &'a [Arc<Partition>],
}

impl Subject<'_> {
    pub fn owner(&self) -> &str {
        self.table.properties.get("owner").map_or("skep", String::as_str)
    }

    /// Rows in the database file have no folder, and get a name that no file system takes for one.
    pub fn location(&self) -> Option<String> {
        let name = &self.table.name;
        let folder = match &self.table.kind {
            TableKind::View { .. } => return None,
            TableKind::External { location } => location.clone(),
            _ => format!("skep:/{}/{}", name.database, name.name),
        };
        let Some(partition) = self.partition else { return Some(folder) };
        let levels = self.table.partition_columns.iter().zip(self.partition_values());
        let levels = levels.map(|(column, value)| {
            format!("/{}={}", column.name, format::escape_path_name(&value))
        });
        Some(partition.location.clone().unwrap_or_else(|| folder + &levels.collect::<String>()))
    }

    pub fn partition_values(&self) -> Vec<String> {
        let key = self.partition.into_iter().flat_map(|partition| &partition.key);
        let values = key.zip(&self.table.partition_columns);
        values.map(|(value, column)| format::scalar_text(value, &column.data_type)).collect()
    }

    pub fn layout(&self) -> &Layout {
        self.partition.map_or(&self.table.layout, |partition| &partition.layout)
    }

    pub fn bucket_count(&self) -> i64 {
        self.layout().bucketing.as_ref().map_or(-1, |bucketing| bucketing.count.into())
    }

    pub fn column_name(&self, id: &u32) -> String {
        self.table.column_by_id(*id).map(|column| column.name.clone()).unwrap_or_default()
    }

    pub fn bucket_columns(&self) -> String {
        let ids = self.layout().bucketing.iter().flat_map(|bucketing| &bucketing.columns);
        bracketed(ids.map(|id| self.column_name(id)))
    }

    pub fn sort_columns(&self) -> String {
        bracketed(self.layout().sorted_by.iter().map(|key| {
            let name = self.column_name(&key.column);
            format!("Order(col:{name}, order:{})", u8::from(!key.descending))
        }))
    }

    /// Its properties and its statistics.
    pub fn parameters(&self) -> Properties {
        let table = self.table;
        let mut parameters = Properties::new();
        if self.partition.is_none() {
            parameters = properties(table);
            if !table.partition_columns.is_empty() {
                parameters.insert("numPartitions".into(), self.partitions.len().to_string());
            }
        }
        if table.is_stored() {
            let rows: u64 = self.partitions.iter().map(|partition| partition.rows()).sum();
            let sizes = self.file_sizes();
            parameters.insert("numRows".into(), rows.to_string());
            parameters.insert("numFiles".into(), sizes.len().to_string());
            parameters.insert("totalSize".into(), sizes.iter().sum::<u64>().to_string());
        }
        parameters
    }

    /// A run counts as a file.
    fn file_sizes(&self) -> Vec<u64> {
        let runs = self.partitions.iter().flat_map(|partition| &partition.runs);
        runs.map(|run| run.bytes).collect()
    }

    /// The label and the text of the last row of `DESCRIBE EXTENDED`.
    pub fn as_thrift_text(&self) -> (&'static str, String) {
        let name = &self.table.name;
        let storage = self.storage_descriptor();
        let parameters = braced(&self.parameters());
        if self.partition.is_some() {
            let values = bracketed(self.partition_values());
            let text = format!(
                "Partition(values:{values}, dbName:{}, tableName:{}, createTime:0, \
                 lastAccessTime:0, sd:{storage}, parameters:{parameters})",
                name.database, name.name
            );
            return ("Detailed Partition Information", text);
        }
        let query = self.table.query().map_or("null", |(sql, _)| sql);
        let text = format!(
            "Table(tableName:{}, dbName:{}, owner:{}, createTime:0, lastAccessTime:0, \
             retention:0, sd:{storage}, partitionKeys:{}, parameters:{parameters}, \
             viewOriginalText:{query}, viewExpandedText:{query}, tableType:{}, rewriteEnabled:{})",
            name.name,
            name.database,
            self.owner(),
            field_schemas(&self.table.partition_columns),
            table_type(self.table),
            self.table.materialized().is_some_and(|view| view.rewrite_enabled),
        );
        ("Detailed Table Information", text)
    }

    fn storage_descriptor(&self) -> String {
        let format = &self.table.file_format;
        let Classes { serde, input, output } = Classes::of(format);
        format!(
            "StorageDescriptor(cols:{}, location:{}, inputFormat:{input}, outputFormat:{output}, \
             compressed:false, numBuckets:{}, serdeInfo:SerDeInfo(name:null, \
             serializationLib:{serde}, parameters:{}), bucketCols:{}, sortCols:{}, \
             parameters:{{}}, storedAsSubDirectories:false)",
            field_schemas(&self.table.columns),
            self.location().as_deref().unwrap_or("null"),
            self.bucket_count(),
            braced(&format.properties),
            self.bucket_columns(),
            self.sort_columns(),
        )
    }

    /// Its lines in `SHOW TABLE EXTENDED`.
    pub fn status_lines(&self) -> Vec<String> {
        let table = self.table;
        let classes = Classes::of(&table.file_format);
        let is_partitioned = !table.partition_columns.is_empty();
        let partition_columns = match is_partitioned {
            true => thrift_struct("partition_columns", &table.partition_columns),
            false => String::new(),
        };
        let mut lines = vec![
            format!("tableName:{}", table.name.name),
            format!("owner:{}", self.owner()),
            format!("location:{}", self.location().as_deref().unwrap_or("null")),
            format!("inputformat:{}", classes.input),
            format!("outputformat:{}", classes.output),
            format!("columns:{}", thrift_struct("columns", &table.columns)),
            format!("partitioned:{is_partitioned}"),
            format!("partitionColumns:{partition_columns}"),
        ];
        if !table.is_view() {
            let sizes = self.file_sizes();
            let figures = [
                ("totalNumberFiles", sizes.len() as u64),
                ("totalFileSize", sizes.iter().sum()),
                ("maxFileSize", sizes.iter().copied().max().unwrap_or(0)),
                ("minFileSize", sizes.iter().copied().min().unwrap_or(0)),
            ];
            // An external table's files are not listed for this.
            lines.extend(figures.map(|(label, figure)| match table.is_stored() {
                true => format!("{label}:{figure}"),
                false => format!("{label}:unknown"),
            }));
            lines.extend(["lastAccessTime:0".into(), "lastUpdateTime:0".into()]);
        }
        lines.push(String::new());
        lines
    }
}

/// The table's properties. To Hive, its comment is one of them.
pub fn properties(table: &Table) -> Properties {
    let mut properties = table.properties.clone();
    if let Some(comment) = &table.comment {
        properties.insert("comment".into(), comment.clone());
    }
    properties
}

/// Hive's name for the table's kind.
pub fn table_type(table: &Table) -> &'static str {
    match table.kind {
        TableKind::Managed => "MANAGED_TABLE",
        TableKind::Temporary => "TEMPORARY_TABLE",
        TableKind::External { .. } => "EXTERNAL_TABLE",
        TableKind::View { .. } => "VIRTUAL_VIEW",
        TableKind::MaterializedView(_) | TableKind::Dimension { .. } => "MATERIALIZED_VIEW",
    }
}

/// A list as Java prints it.
pub fn bracketed(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(", "))
}

/// A map as Java prints it.
pub fn braced(properties: &Properties) -> String {
    let pairs: Vec<_> = properties.iter().map(|(key, value)| format!("{key}={value}")).collect();
    format!("{{{}}}", pairs.join(", "))
}

fn field_schemas(columns: &[TableColumn]) -> String {
    bracketed(columns.iter().map(|TableColumn { name, data_type, comment, .. }| {
        let comment = comment.as_deref().unwrap_or("null");
        format!("FieldSchema(name:{name}, type:{data_type}, comment:{comment})")
    }))
}

fn thrift_struct(name: &str, columns: &[TableColumn]) -> String {
    let field =
        |column: &TableColumn| format!(" {} {}", thrift_type(&column.data_type), column.name);
    format!("struct {name} {{{}}}", columns.iter().map(field).collect::<Vec<_>>().join(","))
}

fn thrift_type(data_type: &DataType) -> String {
    match data_type {
        DataType::Boolean => "bool".into(),
        DataType::TinyInt => "byte".into(),
        DataType::SmallInt => "i16".into(),
        DataType::Int => "i32".into(),
        DataType::BigInt => "i64".into(),
        DataType::Array(item) => format!("list<{}>", thrift_type(item)),
        DataType::Map(key, value) => format!("map<{},{}>", thrift_type(key), thrift_type(value)),
        DataType::Struct(fields) => {
            let fields =
                fields.iter().map(|it| format!("{}:{}", it.name, thrift_type(&it.data_type)));
            format!("struct<{}>", fields.collect::<Vec<_>>().join(","))
        }
        _ => data_type.to_string(),
    }
}

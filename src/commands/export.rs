//! EXPORT TABLE and EXPORT DATABASE.
//!
//! ```text
//! schema.sql          the definitions, for skep
//! register.sql        the same tables, for Spark
//! _rows               each table's folder and its row count, which an import checks
//! DATABASE/TABLE/     Parquet: a folder per partition, and a sorted file per bucket
//! ```
//! An export sees one snapshot and appears whole or not at all.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::error::{Result, bail, error};
use crate::binder::definition::{create_database, create_statement, properties_clause, table_name};
use crate::catalog::{
    DEFAULT_DATABASE, MaterializedView, Partition, Snapshot, Table, TableColumn, TableKind,
};
use crate::files::{FileTarget, Replace, StagedFolder, local_path, spark_type};
use crate::plan::{Export, Operator};
use crate::sql::{self, Statement, TableName, quote_string};
use crate::statement::StatementContext;
use crate::transaction::{Transactor, atomically};
use crate::types::format::{DEFAULT_PARTITION, backticked, literal};
use crate::types::{DataType, Scalar};
use crate::views;

/// An export under way.
struct Exporting {
    folder: StagedFolder,
    schema: String,
    register: String,
    row_counts: String,
}

pub fn export_table(
    transactor: &mut Transactor,
    context: &StatementContext,
    name: &sql::ObjectName,
    spec: &sql::PartitionSpec,
    path: &str,
) -> Result<()> {
    let mut export = Exporting::new(context, path)?;
    atomically(transactor, &context.request, |transactor| {
        let snapshot = transactor.snapshot()?;
        let table = context.table(&snapshot, name)?;
        let declared = table.declared();
        // An export has only the partition columns that a view was declared with.
        context.bind(&snapshot, |binder| binder.partition_values(&declared, spec))?;
        let chosen = (!spec.is_empty())
            .then(|| context.bind(&snapshot, |binder| binder.partitions_in(&table, spec)))
            .transpose()?;
        if chosen.as_ref().is_some_and(Vec::is_empty) {
            bail!(NotFound, "{name} has no such partition");
        }
        export.add_database(&snapshot, &table.name.database)?;
        // Whatever held the rows, the export holds them now.
        let stored = Table { kind: TableKind::Managed, ..declared.into_owned() };
        export_rows(transactor, context, &stored, chosen, &mut export)
    })?;
    export.publish(context)
}

pub fn export_database(
    transactor: &mut Transactor,
    context: &StatementContext,
    name: Option<&sql::Name>,
    path: &str,
) -> Result<()> {
    let mut export = Exporting::new(context, path)?;
    atomically(transactor, &context.request, |transactor| {
        let (snapshot, mut tables) = (transactor.snapshot()?, Vec::new());
        for database in name.map_or_else(
            || snapshot.databases(),
            |name| Ok(vec![context.database(&snapshot, name)?]),
        )? {
            export.add_database(&snapshot, &database.name)?;
            tables.extend(snapshot.tables(&database.name)?);
        }
        tables.sort_by_key(|table| (table.query().is_some(), table.id));
        for table in tables {
            match &table.kind {
                TableKind::Managed | TableKind::Dimension { .. } => {
                    export_rows(transactor, context, &table, None, &mut export)?
                }
                TableKind::Temporary if snapshot.stored_only().table(&table.name)?.is_some() => {
                    let error =
                        error!(Invalid, "the temporary table {} hides a stored one", table.name);
                    return Err(error.with_hint("drop it, or export from another connection"));
                }
                TableKind::Temporary => {
                    context.warn(format!("{} is temporary, and was not exported", table.name))
                }
                TableKind::External { .. } => {
                    export.add_table(&table, &snapshot.partitions(&table)?)
                }
                TableKind::View { database, .. }
                | TableKind::MaterializedView(MaterializedView { database, .. }) => {
                    let definition = create_statement(&table).replacen(
                        &table_name(&table.name),
                        &full_name(&table.name),
                        1,
                    );
                    export.add_to_schema(&format!("USE {};\n{definition}", backticked(database)));
                }
            }
        }
        Ok(())
    })?;
    export.publish(context)
}

fn export_rows(
    transactor: &mut Transactor,
    context: &StatementContext,
    table: &Table,
    chosen: Option<Vec<Arc<Partition>>>,
    export: &mut Exporting,
) -> Result<()> {
    let mut select = format!("SELECT * FROM {}", full_name(&table.name));
    if let Some(partitions) = &chosen {
        let conditions: Vec<_> = partitions
            .iter()
            .map(|partition| key_sql(table, partition, " <=> ", " AND ", "NULL"))
            .collect();
        select = format!("{select} WHERE {}", conditions.join(" OR "));
    }
    let Statement::Data(select) = sql::parse(&select, sql::START)?.statement else {
        bail!(Internal, "{select} is no query")
    };
    let (relative, report) = (folder_of(&table.name), &context.request.report);
    let (folder, rows_before) =
        (export.folder.path().join(&relative), report.rows_changed.load(Relaxed));
    let mut write = |target: &Arc<FileTarget>| {
        // An earlier attempt may have left files.
        drop(std::fs::remove_dir_all(&folder));
        let written = transactor.run(&context.request, |attempt| {
            let plan = context.bind(attempt.snapshot(), |binder| binder.bind_statement(&select))?;
            let operator =
                Operator::Export(Export { target: target.clone(), columns: plan.fields() });
            views::start(context, attempt, plan.then(operator)).map(drop)
        });
        written
            .map(drop)
            .map_err(|error| error.context(format_args!("cannot export {}", table.name)))
    };
    let target = Arc::new(FileTarget::for_table(folder.clone(), table, false)?);
    match write(&target) {
        Err(_) if target.met_nanoseconds() => {
            write(&Arc::new(FileTarget::for_table(folder.clone(), table, true)?))?;
            context.warn(format!(
                "{} has timestamps with nanoseconds; the files keep them, but Spark reads only microseconds",
                table.name
            ));
        }
        written => written?,
    }
    let snapshot = transactor.snapshot()?;
    let stored = snapshot.table(&table.name)?.filter(|stored| stored.star().is_none());
    let all = || stored.map_or(Ok(Vec::new()), |stored| snapshot.partitions(&stored));
    let mut partitions = chosen.map_or_else(all, Ok)?;
    partitions.retain(|partition| partition.rows() == 0 && partition.location.is_none());
    export.add_table(table, &partitions);
    export.register += &register_statements(table, &export.folder.target().join(&relative));
    writeln!(export.row_counts, "{relative}\t{}", report.rows_changed.load(Relaxed) - rows_before)
        .map_err(|e| error!(Internal, "{e}"))
}

impl Exporting {
    fn new(context: &StatementContext, path: &str) -> Result<Self> {
        context.require_file_access()?;
        let folder =
            StagedFolder::new(&local_path(path)?, Replace::AnExport, &context.request.cancel)?;
        Ok(Self {
            folder,
            schema: String::new(),
            register: String::new(),
            row_counts: String::new(),
        })
    }

    /// The semicolon has its own line where a view's text may end in a comment.
    fn add_to_schema(&mut self, statement: &str) {
        let has_comment = statement.lines().last().is_some_and(|line| line.contains("--"));
        self.schema += &format!("{statement}{};\n\n", if has_comment { "\n" } else { "" });
    }

    fn add_database(&mut self, snapshot: &Snapshot, name: &str) -> Result<()> {
        for database in snapshot.databases()?.iter().filter(|database| database.name == name) {
            if name != DEFAULT_DATABASE {
                self.add_to_schema(&create_database(database));
                self.register +=
                    &format!("CREATE DATABASE IF NOT EXISTS {};\n\n", backticked(name));
            } else if let Some(properties) =
                properties_clause("SET DBPROPERTIES", &database.properties)
            {
                self.add_to_schema(&format!("ALTER DATABASE {} {properties}", backticked(name)));
            }
        }
        Ok(())
    }

    /// `partitions` are those that loading the rows will not make.
    fn add_table(&mut self, table: &Table, partitions: &[Arc<Partition>]) {
        self.add_to_schema(&create_statement(table));
        for partition in partitions.iter().filter(|partition| !partition.key.is_empty()) {
            let key = key_sql(table, partition, " = ", ", ", &quote_string(DEFAULT_PARTITION));
            let location = partition
                .location
                .as_ref()
                .map(|path| format!(" LOCATION {}", quote_string(path)))
                .unwrap_or_default();
            self.add_to_schema(&format!(
                "ALTER TABLE {} ADD IF NOT EXISTS PARTITION ({key}){location}",
                table_name(&table.name)
            ));
        }
    }

    fn publish(self, context: &StatementContext) -> Result<()> {
        // Without this, Spark sorts even files that are declared to be sorted.
        let register =
            self.register + "SET spark.sql.legacy.bucketedTableScan.outputOrdering=true;\n";
        let files = [
            ("schema.sql", &self.schema),
            ("register.sql", &register),
            ("_rows", &self.row_counts),
        ];
        files.into_iter().try_for_each(|(name, text)| self.folder.write(name, text))?;
        if let Some(warning) = self.folder.publish()? {
            context.warn(warning);
        }
        Ok(())
    }
}

pub fn full_name(name: &TableName) -> String {
    format!("{}.{}", backticked(&name.database), backticked(&name.name))
}

/// A relative path that no name can make hidden, ambiguous or a way out of the export.
pub fn folder_of(name: &TableName) -> String {
    let safe = |(index, byte): (usize, u8)| match byte.is_ascii_alphanumeric()
        || byte == b'_' && index > 0
    {
        true => char::from(byte).to_string(),
        false => format!("-{byte:02x}"),
    };
    [&name.database, &name.name]
        .map(|part| part.bytes().enumerate().map(safe).collect::<String>())
        .join("/")
}

fn key_sql(
    table: &Table,
    partition: &Partition,
    equals: &str,
    between: &str,
    null: &str,
) -> String {
    let part = |(column, value): (&TableColumn, &Scalar)| {
        let value = if value.is_null() { null.into() } else { literal(value, &column.data_type) };
        format!("{}{equals}{value}", backticked(&column.name))
    };
    table.partition_columns.iter().zip(&partition.key).map(part).collect::<Vec<_>>().join(between)
}

/// `USING parquet` is what makes Spark trust the buckets; under `STORED AS` it would shuffle.
fn register_statements(table: &Table, folder: &Path) -> String {
    let name = table_name(&table.name);
    let columns: Vec<_> = table
        .all_columns()
        .map(|c| format!("{} {}", backticked(&c.name), spark_type_name(&c.data_type)))
        .collect();
    let names = |ids: Vec<u32>| {
        ids.iter()
            .filter_map(|id| table.column_by_id(*id))
            .map(|c| backticked(&c.name))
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
    clauses.extend(
        (!table.partition_columns.is_empty()).then(|| format!("MSCK REPAIR TABLE {name};")),
    );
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

//! EXPORT TABLE, EXPORT DATABASE and IMPORT DATABASE.
//!
//! ```text
//! schema.sql          the definitions, for skep
//! register.sql        the same tables, for Spark
//! _rows               each table's folder and its row count, which an import checks
//! DATABASE/TABLE/     Parquet: a folder per partition, and a sorted file per bucket
//! ```
//! An export sees one snapshot and appears whole or not at all. An import is one transaction.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::definition::{create_database, create_statement, properties_clause, table_name};
use super::scope::DEFAULT_DATABASE;
use super::{Control, Scope, Session, query};
use crate::catalog::{MaterializedView, Partition, Snapshot, Table, TableColumn, TableKind, TableName};
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::files::{FileTarget, Replace, StagedFolder, local_path, spark_type};
use crate::plan::{Export, Operator};
use crate::sql::{self, Statement, quote_string};
use crate::types::format::{DEFAULT_PARTITION, backticked, literal};
use crate::types::{DataType, Scalar};

/// An export under way.
struct Exporting {
    folder: StagedFolder,
    schema: String,
    register: String,
    row_counts: String,
}

impl Session {
    pub(super) fn export_table(
        &mut self,
        scope: &Scope,
        name: &sql::ObjectName,
        spec: &sql::PartitionSpec,
        path: &str,
    ) -> Result<()> {
        let mut export = Exporting::new(scope, path)?;
        self.atomically(scope, |session| {
            let snapshot = session.transactor.snapshot()?;
            let table = scope.table(&snapshot, name)?;
            let declared = table.declared();
            // An export has only the partition columns that a view was declared with.
            scope.bind(&snapshot, |binder| binder.partition_values(&declared, spec))?;
            let chosen = (!spec.is_empty())
                .then(|| scope.bind(&snapshot, |binder| binder.partitions_in(&table, spec)))
                .transpose()?;
            if chosen.as_ref().is_some_and(Vec::is_empty) {
                bail!(NotFound, "{name} has no such partition");
            }
            export.add_database(&snapshot, &table.name.database)?;
            // Whatever held the rows, the export holds them now.
            let stored = Table { kind: TableKind::Managed, ..declared.into_owned() };
            session.export_rows(scope, &stored, chosen, &mut export)
        })?;
        export.publish(scope)
    }

    pub(super) fn export_database(&mut self, scope: &Scope, name: Option<&sql::Name>, path: &str) -> Result<()> {
        let mut export = Exporting::new(scope, path)?;
        self.atomically(scope, |session| {
            let (snapshot, mut tables) = (session.transactor.snapshot()?, Vec::new());
            for database in
                name.map_or_else(|| snapshot.databases(), |name| Ok(vec![scope.database(&snapshot, name)?]))?
            {
                export.add_database(&snapshot, &database.name)?;
                tables.extend(snapshot.tables(&database.name)?);
            }
            tables.sort_by_key(|table| (table.query().is_some(), table.id));
            for table in tables {
                match &table.kind {
                    TableKind::Managed | TableKind::Dimension { .. } => {
                        session.export_rows(scope, &table, None, &mut export)?
                    }
                    TableKind::Temporary if snapshot.stored_only().table(&table.name)?.is_some() => {
                        let error = error!(Invalid, "the temporary table {} hides a stored one", table.name);
                        return Err(error.with_hint("drop it, or export from another connection"));
                    }
                    TableKind::Temporary => scope.warn(format!("{} is temporary, and was not exported", table.name)),
                    TableKind::External { .. } => export.add_table(&table, &snapshot.partitions(&table)?),
                    TableKind::View { database, .. }
                    | TableKind::MaterializedView(MaterializedView { database, .. }) => {
                        let definition =
                            create_statement(&table).replacen(&table_name(&table.name), &full_name(&table.name), 1);
                        export.add_to_schema(&format!("USE {};\n{definition}", backticked(database)));
                    }
                }
            }
            Ok(())
        })?;
        export.publish(scope)
    }

    fn export_rows(
        &mut self,
        scope: &Scope,
        table: &Table,
        chosen: Option<Vec<Arc<Partition>>>,
        export: &mut Exporting,
    ) -> Result<()> {
        let mut select = format!("SELECT * FROM {}", full_name(&table.name));
        if let Some(partitions) = &chosen {
            let conditions: Vec<_> =
                partitions.iter().map(|partition| key_sql(table, partition, " <=> ", " AND ", "NULL")).collect();
            select = format!("{select} WHERE {}", conditions.join(" OR "));
        }
        let Statement::Data(select) = sql::parse(&select, sql::START)?.statement else {
            bail!(Internal, "{select} is no query")
        };
        let (relative, report) = (folder_of(&table.name), &scope.request.report);
        let (folder, rows_before) = (export.folder.path().join(&relative), report.rows_changed.load(Relaxed));
        let mut write = |target: &Arc<FileTarget>| {
            // An earlier attempt may have left files.
            drop(std::fs::remove_dir_all(&folder));
            let written = self.transactor.run(&scope.request, |attempt| {
                let plan = scope.bind(attempt.snapshot(), |binder| binder.bind_statement(&select))?;
                let operator = Operator::Export(Export { target: target.clone(), columns: plan.fields() });
                query::start(scope, attempt, plan.then(operator)).map(drop)
            });
            written.map(drop).map_err(|error| error.context(format_args!("cannot export {}", table.name)))
        };
        let target = Arc::new(FileTarget::for_table(folder.clone(), table, false)?);
        match write(&target) {
            Err(_) if target.met_nanoseconds() => {
                write(&Arc::new(FileTarget::for_table(folder.clone(), table, true)?))?;
                scope.warn(format!(
                    "{} has timestamps with nanoseconds; the files keep them, but Spark reads only microseconds",
                    table.name
                ));
            }
            written => written?,
        }
        let snapshot = self.transactor.snapshot()?;
        let stored = snapshot.table(&table.name)?.filter(|stored| stored.star().is_none());
        let all = || stored.map_or(Ok(Vec::new()), |stored| snapshot.partitions(&stored));
        let mut partitions = chosen.map_or_else(all, Ok)?;
        partitions.retain(|partition| partition.rows() == 0 && partition.location.is_none());
        export.add_table(table, &partitions);
        export.register += &register_statements(table, &export.folder.target().join(&relative));
        writeln!(export.row_counts, "{relative}\t{}", report.rows_changed.load(Relaxed) - rows_before)
            .map_err(|e| error!(Internal, "{e}"))
    }

    pub(super) fn import_database(&mut self, scope: &Scope, path: &str) -> Result<()> {
        scope.require_file_access()?;
        let folder = local_path(path)?;
        let read = |name: &str| {
            std::fs::read_to_string(folder.join(name))
                .map_err(|error| Error::from(error).context(format_args!("cannot read {name} in {path}")))
        };
        let (schema, row_counts) = (read("schema.sql")?, read("_rows")?);
        let control = &Control { cancel: scope.request.cancel.clone(), report: scope.request.report.clone() };
        let current = std::mem::replace(&mut self.state.database, DEFAULT_DATABASE.into());
        let imported = self.atomically(scope, |session| {
            let mut views = Vec::new();
            for sql::Piece { text, .. } in sql::split(&schema) {
                let in_schema = |error: Error| error.context(format_args!("{path}/schema.sql"));
                // The script comes from outside, so it may only define things.
                match sql::parse(&text, sql::START).map_err(in_schema)?.statement {
                    Statement::CreateView(_) | Statement::CreateMaterializedView(_) => {
                        views.push((session.state.database.clone(), text))
                    }
                    Statement::CreateTable(create) if create.query.is_none() => {
                        session.run_text(&text, control).map_err(in_schema)?;
                        let name = create.name.qualified(&session.state.database);
                        session.import_rows(&name, &folder, &row_counts, control)?;
                    }
                    // It says where a view's names are looked up, and that database may be gone.
                    Statement::Use(name) => session.state.database = name.text,
                    Statement::CreateDatabase { .. }
                    | Statement::AlterDatabase { .. }
                    | Statement::Alter { action: sql::AlterAction::AddPartitions { .. }, .. } => {
                        session.run_text(&text, control).map_err(in_schema)?;
                    }
                    _ => {
                        return Err(in_schema(error!(
                            Invalid,
                            "an import does not run {}",
                            text.trim().lines().next().unwrap_or_default()
                        )));
                    }
                }
            }
            session.import_views(scope, views, control)
        });
        self.state.database = current;
        imported
    }

    fn import_rows(&mut self, name: &TableName, folder: &Path, row_counts: &str, control: &Control) -> Result<()> {
        if self.transactor.snapshot()?.table(name)?.is_none_or(|table| table.kind != TableKind::Managed) {
            return Ok(());
        }
        let (relative, before) = (folder_of(name), control.report.rows_changed.load(Relaxed));
        let counted =
            row_counts.lines().find_map(|line| line.strip_prefix(&relative)?.strip_prefix('\t')?.parse::<u64>().ok());
        let (expected, data) =
            (counted.ok_or_else(|| error!(Data, "the export has no row count for {name}"))?, folder.join(relative));
        // Copying a folder often loses the empty ones in it.
        if expected > 0 {
            self.run_text(
                &format!("COPY {} FROM {}", full_name(name), quote_string(&data.to_string_lossy())),
                control,
            )?;
        }
        match control.report.rows_changed.load(Relaxed) - before {
            found if found == expected => Ok(()),
            found => bail!(Data, "{} has {found} rows, but {expected} were exported", data.display()),
        }
    }

    /// A view may depend on one that was defined after it, so those that fail are tried again while any succeeds.
    fn import_views(&mut self, scope: &Scope, mut views: Vec<(String, String)>, control: &Control) -> Result<()> {
        loop {
            let (count, mut errors) = (views.len(), Vec::new());
            views.retain(|(database, text)| {
                self.state.database.clone_from(database);
                self.run_text(text, control).map_err(|error| errors.push(error)).is_err()
            });
            if views.len() < count {
                continue;
            }
            for ((_, text), error) in views.iter().zip(errors) {
                if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Invalid) {
                    return Err(error);
                }
                let name = text.trim().lines().next().unwrap_or_default().trim_end_matches('(');
                scope.warn(format!("{name} was left out: {}", error.message()));
            }
            return Ok(());
        }
    }
}

impl Exporting {
    fn new(scope: &Scope, path: &str) -> Result<Self> {
        scope.require_file_access()?;
        let folder = StagedFolder::new(&local_path(path)?, Replace::AnExport, &scope.request.cancel)?;
        Ok(Self { folder, schema: String::new(), register: String::new(), row_counts: String::new() })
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
                self.register += &format!("CREATE DATABASE IF NOT EXISTS {};\n\n", backticked(name));
            } else if let Some(properties) = properties_clause("SET DBPROPERTIES", &database.properties) {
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
            let location =
                partition.location.as_ref().map(|path| format!(" LOCATION {}", quote_string(path))).unwrap_or_default();
            self.add_to_schema(&format!(
                "ALTER TABLE {} ADD IF NOT EXISTS PARTITION ({key}){location}",
                table_name(&table.name)
            ));
        }
    }

    fn publish(self, scope: &Scope) -> Result<()> {
        // Without this, Spark sorts even files that are declared to be sorted.
        let register = self.register + "SET spark.sql.legacy.bucketedTableScan.outputOrdering=true;\n";
        let files = [("schema.sql", &self.schema), ("register.sql", &register), ("_rows", &self.row_counts)];
        files.into_iter().try_for_each(|(name, text)| self.folder.write(name, text))?;
        if let Some(warning) = self.folder.publish()? {
            scope.warn(warning);
        }
        Ok(())
    }
}

fn full_name(name: &TableName) -> String {
    format!("{}.{}", backticked(&name.database), backticked(&name.name))
}

/// A relative path that no name can make hidden, ambiguous or a way out of the export.
fn folder_of(name: &TableName) -> String {
    let safe = |(index, byte): (usize, u8)| match byte.is_ascii_alphanumeric() || byte == b'_' && index > 0 {
        true => char::from(byte).to_string(),
        false => format!("-{byte:02x}"),
    };
    [&name.database, &name.name].map(|part| part.bytes().enumerate().map(safe).collect::<String>()).join("/")
}

fn key_sql(table: &Table, partition: &Partition, equals: &str, between: &str, null: &str) -> String {
    let part = |(column, value): (&TableColumn, &Scalar)| {
        let value = if value.is_null() { null.into() } else { literal(value, &column.data_type) };
        format!("{}{equals}{value}", backticked(&column.name))
    };
    table.partition_columns.iter().zip(&partition.key).map(part).collect::<Vec<_>>().join(between)
}

/// `USING parquet` is what makes Spark trust the buckets; under `STORED AS` it would shuffle.
fn register_statements(table: &Table, folder: &Path) -> String {
    let name = table_name(&table.name);
    let columns: Vec<_> =
        table.all_columns().map(|c| format!("{} {}", backticked(&c.name), spark_type_name(&c.data_type))).collect();
    let names = |ids: Vec<u32>| {
        ids.iter().filter_map(|id| table.column_by_id(*id)).map(|c| backticked(&c.name)).collect::<Vec<_>>().join(", ")
    };
    let mut clauses = vec![format!("CREATE TABLE {name} (\n  {})", columns.join(",\n  ")), "USING parquet".into()];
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
    clauses.extend((!table.partition_columns.is_empty()).then(|| format!("MSCK REPAIR TABLE {name};")));
    clauses.join("\n") + "\n\n"
}

fn spark_type_name(data_type: &DataType) -> String {
    match data_type {
        // Spark would shift a plain TIMESTAMP into its session's time zone.
        DataType::Timestamp => "timestamp_ntz".into(),
        DataType::Array(element) => format!("array<{}>", spark_type_name(element)),
        DataType::Map(key, value) => format!("map<{},{}>", spark_type_name(key), spark_type_name(value)),
        DataType::Struct(fields) => {
            let fields =
                fields.iter().map(|field| format!("{}:{}", backticked(&field.name), spark_type_name(&field.data_type)));
            format!("struct<{}>", fields.collect::<Vec<_>>().join(","))
        }
        plain => spark_type(plain).to_string(),
    }
}

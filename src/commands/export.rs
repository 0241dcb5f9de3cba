//! EXPORT TABLE and EXPORT DATABASE.
//!
//! ```text
//! schema.sql          the definitions, for skep
//! register.sql        the same tables, for Spark
//! _rows               each table's folder and its row count, which an import checks
//! DATABASE/TABLE/     Parquet: a folder per partition, and a sorted file per bucket
//! ```
//! An export sees one snapshot and appears whole or not at all.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::spark::register_statements;
use crate::base::error::{Result, bail, error};
use crate::binder::definition::{
    constraint, create_database, create_statement, properties_clause, table_name,
};
use crate::catalog::{
    Constraint, DEFAULT_DATABASE, MaterializedView, Partition, Snapshot, Table, TableColumn,
    TableKind,
};
use crate::files::{ExportTimestamps, FileTarget, Replace, StagedFolder};
use crate::plan::{Export, Operator};
use crate::sql::{self, DataStatement, FileSystem, Statement, TableName, quote_string};
use crate::statement::StatementContext;
use crate::transaction::{NO_UPKEEP, Transactor};
use crate::types::Scalar;
use crate::types::format::{DEFAULT_PARTITION, backticked, literal};
use crate::views;

/// An export under way: its staged folder, and the text of its three files so far.
struct ExportWriter {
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
    let mut export = ExportWriter::new(context, path, FileSystem::Cluster)?;
    views::atomically(transactor, context, |transactor| {
        let snapshot = transactor.snapshot()?;
        let table = context.table(&snapshot, name)?;
        let declared = table.declared();
        // An export has only the partition columns that a view was declared with.
        context.bind(&snapshot, |binder| binder.partition_values(&declared, spec))?;
        let mut chosen = None;
        if !spec.is_empty() {
            let partitions =
                context.bind(&snapshot, |binder| binder.partitions_in(&table, spec))?;
            if partitions.is_empty() {
                bail!(NotFound, "{name} has no such partition");
            }
            chosen = Some(partitions);
        }
        export.add_database(&snapshot, &table.name.database)?;
        // A view or an external table is exported as a managed table that holds its rows.
        let stored = Table { kind: TableKind::Managed, ..declared.into_owned() };
        export_rows(transactor, context, &stored, chosen, &mut export)
    })?;
    export.publish(context)
}

/// Exports one database or, with no `name`, all of them.
pub fn export_database(
    transactor: &mut Transactor,
    context: &StatementContext,
    name: Option<&sql::Name>,
    path: &str,
) -> Result<()> {
    let mut export = ExportWriter::new(context, path, FileSystem::Local)?;
    views::atomically(transactor, context, |transactor| {
        let snapshot = transactor.snapshot()?;
        let databases = match name {
            Some(name) => vec![context.database(&snapshot, name)?],
            None => snapshot.databases()?,
        };
        let mut tables = Vec::new();
        for database in databases {
            export.add_database(&snapshot, &database.name)?;
            tables.extend(snapshot.tables(&database.name)?);
        }
        // Tables come before views, each in the order of creation.
        tables.sort_by_key(|table| (table.query().is_some(), table.id));
        for table in &tables {
            match &table.kind {
                TableKind::Managed | TableKind::Dimension { .. } => {
                    export_rows(transactor, context, table, None, &mut export)?
                }
                TableKind::Temporary if snapshot.stored_only().table(&table.name)?.is_some() => {
                    let error =
                        error!(Invalid, "the temporary table {} hides a stored one", table.name);
                    return Err(error.with_hint("drop it, or export from another connection"));
                }
                TableKind::Temporary => {
                    context.warn(format!("{} is temporary, and was not exported", table.name))
                }
                TableKind::External { .. } => export.add_table(table, &snapshot.partitions(table)?),
                TableKind::View { database, .. }
                | TableKind::MaterializedView(MaterializedView { database, .. }) => {
                    // USE sets the database of the query's names, so the view's own name must be
                    // qualified.
                    let definition = create_statement(table).replacen(
                        &table_name(&table.name),
                        &full_name(&table.name),
                        1,
                    );
                    export.add_to_schema(&format!("USE {};\n{definition}", backticked(database)));
                }
            }
        }
        export.add_foreign_keys(context, &tables);
        Ok(())
    })?;
    export.publish(context)
}

/// Exports a table's definition and its rows: all of them, or those of the `chosen` partitions.
fn export_rows(
    transactor: &mut Transactor,
    context: &StatementContext,
    table: &Table,
    chosen: Option<Vec<Arc<Partition>>>,
    export: &mut ExportWriter,
) -> Result<()> {
    let select = select_rows(table, chosen.as_deref())?;
    let relative = folder_of(&table.name);
    let rows_changed = &context.request.report.rows_changed;
    let rows_before = rows_changed.load(Relaxed);
    write_files(transactor, context, table, &select, &export.folder.path().join(&relative))?;

    // Loading the rows will not make the partitions that have none, so the schema must add those.
    // A star view's stored partitions are not the ones that it was declared with.
    let snapshot = transactor.snapshot()?;
    let stored = snapshot.table(&table.name)?.filter(|stored| stored.star().is_none());
    let mut partitions = match (chosen, stored) {
        (Some(chosen), _) => chosen,
        (None, Some(stored)) => snapshot.partitions(&stored)?,
        (None, None) => Vec::new(),
    };
    partitions.retain(|partition| partition.rows() == 0 && partition.location.is_none());
    export.add_table(table, &partitions);
    export.register += &register_statements(table, &export.folder.target().join(&relative));
    let rows = rows_changed.load(Relaxed) - rows_before;
    export.row_counts += &format!("{relative}\t{rows}\n");
    Ok(())
}

/// The query for the rows to export.
fn select_rows(table: &Table, chosen: Option<&[Arc<Partition>]>) -> Result<DataStatement> {
    let mut select = format!("SELECT * FROM {}", full_name(&table.name));
    if let Some(partitions) = chosen {
        let conditions: Vec<_> = partitions
            .iter()
            .map(|partition| key_sql(table, partition, " <=> ", " AND ", "NULL"))
            .collect();
        select = format!("{select} WHERE {}", conditions.join(" OR "));
    }
    match sql::parse(&select, sql::START)?.statement {
        Statement::Data(query) => Ok(query),
        _ => bail!(Internal, "{select} is no query"),
    }
}

/// Writes the rows of `select` into `folder`, as Parquet files laid out like `table`.
fn write_files(
    transactor: &mut Transactor,
    context: &StatementContext,
    table: &Table,
    select: &DataStatement,
    folder: &Path,
) -> Result<()> {
    let mut write = |target: &Arc<FileTarget>| {
        // An earlier attempt may have left files.
        drop(std::fs::remove_dir_all(folder));
        let written = transactor.run(&context.request, NO_UPKEEP, |attempt| {
            let plan = context.bind(attempt.snapshot(), |binder| binder.bind_statement(select))?;
            let operator =
                Operator::Export(Export { target: target.clone(), columns: plan.fields() });
            views::start(context, attempt, plan.then(operator)).map(drop)
        });
        written
            .map(drop)
            .map_err(|error| error.context(format_args!("cannot export {}", table.name)))
    };
    // Timestamps are written in microseconds, for Spark. If one does not fit, the table is written
    // again in nanoseconds.
    let target_with =
        |timestamps| FileTarget::for_table(folder.to_path_buf(), table, timestamps).map(Arc::new);
    let target = target_with(ExportTimestamps::Microseconds)?;
    match write(&target) {
        Err(_) if target.met_nanoseconds() => {
            write(&target_with(ExportTimestamps::Int96)?)?;
            context.warn(format!(
                "{} has timestamps with nanoseconds; the files keep them, but Spark reads only \
                 microseconds",
                table.name
            ));
            Ok(())
        }
        written => written,
    }
}

impl ExportWriter {
    fn new(context: &StatementContext, path: &str, file_system: FileSystem) -> Result<Self> {
        let path = context.paths()?.resolve(path, file_system)?;
        let folder = StagedFolder::new(&path, Replace::AnExport, &context.request.cancel)?;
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
        let mut alone = table.clone();
        alone.constraints.retain(|constraint| !needs_parent(constraint));
        self.add_to_schema(&create_statement(&alone));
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

    /// These come last, when every table has its rows. An import must not fail for want of a parent
    /// that was not exported, so such a key is disabled.
    fn add_foreign_keys(&mut self, context: &StatementContext, tables: &[Arc<Table>]) {
        let stored = || tables.iter().filter(|table| !table.is_temporary());
        let mut statements = Vec::new();
        for table in stored() {
            for key in table.constraints.iter().filter(|constraint| needs_parent(constraint)) {
                let is_parent =
                    |other: &Arc<Table>| key.reference().is_some_and(|it| it.parent == other.name);
                let key = Constraint { is_enforced: stored().any(is_parent), ..key.clone() };
                if !key.is_enforced {
                    context.warn(format!(
                        "{} of {} is disabled in the export, which lacks its parent",
                        key.name, table.name
                    ));
                }
                let name = full_name(&table.name);
                statements.push(format!("ALTER TABLE {name} ADD {}", constraint(table, &key)));
            }
        }
        if !statements.is_empty() {
            self.add_to_schema(&format!("USE {}", backticked(DEFAULT_DATABASE)));
        }
        for statement in statements {
            self.add_to_schema(&statement);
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
        for (name, text) in files {
            self.folder.write(name, text)?;
        }
        if let Some(warning) = self.folder.publish()? {
            context.warn(warning);
        }
        Ok(())
    }
}

/// Whether it is an enforced foreign key.
fn needs_parent(constraint: &Constraint) -> bool {
    constraint.is_enforced && constraint.reference().is_some()
}

pub fn full_name(name: &TableName) -> String {
    format!("{}.{}", backticked(&name.database), backticked(&name.name))
}

/// A table's folder within an export. Bytes other than letters, digits and an underscore that is
/// not the first are written as `-xx`, so no name can be hidden, clash with another or leave the
/// export.
pub fn folder_of(name: &TableName) -> String {
    let escaped = |(index, byte): (usize, u8)| {
        if byte.is_ascii_alphanumeric() || (byte == b'_' && index > 0) {
            char::from(byte).to_string()
        } else {
            format!("-{byte:02x}")
        }
    };
    [&name.database, &name.name]
        .map(|part| part.bytes().enumerate().map(escaped).collect::<String>())
        .join("/")
}

/// A partition's key as SQL: each column, `equals` and its value, with `between` after all but the
/// last. A NULL value is written as `null`.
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

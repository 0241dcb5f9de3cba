//! IMPORT DATABASE, which runs the statements of an export as one transaction. `export.rs`
//! describes the folder that it reads.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use super::export::{folder_of, full_name};
use super::runner::SqlRunner;
use crate::base::error::{Error, ErrorKind, Result, bail, error};
use crate::binder::definition::create_statement;
use crate::catalog::{DEFAULT_DATABASE, TableId, TableKind, describe};
use crate::sql::{self, FileSystem, ObjectName, Statement, TableName, quote_string};
use crate::statement::StatementContext;
use crate::views::atomically;

/// An import under way.
struct Import<'a> {
    context: &'a StatementContext<'a>,
    /// The folder as the statement names it, for errors.
    path: &'a str,
    folder: PathBuf,
    schema: String,
    /// The text of `_rows`: a line for each table, with its folder, a tab and its number of rows.
    row_counts: String,
}

/// A CREATE VIEW or CREATE MATERIALIZED VIEW that waits until all the tables are there.
struct DeferredView {
    /// Where its unqualified names are looked up.
    database: String,
    sql: String,
}

pub fn import_database(
    runner: &mut impl SqlRunner,
    context: &StatementContext,
    path: &str,
) -> Result<()> {
    let import = Import::open(context, path, FileSystem::Local)?;

    // The script starts in the default database, and its USE must not outlast it.
    let database = std::mem::replace(runner.current_database(), DEFAULT_DATABASE.into());
    let imported = atomically(runner, context, |runner| {
        let views = import.create_tables(runner)?;
        import.create_views(runner, views)
    });
    *runner.current_database() = database;
    imported
}

/// `IMPORT TABLE`, of what `EXPORT TABLE` wrote. As in Hive, the table may exist already, but not
/// with rows where those of the export go.
pub fn import_table(
    runner: &mut impl SqlRunner,
    context: &StatementContext,
    name: Option<&ObjectName>,
    path: &str,
) -> Result<()> {
    let import = Import::open(context, path, FileSystem::Cluster)?;
    let mut definitions = Vec::new();
    for sql::ScriptStatement { text, .. } in sql::split(&import.schema) {
        if let Statement::CreateTable(create) = sql::parse(&text, sql::START)?.statement {
            definitions.push(create);
        }
    }
    let Ok([mut create]) = <[_; 1]>::try_from(definitions) else {
        bail!(Invalid, "{path} is not the export of one table");
    };
    let exported = create.name.qualified(DEFAULT_DATABASE);
    create.name = name.cloned().unwrap_or(ObjectName { database: None, ..create.name });
    create.query = None;
    let target = context.qualified(&create.name);

    atomically(runner, context, |runner| {
        let before = runner.as_mut().snapshot()?;
        let Some(table) = before.table(&target)? else {
            let (table, _) =
                context.bind(&before, |binder| binder.create_table(&create, TableId(0)))?;
            let statement = create_statement(&table);
            // The statement leaves out the name of the default database.
            let database = std::mem::replace(runner.current_database(), DEFAULT_DATABASE.into());
            let created = runner.run_sql(&statement, &context.request);
            *runner.current_database() = database;
            return created.and_then(|()| import.load_rows(runner, &exported, &target));
        };
        if table.kind != TableKind::Managed {
            bail!(Invalid, "an import can fill only a managed table, which {target} is not");
        }
        import.load_rows(runner, &exported, &target)?;
        let after = runner.as_mut().snapshot()?;
        for old in before.partitions(&table)?.iter().filter(|old| old.rows() > 0) {
            if after.partition(&table, &old.key)?.is_some_and(|new| new.rows() != old.rows()) {
                bail!(AlreadyExists, "the {} has rows already", describe(&table, &old.key));
            }
        }
        Ok(())
    })
}

impl<'a> Import<'a> {
    fn open(context: &'a StatementContext, path: &'a str, file_system: FileSystem) -> Result<Self> {
        let paths = context.paths()?;
        let folder = paths.resolve(path, file_system)?;
        let read = |name: &str| {
            paths.confine(&folder.join(name))?;
            std::fs::read_to_string(folder.join(name)).map_err(|error| {
                Error::from(error).context(format_args!("cannot read {name} in {path}"))
            })
        };
        Ok(Self { context, path, schema: read("schema.sql")?, row_counts: read("_rows")?, folder })
    }

    /// Runs the script, filling each table as it is made. Returns the views, which it leaves out.
    fn create_tables(&self, runner: &mut impl SqlRunner) -> Result<Vec<DeferredView>> {
        let request = &self.context.request;
        let in_schema = |error: Error| error.context(format_args!("{}/schema.sql", self.path));
        let mut views = Vec::new();
        for sql::ScriptStatement { text, .. } in sql::split(&self.schema) {
            // The script comes from outside, so it may only define things.
            match sql::parse(&text, sql::START).map_err(in_schema)?.statement {
                Statement::CreateView(_) | Statement::CreateMaterializedView(_) => {
                    views.push(DeferredView {
                        database: runner.current_database().clone(),
                        sql: text,
                    });
                }
                Statement::CreateTable(create) if create.query.is_none() => {
                    runner.run_sql(&text, request).map_err(in_schema)?;
                    let name = create.name.qualified(runner.current_database());
                    self.load_rows(runner, &name, &name)?;
                }
                // It says where a view's names are looked up. That database may be gone, so this
                // is not run as a statement, which would fail.
                Statement::Use(name) => *runner.current_database() = name.text,
                Statement::CreateDatabase { .. }
                | Statement::AlterDatabase { .. }
                | Statement::Alter {
                    action:
                        sql::AlterAction::AddPartitions { .. } | sql::AlterAction::AddConstraint(_),
                    ..
                } => {
                    runner.run_sql(&text, request).map_err(in_schema)?;
                }
                _ => {
                    let error = error!(Invalid, "an import does not run {}", first_line(&text));
                    return Err(in_schema(error));
                }
            }
        }
        Ok(views)
    }

    /// Fills a managed table from the folder of the table `name`, and checks that no row is missing.
    fn load_rows(
        &self,
        runner: &mut impl SqlRunner,
        name: &TableName,
        into: &TableName,
    ) -> Result<()> {
        let table = runner.as_mut().snapshot()?.table(into)?;
        if table.is_none_or(|table| table.kind != TableKind::Managed) {
            return Ok(());
        }
        let relative = folder_of(name);
        let count_in =
            |line: &str| line.strip_prefix(&relative)?.strip_prefix('\t')?.parse::<u64>().ok();
        let Some(expected) = self.row_counts.lines().find_map(count_in) else {
            bail!(Data, "the export has no row count for {name}");
        };

        let request = &self.context.request;
        let data = self.folder.join(relative);
        let before = request.report.rows_changed.load(Relaxed);
        // An empty table's folder is not read, since copying an export often loses empty folders.
        if expected > 0 {
            let source = quote_string(&data.to_string_lossy());
            runner.run_sql(&format!("COPY {} FROM {source}", full_name(into)), request)?;
        }
        let found = request.report.rows_changed.load(Relaxed) - before;
        if found != expected {
            bail!(Data, "{} has {found} rows, but {expected} were exported", data.display());
        }
        Ok(())
    }

    /// A view may depend on one that was defined after it, so those that fail are tried again for
    /// as long as each round creates at least one.
    fn create_views(
        &self,
        runner: &mut impl SqlRunner,
        mut views: Vec<DeferredView>,
    ) -> Result<()> {
        let failures = loop {
            let tried = views.len();
            let mut failures = Vec::new();
            for view in views {
                runner.current_database().clone_from(&view.database);
                if let Err(error) = runner.run_sql(&view.sql, &self.context.request) {
                    failures.push((view, error));
                }
            }
            if failures.len() == tried {
                break failures;
            }
            views = failures.into_iter().map(|(view, _)| view).collect();
        };
        // A view whose tables are gone or have changed is no reason to give up the import.
        for (view, error) in failures {
            if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Invalid) {
                return Err(error);
            }
            let name = first_line(&view.sql).trim_end_matches('(');
            self.context.warn(format!("{name} was left out: {}", error.message()));
        }
        Ok(())
    }
}

fn first_line(statement: &str) -> &str {
    statement.trim().lines().next().unwrap_or_default()
}

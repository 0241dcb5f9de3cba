//! IMPORT DATABASE, which runs the statements of an export as one transaction.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::dispatch::Session;
use super::state::Control;
use crate::base::error::{Error, ErrorKind, Result, bail, error};
use crate::catalog::{DEFAULT_DATABASE, TableKind};
use crate::commands::{folder_of, full_name};
use crate::files::local_path;
use crate::sql::{self, Statement, TableName, quote_string};
use crate::statement::StatementContext;
use crate::transaction::atomically;

impl Session {
    pub(super) fn import_database(&mut self, context: &StatementContext, path: &str) -> Result<()> {
        context.require_file_access()?;
        let folder = local_path(path)?;
        let read = |name: &str| {
            std::fs::read_to_string(folder.join(name)).map_err(|error| {
                Error::from(error).context(format_args!("cannot read {name} in {path}"))
            })
        };
        let (schema, row_counts) = (read("schema.sql")?, read("_rows")?);
        let control = &Control {
            cancel: context.request.cancel.clone(),
            report: context.request.report.clone(),
        };
        let current = std::mem::replace(&mut self.state.database, DEFAULT_DATABASE.into());
        let imported = atomically(self, &context.request, |session| {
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
            session.import_views(context, views, control)
        });
        self.state.database = current;
        imported
    }

    fn import_rows(
        &mut self,
        name: &TableName,
        folder: &Path,
        row_counts: &str,
        control: &Control,
    ) -> Result<()> {
        if self
            .transactor
            .snapshot()?
            .table(name)?
            .is_none_or(|table| table.kind != TableKind::Managed)
        {
            return Ok(());
        }
        let (relative, before) = (folder_of(name), control.report.rows_changed.load(Relaxed));
        let counted = row_counts
            .lines()
            .find_map(|line| line.strip_prefix(&relative)?.strip_prefix('\t')?.parse::<u64>().ok());
        let (expected, data) = (
            counted.ok_or_else(|| error!(Data, "the export has no row count for {name}"))?,
            folder.join(relative),
        );
        // Copying a folder often loses the empty ones in it.
        if expected > 0 {
            self.run_text(
                &format!("COPY {} FROM {}", full_name(name), quote_string(&data.to_string_lossy())),
                control,
            )?;
        }
        match control.report.rows_changed.load(Relaxed) - before {
            found if found == expected => Ok(()),
            found => {
                bail!(Data, "{} has {found} rows, but {expected} were exported", data.display())
            }
        }
    }

    /// A view may depend on one that was defined after it, so those that fail are tried again while
    /// any succeeds.
    fn import_views(
        &mut self,
        context: &StatementContext,
        mut views: Vec<(String, String)>,
        control: &Control,
    ) -> Result<()> {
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
                context.warn(format!("{name} was left out: {}", error.message()));
            }
            return Ok(());
        }
    }
}

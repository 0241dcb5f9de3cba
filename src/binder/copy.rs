//! Binds the statements that move rows between tables and files: COPY and LOAD DATA.

use super::errors::{At, without_position};
use super::files::FileRequest;
use super::insert::{Insertion, export};
use super::rows::scan_files;
use super::state::Binder;
use crate::base::dialect::Refusals;
use crate::base::error::Result;
use crate::base::settings::keys::SHORT_BOOLEANS;
use crate::catalog::{Table, TableColumn, TableKind};
use crate::plan::Plan;
use crate::sql::{self, FileOptions, FilePath, FileSystem, Name, ObjectName, PartitionSpec, Query};

impl Binder<'_> {
    /// `COPY table (names) FROM path`. With the option `rejects` set to `only`, it stores just the
    /// bad lines, in the table that `rejects_table` names.
    pub(super) fn copy_from(
        &mut self,
        name: &ObjectName,
        names: &[Name],
        path: &FilePath,
        options: &FileOptions,
    ) -> Result<Plan> {
        let files = self.files(path.position)?;
        let table = self.writable_table(name)?;
        let mut into = Insertion::dynamic(&table, names)?;
        let columns: Vec<TableColumn> = into.columns.iter().copied().cloned().collect();
        let request = FileRequest::Copy {
            patterns: std::slice::from_ref(&path.text),
            options,
            columns: &columns,
        };
        let rows = scan_files(files.open(request).at(path.position)?.into());
        let option = |name: &str| {
            options.iter().find(|(option, _)| option == name).map(|(_, value)| value.as_str())
        };
        if let (Some("only"), Some(rejects)) = (option("rejects"), option("rejects_table")) {
            // These are the lines that do not fit the table, and they go to a table of their own.
            let rejects = sql::parse_table_name(rejects)
                .map_err(|error| without_position(&error, "rejects_table").at(path.position))?;
            let rejects =
                self.writable_table(&ObjectName { position: path.position, ..rejects })?;
            return self.write(&rejects, rows.plan).at(path.position);
        }
        // The files may lack a column that has a default.
        into.columns.retain(|column| rows.columns.iter().any(|(name, _)| *name == column.name));
        self.store(rows, &into).at(name.position)
    }

    pub(super) fn copy_to(
        &mut self,
        query: &Query,
        path: &FilePath,
        options: &FileOptions,
    ) -> Result<Plan> {
        let files = self.files(path.position)?;
        // No engine has this statement, so none refuses its query.
        self.dialect.refusals = Refusals::default();
        let rows = self.query(query)?;
        let target = files
            .copy_target(&path.text, options, rows.schema(), self.dialect.on_loss)
            .at(path.position)?;
        Ok(export(rows, target))
    }

    /// `LOAD DATA`, which reads files in the format that the table was declared with.
    pub(super) fn load(
        &mut self,
        path: &FilePath,
        file_system: FileSystem,
        overwrite: bool,
        name: &ObjectName,
        partition: &PartitionSpec,
    ) -> Result<Plan> {
        let files = self.files(path.position)?;
        let table = self.writable_table(name)?;
        let mut into = Insertion::new(&table, self.partition_values(&table, partition)?, &[])?;
        into.overwrite = overwrite;
        let columns: Vec<TableColumn> = into.columns.iter().copied().cloned().collect();
        // The files are read as a managed table's would be, which may be text whatever its format.
        let mut described = Table { kind: TableKind::Managed, ..Table::clone(&table) };
        // The connection's setting for how booleans are spelt overrides the table's.
        if let Some(value) = self.context.call.settings.text(SHORT_BOOLEANS.name) {
            described.file_format.properties.insert(SHORT_BOOLEANS.name.into(), value.into());
        }
        let request = FileRequest::Load {
            pattern: &files.paths().resolve(&path.text, file_system).at(path.position)?,
            table: &described,
            columns: &columns,
            on_loss: self.dialect.on_loss,
        };
        let rows = scan_files(files.open(request).at(path.position)?.into());
        self.store(rows, &into).at(name.position)
    }
}

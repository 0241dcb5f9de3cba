//! All that the binder needs to know of outside files. It reads none itself.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::dialect::{Dialect, OnLoss};
use crate::base::error::Result;
use crate::catalog::{Partition, Table, TableColumn};
use crate::files::{FileSet, FileTarget, Paths};
use crate::sql::TableName;
use crate::sql::{FileFormat, FileOptions};
use crate::types::DataType;

pub trait Files {
    fn paths(&self) -> &Paths;

    /// Lists the files, and finds their columns.
    fn open(&self, request: FileRequest) -> Result<FileSet>;

    /// Where `COPY ... TO` will write `columns`.
    fn copy_target(
        &self,
        path: &str,
        options: &FileOptions,
        columns: Vec<(String, DataType)>,
        on_loss: OnLoss,
    ) -> Result<FileTarget>;

    /// Where `INSERT OVERWRITE DIRECTORY` will write `columns`.
    fn directory_target(
        &self,
        folder: PathBuf,
        format: &FileFormat,
        columns: Vec<(String, DataType)>,
        on_loss: OnLoss,
    ) -> Result<FileTarget>;

    /// Whether a location is a folder that can be reached, with data files in it.
    fn holds_data(&self, location: &str) -> bool;

    /// Whether a location can be reached, and the folder above it exists.
    fn has_parent(&self, location: &str) -> bool;

    /// The table, with the Avro schema that it names by a URL among its properties.
    fn with_schema<'t>(&self, table: &'t Table) -> Result<Cow<'t, Table>>;
}

/// Files that a statement reads, and what says which columns they have.
pub enum FileRequest<'a> {
    /// `FROM 'path'`, or `read_csv`: the files themselves do.
    Query {
        patterns: &'a [String],
        format: Option<&'a str>,
        options: &'a FileOptions,
    },
    /// `COPY ... FROM`
    Copy {
        patterns: &'a [String],
        options: &'a FileOptions,
        columns: &'a [TableColumn],
    },
    /// `LOAD DATA`, which reads them in the table's declared format.
    Load {
        pattern: &'a Path,
        table: &'a Table,
        columns: &'a [TableColumn],
        on_loss: OnLoss,
    },
    External {
        table: &'a Table,
        partitions: &'a [Arc<Partition>],
        dialect: Dialect,
    },
}

/// How a query names some files.
#[derive(PartialEq)]
pub(super) enum FileSource {
    /// The patterns, the format and the options.
    Paths(Vec<String>, Option<String>, FileOptions),
    /// An external table, as it is read under one dialect.
    Table(TableName, Dialect),
}

//! All that the binder needs to know of outside files. It reads none itself.

use std::sync::Arc;

use crate::base::dialect::OnLoss;
use crate::base::error::Result;
use crate::catalog::{Partition, Table, TableColumn};
use crate::files::{FileSet, FileTarget};
use crate::sql::{FileFormat, FileOptions};
use crate::types::DataType;

pub trait Files {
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
        path: &str,
        format: &FileFormat,
        columns: Vec<(String, DataType)>,
        on_loss: OnLoss,
    ) -> Result<FileTarget>;

    /// A table's location, in a form that means the same to a process in another folder.
    fn absolute_location(&self, location: &str) -> Result<String>;

    /// Whether a location is a local folder with data files in it.
    fn holds_data(&self, location: &str) -> bool;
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
        pattern: &'a str,
        table: &'a Table,
        columns: &'a [TableColumn],
        on_loss: OnLoss,
    },
    External {
        table: &'a Table,
        partitions: &'a [Arc<Partition>],
        on_loss: OnLoss,
    },
}

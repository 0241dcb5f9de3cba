//! CSV, Hive text, JSON, Parquet, ORC and warehouse directories.

pub mod arrow;
mod limits;

use std::sync::Arc;

use crate::catalog::{FileFormat, Partition, Table, TableColumn};
use crate::error::Result;
use crate::types::DataType;

/// Options as the user wrote them: `(FORMAT csv, HEADER)` or `delim = ';'`. Names are in lower case; a bare name is `true`.
pub type FileOptions = Vec<(String, String)>;

/// Files whose format and columns have been worked out, ready to scan.
#[derive(Debug)]
pub struct FileSet;

impl FileSet {
    /// `FROM 'x.csv'`, `read_parquet(...)`: `format` is named by the function, if any. Columns are inferred.
    pub fn open(patterns: &[String], format: Option<&str>, options: &FileOptions) -> Result<Self> {
        todo!()
    }
    /// `COPY t FROM`: the columns are exactly `columns`, in their types. A value that does not fit is an error.
    pub fn open_as(patterns: &[String], options: &FileOptions, columns: &[TableColumn]) -> Result<Self> {
        todo!()
    }
    /// `LOAD DATA`: read by the table's format and Hive's rules. The columns are exactly `columns`.
    pub fn open_for_load(pattern: &str, table: &Table, columns: &[TableColumn]) -> Result<Self> {
        todo!()
    }
    /// An external table. The columns are `table.all_columns()`.
    pub fn open_external(table: &Table, partitions: &[Arc<Partition>]) -> Result<Self> {
        todo!()
    }
    pub fn columns(&self) -> Vec<(String, DataType)> {
        todo!()
    }
    pub fn estimated_rows(&self) -> u64 {
        todo!()
    }
    /// A safe statement of a column's range and NULLs, and an estimate of the rest, where the files say.
    pub fn statistics(&self, column: usize) -> Option<crate::storage::columnar::ColumnStatistics> {
        todo!()
    }
}

impl std::fmt::Display for FileSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

/// Where and how a query's rows are written to files.
#[derive(Debug)]
pub struct FileTarget;

impl FileTarget {
    /// `COPY ... TO`
    pub fn for_copy(path: &str, options: &FileOptions, columns: Vec<(String, DataType)>) -> Result<Self> {
        todo!()
    }
    /// `INSERT OVERWRITE DIRECTORY`
    pub fn for_directory(path: &str, format: &FileFormat, columns: Vec<(String, DataType)>) -> Result<Self> {
        todo!()
    }
}

impl std::fmt::Display for FileTarget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

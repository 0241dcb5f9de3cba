//! Answers the binder's questions about files from the local file system.

use crate::base::dialect::OnLoss;
use crate::base::error::Result;
use crate::binder::{FileRequest, Files};
use crate::files::{self, FileSet, FileTarget};
use crate::sql::{FileFormat, FileOptions};
use crate::types::DataType;

pub struct LocalFiles;

impl Files for LocalFiles {
    fn open(&self, request: FileRequest) -> Result<FileSet> {
        match request {
            FileRequest::Query { patterns, format, options } => {
                FileSet::open(patterns, format, options)
            }
            FileRequest::Copy { patterns, options, columns } => {
                FileSet::open_as(patterns, options, columns)
            }
            FileRequest::Load { pattern, table, columns, on_loss } => {
                FileSet::open_for_load(pattern, table, columns, on_loss)
            }
            FileRequest::External { table, partitions, on_loss } => {
                FileSet::open_external(table, partitions, on_loss)
            }
        }
    }

    fn copy_target(
        &self,
        path: &str,
        options: &FileOptions,
        columns: Vec<(String, DataType)>,
        on_loss: OnLoss,
    ) -> Result<FileTarget> {
        FileTarget::for_copy(path, options, columns, on_loss)
    }

    fn directory_target(
        &self,
        path: &str,
        format: &FileFormat,
        columns: Vec<(String, DataType)>,
        on_loss: OnLoss,
    ) -> Result<FileTarget> {
        FileTarget::for_directory(path, format, columns, on_loss)
    }

    fn absolute_location(&self, location: &str) -> Result<String> {
        files::absolute_location(location)
    }

    fn holds_data(&self, location: &str) -> bool {
        files::holds_data(location)
    }
}

//! Answers the binder's questions about files from the local file system.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use crate::base::dialect::OnLoss;
use crate::base::error::Result;
use crate::binder::{FileRequest, Files};
use crate::catalog::Table;
use crate::files::{
    self, FileSet, FileTarget, OpenLimits, Paths, format_with_avro_schema, with_avro_schema,
};
use crate::sql::{FileFormat, FileOptions, FileSystem};
use crate::types::DataType;

pub struct LocalFiles {
    pub paths: Paths,
    pub limits: OpenLimits,
}

impl LocalFiles {
    fn all_local(&self, paths: &[String]) -> Result<Vec<String>> {
        paths.iter().map(|path| self.paths.resolve_own(path)).collect()
    }
}

impl Files for LocalFiles {
    fn paths(&self) -> &Paths {
        &self.paths
    }

    fn open(&self, request: FileRequest) -> Result<FileSet> {
        match request {
            FileRequest::Query { patterns, format, options } => {
                FileSet::open(&self.all_local(patterns)?, format, options, &self.limits)
            }
            FileRequest::Copy { patterns, options, columns } => {
                FileSet::open_as(&self.all_local(patterns)?, options, columns, &self.limits)
            }
            FileRequest::Load { pattern, table, columns, on_loss } => {
                let table = &with_avro_schema(table, &self.paths)?;
                let pattern = pattern.to_string_lossy();
                FileSet::open_for_load(&pattern, table, columns, &self.paths, on_loss)
            }
            FileRequest::External { table, partitions, dialect } => {
                let table = &with_avro_schema(table, &self.paths)?;
                FileSet::open_external(table, partitions, &self.paths, dialect)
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
        FileTarget::for_copy(&self.paths.resolve_own(path)?, options, columns, on_loss)
    }

    fn directory_target(
        &self,
        folder: PathBuf,
        format: &FileFormat,
        columns: Vec<(String, DataType)>,
        on_loss: OnLoss,
    ) -> Result<FileTarget> {
        let format = &format_with_avro_schema(format, &self.paths)?;
        FileTarget::for_directory(folder, format, columns, on_loss)
    }

    fn holds_data(&self, location: &str) -> bool {
        self.paths
            .resolve(location, FileSystem::Cluster)
            .is_ok_and(|folder| files::holds_data(&folder))
    }

    fn has_parent(&self, location: &str) -> bool {
        let folder = self.paths.resolve(location, FileSystem::Cluster);
        folder.is_ok_and(|folder| folder.parent().is_some_and(Path::is_dir))
    }

    fn with_schema<'t>(&self, table: &'t Table) -> Result<Cow<'t, Table>> {
        with_avro_schema(table, &self.paths)
    }
}

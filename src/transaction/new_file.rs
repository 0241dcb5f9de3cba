//! A database that is being written as a copy of another.
//!
//! Invariants:
//! 1. It gets its name only once it is complete and durable, and never replaces a file.
//! 2. Nobody can read it who could not read the original, but for the user who makes it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::warehouse::OpenMode;
use super::{Transactor, Warehouse};
use crate::base::cancel::{Cancel, PendingCleanup};
use crate::base::error::{Error, Result, bail};
use crate::base::memory::MemoryBudget;
use crate::base::os::{self, Visibility};
use crate::storage::Store;
use crate::storage::device::{FileDevice, sync_directory_of};

const PREFIX: &str = ".skep-vacuum-";

/// A database under a temporary name. Dropping it before it is published removes the file.
pub struct NewFile {
    /// A connection to the new database.
    pub transactor: Transactor,
    file: NamedTempFile,
    path: PathBuf,
    _cleanup: PendingCleanup,
}

impl NewFile {
    /// `original` is `None` for a database in memory.
    pub(super) fn create(
        path: &Path,
        original: Option<&File>,
        memory: Arc<MemoryBudget>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let cleanup = cancel.pending_cleanup()?;
        if path.symlink_metadata().is_ok() {
            bail!(AlreadyExists, "the file already exists");
        }
        let directory =
            path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let file = match original {
            Some(original) => os::temporary_file_like(directory, PREFIX, original)?,
            None => os::temporary_file(directory, PREFIX, Visibility::Usual)?,
        };
        let store = Store::open(Arc::new(FileDevice::new(file.as_file().try_clone()?)?))?;
        let transactor =
            Transactor::new(Arc::new(Warehouse::with_memory(store, memory)), OpenMode::ReadWrite);
        Ok(Self { transactor, file, path: path.to_owned(), _cleanup: cleanup })
    }

    /// Makes the file durable, and then gives it its name.
    pub fn publish(self) -> Result<()> {
        os::sync_path(self.file.path())?;
        self.file.persist_noclobber(&self.path).map_err(|failure| Error::from(failure.error))?;
        Ok(sync_directory_of(&self.path)?)
    }
}

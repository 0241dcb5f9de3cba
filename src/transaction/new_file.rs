//! A database that is being written as a copy of another.
//!
//! Invariants:
//! 1. It gets its name only once it is complete and durable, and never replaces a file.
//! 2. Nobody can read it who could not read the original, but for the user who makes it.

use std::fs::{File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::warehouse::OpenMode;
use super::{Transactor, Warehouse};
use crate::base::cancel::{Cancel, PendingCleanup};
use crate::base::error::{Error, Result, bail};
use crate::base::memory::MemoryBudget;
use crate::storage::Store;
use crate::storage::device::{FileDevice, sync_directory_of};

const OWNER_BITS: u32 = 0o600;
const GROUP_BITS: u32 = 0o060;
const READ_AND_WRITE_BITS: u32 = 0o666;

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
        let original = original.map(File::metadata).transpose()?;
        // The copy has the original's permissions, and its owner can always read and write it.
        let mode = match &original {
            Some(original) => (original.mode() & READ_AND_WRITE_BITS) | OWNER_BITS,
            None => READ_AND_WRITE_BITS,
        };
        let mut builder = tempfile::Builder::new();
        let file = builder
            .prefix(".skep-vacuum-")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(directory)?;

        // The original's rights for its group must not pass to another group.
        let created = file.as_file().metadata()?;
        if let Some(original) = original.filter(|original| original.gid() != created.gid())
            && fchown(file.as_file(), None, Some(original.gid())).is_err()
        {
            // A file system that has neither groups nor modes refuses this too.
            file.as_file()
                .set_permissions(Permissions::from_mode(created.mode() & !GROUP_BITS))
                .ok();
        }

        let store = Store::open(Arc::new(FileDevice::new(file.as_file().try_clone()?)))?;
        let transactor =
            Transactor::new(Arc::new(Warehouse::with_memory(store, memory)), OpenMode::ReadWrite);
        Ok(Self { transactor, file, path: path.to_owned(), _cleanup: cleanup })
    }

    /// Makes the file durable, and then gives it its name.
    pub fn publish(self) -> Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist_noclobber(&self.path).map_err(|failure| Error::from(failure.error))?;
        Ok(sync_directory_of(&self.path)?)
    }
}

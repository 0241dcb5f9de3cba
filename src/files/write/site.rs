//! The place that a file or folder is written for, and the folders on the way to it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use crate::base::cancel::{Cancel, PendingCleanup};
use crate::base::error::{Result, error};
use crate::base::os;
use crate::files::encoder::cannot_write;
use crate::files::folder_names::refuse_other_spelling;

pub(super) const PREFIX: &str = ".skep-writing-";

/// Where output will be. The folders that had to be made on the way are removed again if they stay
/// empty.
#[derive(Debug)]
pub(super) struct Site {
    /// Absolute, and through no links.
    pub target: PathBuf,
    pub parent: PathBuf,
    /// Innermost first.
    made_folders: Vec<PathBuf>,
    _cleanup: PendingCleanup,
}

impl Site {
    pub fn prepare(path: &Path, cancel: &Cancel) -> Result<Self> {
        let cleanup = cancel.pending_cleanup()?;
        refuse_other_spelling(path)?;
        let mut made_folders = Vec::new();
        let target = dunce::canonicalize(path).or_else(|_| {
            // The target does not exist yet. Its parent is made, so that links on the way can be
            // resolved.
            let absolute = std::path::absolute(path)?;
            let (parent, name) = absolute
                .parent()
                .zip(absolute.file_name())
                .ok_or(io::ErrorKind::InvalidFilename)?;
            made_folders.extend(
                parent.ancestors().take_while(|folder| !folder.exists()).map(PathBuf::from),
            );
            fs::create_dir_all(parent)?;
            io::Result::Ok(dunce::canonicalize(parent)?.join(name))
        });
        let target = target.map_err(|error| cannot_write(path, error))?;
        let parent = target
            .parent()
            .ok_or_else(|| error!(Invalid, "the root folder cannot be written over"))?
            .into();
        Ok(Self { target, parent, made_folders, _cleanup: cleanup })
    }

    /// A hidden folder beside the target.
    pub fn holder(&self) -> Result<TempDir> {
        let holder = os::staging_folder(&self.parent, PREFIX);
        holder.map_err(|error| cannot_write(&self.target, error.kind().into()))
    }

    /// Makes the target a folder, unless it is one.
    pub fn make_target(&mut self) -> io::Result<()> {
        refuse_other_spelling(&self.target).map_err(io::Error::other)?;
        if !self.target.is_dir() {
            fs::create_dir(&self.target)?;
            self.made_folders.insert(0, self.target.clone());
        }
        Ok(())
    }

    /// Lets the folders that were made stay, even if they are empty.
    pub fn keep_folders(&mut self) {
        self.made_folders.clear();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // This fails, as it should, once the output is in them.
        let _ = self.made_folders.iter().try_for_each(fs::remove_dir);
    }
}

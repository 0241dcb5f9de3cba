//! Who may use a file: its owner, its group and its mode.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, fchown};
use std::path::Path;

use tempfile::{Builder, NamedTempFile, TempDir};

use crate::base::os::Visibility;

const GROUP_BITS: u32 = 0o070;
const READ_AND_WRITE_BITS: u32 = 0o666;
const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;

/// The rights that a file or a folder grants.
#[derive(Clone, Debug)]
pub struct Access {
    owner: u32,
    group: u32,
    mode: u32,
}

impl Access {
    pub fn of(path: &Path) -> io::Result<Self> {
        path.metadata().map(Self::from_metadata)
    }

    fn from_metadata(metadata: Metadata) -> Self {
        Self { owner: metadata.uid(), group: metadata.gid(), mode: metadata.mode() }
    }

    /// No more rights than both grant.
    pub fn shared_with(self, other: Self) -> Self {
        let granted = if other.group == self.group { other.mode } else { other.mode & !GROUP_BITS };
        Self { mode: self.mode & granted, ..self }
    }

    /// Gives a file or folder these rights, this owner and this group, as far as this process may.
    pub fn give_to(&self, path: &Path) -> io::Result<()> {
        // Only a privileged process can give a file away, and others keep it.
        let changed = chown(path, Some(self.owner), Some(self.group))
            .or_else(|_| chown(path, None, Some(self.group)));
        let mut mode = self.mode;
        if changed.is_err() && path.metadata()?.gid() != self.group {
            // The group's rights were meant for another group.
            mode &= !GROUP_BITS;
        }
        fs::set_permissions(path, Permissions::from_mode(mode))
    }

    /// Like `give_to`, but the owner keeps the rights that it needs to replace the entry again.
    pub fn give_to_entry(&self, path: &Path) -> io::Result<()> {
        let owner_bits = if path.is_dir() { PRIVATE_FOLDER } else { PRIVATE_FILE };
        Self { mode: self.mode | owner_bits, ..*self }.give_to(path)
    }
}

/// Has what is made in the folder `new` start with the rights that it would have in `old`. Here a
/// private folder above them hides new files until they are given theirs.
pub fn pass_on_rights(_old: &Path, _new: &Path) -> io::Result<()> {
    Ok(())
}

/// A new file with a random name.
pub fn temporary_file(
    folder: &Path,
    prefix: &str,
    visibility: Visibility,
) -> io::Result<NamedTempFile> {
    let mode = match visibility {
        Visibility::Private => PRIVATE_FILE,
        Visibility::Usual => READ_AND_WRITE_BITS,
    };
    with_mode(folder, prefix, mode)
}

/// A new file with a random name, which nobody can read who cannot read `original`, but for the
/// user who makes it.
pub fn temporary_file_like(
    folder: &Path,
    prefix: &str,
    original: &File,
) -> io::Result<NamedTempFile> {
    let original = Access::from_metadata(original.metadata()?);
    let file = with_mode(folder, prefix, (original.mode & READ_AND_WRITE_BITS) | PRIVATE_FILE)?;
    // The original's rights for its group must not pass to another group.
    let created = file.as_file().metadata()?;
    if created.gid() != original.group && fchown(&file, None, Some(original.group)).is_err() {
        // A file system that has neither groups nor modes refuses this too.
        file.as_file().set_permissions(Permissions::from_mode(created.mode() & !GROUP_BITS)).ok();
    }
    Ok(file)
}

/// The umask applies to `mode`.
fn with_mode(folder: &Path, prefix: &str, mode: u32) -> io::Result<NamedTempFile> {
    Builder::new().prefix(prefix).permissions(Permissions::from_mode(mode)).tempfile_in(folder)
}

/// A new folder with a random name, in which output is staged.
pub fn staging_folder(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    let private = Permissions::from_mode(PRIVATE_FOLDER);
    Builder::new().prefix(prefix).permissions(private).tempdir_in(parent)
}

/// Lets its owner run a file.
pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o700))
}

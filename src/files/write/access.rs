//! Keeps new output as private as the output that it replaces.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use super::replace::entries_below;

const GROUP_BITS: u32 = 0o070;

/// Gives `new` the owner, group and mode of `old`, as far as this process may.
pub fn inherit(new: &Path, old: &Metadata) -> io::Result<()> {
    give(new, old, old.mode())
}

/// [`inherit`] for a folder. Everything in it gets only the rights that all files, or all folders,
/// in the old one granted.
pub fn inherit_throughout(new: &Path, old: &Path) -> io::Result<()> {
    let mut old_files = Vec::new();
    let mut old_folders = Vec::new();
    for entry in entries_below(old)? {
        let metadata = old.join(entry.path).symlink_metadata()?;
        if metadata.is_dir() { old_folders.push(metadata) } else { old_files.push(metadata) }
    }
    let file_model = strictest(&old_files);
    let folder_model = strictest(&old_folders);
    for entry in entries_below(new)? {
        // The owner keeps the rights that it needs to replace the entry again.
        let (model, owner_bits) =
            if entry.kind.is_dir() { (folder_model, 0o700) } else { (file_model, 0o600) };
        if let Some((metadata, mode)) = model {
            give(&new.join(entry.path), metadata, mode | owner_bits)?;
        }
    }
    inherit(new, &old.metadata()?)
}

/// One of `all`, with the rights that every one of them grants.
fn strictest(all: &[Metadata]) -> Option<(&Metadata, u32)> {
    let first = all.first()?;
    let granted = |other: &Metadata| {
        if other.gid() == first.gid() { other.mode() } else { other.mode() & !GROUP_BITS }
    };
    Some((first, all.iter().map(granted).fold(u32::MAX, |mode, other| mode & other)))
}

/// Sets the mode of `path`, and gives it the owner and group of `owners`.
fn give(path: &Path, owners: &Metadata, mut mode: u32) -> io::Result<()> {
    // Only a privileged process can give a file away, and others keep it.
    let changed = chown(path, Some(owners.uid()), Some(owners.gid()))
        .or_else(|_| chown(path, None, Some(owners.gid())));
    if changed.is_err() && path.metadata()?.gid() != owners.gid() {
        // The group's rights were meant for another group.
        mode &= !GROUP_BITS;
    }
    fs::set_permissions(path, Permissions::from_mode(mode))
}

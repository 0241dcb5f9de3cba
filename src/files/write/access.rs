//! Keeps a new folder as private as the one that it replaces.

use std::io;
use std::path::Path;

use super::replace::entries_below;
use crate::base::os::Access;

/// Gives the folder `new` the rights of `old`. Everything in it gets only the rights that all
/// files, or all folders, in the old one granted.
pub fn inherit_throughout(new: &Path, old: &Path) -> io::Result<()> {
    let mut of_files: Option<Access> = None;
    let mut of_folders: Option<Access> = None;
    for entry in entries_below(old)? {
        let strictest = if entry.kind.is_dir() { &mut of_folders } else { &mut of_files };
        let access = Access::of(&old.join(entry.path))?;
        *strictest = strictest.take().into_iter().chain([access]).reduce(Access::shared_with);
    }
    for entry in entries_below(new)? {
        let strictest = if entry.kind.is_dir() { &of_folders } else { &of_files };
        if let Some(access) = strictest {
            access.give_to_entry(&new.join(entry.path))?;
        }
    }
    Access::of(old)?.give_to(new)
}

//! Adds finished files to a folder, beside what it holds.
//!
//! Invariant: no file is ever replaced. One whose name is taken gets the next of Hive's names:
//! `000000_0_copy_1`, `000000_0_copy_2`, and so on.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::{TempDir, TempPath};

use super::site::Site;
use crate::base::cancel::Cancel;
use crate::base::error::{Result, bail};
use crate::base::os;
use crate::files::encoder::cannot_write;

/// Hidden files that are to join a folder.
#[derive(Debug)]
pub struct StagedAddition {
    /// The files that have been moved into the folder. Dropping one deletes it.
    added: Vec<TempPath>,
    holder: TempDir,
    site: Site,
}

impl StagedAddition {
    pub fn new(folder: &Path, cancel: &Cancel) -> Result<Self> {
        if folder.is_file() {
            bail!(Invalid, "{} is a file, and this statement writes a folder", folder.display());
        }
        let site = Site::prepare(folder, cancel)?;
        Ok(Self { added: Vec::new(), holder: site.holder()?, site })
    }

    /// Where to write now.
    pub fn path(&self) -> PathBuf {
        self.holder.path().into()
    }

    /// Moves the files in. Until [`Self::confirm`], dropping this takes them out again.
    pub(super) fn move_in(&mut self) -> Result<()> {
        self.try_move_in().map_err(|error| cannot_write(&self.site.target, error))
    }

    fn try_move_in(&mut self) -> io::Result<()> {
        self.site.make_target()?;
        let taken = names_in(&self.site.target)?;
        for name in names_in(self.holder.path())? {
            let hidden = self.holder.path().join(&name);
            os::sync_path(&hidden)?;
            let free = self.site.target.join(free_name(&name.to_string_lossy(), &taken));
            // This fails if another program has taken the name meanwhile.
            TempPath::try_from_path(hidden)?.persist_noclobber(&free)?;
            self.added.push(TempPath::try_from_path(free)?);
        }
        os::sync_path(&self.site.target)?;
        os::sync_path(&self.site.parent)
    }

    pub(super) fn confirm(mut self) {
        self.site.keep_folders();
        for file in &mut self.added {
            file.disable_cleanup(true);
        }
    }
}

fn names_in(folder: &Path) -> io::Result<HashSet<OsString>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
}

/// `name`, or the first of its copies' names that is not taken.
fn free_name(name: &str, taken: &HashSet<OsString>) -> OsString {
    let (stem, extension) = name.split_at(name.find('.').unwrap_or(name.len()));
    let mut candidate = OsString::from(name);
    let mut copy = 0;
    while taken.contains(&candidate) {
        copy += 1;
        candidate = format!("{stem}_copy_{copy}{extension}").into();
    }
    candidate
}

//! Puts a finished file or folder in its place in one step.
//!
//! Invariants:
//! - What was at the target is untouched until the new output is complete, and dropping the staging
//!   removes all that was written.
//! - A folder is first swapped with the old one, which can be undone. Only then is the old one
//!   deleted.
//!
//! ```text
//! state      at the target     in the hidden holder
//! Hidden     the old folder    the new folder
//! Swapped    the new folder    the old folder         until `swap_back` or `delete_old`
//! ```

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::{TempDir, TempPath};

use super::access;
use super::replace::{Replace, entries_below, refuse_database};
use super::site::{PREFIX, Site};
use crate::base::cancel::Cancel;
use crate::base::error::{Error, Result, bail};
use crate::base::os::{self, Access, Visibility};
use crate::files::encoder::cannot_write;
use crate::files::folder_names::refuse_other_spelling;

/// The number of the open file that a name such as `/dev/stderr` stands for.
pub fn descriptor(path: &Path) -> Option<u32> {
    if path == Path::new("/dev/stdout") {
        return Some(1);
    }
    if path == Path::new("/dev/stderr") {
        return Some(2);
    }
    let number_in = |folder| path.strip_prefix(folder).ok()?.to_str()?.parse().ok();
    ["/dev/fd", "/proc/self/fd"].into_iter().find_map(number_in)
}

/// A hidden file beside its target, which it replaces by a rename.
#[derive(Debug)]
pub struct StagedFile {
    staged: TempPath,
    site: Site,
}

impl StagedFile {
    /// Returns `None` for a device or a pipe, which can only be written in place.
    pub fn new(path: &Path, cancel: &Cancel) -> Result<Option<Self>> {
        let existing = path.metadata().ok();
        if existing.as_ref().is_some_and(fs::Metadata::is_dir)
            || path.to_string_lossy().ends_with(std::path::is_separator)
        {
            bail!(Invalid, "{} is a folder; name a file, or give PARTITION_BY", path.display());
        }
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Ok(None);
        }
        refuse_database(path)?;
        // Standard output may be redirected to a file, which a rename would not reach.
        if descriptor(path).is_some() {
            return Ok(None);
        }
        if existing.as_ref().is_some_and(|existing| existing.permissions().readonly()) {
            return Err(cannot_write(path, io::ErrorKind::PermissionDenied.into()));
        }
        let site = Site::prepare(path, cancel)?;
        // A replacement is private until it has the old file's rights.
        let visibility = if existing.is_some() { Visibility::Private } else { Visibility::Usual };
        let staged = os::temporary_file(&site.parent, PREFIX, visibility)
            .map_err(|error| cannot_write(path, error.kind().into()))?
            .into_temp_path();
        if existing.is_some() {
            let inherited = Access::of(path).and_then(|access| access.give_to(&staged));
            inherited.map_err(|error| cannot_write(path, error))?;
        }
        Ok(Some(Self { staged, site }))
    }

    pub fn path(&self) -> &Path {
        &self.staged
    }

    pub(super) fn publish(self) -> Result<()> {
        let target = &self.site.target;
        let failed = |error| cannot_write(target, error);
        // All that can be refused comes before the rename.
        self.site.parent.read_dir().map_err(failed)?;
        os::sync_path(&self.staged).map_err(failed)?;
        self.staged.persist(target).map_err(|error| failed(error.into()))?;
        os::sync_path(&self.site.parent).map_err(|error| {
            Error::from(error).context(format_args!(
                "{} was written, but may not outlast a crash",
                target.display()
            ))
        })
    }
}

/// A hidden folder beside its target, with which it is swapped.
#[derive(Debug)]
pub struct StagedFolder {
    replace: Replace,
    state: SwapState,
    /// Holds the new folder and, after the swap, the old one.
    holder: TempDir,
    site: Site,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SwapState {
    Hidden,
    /// The new folder is at the target, where there was nothing.
    Created,
    /// The new folder is at the target, and the old one in the holder.
    Swapped,
}

impl StagedFolder {
    pub fn new(path: &Path, replace: Replace, cancel: &Cancel) -> Result<Self> {
        let site = Site::prepare(path, cancel)?;
        replace.check_target(&site.target)?;
        let holder = site.holder()?;
        let staged = Self { replace, state: SwapState::Hidden, holder, site };
        fs::create_dir(staged.path()).map_err(|error| cannot_write(path, error))?;
        if staged.target().exists() {
            os::pass_on_rights(staged.target(), &staged.path())
                .map_err(|error| cannot_write(path, error))?;
        }
        Ok(staged)
    }

    /// Where to write now.
    pub fn path(&self) -> PathBuf {
        self.holder.path().join("new")
    }

    /// Where it will all be: an absolute path.
    pub fn target(&self) -> &Path {
        &self.site.target
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        fs::write(self.path().join(name), text)
            .map_err(|error| cannot_write(&self.target().join(name), error))
    }

    /// Puts the folder in its place for good. Returns a warning if the old one could not be
    /// deleted.
    pub fn publish(mut self) -> Result<Option<String>> {
        match self.swap_in() {
            Ok(()) => Ok(self.delete_old()),
            Err(error) => self.swap_back().and(Err(error)),
        }
    }

    /// Puts the folder in its place, and keeps the old one. After an error, `swap_back` restores
    /// it.
    pub(super) fn swap_in(&mut self) -> Result<()> {
        let hidden = self.path();
        let target = self.site.target.clone();
        let failed = |error| cannot_write(&target, error);
        self.replace.check_target(&target)?;
        refuse_other_spelling(&target)?;
        let is_replacement = target.exists();
        if is_replacement {
            access::inherit_throughout(&hidden, &target).map_err(failed)?;
        }
        // All must be on disk before it has a public name, or a crash could leave part of it there.
        for entry in entries_below(&hidden).map_err(failed)? {
            os::sync_path(&hidden.join(entry.path)).map_err(failed)?;
        }
        os::sync_path(&hidden).map_err(failed)?;

        if is_replacement {
            self.exchange().map_err(failed)?;
            self.state = SwapState::Swapped;
            // A file may have come since the check. Now that the folder has no public name, no more
            // can.
            self.replace.check_contents(&hidden, &target)?;
        } else {
            // The system refuses this if a folder with anything in it has appeared meanwhile.
            fs::rename(&hidden, &target).map_err(failed)?;
            self.state = SwapState::Created;
        }
        os::sync_path(&self.site.parent).map_err(failed)
    }

    /// Undoes `swap_in`, and deletes the new files. It does nothing if there was no swap.
    pub(super) fn swap_back(&mut self) -> Result<()> {
        let undone = match std::mem::replace(&mut self.state, SwapState::Hidden) {
            SwapState::Hidden => return Ok(()),
            SwapState::Created => fs::rename(self.target(), self.path()),
            SwapState::Swapped => self.exchange(),
        };
        if let Err(error) = undone {
            self.holder.disable_cleanup(true);
            let target = self.target().display();
            let holder = self.holder.path().display();
            bail!(
                Io,
                "the statement failed, but {target} has the new files ({error}); any old ones \
                 are in {holder}"
            );
        }
        // The new folder was public for a moment, so it too may hold somebody's file.
        let written =
            if self.replace == Replace::AnExport { Replace::AnExport } else { Replace::DataFiles };
        if written.remove(&self.path()).is_err() {
            self.holder.disable_cleanup(true);
        }
        // The statement has an error to report already.
        let _ = os::sync_path(&self.site.parent);
        Ok(())
    }

    /// Makes the swap final. It cannot fail: what it cannot delete, it names in a warning.
    pub(super) fn delete_old(mut self) -> Option<String> {
        if std::mem::replace(&mut self.state, SwapState::Hidden) != SwapState::Swapped {
            return None;
        }
        let old = self.path();
        let error = self.replace.remove(&old).err()?;
        self.holder.disable_cleanup(true);
        Some(format!(
            "{} was replaced, but some of what it held is left in {}: {error}",
            self.target().display(),
            old.display()
        ))
    }

    /// Swaps the held folder with the target: in one step where the system can, and otherwise in
    /// three.
    fn exchange(&mut self) -> io::Result<()> {
        let held = self.path();
        let target = &self.site.target;
        if os::exchange(&held, target) {
            return Ok(());
        }
        let aside = held.with_file_name("aside");
        fs::rename(target, &aside)?;
        // Whatever fails from here on, the folder that was set aside must not be deleted with the
        // holder.
        self.holder.disable_cleanup(true);
        let moved = fs::rename(&held, target);
        fs::rename(&aside, if moved.is_ok() { &held } else { target })?;
        self.holder.disable_cleanup(false);
        moved
    }
}

impl Drop for StagedFolder {
    fn drop(&mut self) {
        // Only a panic leaves a swap undecided, and then there is nobody to tell.
        let _ = self.swap_back();
    }
}

/// Where an export is written until it is complete.
#[derive(Debug)]
pub enum Staging {
    File(StagedFile),
    Folder(StagedFolder),
    /// A device or a pipe.
    InPlace,
    /// In a folder that the caller is staging.
    ByCaller,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn staged_over_old_data(root: &Path) -> StagedFolder {
        fs::create_dir(root.join("out")).unwrap();
        fs::write(root.join("out/000000_0"), "old").unwrap();
        let staged =
            StagedFolder::new(&root.join("out"), Replace::DataFiles, &Cancel::default()).unwrap();
        staged.write("000000_0", "new").unwrap();
        staged
    }

    #[test]
    fn a_file_that_comes_while_the_output_is_written_stops_the_swap() {
        let root = TempDir::new().unwrap();
        let staged = staged_over_old_data(root.path());
        fs::write(root.path().join("out/notes.txt"), "mine").unwrap();
        assert!(staged.publish().unwrap_err().message().contains("holds notes.txt"));
        assert_eq!(fs::read_to_string(root.path().join("out/000000_0")).unwrap(), "old");
        assert_eq!(root.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_file_that_comes_to_the_old_folder_after_the_swap_is_kept() {
        let root = TempDir::new().unwrap();
        let mut staged = staged_over_old_data(root.path());
        staged.swap_in().unwrap();
        let late = staged.path().join("notes.txt");
        fs::write(&late, "mine").unwrap();
        assert!(staged.delete_old().unwrap().contains("is left in"));
        assert_eq!(fs::read_to_string(late).unwrap(), "mine");
        assert_eq!(fs::read_to_string(root.path().join("out/000000_0")).unwrap(), "new");
    }
}

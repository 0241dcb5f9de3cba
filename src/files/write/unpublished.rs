//! All that one statement has written outside the database. It takes its place before the
//! statement's tables commit, and gives it up again if that fails.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::addition::StagedAddition;
use super::replace::Replace;
use super::staging::{StagedFile, StagedFolder, Staging};
use crate::base::cancel::Cancel;
use crate::base::error::{Result, bail};

/// What new files do to those that a table's folder holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Beside,
    Instead,
}

impl Placement {
    pub fn overwriting_if(overwrite: bool) -> Self {
        if overwrite { Self::Instead } else { Self::Beside }
    }
}

#[derive(Debug)]
enum Output {
    Replacement(StagedFolder),
    Addition(StagedAddition),
}

#[derive(Debug, Default)]
pub struct Unpublished {
    folders: Vec<Output>,
    /// The targets of the replacements among them.
    replaced: BTreeSet<PathBuf>,
    /// A statement that writes a single file writes nothing else, so this never has to be undone.
    file: Option<StagedFile>,
}

impl Unpublished {
    pub fn add(&mut self, staging: Staging) -> Result<()> {
        match staging {
            Staging::Folder(folder) => {
                let new = folder.target().to_owned();
                // The paths below a folder sort straight after it.
                let below =
                    self.replaced.range(new.clone()..).next().filter(|it| it.starts_with(&new));
                if let Some(other) = new.ancestors().find_map(|it| self.replaced.get(it)).or(below)
                {
                    bail!(
                        Invalid,
                        "the statement writes to both {} and {}, and one would replace the other",
                        other.display(),
                        new.display()
                    );
                }
                self.replaced.insert(new);
                self.folders.push(Output::Replacement(folder));
            }
            Staging::File(file) => self.file = Some(file),
            Staging::InPlace | Staging::ByCaller => {}
        }
        Ok(())
    }

    /// Makes a hidden folder whose files will go to `folder`, and returns its path.
    pub fn stage(
        &mut self,
        folder: &Path,
        placement: Placement,
        cancel: &Cancel,
    ) -> Result<PathBuf> {
        if placement == Placement::Instead {
            let staged = StagedFolder::new(folder, Replace::DataFiles, cancel)?;
            let hidden = staged.path();
            return self.add(Staging::Folder(staged)).map(|()| hidden);
        }
        let staged = StagedAddition::new(folder, cancel)?;
        let hidden = staged.path();
        self.folders.push(Output::Addition(staged));
        Ok(hidden)
    }

    /// Puts everything in its place. [`Self::confirm`] or [`Self::withdraw`] must follow.
    pub fn swap_in(&mut self) -> Result<()> {
        for output in &mut self.folders {
            match output {
                Output::Replacement(folder) => folder.swap_in()?,
                Output::Addition(files) => files.move_in()?,
            }
        }
        self.file.take().map_or(Ok(()), StagedFile::publish)
    }

    /// Deletes what was replaced, and returns any warnings.
    pub fn confirm(self) -> Vec<String> {
        let mut warnings = Vec::new();
        for output in self.folders {
            match output {
                Output::Replacement(folder) => warnings.extend(folder.delete_old()),
                Output::Addition(files) => files.confirm(),
            }
        }
        warnings
    }

    /// Puts back what was replaced, and deletes the new files.
    pub fn withdraw(self) -> Result<()> {
        // The last goes first, since an earlier one may have made the parent that they share.
        for output in self.folders.into_iter().rev() {
            match output {
                Output::Replacement(mut folder) => folder.swap_back()?,
                Output::Addition(files) => drop(files),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn withdrawing_restores_every_target() {
        let root = tempfile::TempDir::new().unwrap();
        let old = root.path().join("out/000000_0");
        fs::create_dir(root.path().join("out")).unwrap();
        fs::write(&old, "old").unwrap();
        let mut exports = Unpublished::default();
        let outputs = [
            ("out", Placement::Instead),
            ("out", Placement::Beside),
            ("a/b", Placement::Instead),
            ("a/c", Placement::Beside),
        ];
        for (name, placement) in outputs {
            let hidden = exports.stage(&root.path().join(name), placement, &Cancel::default());
            fs::write(hidden.unwrap().join("000000_0"), "new").unwrap();
        }
        exports.swap_in().unwrap();
        assert_eq!(fs::read_to_string(&old).unwrap(), "new");
        assert!(root.path().join("out/000000_0_copy_1").is_file());
        exports.withdraw().unwrap();
        assert_eq!(fs::read_to_string(&old).unwrap(), "old");
        assert_eq!(root.path().join("out").read_dir().unwrap().count(), 1);
        assert_eq!(root.path().read_dir().unwrap().count(), 1);
    }
}

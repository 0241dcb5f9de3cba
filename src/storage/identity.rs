//! Notices that a database file has been deleted, replaced or written over while it is open.
//!
//! An open file outlives its name, so without these checks a commit would succeed and never be seen
//! again.
//!
//! | the file was | which shows in that | after which |
//! |---|---|---|
//! | deleted, moved or renamed over | a path that it was opened by leads elsewhere | writes fail, and reads go on |
//! | written over in place | the slots hold a root that no skep put there | all work fails |

use std::io;
use std::path::{Component, Path, PathBuf};

use crate::base::error::{Error, Result, error};
use crate::base::os::{FileId, file_id_at};

/// A path by which a file was opened.
#[derive(PartialEq, Eq)]
pub struct FileName {
    /// Absolute, so that a change of the working directory does not matter. Symbolic links are
    /// followed at each check.
    path: PathBuf,
    file: FileId,
}

impl FileName {
    pub fn new(path: &Path, file: FileId) -> Result<Self> {
        let mut path = std::path::absolute(path)?;
        // A path through `..` would stop working if the folder that it climbs out of were removed.
        if path.components().any(|component| component == Component::ParentDir)
            && let (Some(folder), Some(name)) = (path.parent(), path.file_name())
        {
            path = dunce::canonicalize(folder)?.join(name);
        }
        Ok(Self { path, file })
    }

    /// Fails unless the path still leads to the file.
    pub fn check(&self) -> Result<()> {
        let fate = match file_id_at(&self.path) {
            Ok(found) if found == self.file => return Ok(()),
            Ok(_) => "replaced by another",
            Err(cause)
                if matches!(
                    cause.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                "deleted or moved"
            }
            // A process that has given up its privileges may no longer be able to look.
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => return Ok(()),
            Err(cause) => {
                return Err(
                    Error::from(cause).context(format!("cannot find {}", self.path.display()))
                );
            }
        };
        let path = self.path.display();
        let error = error!(
            Io,
            "the database file {path} has been {fate} since it was opened, so nothing was committed"
        );
        Err(error.with_hint(
            "open the database again; before that, VACUUM INTO 'new.skep' can save what it held",
        ))
    }
}

/// The error for a file that another program has written over in place.
pub(super) fn overwritten() -> Error {
    error!(
        Io,
        "the database file has been replaced: another program wrote over it while it was open"
    )
    .with_hint("close the database and open it again")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_depends_neither_on_the_working_directory_nor_on_a_folder_that_it_climbs_out_of()
    -> Result<()> {
        let relative = Path::new("Cargo.toml");
        let name = FileName::new(relative, file_id_at(relative)?)?;
        assert_eq!(name.path, std::env::current_dir()?.join(relative));

        let folder = tempfile::tempdir()?;
        let path = folder.path().join("work/../file");
        std::fs::create_dir(folder.path().join("work"))?;
        std::fs::write(&path, "")?;
        let name = FileName::new(&path, file_id_at(&path)?)?;
        std::fs::remove_dir(folder.path().join("work"))?;
        name.check()
    }
}

//! Decides whether a folder may be replaced, from the names of what it holds.
//!
//! Invariant: a file that skep, Hive or Spark would not have put there is never deleted. Links are
//! never followed.

use std::fs::{self, File, FileType};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::base::error::{Error, Result, bail, error};
use crate::files::encoder::cannot_write;
use crate::files::limits::MAX_DEPTH;

/// What may be in a folder that is written over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replace {
    Nothing,
    /// Only what EXPORT writes.
    AnExport,
    /// Data files, partition folders and markers, as skep, Hive and Spark name them.
    DataFiles,
}

/// A file, folder or link within a folder.
pub struct FolderEntry {
    /// Relative to that folder.
    pub path: PathBuf,
    pub kind: FileType,
}

/// All that is in a folder and below it, sorted, so that each folder comes before its contents.
pub fn entries_below(root: &Path) -> io::Result<Vec<FolderEntry>> {
    let mut entries = Vec::new();
    let mut unlisted = vec![PathBuf::new()];
    while let Some(folder) = unlisted.pop() {
        if folder.iter().count() > 2 * MAX_DEPTH {
            return Err(io::Error::other("it is too many folders deep"));
        }
        for entry in root.join(&folder).read_dir()? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            let kind = entry.file_type()?;
            if kind.is_dir() {
                unlisted.push(path.clone());
            }
            entries.push(FolderEntry { path, kind });
        }
    }
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(entries)
}

/// Fails if a file begins as a skep database does.
pub fn refuse_database(path: &Path) -> Result<()> {
    let mut start = [0; 5];
    if File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"\x89SKEP"
    {
        bail!(Invalid, "{} is a skep database, and will not be written over", path.display());
    }
    Ok(())
}

/// Which files a command that names them may delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletable {
    /// Those that an overwrite would replace.
    DataFiles,
    /// Any but a database. It is for a user who may run programs, and so could delete them anyway.
    AnyFiles,
}

impl Deletable {
    /// Fails unless the file, or all in the folder, may be deleted.
    pub fn check(self, path: &Path) -> Result<()> {
        let kind = path.symlink_metadata()?.file_type();
        let below = if kind.is_dir() { entries_below(path)? } else { Vec::new() };
        let below =
            below.into_iter().map(|entry| FolderEntry { path: path.join(entry.path), ..entry });
        for entry in below.chain([FolderEntry { path: path.into(), kind }]) {
            if entry.kind.is_file() {
                refuse_database(&entry.path)?;
            }
            if self == Self::DataFiles && !entry.kind.is_dir() && !Replace::DataFiles.allows(&entry)
            {
                let name = entry.path.display();
                let error = error!(Forbidden, "{name} is not a data file of skep, Hive or Spark");
                return Err(
                    error.with_hint("skep hive, or --allow-scripts, lets dfs change any file")
                );
            }
        }
        Ok(())
    }
}

impl Replace {
    /// Fails unless `target`, an absolute path through no links, is absent or may be replaced.
    pub fn check_target(self, target: &Path) -> Result<()> {
        let shown = target.display();
        let Ok(metadata) = target.symlink_metadata() else { return Ok(()) };
        if !metadata.is_dir() {
            bail!(Invalid, "{shown} is a file, and this statement writes a folder");
        }
        let in_use =
            [std::env::current_dir().ok(), std::env::home_dir(), Some(std::env::temp_dir())];
        let is_within = |folder: PathBuf| {
            dunce::canonicalize(folder).is_ok_and(|folder| folder.starts_with(target))
        };
        if in_use.into_iter().flatten().any(is_within) {
            let error = error!(
                Invalid,
                "{shown} holds the current, home or temporary folder, and will not be written over"
            );
            return Err(error.with_hint("name a folder within it"));
        }
        self.check_contents(target, target)
    }

    /// Fails if `folder` holds anything that may not be replaced. The user knows it as `target`.
    pub fn check_contents(self, folder: &Path, target: &Path) -> Result<()> {
        let entries = entries_below(folder).map_err(|error| cannot_write(target, error))?;
        // Data files alone do not make an export.
        let is_of_this_kind = self != Self::AnExport || folder.join("register.sql").is_file();
        let mut foreign_folder = None;
        for entry in &entries {
            if entry.kind.is_file() {
                refuse_database(&folder.join(&entry.path))?;
            }
            if is_of_this_kind && self.allows(entry) {
                continue;
            }
            // A file tells the user more than the folder that it is in.
            if !entry.kind.is_dir() {
                return Err(self.refusal(target, entry));
            }
            foreign_folder = foreign_folder.or(Some(entry));
        }
        foreign_folder.map_or(Ok(()), |entry| Err(self.refusal(target, entry)))
    }

    /// Deletes a folder that has been checked. It fails at anything that has come since, and leaves
    /// that.
    pub fn remove(self, folder: &Path) -> io::Result<()> {
        // In reverse, what is in a folder comes before the folder.
        for entry in entries_below(folder)?.iter().rev().filter(|entry| self.allows(entry)) {
            let path = folder.join(&entry.path);
            if entry.kind.is_dir() { fs::remove_dir(path)? } else { fs::remove_file(path)? }
        }
        fs::remove_dir(folder)
    }

    /// Whether an entry, by its name, kind and depth, is one that may be deleted.
    fn allows(self, entry: &FolderEntry) -> bool {
        let Some(name) = entry.path.file_name().and_then(|name| name.to_str()) else {
            return false;
        };
        let depth = entry.path.iter().count();
        let is_data = || {
            entry.kind.is_dir() && is_data_folder(name)
                || entry.kind.is_file() && is_data_file(name)
        };
        match self {
            Self::Nothing => false,
            Self::DataFiles => is_data(),
            // The first two levels of an export are databases and tables.
            Self::AnExport if depth > 2 => is_data(),
            Self::AnExport if entry.kind.is_dir() => true,
            Self::AnExport => {
                entry.kind.is_file()
                    && depth == 1
                    && matches!(name, "register.sql" | "schema.sql" | "_rows")
            }
        }
    }

    fn refusal(self, target: &Path, foreign: &FolderEntry) -> Error {
        let target = target.display();
        let name = foreign.path.display();
        let (message, hint) = match self {
            Self::Nothing => (
                format!("{target} is not empty: it holds {name}"),
                "name a new folder, or give the option overwrite to replace the data files in \
                 this one",
            ),
            Self::AnExport => (
                format!("{target} holds {name}, which is not part of an earlier export"),
                "name a new folder",
            ),
            Self::DataFiles => (
                format!("{target} holds {name}, which is not a data file of skep, Hive or Spark"),
                "name a new folder, or move that away first: all that the folder holds is replaced",
            ),
        };
        error!(AlreadyExists, "{message}").with_hint(hint)
    }
}

/// A partition, or what Hive makes for a branch of a UNION ALL.
fn is_data_folder(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("^([^.=][^=]*=[^=]+|HIVE_UNION_SUBDIR_[0-9]+)$").expect("the pattern is valid")
    });
    NAME.is_match(name)
}

/// The patterns are narrow on purpose: `202401_1.csv` and `part-00001-notes.txt` are somebody's own
/// files.
pub(super) fn is_data_file(name: &str) -> bool {
    const PATTERN: &str = r"(?x) ^(
        # Hive: the task, the attempt, and a number for each name that was taken.
        0[0-9]{5} _ (0|[1-9][0-9]{0,3}) (_copy_[0-9]+)* (\.(gz|bz2|deflate|snappy|lz4|lzo|lzo_deflate|zst))?
        # The copy that LOAD DATA makes.
      | 0[0-9]{5}_0 (_copy_[0-9]+)* \.loaded\. .+
        # skep, Spark and MapReduce: the task, the job, the bucket, the file's number, and extensions.
      | part- ([mr]-)? [0-9]{5,6}
        (-skep | (-tid-[0-9]+)? -[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12} (-[0-9]+){0,2})?
        (_[0-9]{5})? ([-.]c[0-9]{3,})?
        (\.(csv|json|txt|parquet|orc|avro|gz|bz2|deflate|snappy|lz4|lz4raw|lz4hadoop|lzo|zlib|zst|zstd|br)){0,2}
        # Markers.
      | _SUCCESS | _metadata | _common_metadata | _(started|committed)_[0-9]+ | [^=]+=[^=]+_\$folder\$
    )$";
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(PATTERN).expect("the pattern is valid"));
    // Hadoop keeps the checksum of `name` in `.name.crc`.
    let checksummed = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc"));
    NAME.is_match(checksummed.unwrap_or(name))
}

//! Puts a finished file or folder in its place in one step.
//!
//! Invariant: until `publish` succeeds, what was at the target is untouched; and dropping the staging removes all
//! that was written. A database file is never replaced, by its own name or by a folder's.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempDir, TempPath};

use crate::error::{Error, Result, bail, error};
use crate::files::limits::MAX_DEPTH;

const PREFIX: &str = ".skep-writing-";

/// What may be in a folder that is written over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replace {
    Nothing,
    /// Only what EXPORT writes.
    AnExport,
    Anything,
}

pub fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::from(error).context(format_args!("cannot write {}", path.display()))
}

/// The absolute path, through any links, and its folder, which exists.
fn resolve(path: &Path) -> Result<(PathBuf, PathBuf)> {
    let resolved = path.canonicalize().or_else(|_| {
        let absolute = std::path::absolute(path)?;
        let (parent, name) = absolute.parent().zip(absolute.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
        fs::create_dir_all(parent).and_then(|()| Ok(parent.canonicalize()?.join(name)))
    });
    let resolved = resolved.map_err(|error| cannot_write(path, error))?;
    let parent = resolved.parent().ok_or_else(|| error!(Invalid, "the root folder cannot be written over"))?.into();
    Ok((resolved, parent))
}

fn refuse_database(path: &Path) -> Result<()> {
    let mut start = [0; 5];
    if File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"\x89SKEP" {
        bail!(Invalid, "{} is a skep database, and will not be written over", path.display());
    }
    Ok(())
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// The number of the open file that a name such as `/dev/stderr` stands for.
pub fn descriptor(path: &Path) -> Option<u32> {
    let numbered =
        || ["/dev/fd", "/proc/self/fd"].iter().find_map(|at| path.strip_prefix(at).ok()?.to_str()?.parse().ok());
    [("/dev/stdout", 1), ("/dev/stderr", 2)].iter().find(|it| path == Path::new(it.0)).map(|it| it.1).or_else(numbered)
}

#[derive(Debug)]
pub struct StagedFile {
    target: PathBuf,
    /// `None` for a device or a pipe, which can only be written in place.
    staged: Option<TempPath>,
}

impl StagedFile {
    pub fn new(path: &Path) -> Result<Self> {
        let existing = path.metadata().ok();
        if existing.as_ref().is_some_and(fs::Metadata::is_dir) || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            bail!(Invalid, "{} is a folder; name a file, or give PARTITION_BY", path.display());
        }
        let is_device = existing.as_ref().is_some_and(|existing| !existing.is_file());
        if !is_device {
            refuse_database(path)?;
        }
        if is_device || descriptor(path).is_some() {
            return Ok(Self { target: path.into(), staged: None });
        }
        let (target, parent) = resolve(path)?;
        let kept = existing.map(|existing| existing.permissions());
        if kept.as_ref().is_some_and(Permissions::readonly) {
            return Err(cannot_write(path, io::ErrorKind::PermissionDenied.into()));
        }
        let permissions = kept.clone().unwrap_or(Permissions::from_mode(0o666));
        let staged = Builder::new().prefix(PREFIX).permissions(permissions).tempfile_in(parent);
        let staged = staged.map_err(|error| cannot_write(path, error.kind().into()))?.into_temp_path();
        // The umask has had its say, which is right only for a new file.
        kept.map_or(Ok(()), |kept| fs::set_permissions(&staged, kept)).map_err(|error| cannot_write(path, error))?;
        Ok(Self { target, staged: Some(staged) })
    }

    pub fn path(&self) -> &Path {
        self.staged.as_deref().unwrap_or(&self.target)
    }

    pub fn publish(self) -> Result<()> {
        let Some(staged) = self.staged else { return Ok(()) };
        let published = sync(&staged).and_then(|()| Ok(staged.persist(&self.target)?));
        published
            .and_then(|()| self.target.parent().map_or(Ok(()), sync))
            .map_err(|error| cannot_write(&self.target, error))
    }
}

#[derive(Debug)]
pub struct StagedFolder {
    target: PathBuf,
    replace: Replace,
    /// Holds the new folder and, after the exchange, the old one.
    holder: TempDir,
}

impl StagedFolder {
    pub fn new(path: &Path, replace: Replace) -> Result<Self> {
        let (target, parent) = resolve(path)?;
        check_replaceable(&target, replace)?;
        let holder = Builder::new()
            .prefix(PREFIX)
            .tempdir_in(parent)
            .map_err(|error| cannot_write(path, error.kind().into()))?;
        let staged = Self { target, replace, holder };
        fs::create_dir(staged.path()).map_err(|error| cannot_write(path, error))?;
        Ok(staged)
    }

    /// Where to write now.
    pub fn path(&self) -> PathBuf {
        self.holder.path().join("new")
    }

    /// Where it will all be: an absolute path.
    pub fn target(&self) -> &Path {
        &self.target
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        fs::write(self.path().join(name), text).map_err(|error| cannot_write(&self.target.join(name), error))
    }

    pub fn publish(self) -> Result<()> {
        let (new, target) = (self.path(), &self.target);
        visit(&new, 0, &mut |path| sync(path).map_err(|error| cannot_write(target, error)))?;
        check_replaceable(target, self.replace)?;
        let moved = match target.metadata() {
            Ok(old) => fs::set_permissions(&new, old.permissions()).and_then(|()| exchange(&new, target)),
            Err(_) => fs::rename(&new, target),
        };
        moved.and_then(|()| target.parent().map_or(Ok(()), sync)).map_err(|error| cannot_write(target, error))
    }
}

/// Where an export is written until it is complete.
#[derive(Debug)]
pub enum Staging {
    File(StagedFile),
    Folder(StagedFolder),
    ByCaller,
}

/// The finished exports of one statement. They take their places only once all of it has succeeded.
#[derive(Debug, Default)]
pub struct Unpublished(Vec<Staging>);

impl Unpublished {
    pub fn add(&mut self, staging: Staging) -> Result<()> {
        for earlier in &self.0 {
            if let (Staging::Folder(StagedFolder { target: a, .. }), Staging::Folder(StagedFolder { target: b, .. })) =
                (earlier, &staging)
                && (a.starts_with(b) || b.starts_with(a))
            {
                bail!(
                    Invalid,
                    "the statement writes to both {} and {}, and one would replace the other",
                    a.display(),
                    b.display()
                );
            }
        }
        self.0.push(staging);
        Ok(())
    }

    pub fn publish(self) -> Result<()> {
        self.0.into_iter().try_for_each(|staging| match staging {
            Staging::File(file) => file.publish(),
            Staging::Folder(folder) => folder.publish(),
            Staging::ByCaller => Ok(()),
        })
    }
}

/// Calls `action` on all that is in a folder, and then on the folder. Links are left alone.
fn visit(path: &Path, depth: usize, action: &mut dyn FnMut(&Path) -> Result<()>) -> Result<()> {
    let cannot_list = |error| cannot_write(path, error);
    let kind = path.symlink_metadata().map_err(cannot_list)?.file_type();
    if depth > 2 * MAX_DEPTH {
        bail!(Limit, "{} is too many folders deep", path.display());
    }
    if kind.is_dir() {
        let entries: Vec<_> = path.read_dir().and_then(|entries| entries.collect()).map_err(cannot_list)?;
        entries.iter().try_for_each(|entry: &fs::DirEntry| visit(&entry.path(), depth + 1, action))?;
    }
    if kind.is_dir() || kind.is_file() { action(path) } else { Ok(()) }
}

fn check_replaceable(target: &Path, replace: Replace) -> Result<()> {
    let shown = target.display();
    if !target.exists() {
        return Ok(());
    }
    if !target.is_dir() {
        bail!(Invalid, "{shown} is a file, and this statement writes a folder");
    }
    let in_use = [std::env::current_dir().ok(), std::env::home_dir(), Some(std::env::temp_dir())];
    if in_use.into_iter().flatten().any(|folder| folder.canonicalize().is_ok_and(|folder| folder.starts_with(target))) {
        let error =
            error!(Invalid, "{shown} holds the current, home or temporary folder, and will not be written over");
        return Err(error.with_hint("name a folder within it"));
    }
    let is_export = target.join("register.sql").exists();
    visit(target, 0, &mut |path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_exported = name.starts_with("part-") && name.ends_with(".parquet")
            || matches!(&*name, "register.sql" | "schema.sql" | "_rows");
        match replace {
            _ if path.is_dir() => Ok(()),
            Replace::Nothing => Err(error!(AlreadyExists, "{shown} is not empty")
                .with_hint("the option OVERWRITE replaces all that it holds")),
            Replace::AnExport if !(is_export && is_exported) => {
                Err(error!(AlreadyExists, "{shown} holds {name}, which is not part of an earlier export")
                    .with_hint("name a new folder"))
            }
            _ => refuse_database(path),
        }
    })
}

/// Swaps two folders: in one step where the system can, and otherwise in two, the first of which is undone on failure.
fn exchange(new: &Path, target: &Path) -> io::Result<()> {
    if crate::os::exchange(new, target) {
        return Ok(());
    }
    let old = new.with_file_name("old");
    fs::rename(target, &old)?;
    fs::rename(new, target).or_else(|error| fs::rename(&old, target).and(Err(error)))
}

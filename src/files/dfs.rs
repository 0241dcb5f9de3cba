//! Hadoop's file commands, as `dfs -ls /path`, on the folder that stands for the cluster.
//!
//! Invariants:
//! - Nothing outside `fs_root` is changed, except that `-get` makes new local files.
//! - A skep database is never deleted, moved or replaced, and nor is the root.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use chrono::{DateTime, Local};

use super::listing::{entries, is_clutter};
use super::paths::Paths;
use super::write::{Deletable, entries_below};
use crate::base::error::{Error, Result, bail, error};
use crate::base::os::{self, Visibility};
use crate::sql::FileSystem;

/// The commands that change only what a single machine does not have.
const WITHOUT_EFFECT: [&str; 6] = ["-chgrp", "-chmod", "-chown", "-expunge", "-setfacl", "-setrep"];

const COMMANDS: &str = "-cat -copyFromLocal -copyToLocal -count -cp -du -get -getmerge -ls -mkdir \
    -mv -put -rm -rmdir -rmr -test -touchz";

/// One command, with its flags apart from its paths.
pub struct Dfs<'a> {
    paths: &'a Paths,
    root: &'a Path,
    deletable: Deletable,
    flags: Vec<&'a str>,
    operands: Vec<&'a str>,
}

impl<'a> Dfs<'a> {
    /// Runs the command that `words` spell, and returns the lines that it prints.
    pub fn run(words: &'a [String], paths: &'a Paths, deletable: Deletable) -> Result<Vec<String>> {
        let Some(root) = paths.root() else {
            let error = error!(Invalid, "dfs works on a cluster, and fs_root is not set");
            return Err(error.with_hint("SET fs_root=DIR names the folder that stands for it"));
        };
        // Hadoop's own settings, as in `-Dkey=value`, may come first.
        let mut words = words.iter().map(String::as_str).skip_while(|word| word.starts_with("-D"));
        let command = words.next().unwrap_or_default();
        let (flags, operands) = words.partition(|word| word.starts_with('-'));
        let dfs = Self { paths, root, deletable, flags, operands };
        dfs.dispatch(command).map_err(|error| error.context(format_args!("dfs {command}")))
    }

    fn dispatch(&self, command: &str) -> Result<Vec<String>> {
        match command {
            "-ls" | "-lsr" => return self.list(command == "-lsr" || self.has("-R")),
            "-cat" => return self.contents(),
            "-du" | "-dus" => return self.usage(command == "-dus" || self.has("-s")),
            "-count" => return self.count(),
            "-mkdir" => self.each(|path| Ok(fs::create_dir_all(self.resolve(path)?)?)),
            "-touch" | "-touchz" => self.each(|path| touch(&self.resolve(path)?)),
            "-test" => self.each(|path| self.test(path)),
            "-rm" => self.each(|path| self.remove(path, self.has("-r") || self.has("-R"))),
            "-rmr" => self.each(|path| self.remove(path, true)),
            "-rmdir" => self.each(|path| self.remove_empty(path)),
            "-put" | "-copyFromLocal" => self.copy(FileSystem::Local, FileSystem::Cluster),
            "-get" | "-copyToLocal" => self.copy(FileSystem::Cluster, FileSystem::Local),
            "-cp" => self.copy(FileSystem::Cluster, FileSystem::Cluster),
            "-mv" => self.rename(),
            "-getmerge" => self.merge(),
            _ if WITHOUT_EFFECT.contains(&command) => Ok(()),
            _ => Err(error!(Unsupported, "there is no such command")
                .with_hint(format!("the commands are {COMMANDS}"))),
        }?;
        Ok(Vec::new())
    }

    fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }

    fn each(&self, action: impl Fn(&str) -> Result<()>) -> Result<()> {
        if self.operands.is_empty() {
            bail!(Invalid, "expected a path");
        }
        self.operands.iter().try_for_each(|path| action(path).map_err(|error| error.context(path)))
    }

    /// A path on the cluster. Not even `file:` leads elsewhere.
    fn resolve(&self, path: &str) -> Result<PathBuf> {
        if path.starts_with("file:") {
            bail!(Forbidden, "{path} is outside fs_root");
        }
        self.paths.resolve(path, FileSystem::Cluster)
    }

    /// What a path or a glob stands for, which may be nothing.
    fn matches(&self, pattern: &str, side: FileSystem) -> Result<Vec<PathBuf>> {
        let path = match side {
            FileSystem::Cluster => self.resolve(pattern)?,
            FileSystem::Local => self.paths.resolve(pattern, side)?,
        };
        if path.symlink_metadata().is_ok() {
            return Ok(vec![path]);
        }
        // The root's own name is no pattern.
        let glob = match path.strip_prefix(self.root) {
            Ok(below) => {
                Path::new(&glob::Pattern::escape(&self.root.to_string_lossy())).join(below)
            }
            Err(_) => path,
        };
        let found = glob::glob(&glob.to_string_lossy())
            .map_err(|error| error!(Invalid, "{pattern} is not a valid glob: {}", error.msg))?;
        found.flatten().map(|path| self.paths.confine(&path).map(|()| path)).collect()
    }

    /// What some patterns stand for. Each must stand for something.
    fn existing(&self, patterns: &[&str], side: FileSystem) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for pattern in patterns {
            let matches = self.matches(pattern, side)?;
            if matches.is_empty() {
                bail!(Io, "{pattern}: no such file or folder");
            }
            found.extend(matches);
        }
        Ok(found)
    }

    /// The path as the cluster would show it.
    fn shown(&self, path: &Path) -> String {
        format!("/{}", path.strip_prefix(self.root).unwrap_or(path).display())
    }

    fn list(&self, is_recursive: bool) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for path in self.existing(&self.operands, FileSystem::Cluster)? {
            let listed = if !path.is_dir() || self.has("-d") {
                vec![path]
            } else if is_recursive {
                entries_below(&path)?.into_iter().map(|entry| path.join(entry.path)).collect()
            } else {
                let inside = entries(&path)?;
                lines.extend((!inside.is_empty()).then(|| format!("Found {} items", inside.len())));
                inside
            };
            for path in listed {
                let metadata = path.symlink_metadata()?;
                let (mode, bytes) = if metadata.is_dir() {
                    ("drwxr-xr-x   -", 0)
                } else {
                    ("-rw-r--r--   1", metadata.len())
                };
                let time = DateTime::<Local>::from(metadata.modified()?).format("%Y-%m-%d %H:%M");
                lines.push(format!("{mode} hive hive {bytes:>10} {time} {}", self.shown(&path)));
            }
        }
        Ok(lines)
    }

    fn contents(&self) -> Result<Vec<String>> {
        const MOST_BYTES: u64 = 64 << 20;
        let files = self.existing(&self.operands, FileSystem::Cluster)?;
        let mut bytes = Vec::new();
        for file in files {
            if bytes.len() as u64 + file.metadata()?.len() > MOST_BYTES {
                bail!(Limit, "it shows at most {MOST_BYTES} bytes");
            }
            bytes.extend(fs::read(file)?);
        }
        Ok(String::from_utf8_lossy(&bytes).lines().map(String::from).collect())
    }

    fn usage(&self, is_summary: bool) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for path in self.existing(&self.operands, FileSystem::Cluster)? {
            for path in if is_summary || !path.is_dir() { vec![path] } else { entries(&path)? } {
                lines.push(format!("{}  {}", Totals::of(&path)?.bytes, self.shown(&path)));
            }
        }
        Ok(lines)
    }

    fn count(&self) -> Result<Vec<String>> {
        let line = |path: PathBuf| {
            let Totals { folders, files, bytes } = Totals::of(&path)?;
            Ok(format!("{folders:>12} {files:>12} {bytes:>18} {}", self.shown(&path)))
        };
        self.existing(&self.operands, FileSystem::Cluster)?.into_iter().map(line).collect()
    }

    /// The statement fails where Hadoop's exit status would say no.
    fn test(&self, pattern: &str) -> Result<()> {
        let holds = |path: &PathBuf| match self.flags.first().copied() {
            Some("-d") => path.is_dir(),
            Some("-f") => path.is_file(),
            Some("-s") => Totals::of(path).is_ok_and(|totals| totals.bytes > 0),
            Some("-z") => Totals::of(path).is_ok_and(|totals| totals.bytes == 0),
            _ => true,
        };
        if !self.matches(pattern, FileSystem::Cluster)?.iter().any(holds) {
            bail!(Io, "the test does not hold");
        }
        Ok(())
    }

    fn remove(&self, pattern: &str, is_recursive: bool) -> Result<()> {
        let found = self.matches(pattern, FileSystem::Cluster)?;
        if found.is_empty() && !self.has("-f") {
            bail!(Io, "no such file or folder");
        }
        // Everything is checked before anything goes.
        for path in &found {
            if path.is_dir() && !is_recursive {
                return Err(error!(Invalid, "it is a folder").with_hint("add -r"));
            }
            self.check_deletable(path)?;
        }
        for path in found {
            if path.symlink_metadata()?.is_dir() {
                fs::remove_dir_all(path)?
            } else {
                fs::remove_file(path)?
            }
        }
        Ok(())
    }

    fn check_deletable(&self, path: &Path) -> Result<()> {
        if path == self.root {
            bail!(Forbidden, "the root cannot be deleted or moved");
        }
        self.deletable.check(path)
    }

    fn remove_empty(&self, pattern: &str) -> Result<()> {
        for path in self.existing(&[pattern], FileSystem::Cluster)? {
            self.check_deletable(&path)?;
            fs::remove_dir(path)?;
        }
        Ok(())
    }

    /// Each source with the path that it is to have: the last operand, or its name within that.
    fn transfers(&self, from: FileSystem, to: FileSystem) -> Result<Vec<(PathBuf, PathBuf)>> {
        let Some((last, sources)) = self.operands.split_last().filter(|(_, it)| !it.is_empty())
        else {
            bail!(Invalid, "expected a source and a destination");
        };
        let destination = match to {
            FileSystem::Cluster => self.resolve(last)?,
            FileSystem::Local => self.paths.resolve(last, to)?,
        };
        let sources = self.existing(sources, from)?;
        let is_folder = destination.is_dir() || last.ends_with('/');
        if sources.len() > 1 && !is_folder {
            bail!(Invalid, "{last} is not a folder");
        }
        let transfer = |source: PathBuf| {
            let name = source.file_name().filter(|_| is_folder);
            let target = name.map_or(destination.clone(), |name| destination.join(name));
            self.paths.confine(&target).map(|()| (source, target))
        };
        sources.into_iter().map(transfer).collect()
    }

    fn copy(&self, from: FileSystem, to: FileSystem) -> Result<()> {
        for (source, target) in self.transfers(from, to)? {
            let mut files = vec![(source.clone(), target.clone())];
            if source.is_dir() {
                let below = entries_below(&source)?.into_iter().map(|entry| entry.path);
                files.extend(below.map(|path| (source.join(&path), target.join(&path))));
            }
            for (source, target) in files {
                self.paths.confine(&source)?;
                self.paths.confine(&target)?;
                if source.is_dir() {
                    fs::create_dir_all(target)?;
                    continue;
                }
                let replaces = self.has("-f") && to == FileSystem::Cluster && target.is_file();
                if replaces {
                    self.check_deletable(&target)?;
                }
                write_new(&target, &[source], replaces)?;
            }
        }
        Ok(())
    }

    fn rename(&self) -> Result<()> {
        for (source, target) in self.transfers(FileSystem::Cluster, FileSystem::Cluster)? {
            self.check_deletable(&source)?;
            if target.symlink_metadata().is_ok() {
                bail!(AlreadyExists, "{} exists already", self.shown(&target));
            }
            make_parent(&target)?;
            fs::rename(source, target)?;
        }
        Ok(())
    }

    /// Joins the files of some folders into one local file.
    fn merge(&self) -> Result<()> {
        let Some((last, sources)) = self.operands.split_last().filter(|(_, it)| !it.is_empty())
        else {
            bail!(Invalid, "expected a source and a destination");
        };
        let mut files = Vec::new();
        for source in self.existing(sources, FileSystem::Cluster)? {
            files.extend(if source.is_dir() { entries(&source)? } else { vec![source] });
        }
        files.retain(|file| file.is_file() && !is_clutter(file));
        files.iter().try_for_each(|file| self.paths.confine(file))?;
        write_new(&self.paths.resolve(last, FileSystem::Local)?, &files, false)
    }
}

#[derive(Default)]
struct Totals {
    folders: u64,
    files: u64,
    bytes: u64,
}

impl Totals {
    /// Of a file, or of a folder and all below it.
    fn of(path: &Path) -> io::Result<Self> {
        let below = if path.is_dir() { entries_below(path)? } else { Vec::new() };
        let mut totals = Self::default();
        for path in below.iter().map(|entry| path.join(&entry.path)).chain([path.into()]) {
            let metadata = path.symlink_metadata()?;
            if metadata.is_dir() {
                totals.folders += 1;
            } else {
                totals.files += 1;
                totals.bytes += metadata.len();
            }
        }
        Ok(totals)
    }
}

fn make_parent(path: &Path) -> io::Result<PathBuf> {
    let parent = std::path::absolute(path)?.parent().map(PathBuf::from).unwrap_or_default();
    fs::create_dir_all(&parent)?;
    Ok(parent)
}

/// Makes an empty file, unless there is one.
fn touch(path: &Path) -> Result<()> {
    make_parent(path)?;
    Ok(File::options().create(true).append(true).open(path).map(drop)?)
}

/// Writes the bytes of `sources` to `target`, which appears whole or not at all.
fn write_new(target: &Path, sources: &[PathBuf], replaces: bool) -> Result<()> {
    let mut hidden = os::temporary_file(&make_parent(target)?, ".skep-", Visibility::Usual)?;
    for source in sources {
        io::copy(&mut File::open(source)?, &mut hidden)?;
    }
    let persisted =
        if replaces { hidden.persist(target) } else { hidden.persist_noclobber(target) };
    persisted.map(drop).map_err(|failure| match failure.error.kind() {
        ErrorKind::AlreadyExists => error!(AlreadyExists, "{} exists already", target.display()),
        _ => Error::from(failure.error),
    })
}

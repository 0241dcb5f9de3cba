//! Finds the files that paths, globs and folders stand for, and the partition values in their
//! paths.
//!
//! Invariant: the order is that of the sorted paths, so the same files always give rows in the same
//! order.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::input::{InputFile, cannot_read};
use super::limits::MAX_DEPTH;
use super::table_formats::{TableFormat, is_acid_folder, refuse_table_formats};
use super::values::{Misfit, Spelling, read_value};

use crate::base::error::{Result, bail, error};
use crate::base::settings::from_home;
use crate::types::format::{DEFAULT_PARTITION, unescape_path_name};
use crate::types::parse::parse_scalar;
use crate::types::{DataType, Scalar};

pub struct ListedFile {
    pub input: InputFile,
    /// From the `name=value` folders on the way to the file. `None` is the default partition.
    pub partition: Vec<(String, Option<String>)>,
}

/// Fails for a file that must not be read, such as one that a link puts outside `fs_root`.
pub type Admit<'a> = &'a dyn Fn(&Path) -> Result<()>;

/// A path that is not on the cluster: `~` is the home folder, and `file:` is the only scheme.
pub fn local_path(path: &str) -> Result<PathBuf> {
    if let Some(rest) =
        path.strip_prefix("file://").or(path.strip_prefix("file:").filter(|p| p.starts_with('/')))
    {
        // On Windows, `file:/C:/a` is `C:/a`.
        let with_drive = rest.strip_prefix('/').filter(|rest| Path::new(rest).is_absolute());
        return Ok(with_drive.unwrap_or(rest).into());
    }
    if path
        .split_once("://")
        .is_some_and(|(scheme, _)| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    {
        bail!(
            Unsupported,
            "{path} is not a local path; skep reads and writes only the local file system"
        );
    }
    if path.is_empty() {
        bail!(Invalid, "the path is empty");
    }
    Ok(from_home(path))
}

/// Whether a folder has data files in it or below it.
pub fn holds_data(folder: &Path) -> bool {
    let mut files = Vec::new();
    walk(folder, 0, &mut files).is_ok() && !files.is_empty()
}

/// Folders count as partitions if they are below what the pattern spells out, or anywhere if
/// `partitioning` is true.
pub fn list(pattern: &str, partitioning: Option<bool>, admit: Admit) -> Result<Vec<ListedFile>> {
    if matches!(pattern, "-" | "/dev/stdin") {
        return Ok(vec![ListedFile { input: InputFile::standard_input()?, partition: Vec::new() }]);
    }
    let path = local_path(pattern)?;
    let is_wild = |text: &str| text.contains(['*', '?', '[']);
    let mut files = Vec::new();
    let mut root = path.clone();
    // A file may have `[` or `*` in its real name.
    if is_wild(pattern) && !path.exists() {
        root = path.iter().take_while(|part| !is_wild(&part.to_string_lossy())).collect();
        expand(&path, &root, &mut files)?;
    } else if path.is_dir() {
        walk(&path, 0, &mut files)?;
    } else {
        files.push(path);
    }
    files.iter().try_for_each(|file| admit(file))?;
    refuse_table_formats(&files)?;
    let listed = |file: PathBuf| {
        let folders = match partitioning {
            Some(true) => file.parent(),
            Some(false) => None,
            None => below(&file, &root).parent(),
        };
        let partition = folders
            .into_iter()
            .flatten()
            .filter_map(|part| partition_of(part).transpose())
            .collect::<Result<_>>()?;
        Ok(ListedFile { input: InputFile::at(&file)?, partition })
    };
    files.into_iter().map(listed).collect()
}

/// The data files in a folder and below it, or `None` if it does not exist.
pub fn list_folder(folder: &Path, admit: Admit) -> Result<Option<Vec<InputFile>>> {
    let mut files = Vec::new();
    match folder.metadata() {
        Ok(metadata) if metadata.is_dir() => walk(folder, 0, &mut files)?,
        Ok(_) => files.push(folder.into()),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(cannot_read(&folder.to_string_lossy(), error)),
    }
    files.iter().try_for_each(|file| admit(file))?;
    refuse_table_formats(&files)?;
    files.iter().map(|file| InputFile::at(file)).collect::<Result<_>>().map(Some)
}

/// `path` relative to `root`.
pub fn below<'a>(path: &'a Path, root: &Path) -> &'a Path {
    // A glob's matches have lost any leading `./`.
    path.strip_prefix(root)
        .or(path.strip_prefix(root.strip_prefix(".").unwrap_or(root)))
        .unwrap_or(path)
}

/// Adds the data files that a glob matches. `root` is the part of it before the first wildcard.
fn expand(pattern: &Path, root: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let text = pattern.to_string_lossy();
    let matches = glob::glob(&text)
        .map_err(|error| error!(Invalid, "{text} is not a valid glob: {}", error.msg))?;
    refuse_unmatchable_names(pattern, root)?;
    // A hidden name matches only where the wild part of the pattern asks for one, as `_*` does.
    let is_spelt_out = |part: &str| {
        below(pattern, root).iter().any(|spelt| spelt.to_string_lossy().get(..1) == part.get(..1))
    };
    for path in matches {
        let path = path.map_err(|error| {
            cannot_read(&error.path().to_owned().to_string_lossy(), error.into())
        })?;
        let parts: Vec<_> = below(&path, root).iter().map(|part| part.to_string_lossy()).collect();
        for folder in path.ancestors().take(parts.len()).filter(|folder| folder.is_dir()) {
            refuse_transactional(folder)?;
        }
        if parts.iter().any(|part| is_hidden(part) && !is_spelt_out(part)) || is_marker(&path) {
            continue;
        }
        if path.is_dir() { walk(&path, 0, files)? } else { files.push(path.clone()) }
    }
    // `**` matches a folder and also the files in it.
    files.sort();
    files.dedup();
    if files.is_empty() {
        bail!(Io, "no file matches {text}");
    }
    Ok(())
}

/// The glob library passes over names that are not UTF-8, and their rows would go missing.
fn refuse_unmatchable_names(pattern: &Path, root: &Path) -> Result<()> {
    // For each level of the pattern below the root, look in the folders that its parent matches.
    for wild in pattern.ancestors().take_while(|wild| *wild != root) {
        let Some((parent, name)) = wild.parent().zip(wild.file_name()) else { break };
        let name = glob::Pattern::new(&name.to_string_lossy()).unwrap_or_default();
        let parents = glob::glob(&Path::new(".").join(parent).to_string_lossy())
            .into_iter()
            .flatten()
            .flatten();
        // `**` also stands for no folder at all.
        let outermost = parent
            .parent()
            .filter(|_| parent.ends_with("**"))
            .map(|above| Path::new(".").join(above));
        for folder in parents.chain(outermost).filter(|folder| folder.is_dir()) {
            let is_missed = |path: &PathBuf| {
                path.to_str().is_none()
                    && !is_hidden(&file_name(path))
                    && name.matches(&file_name(path))
            };
            if let Some(missed) = entries(&folder)?.into_iter().find(is_missed) {
                let error = error!(
                    Data,
                    "the name {missed:?} is not valid UTF-8, so a glob cannot match it"
                );
                return Err(error.with_hint("rename it, or read its folder without a glob"));
            }
        }
    }
    Ok(())
}

/// What is directly in a folder, sorted.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<_> =
        entries.map_err(|error| cannot_read(&folder.to_string_lossy(), error))?;
    entries.sort();
    Ok(entries)
}

/// Adds the data files in a folder and below it.
fn walk(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
    if depth > MAX_DEPTH {
        bail!(Limit, "{} is more than {MAX_DEPTH} folders deep", folder.display());
    }
    for path in entries(folder)? {
        if path.is_dir() {
            refuse_transactional(&path)?;
            if !is_hidden(&file_name(&path)) && !leads_back(&path, folder) {
                walk(&path, depth + 1, files)?;
            }
        } else if !is_clutter(&path) {
            files.push(path);
        }
    }
    Ok(())
}

/// Whether `path` is a link to `folder` or to a folder above it, so that following it would never
/// end.
fn leads_back(path: &Path, folder: &Path) -> bool {
    if !path.is_symlink() {
        return false;
    }
    let Ok(target) = path.canonicalize() else { return false };
    folder
        .ancestors()
        .any(|above| above.canonicalize().is_ok_and(|above| above.starts_with(&target)))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `_SUCCESS`, `.part-0.crc`, `_temporary`; but a partition column's name may begin so too.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

/// What an object store has in place of a folder.
fn is_marker(path: &Path) -> bool {
    file_name(path).ends_with("_$folder$") && !path.is_dir()
}

/// What lies beside a table's files and holds none of its rows.
pub fn is_clutter(path: &Path) -> bool {
    let name = file_name(path);
    is_hidden(&name)
        || is_marker(path)
        || name.ends_with(".sql")
        || name.ends_with(".lzo.index")
        || name.starts_with("~$")
}

/// In these tables a log says which files count, so reading them all would give deleted and
/// repeated rows.
pub fn refuse_transactional(folder: &Path) -> Result<()> {
    let name = file_name(folder);
    let format = match name.as_str() {
        "_delta_log" => TableFormat::DeltaLake,
        ".hoodie" => TableFormat::Hudi,
        _ if is_acid_folder(&name) => TableFormat::HiveAcid,
        _ => return Ok(()),
    };
    Err(format.refusal(folder.display()))
}

/// The column and the value that a folder's name gives, if it is of the form `name=value`.
pub fn partition_of(folder: &OsStr) -> Result<Option<(String, Option<String>)>> {
    let text = folder.to_string_lossy();
    let Some((name, value)) = text.split_once('=').filter(|(name, _)| !name.is_empty()) else {
        return Ok(None);
    };
    // Bytes that are not UTF-8, bare or as `%XX`, show as replacement characters that the name does
    // not spell.
    let replacements = |text: &str| text.matches(char::REPLACEMENT_CHARACTER).count();
    let spelt = replacements(&text) + text.to_uppercase().matches("%EF%BF%BD").count();
    if folder.to_str().is_none() || replacements(&unescape_path_name(&text)) > spelt {
        return Err(error!(Data, "the name of the folder {folder:?} is not valid UTF-8")
            .with_hint("rename the folder"));
    }
    Ok(Some((
        unescape_path_name(name).to_lowercase(),
        (value != DEFAULT_PARTITION).then(|| unescape_path_name(value)),
    )))
}

/// A folder's value, which is never rounded or cut to fit.
pub fn partition_value(text: Option<&str>, data_type: &DataType) -> Result<Scalar, Misfit> {
    let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(Scalar::Null) };
    // `parse_scalar` would round or cut such a value.
    if read_value(text.as_bytes(), data_type, &Spelling::default()) == Err(Misfit::Inexact) {
        return Err(Misfit::Inexact);
    }
    parse_scalar(text.as_bytes(), data_type).ok_or(Misfit::Malformed)
}

//! The folders of partitions, on file systems that do not take every name as it is given.

use std::path::{Path, PathBuf};

use crate::base::error::{Result, error};
use crate::base::os;

/// The relative path for a partition's name, `k=v/k=v`.
pub fn partition_path(name: &str) -> PathBuf {
    if !cfg!(windows) {
        return name.into();
    }
    // Windows forbids three characters that Hive leaves, and drops a dot or a blank at the end.
    let escaped = name.replace('<', "%3C").replace('>', "%3E").replace('|', "%7C");
    let level = |level: &str| match level.as_bytes().last() {
        Some(last @ (b'.' | b' ')) => format!("{}%{last:02X}", &level[..level.len() - 1]),
        _ => level.into(),
    };
    escaped.split('/').map(level).collect()
}

/// Fails if a partition's folder on the way to `path` is really that of another value, as `c=us`
/// is `c=US` on macOS and Windows. The rows of the two would be mixed.
pub fn refuse_other_spelling(path: &Path) -> Result<()> {
    if !os::NAMES_IGNORE_CASE {
        return Ok(());
    }
    let value_of =
        |folder: &Path| Some(folder.file_name()?.to_str()?.split_once('=')?.1.to_owned());
    for folder in path.ancestors() {
        let Some(wanted) = value_of(folder) else { continue };
        if !folder.is_symlink()
            && let Some(found) = folder.canonicalize().ok().and_then(|real| value_of(&real))
            && found != wanted
        {
            let error = error!(
                Data,
                "this file system has one folder for the partition values {found} and {wanted}"
            );
            return Err(error.with_hint("give them one spelling, as lower() does"));
        }
    }
    Ok(())
}

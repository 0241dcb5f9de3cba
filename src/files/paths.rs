//! Turns a path as SQL gives it into a local one. The cluster's file system is a folder here, the
//! setting `fs_root`:
//!
//! ```text
//! hdfs://any-host/a/b    ROOT/a/b
//! s3a://bucket/a         ROOT/bucket/a
//! /a/b                   ROOT/a/b, where Hive would look on the cluster; otherwise /a/b
//! a/b                    ROOT/user/NAME/a/b there, and otherwise a/b
//! file:/a/b              /a/b
//! ```
//!
//! Invariant: a path of the cluster never leads out of the root, by `..`, by a glob or by a link.
//! On a connection that is confined, no path does.

use std::path::{Path, PathBuf, is_separator};

use super::listing::local_path;
use crate::base::error::{Error, Result, error};
use crate::base::os;
use crate::base::settings::Settings;
use crate::base::settings::keys::USER_NAME;
use crate::sql::FileSystem;

/// The schemes in which the host only says where the cluster is.
const CLUSTER_SCHEMES: [&str; 7] =
    ["hdfs", "viewfs", "webhdfs", "swebhdfs", "maprfs", "alluxio", "dbfs"];

/// The schemes in which the host is a bucket, and so becomes a folder.
const STORE_SCHEMES: [&str; 18] = [
    "s3", "s3a", "s3n", "gs", "wasb", "wasbs", "abfs", "abfss", "adl", "oss", "cos", "cosn", "obs",
    "oci", "swift", "jfs", "ofs", "o3fs",
];

/// What one connection's paths mean.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    root: Option<PathBuf>,
    /// Whether local paths too must be below the root.
    is_confined: bool,
    /// Whose folder on the cluster a relative path starts in, if a setting says.
    user: Option<String>,
}

impl Paths {
    pub fn of(settings: &Settings) -> Self {
        let user = settings.value(USER_NAME).map(String::from);
        Self { root: settings.fs_root.clone(), is_confined: settings.is_confined, user }
    }

    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    /// The local path. `default` is the file system of one that has no scheme.
    pub fn resolve(&self, path: &str, default: FileSystem) -> Result<PathBuf> {
        let on_cluster = match self.on_cluster(path, default) {
            Some(on_cluster) => on_cluster,
            None if self.is_confined => self.below_root(path)?,
            None => return local_path(path),
        };
        let Some(root) = &self.root else {
            let error = error!(Invalid, "{path} is on a cluster, and fs_root is not set");
            return Err(error.with_hint("SET fs_root=DIR names the folder that stands for it"));
        };
        let mut parts = Vec::new();
        for part in on_cluster.split(is_separator) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop().ok_or_else(|| leaves_root(path))?),
                // A glob such as `.*` matches `..` too.
                _ if part.starts_with('.') && part.contains(['*', '?', '[']) => {
                    return Err(leaves_root(path));
                }
                // On Windows, `C:` would start again from that drive.
                _ if cfg!(windows) && part.contains(':') => return Err(leaves_root(path)),
                _ => parts.push(part),
            }
        }
        let local = parts.iter().fold(root.clone(), |folder, part| folder.join(part));
        self.confine(&local)?;
        Ok(local)
    }

    /// The path of one of skep's own statements, which is a local one unless it names the cluster.
    pub fn resolve_own(&self, path: &str) -> Result<String> {
        if !self.is_confined && !path.contains(":/") {
            return Ok(path.into());
        }
        Ok(self.resolve(path, FileSystem::Local)?.to_string_lossy().into())
    }

    /// What confines the files that such a path stands for.
    pub fn for_own_paths(&self) -> Self {
        if self.is_confined { self.clone() } else { Self::default() }
    }

    /// A local path from the root on. A relative one starts there.
    fn below_root(&self, path: &str) -> Result<String> {
        let local = local_path(path)?;
        let within = self.root.as_ref().and_then(|root| local.strip_prefix(root).ok());
        let relative = within.or((!local.has_root()).then_some(&local));
        Ok(relative.ok_or_else(|| leaves_root(path))?.to_string_lossy().into())
    }

    /// The path from the top of the cluster's file system, if that is where `path` is.
    fn on_cluster(&self, path: &str, default: FileSystem) -> Option<String> {
        if let Some((scheme, rest)) = path.split_once(":/")
            && !scheme.contains('/')
        {
            let scheme = scheme.to_lowercase();
            let after_host = |address: &str| address.split_once('/').unwrap_or_default().1.into();
            return match rest.strip_prefix('/') {
                Some(address) if CLUSTER_SCHEMES.contains(&&*scheme) => Some(after_host(address)),
                None if CLUSTER_SCHEMES.contains(&&*scheme) => Some(rest.into()),
                _ => STORE_SCHEMES.contains(&&*scheme).then(|| rest.into()),
            };
        }
        if default == FileSystem::Local || self.root.is_none() || path.is_empty() {
            return None;
        }
        if path.starts_with('/') {
            return Some(path.into());
        }
        // Only a path that begins with a drive of Windows is absolute here.
        if Path::new(path).is_absolute() {
            return None;
        }
        let user = self.user.clone().or_else(os::user_name);
        Some(format!("/user/{}/{path}", user.as_deref().unwrap_or("anonymous")))
    }

    /// Fails if a path that is spelt as one below the root leads out of it through a link.
    pub fn confine(&self, local: &Path) -> Result<()> {
        let Some(root) = self.root.as_ref().filter(|root| local.starts_with(root)) else {
            return Ok(());
        };
        // Below a root that does not exist yet there are no links.
        let Ok(real_root) = root.canonicalize() else { return Ok(()) };
        let existing = local.ancestors().find(|path| path.symlink_metadata().is_ok());
        match existing.map(Path::canonicalize) {
            Some(Ok(real)) if real.starts_with(real_root) => Ok(()),
            _ => Err(leaves_root(&local.to_string_lossy())),
        }
    }

    /// A location as a table keeps it, which means the same to a process in another folder. One on
    /// the cluster stays as it is written, so that the table follows `fs_root`.
    pub fn stored_location(&self, path: &str) -> Result<String> {
        if self.root.is_some() {
            self.resolve(path, FileSystem::Cluster)?;
        }
        if path.contains(":/") {
            return Ok(path.into());
        }
        match self.on_cluster(path, FileSystem::Cluster) {
            Some(on_cluster) => Ok(on_cluster),
            None => Ok(with_slashes(&std::path::absolute(local_path(path)?)?)),
        }
    }

    /// What Hive would call a local file that was reached by way of the path `written`.
    pub fn name_of(&self, local: &Path, written: &str) -> String {
        let below_root = self.root.as_ref().and_then(|root| local.strip_prefix(root).ok());
        let Some(below_root) = below_root.map(with_slashes) else {
            let absolute = with_slashes(&std::path::absolute(local).unwrap_or(local.into()));
            return format!("file:/{}", absolute.trim_start_matches('/'));
        };
        match written.split_once("://") {
            Some((scheme, _)) if STORE_SCHEMES.contains(&&*scheme.to_lowercase()) => {
                format!("{scheme}://{below_root}")
            }
            Some((scheme, address)) if scheme != "file" => {
                let host = address.split('/').next().unwrap_or_default();
                format!("{scheme}://{host}/{below_root}")
            }
            _ => format!("hdfs:///{below_root}"),
        }
    }
}

/// A path as SQL and Hive write it, on Windows too.
fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn leaves_root(path: &str) -> Error {
    error!(Forbidden, "{path} leads out of fs_root")
}

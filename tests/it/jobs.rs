//! What Hive jobs need beyond queries: the cluster's files, scripts, stand-ins for Java, and Hive's
//! command line.

#[cfg(feature = "shell")]
mod command_line;
mod dfs;
mod external;
mod scripts;
mod stand_ins;

use std::fs;
use std::path::{Path, PathBuf};

use skep::{Connection, OpenOptions};
use tempfile::TempDir;

use crate::common::run;

/// A connection whose `fs_root` is the folder `root` within a temporary one.
pub struct Cluster {
    pub connection: Connection,
    pub outside: TempDir,
}

impl Cluster {
    pub fn new(setup: &str) -> Self {
        Self::opened(&OpenOptions::new(), setup)
    }

    pub fn with_scripts(setup: &str) -> Self {
        Self::opened(OpenOptions::new().allow_scripts(true), setup)
    }

    fn opened(options: &OpenOptions, setup: &str) -> Self {
        let outside = TempDir::new().unwrap();
        let connection = options.open_in_memory().unwrap().connect();
        fs::create_dir(outside.path().join("root")).unwrap();
        connection.set("fs_root", outside.path().join("root").to_str().unwrap()).unwrap();
        connection.set("hivevar:outside", outside.path().to_str().unwrap()).unwrap();
        run(&connection, setup);
        Self { connection, outside }
    }

    pub fn path(&self, below_root: &str) -> PathBuf {
        self.outside.path().join("root").join(below_root)
    }

    pub fn write(&self, below_root: &str, text: &str) {
        let path = self.path(below_root);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, below_root: &str) -> String {
        fs::read_to_string(self.path(below_root)).unwrap()
    }

    /// Every file and every empty folder below the root, sorted.
    pub fn files(&self) -> Vec<String> {
        fn leaves(path: &Path) -> Vec<PathBuf> {
            let entries = path.read_dir().into_iter().flatten();
            let below: Vec<_> = entries.flat_map(|entry| leaves(&entry.unwrap().path())).collect();
            if below.is_empty() { vec![path.into()] } else { below }
        }
        let root = self.path("");
        let name = |path: PathBuf| path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        let mut names: Vec<_> = leaves(&root).into_iter().map(name).collect();
        names.retain(|name| !name.is_empty());
        names.sort();
        names
    }
}

//! Opening, checking and salvaging a database.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::Connection;
use super::unwind::guarded;
use crate::base::cancel::Cancel;
use crate::base::error::{Result, bail};
use crate::session::{Rights, Session};
use crate::transaction::{self, OpenMode, Warehouse};

/// An open database. Clones share it, and it closes when they and all its connections are gone.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("shop.skep");
/// let database = skep::Database::open(&path)?;
/// database.connect().execute("CREATE TABLE items (id INT)", ())?;
///
/// let copy = skep::Database::open_copy(&path)?;
/// copy.connect().execute("DROP TABLE items", ())?;
/// assert_eq!(database.connect().execute("INSERT INTO items VALUES (1)", ())?, 1);
/// # Ok::<(), skep::Error>(())
/// ```
#[derive(Clone)]
pub struct Database {
    warehouse: Arc<Warehouse>,
    rights: Rights,
}

impl Database {
    /// Opens the file, and creates it if there is none.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(path)
    }

    /// Makes an empty database that lives in memory.
    pub fn open_in_memory() -> Result<Self> {
        OpenOptions::new().open_in_memory()
    }

    /// Opens a private copy of the file, in memory. The file is only read, so many tests can share
    /// one fixture.
    pub fn open_copy(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open_copy(path)
    }

    #[cfg(test)]
    pub(crate) fn on(warehouse: Arc<Warehouse>) -> Self {
        Self { warehouse, rights: OpenOptions::new().rights }
    }

    /// Opens a connection, which has its own settings, transaction and temporary tables.
    pub fn connect(&self) -> Connection {
        Connection::new(Session::new(self.warehouse.clone(), self.rights.clone()))
    }

    /// Verifies every checksum and invariant of the last commit. Damage is listed in the report.
    pub fn check(&self) -> Result<CheckReport> {
        let found = guarded(|| self.warehouse.check(&Cancel::default()))?;
        Ok(CheckReport {
            problems: found.problems,
            tables: found.tables,
            rows: found.rows,
            used_bytes: found.used_bytes,
            free_bytes: found.free_bytes,
        })
    }

    /// Copies all that can be read of a damaged file into a new database, which passes
    /// [`check`](Self::check).
    ///
    /// It only reads `damaged`, and fails if `new` exists. Look at the report's `losses` before
    /// relying on the result.
    pub fn salvage(damaged: impl AsRef<Path>, new: impl AsRef<Path>) -> Result<SalvageReport> {
        let found = guarded(|| transaction::salvage(damaged.as_ref(), new.as_ref()))?;
        Ok(SalvageReport {
            losses: found.losses,
            repairs: found.repairs,
            tables: found.tables,
            rows: found.rows,
        })
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").field("rights", &self.rights).finish_non_exhaustive()
    }
}

/// What [`Database::check`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckReport {
    /// One line for each thing that is wrong. A sound database has none.
    pub problems: Vec<String>,
    /// The tables checked.
    pub tables: u64,
    /// The rows checked.
    pub rows: u64,
    /// The bytes of the file that hold data.
    pub used_bytes: u64,
    /// The bytes of the file that are free to be used again.
    pub free_bytes: u64,
}

/// What [`Database::salvage`] saved, and what it could not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SalvageReport {
    /// One line for each thing that is missing from the new database, or may be out of date in it.
    pub losses: Vec<String>,
    /// One line for each piece of damage that cost nothing.
    pub repairs: Vec<String>,
    /// The tables and views saved.
    pub tables: u64,
    /// The rows saved.
    pub rows: u64,
}

/// How to open a database.
///
/// ```
/// let database =
///     skep::OpenOptions::new().memory_limit(256 << 20).file_access(false).open_in_memory()?;
/// let refusal = database.connect().execute("COPY (SELECT 1) TO 'out.csv'", ()).unwrap_err();
/// assert_eq!(refusal.kind(), skep::ErrorKind::Forbidden);
/// # Ok::<(), skep::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenOptions {
    rights: Rights,
    create: bool,
    memory_limit: Option<usize>,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self { rights: Rights::default(), create: true, memory_limit: None }
    }
}

impl OpenOptions {
    /// The defaults: writable, created if missing, with file access, and without scripts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Never write to the database. Temporary tables still work.
    pub fn read_only(&mut self, read_only: bool) -> &mut Self {
        self.rights.read_only = read_only;
        self
    }

    /// Whether a missing file is created. A read-only one never is.
    pub fn create(&mut self, create: bool) -> &mut Self {
        self.create = create;
        self
    }

    /// Whether SQL may name files, read the environment, and set `fs_root`, `memory_limit`,
    /// `threads` and `temp_directory`. SQL cannot change this.
    pub fn file_access(&mut self, allowed: bool) -> &mut Self {
        self.rights.file_access = allowed;
        self
    }

    /// Like `file_access(false)`, except that SQL may name the files below `folder`. That is also
    /// `fs_root`, and where a relative local path starts.
    pub fn confine_to(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.rights.confined_to = Some(folder.as_ref().into());
        self
    }

    /// Whether `TRANSFORM` and `!command` may start programs, and `dfs` may delete any file below
    /// `fs_root`. It needs unconfined file access too. SQL cannot change this.
    pub fn allow_scripts(&mut self, allowed: bool) -> &mut Self {
        self.rights.allows_scripts = allowed;
        self
    }

    /// The bytes that all statements on the database share. Work that needs more spills to disk.
    pub fn memory_limit(&mut self, bytes: usize) -> &mut Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// Like [`Database::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Database> {
        let mode = match (self.rights.read_only, self.create) {
            (true, _) => OpenMode::ReadOnly,
            (false, true) => OpenMode::Create,
            (false, false) => OpenMode::ReadWrite,
        };
        self.open_with(&|| Warehouse::open(path.as_ref(), mode))
    }

    /// Like [`Database::open_in_memory`].
    pub fn open_in_memory(&self) -> Result<Database> {
        self.open_with(&|| Ok(Warehouse::in_memory()))
    }

    /// Like [`Database::open_copy`].
    pub fn open_copy(&self, path: impl AsRef<Path>) -> Result<Database> {
        self.open_with(&|| Warehouse::copy_into_memory(path.as_ref()))
    }

    /// Applies the options to the warehouse that `open` gives.
    fn open_with(&self, open: &dyn Fn() -> Result<Arc<Warehouse>>) -> Result<Database> {
        let mut rights = self.rights.clone();
        if let Some(folder) = &mut rights.confined_to {
            if !folder.is_dir() {
                bail!(Io, "{} is not a folder", folder.display());
            }
            *folder = std::path::absolute(&*folder)?;
        }
        let warehouse = guarded(open)?;
        if let Some(bytes) = self.memory_limit {
            warehouse.memory().set_limit(bytes);
        }
        Ok(Database { warehouse, rights })
    }
}

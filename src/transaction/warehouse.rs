//! What all the connections to one database share.
//!
//! Invariant: a process has one [`Warehouse`] for writing to a file, however often and by whatever
//! name it is opened.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::base::error::{Error, Result, bail, error};
use crate::base::memory::{MemoryBudget, default_limit};
use crate::base::os::{self, FileId};
use crate::catalog::TableId;
use crate::lock::LockManager;
use crate::storage::device::{FileDevice, sync_directory_of};
use crate::storage::{FileName, Store};
use crate::types::Scalar;

/// The warehouses that this process has open, oldest first, each with its file.
static OPEN: Mutex<Vec<(FileId, Weak<Warehouse>)>> = Mutex::new(Vec::new());

/// One database, shared by all of its connections in this process.
pub struct Warehouse {
    pub(super) store: Arc<Store>,
    pub(super) read_only: bool,
    /// Kept for its permissions, which a backup inherits.
    pub(super) file: Option<File>,
    pub(super) locks: LockManager,
    /// The explicit transactions that are open, by id.
    pub(super) transactions: Mutex<BTreeMap<u64, TransactionInfo>>,
    /// The partitions that are being compacted after a commit.
    pub(super) compacting: Mutex<BTreeSet<(TableId, Vec<Scalar>)>>,
    /// Above every table id that this process has handed out, committed or not.
    pub(super) next_table_id: AtomicU64,
    memory: Arc<MemoryBudget>,
    last_connection_id: AtomicU64,
    last_id: AtomicU64,
}

/// A row of `SHOW TRANSACTIONS`.
pub(super) struct TransactionInfo {
    pub connection: u64,
    pub started: SystemTime,
    pub snapshot: u64,
    pub last_statement: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    /// For reading and writing. A missing file is created.
    Create,
    ReadWrite,
    ReadOnly,
}

impl Warehouse {
    pub fn open(path: &Path, mode: OpenMode) -> Result<Arc<Self>> {
        Self::open_shared(path, mode)
            .map_err(|error| error.context(format!("cannot open {}", path.display())))
    }

    fn open_shared(path: &Path, mode: OpenMode) -> Result<Arc<Self>> {
        let (file, read_only) = open_file(path, mode)?;
        let metadata = file.metadata()?;
        let identity = os::file_id(&file)?;
        // This stays locked until the new warehouse is listed, so that two threads cannot each make
        // one.
        let mut open = OPEN.lock();
        open.retain(|(_, warehouse)| warehouse.strong_count() > 0);
        let mut same_file = open
            .iter()
            .rev()
            .filter(|(file, _)| *file == identity)
            .filter_map(|(_, warehouse)| warehouse.upgrade());
        // A reader can share any warehouse, and a writer only one that is writable.
        let can_share = |other: &Arc<Self>| (read_only || !other.read_only) && other.is_current();
        if let Some(shared) = same_file.find(can_share) {
            if !read_only {
                shared.store.add_name(FileName::new(path, identity)?);
            }
            return Ok(shared);
        }
        let store = Store::open(Arc::new(FileDevice::new(file.try_clone()?)?))?;
        if !read_only {
            store.check_writable()?;
            store.add_name(FileName::new(path, identity)?);
        }
        let warehouse = Arc::new(Self { read_only, file: Some(file), ..Self::new(store) });
        open.push((identity, Arc::downgrade(&warehouse)));
        drop(open);
        if !read_only {
            warehouse.store.repair_if_idle()?;
            // The file is new, and its name must be as durable as its commits.
            if metadata.len() == 0 {
                sync_directory_of(path)?;
            }
        }
        Ok(warehouse)
    }

    /// Whether the file is still where it was opened, and still holds this database.
    fn is_current(&self) -> bool {
        // One that came through `fork` fails the first test, before any of its mutexes is touched.
        let store = &self.store;
        store.check_usable().is_ok()
            && store.check_names().is_ok()
            && store.check_not_overwritten().is_ok()
    }

    pub fn in_memory() -> Arc<Self> {
        Arc::new(Self::new(Store::in_memory()))
    }

    /// A private copy of the file's last commit.
    pub fn copy_into_memory(path: &Path) -> Result<Arc<Self>> {
        Ok(Arc::new(Self::new(Self::open(path, OpenMode::ReadOnly)?.store.copy_into_memory()?)))
    }

    pub(super) fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            read_only: false,
            file: None,
            locks: LockManager::default(),
            transactions: Mutex::default(),
            compacting: Mutex::default(),
            next_table_id: 0.into(),
            memory: MemoryBudget::new(default_limit()),
            last_connection_id: 0.into(),
            last_id: 0.into(),
        }
    }

    /// A warehouse whose work counts against the memory limit of another.
    pub(super) fn with_memory(store: Arc<Store>, memory: Arc<MemoryBudget>) -> Self {
        Self { memory, ..Self::new(store) }
    }

    pub fn memory(&self) -> &Arc<MemoryBudget> {
        &self.memory
    }

    pub(super) fn new_connection_id(&self) -> u64 {
        self.last_connection_id.fetch_add(1, Relaxed) + 1
    }

    /// A number for a statement or a transaction.
    pub(super) fn new_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed) + 1
    }
}

/// Returns the file, and whether it is read-only: because `mode` says so, or because its
/// permissions allow no more.
pub(super) fn open_file(path: &Path, mode: OpenMode) -> Result<(File, bool)> {
    use io::ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem};
    // A named pipe must not hang before it can be refused.
    let open = |write, create| {
        os::open_without_waiting().read(true).write(write).create(create).open(path)
    };
    let opened = match open(mode != OpenMode::ReadOnly, mode == OpenMode::Create) {
        Err(cause) if matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem) => {
            open(false, false).map(|file| (file, true)).map_err(|_| cause)
        }
        opened => opened.map(|file| (file, mode == OpenMode::ReadOnly)),
    };
    let (file, read_only) = opened.map_err(|cause| {
        if cause.kind() == NotFound { error!(NotFound, "{cause}") } else { Error::from(cause) }
    })?;
    if !file.metadata()?.is_file() {
        bail!(NotADatabase, "it is not a regular file");
    }
    Ok((file, read_only))
}

//! One open database file: its newest commit, and the pins that keep older commits readable.
//!
//! Invariants:
//! 1. A pin on a commit protects that commit and all later ones, in every process: space freed
//!    after it is neither written to nor cut off. A reader therefore pins *before* it reads the
//!    root.
//! 2. No reader adopts a root that a power cut could still take back.
//! 3. After a failed sync nobody knows what the disk holds, so the store refuses all further work.
//!    So it does once another program has written over the file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};

use super::cache::ExtentCache;
use super::device::{Device, FileLocks, MemoryDevice};
use super::identity::{FileName, overwritten};
use super::root::{self, DATA_START, FileAccess, Root, Slots};
use super::space::FreeSpace;
use crate::base::error::{Error, Result, bail};
use crate::base::os;

/// An open database file, shared by all the connections of a process. Its mutexes are locked in the
/// order of its fields.
pub struct Store {
    pub(super) device: Arc<dyn Device>,
    pub(super) cache: Arc<ExtentCache>,
    /// Why the store refuses to work.
    poison: OnceLock<Error>,
    /// Held while a commit is made, until it is staged.
    pub(super) committing: Mutex<()>,
    /// How many transactions share this process's write lock.
    pub(super) writers: Mutex<usize>,
    /// Empty until the write lock is first taken.
    pub(super) space: Mutex<FreeSpace>,
    pub(super) state: Mutex<StoreState>,
    /// Tells those who wait on `state` that a thread has finished syncing.
    pub(super) synced: Condvar,
    /// The paths by which the file was opened for writing.
    names: Mutex<Vec<FileName>>,
}

pub(super) struct StoreState {
    /// The newest durable commit known here.
    pub root: Root,
    /// The last commit that this process has staged, which may have become durable since.
    pub staged: Root,
    /// Whether a thread is making a staged commit durable.
    pub is_syncing: bool,
    /// The last root that this process began to write to the slots.
    pub written_root: Option<Root>,
    /// Counts the times that `root` was replaced by another process's.
    pub epoch: u64,
    /// The epoch in which the free space was loaded.
    pub space_epoch: Option<u64>,
    /// Whether this process holds the write lock, so that no other can commit.
    pub holds_write_lock: bool,
    /// How many pins this process has on each commit.
    pins: BTreeMap<u64, usize>,
}

impl StoreState {
    /// The commit that the next one will follow.
    pub fn newest_root(&self) -> Root {
        if self.staged.commit > self.root.commit { self.staged } else { self.root }
    }
}

/// The state of the fixed part of a damaged file.
pub struct RootDamage {
    pub is_header_intact: bool,
    /// How many of the two root slots pass their checksums.
    pub intact_slots: usize,
}

/// Keeps one commit readable.
pub(super) struct Pin {
    pub store: Arc<Store>,
    pub root: Root,
    pub epoch: u64,
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.store.unpin(&mut self.store.state.lock(), self.root.commit);
    }
}

impl Store {
    /// Reads only the header and the slots. A blank device is an empty database, and nothing is
    /// written to it yet.
    pub fn open(device: Arc<dyn Device>) -> Result<Arc<Self>> {
        if !root::is_blank(&*device)? {
            root::check_header(&*device, FileAccess::Read)?;
        }
        let store = Self::new(device);
        store.refresh(&mut store.state.lock())?;
        Ok(store)
    }

    pub fn in_memory() -> Arc<Self> {
        Self::new(Arc::new(MemoryDevice::default()))
    }

    fn new(device: Arc<dyn Device>) -> Arc<Self> {
        let state = StoreState {
            root: Root::EMPTY,
            staged: Root::EMPTY,
            is_syncing: false,
            written_root: None,
            epoch: 0,
            space_epoch: None,
            holds_write_lock: false,
            pins: BTreeMap::new(),
        };
        Arc::new(Self {
            device,
            cache: Arc::default(),
            poison: OnceLock::new(),
            committing: Mutex::new(()),
            writers: Mutex::new(0),
            space: Mutex::default(),
            state: Mutex::new(state),
            synced: Condvar::new(),
            names: Mutex::default(),
        })
    }

    /// A private copy of the newest commit.
    pub fn copy_into_memory(self: &Arc<Self>) -> Result<Arc<Self>> {
        let pin = self.pin_newest()?;
        let root = pin.root;
        let copy = MemoryDevice::default();
        if root != Root::EMPTY {
            self.check_writable()?;
            // The free list tells where the last extent ends. If it is damaged, the root has a
            // bound.
            let end = FreeSpace::load(&*self.device, &root)
                .map_or(root.end, |space| space.committed_end());
            let len = end.min(self.device.size()?).saturating_sub(DATA_START);
            root::initialize(&copy, &root)?;
            copy.write(DATA_START, self.device.read(DATA_START, len as usize)?)?;
        }
        Self::open(Arc::new(copy))
    }

    /// Pins the newest intact root of a damaged file, or an empty commit if there is none.
    pub(super) fn open_damaged(device: Arc<dyn Device>) -> Result<(Pin, RootDamage)> {
        let store = Self::new(device);
        let mut state = store.state.lock();
        // A writer may be at work. A pin on the first commit protects every later one.
        store.pin(&mut state, 0)?;
        let slots = store.settled_slots(|slots| slots.newest().is_some())?;
        let root = slots.newest().unwrap_or(Root::EMPTY);
        store.pin(&mut state, root.commit)?;
        store.unpin(&mut state, 0);
        drop(state);
        let pin = Pin { store: store.clone(), root, epoch: 0 };

        root.check_versions(FileAccess::Read)?;
        let is_header_intact = root::has_intact_header(&*store.device)?;
        if is_header_intact {
            root::check_header(&*store.device, FileAccess::Read)?;
        }
        let intact_slots = slots.primary.iter().chain(&slots.mirror).count();
        Ok((pin, RootDamage { is_header_intact, intact_slots }))
    }

    /// Makes each later commit depend on the path still leading to the file.
    pub fn add_name(&self, name: FileName) {
        let mut names = self.names.lock();
        if !names.contains(&name) {
            names.push(name);
        }
    }

    /// Fails if the file has been deleted, moved or renamed over.
    pub fn check_names(&self) -> Result<()> {
        self.names.lock().iter().try_for_each(FileName::check)
    }

    /// Fails if the store is unusable, or if the file is now seen to have been written over.
    pub fn check_not_overwritten(self: &Arc<Self>) -> Result<()> {
        self.pin_newest()?;
        let writers = self.writers.lock();
        if *writers > 0 { self.check_root_is_ours() } else { Ok(()) }
    }

    /// Fails if the file has been written over. The caller holds the write lock, so no other skep
    /// can have changed the root.
    pub(super) fn check_root_is_ours(&self) -> Result<()> {
        let state = self.state.lock();
        let is_ours = |slots: &Slots| {
            slots
                .newest()
                .is_some_and(|root| root == state.root || Some(root) == state.written_root)
        };
        if is_ours(&self.settled_slots(is_ours)?) { Ok(()) } else { Err(self.refuse_overwritten()) }
    }

    /// Poisons the store because another program has written over the file.
    pub(super) fn refuse_overwritten(&self) -> Error {
        self.poison.get_or_init(overwritten).clone()
    }

    pub fn set_cache_limit(&self, bytes: usize) {
        self.cache.set_limit(bytes);
    }

    pub fn size(&self) -> Result<u64> {
        Ok(self.device.size()?)
    }

    /// Pins the newest commit. It never waits for a writer.
    pub(super) fn pin_newest(self: &Arc<Self>) -> Result<Pin> {
        self.check_usable()?;
        let mut state = self.state.lock();
        // Pin the commit that we know before looking for a newer one. That pin protects the newer
        // one until it has its own.
        let known = state.root.commit;
        self.pin(&mut state, known)?;
        let pinned = self.refresh_and_pin(&mut state);
        self.unpin(&mut state, known);
        pinned?;
        Ok(Pin { store: self.clone(), root: state.root, epoch: state.epoch })
    }

    /// Pins the commit that the next one will follow. The caller holds the write lock.
    pub(super) fn pin_staged(self: &Arc<Self>) -> Result<Pin> {
        self.check_usable()?;
        let mut state = self.state.lock();
        let root = state.newest_root();
        self.pin(&mut state, root.commit)?;
        Ok(Pin { store: self.clone(), root, epoch: state.epoch })
    }

    fn refresh_and_pin(&self, state: &mut StoreState) -> Result<()> {
        // Another process can commit only if it can reach the device and we lack the write lock.
        if !state.holds_write_lock && self.device.locks().is_some() {
            self.refresh(state)?;
        }
        self.pin(state, state.root.commit)
    }

    fn pin(&self, state: &mut StoreState, commit: u64) -> Result<()> {
        // One file lock stands for all of this process's pins on a commit.
        if let Some(locks) = self.device.locks().filter(|_| !state.pins.contains_key(&commit)) {
            locks
                .pin(commit)
                .map_err(|cause| Error::from(cause).context("cannot lock the database file"))?;
        }
        *state.pins.entry(commit).or_default() += 1;
        Ok(())
    }

    fn unpin(&self, state: &mut StoreState, commit: u64) {
        let Some(count) = state.pins.get_mut(&commit) else { return };
        *count -= 1;
        if *count == 0 {
            state.pins.remove(&commit);
            if let Some(locks) = self.device.locks() {
                locks.unpin(commit);
            }
        }
    }

    /// The commits before the newest that are pinned, here or in another process.
    pub fn older_pins(&self) -> Result<BTreeSet<u64>> {
        let state = self.state.lock();
        let mut pins: BTreeSet<u64> =
            state.pins.range(..state.root.commit).map(|(commit, _)| *commit).collect();
        if let Some(locks) = self.device.locks() {
            pins.extend(locks.pins_before(state.root.commit)?);
        }
        Ok(pins)
    }

    /// Adopts the newest root on the device.
    pub(super) fn refresh(&self, state: &mut StoreState) -> Result<()> {
        // This also tells the device of any change in its size.
        if root::is_blank(&*self.device)? && state.root == Root::EMPTY {
            return Ok(());
        }
        let slots = self.settled_slots(|slots| slots.newest().is_some())?;
        let Some(newest) = slots.newest() else {
            bail!(Corrupt, "the database file is damaged: neither copy of its root is intact");
        };
        if newest == state.root {
            return Ok(());
        }
        // Commit numbers only rise, so this is another database, or an older copy of this one.
        if newest.commit <= state.root.commit && state.root != Root::EMPTY {
            return Err(self.refuse_overwritten());
        }
        root::check_header(&*self.device, FileAccess::Read)?;
        newest.check_versions(FileAccess::Read)?;
        // If the mirror lacks the root, its writer is between the two slots or died there, and the
        // root may not be durable yet.
        if slots.mirror != Some(newest) {
            self.sync_if_supported()?;
        }
        state.root = newest;
        state.epoch += 1;
        Ok(())
    }

    /// Syncs, unless the file system is read-only or has no such operation.
    fn sync_if_supported(&self) -> Result<()> {
        match self.device.sync() {
            Err(cause) if !os::cannot_sync(&cause) => Err(self.poison(cause.into())),
            _ => Ok(()),
        }
    }

    /// Reads the slots. One that another process is writing can look damaged for an instant, so a
    /// bad reading is repeated.
    fn settled_slots(&self, is_good: impl Fn(&Slots) -> bool) -> Result<Slots> {
        for _ in 0..8 {
            let slots = Slots::read(&*self.device)?;
            if is_good(&slots) {
                return Ok(slots);
            }
            std::thread::yield_now();
        }
        Slots::read(&*self.device)
    }

    /// Refuses a file that only a newer skep may change.
    pub fn check_writable(&self) -> Result<()> {
        self.state.lock().root.check_versions(FileAccess::Write)?;
        if root::is_blank(&*self.device)? {
            Ok(())
        } else {
            root::check_header(&*self.device, FileAccess::Write)
        }
    }

    /// Verifies the header and both slots.
    pub fn check_root(&self) -> Result<()> {
        if root::is_blank(&*self.device)? {
            return Ok(());
        }
        root::check_header(&*self.device, FileAccess::Read)?;
        let is_intact = |slots: &Slots| slots.primary.is_some() && slots.mirror.is_some();
        if !is_intact(&self.settled_slots(is_intact)?) {
            bail!(
                Corrupt,
                "one copy of the root is damaged; opening the database for writing repairs it"
            );
        }
        Ok(())
    }

    /// Makes the store refuse all further work, and returns the error that it will give. The first
    /// cause stays.
    pub(super) fn poison(&self, cause: Error) -> Error {
        let hint = "close the database and open it again";
        self.poison
            .get_or_init(|| {
                cause.context("the database file could not be made durable").with_hint(hint)
            })
            .clone()
    }

    /// Fails if the store is poisoned, or was inherited through `fork`.
    pub fn check_usable(&self) -> Result<()> {
        if self.device.locks().is_some_and(FileLocks::is_inherited) {
            bail!(Misuse, "the database was opened before a fork; open it again in this process");
        }
        self.poison.get().cloned().map_or(Ok(()), Err)
    }
}

//! Writes one transaction's extents into free space.
//!
//! Invariant: space that a writer took and its commit does not refer to is free again when the writer is dropped.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use arrow_buffer::MutableBuffer;
use parking_lot::{Mutex, RwLock};

use super::cache::Cache;
use super::turn::Turn;
use super::{ALIGNMENT, Extent, RangeSet, Store};
use crate::error::{Error, Result, bail};

/// Free space at the end of the file goes back to the file system once there is this much of it.
const TRIM_BYTES: u64 = 1 << 20;

/// Writes extents for one transaction, from any number of threads. It is cheap to clone, and holds the process's
/// turn to write.
#[derive(Clone)]
pub struct ExtentWriter(Arc<Shared>);

struct Shared {
    turn: Turn,
    /// Space taken that no commit uses yet.
    borrowed: Mutex<RangeSet>,
    uncommitted: Arc<Uncommitted>,
    floor: AtomicU64,
}

/// What the readers of a transaction's own writes need to know of them.
#[derive(Default)]
pub(super) struct Uncommitted {
    written: RwLock<RangeSet>,
    ended: AtomicBool,
    pub cache: Cache,
}

impl Uncommitted {
    pub fn contains(&self, extent: Extent) -> bool {
        self.written.read().overlaps(&extent.range())
    }

    pub fn has_ended(&self) -> bool {
        self.ended.load(Relaxed)
    }
}

impl ExtentWriter {
    pub(super) fn new(turn: Turn) -> Result<Self> {
        turn.0.release_space()?;
        Ok(Self(Arc::new(Shared { turn, borrowed: Mutex::default(), uncommitted: Arc::default(), floor: 0.into() })))
    }

    /// Writes the parts side by side, with one allocation and one system call. Each is an extent of its own.
    pub fn write(&self, parts: &[&[u8]]) -> Result<Vec<Extent>> {
        let padded = |part: &[u8]| part.len().next_multiple_of(ALIGNMENT as usize);
        let mut bytes = MutableBuffer::with_capacity(parts.iter().map(|part| padded(part)).sum());
        let mut extents = Vec::with_capacity(parts.len());
        for part in parts {
            let Ok(len) = u32::try_from(part.len()) else {
                bail!(Limit, "a column chunk of {} bytes is too large to store", part.len());
            };
            extents.push(Extent { offset: bytes.len() as u64, len, crc: crc32fast::hash(part) });
            bytes.extend_from_slice(part);
            bytes.extend_zeros(padded(part) - part.len());
        }
        if bytes.is_empty() {
            return Ok(extents);
        }
        let store = self.store();
        store.check_usable()?;
        let range = store.space.lock().lend(bytes.len() as u64, self.0.floor.load(Relaxed))?;
        self.0.borrowed.lock().insert(range.clone());
        self.0.uncommitted.written.write().insert(range.clone());
        extents.iter_mut().for_each(|extent| extent.offset += range.start);
        store.cache.evict(&extents);
        let written = store.device.write(range.start, bytes.into());
        written.map_err(|cause| Error::from(cause).context("cannot write to the database file"))?;
        Ok(extents)
    }

    /// Keeps later writes out of the file's first `floor` bytes.
    pub fn set_floor(&self, floor: u64) {
        self.0.floor.store(floor.next_multiple_of(ALIGNMENT), Relaxed);
    }

    /// Makes writable the space that has lost its last pin, and cuts all free space off the end of the file.
    pub fn trim(&self) -> Result<()> {
        self.store().trim(0)
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.0.turn.0
    }

    pub(super) fn uncommitted(&self) -> Arc<Uncommitted> {
        self.0.uncommitted.clone()
    }

    pub(super) fn borrowed(&self) -> &Mutex<RangeSet> {
        &self.0.borrowed
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let store = &self.turn.0;
        self.uncommitted.ended.store(true, Relaxed);
        // A commit that poisoned the store may have reached the disk, so its space must stay as it is.
        if store.check_usable().is_ok() {
            let mut space = store.space.lock();
            self.borrowed.get_mut().iter().for_each(|range| space.take_back(range, &*store.device));
            drop(space);
            // If this fails the file is only longer than it need be, and the next writer tries again.
            store.trim(TRIM_BYTES).ok();
        }
    }
}

impl Store {
    fn release_space(&self) -> Result<()> {
        let mut space = self.space.lock();
        if space.is_holding() {
            let newest = self.state.lock().root.commit;
            space.release(self.older_pins()?.first().map_or(newest, |oldest| newest.min(*oldest)), &*self.device);
        }
        Ok(())
    }

    fn trim(&self, slack: u64) -> Result<()> {
        self.release_space()?;
        // The lock is held throughout, so that nobody writes to the tail while it is cut.
        let space = self.space.lock();
        if self.device.size()? > space.end() + slack {
            self.device.truncate(space.end())?;
        }
        Ok(())
    }
}

impl fmt::Debug for ExtentWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ExtentWriter")
    }
}

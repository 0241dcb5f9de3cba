//! Writes one transaction's extents into free space.
//!
//! Invariant: space that a writer took and its commit does not refer to is free again when the
//! writer is dropped.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arrow_buffer::MutableBuffer;
use parking_lot::{Mutex, RwLock};

use super::cache::ExtentCache;
use super::extent::{ALIGNMENT, Extent};
use super::verify::read_verified;
use super::write_lock::WriteLock;
use super::{RangeSet, Store};
use crate::base::cancel::Cancel;
use crate::base::error::{Error, ErrorKind, Result, bail};
use crate::base::os;

/// Free space at the end of the file goes back to the file system once there is this much of it.
const TRIM_BYTES: u64 = 1 << 20;

/// This much of the end of the last write is read back, to see that the file has not been written
/// over since.
const CANARY_BYTES: usize = 256;

/// Writes extents for one transaction, from any number of threads. It is cheap to clone, and holds
/// a share of the write lock.
#[derive(Clone)]
pub struct ExtentWriter(Arc<WriterState>);

struct WriterState {
    lock: WriteLock,
    /// Space taken that no commit uses yet.
    borrowed: Mutex<RangeSet>,
    uncommitted: Arc<Uncommitted>,
    /// A part of the file that writes keep out of.
    avoided: Mutex<Range<u64>>,
    /// The end of the last write, while its space is borrowed. See [`ExtentWriter::check_file`].
    canary: Mutex<Option<Extent>>,
}

/// What the readers of a transaction's own writes need to know of them.
#[derive(Default)]
pub(super) struct Uncommitted {
    written: RwLock<RangeSet>,
    ended: AtomicBool,
    pub cache: ExtentCache,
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
    fn new(lock: WriteLock) -> Result<Self> {
        lock.store.release_space()?;
        Ok(Self(Arc::new(WriterState {
            lock,
            borrowed: Mutex::default(),
            uncommitted: Arc::default(),
            avoided: Mutex::default(),
            canary: Mutex::default(),
        })))
    }

    /// Writes the parts side by side, with one allocation and one system call. Each is an extent of
    /// its own.
    pub fn write(&self, parts: &[&[u8]]) -> Result<Vec<Extent>> {
        let (bytes, mut extents) = concatenate(parts)?;
        if bytes.is_empty() {
            return Ok(extents);
        }
        let store = self.store();
        self.check_file()?;

        // The space is noted as borrowed before the write, so that it is returned even if that
        // fails.
        let avoided = self.0.avoided.lock().clone();
        let range = store.space.lock().lend(bytes.len() as u64, &avoided)?;
        self.0.borrowed.lock().insert(range.clone());
        self.0.uncommitted.written.write().insert(range.clone());
        for extent in &mut extents {
            extent.offset += range.start;
        }
        // The space may have held other extents before.
        store.cache.evict(&extents);

        let tail = &bytes[bytes.len().saturating_sub(CANARY_BYTES)..];
        let canary = Extent {
            offset: range.end - tail.len() as u64,
            len: tail.len() as u32,
            crc: crc32fast::hash(tail),
        };
        store.device.write(range.start, bytes.into()).map_err(write_failed)?;
        *self.0.canary.lock() = Some(canary);
        Ok(extents)
    }

    /// Fails if another program has written over the file since the write lock was taken, so that
    /// we do not damage what it put there.
    pub(super) fn check_file(&self) -> Result<()> {
        let store = self.store();
        store.check_usable()?;
        if store.device.locks().is_none() {
            return Ok(());
        }
        store.check_root_is_ours()?;
        // A copy of this very commit has the right root, but lacks what the transaction has
        // written.
        let canary = *self.0.canary.lock();
        match canary.map(|extent| read_verified(&*store.device, extent)).transpose() {
            Err(error) if error.kind() == ErrorKind::Corrupt => Err(store.refuse_overwritten()),
            outcome => outcome.map(drop),
        }
    }

    /// Keeps later writes out of `range`, which VACUUM is emptying. No free range may cross either
    /// of its ends.
    pub fn avoid(&self, range: Range<u64>) {
        *self.0.avoided.lock() = range;
    }

    /// Frees all that has been written and not committed. Nothing may refer to it afterwards.
    pub fn discard_uncommitted(&self) {
        self.0.return_borrowed();
    }

    /// Durably overwrites with zeros all the space that no commit in use refers to.
    pub fn erase_free_space(&self) -> Result<()> {
        self.check_file()?;
        let store = self.store();
        // The lock is held throughout, so that no range is lent while it is erased.
        let space = store.space.lock();
        for range in space.writable_before(store.device.size()?) {
            store.device.write_zeros(range).map_err(write_failed)?;
        }
        store.device.sync().map_err(|cause| store.poison(cause.into()))
    }

    /// Makes writable the space that has lost its last pin, and cuts the file down to its data and
    /// its reserve.
    pub fn trim(&self) -> Result<()> {
        self.store().trim(0)
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.0.lock.store
    }

    pub(super) fn uncommitted(&self) -> Arc<Uncommitted> {
        self.0.uncommitted.clone()
    }

    pub(super) fn has_written(&self, range: &Range<u64>) -> bool {
        self.0.borrowed.lock().contains(range)
    }

    /// Gives up the space that a commit now refers to.
    pub(super) fn hand_over(&self, taken: &RangeSet) {
        *self.0.canary.lock() = None;
        let mut borrowed = self.0.borrowed.lock();
        for range in taken.iter() {
            borrowed.remove(&range);
        }
    }
}

/// The parts side by side, each padded, and their extents with offsets from the start of the
/// buffer.
fn concatenate(parts: &[&[u8]]) -> Result<(MutableBuffer, Vec<Extent>)> {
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
    Ok((bytes, extents))
}

fn write_failed(cause: std::io::Error) -> Error {
    Error::from(cause).context("cannot write to the database file")
}

impl WriterState {
    fn return_borrowed(&self) {
        let store = &self.lock.store;
        // A commit that poisoned the store may have reached the disk, so its space must stay as it
        // is.
        if store.check_usable().is_ok() {
            *self.canary.lock() = None;
            let borrowed = std::mem::take(&mut *self.borrowed.lock());
            let mut space = store.space.lock();
            for range in borrowed.iter() {
                space.take_back(range, &*store.device);
            }
        }
    }
}

impl Drop for WriterState {
    fn drop(&mut self) {
        self.uncommitted.ended.store(true, Relaxed);
        self.return_borrowed();
        // If this fails the file is only longer than it need be, and the next writer tries again.
        self.lock.store.trim(TRIM_BYTES).ok();
    }
}

impl Store {
    /// Starts a write transaction, unless that means waiting.
    ///
    /// If `overtake` says so, it shares this process's write lock even if others are queuing. That
    /// is for a caller with locks that the transactions now writing may need before they can end.
    pub fn try_writer(
        self: &Arc<Self>,
        overtake: impl FnOnce() -> bool,
    ) -> Result<Option<ExtentWriter>> {
        WriteLock::try_acquire(self, None, overtake)?.map(ExtentWriter::new).transpose()
    }

    /// Starts a write transaction, queuing behind other processes for at most `timeout`.
    pub fn writer(self: &Arc<Self>, timeout: Duration, cancel: &Cancel) -> Result<ExtentWriter> {
        ExtentWriter::new(WriteLock::acquire(self, timeout, cancel)?)
    }

    /// Makes writable the held space that no pinned commit uses.
    fn release_space(&self) -> Result<()> {
        let mut space = self.space.lock();
        if space.is_holding() {
            let newest = self.state.lock().root.commit;
            let oldest_pinned =
                self.older_pins()?.first().map_or(newest, |oldest| newest.min(*oldest));
            space.release(oldest_pinned, &*self.device);
        }
        Ok(())
    }

    /// Cuts the file down to its data and its reserve, if that saves more than `slack` bytes.
    fn trim(&self, slack: u64) -> Result<()> {
        self.check_usable()?;
        self.release_space()?;
        // The lock is held throughout, so that nobody writes to the tail while it is cut.
        let space = self.space.lock();
        let wanted_size = space.end_with_reserve();
        if self.device.size()? > wanted_size + slack {
            self.check_root_is_ours()?;
            match self.device.truncate(wanted_size) {
                // The tail is free space all the same, and a later trim cuts it off.
                Err(error) if os::is_held_by_a_map(&error) => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Lengthens the file until it holds its reserve of free space.
    pub(super) fn grow_reserve(&self) -> Result<()> {
        // The lock is held throughout, so that nobody writes to the tail while it is filled.
        let space = self.space.lock();
        let missing = self.device.size()?.max(space.end())..space.end_with_reserve();
        if missing.is_empty() {
            Ok(())
        } else {
            self.device.write_zeros(missing).map_err(write_failed)
        }
    }
}

impl fmt::Debug for ExtentWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ExtentWriter")
    }
}

//! Reads extents, and never hands out a byte whose checksum has not passed.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arrow_buffer::Buffer;
use parking_lot::Mutex;

use super::cache::ExtentCache;
use super::device::Device;
use super::space::FreeSpace;
use super::store::{Pin, RootDamage, Store};
use super::verify::{fetch, read_verified, verify};
use super::writer::Uncommitted;
use super::{Extent, ExtentWriter, RangeSet, repair};
use crate::base::error::{ErrorKind, Result, bail, error};

/// Reads the extents of one snapshot, and those that its transaction has written.
/// It is cheap to clone, and keeps the snapshot pinned.
#[derive(Clone)]
pub struct ExtentReader {
    pub(super) pin: Arc<Pin>,
    cache: Arc<ExtentCache>,
    /// The transaction's own writes. No pin protects these once it has ended, so they are copied
    /// and verified at every read.
    uncommitted: Option<Arc<Uncommitted>>,
    /// The offsets of the extents in which a flipped bit was corrected. Only a reader that salvages
    /// has this.
    repaired: Option<Arc<Mutex<BTreeSet<u64>>>>,
}

impl Store {
    /// Reads the newest commit. It never waits for a writer.
    pub fn reader(self: &Arc<Self>) -> Result<ExtentReader> {
        self.pin_newest().map(ExtentReader::new)
    }

    /// Reads as much of a damaged file as can be read, whatever the state of its header and slots.
    /// If neither slot is intact, the reader's commit is empty. Also returns what is wrong with
    /// those parts.
    pub fn salvage_reader(device: Arc<dyn Device>) -> Result<(ExtentReader, RootDamage)> {
        let (pin, damage) = Self::open_damaged(device)?;
        Ok((ExtentReader::salvaging(pin), damage))
    }

    /// The bytes that the free list of the reader's commit says are in use, apart from its own.
    pub fn used_space(&self, reader: &ExtentReader) -> Result<RangeSet> {
        Ok(FreeSpace::load(&*self.device, &reader.pin.root)?.used())
    }
}

impl ExtentReader {
    pub(super) fn new(pin: Pin) -> Self {
        Self {
            cache: pin.store.cache.clone(),
            pin: Arc::new(pin),
            uncommitted: None,
            repaired: None,
        }
    }

    /// A reader that corrects single flipped bits, and reports an unreadable sector as `Corrupt`
    /// and not as an I/O error.
    fn salvaging(pin: Pin) -> Self {
        Self { repaired: Some(Arc::default()), ..Self::new(pin) }
    }

    /// The offsets of the extents that were read despite a flipped bit.
    pub fn repaired_offsets(&self) -> BTreeSet<u64> {
        self.repaired.as_ref().map(|repaired| repaired.lock().clone()).unwrap_or_default()
    }

    pub fn file_size(&self) -> Result<u64> {
        self.pin.store.size()
    }

    /// The bytes that the snapshot's free list says are in use, apart from its own.
    pub fn used_space(&self) -> Result<RangeSet> {
        self.pin.store.used_space(self)
    }

    /// Bytes for which there is no checksum, as when salvage searches the file.
    pub fn read_unverified(&self, offset: u64, len: usize) -> Result<Buffer> {
        Ok(self.pin.store.device.read(offset, len)?)
    }

    /// Fails if the snapshot is no longer in the file. Its pin keeps skep from doing that, but not
    /// other programs.
    pub fn check_not_overwritten(&self) -> Result<()> {
        let device = &*self.pin.store.device;
        // A device without locks is private to this process, so nobody can have written over it.
        let Some(root) = self.tree().filter(|_| device.locks().is_some()) else { return Ok(()) };
        match read_verified(device, root) {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                let error = error!(
                    Corrupt,
                    "the database file was replaced or damaged during this transaction"
                );
                Err(error.with_hint("open the database again, and run skep check on it"))
            }
            outcome => outcome.map(drop),
        }
    }

    /// The number of the snapshot's commit.
    pub fn commit(&self) -> u64 {
        self.pin.root.commit
    }

    /// The root of the snapshot's metadata tree.
    pub fn tree(&self) -> Option<Extent> {
        self.pin.root.tree
    }

    /// A reader that also sees what `writer` writes, and may outlive it.
    pub fn including(&self, writer: &ExtentWriter) -> Self {
        Self { uncommitted: Some(writer.uncommitted()), ..self.clone() }
    }

    /// A reader with an empty cache, so that it verifies and decodes everything again.
    pub fn uncached(&self) -> Self {
        Self { cache: Arc::default(), ..self.clone() }
    }

    /// The mapped bytes, without a copy. The checksum is verified on first use only. The buffer
    /// holds the pin.
    pub fn read(&self, extent: Extent) -> Result<Buffer> {
        if self.uncommitted_at(extent).is_some() || extent.len == 0 || self.repaired.is_some() {
            return self.copy(extent);
        }
        let bytes =
            fetch(extent, |offset, len| self.pin.store.device.view(offset, len, self.pin.clone()))?;
        if !self.cache.is_verified(extent) {
            verify(extent, &bytes)?;
            self.cache.set_verified(extent);
        }
        Ok(bytes)
    }

    /// The extent as decoded by `decode`, from the database's bounded cache if it is there.
    ///
    /// The value may keep the buffer that it is given, which is a copy. It must not keep one from
    /// [`Self::read`], because the cache would then hold that buffer's pin indefinitely.
    pub fn cached<T: Send + Sync + 'static>(
        &self,
        extent: Extent,
        decode: impl FnOnce(Buffer) -> Result<T>,
    ) -> Result<Arc<T>> {
        let cache =
            self.uncommitted_at(extent).map_or(&*self.cache, |uncommitted| &uncommitted.cache);
        if let Some(value) =
            cache.get(extent, self.pin.epoch).and_then(|value| value.downcast().ok())
        {
            return Ok(value);
        }
        let value = Arc::new(decode(self.copy(extent)?)?);
        cache.put(extent, self.pin.epoch, value.clone());
        Ok(value)
    }

    fn uncommitted_at(&self, extent: Extent) -> Option<&Uncommitted> {
        self.uncommitted.as_deref().filter(|uncommitted| uncommitted.contains(extent))
    }

    /// A verified copy of the extent's bytes, which needs no pin.
    fn copy(&self, extent: Extent) -> Result<Buffer> {
        let bytes = read_verified(&*self.pin.store.device, extent);
        // A reader that salvages tries to correct the damage.
        if let (Err(damage), Some(repaired)) = (&bytes, &self.repaired) {
            let damaged = self.read_unverified(extent.offset, extent.len as usize).ok();
            let corrected =
                damaged.and_then(|damaged| repair::correct_one_bit(&damaged, extent.crc));
            let Some(corrected) = corrected else { bail!(Corrupt, "{}", damage.message()) };
            repaired.lock().insert(extent.offset);
            return Ok(Buffer::from_slice_ref(corrected));
        }
        // The space of an ended transaction may have been reused, which is no damage to the file.
        if bytes.is_err() && self.uncommitted_at(extent).is_some_and(Uncommitted::has_ended) {
            bail!(
                Misuse,
                "these rows were written by a transaction that has ended; run the query again"
            );
        }
        bytes
    }
}

impl fmt::Debug for ExtentReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ExtentReader at commit {}", self.commit())
    }
}

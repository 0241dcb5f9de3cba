//! What is remembered about extents: that their checksums passed, and what they decode to.
//!
//! Space is reused, so an offset alone does not name an extent for ever. A decoded value is good
//! only in the *epoch* that it was made in, which ends when another process commits; and this
//! process's own writes evict whatever was cached at their offsets.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use hashbrown::{HashMap, HashSet};
use parking_lot::RwLock;

use super::Extent;

/// The most extents remembered as verified, at 16 bytes each. Past this they are all forgotten, and
/// verified again.
const MAX_VERIFIED: usize = 1 << 20;
const DEFAULT_LIMIT_BYTES: usize = 32 << 20;

pub struct ExtentCache {
    verified: RwLock<HashSet<Extent>>,
    decoded: RwLock<DecodedExtents>,
    limit_bytes: AtomicUsize,
}

#[derive(Default)]
struct DecodedExtents {
    by_offset: HashMap<u64, CacheEntry>,
    /// The sum of the entries' weights.
    bytes: usize,
}

struct CacheEntry {
    extent: Extent,
    epoch: u64,
    value: Arc<dyn Any + Send + Sync>,
    /// Whether it was asked for since the last eviction.
    used: AtomicBool,
}

/// A guess at the memory that the decoded form of an extent takes.
fn weight(extent: Extent) -> usize {
    256 + 4 * extent.len as usize
}

impl Default for ExtentCache {
    fn default() -> Self {
        Self {
            verified: RwLock::default(),
            decoded: RwLock::default(),
            limit_bytes: DEFAULT_LIMIT_BYTES.into(),
        }
    }
}

impl ExtentCache {
    pub fn set_limit(&self, bytes: usize) {
        self.limit_bytes.store(bytes, Relaxed);
    }

    pub fn is_verified(&self, extent: Extent) -> bool {
        self.verified.read().contains(&extent)
    }

    pub fn set_verified(&self, extent: Extent) {
        let mut verified = self.verified.write();
        if verified.len() >= MAX_VERIFIED {
            verified.clear();
        }
        verified.insert(extent);
    }

    pub fn get(&self, extent: Extent, epoch: u64) -> Option<Arc<dyn Any + Send + Sync>> {
        let decoded = self.decoded.read();
        let entry = decoded
            .by_offset
            .get(&extent.offset)
            .filter(|entry| entry.extent == extent && entry.epoch == epoch)?;
        entry.used.store(true, Relaxed);
        Some(entry.value.clone())
    }

    pub fn put(&self, extent: Extent, epoch: u64, value: Arc<dyn Any + Send + Sync>) {
        let limit = self.limit_bytes.load(Relaxed);
        let mut decoded = self.decoded.write();
        decoded.remove(extent.offset);
        if decoded.bytes + weight(extent) > limit {
            // Make room for many entries at once, since each eviction walks the whole map.
            decoded.evict_down_to((limit / 4 * 3).saturating_sub(weight(extent)));
        }
        decoded.bytes += weight(extent);
        decoded
            .by_offset
            .insert(extent.offset, CacheEntry { extent, epoch, value, used: false.into() });
    }

    /// Drops whatever is decoded at the offsets of `extents`, which are newly written or freed.
    pub fn evict(&self, extents: &[Extent]) {
        let mut decoded = self.decoded.write();
        for extent in extents {
            decoded.remove(extent.offset);
        }
    }
}

impl DecodedExtents {
    fn remove(&mut self, offset: u64) {
        if let Some(entry) = self.by_offset.remove(&offset) {
            self.bytes -= weight(entry.extent);
        }
    }

    /// The second-chance policy: a pass spares the entries that were used since the last pass, and
    /// clears their marks.
    fn evict_down_to(&mut self, target: usize) {
        while self.bytes > target {
            self.by_offset.retain(|_, entry| {
                let was_used = entry.used.swap(false, Relaxed);
                let keep = was_used || self.bytes <= target;
                if !keep {
                    self.bytes -= weight(entry.extent);
                }
                keep
            });
        }
    }
}

//! Makes a transaction's writes durable and visible, all at once.
//!
//! 1. Write the new tree nodes and the free-space record into free space.
//! 2. Sync. This also makes the previous commit's mirror durable.
//! 3. Write the root to the primary slot, and sync. This is the commit point.
//! 4. Write the root to the mirror.
//!
//! A failure in step 1 changes nothing. One in a later step poisons the store.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::MutexGuard;

use super::root::{MIRROR, PRIMARY, Root};
use super::{Extent, ExtentReader, ExtentWriter, RangeSet, record};
use crate::base::error::{ErrorKind, Result, bail};

/// A commit in the making. There is one at a time, and dropping it abandons it.
pub struct Commit<'a> {
    writer: &'a ExtentWriter,
    newest: ExtentReader,
    taken: RangeSet,
    freed: RangeSet,
    restart_log: bool,
    may_use_reserve: bool,
    _one_at_a_time: MutexGuard<'a, ()>,
}

impl<'a> Commit<'a> {
    pub fn begin(writer: &'a ExtentWriter) -> Result<Self> {
        let store = writer.store();
        let guard = store.committing.lock();
        writer.check_file()?;
        let (taken, freed) = Default::default();
        Ok(Self {
            writer,
            newest: store.reader()?,
            taken,
            freed,
            restart_log: false,
            may_use_reserve: true,
            _one_at_a_time: guard,
        })
    }

    /// Reads the commit that this one will follow, and what the writer has written.
    pub fn newest(&self) -> &ExtentReader {
        &self.newest
    }

    fn number(&self) -> u64 {
        self.newest.commit() + 1
    }

    /// Says that the commit refers to an extent which the writer wrote.
    pub fn take(&mut self, extent: Extent) {
        self.taken.insert(extent.range());
    }

    /// Says that the commit no longer refers to an extent.
    pub fn free(&mut self, extent: Extent) {
        self.freed.insert(extent.range());
        self.writer.store().cache.evict(&[extent]);
    }

    /// Frees all that the free list counts as used but that is not in `reachable`. Only damage
    /// leaves any.
    pub fn free_all_but(&mut self, reachable: impl Iterator<Item = Range<u64>>) {
        let mut leaked = self.writer.store().space.lock().used();
        reachable.for_each(|range| leaked.remove(&range));
        leaked.iter().for_each(|range| self.freed.insert(range));
    }

    /// Frees the records of the free-space log, wherever they lie, for a single new one.
    pub fn restart_log(&mut self) {
        self.restart_log = true;
    }

    /// Makes the commit fail on a full disk, rather than leave no room for a later one that frees
    /// space.
    pub fn spare_reserve(&mut self) {
        self.may_use_reserve = false;
    }

    /// Writes an extent that the commit refers to.
    pub fn write(&mut self, bytes: &[u8]) -> Result<Extent> {
        let extent = self.writer.write(&[bytes])?[0];
        self.take(extent);
        Ok(extent)
    }

    /// Caches the decoded form of an extent that was just written.
    pub fn remember<T: Send + Sync + 'static>(&self, extent: Extent, value: Arc<T>) {
        self.writer.store().cache.put(extent, self.newest.pin.epoch, value);
    }

    pub fn finish(mut self, tree: Option<Extent>) -> Result<()> {
        let store = self.writer.store();
        let device = &*store.device;
        if let Some(range) = self.taken.iter().find(|range| !self.writer.has_written(range)) {
            bail!(
                Internal,
                "a commit refers to bytes at offset {} that it did not write",
                range.start
            );
        }
        let freed = std::mem::take(&mut self.freed);
        let log_record =
            store.space.lock().record(self.number(), &self.taken, freed, self.restart_log)?;
        let log_extent = self.write(&record::encode(&log_record)?)?;
        let end = store.space.lock().end();
        let root =
            Root { commit: self.number(), end, tree, free_space: Some(log_extent), ..Root::EMPTY };
        match store.grow_reserve() {
            Err(error) if error.kind() == ErrorKind::DiskFull && self.may_use_reserve => {}
            outcome => outcome?,
        }

        // A commit to a file that has lost its name would never be seen again.
        store.check_names()?;
        store.state.lock().written_root = Some(root);
        let durable =
            device.sync().and_then(|()| root.write(device, PRIMARY)).and_then(|()| device.sync());
        durable.map_err(|cause| store.poison(cause.into()))?;
        // The commit stands whatever happens now, but no other may follow it until the mirror is
        // mended.
        if let Err(cause) = root.write(device, MIRROR) {
            store.poison(cause.into());
        }

        self.writer.hand_over(&self.taken);
        store.space.lock().apply(&log_record, log_extent).map_err(|cause| store.poison(cause))?;
        store.state.lock().root = root;
        Ok(())
    }
}

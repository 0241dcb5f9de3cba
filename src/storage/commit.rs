//! Makes a transaction's writes durable and visible, all at once.
//!
//! The file has two slots for the root, the *primary* and the *mirror*. It opens at the slot with
//! the higher commit number, among those whose checksums pass. This is what the disk may hold if
//! the power fails while commit 8 follows commit 7. A `?` is a slot that may be old, new or torn.
//!
//! ```text
//!                                   extents of 8   primary   mirror   opens at
//! 1. write extents to free space    partial        7         ?        7
//! 2. sync                           partial        7         ?        7
//!    ... which returns              durable        7         7        7
//! 3. write the primary, and sync    durable        ?         7        7 or 8
//!    ... which returns: COMMITTED   durable        8         7        8
//! 4. write the mirror, with no sync durable        8         ?        8
//! ```
//!
//! Why it is safe to be cut short at each step:
//!
//! - **In step 1 or 2.** Only free space has been written to, so commit 7 is whole, and what was
//!   written is still free according to it. Commit 7's own step 4 may not have reached the disk,
//!   but the primary has not been touched.
//! - **In step 3.** The sync of step 2 made 7 durable in the mirror, so a torn primary loses
//!   nothing. It also made the extents of 8 durable, so a primary that did arrive refers to nothing
//!   that is missing. Either outcome is right, because the commit has not been acknowledged.
//! - **In step 4 or later.** The primary durably holds 8, which wins over an old or torn mirror.
//!   Commit 9's step 2 syncs the mirror before the primary is written again, and a process that
//!   finds the slots different mends them when it takes the write lock.
//!
//! So there is nothing to replay or undo. If the process lives on after an I/O error, one in step 1
//! merely abandons the commit. After one in a later step nobody knows what the disk holds, so the
//! store is *poisoned*: it refuses all work until it is opened again.
//!
//! Commits that finish step 1 while another is syncing share steps 2 to 4: see `durability`.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::MutexGuard;

use super::root::Root;
use super::space::LogMode;
use super::{Extent, ExtentReader, ExtentWriter, RangeSet, record};
use crate::base::error::{ErrorKind, Result, bail};

/// A commit in the making. There is one at a time, and dropping it abandons it.
pub struct Commit<'a> {
    writer: &'a ExtentWriter,
    newest: ExtentReader,
    /// The space that this commit starts to use.
    taken: RangeSet,
    /// The space that the previous commit uses and this one does not.
    freed: RangeSet,
    log_mode: LogMode,
    may_use_reserve: bool,
    one_at_a_time: MutexGuard<'a, ()>,
}

impl<'a> Commit<'a> {
    /// Waits for any other commit of this process to be staged, and starts one on top of the newest.
    pub fn begin(writer: &'a ExtentWriter) -> Result<Self> {
        let store = writer.store();
        let guard = store.committing.lock();
        writer.check_file()?;
        Ok(Self {
            writer,
            newest: ExtentReader::new(store.pin_staged()?),
            taken: RangeSet::default(),
            freed: RangeSet::default(),
            log_mode: LogMode::Append,
            may_use_reserve: true,
            one_at_a_time: guard,
        })
    }

    /// Reads the commit that this one will follow, and what the writer has written.
    pub fn newest(&self) -> &ExtentReader {
        &self.newest
    }

    fn number(&self) -> u64 {
        self.newest.commit() + 1
    }

    /// Records that the commit refers to an extent which the writer wrote.
    pub fn take(&mut self, extent: Extent) {
        self.taken.insert(extent.range());
    }

    /// Records that the commit no longer refers to an extent.
    pub fn free(&mut self, extent: Extent) {
        self.freed.insert(extent.range());
        self.writer.store().cache.evict(&[extent]);
    }

    /// Frees all that the free list counts as used but that is not in `reachable`. Only damage
    /// leaves any.
    pub fn free_all_but(&mut self, reachable: impl Iterator<Item = Range<u64>>) {
        let mut leaked = self.writer.store().space.lock().used();
        for range in reachable {
            leaked.remove(&range);
        }
        self.freed.extend(leaked.iter());
    }

    /// Makes the commit replace all the records of the free-space log with a single new one.
    pub fn restart_log(&mut self) {
        self.log_mode = LogMode::Restart;
    }

    /// Makes the commit fail on a full disk rather than use up the file's reserve of free space,
    /// which a later commit needs in order to free anything.
    pub fn keep_reserve(&mut self) {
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

    /// Commits, with `tree` as the root of the metadata tree. The steps are those in the module's
    /// header.
    pub fn finish(mut self, tree: Option<Extent>) -> Result<()> {
        let store = self.writer.store();
        if let Some(range) = self.taken.iter().find(|range| !self.writer.has_written(range)) {
            bail!(
                Internal,
                "a commit refers to bytes at offset {} that it did not write",
                range.start
            );
        }

        // Step 1. The data and the tree are written already, which leaves the free-space record.
        let freed = std::mem::take(&mut self.freed);
        let log_record =
            store.space.lock().record(self.number(), &self.taken, freed, self.log_mode)?;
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

        // Stage the commit. From here on, the next one may begin.
        self.writer.hand_over(&self.taken);
        store.space.lock().apply(&log_record, log_extent).map_err(|cause| store.poison(cause))?;
        store.state.lock().staged = root;
        drop(self.one_at_a_time);
        store.make_durable(root.commit)
    }
}

//! Group commit: one pair of syncs makes durable all the commits that were made while the last pair
//! ran.
//!
//! A commit is first *staged*: its extents are written, and the next commit of this process builds on
//! it, but its root is in neither slot. Whichever of the waiting threads finds nobody syncing writes
//! the newest staged root, which vouches for the earlier ones too.
//!
//! Invariants:
//! 1. No reader sees a staged commit, and no commit is acknowledged, before it is durable.
//! 2. Space that a staged commit freed stays held, since the durable root still refers to it.

use std::io;

use super::device::Device;
use super::root::{MIRROR, PRIMARY, Root};
use super::store::Store;
use crate::base::error::Result;

impl Store {
    /// Returns once every commit that has been staged so far is durable and visible.
    pub fn wait_until_durable(&self) -> Result<()> {
        let staged = self.state.lock().newest_root();
        self.make_durable(staged.commit)
    }

    /// Returns once the staged commit with this number is durable and visible.
    pub(super) fn make_durable(&self, commit: u64) -> Result<()> {
        let mut state = self.state.lock();
        while state.is_syncing && state.root.commit < commit {
            self.synced.wait(&mut state);
        }
        if state.root.commit >= commit {
            return Ok(());
        }
        self.check_usable()?;
        let root = state.newest_root();
        state.is_syncing = true;
        // Other threads check the slots meanwhile, and must not take this root for a stranger's.
        state.written_root = Some(root);
        drop(state);

        let outcome = self.write_slots(&root);
        let mut state = self.state.lock();
        state.is_syncing = false;
        if outcome.is_ok() {
            state.root = root;
        }
        self.synced.notify_all();
        outcome
    }

    /// Steps 2 to 4 of a commit.
    fn write_slots(&self, root: &Root) -> Result<()> {
        write_primary(&*self.device, root).map_err(|cause| self.poison(cause.into()))?;
        // The commit stands even if this fails, but no other may follow it until the mirror is
        // mended.
        if let Err(cause) = root.write(&*self.device, MIRROR) {
            self.poison(cause.into());
        }
        Ok(())
    }
}

/// Steps 2 and 3. When this returns `Ok`, the commit is durable.
fn write_primary(device: &dyn Device, root: &Root) -> io::Result<()> {
    device.sync()?;
    root.write(device, PRIMARY)?;
    device.sync()
}

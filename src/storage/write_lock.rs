//! The write lock: one process holds it at a time, and all its transactions share it.
//!
//! A process holds it from the start of its first write transaction to the end of its last. Waiters
//! queue in order of arrival, and a process starts no new write transaction while another waits, so
//! that none starves.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use super::device::FileLocks;
use super::root::{self, MIRROR, PRIMARY, Root, Slots};
use super::space::FreeSpace;
use super::store::{Store, StoreState};
use crate::base::cancel::Cancel;
use crate::base::error::{ErrorKind, Result, bail};

/// File locks cannot be waited for with a timeout, so a waiter polls. Its pauses double from the
/// first to the longest.
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

/// One transaction's share of the process's write lock. Dropping the last share releases the lock.
pub(super) struct WriteLock {
    pub store: Arc<Store>,
}

impl WriteLock {
    /// Takes a share, queuing behind other processes for at most `timeout`.
    pub fn acquire(store: &Arc<Store>, timeout: Duration, cancel: &Cancel) -> Result<Self> {
        let locks = store.device.locks();
        let ticket = locks.map(Ticket::take).transpose()?;
        let ticket_number = ticket.as_ref().map(|ticket| ticket.number);
        let start = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            if let Some(lock) = Self::try_acquire(store, ticket_number, || false)? {
                return Ok(lock);
            }
            cancel.check()?;
            if start.elapsed() >= timeout {
                let obstacle = match locks.map(FileLocks::other_writer).transpose()?.flatten() {
                    Some(process) => format!("process {process} has a write transaction open"),
                    None => "another process is ahead in the queue".into(),
                };
                bail!(
                    LockTimeout,
                    "timed out after {timeout:?} waiting to write to the database: {obstacle}"
                );
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Takes a share, unless another process holds the lock or is ahead of `ticket` in the queue. A
    /// caller without a ticket is behind every waiter. [`Store::try_writer`] explains `overtake`.
    pub fn try_acquire(
        store: &Arc<Store>,
        ticket: Option<u64>,
        overtake: impl FnOnce() -> bool,
    ) -> Result<Option<Self>> {
        store.check_usable()?;
        store.check_names()?;
        let mut writers = store.writers.lock();
        let is_held_here = *writers > 0;
        if let Some(locks) = store.device.locks() {
            let must_queue = locks.is_other_ahead(ticket)? && !(is_held_here && overtake());
            if must_queue {
                return Ok(None);
            }
            if !is_held_here && !locks.try_lock_writer()? {
                return Ok(None);
            }
        }
        if !is_held_here {
            store.begin_writing().inspect_err(|_| store.end_writing())?;
        }
        *writers += 1;
        Ok(Some(Self { store: store.clone() }))
    }
}

impl Drop for WriteLock {
    fn drop(&mut self) {
        let mut writers = self.store.writers.lock();
        *writers -= 1;
        if *writers == 0 {
            self.store.end_writing();
        }
    }
}

/// A place in the queue.
struct Ticket<'a> {
    locks: &'a FileLocks,
    number: u64,
}

impl<'a> Ticket<'a> {
    fn take(locks: &'a FileLocks) -> Result<Self> {
        // The time of arrival, made unique within the process.
        static LAST: AtomicU64 = AtomicU64::new(0);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        LAST.fetch_max(now % (FileLocks::LIMIT / 2), Relaxed);
        let number = LAST.fetch_add(1, Relaxed);
        locks.join_queue(number)?;
        Ok(Self { locks, number })
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.locks.leave_queue(self.number);
    }
}

impl Store {
    /// Initializes a blank file or mends a slot, if that is needed and no other process is there to
    /// do it.
    pub fn repair_if_idle(self: &Arc<Self>) -> Result<()> {
        let slots = Slots::read(&*self.device)?;
        if root::is_blank(&*self.device)? || slots.primary != slots.mirror {
            WriteLock::try_acquire(self, None, || false)?;
        }
        Ok(())
    }

    /// Called when this process gets the write lock. Catches up with whatever other processes did,
    /// or left half done.
    fn begin_writing(&self) -> Result<()> {
        let device = &*self.device;
        let mut state = self.state.lock();
        self.refresh(&mut state)?;
        state.holds_write_lock = true;
        let StoreState { root, epoch, space_epoch, .. } = *state;
        drop(state);

        if root == Root::EMPTY && root::is_blank(device)? {
            root::initialize(device, &root)?;
        }
        let slots = Slots::read(device)?;
        // The free space in memory is good until another process commits.
        if space_epoch != Some(epoch) {
            self.check_writable()?;
            *self.space.lock() = match FreeSpace::load(device, &root) {
                Err(error) if error.kind() == ErrorKind::Corrupt => {
                    FreeSpace::beyond(root.end.max(device.size()?))
                }
                space => space?,
            };
            self.state.lock().space_epoch = Some(epoch);
        }
        // `refresh` made the root durable in the slot that has it. It must be so in both before the
        // next commit.
        for (slot, found) in [(PRIMARY, slots.primary), (MIRROR, slots.mirror)] {
            if found != Some(root) {
                root.write(device, slot)
                    .and_then(|()| device.sync())
                    .map_err(|cause| self.poison(cause.into()))?;
            }
        }
        Ok(())
    }

    fn end_writing(&self) {
        self.state.lock().holds_write_lock = false;
        self.device.locks().inspect(|locks| locks.unlock_writer());
    }
}

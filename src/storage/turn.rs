//! The right to write, which processes take in turn and a process's transactions share.
//!
//! A process holds it from the start of its first write transaction to the end of its last. Waiters queue in order
//! of arrival, and a process starts no new write transaction while another waits, so that none starves.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use super::device::FileLocks;
use super::root::{self, MIRROR, PRIMARY, Root, Slots};
use super::space::Space;
use super::{ExtentWriter, Store};
use crate::base::cancel::Cancel;
use crate::base::error::{ErrorKind, Result, bail};

/// File locks cannot be waited for with a timeout, so a waiter looks again, at pauses that grow to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

/// One transaction's share of the right to write.
pub(super) struct Turn(pub Arc<Store>);

impl Drop for Turn {
    fn drop(&mut self) {
        let mut writers = self.0.writers.lock();
        *writers -= 1;
        if *writers == 0 {
            self.0.end_turn();
        }
    }
}

/// A place in the queue.
struct Ticket<'a>(&'a FileLocks, u64);

impl<'a> Ticket<'a> {
    fn take(locks: &'a FileLocks) -> Result<Self> {
        // The time of arrival, made unique within the process.
        static LAST: AtomicU64 = AtomicU64::new(0);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        LAST.fetch_max(now % (FileLocks::LIMIT / 2), Relaxed);
        let number = LAST.fetch_add(1, Relaxed);
        locks.join_queue(number)?;
        Ok(Self(locks, number))
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.0.leave_queue(self.1);
    }
}

impl Store {
    /// Starts a write transaction, unless that means waiting.
    ///
    /// If `overtake` says so, it joins this process's turn even if others are queuing. That is for a caller with locks
    /// that the transactions now writing may need before they can end.
    pub fn try_writer(
        self: &Arc<Self>,
        overtake: impl FnOnce() -> bool,
    ) -> Result<Option<ExtentWriter>> {
        self.try_turn(None, overtake)?.map(ExtentWriter::new).transpose()
    }

    /// Starts a write transaction, queuing behind other processes for at most `timeout`.
    pub fn writer(self: &Arc<Self>, timeout: Duration, cancel: &Cancel) -> Result<ExtentWriter> {
        let ticket = self.device.locks().map(Ticket::take).transpose()?;
        let (start, mut pause) = (Instant::now(), Duration::from_micros(50));
        loop {
            if let Some(turn) = self.try_turn(ticket.as_ref().map(|ticket| ticket.1), || false)? {
                return ExtentWriter::new(turn);
            }
            cancel.check()?;
            if start.elapsed() >= timeout {
                let obstacle =
                    match self.device.locks().map(FileLocks::other_writer).transpose()?.flatten() {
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

    /// Initializes a blank file or mends a slot, if that is needed and no other process is there to do it.
    pub fn repair_if_idle(self: &Arc<Self>) -> Result<()> {
        let slots = Slots::read(&*self.device)?;
        if root::is_blank(&*self.device)? || slots.primary != slots.mirror {
            self.try_turn(None, || false)?;
        }
        Ok(())
    }

    /// Refuses a file that only a newer skep may change.
    pub fn check_writable(&self) -> Result<()> {
        self.state.lock().root.check_versions(true)?;
        if root::is_blank(&*self.device)? {
            Ok(())
        } else {
            root::check_header(&*self.device, true)
        }
    }

    fn try_turn(
        self: &Arc<Self>,
        ticket: Option<u64>,
        overtake: impl FnOnce() -> bool,
    ) -> Result<Option<Turn>> {
        self.check_usable()?;
        self.check_names()?;
        let mut writers = self.writers.lock();
        if let Some(locks) = self.device.locks() {
            let must_queue = locks.is_other_ahead(ticket)? && !(*writers > 0 && overtake());
            if must_queue || *writers == 0 && !locks.try_lock_writer()? {
                return Ok(None);
            }
        }
        if *writers == 0 {
            self.begin_turn().inspect_err(|_| self.end_turn())?;
        }
        *writers += 1;
        Ok(Some(Turn(self.clone())))
    }

    /// Catches up with whatever other processes did, or left half done.
    fn begin_turn(&self) -> Result<()> {
        let device = &*self.device;
        let (root, epoch, space_epoch) = {
            let mut state = self.state.lock();
            self.refresh(&mut state)?;
            state.has_turn = true;
            (state.root, state.epoch, state.space_epoch)
        };
        if root == Root::EMPTY && root::is_blank(device)? {
            root::initialize(device, &root)?;
        }
        let slots = Slots::read(device)?;
        if space_epoch != Some(epoch) {
            self.check_writable()?;
            *self.space.lock() = match Space::load(device, &root) {
                Err(error) if error.kind() == ErrorKind::Corrupt => {
                    Space::beyond(root.end.max(device.size()?))
                }
                space => space?,
            };
            self.state.lock().space_epoch = Some(epoch);
        }
        // `refresh` made the root durable in the slot that has it. It must be so in both before the next commit.
        for (slot, held) in [(PRIMARY, slots.primary), (MIRROR, slots.mirror)] {
            if held != Some(root) {
                root.write(device, slot)
                    .and_then(|()| device.sync())
                    .map_err(|cause| self.poison(cause.into()))?;
            }
        }
        Ok(())
    }

    fn end_turn(&self) {
        self.state.lock().has_turn = false;
        self.device.locks().inspect(|locks| locks.unlock_writer());
    }
}

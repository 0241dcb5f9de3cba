//! How processes that share a file learn of each other: byte-range locks on its open file
//! description.
//!
//! The locks lie far past the end of any real file, and their positions carry the information. They
//! die with their process, and no call here waits. A holder never sees its own locks, so "other"
//! below means another open file description, which in practice is another process.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::base::os::{LockCommand, lock_range};

/// The width of each of the three regions, and so the bound on commit numbers and tickets.
const REGION: u64 = 1 << 60;
/// A reader shares the byte at `PINS + commit`.
const PINS: u64 = 4 * REGION;
/// A process that waits to write shares the byte at `QUEUE + ticket`.
const QUEUE: u64 = 5 * REGION;
/// The writer holds `1 + its process id` bytes from here, exclusively.
const WRITER: u64 = 6 * REGION;

#[derive(Clone, Copy)]
enum LockKind {
    Shared,
    Exclusive,
    Unlocked,
}

pub struct FileLocks {
    file: Arc<File>,
    process: u32,
}

impl FileLocks {
    /// Commit numbers and tickets are below this.
    pub const LIMIT: u64 = REGION;

    pub(super) fn new(file: Arc<File>) -> Self {
        Self { file, process: std::process::id() }
    }

    /// Whether this process got the file from its parent by `fork`. The two then share their locks,
    /// and cannot keep out of each other's way.
    pub fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    pub fn pin(&self, commit: u64) -> io::Result<()> {
        self.set(LockKind::Shared, byte(PINS + commit))
    }

    pub fn unpin(&self, commit: u64) {
        self.unlock(byte(PINS + commit));
    }

    /// The commits before `limit` that others have pinned, in no order.
    pub fn pins_before(&self, limit: u64) -> io::Result<Vec<u64>> {
        let mut pins = Vec::new();
        // The kernel reports any one lock in a range, so search again on both sides of each.
        let mut unsearched = Vec::from_iter(Some(PINS..PINS + limit));
        while let Some(range) = unsearched.pop() {
            if let Some(held) = self.held_by_other(range.clone())? {
                // The kernel joins one holder's neighbouring locks into one.
                let held = held.start.max(range.start)..held.end.min(range.end);
                pins.extend(held.start - PINS..held.end - PINS);
                unsearched.extend([range.start..held.start, held.end..range.end]);
            }
        }
        Ok(pins)
    }

    pub fn join_queue(&self, ticket: u64) -> io::Result<()> {
        self.set(LockKind::Shared, byte(QUEUE + ticket))
    }

    pub fn leave_queue(&self, ticket: u64) {
        self.unlock(byte(QUEUE + ticket));
    }

    /// Whether another waits with an earlier ticket, or with any if `ticket` is `None`.
    pub fn is_other_ahead(&self, ticket: Option<u64>) -> io::Result<bool> {
        Ok(self.held_by_other(QUEUE..QUEUE + ticket.unwrap_or(REGION))?.is_some())
    }

    /// Takes the write lock unless another holds it. Its length tells waiters who has it.
    pub fn try_lock_writer(&self) -> io::Result<bool> {
        match self.set(LockKind::Exclusive, WRITER..WRITER + 1 + u64::from(self.process)) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    pub fn unlock_writer(&self) {
        self.unlock(WRITER..WRITER + REGION);
    }

    /// The id of the other process that is writing, if there is one.
    pub fn other_writer(&self) -> io::Result<Option<u64>> {
        Ok(self.held_by_other(byte(WRITER))?.map(|held| held.end - held.start - 1))
    }

    /// A lock that cannot be released only holds others back until the file is closed.
    fn unlock(&self, range: Range<u64>) {
        if !self.is_inherited() {
            self.set(LockKind::Unlocked, range).ok();
        }
    }

    fn set(&self, kind: LockKind, range: Range<u64>) -> io::Result<()> {
        self.call(LockCommand::Set, kind, range).map(drop)
    }

    /// One of the locks that others hold in `range`.
    fn held_by_other(&self, range: Range<u64>) -> io::Result<Option<Range<u64>>> {
        if range.is_empty() {
            return Ok(None);
        }
        // Asking what would block an exclusive lock finds locks of either kind.
        let found = self.call(LockCommand::Get, LockKind::Exclusive, range)?;
        if found.l_type == libc::F_UNLCK as libc::c_short {
            return Ok(None);
        }
        // skep never takes a lock that is this long or has no end.
        if found.l_len <= 0 || found.l_len > i64::from(u32::MAX) {
            return Err(io::Error::other("another program has locked the database file"));
        }
        Ok(Some(found.l_start as u64..found.l_start as u64 + found.l_len as u64))
    }

    fn call(
        &self,
        command: LockCommand,
        kind: LockKind,
        range: Range<u64>,
    ) -> io::Result<libc::flock> {
        let kind = match kind {
            LockKind::Shared => libc::F_RDLCK,
            LockKind::Exclusive => libc::F_WRLCK,
            LockKind::Unlocked => libc::F_UNLCK,
        };
        lock_range(&self.file, command, kind as libc::c_short, range)
    }
}

fn byte(at: u64) -> Range<u64> {
    at..at + 1
}

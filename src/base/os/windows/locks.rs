//! Byte-range locks, by `LockFileEx`.
//!
//! Windows cannot be asked who holds a range. So a range is *probed*: locked exclusively and at
//! once unlocked, which fails if anybody holds a byte of it. Halving the range finds that byte.
//!
//! Invariants:
//! - Only the holder of the byte at `GATE` probes or takes an exclusive lock, so neither is
//!   refused because of another's probe.
//! - A shared lock does not take the gate. It waits for a probe to end, which is two calls long.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::windows::io::{AsRawHandle, FromRawHandle};

use parking_lot::Mutex;
use windows_sys::Win32::Foundation::{ERROR_LOCK_VIOLATION, GENERIC_READ, INVALID_HANDLE_VALUE};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, LOCKFILE_EXCLUSIVE_LOCK,
    LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, ReOpenFile, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::status::{checked, has_code};

/// Above all the ranges that `storage-format.md` gives a meaning.
const GATE: Range<u64> = (7 << 60)..(7 << 60) + 1;

const SHARED_WAITING: u32 = 0;
const EXCLUSIVE_WAITING: u32 = LOCKFILE_EXCLUSIVE_LOCK;
const EXCLUSIVE_AT_ONCE: u32 = LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY;

/// One holder of locks on a file. They end with it, or with its process.
pub struct RangeLocks {
    file: File,
    /// From the start to the end of each range that is held here. A probe must leave these out,
    /// since its own handle's locks refuse it too. The mutex also lets one thread at a time in.
    own: Mutex<BTreeMap<u64, u64>>,
}

impl RangeLocks {
    pub fn new(file: &File) -> io::Result<Self> {
        // The calls on one handle take turns. With a handle of its own, no probe waits for a flush.
        let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
        // SAFETY: the handle is open, and the call takes no pointer.
        let handle = unsafe { ReOpenFile(file.as_raw_handle(), GENERIC_READ, sharing, 0) };
        if handle == INVALID_HANDLE_VALUE {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the handle is new, and nothing else owns it.
        Ok(Self { file: unsafe { File::from_raw_handle(handle) }, own: Mutex::default() })
    }

    /// Takes a shared lock, on bytes that nobody takes an exclusive one on.
    pub fn share(&self, range: Range<u64>) -> io::Result<()> {
        let mut own = self.own.lock();
        self.lock(SHARED_WAITING, &range)?;
        own.insert(range.start, range.end);
        Ok(())
    }

    /// Takes an exclusive lock, unless another holder has any of the bytes.
    pub fn try_exclusive(&self, range: Range<u64>) -> io::Result<bool> {
        let mut own = self.own.lock();
        let is_taken = self.within_gate(|| self.try_lock(&range))?;
        if is_taken {
            own.insert(range.start, range.end);
        }
        Ok(is_taken)
    }

    /// Releases a range that is exactly as it was locked.
    pub fn unlock(&self, range: Range<u64>) -> io::Result<()> {
        let mut own = self.own.lock();
        self.release(&range)?;
        own.remove(&range.start);
        Ok(())
    }

    pub fn is_held_by_other(&self, range: Range<u64>) -> io::Result<bool> {
        let own = self.own.lock();
        self.within_gate(|| Ok(self.last_held_gap(&own, &range)?.is_some()))
    }

    /// Some of the bytes in `range` that other holders have locked: here, the last. Bytes that
    /// this holder has locked too are passed over.
    pub fn held_by_other(&self, range: Range<u64>) -> io::Result<Option<Range<u64>>> {
        let own = self.own.lock();
        self.within_gate(|| {
            while let Some(mut held) = self.last_held_gap(&own, &range)? {
                while held.end - held.start > 1 {
                    let upper = held.start.midpoint(held.end)..held.end;
                    held = if self.probe(&upper)? { upper } else { held.start..upper.start };
                }
                // If the lock was released meanwhile, the search went astray and begins again.
                if self.probe(&held)? {
                    return Ok(Some(held));
                }
            }
            Ok(None)
        })
    }

    /// The last stretch of `range`, between this holder's own locks, of which another holds a byte.
    fn last_held_gap(
        &self,
        own: &BTreeMap<u64, u64>,
        range: &Range<u64>,
    ) -> io::Result<Option<Range<u64>>> {
        let mut end = range.end;
        // An empty lock at the start stands for the edge of the range.
        let edge = (&range.start, &range.start);
        for (&own_start, &own_end) in own.range(..range.end).rev().chain([edge]) {
            let gap = own_end.max(range.start)..end;
            if !gap.is_empty() && self.probe(&gap)? {
                return Ok(Some(gap));
            }
            end = end.min(own_start);
        }
        Ok(None)
    }

    fn within_gate<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.lock(EXCLUSIVE_WAITING, &GATE)?;
        let outcome = work();
        self.release(&GATE)?;
        outcome
    }

    /// Whether anybody holds a byte of the range.
    fn probe(&self, range: &Range<u64>) -> io::Result<bool> {
        let is_free = self.try_lock(range)?;
        if is_free {
            self.release(range)?;
        }
        Ok(!is_free)
    }

    fn try_lock(&self, range: &Range<u64>) -> io::Result<bool> {
        match self.lock(EXCLUSIVE_AT_ONCE, range) {
            Err(error) if has_code(&error, ERROR_LOCK_VIOLATION) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    fn lock(&self, flags: u32, range: &Range<u64>) -> io::Result<()> {
        let mut position = OVERLAPPED::default();
        let (start_low, start_high) = halves(range.start);
        position.Anonymous.Anonymous.Offset = start_low;
        position.Anonymous.Anonymous.OffsetHigh = start_high;
        let (len_low, len_high) = halves(range.end - range.start);
        let handle = self.file.as_raw_handle();
        // SAFETY: the handle is open and synchronous, so the call is done with `position` when it
        // returns.
        checked(unsafe { LockFileEx(handle, flags, 0, len_low, len_high, &raw mut position) })
    }

    fn release(&self, range: &Range<u64>) -> io::Result<()> {
        let (start_low, start_high) = halves(range.start);
        let (len_low, len_high) = halves(range.end - range.start);
        let handle = self.file.as_raw_handle();
        // SAFETY: the handle is open, and the call takes no pointer.
        checked(unsafe { UnlockFile(handle, start_low, start_high, len_low, len_high) })
    }
}

/// The low and the high 32 bits.
fn halves(number: u64) -> (u32, u32) {
    (number as u32, (number >> 32) as u32)
}

//! Byte-range locks of the open file description, which macOS has had since 10.11.
//!
//! The older POSIX locks would not do: they belong to the process, which loses them all when any
//! of its code closes the file, as a Python program does that copies it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

/// One holder of locks on a file. They end with it, or with its process. No call waits.
pub struct RangeLocks {
    file: File,
}

impl RangeLocks {
    pub fn new(file: &File) -> io::Result<Self> {
        Ok(Self { file: file.try_clone()? })
    }

    /// Takes a shared lock, on bytes that nobody takes an exclusive one on.
    pub fn share(&self, range: Range<u64>) -> io::Result<()> {
        self.call(libc::F_OFD_SETLK, libc::F_RDLCK as _, range).map(drop)
    }

    /// Takes an exclusive lock, unless another holder has any of the bytes.
    pub fn try_exclusive(&self, range: Range<u64>) -> io::Result<bool> {
        match self.call(libc::F_OFD_SETLK, libc::F_WRLCK as _, range) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                Ok(false)
            }
            outcome => outcome.map(|_| true),
        }
    }

    /// Releases a range that is exactly as it was locked.
    pub fn unlock(&self, range: Range<u64>) -> io::Result<()> {
        self.call(libc::F_OFD_SETLK, libc::F_UNLCK as _, range).map(drop)
    }

    pub fn is_held_by_other(&self, range: Range<u64>) -> io::Result<bool> {
        Ok(self.held_by_other(range)?.is_some())
    }

    /// Some of the bytes in `range` that other holders have locked. Bytes that this holder has
    /// locked too may be passed over.
    pub fn held_by_other(&self, range: Range<u64>) -> io::Result<Option<Range<u64>>> {
        if range.is_empty() {
            return Ok(None);
        }
        // Asking what would block an exclusive lock finds locks of either kind.
        let found = self.call(libc::F_OFD_GETLK, libc::F_WRLCK as _, range.clone())?;
        if found.l_type == libc::F_UNLCK as libc::c_short {
            return Ok(None);
        }
        // skep never takes a lock that is this long or has no end. On macOS, `flock` shows so too.
        if found.l_len <= 0 || found.l_len > i64::from(u32::MAX) {
            return Err(io::Error::other("another program has locked the database file"));
        }
        // The kernel joins one holder's neighbouring locks, so this may reach outside the range.
        let start = found.l_start as u64;
        let end = start + found.l_len as u64;
        Ok(Some(start.max(range.start)..end.min(range.end)))
    }

    /// Returns the lock as the system left it.
    fn call(
        &self,
        command: libc::c_int,
        kind: libc::c_short,
        range: Range<u64>,
    ) -> io::Result<libc::flock> {
        // SAFETY: `flock` is a struct of integers, whose order differs between systems. Zero is
        // valid for each.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        lock.l_type = kind;
        lock.l_whence = libc::SEEK_SET as libc::c_short;
        lock.l_start = range.start as libc::off_t;
        lock.l_len = (range.end - range.start) as libc::off_t;
        // SAFETY: both commands take a pointer to one `flock`, which outlives the call.
        match unsafe { libc::fcntl(self.file.as_raw_fd(), command, &raw mut lock) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(lock),
        }
    }
}

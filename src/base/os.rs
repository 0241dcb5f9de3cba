//! The system calls that the standard library lacks.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::Path;
use std::time::Duration;

/// The bytes of memory that the machine has.
pub fn physical_memory() -> Option<usize> {
    // SAFETY: sysconf reads a system constant and has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    // SAFETY: as above.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    // A failure is -1, and two of them would make a positive product.
    usize::try_from(pages.saturating_mul(page_bytes)).ok().filter(|_| pages > 0)
}

/// How long the calling thread has run on a processor.
pub fn thread_cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`, which outlives it.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub enum LockCommand {
    /// Takes or releases the lock, without waiting.
    Set,
    /// Asks which lock, if any, would block this one.
    Get,
}

/// Sets or tests a lock of the open file description. Returns the lock as the system left it.
pub fn lock_range(
    file: &File,
    command: LockCommand,
    kind: libc::c_short,
    range: Range<u64>,
) -> io::Result<libc::flock> {
    // SAFETY: `flock` is a struct of integers, whose order differs between platforms. Zero is valid
    // for each.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind;
    lock.l_whence = libc::SEEK_SET as libc::c_short;
    lock.l_start = range.start as libc::off_t;
    lock.l_len = (range.end - range.start) as libc::off_t;
    let command = match command {
        LockCommand::Set => libc::F_OFD_SETLK,
        LockCommand::Get => libc::F_OFD_GETLK,
    };
    // SAFETY: both commands take a pointer to one `flock`, which outlives the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
    }
}

/// Starts writing a range to disk. It is only a hint: an I/O error is left for the next sync to
/// report.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn start_writeback(file: &File, offset: u64, len: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call takes no pointer.
    unsafe {
        libc::sync_file_range(file.as_raw_fd(), offset as _, len as _, libc::SYNC_FILE_RANGE_WRITE);
    }
}

/// Gives a range's disk space back, if the file system can.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn punch_hole(file: &File, offset: u64, len: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call takes no pointer.
    unsafe {
        libc::fallocate(
            file.as_raw_fd(),
            libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE,
            offset as _,
            len as _,
        );
    }
}

/// Swaps two paths in one step, and says whether the system could.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn exchange(first: &Path, second: &Path) -> bool {
    #[cfg(target_os = "linux")]
    if let [Ok(first), Ok(second)] =
        [first, second].map(|path| std::ffi::CString::new(path.as_os_str().as_encoded_bytes()))
    {
        let first = first.as_ptr();
        let second = second.as_ptr();
        // Relative paths start from the working directory.
        let here = libc::AT_FDCWD;
        // SAFETY: both pointers are to strings that end in a zero and outlive the call.
        let status = unsafe {
            libc::syscall(libc::SYS_renameat2, here, first, here, second, libc::RENAME_EXCHANGE)
        };
        return status == 0;
    }
    false
}

/// What a pipe is waited for to become.
#[derive(Clone, Copy)]
pub enum Readiness {
    Readable,
    Writable,
}

/// Returns once a pipe is ready or has ended, a signal has come, or the time is up.
pub fn wait_for_any(pipes: &[(BorrowedFd, Readiness)], timeout: Duration) -> io::Result<()> {
    let request = |(pipe, readiness): &(BorrowedFd, Readiness)| libc::pollfd {
        fd: pipe.as_raw_fd(),
        events: match readiness {
            Readiness::Readable => libc::POLLIN,
            Readiness::Writable => libc::POLLOUT,
        },
        revents: 0,
    };
    let mut requests: Vec<_> = pipes.iter().map(request).collect();
    // SAFETY: the pointer and the length are those of a vector that outlives the call.
    let status =
        unsafe { libc::poll(requests.as_mut_ptr(), requests.len() as _, timeout.as_millis() as _) };
    let error = io::Error::last_os_error();
    if status == -1 && error.kind() != io::ErrorKind::Interrupted { Err(error) } else { Ok(()) }
}

/// Makes reads and writes of a pipe fail where they would wait.
pub fn set_nonblocking(pipe: BorrowedFd) -> io::Result<()> {
    // SAFETY: the descriptor is open, and the command takes no pointer.
    match unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Kills the processes of the group that `leader` began, if there are any.
pub fn kill_group(leader: u32) {
    // SAFETY: the call takes no pointer.
    unsafe {
        libc::killpg(leader as libc::pid_t, libc::SIGKILL);
    }
}

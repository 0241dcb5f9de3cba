//! Facts about the machine and this process.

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

/// The user's name, as the environment gives it.
pub fn user_name() -> Option<String> {
    std::env::var("USER").ok()
}

//! How soon the program's allocator, which is mimalloc, gives freed memory back to the system.
//!
//! Keeping freed memory for a second saves page faults, but can add a hundred megabytes to the
//! process, and so can huge pages. Under a small `memory_limit`, the size matters more.

#![allow(unsafe_code)]

/// `mi_option_purge_delay`, for which the bindings have no name. That is why their version is
/// pinned.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;

const SMALL_LIMIT: usize = 1 << 30;
const MIN_LIMIT_FOR_HUGE_PAGES: usize = 256 << 20;

/// Sets how long freed memory is kept, to suit the `memory_limit`.
pub fn tune_for(memory_limit: usize) {
    allow_huge_pages(memory_limit >= MIN_LIMIT_FOR_HUGE_PAGES);
    keep_freed_memory(if memory_limit <= SMALL_LIMIT { 50 } else { 1000 });
}

/// The same for a server. Each client's threads add huge pages and freed memory of their own, which
/// for 64 busy clients is over 500 MB.
#[cfg(feature = "server")]
pub fn tune_for_many_threads(memory_limit: usize) {
    allow_huge_pages(memory_limit >= 4 * SMALL_LIMIT);
    keep_freed_memory(if memory_limit <= 2 * SMALL_LIMIT { 0 } else { 50 });
}

fn keep_freed_memory(milliseconds: std::ffi::c_long) {
    // SAFETY: this stores one integer, which the allocator reads when it frees pages. Any value is
    // valid, and no statement is running.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, milliseconds) }
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn allow_huge_pages(is_allowed: bool) {
    #[cfg(target_os = "linux")]
    // SAFETY: this sets one flag of the process, and takes no pointer. If it fails, nothing changes.
    unsafe {
        let [disable, unused]: [libc::c_ulong; 2] = [(!is_allowed).into(), 0];
        libc::prctl(libc::PR_SET_THP_DISABLE, disable, unused, unused, unused);
    }
}

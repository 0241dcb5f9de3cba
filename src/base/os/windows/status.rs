//! How Windows says that a call failed.

use std::io;

/// Most calls return zero for a failure, and leave its cause with the thread.
pub(super) fn checked(status: i32) -> io::Result<()> {
    if status == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(super) fn has_code(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code as i32)
}

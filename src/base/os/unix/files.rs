//! The calls on files that the standard library lacks, or has only for Unix.

use std::ffi::CString;
use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
pub use std::os::unix::fs::{FileExt, symlink as link_folder};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::base::os::FileId;

/// Whether a memory map may be longer than its file, so that the file can grow into it.
pub const MAPS_PAST_THE_END: bool = true;

/// Whether the usual file system takes `a` and `A` for one name.
pub const NAMES_IGNORE_CASE: bool = cfg!(target_os = "macos");

pub fn file_id(file: &File) -> io::Result<FileId> {
    file.metadata().map(id_in)
}

/// Follows links.
pub fn file_id_at(path: &Path) -> io::Result<FileId> {
    path.metadata().map(id_in)
}

fn id_in(metadata: Metadata) -> FileId {
    FileId { device: metadata.dev(), number: metadata.ino() }
}

/// Options with which opening a named pipe does not wait for its other end.
pub fn open_without_waiting() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.custom_flags(libc::O_NONBLOCK);
    options
}

/// A standard stream as a file, which shares its position.
pub fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// Returns once the file's bytes and its size would survive a power cut.
pub fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|error| sync_plainly(file, error))
}

/// Makes a closed file durable, or the names in a folder.
pub fn sync_path(path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    file.sync_all().or_else(|error| sync_plainly(&file, error))
}

/// On macOS the standard library syncs with `F_FULLFSYNC`, since `fsync` stops at the drive's
/// cache. Network file systems lack that command, and there `fsync` is all that can be done.
fn sync_plainly(file: &File, error: io::Error) -> io::Result<()> {
    let is_lacking = matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY));
    if !(cfg!(target_os = "macos") && is_lacking) {
        return Err(error);
    }
    // SAFETY: the descriptor is open, and the call takes no pointer.
    match unsafe { libc::fsync(file.as_raw_fd()) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Whether a sync failed because there is no such thing for this file, and not because bytes were
/// lost: the file system is read-only or has no syncs, or a folder cannot be read.
pub fn cannot_sync(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EROFS | libc::EINVAL | libc::ENOTSUP | libc::EACCES))
}

/// Whether a file could not be shortened because some process has it mapped.
pub fn is_held_by_a_map(_error: &io::Error) -> bool {
    false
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

/// Gives a range's disk space back, if the file system can. macOS can for whole blocks.
pub fn punch_hole(file: &File, offset: u64, len: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call takes no pointer.
    unsafe {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        libc::fallocate(file.as_raw_fd(), mode, offset as _, len as _);
    }
    #[cfg(target_os = "macos")]
    {
        const BLOCK_BYTES: u64 = 4096;
        let start = offset.next_multiple_of(BLOCK_BYTES);
        let end = (offset + len as u64) / BLOCK_BYTES * BLOCK_BYTES;
        let hole = libc::fpunchhole_t {
            fp_flags: 0,
            reserved: 0,
            fp_offset: start as _,
            fp_length: end.saturating_sub(start) as _,
        };
        // SAFETY: the command reads one `fpunchhole_t`, which outlives the call.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_PUNCHHOLE, &raw const hole) };
    }
}

/// Swaps two paths in one step, and says whether the system could.
pub fn exchange(first: &Path, second: &Path) -> bool {
    let [Ok(first), Ok(second)] =
        [first, second].map(|path| CString::new(path.as_os_str().as_encoded_bytes()))
    else {
        return false;
    };
    #[cfg(target_os = "linux")]
    // SAFETY: both pointers are to strings that end in a zero and outlive the call.
    let status = unsafe {
        // Relative paths start from the working directory.
        let here = libc::AT_FDCWD;
        let swap = libc::RENAME_EXCHANGE;
        libc::syscall(libc::SYS_renameat2, here, first.as_ptr(), here, second.as_ptr(), swap)
    };
    #[cfg(target_os = "macos")]
    // SAFETY: both pointers are to strings that end in a zero and outlive the call.
    let status = unsafe { libc::renamex_np(first.as_ptr(), second.as_ptr(), libc::RENAME_SWAP) };
    status == 0
}

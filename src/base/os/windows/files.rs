//! The calls on files that the standard library lacks, or has only for Unix.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
pub use std::os::windows::fs::symlink_dir as link_folder;
use std::os::windows::fs::{FileExt as _, OpenOptionsExt};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::Path;

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_INVALID_FUNCTION, ERROR_USER_MAPPED_FILE, ERROR_WRITE_PROTECT,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, GetFileInformationByHandle,
};

use super::status::{checked, has_code};
use crate::base::os::FileId;

/// Whether a memory map may be longer than its file, so that the file can grow into it.
pub const MAPS_PAST_THE_END: bool = false;

/// Whether the usual file system takes `a` and `A` for one name.
pub const NAMES_IGNORE_CASE: bool = true;

/// Reads and writes at a position, as on Unix. Here they also move the file's own position.
pub trait FileExt {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize>;
    fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
}

impl FileExt for File {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        self.seek_read(bytes, offset)
    }

    fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            match self.seek_read(&mut bytes[done..], offset + done as u64)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                count => done += count,
            }
        }
        Ok(())
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            match self.seek_write(&bytes[done..], offset + done as u64)? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => done += count,
            }
        }
        Ok(())
    }
}

pub fn file_id(file: &File) -> io::Result<FileId> {
    let mut found = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and the call writes one struct, which outlives it.
    checked(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut found) })?;
    let number = u64::from(found.nFileIndexHigh) << 32 | u64::from(found.nFileIndexLow);
    Ok(FileId { device: found.dwVolumeSerialNumber.into(), number })
}

/// Follows links.
pub fn file_id_at(path: &Path) -> io::Result<FileId> {
    // A handle that asks for no rights can still be asked what it is.
    file_id(&file_or_folder().access_mode(0).open(path)?)
}

/// Without this flag a folder cannot be opened.
fn file_or_folder() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    options
}

/// Options with which opening a named pipe does not wait for its other end. Here it never does.
pub fn open_without_waiting() -> OpenOptions {
    OpenOptions::new()
}

/// A standard stream as a file, which shares its position.
pub fn duplicate(stream: impl AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

/// Returns once the file's bytes and its size would survive a power cut.
pub fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data()
}

/// Makes a closed file durable, or the names in a folder.
pub fn sync_path(path: &Path) -> io::Result<()> {
    // Only a handle that may write can flush.
    match file_or_folder().write(true).open(path).and_then(|file| file.sync_all()) {
        Err(error) if path.is_dir() && cannot_sync(&error) => Ok(()),
        outcome => outcome,
    }
}

/// Whether a sync failed because there is no such thing for this file, and not because bytes were
/// lost: the handle or the volume is read-only, or the file system has no syncs.
pub fn cannot_sync(error: &io::Error) -> bool {
    [ERROR_ACCESS_DENIED, ERROR_WRITE_PROTECT, ERROR_INVALID_FUNCTION]
        .into_iter()
        .any(|code| has_code(error, code))
}

/// Whether a file could not be shortened because some process has it mapped.
pub fn is_held_by_a_map(error: &io::Error) -> bool {
    has_code(error, ERROR_USER_MAPPED_FILE)
}

/// Starts writing a range to disk. Windows has no such hint.
pub fn start_writeback(_file: &File, _offset: u64, _len: usize) {}

/// Gives a range's disk space back. On Windows that would take a sparse file, which is slow to
/// write, so the space waits to be used again.
pub fn punch_hole(_file: &File, _offset: u64, _len: usize) {}

/// Swaps two paths in one step, and says whether the system could. Windows cannot.
pub fn exchange(_first: &Path, _second: &Path) -> bool {
    false
}

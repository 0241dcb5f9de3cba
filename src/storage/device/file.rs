//! A database file: written with `pwrite`, and read through a memory map.
//!
//! Invariant: no view reaches past the end of the file, where a read would raise SIGBUS. The map
//! itself may, where the system allows it, so that the file can grow without being mapped again.

#![allow(unsafe_code)]

use std::any::Any;
use std::fs::File;
use std::io;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow_buffer::{Buffer, MutableBuffer};
use memmap2::{MmapOptions, MmapRaw};
use parking_lot::RwLock;

use super::{Device, FileLocks};
use crate::base::os::{self, FileExt};

const LEAST_MAP_BYTES: u64 = 16 << 20;
const EARLY_WRITEBACK_BYTES: usize = 256 << 10;

pub struct FileDevice {
    file: File,
    locks: FileLocks,
    /// The size when it was last asked for. It is asked for again before a read is refused.
    known_size: AtomicU64,
    /// Replaced when the file outgrows it. An old map lives as long as its views.
    map: RwLock<Option<Arc<MmapRaw>>>,
}

impl FileDevice {
    pub fn new(file: File) -> io::Result<Self> {
        let locks = FileLocks::new(&file)?;
        Ok(Self { file, locks, known_size: 0.into(), map: RwLock::new(None) })
    }

    /// The end of the range, if the file has all of it.
    fn end_of(&self, offset: u64, len: usize) -> io::Result<u64> {
        let end = offset.saturating_add(len as u64);
        if end > self.known_size.load(Relaxed) && end > self.size()? {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(end)
    }

    /// A map of at least the first `end` bytes.
    fn map_reaching(&self, end: u64) -> io::Result<Arc<MmapRaw>> {
        let reaching = |map: &Option<Arc<MmapRaw>>| {
            map.as_ref().filter(|map| map.len() as u64 >= end).cloned()
        };
        if let Some(map) = reaching(&self.map.read()) {
            return Ok(map);
        }
        let mut current = self.map.write();
        // Another thread may have mapped the file again while we waited for the lock.
        if let Some(map) = reaching(&current) {
            return Ok(map);
        }
        // Map half as much again, so that a growing file is seldom mapped anew.
        let size = self.size()?.max(end);
        let len = if os::MAPS_PAST_THE_END { (size + size / 2).max(LEAST_MAP_BYTES) } else { size };
        let len = usize::try_from(len).map_err(io::Error::other)?;
        let map = Arc::new(MmapOptions::new().len(len).map_raw_read_only(&self.file)?);
        *current = Some(map.clone());
        Ok(map)
    }
}

impl Device for FileDevice {
    fn size(&self) -> io::Result<u64> {
        let size = self.file.metadata()?.len();
        self.known_size.store(size, Relaxed);
        Ok(size)
    }

    fn read(&self, offset: u64, len: usize) -> io::Result<Buffer> {
        self.end_of(offset, len)?;
        let mut bytes = MutableBuffer::from_len_zeroed(len);
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes.into())
    }

    fn view(&self, offset: u64, len: usize, pin: Arc<dyn Any + Send + Sync>) -> io::Result<Buffer> {
        let map = self.map_reaching(self.end_of(offset, len)?)?;
        let start = NonNull::new(map.as_mut_ptr().wrapping_add(offset as usize))
            .ok_or(io::ErrorKind::InvalidData)?;
        // SAFETY: the range lies inside the map and the file. The buffer owns the map, and the pin,
        // under which no skep in any process writes to the range or truncates it. A buffer with a
        // custom owner is never mutated.
        Ok(unsafe {
            Buffer::from_custom_allocation(start, len, Arc::new(AssertUnwindSafe((map, pin))))
        })
    }

    fn write(&self, offset: u64, bytes: Buffer) -> io::Result<()> {
        self.file.write_all_at(&bytes, offset)?;
        // The disk works on a large write at once, so that the commit's sync finds little left to
        // do.
        if bytes.len() >= EARLY_WRITEBACK_BYTES {
            os::start_writeback(&self.file, offset, bytes.len());
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        os::sync_data(&self.file)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        // Lower the known size first, so that no new view reaches into what is being cut off.
        self.known_size.fetch_min(size, Relaxed);
        match self.file.set_len(size) {
            // Windows does not shorten a mapped file. Ours is unmapped if no view is in use.
            Err(error) if os::is_held_by_a_map(&error) => {
                *self.map.write() = None;
                self.file.set_len(size)
            }
            outcome => outcome,
        }
    }

    fn locks(&self) -> Option<&FileLocks> {
        Some(&self.locks)
    }
}

/// Makes a new file's name durable.
pub fn sync_directory_of(path: &Path) -> io::Result<()> {
    let directory =
        path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    match os::sync_path(directory) {
        Err(error) if os::cannot_sync(&error) => Ok(()),
        outcome => outcome,
    }
}

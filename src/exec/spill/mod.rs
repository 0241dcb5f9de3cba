//! Temporary files of batches.
//!
//! Invariants:
//! - A file has no name from the moment it exists, so nothing outlives the process, however that
//!   ends.
//! - A block is written once, before anyone can read it, and its checksum is kept in memory and
//!   tested on each read.
//! - Blocks are packed into extents. When an extent's last block is dropped, its disk space is
//!   given back.

mod codec;
#[cfg(test)]
pub mod tests;

use std::fs::File;
use std::io;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::OperatorContext;
use crate::base::error::{Error, ErrorKind, Result, bail};
use crate::base::os::{self, FileExt};
use crate::types::Batch;

/// A multiple of any file system's block, so that a freed extent leaves a whole hole.
const EXTENT_BYTES: usize = 4 << 20;

/// An unlinked temporary file that any number of threads append compressed, checksummed blocks to.
/// Cheap to clone.
#[derive(Clone)]
pub struct SpillFile(Arc<SpillWriter>);

struct SpillWriter {
    context: OperatorContext,
    encoder: codec::BatchEncoder,
    space: Mutex<SpillSpace>,
}

#[derive(Default)]
struct SpillSpace {
    disk: Option<Arc<Disk>>,
    /// Where the next new extent begins.
    end: u64,
    /// The extent that is being filled. Only its blocks keep it alive.
    open: Weak<SpillExtent>,
    /// The bytes of it that are in use.
    open_bytes: usize,
}

struct Disk {
    file: File,
    /// The starts of freed extents of the usual size.
    free: Mutex<Vec<u64>>,
}

/// A range of the file, which is freed when the last of its blocks is dropped.
struct SpillExtent {
    disk: Arc<Disk>,
    start: u64,
    bytes: usize,
}

/// A batch in a spill file. It keeps the file alive, is cheap to clone, and can be read many times.
#[derive(Clone)]
pub struct SpilledBlock {
    extent: Arc<SpillExtent>,
    /// From the start of the extent.
    offset: u32,
    checksum: u32,
    bytes: usize,
    rows: usize,
    flat_bytes: usize,
}

impl SpillFile {
    /// The file itself is made on the first write.
    pub fn new(context: &OperatorContext) -> Self {
        Self(Arc::new(SpillWriter {
            context: context.clone(),
            encoder: codec::BatchEncoder::default(),
            space: Mutex::default(),
        }))
    }

    /// Writes one batch of any size and form, and counts the bytes as spilled.
    pub fn write(&self, batch: &Batch) -> Result<SpilledBlock> {
        let (bytes, flat_bytes) = self.0.encoder.encode(batch);
        let written = self.allocate(bytes.len()).and_then(|(extent, offset)| {
            #[cfg(test)]
            if self.0.context.execution.memory.faults().spill_writes.trips() {
                return Err(io::ErrorKind::StorageFull.into());
            }
            extent.disk.file.write_all_at(&bytes, extent.start + offset as u64)?;
            Ok((extent, offset as u32))
        });
        let (extent, offset) = written.map_err(|error| self.explain(error))?;
        self.0.context.count_spilled(bytes.len() as u64);
        let checksum = crc32fast::hash(&bytes);
        Ok(SpilledBlock {
            extent,
            offset,
            checksum,
            bytes: bytes.len(),
            rows: batch.rows,
            flat_bytes,
        })
    }

    /// Finds room for a block: an extent, and an offset in it.
    fn allocate(&self, bytes: usize) -> io::Result<(Arc<SpillExtent>, usize)> {
        let space = &mut *self.0.space.lock();
        if let Some(extent) = space.open.upgrade()
            && space.open_bytes + bytes <= EXTENT_BYTES
        {
            let offset = space.open_bytes;
            space.open_bytes += bytes;
            return Ok((extent, offset));
        }
        let disk = match &space.disk {
            Some(disk) => disk.clone(),
            None => {
                let file = tempfile::tempfile_in(&self.0.context.settings().temp_directory)?;
                space.disk.insert(Arc::new(Disk { file, free: Mutex::default() })).clone()
            }
        };
        // A block that is larger than an extent gets a larger one, at the end of the file.
        let extent_bytes = bytes.next_multiple_of(EXTENT_BYTES);
        let reused = if extent_bytes == EXTENT_BYTES { disk.free.lock().pop() } else { None };
        let start = reused.unwrap_or(space.end);
        space.end = space.end.max(start + extent_bytes as u64);
        let extent = Arc::new(SpillExtent { disk, start, bytes: extent_bytes });
        space.open = Arc::downgrade(&extent);
        space.open_bytes = bytes;
        Ok((extent, 0))
    }

    fn explain(&self, error: io::Error) -> Error {
        let directory = self.0.context.settings().temp_directory.display();
        let error = Error::from(error)
            .context(format_args!("cannot write a temporary file in {directory}"));
        error.clone().with_hint(match error.kind() {
            ErrorKind::DiskFull => {
                "free some space, SET temp_directory to a larger disk, or raise memory_limit"
            }
            _ => "SET temp_directory to a directory that can be written to",
        })
    }
}

impl SpilledBlock {
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The size of the batch once read.
    pub fn flat_bytes(&self) -> usize {
        self.flat_bytes
    }

    pub fn read(&self) -> Result<Batch> {
        let mut bytes = vec![0; self.bytes];
        let read = self
            .extent
            .disk
            .file
            .read_exact_at(&mut bytes, self.extent.start + u64::from(self.offset));
        read.map_err(|error| Error::from(error).context("cannot read a temporary file"))?;
        if crc32fast::hash(&bytes) != self.checksum {
            bail!(
                Io,
                "a temporary file changed after it was written: the disk that holds \
                 temp_directory may be failing"
            );
        }
        codec::decode(&bytes, self.rows)
    }
}

impl Drop for SpillExtent {
    fn drop(&mut self) {
        // If the file system cannot make holes, the space is still reused, and is freed with the
        // file.
        os::punch_hole(&self.disk.file, self.start, self.bytes);
        self.disk
            .free
            .lock()
            .extend((self.start..self.start + self.bytes as u64).step_by(EXTENT_BYTES));
    }
}

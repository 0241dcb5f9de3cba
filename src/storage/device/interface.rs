//! The one trait that all of a database's I/O crosses.

use std::any::Any;
use std::io;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow_buffer::Buffer;

use super::locks::FileLocks;

const ZEROING_BYTES: usize = 1 << 20;
static ZEROS: LazyLock<Vec<u8>> = LazyLock::new(|| vec![0; ZEROING_BYTES]);

/// An array of bytes that can grow, and be made durable. Any number of threads may use it at once.
pub trait Device: Send + Sync {
    fn size(&self) -> io::Result<u64>;

    /// Bytes that no later write changes. Reading past the end is an `UnexpectedEof` error.
    fn read(&self, offset: u64, len: usize) -> io::Result<Buffer>;

    /// Like `read`, but without a copy. The buffer holds `pin`, which must keep the range from
    /// being written over or cut off.
    fn view(
        &self,
        offset: u64,
        len: usize,
        _pin: Arc<dyn Any + Send + Sync>,
    ) -> io::Result<Buffer> {
        self.read(offset, len)
    }

    fn write(&self, offset: u64, bytes: Buffer) -> io::Result<()>;

    /// Returns once every write so far, and the size, would survive a power cut.
    fn sync(&self) -> io::Result<()>;

    fn truncate(&self, size: u64) -> io::Result<()>;

    /// Makes a range read as zeros and have room on the disk. The device grows if the range ends
    /// past its end.
    fn write_zeros(&self, range: Range<u64>) -> io::Result<()> {
        let size = self.size()?;
        for offset in range.clone().step_by(ZEROING_BYTES) {
            let len = (range.end - offset).min(ZEROING_BYTES as u64) as usize;
            // Reading is cheaper than writing, and needs no room on a file system that copies on
            // write.
            let is_zero =
                offset + len as u64 <= size && self.read(offset, len)?.as_slice() == &ZEROS[..len];
            if !is_zero {
                self.write(offset, Buffer::from_slice_ref(&ZEROS[..len]))?;
            }
        }
        Ok(())
    }

    /// Says that nobody will read the range before it is written again.
    fn discard(&self, _range: Range<u64>) {}

    /// The locks shared with other processes, or `None` if no other can reach the device.
    fn locks(&self) -> Option<&FileLocks> {
        None
    }
}

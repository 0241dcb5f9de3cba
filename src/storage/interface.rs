//! Signatures that other layers are written against. The owner moves each into a real file and deletes this one.

use arrow_buffer::Buffer;

use crate::error::Result;

/// Where an immutable run of bytes is in the file, and its checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bincode::Encode, bincode::Decode)]
pub struct Extent {
    pub offset: u64,
    pub len: u32,
    pub crc: u32,
}

/// Reads the extents of one snapshot, and those that its transaction has written. Cheap to clone; keeps the snapshot pinned.
#[derive(Clone, Debug)]
pub struct ExtentReader;

impl ExtentReader {
    /// The mapped bytes, without a copy. The checksum is verified on first use only. The buffer holds the pin.
    pub fn read(&self, extent: Extent) -> Result<Buffer> {
        todo!()
    }

    /// What `decode` makes of the extent, from the database's bounded cache if it is there.
    pub fn cached<T: Send + Sync + 'static>(
        &self,
        extent: Extent,
        decode: impl FnOnce(Buffer) -> Result<T>,
    ) -> Result<std::sync::Arc<T>> {
        todo!()
    }
}

/// Writes extents into free space for one transaction, from any number of threads. Cheap to clone.
/// Space that the commit does not refer to is free again when the transaction ends.
#[derive(Clone, Debug)]
pub struct ExtentWriter;

impl ExtentWriter {
    /// Writes the parts side by side, with one allocation and one system call. Each is an extent of its own.
    pub fn write(&self, parts: &[&[u8]]) -> Result<Vec<Extent>> {
        todo!()
    }
}

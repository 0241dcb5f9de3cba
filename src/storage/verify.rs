//! Fetches an extent's bytes from a device and verifies their checksum, with no cache and no pin.

use std::io;

use arrow_buffer::Buffer;

use super::device::Device;
use super::extent::{ALIGNMENT, Extent};
use super::root::DATA_START;
use crate::base::error::{Result, bail};

/// A copy of the extent's bytes.
pub fn read_verified(device: &dyn Device, extent: Extent) -> Result<Buffer> {
    if extent.len == 0 {
        return Ok(Buffer::default());
    }
    let bytes = fetch(extent, |offset, len| device.read(offset, len))?;
    verify(extent, &bytes)?;
    Ok(bytes)
}

/// Gets an extent's bytes with `read`, unverified. An extent that cannot be in the file is
/// `Corrupt`.
pub fn fetch(
    extent: Extent,
    read: impl FnOnce(u64, usize) -> io::Result<Buffer>,
) -> Result<Buffer> {
    let Extent { offset, len, .. } = extent;
    if offset < DATA_START || !offset.is_multiple_of(ALIGNMENT) {
        bail!(Corrupt, "the database file is damaged: it refers to the impossible offset {offset}");
    }
    match read(offset, len as usize) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            bail!(
                Corrupt,
                "the database file is damaged: it is cut short of the {len} \
                 bytes at offset {offset}"
            )
        }
        bytes => Ok(bytes?),
    }
}

/// Fails unless `bytes` have the extent's checksum.
pub fn verify(Extent { offset, len, crc }: Extent, bytes: &[u8]) -> Result<()> {
    if crc32fast::hash(bytes) != crc {
        bail!(
            Corrupt,
            "the database file is damaged: the {len} bytes at offset {offset} fail their checksum"
        );
    }
    Ok(())
}

//! The reference by which everything in the file is reached.

/// Every extent starts at a multiple of this, and owns the padding up to the next.
pub const ALIGNMENT: u64 = 8;

/// Where an immutable run of bytes is in the file, and its checksum.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, bincode::Encode, bincode::Decode,
)]
pub struct Extent {
    pub offset: u64,
    pub len: u32,
    pub crc: u32,
}

impl Extent {
    /// The space that it takes up, padding included.
    pub fn range(&self) -> std::ops::Range<u64> {
        self.offset..self.offset.saturating_add(u64::from(self.len).next_multiple_of(ALIGNMENT))
    }
}

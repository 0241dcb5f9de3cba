//! The file: device, commit, free space, the metadata tree, and runs of encoded columns.
//!
//! Nothing that a commit can reach is ever written over. A transaction writes new [`Extent`]s into free space,
//! and a commit switches the root to a tree that refers to them. `storage-format.md` gives the bytes and argues
//! that a crash at any point is safe.
//!
//! | module | job |
//! |---|---|
//! | `device` | all I/O: a file, memory, or a disk that fails on request |
//! | `root` | the header and the two root slots |
//! | `store` | the newest commit, and the pins that keep older ones readable |
//! | `identity` | noticing that the file has been deleted or replaced |
//! | `reader`, `cache` | checksummed reads, and what is remembered of them |
//! | `turn`, `writer`, `commit` | the right to write, writes, and making them durable |
//! | `space`, `ranges` | free space |
//! | `tree`, `record` | the copy-on-write B-tree, and the bytes of its records |
//! | `repair` | finding a flipped bit from a checksum |
//! | `columnar` | what a table's extents hold |

mod cache;
pub mod columnar;
mod commit;
pub mod device;
mod identity;
mod ranges;
mod reader;
pub mod record;
mod repair;
mod root;
mod space;
mod store;
pub mod tree;
mod turn;
mod writer;

pub use commit::Commit;
pub use identity::{FileId, FileName};
pub use ranges::RangeSet;
pub use reader::ExtentReader;
pub use root::DATA_START;
pub use store::{RootDamage, Store};
pub use writer::ExtentWriter;

/// Every extent starts at a multiple of this, and owns the padding up to the next.
const ALIGNMENT: u64 = 8;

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

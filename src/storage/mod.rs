//! The file: device, commit, free space, the metadata tree, and runs of encoded columns.
//!
//! Nothing that a commit can reach is ever written over. A transaction writes new [`Extent`]s into
//! free space, and a commit switches the root to a tree that refers to them. `storage-format.md`
//! gives the bytes and argues that a crash at any point is safe.
//!
//! | module | job |
//! |---|---|
//! | `device` | all I/O: a file, memory, or a disk that fails on request |
//! | `root` | the header and the two root slots |
//! | `store` | the newest commit, and the pins that keep older ones readable |
//! | `identity` | noticing that the file has been deleted or replaced |
//! | `extent` | a reference to immutable bytes in the file |
//! | `reader`, `verify`, `cache` | checksummed reads, and what is remembered of them |
//! | `write_lock`, `writer`, `commit` | the right to write, writes, and making them durable |
//! | `space`, `ranges` | free space |
//! | `tree`, `record` | the copy-on-write B-tree, and the bytes of its records |
//! | `repair` | finding a flipped bit from a checksum |
//! | `columnar` | what a table's extents hold |

mod cache;
pub mod columnar;
mod commit;
pub mod device;
mod durability;
mod extent;
mod identity;
mod ranges;
mod reader;
pub mod record;
mod repair;
mod root;
mod space;
mod store;
pub mod tree;
mod verify;
mod write_lock;
mod writer;

pub use commit::Commit;
pub use extent::Extent;
pub use identity::FileName;
pub use ranges::RangeSet;
pub use reader::ExtentReader;
pub use root::DATA_START;
pub use store::{RootDamage, Store};
pub use writer::ExtentWriter;

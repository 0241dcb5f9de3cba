//! The copy-on-write B-tree that holds all metadata, and the salvage of a damaged one.

mod btree;
mod salvage;

pub use btree::{Tree, TreeValue};
pub use salvage::{Gap, Remains, find_entries};

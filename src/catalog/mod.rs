//! Snapshots of tables and statistics.

mod interface;
mod table;

pub use interface::*;
pub use table::*;

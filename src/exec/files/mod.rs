//! The operators that read and write files.

mod chunks;
mod export;
mod prune;
mod scan;

pub use chunks::{ChunkWriter, FileOrder, rows_by_key};
pub use export::run_export;
pub use scan::start_scan;

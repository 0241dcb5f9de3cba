//! The operators that write files.

mod chunks;
mod export;

pub use chunks::{ChunkWriter, FileOrder, rows_by_key};
pub use export::run_export;

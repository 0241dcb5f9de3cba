//! The operators that read and write files.

mod export;
mod prune;
mod scan;

pub use export::run_export;
pub use scan::start_scan;

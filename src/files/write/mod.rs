//! Writes rows to files, in any format that has an encoder.
//!
//! Rows are encoded in chunks, on any thread, and the chunks of a file are appended in order.
//! Everything is written under a hidden name and [takes the target's place](staging) only when it
//! is complete.

mod access;

mod output;
mod replace;
mod staging;
mod target;

pub use output::ExportFiles;
pub use replace::Replace;
pub use staging::{StagedFolder, Unpublished};
pub use target::{ExportTimestamps, FileLayout, FileTarget, spark_type};

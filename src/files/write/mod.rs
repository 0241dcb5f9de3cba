//! Writes rows to files, in any format that has an encoder.
//!
//! Rows are encoded in chunks, on any thread, and the chunks of a file are appended in order.
//! Everything is written under a hidden name and [takes the target's place](staging) only when it
//! is complete.

mod access;
mod addition;
mod load;
mod output;
mod replace;
mod site;
mod staging;
mod target;
mod unpublished;

pub use load::{LoadedFiles, name_before_load};
pub use output::ExportFiles;
pub use replace::{Deletable, Replace, entries_below};
pub use staging::StagedFolder;
pub use target::{ExportTimestamps, FileLayout, FileTarget, spark_type};
pub use unpublished::{Placement, Unpublished};

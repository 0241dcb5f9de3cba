//! Writes rows to files: CSV, JSON Lines, Hive text and Parquet.
//!
//! Rows are encoded in chunks, on any thread, and the chunks of a file are appended in order. Everything is written
//! under a hidden name and [takes the target's place](staging) only when it is complete.

mod access;
mod escape;
mod hive;
mod output;
mod replace;
mod staging;
mod target;
mod text;

pub use output::Output;
pub use replace::Replace;
pub use staging::{StagedFolder, Unpublished};
#[cfg(feature = "parquet")]
pub use target::Compression;
pub use target::{Arrangement, FileTarget, spark_type};

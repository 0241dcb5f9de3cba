//! Writes rows to files: CSV, JSON Lines, Hive text and Parquet.
//!
//! Rows are encoded in chunks, on any thread, and the chunks of a file are appended in order. Everything is written
//! under a hidden name and [takes the target's place](staging) only when it is complete.

mod access;
mod hive;
mod output;
mod plain;
mod replace;
mod staging;
mod target;
mod text;

pub use output::Output;
pub use replace::Replace;
pub use staging::{StagedFolder, Unpublished};
pub use target::{Arrangement, FileTarget, spark_type};
#[cfg(feature = "parquet")]
pub use {plain::plain_text, target::Compression};

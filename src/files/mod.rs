//! CSV, Hive text, JSON, Parquet, ORC and warehouse directories.
//!
//! Reading: [`listing`] finds the files, [`detect`] opens each as the [`content`] of its format, and [`open`] joins
//! them into a [`FileSet`]. Text of any kind is cut into [`blocks`], and its cells become columns in [`values`].
//! What is wrong in a file goes through [`faults`].

pub mod arrow;
mod blocks;
mod content;
mod convert;
mod detect;
mod faults;
#[cfg(any(feature = "parquet", feature = "orc"))]
mod guard;
mod input;
mod json;
mod limits;
mod listing;
mod names;
mod open;
mod options;
#[cfg(feature = "orc")]
mod orc;
mod parallel;
#[cfg(feature = "parquet")]
mod parquet;
mod set;
mod text;
#[cfg(any(feature = "parquet", feature = "orc"))]
mod typed;
mod values;

pub use content::{Bounds, Piece};
pub use convert::convert;
pub use faults::Tally;
pub use listing::find_partitions;
pub use options::FileOptions;
pub use set::FileSet;

use crate::catalog::FileFormat;
use crate::error::Result;
use crate::types::DataType;

/// Where and how a query's rows are written to files.
#[derive(Debug)]
pub struct FileTarget;

impl FileTarget {
    /// `COPY ... TO`
    pub fn for_copy(path: &str, options: &FileOptions, columns: Vec<(String, DataType)>) -> Result<Self> {
        todo!()
    }
    /// `INSERT OVERWRITE DIRECTORY`
    pub fn for_directory(path: &str, format: &FileFormat, columns: Vec<(String, DataType)>) -> Result<Self> {
        todo!()
    }
}

impl std::fmt::Display for FileTarget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

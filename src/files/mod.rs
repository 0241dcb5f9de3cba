//! CSV, Hive text, JSON, Parquet, ORC and warehouse directories.
//!
//! Reading: [`listing`] finds the files, [`detect`] opens each as the [`content`] of its format, and [`open`] joins
//! them into a [`FileSet`]. Text of any kind is cut into [`blocks`], and its cells become columns in [`values`].
//! What is wrong in a file goes through [`faults`]. Writing is in [`write`].

pub mod arrow;
mod blocks;
mod content;
mod convert;
mod detect;
mod encoder;
mod faults;
mod format;
mod formats;
#[cfg(any(feature = "parquet", feature = "orc"))]
mod guard;
mod input;
mod limits;
mod line_encoder;
mod listing;
mod names;
mod open;
mod options;
mod policy;
mod properties;
mod set;
mod tally;

#[cfg(any(feature = "parquet", feature = "orc"))]
mod typed;
mod values;
#[cfg(any(feature = "parquet", feature = "orc"))]
mod varint;
mod write;

pub use content::{Bounds, Piece};
pub use convert::convert;
pub use listing::{absolute_location, find_partitions, holds_data, local_path, partition_folder};
pub use set::FileSet;
pub use tally::Tally;
pub use write::{Arrangement, FileTarget, Output, Replace, StagedFolder, Unpublished, spark_type};

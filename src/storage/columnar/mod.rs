//! How rows are stored: runs, row groups, column chunks and their encodings.
//!
//! ```text
//! Run ─ index ┬ row groups: how many rows each has
//!  │          ├ buckets: where each starts
//!  │          └ columns, by id ┬ a chunk per row group, with its bounds and NULL count
//!  │                           ├ dictionaries that the chunks share
//!  └ delete vector             └ a sketch of the values
//! ```
//!
//! Invariants:
//! - A run never changes. Its rows are in order of bucket, and within one in the order that its
//!   partition declares.
//! - A run records each column's type as it was, so ALTER rewrites nothing.

mod check;
mod decoded_filter;
mod deletes;
mod derive;
mod encoding;
mod filter;
mod index;
mod kernels;
mod rows;
mod run;
mod sketch;
mod statistics;
mod summary;
#[cfg(test)]
pub mod tests;
mod writer;

pub use decoded_filter::DecodedFilter;
pub use deletes::{Deletes, RowBitmaps, count_rows};
pub use derive::Excerpt;
#[cfg(feature = "fuzzing")]
pub use encoding::fuzzing;
pub use encoding::{ChunkFilter, ColumnChunk};
pub use filter::{FilterVerdict, ScanFilter};
pub use index::{RunColumn, RunIndex};
#[cfg(feature = "parquet")]
pub use kernels::Kernels;
pub use rows::SelectedRows;
pub use run::{GROUP_ROWS, Run};
pub use statistics::{ColumnStatistics, column_statistics};
pub use summary::Summary;
pub use writer::{RunWriter, Stretch, WrittenGroup};

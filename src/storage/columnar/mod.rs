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
//! - A run never changes. Its rows are in order of bucket, and within one in the order that its partition declares.
//! - A run records each column's type as it was, so ALTER rewrites nothing.

mod check;
mod deletes;
mod derive;
mod encoding;
mod filter;
mod index;
mod sketch;
mod statistics;
#[cfg(test)]
pub mod tests;
mod writer;

pub use deletes::{Deletes, RowBitmaps};
pub use derive::Excerpt;
#[cfg(feature = "fuzzing")]
pub use encoding::fuzzing;
pub use encoding::{Chunk, ChunkFilter, Rows};
pub use filter::{Filter, Verdict};
pub use index::{RunColumn, RunIndex};
pub use statistics::{ColumnStatistics, column_statistics};
pub use writer::{RunWriter, Stretch, WrittenGroup};

use super::{Extent, ExtentReader};
use crate::base::error::Result;
use crate::types::DataType;
use index::Place;

/// The most rows in a row group.
pub const GROUP_ROWS: usize = 65_536;

/// A partition's reference to one immutable run. It is small: the run's row groups are listed in `index`.
#[derive(Clone, Debug, PartialEq, Eq, bincode::Encode, bincode::Decode)]
pub struct Run {
    /// Deleted rows included.
    pub rows: u64,
    pub deleted_rows: u64,
    /// Bytes in the file.
    pub bytes: u64,
    pub index: Extent,
    /// The delete vector.
    pub deletes: Option<Extent>,
}

impl Run {
    /// Every extent that the run owns, to free or to check.
    pub fn extents(&self, reader: &ExtentReader) -> Result<Vec<Extent>> {
        let index = RunIndex::of(self, reader)?;
        let mut extents: Vec<_> = [self.index].into_iter().chain(self.deletes).collect();
        for (position, (.., place)) in index.record.columns.iter().enumerate() {
            let column = index.column_at(position, reader)?;
            extents.extend(column.record.places().chain([place]).filter_map(Place::extent));
        }
        Ok(extents)
    }

    /// The buckets that have rows, and how many, deleted ones included.
    pub fn bucket_rows(&self, reader: &ExtentReader) -> Result<Vec<(u32, u64)>> {
        Ok(RunIndex::of(self, reader)?.record.buckets.clone())
    }

    /// The bytes that a column's values take, and the names of the steps that turn its first chunk into `data_type`.
    pub fn column_storage(
        &self,
        reader: &ExtentReader,
        column: u32,
        data_type: &DataType,
    ) -> Result<(u64, Vec<&'static str>)> {
        let index = RunIndex::of(self, reader)?;
        let Some(column) = index.column(column, reader)?.filter(|_| index.groups() > 0) else {
            return Ok((0, Vec::new()));
        };
        let mut encodings = column.chunk(0, reader)?.encodings();
        encodings.extend((!column.data_type.widens_in_storage_to(data_type)).then_some("cast"));
        Ok((column.record.places().map(Place::bytes).sum(), encodings))
    }
}

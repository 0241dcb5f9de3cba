//! Runs, row groups, column chunks and their encodings.

use super::{Extent, ExtentReader};
use crate::error::Result;
use crate::types::{DataType, Scalar};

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
        todo!()
    }

    /// Decodes everything and verifies every invariant of the run, for `skep check`.
    pub fn check(&self, reader: &ExtentReader) -> Result<()> {
        todo!()
    }

    /// Copies the run into new space, for VACUUM.
    pub fn copy(&self, reader: &ExtentReader, writer: &super::ExtentWriter) -> Result<Run> {
        todo!()
    }
}

/// What is known of a column's values. `min`, `max` and `nulls` are safe bounds; the rest is estimated.
#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    /// No value is below `min` or above `max`. `None` is unknown.
    pub min: Option<Scalar>,
    pub max: Option<Scalar>,
    /// At most this many rows are NULL.
    pub nulls: u64,
    pub distinct: u64,
    /// The commonest values with their row counts, commonest first.
    pub heavy_hitters: Vec<(Scalar, u64)>,
    /// The mean size of a value in memory.
    pub mean_bytes: f64,
}

/// The statistics of one column, by its stable id, over several runs. Fast enough to call while planning.
pub fn column_statistics(
    reader: &ExtentReader,
    runs: &[&Run],
    column: u32,
    data_type: &DataType,
) -> Result<ColumnStatistics> {
    todo!()
}

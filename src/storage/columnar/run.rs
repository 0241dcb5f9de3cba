//! The record by which a partition refers to a run.

use crate::storage::Extent;

/// The most rows in a row group.
pub const GROUP_ROWS: usize = 65_536;

/// A partition's reference to one immutable run. It is small: the run's row groups are listed in
/// `index`.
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

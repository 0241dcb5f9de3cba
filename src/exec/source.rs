//! What operators give each other: rows divided into parts, each read through a cursor.
//!
//! A part is the unit of parallel work: a row group, a bucket, a shuffle partition. A thread opens
//! one at the top of a pipeline and pulls batches through every streaming operator down to the
//! scan. A cursor that nobody pulls is a suspended task, and holds no thread.
//!
//! Invariants:
//! - Each part is opened at most once, unless the source says otherwise, as a shuffle does. A
//!   cursor may be dropped before its end.
//! - Where order matters, it is the order of the parts and, within one, of its batches.

use std::sync::Arc;

use crate::base::error::Result;
use crate::expr::ColumnId;
use crate::plan::PhysicalPlan;
use crate::types::Batch;
use crate::types::filter::ColumnFilter;

/// The output of an operator that has been started.
pub trait Source: Send + Sync {
    /// The number of parts. They are numbered from 0.
    fn parts(&self) -> usize;

    /// Begins to read one part. Several threads may call this at once.
    fn open(&self, part: usize) -> Result<Cursor>;

    /// The parts, ascending, that must not be opened until every earlier part has been read to its
    /// end. An outer join knows its unmatched rows only then.
    fn barriers(&self) -> Vec<usize> {
        Vec::new()
    }
}

pub type SourceRef = Arc<dyn Source>;

/// The batches of one part, none of them empty. Nothing is pulled after an error or the end.
pub type Cursor = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// Conditions that the joins above impose on columns. A row that fails one may be dropped early,
/// but need not be.
pub type JoinFilters = Vec<(ColumnId, ColumnFilter)>;

/// Starts one of an operator's inputs, given its number, its plan and the filters to pass down.
///
/// Most operators are handed their input already started. A join is handed this function instead,
/// because it can start its probe side only after it has read its build side.
pub type StartInput<'a> = dyn Fn(usize, &PhysicalPlan, &JoinFilters) -> Result<SourceRef> + 'a;

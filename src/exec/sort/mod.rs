//! The external sort.

use super::Context;
use super::source::{Cursor, SourceRef};
use crate::error::Result;
use crate::expr::{ColumnId, Field};
use crate::plan::*;
use crate::types::filter::ColumnFilter;
use crate::types::{Batch, DataType, SortOrder};

/// A column of a batch to sort by.
#[derive(Clone, Copy, Debug)]
pub struct SortColumn {
    pub position: usize,
    pub order: SortOrder,
}

/// Sorts more rows than fit in memory, on one thread. Rows with equal keys keep their order.
pub struct Sorter;

/// What one or several sorters took in, as sorted runs in memory or on disk.
pub struct SortedRuns;

impl Sorter {
    pub fn new(types: Vec<DataType>, keys: Vec<SortColumn>, context: &Context) -> Self {
        todo!()
    }
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        todo!()
    }
    pub fn finish(self) -> Result<SortedRuns> {
        todo!()
    }
}

impl SortedRuns {
    /// Finishes the sorters in parallel. There is at least one.
    pub fn combine(sorters: Vec<Sorter>, context: &Context) -> Result<Self> {
        todo!()
    }
    /// All rows in order, in one cursor.
    pub fn into_cursor(self) -> Result<Cursor> {
        todo!()
    }
    /// All rows in order, as consecutive key ranges that merge in parallel. Rows that are equal on the first
    /// `whole_keys` keys are in one part.
    pub fn into_source(self, whole_keys: usize) -> Result<SourceRef> {
        todo!()
    }
}

/// Merges cursors that are each in order. Stretches that do not interleave pass through without a copy.
pub fn merge(inputs: Vec<Cursor>, types: Vec<DataType>, keys: Vec<SortColumn>) -> Cursor {
    todo!()
}

/// ORDER BY: outputs the input's columns. With a limit it is a top-N, which outputs at least that many first rows.
pub fn start(
    input: SourceRef,
    types: Vec<DataType>,
    keys: Vec<SortColumn>,
    limit: Option<u64>,
    context: &Context,
) -> Result<SourceRef> {
    todo!()
}

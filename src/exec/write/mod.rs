//! Buckets, sorts, stores and compacts.

use super::Context;
use super::source::{Cursor, SourceRef};
use crate::error::Result;
use crate::expr::{ColumnId, Field};
use crate::plan::*;
use crate::types::filter::ColumnFilter;
use crate::types::{Batch, DataType, SortOrder};

pub fn run_write(write: &Write, input: SourceRef, input_fields: &[Field], context: &Context) -> Result<()> {
    todo!()
}

pub fn run_delete(delete: &Delete, input: SourceRef, input_fields: &[Field], context: &Context) -> Result<()> {
    todo!()
}

/// Merges runs of the partition and drops their deleted rows: all of them if `fully`, otherwise only if and where the policy says.
/// Returns the `Change::ReplaceRuns`, or `None` if there is nothing to do.
pub fn compact(
    table: &std::sync::Arc<crate::catalog::Table>,
    partition: &crate::catalog::Partition,
    fully: bool,
    execution: &std::sync::Arc<super::Execution>,
) -> Result<Option<crate::catalog::Change>> {
    todo!()
}

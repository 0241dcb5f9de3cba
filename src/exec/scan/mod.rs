//! Reads a stored table.

use super::Context;
use super::source::{Cursor, SourceRef};
use crate::error::Result;
use crate::expr::{ColumnId, Field};
use crate::plan::*;
use crate::types::filter::ColumnFilter;
use crate::types::{Batch, DataType, SortOrder};

/// Outputs `output`, a subset of the scan's columns. `join_filters` come from the build sides of joins above.
pub fn start(
    scan: &Scan,
    parts: ScanParts,
    output: &[Field],
    join_filters: &[(ColumnId, ColumnFilter)],
    context: &Context,
) -> Result<SourceRef> {
    todo!()
}

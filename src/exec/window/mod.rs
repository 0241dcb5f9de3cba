//! Window functions.

use super::Context;
use super::source::{Cursor, SourceRef};
use crate::error::Result;
use crate::expr::{ColumnId, Field};
use crate::plan::*;
use crate::types::filter::ColumnFilter;
use crate::types::{Batch, DataType, SortOrder};

/// What a window can rely on in its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowInput {
    /// Nothing.
    Unarranged,
    /// Each window partition lies within one part. The output keeps the parts.
    Partitioned,
    /// Also, each part is ordered by the partition keys and then the order keys.
    Sorted,
}

/// Outputs the input's columns, then one per function. Keys and arguments may be any expressions.
pub fn start(
    window: &Window,
    arranged: WindowInput,
    input: SourceRef,
    input_fields: &[Field],
    context: &Context,
) -> Result<SourceRef> {
    todo!()
}

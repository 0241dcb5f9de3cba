//! Reads a stored table, or `files`.
//!
//! A scan does as little as it can, in this order: it skips whatever bounds and buckets rule out
//! (`segments`, `sought`), tests the remaining rows on their encoded columns (`conditions`, `steps`), and
//! decodes the output columns only for the rows that pass (`cursor`). For an indexed view,
//! `indexed` does the same with its dimensions. `seek` finds a few rows by their key, with no scan.

mod conditions;
mod cursor;
mod dimension;
mod files;
mod filter_runner;
mod group;
mod indexed;
mod key_ranges;
mod prune;
mod ranking;
mod row_tests;
mod scanner;
mod seek;
mod segments;
mod sought;
mod steps;
mod stored;
mod tested;

pub use self::files::start_on_files;
pub use self::key_ranges::choose as choose_key_ranges;
use self::row_tests::{ExtraFilters, Filters};
pub use self::seek::{SoughtKey, seek};
use self::stored::start_stored;
use super::OperatorContext;
use super::source::SourceRef;
use crate::base::error::Result;
use crate::expr::Field;
use crate::plan::{Scan, ScanColumn, ScanParts};

/// Outputs `output`, a subset of the scan's columns. `join_filters` come from the build sides of
/// joins above.
pub fn start(
    scan: &Scan,
    parts: ScanParts,
    output: &[Field],
    join_filters: &Filters,
    context: &OperatorContext,
) -> Result<SourceRef> {
    if scan.columns.iter().any(|(_, column)| matches!(column, ScanColumn::Linked { .. })) {
        return indexed::start(scan, parts, output, join_filters, context);
    }
    let filters = ExtraFilters { required: &[], optional: join_filters };
    start_stored(scan, parts, output, filters, context.top_rows.ranking.as_ref(), context)
}

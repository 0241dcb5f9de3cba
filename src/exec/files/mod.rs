//! Reads and writes files.

mod prune;
mod scan;

pub use scan::start_scan;

use super::Context;
use super::source::SourceRef;
use crate::error::Result;
use crate::plan::Export;

/// `input` has exactly `export.columns`. `Results::new(input, context)` reads it in order on all threads.
pub fn run_export(export: &Export, input: SourceRef, context: &Context) -> Result<()> {
    todo!()
}

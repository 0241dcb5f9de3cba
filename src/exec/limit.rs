//! LIMIT and OFFSET.

use super::adapters::{cursor_from, source_of};
use super::source::SourceRef;
use super::{OperatorContext, OrderedReader};
use crate::plan::Limit;

/// One part, with the input's rows in their order. No more is read once the limit is reached.
pub fn start(input: SourceRef, limit: Limit, context: &OperatorContext) -> SourceRef {
    let mut rows = OrderedReader::new(input, context);
    let mut to_skip = limit.offset;
    let mut to_take = limit.count.unwrap_or(u64::MAX);
    let cursor = cursor_from(move || {
        if to_take == 0 {
            return Ok(None);
        }
        let Some(batch) = rows.next().transpose()? else { return Ok(None) };
        let skipped = to_skip.min(batch.rows as u64);
        let taken = to_take.min(batch.rows as u64 - skipped);
        to_skip -= skipped;
        to_take -= taken;
        Ok(Some(batch.slice(skipped as usize, taken as usize)))
    });
    source_of(vec![cursor], Ok)
}

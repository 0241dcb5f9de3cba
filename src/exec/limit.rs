//! LIMIT and OFFSET.

use super::adapters::{cursor_from, source_of};
use super::source::SourceRef;
use super::{Context, Results};
use crate::plan::Limit;

pub fn start(input: SourceRef, Limit { mut offset, count }: Limit, context: &Context) -> SourceRef {
    let (mut rows, mut wanted) = (Results::new(input, context), count.unwrap_or(u64::MAX));
    let cursor = cursor_from(move || {
        let Some(batch) = (wanted > 0).then(|| rows.next()).flatten().transpose()? else {
            return Ok(None);
        };
        let skipped = offset.min(batch.rows as u64);
        let taken = wanted.min(batch.rows as u64 - skipped);
        (offset, wanted) = (offset - skipped, wanted - taken);
        Ok(Some(batch.slice(skipped as usize, taken as usize)))
    });
    source_of(vec![cursor], Ok)
}

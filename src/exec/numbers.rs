//! Makes the rows of a long `range(...)`.

use super::adapters::source_from;
use super::source::SourceRef;
use crate::plan::Numbers;
use crate::types::{BATCH_ROWS, Batch};

const MIN_PART_ROWS: u64 = 1 << 16;
const MAX_PARTS: u64 = 1 << 12;

pub fn start(numbers: &Numbers) -> SourceRef {
    let &Numbers { start, step, count, .. } = numbers;
    let part_rows = count.div_ceil(MAX_PARTS).max(MIN_PART_ROWS);
    // Every number fits, though the product on the way to it may not.
    let number = move |index: u64| start.wrapping_add(step.wrapping_mul(index as i64));
    source_from(count.div_ceil(part_rows) as usize, move |part| {
        let first = part as u64 * part_rows;
        let end = count.min(first + part_rows);
        let batch_from = move |first: u64| {
            let values: Vec<i64> =
                (first..end.min(first + BATCH_ROWS as u64)).map(number).collect();
            let rows = values.len();
            Ok(Batch::new(vec![values.into()], rows))
        };
        Ok(Box::new((first..end).step_by(BATCH_ROWS).map(batch_from)))
    })
}

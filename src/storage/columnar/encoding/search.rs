//! Finds keys in a chunk of sorted integers, without decoding it.
//!
//! A step of a binary search cannot begin until the step before has ended. So all the keys take one
//! step in turn, which the processor can overlap.

use std::ops::Range;

use super::chunk::{ChunkValues, ColumnChunk};
use super::integers::Integers;

impl ColumnChunk {
    /// The rows that have each key. `rows` and `keys` are in the same order, and the keys are
    /// distinct. `None` if the chunk has NULLs, or is in an encoding that gains nothing by this.
    pub fn equal_ranges(
        &self,
        rows: Range<u32>,
        keys: &[i64],
        descending: bool,
    ) -> Option<Vec<Range<u32>>> {
        let (ChunkValues::Int(values), None) = (&self.values, &self.present) else { return None };
        if values.is_in_runs() {
            return None;
        }
        let is_before = |a: i64, b: i64| if descending { a > b } else { a < b };
        let starts = partition_points(values, rows.clone(), keys, is_before);
        let ends = partition_points(values, rows, keys, |value, key| !is_before(key, value));

        // Damaged rows may be out of order, and even then no two ranges may overlap.
        let mut last_end = 0;
        let range = |(start, end): (u32, u32)| {
            let start = start.max(last_end);
            last_end = end.max(start);
            start..last_end
        };
        Some(starts.into_iter().zip(ends).map(range).collect())
    }
}

/// For each key, the first of the rows for which `is_passed(value, key)` is false.
fn partition_points(
    values: &Integers,
    rows: Range<u32>,
    keys: &[i64],
    is_passed: impl Fn(i64, i64) -> bool,
) -> Vec<u32> {
    let mut points = vec![rows.start; keys.len()];
    // Invariant: each key's answer is from its point to `left` rows after it.
    let mut left = rows.len() as u32;
    while left > 0 {
        let step = left.div_ceil(2);
        for (point, &key) in points.iter_mut().zip(keys) {
            let passed = is_passed(values.value_at(*point + step - 1), key);
            *point += std::hint::select_unpredictable(passed, step, 0);
        }
        left -= step;
    }
    points
}

//! A binary search over numbers, for what is not held in a slice.

use super::error::Result;

/// The first of `0..count` for which `before` is false. It must be true of all earlier ones and of
/// no later one.
pub fn partition_point(count: usize, mut before: impl FnMut(usize) -> bool) -> usize {
    let mut low = 0;
    let mut high = count;
    while low < high {
        let middle = low + (high - low) / 2;
        if before(middle) { low = middle + 1 } else { high = middle }
    }
    low
}

/// The same among any `numbers`, for a test that can fail.
pub fn try_partition_point(
    mut numbers: std::ops::Range<usize>,
    mut is_before: impl FnMut(usize) -> Result<bool>,
) -> Result<usize> {
    while !numbers.is_empty() {
        let middle = numbers.start.midpoint(numbers.end);
        numbers = if is_before(middle)? { middle + 1..numbers.end } else { numbers.start..middle };
    }
    Ok(numbers.start)
}

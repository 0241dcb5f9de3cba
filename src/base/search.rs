//! A binary search over numbers, for what is not held in a slice.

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

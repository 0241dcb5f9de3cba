//! How a merge join asks the scans of both its inputs to divide their buckets.

use crate::types::{Column, SortOrder};

/// Divides an order into ranges. Range `i` has the values after splitter `i - 1`, up to and including
/// splitter `i`.
pub struct KeyRanges {
    pub splitters: Column,
    pub order: SortOrder,
}

impl KeyRanges {
    pub fn count(&self) -> usize {
        self.splitters.len() + 1
    }
}

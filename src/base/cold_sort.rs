//! Stable sorting for code that is not hot, such as the planner's.
//!
//! The standard library compiles its whole sort again for every comparator. These methods share one
//! copy, and pay for it with an allocation, and an indirect call for each comparison. Do not use
//! them to sort rows.

use std::cmp::Ordering;

pub trait ColdSort<T> {
    /// Gives the same order as [`slice::sort_by`].
    fn cold_sort_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering);

    /// Gives the same order as [`slice::sort_by_key`].
    fn cold_sort_by_key<K: Ord>(&mut self, mut key: impl FnMut(&T) -> K) {
        self.cold_sort_by(|a, b| key(a).cmp(&key(b)));
    }
}

impl<T> ColdSort<T> for [T] {
    fn cold_sort_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        let swaps = swaps_that_sort(self.len(), &mut |a, b| compare(&self[a], &self[b]));
        for (a, b) in swaps {
            self.swap(a, b);
        }
    }
}

/// The swaps that put `len` items in order. `compare` is given the positions of two items.
fn swaps_that_sort(
    len: usize,
    compare: &mut dyn FnMut(usize, usize) -> Ordering,
) -> Vec<(usize, usize)> {
    // The item that belongs at position `i` is now at `source[i]`.
    let mut source: Vec<usize> = (0..len).collect();
    source.sort_by(|&a, &b| compare(a, b));

    // Follow each cycle of that permutation. A position that is settled becomes its own source.
    let mut swaps = Vec::new();
    for start in 0..len {
        let mut position = start;
        while source[position] != start {
            let next = source[position];
            swaps.push((position, next));
            source[position] = position;
            position = next;
        }
        source[position] = position;
    }
    swaps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_that_of_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..100 {
            let mut items: Vec<_> = (0..len).map(|position| (random.u8(..10), position)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|&(key, _)| key);
            items.cold_sort_by_key(|&(key, _)| key);
            assert_eq!(items, expected);
        }
    }
}

//! `approx_count_distinct`, by the k-minimum-values method.
//!
//! Hashes are spread evenly, so the more distinct values there are, the lower the `K`th least hash
//! lies. If it lies a tenth of the way up the range, there are about 10 (`K` - 1) values. With
//! fewer than `K` hashes, their number is the answer.

use std::ops::Range;

use super::groups::{array_of, capacity_bytes, grow, lists};
use super::{Accumulator, Groups};
use crate::base::error::Result;
use crate::types::hash::Seed;
use crate::types::{Column, DataType};

/// How many hashes a sketch keeps. The standard error is one over the square root of this.
const K: usize = 4097;

/// Hashes are offset, because zero hashes to zero and would always be among the least.
const HASH_OFFSET: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone)]
struct MinimumHashes {
    /// Includes the `K` least so far. Between compactions it is unsorted, and may have duplicates.
    hashes: Vec<u64>,
    /// No greater hash can be among the least.
    threshold: u64,
}

const EMPTY: MinimumHashes = MinimumHashes { hashes: Vec::new(), threshold: u64::MAX };

impl MinimumHashes {
    /// Keeps only the `K` least distinct hashes, in order.
    fn compact(&mut self) {
        self.hashes.sort_unstable();
        self.hashes.dedup();
        self.hashes.truncate(K);
        self.threshold = self.hashes.get(K - 1).copied().unwrap_or(u64::MAX);
    }
}

#[derive(Default)]
pub struct DistinctEstimate {
    sketches: Vec<MinimumHashes>,
    /// The capacity of all sketches together, so that `memory_bytes` need not visit them.
    hash_capacity: usize,
}

impl DistinctEstimate {
    #[inline]
    fn add(&mut self, group: usize, hash: u64) {
        let sketch = &mut self.sketches[group];
        if hash > sketch.threshold {
            return;
        }
        // Compact when full, and leave as much room free as is in use, which pays for the next
        // sort.
        if sketch.hashes.len() == sketch.hashes.capacity() {
            self.hash_capacity -= sketch.hashes.capacity();
            sketch.compact();
            sketch.hashes.reserve_exact(sketch.hashes.len().max(4));
            self.hash_capacity += sketch.hashes.capacity();
        }
        sketch.hashes.push(hash);
    }
}

impl Accumulator for DistinctEstimate {
    fn grow(&mut self, groups: usize) {
        grow(&mut self.sketches, groups, EMPTY);
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        let hashes = Seed::FIXED.column(&args[0]);
        groups.for_each(args[0].nulls(), |group, row| {
            self.add(group, hashes[row].wrapping_add(HASH_OFFSET))
        });
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        let sketches = states[0].lists();
        let hashes = sketches.items.ints();
        groups.for_each(states[0].nulls(), |group, row| {
            for &hash in &hashes[sketches.range(row)] {
                self.add(group, hash as u64);
            }
        });
        Ok(())
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![array_of(DataType::BigInt)]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        let mut hashes = Vec::new();
        let mut ends = Vec::new();
        for sketch in &mut self.sketches[groups] {
            sketch.compact();
            hashes.extend(sketch.hashes.iter().map(|&hash| hash as i64));
            ends.push(hashes.len());
        }
        Ok(vec![lists(ends, hashes.into())])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let estimate = |sketch: &mut MinimumHashes| {
            sketch.compact();
            let scaled = (K - 1) as f64 * (u64::MAX as f64 / sketch.threshold as f64);
            if sketch.hashes.len() < K {
                sketch.hashes.len() as i64
            } else {
                (scaled.round() as i64).max(K as i64)
            }
        };
        Ok(self.sketches[groups].iter_mut().map(estimate).collect::<Vec<_>>().into())
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.sketches) + self.hash_capacity * size_of::<u64>()
    }
}

//! `approx_count_distinct`, from the least hashes of the values.
//!
//! Hashes are spread evenly, so the more distinct values there are, the lower the `KEPT`th least of
//! them lies.

use std::ops::Range;

use super::groups::{array_of, capacity_bytes, grow, lists};
use super::{Accumulator, Groups};
use crate::base::error::Result;
use crate::types::hash::Seed;
use crate::types::{Column, DataType};

/// The standard error is one over the square root of this.
const KEPT: usize = 4097;

/// Hashes are offset, because zero hashes to zero and would always be among the least.
const OFFSET: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone)]
struct Sketch {
    hashes: Vec<u64>,
    /// No greater hash can be among the least.
    ceiling: u64,
}

const EMPTY: Sketch = Sketch { hashes: Vec::new(), ceiling: u64::MAX };

impl Sketch {
    fn tidy(&mut self) {
        self.hashes.sort_unstable();
        self.hashes.dedup();
        self.hashes.truncate(KEPT);
        self.ceiling = self.hashes.get(KEPT - 1).copied().unwrap_or(u64::MAX);
    }
}

#[derive(Default)]
pub struct DistinctEstimate {
    sketches: Vec<Sketch>,
    /// Of all sketches together.
    hash_capacity: usize,
}

impl DistinctEstimate {
    #[inline]
    fn add(&mut self, group: usize, hash: u64) {
        let sketch = &mut self.sketches[group];
        if hash > sketch.ceiling {
            return;
        }
        if sketch.hashes.len() == sketch.hashes.capacity() {
            self.hash_capacity -= sketch.hashes.capacity();
            sketch.tidy();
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
            self.add(group, hashes[row].wrapping_add(OFFSET))
        });
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        let sketches = states[0].lists();
        let hashes = sketches.items.ints();
        groups.for_each(states[0].nulls(), |group, row| {
            hashes[sketches.range(row)].iter().for_each(|&hash| self.add(group, hash as u64));
        });
        Ok(())
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![array_of(DataType::BigInt)]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        let (mut hashes, mut ends) = (Vec::new(), Vec::new());
        for sketch in &mut self.sketches[groups] {
            sketch.tidy();
            hashes.extend(sketch.hashes.iter().map(|&hash| hash as i64));
            ends.push(hashes.len());
        }
        Ok(vec![lists(ends, hashes.into())])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let estimate = |sketch: &mut Sketch| {
            sketch.tidy();
            let scaled = (KEPT - 1) as f64 * (u64::MAX as f64 / sketch.ceiling as f64);
            if sketch.hashes.len() < KEPT {
                sketch.hashes.len() as i64
            } else {
                (scaled.round() as i64).max(KEPT as i64)
            }
        };
        Ok(self.sketches[groups].iter_mut().map(estimate).collect::<Vec<_>>().into())
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.sketches) + self.hash_capacity * size_of::<u64>()
    }
}

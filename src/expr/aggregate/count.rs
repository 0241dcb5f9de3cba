//! `count`.

use std::ops::Range;

use super::groups::{capacity_bytes, grow, link, replace_nulls};
use super::{Accumulator, Groups};
use crate::base::error::Result;
use crate::expr::function::any_null;
use crate::types::simd::simd;
use crate::types::{Column, DataType};

/// Counts the rows in which no argument is NULL.
#[derive(Default)]
pub struct Count {
    pub counts: Vec<i64>,
}

impl Count {
    fn add(&mut self, groups: Groups, amounts: &[i64]) {
        groups.fold(&mut self.counts, amounts, 0, i64::wrapping_add, |count, more| {
            *count = count.wrapping_add(more)
        });
    }

    /// Counts rows when there are at most eight groups. Each group has one byte of a word, and
    /// words add in vector registers. A chunk is short enough that no byte overflows.
    fn count_eight_groups(&mut self, groups: &[u32]) {
        simd!(for chunk in groups.chunks(224) {
            let packed =
                chunk.iter().map(|&group| 1u64 << (8 * (group % 8))).fold(0, u64::wrapping_add);
            self.counts
                .iter_mut()
                .zip(packed.to_le_bytes())
                .for_each(|(count, more)| *count += i64::from(more));
        });
    }
}

impl Accumulator for Count {
    fn grow(&mut self, groups: usize) {
        grow(&mut self.counts, groups, 0);
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        static ONES: [i64; 2048] = [1; 2048];
        match (groups, any_null(args)) {
            (Groups::One { group, rows }, nulls) => {
                self.counts[group as usize] +=
                    (rows - nulls.map_or(0, |nulls| nulls.null_count())) as i64;
            }
            (Groups::Each(groups), None) if self.counts.len() <= 8 => {
                self.count_eight_groups(groups)
            }
            (Groups::Each(groups), None) => {
                groups
                    .chunks(ONES.len())
                    .for_each(|chunk| self.add(Groups::Each(chunk), &ONES[..chunk.len()]));
            }
            // A NULL row adds 0, and any other 1.
            (_, nulls) => {
                self.add(groups, &replace_nulls(vec![1; groups.rows()].into(), nulls.as_ref(), 0))
            }
        }
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        self.add(groups, &replace_nulls(states[0].ints(), states[0].nulls(), 0));
        Ok(())
    }

    fn link(&mut self, links: &[(u32, u32)]) -> bool {
        link(&mut self.counts, links, i64::wrapping_add);
        true
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![DataType::BigInt]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        Ok(vec![self.finish(groups)?])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        Ok(self.counts[groups].to_vec().into())
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.counts)
    }
}

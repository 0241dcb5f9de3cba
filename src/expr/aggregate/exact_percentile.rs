//! Exact percentiles: a group's values are collected, and the wanted ranks are selected among them.
//!
//! A group with millions of values, many of them equal, has them counted in a histogram instead. Its
//! memory then follows the number of distinct values.

use std::ops::Range;

use super::groups::{array_of, capacity_bytes, grow, lists};
use super::histogram::{Histograms, has_many_repeats, push_bins};
use super::percentiles::{Bin, Percentiles};
use super::{Accumulator, AggregateCall, Groups};
use crate::base::error::Result;
use crate::types::{Column, DataType, float_order};

/// Fewer values of one group than this are never counted.
pub const MIN_COUNTED_VALUES: usize = 1 << 21;

/// After this many selections, the values are sorted.
const MAX_SELECTIONS: usize = 16;

pub fn exact_percentile(call: &AggregateCall) -> Box<dyn Accumulator> {
    Box::new(ExactPercentiles {
        groups: Vec::new(),
        value_capacity: 0,
        counted: Histograms::exact(),
        percentiles: Percentiles::exact(call).expect("the function is an exact percentile"),
    })
}

struct ExactPercentiles {
    groups: Vec<Vec<f64>>,
    /// The capacity of all groups' lists together, so that `memory_bytes` need not visit them.
    value_capacity: usize,
    /// The values that have been taken out of `groups`.
    counted: Histograms,
    percentiles: Percentiles,
}

impl ExactPercentiles {
    #[inline]
    fn add(&mut self, group: usize, value: f64) {
        if self.groups[group].len() == self.groups[group].capacity() {
            self.make_room(group);
        }
        self.groups[group].push(value);
    }

    #[cold]
    fn make_room(&mut self, group: usize) {
        let values = &mut self.groups[group];
        if values.len() >= MIN_COUNTED_VALUES && has_many_repeats(values.len(), |at| values[at]) {
            values.sort_unstable_by_key(|&value| float_order(value));
            for equal in values.chunk_by(|&a, &b| float_order(a) == float_order(b)) {
                self.counted.add(group, Bin { value: equal[0], count: equal.len() as f64 });
            }
            return values.clear();
        }
        self.value_capacity -= values.capacity();
        values.reserve(1);
        self.value_capacity += values.capacity();
    }

    fn take(&mut self, group: usize) -> Vec<f64> {
        self.value_capacity -= self.groups[group].capacity();
        std::mem::take(&mut self.groups[group])
    }
}

/// Finds values by rank. Each selection leaves less for the next to look at.
struct Selection {
    values: Vec<f64>,
    /// The ranks whose values are in their sorted places, ascending.
    placed: Vec<usize>,
    is_sorted: bool,
}

impl Selection {
    fn nth(&mut self, rank: usize) -> f64 {
        let order = |value: &f64| float_order(*value);
        match self.placed.binary_search(&rank) {
            Err(_) if self.is_sorted => {}
            Err(_) if self.placed.len() == MAX_SELECTIONS => {
                self.values.sort_unstable_by_key(order);
                self.is_sorted = true;
            }
            Err(place) => {
                let start = self.placed[..place].last().map_or(0, |lower| lower + 1);
                let end = self.placed.get(place).copied().unwrap_or(self.values.len());
                self.values[start..end].select_nth_unstable_by_key(rank - start, order);
                self.placed.insert(place, rank);
            }
            Ok(_) => {}
        }
        self.values[rank]
    }
}

impl Accumulator for ExactPercentiles {
    fn grow(&mut self, groups: usize) {
        grow(&mut self.groups, groups, Vec::new());
        self.counted.grow(groups);
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        let values = args[0].floats();
        groups.for_each(args[0].nulls(), |group, row| self.add(group, values[row]));
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        let lists = states[0].lists();
        let values = lists.items.floats();
        groups.for_each(states[0].nulls(), |group, row| {
            for &value in &values[lists.range(row)] {
                self.add(group, value);
            }
        });
        self.counted.merge(groups, &states[1..])
    }

    fn state_types(&self) -> Vec<DataType> {
        [vec![array_of(DataType::Double)], self.counted.state_types()].concat()
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        let mut values = Vec::with_capacity(self.groups[groups.clone()].iter().map(Vec::len).sum());
        let mut ends = Vec::new();
        for group in groups.clone() {
            values.append(&mut self.take(group));
            ends.push(values.len());
        }
        Ok([vec![lists(ends, values.into())], self.counted.state(groups)?].concat())
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        for group in groups {
            let values = self.take(group);
            let mut bins = self.counted.take(group);
            if bins.is_empty() {
                let count = values.len();
                let mut selection = Selection { values, placed: Vec::new(), is_sorted: false };
                self.percentiles.push(count, |rank| selection.nth(rank));
            } else {
                bins.extend(values.into_iter().map(|value| Bin { value, count: 1.0 }));
                push_bins(&mut self.percentiles, bins);
            }
        }
        Ok(self.percentiles.take())
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.groups)
            + self.value_capacity * size_of::<f64>()
            + self.counted.memory_bytes()
    }
}

//! Histograms: for `histogram_numeric`, for `percentile_approx`, and for exact percentiles of many
//! equal values.
//!
//! A group's state is a list of bins, each a value and how often it occurred. New values are
//! appended. When a list is full and has many equal values it is *compacted*, so that memory
//! follows the number of distinct values. The approximate functions then also merge the bins that
//! are closest together, until few enough are left.
//!
//! ```text
//! appended          (9, 1) (1, 1) (2, 1) (9, 1)
//! compacted         (1, 1) (2, 1) (9, 2)
//! at most 2 bins    (1.5, 2) (9, 2)
//! ```

use std::ops::Range;

use super::groups::{array_of, capacity_bytes, grow, lists, struct_of};
use super::percentiles::{Bin, Percentiles};
use super::{Accumulator, AggregateCall, AggregateFunction, Groups};
use crate::base::error::Result;
use crate::types::hash::hash_int;
use crate::types::{Column, ColumnData, DataType, float_order};

const DEFAULT_APPROXIMATE_BINS: usize = 10_000;

/// A shorter list grows without being compacted.
const MIN_COMPACTED_BINS: usize = 256;

pub fn bins_type() -> DataType {
    array_of(struct_of([("x", DataType::Double), ("y", DataType::Double)]))
}

pub fn histogram(call: &AggregateCall) -> Box<dyn Accumulator> {
    let bins = |index| call.parameter(index).as_int().map(|bins| bins as usize);
    let max_bins = match call.function {
        AggregateFunction::HistogramNumeric => bins(1).unwrap_or(usize::MAX),
        _ => bins(2).unwrap_or(DEFAULT_APPROXIMATE_BINS),
    };
    let percentiles = Percentiles::new(call);
    Box::new(Histograms { groups: Vec::new(), bin_capacity: 0, max_bins, percentiles })
}

pub struct Histograms {
    groups: Vec<Vec<Bin>>,
    /// The capacity of all groups' lists together, so that `memory_bytes` need not visit them.
    bin_capacity: usize,
    max_bins: usize,
    /// `None` if the result is the bins.
    percentiles: Option<Percentiles>,
}

impl Histograms {
    /// Only bins of equal values are merged.
    pub fn exact() -> Self {
        Self { groups: Vec::new(), bin_capacity: 0, max_bins: usize::MAX, percentiles: None }
    }

    #[inline]
    pub fn add(&mut self, group: usize, bin: Bin) {
        let bins = &mut self.groups[group];
        if bins.len() == bins.capacity() {
            self.bin_capacity -= bins.capacity();
            if bins.len() >= MIN_COMPACTED_BINS
                && (bins.len() > self.max_bins || has_many_repeats(bins.len(), |at| bins[at].value))
            {
                compact(bins, self.max_bins);
            }
            // At least half of the list is free again, which pays for the next compaction.
            bins.reserve_exact(bins.len().max(2));
            self.bin_capacity += bins.capacity();
        }
        bins.push(bin);
    }

    pub fn take(&mut self, group: usize) -> Vec<Bin> {
        let mut bins = std::mem::take(&mut self.groups[group]);
        self.bin_capacity -= bins.capacity();
        if self.max_bins < usize::MAX {
            compact(&mut bins, self.max_bins);
        }
        bins
    }
}

/// Adds a group to `percentiles` from its bins, which may be in any order.
pub fn push_bins(percentiles: &mut Percentiles, mut bins: Vec<Bin>) {
    compact(&mut bins, usize::MAX);
    let mut total = 0.0;
    for bin in &mut bins {
        total += bin.count;
        bin.count = total;
    }
    percentiles.push_cumulative(&bins);
}

/// Whether compacting would about halve a list, judged from a sample of 8√n of its n values. If
/// each value is there r times, about 32 (r - 1) pairs in the sample are equal.
pub fn has_many_repeats(len: usize, value_at: impl Fn(usize) -> f64) -> bool {
    let positions = (0..8 * len.isqrt()).map(|draw| hash_int(draw as i64) as usize % len);
    let mut sample: Vec<_> =
        positions.map(|position| (float_order(value_at(position)), position)).collect();
    sample.sort_unstable();
    // A bin that was drawn twice is no repeat.
    let repeats = sample.iter().zip(sample.iter().skip(1)).filter(
        |((value, position), (next_value, next_position))| {
            value == next_value && position != next_position
        },
    );
    repeats.count() >= 32
}

/// Sorts the bins, joins those of equal value, and then merges neighbours until at most `max_bins`
/// are left.
fn compact(bins: &mut Vec<Bin>, max_bins: usize) {
    // The stable sort passes over the part that the last compaction left in order.
    bins.sort_by_key(|bin| float_order(bin.value));
    bins.dedup_by(|next, previous| {
        let is_same = float_order(next.value) == float_order(previous.value);
        previous.count += if is_same { next.count } else { 0.0 };
        is_same
    });
    while bins.len() > max_bins {
        // At most a quarter at a time, so that only narrow gaps are closed.
        let pairs = (bins.len() - max_bins).min(bins.len().div_ceil(4));
        merge_closest(bins, pairs);
    }
}

/// Merges at least one and at most `pairs` of the closest pairs of neighbours, each into its
/// weighted mean.
fn merge_closest(bins: &mut Vec<Bin>, mut pairs: usize) {
    let gap = |pair: &[Bin]| float_order(pair[1].value - pair[0].value);
    let mut gaps: Vec<_> = bins.windows(2).map(gap).collect();
    let (_, &mut widest, _) = gaps.select_nth_unstable(pairs - 1);
    // The bins are rewritten in place. `written` never passes `read`.
    let mut read = 0;
    let mut written = 0;
    while read < bins.len() {
        bins[written] = bins[read];
        if let Some(pair @ &[low, high]) = bins.get(read..read + 2)
            && pairs > 0
            && gap(pair) <= widest
        {
            let count = low.count + high.count;
            bins[written] = Bin {
                value: low.value * (low.count / count) + high.value * (high.count / count),
                count,
            };
            read += 1;
            pairs -= 1;
        }
        read += 1;
        written += 1;
    }
    bins.truncate(written);
}

impl Accumulator for Histograms {
    fn grow(&mut self, groups: usize) {
        grow(&mut self.groups, groups, Vec::new());
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        let values = args[0].floats();
        groups.for_each(args[0].nulls(), |group, row| {
            self.add(group, Bin { value: values[row], count: 1.0 })
        });
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        let bins = states[0].lists();
        let fields = bins.items.fields();
        let values = fields[0].floats();
        let counts = fields[1].floats();
        groups.for_each(states[0].nulls(), |group, row| {
            for bin in bins.range(row) {
                self.add(group, Bin { value: values[bin], count: counts[bin] });
            }
        });
        Ok(())
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![bins_type()]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        let mut values = Vec::new();
        let mut counts = Vec::new();
        let mut ends = Vec::new();
        let mut has_rows = Vec::new();
        for group in groups {
            let bins = self.take(group);
            values.extend(bins.iter().map(|bin| bin.value));
            counts.extend(bins.iter().map(|bin| bin.count));
            ends.push(values.len());
            has_rows.push(!bins.is_empty());
        }
        let bins = Column::new(ColumnData::Struct([values.into(), counts.into()].into()), None);
        Ok(vec![lists(ends, bins).with_nulls(Some(has_rows.into()))])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let Some(mut percentiles) = self.percentiles.take() else {
            return Ok(self.state(groups)?.remove(0));
        };
        for group in groups {
            push_bins(&mut percentiles, self.take(group));
        }
        let results = percentiles.take();
        self.percentiles = Some(percentiles);
        Ok(results)
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.groups) + self.bin_capacity * size_of::<Bin>()
    }
}

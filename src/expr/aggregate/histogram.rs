//! Percentiles, exact and approximate, and `histogram_numeric`.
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
use super::{Accumulator, AggregateCall, AggregateFunction, Groups};
use crate::base::error::Result;
use crate::types::hash::hash_int;
use crate::types::{Column, ColumnData, DataType, Scalar, float_order};

const DEFAULT_APPROXIMATE_BINS: usize = 10_000;

/// A shorter list grows without being compacted.
const MIN_COMPACTED_BINS: usize = 256;

/// More percentiles than this are read from one sort, rather than each selected.
const MAX_SELECTED: usize = 3;

#[derive(Clone, Copy)]
struct Bin {
    value: f64,
    count: f64,
}

pub fn bins_type() -> DataType {
    array_of(struct_of([("x", DataType::Double), ("y", DataType::Double)]))
}

pub fn histogram(call: &AggregateCall) -> Box<dyn Accumulator> {
    let bins = |index| call.parameter(index).as_int().map(|bins| bins as usize);
    let max_bins = match call.function {
        AggregateFunction::HistogramNumeric => bins(1),
        AggregateFunction::PercentileApprox => bins(2).or(Some(DEFAULT_APPROXIMATE_BINS)),
        _ => None,
    };
    let max_bins = max_bins.unwrap_or(usize::MAX);
    let percentiles = Percentiles::new(call);
    Box::new(Histograms { groups: Vec::new(), bin_capacity: 0, max_bins, percentiles })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PercentileMethod {
    /// Between the two nearest values, as in `percentile_cont`.
    Interpolated,
    /// One of the values, as in `percentile_disc`.
    Discrete,
    /// Hive's: a bin's values are taken to be spread evenly between the previous bin and it.
    Approximate,
}

/// Builds the results of a percentile function, one group at a time.
pub struct Percentiles {
    method: PercentileMethod,
    descending: bool,
    fractions: Vec<f64>,
    is_array: bool,
    /// The results so far: one for each fraction, group after group.
    values: Vec<f64>,
    has_rows: Vec<bool>,
}

impl Percentiles {
    fn new(call: &AggregateCall) -> Option<Self> {
        let method = match call.function {
            AggregateFunction::Percentile
            | AggregateFunction::PercentileCont
            | AggregateFunction::Median => PercentileMethod::Interpolated,
            AggregateFunction::PercentileDisc => PercentileMethod::Discrete,
            AggregateFunction::PercentileApprox => PercentileMethod::Approximate,
            _ => return None,
        };
        let (fractions, is_array) = match call.parameter(1) {
            Scalar::List(fractions) => {
                (fractions.iter().filter_map(Scalar::as_float).collect(), true)
            }
            one => (vec![one.as_float().unwrap_or(0.5)], false),
        };
        let descending = call.parameter(2).as_bool() == Some(true);
        Some(Self {
            method,
            descending,
            fractions,
            is_array,
            values: Vec::new(),
            has_rows: Vec::new(),
        })
    }

    /// `None` unless the call is of an exact percentile function.
    pub fn exact(call: &AggregateCall) -> Option<Self> {
        Self::new(call).filter(|percentiles| percentiles.method != PercentileMethod::Approximate)
    }

    /// Adds a group of `count` values, of which `nth(0)` is the least.
    pub fn push(&mut self, count: usize, mut nth: impl FnMut(usize) -> f64) {
        let mut at_rank = |rank: f64| {
            nth(if self.descending { count - 1 - rank as usize } else { rank as usize })
        };
        self.has_rows.push(count > 0);
        self.values.extend(self.fractions.iter().map(|fraction| {
            if count == 0 {
                // It only fills the slot under a NULL.
                return 0.0;
            }
            if self.method == PercentileMethod::Discrete {
                // 0.28 * 25 is slightly above 7 in binary, and must not be rounded up to 8.
                let values_needed = (fraction * count as f64 * (1.0 - 2.0 * f64::EPSILON)).ceil();
                return at_rank(values_needed.max(1.0) - 1.0);
            }
            let rank = fraction * (count - 1) as f64;
            let below = at_rank(rank.floor());
            let above = at_rank(rank.ceil());
            if below == above || rank == rank.floor() {
                return below;
            }
            (rank.ceil() - rank) * below + (rank - rank.floor()) * above
        }));
    }

    /// Adds a group from its bins, which may be in any order.
    fn push_bins(&mut self, mut bins: Vec<Bin>) {
        if self.method != PercentileMethod::Approximate && self.fractions.len() <= MAX_SELECTED {
            return self.push(total_count(&bins), |rank| select(&mut bins, rank));
        }
        compact(&mut bins, usize::MAX);
        let mut total = 0.0;
        // From here on, a bin's count includes those of the bins before it.
        for bin in &mut bins {
            total += bin.count;
            bin.count = total;
        }
        if self.method != PercentileMethod::Approximate || bins.is_empty() {
            return self.push(total as usize, |rank| {
                bins[bins.partition_point(|bin| bin.count <= rank as f64)].value
            });
        }
        self.has_rows.push(true);
        self.values.extend(self.fractions.iter().map(|&fraction| {
            // Find the bin in which the fraction is reached, and interpolate from the one before
            // it.
            let index = bins.partition_point(|bin| bin.count / total < fraction);
            let bin = bins[index];
            let Some(previous) = bins[..index].last() else { return bin.value };
            previous.value
                + (fraction * total - previous.count) * (bin.value - previous.value)
                    / (bin.count - previous.count)
        }));
    }

    /// The results of the groups added since the last call.
    pub fn take(&mut self) -> Column {
        let values = Column::from(std::mem::take(&mut self.values));
        let has_rows = std::mem::take(&mut self.has_rows);
        let ends = (1..=has_rows.len()).map(|group| group * self.fractions.len());
        let results = if self.is_array { lists(ends, values) } else { values };
        results.with_nulls(Some(has_rows.into()))
    }
}

struct Histograms {
    groups: Vec<Vec<Bin>>,
    /// The capacity of all groups' lists together, so that `memory_bytes` need not visit them.
    bin_capacity: usize,
    max_bins: usize,
    /// `None` if the result is the bins.
    percentiles: Option<Percentiles>,
}

impl Histograms {
    #[inline]
    fn add(&mut self, group: usize, bin: Bin) {
        let bins = &mut self.groups[group];
        if bins.len() == bins.capacity() {
            self.bin_capacity -= bins.capacity();
            if bins.len() >= MIN_COMPACTED_BINS
                && (bins.len() > self.max_bins || has_many_repeats(bins))
            {
                compact(bins, self.max_bins);
            }
            // At least half of the list is free again, which pays for the next compaction.
            bins.reserve_exact(bins.len().max(2));
            self.bin_capacity += bins.capacity();
        }
        bins.push(bin);
    }

    fn take(&mut self, group: usize) -> Vec<Bin> {
        let mut bins = std::mem::take(&mut self.groups[group]);
        self.bin_capacity -= bins.capacity();
        if self.max_bins < usize::MAX {
            compact(&mut bins, self.max_bins);
        }
        bins
    }
}

fn total_count(bins: &[Bin]) -> usize {
    bins.iter().map(|bin| bin.count as usize).sum()
}

/// The value that has `rank` values before it in order. This is quickselect, with each bin weighed
/// by its count.
fn select(mut bins: &mut [Bin], mut rank: usize) -> f64 {
    // If every bin holds one value, the first guess is right.
    let mut guess = if total_count(bins) == bins.len() { rank } else { bins.len() / 2 };
    loop {
        let (lower, bin, higher) =
            bins.select_nth_unstable_by_key(guess, |bin| float_order(bin.value));
        match rank.checked_sub(total_count(lower)) {
            None => bins = lower,
            Some(within) if within < bin.count as usize => return bin.value,
            Some(within) => {
                rank = within - bin.count as usize;
                bins = higher;
            }
        }
        guess = bins.len() / 2;
    }
}

/// Whether compacting would about halve the list, judged from a sample of 8√n of its n bins. If
/// each value is in r bins, about 32 (r - 1) pairs in the sample are equal.
fn has_many_repeats(bins: &[Bin]) -> bool {
    let positions =
        (0..8 * bins.len().isqrt()).map(|draw| hash_int(draw as i64) as usize % bins.len());
    let mut sample: Vec<_> =
        positions.map(|position| (float_order(bins[position].value), position)).collect();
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
            percentiles.push_bins(self.take(group));
        }
        let results = percentiles.take();
        self.percentiles = Some(percentiles);
        Ok(results)
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.groups) + self.bin_capacity * size_of::<Bin>()
    }
}

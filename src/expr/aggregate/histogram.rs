//! Percentiles, exact and approximate, and `histogram_numeric`.
//!
//! A group's state is a list of bins, each a value and how often it occurred. New values are
//! appended. A full list with many equal values is sorted and has them joined, so memory follows
//! the number of distinct values. The approximate functions then also join the bins that are
//! closest together, until few enough are left.

use std::ops::Range;

use super::groups::{array_of, capacity_bytes, grow, lists, struct_of};
use super::{Accumulator, AggregateCall, AggregateFunction, Groups};
use crate::base::error::Result;
use crate::types::hash::hash_int;
use crate::types::{Column, Data, DataType, Scalar, float_order};

const DEFAULT_APPROXIMATE_BINS: usize = 10_000;

/// A shorter list grows without being tidied.
const LEAST_TIDIED_BINS: usize = 256;

/// More percentiles than this are read from one sort, rather than each selected.
const MOST_SELECTED: usize = 3;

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
    let most_bins = match call.function {
        AggregateFunction::HistogramNumeric => bins(1),
        AggregateFunction::PercentileApprox => bins(2).or(Some(DEFAULT_APPROXIMATE_BINS)),
        _ => None,
    };
    let (most_bins, percentiles) = (most_bins.unwrap_or(usize::MAX), Percentiles::new(call));
    Box::new(Histograms { groups: Vec::new(), bin_capacity: 0, most_bins, percentiles })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Interpolated,
    Discrete,
    /// Hive's: a bin's values are taken to be spread evenly between the previous bin and it.
    Approximate,
}

/// Builds the results of a percentile function, one group at a time.
pub struct Percentiles {
    method: Method,
    descending: bool,
    fractions: Vec<f64>,
    is_array: bool,
    values: Vec<f64>,
    has_rows: Vec<bool>,
}

impl Percentiles {
    fn new(call: &AggregateCall) -> Option<Self> {
        let method = match call.function {
            AggregateFunction::Percentile
            | AggregateFunction::PercentileCont
            | AggregateFunction::Median => Method::Interpolated,
            AggregateFunction::PercentileDisc => Method::Discrete,
            AggregateFunction::PercentileApprox => Method::Approximate,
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
        Self::new(call).filter(|percentiles| percentiles.method != Method::Approximate)
    }

    /// Adds a group of `count` values, of which `nth(0)` is the least.
    pub fn push(&mut self, count: usize, mut nth: impl FnMut(usize) -> f64) {
        let mut nth = |place: f64| {
            nth(if self.descending { count - 1 - place as usize } else { place as usize })
        };
        self.has_rows.push(count > 0);
        self.values.extend(self.fractions.iter().map(|fraction| {
            if count == 0 {
                return 0.0;
            }
            if self.method == Method::Discrete {
                // 0.28 * 25 is a hair above 7 in binary, and must not be rounded up to 8.
                return nth(
                    (fraction * count as f64 * (1.0 - 2.0 * f64::EPSILON)).ceil().max(1.0) - 1.0
                );
            }
            let place = fraction * (count - 1) as f64;
            let (below, above) = (nth(place.floor()), nth(place.ceil()));
            if below == above || place == place.floor() {
                return below;
            }
            (place.ceil() - place) * below + (place - place.floor()) * above
        }));
    }

    /// Adds a group from its bins, which are sorted if the method is approximate.
    fn push_bins(&mut self, mut bins: Vec<Bin>) {
        if self.method != Method::Approximate && self.fractions.len() <= MOST_SELECTED {
            return self.push(total_count(&bins), |place| select(&mut bins, place));
        }
        tidy(&mut bins, usize::MAX);
        let mut total = 0.0;
        // From here on, a bin's count includes those of the bins before it.
        for bin in &mut bins {
            total += bin.count;
            bin.count = total;
        }
        if self.method != Method::Approximate || bins.is_empty() {
            return self.push(total as usize, |place| {
                bins[bins.partition_point(|bin| bin.count <= place as f64)].value
            });
        }
        self.has_rows.push(true);
        self.values.extend(self.fractions.iter().map(|&fraction| {
            let index = bins.partition_point(|bin| bin.count / total < fraction);
            let (bin, Some(previous)) = (bins[index], bins[..index].last()) else {
                return bins[0].value;
            };
            previous.value
                + (fraction * total - previous.count) * (bin.value - previous.value)
                    / (bin.count - previous.count)
        }));
    }

    /// The results of the groups added since the last call.
    pub fn take(&mut self) -> Column {
        let (values, has_rows) =
            (Column::from(std::mem::take(&mut self.values)), std::mem::take(&mut self.has_rows));
        let ends = (1..=has_rows.len()).map(|group| group * self.fractions.len());
        if self.is_array { lists(ends, values) } else { values }.with_nulls(Some(has_rows.into()))
    }
}

struct Histograms {
    groups: Vec<Vec<Bin>>,
    /// Of all groups together.
    bin_capacity: usize,
    most_bins: usize,
    /// `None` if the result is the bins.
    percentiles: Option<Percentiles>,
}

impl Histograms {
    #[inline]
    fn add(&mut self, group: usize, bin: Bin) {
        let bins = &mut self.groups[group];
        if bins.len() == bins.capacity() {
            self.bin_capacity -= bins.capacity();
            if bins.len() >= LEAST_TIDIED_BINS
                && (bins.len() > self.most_bins || has_many_repeats(bins))
            {
                tidy(bins, self.most_bins);
            }
            // At least half of the list is free again, which pays for the next tidying.
            bins.reserve_exact(bins.len().max(2));
            self.bin_capacity += bins.capacity();
        }
        bins.push(bin);
    }

    fn take(&mut self, group: usize) -> Vec<Bin> {
        let mut bins = std::mem::take(&mut self.groups[group]);
        self.bin_capacity -= bins.capacity();
        if self.most_bins < usize::MAX {
            tidy(&mut bins, self.most_bins);
        }
        bins
    }
}

fn total_count(bins: &[Bin]) -> usize {
    bins.iter().map(|bin| bin.count as usize).sum()
}

/// The value that has `place` values before it in order, found without sorting.
fn select(mut bins: &mut [Bin], mut place: usize) -> f64 {
    // If every bin holds one value, the first guess is right.
    let mut guess = if total_count(bins) == bins.len() { place } else { bins.len() / 2 };
    loop {
        let (lower, bin, higher) =
            bins.select_nth_unstable_by_key(guess, |bin| float_order(bin.value));
        match place.checked_sub(total_count(lower)) {
            None => bins = lower,
            Some(within) if within < bin.count as usize => return bin.value,
            Some(within) => (bins, place) = (higher, within - bin.count as usize),
        }
        guess = bins.len() / 2;
    }
}

/// Judged from 8√n of the n bins. If each value is in r bins, about 32 (r - 1) pairs of the sample
/// are equal.
fn has_many_repeats(bins: &[Bin]) -> bool {
    let positions =
        (0..8 * bins.len().isqrt()).map(|draw| hash_int(draw as i64) as usize % bins.len());
    let mut sample: Vec<_> =
        positions.map(|position| (float_order(bins[position].value), position)).collect();
    sample.sort_unstable();
    sample.windows(2).filter(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1).count() >= 32
}

fn tidy(bins: &mut Vec<Bin>, most_bins: usize) {
    // The stable sort passes over the part that the last tidying left in order.
    bins.sort_by_key(|bin| float_order(bin.value));
    bins.dedup_by(|next, kept| {
        let same = float_order(next.value) == float_order(kept.value);
        kept.count += if same { next.count } else { 0.0 };
        same
    });
    while bins.len() > most_bins {
        join_closest(bins, (bins.len() - most_bins).min(bins.len().div_ceil(4)));
    }
}

/// Joins at least one and at most `pairs` of the closest pairs of neighbours.
fn join_closest(bins: &mut Vec<Bin>, mut pairs: usize) {
    let gap = |pair: &[Bin]| float_order(pair[1].value - pair[0].value);
    let widest = *bins.windows(2).map(gap).collect::<Vec<_>>().select_nth_unstable(pairs - 1).1;
    let (mut read, mut written) = (0, 0);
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
            (read, pairs) = (read + 1, pairs - 1);
        }
        (read, written) = (read + 1, written + 1);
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
        let (values, counts) = (fields[0].floats(), fields[1].floats());
        groups.for_each(states[0].nulls(), |group, row| {
            bins.range(row)
                .for_each(|bin| self.add(group, Bin { value: values[bin], count: counts[bin] }));
        });
        Ok(())
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![bins_type()]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        let (mut fields, mut ends, mut has_rows) =
            ((Vec::new(), Vec::new()), Vec::new(), Vec::new());
        for group in groups {
            let bins = self.take(group);
            fields.extend(bins.iter().map(|bin| (bin.value, bin.count)));
            ends.push(fields.0.len());
            has_rows.push(!bins.is_empty());
        }
        let bins = Column::new(Data::Struct([fields.0.into(), fields.1.into()].into()), None);
        Ok(vec![lists(ends, bins).with_nulls(Some(has_rows.into()))])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let Some(mut percentiles) = self.percentiles.take() else {
            return Ok(self.state(groups)?.remove(0));
        };
        groups.for_each(|group| percentiles.push_bins(self.take(group)));
        Ok(self.percentiles.insert(percentiles).take())
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.groups) + self.bin_capacity * size_of::<Bin>()
    }
}

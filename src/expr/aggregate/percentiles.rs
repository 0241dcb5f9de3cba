//! The percentiles that a call asks for, and how each is worked out from a group's values in order.

use super::groups::lists;
use super::{AggregateCall, AggregateFunction};
use crate::base::search::partition_point;
use crate::types::{Column, Scalar, compare_floats};

/// A value, and how often it occurred.
#[derive(Clone, Copy)]
pub struct Bin {
    pub value: f64,
    pub count: f64,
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
    /// `None` unless the call is of a percentile function.
    pub fn new(call: &AggregateCall) -> Option<Self> {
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
        if self.method == PercentileMethod::Approximate && count > 0 {
            return self.push_approximate(count, nth);
        }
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

    /// Gives what a histogram with a bin for each distinct value would.
    fn push_approximate(&mut self, count: usize, mut nth: impl FnMut(usize) -> f64) {
        self.has_rows.push(true);
        for &fraction in &self.fractions {
            let total = count as f64;
            // The bin of the value at which the fraction is reached holds the ranks `start..end`.
            let value = nth(partition_point(count, |rank| (rank + 1) as f64 / total < fraction));
            let start = partition_point(count, |rank| compare_floats(nth(rank), value).is_lt());
            let end = partition_point(count, |rank| compare_floats(nth(rank), value).is_le());
            let previous =
                start.checked_sub(1).map(|rank| Bin { value: nth(rank), count: start as f64 });
            let bin = Bin { value, count: end as f64 };
            self.values.push(interpolate(previous, bin, fraction * total));
        }
    }

    /// Adds a group from its distinct values, ascending, each with the number of values up to it.
    pub(super) fn push_cumulative(&mut self, bins: &[Bin]) {
        let total = bins.last().map_or(0.0, |bin| bin.count);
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
            interpolate(bins[..index].last().copied(), bins[index], fraction * total)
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

/// The value that has `count` values up to it, between two bins whose counts are running totals.
fn interpolate(previous: Option<Bin>, bin: Bin, count: f64) -> f64 {
    let Some(previous) = previous else { return bin.value };
    previous.value
        + (count - previous.count) * (bin.value - previous.value) / (bin.count - previous.count)
}

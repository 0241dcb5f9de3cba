//! `sum` and `avg`.
//!
//! Integers and decimals are summed exactly, and checked against the result's type only at the end, so the answer
//! does not depend on how the rows were divided among threads, unless a running total passes 128 bits.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::count::Count;
use super::groups::{Seen, capacity_bytes, grow, link, replace_nulls};
use super::{Accumulator, AggregateCall, Groups};
use crate::error::{Result, error};
use crate::expr::decimal::{divide_shifted, fits_precision};
use crate::types::simd::simd;
use crate::types::{Column, Data, DataType};

/// Stands for a sum that passed 128 bits. It is outside every decimal type, and stays whatever is added.
const OVERFLOWED: i128 = i128::MIN;

#[inline(always)]
fn add_wide(total: &mut i128, value: i128) {
    let sound = *total != OVERFLOWED && value != OVERFLOWED;
    *total = total.checked_add(value).filter(|_| sound).unwrap_or(OVERFLOWED);
}

/// A sum per group.
enum Totals {
    /// No sum's magnitude can be above `bound`.
    Narrow {
        sums: Vec<i64>,
        bound: u128,
    },
    Wide(Vec<i128>),
    Float(Vec<f64>),
}

impl Totals {
    fn new(argument: &DataType) -> Self {
        if argument.is_floating() { Self::Float(Vec::new()) } else { Self::Narrow { sums: Vec::new(), bound: 0 } }
    }

    fn grow(&mut self, groups: usize) {
        match self {
            Self::Narrow { sums, .. } => grow(sums, groups, 0),
            Self::Wide(sums) => grow(sums, groups, 0),
            Self::Float(sums) => grow(sums, groups, 0.0),
        }
    }

    fn add(&mut self, groups: Groups, column: &Column) {
        let column = column.flatten();
        match (&mut *self, column.data()) {
            (Self::Float(sums), _) => {
                let values = replace_nulls(column.floats(), column.nulls(), 0.0);
                groups.fold(sums, &values, 0.0, |a, b| a + b, |sum, value| *sum += value);
            }
            (_, Data::Int(values)) => self.add_ints(groups, &replace_nulls(values.clone(), column.nulls(), 0)),
            _ => {
                let (sums, values) = (self.widened(), &column.wides()[..]);
                groups.for_each(column.nulls(), |group, row| add_wide(&mut sums[group], values[row]));
            }
        }
    }

    fn add_ints(&mut self, groups: Groups, values: &[i64]) {
        let magnitude = simd!(values.iter().fold(0, |bits, &value| bits | (value ^ (value >> 63))));
        let batch_bound = (magnitude as u128 + 1) * values.len() as u128;
        match self {
            Self::Narrow { sums, bound } if *bound + batch_bound <= i64::MAX as u128 => {
                *bound += batch_bound;
                groups.fold(sums, values, 0, i64::wrapping_add, |sum, value| *sum = sum.wrapping_add(value));
            }
            _ if batch_bound <= i64::MAX as u128 => {
                groups.fold(self.widened(), values, 0, i64::wrapping_add, |sum, value| add_wide(sum, value.into()));
            }
            _ => match (self.widened(), groups) {
                (sums, Groups::One { group, .. }) => add_wide(&mut sums[group as usize], sum_by_halves(values)),
                (sums, _) => groups.for_each(None, |group, row| add_wide(&mut sums[group], values[row].into())),
            },
        }
    }

    fn link(&mut self, links: &[(u32, u32)]) {
        match self {
            Self::Narrow { sums, .. } => link(sums, links, i64::wrapping_add),
            Self::Wide(sums) => link(sums, links, |mut sum, more| {
                add_wide(&mut sum, more);
                sum
            }),
            Self::Float(sums) => link(sums, links, |a, b| a + b),
        }
    }

    fn widened(&mut self) -> &mut [i128] {
        if let Self::Narrow { sums, .. } = self {
            *self = Self::Wide(sums.iter().map(|&sum| sum.into()).collect());
        }
        let Self::Wide(sums) = self else { unreachable!("floating-point sums take only floating-point values") };
        sums
    }

    fn column(&self, groups: Range<usize>) -> Column {
        match self {
            Self::Narrow { sums, .. } => sums[groups].to_vec().into(),
            Self::Wide(sums) => Column::from_wides(sums[groups].to_vec()),
            Self::Float(sums) => sums[groups].to_vec().into(),
        }
    }

    fn state_type(&self) -> DataType {
        let exact = DataType::Decimal { precision: DataType::MAX_PRECISION, scale: 0 };
        if matches!(self, Self::Float(_)) { DataType::Double } else { exact }
    }

    fn memory_bytes(&self) -> usize {
        match self {
            Self::Narrow { sums, .. } => capacity_bytes(sums),
            Self::Wide(sums) => capacity_bytes(sums),
            Self::Float(sums) => capacity_bytes(sums),
        }
    }
}

/// The exact sum of large values. Their high and low halves each add up in 64 bits, and so in vector registers.
fn sum_by_halves(values: &[i64]) -> i128 {
    let add = |(high, low): (i64, i64), &value: &i64| (high + (value >> 32), low + (value & 0xffff_ffff));
    let halves = values.chunks(1 << 30).map(|chunk| simd!(chunk.iter().fold((0, 0), add)));
    halves.map(|(high, low)| (i128::from(high) << 32) + i128::from(low)).sum()
}

/// Exact values as `data_type`. A decimal that does not fit is NULL, and a BIGINT is an error.
fn fit(values: Column, data_type: &DataType) -> Result<Column> {
    match (data_type, values.data()) {
        (DataType::Decimal { precision: 19.., .. }, Data::Int(_)) => Ok(values),
        (DataType::Decimal { precision, .. }, _) => {
            let wides = values.wides();
            let fits = |value: i128| fits_precision(value, *precision);
            let nulls = NullBuffer::new(BooleanBuffer::collect_bool(wides.len(), |row| fits(wides[row])));
            let fitted = wides.iter().map(|&value| if fits(value) { value } else { 0 }).collect();
            Ok(Column::from_wides(fitted).with_nulls(Some(nulls)))
        }
        (_, Data::Wide(_)) => Err(error!(Data, "integer overflow in sum: the total does not fit in {data_type}")
            .with_hint("cast the argument to decimal(38,0) or double")),
        _ => Ok(values),
    }
}

pub struct Sum {
    totals: Totals,
    seen: Seen,
    data_type: DataType,
}

impl Sum {
    pub fn new(call: &AggregateCall) -> Self {
        Self { totals: Totals::new(&call.data_type), seen: Seen::default(), data_type: call.data_type.clone() }
    }
}

impl Accumulator for Sum {
    fn grow(&mut self, groups: usize) {
        self.totals.grow(groups);
        self.seen.grow(groups);
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        self.totals.add(groups, &args[0]);
        self.seen.mark(groups, args[0].nulls());
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        self.update(groups, states)
    }

    fn link(&mut self, links: &[(u32, u32)]) -> bool {
        self.totals.link(links);
        self.seen.link(links);
        true
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![self.totals.state_type()]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        Ok(vec![self.totals.column(groups.clone()).with_nulls(self.seen.nulls(groups))])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let sums = fit(self.totals.column(groups.clone()), &self.data_type)?;
        Ok(sums.with_more_nulls(self.seen.nulls(groups).as_ref()))
    }

    fn memory_bytes(&self) -> usize {
        self.totals.memory_bytes() + self.seen.memory_bytes()
    }
}

pub struct Average {
    totals: Totals,
    count: Count,
    data_type: DataType,
    /// The decimal places that the result has beyond the argument's.
    more_places: u8,
}

impl Average {
    pub fn new(call: &AggregateCall) -> Self {
        let (argument, data_type) = (&call.args[0].data_type, call.data_type.clone());
        let more_places = match (argument, &data_type) {
            (DataType::Decimal { scale: from, .. }, DataType::Decimal { scale: to, .. }) => to - from,
            _ => 0,
        };
        Self { totals: Totals::new(argument), count: Count::default(), data_type, more_places }
    }

    fn divide(&self, sum: i128, count: i128) -> i128 {
        divide_shifted(sum, self.more_places, count).filter(|_| sum != OVERFLOWED).unwrap_or(OVERFLOWED)
    }
}

impl Accumulator for Average {
    fn grow(&mut self, groups: usize) {
        self.totals.grow(groups);
        self.count.grow(groups);
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        self.totals.add(groups, &args[0]);
        self.count.update(groups, args)
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        self.totals.add(groups, &states[0]);
        self.count.merge(groups, &states[1..])
    }

    fn link(&mut self, links: &[(u32, u32)]) -> bool {
        self.totals.link(links);
        self.count.link(links)
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![self.totals.state_type(), DataType::BigInt]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        Ok(vec![self.totals.column(groups.clone()), self.count.finish(groups)?])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let counts = &self.count.counts[groups.clone()];
        let divisors = counts.iter().map(|&count| count.max(1));
        let quotients = |sums: &mut dyn Iterator<Item = f64>| {
            Column::from(sums.zip(divisors.clone()).map(|(sum, count)| sum / count as f64).collect::<Vec<_>>())
        };
        let means = match (&self.totals, &self.data_type) {
            (_, DataType::Decimal { .. }) => {
                let sums = self.totals.column(groups).wides();
                let means = sums.iter().zip(divisors.clone()).map(|(&sum, count)| self.divide(sum, count.into()));
                fit(Column::from_wides(means.collect()), &self.data_type)?
            }
            (Totals::Narrow { sums, .. }, _) => quotients(&mut sums[groups].iter().map(|&sum| sum as f64)),
            (Totals::Wide(sums), _) => quotients(&mut sums[groups].iter().map(|&sum| sum as f64)),
            (Totals::Float(sums), _) => quotients(&mut sums[groups].iter().copied()),
        };
        Ok(means.with_more_nulls(Some(&BooleanBuffer::collect_bool(counts.len(), |at| counts[at] > 0).into())))
    }

    fn memory_bytes(&self) -> usize {
        self.totals.memory_bytes() + self.count.memory_bytes()
    }
}

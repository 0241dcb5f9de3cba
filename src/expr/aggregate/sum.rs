//! `sum` and `avg`.
//!
//! Integers and decimals are summed exactly, and checked against the result's type only at the end,
//! so the answer does not depend on how the rows were divided among threads. Totals start in 64
//! bits, and move to 128 and then to 256 as soon as some group's might not fit.
//!
//! No row is checked for overflow. Before a batch is added, a bound on its total is added to a
//! bound on all sums, and that decides the width:
//!
//! ```text
//! 4,096 values below 2^20     bound += 2^32     the sums stay in 64 bits
//! 4,096 values below 2^60     bound += 2^72     the sums move to 128 bits
//! ```

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, NullBuffer, i256};

use super::count::Count;
use super::groups::{Seen, capacity_bytes, grow, link, replace_nulls};
use super::{Accumulator, AggregateCall, Groups};
use crate::base::dialect::OnLoss;
use crate::base::error::{Result, error};
use crate::expr::decimal::{
    divide_long, divide_shifted, fits_precision, long_power_of_ten, precision_and_scale,
};
use crate::expr::{LossTally, Losses};
use crate::types::simd::simd;
use crate::types::{Column, ColumnData, DataType};

/// A sum of decimals with this many digits or fewer fits 128 bits, however many rows there are.
const DIGITS_THAT_NEVER_CARRY: u8 = 19;

/// A sum per group.
enum Sums {
    I64(Vec<i64>),
    I128(Vec<i128>),
    I256(Vec<i256>),
    Float(Vec<f64>),
}

/// The sums of all groups, which `sum` and `avg` share.
struct Totals {
    sums: Sums,
    /// No exact sum's magnitude can be above this.
    bound: u128,
    /// Whether a partial result has a second column, which counts the multiples of 2^128 that the
    /// first leaves out.
    has_carries: bool,
}

impl Totals {
    fn new(argument: &DataType) -> Self {
        let sums =
            if argument.is_floating() { Sums::Float(Vec::new()) } else { Sums::I64(Vec::new()) };
        let has_carries = precision_and_scale(argument)
            .is_some_and(|(digits, _)| digits > DIGITS_THAT_NEVER_CARRY);
        Self { sums, bound: 0, has_carries }
    }

    fn grow(&mut self, groups: usize) {
        match &mut self.sums {
            Sums::I64(sums) => grow(sums, groups, 0),
            Sums::I128(sums) => grow(sums, groups, 0),
            Sums::I256(sums) => grow(sums, groups, i256::ZERO),
            Sums::Float(sums) => grow(sums, groups, 0.0),
        }
    }

    fn add(&mut self, groups: Groups, column: &Column) {
        let column = column.flatten();
        match (&mut self.sums, column.data()) {
            (Sums::Float(sums), _) => {
                let values = replace_nulls(column.floats(), column.nulls(), 0.0);
                groups.fold(sums, &values, 0.0, |a, b| a + b, |sum, value| *sum += value);
            }
            (_, ColumnData::Int(values)) => {
                self.add_ints(groups, &replace_nulls(values.clone(), column.nulls(), 0))
            }
            _ => self.add_wides(groups, &column.wides(), column.nulls()),
        }
    }

    fn add_ints(&mut self, groups: Groups, values: &[i64]) {
        // No value is farther from zero than `magnitude + 1`.
        let magnitude = simd!(values.iter().fold(0, |bits, &value| bits | (value ^ (value >> 63))));
        let batch_bound = (magnitude as u128 + 1) * values.len() as u128;
        self.widen_for(batch_bound);
        // `fold` takes two additions: one among the batch's values, and one into a group's sum.
        match (&mut self.sums, groups) {
            (Sums::I64(sums), _) => {
                groups.fold(sums, values, 0, i64::wrapping_add, |sum, value| {
                    *sum = sum.wrapping_add(value)
                });
            }
            // The batch's own total fits 64 bits, so only the last step needs 128.
            (Sums::I128(sums), _) if batch_bound <= i64::MAX as u128 => {
                groups.fold(sums, values, 0, i64::wrapping_add, |sum, value| {
                    *sum += i128::from(value)
                });
            }
            (Sums::I128(sums), Groups::One { group, .. }) => {
                sums[group as usize] += sum_by_halves(values)
            }
            (Sums::I128(sums), _) => {
                groups.for_each(None, |group, row| sums[group] += i128::from(values[row]))
            }
            (Sums::I256(sums), _) => {
                groups.for_each(None, |group, row| sums[group] += i256::from(values[row]));
            }
            (Sums::Float(_), _) => {
                unreachable!("floating-point sums take only floating-point values")
            }
        }
    }

    fn add_wides(&mut self, groups: Groups, values: &[i128], nulls: Option<&NullBuffer>) {
        let magnitude = values.iter().fold(0, |bits, value| bits | value.unsigned_abs());
        // Claiming at least 2^63 moves the sums out of 64 bits, whatever the values are.
        self.widen_for(magnitude.max(1 << 63).saturating_mul(values.len().max(1) as u128));
        match &mut self.sums {
            Sums::I128(sums) => groups.for_each(nulls, |group, row| sums[group] += values[row]),
            Sums::I256(sums) => {
                groups.for_each(nulls, |group, row| sums[group] += i256::from_i128(values[row]));
            }
            _ => unreachable!("room was made for more than 64 bits"),
        }
    }

    /// Widens the sums until any one of them can grow by `more`.
    fn widen_for(&mut self, more: u128) {
        self.bound = self.bound.saturating_add(more);
        if let Sums::I64(sums) = &self.sums
            && self.bound > i64::MAX as u128
        {
            self.sums = Sums::I128(sums.iter().map(|&sum| sum.into()).collect());
        }
        if let Sums::I128(sums) = &self.sums
            && self.bound > i128::MAX as u128
        {
            self.sums = Sums::I256(sums.iter().map(|&sum| i256::from_i128(sum)).collect());
        }
    }

    fn link(&mut self, links: &[(u32, u32)]) {
        match &mut self.sums {
            Sums::I64(sums) => link(sums, links, i64::wrapping_add),
            Sums::I128(sums) => link(sums, links, i128::wrapping_add),
            Sums::I256(sums) => link(sums, links, i256::wrapping_add),
            Sums::Float(sums) => link(sums, links, |a, b| a + b),
        }
    }

    /// The sums of some groups. One that needs more than 128 bits becomes `i128::MAX`, which fits
    /// no type and so is reported as an overflow.
    fn column(&self, groups: Range<usize>) -> Column {
        match &self.sums {
            Sums::I64(sums) => sums[groups].to_vec().into(),
            Sums::I128(sums) => Column::from_wides(sums[groups].to_vec()),
            Sums::I256(sums) => Column::from_wides(
                sums[groups].iter().map(|sum| sum.to_i128().unwrap_or(i128::MAX)).collect(),
            ),
            Sums::Float(sums) => sums[groups].to_vec().into(),
        }
    }

    fn state_types(&self) -> Vec<DataType> {
        let exact = DataType::Decimal { precision: DataType::MAX_PRECISION, scale: 0 };
        let sum = if matches!(self.sums, Sums::Float(_)) { DataType::Double } else { exact };
        if self.has_carries { vec![sum, DataType::BigInt] } else { vec![sum] }
    }

    /// A partial result: each sum as `low + carry * 2^128`, with no carries if there can be none.
    /// `low` is signed, so 2^127 has a `low` of -2^127 and a `carry` of 1.
    fn state(&self, groups: Range<usize>) -> Vec<Column> {
        match &self.sums {
            Sums::I256(sums) if self.has_carries => {
                let sums = &sums[groups];
                let carry = |sum: &i256| {
                    ((*sum - i256::from_i128(sum.as_i128())) >> 128u8).as_i128() as i64
                };
                let carries: Vec<i64> = sums.iter().map(carry).collect();
                vec![
                    Column::from_wides(sums.iter().map(|sum| sum.as_i128()).collect()),
                    carries.into(),
                ]
            }
            _ if self.has_carries => {
                vec![self.column(groups.clone()), vec![0i64; groups.len()].into()]
            }
            _ => vec![self.column(groups)],
        }
    }

    /// Folds in a partial result, whose columns are the first of `states`.
    fn merge(&mut self, groups: Groups, states: &[Column]) {
        self.add(groups, &states[0]);
        if !self.has_carries {
            return;
        }
        let carries = states[1].ints();
        if carries.iter().any(|&carry| carry != 0) {
            self.widen_for(u128::MAX);
            let Sums::I256(sums) = &mut self.sums else {
                unreachable!("room was made for more than 128 bits")
            };
            let carried = |row: usize| i256::from_parts(0, carries[row].into());
            groups.for_each(states[1].nulls(), |group, row| sums[group] += carried(row));
        }
    }

    fn memory_bytes(&self) -> usize {
        match &self.sums {
            Sums::I64(sums) => capacity_bytes(sums),
            Sums::I128(sums) => capacity_bytes(sums),
            Sums::I256(sums) => capacity_bytes(sums),
            Sums::Float(sums) => capacity_bytes(sums),
        }
    }
}

/// The exact sum of large values. Their high and low halves each add up in 64 bits, and so in
/// vector registers.
fn sum_by_halves(values: &[i64]) -> i128 {
    let add =
        |(high, low): (i64, i64), &value: &i64| (high + (value >> 32), low + (value & 0xffff_ffff));
    let halves = values.chunks(1 << 30).map(|chunk| simd!(chunk.iter().fold((0, 0), add)));
    halves.map(|(high, low)| (i128::from(high) << 32) + i128::from(low)).sum()
}

/// The type of an aggregate's results, and what becomes of one that does not fit it.
struct ResultType {
    name: &'static str,
    data_type: DataType,
    on_loss: OnLoss,
    losses: Losses,
}

impl ResultType {
    fn of(name: &'static str, call: &AggregateCall) -> Self {
        Self {
            name,
            data_type: call.data_type.clone(),
            on_loss: call.on_loss,
            losses: Losses::default(),
        }
    }

    /// Exact values as results. One that overflows is an error, unless `on_loss` lets a decimal
    /// become NULL and a BIGINT wrap.
    fn fit(&self, values: Column) -> Result<Column> {
        let Self { name, data_type, .. } = self;
        match (data_type, values.data()) {
            // Any 64-bit value fits 19 digits.
            (DataType::Decimal { precision: 19.., .. }, ColumnData::Int(_)) => Ok(values),
            (DataType::Decimal { precision, .. }, _) => {
                let wides = values.wides();
                let fits = |value: i128| fits_precision(value, *precision);
                let nulls = NullBuffer::new(BooleanBuffer::collect_bool(wides.len(), |row| {
                    fits(wides[row])
                }));
                let mut tally = LossTally::default();
                tally.lose(self.on_loss, nulls.null_count(), || {
                    error!(
                        Data,
                        "decimal overflow in {name}: the result does not fit in {data_type}"
                    )
                    .with_hint("cast the argument to DOUBLE, or to a DECIMAL with fewer places")
                })?;
                self.losses.add(tally);
                let fitted =
                    wides.iter().map(|&value| if fits(value) { value } else { 0 }).collect();
                Ok(Column::from_wides(fitted).with_nulls(Some(nulls)))
            }
            // A column is wide only if some value needs more than 64 bits.
            (_, ColumnData::Wide(totals)) => {
                let overflows =
                    |row: &usize| !values.is_null(*row) && i64::try_from(totals[*row]).is_err();
                let mut tally = LossTally::default();
                tally.lose(self.on_loss, (0..totals.len()).filter(overflows).count(), || {
                    error!(Data, "integer overflow in sum: the total does not fit in {data_type}")
                        .with_hint("cast the argument to decimal(38,0) or double")
                })?;
                self.losses.add(tally);
                let wrapped: Vec<i64> = totals.iter().map(|&total| total as i64).collect();
                Ok(Column::from(wrapped).with_more_nulls(values.nulls()))
            }
            _ => Ok(values),
        }
    }
}

pub struct Sum {
    totals: Totals,
    seen: Seen,
    result_type: ResultType,
}

impl Sum {
    pub fn new(call: &AggregateCall) -> Self {
        Self {
            totals: Totals::new(&call.args[0].data_type),
            seen: Seen::default(),
            result_type: ResultType::of("sum", call),
        }
    }
}

impl Accumulator for Sum {
    fn count_losses_in(&mut self, losses: &Losses) {
        self.result_type.losses = losses.clone();
    }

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
        self.totals.merge(groups, states);
        self.seen.mark(groups, states[0].nulls());
        Ok(())
    }

    fn link(&mut self, links: &[(u32, u32)]) -> bool {
        self.totals.link(links);
        self.seen.link(links);
        true
    }

    fn state_types(&self) -> Vec<DataType> {
        self.totals.state_types()
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        let mut state = self.totals.state(groups.clone());
        state[0] = state[0].with_nulls(self.seen.nulls(groups));
        Ok(state)
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let sums = self.result_type.fit(self.totals.column(groups.clone()))?;
        Ok(sums.with_more_nulls(self.seen.nulls(groups).as_ref()))
    }

    fn memory_bytes(&self) -> usize {
        self.totals.memory_bytes() + self.seen.memory_bytes()
    }
}

pub struct Average {
    totals: Totals,
    count: Count,
    result_type: ResultType,
    /// The decimal places that the result has beyond the argument's.
    extra_scale: u8,
}

impl Average {
    pub fn new(call: &AggregateCall) -> Self {
        let argument = &call.args[0].data_type;
        let data_type = call.data_type.clone();
        let extra_scale = match (argument, &data_type) {
            (DataType::Decimal { scale: from, .. }, DataType::Decimal { scale: to, .. }) => {
                to - from
            }
            _ => 0,
        };
        Self {
            totals: Totals::new(argument),
            count: Count::default(),
            result_type: ResultType::of("avg", call),
            extra_scale,
        }
    }

    /// The means of decimals. One that needs more than 128 bits becomes `i128::MAX`, which fits no
    /// type and so is reported as an overflow.
    fn decimal_means(&self, groups: Range<usize>) -> Column {
        let counts =
            self.count.counts[groups.clone()].iter().map(|&count| i128::from(count.max(1)));
        let means: Vec<Option<i128>> = match &self.totals.sums {
            Sums::I256(sums) => {
                let mean = |(sum, count): (&i256, i128)| {
                    divide_long(
                        sum.checked_mul(long_power_of_ten(self.extra_scale)?)?,
                        i256::from_i128(count),
                    )
                };
                sums[groups].iter().zip(counts).map(mean).collect()
            }
            _ => {
                let sums = self.totals.column(groups).wides();
                sums.iter()
                    .zip(counts)
                    .map(|(&sum, count)| divide_shifted(sum, self.extra_scale, count))
                    .collect()
            }
        };
        Column::from_wides(means.into_iter().map(|mean| mean.unwrap_or(i128::MAX)).collect())
    }
}

impl Accumulator for Average {
    fn count_losses_in(&mut self, losses: &Losses) {
        self.result_type.losses = losses.clone();
    }

    fn grow(&mut self, groups: usize) {
        self.totals.grow(groups);
        self.count.grow(groups);
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        self.totals.add(groups, &args[0]);
        self.count.update(groups, args)
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        self.totals.merge(groups, states);
        self.count.merge(groups, &states[states.len() - 1..])
    }

    fn link(&mut self, links: &[(u32, u32)]) -> bool {
        self.totals.link(links);
        self.count.link(links)
    }

    fn state_types(&self) -> Vec<DataType> {
        [self.totals.state_types(), vec![DataType::BigInt]].concat()
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        Ok([self.totals.state(groups.clone()), vec![self.count.finish(groups)?]].concat())
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let counts = &self.count.counts[groups.clone()];
        // An empty group is divided by 1, and made NULL below.
        let divisors = counts.iter().map(|&count| count.max(1));
        let quotients = |sums: &mut dyn Iterator<Item = f64>| {
            Column::from(
                sums.zip(divisors.clone())
                    .map(|(sum, count)| sum / count as f64)
                    .collect::<Vec<_>>(),
            )
        };
        let means = match (&self.totals.sums, &self.result_type.data_type) {
            (Sums::I256(_), _) | (_, DataType::Decimal { .. }) => {
                self.result_type.fit(self.decimal_means(groups))?
            }
            (Sums::I64(sums), _) => quotients(&mut sums[groups].iter().map(|&sum| sum as f64)),
            (Sums::I128(sums), _) => quotients(&mut sums[groups].iter().map(|&sum| sum as f64)),
            (Sums::Float(sums), _) => quotients(&mut sums[groups].iter().copied()),
        };
        let has_rows = BooleanBuffer::collect_bool(counts.len(), |at| counts[at] > 0);
        Ok(means.with_more_nulls(Some(&has_rows.into())))
    }

    fn memory_bytes(&self) -> usize {
        self.totals.memory_bytes() + self.count.memory_bytes()
    }
}

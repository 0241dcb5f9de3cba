//! Arithmetic on integers, decimals and floating-point numbers.
//!
//! Integers and decimals first try a vectorized loop that wraps, and that also notes how many bits
//! the operands had. If those show that nothing can have wrapped, the answer stands. Otherwise the
//! batch is done again exactly, row by row: an integer that overflows is an error, and a decimal
//! that does is a lost value.

use arrow_buffer::{NullBuffer, i256};

use super::compare::equal_to;
use super::lanes::{self, Lanes, each_valid};
use crate::base::dialect::OnLoss;
use crate::base::error::{Result, error};
use crate::expr::Tally;
use crate::expr::decimal::{self, fits_precision, long_power_of_ten, power_of_ten};
use crate::sql::Arithmetic;
use crate::types::format::scalar_text;
use crate::types::{Column, Data, DataType, Scalar};

pub fn apply(
    op: Arithmetic,
    args: &[Column],
    types: [&DataType; 2],
    result: &DataType,
    on_loss: OnLoss,
    tally: &mut Tally,
) -> Result<Column> {
    let (left, right) = (&args[0], &args[1]);
    let nulls = NullBuffer::union(left.nulls(), right.nulls());
    let scales = types
        .map(|data_type| decimal::precision_and_scale(data_type).map_or(0, |(_, scale)| scale));
    match *result {
        DataType::Float | DataType::Double => {
            Ok(on_floats(op, left, right, result).with_more_nulls(nulls.as_ref()))
        }
        DataType::Decimal { precision, scale } => {
            let (values, overflows) =
                Decimals { op, scales, precision, scale }.apply(left, right, nulls);
            tally.lose(on_loss, overflows.len(), || {
                let (a, b) = overflows[0];
                let [a, b] = [
                    scalar_text(&Scalar::Int(a), types[0]),
                    scalar_text(&Scalar::Int(b), types[1]),
                ];
                error!(Data, "decimal overflow: {a} {} {b} does not fit {result}", op.symbol())
                    .with_hint("cast an operand to DOUBLE, or to a DECIMAL with fewer places")
            })?;
            Ok(values)
        }
        _ => on_integers(op, left, right, nulls, result),
    }
}

fn on_floats(op: Arithmetic, left: &Column, right: &Column, result: &DataType) -> Column {
    let (rows, left, right) = (left.len(), lanes::floats(left), lanes::floats(right));
    let (mut values, ()) = match op {
        Arithmetic::Add => lanes::zip(&left, &right, rows, |_, a, b| a + b),
        Arithmetic::Subtract => lanes::zip(&left, &right, rows, |_, a, b| a - b),
        Arithmetic::Multiply => lanes::zip(&left, &right, rows, |_, a, b| a * b),
        Arithmetic::Divide | Arithmetic::IntegerDivide => {
            lanes::zip(&left, &right, rows, |_, a, b| a / b)
        }
        Arithmetic::Remainder => {
            ((0..rows).map(|row| left.get(row) % right.get(row)).collect(), ())
        }
    };
    if *result == DataType::Float {
        values.iter_mut().for_each(|value| *value = f64::from(*value as f32));
    }
    let nulls = match right {
        _ if matches!(op, Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply) => None,
        Lanes::Each(divisors) => Some(lanes::test(&divisors, |divisor| divisor != 0.0).into()),
        Lanes::Same(divisor) => (divisor == 0.0).then(|| NullBuffer::new_null(rows)),
    };
    Column::new(Data::Float(values.into()), nulls)
}

/// The bits that differ from the sign, so that OR over many values bounds them all.
#[inline(always)]
fn magnitude(value: i64) -> u64 {
    (value ^ value >> 63) as u64
}

/// Adds, subtracts or multiplies, if it is certain that no row overflows 64 bits.
/// Also gives the bits that a result may need, besides its sign.
fn without_overflow(
    op: Arithmetic,
    left: &Lanes<i64>,
    right: &Lanes<i64>,
    rows: usize,
) -> Option<(Vec<i64>, u32)> {
    #[inline(always)]
    fn note(seen: &mut (u64, u64), a: i64, b: i64, result: i64) -> i64 {
        *seen = (seen.0 | magnitude(a), seen.1 | magnitude(b));
        result
    }
    let (values, seen) = match op {
        Arithmetic::Add => {
            lanes::zip(left, right, rows, |seen, a, b| note(seen, a, b, a.wrapping_add(b)))
        }
        Arithmetic::Subtract => {
            lanes::zip(left, right, rows, |seen, a, b| note(seen, a, b, a.wrapping_sub(b)))
        }
        Arithmetic::Multiply => {
            lanes::zip(left, right, rows, |seen, a, b| note(seen, a, b, a.wrapping_mul(b)))
        }
        _ => return None,
    };
    let (left_bits, right_bits) = (64 - seen.0.leading_zeros(), 64 - seen.1.leading_zeros());
    let bits = 1 + if op == Arithmetic::Multiply {
        left_bits + right_bits
    } else {
        left_bits.max(right_bits)
    };
    (bits <= 63).then_some((values, bits))
}

fn on_integers(
    op: Arithmetic,
    left: &Column,
    right: &Column,
    nulls: Option<NullBuffer>,
    result: &DataType,
) -> Result<Column> {
    let rows = left.len();
    let (Some(left), Some(right), Some((least, greatest))) =
        (lanes::ints(left), lanes::ints(right), result.integer_range())
    else {
        return Err(error!(Internal, "the operands of {} are not integers", op.symbol()));
    };
    if let Some((values, bits)) = without_overflow(op, &left, &right, rows)
        && (bits <= greatest.count_ones()
            || values.iter().fold(0, |seen, &value| seen | magnitude(value)) <= greatest as u64)
    {
        return Ok(Column::new(Data::Int(values.into()), nulls));
    }
    let mut failed = None;
    let (values, nulls) = each_valid(rows, nulls.as_ref(), |row| {
        let (a, b) = (left.get(row), right.get(row));
        let value = match op {
            Arithmetic::Add => a.checked_add(b),
            Arithmetic::Subtract => a.checked_sub(b),
            Arithmetic::Multiply => a.checked_mul(b),
            Arithmetic::Divide | Arithmetic::IntegerDivide => a.checked_div(b),
            Arithmetic::Remainder => return (b != 0).then(|| a.wrapping_rem(b)),
        };
        value.filter(|value| (least..=greatest).contains(value)).or_else(|| {
            failed.get_or_insert((a, b));
            None
        })
    });
    match failed {
        None => Ok(Column::new(Data::Int(values.into()), nulls)),
        Some((a, 0)) if op == Arithmetic::IntegerDivide => {
            Err(error!(Data, "division by zero: {a} DIV 0"))
        }
        Some((a, b)) => {
            let wider =
                if *result == DataType::BigInt { "DECIMAL(38,0) or DOUBLE" } else { "BIGINT" };
            let overflow =
                error!(Data, "integer overflow: {a} {} {b} does not fit {result}", op.symbol());
            Err(overflow.with_hint(format!("cast an operand to {wider}")))
        }
    }
}

/// An operation on decimals: the scales of its operands, and the type of its result.
struct Decimals {
    op: Arithmetic,
    scales: [u8; 2],
    precision: u8,
    scale: u8,
}

impl Decimals {
    /// The results, and the operands of each that overflowed and so is NULL.
    fn apply(
        &self,
        left: &Column,
        right: &Column,
        nulls: Option<NullBuffer>,
    ) -> (Column, Vec<(i128, i128)>) {
        let mut overflows = Vec::new();
        if let Some(quotients) = self.divide_in_64_bits(left, right) {
            return (quotients.with_more_nulls(nulls.as_ref()), overflows);
        }
        if let Some(values) = self.in_64_bits(left, right) {
            return (Column::new(Data::Int(values.into()), nulls), overflows);
        }
        let (rows, left, right) = (left.len(), lanes::wides(left), lanes::wides(right));
        let divides = matches!(
            self.op,
            Arithmetic::Divide | Arithmetic::IntegerDivide | Arithmetic::Remainder
        );
        let (values, nulls) = each_valid(rows, nulls.as_ref(), |row| {
            let (a, b) = (left.get(row), right.get(row));
            let value = self.in_128_bits(a, b).or_else(|| self.in_256_bits(a, b));
            let value = value.filter(|&value| fits_precision(value, self.precision));
            // Division by zero is NULL, and no overflow.
            if value.is_none() && !(divides && b == 0) {
                overflows.push((a, b));
            }
            value
        });
        (Column::from_wides(values).with_nulls(nulls), overflows)
    }

    /// The scale of the result before it is rounded, and the digits that each operand must gain to
    /// reach it.
    fn exact_scale(&self) -> (u8, [u8; 2]) {
        let [left, right] = self.scales;
        let common = left.max(right);
        if self.op == Arithmetic::Multiply {
            (left + right, [0, 0])
        } else {
            (common, [common - left, common - right])
        }
    }

    fn divide_in_64_bits(&self, left: &Column, right: &Column) -> Option<Column> {
        let shift = (self.scale + self.scales[1]).checked_sub(self.scales[0]);
        let shift = shift.filter(|&shift| self.op == Arithmetic::Divide && shift <= 18)?;
        let (rows, divisors) = (left.len(), lanes::ints(right)?);
        let quotients = divide_rounded(&scale_up(lanes::ints(left)?, shift)?, &divisors, rows)?;
        let nulls = match divisors {
            Lanes::Each(divisors) => Some((!&equal_to(&divisors, 0)).into()),
            Lanes::Same(divisor) => (divisor == 0).then(|| NullBuffer::new_null(rows)),
        };
        self.all_fit(&quotients).then(|| Column::new(Data::Int(quotients.into()), nulls))
    }

    fn all_fit(&self, values: &[i64]) -> bool {
        self.precision > 18
            || values.iter().all(|&value| fits_precision(value.into(), self.precision))
    }

    fn in_64_bits(&self, left: &Column, right: &Column) -> Option<Vec<i64>> {
        let (rows, (exact_scale, gains)) = (left.len(), self.exact_scale());
        if exact_scale != self.scale
            || !matches!(self.op, Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply)
        {
            return None;
        }
        let (left, right) =
            (scale_up(lanes::ints(left)?, gains[0])?, scale_up(lanes::ints(right)?, gains[1])?);
        let (values, bits) = without_overflow(self.op, &left, &right, rows)?;
        (fits_precision(1 << bits, self.precision) || self.all_fit(&values)).then_some(values)
    }

    #[inline]
    fn in_128_bits(&self, a: i128, b: i128) -> Option<i128> {
        let (exact_scale, gains) = self.exact_scale();
        let aligned =
            || Some((decimal::rescale(a, 0, gains[0])?, decimal::rescale(b, 0, gains[1])?));
        let exact = match self.op {
            Arithmetic::Add => aligned().and_then(|(a, b)| a.checked_add(b)),
            Arithmetic::Subtract => aligned().and_then(|(a, b)| a.checked_sub(b)),
            Arithmetic::Multiply => a.checked_mul(b),
            Arithmetic::Remainder => aligned().and_then(|(a, b)| a.checked_rem(b)),
            Arithmetic::IntegerDivide => return aligned().and_then(|(a, b)| a.checked_div(b)),
            Arithmetic::Divide => {
                return decimal::divide_shifted(
                    a,
                    (self.scale + self.scales[1]).checked_sub(self.scales[0])?,
                    b,
                );
            }
        }?;
        (exact_scale <= DataType::MAX_PRECISION)
            .then(|| decimal::rescale(exact, exact_scale, self.scale))?
    }

    #[cold]
    fn in_256_bits(&self, a: i128, b: i128) -> Option<i128> {
        let (exact_scale, gains) = self.exact_scale();
        let gain = |value, digits| i256::from_i128(value).checked_mul(long_power_of_ten(digits)?);
        let (a, b) = (gain(a, gains[0])?, gain(b, gains[1])?);
        let exact = match self.op {
            Arithmetic::Add => a.checked_add(b),
            Arithmetic::Subtract => a.checked_sub(b),
            Arithmetic::Multiply => a.checked_mul(b),
            Arithmetic::Remainder => a.checked_rem(b),
            Arithmetic::IntegerDivide => return a.checked_div(b)?.to_i128(),
            Arithmetic::Divide => {
                return decimal::divide_long(a.checked_mul(long_power_of_ten(self.scale)?)?, b);
            }
        }?;
        decimal::divide_long(exact, long_power_of_ten(exact_scale.checked_sub(self.scale)?)?)
    }
}

/// The quotients, with halves rounded away from zero, if they all fit. A divisor of zero counts as
/// one.
pub fn divide_rounded(
    dividends: &Lanes<i64>,
    divisors: &Lanes<i64>,
    rows: usize,
) -> Option<Vec<i64>> {
    let (quotients, seen) = lanes::zip(dividends, divisors, rows, |seen: &mut u64, a, b| {
        let size = (a.unsigned_abs() + b.unsigned_abs() / 2) / b.unsigned_abs().max(1);
        *seen |= size;
        (size as i64).wrapping_mul((a ^ b) >> 63 | 1)
    });
    i64::try_from(seen).is_ok().then_some(quotients)
}

/// The values times 10^`digits`, if it is certain that they all fit.
pub fn scale_up(values: Lanes<i64>, digits: u8) -> Option<Lanes<i64>> {
    let factor = i64::try_from(power_of_ten(digits)).ok()?;
    match &values {
        _ if digits == 0 => Some(values),
        Lanes::Same(value) => value.checked_mul(factor).map(Lanes::Same),
        Lanes::Each(each) => {
            without_overflow(Arithmetic::Multiply, &values, &Lanes::Same(factor), each.len())
                .map(|(scaled, _)| Lanes::Each(scaled.into()))
        }
    }
}

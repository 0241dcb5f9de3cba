//! Arithmetic on integers, decimals and floating-point numbers.
//!
//! Checking each row for overflow would keep a loop from being vectorized. So integers and decimals
//! first try a loop that wraps, and that also ORs the operands together to learn how many bits they
//! have:
//!
//! ```text
//! a = [5, 900, 3]     at most 10 bits
//! b = [70, 2, 1]      at most  7 bits      a * b needs at most 1 + 10 + 7 bits: none wrapped
//! ```
//!
//! If that shows that nothing can have wrapped, the answer stands. Otherwise the batch is done
//! again exactly, row by row: a result that overflows is a lost value.

use arrow_buffer::{NullBuffer, i256};

use super::compare::equal_to;
use super::lanes::{self, Lanes, each_valid};
use crate::base::dialect::OnLoss;
use crate::base::error::{Result, error};
use crate::expr::LossTally;
use crate::expr::decimal::{self, fits_precision, long_power_of_ten, power_of_ten};
use crate::sql::Arithmetic;
use crate::types::format::scalar_text;
use crate::types::{Column, ColumnData, DataType, Scalar};

/// Computes `args[0] op args[1]`. `on_loss` says what becomes of a result that overflows: if
/// that is no error, an integer wraps and a decimal is NULL.
pub fn apply(
    op: Arithmetic,
    args: &[Column],
    types: [&DataType; 2],
    result: &DataType,
    on_loss: OnLoss,
    tally: &mut LossTally,
) -> Result<Column> {
    let left = &args[0];
    let right = &args[1];
    let nulls = NullBuffer::union(left.nulls(), right.nulls());
    let scales = types
        .map(|data_type| decimal::precision_and_scale(data_type).map_or(0, |(_, scale)| scale));
    match *result {
        DataType::Float | DataType::Double => {
            Ok(on_floats(op, left, right, result).with_more_nulls(nulls.as_ref()))
        }
        DataType::Decimal { precision, scale } => {
            let (values, overflows) =
                DecimalOperation { op, scales, precision, scale }.apply(left, right, nulls);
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
        _ => on_integers(op, left, right, nulls, result, on_loss, tally),
    }
}

fn on_floats(op: Arithmetic, left: &Column, right: &Column, result: &DataType) -> Column {
    let rows = left.len();
    let left = lanes::floats(left);
    let right = lanes::floats(right);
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
        round_to_float(&mut values);
    }
    // Division by zero is NULL.
    let nulls = match right {
        _ if matches!(op, Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply) => None,
        Lanes::Each(divisors) => Some(lanes::test(&divisors, |divisor| divisor != 0.0).into()),
        Lanes::Same(divisor) => (divisor == 0.0).then(|| NullBuffer::new_null(rows)),
    };
    Column::new(ColumnData::Float(values.into()), nulls)
}

/// Rounds each value to a FLOAT's precision. A FLOAT is held in 64 bits, as a DOUBLE is.
pub fn round_to_float(values: &mut [f64]) {
    for value in values {
        *value = f64::from(*value as f32);
    }
}

/// For each operand, the OR of the [`magnitude`]s of its values.
#[derive(Default)]
struct Magnitudes {
    left: u64,
    right: u64,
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
    fn observe(seen: &mut Magnitudes, a: i64, b: i64, result: i64) -> i64 {
        seen.left |= magnitude(a);
        seen.right |= magnitude(b);
        result
    }
    let (values, seen) = match op {
        Arithmetic::Add => {
            lanes::zip(left, right, rows, |seen, a, b| observe(seen, a, b, a.wrapping_add(b)))
        }
        Arithmetic::Subtract => {
            lanes::zip(left, right, rows, |seen, a, b| observe(seen, a, b, a.wrapping_sub(b)))
        }
        Arithmetic::Multiply => {
            lanes::zip(left, right, rows, |seen, a, b| observe(seen, a, b, a.wrapping_mul(b)))
        }
        _ => return None,
    };
    let left_bits = 64 - seen.left.leading_zeros();
    let right_bits = 64 - seen.right.leading_zeros();
    // The extra bit is the carry of a sum, or is for a product of two negative powers of two.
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
    on_loss: OnLoss,
    tally: &mut LossTally,
) -> Result<Column> {
    let rows = left.len();
    let (Some(left), Some(right), Some((least, greatest))) =
        (lanes::ints(left), lanes::ints(right), result.integer_range())
    else {
        return Err(error!(Internal, "the operands of {} are not integers", op.symbol()));
    };
    if let Some((values, bits)) = without_overflow(op, &left, &right, rows) {
        // The results fit 64 bits, but the type may be narrower. Its greatest value is all ones, so
        // it has `count_ones` bits. If the bound is too coarse, look at the results.
        let all_fit = bits <= greatest.count_ones()
            || values.iter().fold(0, |seen, &value| seen | magnitude(value)) <= greatest as u64;
        if all_fit {
            return Ok(Column::new(ColumnData::Int(values.into()), nulls));
        }
    }

    // The exact way, which remembers the operands of the first row that overflows.
    let mut first_overflow = None;
    let mut overflows = 0;
    let mut divided_by_zero = None;
    let (values, nulls) = each_valid(rows, nulls.as_ref(), |row| {
        let a = left.get(row);
        let b = right.get(row);
        let (value, has_wrapped) = match op {
            Arithmetic::Add => a.overflowing_add(b),
            Arithmetic::Subtract => a.overflowing_sub(b),
            Arithmetic::Multiply => a.overflowing_mul(b),
            Arithmetic::Divide | Arithmetic::IntegerDivide if b == 0 => {
                divided_by_zero.get_or_insert(a);
                return None;
            }
            Arithmetic::Divide | Arithmetic::IntegerDivide => a.overflowing_div(b),
            Arithmetic::Remainder => return (b != 0).then(|| a.wrapping_rem(b)),
        };
        if has_wrapped || !(least..=greatest).contains(&value) {
            first_overflow.get_or_insert((a, b));
            overflows += 1;
        }
        Some(value)
    });
    if let Some(dividend) = divided_by_zero {
        return Err(error!(Data, "division by zero: {dividend} DIV 0"));
    }
    let Some((a, b)) = first_overflow else {
        return Ok(Column::new(ColumnData::Int(values.into()), nulls));
    };
    tally.lose(on_loss, overflows, || {
        let wider = if *result == DataType::BigInt { "DECIMAL(38,0) or DOUBLE" } else { "BIGINT" };
        error!(Data, "integer overflow: {a} {} {b} does not fit {result}", op.symbol())
            .with_hint(format!("cast an operand to {wider}"))
    })?;
    Ok(Column::new(ColumnData::Int(lanes::wrap(&values, result).into()), nulls))
}

/// An operation on decimals: the scales of its operands, and the type of its result.
struct DecimalOperation {
    op: Arithmetic,
    scales: [u8; 2],
    precision: u8,
    scale: u8,
}

impl DecimalOperation {
    /// The results, and the operands of each that overflowed and so is NULL.
    fn apply(
        &self,
        left: &Column,
        right: &Column,
        nulls: Option<NullBuffer>,
    ) -> (Column, Vec<(i128, i128)>) {
        let mut overflows = Vec::new();
        // Two vectorized ways come first. Each declines unless the whole batch fits 64 bits.
        if let Some(quotients) = self.divide_in_64_bits(left, right) {
            return (quotients.with_more_nulls(nulls.as_ref()), overflows);
        }
        if let Some(values) = self.in_64_bits(left, right) {
            return (Column::new(ColumnData::Int(values.into()), nulls), overflows);
        }
        let rows = left.len();
        let left = lanes::wides(left);
        let right = lanes::wides(right);
        let divides = matches!(
            self.op,
            Arithmetic::Divide | Arithmetic::IntegerDivide | Arithmetic::Remainder
        );
        let (values, nulls) = each_valid(rows, nulls.as_ref(), |row| {
            let a = left.get(row);
            let b = right.get(row);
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

    /// The digits that a dividend must gain for the quotient to come out at the result's scale.
    #[inline]
    fn dividend_shift(&self) -> Option<u8> {
        let [dividend_scale, divisor_scale] = self.scales;
        (self.scale + divisor_scale).checked_sub(dividend_scale)
    }

    /// `None` unless the operation is a division whose every operand and result fits 64 bits.
    fn divide_in_64_bits(&self, left: &Column, right: &Column) -> Option<Column> {
        let shift = self.dividend_shift()?;
        if self.op != Arithmetic::Divide || shift > 18 {
            return None;
        }
        let rows = left.len();
        let divisors = lanes::ints(right)?;
        let quotients = divide_rounded(&scale_up(lanes::ints(left)?, shift)?, &divisors, rows)?;
        let nulls = match divisors {
            Lanes::Each(divisors) => Some((!&equal_to(&divisors, 0)).into()),
            Lanes::Same(divisor) => (divisor == 0).then(|| NullBuffer::new_null(rows)),
        };
        self.all_fit(&quotients).then(|| Column::new(ColumnData::Int(quotients.into()), nulls))
    }

    /// Whether the result's precision holds all the values.
    fn all_fit(&self, values: &[i64]) -> bool {
        self.precision > 18
            || values.iter().all(|&value| fits_precision(value.into(), self.precision))
    }

    /// `None` unless the operation is a sum, difference or product that needs no rounding, and
    /// every operand and result fits 64 bits.
    fn in_64_bits(&self, left: &Column, right: &Column) -> Option<Vec<i64>> {
        let rows = left.len();
        let (exact_scale, shifts) = self.exact_scale();
        if exact_scale != self.scale
            || !matches!(self.op, Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply)
        {
            return None;
        }
        let left = scale_up(lanes::ints(left)?, shifts[0])?;
        let right = scale_up(lanes::ints(right)?, shifts[1])?;
        let (values, bits) = without_overflow(self.op, &left, &right, rows)?;
        (fits_precision(1 << bits, self.precision) || self.all_fit(&values)).then_some(values)
    }

    /// One row's result. `None` if the divisor is zero, or a step needs more than 128 bits.
    #[inline]
    fn in_128_bits(&self, a: i128, b: i128) -> Option<i128> {
        let (exact_scale, shifts) = self.exact_scale();
        let aligned =
            || Some((decimal::rescale(a, 0, shifts[0])?, decimal::rescale(b, 0, shifts[1])?));
        let exact = match self.op {
            Arithmetic::Add => aligned().and_then(|(a, b)| a.checked_add(b)),
            Arithmetic::Subtract => aligned().and_then(|(a, b)| a.checked_sub(b)),
            Arithmetic::Multiply => a.checked_mul(b),
            Arithmetic::Remainder => aligned().and_then(|(a, b)| a.checked_rem(b)),
            Arithmetic::IntegerDivide => return aligned().and_then(|(a, b)| a.checked_div(b)),
            Arithmetic::Divide => {
                return decimal::divide_shifted(a, self.dividend_shift()?, b);
            }
        }?;
        if exact_scale > DataType::MAX_PRECISION {
            return None;
        }
        decimal::rescale(exact, exact_scale, self.scale)
    }

    /// Like `in_128_bits`, for the rare row whose intermediate values need more.
    #[cold]
    fn in_256_bits(&self, a: i128, b: i128) -> Option<i128> {
        let (exact_scale, shifts) = self.exact_scale();
        let shifted =
            |value, digits| i256::from_i128(value).checked_mul(long_power_of_ten(digits)?);
        let a = shifted(a, shifts[0])?;
        let b = shifted(b, shifts[1])?;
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
        // The factor is -1 if the signs differ, and otherwise 1.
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

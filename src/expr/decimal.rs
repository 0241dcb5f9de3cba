//! Exact arithmetic on single decimals, each held as its value times 10^scale. Halves round away
//! from zero.

use arrow_buffer::i256;

use crate::sql::Arithmetic;
use crate::types::DataType;
use crate::types::parse::POWERS_OF_TEN;

/// 10^`exponent`, for an exponent up to 38.
#[inline(always)]
pub fn power_of_ten(exponent: u8) -> i128 {
    POWERS_OF_TEN[usize::from(exponent)]
}

/// Whether the value has at most `precision` digits.
#[inline(always)]
pub fn fits_precision(value: i128, precision: u8) -> bool {
    value.unsigned_abs() < power_of_ten(precision) as u128
}

/// The quotient, rounded. The divisor is not zero.
#[inline]
pub fn divide_rounded(dividend: i128, divisor: i128) -> i128 {
    let denominator = divisor.unsigned_abs();
    // Adding half of the divisor turns truncation into rounding.
    let numerator = dividend.unsigned_abs() + denominator / 2;
    // Division is far quicker in 64 bits.
    let magnitude = match (u64::try_from(numerator), u64::try_from(denominator)) {
        (Ok(numerator), Ok(denominator)) => u128::from(numerator / denominator),
        _ => numerator / denominator,
    } as i128;
    if (dividend < 0) != (divisor < 0) { magnitude.wrapping_neg() } else { magnitude }
}

/// The same number at another scale, or `None` if 128 bits cannot hold it.
#[inline]
pub fn rescale(value: i128, from: u8, to: u8) -> Option<i128> {
    if to >= from {
        value.checked_mul(power_of_ten(to - from))
    } else {
        Some(divide_rounded(value, power_of_ten(from - to)))
    }
}

/// `dividend * 10^shift / divisor`, rounded, with no overflow on the way.
/// `None` if the divisor is zero or 128 bits cannot hold the result.
#[inline]
pub fn divide_shifted(dividend: i128, shift: u8, divisor: i128) -> Option<i128> {
    if divisor == 0 {
        return None;
    }
    match POWERS_OF_TEN.get(usize::from(shift)).and_then(|&power| dividend.checked_mul(power)) {
        Some(shifted) => Some(divide_rounded(shifted, divisor)),
        None => divide_long(
            i256::from_i128(dividend).checked_mul(long_power_of_ten(shift)?)?,
            i256::from_i128(divisor),
        ),
    }
}

pub(super) fn long_power_of_ten(exponent: u8) -> Option<i256> {
    i256::from_i128(10).checked_pow(exponent.into())
}

/// The rounded quotient of 256-bit numbers, if 128 bits hold it.
pub(super) fn divide_long(dividend: i256, divisor: i256) -> Option<i128> {
    let numerator = dividend.checked_abs()?;
    let denominator = divisor.checked_abs()?;
    let magnitude =
        numerator.checked_add(denominator >> 1u8)?.checked_div(denominator)?.to_i128()?;
    Some(if dividend.is_negative() != divisor.is_negative() { -magnitude } else { magnitude })
}

/// The nearest double.
#[inline]
pub fn to_double(value: i128, scale: u8) -> f64 {
    // A quotient of two exact doubles is rounded correctly; any other is left to the parser.
    if value.unsigned_abs() < 1 << 53 && scale <= 18 {
        return value as i64 as f64 / power_of_ten(scale) as i64 as f64;
    }
    format!("{value}e-{scale}").parse().unwrap_or(f64::NAN)
}

/// The precision and scale of a decimal type, or of the least decimal type that holds an integer
/// type.
pub fn precision_and_scale(data_type: &DataType) -> Option<(u8, u8)> {
    match *data_type {
        DataType::Decimal { precision, scale } => Some((precision, scale)),
        DataType::TinyInt => Some((3, 0)),
        DataType::SmallInt => Some((5, 0)),
        DataType::Int => Some((10, 0)),
        DataType::BigInt => Some((19, 0)),
        _ => None,
    }
}

/// The type of a result that needs these digits. Past 38 digits the scale is reduced, as in Hive,
/// but not below six.
pub fn result_type(precision: u8, scale: u8) -> DataType {
    if precision <= DataType::MAX_PRECISION {
        return DataType::Decimal { precision, scale };
    }
    let spare_digits = DataType::MAX_PRECISION.saturating_sub(precision - scale);
    DataType::Decimal { precision: DataType::MAX_PRECISION, scale: spare_digits.max(scale.min(6)) }
}

/// The whole digits and the scale that the exact result of an operation on decimals may need.
pub fn digits_needed(op: Arithmetic, operands: [&DataType; 2]) -> (u8, u8) {
    let [(left_precision, left_scale), (right_precision, right_scale)] =
        operands.map(|operand| precision_and_scale(operand).unwrap_or_default());
    let left_whole = left_precision - left_scale;
    let right_whole = right_precision - right_scale;
    let common_scale = left_scale.max(right_scale);
    match op {
        Arithmetic::Add | Arithmetic::Subtract => (left_whole.max(right_whole) + 1, common_scale),
        Arithmetic::Multiply => (left_whole + right_whole + 1, left_scale + right_scale),
        // The smallest divisor, such as 0.01, adds a whole digit for each of its places.
        Arithmetic::Divide => (left_whole + right_scale, (left_scale + right_precision + 1).max(6)),
        Arithmetic::IntegerDivide => ((left_whole + right_scale).max(1), 0),
        Arithmetic::Remainder => (left_whole.min(right_whole), common_scale),
    }
}

/// Whether an operation has a decimal `result` that is too narrow for some operands.
pub fn can_overflow(op: Arithmetic, operands: [&DataType; 2], result: &DataType) -> bool {
    let DataType::Decimal { precision, scale } = *result else { return false };
    let (whole, _) = digits_needed(op, operands);
    // A quotient with fewer places than its dividend may round up to one more whole digit.
    let dividend_scale = precision_and_scale(operands[0]).map_or(0, |(_, scale)| scale);
    let carry = u8::from(op == Arithmetic::Divide && scale < dividend_scale);
    whole + carry > precision - scale
}

/// For an integer or a decimal type, the decimal with as many whole digits, and all the others
/// after the point.
pub fn with_most_places(data_type: &DataType) -> Option<DataType> {
    let (digits, scale) = precision_and_scale(data_type)?;
    let precision = DataType::MAX_PRECISION;
    Some(DataType::Decimal { precision, scale: precision - (digits - scale) })
}

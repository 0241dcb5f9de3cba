//! Stand-ins for `Math`, `Integer`, `Long` and `Double`.

use super::method::JavaType::{Boolean, Byte, Double, Float, Int, Long, Object, Short, Text};
use super::method::{Arguments, Method, method, returning, returning_text};
use crate::expr::java::time_text::trimmed;
use crate::expr::kernels::cast::text_to_float;
use crate::expr::scalar::encoding::write_in_base;
use crate::types::{FloatWidth, Scalar, compare_floats};

#[rustfmt::skip]
pub const MATH: &[Method] = &[
    method(&["abs"], &[Int], Int, |it| as_int(it.int(0)?.abs())),
    method(&["abs"], &[Long], Long, |it| returning(it.int(0)?.wrapping_abs())),
    method(&["abs"], &[Float], Float, |it| of_double(it, f64::abs)),
    method(&["abs"], &[Double], Double, |it| of_double(it, f64::abs)),
    method(&["max"], &[Int, Int], Int, |it| returning(it.int(0)?.max(it.int(1)?))),
    method(&["max"], &[Long, Long], Long, |it| returning(it.int(0)?.max(it.int(1)?))),
    method(&["max"], &[Double, Double], Double, |it| of_doubles(it, greater)),
    method(&["min"], &[Int, Int], Int, |it| returning(it.int(0)?.min(it.int(1)?))),
    method(&["min"], &[Long, Long], Long, |it| returning(it.int(0)?.min(it.int(1)?))),
    method(&["min"], &[Double, Double], Double, |it| of_doubles(it, |a, b| -greater(-a, -b))),
    method(&["floorDiv"], &[Int, Int], Int, |it| as_int(floor_division(it)?.0)),
    method(&["floorDiv"], &[Long, Int], Long, |it| returning(floor_division(it)?.0)),
    method(&["floorDiv"], &[Long, Long], Long, |it| returning(floor_division(it)?.0)),
    method(&["floorMod"], &[Int, Int], Int, |it| returning(floor_division(it)?.1)),
    method(&["floorMod"], &[Long, Int], Int, |it| returning(floor_division(it)?.1)),
    method(&["floorMod"], &[Long, Long], Long, |it| returning(floor_division(it)?.1)),
    method(&["round"], &[Double], Long, |it| returning(round_half_up(it.float(0)?) as i64)),
    method(&["round"], &[Float], Int, |it| as_int((round_half_up(it.float(0)?) as i32).into())),
    method(&["signum"], &[Double], Double, |it| of_double(it, signum)),
    method(&["signum"], &[Float], Float, |it| of_double(it, signum)),
    method(&["floor"], &[Double], Double, |it| of_double(it, f64::floor)),
    method(&["ceil"], &[Double], Double, |it| of_double(it, f64::ceil)),
    method(&["rint"], &[Double], Double, |it| of_double(it, f64::round_ties_even)),
    method(&["sqrt"], &[Double], Double, |it| of_double(it, f64::sqrt)),
    method(&["cbrt"], &[Double], Double, |it| of_double(it, f64::cbrt)),
    method(&["exp"], &[Double], Double, |it| of_double(it, f64::exp)),
    method(&["expm1"], &[Double], Double, |it| of_double(it, f64::exp_m1)),
    method(&["log"], &[Double], Double, |it| of_double(it, f64::ln)),
    method(&["log10"], &[Double], Double, |it| of_double(it, f64::log10)),
    method(&["log1p"], &[Double], Double, |it| of_double(it, f64::ln_1p)),
    method(&["sin"], &[Double], Double, |it| of_double(it, f64::sin)),
    method(&["cos"], &[Double], Double, |it| of_double(it, f64::cos)),
    method(&["tan"], &[Double], Double, |it| of_double(it, f64::tan)),
    method(&["asin"], &[Double], Double, |it| of_double(it, f64::asin)),
    method(&["acos"], &[Double], Double, |it| of_double(it, f64::acos)),
    method(&["atan"], &[Double], Double, |it| of_double(it, f64::atan)),
    method(&["sinh"], &[Double], Double, |it| of_double(it, f64::sinh)),
    method(&["cosh"], &[Double], Double, |it| of_double(it, f64::cosh)),
    method(&["tanh"], &[Double], Double, |it| of_double(it, f64::tanh)),
    method(&["toDegrees"], &[Double], Double, |it| of_double(it, f64::to_degrees)),
    method(&["toRadians"], &[Double], Double, |it| of_double(it, f64::to_radians)),
    method(&["pow"], &[Double, Double], Double, |it| of_doubles(it, power)),
    method(&["atan2"], &[Double, Double], Double, |it| of_doubles(it, f64::atan2)),
    method(&["hypot"], &[Double, Double], Double, |it| of_doubles(it, f64::hypot)),
    method(&["random"], &[], Double, |_| returning(fastrand::f64())),
];

#[rustfmt::skip]
pub const INTEGER: &[Method] = &[
    method(&["parseInt", "valueOf"], &[Text], Int, |it| fitting_int(parse(it, 10)?)),
    method(&["parseInt", "valueOf"], &[Text, Int], Int, |it| fitting_int(parse(it, it.int(1)?)?)),
    method(&["valueOf", "toString"], &[Int], Int, |it| returning(it.int(0)?)),
    method(&["toString"], &[Int, Int], Text, in_radix),
    method(&["toHexString"], &[Int], Text, |it| returning_text(format!("{:x}", it.int(0)? as i32))),
    method(&["toOctalString"], &[Int], Text, |it| returning_text(format!("{:o}", it.int(0)? as i32))),
    method(&["toBinaryString"], &[Int], Text, |it| returning_text(format!("{:b}", it.int(0)? as i32))),
    method(&["bitCount"], &[Int], Int, |it| as_int((it.int(0)? as i32).count_ones().into())),
    method(&["signum"], &[Int], Int, |it| returning(it.int(0)?.signum())),
    method(&["compare"], &[Int, Int], Int, |it| returning(it.int(0)?.cmp(&it.int(1)?) as i64)),
];

#[rustfmt::skip]
pub const LONG: &[Method] = &[
    method(&["parseLong", "valueOf"], &[Text], Long, |it| returning(parse(it, 10)?)),
    method(&["parseLong", "valueOf"], &[Text, Int], Long, |it| returning(parse(it, it.int(1)?)?)),
    method(&["valueOf", "toString"], &[Long], Long, |it| returning(it.int(0)?)),
    method(&["toString"], &[Long, Int], Text, in_radix),
    method(&["toUnsignedString"], &[Long], Text, |it| returning_text((it.int(0)? as u64).to_string())),
    method(&["toHexString"], &[Long], Text, |it| returning_text(format!("{:x}", it.int(0)?))),
    method(&["toOctalString"], &[Long], Text, |it| returning_text(format!("{:o}", it.int(0)?))),
    method(&["toBinaryString"], &[Long], Text, |it| returning_text(format!("{:b}", it.int(0)?))),
    method(&["bitCount"], &[Long], Int, |it| as_int(it.int(0)?.count_ones().into())),
    method(&["signum"], &[Long], Int, |it| returning(it.int(0)?.signum())),
    method(&["compare"], &[Long, Long], Int, |it| returning(it.int(0)?.cmp(&it.int(1)?) as i64)),
];

#[rustfmt::skip]
pub const DOUBLE: &[Method] = &[
    method(&["parseDouble", "valueOf"], &[Text], Double, |it| {
        returning(text_to_float(trimmed(it.text(0)?).as_bytes(), FloatWidth::Double)?)
    }),
    method(&["valueOf", "toString"], &[Double], Double, |it| returning(it.float(0)?)),
    method(&["isNaN"], &[Double], Boolean, |it| returning(it.float(0)?.is_nan())),
    method(&["isInfinite"], &[Double], Boolean, |it| returning(it.float(0)?.is_infinite())),
    method(&["isFinite"], &[Double], Boolean, |it| returning(it.float(0)?.is_finite())),
    method(&["doubleToLongBits"], &[Double], Long, |it| returning(it.float(0)?.to_bits() as i64)),
    method(&["longBitsToDouble"], &[Long], Double, |it| returning(f64::from_bits(it.int(0)? as u64))),
    method(&["compare"], &[Double, Double], Int, |it| returning(compare_floats(it.float(0)?, it.float(1)?) as i64)),
];

/// The methods of a boxed integer or floating-point number.
#[rustfmt::skip]
pub const NUMBER_OBJECT: &[Method] = &[
    method(&["byteValue"], &[Object], Byte, |it| returning(i64::from(int_value(it)? as i8))),
    method(&["shortValue"], &[Object], Short, |it| returning(i64::from(int_value(it)? as i16))),
    method(&["intValue"], &[Object], Int, |it| as_int(int_value(it)?.into())),
    method(&["longValue"], &[Object], Long, |it| match it.row.scalar(0) {
        Scalar::Float(value) => returning(value as i64),
        integer => Some(integer),
    }),
    method(&["floatValue"], &[Object], Float, |it| returning(f64::from(double_value(it)? as f32))),
    method(&["doubleValue"], &[Object], Double, |it| returning(double_value(it)?)),
];

/// Wraps to 32 bits.
fn as_int(value: i64) -> Option<Scalar> {
    returning(i64::from(value as i32))
}

fn fitting_int(value: i64) -> Option<Scalar> {
    as_int(i32::try_from(value).ok()?.into())
}

fn int_value(arguments: Arguments) -> Option<i32> {
    match arguments.row.scalar(0) {
        Scalar::Float(value) => Some(value as i32),
        integer => Some(integer.as_int()? as i32),
    }
}

fn double_value(arguments: Arguments) -> Option<f64> {
    let number = arguments.row.scalar(0);
    number.as_float().or_else(|| Some(number.as_int()? as f64))
}

fn of_double(arguments: Arguments, compute: fn(f64) -> f64) -> Option<Scalar> {
    returning(compute(arguments.float(0)?))
}

fn of_doubles(arguments: Arguments, compute: fn(f64, f64) -> f64) -> Option<Scalar> {
    returning(compute(arguments.float(0)?, arguments.float(1)?))
}

/// Unlike `f64::max`, this passes a NaN on.
fn greater(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::max_by(a, b, f64::total_cmp) }
}

fn signum(value: f64) -> f64 {
    if value == 0.0 { value } else { value.signum() }
}

/// Halves go toward positive infinity.
fn round_half_up(value: f64) -> f64 {
    if value - value.floor() >= 0.5 { value.ceil() } else { value.floor() }
}

/// `Math.pow`. Unlike C's, it gives NaN for 1 to a power that is not finite.
pub fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
}

/// The quotient rounded down, and the remainder that goes with it.
fn floor_division(arguments: Arguments) -> Option<(i64, i64)> {
    let dividend = arguments.int(0)?;
    let divisor = arguments.int(1).filter(|divisor| *divisor != 0)?;
    let quotient = dividend.wrapping_div(divisor);
    let remainder = dividend.wrapping_rem(divisor);
    let was_rounded_up = remainder != 0 && (remainder < 0) != (divisor < 0);
    Some(if was_rounded_up { (quotient - 1, remainder + divisor) } else { (quotient, remainder) })
}

fn parse(arguments: Arguments, radix: i64) -> Option<i64> {
    let radix = u32::try_from(radix).ok().filter(|radix| (2..=36).contains(radix))?;
    i64::from_str_radix(arguments.text(0)?, radix).ok()
}

/// A radix that is out of range counts as 10.
fn in_radix(arguments: Arguments) -> Option<Scalar> {
    let value = arguments.int(0)?;
    let radix = Some(arguments.int(1)?).filter(|radix| (2..=36).contains(radix)).unwrap_or(10);
    let mut text = if value < 0 { vec![b'-'] } else { Vec::new() };
    write_in_base(&mut text, value.unsigned_abs(), radix as u64);
    returning_text(text.to_ascii_lowercase())
}

//! Values as Hive reads them from the text of a table: in one spelling for each type.

use super::Misfit;
use super::numbers::{is_underflow, special};
use crate::files::limits::unbounded;
use crate::types::parse::{fit_string, parse_double, parse_scalar};
use crate::types::{DataType, Scalar};

/// Hive's value, and what is wrong with it if it is not the one that the text spells.
/// Rounding to a DECIMAL's scale, or to the width of a floating-point type, is not wrong.
pub fn read(text: &[u8], data_type: &DataType) -> (Scalar, Option<Misfit>) {
    match data_type {
        _ if data_type.is_string() => {
            let fitted = fit_string(text, data_type);
            let is_cut = fitted.len() < fit_string(text, &unbounded(data_type)).len();
            (Scalar::text(fitted), is_cut.then_some(Misfit::Inexact))
        }
        _ if data_type.is_integer() => integer(text, data_type),
        _ if data_type.is_numeric() => fractional(text.trim_ascii(), data_type),
        _ => parse_scalar(text, data_type)
            .map_or((Scalar::Null, Some(Misfit::Malformed)), |value| (value, None)),
    }
}

/// Hive drops a fraction.
fn integer(text: &[u8], data_type: &DataType) -> (Scalar, Option<Misfit>) {
    let mut parts = text.splitn(2, |&byte| byte == b'.');
    let whole = parts.next().unwrap_or_default();
    let fraction = parts.next().unwrap_or_default();
    let digits = whole.strip_prefix(b"-").or(whole.strip_prefix(b"+")).unwrap_or(whole);
    if digits.is_empty() || !digits.iter().chain(fraction).all(u8::is_ascii_digit) {
        return (Scalar::Null, Some(Misfit::Malformed));
    }
    match parse_scalar(whole, data_type) {
        Some(value) => {
            (value, fraction.iter().any(|&digit| digit != b'0').then_some(Misfit::Inexact))
        }
        None => (Scalar::Null, Some(Misfit::OutOfRange)),
    }
}

fn fractional(text: &[u8], data_type: &DataType) -> (Scalar, Option<Misfit>) {
    let is_spelt_in_digits = special(text).is_none();
    let Some(value) = parse_scalar(text, data_type) else {
        let is_number = is_spelt_in_digits && parse_double(text).is_some();
        return (
            Scalar::Null,
            Some(if is_number { Misfit::OutOfRange } else { Misfit::Malformed }),
        );
    };
    let is_out_of_range = match value {
        Scalar::Float(float) => {
            is_spelt_in_digits && (!float.is_finite() || is_underflow(float, text))
        }
        _ => false,
    };
    (value, is_out_of_range.then_some(Misfit::Inexact))
}

//! Locates a number that is written as text among the decimals of one scale, with no rounding on
//! the way.

use crate::expr::decimal::power_of_ten;
use crate::types::DataType;
use crate::types::parse::parse_int;

/// Where a number lies, in units of the scale's last digit. At scale 1, `-1.25` is between -13 and
/// -12.
///
/// A number with too many digits for any decimal lies at 10^38 or at -10^38, and is not exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberPosition {
    pub floor: i128,
    /// Whether the number is `floor` itself.
    pub is_exact: bool,
}

impl NumberPosition {
    pub fn ceiling(self) -> i128 {
        self.floor + i128::from(!self.is_exact)
    }

    pub fn toward_zero(self) -> i128 {
        if self.floor < 0 { self.ceiling() } else { self.floor }
    }
}

/// `None` if the text is no number. It may have spaces around it, a sign, a fraction and an
/// exponent.
#[inline]
pub fn place(text: &[u8], scale: u8) -> Option<NumberPosition> {
    if scale == 0
        && let Some(whole) = parse_int(text)
    {
        return Some(NumberPosition { floor: whole.into(), is_exact: true });
    }
    let (is_negative, unsigned) = match text.trim_ascii() {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        rest => (false, rest),
    };
    let magnitude = match unsigned {
        b"Infinity" => out_of_range(),
        // NaN sorts above every number.
        b"NaN" if !is_negative => out_of_range(),
        _ => magnitude(unsigned, scale)?,
    };
    Some(if is_negative {
        NumberPosition { floor: -magnitude.ceiling(), ..magnitude }
    } else {
        magnitude
    })
}

fn out_of_range() -> NumberPosition {
    NumberPosition { floor: power_of_ten(DataType::MAX_PRECISION), is_exact: false }
}

fn magnitude(text: &[u8], scale: u8) -> Option<NumberPosition> {
    let (mantissa, exponent) = match text.iter().position(|byte| byte.eq_ignore_ascii_case(&b'e')) {
        Some(at) => (&text[..at], parse_int(&text[at + 1..])?),
        None => (text, 0),
    };
    let (whole, fraction) = match memchr::memchr(b'.', mantissa) {
        Some(at) => (&mantissa[..at], &mantissa[at + 1..]),
        None => (mantissa, &[][..]),
    };
    let digits = || whole.iter().chain(fraction);
    if digits().next().is_none() || !digits().all(u8::is_ascii_digit) {
        return None;
    }

    // The first `digits_in_scale` digits are at or above the scale's last digit. Any later one but
    // 0 makes the number inexact.
    let digits_in_scale = exponent.saturating_add(whole.len() as i64 + i64::from(scale));
    let mut position = NumberPosition { floor: 0, is_exact: true };
    let mut digit_count = 0;
    for byte in digits() {
        let digit = i128::from(byte - b'0');
        if digit_count < digits_in_scale {
            position.floor = position.floor.saturating_mul(10).saturating_add(digit);
        } else if digit != 0 {
            position.is_exact = false;
        }
        digit_count += 1;
    }

    // The exponent or the scale may call for more digits than were written.
    let zeros =
        digits_in_scale.saturating_sub(digit_count).clamp(0, DataType::MAX_PRECISION.into());
    position.floor = position.floor.saturating_mul(power_of_ten(zeros as u8));
    Some(if position.floor < out_of_range().floor { position } else { out_of_range() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_placed_without_rounding() {
        let cases = [
            ("9007199254740993", 0, 9007199254740993, true),
            (" +12 ", 0, 12, true),
            ("-1.25", 1, -13, false),
            ("-1.20", 1, -12, true),
            ("1e2", 1, 1000, true),
            ("125e-2", 1, 12, false),
            (".5", 0, 0, false),
            ("1e-999", 2, 0, false),
            ("0e999", 2, 0, true),
            ("1e38", 0, power_of_ten(38), false),
            ("-Infinity", 0, -power_of_ten(38) - 1, false),
        ];
        for (text, scale, floor, is_exact) in cases {
            assert_eq!(
                place(text.as_bytes(), scale),
                Some(NumberPosition { floor, is_exact }),
                "{text}"
            );
        }
        for text in ["", " ", ".", "-", "e5", "1e", "1.2.3", "1 2", "12d", "0x10", "1,000"] {
            assert_eq!(place(text.as_bytes(), 0), None, "{text}");
        }
    }
}

//! The decimal digits of a number, rounded to some length.

use crate::expr::decimal::precision_and_scale;
use crate::expr::scalar::rounding::{RoundingMode, shortest_digits};
use crate::types::{DataType, FloatWidth, Scalar};

/// Java shows no more digits of a fraction than this.
pub const MAX_FRACTION: usize = 340;

/// A finite number without its sign: `digits` / 10^`scale`.
#[derive(Clone, Copy)]
pub struct Magnitude {
    pub digits: i128,
    pub scale: i64,
}

impl Magnitude {
    /// Also says whether the number is negative.
    pub fn of(value: &Scalar, data_type: &DataType) -> Option<(bool, Self)> {
        let (is_negative, (digits, scale)) = match *value {
            Scalar::Float(value) => {
                (value.is_sign_negative(), shortest_digits(value, FloatWidth::Double)?)
            }
            _ => (value.as_int()? < 0, (value.as_int()?, precision_and_scale(data_type)?.1.into())),
        };
        Some((is_negative, Self { digits: digits.abs(), scale }))
    }

    /// The digits before the point, without leading zeros, and exactly `fraction` digits after it.
    pub fn fixed(self, fraction: usize, mode: RoundingMode) -> (String, String) {
        // Bring the number to a scale of `fraction`, by rounding or by appending zeros.
        let excess = self.scale - fraction as i64;
        let rounded = if excess > 0 { mode.drop_digits(self.digits, excess) } else { self.digits };
        let digits = rounded.to_string() + &"0".repeat((-excess).max(0) as usize);
        // A small number needs zeros after the point.
        let mut whole = format!("{digits:0>fraction$}");
        let fraction = whole.split_off(whole.len() - fraction);
        (whole.trim_start_matches('0').into(), fraction)
    }

    /// The power of ten of the first digit, once the number is rounded to some significant digits.
    pub fn exponent(self, significant: usize) -> i64 {
        let Some(after_first) = self.digits.checked_ilog10().map(i64::from) else { return 0 };
        let excess = (after_first + 1 - significant as i64).max(0);
        i64::from(RoundingMode::HalfUp.drop_digits(self.digits, excess).max(1).ilog10()) + excess
            - self.scale
    }
}

/// The digits, with a comma before every `size` of them from the right.
pub fn grouped(whole: &str, size: usize) -> String {
    let groups = whole.as_bytes().rchunks(size).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

//! Floating-point numbers, stored as integers: as decimals where every value is exactly one,
//! otherwise as bits.
//!
//! ```text
//! 1.5  2.25  0.1   ->   scale 2, integers 150 225 10
//! ```

use super::bytes::{ChunkInput, malformed};
use super::integers::Integers;
use crate::base::error::Result;
use crate::storage::columnar::rows::SelectedRows;
use crate::types::FloatWidth;
use crate::types::simd::simd;

/// These powers of ten, and the integers up to [`MAX_DIGITS`], are exact doubles, so a quotient is
/// rounded once.
const MAX_SCALE: u8 = 18;
const MAX_DIGITS: f64 = (1u64 << 51) as f64;

/// Stands in place of a scale.
const AS_BITS: u8 = 255;

pub struct Floats {
    /// Whether the values have 32 bits.
    single: bool,
    /// What the integers are divided by, if they are decimals.
    divisor: Option<f64>,
    pub integers: Integers,
}

impl Floats {
    pub fn write(out: &mut Vec<u8>, values: &[f64], width: FloatWidth) {
        let single = width == FloatWidth::Single;
        let (scale, integers) = as_decimals(values, single).unwrap_or_else(|| {
            let bits = |&value: &f64| {
                if single { (value as f32).to_bits().into() } else { value.to_bits() as i64 }
            };
            (AS_BITS, values.iter().map(bits).collect())
        });
        out.push(scale);
        Integers::write(out, &integers);
    }

    pub fn read(input: &mut ChunkInput, rows: usize, width: FloatWidth) -> Result<Self> {
        let single = width == FloatWidth::Single;
        let divisor = match input.byte()? {
            AS_BITS => None,
            scale @ ..=MAX_SCALE => Some(power_of_ten(scale)),
            _ => return Err(malformed("a scale is out of range")),
        };
        Ok(Self { single, divisor, integers: Integers::read(input, rows)? })
    }

    /// For decimals, the value of each code, which never falls as the code rises.
    pub fn by_code(&self) -> Option<impl Fn(u64) -> f64> {
        self.divisor.map(|divisor| {
            move |code| from_decimal(self.integers.value_of(code), divisor, self.single)
        })
    }

    pub fn values(&self, rows: SelectedRows) -> Vec<f64> {
        let integers = self.integers.values(rows).into_iter();
        let single = self.single;
        match self.divisor {
            Some(divisor) => {
                simd!(integers.map(|digits| from_decimal(digits, divisor, single)).collect())
            }
            None if single => {
                simd!(integers.map(|bits| f32::from_bits(bits as u32).into()).collect())
            }
            None => integers.map(|bits| f64::from_bits(bits as u64)).collect(),
        }
    }
}

fn power_of_ten(scale: u8) -> f64 {
    10u64.pow(scale.into()) as f64
}

#[inline(always)]
fn from_decimal(digits: i64, divisor: f64, single: bool) -> f64 {
    let value = digits as f64 / divisor;
    if single { (value as f32).into() } else { value }
}

/// The value's digits, and whether they give back its very bits.
#[inline(always)]
fn to_decimal(value: f64, divisor: f64, single: bool) -> (i64, bool) {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f64 = 3.0 * MAX_DIGITS;
    let scaled = value * divisor;
    let digits = (scaled + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64;
    let limit = if single { f64::from(1 << 30) } else { MAX_DIGITS };
    (
        digits,
        (scaled.abs() < limit)
            & (from_decimal(digits, divisor, single).to_bits() == value.to_bits()),
    )
}

/// The least scale at which every value is a decimal, and the digits.
fn as_decimals(values: &[f64], single: bool) -> Option<(u8, Vec<i64>)> {
    (0..=MAX_SCALE).find_map(|scale| {
        let divisor = power_of_ten(scale);
        let mut digits = Vec::new();
        // Test a block at a time: the test vectorizes, and a wrong scale is given up early.
        for block in values.chunks(256) {
            if !simd!(
                block.iter().fold(true, |all, &value| all & to_decimal(value, divisor, single).1)
            ) {
                return None;
            }
        }
        simd!(digits.extend(values.iter().map(|&value| to_decimal(value, divisor, single).0)));
        Some((scale, digits))
    })
}

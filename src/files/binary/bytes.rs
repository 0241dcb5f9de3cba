//! Values that files store as a string of bytes.

use crate::types::format::{LetterCase, write_hex};

/// Two's complement. What 128 bits cannot hold becomes a value that no DECIMAL accepts.
pub fn big_endian(bytes: &[u8]) -> i128 {
    let sign = if bytes.first().is_some_and(|&first| first >= 0x80) { -1 } else { 0 };
    let (high, low) = bytes.split_at(bytes.len().saturating_sub(16));
    let value = low.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte));
    if high.iter().all(|&byte| byte == sign as u8) && value >> 127 == sign {
        value
    } else {
        i128::MAX
    }
}

/// The fewest bytes that hold every decimal of `precision` digits, with its sign.
pub fn decimal_width(precision: u8) -> usize {
    let bits = 10u128.pow(precision.into()).ilog2() + 2;
    bits.div_ceil(8) as usize
}

/// Sixteen bytes as text, in the usual five groups.
pub fn write_uuid(out: &mut Vec<u8>, bytes: &[u8]) {
    for (index, byte) in bytes.chunks(1).enumerate() {
        if matches!(index, 4 | 6 | 8 | 10) {
            out.push(b'-');
        }
        write_hex(out, byte, LetterCase::Lower);
    }
}

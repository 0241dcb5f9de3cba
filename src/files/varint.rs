//! The variable-length integers of Parquet and ORC.

use super::guard::damaged;
use crate::error::Result;

/// Takes the next `len` bytes.
pub fn take<'a>(bytes: &mut &'a [u8], len: u64) -> Result<&'a [u8]> {
    let taken = usize::try_from(len).ok().and_then(|len| bytes.split_off(..len));
    taken.ok_or_else(|| damaged("a part of it ends early"))
}

pub fn byte(bytes: &mut &[u8]) -> Result<u8> {
    Ok(take(bytes, 1)?[0])
}

/// Seven bits to a byte, lowest first.
pub fn unsigned(bytes: &mut &[u8]) -> Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = byte(bytes)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(damaged("a number is too long"))
}

/// With the sign in the lowest bit.
pub fn signed(bytes: &mut &[u8]) -> Result<i64> {
    unsigned(bytes).map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}

//! The variable-length integers of Parquet and ORC.

use integer_encoding::VarInt;

use super::guard::damaged;
use crate::base::error::Result;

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
    varint(bytes)
}

/// With the sign in the lowest bit.
pub fn signed(bytes: &mut &[u8]) -> Result<i64> {
    varint(bytes)
}

fn varint<T: VarInt>(bytes: &mut &[u8]) -> Result<T> {
    let Some((number, length)) = T::decode_var(bytes) else {
        let is_cut_short = bytes.len() < u64::MAX.required_space();
        return Err(damaged(if is_cut_short {
            "a part of it ends early"
        } else {
            "a number is too long"
        }));
    };
    *bytes = &bytes[length..];
    Ok(number)
}

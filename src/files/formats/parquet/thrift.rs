//! Walks through Thrift's compact protocol, in which Parquet's metadata is written.

use crate::base::error::Result;
use crate::files::binary::guard::damaged;
use crate::files::binary::varint::{byte, signed, take, unsigned};
use crate::files::limits::MAX_DEPTH;

/// The types of Thrift's compact protocol.
pub mod wire {
    pub const BOOLEANS: std::ops::RangeInclusive<u8> = 1..=2;
    pub const BYTE: u8 = 3;
    pub const I16: u8 = 4;
    pub const I32: u8 = 5;
    pub const I64: u8 = 6;
    pub const DOUBLE: u8 = 7;
    pub const BINARY: u8 = 8;
    pub const LIST: u8 = 9;
    pub const STRUCT: u8 = 12;
}

/// Reads a struct. `visit` is given each field's number and type, and must consume its value.
pub fn fields(
    bytes: &mut &[u8],
    mut visit: impl FnMut(&mut &[u8], i16, u8) -> Result<()>,
) -> Result<()> {
    let mut field = 0i16;
    loop {
        // The low half is the type, or 0 at the struct's end. The high half is the step from the
        // last field's number, or 0 if the number follows.
        let header = byte(bytes)?;
        if header & 15 == 0 {
            return Ok(());
        }
        field = if header >> 4 == 0 {
            signed(bytes)? as i16
        } else {
            field.wrapping_add((header >> 4).into())
        };
        visit(bytes, field, header & 15)?;
    }
}

/// A list's length, and the type of its items.
pub fn list(bytes: &mut &[u8]) -> Result<(u64, u8)> {
    let header = byte(bytes)?;
    // A boolean field has its value in its type, but in a list it takes a byte. A length above 14
    // follows the header.
    let kind = if wire::BOOLEANS.contains(&(header & 15)) { wire::BYTE } else { header & 15 };
    Ok((if header >> 4 == 15 { unsigned(bytes)? } else { (header >> 4).into() }, kind))
}

/// Passes over one value of the type `kind`.
pub fn skip(bytes: &mut &[u8], kind: u8, depth: usize) -> Result<()> {
    match kind {
        _ if depth > MAX_DEPTH => Err(damaged("its footer is nested too deeply")),
        _ if wire::BOOLEANS.contains(&kind) => Ok(()),
        wire::BYTE => byte(bytes).map(drop),
        wire::I16 | wire::I32 | wire::I64 => unsigned(bytes).map(drop),
        wire::DOUBLE => take(bytes, 8).map(drop),
        wire::BINARY => unsigned(bytes).and_then(|len| take(bytes, len)).map(drop),
        wire::LIST => {
            let (len, kind) = list(bytes)?;
            for _ in 0..len {
                skip(bytes, kind, depth + 1)?;
            }
            Ok(())
        }
        wire::STRUCT => fields(bytes, |bytes, _, kind| skip(bytes, kind, depth + 1)),
        _ => Err(damaged("its footer has a field of an unknown type")),
    }
}

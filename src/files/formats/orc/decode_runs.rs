//! Decodes ORC's run-length encodings: of bytes, of booleans, and of integers in both versions.
//!
//! In version 2, the top two bits of a run's first byte give its kind:
//!
//! ```text
//! 0  short repeat   one value, 3 to 10 times
//! 1  direct         bit-packed values
//! 2  patched base   a base, bit-packed offsets from it, and patches with the high bits of outliers
//! 3  delta          a first value, a first step, and the bit-packed sizes of the later steps
//! ```

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::streams::StreamReader;
use crate::base::error::Result;
use crate::files::binary::guard::damaged;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunEncoding {
    /// Each value is a signed byte.
    Bytes,
    V1(Sign),
    V2(Sign),
}

/// A signed integer has its sign in its lowest bit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    fn decode(self, stored: u64) -> i64 {
        match self {
            Self::Signed => (stored >> 1) as i64 ^ -((stored & 1) as i64),
            Self::Unsigned => stored as i64,
        }
    }
}

pub struct IntegerReader {
    stream: StreamReader,
    encoding: RunEncoding,
    /// The rest of the last run, which has been decoded but not asked for.
    pending: Vec<i64>,
}

impl IntegerReader {
    pub fn new(stream: StreamReader, encoding: RunEncoding) -> Self {
        Self { stream, encoding, pending: Vec::new() }
    }

    pub fn read(&mut self, count: usize) -> Result<Vec<i64>> {
        let mut values = std::mem::take(&mut self.pending);
        while values.len() < count {
            match self.encoding {
                RunEncoding::Bytes => byte_run(&mut self.stream, &mut values)?,
                RunEncoding::V1(sign) => v1_run(&mut self.stream, sign, &mut values)?,
                RunEncoding::V2(sign) => v2_run(&mut self.stream, sign, &mut values)?,
            }
        }
        self.pending = values.split_off(count);
        Ok(values)
    }
}

/// Booleans are packed into bytes, highest bit first, and the bytes are run-length encoded.
pub struct BooleanReader {
    bytes: IntegerReader,
    /// The last byte that was read, and how many of its low bits have not been asked for.
    last_byte: i64,
    spare_bits: usize,
}

impl BooleanReader {
    pub fn new(stream: StreamReader) -> Self {
        Self { bytes: IntegerReader::new(stream, RunEncoding::Bytes), last_byte: 0, spare_bits: 0 }
    }

    pub fn read(&mut self, count: usize) -> Result<BooleanBuffer> {
        let more_bytes = count.saturating_sub(self.spare_bits).div_ceil(8);
        let mut bytes = self.bytes.read(more_bytes)?.into_iter();
        let mut bits = BooleanBufferBuilder::new(count);
        for _ in 0..count {
            if self.spare_bits == 0 {
                self.last_byte = bytes.next().unwrap_or(0);
                self.spare_bits = 8;
            }
            self.spare_bits -= 1;
            bits.append(self.last_byte >> self.spare_bits & 1 == 1);
        }
        Ok(bits.finish())
    }
}

fn byte_run(stream: &mut StreamReader, out: &mut Vec<i64>) -> Result<()> {
    match stream.byte()? as i8 {
        // One byte, at least three times.
        count @ 0.. => {
            let value = i64::from(stream.byte()? as i8);
            out.extend(std::iter::repeat_n(value, count as usize + 3));
        }
        // Minus the number of bytes that follow.
        literals => {
            for _ in literals..0 {
                out.push((stream.byte()? as i8).into());
            }
        }
    }
    Ok(())
}

fn v1_run(stream: &mut StreamReader, sign: Sign, out: &mut Vec<i64>) -> Result<()> {
    match stream.byte()? as i8 {
        // At least three values, at equal steps.
        count @ 0.. => {
            let step = i64::from(stream.byte()? as i8);
            let first = sign.decode(stream.varint()? as u64);
            out.extend((0..i64::from(count) + 3).map(|place| first.wrapping_add(place * step)));
        }
        // Minus the number of varints that follow.
        literals => {
            for _ in literals..0 {
                out.push(sign.decode(stream.varint()? as u64));
            }
        }
    }
    Ok(())
}

fn v2_run(stream: &mut StreamReader, sign: Sign, out: &mut Vec<i64>) -> Result<()> {
    const SHORT_REPEAT: u8 = 0;
    const DIRECT: u8 = 1;
    const PATCHED_BASE: u8 = 2;
    let header = stream.byte()?;
    let kind = header >> 6;
    if kind == SHORT_REPEAT {
        let value_bytes = u32::from(header >> 3) + 1;
        let value = sign.decode(packed(stream, 1, 8 * value_bytes)?[0]);
        out.extend(std::iter::repeat_n(value, usize::from(header & 7) + 3));
        return Ok(());
    }
    // The other kinds go on with five bits for the width, and nine for the count less one.
    let width_code = header >> 1 & 31;
    let count = (usize::from(header & 1) << 8 | usize::from(stream.byte()?)) + 1;
    match kind {
        DIRECT => {
            let values = packed(stream, count, width(width_code))?;
            out.extend(values.into_iter().map(|value| sign.decode(value)));
            Ok(())
        }
        PATCHED_BASE => patched_base(stream, count, width(width_code), out),
        _ => delta(stream, count, width_code, sign, out),
    }
}

fn patched_base(
    stream: &mut StreamReader,
    count: usize,
    value_width: u32,
    out: &mut Vec<i64>,
) -> Result<()> {
    let third = stream.byte()?;
    let base_width = 8 * (u32::from(third >> 5) + 1);
    let patch_width = width(third & 31);
    let fourth = stream.byte()?;
    let gap_width = u32::from(fourth >> 5) + 1;
    let patch_count = usize::from(fourth & 31);

    // The base's top bit is its sign.
    let base = packed(stream, 1, base_width)?[0];
    let sign_bit = 1 << (base_width - 1);
    let base = if base < sign_bit { base as i64 } else { -((base - sign_bit) as i64) };
    let mut offsets = packed(stream, count, value_width)?;

    // An entry is the gap since the last patch, and then the patch, in the next width that exists.
    let entry_width = (0..32).map(width).find(|&width| width >= patch_width + gap_width);
    let entry_width = entry_width.ok_or_else(|| damaged("a patch is too wide"))?;
    let mut position = 0usize;
    for entry in packed(stream, patch_count, entry_width)? {
        position = position.saturating_add((entry >> patch_width) as usize);
        let offset = offsets.get_mut(position).ok_or_else(|| damaged("a patch is misplaced"))?;
        let patch = entry & ((1 << patch_width) - 1);
        *offset |= patch.unbounded_shl(value_width);
    }
    out.extend(offsets.into_iter().map(|offset| base.wrapping_add(offset as i64)));
    Ok(())
}

fn delta(
    stream: &mut StreamReader,
    count: usize,
    width_code: u8,
    sign: Sign,
    out: &mut Vec<i64>,
) -> Result<()> {
    let mut value = sign.decode(stream.varint()? as u64);
    let first_step = Sign::Signed.decode(stream.varint()? as u64);
    // The code 0 means that all steps are equal. Otherwise the later ones have the first one's
    // sign.
    let later_sizes = if width_code == 0 {
        Vec::new()
    } else {
        packed(stream, count.saturating_sub(2), width(width_code))?
    };
    for index in 0..count {
        out.push(value);
        let step = match index.checked_sub(1).and_then(|index| later_sizes.get(index)) {
            Some(&size) if first_step < 0 => (size as i64).wrapping_neg(),
            Some(&size) => size as i64,
            None => first_step,
        };
        value = value.wrapping_add(step);
    }
    Ok(())
}

/// The width in bits that a code of five bits stands for.
fn width(code: u8) -> u32 {
    match u32::from(code) {
        code @ ..24 => code + 1,
        code @ 24..28 => 26 + 2 * (code - 24),
        code => 40 + 8 * (code - 28),
    }
}

/// Numbers of `width` bits, highest bit first.
fn packed(stream: &mut StreamReader, count: usize, width: u32) -> Result<Vec<u64>> {
    let mut values = Vec::with_capacity(count);
    let mut pending = 0u128;
    let mut bits = 0;
    for _ in 0..count {
        while bits < width {
            pending = pending << 8 | u128::from(stream.byte()?);
            bits += 8;
        }
        bits -= width;
        values.push((pending >> bits) as u64);
        pending &= (1 << bits) - 1;
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::super::streams::StreamCompression;
    use super::*;

    #[test]
    fn each_kind_of_run_is_decoded() {
        let v1 = RunEncoding::V1(Sign::Unsigned);
        let v2 = RunEncoding::V2(Sign::Unsigned);
        let runs: [(&[u8], RunEncoding, &[i64]); 9] = [
            (&[0, 0xfe, 0xff, 7], RunEncoding::Bytes, &[-2, -2, -2, 7]),
            (&[1, 0xff, 9], v1, &[9, 8, 7, 6]),
            (&[0xfe, 5, 0x80, 1], v1, &[5, 128]),
            (&[0x09, 1, 0], v2, &[256; 4]),
            (&[0x46, 2, 0x1f, 0x30], v2, &[1, 15, 3]),
            (&[0x46, 2, 0x1f, 0x40], RunEncoding::V2(Sign::Signed), &[-1, -8, 2]),
            (&[0xc0, 3, 10, 3], v2, &[10, 8, 6, 4]),
            (&[0xc6, 3, 10, 2, 0x25], v2, &[10, 11, 13, 18]),
            // Base 7, the values 1 and 2 in four bits, and a patch of 3 on the second.
            (&[0x86, 1, 0x01, 0x01, 7, 0x12, 0xe0], v2, &[8, 9 + (3 << 4)]),
        ];
        for (bytes, encoding, expected) in runs {
            let compression = StreamCompression { codec: None, block_bytes: 0 };
            let mut reader =
                IntegerReader::new(StreamReader::new(bytes.into(), compression), encoding);
            assert_eq!(reader.read(expected.len()).unwrap(), expected, "{bytes:x?}");
            assert!(reader.read(1).is_err());
        }
    }
}

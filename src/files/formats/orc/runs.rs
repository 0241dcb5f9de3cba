//! Adds up a stream of unsigned numbers, in either version of ORC's run-length encoding.
//!
//! In version 2, the top two bits of a run's first byte give its kind:
//!
//! ```text
//! 0  short repeat   one value, 3 to 10 times
//! 1  direct         bit-packed values
//! 2  patched base   a base, bit-packed offsets from it, and patches with the high bits of outliers
//! 3  delta          a first value, a first step, and the bit-packed sizes of the later steps
//! ```

use crate::base::error::Result;
use crate::files::binary::guard::damaged;
use crate::files::binary::varint::{byte, signed, take, unsigned};

#[derive(Clone, Copy)]
pub enum RleVersion {
    V1,
    V2,
}

/// `None` if a number is negative or above `most`.
pub fn total(mut bytes: &[u8], version: RleVersion, most: u64) -> Result<Option<u64>> {
    let mut total = 0u64;
    let mut run = Vec::new();
    while !bytes.is_empty() {
        match version {
            RleVersion::V1 => decode_v1_run(&mut bytes, &mut run)?,
            RleVersion::V2 => decode_v2_run(&mut bytes, &mut run)?,
        }
        for number in run.drain(..) {
            let Some(number) = u64::try_from(number).ok().filter(|number| *number <= most) else {
                return Ok(None);
            };
            total = total.saturating_add(number);
        }
    }
    Ok(Some(total))
}

fn decode_v1_run(bytes: &mut &[u8], run: &mut Vec<i128>) -> Result<()> {
    match byte(bytes)? as i8 {
        // At least three values, at equal steps.
        count @ 0.. => {
            let step = i128::from(byte(bytes)? as i8);
            let first = i128::from(unsigned(bytes)?);
            run.extend((0..i128::from(count) + 3).map(|place| first + place * step));
        }
        // Minus the number of varints that follow.
        literals => {
            for _ in literals..0 {
                run.push(unsigned(bytes)?.into());
            }
        }
    }
    Ok(())
}

fn decode_v2_run(bytes: &mut &[u8], run: &mut Vec<i128>) -> Result<()> {
    const SHORT_REPEAT: u8 = 0;
    const DIRECT: u8 = 1;
    const PATCHED_BASE: u8 = 2;
    let header = byte(bytes)?;
    let kind = header >> 6;
    if kind == SHORT_REPEAT {
        let value_bytes = u32::from(header >> 3) + 1;
        let value = packed(bytes, 1, 8 * value_bytes)?[0];
        run.resize(usize::from(header & 7) + 3, value);
        return Ok(());
    }
    // The other kinds go on with five bits for the width, and nine for the count less one.
    let width_code = header >> 1 & 31;
    let count = (u32::from(header & 1) << 8 | u32::from(byte(bytes)?)) + 1;
    match kind {
        DIRECT => *run = packed(bytes, count, width(width_code))?,
        PATCHED_BASE => patched_base(bytes, count, width(width_code), run)?,
        _ => delta(bytes, count, width_code, run)?,
    }
    Ok(())
}

/// A patch is given as a value of its own, which leaves the sum as it is.
fn patched_base(
    bytes: &mut &[u8],
    count: u32,
    value_width: u32,
    run: &mut Vec<i128>,
) -> Result<()> {
    let third = byte(bytes)?;
    let base_width = 8 * (u32::from(third >> 5) + 1);
    let patch_width = width(third & 31);
    let fourth = byte(bytes)?;
    let gap_width = u32::from(fourth >> 5) + 1;
    let patch_count = u32::from(fourth & 31);

    // The base's top bit is its sign.
    let base = packed(bytes, 1, base_width)?[0];
    let sign = 1 << (base_width - 1);
    let base = if base < sign { base } else { sign - base };
    run.extend(packed(bytes, count, value_width)?.iter().map(|value| base + value));

    // An entry is the gap since the last patch, and then the patch, in the next width that exists.
    let entry_width = (0..32).map(width).find(|&width| width >= patch_width + gap_width);
    let entry_width = entry_width.ok_or_else(|| damaged("a patch is too wide"))?;
    for entry in packed(bytes, patch_count, entry_width)? {
        let patch = entry % (1 << patch_width);
        run.push(patch.saturating_mul(1 << value_width));
    }
    Ok(())
}

fn delta(bytes: &mut &[u8], count: u32, width_code: u8, run: &mut Vec<i128>) -> Result<()> {
    let mut value = i128::from(unsigned(bytes)?);
    let first_step = i128::from(signed(bytes)?);
    // The code 0 means that all steps are equal. Otherwise the later ones have the first one's
    // sign.
    let later_sizes = if width_code == 0 {
        Vec::new()
    } else {
        packed(bytes, count.saturating_sub(2), width(width_code))?
    };
    for index in 0..count as usize {
        run.push(value);
        let size = index.checked_sub(1).and_then(|index| later_sizes.get(index));
        value += size.map_or(first_step, |&size| if first_step > 0 { size } else { -size });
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
fn packed(bytes: &mut &[u8], count: u32, width: u32) -> Result<Vec<i128>> {
    let mut values = Vec::new();
    let mut pending = 0i128;
    let mut bits = 0;
    for &byte in take(bytes, (count * width).div_ceil(8).into())? {
        pending = pending << 8 | i128::from(byte);
        bits += 8;
        while bits >= width && values.len() < count as usize {
            bits -= width;
            values.push(pending >> bits);
            pending &= (1 << bits) - 1;
        }
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_run_adds_up() {
        let runs: [(&[u8], RleVersion, u64); 7] = [
            (&[1, 0xff, 9], RleVersion::V1, 9 + 8 + 7 + 6),
            (&[0xfe, 5, 0x80, 1], RleVersion::V1, 5 + 128),
            (&[0x09, 1, 0], RleVersion::V2, 4 * 256),
            (&[0x46, 2, 0x1f, 0x30], RleVersion::V2, 1 + 15 + 3),
            (&[0xc0, 3, 10, 3], RleVersion::V2, 10 + 8 + 6 + 4),
            (&[0xc6, 3, 10, 2, 0x25], RleVersion::V2, 10 + 11 + 13 + 18),
            // Base 7, the values 1 and 2 in four bits, and a patch of 3 on the second.
            (&[0x86, 1, 0x01, 0x01, 7, 0x12, 0xe0], RleVersion::V2, 8 + 9 + (3 << 4)),
        ];
        for (bytes, version, sum) in runs {
            assert_eq!(total(bytes, version, 256).unwrap(), Some(sum), "{bytes:x?}");
        }
        // Too large; a step below zero; a base of -7.
        for bytes in [&[0x09, 1, 1][..], &[0xc0, 3, 4, 3], &[0x86, 1, 0x01, 0x01, 0x87, 0x12, 0xe0]]
        {
            assert_eq!(total(bytes, RleVersion::V2, 256).unwrap(), None, "{bytes:x?}");
        }
    }
}

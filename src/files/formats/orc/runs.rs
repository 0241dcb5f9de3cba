//! Adds up a stream of unsigned numbers, in either version of ORC's run-length encoding.

use crate::base::error::Result;
use crate::files::guard::damaged;
use crate::files::varint::{byte, signed, take, unsigned};

/// `None` if a number is negative or above `most`.
pub fn total(mut bytes: &[u8], is_version_1: bool, most: u64) -> Result<Option<u64>> {
    let (mut total, mut run) = (0u64, Vec::new());
    while !bytes.is_empty() {
        if is_version_1 {
            run_1(&mut bytes, &mut run)?
        } else {
            run_2(&mut bytes, &mut run)?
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

fn run_1(bytes: &mut &[u8], run: &mut Vec<i128>) -> Result<()> {
    match byte(bytes)? as i8 {
        count @ 0.. => {
            let (step, first) = (i128::from(byte(bytes)? as i8), i128::from(unsigned(bytes)?));
            run.extend((0..i128::from(count) + 3).map(|place| first + place * step));
        }
        literals => {
            (literals..0).try_for_each(|_| unsigned(bytes).map(|value| run.push(value.into())))?
        }
    }
    Ok(())
}

/// A patch is given as a value of its own, which leaves the sum as it is.
fn run_2(bytes: &mut &[u8], run: &mut Vec<i128>) -> Result<()> {
    let header = byte(bytes)?;
    if header >> 6 == 0 {
        let value = packed(bytes, 1, 8 * (u32::from(header >> 3) + 1))?[0];
        run.resize(usize::from(header & 7) + 3, value);
        return Ok(());
    }
    let (code, count) =
        (header >> 1 & 31, (u32::from(header & 1) << 8 | u32::from(byte(bytes)?)) + 1);
    match header >> 6 {
        1 => *run = packed(bytes, count, width(code))?,
        2 => {
            let (third, fourth) = (byte(bytes)?, byte(bytes)?);
            let (patch_width, base_width) = (width(third & 31), 8 * (u32::from(third >> 5) + 1));
            let (base, sign) = (packed(bytes, 1, base_width)?[0], 1 << (base_width - 1));
            let base = if base < sign { base } else { sign - base };
            run.extend(packed(bytes, count, width(code))?.iter().map(|value| base + value));
            let entry_width =
                (0..32).map(width).find(|&width| width > patch_width + u32::from(fourth >> 5));
            let entries = packed(
                bytes,
                (fourth & 31).into(),
                entry_width.ok_or_else(|| damaged("a patch is too wide"))?,
            )?;
            run.extend(
                entries
                    .iter()
                    .map(|entry| (entry % (1 << patch_width)).saturating_mul(1 << width(code))),
            );
        }
        _ => {
            let (mut value, step) = (i128::from(unsigned(bytes)?), i128::from(signed(bytes)?));
            let later = if code == 0 {
                Vec::new()
            } else {
                packed(bytes, count.saturating_sub(2), width(code))?
            };
            for place in 0..count as usize {
                run.push(value);
                let later = place.checked_sub(1).and_then(|place| later.get(place));
                value += later.map_or(step, |&size| if step > 0 { size } else { -size });
            }
        }
    }
    Ok(())
}

fn width(code: u8) -> u32 {
    match u32::from(code) {
        code @ ..24 => code + 1,
        code @ 24..28 => 26 + 2 * (code - 24),
        code => 40 + 8 * (code - 28),
    }
}

/// Numbers of `width` bits, highest bit first.
fn packed(bytes: &mut &[u8], count: u32, width: u32) -> Result<Vec<i128>> {
    let (mut values, mut pending, mut bits) = (Vec::new(), 0i128, 0);
    for &byte in take(bytes, (count * width).div_ceil(8).into())? {
        (pending, bits) = (pending << 8 | i128::from(byte), bits + 8);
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
        let runs: [(&[u8], bool, u64); 7] = [
            (&[1, 0xff, 9], true, 9 + 8 + 7 + 6),
            (&[0xfe, 5, 0x80, 1], true, 5 + 128),
            (&[0x09, 1, 0], false, 4 * 256),
            (&[0x46, 2, 0x1f, 0x30], false, 1 + 15 + 3),
            (&[0xc0, 3, 10, 3], false, 10 + 8 + 6 + 4),
            (&[0xc6, 3, 10, 2, 0x25], false, 10 + 11 + 13 + 18),
            // Base 7, the values 1 and 2 in four bits, and a patch of 3 on the second.
            (&[0x86, 1, 0x01, 0x01, 7, 0x12, 0xe0], false, 8 + 9 + (3 << 4)),
        ];
        for (bytes, is_version_1, sum) in runs {
            assert_eq!(total(bytes, is_version_1, 256).unwrap(), Some(sum), "{bytes:x?}");
        }
        // Too large; a step below zero; a base of -7.
        for bytes in [&[0x09, 1, 1][..], &[0xc0, 3, 4, 3], &[0x86, 1, 0x01, 0x01, 0x87, 0x12, 0xe0]]
        {
            assert_eq!(total(bytes, false, 256).unwrap(), None, "{bytes:x?}");
        }
    }
}

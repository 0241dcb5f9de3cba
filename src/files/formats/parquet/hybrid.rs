//! Decodes Parquet's mix of repeated and bit-packed runs, which holds dictionary codes and levels.
//!
//! Each run begins with a varint, whose lowest bit says which kind it is:
//!
//! ```text
//! count << 1        one value, in whole bytes        that value, `count` times
//! groups << 1 | 1   `groups * width` bytes           eight values for each group, lowest bit first
//! ```

use bytes::{Buf, Bytes};
use integer_encoding::VarInt;

use crate::base::error::Result;
use crate::files::binary::guard::damaged;
use crate::types::simd::simd;

/// A run's header is a varint of 32 bits.
const MAX_HEADER_BYTES: usize = 5;

#[derive(Default)]
pub struct HybridDecoder {
    bytes: Bytes,
    /// The bits in a packed value.
    width: usize,
    /// What is left of the current run.
    run: HybridRun,
    /// Values are unpacked eight at a time; these are the ones not yet asked for.
    spare: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
enum HybridRun {
    #[default]
    Ended,
    Repeated {
        value: u32,
        count: usize,
    },
    Packed {
        groups: usize,
    },
}

impl HybridDecoder {
    pub fn new(bytes: Bytes, width: u8) -> Result<Self> {
        if width > 32 {
            return Err(damaged("a bit width is above 32"));
        }
        Ok(Self { bytes, width: width.into(), ..Self::default() })
    }

    /// Passes over the next `wanted` values if one run shows that they all equal `expected`.
    pub fn skip_if_all(&mut self, expected: u32, wanted: usize) -> Result<bool> {
        if self.spare.is_empty() {
            if let HybridRun::Ended = self.run {
                self.run = self.next_run()?;
            }
            if let HybridRun::Repeated { value, count } = self.run
                && value == expected
                && count >= wanted
            {
                self.run = if count > wanted {
                    HybridRun::Repeated { value, count: count - wanted }
                } else {
                    HybridRun::Ended
                };
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The next `wanted` values.
    pub fn take(&mut self, wanted: usize) -> Result<Vec<u32>> {
        // The last group that is unpacked may reach past what is wanted.
        let mut values = vec![0; wanted + 8];
        let mut filled = self.spare.len();
        values[..filled].copy_from_slice(&self.spare);
        while filled < wanted {
            self.run = match self.run {
                HybridRun::Ended => self.next_run()?,
                HybridRun::Repeated { value, count } => {
                    let taken = count.min(wanted - filled);
                    values[filled..filled + taken].fill(value);
                    filled += taken;
                    if count > taken {
                        HybridRun::Repeated { value, count: count - taken }
                    } else {
                        HybridRun::Ended
                    }
                }
                HybridRun::Packed { groups } => {
                    let taken = groups.min((wanted - filled).div_ceil(8));
                    // The last group of a page may be cut short, so only the wanted values' bytes
                    // must exist.
                    let needed = (8 * taken).min(wanted - filled);
                    if self.bytes.len() < (needed * self.width).div_ceil(8) {
                        return Err(damaged("a page ends within a run"));
                    }
                    unpack(
                        &self.bytes,
                        self.width,
                        values[filled..filled + 8 * taken].as_chunks_mut().0,
                    );
                    self.bytes.advance((taken * self.width).min(self.bytes.len()));
                    filled += 8 * taken;
                    if groups > taken {
                        HybridRun::Packed { groups: groups - taken }
                    } else {
                        HybridRun::Ended
                    }
                }
            };
        }
        self.spare.clear();
        self.spare.extend_from_slice(&values[wanted..filled]);
        values.truncate(wanted);
        Ok(values)
    }

    fn next_run(&mut self) -> Result<HybridRun> {
        let too_few = || damaged("a page has too few values");
        let header_bytes = &self.bytes[..self.bytes.len().min(MAX_HEADER_BYTES)];
        let (header, length) = u64::decode_var(header_bytes).ok_or_else(too_few)?;
        let header = header as usize;
        self.bytes.advance(length);
        if header & 1 == 1 {
            return Ok(HybridRun::Packed { groups: header >> 1 });
        }
        let bytes = self.bytes.get(..self.width.div_ceil(8)).ok_or_else(too_few)?;
        let value = bytes.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
        self.bytes.advance(self.width.div_ceil(8));
        Ok(HybridRun::Repeated { value, count: header >> 1 })
    }
}

/// Each group of eight values takes `width` bytes. Bytes past the end count as zero.
fn unpack(bytes: &[u8], width: usize, groups: &mut [[u32; 8]]) {
    // The usual widths each get a loop of their own, in which the shifts are constants.
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => simd!(unpack_at::<$width>(bytes, groups)),)*
                _ => unpack_wide(bytes, width, groups),
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18);
}

/// A group and the padding that lets its last value be loaded as one word.
const WINDOW: usize = 32 + 8;

#[inline(always)]
fn unpack_at<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) {
    // Groups near the end have no whole window after them, and take the slow loop.
    let whole = (bytes.len().saturating_sub(WINDOW) / WIDTH).min(groups.len());
    for (index, group) in groups[..whole].iter_mut().enumerate() {
        *group = unpack_group(bytes[index * WIDTH..].first_chunk().expect("a whole window"), WIDTH);
    }
    if whole < groups.len() {
        unpack_wide(&bytes[whole * WIDTH..], WIDTH, &mut groups[whole..]);
    }
}

#[inline(never)]
fn unpack_wide(bytes: &[u8], width: usize, groups: &mut [[u32; 8]]) {
    for (index, group) in groups.iter_mut().enumerate() {
        let rest = bytes.get(index * width..).unwrap_or_default();
        let mut window = [0; WINDOW];
        *group = match rest.first_chunk() {
            Some(window) => unpack_group(window, width),
            None => {
                window[..rest.len()].copy_from_slice(rest);
                unpack_group(&window, width)
            }
        };
    }
}

#[inline(always)]
fn unpack_group(window: &[u8; WINDOW], width: usize) -> [u32; 8] {
    let mut group = [0; 8];
    for (index, value) in group.iter_mut().enumerate() {
        let word = u64::from_le_bytes(
            *window[index * width / 8..].first_chunk().expect("a padded window"),
        );
        *value = (word >> (index * width % 8) & ((1 << width) - 1)) as u32;
    }
    group
}

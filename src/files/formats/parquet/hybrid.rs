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
use crate::storage::columnar::{Kernels, SelectedRows};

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
                    // The kernels are quickest on a multiple of sixteen. Bytes past the end count
                    // as zero.
                    let rows = SelectedRows::span(0, 8 * taken.next_multiple_of(2));
                    let unpacked = Kernels::best().unpack(&self.bytes, self.width, rows);
                    values[filled..][..8 * taken].copy_from_slice(&unpacked[..8 * taken]);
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

//! Unsigned numbers of one width, side by side, lowest bit first.
//!
//! Invariant: the width is at most 56, or is 64, so that one unaligned load holds any value.

use arrow_buffer::Buffer;

use super::bytes::{ChunkInput, malformed};
use crate::base::error::Result;
use crate::storage::columnar::kernels::{Kernels, load_word, unpack_into};
use crate::storage::columnar::rows::SelectedRows;
use crate::types::simd::simd;

pub struct Packed {
    width: usize,
    bytes: Buffer,
}

/// The width that holds every number up to `greatest`.
pub fn width_for(greatest: u64) -> usize {
    match u64::BITS - greatest.leading_zeros() {
        57.. => 64,
        width => width as usize,
    }
}

/// Packs `values` into `bytes`. Each step stores a whole word, so `bytes` must have eight bytes to
/// spare.
#[inline(always)]
fn pack(bytes: &mut [u8], values: &[u64], width: usize) {
    let mut offset = 0;
    // The bits that do not yet fill a byte, and how many they are.
    let mut pending = 0u64;
    let mut pending_bits = 0;
    for value in values {
        pending |= value << pending_bits;
        pending_bits += width;
        bytes[offset..offset + 8].copy_from_slice(&pending.to_le_bytes());
        // Move past the bytes that are complete. The next store writes the last one again.
        offset += pending_bits / 8;
        pending >>= pending_bits & !7;
        pending_bits &= 7;
    }
}

impl Packed {
    pub fn write(out: &mut Vec<u8>, values: &[u64], greatest: u64) {
        let width = width_for(greatest);
        out.push(width as u8);
        match width {
            0 => {}
            64 => out.extend_from_slice(bytemuck::cast_slice(values)),
            _ => {
                let start = out.len();
                let len = (values.len() * width).div_ceil(8);
                out.resize(start + len + 8, 0);
                simd!(pack(&mut out[start..], values, width));
                out.truncate(start + len);
            }
        }
    }

    pub fn read(input: &mut ChunkInput, count: usize) -> Result<Self> {
        match usize::from(input.byte()?) {
            width @ (0..=56 | 64) => {
                Ok(Self { width, bytes: input.take((count * width).div_ceil(8))? })
            }
            _ => Err(malformed("a bit width is out of range")),
        }
    }

    #[inline(always)]
    pub fn value_at(&self, row: u32) -> u64 {
        let bit = row as usize * self.width;
        let mask = !u64::MAX.unbounded_shl(self.width as u32);
        load_word(&self.bytes, bit / 8) >> (bit % 8) & mask
    }

    /// The low 32 bits of each value.
    pub fn lanes(&self, rows: SelectedRows) -> Vec<u32> {
        Kernels::best().unpack(&self.bytes, self.width, rows)
    }

    pub fn values(&self, rows: SelectedRows) -> Vec<u64> {
        let bytes = &self.bytes[..];
        let mut values = Vec::new();
        match (self.width, rows) {
            // These widths have vector kernels, so unpack into lanes and widen those.
            (0..=25, _) => {
                let lanes = self.lanes(rows);
                simd!(values.extend(lanes.iter().map(|&lane| u64::from(lane))));
            }
            (64, SelectedRows::Span { start, len }) => {
                let words = &bytes.as_chunks().0[start as usize..][..len as usize];
                values.extend(words.iter().map(|&word| u64::from_le_bytes(word)));
            }
            (width, _) => simd!(unpack_into(&mut values, bytes, width, rows, |value| value)),
        }
        values
    }
}

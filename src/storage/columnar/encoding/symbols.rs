//! Expands strings that FSST has compressed.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use super::bytes::{ChunkInput, malformed};
use crate::base::error::Result;

/// In FSST, this code says that the next byte stands for itself.
const ESCAPE: u8 = 255;

/// An FSST symbol table. Invariant: no length is above eight. A code that has no symbol stands for
/// nothing.
pub struct Symbols {
    bytes: [[u8; 8]; 256],
    lengths: [u8; 256],
}

impl Symbols {
    pub fn read(input: &mut ChunkInput) -> Result<Box<Self>> {
        let mut symbols = Box::new(Self { bytes: [[0; 8]; 256], lengths: [0; 256] });
        for code in 0..usize::from(input.byte()?) {
            symbols.lengths[code] = input.byte()?;
            let symbol = symbols.bytes[code].get_mut(..symbols.lengths[code].into());
            for byte in symbol.ok_or_else(|| malformed("a symbol is too long"))? {
                *byte = input.byte()?;
            }
        }
        Ok(symbols)
    }

    /// Expands the codes as one stream, so that no branch depends on where a string ends. Also
    /// returns the position in the output of each code, and of the end.
    pub fn expand(&self, codes: &[u8]) -> (Vec<u8>, Vec<u32>) {
        let mut bytes = Vec::<u8>::with_capacity(8 * codes.len() + 16);
        let mut positions = Vec::<u32>::with_capacity(codes.len() + 1);
        let output = bytes.as_mut_ptr();
        let slots = positions.spare_capacity_mut();
        let mut read = 0;
        let mut written = 0;
        let mut put = |slot: &mut MaybeUninit<u32>, symbol: [u8; 8], len: u8| {
            slot.write(written as u32);
            // SAFETY: this runs once per code and advances by at most eight, and there is room for
            // eight per code.
            unsafe { output.add(written).cast::<[u8; 8]>().write(symbol) };
            written += usize::from(len);
        };
        while read < codes.len() {
            // The fast path: eight codes with no escape among them.
            if let (Some(eight), Some(slots)) =
                (codes[read..].first_chunk(), slots[read..].first_chunk_mut::<8>())
                && !has_escape(*eight)
            {
                for (&code, slot) in eight.iter().zip(slots) {
                    put(slot, self.bytes[usize::from(code)], self.lengths[usize::from(code)]);
                }
                read += 8;
                continue;
            }
            // The slow path: a code at a time, until just after the next escape.
            while let Some(&code) = codes.get(read) {
                put(
                    &mut slots[read],
                    self.bytes[usize::from(code)],
                    self.lengths[usize::from(code)],
                );
                read += 1;
                if code == ESCAPE && read < codes.len() {
                    put(&mut slots[read], [codes[read]; 8], 1);
                    read += 1;
                    break;
                }
            }
        }
        slots[read].write(written as u32);
        // SAFETY: every byte below `written`, and every slot up to `read`, was stored above.
        unsafe {
            bytes.set_len(written);
            positions.set_len(read + 1);
        }
        (bytes, positions)
    }
}

/// Whether the last code is an escape that lacks its byte. Escapes in a row pair up, since the
/// second is the byte of the first.
pub fn ends_within_escape(codes: &[u8]) -> bool {
    codes.iter().rev().take_while(|&&code| code == ESCAPE).count() % 2 == 1
}

#[inline(always)]
fn has_escape(codes: [u8; 8]) -> bool {
    let word = u64::from_le_bytes(codes);
    // The usual test for a zero byte, applied to the word's complement.
    (!word).wrapping_sub(0x0101_0101_0101_0101) & word & 0x8080_8080_8080_8080 != 0
}

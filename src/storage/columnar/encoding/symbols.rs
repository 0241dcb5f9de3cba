//! Expands strings that FSST has compressed.

#![allow(unsafe_code)]

use super::bytes::{ChunkInput, malformed};
use crate::base::error::Result;
use crate::types::simd::marks_in;

/// In FSST, this code says that the next byte stands for itself.
const ESCAPE: u8 = 255;

/// Codes are expanded this many at a time, so that their positions stay in the nearest cache.
const BLOCK_CODES: usize = 1024;

/// An FSST symbol table, followed by an entry for each byte that comes after an escape.
/// Invariant: no length is above eight. A code that has no symbol stands for nothing.
pub struct Symbols {
    bytes: [[u8; 8]; 512],
    lengths: [u8; 512],
}

impl Symbols {
    pub fn read(input: &mut ChunkInput) -> Result<Box<Self>> {
        let mut symbols = Box::new(Self { bytes: [[0; 8]; 512], lengths: [0; 512] });
        symbols.lengths[256..].fill(1);
        for (symbol, byte) in symbols.bytes[256..].iter_mut().zip(0..=u8::MAX) {
            symbol[0] = byte;
        }
        for code in 0..usize::from(input.byte()?) {
            symbols.lengths[code] = input.byte()?;
            let symbol = symbols.bytes[code].get_mut(..symbols.lengths[code].into());
            for byte in symbol.ok_or_else(|| malformed("a symbol is too long"))? {
                *byte = input.byte()?;
            }
        }
        Ok(symbols)
    }

    /// Expands the codes as one stream, so that no branch depends on where a string ends. `ends` are
    /// ascending positions among the codes, and become the same positions among the bytes.
    pub fn expand(&self, codes: &[u8], mut ends: &mut [u32]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(8 * codes.len().next_multiple_of(64) + 16);
        let mut positions = [0; BLOCK_CODES];
        let mut is_escaped = false;
        for (block, first) in codes.chunks(BLOCK_CODES).zip((0..).step_by(BLOCK_CODES)) {
            let (chunks, rest) = block.as_chunks();
            let mut slots = positions.as_chunks_mut().0.iter_mut();
            for (chunk, slots) in chunks.iter().zip(&mut slots) {
                self.expand_chunk(chunk, &mut is_escaped, slots, &mut bytes);
            }
            // The last few codes are padded to a chunk, and the padding's bytes are cut off again.
            if let Some(slots) = slots.next().filter(|_| !rest.is_empty()) {
                let mut padded = [0; 64];
                padded[..rest.len()].copy_from_slice(rest);
                self.expand_chunk(&padded, &mut is_escaped, slots, &mut bytes);
                bytes.truncate(slots[rest.len()] as usize);
            }
            // Translate the ends that lie in this block.
            while let Some(end) =
                ends.first_mut().filter(|end| (**end as usize) < first + block.len())
            {
                *end = positions[*end as usize - first];
                ends = &mut ends[1..];
            }
        }
        // The others are at the end of the codes.
        ends.fill(bytes.len() as u32);
        bytes
    }

    /// Appends the bytes of 64 codes, and notes where those of each begin.
    #[inline(always)]
    fn expand_chunk(
        &self,
        codes: &[u8; 64],
        is_escaped: &mut bool,
        positions: &mut [u32; 64],
        bytes: &mut Vec<u8>,
    ) {
        match escaped_bytes(marks_in(codes, [ESCAPE]), is_escaped) {
            0 => self.append(|place| codes[place].into(), positions, bytes),
            mut escaped => {
                // An escaped byte has its entry in the second half of the table.
                let mut entries = codes.map(u16::from);
                while escaped != 0 {
                    entries[escaped.trailing_zeros() as usize] += 256;
                    escaped &= escaped - 1;
                }
                // The remainder changes no entry, but spares a bounds check.
                self.append(|place| usize::from(entries[place]) % 512, positions, bytes);
            }
        }
    }

    /// Works out all 64 positions first, so that no copy has to wait for its address.
    #[inline(always)]
    fn append(
        &self,
        entry: impl Fn(usize) -> usize,
        positions: &mut [u32; 64],
        bytes: &mut Vec<u8>,
    ) {
        let start = bytes.len() as u32;
        let mut length = 0;
        for (place, position) in positions.iter_mut().enumerate() {
            *position = start.wrapping_add(length);
            length += u32::from(self.lengths[entry(place)]);
        }
        bytes.reserve(8 * positions.len());
        let room = bytes.spare_capacity_mut().as_mut_ptr();
        for (place, position) in positions.iter().enumerate() {
            // SAFETY: each code before this one took at most eight bytes, and there is room for eight
            // per code.
            unsafe {
                let offset = position.wrapping_sub(start) as usize;
                room.add(offset).cast::<[u8; 8]>().write(self.bytes[entry(place)]);
            }
        }
        // SAFETY: the copies have covered all of these bytes.
        unsafe { bytes.set_len(bytes.len() + length as usize) };
    }
}

/// Which of 64 codes stand for themselves, given which equal the escape. `is_escaped` says whether
/// the first does, and is set for the next 64.
#[inline(always)]
fn escaped_bytes(mut escapes: u64, is_escaped: &mut bool) -> u64 {
    let first = u64::from(*is_escaped);
    // An escaped byte may itself equal the escape, though never in UTF-8.
    while let doubtful @ 1.. = escapes & (escapes << 1 | first) {
        escapes ^= 1 << doubtful.trailing_zeros();
    }
    *is_escaped = escapes >> 63 == 1;
    escapes << 1 | first
}

/// Whether the last code is an escape that lacks its byte. Escapes in a row pair up, since the
/// second is the byte of the first.
pub fn ends_within_escape(codes: &[u8]) -> bool {
    codes.iter().rev().take_while(|&&code| code == ESCAPE).count() % 2 == 1
}

//! The two loops that a scan spends its time in: unpacking bits into 32-bit lanes, and picking the
//! rows whose lane passes a test.
//!
//! A vector version does as much as it safely can and says how much that was. The portable version
//! does the rest, which on other processors is everything.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod lanes;
#[cfg(target_arch = "aarch64")]
mod neon;

pub use lanes::LaneTest;

use super::rows::SelectedRows;

/// A value of up to this many bits lies within four bytes, whichever bit it starts at.
const MAX_VECTOR_WIDTH: usize = 25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Instructions {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// The loops for one instruction set. Invariant: this processor has it.
#[derive(Clone, Copy, Debug)]
pub struct Kernels(Instructions);

impl Kernels {
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if avx2::is_available() {
            return Self(if avx512::is_available() {
                Instructions::Avx512
            } else {
                Instructions::Avx2
            });
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("neon") {
            return Self(Instructions::Neon);
        }
        Self(Instructions::Portable)
    }

    #[cfg(test)]
    pub fn available() -> Vec<Self> {
        let mut all = vec![Instructions::Portable];
        #[cfg(target_arch = "x86_64")]
        all.extend([Instructions::Avx2, Instructions::Avx512]);
        #[cfg(target_arch = "aarch64")]
        all.push(Instructions::Neon);
        all.into_iter().filter(|&instructions| instructions <= Self::best().0).map(Self).collect()
    }

    /// The low 32 bits of the given rows' values.
    pub fn unpack(self, bytes: &[u8], width: usize, rows: SelectedRows) -> Vec<u32> {
        if width == 0 {
            return vec![0; rows.len()];
        }
        let mut lanes = match self.0 {
            _ if width > MAX_VECTOR_WIDTH => Vec::new(),
            Instructions::Portable => Vec::new(),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the processor has these instructions.
            Instructions::Avx2 => unsafe { avx2::unpack(bytes, width, rows) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the processor has these instructions.
            Instructions::Avx512 => unsafe { avx512::unpack(bytes, width, rows) },
            #[cfg(target_arch = "aarch64")]
            // SAFETY: the processor has these instructions.
            Instructions::Neon => unsafe { neon::unpack(bytes, width, rows) },
        };
        let rest = rows.skip(lanes.len());
        unpack_into(&mut lanes, bytes, width, rest, |value| value as u32);
        lanes
    }

    /// The rows whose lane passes. There is one lane per row.
    pub fn select(self, lanes: &[u32], rows: SelectedRows, test: LaneTest) -> Vec<u32> {
        let (mut kept, done) = match self.0 {
            Instructions::Portable => (Vec::new(), 0),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the processor has these instructions.
            Instructions::Avx2 => unsafe { avx2::select(lanes, rows, test) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the processor has these instructions.
            Instructions::Avx512 => unsafe { avx512::select(lanes, rows, test) },
            #[cfg(target_arch = "aarch64")]
            // SAFETY: the processor has these instructions.
            Instructions::Neon => unsafe { neon::select(lanes, rows, test) },
        };
        // The portable version takes the rows that the vector version left.
        let lanes = lanes[done..].iter();
        let rows = rows.skip(done);
        match test {
            LaneTest::Range { least, span } => {
                rows.keep_into(&mut kept, lanes.map(|lane| lane.wrapping_sub(least) <= span));
            }
            LaneTest::Bitmap { offset, words } => {
                let is_set = |bit: u32| {
                    words[(bit as usize / 32).min(words.len() - 1)] >> (bit % 32) & 1 == 1
                };
                rows.keep_into(&mut kept, lanes.map(|lane| is_set(lane.wrapping_add(offset))));
            }
        }
        kept
    }
}

/// Appends what `convert` makes of each row's value. The width is 1 to 56, or 64.
#[inline(always)]
pub fn unpack_into<T>(
    out: &mut Vec<T>,
    bytes: &[u8],
    width: usize,
    rows: SelectedRows,
    convert: impl Fn(u64) -> T,
) {
    let mask = u64::MAX >> (64 - width);
    let value = |row: u32| {
        let bit = row as usize * width;
        convert(load_word(bytes, bit / 8) >> (bit % 8) & mask)
    };
    match rows {
        SelectedRows::Span { start, len } => out.extend((start..start + len).map(value)),
        SelectedRows::List(rows) => out.extend(rows.iter().copied().map(value)),
    }
}

/// Eight bytes from `offset`, with zeros for those past the end.
#[inline(always)]
pub fn load_word(bytes: &[u8], offset: usize) -> u64 {
    #[cold]
    fn near_end(bytes: &[u8], offset: usize) -> u64 {
        bytes.iter().skip(offset).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
    match bytes.get(offset..offset + 8) {
        Some(word) => u64::from_le_bytes(word.try_into().expect("eight bytes")),
        None => near_end(bytes, offset),
    }
}

//! The kernels, sixteen lanes at a time. One byte permutation brings each value's four bytes into
//! its lane.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use super::lanes::{LaneTest, PREFETCH_BYTES};
use crate::storage::columnar::rows::SelectedRows;
use crate::types::simd::prefetch;

const LANES: usize = 16;

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vbmi")
}

/// Unpacks a prefix of the rows.
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,popcnt")]
pub fn unpack(bytes: &[u8], width: usize, rows: SelectedRows) -> Vec<u32> {
    let mut lanes = Vec::<u32>::with_capacity(rows.len());
    let slots = lanes.spare_capacity_mut()[..rows.len()].as_chunks_mut::<LANES>().0;
    let widths = splat(width as u32);
    let mask = splat((1 << width) - 1);
    // Each lane has the four bytes that hold its value: shift it down, and mask off the rest.
    let extract = |words, bits| {
        _mm512_and_si512(_mm512_srlv_epi32(words, _mm512_and_si512(bits, splat(7))), mask)
    };
    let mut done = 0;
    let mut emit = |slot: &mut [MaybeUninit<u32>; LANES], values| {
        // SAFETY: the slot is sixteen lanes of spare capacity.
        unsafe { _mm512_storeu_si512(slot.as_mut_ptr().cast(), values) };
        done += LANES;
    };
    match rows {
        SelectedRows::Span { start, .. } => {
            // Sixteen values fill whole bytes, so every vector has the same pattern.
            let first_bit = start as usize * width;
            let bits = _mm512_add_epi32(
                _mm512_mullo_epi32(counting(), widths),
                splat(first_bit as u32 % 8),
            );
            let pattern = byte_pattern(bits);
            for (index, slot) in slots.iter_mut().enumerate() {
                let offset = first_bit / 8 + index * 2 * width;
                prefetch(bytes, offset + PREFETCH_BYTES);
                let Some(window) = window(bytes, offset) else { break };
                emit(slot, extract(_mm512_permutexvar_epi8(pattern, window), bits));
            }
        }
        SelectedRows::List(rows) => {
            for (slot, rows) in slots.iter_mut().zip(rows.as_chunks::<LANES>().0) {
                let (first, last) =
                    (rows[0] as usize * width / 8, rows[LANES - 1] as usize * width / 8);
                let bits = _mm512_sub_epi32(
                    _mm512_mullo_epi32(vector(*rows), widths),
                    splat(8 * first as u32),
                );
                let words = match (window(bytes, first), window(bytes, first + 64)) {
                    // Rows within 128 bytes of each other need two loads and a permutation, and no
                    // gather.
                    (Some(low), Some(high)) if last + 4 <= first + 128 => {
                        prefetch(bytes, first + PREFETCH_BYTES);
                        prefetch(bytes, first + PREFETCH_BYTES + 64);
                        _mm512_permutex2var_epi8(low, byte_pattern(bits), high)
                    }
                    _ if first <= last && last + 4 <= bytes.len() => {
                        let offsets = _mm512_min_epu32(
                            _mm512_srli_epi32::<3>(bits),
                            splat((last - first) as u32),
                        );
                        // SAFETY: each load is of four bytes that start between `first` and `last`.
                        unsafe {
                            _mm512_i32gather_epi32::<1>(offsets, bytes[first..].as_ptr().cast())
                        }
                    }
                    _ => break,
                };
                emit(slot, extract(words, bits));
            }
        }
    }
    // SAFETY: the first `done` lanes were stored above.
    unsafe { lanes.set_len(done) };
    lanes
}

/// Selects among a prefix of the rows, and returns its length too.
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,popcnt")]
pub fn select(lanes: &[u32], rows: SelectedRows, test: LaneTest) -> (Vec<u32>, usize) {
    let has_bit = |words, bits| _mm512_test_epi32_mask(_mm512_rorv_epi32(words, bits), splat(1));
    let word_numbers = |bits, words: &[u32]| {
        _mm512_min_epu32(_mm512_srli_epi32::<5>(bits), splat(words.len() as u32 - 1))
    };
    match test {
        LaneTest::Range { least, span } => compress(lanes, rows, |lanes| {
            _mm512_cmple_epu32_mask(_mm512_sub_epi32(lanes, splat(least)), splat(span))
        }),
        LaneTest::Bitmap { words: [], .. } => (Vec::new(), 0),
        // A small bitmap fits in one register.
        LaneTest::Bitmap { offset, words } if words.len() <= LANES => {
            let mut table = [0; LANES];
            table[..words.len()].copy_from_slice(words);
            compress(lanes, rows, |lanes| {
                let bits = _mm512_add_epi32(lanes, splat(offset));
                has_bit(_mm512_permutexvar_epi32(word_numbers(bits, words), vector(table)), bits)
            })
        }
        LaneTest::Bitmap { offset, words } => compress(lanes, rows, |lanes| {
            let bits = _mm512_add_epi32(lanes, splat(offset));
            // Sorted keys are close together, so one load has all their words. That is far cheaper
            // than a gather.
            let numbers = word_numbers(bits, words);
            let first = _mm512_cvtsi512_si32(numbers) as u32;
            let from_first = _mm512_sub_epi32(numbers, splat(first));
            if _mm512_cmpge_epu32_mask(from_first, splat(LANES as u32)) == 0
                && let Some(near) = words[first as usize..].first_chunk()
            {
                return has_bit(_mm512_permutexvar_epi32(from_first, vector(*near)), bits);
            }
            // SAFETY: no word number is above the last word's, or above 2^27.
            has_bit(unsafe { _mm512_i32gather_epi32::<4>(numbers, words.as_ptr().cast()) }, bits)
        }),
    }
}

/// The rows whose lane passes, and how many lanes were tested. `test` gives a bit for each lane.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,popcnt")]
fn compress(lanes: &[u32], rows: SelectedRows, test: impl Fn(__m512i) -> u16) -> (Vec<u32>, usize) {
    let vectors = lanes[..rows.len()].as_chunks::<LANES>().0;
    let mut kept = Vec::<u32>::with_capacity(lanes.len());
    let slots = kept.as_mut_ptr();
    let mut count = 0;
    let mut keep = |lanes: &[u32; LANES], rows| {
        let passed = test(vector(*lanes));
        // SAFETY: `count` is at most the number of lanes before these sixteen, and there is room
        // for all lanes.
        unsafe {
            _mm512_storeu_si512(slots.add(count).cast(), _mm512_maskz_compress_epi32(passed, rows))
        };
        count += passed.count_ones() as usize;
    };
    match rows {
        SelectedRows::Span { start, .. } => {
            let mut rows = _mm512_add_epi32(counting(), splat(start));
            for lanes in vectors {
                keep(lanes, rows);
                rows = _mm512_add_epi32(rows, splat(LANES as u32));
            }
        }
        SelectedRows::List(rows) => {
            for (lanes, rows) in vectors.iter().zip(rows.as_chunks::<LANES>().0) {
                keep(lanes, vector(*rows));
            }
        }
    }
    // SAFETY: the first `count` slots were stored above.
    unsafe { kept.set_len(count) };
    (kept, vectors.len() * LANES)
}

/// The 64 bytes from `offset`, if there are so many.
#[inline(always)]
fn window(bytes: &[u8], offset: usize) -> Option<__m512i> {
    bytes.get(offset..offset + 64).map(|bytes| vector(bytemuck::pod_read_unaligned(bytes)))
}

#[inline(always)]
fn vector(lanes: [u32; LANES]) -> __m512i {
    // SAFETY: both types are 64 bytes of any value.
    unsafe { std::mem::transmute(lanes) }
}

/// For each lane, the numbers of the four bytes from the one that holds its bit, which is below
/// 1024.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn byte_pattern(bits: __m512i) -> __m512i {
    let lowest_byte = _mm512_set4_epi32(0x0c0c_0c0c, 0x0808_0808, 0x0404_0404, 0);
    _mm512_add_epi32(
        _mm512_shuffle_epi8(_mm512_srli_epi32::<3>(bits), lowest_byte),
        splat(0x0302_0100),
    )
}

#[inline]
#[target_feature(enable = "avx512f")]
fn splat(value: u32) -> __m512i {
    _mm512_set1_epi32(value as i32)
}

#[inline]
#[target_feature(enable = "avx512f")]
fn counting() -> __m512i {
    _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
}

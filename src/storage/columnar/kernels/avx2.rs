//! The kernels, eight lanes at a time. A byte shuffle stays within half a vector, so each half has
//! its own load.

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};

use super::lanes::{LaneTest, PREFETCH_BYTES};
use crate::storage::columnar::rows::SelectedRows;
use crate::types::simd::prefetch;

const LANES: usize = 8;

/// How far ahead the bytes of scattered rows are asked for.
const PREFETCH_VECTORS: usize = 6;

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")
}

/// Unpacks a prefix of the rows.
#[target_feature(enable = "avx2,popcnt")]
pub fn unpack(bytes: &[u8], width: usize, rows: SelectedRows) -> Vec<u32> {
    let mut lanes = Vec::with_capacity(rows.len());
    let mask = splat((1 << width) - 1);
    // Each lane has the four bytes that hold its value: shift it down, and mask off the rest.
    let extract = |words, bits| {
        _mm256_and_si256(_mm256_srlv_epi32(words, _mm256_and_si256(bits, splat(7))), mask)
    };
    let mut emit = |values: __m256i| lanes.extend_from_slice(&cast::<_, [u32; LANES]>(values));
    match rows {
        SelectedRows::Span { start, len } => {
            // Eight values fill whole bytes, so every vector has the same pattern.
            let first_bit = start as usize * width;
            let bits: [usize; LANES] = std::array::from_fn(|lane| first_bit % 8 + lane * width);
            let second_half = bits[LANES / 2] / 8;
            let byte_in_half =
                |lane: usize| bits[lane] / 8 - if lane < LANES / 2 { 0 } else { second_half };
            let pattern: [u32; LANES] =
                std::array::from_fn(|lane| byte_in_half(lane) as u32 * 0x0101_0101 + 0x0302_0100);
            let pattern = cast(pattern);
            let bits = cast(bits.map(|bit| bit as u32));
            for index in 0..len as usize / LANES {
                let offset = first_bit / 8 + index * width;
                prefetch(bytes, offset + PREFETCH_BYTES);
                let Some(window) = bytes.get(offset..offset + second_half + 16) else { break };
                let (low, high) =
                    (pod_read_unaligned(&window[..16]), pod_read_unaligned(&window[second_half..]));
                emit(extract(_mm256_shuffle_epi8(_mm256_set_m128i(high, low), pattern), bits));
            }
        }
        SelectedRows::List(rows) => {
            let vectors = rows.as_chunks::<LANES>().0;
            // Four rows that lie within sixteen bytes need a load and a shuffle, and no gather, which
            // is slow on many processors. That is tried only where it will nearly always work.
            let span = rows.last().map_or(0, |last| (last - rows[0]) as usize);
            let is_dense = 3 * span * width <= 80 * rows.len();
            for (index, rows) in vectors.iter().enumerate() {
                let byte_of = |lane: usize| rows[lane] as usize * width / 8;
                let bits = _mm256_mullo_epi32(cast(*rows), splat(width as u32));
                let offsets = _mm256_srli_epi32::<3>(bits);
                let half = |first: usize| {
                    let fits = byte_of(first + 3) + 4 <= byte_of(first) + 16;
                    bytes.get(byte_of(first)..)?.get(..16).filter(|_| fits).map(pod_read_unaligned)
                };
                if is_dense && let (Some(low), Some(high)) = (half(0), half(4)) {
                    prefetch(bytes, byte_of(0) + PREFETCH_BYTES);
                    let within_half = _mm256_sub_epi32(offsets, _mm256_shuffle_epi32::<0>(offsets));
                    let first_bytes = _mm256_mullo_epi32(within_half, splat(0x0101_0101));
                    let pattern = _mm256_add_epi32(first_bytes, splat(0x0302_0100));
                    emit(extract(_mm256_shuffle_epi8(_mm256_set_m128i(high, low), pattern), bits));
                    continue;
                }
                let last = byte_of(LANES - 1);
                if last + 4 > bytes.len() {
                    break;
                }
                for ahead in vectors.get(index + PREFETCH_VECTORS).into_iter().flatten().step_by(2)
                {
                    prefetch(bytes, *ahead as usize * width / 8);
                }
                let offsets = _mm256_min_epu32(offsets, splat(last as u32));
                // SAFETY: each load is of four bytes that start at or before `last`.
                let words = unsafe { _mm256_i32gather_epi32::<1>(bytes.as_ptr().cast(), offsets) };
                emit(extract(words, bits));
            }
        }
    }
    lanes
}

/// Selects among a prefix of the rows, and returns its length too.
#[target_feature(enable = "avx2,popcnt")]
pub fn select(lanes: &[u32], rows: SelectedRows, test: LaneTest) -> (Vec<u32>, usize) {
    match test {
        LaneTest::Range { least, span } => compress(lanes, rows, |lanes| {
            // AVX2 has no unsigned comparison, but `min(a, b) == a` means `a <= b`.
            let above_least = _mm256_sub_epi32(lanes, splat(least));
            _mm256_cmpeq_epi32(_mm256_min_epu32(above_least, splat(span)), above_least)
        }),
        LaneTest::Bitmap { words: [], .. } => (Vec::new(), 0),
        LaneTest::Bitmap { offset, words } => compress(lanes, rows, |lanes| {
            let bits = _mm256_add_epi32(lanes, splat(offset));
            let numbers =
                _mm256_min_epu32(_mm256_srli_epi32::<5>(bits), splat(words.len() as u32 - 1));
            // SAFETY: no word number is above the last word's, or above 2^27.
            let found = unsafe { _mm256_i32gather_epi32::<4>(words.as_ptr().cast(), numbers) };
            // Shift the wanted bit up to the top of its lane.
            _mm256_sllv_epi32(found, _mm256_andnot_si256(bits, splat(31)))
        }),
    }
}

/// The rows whose lane passes, and how many lanes were tested. `test` gives its answer in each
/// lane's top bit.
#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn compress(
    lanes: &[u32],
    rows: SelectedRows,
    test: impl Fn(__m256i) -> __m256i,
) -> (Vec<u32>, usize) {
    let vectors = lanes[..rows.len()].as_chunks::<LANES>().0;
    let mut kept = Vec::<u32>::with_capacity(lanes.len());
    let slots = kept.as_mut_ptr();
    let mut count = 0;
    let mut keep = |lanes: &[u32; LANES], rows| {
        let passed = _mm256_movemask_ps(_mm256_castsi256_ps(test(cast(*lanes)))) as u8;
        // Move the rows that passed to the front. All eight are stored, and only those counted.
        let order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(SET_BITS[usize::from(passed)]));
        // SAFETY: `count` is at most the number of lanes before these eight, and there is room for
        // all lanes.
        unsafe {
            _mm256_storeu_si256(slots.add(count).cast(), _mm256_permutevar8x32_epi32(rows, order))
        };
        count += passed.count_ones() as usize;
    };
    match rows {
        SelectedRows::Span { start, .. } => {
            let mut rows =
                _mm256_add_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), splat(start));
            for lanes in vectors {
                keep(lanes, rows);
                rows = _mm256_add_epi32(rows, splat(LANES as u32));
            }
        }
        SelectedRows::List(rows) => {
            for (lanes, rows) in vectors.iter().zip(rows.as_chunks::<LANES>().0) {
                keep(lanes, cast(*rows));
            }
        }
    }
    // SAFETY: the first `count` slots were stored above.
    unsafe { kept.set_len(count) };
    (kept, vectors.len() * LANES)
}

/// For each byte, the positions of its set bits, one to a byte.
static SET_BITS: [i64; 256] = {
    let mut table = [0; 256];
    let mut entry = 0;
    while entry < 256 * 8 {
        let (byte, bit) = (entry / 8, 7 - entry % 8);
        if byte >> bit & 1 == 1 {
            table[byte] = table[byte] << 8 | bit as i64;
        }
        entry += 1;
    }
    table
};

#[inline]
#[target_feature(enable = "avx2")]
fn splat(value: u32) -> __m256i {
    _mm256_set1_epi32(value as i32)
}

//! The kernels, eight lanes at a time. A byte shuffle stays within half a vector, so each half has
//! its own load.
//!
//! There is no gather instruction here. Eight plain loads are faster on most of the processors that
//! have AVX2 and no AVX-512.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use bytemuck::{cast, pod_read_unaligned};

use super::lanes::{LaneTest, PREFETCH_BYTES};
use crate::storage::columnar::rows::SelectedRows;
use crate::types::simd::prefetch;

const LANES: usize = 8;

/// How far ahead the bytes of scattered rows are asked for.
const PREFETCH_VECTORS: usize = 6;

/// Rows that are this many bits apart, on average, nearly always have four within sixteen bytes.
const NEAR_BITS: usize = 18;

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")
}

/// Unpacks a prefix of the rows.
#[target_feature(enable = "avx2,popcnt")]
pub fn unpack(bytes: &[u8], width: usize, rows: SelectedRows) -> Vec<u32> {
    match rows {
        SelectedRows::Span { start, len } => {
            unpack_span(bytes, width, start as usize, len as usize)
        }
        SelectedRows::List(rows) => {
            let span = rows.last().map_or(0, |last| (last - rows[0]) as usize);
            if span * width <= NEAR_BITS * rows.len() {
                unpack_near(bytes, width, rows)
            } else {
                unpack_scattered(bytes, width, rows)
            }
        }
    }
}

#[target_feature(enable = "avx2")]
fn unpack_span(bytes: &[u8], width: usize, start: usize, len: usize) -> Vec<u32> {
    // Eight values fill whole bytes, so every vector has the same pattern.
    let first_bit = start * width;
    let bits: [usize; LANES] = std::array::from_fn(|lane| first_bit % 8 + lane * width);
    let second_half = bits[LANES / 2] / 8;
    let byte_in_half =
        |lane: usize| bits[lane] / 8 - if lane < LANES / 2 { 0 } else { second_half };
    let pattern =
        byte_pattern(cast(std::array::from_fn::<_, LANES, _>(|lane| byte_in_half(lane) as u32)));
    let bits = cast(bits.map(|bit| bit as u32));
    collect(0..len / LANES, |index| {
        let offset = first_bit / 8 + index * width;
        prefetch(bytes, offset + PREFETCH_BYTES);
        let window = bytes.get(offset..offset + second_half + 16)?;
        let halves = _mm256_set_m128i(
            pod_read_unaligned(&window[second_half..]),
            pod_read_unaligned(&window[..16]),
        );
        Some(extract(_mm256_shuffle_epi8(halves, pattern), bits, width))
    })
}

/// Four rows that lie within sixteen bytes need only one load and a shuffle.
#[target_feature(enable = "avx2")]
fn unpack_near(bytes: &[u8], width: usize, rows: &[u32]) -> Vec<u32> {
    collect(rows.as_chunks::<LANES>().0.iter(), |rows| {
        let byte_of = |lane: usize| rows[lane] as usize * width / 8;
        prefetch(bytes, byte_of(0) + PREFETCH_BYTES);
        let half = |first: usize| {
            let fits = byte_of(first + 3) + 4 <= byte_of(first) + 16;
            bytes.get(byte_of(first)..byte_of(first) + 16).filter(|_| fits).map(pod_read_unaligned)
        };
        let bits = _mm256_mullo_epi32(cast(*rows), splat(width as u32));
        let (Some(low), Some(high)) = (half(0), half(4)) else {
            return Some(extract(load_each(bytes, width, rows)?, bits, width));
        };
        let offsets = _mm256_srli_epi32::<3>(bits);
        let within_half = _mm256_sub_epi32(offsets, _mm256_shuffle_epi32::<0>(offsets));
        let words = _mm256_shuffle_epi8(_mm256_set_m128i(high, low), byte_pattern(within_half));
        Some(extract(words, bits, width))
    })
}

#[target_feature(enable = "avx2")]
fn unpack_scattered(bytes: &[u8], width: usize, rows: &[u32]) -> Vec<u32> {
    let vectors = rows.as_chunks::<LANES>().0;
    collect(vectors.iter().enumerate(), |(index, rows)| {
        if let Some(ahead) = vectors.get(index + PREFETCH_VECTORS) {
            for lane in [0, 2, 4, 6] {
                prefetch(bytes, ahead[lane] as usize * width / 8);
            }
        }
        let bits = _mm256_mullo_epi32(cast(*rows), splat(width as u32));
        Some(extract(load_each(bytes, width, rows)?, bits, width))
    })
}

/// The four bytes that hold each row's value, unless they reach past the end.
#[inline(always)]
fn load_each(bytes: &[u8], width: usize, rows: &[u32; LANES]) -> Option<__m256i> {
    let mut words = [0u32; LANES];
    for (word, &row) in words.iter_mut().zip(rows) {
        let offset = row as usize * width / 8;
        *word = pod_read_unaligned(bytes.get(offset..offset + 4)?);
    }
    Some(cast(words))
}

/// The shuffle that gives each lane the four bytes from its offset on.
#[inline]
#[target_feature(enable = "avx2")]
fn byte_pattern(offsets: __m256i) -> __m256i {
    _mm256_add_epi32(_mm256_mullo_epi32(offsets, splat(0x0101_0101)), splat(0x0302_0100))
}

/// Each lane has the four bytes that hold its value: shifts it down, and masks off the rest.
#[inline]
#[target_feature(enable = "avx2")]
fn extract(words: __m256i, bits: __m256i, width: usize) -> __m256i {
    let shifted = _mm256_srlv_epi32(words, _mm256_and_si256(bits, splat(7)));
    _mm256_and_si256(shifted, splat((1 << width) - 1))
}

/// The lanes that `vector` makes of each input, until it makes none.
///
/// It writes to spare capacity. A push would put a call in the loop, for the vector to grow, and the
/// compiler would then keep the loop's constants in memory and not in registers.
#[inline(always)]
fn collect<I>(
    inputs: impl ExactSizeIterator<Item = I>,
    mut vector: impl FnMut(I) -> Option<__m256i>,
) -> Vec<u32> {
    // The caller adds the few rows that do not fill a vector.
    let mut lanes = Vec::<u32>::with_capacity((inputs.len() + 1) * LANES);
    let slots = lanes.spare_capacity_mut().as_chunks_mut::<LANES>().0;
    let mut done = 0;
    for (input, slot) in inputs.zip(slots) {
        let Some(values) = vector(input) else { break };
        *slot = cast::<_, [u32; LANES]>(values).map(MaybeUninit::new);
        done += LANES;
    }
    // SAFETY: the first `done` lanes were stored above.
    unsafe { lanes.set_len(done) };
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
        // A small bitmap fits in one register.
        LaneTest::Bitmap { offset, words } if words.len() <= LANES => {
            let mut table = [0; LANES];
            table[..words.len()].copy_from_slice(words);
            compress(lanes, rows, |lanes| {
                let bits = _mm256_add_epi32(lanes, splat(offset));
                has_bit(_mm256_permutevar8x32_epi32(cast(table), word_numbers(bits, words)), bits)
            })
        }
        LaneTest::Bitmap { offset, words } => compress(lanes, rows, |lanes| {
            let bits = _mm256_add_epi32(lanes, splat(offset));
            let numbers: [u32; LANES] = cast(word_numbers(bits, words));
            // SAFETY: no word number is above the last word's.
            let found = numbers.map(|number| unsafe { *words.get_unchecked(number as usize) });
            has_bit(cast(found), bits)
        }),
    }
}

/// The word that holds each bit, or the last word for a bit past the end. There must be one.
#[inline]
#[target_feature(enable = "avx2")]
fn word_numbers(bits: __m256i, words: &[u32]) -> __m256i {
    _mm256_min_epu32(_mm256_srli_epi32::<5>(bits), splat(words.len() as u32 - 1))
}

/// Shifts each lane's bit of its word up to the top.
#[inline]
#[target_feature(enable = "avx2")]
fn has_bit(words: __m256i, bits: __m256i) -> __m256i {
    _mm256_sllv_epi32(words, _mm256_andnot_si256(bits, splat(31)))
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

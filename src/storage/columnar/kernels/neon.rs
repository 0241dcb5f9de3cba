//! The kernels for 64-bit Arm, four lanes at a time. NEON has no gather, so scattered rows and
//! bitmaps are left to the portable version.

use std::arch::aarch64::*;

use bytemuck::{cast, pod_read_unaligned};

use super::lanes::{LaneTest, PREFETCH_BYTES};
use crate::storage::columnar::rows::SelectedRows;
use crate::types::simd::prefetch;

const LANES: usize = 4;

/// Unpacks a prefix of the rows.
#[target_feature(enable = "neon")]
pub fn unpack(bytes: &[u8], width: usize, rows: SelectedRows) -> Vec<u32> {
    let SelectedRows::Span { start, len } = rows else { return Vec::new() };
    let mut lanes = vec![0; len as usize];
    let mut done = 0;
    let mask = vdupq_n_u32((1 << width) - 1);
    let first_bit = start as usize * width;
    // Eight values fill whole bytes, so every pair of vectors has the same pattern.
    let halves = [0, LANES].map(|first_lane| {
        let first = first_bit % 8 + first_lane * width;
        let bits: [usize; LANES] = std::array::from_fn(|lane| first % 8 + lane * width);
        // Each lane takes the four bytes that hold its value. A negative shift is to the right.
        let pattern: uint8x16_t = cast(bits.map(|bit| bit as u32 / 8 * 0x0101_0101 + 0x0302_0100));
        let shifts: int32x4_t = cast(bits.map(|bit| -((bit % 8) as i32)));
        (first / 8, pattern, shifts)
    });
    let (second_half, ..) = halves[1];
    for index in 0..len as usize / (2 * LANES) {
        let offset = first_bit / 8 + index * width;
        prefetch(bytes, offset + PREFETCH_BYTES);
        let Some(window) = bytes.get(offset..offset + second_half + 16) else { break };
        for (first_byte, pattern, shifts) in halves {
            let source = pod_read_unaligned(&window[first_byte..first_byte + 16]);
            let words = vreinterpretq_u32_u8(vqtbl1q_u8(source, pattern));
            let values = vandq_u32(vshlq_u32(words, shifts), mask);
            lanes[done..done + LANES].copy_from_slice(&cast::<_, [u32; LANES]>(values));
            done += LANES;
        }
    }
    lanes.truncate(done);
    lanes
}

/// Selects among a prefix of the rows, and returns its length too.
#[target_feature(enable = "neon")]
pub fn select(lanes: &[u32], rows: SelectedRows, test: LaneTest) -> (Vec<u32>, usize) {
    let LaneTest::Range { least, span } = test else { return (Vec::new(), 0) };
    let vectors = lanes[..rows.len()].as_chunks::<LANES>().0;
    let mut kept = vec![0; lanes.len()];
    let mut count = 0;
    let mut keep = |lanes: &[u32; LANES], rows: uint32x4_t| {
        let passes = vcleq_u32(vsubq_u32(cast(*lanes), vdupq_n_u32(least)), vdupq_n_u32(span));
        let passed = vaddvq_u32(vandq_u32(passes, cast([1u32, 2, 4, 8])));
        // Move the rows that passed to the front. All four are stored, and only those counted.
        let order = cast(BYTES_OF_SET_LANES[passed as usize % 16]);
        let front: [u32; LANES] = cast(vqtbl1q_u8(vreinterpretq_u8_u32(rows), order));
        kept[count..count + LANES].copy_from_slice(&front);
        count += passed.count_ones() as usize;
    };
    match rows {
        SelectedRows::Span { start, .. } => {
            let mut rows = vaddq_u32(cast([0u32, 1, 2, 3]), vdupq_n_u32(start));
            for lanes in vectors {
                keep(lanes, rows);
                rows = vaddq_u32(rows, vdupq_n_u32(LANES as u32));
            }
        }
        SelectedRows::List(rows) => {
            for (lanes, rows) in vectors.iter().zip(rows.as_chunks::<LANES>().0) {
                keep(lanes, cast(*rows));
            }
        }
    }
    kept.truncate(count);
    (kept, vectors.len() * LANES)
}

/// For each set of lanes, as four bits, the positions of the bytes of those lanes.
static BYTES_OF_SET_LANES: [u128; 16] = {
    let mut table = [0; 16];
    let mut entry = 0;
    while entry < 16 * LANES {
        let set = entry / LANES;
        let lane = LANES - 1 - entry % LANES;
        if set >> lane & 1 == 1 {
            table[set] = table[set] << 32 | (lane as u128 * 0x0404_0404 + 0x0302_0100);
        }
        entry += 1;
    }
    table
};

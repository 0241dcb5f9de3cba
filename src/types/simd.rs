//! Runs a loop with the widest vector instructions that this processor has, and holds the few
//! vector operations that need unsafe code.

#![allow(unsafe_code)]

/// Compiles the expression once per instruction set and picks one at run time. Only what is inlined
/// into the expression benefits, and every use triples its code, so wrap just the hot loop.
macro_rules! simd {
    ($body:expr) => {
        $crate::types::simd::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}

pub(crate) use simd;

#[multiversion::multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+bmi1+bmi2+lzcnt+popcnt",
    "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"
))]
/// Runs `body` in the copy of this function that suits the processor. Use it through `simd!`.
pub fn dispatch<R, F: FnOnce() -> R>(body: F) -> R {
    body()
}

/// Asks for the cache line that holds `slice[index]`. An index out of range is harmless.
#[inline(always)]
pub fn prefetch<T>(slice: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(slice.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, whatever the address, and changes no register or memory.
    unsafe {
        let address = slice.as_ptr().wrapping_add(index);
        std::arch::asm!(
            "prfm pldl1keep, [{}]",
            in(reg) address,
            options(nostack, readonly, preserves_flags)
        );
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = (slice, index);
}

/// Asks for the cache lines of a short string, or for the first three of a long one.
#[inline(always)]
pub fn prefetch_start(bytes: &[u8]) {
    for offset in [0, 64, 128] {
        prefetch(bytes, bytes.len().min(offset));
    }
}

/// Fills a vector from `inputs`, with a running state that stays in registers.
#[inline(always)]
pub fn fill<I, U, S: Default>(
    inputs: impl ExactSizeIterator<Item = I>,
    step: impl Fn(&mut S, I) -> U,
) -> (Vec<U>, S) {
    let mut out = Vec::with_capacity(inputs.len());
    let mut state = S::default();
    let mut written = 0;
    for (slot, input) in out.spare_capacity_mut().iter_mut().zip(inputs) {
        slot.write(step(&mut state, input));
        written += 1;
    }
    // SAFETY: the first `written` slots were just written.
    unsafe { out.set_len(written) };
    (out, state)
}

/// A bit for each byte that is one of `special`, lowest first.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn marks_in<const N: usize>(chunk: &[u8; 64], special: [u8; N]) -> u64 {
    use std::arch::x86_64::*;
    let mut marks = 0;
    for (index, bytes) in chunk.as_chunks::<16>().0.iter().enumerate() {
        // SAFETY: SSE2 is part of x86-64, and the load reads exactly the sixteen bytes of `bytes`.
        let found = unsafe {
            let bytes = _mm_loadu_si128(bytes.as_ptr().cast());
            let mut found = _mm_setzero_si128();
            for wanted in special {
                found = _mm_or_si128(found, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted as i8)));
            }
            _mm_movemask_epi8(found)
        };
        marks |= u64::from(found as u16) << (16 * index);
    }
    marks
}

/// The same for Arm, which has no instruction that gathers a bit from each byte. Each byte keeps
/// the bit of its place among eight, and neighbours are added until eight make one.
#[cfg(target_arch = "aarch64")]
#[inline(always)]
pub fn marks_in<const N: usize>(chunk: &[u8; 64], special: [u8; N]) -> u64 {
    use std::arch::aarch64::*;
    // SAFETY: NEON is part of every 64-bit Arm system that skep runs on, and no pointer is used.
    unsafe {
        let place_bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
        let vectors: [uint8x16_t; 4] = bytemuck::cast(*chunk);
        let [a, b, c, d] = vectors.map(|bytes| {
            let mut found = vdupq_n_u8(0);
            for wanted in special {
                found = vorrq_u8(found, vceqq_u8(bytes, vdupq_n_u8(wanted)));
            }
            vandq_u8(found, place_bits)
        });
        let fours = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
        vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
    }
}

/// The same for other processors. The comparisons vectorize, and a multiplication gathers eight of
/// their results into a byte.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
#[inline(always)]
pub fn marks_in<const N: usize>(chunk: &[u8; 64], special: [u8; N]) -> u64 {
    let found =
        chunk.map(|byte| special.iter().fold(0, |found, &wanted| found | u8::from(byte == wanted)));
    let gathered = found
        .as_chunks()
        .0
        .iter()
        .map(|&eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56);
    gathered.rfold(0, |marks, byte| marks << 8 | byte)
}

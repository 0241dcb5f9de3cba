//! Runs a loop with the widest vector instructions that this processor has.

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
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (slice, index);
}

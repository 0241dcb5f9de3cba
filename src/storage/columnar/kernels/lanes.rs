//! What the kernels for all instruction sets share.

/// A test of a 32-bit lane. Its arithmetic wraps.
#[derive(Clone, Copy, Debug)]
pub enum LaneTest<'a> {
    /// `lane - least <= span`
    Range { least: u32, span: u32 },
    /// Bit `lane + offset` is set. A bit past the end is looked for in the last word, which must be
    /// zero.
    Bitmap { offset: u32, words: &'a [u32] },
}

/// How far ahead bytes are asked for. The processor's own prefetching stops at the end of each
/// page.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub const PREFETCH_BYTES: usize = 2048;

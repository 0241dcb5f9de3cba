//! A limit on the bytes that string and array functions may produce for one batch.
//!
//! Nothing reserves memory for a batch in flight, and `repeat(s, n)` can make one of any size. So
//! the results of such functions are added up while a batch is evaluated. Past the allowance, the
//! operator tries fewer rows or fails.

use crate::base::error::{Error, Result, bail, error};
use crate::base::memory::format_bytes;

/// The longest string that a function makes.
const MAX_STRING_BYTES: usize = 1 << 28;

/// The limit, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Allowance(usize);

impl Allowance {
    const MIN_BYTES: usize = 16 << 20;
    const MAX_BYTES: usize = 1 << 31;

    /// The allowance of a database that has this memory limit.
    pub fn under(memory_limit: usize) -> Self {
        Self((memory_limit / 4).clamp(Self::MIN_BYTES, Self::MAX_BYTES))
    }

    pub fn bytes(self) -> usize {
        self.0
    }

    /// Fails if one string may not be this long.
    #[inline]
    pub fn check_string(self, bytes: usize) -> Result<()> {
        if bytes > MAX_STRING_BYTES {
            bail!(
                Limit,
                "a function would make a string of more than {} MiB",
                MAX_STRING_BYTES >> 20
            );
        }
        self.check_batch(bytes)
    }

    /// Fails if the results for one batch may not be this large.
    #[inline]
    pub fn check_batch(self, bytes: usize) -> Result<()> {
        if bytes > self.0 { Err(self.exceeded()) } else { Ok(()) }
    }

    #[cold]
    fn exceeded(self) -> Error {
        let limit = format_bytes(self.0 as u64);
        error!(OutOfMemory, "functions would make more than {limit} at once")
            .with_hint("they may use a quarter of memory_limit, and at most 2 GB")
    }
}

impl Default for Allowance {
    fn default() -> Self {
        Self(Self::MAX_BYTES)
    }
}

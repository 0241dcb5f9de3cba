//! How much the functions that make strings and arrays may make from one batch.
//!
//! Nothing reserves memory for a batch in flight, and `repeat(s, n)` can make one of any size. So
//! the results of such functions are added up while a batch is evaluated. Past the allowance, the
//! operator tries fewer rows or fails.

use crate::base::error::{Result, bail, error};
use crate::base::memory::format_bytes;

/// The longest string that a function makes.
const MAX_STRING_BYTES: usize = 1 << 28;

#[derive(Clone, Copy, Debug)]
pub struct Allowance(usize);

impl Allowance {
    const LEAST_BYTES: usize = 16 << 20;
    const MOST_BYTES: usize = 1 << 31;

    pub fn under(memory_limit: usize) -> Self {
        Self((memory_limit / 4).clamp(Self::LEAST_BYTES, Self::MOST_BYTES))
    }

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

    pub fn check_batch(self, bytes: usize) -> Result<()> {
        if bytes > self.0 {
            let error = error!(
                OutOfMemory,
                "functions would make more than {} at once",
                format_bytes(self.0 as u64)
            );
            return Err(error.with_hint("they may use a quarter of memory_limit, and at most 2 GB"));
        }
        Ok(())
    }
}

impl Default for Allowance {
    fn default() -> Self {
        Self(Self::MOST_BYTES)
    }
}

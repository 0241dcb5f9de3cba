//! Verifies, for `skep check`, what a filter on a chunk's codes assumes and decoding does not test.

use super::bytes::malformed;
use super::{Chunk, Values};
use crate::error::Result;

impl Chunk {
    /// If this passes and the chunk decodes, a filter on its codes agrees with the filter on its values.
    pub fn check(&self, rows: usize) -> Result<()> {
        match &self.values {
            Values::Bool(values) if values.base < 0 || values.value_of(values.greatest_code) > 1 => {
                Err(malformed("a boolean is neither 0 nor 1"))
            }
            Values::Dictionary { values, codes }
                if codes.base < 0 || codes.value_of(codes.greatest_code) >= values.len() as i64 =>
            {
                Err(malformed("a code is not in its dictionary"))
            }
            values => values.codes().map_or(Ok(()), |codes| codes.check(rows)),
        }
    }
}

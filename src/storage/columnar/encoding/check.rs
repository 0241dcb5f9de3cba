//! Verifies, for `skep check`, what reading part of a chunk, or filtering on its codes, takes on
//! trust.

use super::bytes::malformed;
use super::chunk::{ChunkValues, ColumnChunk};
use crate::base::error::Result;

impl ColumnChunk {
    /// If this passes and the chunk decodes, every way of reading it gives the same values.
    pub fn check(&self, rows: usize) -> Result<()> {
        match &self.values {
            ChunkValues::Bool(values)
                if values.base < 0 || values.value_of(values.greatest_code) > 1 =>
            {
                Err(malformed("a boolean is neither 0 nor 1"))
            }
            ChunkValues::Dictionary { values, codes }
                if codes.base < 0 || codes.value_of(codes.greatest_code) >= values.len() as i64 =>
            {
                Err(malformed("a code is not in its dictionary"))
            }
            ChunkValues::Text(strings) => strings.check(rows),
            ChunkValues::List { count, items, .. } => items.check(*count),
            ChunkValues::Struct(fields) => fields.iter().try_for_each(|field| field.check(rows)),
            values => values.codes().map_or(Ok(()), |codes| codes.check(rows)),
        }
    }
}

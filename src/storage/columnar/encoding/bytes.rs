//! The headers of chunks: tags and variable-length integers, read with every length checked.

use arrow_buffer::Buffer;
use integer_encoding::{VarInt, VarIntWriter};

use crate::base::error::{Error, Result, error};

#[cold]
pub fn malformed(what: &str) -> Error {
    error!(Corrupt, "a column chunk is malformed: {what}")
}

/// Seven bits a byte, lowest first; the top bit says that more follow.
pub fn put_unsigned(out: &mut Vec<u8>, value: u64) {
    out.write_varint(value).expect("writing to a vector cannot fail");
}

/// Zigzag, so that a number near zero is short whatever its sign.
pub fn put_signed(out: &mut Vec<u8>, value: i64) {
    out.write_varint(value).expect("writing to a vector cannot fail");
}

/// Reads a chunk from front to back.
pub struct ChunkInput {
    bytes: Buffer,
    position: usize,
}

impl ChunkInput {
    pub fn new(bytes: Buffer) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn byte(&mut self) -> Result<u8> {
        let byte = *self.bytes.get(self.position).ok_or_else(|| malformed("it ends early"))?;
        self.position += 1;
        Ok(byte)
    }

    pub fn unsigned(&mut self) -> Result<u64> {
        self.varint()
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.varint()
    }

    fn varint<T: VarInt>(&mut self) -> Result<T> {
        let rest = &self.bytes[self.position..];
        let Some((value, length)) = T::decode_var(rest) else {
            let is_cut_short = rest.len() < u64::MAX.required_space();
            return Err(malformed(if is_cut_short {
                "it ends early"
            } else {
                "a number is too long"
            }));
        };
        self.position += length;
        Ok(value)
    }

    /// A number of things that is at most `limit`.
    pub fn count(&mut self, limit: usize) -> Result<usize> {
        let count = usize::try_from(self.unsigned()?).ok().filter(|&count| count <= limit);
        count.ok_or_else(|| malformed("a count is too large"))
    }

    /// The next `len` bytes, without a copy.
    pub fn take(&mut self, len: usize) -> Result<Buffer> {
        if len > self.bytes.len() - self.position {
            return Err(malformed("it ends early"));
        }
        self.position += len;
        Ok(self.bytes.slice_with_length(self.position - len, len))
    }

    /// Fails unless every byte has been read.
    pub fn finish(self) -> Result<()> {
        if self.position == self.bytes.len() {
            Ok(())
        } else {
            Err(malformed("it has bytes left over"))
        }
    }
}

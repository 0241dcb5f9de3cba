//! The headers of chunks: tags and variable-length integers, read with every length checked.

use arrow_buffer::Buffer;

use crate::error::{Error, Result, error};

#[cold]
pub fn malformed(what: &str) -> Error {
    error!(Corrupt, "a column chunk is malformed: {what}")
}

/// Seven bits a byte, lowest first; the top bit says that more follow.
pub fn put_unsigned(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Zigzag, so that a number near zero is short whatever its sign.
pub fn put_signed(out: &mut Vec<u8>, value: i64) {
    put_unsigned(out, (value << 1 ^ value >> 63) as u64);
}

/// Reads a chunk from front to back.
pub struct Input {
    bytes: Buffer,
    position: usize,
}

impl Input {
    pub fn new(bytes: Buffer) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn byte(&mut self) -> Result<u8> {
        let byte = *self.bytes.get(self.position).ok_or_else(|| malformed("it ends early"))?;
        self.position += 1;
        Ok(byte)
    }

    pub fn unsigned(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(malformed("a number is too long"))
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.unsigned().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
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

    pub fn finish(self) -> Result<()> {
        if self.position == self.bytes.len() { Ok(()) } else { Err(malformed("it has bytes left over")) }
    }
}

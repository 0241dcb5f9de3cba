//! ORC's compression. Every stream and footer is a series of blocks, each with a header of three
//! bytes: twice its length, plus one if it is stored as it is.

use std::io;

use super::messages::{CompressionKind, PostScript};
use crate::base::error::{Result, bail};
use crate::files::binary::allowance::{Allowance, from_codec};
use crate::files::binary::guard::damaged;
use crate::files::binary::varint::take;
use crate::files::codecs::BlockCodec;

/// The size of block that skep writes, and that a file has unless it says otherwise.
pub const BLOCK_BYTES: usize = 256 << 10;

/// A block's header has 23 bits for its length.
const MAX_BLOCK_BYTES: u64 = 1 << 23;

#[derive(Clone, Copy, Debug)]
pub struct StreamCompression {
    /// Without one, a stream has no blocks either.
    pub codec: Option<BlockCodec>,
    pub block_bytes: usize,
}

impl StreamCompression {
    pub fn of(postscript: &PostScript) -> Result<Self> {
        let Ok(kind) = CompressionKind::try_from(postscript.compression.unwrap_or(0)) else {
            bail!(Unsupported, "its compression is not one of zlib, Snappy, LZO, LZ4 and zstd");
        };
        let block_bytes = postscript.compression_block_size.unwrap_or(BLOCK_BYTES as u64);
        if kind != CompressionKind::None && block_bytes > MAX_BLOCK_BYTES {
            return Err(damaged("its block size is too large"));
        }
        Ok(Self { codec: codec_of(kind), block_bytes: block_bytes as usize })
    }
}

pub fn codec_of(kind: CompressionKind) -> Option<BlockCodec> {
    match kind {
        CompressionKind::None => None,
        CompressionKind::Zlib => Some(BlockCodec::Deflate),
        CompressionKind::Snappy => Some(BlockCodec::Snappy),
        CompressionKind::Lzo => Some(BlockCodec::Lzo),
        CompressionKind::Lz4 => Some(BlockCodec::Lz4),
        CompressionKind::Zstd => Some(BlockCodec::Zstd),
    }
}

/// Appends a stream to `out` as a file holds it, and returns its length there.
pub fn write_stream(out: &mut Vec<u8>, bytes: &[u8], kind: CompressionKind) -> io::Result<u64> {
    let start = out.len();
    let Some(codec) = codec_of(kind) else {
        out.extend_from_slice(bytes);
        return Ok(bytes.len() as u64);
    };
    for block in bytes.chunks(BLOCK_BYTES) {
        let compressed = codec.compress(block)?;
        let is_original = compressed.len() >= block.len();
        let stored = if is_original { block } else { &compressed };
        let header = stored.len() << 1 | usize::from(is_original);
        out.extend_from_slice(&header.to_le_bytes()[..3]);
        out.extend_from_slice(stored);
    }
    Ok((out.len() - start) as u64)
}

/// Reads one stream, decompressing a block at a time.
pub struct StreamReader {
    compression: StreamCompression,
    stored: Vec<u8>,
    /// Where in `stored` the next block begins.
    next_block: usize,
    block: Vec<u8>,
    /// How much of `block` has been read.
    position: usize,
}

impl StreamReader {
    pub fn new(stored: Vec<u8>, compression: StreamCompression) -> Self {
        let (stored, block) = match compression.codec {
            Some(_) => (stored, Vec::new()),
            None => (Vec::new(), stored),
        };
        Self { compression, stored, next_block: 0, block, position: 0 }
    }

    /// Whether any byte is left. If so, the current block has one.
    fn has_more(&mut self) -> Result<bool> {
        while self.position == self.block.len() {
            let mut rest = &self.stored[self.next_block..];
            let Some(codec) = self.compression.codec.filter(|_| !rest.is_empty()) else {
                return Ok(false);
            };
            let header = take(&mut rest, 3)?;
            let header = u32::from_le_bytes([header[0], header[1], header[2], 0]);
            let stored = take(&mut rest, (header >> 1).into())?;
            let limit = self.compression.block_bytes;
            self.block = if header & 1 == 1 {
                stored.to_vec()
            } else {
                codec.decompress(stored, limit).map_err(|error| match error.kind() {
                    io::ErrorKind::FileTooLarge => damaged(error),
                    _ => from_codec(error, limit),
                })?
            };
            self.position = 0;
            self.next_block = self.stored.len() - rest.len();
        }
        Ok(true)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        if self.position == self.block.len() && !self.has_more()? {
            return Err(damaged("a stream ends early"));
        }
        self.position += 1;
        Ok(self.block[self.position - 1])
    }

    /// The result grows only as the bytes turn out to be there.
    pub fn bytes(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count.min(BLOCK_BYTES));
        while bytes.len() < count {
            if !self.has_more()? {
                return Err(damaged("a stream ends early"));
            }
            let available = &self.block[self.position..];
            let taken = available.len().min(count - bytes.len());
            bytes.extend_from_slice(&available[..taken]);
            self.position += taken;
        }
        Ok(bytes)
    }

    pub fn read_to_end(mut self, allowance: &mut Allowance) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while self.has_more()? {
            allowance.spend(self.block.len() as u64, 1)?;
            bytes.extend_from_slice(&self.block[self.position..]);
            self.position = self.block.len();
        }
        Ok(bytes)
    }

    /// Seven bits to a byte, lowest first. Those of decimals have up to 128 bits.
    #[inline]
    pub fn varint(&mut self) -> Result<u128> {
        let mut value = 0;
        for shift in (0..u128::BITS).step_by(7) {
            let byte = self.byte()?;
            value |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(damaged("a number is too long"))
    }
}

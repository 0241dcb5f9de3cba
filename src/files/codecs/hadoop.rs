//! The framing that Hadoop puts around Snappy, LZ4 and LZO. Lengths are 32 bits, highest byte
//! first.
//!
//! ```text
//! stream   block block ...
//! block    its length when decompressed, and then as many chunks as make up that length
//! chunk    its compressed length, and its bytes
//! ```

use std::io::{self, BufRead, Read};

use super::block::{BlockCodec, too_large};

/// The largest chunk that is read. Hadoop's are 256 KB unless it is told otherwise.
pub const MAX_CHUNK_BYTES: usize = 16 << 20;

/// Gives a decompressed stream a chunk at a time.
pub trait ChunkSource {
    /// `None` at the end of the stream.
    fn next_chunk(&mut self) -> io::Result<Option<Vec<u8>>>;
}

/// Reads the chunks of a source as one stream.
pub struct ChunkReader<S> {
    source: S,
    chunk: io::Cursor<Vec<u8>>,
}

impl<S> ChunkReader<S> {
    pub fn new(source: S) -> Self {
        Self { source, chunk: io::Cursor::default() }
    }
}

impl<S: ChunkSource> Read for ChunkReader<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            let Some(chunk) = self.source.next_chunk()? else { return Ok(0) };
            self.chunk = io::Cursor::new(chunk);
        }
        self.chunk.read(buffer)
    }
}

pub struct HadoopBlocks<R> {
    input: R,
    codec: BlockCodec,
    /// The decompressed bytes of the current block that are still to come.
    remaining: usize,
}

impl<R> HadoopBlocks<R> {
    pub fn new(input: R, codec: BlockCodec) -> Self {
        Self { input, codec, remaining: 0 }
    }
}

impl<R: BufRead> ChunkSource for HadoopBlocks<R> {
    fn next_chunk(&mut self) -> io::Result<Option<Vec<u8>>> {
        while self.remaining == 0 {
            if self.input.fill_buf()?.is_empty() {
                return Ok(None);
            }
            self.remaining = read_u32(&mut self.input)? as usize;
        }
        let length = read_u32(&mut self.input)?;
        let compressed = read_chunk(&mut self.input, length as usize)?;
        let chunk = self.codec.decompress(&compressed, self.remaining.min(MAX_CHUNK_BYTES))?;
        self.remaining -= chunk.len();
        Ok(Some(chunk))
    }
}

pub fn read_u32(input: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    fill(input, &mut bytes)?;
    Ok(u32::from_be_bytes(bytes))
}

pub fn read_chunk(input: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    if length > MAX_CHUNK_BYTES {
        return Err(too_large(MAX_CHUNK_BYTES));
    }
    let mut bytes = vec![0; length];
    fill(input, &mut bytes)?;
    Ok(bytes)
}

fn fill(input: &mut impl Read, buffer: &mut [u8]) -> io::Result<()> {
    input.read_exact(buffer).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other("its compressed data ends early"),
        _ => error,
    })
}

//! The files of the program `lzop`, which are Hadoop's `.lzo` files too.
//!
//! ```text
//! file    header, blocks, and a length of zero; several may be joined end to end
//! block   its length, its compressed length, the checksums that the header's flags name, its bytes
//! ```

use std::io::{self, BufRead};

use super::block::BlockCodec;
use super::hadoop::{ChunkSource, MAX_CHUNK_BYTES, read_chunk, read_u32};

pub const MAGIC: &[u8] = b"\x89LZO\0\r\n\x1a\n";

const ADLER32_OF_DATA: u32 = 0x1;
const ADLER32_OF_COMPRESSED: u32 = 0x2;
const EXTRA_FIELD: u32 = 0x40;
const CRC32_OF_DATA: u32 = 0x100;
const CRC32_OF_COMPRESSED: u32 = 0x200;
const FILTER: u32 = 0x800;

/// The version of `lzop` from which the header has had its present form.
const OLDEST_VERSION: u16 = 0x0940;

pub struct LzopBlocks<R> {
    input: R,
    /// Those of the current file's header. `None` before a header.
    flags: Option<u32>,
}

impl<R: BufRead> LzopBlocks<R> {
    pub fn new(input: R) -> Self {
        Self { input, flags: None }
    }

    /// Returns the flags.
    fn read_header(&mut self) -> io::Result<u32> {
        let input = &mut self.input;
        if read_chunk(input, MAGIC.len())? != MAGIC {
            return Err(io::Error::other("other bytes follow its LZO data"));
        }
        // Three versions of two bytes each, the method and the level.
        let versions = read_chunk(input, 8)?;
        let flags = read_u32(input)?;
        if u16::from_be_bytes([versions[0], versions[1]]) < OLDEST_VERSION || flags & FILTER != 0 {
            return Err(io::Error::other("it is from an lzop before 0.94, or has a filter"));
        }
        // The file's mode and time take twelve bytes. Its name and a checksum follow.
        let name_length = read_chunk(input, 13)?[12];
        read_chunk(input, usize::from(name_length) + 4)?;
        if flags & EXTRA_FIELD != 0 {
            let length = read_u32(input)?;
            read_chunk(input, length as usize + 4)?;
        }
        Ok(flags)
    }

    fn read_block(&mut self, length: usize, flags: u32) -> io::Result<Vec<u8>> {
        let stored_length = read_u32(&mut self.input)? as usize;
        let is_compressed = stored_length < length;
        let mut checksum =
            |flag| (flags & flag != 0).then(|| read_u32(&mut self.input)).transpose();
        let adler32 = checksum(ADLER32_OF_DATA)?;
        let crc32 = checksum(CRC32_OF_DATA)?;
        if is_compressed {
            checksum(ADLER32_OF_COMPRESSED)?;
            checksum(CRC32_OF_COMPRESSED)?;
        }

        let mut block = read_chunk(&mut self.input, stored_length)?;
        if is_compressed {
            block = BlockCodec::Lzo.decompress(&block, length.min(MAX_CHUNK_BYTES))?;
        }
        let is_intact = block.len() == length
            && adler32.is_none_or(|sum| sum == adler2::adler32_slice(&block))
            && crc32.is_none_or(|sum| sum == crc32fast::hash(&block));
        if is_intact { Ok(block) } else { Err(io::Error::other("an LZO block is damaged")) }
    }
}

impl<R: BufRead> ChunkSource for LzopBlocks<R> {
    fn next_chunk(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            match self.flags {
                None if self.input.fill_buf()?.is_empty() => return Ok(None),
                None => self.flags = Some(self.read_header()?),
                Some(flags) => match read_u32(&mut self.input)? {
                    0 => self.flags = None,
                    length => return self.read_block(length as usize, flags).map(Some),
                },
            }
        }
    }
}

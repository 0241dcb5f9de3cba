//! Codecs whose unit is one block in memory, with no framing of their own.

use std::io::{self, Read, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockCodec {
    /// Without zlib's header and checksum.
    Deflate,
    Snappy,
    Lz4,
    Lzo,
    Zstd,
}

impl BlockCodec {
    /// Fails if the block holds more than `limit` bytes.
    pub fn decompress(self, block: &[u8], limit: usize) -> io::Result<Vec<u8>> {
        // Neither LZ4 nor LZO records a block's size, nor packs more than this into a byte.
        const MAX_RATIO: usize = 256;
        let room = limit.min(block.len().saturating_mul(MAX_RATIO));
        match self {
            Self::Deflate => read_at_most(flate2::bufread::DeflateDecoder::new(block), limit),
            Self::Snappy if snap::raw::decompress_len(block)? > limit => Err(too_large(limit)),
            Self::Snappy => Ok(snap::raw::Decoder::new().decompress_vec(block)?),
            Self::Lz4 => lz4_flex::block::decompress(block, room).map_err(io::Error::other),
            Self::Lzo => {
                lzo::decompress(block, room).map_err(|error| io::Error::other(error.to_string()))
            }
            #[cfg(feature = "zstd")]
            Self::Zstd => read_at_most(zstd::Decoder::with_buffer(block)?, limit),
            #[cfg(not(feature = "zstd"))]
            Self::Zstd => Err(left_out("zstd")),
        }
    }

    pub fn compress(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Deflate => {
                let mut encoder =
                    flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(bytes)?;
                encoder.finish()
            }
            Self::Snappy => Ok(snap::raw::Encoder::new().compress_vec(bytes)?),
            Self::Lz4 => Ok(lz4_flex::block::compress(bytes)),
            Self::Lzo => Err(io::Error::other("skep reads LZO, but does not write it")),
            #[cfg(feature = "zstd")]
            Self::Zstd => zstd::bulk::compress(bytes, 0),
            #[cfg(not(feature = "zstd"))]
            Self::Zstd => Err(left_out("zstd")),
        }
    }
}

/// All that a decoder gives, unless that is more than `limit` bytes.
pub fn read_at_most(decoder: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    decoder.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

pub fn too_large(limit: usize) -> io::Error {
    let message = format!("a compressed block holds more than {limit} bytes");
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

/// The error for a codec whose cargo feature is off.
#[cfg(not(all(feature = "zstd", feature = "bzip2", feature = "xz")))]
pub fn left_out(codec: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("this build of skep leaves out {codec}"))
}

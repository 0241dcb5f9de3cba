//! Codecs that compress a whole file, and how to tell which one a file has.

use std::io::{self, BufRead, Read};

use super::block::{BlockCodec, read_at_most};
use super::hadoop::{ChunkReader, HadoopBlocks};
use super::lzop::{self, LzopBlocks};

pub type ByteStream<'a> = Box<dyn Read + Send + 'a>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamCodec {
    Gzip,
    Zlib,
    Zstd,
    Bzip2,
    Xz,
    Lzop,
    /// What the program `lz4` writes.
    Lz4Frames,
    SnappyFrames,
    /// Blocks in Hadoop's framing.
    Hadoop(BlockCodec),
}

/// The endings of compressed files' names.
const EXTENSIONS: &[&str] =
    &["gz", "zst", "bz2", "xz", "lzo", "lzo_deflate", "lz4", "snappy", "sz", "deflate"];

impl StreamCodec {
    /// Judges by a file's first bytes or, for Hadoop's codecs, which have no magic, by its name.
    pub fn of_file(start: &[u8], name: &str) -> Option<Self> {
        let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
        Some(match (start, extension.as_deref()) {
            ([0x1f, 0x8b, ..], _) => Self::Gzip,
            // The second is a frame to be skipped, with which `pzstd` begins.
            ([0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..], _) => Self::Zstd,
            // After the level comes the magic of a block, or of the end.
            ([b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..], _) => Self::Bzip2,
            ([b'B', b'Z', b'h', _, 0x17, 0x72, 0x45, ..], _) => Self::Bzip2,
            ([0xfd, b'7', b'z', b'X', b'Z', ..], _) => Self::Xz,
            ([0x04, 0x22, 0x4d, 0x18, ..], _) => Self::Lz4Frames,
            _ if start.starts_with(b"\xff\x06\0\0sNaPpY") => Self::SnappyFrames,
            _ if start.starts_with(lzop::MAGIC) => Self::Lzop,
            ([], _) => return None,
            (_, Some("deflate")) => Self::Zlib,
            (_, Some("snappy")) => Self::Hadoop(BlockCodec::Snappy),
            (_, Some("lz4")) => Self::Hadoop(BlockCodec::Lz4),
            (_, Some("lzo_deflate" | "lzo")) => Self::Hadoop(BlockCodec::Lzo),
            _ => return None,
        })
    }

    /// The codec of one of Hadoop's classes, such as `org.apache.hadoop.io.compress.GzipCodec`.
    pub fn of_hadoop_class(class: &str) -> Option<Self> {
        Some(match class.rsplit('.').next()? {
            "DefaultCodec" | "DeflateCodec" => Self::Zlib,
            "GzipCodec" => Self::Gzip,
            "BZip2Codec" => Self::Bzip2,
            "ZStandardCodec" => Self::Zstd,
            "SnappyCodec" => Self::Hadoop(BlockCodec::Snappy),
            "Lz4Codec" => Self::Hadoop(BlockCodec::Lz4),
            "LzoCodec" => Self::Hadoop(BlockCodec::Lzo),
            "LzopCodec" => Self::Lzop,
            _ => return None,
        })
    }

    /// A file's name, in lower case, without the ending that a codec gave it.
    pub fn strip_extension(name: &str) -> &str {
        match name.rsplit_once('.') {
            Some((stem, extension)) if EXTENSIONS.contains(&extension) => stem,
            _ => name,
        }
    }

    /// Streams that are joined end to end are read as one.
    pub fn decoder<'a>(self, input: impl BufRead + Send + 'a) -> io::Result<ByteStream<'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Zlib => Box::new(ZlibStreams(flate2::bufread::ZlibDecoder::new(Box::new(input)))),
            #[cfg(feature = "zstd")]
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
            #[cfg(not(feature = "zstd"))]
            Self::Zstd => return Err(super::block::left_out("zstd")),
            #[cfg(feature = "bzip2")]
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            #[cfg(not(feature = "bzip2"))]
            Self::Bzip2 => return Err(super::block::left_out("bzip2")),
            #[cfg(feature = "xz")]
            Self::Xz => {
                // Twice what `xz -9` needs.
                const MEMORY_KB: u32 = 128 << 10;
                Box::new(lzma_rust2::XzReader::new_mem_limit(input, true, MEMORY_KB))
            }
            #[cfg(not(feature = "xz"))]
            Self::Xz => return Err(super::block::left_out("xz")),
            Self::Lzop => Box::new(ChunkReader::new(LzopBlocks::new(input))),
            Self::Lz4Frames => Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(input))),
            Self::SnappyFrames => Box::new(snap::read::FrameDecoder::new(input)),
            Self::Hadoop(codec) => Box::new(ChunkReader::new(HadoopBlocks::new(input, codec))),
        })
    }

    /// Fails if the stream holds more than `limit` bytes.
    pub fn decompress(self, stream: &[u8], limit: usize) -> io::Result<Vec<u8>> {
        read_at_most(self.decoder(stream)?, limit)
    }
}

/// The crate's decoder stops at the end of the first stream.
struct ZlibStreams<'a>(flate2::bufread::ZlibDecoder<Box<dyn BufRead + Send + 'a>>);

impl Read for ZlibStreams<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.0.read(buffer)?;
            if read > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(read);
            }
            let rest = std::mem::replace(self.0.get_mut(), Box::new(io::empty()));
            self.0.reset(rest);
        }
    }
}

/// The crate's decoder reports an end after each frame.
struct Lz4Frames<R: Read>(lz4_flex::frame::FrameDecoder<R>);

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.0.read(buffer)?;
            if read > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(read);
            }
        }
    }
}

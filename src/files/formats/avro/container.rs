//! The frame of an Avro file. Counts and sizes are signed varints.
//!
//! ```text
//! header   "Obj" and 1, a map of metadata with the schema and the codec, a marker of 16 bytes
//! block    its count of rows, its size, its compressed rows, the marker
//! ```

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Seek};

use integer_encoding::{VarInt, VarIntReader};

use crate::base::error::{Result, bail};
use crate::files::binary::allowance::{Allowance, from_codec};
use crate::files::binary::guard::damaged;
use crate::files::binary::varint::signed;
use crate::files::codecs::{BlockCodec, StreamCodec};
use crate::files::encoder::Compression;
use crate::files::input::FileReader;
use crate::files::names::shown;

const MAGIC: &[u8; 4] = b"Obj\x01";
pub const SCHEMA_KEY: &str = "avro.schema";
pub const CODEC_KEY: &str = "avro.codec";

/// The most that a header's metadata may take.
const MAX_HEADER_BYTES: usize = 16 << 20;

pub type Marker = [u8; 16];

#[derive(Clone, Copy, Debug)]
pub enum AvroCodec {
    None,
    Block(BlockCodec),
    Stream(StreamCodec),
}

/// Where the rows of one block are stored.
#[derive(Clone, Copy, Debug)]
pub struct BlockExtent {
    pub rows: u64,
    pub start: u64,
    pub length: u64,
}

pub struct Container {
    pub metadata: HashMap<String, String>,
    pub codec: AvroCodec,
    pub blocks: Vec<BlockExtent>,
}

/// Reads the header, and finds every block.
pub fn open(file: &FileReader) -> Result<Container> {
    let mut input = BufReader::new(file.at(0));
    let mut magic = [0; MAGIC.len()];
    if input.read_exact(&mut magic).is_err() || magic != *MAGIC {
        bail!(Data, "it does not begin as an Avro container file does");
    }
    let metadata = read_metadata(&mut input)?;
    let mut marker = Marker::default();
    input.read_exact(&mut marker).map_err(damaged)?;
    let first_block = input.stream_position()?;
    let codec = match metadata.get(CODEC_KEY).map_or("null", String::as_str) {
        "null" => AvroCodec::None,
        "deflate" => AvroCodec::Block(BlockCodec::Deflate),
        "snappy" => AvroCodec::Block(BlockCodec::Snappy),
        "zstandard" => AvroCodec::Block(BlockCodec::Zstd),
        "bzip2" => AvroCodec::Stream(StreamCodec::Bzip2),
        "xz" => AvroCodec::Stream(StreamCodec::Xz),
        other => bail!(Unsupported, "skep does not have its codec, {}", shown(other)),
    };
    Ok(Container { metadata, codec, blocks: find_blocks(file, first_block, marker)? })
}

fn read_metadata(input: &mut impl Read) -> Result<HashMap<String, String>> {
    let mut allowance = Allowance::new(MAX_HEADER_BYTES);
    let mut metadata = HashMap::new();
    loop {
        let count: i64 = input.read_varint().map_err(damaged)?;
        if count == 0 {
            return Ok(metadata);
        }
        if count < 0 {
            let _size: i64 = input.read_varint().map_err(damaged)?;
        }
        for _ in 0..count.unsigned_abs() {
            let key = read_text(input, &mut allowance)?;
            metadata.insert(key, read_text(input, &mut allowance)?);
        }
    }
}

fn read_text(input: &mut impl Read, allowance: &mut Allowance) -> Result<String> {
    let length: i64 = input.read_varint().map_err(damaged)?;
    let spent = allowance.spend((length as u64).saturating_add(size_of::<String>() as u64), 1);
    spent.map_err(|_| damaged("its header is too large"))?;
    let mut bytes = vec![0; length as usize];
    input.read_exact(&mut bytes).map_err(damaged)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn find_blocks(file: &FileReader, mut position: u64, marker: Marker) -> Result<Vec<BlockExtent>> {
    const MOST_COUNT_BYTES: u64 = 20;
    let mut blocks = Vec::new();
    while position < file.bytes {
        let counts = file.range(position, MOST_COUNT_BYTES.min(file.bytes - position))?;
        let mut rest = &counts[..];
        let rows = u32::try_from(signed(&mut rest)?);
        let length = u32::try_from(signed(&mut rest)?);
        let (Ok(rows), Ok(length)) = (rows, length) else {
            return Err(damaged("a block's size is impossible"));
        };
        let start = position + (counts.len() - rest.len()) as u64;
        let end = start + u64::from(length);
        if file.range(end, marker.len() as u64).map_err(|_| damaged("it ends early"))? != marker {
            return Err(damaged("a block does not end with the file's marker"));
        }
        blocks.push(BlockExtent { rows: rows.into(), start, length: length.into() });
        position = end + marker.len() as u64;
    }
    Ok(blocks)
}

/// The rows of a block, unless they take more than `limit` bytes.
pub fn read_block(
    file: &FileReader,
    block: BlockExtent,
    codec: AvroCodec,
    limit: usize,
) -> Result<Vec<u8>> {
    Allowance::new(limit).spend(block.length, 1)?;
    let stored = file.range(block.start, block.length)?;
    let failed = |error| from_codec(error, limit);
    match codec {
        AvroCodec::None => Ok(stored),
        // Snappy has no checksum of its own, so Avro adds one.
        AvroCodec::Block(BlockCodec::Snappy) => {
            let (stored, checksum) =
                stored.split_last_chunk().ok_or_else(|| damaged("a block is empty"))?;
            let rows = BlockCodec::Snappy.decompress(stored, limit).map_err(failed)?;
            if crc32fast::hash(&rows).to_be_bytes() != *checksum {
                return Err(damaged("a block's checksum is wrong"));
            }
            Ok(rows)
        }
        AvroCodec::Block(codec) => codec.decompress(&stored, limit).map_err(failed),
        AvroCodec::Stream(codec) => codec.decompress(&stored, limit).map_err(failed),
    }
}

pub fn write_long(out: &mut Vec<u8>, value: i64) {
    let mut varint = [0; 10];
    let length = value.encode_var(&mut varint);
    out.extend_from_slice(&varint[..length]);
}

pub fn write_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    write_long(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

pub fn header(metadata: &[(&str, &str)], marker: Marker) -> Vec<u8> {
    let mut out = MAGIC.to_vec();
    write_long(&mut out, metadata.len() as i64);
    for (key, value) in metadata {
        write_sized(&mut out, key.as_bytes());
        write_sized(&mut out, value.as_bytes());
    }
    write_long(&mut out, 0);
    out.extend(marker);
    out
}

/// `None` if Avro does not have the compression.
pub fn codec_name(compression: Compression) -> Option<&'static str> {
    match compression {
        Compression::None => Some("null"),
        Compression::Gzip => Some("deflate"),
        Compression::Snappy => Some("snappy"),
        Compression::Zstd => cfg!(feature = "zstd").then_some("zstandard"),
        Compression::Lz4 => None,
    }
}

/// A block without its marker.
pub fn block(rows: &[u8], count: usize, compression: Compression) -> io::Result<Vec<u8>> {
    let stored = match compression {
        Compression::Gzip => BlockCodec::Deflate.compress(rows)?,
        Compression::Zstd => BlockCodec::Zstd.compress(rows)?,
        Compression::Snappy => {
            [BlockCodec::Snappy.compress(rows)?, crc32fast::hash(rows).to_be_bytes().into()]
                .concat()
        }
        Compression::None | Compression::Lz4 => rows.into(),
    };
    let mut out = Vec::new();
    write_long(&mut out, count as i64);
    write_sized(&mut out, &stored);
    Ok(out)
}

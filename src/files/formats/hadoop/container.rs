//! What SequenceFile and RCFile have in common: a header, and then records with markers among them.
//!
//! ```text
//! header   magic, version, [key class, value class], compression, [codec], metadata, marker
//! record   its length in 32 bits, and its bytes; a length of -1 is followed by the marker instead
//! ```

use std::io::{self, BufRead, BufReader, Read};

use crate::base::error::{Error, Result, bail};
use crate::files::binary::allowance::{Allowance, from_codec};
use crate::files::binary::guard::damaged;
use crate::files::codecs::StreamCodec;
use crate::files::input::{FileReader, InputFile};
use crate::files::names::shown;

pub const MARKER_BYTES: usize = 16;

/// The length that stands before a marker.
pub const MARKER_FOLLOWS: i32 = -1;

/// The most that a header's names and metadata may take.
const MAX_HEADER_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Header {
    /// Both are empty in an RCFile that begins with its own magic.
    pub key_class: String,
    pub value_class: String,
    pub codec: Option<StreamCodec>,
    /// Whether many records are compressed together, and not each value by itself.
    pub has_blocks: bool,
    pub metadata: Vec<(String, String)>,
}

impl Header {
    pub fn is_rcfile(&self) -> bool {
        self.key_class.is_empty() || self.key_class.ends_with(".RCFile$KeyBuffer")
    }

    /// Bytes as they were before the file's codec, if it has one, compressed them.
    pub fn decompress(&self, stored: Vec<u8>, allowance: &mut Allowance) -> Result<Vec<u8>> {
        let Some(codec) = self.codec else { return Ok(stored) };
        let bytes = codec.decompress(&stored, allowance.remaining());
        let bytes = bytes.map_err(|error| from_codec(error, allowance.limit()))?;
        allowance.spend(bytes.len() as u64, 1)?;
        Ok(bytes)
    }
}

/// Reads a file from its start to its end.
pub struct RecordReader {
    input: BufReader<FileReader>,
    marker: [u8; MARKER_BYTES],
}

/// Reads a file's header, and stops at its first record.
pub fn open(input: &InputFile) -> Result<(Header, RecordReader)> {
    let input = BufReader::with_capacity(64 << 10, input.open()?);
    let mut reader = RecordReader { input, marker: [0; MARKER_BYTES] };
    let allowance = &mut Allowance::new(MAX_HEADER_BYTES);
    let mut header = Header::default();
    let magic = reader.array::<4>()?;
    let is_compressed = match &magic {
        b"RCF\x01" => reader.array()? != [0],
        b"SEQ\x05" | b"SEQ\x06" => {
            header.key_class = reader.text(allowance)?;
            header.value_class = reader.text(allowance)?;
            let [is_compressed, has_blocks] = reader.array()?;
            header.has_blocks = has_blocks != 0;
            is_compressed != 0
        }
        _ => bail!(Data, "it does not begin as one does"),
    };
    if is_compressed {
        let class = reader.text(allowance)?;
        header.codec = StreamCodec::of_hadoop_class(&class);
        if header.codec.is_none() {
            bail!(Unsupported, "skep does not have its codec, {}", shown(&class));
        }
    }
    let pairs = if &magic == b"SEQ\x05" { 0 } else { reader.int()? };
    for _ in 0..pairs {
        allowance.spend(1, size_of::<(String, String)>())?;
        header.metadata.push((reader.text(allowance)?, reader.text(allowance)?));
    }
    reader.marker = reader.array()?;
    Ok((header, reader))
}

impl RecordReader {
    pub fn is_at_end(&mut self) -> Result<bool> {
        Ok(self.input.fill_buf()?.is_empty())
    }

    /// The length of the next record, past any markers. `None` at the end of the file.
    pub fn record_length(&mut self) -> Result<Option<i32>> {
        while !self.is_at_end()? {
            match self.int()? {
                MARKER_FOLLOWS => self.check_marker()?,
                length => return Ok(Some(length)),
            }
        }
        Ok(None)
    }

    pub fn check_marker(&mut self) -> Result<()> {
        if self.array()? == self.marker { Ok(()) } else { Err(damaged("a marker is wrong")) }
    }

    pub fn int(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn varint(&mut self) -> Result<i64> {
        read_varint(&mut self.input).map_err(ends_early)
    }

    pub fn bytes(&mut self, length: i64, allowance: &mut Allowance) -> Result<Vec<u8>> {
        let length = self.possible_length(length)?;
        allowance.spend(length, 1)?;
        let mut bytes = vec![0; length as usize];
        self.input.read_exact(&mut bytes).map_err(ends_early)?;
        Ok(bytes)
    }

    pub fn skip(&mut self, length: i64) -> Result<()> {
        let length = self.possible_length(length)?;
        if io::copy(&mut self.input.by_ref().take(length), &mut io::sink())? < length {
            return Err(damaged("it ends early"));
        }
        Ok(())
    }

    fn possible_length(&self, length: i64) -> Result<u64> {
        let length =
            u64::try_from(length).ok().filter(|&length| length <= self.input.get_ref().bytes);
        length.ok_or_else(|| damaged("a length is impossible"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes).map_err(ends_early)?;
        Ok(bytes)
    }

    fn text(&mut self, allowance: &mut Allowance) -> Result<String> {
        let length = self.varint()?;
        Ok(String::from_utf8_lossy(&self.bytes(length, allowance)?).into())
    }
}

pub fn ends_early(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => damaged("it ends early"),
        _ => error.into(),
    }
}

/// A first byte from this up is the number itself.
const LEAST_IN_ONE_BYTE: i8 = -112;

/// Hadoop's own variable-length integer. Unless it is small, its first byte gives its sign and the
/// count of those that follow, highest first. A negative number is stored as its complement.
pub fn read_varint(input: &mut impl Read) -> io::Result<i64> {
    let mut first = [0];
    input.read_exact(&mut first)?;
    let first = first[0] as i8;
    if first >= LEAST_IN_ONE_BYTE {
        return Ok(first.into());
    }
    let code = (LEAST_IN_ONE_BYTE - first) as usize;
    let is_negative = code > 8;
    let length = if is_negative { code - 8 } else { code };
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes[8 - length..])?;
    let value = i64::from_be_bytes(bytes);
    Ok(if is_negative { !value } else { value })
}

/// Writes a length as [`read_varint`] reads it.
pub fn write_length(out: &mut Vec<u8>, length: usize) {
    if let Ok(small) = i8::try_from(length) {
        return out.push(small as u8);
    }
    let bytes = (length as u64).to_be_bytes();
    let used = &bytes[(length as u64).leading_zeros() as usize / 8..];
    out.push((LEAST_IN_ONE_BYTE - used.len() as i8) as u8);
    out.extend_from_slice(used);
}

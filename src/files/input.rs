//! The bytes of one file, decompressed and turned into UTF-8 where its first bytes call for that.
//!
//! A file is opened only while it is being read, so a set of files may be larger than the limit on descriptors.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use parking_lot::Mutex;

use crate::error::{Error, Result, bail};

pub type Stream = Box<dyn Read + Send>;

#[derive(Clone, Debug)]
pub struct Input {
    /// For messages.
    pub name: Arc<str>,
    /// The size on disk.
    pub bytes: u64,
    place: Place,
}

#[derive(Clone, Debug)]
enum Place {
    Path(PathBuf),
    /// A pipe can be read only once, so it is copied to an unlinked file.
    Copy(Arc<File>),
}

/// The start of a file's text.
pub struct Head {
    pub text: Vec<u8>,
    /// The bytes of text in the whole file: exact if `text` is all of it.
    pub estimated_bytes: u64,
    pub is_whole: bool,
}

const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

/// A guess at how much text a compressed byte holds.
const COMPRESSION_RATIO: u64 = 5;

impl Input {
    pub fn at(path: &Path) -> Result<Self> {
        let name: Arc<str> = path.to_string_lossy().into();
        let metadata = path.metadata().map_err(|error| cannot_read(&name, error))?;
        if metadata.is_file() {
            return Ok(Self { name, bytes: metadata.len(), place: Place::Path(path.into()) });
        }
        File::open(path).and_then(|pipe| Self::copy_of(pipe, name.clone())).map_err(|error| cannot_read(&name, error))
    }

    /// Every use gives the same bytes, so that a statement which is planned again still sees its input.
    pub fn standard_input() -> Result<Self> {
        static COPY: Mutex<Option<Input>> = Mutex::new(None);
        let mut copy = COPY.lock();
        if let Some(input) = &*copy {
            return Ok(input.clone());
        }
        let pipe = io::stdin().as_fd().try_clone_to_owned();
        let input = pipe.and_then(|pipe| Self::copy_of(pipe.into(), "standard input".into()));
        Ok(copy.insert(input.map_err(|error| cannot_read("standard input", error))?).clone())
    }

    fn copy_of(mut pipe: File, name: Arc<str>) -> io::Result<Self> {
        let mut copy = tempfile::tempfile()?;
        let bytes = io::copy(&mut pipe, &mut copy)?;
        Ok(Self { name, bytes, place: Place::Copy(copy.into()) })
    }

    pub fn error(&self, error: io::Error) -> Error {
        cannot_read(&self.name, error)
    }

    /// The bytes as they are on disk.
    pub fn open(&self) -> Result<FileReader> {
        let file = match &self.place {
            Place::Path(path) => File::open(path).map_err(|error| self.error(error))?.into(),
            Place::Copy(file) => file.clone(),
        };
        Ok(FileReader { file, position: 0, bytes: self.bytes })
    }

    /// The first few bytes on disk.
    pub fn magic(&self) -> Result<Vec<u8>> {
        let mut magic = Vec::with_capacity(16);
        self.open()?.take(16).read_to_end(&mut magic).map_err(|error| self.error(error))?;
        Ok(magic)
    }

    /// The text, without a byte-order mark. Unless `encoding` or the first bytes say otherwise it is left as it is.
    pub fn text(&self, encoding: Option<&'static Encoding>) -> Result<Stream> {
        let (magic, file) = (self.magic()?, self.open()?);
        let mut stream: Stream = match magic {
            _ if magic.starts_with(GZIP) => Box::new(flate2::bufread::MultiGzDecoder::new(BufReader::new(file))),
            #[cfg(feature = "zstd")]
            _ if magic.starts_with(ZSTD) => Box::new(zstd::Decoder::new(file).map_err(|error| self.error(error))?),
            _ => match foreign_format(&magic) {
                Some(format) => bail!(Unsupported, "{} is {format}, which skep does not read", self.name),
                None => Box::new(file),
            },
        };
        let mut start = Vec::with_capacity(64);
        stream.by_ref().take(64).read_to_end(&mut start).map_err(|error| self.error(error))?;
        let (encoding, mark) =
            Encoding::for_bom(&start).unwrap_or((encoding.or(bare_utf16(&start)).unwrap_or(UTF_8), 0));
        let stream = Box::new(io::Cursor::new(start.split_off(mark)).chain(stream));
        Ok(if encoding == UTF_8 { stream } else { Box::new(Transcoder::new(stream, encoding)) })
    }

    pub fn head(&self, encoding: Option<&'static Encoding>, limit: usize) -> Result<Head> {
        let mut text = Vec::new();
        self.text(encoding)?.take(limit as u64).read_to_end(&mut text).map_err(|error| self.error(error))?;
        let magic = self.magic()?;
        let (is_whole, is_compressed) = (text.len() < limit, magic.starts_with(GZIP) || magic.starts_with(ZSTD));
        let expanded = self.bytes * if is_compressed { COMPRESSION_RATIO } else { 1 };
        let estimated_bytes = if is_whole { text.len() as u64 } else { expanded.max(limit as u64) };
        Ok(Head { text, estimated_bytes, is_whole })
    }
}

impl Head {
    pub fn estimated_lines(&self) -> u64 {
        let lines = memchr::memchr_iter(b'\n', &self.text).count().max(1) as f64;
        (lines * self.estimated_bytes as f64 / self.text.len().max(1) as f64) as u64
    }
}

pub fn cannot_read(name: &str, error: io::Error) -> Error {
    Error::from(error).context(format_args!("cannot read {name}"))
}

fn foreign_format(magic: &[u8]) -> Option<&'static str> {
    Some(match magic {
        [b'P', b'K', 3, 4, ..] => "a zip archive or an Excel workbook",
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "an Excel workbook",
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => "compressed with bzip2",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "compressed with xz",
        [b'O', b'b', b'j', 1, 2..0x20, ..] => "an Avro file",
        [b'S', b'E', b'Q', 6, ..] => "a Hadoop sequence file",
        [b'R', b'C', b'F', 1, 0 | 1, ..] => "an RCFile",
        _ if magic.starts_with(ZSTD) => "compressed with zstd, a feature that this build leaves out",
        _ => return None,
    })
}

/// UTF-16 without a byte-order mark shows as a zero in every other byte.
fn bare_utf16(start: &[u8]) -> Option<&'static Encoding> {
    let zeros = |first| start.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count();
    match (zeros(0), zeros(1)) {
        (0, odd) if odd > 1 && 4 * odd > start.len() => Some(UTF_16LE),
        (even, 0) if even > 1 && 4 * even > start.len() => Some(UTF_16BE),
        _ => None,
    }
}

/// Reads a file from a position of its own, so that any number can share one descriptor.
#[derive(Clone, Debug)]
pub struct FileReader {
    file: Arc<File>,
    position: u64,
    pub bytes: u64,
}

impl FileReader {
    #[cfg(any(feature = "parquet", feature = "orc"))]
    pub fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }

    /// The range comes from the file itself, so it is checked before any memory is set aside.
    pub fn range(&self, start: u64, length: u64) -> io::Result<Vec<u8>> {
        if start.checked_add(length).is_none_or(|end| end > self.bytes) {
            return Err(io::Error::other("it refers to bytes past its end"));
        }
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, start).map(|()| bytes)
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min(self.bytes.saturating_sub(self.position) as usize);
        let read = self.file.read_at(&mut buffer[..wanted], self.position)?;
        if read == 0 && wanted > 0 {
            return Err(io::Error::other("it became shorter while it was being read"));
        }
        self.position += read as u64;
        Ok(read)
    }
}

struct Transcoder {
    source: Stream,
    decoder: Decoder,
    decoded: io::Cursor<Vec<u8>>,
    ended: bool,
}

impl Transcoder {
    const CHUNK_BYTES: usize = 64 << 10;

    fn new(source: Stream, encoding: &'static Encoding) -> Self {
        Self { source, decoder: encoding.new_decoder_without_bom_handling(), decoded: Default::default(), ended: false }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let mut chunk = Vec::with_capacity(Self::CHUNK_BYTES);
        self.ended = self.source.by_ref().take(Self::CHUNK_BYTES as u64).read_to_end(&mut chunk)? < Self::CHUNK_BYTES;
        let mut text = vec![0; 3 * chunk.len() + 16];
        let (result, _, written) = self.decoder.decode_to_utf8_without_replacement(&chunk, &mut text, self.ended);
        if result != DecoderResult::InputEmpty {
            return Err(io::Error::other(format!("it is not valid {}", self.decoder.encoding().name())));
        }
        text.truncate(written);
        self.decoded = io::Cursor::new(text);
        Ok(())
    }
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.ended && self.decoded.position() == self.decoded.get_ref().len() as u64 {
            self.decode_more()?;
        }
        self.decoded.read(buffer)
    }
}

//! The bytes of one file, decompressed and turned into UTF-8 where a byte-order mark or the user
//! calls for that.
//!
//! A file is opened only while it is being read, so a set of files may be larger than the limit on
//! descriptors.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_rw::{DecodingReader, MalformedError};
use parking_lot::Mutex;

use super::codecs::{ByteStream, StreamCodec};
use crate::base::error::{Error, Result, error};
use crate::base::os::{self, FileExt};

pub type TextStream = ByteStream<'static>;

/// One file to read. It holds no open descriptor, unless it is the copy of a pipe.
#[derive(Clone, Debug)]
pub struct InputFile {
    /// For messages.
    pub name: Arc<str>,
    /// The size on disk.
    pub bytes: u64,
    storage: Storage,
}

#[derive(Clone, Debug)]
enum Storage {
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
    /// What the text was decoded from.
    pub encoding: &'static Encoding,
}

/// Stands in decoded text for what could not be decoded. It is never valid UTF-8, so the one check
/// for that finds it.
pub const UNDECODABLE: u8 = 0xff;

pub const ENCODING_OPTION_HINT: &str = "name the file's encoding, as in read_csv('...', encoding \
    = 'windows-1252') or COPY ... (encoding 'windows-1252'); others are 'utf-16le', 'shift_jis' \
    and 'gbk'";
pub const ENCODING_PROPERTY_HINT: &str = "name the files' encoding, as in ALTER TABLE ... SET \
    SERDEPROPERTIES ('serialization.encoding' = 'windows-1252')";

const OLD_WORKBOOK: &[u8] = b"\xd0\xcf\x11\xe0";

/// A guess at how much text a compressed byte holds.
const COMPRESSION_RATIO: u64 = 5;

impl InputFile {
    pub fn at(path: &Path) -> Result<Self> {
        let name: Arc<str> = path.to_string_lossy().into();
        let metadata = path.metadata().map_err(|error| cannot_read(&name, error))?;
        if metadata.is_file() {
            return Ok(Self { name, bytes: metadata.len(), storage: Storage::Path(path.into()) });
        }
        File::open(path)
            .and_then(|pipe| Self::copy_of(pipe, name.clone()))
            .map_err(|error| cannot_read(&name, error))
    }

    /// Stands for a folder that is missing. It cannot be opened.
    pub fn absent(path: &Path) -> Self {
        Self { name: path.to_string_lossy().into(), bytes: 0, storage: Storage::Path(path.into()) }
    }

    /// Every use gives the same bytes, so that a statement which is planned again still sees its
    /// input.
    pub fn standard_input() -> Result<Self> {
        static COPY: Mutex<Option<InputFile>> = Mutex::new(None);
        let mut copy = COPY.lock();
        if let Some(input) = &*copy {
            return Ok(input.clone());
        }
        let pipe = os::duplicate(io::stdin());
        let input = pipe.and_then(|pipe| Self::copy_of(pipe, "standard input".into()));
        Ok(copy.insert(input.map_err(|error| cannot_read("standard input", error))?).clone())
    }

    fn copy_of(mut pipe: impl Read, name: Arc<str>) -> io::Result<Self> {
        let mut copy = tempfile::tempfile()?;
        let bytes = io::copy(&mut pipe, &mut copy)?;
        Ok(Self { name, bytes, storage: Storage::Copy(copy.into()) })
    }

    /// Bytes that are in no file.
    pub fn of_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        Self::copy_of(bytes, name.into()).map_err(|error| cannot_read(name, error))
    }

    pub fn error(&self, error: io::Error) -> Error {
        cannot_read(&self.name, error)
    }

    pub fn undecodable(&self, line: u64, encoding: &'static Encoding) -> Error {
        error!(Data, "{}, line {line}: the text is not valid {}", self.name, encoding.name())
            .with_hint(ENCODING_OPTION_HINT)
    }

    /// The bytes as they are on disk.
    pub fn open(&self) -> Result<FileReader> {
        let file = match &self.storage {
            Storage::Path(path) => File::open(path).map_err(|error| self.error(error))?.into(),
            Storage::Copy(file) => file.clone(),
        };
        Ok(FileReader { file, position: 0, bytes: self.bytes })
    }

    /// The first few bytes on disk.
    pub fn magic(&self) -> Result<Vec<u8>> {
        let mut magic = Vec::with_capacity(16);
        self.open()?.take(16).read_to_end(&mut magic).map_err(|error| self.error(error))?;
        Ok(magic)
    }

    /// The text without a byte-order mark, and its encoding: the mark's, or else the one given, or
    /// else UTF-8. The caller checks that the text is valid UTF-8.
    pub fn text(
        &self,
        encoding: Option<&'static Encoding>,
    ) -> Result<(TextStream, &'static Encoding)> {
        let mut stream = self.decompressed()?;
        // The first three bytes may be a byte-order mark. Those that are not are put back.
        let mut start = Vec::new();
        stream.by_ref().take(3).read_to_end(&mut start).map_err(|error| self.error(error))?;
        let (encoding, mark_bytes) =
            Encoding::for_bom(&start).unwrap_or((encoding.unwrap_or(UTF_8), 0));
        stream = Box::new(io::Cursor::new(start.split_off(mark_bytes)).chain(stream));
        if encoding != UTF_8 {
            let decoder = encoding.new_decoder_without_bom_handling();
            stream = Box::new(MarkingDecoder(DecodingReader::new(BufReader::new(stream), decoder)));
        }
        Ok((stream, encoding))
    }

    /// Fails for a file whose first bytes show a format that skep does not read.
    fn decompressed(&self) -> Result<TextStream> {
        let magic = self.magic()?;
        let file = self.open()?;
        if let Some(codec) = StreamCodec::of_file(&magic, &self.name) {
            return codec.decoder(BufReader::new(file)).map_err(|error| self.error(error));
        }
        if magic.starts_with(OLD_WORKBOOK) {
            let error = error!(
                Unsupported,
                "{} is an Excel workbook of the old kind, which skep does not read", self.name
            );
            return Err(error.with_hint("save it as .xlsx"));
        }
        Ok(Box::new(file))
    }

    /// The first `limit` bytes of the text.
    pub fn head(&self, encoding: Option<&'static Encoding>, limit: usize) -> Result<Head> {
        let (stream, encoding) = self.text(encoding)?;
        let mut text = Vec::new();
        stream.take(limit as u64).read_to_end(&mut text).map_err(|error| self.error(error))?;
        let magic = self.magic()?;
        let is_whole = text.len() < limit;
        let is_compressed = StreamCodec::of_file(&magic, &self.name).is_some();
        let expanded = self.bytes * if is_compressed { COMPRESSION_RATIO } else { 1 };
        let estimated_bytes = if is_whole { text.len() as u64 } else { expanded.max(limit as u64) };
        Ok(Head { text, estimated_bytes, is_whole, encoding })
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

/// Reads a file from a position of its own, so that any number can share one descriptor.
#[derive(Clone, Debug)]
pub struct FileReader {
    file: Arc<File>,
    position: u64,
    pub bytes: u64,
}

impl FileReader {
    #[cfg(any(feature = "parquet", feature = "avro"))]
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

impl Seek for FileReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.bytes.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position =
            position.ok_or_else(|| io::Error::other("it refers to bytes before its start"))?;
        Ok(self.position)
    }
}

/// Puts [`UNDECODABLE`] where the decoder fails, so that the error can be given its line.
struct MarkingDecoder(DecodingReader<BufReader<TextStream>>);

impl Read for MarkingDecoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if MalformedError::wrapped_in(&error).is_some() => {
                [UNDECODABLE].as_slice().read(buffer)
            }
            read => read,
        }
    }
}

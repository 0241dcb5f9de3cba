//! The [`FileEncoder`] of every format that writes a row as a line of text.
//!
//! Both gzip and zstd allow compressed streams to be joined end to end, so each chunk is compressed
//! on its own, in parallel.

use std::fmt::Debug;
use std::io::{self, Write};

use super::encoder::{
    Columns, Compression, EncodedRows, FileEncoder, FileSpec, FileWriter, LostValues,
    SPARK_FILE_STEM, Sink, cannot_write,
};
use crate::base::error::Result;
use crate::types::Batch;

/// How one text format spells its rows.
pub trait LineStyle: Debug + Send + Sync {
    const FILE_STEM: &'static str = SPARK_FILE_STEM;
    /// With the dot.
    const EXTENSION: &'static str;

    /// See [`FileEncoder::set_option`].
    fn set_option(&mut self, name: &str, value: &str) -> Result<()>;

    /// See [`FileEncoder::check_options`].
    fn check_options(&self) -> Result<()> {
        Ok(())
    }

    /// What comes before a file's first row.
    fn header(&self, _columns: &Columns) -> Vec<u8> {
        Vec::new()
    }

    /// Ends each row with a line feed. Returns the values that the format cannot keep, if any.
    fn write_rows(&self, out: &mut Vec<u8>, batch: &Batch, columns: &Columns)
    -> Option<LostValues>;

    /// Whether the last row is separators alone, which a reader keeps only if no line end follows.
    fn ends_with_empty_row(&self, _batch: &Batch) -> bool {
        false
    }
}

#[derive(Debug)]
pub struct LineEncoder<S>(pub S);

struct EncodedLines {
    bytes: Vec<u8>,
    /// The last row's line end was left out, and is written only if another row follows.
    lacks_line_end: bool,
}

impl<S: LineStyle> FileEncoder for LineEncoder<S> {
    fn set_option(&mut self, name: &str, value: &str) -> Result<()> {
        self.0.set_option(name, value)
    }

    fn check_options(&self) -> Result<()> {
        self.0.check_options()
    }

    fn default_compression(&self) -> Compression {
        Compression::None
    }

    fn supports(&self, compression: Compression) -> bool {
        match compression {
            Compression::None | Compression::Gzip => true,
            Compression::Zstd => cfg!(feature = "zstd"),
            Compression::Snappy | Compression::Lz4 => false,
        }
    }

    fn chunk_rows(&self) -> usize {
        32 << 10
    }

    fn file_stem(&self) -> &'static str {
        S::FILE_STEM
    }

    fn extension(&self, compression: Compression) -> String {
        let suffix = match compression {
            Compression::Gzip => ".gz",
            Compression::Zstd => ".zst",
            Compression::None | Compression::Snappy | Compression::Lz4 => "",
        };
        format!("{}{suffix}", S::EXTENSION)
    }

    fn create(&self, mut sink: Sink, spec: FileSpec) -> Result<Box<dyn FileWriter>> {
        let failed = |error| cannot_write(spec.target, error);
        let header = compress(self.0.header(spec.columns), spec.compression).map_err(failed)?;
        sink.write_all(&header).map_err(failed)?;
        Ok(Box::new(LineWriter { sink, compression: spec.compression, lacks_line_end: false }))
    }

    fn encode(&self, rows: &Batch, spec: FileSpec) -> Result<EncodedRows> {
        let mut bytes = Vec::with_capacity(rows.flat_bytes());
        let lost = self.0.write_rows(&mut bytes, rows, spec.columns);
        let lacks_line_end = self.0.ends_with_empty_row(rows);
        if lacks_line_end {
            bytes.pop();
        }
        let bytes = compress(bytes, spec.compression)?;
        Ok(EncodedRows::new(EncodedLines { bytes, lacks_line_end }, lost))
    }
}

struct LineWriter {
    sink: Sink,
    compression: Compression,
    /// Whether the last chunk left out its last line end.
    lacks_line_end: bool,
}

impl FileWriter for LineWriter {
    fn append(&mut self, chunk: EncodedRows) -> io::Result<()> {
        let lines: EncodedLines = chunk.into_encoded();
        if self.lacks_line_end {
            self.sink.write_all(&compress(b"\n".into(), self.compression)?)?;
        }
        self.lacks_line_end = lines.lacks_line_end;
        self.sink.write_all(&lines.bytes)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

fn compress(bytes: Vec<u8>, compression: Compression) -> io::Result<Vec<u8>> {
    match compression {
        Compression::Gzip => {
            let mut encoder =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
            encoder.write_all(&bytes)?;
            encoder.finish()
        }
        #[cfg(feature = "zstd")]
        Compression::Zstd => zstd::bulk::compress(&bytes, 0),
        _ => Ok(bytes),
    }
}

/// Writes `text`, with `escape` before each byte that needs it.
pub fn write_escaped(
    out: &mut Vec<u8>,
    text: &[u8],
    escape: u8,
    needs_escape: impl Fn(u8) -> bool,
) {
    for stretch in text.split_inclusive(|&byte| needs_escape(byte)) {
        match stretch {
            [before @ .., last] if needs_escape(*last) => {
                out.extend_from_slice(before);
                out.extend_from_slice(&[escape, *last]);
            }
            _ => out.extend_from_slice(stretch),
        }
    }
}

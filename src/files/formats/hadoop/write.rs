//! Writes rows of text as a SequenceFile, as Hive does: with empty keys, and no compression.

use std::io::{self, Write};

use super::container::{MARKER_BYTES, MARKER_FOLLOWS, write_length};
use super::sequence::{BYTES_CLASS, TEXT_CLASS};
use crate::base::error::{Result, bail};
use crate::files::encoder::{
    Compression, EncodedRows, FileEncoder, FileSpec, FileWriter, Sink, cannot_write,
};
use crate::files::formats::hive_text::HiveFormat;
use crate::files::line_encoder::LineStyle;
use crate::types::Batch;

/// A `BytesWritable` of no bytes is its length alone.
const EMPTY_KEY: [u8; 4] = [0; 4];

#[derive(Debug)]
pub struct SequenceEncoder(HiveFormat);

impl SequenceEncoder {
    pub fn new(mut format: HiveFormat) -> Result<Self> {
        if format.header_lines + format.footer_lines > 0 {
            bail!(Unsupported, "skep does not write a SequenceFile with lines to skip");
        }
        format.is_split_at_line_ends = false;
        Ok(Self(format))
    }
}

impl FileEncoder for SequenceEncoder {
    fn set_option(&mut self, name: &str, value: &str) -> Result<()> {
        self.0.set_option(name, value)
    }

    fn default_compression(&self) -> Compression {
        Compression::None
    }

    fn supports(&self, compression: Compression) -> bool {
        compression == Compression::None
    }

    fn chunk_rows(&self) -> usize {
        32 << 10
    }

    fn file_stem(&self) -> &'static str {
        HiveFormat::FILE_STEM
    }

    fn extension(&self, _compression: Compression) -> String {
        String::new()
    }

    fn create(&self, mut sink: Sink, spec: FileSpec) -> Result<Box<dyn FileWriter>> {
        let marker = fastrand::u128(..).to_be_bytes();
        let mut header = b"SEQ\x06".to_vec();
        for class in [BYTES_CLASS, TEXT_CLASS] {
            write_length(&mut header, class.len());
            header.extend_from_slice(class.as_bytes());
        }
        // Two flags for compression, and a count of metadata.
        header.extend([0; 2 + 4]);
        header.extend(marker);
        sink.write_all(&header).map_err(|error| cannot_write(spec.target, error))?;
        Ok(Box::new(SequenceWriter { sink, marker, has_rows: false }))
    }

    fn encode(&self, rows: &Batch, spec: FileSpec) -> Result<EncodedRows> {
        let mut records = Vec::with_capacity(rows.flat_bytes());
        let mut value = Vec::new();
        let lost = self.0.write_each_row(&mut records, rows, spec.columns, |out, start| {
            // The row makes way for the lengths that come before it.
            value.clear();
            write_length(&mut value, out.len() - start);
            value.extend(out.drain(start..));
            out.extend(((EMPTY_KEY.len() + value.len()) as u32).to_be_bytes());
            out.extend((EMPTY_KEY.len() as u32).to_be_bytes());
            out.extend(EMPTY_KEY);
            out.extend_from_slice(&value);
        });
        Ok(EncodedRows::new(records, lost))
    }
}

struct SequenceWriter {
    sink: Sink,
    marker: [u8; MARKER_BYTES],
    has_rows: bool,
}

impl FileWriter for SequenceWriter {
    fn append(&mut self, chunk: EncodedRows) -> io::Result<()> {
        // Markers let Hadoop divide the file among its tasks.
        if self.has_rows {
            self.sink.write_all(&[&MARKER_FOLLOWS.to_be_bytes()[..], &self.marker].concat())?;
        }
        self.has_rows = true;
        self.sink.write_all(&chunk.into_encoded::<Vec<u8>>())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

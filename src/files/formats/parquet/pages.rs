//! Gets the decompressed pages of a column chunk from the `parquet` crate, and translates its
//! errors.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use parking_lot::Mutex;
use parquet::basic::Compression;
use parquet::column::page::PageReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::inflate::{InflatedPages, is_inflated_here};
use super::vet;
use crate::base::error::{Error, Result, error};
use crate::files::binary::allowance::{Allowance, exceeds_memory};
use crate::files::binary::guard::damaged;
use crate::files::input::FileReader;

pub fn from_parquet(error: ParquetError) -> Error {
    match error {
        ParquetError::NYI(message) => error!(Unsupported, "skep does not read this: {message}"),
        ParquetError::General(message) if message.starts_with("Disabled feature") => {
            error!(Unsupported, "its compression is not one of Snappy, gzip, Brotli, zstd and LZ4")
        }
        ParquetError::General(message) | ParquetError::EOF(message) => damaged(message),
        ParquetError::External(inner) => match inner.downcast::<Error>() {
            Ok(own) => *own,
            Err(other) => damaged(ParquetError::External(other)),
        },
        other => damaged(other),
    }
}

/// A file, as the crate reads pages from it.
#[derive(Clone)]
pub struct PageSource {
    file: FileReader,
    /// The most that a page may hold when it is decompressed.
    memory_bytes: usize,
    /// What the pages of repeated columns have taken since a batch began. One row may span any
    /// number of them.
    batch_allowance: Arc<Mutex<Allowance>>,
}

impl PageSource {
    pub fn new(file: FileReader, memory_bytes: usize) -> Self {
        let batch_allowance = Arc::new(Mutex::new(Allowance::new(memory_bytes)));
        Self { file, memory_bytes, batch_allowance }
    }

    pub fn begin_batch(&self) {
        *self.batch_allowance.lock() = Allowance::new(self.memory_bytes);
    }
}

pub fn pages(file: &PageSource, chunk: &ColumnChunkMetaData) -> Result<Box<dyn PageReader>> {
    if chunk.data_page_offset() < 0 || chunk.compressed_size() < 0 {
        return Err(damaged("a column's offset or size is negative"));
    }
    // Some writers give zero for the offset of a dictionary that is absent, or that is at the
    // offset of the data.
    let offset = chunk.dictionary_page_offset().filter(|&offset| offset > 0);
    let codec = chunk.compression();
    let crate_codec = if is_inflated_here(codec) { Compression::UNCOMPRESSED } else { codec };
    let builder = chunk.clone().into_builder().set_dictionary_page_offset(offset);
    let chunk = builder.set_compression(crate_codec).build().map_err(from_parquet)?;
    let pages =
        SerializedPageReader::new(Arc::new(file.clone()), &chunk, 0, None).map_err(from_parquet)?;
    if is_inflated_here(codec) {
        let pages = InflatedPages { pages, codec, limit: file.memory_bytes };
        return Ok(Box::new(vet::VettedPages::new(pages, &chunk, &file.batch_allowance)));
    }
    Ok(Box::new(vet::VettedPages::new(pages, &chunk, &file.batch_allowance)))
}

impl Length for PageSource {
    fn len(&self) -> u64 {
        self.file.bytes
    }
}

impl ChunkReader for PageSource {
    type T = BufReader<FileReader>;

    /// Used for page headers, which are short.
    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        let mut header = BufReader::with_capacity(256, self.file.at(start));
        // The crate sets aside as much memory as a header claims.
        if vet::claimed_page_bytes(header.fill_buf()?) > self.memory_bytes as i64 {
            return Err(ParquetError::External(exceeds_memory(self.memory_bytes).into()));
        }
        Ok(header)
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<bytes::Bytes> {
        Ok(self.file.range(start, length as u64)?.into())
    }
}

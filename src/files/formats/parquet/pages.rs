//! Gets the decompressed pages of a column chunk from the `parquet` crate, and translates its
//! errors.

use std::io::BufReader;
use std::sync::Arc;

use parquet::column::page::PageReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::vet;
use crate::base::error::{Error, Result, error};
use crate::files::binary::guard::damaged;
use crate::files::input::FileReader;

pub fn from_parquet(error: ParquetError) -> Error {
    match error {
        ParquetError::NYI(message) => error!(Unsupported, "skep does not read this: {message}"),
        ParquetError::General(message) if message.starts_with("Disabled feature") => {
            error!(Unsupported, "its compression is not one of Snappy, gzip, zstd and LZ4")
        }
        ParquetError::General(message) | ParquetError::EOF(message) => damaged(message),
        other => damaged(other),
    }
}

pub fn pages(file: &FileReader, chunk: &ColumnChunkMetaData) -> Result<Box<dyn PageReader>> {
    let pages =
        SerializedPageReader::new(Arc::new(file.clone()), chunk, 0, None).map_err(from_parquet)?;
    Ok(Box::new(vet::VettedPages::new(pages, chunk)))
}

impl Length for FileReader {
    fn len(&self) -> u64 {
        self.bytes
    }
}

impl ChunkReader for FileReader {
    type T = BufReader<FileReader>;

    /// Used for page headers, which are short.
    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(256, self.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<bytes::Bytes> {
        Ok(self.range(start, length as u64)?.into())
    }
}

//! Parquet. The `parquet` crate reads the footer and decompresses pages; values go from pages
//! straight into columns.
//!
//! A row group is one piece. A flat column in the usual encodings is decoded by [`flat`], which
//! keeps the file's dictionaries. Nested columns and the rarer encodings go through the crate's
//! column reader, in [`nested`].

#[cfg(feature = "parquet")]
mod flat;
#[cfg(feature = "parquet")]
mod group;
#[cfg(feature = "parquet")]
mod hybrid;
#[cfg(feature = "parquet")]
mod indexes;
#[cfg(feature = "parquet")]
mod inflate;
#[cfg(feature = "parquet")]
mod leaf;
#[cfg(feature = "parquet")]
mod nested;
#[cfg(feature = "parquet")]
mod pages;
#[cfg(feature = "parquet")]
mod read;
#[cfg(feature = "parquet")]
mod schema;
#[cfg(feature = "parquet")]
mod shred;
#[cfg(feature = "parquet")]
mod thrift;
#[cfg(feature = "parquet")]
mod times;
#[cfg(feature = "parquet")]
mod vet;
#[cfg(feature = "parquet")]
mod write;

use crate::files::format::{Format, Signature};
#[cfg(feature = "parquet")]
use crate::{
    base::error::Result,
    files::content::{OpenedFile, Opening},
    files::encoder::FileEncoder,
    files::format::Probe,
    sql::FileFormat,
};

/// Without the cargo feature `parquet` its files are still recognized, in order to be refused.
#[derive(Debug)]
pub struct Parquet;

impl Format for Parquet {
    fn names(&self) -> &'static [&'static str] {
        &["parquet"]
    }

    fn serdes(&self) -> &'static [&'static str] {
        &["ParquetHiveSerDe"]
    }

    fn is_binary(&self) -> bool {
        true
    }

    fn has_signature(&self, file: &Signature) -> bool {
        // Text too can begin with `PAR1`, so a second sign is needed: the first byte of a page
        // header, or the magic at the end. An encrypted file has `PARE`.
        let [b'P', b'A', b'R', b'1' | b'E', next, ..] = *file.start else { return false };
        next == 0x15 || file.last_word_starts_with(b"PAR")
    }

    #[cfg(feature = "parquet")]
    fn open(&self, file: &Probe, _opening: Opening) -> Result<Option<OpenedFile>> {
        read::open(file.input).map(Some)
    }

    #[cfg(feature = "parquet")]
    fn encoder(&self, declared: Option<&FileFormat>) -> Result<Box<dyn FileEncoder>> {
        Ok(Box::new(write::ParquetEncoder::new(declared)?))
    }
}

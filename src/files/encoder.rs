//! What each format provides in order to write files.
//!
//! Writing has two steps. A [`FileEncoder`] turns rows into [`EncodedRows`], on any thread. A
//! [`FileWriter`] then appends those to one file, in order.

use std::any::Any;
use std::fmt::Debug;
use std::io::{self, Write};
use std::path::Path;

use super::options::unknown_option;
use crate::base::error::{Error, Result};
use crate::types::{Batch, DataType};

/// The names and types of the columns in a file.
pub type Columns = [(String, DataType)];

/// Where the bytes of one file go.
pub type Sink = Box<dyn Write + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    /// Deflate, in whatever frame the format gives it.
    Gzip,
    Zstd,
    Snappy,
    Lz4,
}

impl Compression {
    /// By any name that an option or a table's property has for it.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim().to_lowercase().as_str() {
            "none" | "uncompressed" | "null" => Self::None,
            "gzip" | "zlib" | "deflate" => Self::Gzip,
            "zstd" | "zstandard" => Self::Zstd,
            "snappy" => Self::Snappy,
            "lz4" | "lz4_raw" => Self::Lz4,
            _ => return None,
        })
    }
}

/// What all the files of one export have in common.
#[derive(Clone, Copy)]
pub struct FileSpec<'a> {
    /// The file or folder that the user named, for messages.
    pub target: &'a Path,
    pub columns: &'a Columns,
    pub compression: Compression,
}

/// One format, with the options of one statement.
pub trait FileEncoder: Debug + Send + Sync {
    /// Takes an option of `COPY ... TO`. One that it does not know is an [`unknown_write_option`].
    fn set_option(&mut self, name: &str, value: &str) -> Result<()>;

    /// Refuses options that do not go together, once all are set.
    fn check_options(&self) -> Result<()> {
        Ok(())
    }

    fn default_compression(&self) -> Compression;

    fn supports(&self, compression: Compression) -> bool;

    /// The rows that a chunk should have, memory allowing.
    fn chunk_rows(&self) -> usize;

    /// The name of a folder's only file, up to its extension.
    fn file_stem(&self) -> &'static str {
        SPARK_FILE_STEM
    }

    /// With the dot.
    fn extension(&self, compression: Compression) -> String;

    /// Begins a file.
    fn create(&self, sink: Sink, spec: FileSpec) -> Result<Box<dyn FileWriter>>;

    /// `rows` has the spec's columns, and is not empty.
    fn encode(&self, rows: &Batch, spec: FileSpec) -> Result<EncodedRows>;

    /// Whether encoding has failed on a timestamp that its unit cannot hold.
    fn met_nanoseconds(&self) -> bool {
        false
    }
}

pub const SPARK_FILE_STEM: &str = "part-00000";

/// One file that is being written.
pub trait FileWriter: Send + Sync {
    /// The chunk comes from the encoder that made this writer.
    fn append(&mut self, chunk: EncodedRows) -> io::Result<()>;

    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// Some rows, encoded in a form that only their format knows.
pub struct EncodedRows {
    encoded: Box<dyn Any + Send + Sync>,
    pub(super) lost: Option<LostValues>,
}

impl EncodedRows {
    pub(super) fn new(encoded: impl Any + Send + Sync, lost: Option<LostValues>) -> Self {
        Self { encoded: Box::new(encoded), lost }
    }

    /// What was given to [`Self::new`].
    pub(super) fn into_encoded<T: Any>(self) -> T {
        *self.encoded.downcast().expect("a chunk is appended by the format that encoded it")
    }
}

/// Values that were written, but will not read back as they are.
pub struct LostValues {
    pub count: u64,
    /// The first of them, with its column and what is wrong.
    pub first: String,
    pub hint: &'static str,
}

impl LostValues {
    /// Adds these to a count, which keeps its first example.
    pub fn add_to(self, total: &mut Option<Self>) {
        match total {
            Some(total) => total.count += self.count,
            None => *total = Some(self),
        }
    }

    /// Says that they were lost on the way to `target`.
    pub fn warning(&self, target: &dyn std::fmt::Display) -> String {
        let Self { count, first, .. } = self;
        format!(
            "{target}: {count} of the values will not read back as they are; the first: {first}"
        )
    }
}

/// `known` lists the format's own options, with spaces between.
pub fn unknown_write_option(name: &str, known: &str) -> Error {
    unknown_option(name, &format!("format compression partition_by overwrite {known}"))
}

pub fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::from(error).context(format_args!("cannot write {}", path.display()))
}

//! Reads delimited text: CSV in its many dialects, and Hive's text format.
//!
//! Opening a file works out its [dialect and header](sniff) from its first lines, and its types and
//! spellings from a [survey] of its values. A table that declares its format skips both, and makes
//! a [`TextFile`] itself.

mod file;
mod grid;
mod guess;
mod header;
mod nested;
mod reader;
mod regular;
mod sample;
mod sniff;
mod survey;
mod tokenizer;

pub use file::{Tail, TextField, TextFile};
pub use guess::Flavor;
pub use nested::{HIVE_NULL, hive_separators, read_column as read_nested, split_fields};
pub use tokenizer::{TextDialect, Tokenizer};
#[cfg(feature = "xlsx")]
pub use {header::HeaderSearch, sample::Line};

use crate::base::error::Result;
use crate::files::content::{OpenedFile, Opening};
use crate::files::format::Probe;

/// Returns `None` for a file with no text.
pub fn open(file: &Probe, flavor: Flavor, opening: Opening) -> Result<Option<OpenedFile>> {
    let head = file.head()?;
    let Some(sniffed) = sniff::sniff(file.input, head, flavor, opening)? else { return Ok(None) };
    survey::survey(file.input, head, sniffed, opening).map(Some)
}

/// Opens text whose format nothing names. It may turn out to be CSV or Hive text.
pub fn open_unnamed(file: &Probe, opening: Opening) -> Result<Option<OpenedFile>> {
    open(file, Flavor::Unknown, opening)
}

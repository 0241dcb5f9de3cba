//! ORC, in versions 0.11 and 0.12.
//!
//! A file is a series of stripes, each of which is one piece. In a stripe, each column at any depth
//! has a few [`streams`], most of them run-length encoded.

#[cfg(feature = "orc")]
mod columns;
#[cfg(feature = "orc")]
mod decode_runs;
#[cfg(feature = "orc")]
mod encode_runs;
#[cfg(feature = "orc")]
mod encode_stripe;
#[cfg(feature = "orc")]
mod messages;
#[cfg(feature = "orc")]
mod read;
#[cfg(feature = "orc")]
mod schema;
#[cfg(feature = "orc")]
mod statistics;
#[cfg(feature = "orc")]
mod streams;
#[cfg(feature = "orc")]
mod stripe;
#[cfg(feature = "orc")]
mod timestamps;
#[cfg(feature = "orc")]
mod write;

use crate::files::format::{Format, Signature};
#[cfg(feature = "orc")]
use crate::{
    base::error::Result,
    files::content::{OpenedFile, Opening},
    files::encoder::FileEncoder,
    files::format::Probe,
    sql::FileFormat,
};

/// Without the cargo feature `orc` its files are still recognized, in order to be refused.
#[derive(Debug)]
pub struct Orc;

impl Format for Orc {
    fn names(&self) -> &'static [&'static str] {
        &["orc"]
    }

    fn serdes(&self) -> &'static [&'static str] {
        &["OrcSerde", "VectorizedOrcSerde"]
    }

    fn is_binary(&self) -> bool {
        true
    }

    fn has_signature(&self, file: &Signature) -> bool {
        // Text too can begin with `ORC`, so a second sign is needed.
        file.start.starts_with(b"ORC")
            && (file.is_expected(self) || file.last_word_starts_with(b"ORC"))
    }

    #[cfg(feature = "orc")]
    fn open(&self, file: &Probe, _opening: Opening) -> Result<Option<OpenedFile>> {
        read::open(file.input).map(Some)
    }

    #[cfg(feature = "orc")]
    fn encoder(&self, declared: Option<&FileFormat>) -> Result<Box<dyn FileEncoder>> {
        Ok(Box::new(write::OrcEncoder::new(declared)?))
    }
}

//! ORC, read by the `orc-rust` crate. skep does not write it.

#[cfg(feature = "orc")]
mod read;
#[cfg(feature = "orc")]
mod runs;
#[cfg(feature = "orc")]
mod vet;

use crate::files::format::{Format, Signature};
#[cfg(feature = "orc")]
use crate::{
    base::error::Result,
    files::content::{OpenedFile, Opening},
    files::format::Probe,
};

/// Without the cargo feature `orc` its files are still recognized, in order to be refused.
#[derive(Debug)]
pub struct Orc;

impl Format for Orc {
    fn names(&self) -> &'static [&'static str] {
        &["orc"]
    }

    fn serde_keyword(&self) -> Option<&'static str> {
        Some("orcserde")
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
}

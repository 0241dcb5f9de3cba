//! Excel's workbooks, read by the `calamine` crate and written by `rust_xlsxwriter`.
//!
//! A sheet has at most about a million rows, and is read whole when it is opened.

#[cfg(feature = "xlsx")]
mod cell;
#[cfg(feature = "xlsx")]
mod columns;
#[cfg(feature = "xlsx")]
mod layout;
#[cfg(feature = "xlsx")]
mod read;
#[cfg(feature = "xlsx")]
mod sheet;
#[cfg(feature = "xlsx")]
mod write;

use crate::files::format::{Format, Signature};
#[cfg(feature = "xlsx")]
use crate::{
    base::error::Result,
    files::content::{OpenedFile, Opening},
    files::encoder::FileEncoder,
    files::format::Probe,
    sql::FileFormat,
};

/// Without the cargo feature `xlsx` its files are still recognized, in order to be refused.
#[derive(Debug)]
pub struct Xlsx;

impl Format for Xlsx {
    fn names(&self) -> &'static [&'static str] {
        &["xlsx", "xlsm"]
    }

    fn is_binary(&self) -> bool {
        true
    }

    /// A workbook is the only zip archive that skep reads.
    fn has_signature(&self, file: &Signature) -> bool {
        file.start.starts_with(b"PK\x03\x04")
    }

    #[cfg(feature = "xlsx")]
    fn open(&self, file: &Probe, opening: Opening) -> Result<Option<OpenedFile>> {
        read::open(file.input, opening)
    }

    #[cfg(feature = "xlsx")]
    fn encoder(&self, _declared: Option<&FileFormat>) -> Result<Box<dyn FileEncoder>> {
        Ok(Box::new(write::XlsxEncoder::default()))
    }
}

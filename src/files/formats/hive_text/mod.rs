//! Hive's text format: no header, and control characters between fields and between the items of
//! nested values.

mod declared;
mod open_csv;
mod read;
mod serde;
mod write;

pub use self::declared::{HiveFormat, TEXT_SERDES};
pub use self::serde::TextSerDe;
use super::delimited::{self, Flavor};
use crate::base::error::Result;
use crate::catalog::Table;
use crate::files::content::{OpenedFile, Opening};
use crate::files::encoder::FileEncoder;
use crate::files::format::{Format, Probe};
use crate::files::input::InputFile;
use crate::files::line_encoder::LineEncoder;
use crate::sql::FileFormat;

#[derive(Debug)]
pub struct HiveText;

impl Format for HiveText {
    fn names(&self) -> &'static [&'static str] {
        &["text", "textfile"]
    }

    /// Hive gives its files no extension.
    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn open(&self, file: &Probe, opening: Opening) -> Result<Option<OpenedFile>> {
        delimited::open(file, Flavor::Hive, opening)
    }

    fn open_declared(
        &self,
        input: &InputFile,
        table: &Table,
        opening: Opening,
    ) -> Result<Option<OpenedFile>> {
        read::open_declared(input, table, opening).map(Some)
    }

    fn encoder(&self, declared: Option<&FileFormat>) -> Result<Box<dyn FileEncoder>> {
        let format = match declared {
            Some(declared) => HiveFormat::for_writing(declared)?,
            None => HiveFormat::default(),
        };
        Ok(Box::new(LineEncoder(format)))
    }
}

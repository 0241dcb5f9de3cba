//! CSV and TSV. They differ only in the delimiter that is written, and that is assumed where a file
//! shows none.
//!
//! A table declares its delimiters with `ROW FORMAT`, so its files are read by Hive's rules.

mod write;

use self::write::CsvStyle;
use super::delimited::{self, Flavor};
use super::hive_text::HiveText;
use crate::base::error::Result;
use crate::catalog::Table;
use crate::files::content::{OpenedFile, Opening};
use crate::files::encoder::FileEncoder;
use crate::files::format::{Format, Probe};
use crate::files::input::InputFile;
use crate::files::line_encoder::LineEncoder;
use crate::sql::FileFormat;

#[derive(Debug)]
pub struct Csv {
    names: &'static [&'static str],
    flavor: Flavor,
    delimiter: u8,
}

pub const CSV: Csv = Csv { names: &["csv"], flavor: Flavor::Csv, delimiter: b',' };
pub const TSV: Csv = Csv { names: &["tsv"], flavor: Flavor::Tsv, delimiter: b'\t' };

impl Format for Csv {
    fn names(&self) -> &'static [&'static str] {
        self.names
    }

    fn open(&self, file: &Probe, opening: Opening) -> Result<Option<OpenedFile>> {
        delimited::open(file, self.flavor, opening)
    }

    fn open_declared(
        &self,
        input: &InputFile,
        table: &Table,
        opening: Opening,
    ) -> Result<Option<OpenedFile>> {
        HiveText.open_declared(input, table, opening)
    }

    fn encoder(&self, _declared: Option<&FileFormat>) -> Result<Box<dyn FileEncoder>> {
        Ok(Box::new(LineEncoder(CsvStyle::new(self.delimiter))))
    }
}

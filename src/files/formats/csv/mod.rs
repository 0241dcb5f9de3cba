//! CSV and TSV. They differ only in the delimiter that is written, and that is assumed where a file shows none.
//!
//! A table declares its delimiters with `ROW FORMAT`, so its files are read by Hive's rules.

mod write;

use self::write::CsvStyle;
use super::delimited::{self, Flavor};
use super::hive_text::HiveText;
use crate::base::error::Result;
use crate::catalog::Table;
use crate::files::content::{Opened, Opening};
use crate::files::encoder::Encoder;
use crate::files::format::{Format, Probe};
use crate::files::input::Input;
use crate::files::line_encoder::LineEncoder;
use crate::sql::FileFormat;

#[derive(Debug)]
pub struct Csv;

impl Format for Csv {
    fn names(&self) -> &'static [&'static str] {
        &["csv"]
    }

    fn open(&self, file: &Probe, opening: Opening) -> Result<Option<Opened>> {
        delimited::open(file, Flavor::Csv, opening)
    }

    fn open_declared(
        &self,
        input: &Input,
        table: &Table,
        opening: Opening,
    ) -> Result<Option<Opened>> {
        HiveText.open_declared(input, table, opening)
    }

    fn encoder(&self, _declared: Option<&FileFormat>) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(LineEncoder(CsvStyle::new(b','))))
    }
}

#[derive(Debug)]
pub struct Tsv;

impl Format for Tsv {
    fn names(&self) -> &'static [&'static str] {
        &["tsv"]
    }

    fn open(&self, file: &Probe, opening: Opening) -> Result<Option<Opened>> {
        delimited::open(file, Flavor::Tsv, opening)
    }

    fn open_declared(
        &self,
        input: &Input,
        table: &Table,
        opening: Opening,
    ) -> Result<Option<Opened>> {
        HiveText.open_declared(input, table, opening)
    }

    fn encoder(&self, _declared: Option<&FileFormat>) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(LineEncoder(CsvStyle::new(b'\t'))))
    }
}

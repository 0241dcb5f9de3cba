//! Writes rows as CSV that skep reads back exactly.

use crate::base::error::{Result, bail};
use crate::files::encoder::{Columns, LostValues, unknown_write_option};
use crate::files::line_encoder::{LineStyle, write_escaped};
use crate::files::options::{bad_value, character, delimiter, flag};
use crate::types::format::{plain_text, write_json};
use crate::types::{Batch, Column, ColumnData, DataType};

#[derive(Debug)]
pub struct CsvStyle {
    delimiter: Vec<u8>,
    quote: u8,
    null: Vec<u8>,
    has_header: bool,
    /// Text that a spreadsheet would run as a formula gets an apostrophe before it.
    escapes_formulas: bool,
}

impl LineStyle for CsvStyle {
    const EXTENSION: &'static str = ".csv";

    fn set_option(&mut self, name: &str, value: &str) -> Result<()> {
        match name {
            "delimiter" | "delim" | "sep" | "separator" => self.delimiter = delimiter(value)?,
            "quote" => {
                let quote = character(name, value)?;
                self.quote = quote.ok_or_else(|| bad_value(name, value, "a character"))?;
            }
            "header" => self.has_header = flag(name, value)?,
            "null" | "nullstr" => self.null = value.into(),
            "escape_formulas" => self.escapes_formulas = flag(name, value)?,
            _ => {
                return Err(unknown_write_option(
                    name,
                    "delimiter quote header null escape_formulas",
                ));
            }
        }
        Ok(())
    }

    /// Refuses a style whose files could not be read back.
    fn check_options(&self) -> Result<()> {
        if self.delimiter.contains(&self.quote) {
            bail!(Invalid, "the delimiter cannot hold the quote character");
        }
        let is_special =
            |byte: &u8| self.delimiter.contains(byte) || [self.quote, b'\n', b'\r'].contains(byte);
        if self.null.iter().any(is_special) {
            bail!(
                Invalid,
                "the option null cannot hold the delimiter, the quote character or a line end"
            );
        }
        Ok(())
    }

    fn header(&self, columns: &Columns) -> Vec<u8> {
        let mut out = Vec::new();
        if self.has_header {
            let special = self.special(columns);
            for (index, (name, _)) in columns.iter().enumerate() {
                if index > 0 {
                    out.extend_from_slice(&self.delimiter);
                }
                self.write_text(&mut out, name.as_bytes(), &special, self.escapes_formulas);
            }
            out.push(b'\n');
        }
        out
    }

    fn write_rows(
        &self,
        out: &mut Vec<u8>,
        batch: &Batch,
        columns: &Columns,
    ) -> Option<LostValues> {
        let special = self.special(columns);
        let mut scratch = Vec::new();
        for row in 0..batch.rows {
            for (index, (column, (_, data_type))) in batch.columns.iter().zip(columns).enumerate() {
                out.extend_from_slice(if index > 0 { &self.delimiter } else { &[] });
                self.write_cell(out, column, row, data_type, &special, &mut scratch);
            }
            out.push(b'\n');
        }
        None
    }

    fn ends_with_empty_row(&self, batch: &Batch) -> bool {
        let is_null = |column: &Column| column.is_null(batch.rows - 1);
        self.null.is_empty() && batch.columns.len() > 1 && batch.columns.iter().all(is_null)
    }
}

impl CsvStyle {
    pub fn new(delimiter: u8) -> Self {
        Self {
            delimiter: vec![delimiter],
            quote: b'"',
            null: Vec::new(),
            has_header: true,
            escapes_formulas: false,
        }
    }

    /// The bytes that call for quotes. Where no header shows the delimiter, any that a reader might
    /// guess does too.
    fn special(&self, columns: &Columns) -> [bool; 256] {
        let rivals: &[u8] = if columns.len() == 1 || !self.has_header { b",;|\t\x01" } else { b"" };
        let mut special = [false; 256];
        for &byte in [self.quote, b'\n', b'\r'].iter().chain(&self.delimiter).chain(rivals) {
            special[usize::from(byte)] = true;
        }
        special
    }

    #[inline]
    fn write_cell(
        &self,
        out: &mut Vec<u8>,
        column: &Column,
        row: usize,
        data_type: &DataType,
        special: &[bool; 256],
        scratch: &mut Vec<u8>,
    ) {
        if column.is_null(row) {
            return out.extend_from_slice(&self.null);
        }
        let (values, index) = column.locate(row);
        match values.data() {
            ColumnData::Text(texts) if data_type.is_string() => {
                self.write_text(out, texts.get(index), special, self.escapes_formulas)
            }
            // Numbers, dates and the like hold none of the usual delimiters, and are never empty.
            _ if !data_type.is_nested()
                && matches!(self.delimiter[..], [b',' | b';' | b'\t' | b'|'])
                && self.null.is_empty() =>
            {
                plain_text(out, values, index, data_type);
            }
            _ => {
                scratch.clear();
                if data_type.is_nested() {
                    write_json(scratch, values, index, data_type)
                } else {
                    plain_text(scratch, values, index, data_type)
                }
                self.write_text(out, scratch, special, false);
            }
        }
    }

    #[inline]
    fn write_text(
        &self,
        out: &mut Vec<u8>,
        text: &[u8],
        special: &[bool; 256],
        escapes_formulas: bool,
    ) {
        let is_formula = escapes_formulas
            && matches!(
                (text, text.trim_ascii_start()),
                ([b'\t' | b'\r', ..], _) | (_, [b'=' | b'+' | b'-' | b'@', ..])
            );
        // Quotes protect text that a reader would trim, take for NULL, or take for a byte-order
        // mark.
        let is_bare = !matches!(text, [] | [..=b' ' | b'\'', ..] | [.., ..=b' '] | b"\\N")
            && !text.starts_with("\u{feff}".as_bytes())
            && text != self.null
            && !is_formula;
        if is_bare && !text.iter().fold(false, |found, &byte| found | special[usize::from(byte)]) {
            return out.extend_from_slice(text);
        }
        out.push(self.quote);
        if is_formula {
            out.push(b'\'');
        }
        write_escaped(out, text, self.quote, |byte| byte == self.quote);
        out.push(self.quote);
    }
}

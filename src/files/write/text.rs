//! Rows as CSV, JSON Lines or Hive text. What the first two write, skep reads back exactly.

use super::escape::write_escaped;
use super::hive::{Clash, HiveWriter};
use crate::base::error::{Result, bail};
use crate::files::faults::shown;
use crate::files::text::HiveFormat;
use crate::types::format::{plain_text, scalar_text, write_json};
use crate::types::{Batch, Column, Data, DataType, json};

#[derive(Debug)]
pub enum TextFormat {
    Csv(CsvStyle),
    Json,
    Hive(HiveFormat),
}

#[derive(Debug)]
pub struct CsvStyle {
    pub delimiter: Vec<u8>,
    pub quote: u8,
    pub null: Vec<u8>,
    pub has_header: bool,
    /// Text that a spreadsheet would run as a formula gets an apostrophe before it.
    pub escapes_formulas: bool,
}

pub type Columns = [(String, DataType)];

/// Values that were written, but will not read back as they are.
pub struct LostValues {
    pub count: u64,
    /// The first of them, with its column and what is wrong.
    pub first: String,
    pub hint: &'static str,
}

impl LostValues {
    fn starting_with(clash: Clash, name: &str, value: &str) -> Self {
        Self {
            count: 0,
            first: format!("column {name}: {} {}", shown(value), clash.reason()),
            hint: clash.hint(),
        }
    }
}

impl TextFormat {
    pub fn header(&self, columns: &Columns) -> Vec<u8> {
        let mut out = Vec::new();
        if let Self::Csv(style @ CsvStyle { has_header: true, .. }) = self {
            let special = style.special(columns);
            for (index, (name, _)) in columns.iter().enumerate() {
                out.extend_from_slice(if index > 0 { &style.delimiter } else { &[] });
                style.write_text(&mut out, name.as_bytes(), &special, style.escapes_formulas);
            }
            out.push(b'\n');
        }
        out
    }

    /// Returns the values that the format cannot keep, if there are any.
    pub fn write_rows(
        &self,
        out: &mut Vec<u8>,
        batch: &Batch,
        columns: &Columns,
    ) -> Option<LostValues> {
        let cells = || batch.columns.iter().zip(columns).enumerate();
        let mut lost = None;
        match self {
            Self::Csv(style) => {
                let special = style.special(columns);
                let mut scratch = Vec::new();
                for row in 0..batch.rows {
                    for (index, (column, (_, data_type))) in cells() {
                        out.extend_from_slice(if index > 0 { &style.delimiter } else { &[] });
                        style.write_cell(out, column, row, data_type, &special, &mut scratch);
                    }
                    out.push(b'\n');
                }
            }
            Self::Json => {
                let key = |(index, (name, _)): (usize, &(String, DataType))| {
                    let mut key = vec![if index == 0 { b'{' } else { b',' }];
                    json::write_string(&mut key, name.as_bytes());
                    [&key[..], b":"].concat()
                };
                let keys: Vec<_> = columns.iter().enumerate().map(key).collect();
                for row in 0..batch.rows {
                    for (index, (column, (_, data_type))) in cells() {
                        out.extend_from_slice(&keys[index]);
                        write_json(out, column, row, data_type);
                    }
                    out.extend_from_slice(b"}\n");
                }
            }
            Self::Hive(format) => {
                let mut writer = HiveWriter::new(format);
                for row in 0..batch.rows {
                    for (index, (column, (name, data_type))) in cells() {
                        if let Some(clash) = writer.write_field(out, index, column, row, data_type)
                        {
                            let value = || scalar_text(&column.scalar(row), data_type);
                            lost.get_or_insert_with(|| {
                                LostValues::starting_with(clash, name, &value())
                            })
                            .count += 1;
                        }
                    }
                    out.push(b'\n');
                }
            }
        }
        lost
    }

    /// Whether the last row is separators alone, which a reader keeps only if no line end follows.
    pub fn ends_with_empty_row(&self, batch: &Batch) -> bool {
        let is_null = |column: &Column| column.is_null(batch.rows - 1);
        matches!(self, Self::Csv(style) if style.null.is_empty())
            && batch.columns.len() > 1
            && batch.columns.iter().all(is_null)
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

    /// Refuses a style whose files could not be read back.
    pub fn check(&self) -> Result<()> {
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

    /// The bytes that call for quotes. Where no header shows the delimiter, any that a reader might guess does too.
    fn special(&self, columns: &Columns) -> [bool; 256] {
        let rivals: &[u8] = if columns.len() == 1 || !self.has_header { b",;|\t\x01" } else { b"" };
        let mut special = [false; 256];
        [self.quote, b'\n', b'\r']
            .iter()
            .chain(&self.delimiter)
            .chain(rivals)
            .for_each(|&byte| special[usize::from(byte)] = true);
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
            Data::Text(texts) if data_type.is_string() => {
                self.write_text(out, texts.get(index), special, self.escapes_formulas)
            }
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
        let is_bare = !matches!(text, [] | [..=b' ' | b'\'', ..] | [.., ..=b' '] | b"\\N")
            && !text.starts_with("\u{feff}".as_bytes())
            && text != self.null
            && !is_formula;
        if is_bare && !text.iter().fold(false, |found, &byte| found | special[usize::from(byte)]) {
            return out.extend_from_slice(text);
        }
        out.push(self.quote);
        out.extend(is_formula.then_some(b'\''));
        write_escaped(out, text, self.quote, |byte| byte == self.quote);
        out.push(self.quote);
    }
}

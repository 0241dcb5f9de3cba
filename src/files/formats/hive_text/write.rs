//! Writes values as Hive text, and says which of them would not read back as they are.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use encoding_rs::UTF_8;

use super::declared::HiveFormat;
use super::open_csv::USUAL_ESCAPE;
use crate::base::error::Result;
use crate::files::encoder::{Columns, LostValues, unknown_write_option};
use crate::files::line_encoder::LineStyle;
use crate::files::names::shown;
use crate::files::options::{character, delimiter};
use crate::types::format::{plain_text, scalar_text, write_int, write_json};
use crate::types::parse::character_count;
use crate::types::{Batch, Column, ColumnData, DataType};

impl LineStyle for HiveFormat {
    const FILE_STEM: &'static str = "000000_0";
    const EXTENSION: &'static str = "";

    fn set_option(&mut self, name: &str, value: &str) -> Result<()> {
        match name {
            "delimiter" => self.dialect.delimiter = delimiter(value)?,
            "null" => self.null = value.into(),
            "escape" => {
                self.dialect.escape = character(name, value)?;
                self.dialect.escapes_line_ends = true;
            }
            _ => return Err(unknown_write_option(name, "delimiter null escape")),
        }
        Ok(())
    }

    fn write_rows(
        &self,
        out: &mut Vec<u8>,
        batch: &Batch,
        columns: &Columns,
    ) -> Option<LostValues> {
        self.write_each_row(out, batch, columns, |out, _| out.push(b'\n'))
    }
}

impl HiveFormat {
    /// Calls `end_row` after each row, with the position in `out` at which the row began.
    pub fn write_each_row(
        &self,
        out: &mut Vec<u8>,
        batch: &Batch,
        columns: &Columns,
        mut end_row: impl FnMut(&mut Vec<u8>, usize),
    ) -> Option<LostValues> {
        let mut lost: Option<LostValues> = None;
        let mut writer = HiveWriter::new(self);
        for row in 0..batch.rows {
            let start = out.len();
            for (index, (column, (name, data_type))) in
                batch.columns.iter().zip(columns).enumerate()
            {
                let Some(clash) = writer.write_field(out, index, column, row, data_type) else {
                    continue;
                };
                // All such values are counted, but only the first is described.
                let lost = lost.get_or_insert_with(|| {
                    let value = shown(&scalar_text(&column.scalar(row), data_type));
                    let first = format!("column {name}: {value} {}", clash.reason());
                    LostValues { count: 0, first, hint: clash.hint() }
                });
                lost.count += 1;
            }
            self.encode_from(out, start);
            end_row(out, start);
        }
        lost
    }

    /// Turns the end of `out` from UTF-8 into the table's encoding.
    fn encode_from(&self, out: &mut Vec<u8>, start: usize) {
        if self.encoding != UTF_8 && !out[start..].is_ascii() {
            let text = out.split_off(start);
            out.extend_from_slice(&self.encoding.encode(&String::from_utf8_lossy(&text)).0);
        }
    }
}

/// Why a format cannot keep a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Clash {
    Delimiter,
    LongDelimiter,
    LineEnd,
    /// One character has two jobs in the format, such as ending both fields and collection items.
    SharedDelimiter,
    LooksLikeNull,
    LooksEmpty,
    NoNull,
    Unencodable,
}

impl Clash {
    fn reason(self) -> &'static str {
        match self {
            Self::Delimiter | Self::LongDelimiter => "holds a delimiter, and would be split",
            Self::LineEnd => "holds a line end, and would be split",
            Self::SharedDelimiter => {
                "would be split, because the format uses one of its characters for two things"
            }
            Self::LooksLikeNull => "is spelt as NULL is, and would read back as NULL",
            Self::LooksEmpty => "would read back as an empty collection",
            Self::NoNull => "would read back as an empty string, because OpenCSVSerde has no NULL",
            Self::Unencodable => "has a character that the table's encoding lacks",
        }
    }

    fn hint(self) -> &'static str {
        match self {
            Self::Delimiter => {
                "add ESCAPED BY '\\\\' to the ROW FORMAT (for COPY, the option escape), or \
                 choose other delimiters"
            }
            Self::LongDelimiter => "choose another delimiter",
            Self::LineEnd => {
                "use ROW FORMAT SERDE 'LazySimpleSerDe' WITH SERDEPROPERTIES ('escape.delim' = \
                 '\\\\', 'serialization.escape.crlf' = 'true') (for COPY, the option escape), or \
                 STORED AS PARQUET"
            }
            Self::SharedDelimiter => {
                "give fields, collection items, map keys, escapes and NULL different characters"
            }
            Self::LooksLikeNull => {
                "choose another NULL DEFINED AS (for COPY, the option null), or STORED AS PARQUET"
            }
            Self::LooksEmpty => "use STORED AS PARQUET or JSONFILE",
            Self::NoNull => "replace NULLs with coalesce, or write CSV with COPY ... TO",
            Self::Unencodable => "set serialization.encoding to UTF-8",
        }
    }
}

/// Its methods write a value whole whatever is wrong with it, and return the first clash.
struct HiveWriter<'a> {
    format: &'a HiveFormat,
    /// The text of the current value, before it is escaped.
    scratch: Vec<u8>,
}

impl<'a> HiveWriter<'a> {
    fn new(format: &'a HiveFormat) -> Self {
        Self { format, scratch: Vec::new() }
    }

    /// Writes the field numbered `index` in its row, with the delimiter before it.
    fn write_field(
        &mut self,
        out: &mut Vec<u8>,
        index: usize,
        column: &Column,
        row: usize,
        data_type: &DataType,
    ) -> Option<Clash> {
        let dialect = &self.format.dialect;
        let mut clash = None;
        if index > 0 {
            out.extend_from_slice(&dialect.delimiter);
            if dialect.delimiter.iter().any(|&byte| self.is_reserved(byte)) {
                clash = Some(Clash::SharedDelimiter);
            }
        }
        let start = out.len();
        clash = clash.or(self.write_value(out, column, row, data_type, 0));
        // No escape protects a delimiter of several bytes.
        let is_long = dialect.quote.is_none() && dialect.delimiter.len() > 1;
        if is_long && runs_into(&out[start..], &dialect.delimiter) {
            clash = clash.or(Some(Clash::LongDelimiter));
        }
        clash
    }

    /// `level` is how many of the format's separators are in use around the value.
    fn write_value(
        &mut self,
        out: &mut Vec<u8>,
        column: &Column,
        row: usize,
        data_type: &DataType,
        level: usize,
    ) -> Option<Clash> {
        if column.is_null(row) {
            return self.write_null(out, data_type, level);
        }
        let (values, row) = column.locate(row);
        let start = out.len();
        let mut clash = None;
        match (values.data(), data_type, self.separators().get(level)) {
            (ColumnData::List(lists), _, Some(&separator)) => {
                let item_type = data_type.list_item().unwrap_or(DataType::Null);
                for (index, item) in lists.range(row).enumerate() {
                    if index > 0 {
                        clash = clash.or(self.write_separator(out, separator, level));
                    }
                    clash = clash.or(match data_type {
                        DataType::Map(..) => {
                            self.write_entry(out, &lists.items, item, data_type, level + 1)
                        }
                        _ => self.write_value(out, &lists.items, item, &item_type, level + 1),
                    });
                }
                // A list of one empty string is written as an empty list is.
                if lists.range(row).len() == 1 && out.len() == start {
                    clash = clash.or(Some(Clash::LooksEmpty));
                }
            }
            (ColumnData::Struct(parts), _, Some(&separator))
                if let Some(members) = data_type.union_members() =>
            {
                let tag = parts[0].scalar(row).as_int().unwrap_or(0) as usize;
                write_int(out, tag as i64);
                clash = self.write_separator(out, separator, level);
                clash =
                    clash.or(self.write_value(out, &parts[tag + 1], row, &members[tag], level + 1));
            }
            (ColumnData::Struct(parts), DataType::Struct(fields), Some(&separator)) => {
                for (index, (part, field)) in parts.iter().zip(fields.iter()).enumerate() {
                    if index > 0 {
                        clash = clash.or(self.write_separator(out, separator, level));
                    }
                    clash = clash.or(self.write_value(out, part, row, &field.data_type, level + 1));
                }
            }
            (ColumnData::Text(bytes), DataType::Binary, _) => {
                self.scratch = STANDARD.encode(bytes.get(row)).into();
                clash = self.write_scratch(out, level);
            }
            _ => {
                self.scratch.clear();
                // OpenCSVSerde has no separators, so a nested value is read from it as JSON.
                let spell = if data_type.is_nested() { write_json } else { plain_text };
                spell(&mut self.scratch, values, row, data_type);
                if let DataType::Char(length) = *data_type
                    && self.format.pads_chars
                {
                    let padding = (length as usize).saturating_sub(character_count(&self.scratch));
                    self.scratch.resize(self.scratch.len() + padding, b' ');
                }
                clash = self.replace_unencodable();
                clash = clash.or(self.write_scratch(out, level));
            }
        }
        clash.or((out[start..] == self.format.null).then_some(Clash::LooksLikeNull))
    }

    /// Writes one entry of a map of type `data_type`.
    fn write_entry(
        &mut self,
        out: &mut Vec<u8>,
        entries: &Column,
        entry: usize,
        data_type: &DataType,
        level: usize,
    ) -> Option<Clash> {
        let (DataType::Map(key, value), Some(&separator)) =
            (data_type, self.separators().get(level))
        else {
            return Some(Clash::SharedDelimiter);
        };
        let (entries, entry) = entries.locate(entry);
        let parts = entries.fields();
        let clash = self.write_value(out, &parts[0], entry, key, level + 1);
        let clash = clash.or(self.write_separator(out, separator, level));
        // Only the first separator ends the key, so a value may hold others as they are.
        let may_hold_separator = !value.is_nested() && self.format.dialect.escape.is_none();
        let value_level = if may_hold_separator { level } else { level + 1 };
        clash.or(self.write_value(out, &parts[1], entry, value, value_level))
    }

    /// As in Java, a character that the encoding lacks becomes a question mark.
    fn replace_unencodable(&mut self) -> Option<Clash> {
        let encoding = self.format.encoding;
        if encoding == UTF_8 || self.scratch.is_ascii() {
            return None;
        }
        let text = String::from_utf8_lossy(&self.scratch);
        let is_lacking = |character: char| encoding.encode(character.encode_utf8(&mut [0; 4])).2;
        if !text.contains(is_lacking) {
            return None;
        }
        self.scratch = text.replace(is_lacking, "?").into();
        Some(Clash::Unencodable)
    }

    fn write_null(&self, out: &mut Vec<u8>, data_type: &DataType, level: usize) -> Option<Clash> {
        // OpenCSVSerde writes nothing for NULL. That reads back as NULL in any type but text.
        if self.format.dialect.quote.is_some() {
            return data_type.is_text().then_some(Clash::NoNull);
        }
        let null = &self.format.null;
        out.extend_from_slice(null);
        let splits = null.iter().any(|&byte| self.is_separator(byte, level) || is_line_end(byte));
        splits.then_some(Clash::SharedDelimiter)
    }

    fn write_separator(&self, out: &mut Vec<u8>, separator: u8, level: usize) -> Option<Clash> {
        out.push(separator);
        (self.is_separator(separator, level) || self.is_reserved(separator))
            .then_some(Clash::SharedDelimiter)
    }

    /// Writes the text of a value that is not nested.
    fn write_scratch(&self, out: &mut Vec<u8>, level: usize) -> Option<Clash> {
        let dialect = &self.format.dialect;
        let text = &self.scratch[..];
        let is_split =
            self.format.is_split_at_line_ends && text.iter().any(|&byte| is_line_end(byte));
        let line_end = is_split.then_some(Clash::LineEnd);
        match (dialect.quote, dialect.escape) {
            // Hive cuts a file into lines before it looks for quotes.
            (Some(quote), escape) => {
                // Without an escape character, a quote is doubled. So is a backslash, which Hive
                // writes singly but then drops when it reads.
                let special = [quote, escape.unwrap_or(USUAL_ESCAPE)];
                out.push(quote);
                for &byte in text {
                    if special.contains(&byte) {
                        out.push(escape.unwrap_or(byte));
                    }
                    out.push(byte);
                }
                out.push(quote);
                line_end
            }
            (None, Some(escape)) => {
                for &byte in text {
                    match byte {
                        b'\n' if dialect.escapes_line_ends => out.extend([escape, b'n']),
                        b'\r' if dialect.escapes_line_ends => out.extend([escape, b'r']),
                        _ if byte == escape || self.is_separator(byte, level) => {
                            out.extend([escape, byte])
                        }
                        _ => out.push(byte),
                    }
                }
                line_end.filter(|_| !dialect.escapes_line_ends)
            }
            (None, None) => {
                out.extend_from_slice(text);
                line_end.or(text
                    .iter()
                    .any(|&byte| self.is_separator(byte, level))
                    .then_some(Clash::Delimiter))
            }
        }
    }

    fn separators(&self) -> &'a [u8] {
        self.format.separators.as_deref().unwrap_or_default()
    }

    /// Whether a byte ends a value that is `level` deep.
    fn is_separator(&self, byte: u8, level: usize) -> bool {
        self.format.dialect.delimiter[..] == [byte] || self.separators()[..level].contains(&byte)
    }

    /// Whether a byte has a meaning that rules it out as a delimiter.
    fn is_reserved(&self, byte: u8) -> bool {
        is_line_end(byte) || Some(byte) == self.format.dialect.escape
    }
}

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Whether a reader would find the delimiter sooner than where it follows `text`.
fn runs_into(text: &[u8], delimiter: &[u8]) -> bool {
    // With the delimiter `||`, a value `a|` gives `a|||`, which is split after the `a`.
    let overlaps =
        |len: usize| text.ends_with(&delimiter[..len]) && delimiter.starts_with(&delimiter[len..]);
    memchr::memmem::find(text, delimiter).is_some() || (1..delimiter.len()).any(overlaps)
}

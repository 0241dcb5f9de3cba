//! Rows as CSV, JSON Lines or Hive text. What the first two write, skep reads back exactly.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::files::text::HiveFormat;
use crate::types::format::{write_hex, write_json_string, write_value};
use crate::types::{Batch, Column, Data, DataType};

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

    /// Returns how many values will not read back as they are, because the format cannot escape them.
    pub fn write_rows(&self, out: &mut Vec<u8>, batch: &Batch, columns: &Columns) -> u64 {
        let cells = || batch.columns.iter().zip(columns).enumerate();
        let (mut spoilt, mut scratch) = (0, Vec::new());
        match self {
            Self::Csv(style) => {
                let special = style.special(columns);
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
                    write_json_string(&mut key, name.as_bytes());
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
                for row in 0..batch.rows {
                    for (index, (column, (_, data_type))) in cells() {
                        out.extend_from_slice(if index > 0 { &format.dialect.delimiter } else { &[] });
                        spoilt += write_hive(out, column, row, data_type, format, 0, &mut scratch);
                    }
                    out.push(b'\n');
                }
            }
        }
        spoilt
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
        Self { delimiter: vec![delimiter], quote: b'"', null: Vec::new(), has_header: true, escapes_formulas: false }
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
    fn write_text(&self, out: &mut Vec<u8>, text: &[u8], special: &[bool; 256], escapes_formulas: bool) {
        let is_formula = escapes_formulas
            && matches!(
                (text, text.trim_ascii_start()),
                ([b'\t' | b'\r', ..], _) | (_, [b'=' | b'+' | b'-' | b'@', ..])
            );
        let is_bare =
            !matches!(text, [] | [..=b' ' | b'\'', ..] | [.., ..=b' '] | b"\\N") && text != self.null && !is_formula;
        if is_bare && !text.iter().fold(false, |found, &byte| found | special[usize::from(byte)]) {
            return out.extend_from_slice(text);
        }
        out.push(self.quote);
        out.extend(is_formula.then_some(b'\''));
        write_escaped(out, text, self.quote, |byte| byte == self.quote);
        out.push(self.quote);
    }
}

fn write_escaped(out: &mut Vec<u8>, text: &[u8], escape: u8, needs_escape: impl Fn(u8) -> bool) {
    for stretch in text.split_inclusive(|&byte| needs_escape(byte)) {
        match stretch {
            [before @ .., last] if needs_escape(*last) => {
                [before, &[escape, *last]].iter().for_each(|part| out.extend_from_slice(part))
            }
            _ => out.extend_from_slice(stretch),
        }
    }
}

/// A value that is not nested or NULL. BINARY is `\x` and hexadecimal digits, and CHAR has no padding.
#[inline]
pub fn plain_text(out: &mut Vec<u8>, column: &Column, row: usize, data_type: &DataType) {
    let (values, index) = column.locate(row);
    match values.data() {
        Data::Text(texts) if *data_type == DataType::Binary => {
            out.extend_from_slice(b"\\x");
            write_hex(out, texts.get(index), false);
        }
        Data::Text(texts) => out.extend_from_slice(texts.get(index)),
        _ => write_value(out, values, index, data_type),
    }
}

fn write_json(out: &mut Vec<u8>, column: &Column, row: usize, data_type: &DataType) {
    if column.is_null(row) {
        return out.extend_from_slice(b"null");
    }
    let (values, row) = column.locate(row);
    let write_all =
        |out: &mut Vec<u8>, ends: [u8; 2], range: std::ops::Range<usize>, write: &dyn Fn(&mut Vec<u8>, usize)| {
            out.push(ends[0]);
            for index in range.clone() {
                out.extend((index > range.start).then_some(b','));
                write(out, index);
            }
            out.push(ends[1]);
        };
    match (values.data(), data_type) {
        (Data::List(lists), DataType::Array(element)) => {
            write_all(out, *b"[]", lists.range(row), &|out, item| write_json(out, &lists.items, item, element));
        }
        (Data::List(lists), DataType::Map(key, value)) => write_all(out, *b"{}", lists.range(row), &|out, entry| {
            let (entries, entry) = lists.items.locate(entry);
            let parts = entries.fields();
            write_as_json_string(out, &parts[0], entry, key);
            out.push(b':');
            write_json(out, &parts[1], entry, value);
        }),
        (Data::Struct(parts), DataType::Struct(fields)) => write_all(out, *b"{}", 0..fields.len(), &|out, field| {
            write_json_string(out, fields[field].name.as_bytes());
            out.push(b':');
            write_json(out, &parts[field], row, &fields[field].data_type);
        }),
        (Data::Text(texts), _) if data_type.is_string() => write_json_string(out, texts.get(row)),
        // JSON has no NaN or infinity.
        (Data::Float(floats), _) if !floats[row].is_finite() => write_as_json_string(out, values, row, data_type),
        _ if data_type.is_numeric() || *data_type == DataType::Boolean => write_value(out, values, row, data_type),
        _ => write_as_json_string(out, values, row, data_type),
    }
}

fn write_as_json_string(out: &mut Vec<u8>, column: &Column, row: usize, data_type: &DataType) {
    let start = out.len();
    plain_text(out, column, row, data_type);
    let text = out.split_off(start);
    write_json_string(out, &text);
}

/// `level` is how many of the format's separators are in use around the value. Returns how many values are spoilt.
fn write_hive(
    out: &mut Vec<u8>,
    column: &Column,
    row: usize,
    data_type: &DataType,
    format: &HiveFormat,
    level: usize,
    scratch: &mut Vec<u8>,
) -> u64 {
    let (dialect, separators) = (&format.dialect, format.separators.as_deref().unwrap_or_default());
    if column.is_null(row) {
        out.extend_from_slice(if dialect.quote.is_some() { &[] } else { &format.null });
        return 0;
    }
    let (values, row) = column.locate(row);
    let (start, mut spoilt) = (out.len(), 0);
    let mut write_part = |index: usize, separator: u8, column: &Column, row: usize, data_type: &DataType| {
        out.extend((index > 0).then_some(separator));
        spoilt += write_hive(out, column, row, data_type, format, level + 1, scratch);
    };
    match (values.data(), data_type, separators.get(level)) {
        (Data::List(lists), _, Some(&separator)) => {
            let item_type = data_type.list_item().unwrap_or(DataType::Null);
            lists
                .range(row)
                .enumerate()
                .for_each(|(index, item)| write_part(index, separator, &lists.items, item, &item_type));
            let is_mistaken = lists.range(row).len() == 1 && (out.len() == start || out[start..] == format.null);
            return spoilt.max(is_mistaken.into());
        }
        (Data::Struct(parts), DataType::Struct(fields), Some(&separator)) => {
            (0..parts.len())
                .for_each(|index| write_part(index, separator, &parts[index], row, &fields[index].data_type));
            return spoilt;
        }
        (Data::Text(bytes), DataType::Binary, _) => *scratch = STANDARD.encode(bytes.get(row)).into(),
        _ => {
            scratch.clear();
            plain_text(scratch, values, row, data_type);
        }
    }
    let is_separator = |byte: u8| dialect.delimiter[..] == [byte] || separators[..level].contains(&byte);
    let has_line_end = scratch.contains(&b'\n') || scratch.contains(&b'\r');
    match (dialect.quote, dialect.escape) {
        (Some(quote), escape) => {
            out.push(quote);
            write_escaped(out, scratch, escape.unwrap_or(quote), |byte| byte == quote || Some(byte) == escape);
            out.push(quote);
            0
        }
        (None, Some(escape)) => {
            for &byte in scratch.iter() {
                match byte {
                    b'\n' | b'\r' if dialect.escapes_line_ends => {
                        out.extend([escape, if byte == b'\n' { b'n' } else { b'r' }])
                    }
                    _ => out.extend((is_separator(byte) || byte == escape).then_some(escape).into_iter().chain([byte])),
                }
            }
            let has_delimiter = dialect.delimiter.len() > 1 && runs_into(scratch, &dialect.delimiter);
            (has_line_end && !dialect.escapes_line_ends || has_delimiter || out[start..] == format.null).into()
        }
        (None, None) => {
            out.extend_from_slice(scratch);
            let has_delimiter = runs_into(scratch, &dialect.delimiter);
            (has_line_end || has_delimiter || scratch.iter().any(|&byte| is_separator(byte)) || *scratch == format.null)
                .into()
        }
    }
}

/// Whether a reader would find the delimiter sooner than where it follows `text`.
fn runs_into(text: &[u8], delimiter: &[u8]) -> bool {
    let overlaps = |len: usize| text.ends_with(&delimiter[..len]) && delimiter.starts_with(&delimiter[len..]);
    memchr::memmem::find(text, delimiter).is_some() || (1..delimiter.len()).any(overlaps)
}

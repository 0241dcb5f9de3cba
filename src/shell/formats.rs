//! The formats that stream: tsv, csv, json, markdown and line.

use std::collections::HashSet;
use std::io::Write;

use crate::{Row, Rows, Type};

use unicode_width::UnicodeWidthStr;

use super::failure::ShellResult;
use super::text::escape_controls;

/// Text is handed on in pieces of about this size.
const PIECE_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    Table,
    Tsv,
    Csv,
    Json,
    Markdown,
    Line,
}

impl OutputFormat {
    pub const NAMES: [(&str, Self); 6] = [
        ("table", Self::Table),
        ("tsv", Self::Tsv),
        ("csv", Self::Csv),
        ("json", Self::Json),
        ("markdown", Self::Markdown),
        ("line", Self::Line),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.into_iter().find(|(known, _)| *known == name).map(|(_, format)| format)
    }
}

/// Writes `text`, then what `append` adds to it for each row. The rows before an error are written
/// too.
fn stream(
    rows: Rows,
    out: &mut dyn Write,
    mut text: Vec<u8>,
    mut append: impl FnMut(&Row, &mut Vec<u8>) -> crate::Result<()>,
) -> ShellResult {
    let mut is_first = true;
    for row in rows {
        if let Err(error) = row.and_then(|row| append(&row, &mut text)) {
            // A heading with nothing under it would look like an empty result.
            out.write_all(if is_first { &[] } else { &text })?;
            return Err(error.into());
        }
        is_first = false;
        if text.len() >= PIECE_BYTES {
            out.write_all(&text)?;
            text.clear();
        }
    }
    Ok(out.write_all(&text)?)
}

/// Whether the rows come under a line of column names.
#[derive(Clone, Copy)]
pub enum Header {
    Names,
    Omitted,
}

/// What Hive's command line prints.
pub fn tsv(rows: Rows, header: Header, out: &mut dyn Write) -> ShellResult {
    let names: Vec<_> = rows.columns().iter().map(crate::Column::name).collect();
    let last = names.len() - 1;
    let heading = match header {
        Header::Names => names.join("\t") + "\n",
        Header::Omitted => String::new(),
    };
    stream(rows, out, heading.into(), |row, text| {
        for column in 0..=last {
            row.write_text(column, text)?;
            text.push(if column == last { b'\n' } else { b'\t' });
        }
        Ok(())
    })
}

/// `name = value` for each column, and an empty line between rows.
pub fn line(rows: Rows, out: &mut dyn Write) -> ShellResult {
    let names: Vec<_> =
        rows.columns().iter().map(|column| escape_controls(column.name()).into_owned()).collect();
    let widest = names.iter().map(|name| name.width()).max().unwrap_or(0);
    let mut separator = "";
    stream(rows, out, Vec::new(), |row, text| {
        text.extend(std::mem::replace(&mut separator, "\n").bytes());
        for (index, name) in names.iter().enumerate() {
            let gap = " ".repeat(widest - name.width());
            text.extend(format!("{gap}{name} = {}\n", escape_controls(&row.text(index)?)).bytes());
        }
        Ok(())
    })
}

/// RFC 4180. NULL is nothing and the empty string is `""`; BINARY and nested values are as COPY
/// reads them.
pub fn csv(rows: Rows, out: &mut dyn Write) -> ShellResult {
    let last = rows.columns().len() - 1;
    let end_field = |text: &mut Vec<u8>, column| {
        if column == last {
            text.extend_from_slice(b"\r\n");
        } else {
            text.push(b',');
        }
    };
    let mut heading = Vec::new();
    for (index, column) in rows.columns().iter().enumerate() {
        let start = heading.len();
        heading.extend_from_slice(column.name().as_bytes());
        quote_from(start, &mut heading);
        end_field(&mut heading, index);
    }
    stream(rows, out, heading, |row, text| {
        for (index, column) in row.columns().iter().enumerate() {
            if !row.is_null(index)? {
                let start = text.len();
                match column.data_type() {
                    Type::Binary => text.extend(hexadecimal(&row.get::<Vec<u8>>(index)?).bytes()),
                    Type::Array(_) | Type::Map(..) | Type::Struct(_) => {
                        row.write_json(index, text)?
                    }
                    _ => row.write_text(index, text)?,
                }
                quote_from(start, text);
            }
            end_field(text, index);
        }
        Ok(())
    })
}

/// Quotes the field that begins at `start`, if it needs that.
fn quote_from(start: usize, text: &mut Vec<u8>) {
    // The fold looks at every byte without branching. Unquoted, an empty field or `\N` would be
    // read as NULL.
    let is_special = |found, byte: &u8| found | matches!(byte, b',' | b'"' | b'\n' | b'\r');
    if matches!(&text[start..], b"" | b"\\N") || text[start..].iter().fold(false, is_special) {
        let field = text.split_off(start);
        text.push(b'"');
        for piece in field.split_inclusive(|byte| *byte == b'"') {
            text.extend_from_slice(piece);
            if piece.ends_with(b"\"") {
                text.push(b'"');
            }
        }
        text.push(b'"');
    }
}

/// An array of objects, one to a line. A repeated column name gets a number, so that no value hides
/// another.
pub fn json(rows: Rows, out: &mut dyn Write) -> ShellResult {
    let keys = json_keys(rows.columns());
    let mut separator: &[u8] = b"";
    stream(rows, out, b"[".into(), |row, text| {
        text.extend_from_slice(std::mem::replace(&mut separator, b",\n"));
        for (index, key) in keys.iter().enumerate() {
            text.push(if index == 0 { b'{' } else { b',' });
            text.extend_from_slice(key);
            row.write_json(index, text)?;
        }
        text.push(b'}');
        Ok(())
    })?;
    Ok(out.write_all(b"]\n")?)
}

/// Each column's `"name":`. The second column of a name gets `name_1`, or the next number that no
/// column has.
fn json_keys(columns: &[crate::Column]) -> Vec<Vec<u8>> {
    let mut taken: HashSet<String> =
        columns.iter().map(|column| column.name().to_owned()).collect();
    let mut seen = HashSet::new();
    let mut keys = Vec::new();
    for column in columns {
        let mut name = column.name().to_owned();
        if !seen.insert(column.name()) {
            let mut number = 0;
            while taken.contains(&name) {
                number += 1;
                name = format!("{}_{number}", column.name());
            }
            taken.insert(name.clone());
        }
        keys.push(format!("{}:", serde_json::Value::String(name)).into_bytes());
    }
    keys
}

/// `\x`, and two hexadecimal digits for each byte.
fn hexadecimal(bytes: &[u8]) -> String {
    let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    let digits = nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16));
    "\\x".chars().chain(digits).collect()
}

/// A table in GitHub's dialect, in which no value can act as markup.
pub fn markdown(rows: Rows, out: &mut dyn Write) -> ShellResult {
    let cell = |text: &str| {
        let mut cell = String::from("| ");
        let mut previous = ' ';
        for c in escape_controls(text).chars() {
            // An underscore within a word is not emphasis.
            let is_markup = "\\|*`<[&~".contains(c) || (c == '_' && !previous.is_alphanumeric());
            if is_markup {
                cell.push('\\');
            }
            cell.push(c);
            previous = c;
        }
        cell + " "
    };
    let rule =
        |column: &crate::Column| if column.data_type().is_numeric() { "|--:" } else { "|---" };
    let names: String = rows.columns().iter().map(|column| cell(column.name())).collect();
    let heading = format!("{names}|\n{}|\n", rows.columns().iter().map(rule).collect::<String>());
    stream(rows, out, heading.into(), |row, text| {
        for column in 0..row.columns().len() {
            text.extend(cell(&row.text(column)?).bytes());
        }
        text.extend_from_slice(b"|\n");
        Ok(())
    })
}

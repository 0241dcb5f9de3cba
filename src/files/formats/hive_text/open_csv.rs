//! Splits a row as Hive's OpenCSVSerde does, which is not quite as CSV is read elsewhere.
//!
//! ```text
//! "a,b"     a,b        quotes protect delimiters
//! "a""b"    a"b        and so does "a\"b"
//! C:\dir    C:dir      an escape character vanishes unless it protects a quote or itself
//! x,a"b"c   a"b"c      a quote within a field is kept, but still opens or closes
//! x,5" disk NULL       a field whose quote is left open is lost, with all that follow it
//! ```

use crate::files::formats::delimited::TextDialect;
use crate::types::parse::character_count;

/// The escape character where a table declares none.
pub const USUAL_ESCAPE: u8 = b'\\';

/// Passes each field to `emit`. Returns false if the row ends within quotes.
pub fn split_row(row: &[u8], dialect: &TextDialect, emit: &mut dyn FnMut(&[u8])) -> bool {
    let delimiter = &dialect.delimiter[..];
    let quote = dialect.quote.unwrap_or(b'"');
    let escape = dialect.escape.unwrap_or(USUAL_ESCAPE);
    let mut field = Vec::new();
    let mut is_in_quotes = false;
    let mut is_in_field = false;
    let mut position = 0;
    while let Some(&byte) = row.get(position) {
        let before = &row[..position];
        let after = &row[position + 1..];
        // Nothing is escaped at the very start of a field.
        let next = after.first().copied().filter(|_| is_in_quotes || is_in_field);
        let mut length = 1;
        if byte == escape {
            if let Some(escaped) = next.filter(|&next| next == quote || next == escape) {
                field.push(escaped);
                length = 2;
            }
        } else if byte == quote {
            if next == Some(quote) {
                field.push(quote);
                length = 2;
            } else {
                // Hive overlooks a quote among the first three characters of a row.
                let is_within_field = character_count(&before[..before.len().min(12)]) > 2
                    && !before.ends_with(delimiter)
                    && !after.is_empty()
                    && !after.starts_with(delimiter);
                if is_within_field && !field.is_empty() && field.trim_ascii().is_empty() {
                    field.clear();
                } else if is_within_field {
                    field.push(quote);
                }
                is_in_quotes = !is_in_quotes;
            }
            is_in_field = !is_in_field;
        } else if !is_in_quotes && row[position..].starts_with(delimiter) {
            emit(&field);
            field.clear();
            is_in_field = false;
            length = delimiter.len();
        } else {
            field.push(byte);
            is_in_field = true;
        }
        position += length;
    }
    // An empty row has no field at all.
    if !is_in_quotes && !row.is_empty() {
        emit(&field);
    }
    !is_in_quotes
}

//! Writing values as text: as Hive prints them, as SQL literals, and in the names of partitions.
//!
//! Every `write_` function appends to its buffer. Only BINARY values can put bytes there that are
//! not UTF-8.

use std::io::Write;

use super::parse::{
    NANOS_PER_DAY, NANOS_PER_SECOND, character_count, civil_from_days, split_timestamp,
};
use super::{Column, ColumnData, DataType, Scalar, json};
use crate::base::settings::keys::DEFAULT_PARTITION_NAME;

/// What a NULL or empty partition value is called.
pub const DEFAULT_PARTITION: &str = DEFAULT_PARTITION_NAME.default;

/// One row of a column of any form, as Hive's command line prints it.
pub fn write_value(out: &mut Vec<u8>, column: &Column, row: usize, data_type: &DataType) {
    if column.is_null(row) {
        return out.extend_from_slice(b"NULL");
    }
    let (values, index) = column.locate(row);
    match values.data() {
        ColumnData::Int(values) => write_number(out, values[index].into(), data_type),
        ColumnData::Wide(values) => write_number(out, values[index], data_type),
        ColumnData::Text(values) => write_text(out, values.get(index), data_type),
        _ => write_scalar(out, &values.scalar(index), data_type),
    }
}

/// A value as Hive's command line prints it.
pub fn write_scalar(out: &mut Vec<u8>, value: &Scalar, data_type: &DataType) {
    match value {
        Scalar::Null => out.extend_from_slice(b"NULL"),
        Scalar::Bool(value) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
        Scalar::Int(value) => write_number(out, *value, data_type),
        Scalar::Float(value) if *data_type == DataType::Float => write_float(out, *value as f32),
        Scalar::Float(value) => write_double(out, *value),
        Scalar::Text(text) => write_text(out, text, data_type),
        Scalar::List(_) | Scalar::Struct(_) => write_nested(out, value, data_type),
    }
}

/// [`write_scalar`], as a string.
pub fn scalar_text(value: &Scalar, data_type: &DataType) -> String {
    collect_text(|out| write_scalar(out, value, data_type))
}

/// What `write` appends to an empty buffer, as a string.
fn collect_text(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// A CHAR is padded with spaces to its length.
fn write_text(out: &mut Vec<u8>, text: &[u8], data_type: &DataType) {
    out.extend_from_slice(text);
    if let DataType::Char(length) = data_type {
        out.resize(out.len() + (*length as usize).saturating_sub(character_count(text)), b' ');
    }
}

/// A value of any type whose form is `Int` or `Wide`.
#[inline]
pub fn write_number(out: &mut Vec<u8>, value: i128, data_type: &DataType) {
    match data_type {
        DataType::Decimal { scale, .. } => write_decimal(out, value, *scale),
        DataType::Date => write_date(out, value as i64),
        DataType::Timestamp => write_timestamp(out, value),
        DataType::IntervalYearMonth => {
            let sign = if value < 0 { "-" } else { "" };
            let _ =
                write!(out, "{sign}{}-{}", value.unsigned_abs() / 12, value.unsigned_abs() % 12);
        }
        DataType::IntervalDayTime => {
            let days = value.unsigned_abs() / NANOS_PER_DAY as u128;
            let nanos = (value % NANOS_PER_DAY as i128).abs();
            let _ = write!(out, "{}{days} ", if value < 0 { "-" } else { "" });
            write_clock(out, nanos as i64 / NANOS_PER_SECOND);
            out.push(b'.');
            write_padded(out, nanos as i64 % NANOS_PER_SECOND, 9);
        }
        _ => write_int(out, value as i64),
    }
}

#[inline]
pub fn write_int(out: &mut Vec<u8>, value: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// A number with leading zeros up to `width` digits.
#[inline]
pub fn write_padded(out: &mut Vec<u8>, value: i64, width: usize) {
    if value < 0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs());
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}

/// With all `scale` digits of the fraction.
pub fn write_decimal(out: &mut Vec<u8>, value: i128, scale: u8) {
    if value < 0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    // Formatting 64 bits is much quicker than formatting 128.
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(narrow) => buffer.format(narrow),
        Err(_) => buffer.format(value.unsigned_abs()),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale.into()));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + usize::from(scale) - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// Drops the trailing zeros of the fraction just written, and the point if nothing follows it.
pub fn trim_fraction(out: &mut Vec<u8>) {
    while out.pop_if(|byte| *byte == b'0').is_some() {}
    out.pop_if(|byte| *byte == b'.');
}

/// As Java does: the fewest digits that read back exactly, with an exponent outside 0.001 to 10^7.
pub fn write_double(out: &mut Vec<u8>, value: f64) {
    write_shortest(out, value, &value, &value);
}

pub fn write_float(out: &mut Vec<u8>, value: f32) {
    write_shortest(out, value.into(), &value, &value);
}

/// `plain` and `scientific` are `value` at its own width, since the fewest digits for 32 bits are
/// not those for 64.
fn write_shortest(
    out: &mut Vec<u8>,
    value: f64,
    plain: &dyn std::fmt::Debug,
    scientific: &dyn std::fmt::UpperExp,
) {
    if value.is_infinite() {
        out.extend_from_slice(if value < 0.0 { b"-Infinity" } else { b"Infinity" });
    } else if value == 0.0 || value.is_nan() || (1e-3..1e7).contains(&value.abs()) {
        let _ = write!(out, "{plain:?}");
    } else {
        let after_first_digit = out.len() + 1 + usize::from(value < 0.0);
        let _ = write!(out, "{scientific:E}");
        // Rust writes `1E10` where Java writes `1.0E10`.
        if out[after_first_digit] != b'.' {
            out.splice(after_first_digit..after_first_digit, *b".0");
        }
    }
}

#[inline]
fn two_digits(value: i64) -> [u8; 2] {
    [b'0' + (value / 10 % 10) as u8, b'0' + (value % 10) as u8]
}

/// `yyyy-mm-dd`
pub fn write_date(out: &mut Vec<u8>, days: i64) {
    let (year, month, day) = civil_from_days(days);
    write_padded(out, year, 4);
    let month = two_digits(month);
    let day = two_digits(day);
    out.extend_from_slice(&[b'-', month[0], month[1], b'-', day[0], day[1]]);
}

/// `hh:mm:ss`, from the seconds since midnight.
fn write_clock(out: &mut Vec<u8>, seconds: i64) {
    let [hour, minute, second] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(two_digits);
    out.extend_from_slice(&[
        hour[0], hour[1], b':', minute[0], minute[1], b':', second[0], second[1],
    ]);
}

/// `yyyy-mm-dd hh:mm:ss`, and as much of a fraction as there is.
pub fn write_timestamp(out: &mut Vec<u8>, nanos: i128) {
    let (days, nanos) = split_timestamp(nanos);
    write_date(out, days);
    out.push(b' ');
    write_clock(out, nanos / NANOS_PER_SECOND);
    if nanos % NANOS_PER_SECOND != 0 {
        out.push(b'.');
        write_padded(out, nanos % NANOS_PER_SECOND, 9);
        trim_fraction(out);
    }
}

/// A value that is not nested or NULL, as a text file holds it. BINARY is `\x` and hexadecimal
/// digits, and CHAR has no padding.
#[inline]
pub fn plain_text(out: &mut Vec<u8>, column: &Column, row: usize, data_type: &DataType) {
    let (values, index) = column.locate(row);
    match values.data() {
        ColumnData::Text(texts) if *data_type == DataType::Binary => {
            out.extend_from_slice(b"\\x");
            write_hex(out, texts.get(index), LetterCase::Lower);
        }
        ColumnData::Text(texts) => out.extend_from_slice(texts.get(index)),
        _ => write_value(out, values, index, data_type),
    }
}

/// One row of a column as JSON, with [`plain_text`] in a string wherever JSON lacks the type.
pub fn write_json(out: &mut Vec<u8>, column: &Column, row: usize, data_type: &DataType) {
    write_json_with(out, column, row, data_type, plain_text);
}

/// Appends the text of one row of a column.
pub type TextWriter = fn(&mut Vec<u8>, &Column, usize, &DataType);

/// One row of a column as JSON. `spell` spells the keys of maps, and the values of types that JSON
/// lacks.
pub fn write_json_with(
    out: &mut Vec<u8>,
    column: &Column,
    row: usize,
    data_type: &DataType,
    spell: TextWriter,
) {
    if column.is_null(row) {
        return out.extend_from_slice(b"null");
    }
    let write_as_string = |out: &mut Vec<u8>, column: &Column, row: usize, data_type: &DataType| {
        let start = out.len();
        spell(out, column, row, data_type);
        let text = out.split_off(start);
        json::write_string(out, &text);
    };
    let (values, index) = column.locate(row);
    match (values.data(), data_type) {
        (ColumnData::List(lists), DataType::Array(element)) => {
            json::write_array(out, lists.range(index), |out, item| {
                write_json_with(out, &lists.items, item, element, spell);
            })
        }
        // A map is a list of structs, each with a key and a value.
        (ColumnData::List(lists), DataType::Map(key, value)) => json::write_object(
            out,
            lists.range(index).map(|entry| lists.items.locate(entry)),
            |out, (entries, entry)| write_as_string(out, &entries.fields()[0], entry, key),
            |out, (entries, entry)| write_json_with(out, &entries.fields()[1], entry, value, spell),
        ),
        (ColumnData::Struct(parts), DataType::Struct(fields)) => json::write_object(
            out,
            fields.iter().zip(parts.iter()),
            |out, (field, _)| json::write_string(out, field.name.as_bytes()),
            |out, (field, part)| write_json_with(out, part, index, &field.data_type, spell),
        ),
        (ColumnData::Text(texts), _) if data_type.is_string() => {
            json::write_string(out, texts.get(index))
        }
        // JSON has no NaN or infinity.
        (ColumnData::Float(floats), _) if !floats[index].is_finite() => {
            write_as_string(out, values, index, data_type)
        }
        _ if data_type.is_numeric() || *data_type == DataType::Boolean => {
            write_value(out, values, index, data_type)
        }
        _ => write_as_string(out, values, index, data_type),
    }
}

/// Hive's near-JSON, in which a map's keys keep their own type.
fn write_nested(out: &mut Vec<u8>, value: &Scalar, data_type: &DataType) {
    match (value, data_type) {
        (Scalar::Null, _) => out.extend_from_slice(b"null"),
        (Scalar::List(items), DataType::Array(element)) => {
            json::write_array(out, items.iter(), |out, item| write_nested(out, item, element));
        }
        (Scalar::List(entries), DataType::Map(key, value)) => json::write_object(
            out,
            entries.iter().map(Scalar::children),
            |out, entry| write_nested(out, &entry[0], key),
            |out, entry| write_nested(out, &entry[1], value),
        ),
        // A union is `{tag:value}`.
        (Scalar::Struct(values), _)
            if let Some(members) = data_type.union_members()
                && let Some(tag) = values[0].as_int().and_then(|tag| usize::try_from(tag).ok())
                && let Some(member) = members.get(tag) =>
        {
            let _ = write!(out, "{{{tag}:");
            write_nested(out, &values[tag + 1], member);
            out.push(b'}');
        }
        (Scalar::Struct(values), DataType::Struct(fields)) => json::write_object(
            out,
            fields.iter().zip(values.iter()),
            |out, (field, _)| json::write_string(out, field.name.as_bytes()),
            |out, (field, value)| write_nested(out, value, &field.data_type),
        ),
        // Inside a nested value, a decimal loses its trailing zeros.
        (Scalar::Int(value), DataType::Decimal { scale: scale @ 1.., .. }) => {
            write_decimal(out, *value, *scale);
            trim_fraction(out);
        }
        _ if data_type.is_numeric()
            || matches!(data_type, DataType::Boolean | DataType::Binary) =>
        {
            write_scalar(out, value, data_type);
        }
        (Scalar::Text(text), DataType::String) => json::write_string(out, text),
        _ => json::write_string(out, scalar_text(value, data_type).as_bytes()),
    }
}

/// A name in backticks, written so that it reads back unchanged even after variables are filled in.
///
/// So that it is not taken for a variable, `${` is written `$\{`. To keep that reversible, `$\{` is
/// written `$\\{`, and so on.
pub fn backticked(name: &str) -> String {
    let escape = |rest: &str| if opens_brace(rest) { format!("\\{rest}") } else { rest.into() };
    let escaped = after_each_dollar(name, escape);
    format!("`{}`", escaped.replace('`', "``"))
}

/// The name that `written`, the text between a pair of backticks, stands for. It undoes
/// [`backticked`].
pub fn unbackticked(written: &str) -> String {
    after_each_dollar(&written.replace("``", "`"), |rest| {
        rest.strip_prefix('\\').filter(|rest| opens_brace(rest)).unwrap_or(rest).into()
    })
}

/// Whether `text` begins with a `{`, after any number of backslashes.
fn opens_brace(text: &str) -> bool {
    text.trim_start_matches('\\').starts_with('{')
}

/// `text` with `change` applied to what follows each `$`, up to the next one.
fn after_each_dollar(text: &str, change: impl Fn(&str) -> String) -> String {
    let mut pieces = text.split('$');
    let mut changed = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        changed.push('$');
        changed.push_str(&change(piece));
    }
    changed
}

/// A type as SQL. Unlike its `Display`, this passes the names of fields through `quote`.
pub fn type_sql(data_type: &DataType, quote: fn(&str) -> String) -> String {
    match data_type {
        DataType::Array(element) => format!("array<{}>", type_sql(element, quote)),
        DataType::Map(key, value) => {
            format!("map<{},{}>", type_sql(key, quote), type_sql(value, quote))
        }
        DataType::Struct(_) if let Some(members) = data_type.union_members() => {
            let members: Vec<_> = members.iter().map(|member| type_sql(member, quote)).collect();
            format!("uniontype<{}>", members.join(","))
        }
        DataType::Struct(fields) => {
            let fields = fields
                .iter()
                .map(|f| format!("{}:{}", quote(&f.name), type_sql(&f.data_type, quote)));
            format!("struct<{}>", fields.collect::<Vec<_>>().join(","))
        }
        plain => plain.to_string(),
    }
}

/// SQL that reads back as exactly this value and, but for the sizes of strings and decimals, this
/// type.
pub fn literal(value: &Scalar, data_type: &DataType) -> String {
    let text = || scalar_text(value, data_type);
    let call = |name: &str, args: Vec<String>| format!("{name}({})", args.join(", "));
    let items = value.children().iter();
    match (value, data_type) {
        (Scalar::Null, DataType::Null) => "NULL".into(),
        (Scalar::Null, _) => format!("CAST(NULL AS {})", type_sql(data_type, backticked)),
        // With no items to take a type from, the type has to be written out.
        (Scalar::List(items), _) if items.is_empty() => {
            let empty = if matches!(data_type, DataType::Map(..)) { "map" } else { "array" };
            format!("CAST({empty}() AS {})", type_sql(data_type, backticked))
        }
        (_, DataType::Array(element)) => {
            call("array", items.map(|item| literal(item, element)).collect())
        }
        (_, DataType::Map(key, value)) => {
            let entries = items.flat_map(|entry| entry.children().iter().zip([key, value]));
            call("map", entries.map(|(value, data_type)| literal(value, data_type)).collect())
        }
        (_, DataType::Struct(fields)) => {
            let named = fields
                .iter()
                .zip(items)
                .flat_map(|(f, value)| [quote(&f.name), literal(value, &f.data_type)]);
            call("named_struct", named.collect())
        }
        (Scalar::Text(bytes), DataType::Binary) => {
            format!("unhex('{}')", collect_text(|out| write_hex(out, bytes, LetterCase::Upper)))
        }
        (Scalar::Text(bytes), _) => quote(&String::from_utf8_lossy(bytes)),
        (Scalar::Float(value), DataType::Double) if value.is_finite() => text() + "D",
        (Scalar::Float(_), _) => format!("CAST('{}' AS {data_type})", text()),
        (_, DataType::TinyInt) => text() + "Y",
        (_, DataType::SmallInt) => text() + "S",
        (_, DataType::BigInt) => text() + "L",
        (_, DataType::Decimal { scale: 0, .. }) => text() + "BD",
        (_, DataType::Date) => format!("DATE '{}'", text()),
        (_, DataType::Timestamp) => format!("TIMESTAMP '{}'", text()),
        (_, DataType::IntervalYearMonth) => format!("INTERVAL '{}' YEAR TO MONTH", text()),
        (_, DataType::IntervalDayTime) => format!("INTERVAL '{}' DAY TO SECOND", text()),
        _ => text(),
    }
}

/// A HiveQL string literal, with no control character left raw.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('\'');
    for character in text.chars() {
        match character {
            '\'' | '\\' | '\n' | '\r' | '\t' => quoted.extend(character.escape_default()),
            control if control.is_control() => quoted += &format!("\\u{:04x}", u32::from(control)),
            other => quoted.push(other),
        }
    }
    quoted + "'"
}

#[derive(Clone, Copy)]
pub enum LetterCase {
    Lower,
    Upper,
}

/// Two hexadecimal digits a byte.
pub fn write_hex(out: &mut Vec<u8>, bytes: &[u8], case: LetterCase) {
    let digits = match case {
        LetterCase::Lower => b"0123456789abcdef",
        LetterCase::Upper => b"0123456789ABCDEF",
    };
    out.extend(
        bytes
            .iter()
            .flat_map(|byte| [digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]),
    );
}

/// `k=v/k=v` from each partition column's name, value and type. It is safe as a relative path.
pub fn partition_name<'a>(
    parts: impl IntoIterator<Item = (&'a str, &'a Scalar, &'a DataType)>,
) -> String {
    let part = |(name, value, data_type): (&str, &Scalar, _)| {
        let text = if value.is_null() {
            String::new()
        } else {
            escape_path_name(&scalar_text(value, data_type))
        };
        // A folder whose name begins with a dot is hidden.
        let mut name = escape_path_name(name);
        if name.starts_with('.') {
            name.replace_range(..1, "%2E");
        }
        format!("{name}={}", if text.is_empty() { DEFAULT_PARTITION } else { &text })
    };
    parts.into_iter().map(part).collect::<Vec<_>>().join("/")
}

/// Writes `%XX` for each character that Hive and Spark keep out of a folder's name.
pub fn escape_path_name(name: &str) -> String {
    collect_text(|out| {
        for byte in name.bytes() {
            if byte.is_ascii_control() || b"\"#%'*/:=?[\\]^{".contains(&byte) {
                out.push(b'%');
                write_hex(out, &[byte], LetterCase::Upper);
            } else {
                out.push(byte);
            }
        }
    })
}

/// The inverse of [`escape_path_name`]. A `%` without two hexadecimal digits stays as it is.
pub fn unescape_path_name(name: &str) -> String {
    percent_encoding::percent_decode_str(name).decode_utf8_lossy().into_owned()
}

/// The byte that one or two hexadecimal digits spell.
pub fn parse_hex_byte(digits: &[u8]) -> Option<u8> {
    digits
        .iter()
        .try_fold(0, |byte, &digit| Some(byte << 4 | char::from(digit).to_digit(16)? as u8))
}

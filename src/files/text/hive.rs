//! Text as a Hive table declares it: `ROW FORMAT DELIMITED`, or OpenCSVSerde.
//!
//! Nested values are not bracketed. Each level of nesting has a separator of its own, and a map takes two levels.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_buffer::NullBuffer;
use encoding_rs::Encoding;

use super::{Dialect, Tail, TextFile};
use crate::base::error::{Result, bail, error};
use crate::base::settings::keys::SHORT_BOOLEANS;
use crate::catalog::Table;
use crate::files::blocks::TextLayout;
use crate::files::content::{Opened, Opening};
use crate::files::faults::Policy;
use crate::files::input::{Head, Input};
use crate::files::options::encoding;
use crate::files::values::{Cells, Misfit, Reading, Report, Rules, Span, with_distinct_keys};
use crate::sql::FileFormat;
use crate::types::{Column, Data, DataType, Lists};

#[derive(Clone, Debug)]
pub struct HiveFormat {
    pub dialect: Dialect,
    /// Those within a field, outermost first. OpenCSVSerde has none.
    pub separators: Option<Vec<u8>>,
    pub null: Vec<u8>,
}

impl Default for HiveFormat {
    fn default() -> Self {
        // Hive's own choice: the control characters that are not white space or escapes, then the bytes above 127.
        let separators =
            (2..=8).chain([11]).chain(14..=26).chain(28..=31).chain(128..=255).collect();
        Self {
            dialect: Dialect { delimiter: vec![1], ..Dialect::default() },
            separators: Some(separators),
            null: b"\\N".into(),
        }
    }
}

impl HiveFormat {
    /// `properties` are the table's, which the format's own outrank.
    pub fn declared(format: &FileFormat, properties: &BTreeMap<String, String>) -> Result<Self> {
        let property = |key: &str| property(format, properties, key);
        let serde = format.serde.as_deref().map(|class| class.rsplit('.').next().unwrap_or(class));
        let mut declared = Self::default();
        if serde == Some("OpenCSVSerde") {
            let character =
                |key, usual| property(key).and_then(|value| value.bytes().next()).unwrap_or(usual);
            let delimiter = match property("separatorChar").filter(|value| !value.is_empty()) {
                Some("\\t") => "\t",
                other => other.unwrap_or(","),
            };
            let (quote, escape) = (character("quoteChar", b'"'), character("escapeChar", b'\\'));
            // Given a quote as its escape character, Hive falls back on the backslash.
            let escape = if escape == quote { b'\\' } else { escape };
            let dialect = Dialect {
                delimiter: delimiter.into(),
                quote: Some(quote),
                escape: Some(escape),
                ..Dialect::default()
            };
            return Ok(Self { dialect, separators: None, ..declared });
        }
        // A delimiter is a byte's number, or else the first character.
        let byte = |key| {
            property(key).and_then(|value| {
                value.parse::<i8>().map(|n| n as u8).ok().or(value.bytes().next())
            })
        };
        declared.dialect.delimiter =
            match (serde, property("field.delim").filter(|value| !value.is_empty())) {
                (Some("MultiDelimitSerDe"), Some(delimiter)) => delimiter.into(),
                (_, Some(delimiter)) if !delimiter.is_ascii() => {
                    delimiter.chars().take(1).collect::<String>().into()
                }
                (
                    None
                    | Some("LazySimpleSerDe" | "MultiDelimitSerDe" | "MetadataTypedColumnsetSerDe"),
                    _,
                ) => {
                    vec![byte("field.delim").or(byte("serialization.format")).unwrap_or(1)]
                }
                (Some(_), _)
                    if format.stored_as.as_deref().is_some_and(|name| name != "textfile") =>
                {
                    vec![1]
                }
                (Some(other), _) => {
                    bail!(Unsupported, "skep cannot read or write files with the SerDe {other}")
                }
            };
        if property("line.delim").is_some_and(|value| !matches!(value, "\n" | "10" | "\r\n")) {
            bail!(Unsupported, "lines can be terminated only by '\\n'");
        }
        let levels = [byte("collection.delim").or(byte("colelction.delim")), byte("mapkey.delim")];
        for (separator, given) in declared.separators.iter_mut().flatten().zip(levels) {
            *separator = given.unwrap_or(*separator);
        }
        declared.dialect.escape =
            property("escape.delim").map(|_| byte("escape.delim").unwrap_or(b'\\'));
        declared.dialect.escapes_line_ends = is_true(property("serialization.escape.crlf"));
        declared.null = property("serialization.null.format").map_or(declared.null, Into::into);
        Ok(declared)
    }
}

pub fn property<'a>(
    format: &'a FileFormat,
    properties: &'a BTreeMap<String, String>,
    key: &str,
) -> Option<&'a str> {
    let found =
        format.properties.iter().chain(properties).find(|(name, _)| name.eq_ignore_ascii_case(key));
    found.map(|(_, value)| value.as_str())
}

pub fn is_true(value: Option<&str>) -> bool {
    value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

pub fn declared_encoding(table: &Table) -> Result<Option<&'static Encoding>> {
    property(&table.file_format, &table.properties, "serialization.encoding")
        .map(encoding)
        .transpose()
}

/// Opens a file whose rows are said to have a field for each column of the opening's target.
pub fn open_declared(input: &Input, table: &Table, opening: Opening) -> Result<Opened> {
    const HEAD_BYTES: usize = 16 << 10;
    let format = &table.file_format;
    let properties = &table.properties;
    let columns = opening.target.unwrap_or_default();
    let width = columns.len();
    let HiveFormat { dialect, separators, null } = HiveFormat::declared(format, properties)?;
    let property = |key: &str| property(format, properties, key);
    let lines = |key| {
        let count = property(key).map(|value| value.trim().parse::<usize>());
        count
            .unwrap_or(Ok(0))
            .map_err(|_| error!(Invalid, "the property {key} must be a number of lines"))
    };
    let head: Head = input.head(declared_encoding(table)?, HEAD_BYTES)?;
    // BINARY may be written raw, and a delimiter may be any byte.
    let has_raw_bytes = columns.iter().any(|column| column.data_type == DataType::Binary)
        || str::from_utf8(&dialect.delimiter).is_err();
    let is_csv = separators.is_none();
    let last_takes_rest = is_true(property("serialization.last.column.takes.rest"));
    let file = TextFile {
        layout: TextLayout {
            skipped_lines: lines("skip.header.line.count")?,
            ..TextLayout::of(&head)
        },
        dialect,
        rules: Rules {
            nulls: if is_csv { Vec::new() } else { vec![null] },
            quotes_everything: false,
            trims: false,
            has_base64: !is_csv,
            is_hive: true,
            has_short_booleans: is_true(property(SHORT_BOOLEANS.name)),
            checks_each_string: has_raw_bytes || opening.options.policy == Policy::NullOrCut,
        },
        separators,
        fields: (0..width).map(|position| (position, Default::default())).collect(),
        width: width + usize::from(!last_takes_rest || width == 0),
        pads_short_rows: false,
        last_takes_rest,
        tail: Tail::Lines(lines("skip.footer.line.count")?),
    };
    let fields = (0..width).map(|position| (format!("_c{position}"), DataType::Null)).collect();
    Ok(Opened {
        fields,
        is_named: false,
        spelling: Default::default(),
        warnings: Vec::new(),
        content: Arc::new(file),
    })
}

/// Reads a column of any type.
pub fn read_column(
    cells: Cells,
    spans: &[Span],
    reading: Reading,
    separators: &[u8],
    escape: Option<u8>,
    report: Report,
) -> Column {
    let (data_type, text) = (reading.data_type, &cells.block[..]);
    let (true, [separator, deeper @ ..]) = (data_type.is_nested(), separators) else {
        return cells.read(spans, reading, report);
    };
    let present: NullBuffer =
        spans.iter().map(|&span| !reading.rules.is_null(text, span)).collect();
    let parts = |row: usize| {
        split(text, spans[row], *separator, escape).take(if present.is_valid(row) {
            usize::MAX
        } else {
            0
        })
    };
    let data = if let DataType::Struct(fields) = data_type {
        let mut columns = vec![vec![Span::ABSENT; spans.len()]; fields.len()];
        for row in 0..spans.len() {
            let mut parts = parts(row);
            columns.iter_mut().zip(&mut parts).for_each(|(column, part)| column[row] = part);
            if parts.any(|spare| !spare.range().is_empty()) {
                report(row, &text[spans[row].range()], data_type, Misfit::Extra);
            }
        }
        let readings =
            fields.iter().map(|field| Reading { data_type: &field.data_type, ..reading });
        Data::Struct(
            readings
                .zip(&columns)
                .map(|(field, spans)| read_column(cells, spans, field, deeper, escape, report))
                .collect(),
        )
    } else {
        let (mut offsets, mut items) = (vec![0], Vec::new());
        for (row, span) in spans.iter().enumerate() {
            items.extend(parts(row).filter(|_| !span.range().is_empty()));
            offsets.push(items.len() as u32);
        }
        let report_item = &mut |item: usize, text: &[u8], data_type: &DataType, misfit| {
            report(
                offsets.partition_point(|&offset| offset as usize <= item) - 1,
                text,
                data_type,
                misfit,
            );
        };
        let mut read = |spans: &[Span], data_type: &DataType, separators: &[u8]| {
            read_column(
                cells,
                spans,
                Reading { data_type, ..reading },
                separators,
                escape,
                report_item,
            )
        };
        if let (DataType::Map(key, value), [key_separator, deeper @ ..]) = (data_type, deeper) {
            let (keys, values): (Vec<_>, Vec<_>) =
                items.iter().map(|&entry| split_entry(text, entry, *key_separator, escape)).unzip();
            let entries = Column::new(
                Data::Struct([read(&keys, key, deeper), read(&values, value, deeper)].into()),
                None,
            );
            let maps = Lists { offsets: offsets.into(), items: entries.into() };
            let report_map = &mut |row: usize| {
                report(row, &text[spans[row].range()], data_type, Misfit::RepeatedKey)
            };
            Data::List(with_distinct_keys(maps, report_map))
        } else {
            let items = read(&items, &data_type.list_item().unwrap_or(DataType::Null), deeper);
            Data::List(Lists { offsets: offsets.into(), items: items.into() })
        }
    };
    Column::new(data, Some(present))
}

/// A map entry's key and value. Only the first separator counts, so the value may be a URL or a time.
fn split_entry(text: &[u8], entry: Span, separator: u8, escape: Option<u8>) -> (Span, Span) {
    let key = split(text, entry, separator, escape).next().unwrap_or(entry);
    let value = key.range().end + 1..entry.range().end;
    if value.start > value.end {
        return (key, Span::ABSENT);
    }
    (key, Span::new(value.start, value.end).escaped_if(entry.is_escaped()))
}

fn split(text: &[u8], span: Span, separator: u8, escape: Option<u8>) -> impl Iterator<Item = Span> {
    let (mut start, end) = (span.range().start, span.range().end);
    std::iter::from_fn(move || {
        let mut at = (start <= end).then_some(start)?;
        while at < end && text[at] != separator {
            at += if Some(text[at]) == escape { 2 } else { 1 };
        }
        let part = Span::new(start, at.min(end)).escaped_if(span.is_escaped());
        start = at.min(end) + 1;
        Some(part)
    })
}

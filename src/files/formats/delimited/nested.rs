//! Reads the nested values of Hive text.
//!
//! They have no brackets. Each level of nesting has a separator of its own, and a map takes two levels. With the separators `,` `:` and `|`:
//!
//! ```text
//! ARRAY<INT>               1,2,3          [1, 2, 3]
//! MAP<STRING, ARRAY<INT>>  a:1|2,b:3      {a: [1, 2], b: [3]}
//! ```

use arrow_buffer::NullBuffer;

use crate::files::values::{Cells, Misfit, Reading, Report, Span, with_distinct_keys};
use crate::types::{Column, Data, DataType, Lists};

/// How Hive text spells NULL, unless a table says otherwise.
pub const HIVE_NULL: &[u8] = b"\\N";

/// Hive's own choice: the control characters that are not white space or escapes, then the bytes above 127.
pub fn hive_separators() -> Vec<u8> {
    (2..=8).chain([11]).chain(14..=26).chain(28..=31).chain(128..=255).collect()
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

//! Reads the nested values of Hive text.
//!
//! They have no brackets. Each level of nesting has a separator of its own, and a map takes two
//! levels. With the separators `,` `:` and `|`:
//!
//! ```text
//! ARRAY<INT>               1,2,3          [1, 2, 3]
//! MAP<STRING, ARRAY<INT>>  a:1|2,b:3      {a: [1, 2], b: [3]}
//! ```

use arrow_buffer::NullBuffer;

use super::tokenizer::TextDialect;
use crate::files::values::{ColumnSpec, Misfit, ReportCell, Span, TextCells, with_distinct_keys};
use crate::types::parse::parse_int;
use crate::types::{Column, ColumnData, DataType, Lists, StructField};

/// How Hive text spells NULL, unless a table says otherwise.
pub const HIVE_NULL: &[u8] = b"\\N";

/// Hive's own choice: the control characters that are not white space or escapes, then the bytes
/// above 127.
pub fn hive_separators() -> Vec<u8> {
    (2..=8).chain([11]).chain(14..=26).chain(28..=31).chain(128..=255).collect()
}

/// Reads a column of any type. `separators` begins with the one for the column's own level.
pub fn read_column(
    cells: TextCells,
    spans: &[Span],
    spec: ColumnSpec,
    separators: &[u8],
    escape: Option<u8>,
    report: ReportCell,
) -> Column {
    let Some((&separator, deeper)) =
        separators.split_first().filter(|_| spec.data_type.is_nested())
    else {
        return cells.read(spans, spec, report);
    };
    let present = spans.iter().map(|&span| !spec.rules.is_null(cells.block, span)).collect();
    let mut column = NestedColumn { cells, spans, present, spec, separator, deeper, escape };
    let data = match spec.data_type {
        union if let Some(members) = union.union_members() => column.read_unions(&members, report),
        DataType::Struct(fields) => column.read_structs(fields, report),
        _ => column.read_lists(report),
    };
    Column::new(data, Some(column.present))
}

/// The cells of one column of structs, arrays or maps.
struct NestedColumn<'a> {
    cells: TextCells<'a>,
    spans: &'a [Span],
    /// Which cells are not NULL.
    present: NullBuffer,
    spec: ColumnSpec<'a>,
    separator: u8,
    /// The separators of the levels within.
    deeper: &'a [u8],
    escape: Option<u8>,
}

impl NestedColumn<'_> {
    /// A cell's fields or items. A NULL has none.
    fn parts(&self, row: usize) -> impl Iterator<Item = Span> {
        let most = if self.present.is_valid(row) { usize::MAX } else { 0 };
        split(self.cells.block, self.spans[row], self.separator, self.escape).take(most)
    }

    fn read_inner(
        &self,
        spans: &[Span],
        data_type: &DataType,
        separators: &[u8],
        report: ReportCell,
    ) -> Column {
        let spec = ColumnSpec { data_type, ..self.spec };
        read_column(self.cells, spans, spec, separators, self.escape, report)
    }

    fn report_cell(&self, row: usize, misfit: Misfit, report: ReportCell) {
        report(row, &self.cells.block[self.spans[row].range()], self.spec.data_type, misfit);
    }

    fn read_structs(&self, fields: &[StructField], report: ReportCell) -> ColumnData {
        // A field that a cell lacks stays absent, and is NULL.
        let mut columns = vec![vec![Span::ABSENT; self.spans.len()]; fields.len()];
        for row in 0..self.spans.len() {
            let mut parts = self.parts(row);
            for (column, part) in columns.iter_mut().zip(&mut parts) {
                column[row] = part;
            }
            if parts.any(|spare| !spare.range().is_empty()) {
                self.report_cell(row, Misfit::Extra, report);
            }
        }
        let columns = fields
            .iter()
            .zip(&columns)
            .map(|(field, spans)| self.read_inner(spans, &field.data_type, self.deeper, report));
        ColumnData::Struct(columns.collect())
    }

    /// A union is its tag and then its value. A cell with a bad tag is NULL.
    fn read_unions(&mut self, members: &[DataType], report: ReportCell) -> ColumnData {
        let text = &self.cells.block[..];
        let mut tags = vec![None; self.spans.len()];
        let mut values = vec![vec![Span::ABSENT; self.spans.len()]; members.len()];
        for row in self.present.valid_indices() {
            let (tag, value) = split_entry(text, self.spans[row], self.separator, self.escape);
            tags[row] =
                parse_int(&text[tag.range()]).filter(|&tag| (tag as u64) < members.len() as u64);
            match tags[row] {
                Some(tag) => values[tag as usize][row] = value,
                None => self.report_cell(row, Misfit::Malformed, report),
            }
        }
        self.present = tags.iter().map(Option::is_some).collect();
        let tags: Vec<_> = tags.into_iter().map(Option::unwrap_or_default).collect();
        let values = members.iter().zip(&values);
        let values =
            values.map(|(member, spans)| self.read_inner(spans, member, self.deeper, report));
        ColumnData::Struct(std::iter::once(tags.into()).chain(values).collect())
    }

    fn read_lists(&self, report: ReportCell) -> ColumnData {
        let mut offsets = vec![0];
        let mut items = Vec::new();
        for (row, span) in self.spans.iter().enumerate() {
            // An empty cell is an empty list, and not a list of one empty string.
            if !span.range().is_empty() {
                items.extend(self.parts(row));
            }
            offsets.push(items.len() as u32);
        }
        let report_item = &mut |item: usize, text: &[u8], data_type: &DataType, misfit| {
            let row = offsets.partition_point(|&offset| offset as usize <= item) - 1;
            report(row, text, data_type, misfit);
        };
        let data_type = self.spec.data_type;
        let (DataType::Map(key_type, value_type), [key_separator, deeper @ ..]) =
            (data_type, self.deeper)
        else {
            let item_type = data_type.list_item().unwrap_or(DataType::Null);
            let items = self.read_inner(&items, &item_type, self.deeper, report_item);
            return ColumnData::List(Lists { offsets: offsets.into(), items: items.into() });
        };

        let text = &self.cells.block[..];
        let (keys, values): (Vec<_>, Vec<_>) = items
            .iter()
            .map(|&entry| split_entry(text, entry, *key_separator, self.escape))
            .unzip();
        let keys = self.read_inner(&keys, key_type, deeper, report_item);
        let values = self.read_inner(&values, value_type, deeper, report_item);
        let entries = Column::new(ColumnData::Struct([keys, values].into()), None);
        let maps = Lists { offsets: offsets.into(), items: entries.into() };
        ColumnData::List(with_distinct_keys(maps, &mut |row| {
            self.report_cell(row, Misfit::RepeatedKey, report)
        }))
    }
}

/// A map entry's key and value. Only the first separator counts, so the value may be a URL or a
/// time.
fn split_entry(text: &[u8], entry: Span, separator: u8, escape: Option<u8>) -> (Span, Span) {
    let key = split(text, entry, separator, escape).next().unwrap_or(entry);
    let value = key.range().end + 1..entry.range().end;
    if value.start > value.end {
        return (key, Span::ABSENT);
    }
    (key, Span::new(value.start, value.end).escaped_if(entry.is_escaped()))
}

/// The parts of a span between the separators that are not escaped.
fn split(text: &[u8], span: Span, separator: u8, escape: Option<u8>) -> impl Iterator<Item = Span> {
    let mut start = span.range().start;
    let end = span.range().end;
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

/// The fields of a row that may hold line ends. The last of at most `most` takes the rest.
pub fn split_fields<'a>(
    row: &'a [u8],
    dialect: &'a TextDialect,
    most: usize,
) -> impl Iterator<Item = &'a [u8]> {
    let mut rest = Some(row);
    (1..=most).map_while(move |number| {
        let text = rest?;
        let mut end = if number == most { text.len() } else { 0 };
        while end < text.len() && !text[end..].starts_with(&dialect.delimiter) {
            end += if Some(text[end]) == dialect.escape { 2 } else { 1 };
        }
        rest = text.get(end + dialect.delimiter.len()..);
        Some(&text[..end.min(text.len())])
    })
}

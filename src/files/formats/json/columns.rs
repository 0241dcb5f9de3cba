//! Turns parsed JSON values into columns, one level of nesting at a time.

use std::collections::HashMap;

use arrow_buffer::{Buffer, NullBuffer};

use super::tape::{Kind, MISSING, Tape};
use crate::files::names::NameIndex;
use crate::files::values::{
    Cells, DecimalMark, Escapes, Misfit, Reading, Report, Rules, Span, Spelling, with_distinct_keys,
};
use crate::types::{Column, Data, DataType, Lists};

pub struct Values<'a> {
    pub text: &'a Buffer,
    pub tape: &'a Tape,
    /// The keys that had no field to go to, or were repeated, each with its row.
    pub spare_keys: Vec<(usize, Span, Misfit)>,
}

impl Values<'_> {
    /// `rows` gives the row that each token belongs to.
    pub fn column(
        &mut self,
        tokens: &[u32],
        rows: &[usize],
        reading: Reading,
        report: Report,
    ) -> Column {
        let (tape, data_type) = (self.tape, reading.data_type);
        let expected = match data_type {
            DataType::Array(_) => Kind::Array,
            DataType::Map(..) | DataType::Struct(_) => Kind::Object,
            _ => {
                let spans: Vec<_> = tokens.iter().map(|&token| tape.token(token).span).collect();
                let cells = Cells { block: self.text, escapes: Escapes::Json };
                return cells.read(&spans, reading, &mut |index, text, data_type, misfit| {
                    report(rows[index], text, data_type, misfit)
                });
            }
        };
        let checked = |(&index, &row): (&u32, &usize)| match tape.token(index) {
            token if token.kind == expected => index,
            token if token.kind == Kind::Null => MISSING,
            token => {
                report(row, &self.text[token.span.range()], data_type, Misfit::Malformed);
                MISSING
            }
        };
        let tokens: Vec<_> = tokens.iter().zip(rows).map(checked).collect();
        let data = match data_type {
            DataType::Struct(fields) => {
                let values = self.by_key(
                    &tokens,
                    rows,
                    &NameIndex::of(fields.iter().map(|field| &field.name)),
                    fields.len(),
                );
                let readings =
                    fields.iter().map(|field| Reading { data_type: &field.data_type, ..reading });
                Data::Struct(
                    readings
                        .zip(values)
                        .map(|(field, values)| self.column(&values, rows, field, report))
                        .collect(),
                )
            }
            _ => Data::List(self.lists(&tokens, rows, reading, report)),
        };
        Column::new(
            data,
            Some(tokens.iter().map(|&token| token != MISSING).collect::<NullBuffer>()),
        )
    }

    fn lists(&mut self, tokens: &[u32], rows: &[usize], reading: Reading, report: Report) -> Lists {
        let step = if matches!(reading.data_type, DataType::Map(..)) { 2 } else { 1 };
        let (mut offsets, mut items, mut item_rows) = (vec![0], Vec::new(), Vec::new());
        for (&token, &row) in tokens.iter().zip(rows) {
            items.extend(self.tape.children(token).step_by(step));
            item_rows.resize(items.len(), row);
            offsets.push(items.len() as u32);
        }
        let mut read = |tokens: &[u32], data_type| {
            self.column(tokens, &item_rows, Reading { data_type, ..reading }, report)
        };
        match reading.data_type {
            DataType::Map(key, value) => {
                let values: Vec<_> = items.iter().map(|key| key + 1).collect();
                let entries = Column::new(
                    Data::Struct([read(&items, key), read(&values, value)].into()),
                    None,
                );
                with_distinct_keys(
                    Lists { offsets: offsets.into(), items: entries.into() },
                    &mut |map| {
                        let text = &self.text[self.tape.token(tokens[map]).span.range()];
                        report(rows[map], text, reading.data_type, Misfit::RepeatedKey);
                    },
                )
            }
            DataType::Array(element) => {
                Lists { offsets: offsets.into(), items: read(&items, element).into() }
            }
            _ => unreachable!("only arrays and maps are lists"),
        }
    }

    /// For each of `count` named fields, its value in each of the objects.
    pub fn by_key(
        &mut self,
        objects: &[u32],
        rows: &[usize],
        names: &NameIndex,
        count: usize,
    ) -> Vec<Vec<u32>> {
        let mut values = vec![vec![MISSING; objects.len()]; count];
        // Objects mostly have the same keys in the same order, so the one before predicts the next.
        let mut predicted: Vec<(&[u8], Option<usize>)> = Vec::new();
        let mut known = HashMap::new();
        for (index, &object) in objects.iter().enumerate() {
            for (place, (key, value)) in self.tape.entries(object).enumerate() {
                let span = self.tape.token(key).span;
                let raw = &self.text[span.range()];
                if predicted.get(place).is_none_or(|&(expected, _)| expected != raw) {
                    let find = || {
                        names.find(
                            String::from_utf8_lossy(&Escapes::Json.text(self.text, span)).trim(),
                        )
                    };
                    predicted.truncate(place);
                    predicted.push((raw, *known.entry(raw).or_insert_with(find)));
                }
                match predicted[place].1 {
                    Some(field) if self.tape.token(values[field][index]).kind == Kind::Null => {
                        values[field][index] = value
                    }
                    _ if self.tape.token(value).kind == Kind::Null => {}
                    Some(_) => self.spare_keys.push((rows[index], span, Misfit::RepeatedKey)),
                    None => self.spare_keys.push((rows[index], span, Misfit::Extra)),
                }
            }
        }
        values
    }
}

/// Reads cells of delimited text that hold JSON.
pub fn read_cells(cells: Cells, spans: &[Span], reading: Reading, report: Report) -> Column {
    let (mut text, mut tape) = (Vec::new(), Tape::new());
    let token = |(row, &span): (usize, &Span)| {
        let cell = cells.escapes.text(cells.block, span);
        let Some(json) = reading.rules.trimmed(&cell) else { return MISSING };
        let mut position = text.len();
        text.extend_from_slice(json);
        tape.parse(&text, &mut position).ok().filter(|_| position == text.len()).unwrap_or_else(
            || {
                report(row, json, reading.data_type, Misfit::Malformed);
                MISSING
            },
        )
    };
    let (tokens, rows): (Vec<_>, Vec<_>) =
        (spans.iter().enumerate().map(token).collect(), (0..spans.len()).collect());
    let spelling = &Spelling { mark: Some(DecimalMark::Point), ..reading.spelling.clone() };
    let mut values = Values { text: &text.into(), tape: &tape, spare_keys: Vec::new() };
    let column = values.column(
        &tokens,
        &rows,
        Reading { rules: &Rules::default(), spelling, ..reading },
        report,
    );
    for &(row, _, misfit) in &values.spare_keys {
        report(row, &cells.escapes.text(cells.block, spans[row]), reading.data_type, misfit);
    }
    column
}

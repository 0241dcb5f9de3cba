//! Turns parsed JSON values into columns, one level of nesting at a time.

use std::collections::HashMap;

use arrow_buffer::{Buffer, NullBuffer};

use super::tape::{JsonKind, MISSING, Tape};
use crate::files::names::NameIndex;
use crate::files::values::{
    ColumnSpec, DecimalMark, Escapes, Misfit, ReportCell, Rules, Span, Spelling, TextCells,
    with_distinct_keys,
};
use crate::types::{Column, ColumnData, DataType, Lists};

/// Reads columns out of the tokens of one tape.
pub struct TapeReader<'a> {
    pub text: &'a Buffer,
    pub tape: &'a Tape,
    pub spare_keys: Vec<SpareKey>,
}

/// A key that had no field to go to, or was repeated.
pub struct SpareKey {
    pub row: usize,
    pub key: Span,
    pub misfit: Misfit,
}

impl TapeReader<'_> {
    /// A column with a value for each token. `rows` gives the row that each token belongs to.
    pub fn column(
        &mut self,
        tokens: &[u32],
        rows: &[usize],
        spec: ColumnSpec,
        report: ReportCell,
    ) -> Column {
        let tape = self.tape;
        let data_type = spec.data_type;
        let expected = match data_type {
            DataType::Array(_) => JsonKind::Array,
            DataType::Map(..) | DataType::Struct(_) => JsonKind::Object,
            _ => {
                let spans: Vec<_> = tokens.iter().map(|&token| tape.token(token).span).collect();
                let cells = TextCells { block: self.text, escapes: Escapes::Json };
                return cells.read(&spans, spec, &mut |index, text, data_type, misfit| {
                    report(rows[index], text, data_type, misfit)
                });
            }
        };
        // A value of the wrong kind is reported, and is NULL.
        let checked = |(&index, &row): (&u32, &usize)| match tape.token(index) {
            token if token.kind == expected => index,
            token if token.kind == JsonKind::Null => MISSING,
            token => {
                report(row, &self.text[token.span.range()], data_type, Misfit::Malformed);
                MISSING
            }
        };
        let tokens: Vec<_> = tokens.iter().zip(rows).map(checked).collect();
        let data = match data_type {
            DataType::Struct(fields) => {
                let names = NameIndex::of(fields.iter().map(|field| &field.name));
                let tokens_by_field = self.by_key(&tokens, rows, &names, fields.len());
                let columns = fields.iter().zip(tokens_by_field).map(|(field, tokens)| {
                    self.column(
                        &tokens,
                        rows,
                        ColumnSpec { data_type: &field.data_type, ..spec },
                        report,
                    )
                });
                ColumnData::Struct(columns.collect())
            }
            _ => ColumnData::List(self.lists(&tokens, rows, spec, report)),
        };
        Column::new(
            data,
            Some(tokens.iter().map(|&token| token != MISSING).collect::<NullBuffer>()),
        )
    }

    fn lists(
        &mut self,
        tokens: &[u32],
        rows: &[usize],
        spec: ColumnSpec,
        report: ReportCell,
    ) -> Lists {
        // A map's items are its keys. The value of each is the token after it.
        let step = if matches!(spec.data_type, DataType::Map(..)) { 2 } else { 1 };
        let mut offsets = vec![0];
        let mut items = Vec::new();
        let mut item_rows = Vec::new();
        for (&token, &row) in tokens.iter().zip(rows) {
            items.extend(self.tape.children(token).step_by(step));
            item_rows.resize(items.len(), row);
            offsets.push(items.len() as u32);
        }
        let mut read = |tokens: &[u32], data_type| {
            self.column(tokens, &item_rows, ColumnSpec { data_type, ..spec }, report)
        };
        match spec.data_type {
            DataType::Map(key, value) => {
                let values: Vec<_> = items.iter().map(|key| key + 1).collect();
                let entries = Column::new(
                    ColumnData::Struct([read(&items, key), read(&values, value)].into()),
                    None,
                );
                with_distinct_keys(
                    Lists { offsets: offsets.into(), items: entries.into() },
                    &mut |map| {
                        let text = &self.text[self.tape.token(tokens[map]).span.range()];
                        report(rows[map], text, spec.data_type, Misfit::RepeatedKey);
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
                    // The first value that is not null counts.
                    Some(field) if self.tape.token(values[field][index]).kind == JsonKind::Null => {
                        values[field][index] = value
                    }
                    // Leaving out a null loses nothing.
                    _ if self.tape.token(value).kind == JsonKind::Null => {}
                    known_field => {
                        let misfit =
                            if known_field.is_some() { Misfit::RepeatedKey } else { Misfit::Extra };
                        self.spare_keys.push(SpareKey { row: rows[index], key: span, misfit });
                    }
                }
            }
        }
        values
    }
}

/// Reads cells of delimited text that hold JSON.
pub fn read_cells(
    cells: TextCells,
    spans: &[Span],
    spec: ColumnSpec,
    report: ReportCell,
) -> Column {
    // The cells are unescaped into one new text, which one tape then points into.
    let mut text = Vec::new();
    let mut tape = Tape::new();
    let token = |(row, &span): (usize, &Span)| {
        let cell = cells.escapes.text(cells.block, span);
        let Some(json) = spec.rules.trimmed(&cell) else { return MISSING };
        let mut position = text.len();
        text.extend_from_slice(json);
        match tape.parse(&text, &mut position) {
            Ok(token) if position == text.len() => token,
            _ => {
                report(row, json, spec.data_type, Misfit::Malformed);
                MISSING
            }
        }
    };
    let tokens: Vec<_> = spans.iter().enumerate().map(token).collect();
    let rows: Vec<_> = (0..spans.len()).collect();
    let spelling = &Spelling { mark: Some(DecimalMark::Point), ..spec.spelling.clone() };
    let mut values = TapeReader { text: &text.into(), tape: &tape, spare_keys: Vec::new() };
    let column = values.column(
        &tokens,
        &rows,
        ColumnSpec { rules: &Rules::default(), spelling, ..spec },
        report,
    );
    for &SpareKey { row, misfit, .. } in &values.spare_keys {
        report(row, &cells.escapes.text(cells.block, spans[row]), spec.data_type, misfit);
    }
    column
}

//! Joining columns end to end.

use std::sync::Arc;

use arrow_buffer::NullBufferBuilder;
use hashbrown::HashMap;

use super::builder::append_nulls;
use super::{Column, ColumnBuilder, ColumnData, DataType, StringView, Texts};

impl Column {
    /// One flat column that holds copies of all of `parts`.
    pub fn concat<'a>(
        data_type: &DataType,
        parts: impl Iterator<Item = &'a Column> + Clone,
    ) -> Self {
        let mut builder = ColumnBuilder::new(data_type);
        builder.reserve(parts.clone().map(Column::len).sum());
        for part in parts {
            builder.append(part);
        }
        builder.finish()
    }

    /// Like [`concat`](Self::concat), but the bytes of strings are shared and not copied, and small
    /// dictionaries stay dictionaries.
    pub fn splice<'a>(
        data_type: &DataType,
        parts: impl Iterator<Item = &'a Column> + Clone,
    ) -> Self {
        let data = match splice_dictionaries(data_type, parts.clone()) {
            Some(dictionary) => dictionary,
            None if data_type.is_text() => ColumnData::Text(splice_texts(parts.clone())),
            None => return Self::concat(data_type, parts),
        };
        let mut nulls = NullBufferBuilder::new(0);
        for part in parts {
            append_nulls(&mut nulls, part);
        }
        Self::new(data, nulls.finish())
    }
}

/// The codes and the values of a column in the dictionary form.
struct DictionaryPart<'a> {
    codes: &'a [u32],
    values: &'a Arc<Column>,
}

/// The parts as one dictionary, if all are dictionaries and either they share their values, or
/// those are strings and are few.
fn splice_dictionaries<'a>(
    data_type: &DataType,
    parts: impl Iterator<Item = &'a Column>,
) -> Option<ColumnData> {
    let parts = parts.map(|part| match part.data() {
        ColumnData::Dictionary { codes, values } => Some(DictionaryPart { codes, values }),
        _ => None,
    });
    let parts: Vec<_> = parts.collect::<Option<_>>()?;
    // A run is some neighbouring parts that share their values.
    let runs: Vec<_> = parts.chunk_by(|a, b| Arc::ptr_eq(a.values, b.values)).collect();
    let rows: usize = parts.iter().map(|part| part.codes.len()).sum();
    let mut codes = Vec::with_capacity(rows);
    if let [run] = runs[..] {
        for part in run {
            codes.extend_from_slice(part.codes);
        }
        return Some(ColumnData::Dictionary { codes: codes.into(), values: run[0].values.clone() });
    }

    // Merging hashes every value, which pays only if there are far fewer values than rows.
    let value_count: usize = runs.iter().map(|run| run[0].values.len()).sum();
    if !data_type.is_text() || rows == 0 || value_count > rows / 8 {
        return None;
    }

    // Give each distinct string a new code, and translate each run's codes to those.
    let dictionaries: Vec<_> = runs.iter().map(|run| run[0].values.texts()).collect();
    let mut distinct = Vec::new();
    let mut code_of = HashMap::new();
    for (values, run) in dictionaries.iter().zip(runs) {
        let new_code = |value| {
            *code_of.entry(value).or_insert_with(|| {
                distinct.push(value);
                distinct.len() as u32 - 1
            })
        };
        let new_codes: Vec<_> = values.iter().map(new_code).collect();
        for part in run {
            codes.extend(part.codes.iter().map(|&code| new_codes[code as usize]));
        }
    }
    let values = Arc::new(Texts::from_iter(distinct).into());
    Some(ColumnData::Dictionary { codes: codes.into(), values })
}

/// Copies the views and shares the bytes.
fn splice_texts<'a>(parts: impl Iterator<Item = &'a Column>) -> Texts {
    let parts: Vec<_> = parts.map(Column::texts).collect();
    let mut views = Vec::with_capacity(parts.iter().map(Texts::len).sum());
    let mut buffers = Vec::new();
    // Neighbouring parts that share their buffers add them only once.
    for run in parts.chunk_by(|a, b| Arc::ptr_eq(a.buffers(), b.buffers())) {
        // Adding this to a view raises its buffer number past the buffers of earlier runs.
        let buffer_shift = StringView(0).moved_to(buffers.len() as u32, 0).0;
        for texts in run {
            views.extend(
                texts
                    .views()
                    .iter()
                    .map(|view| if view.is_inline() { view.0 } else { view.0 + buffer_shift }),
            );
        }
        // If all the parts share one list of buffers, so does the result.
        if run.len() == parts.len() {
            return Texts::from_raw(views.into(), run[0].buffers().clone());
        }
        buffers.extend(run[0].buffers().iter().cloned());
    }
    Texts::from_raw(views.into(), buffers.into())
}

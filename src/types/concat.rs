//! Joining columns end to end.

use std::sync::Arc;

use arrow_buffer::NullBufferBuilder;
use hashbrown::HashMap;

use super::builder::append_nulls;
use super::{Column, ColumnBuilder, Data, DataType, Texts, View};

impl Column {
    /// One flat column that holds copies of all of `parts`.
    pub fn concat<'a>(
        data_type: &DataType,
        parts: impl Iterator<Item = &'a Column> + Clone,
    ) -> Self {
        let mut builder = ColumnBuilder::new(data_type);
        builder.reserve(parts.clone().map(Column::len).sum());
        parts.for_each(|part| builder.append(part));
        builder.finish()
    }

    /// Like [`concat`](Self::concat), but strings stay where they are, and small dictionaries stay dictionaries.
    pub fn splice<'a>(
        data_type: &DataType,
        parts: impl Iterator<Item = &'a Column> + Clone,
    ) -> Self {
        let data = match splice_dictionaries(parts.clone(), data_type.is_text()) {
            Some(dictionary) => dictionary,
            None if data_type.is_text() => Data::Text(splice_texts(parts.clone())),
            None => return Self::concat(data_type, parts),
        };
        let mut nulls = NullBufferBuilder::new(0);
        parts.for_each(|part| append_nulls(&mut nulls, part));
        Self::new(data, nulls.finish())
    }
}

/// The parts' one dictionary, or if they have several small ones of strings, a new one with each string once.
fn splice_dictionaries<'a>(parts: impl Iterator<Item = &'a Column>, is_text: bool) -> Option<Data> {
    let parts = parts.map(|part| match part.data() {
        Data::Dictionary { codes, values } => Some((codes, values)),
        _ => None,
    });
    let parts: Vec<_> = parts.collect::<Option<_>>()?;
    let sharing: Vec<_> = parts.chunk_by(|a, b| Arc::ptr_eq(a.1, b.1)).collect();
    let rows: usize = parts.iter().map(|(codes, _)| codes.len()).sum();
    let mut joined = Vec::with_capacity(rows);
    if let [all] = sharing[..] {
        all.iter().for_each(|(codes, _)| joined.extend_from_slice(codes));
        return Some(Data::Dictionary { codes: joined.into(), values: all[0].1.clone() });
    }
    if !is_text || rows == 0 || sharing.iter().map(|same| same[0].1.len()).sum::<usize>() > rows / 8
    {
        return None;
    }
    let dictionaries: Vec<_> = sharing.iter().map(|same| same[0].1.texts()).collect();
    let (mut distinct, mut code_of) = (Vec::new(), HashMap::new());
    for (values, parts) in dictionaries.iter().zip(sharing) {
        let recode = |value| {
            *code_of.entry(value).or_insert_with(|| {
                distinct.push(value);
                distinct.len() as u32 - 1
            })
        };
        let recoded: Vec<_> = values.iter().map(recode).collect();
        parts
            .iter()
            .for_each(|(codes, _)| joined.extend(codes.iter().map(|&code| recoded[code as usize])));
    }
    Some(Data::Dictionary {
        codes: joined.into(),
        values: Arc::new(Texts::from_iter(distinct).into()),
    })
}

/// Copies the views and shares the bytes.
fn splice_texts<'a>(parts: impl Iterator<Item = &'a Column>) -> Texts {
    let parts: Vec<_> = parts.map(Column::texts).collect();
    let (mut views, mut buffers) =
        (Vec::with_capacity(parts.iter().map(Texts::len).sum()), Vec::new());
    for sharing in parts.chunk_by(|a, b| Arc::ptr_eq(a.buffers(), b.buffers())) {
        let moved = View(0).moved_to(buffers.len() as u32, 0).0;
        for texts in sharing {
            views.extend(
                texts
                    .views()
                    .iter()
                    .map(|view| if view.is_inline() { view.0 } else { view.0 + moved }),
            );
        }
        if sharing.len() == parts.len() {
            return Texts::from_raw(views.into(), sharing[0].buffers().clone());
        }
        buffers.extend(sharing[0].buffers().iter().cloned());
    }
    Texts::from_raw(views.into(), buffers.into())
}

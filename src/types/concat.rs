//! Joining columns end to end.

use std::sync::Arc;

use arrow_buffer::NullBufferBuilder;

use super::builder::append_nulls;
use super::{Column, ColumnBuilder, Data, DataType, Texts};

impl Column {
    /// One flat column that holds copies of all of `parts`.
    pub fn concat<'a>(data_type: &DataType, parts: impl Iterator<Item = &'a Column> + Clone) -> Self {
        let mut builder = ColumnBuilder::new(data_type);
        builder.reserve(parts.clone().map(Column::len).sum());
        parts.for_each(|part| builder.append(part));
        builder.finish()
    }

    /// Like [`concat`](Self::concat), but strings stay where they are, and parts that share one dictionary keep it.
    pub fn splice<'a>(data_type: &DataType, parts: impl Iterator<Item = &'a Column> + Clone) -> Self {
        let data = match shared_dictionary(parts.clone()) {
            Some(dictionary) => dictionary,
            None if data_type.is_text() => Data::Text(splice_texts(parts.clone())),
            None => return Self::concat(data_type, parts),
        };
        let mut nulls = NullBufferBuilder::new(0);
        parts.for_each(|part| append_nulls(&mut nulls, part));
        Self::new(data, nulls.finish())
    }
}

fn shared_dictionary<'a>(parts: impl Iterator<Item = &'a Column> + Clone) -> Option<Data> {
    let Data::Dictionary { values: shared, .. } = parts.clone().next()?.data() else { return None };
    let mut all_codes = Vec::new();
    for part in parts {
        match part.data() {
            Data::Dictionary { codes, values } if Arc::ptr_eq(values, shared) => all_codes.extend_from_slice(codes),
            _ => return None,
        }
    }
    Some(Data::Dictionary { codes: all_codes.into(), values: shared.clone() })
}

fn splice_texts<'a>(parts: impl Iterator<Item = &'a Column> + Clone) -> Texts {
    let (mut views, mut buffers) = (Vec::with_capacity(parts.clone().map(Column::len).sum()), Vec::new());
    for part in parts.map(Column::texts) {
        let first = buffers.len() as u32;
        views.extend(part.views().iter().map(|&view| match view.location() {
            (index, offset) if !view.is_inline() => view.moved_to(first + index as u32, offset),
            _ => view,
        }));
        buffers.extend_from_slice(part.buffers());
    }
    Texts::new(views, buffers)
}

//! The types and keys of the rows to sort, and the work on whole batches that needs only those.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_buffer::Buffer;

use super::order::sorted_order;
use crate::types::sort_key::compare_values;
use crate::types::{Batch, Column, ColumnBuilder, ColumnData, DataType, SortOrder, Texts};

/// A column of a batch to sort by.
#[derive(Clone, Copy, Debug)]
pub struct KeyColumn {
    pub position: usize,
    pub order: SortOrder,
}

#[derive(Clone)]
pub struct SortSpec {
    pub types: Arc<[DataType]>,
    pub keys: Arc<[KeyColumn]>,
}

/// A row of a batch.
pub type BatchRow<'a> = (&'a Batch, usize);

impl SortSpec {
    pub fn new(types: Vec<DataType>, keys: Vec<KeyColumn>) -> Self {
        Self { types: types.into(), keys: keys.into() }
    }

    /// The spec of batches that hold only the first `count` keys.
    pub fn of_keys(&self, count: usize) -> Self {
        let keys = self.keys[..count].iter();
        let types = keys.clone().map(|key| self.types[key.position].clone()).collect();
        Self {
            types,
            keys: keys
                .enumerate()
                .map(|(position, key)| KeyColumn { position, order: key.order })
                .collect(),
        }
    }

    pub fn key_columns(&self, batch: &Batch) -> Batch {
        Batch::new(
            self.keys.iter().map(|key| batch.columns[key.position].clone()).collect(),
            batch.rows,
        )
    }

    pub fn compare(&self, left: BatchRow, right: BatchRow) -> Ordering {
        self.compare_across(left, self, right)
    }

    /// Compares with a row of another spec, on as many keys as both have.
    pub fn compare_across(
        &self,
        (left, left_row): BatchRow,
        other: &SortSpec,
        (right, right_row): BatchRow,
    ) -> Ordering {
        let mut orderings = self.keys.iter().zip(other.keys.iter()).map(|(a, b)| {
            compare_values(
                &left.columns[a.position],
                left_row,
                &right.columns[b.position],
                right_row,
                a.order,
            )
        });
        orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// The rows of all the batches, in order. It works a column at a time and frees each as it
    /// goes, so it needs little memory beyond the rows' own, and what it gathers from is still in
    /// cache.
    pub fn sort(&self, batches: Vec<Batch>) -> Batch {
        let rows = batches.iter().map(|batch| batch.rows).sum();
        let mut pieces = vec![Vec::new(); self.types.len()];
        for batch in batches {
            for (pieces, piece) in pieces.iter_mut().zip(batch.columns) {
                pieces.push(piece);
            }
        }
        // A key column is made whole first, and replaces its pieces so that it is copied only once.
        let mut keys = Vec::with_capacity(self.keys.len());
        for key in self.keys.iter() {
            let column = concat_pieces(&self.types[key.position], &pieces[key.position]);
            pieces[key.position] = vec![column.clone()];
            keys.push((column, key.order));
        }
        let order = sorted_order(&keys, rows);
        drop(keys);
        let columns = self.types.iter().zip(pieces).map(|(data_type, pieces)| {
            let column = concat_pieces(data_type, &pieces);
            drop(pieces);
            order.as_ref().map_or_else(|| column.clone(), |order| column.gather(order))
        });
        Batch::new(columns.collect(), rows)
    }

    /// The same rows, holding on to no more than they need, and the bytes that they take.
    pub fn compact(&self, batch: &Batch) -> (Batch, usize) {
        let compacted = batch
            .columns
            .iter()
            .zip(self.types.iter())
            .map(|(column, data_type)| compact(column, data_type));
        let (columns, bytes): (Vec<_>, Vec<_>) = compacted.unzip();
        (
            Batch::new(columns, batch.rows),
            bytes.iter().sum::<usize>() + batch.columns.len() * size_of::<Column>(),
        )
    }
}

/// A slice can keep a much larger buffer alive, so a column is copied unless it uses nearly all of
/// its buffer.
fn compact(column: &Column, data_type: &DataType) -> (Column, usize) {
    let rows = column.len();
    let bytes = match column.data() {
        ColumnData::Int(values) if values.inner().capacity() <= 9 * rows => 8 * rows,
        ColumnData::Float(values) if values.inner().capacity() <= 9 * rows => 8 * rows,
        ColumnData::Dictionary { codes, values }
            if 8 * values.len() <= rows && data_type.is_text() =>
        {
            let data =
                ColumnData::Dictionary { codes: codes.to_vec().into(), values: values.clone() };
            return (Column::new(data, column.nulls().cloned()), 4 * rows + values.flat_bytes());
        }
        _ if data_type.is_text() => {
            if let Some((texts, bytes)) = compact_texts(&column.texts()) {
                return (Column::from(texts).with_more_nulls(column.nulls()), bytes + rows / 8);
            }
            return copy(column, data_type);
        }
        _ => return copy(column, data_type),
    };
    (column.clone(), bytes + rows / 8)
}

fn copy(column: &Column, data_type: &DataType) -> (Column, usize) {
    let mut builder = ColumnBuilder::new(data_type);
    builder.reserve(column.len());
    builder.append(column);
    let bytes = builder.memory_bytes();
    (builder.finish(), bytes)
}

/// The strings, with no more memory than they need, and its size. `None` if they do not fit in one
/// buffer.
fn compact_texts(texts: &Texts) -> Option<(Texts, usize)> {
    let needed = texts.outside_bytes() + size_of_val(texts.views());
    let mut held = 0;
    for buffer in texts.buffers().iter().chain([texts.raw_views().inner()]) {
        held += buffer.capacity().max(buffer.len());
        if held > needed + needed / 8 {
            return Some((lay_out(texts)?, needed));
        }
    }
    Some((texts.clone(), held))
}

/// Copies the strings into one buffer in the order of their rows, if they fit in one.
fn lay_out(texts: &Texts) -> Option<Texts> {
    let views = texts.views();
    let buffers = &texts.buffers()[..];
    let mut bytes = Vec::with_capacity(u32::try_from(texts.outside_bytes()).ok()? as usize);
    let moved = views.iter().map(|view| {
        if view.is_inline() {
            return view.0;
        }
        bytes.extend_from_slice(view.bytes(buffers));
        view.moved_to(0, bytes.len() - view.len()).0
    });
    Some(Texts::from_raw(moved.collect::<Vec<_>>().into(), [Buffer::from_vec(bytes)].into()))
}

/// Puts the strings of a sorted batch in its order while they are in cache, so that a merge reads
/// them in sequence.
pub fn with_strings_in_order(mut batch: Batch) -> Batch {
    for column in &mut batch.columns {
        if let ColumnData::Text(texts) = column.data()
            && texts.buffers().len() > 1
            && let Some(texts) = lay_out(texts)
        {
            *column = Column::from(texts).with_more_nulls(column.nulls());
        }
    }
    batch
}

/// The rows of all the pieces in one column, which may share their strings.
pub fn concat_pieces(data_type: &DataType, pieces: &[Column]) -> Column {
    match pieces {
        [only] => only.clone(),
        _ if data_type.is_text() => Column::splice(data_type, pieces.iter()),
        _ => Column::concat(data_type, pieces.iter()),
    }
}

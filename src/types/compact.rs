//! Copying a column out of the large buffers that it shares, before it is held for long.
//!
//! A few strings that survive a filter keep whole buffers and dictionaries alive. That is free
//! while a batch passes through a pipeline, but an operator that holds batches must not be charged
//! for less than it holds.

use std::sync::Arc;

use super::{Column, ColumnData, Lists, StringView, TextsBuilder};

/// A dictionary of up to this many values is kept, since grouping and filtering are faster on its
/// codes.
const SMALL_DICTIONARY: usize = 1024;

impl Column {
    /// The same values, keeping alive little more than [`held_bytes`](Self::held_bytes).
    pub fn compacted(self) -> Self {
        let data = match self.data() {
            ColumnData::Text(texts) => {
                let shared: usize =
                    texts.buffers().iter().map(|buffer| buffer.len().max(buffer.capacity())).sum();
                // Copying is not worth it while the buffers are within a quarter of what is used.
                if shared == 0 || shared <= texts.outside_bytes() / 4 * 5 {
                    return self;
                }
                let mut copies = TextsBuilder::with_capacity(texts.len());
                copies.reserve_bytes(texts.outside_bytes());
                for (row, view) in texts.views().iter().enumerate() {
                    let view = if self.is_null(row) { StringView::default() } else { *view };
                    copies.push_view(view, || texts.get(row));
                }
                ColumnData::Text(copies.finish())
            }
            ColumnData::List(lists) => {
                // A slice of the items would still share their buffers, so gather them.
                let first = lists.offsets[0];
                let last = lists.offsets[self.len()];
                ColumnData::List(Lists {
                    offsets: lists.offsets.iter().map(|offset| offset - first).collect(),
                    items: Arc::new(lists.items.gather(&Vec::from_iter(first..last)).compacted()),
                })
            }
            ColumnData::Struct(fields) => {
                ColumnData::Struct(fields.iter().cloned().map(Self::compacted).collect())
            }
            ColumnData::Constant { value, rows } => ColumnData::Constant {
                value: Arc::new(value.gather(&[0]).compacted()),
                rows: *rows,
            },
            ColumnData::Dictionary { .. } if self.small_dictionary().is_none() => {
                return self.flatten().compacted();
            }
            _ => return self,
        };
        Self::new(data, self.nulls().cloned())
    }

    /// The column's dictionary, if it has one that is cheap to keep.
    pub fn small_dictionary(&self) -> Option<&Arc<Column>> {
        let ColumnData::Dictionary { values, .. } = self.data() else { return None };
        (values.len() <= SMALL_DICTIONARY).then_some(values)
    }

    /// The bytes that holding a compacted column costs. A dictionary counts in full for every
    /// column that shares it.
    pub fn held_bytes(&self) -> usize {
        let value_bytes = match self.data() {
            ColumnData::Constant { value, .. } => value.flat_bytes(),
            ColumnData::Dictionary { codes, values } => 4 * codes.len() + values.flat_bytes(),
            _ => self.flat_bytes(),
        };
        size_of::<Self>() + value_bytes
    }
}

//! The elements of a batch of arrays or maps, without those that lie under a NULL.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::collection::pick;
use crate::expr::function::any_null;
use crate::expr::kernels::cast::own_items;
use crate::types::{Column, ColumnData, DataType, Lists, set_positions};

/// Invariant: every item belongs to a row, and a NULL row has none.
pub struct Items {
    pub values: Column,
    /// Where each row's items start, and where the last end.
    pub offsets: ScalarBuffer<u32>,
    pub nulls: Option<NullBuffer>,
}

impl Items {
    pub fn of(column: &Column) -> Self {
        let Lists { offsets, items } = own_items(&column.lists());
        let all = Self { values: Column::clone(&items), offsets, nulls: column.nulls().cloned() };
        let hides_items = |row: usize| column.is_null(row) && !all.range(row).is_empty();
        if column.null_count() == 0 || !(0..column.len()).any(hides_items) {
            return all;
        }
        all.kept(&all.rows().iter().map(|&row| !column.is_null(row as usize)).collect())
    }

    pub fn row_count(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The row of each item.
    pub fn rows(&self) -> Vec<u32> {
        // Each row adds one where it ends, and a running total then gives the rows.
        let mut rows = vec![0; self.values.len() + 1];
        for &end in &self.offsets[1..] {
            rows[end as usize] += 1;
        }
        rows.pop();
        let mut total = 0;
        for row in &mut rows {
            total += *row;
            *row = total;
        }
        rows
    }

    /// The place of each item in its row, counting from `first`.
    pub fn places(&self, first: i64) -> Column {
        let places = (0..self.row_count()).flat_map(|row| (first..).take(self.range(row).len()));
        places.collect::<Vec<_>>().into()
    }

    /// The items whose bit is set.
    pub fn kept(&self, keep: &BooleanBuffer) -> Self {
        let mut before = Vec::with_capacity(keep.len() + 1);
        let mut count = 0;
        before.push(0);
        before.extend(keep.iter().map(|is_kept| {
            count += u32::from(is_kept);
            count
        }));
        let offsets = self.offsets.iter().map(|&offset| before[offset as usize]).collect();
        Self {
            values: self.values.gather(&set_positions(keep)),
            offsets,
            nulls: self.nulls.clone(),
        }
    }

    /// The same rows, with one of `values` in place of each item.
    pub fn with_values(&self, values: Column) -> Column {
        let lists = Lists { offsets: self.offsets.clone(), items: values.into() };
        Column::new(ColumnData::List(lists), self.nulls.clone())
    }

    pub fn into_column(self) -> Column {
        self.with_values(self.values.clone())
    }
}

/// Arrays that are each as long as the longest of their row, and the elements of each of `arrays` at
/// those places.
pub fn zipped(arrays: &[Column], types: &[DataType]) -> (Items, Vec<Column>) {
    let nulls = any_null(arrays);
    let sides: Vec<_> =
        arrays.iter().map(|array| Items::of(&array.with_nulls(nulls.clone()))).collect();
    let length = |row: usize| sides.iter().map(|side| side.range(row).len()).max().unwrap_or(0);
    let lengths: Vec<_> = (0..arrays[0].len()).map(length).collect();
    let padded = |(side, data_type): (&Items, &DataType)| {
        let of_row = |(row, &length): (usize, &usize)| {
            side.range(row)
                .map(|item| Some(item as u32))
                .chain(std::iter::repeat(None))
                .take(length)
        };
        pick(&side.values, data_type, lengths.iter().enumerate().flat_map(of_row))
    };
    let columns: Vec<_> = sides.iter().zip(types).map(padded).collect();
    let ends = lengths.iter().scan(0, |end, &length| {
        *end += length as u32;
        Some(*end)
    });
    (
        Items { values: columns[0].clone(), offsets: [0].into_iter().chain(ends).collect(), nulls },
        columns,
    )
}

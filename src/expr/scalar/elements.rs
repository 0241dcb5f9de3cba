//! The elements of a batch of arrays, from which functions pick those of new arrays by position.
//!
//! ```text
//! arguments    [b, a]   [c]        values    b a c | a d d
//!              [a]      [d, d]     numbers   0 1 2   1 3 3
//! ```

use std::ops::Range;

use hashbrown::HashTable;

use super::search::item_type;
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::ScalarCall;
use crate::expr::kernels::cast::own_items;
use crate::types::hash::hash_column;
use crate::types::sort_key::RowComparator;
use crate::types::{Batch, Column, ColumnData, DataType, Lists, SortOrder};

pub struct Elements<'a> {
    pub args: &'a Batch,
    /// The elements of the first argument, and then those of the second. The column is flat.
    pub values: Column,
    /// For each argument that is an array: where each row's elements start, and where the last end.
    offsets: Vec<Vec<u32>>,
}

impl ScalarCall<'_> {
    /// Finishes a call whose first `arrays` arguments are arrays of one type. A single element may
    /// stand for the second.
    pub(super) fn on_elements(
        self,
        arrays: usize,
        result: DataType,
        kernel: impl Fn(&Elements) -> Column + Send + Sync + 'static,
    ) -> Result<Expr> {
        let element = item_type(self.type_of(0));
        let is_single: Vec<_> = (0..arrays).map(|arg| *self.type_of(arg) == element).collect();
        let allowance = self.context.allowance;
        self.allocating().columns(result, move |args| {
            // A constant array is repeated for every row.
            allowance.check_batch(args.columns[..arrays].iter().map(Column::flat_bytes).sum())?;
            Ok(kernel(&Elements::new(args, &is_single, &element)))
        })
    }
}

impl<'a> Elements<'a> {
    fn new(args: &'a Batch, is_single: &[bool], element: &DataType) -> Self {
        let as_lists = |(column, &is_single): (&Column, &bool)| match is_single {
            true => {
                Lists { offsets: (0..=args.rows as u32).collect(), items: column.clone().into() }
            }
            false => own_items(&column.lists()),
        };
        let lists: Vec<_> = args.columns.iter().zip(is_single).map(as_lists).collect();
        let mut offsets = Vec::new();
        let mut earlier = 0;
        for array in &lists {
            offsets.push(array.offsets.iter().map(|offset| earlier + offset).collect());
            earlier += array.items.len() as u32;
        }
        let values = match &lists[..] {
            [only] => only.items.flatten(),
            _ => Column::splice(element, lists.iter().map(|array| &*array.items)).flatten(),
        };
        Self { args, values, offsets }
    }

    /// The positions of the elements of one array.
    #[inline]
    pub fn of(&self, arg: usize, row: usize) -> Range<u32> {
        self.offsets[arg][row]..self.offsets[arg][row + 1]
    }

    pub fn comparator(&self) -> RowComparator {
        let values = std::slice::from_ref(&self.values);
        RowComparator::new(values, values, &[SortOrder::ASCENDING])
    }

    /// A number for each element, less than their count, that it shares with those equal to it.
    pub fn numbers(&self) -> Vec<u32> {
        let hashes = hash_column(&self.values);
        let comparator = self.comparator();
        let mut firsts = HashTable::new();
        let number = |position: usize| {
            let is_equal = |&first: &u32| comparator.compare(first as usize, position).is_eq();
            let entry = firsts.entry(hashes[position], is_equal, |&first| hashes[first as usize]);
            *entry.or_insert(position as u32).get()
        };
        (0..hashes.len()).map(number).collect()
    }

    /// An array for each row. `change` is given the row's number and the positions of its first
    /// argument's elements, and leaves those of the result's.
    pub fn rearranged(&self, mut change: impl FnMut(usize, &mut Vec<u32>)) -> Column {
        let mut offsets = vec![0];
        let mut picked = Vec::with_capacity(self.values.len());
        let mut positions = Vec::new();
        for row in 0..self.args.rows {
            positions.extend(self.of(0, row));
            change(row, &mut positions);
            picked.append(&mut positions);
            offsets.push(picked.len() as u32);
        }
        let lists = Lists { offsets: offsets.into(), items: self.values.gather(&picked).into() };
        Column::new(ColumnData::List(lists), self.args.columns[0].nulls().cloned())
    }
}

/// A set of elements that starts empty for each row, and holds equal elements as one.
pub struct ElementSet<'a> {
    numbers: &'a [u32],
    /// For each number, the last row whose set had it.
    last_rows: Vec<Option<u32>>,
}

impl<'a> ElementSet<'a> {
    /// `numbers` are from [`Elements::numbers`].
    pub fn new(numbers: &'a [u32]) -> Self {
        Self { numbers, last_rows: vec![None; numbers.len()] }
    }

    /// Says whether the element is new.
    pub fn insert(&mut self, row: usize, position: u32) -> bool {
        let number = self.numbers[position as usize];
        self.last_rows[number as usize].replace(row as u32) != Some(row as u32)
    }

    pub fn contains(&self, row: usize, position: u32) -> bool {
        self.last_rows[self.numbers[position as usize] as usize] == Some(row as u32)
    }
}

//! The rows that nodes are being computed for, and the values already known for those rows.
//!
//! Selections nest as the branches of an expression do. An inner one gathers a column from the
//! outer one only when a node reads it, and then keeps it.

use std::cell::RefCell;

use super::program::NodeId;
use crate::types::{Batch, Column};

pub struct RowSelection<'a> {
    /// How many rows are selected.
    pub rows: usize,
    source: SelectionSource<'a>,
    /// The values, for exactly these rows, of the nodes that were worth keeping.
    cache: RefCell<Vec<(NodeId, Column)>>,
}

enum SelectionSource<'a> {
    Batch(&'a Batch),
    /// One column, which stands for whichever input is asked for.
    Column(&'a Column),
    /// The rows of `outer` that are at `positions`.
    Subset {
        outer: &'a RowSelection<'a>,
        positions: Vec<u32>,
    },
}

impl<'a> RowSelection<'a> {
    fn new(rows: usize, source: SelectionSource<'a>) -> Self {
        Self { rows, source, cache: RefCell::default() }
    }

    /// All the rows of a batch.
    pub fn of(batch: &'a Batch) -> Self {
        Self::new(batch.rows, SelectionSource::Batch(batch))
    }

    /// All the rows of a column, for a node that reads only one input.
    pub fn of_column(column: &'a Column) -> Self {
        Self::new(column.len(), SelectionSource::Column(column))
    }

    /// The rows of `outer` that are at `positions`.
    pub fn within(outer: &'a RowSelection<'a>, positions: Vec<u32>) -> Self {
        Self::new(positions.len(), SelectionSource::Subset { outer, positions })
    }

    /// Where the rows are in the outer selection. Empty if there is no outer one.
    pub fn positions(&self) -> &[u32] {
        if let SelectionSource::Subset { positions, .. } = &self.source { positions } else { &[] }
    }

    /// The input at `position`, as it is before any rows are picked from it.
    pub fn whole_input(&self, position: usize) -> &Column {
        match &self.source {
            SelectionSource::Batch(batch) => &batch.columns[position],
            SelectionSource::Column(column) => column,
            SelectionSource::Subset { outer, .. } => outer.whole_input(position),
        }
    }

    /// The selected rows of the input at `position`, which `node` reads.
    pub fn input(&self, node: NodeId, position: usize) -> Column {
        let SelectionSource::Subset { outer, positions } = &self.source else {
            return self.whole_input(position).clone();
        };
        if let Some(column) = self.cached(node) {
            return column;
        }
        let column = outer.input(node, position).gather(positions);
        self.remember(node, &column);
        column
    }

    pub fn remember(&self, node: NodeId, column: &Column) {
        self.cache.borrow_mut().push((node, column.clone()));
    }

    /// A node's value for these rows, if this selection or an outer one has kept it.
    pub fn cached(&self, node: NodeId) -> Option<Column> {
        if let Some((_, column)) = self.cache.borrow().iter().find(|(id, _)| *id == node) {
            return Some(column.clone());
        }
        let SelectionSource::Subset { outer, positions } = &self.source else { return None };
        let column = outer.cached(node)?.gather(positions);
        self.remember(node, &column);
        Some(column)
    }
}

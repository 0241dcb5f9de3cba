//! The rows that nodes are being computed for, and the values already known for those rows.

use std::cell::RefCell;

use super::program::NodeId;
use crate::types::{Batch, Column};

pub struct Frame<'a> {
    pub rows: usize,
    source: Source<'a>,
    known: RefCell<Vec<(NodeId, Column)>>,
}

enum Source<'a> {
    Batch(&'a Batch),
    /// Stands for whichever input is asked for.
    Only(&'a Column),
    /// Some rows of another frame. A column is gathered when it is first read.
    Within(&'a Frame<'a>, Vec<u32>),
}

impl<'a> Frame<'a> {
    pub fn of(batch: &'a Batch) -> Self {
        Self { rows: batch.rows, source: Source::Batch(batch), known: RefCell::default() }
    }

    /// For a node that reads one input.
    pub fn of_column(column: &'a Column) -> Self {
        Self { rows: column.len(), source: Source::Only(column), known: RefCell::default() }
    }

    pub fn within(outer: &'a Frame<'a>, positions: Vec<u32>) -> Self {
        Self {
            rows: positions.len(),
            source: Source::Within(outer, positions),
            known: RefCell::default(),
        }
    }

    /// Where the rows are in the frame that this one is within.
    pub fn positions(&self) -> &[u32] {
        if let Source::Within(_, positions) = &self.source { positions } else { &[] }
    }

    /// The input at `position`, as it is before any rows are picked from it.
    pub fn whole_input(&self, position: usize) -> &Column {
        match &self.source {
            Source::Batch(batch) => &batch.columns[position],
            Source::Only(column) => column,
            Source::Within(outer, _) => outer.whole_input(position),
        }
    }

    pub fn input(&self, node: NodeId, position: usize) -> Column {
        let Source::Within(outer, positions) = &self.source else {
            return self.whole_input(position).clone();
        };
        self.recall(node).unwrap_or_else(|| {
            let column = outer.input(node, position).gather(positions);
            self.remember(node, &column);
            column
        })
    }

    pub fn remember(&self, node: NodeId, column: &Column) {
        self.known.borrow_mut().push((node, column.clone()));
    }

    pub fn recall(&self, node: NodeId) -> Option<Column> {
        if let Some((_, column)) = self.known.borrow().iter().find(|(known, _)| *known == node) {
            return Some(column.clone());
        }
        let Source::Within(outer, positions) = &self.source else { return None };
        outer
            .recall(node)
            .map(|column| column.gather(positions))
            .inspect(|column| self.remember(node, column))
    }
}

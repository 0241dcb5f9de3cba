//! One thing that the advice may say to do.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::catalog::Table;
use crate::optimizer::OfferedView;
use crate::optimizer::estimate::AssumedTable;

/// Encoding and writing one value, in the optimizer's units of work.
pub const WRITE_WORK: f64 = 8.0;

/// Sorting one row, on its way into a table.
pub const SORT_WORK: f64 = 30.0;

pub struct Step {
    pub change: Change,
    /// The places in the workload of the queries that it may speed up.
    pub queries: BTreeSet<usize>,
    /// The space that it adds.
    pub bytes: f64,
    /// The work that it adds to loading its table, as a share of what that is now.
    pub write_share: f64,
}

pub enum Change {
    /// Tables, each with its new layout.
    Layouts(Vec<Arc<Table>>),
    View(Box<NewView>),
}

/// A view that does not exist.
pub struct NewView {
    /// What its name should be, unless that is taken.
    pub name: String,
    /// The statement that creates it, from after the name.
    pub definition: String,
    pub rows: f64,
    pub offered: OfferedView,
    pub assumed: AssumedTable,
}

impl Step {
    pub fn view(&self) -> Option<&NewView> {
        if let Change::View(view) = &self.change { Some(view) } else { None }
    }

    pub fn tables(&self) -> &[Arc<Table>] {
        if let Change::Layouts(tables) = &self.change { tables } else { &[] }
    }

    /// Whether both lay out one table.
    pub fn excludes(&self, other: &Self) -> bool {
        self.tables().iter().any(|own| other.tables().iter().any(|table| table.id == own.id))
    }
}

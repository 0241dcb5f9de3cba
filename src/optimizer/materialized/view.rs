//! A materialized view, as it is offered to the optimizer.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::star::StarJoin;
use crate::catalog::{Star, Table};
use crate::plan::PartitionList;

/// A fresh view that a query may be rewritten to read.
#[derive(Clone)]
pub struct OfferedView {
    /// It has a [`Star`], whose members are those of `star`.
    pub table: Arc<Table>,
    pub partitions: PartitionList,
    pub star: Arc<StarJoin>,
    /// The members that drop or repeat rows.
    pub uneven: BTreeSet<usize>,
}

impl OfferedView {
    /// What the catalog records of the view's star.
    pub(super) fn stored(&self) -> &Star {
        self.table.star().expect("only a star is offered for rewriting")
    }

    /// Whether joining the member neither drops nor repeats a row.
    pub(super) fn is_even(&self, member: usize) -> bool {
        !self.uneven.contains(&member)
    }
}

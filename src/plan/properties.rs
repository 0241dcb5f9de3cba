//! Physical properties: the partitioning of an operator's rows, and their ordering within a part.
//!
//! The join selector, the correlation optimizer and streaming aggregation all follow from them. The
//! properties are an offer: a scan reads in whatever way is fastest until an operator above takes
//! the offer up with [`PhysicalPlan::demand`](super::PhysicalPlan::demand).

use crate::expr::{ColumnId, ColumnSet, Field};
use crate::types::{DataType, SortOrder};

#[derive(Clone, Debug, Default)]
pub struct PhysicalProperties {
    pub partitioning: Option<Partitioning>,
    /// The order within each part. Only partitioned rows have one.
    pub ordering: Vec<(EqualColumns, SortOrder)>,
}

/// Rows that agree on `keys` are in one part.
#[derive(Clone, Debug)]
pub struct Partitioning {
    pub keys: Vec<EqualColumns>,
    pub scheme: Scheme,
    pub parts: u32,
}

/// The function from a row's keys to its part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// The stored bucket hash of keys of these types. The parts can be merged into any number that
    /// divides them.
    Buckets(Vec<DataType>),
    /// The in-memory hash, which ignores an integer's width. A shuffle can make any number of
    /// parts.
    Shuffled,
}

/// Columns that are equal on every row, so that any of them will do.
#[derive(Clone, Debug)]
pub struct EqualColumns {
    /// The name of the first, for explanations.
    pub name: std::sync::Arc<str>,
    pub columns: ColumnSet,
}

impl EqualColumns {
    pub fn of(field: &Field) -> Self {
        Self { name: field.name.clone(), columns: [field.id].into() }
    }

    /// Whether the field is one of the key's columns.
    pub fn is(&self, field: &Field) -> bool {
        self.columns.contains(&field.id)
    }

    pub fn position_in(&self, fields: &[Field]) -> Option<usize> {
        fields.iter().position(|field| self.is(field))
    }
}

impl PhysicalProperties {
    pub fn partitioned(keys: &[Field], scheme: Scheme, parts: u32) -> Self {
        let keys = keys.iter().map(EqualColumns::of).collect();
        Self { partitioning: Some(Partitioning { keys, scheme, parts }), ordering: Vec::new() }
    }

    /// The same partitioning, with no ordering.
    pub fn unordered(&self) -> Self {
        Self { partitioning: self.partitioning.clone(), ordering: Vec::new() }
    }

    /// Records that `copy` equals `original` on every row.
    pub fn equate(&mut self, original: ColumnId, copy: ColumnId) {
        let partition_keys =
            self.partitioning.iter_mut().flat_map(|partitioning| &mut partitioning.keys);
        for key in partition_keys.chain(self.ordering.iter_mut().map(|(key, _)| key)) {
            if key.columns.contains(&original) {
                key.columns.insert(copy);
            }
        }
    }

    /// The partitioning, if rows that agree on `fields` are in one part.
    pub fn partitioning_within(&self, fields: &[Field]) -> Option<&Partitioning> {
        self.partitioning
            .as_ref()
            .filter(|by| by.keys.iter().all(|key| key.position_in(fields).is_some()))
    }

    /// The number of leading order keys that make rows that agree on `fields` adjacent, if any do.
    pub fn order_grouping(&self, fields: &[Field]) -> Option<usize> {
        let leading =
            self.ordering.iter().take_while(|(key, _)| key.position_in(fields).is_some()).count();
        let ordered = |field| self.ordering[..leading].iter().any(|(key, _)| key.is(field));
        fields.iter().all(ordered).then_some(leading)
    }
}

//! Tracks which fields hold partition keys, so that a query can name the default partition.

use std::collections::HashSet;
use std::sync::Arc;

use crate::expr::{ColumnId, Field};
use crate::plan::Operator;

/// What is known of the partition columns that a statement has read.
#[derive(Default)]
pub(super) struct PartitionKeys {
    /// The fields that are NULL exactly for the rows of a default partition.
    pub fields: HashSet<ColumnId>,
    /// The columns' names, which a field keeps even where it has left `fields`.
    pub names: HashSet<Arc<str>>,
    /// The fields that hold the default partition's name in place of NULL.
    pub named: HashSet<ColumnId>,
}

impl PartitionKeys {
    pub fn add<'f>(&mut self, keys: impl IntoIterator<Item = &'f Field>) {
        for key in keys {
            self.fields.insert(key.id);
            self.names.insert(key.name.clone());
        }
    }

    /// Follows keys through an operator that gives its columns new fields.
    pub fn follow(&mut self, operator: &Operator) {
        match operator {
            Operator::SharedScan(scan) => {
                for (copy, source) in &scan.columns {
                    if self.fields.contains(&source.id) {
                        self.add([copy]);
                    }
                }
            }
            Operator::Union(union) => {
                for (column, field) in union.fields.iter().enumerate() {
                    // A column of a union is a key only if it is one in every branch.
                    if union.branches.iter().all(|branch| self.fields.contains(&branch[column].id))
                    {
                        self.add([field]);
                    }
                }
            }
            _ => {}
        }
    }

    /// An outer join pads these fields, after which NULL may also mean that there was no row.
    pub fn forget_padded<'f>(&mut self, padded: impl Iterator<Item = &'f Field>) {
        for field in padded {
            self.fields.remove(&field.id);
        }
    }
}

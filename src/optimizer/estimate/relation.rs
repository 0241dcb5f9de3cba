//! The estimate of one plan's output: its rows, and what is known of each column.

use hashbrown::HashMap;

use super::column::{ColumnEstimate, ColumnProfile, fixed_bytes};
use crate::expr::{ColumnId, Field};
use crate::storage::columnar::GROUP_ROWS;
use crate::types::Scalar;

/// Far more rows than any query can produce, and far from overflowing when multiplied.
pub(super) const MAX_ROWS: f64 = 1e30;

#[derive(Clone, Debug, Default)]
pub struct Estimate {
    pub rows: f64,
    pub(super) columns: HashMap<ColumnId, ColumnEstimate>,
}

impl Estimate {
    pub(super) fn of_rows(rows: f64) -> Self {
        Self { rows: rows.min(MAX_ROWS), columns: HashMap::new() }
    }

    /// The size of these columns in memory.
    pub fn bytes(&self, fields: &[Field]) -> f64 {
        let width = |field: &Field| {
            fixed_bytes(&field.data_type).unwrap_or_else(|| {
                self.columns.get(&field.id).map_or(32.0, |column| column.profile.mean_bytes)
            })
        };
        self.rows * fields.iter().map(width).sum::<f64>().max(1.0)
    }

    /// The bits that a value of a stored column takes in a file, if the rows are in no useful order.
    pub fn packed_bits(&self, column: &Field) -> f64 {
        /// The share of its size that compression leaves of text.
        const COMPRESSED: f64 = 0.5;
        let profile = self.profile(&column.expr());
        let null_bits = f64::from(profile.nullable);
        if let Some((Scalar::Int(least), Scalar::Int(greatest))) = profile.bounds {
            return (greatest as f64 - least as f64 + 1.0).log2().ceil() + null_bits;
        }
        // Each row group has a dictionary of its own.
        let entries = profile.distinct.clamp(1.0, GROUP_ROWS as f64);
        let value_bits = 8.0 * profile.mean_bytes;
        let coded = entries.log2().ceil() + value_bits * entries / GROUP_ROWS as f64;
        let plain =
            if column.data_type.is_string() { COMPRESSED * value_bits + 8.0 } else { value_bits };
        coded.min(plain) + null_bits
    }

    pub fn distinct(&self, column: ColumnId) -> f64 {
        self.columns.get(&column).map_or(self.rows, |column| column.distinct(self.rows)).max(1.0)
    }

    /// Whether the column may hold NULL. `false` is certain.
    pub fn is_nullable(&self, column: ColumnId) -> bool {
        self.columns.get(&column).is_none_or(ColumnEstimate::is_nullable)
    }

    /// For a table before its filters: whether the column tells all its rows apart. `true` is
    /// certain.
    pub(in crate::optimizer) fn is_stored_key(&self, column: ColumnId) -> bool {
        self.columns
            .get(&column)
            .is_some_and(|column| column.profile.unique && !column.profile.nullable)
    }

    /// For a table before its filters: if its row groups are in the column's order, in how many separate
    /// stretches.
    pub fn ascents(&self, column: ColumnId) -> Option<usize> {
        self.columns.get(&column)?.profile.ascents
    }

    /// No value is outside these bounds. They are certain.
    pub fn bounds(&self, column: ColumnId) -> Option<(Scalar, Scalar)> {
        self.columns.get(&column)?.profile.bounds.clone()
    }

    /// The commonest values, each with its share of the rows, commonest first.
    pub fn heavy_hitters(&self, column: ColumnId) -> Vec<(Scalar, f64)> {
        self.columns
            .get(&column)
            .map_or_else(Vec::new, |column| column.profile.heavy_hitters.clone())
    }

    /// Keeps this share of the rows, chosen without regard to any column.
    pub(super) fn keep_share(&mut self, share: f64) {
        let share = share.clamp(0.0, 1.0);
        self.rows = (self.rows * share).max(self.rows.min(1.0));
        for column in self.columns.values_mut() {
            column.surviving_share *= share;
        }
    }

    pub(super) fn add_unknown(&mut self, field: &Field) {
        self.columns.insert(
            field.id,
            ColumnEstimate::ready(ColumnProfile::unknown(self.rows, &field.data_type), field.id),
        );
    }
}

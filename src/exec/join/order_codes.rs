//! Stands integers in for values of any type, so that a range index compares only integers.

use crate::base::search::partition_point;
use crate::exec::sort::sorted_order;
use crate::sql::Comparison;
use crate::types::sort_key::RowComparator;
use crate::types::{Column, ColumnData, SortOrder, float_order};

/// How the values of one build column become codes, which are in the order of the values.
pub enum OrderCodes {
    Ints,
    Floats,
    /// A value's code is its position in this column, which has them all in order.
    Positions(Column),
}

impl OrderCodes {
    /// The coding that suits the column, and the code of each row. That of a NULL means nothing.
    pub fn of(column: &Column) -> (Self, Vec<i64>) {
        let column = column.flatten();
        match column.data() {
            ColumnData::Int(values) => (Self::Ints, values.to_vec()),
            ColumnData::Float(values) => {
                (Self::Floats, values.iter().copied().map(float_order).collect())
            }
            _ => {
                let rows = column.len();
                let order = sorted_order(&[(column.clone(), SortOrder::ASCENDING)], rows);
                let order = order.unwrap_or_else(|| (0..rows as u32).collect());
                let mut codes = vec![0; rows];
                for (position, &row) in order.iter().enumerate() {
                    codes[row as usize] = position as i64;
                }
                (Self::Positions(column.gather(&order)), codes)
            }
        }
    }

    /// For each of `values`, the bound on the codes that compare with it in this way: the least such
    /// code for `>` and `>=`, and the greatest for `<` and `<=`.
    pub fn bounds(&self, comparison: Comparison, values: &Column) -> Vec<i64> {
        let step = match comparison {
            Comparison::Greater => 1,
            Comparison::Less => -1,
            _ => 0,
        };
        // A bound beyond 64 bits is moved in, which can only let more codes pass.
        let bound = |code: i128| code.saturating_add(step).clamp(i64::MIN.into(), i64::MAX.into());
        match self {
            Self::Ints => values.wides().iter().map(|&value| bound(value) as i64).collect(),
            Self::Floats => values
                .floats()
                .iter()
                .map(|&value| bound(float_order(value).into()) as i64)
                .collect(),
            Self::Positions(sorted) => positions_in(sorted, comparison, &values.flatten()),
        }
    }
}

fn positions_in(sorted: &Column, comparison: Comparison, values: &Column) -> Vec<i64> {
    let [left, right] = [sorted, values].map(std::slice::from_ref);
    let comparator = RowComparator::new(left, right, &[SortOrder::ASCENDING]);
    let bound = |row| {
        let count = |is_before: fn(std::cmp::Ordering) -> bool| {
            partition_point(sorted.len(), |position| is_before(comparator.compare(position, row)))
                as i64
        };
        match comparison {
            Comparison::Greater => count(|order| order.is_le()),
            Comparison::GreaterOrEqual => count(|order| order.is_lt()),
            Comparison::Less => count(|order| order.is_lt()) - 1,
            _ => count(|order| order.is_le()) - 1,
        }
    };
    (0..values.len()).map(bound).collect()
}

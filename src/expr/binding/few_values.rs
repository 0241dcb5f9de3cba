//! Finds the batches in which a call's arguments take only a few values, so that it is computed once
//! for each. Dates are the usual case.
//!
//! ```text
//! date_format(day, 'EEE')    day [7, 9, 7, 7]    ==>    values [7, 9]    codes [0, 1, 0, 0]
//! ```

use crate::types::{Batch, Column, ColumnData, int_bounds};

/// Each possible value must have this many rows on average.
const MIN_ROWS_PER_VALUE: u64 = 4;

/// The distinct rows of a batch, and for each row of it the number of its own among them.
pub struct DistinctRows {
    pub rows: Batch,
    pub codes: Vec<u32>,
}

/// Applies if all arguments but one are constant, and that one is of integers that lie close
/// together. A row that is NULL there gets any code.
pub fn distinct_rows(args: &Batch) -> Option<DistinctRows> {
    let is_constant = |column: &&Column| {
        matches!(column.data(), ColumnData::Constant { .. }) && column.nulls().is_none()
    };
    let mut varying = args.columns.iter().filter(|column| !is_constant(column));
    let (Some(column), None) = (varying.next(), varying.next()) else { return None };
    let ColumnData::Int(values) = column.data() else { return None };
    let (least, greatest) = int_bounds(values, column.nulls())?;
    let span = greatest.abs_diff(least);
    if span >= args.rows as u64 / MIN_ROWS_PER_VALUE {
        return None;
    }

    let mut code_by_offset = vec![None; span as usize + 1];
    let mut firsts = Vec::new();
    let code = |(row, value): (usize, &i64)| {
        if column.is_null(row) {
            return 0;
        }
        *code_by_offset[value.abs_diff(least) as usize].get_or_insert_with(|| {
            firsts.push(row as u32);
            firsts.len() as u32 - 1
        })
    };
    let codes = values.iter().enumerate().map(code).collect();
    Some(DistinctRows { rows: args.gather(&firsts), codes })
}

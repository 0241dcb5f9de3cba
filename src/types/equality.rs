//! Whether keys are equal, as grouping and joining mean it: NULL equals NULL, and NaN equals NaN.

use arrow_buffer::BooleanBuffer;

use super::simd::simd;
use super::{Column, ColumnData, float_order};

/// For each row, whether it is the same in `left` as in `right`.
pub fn equal_rows(left: &[Column], right: &[Column], rows: usize) -> BooleanBuffer {
    let columns = left.iter().zip(right).map(|(left, right)| equal_values(left, right));
    columns.reduce(|all, next| &all & &next).unwrap_or_else(|| BooleanBuffer::new_set(rows))
}

fn equal_values(left: &Column, right: &Column) -> BooleanBuffer {
    let rows = left.len();
    let left = left.flatten();
    let right = right.flatten();
    // Compare every slot first, whether or not it is NULL.
    let equal = match (left.data(), right.data()) {
        (ColumnData::Bool(a), ColumnData::Bool(b)) => !&(a ^ b),
        (ColumnData::Int(a), ColumnData::Int(b)) => equal_ints(a, b),
        (ColumnData::Int(_) | ColumnData::Wide(_), _) => {
            let (a, b) = (left.wides(), right.wides());
            BooleanBuffer::collect_bool(rows, |row| a[row] == b[row])
        }
        (ColumnData::Float(a), ColumnData::Float(b)) => {
            BooleanBuffer::collect_bool(rows, |row| float_order(a[row]) == float_order(b[row]))
        }
        (ColumnData::Text(a), ColumnData::Text(b)) => {
            BooleanBuffer::collect_bool(rows, |row| a.equal_at(row, b, row))
        }
        (ColumnData::Struct(a), ColumnData::Struct(b)) => equal_rows(a, b, rows),
        _ => BooleanBuffer::collect_bool(rows, |row| left.scalar(row) == right.scalar(row)),
    };
    // Then correct for NULLs. A set bit in these buffers is a row that is not NULL.
    match (left.nulls(), right.nulls()) {
        (None, None) => equal,
        (Some(valid), None) | (None, Some(valid)) => &equal & valid.inner(),
        (Some(left_valid), Some(right_valid)) => {
            let valid_and_equal = &(&equal & left_valid.inner()) & right_valid.inner();
            let both_null = !&(left_valid.inner() | right_valid.inner());
            &valid_and_equal | &both_null
        }
    }
}

/// Packs 64 comparisons into each word, in a loop that vectorizes.
fn equal_ints(left: &[i64], right: &[i64]) -> BooleanBuffer {
    let mut words = vec![0u64; left.len().div_ceil(64)];
    simd!(
        for ((word, left), right) in words.iter_mut().zip(left.chunks(64)).zip(right.chunks(64)) {
            *word = left
                .iter()
                .zip(right)
                .enumerate()
                .fold(0, |word, (bit, (a, b))| word | u64::from(a == b) << bit);
        }
    );
    BooleanBuffer::new(words.into(), 0, left.len())
}

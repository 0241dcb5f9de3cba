//! Comparisons. All seven are made from two tests, equal and less, by exchanging operands and
//! inverting the bitmap.

use std::cmp::Ordering;

use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer};

use super::lanes::{self, Lanes};
use crate::sql::Comparison;
use crate::types::{Column, ColumnData, StringView, Texts, float_order};

/// Compares two columns of one type, row by row.
pub fn compare(comparison: Comparison, left: &Column, right: &Column) -> Column {
    let bits = match comparison {
        Comparison::Equal | Comparison::NullSafeEqual => test(Ordering::Equal, left, right),
        Comparison::NotEqual => !&test(Ordering::Equal, left, right),
        Comparison::Less => test(Ordering::Less, left, right),
        Comparison::GreaterOrEqual => !&test(Ordering::Less, left, right),
        Comparison::Greater => test(Ordering::Less, right, left),
        Comparison::LessOrEqual => !&test(Ordering::Less, right, left),
    };
    match NullBuffer::union(left.nulls(), right.nulls()) {
        // `<=>` is never NULL: it is true if the operands are equal, or are both NULL.
        Some(both_valid) if comparison == Comparison::NullSafeEqual => {
            let equal = &bits & both_valid.inner();
            let Some((left_valid, right_valid)) = left.nulls().zip(right.nulls()) else {
                return equal.into();
            };
            let both_null = !&(left_valid.inner() | right_valid.inner());
            (&equal | &both_null).into()
        }
        nulls => Column::new(ColumnData::Bool(bits), nulls),
    }
}

/// The rows in which the operands have the `wanted` order, which is `Equal` or `Less`.
fn test(wanted: Ordering, left: &Column, right: &Column) -> BooleanBuffer {
    let rows = left.len();
    match (lanes::form(left), lanes::form(right)) {
        (ColumnData::Bool(_), _) if wanted.is_eq() => !&(&left.bools() ^ &right.bools()),
        (ColumnData::Bool(_), _) => &!&left.bools() & &right.bools(),
        (ColumnData::Int(_), ColumnData::Int(_)) | (ColumnData::Float(_), _) => {
            test_ints(wanted, &ordered(left), &ordered(right), rows)
        }
        (ColumnData::Int(_) | ColumnData::Wide(_), _) => {
            test_rows(wanted, &lanes::wides(left), &lanes::wides(right), rows)
        }
        (ColumnData::Text(_), _) => test_texts(wanted, left, right),
        _ => BooleanBuffer::collect_bool(rows, |row| {
            left.scalar(row).cmp(&right.scalar(row)) == wanted
        }),
    }
}

/// The values of an `Int` or `Float` column, as integers that have the same order.
pub fn ordered(column: &Column) -> Lanes<i64> {
    lanes::ints(column).unwrap_or_else(|| match lanes::floats(column) {
        Lanes::Each(values) => Lanes::Each(lanes::map(&values, float_order).into()),
        Lanes::Same(value) => Lanes::Same(float_order(value)),
    })
}

fn test_ints(
    wanted: Ordering,
    left: &Lanes<i64>,
    right: &Lanes<i64>,
    rows: usize,
) -> BooleanBuffer {
    use Lanes::{Each, Same};
    match (left, right) {
        (Each(left), Each(right)) if wanted.is_eq() => {
            lanes::test_pairs(left, right, |a, b| a == b)
        }
        (Each(left), Each(right)) => lanes::test_pairs(left, right, |a, b| a < b),
        (Each(values), &Same(b)) | (&Same(b), Each(values)) if wanted.is_eq() => {
            equal_to(values, b)
        }
        (Each(left), &Same(b)) => lanes::test(left, move |a| a < b),
        (&Same(a), Each(right)) => lanes::test(right, move |b| a < b),
        (Same(_), Same(_)) => test_rows(wanted, left, right, rows),
    }
}

pub fn equal_to(values: &[i64], constant: i64) -> BooleanBuffer {
    lanes::test(values, move |value| value == constant)
}

fn test_rows<T: ArrowNativeType + Ord>(
    wanted: Ordering,
    left: &Lanes<T>,
    right: &Lanes<T>,
    rows: usize,
) -> BooleanBuffer {
    BooleanBuffer::collect_bool(rows, |row| left.get(row).cmp(&right.get(row)) == wanted)
}

fn test_texts(wanted: Ordering, left: &Column, right: &Column) -> BooleanBuffer {
    // If there is a constant, it goes on the right.
    let (values, constant, wanted) = match (left.data(), right.data()) {
        (_, ColumnData::Constant { value, .. }) => (left.texts(), value.texts(), wanted),
        (ColumnData::Constant { value, .. }, _) => (right.texts(), value.texts(), wanted.reverse()),
        _ => {
            let left = left.texts();
            let right = right.texts();
            return match wanted {
                Ordering::Equal => {
                    BooleanBuffer::collect_bool(left.len(), |row| left.equal_at(row, &right, row))
                }
                _ => BooleanBuffer::collect_bool(left.len(), |row| {
                    order_at(&left, row, &right, row).is_lt()
                }),
            };
        }
    };
    match wanted {
        Ordering::Equal => equal_to_text(&values, constant.get(0)),
        _ => BooleanBuffer::collect_bool(values.len(), |row| {
            order_at(&values, row, &constant, 0) == wanted
        }),
    }
}

/// The rows that equal `constant`. A view's first half holds the length and the first four bytes,
/// and its second half the rest of an inline string.
pub fn equal_to_text(values: &Texts, constant: &[u8]) -> BooleanBuffer {
    let wanted = StringView::of(constant, 0, 0, constant.len());
    let head = wanted.head();
    let tail = (wanted.0 >> 64) as u64;
    let halves: &[[u64; 2]] = bytemuck::cast_slice(values.views());
    if wanted.is_inline() {
        return lanes::test(halves, move |view| (view[0] ^ head) | (view[1] ^ tail) == 0);
    }
    // The views rule out most rows without a look at the buffers.
    confirm(&lanes::test(halves, move |view| view[0] == head), |row| values.get(row) == constant)
}

/// The candidates that pass a slower test.
pub fn confirm(candidates: &BooleanBuffer, mut holds: impl FnMut(usize) -> bool) -> BooleanBuffer {
    let mut words = vec![0u64; candidates.len().div_ceil(64)];
    for row in candidates.set_indices() {
        words[row / 64] |= u64::from(holds(row)) << (row % 64);
    }
    BooleanBuffer::new(words.into(), 0, candidates.len())
}

/// The first four bytes, which are in the views, usually settle the order.
#[inline(always)]
fn order_at(left: &Texts, left_row: usize, right: &Texts, right_row: usize) -> Ordering {
    let prefix = |view: StringView| ((view.head() >> 32) as u32).swap_bytes();
    let by_prefix = prefix(left.views()[left_row]).cmp(&prefix(right.views()[right_row]));
    by_prefix.then_with(|| left.get(left_row).cmp(right.get(right_row)))
}

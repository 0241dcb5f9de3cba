//! The order of rows: comparing them in place, and encoding values so that comparing bytes compares
//! the values.
//!
//! An encoded value is a tag, 01 for NULL and 02 for any other, and then its contents:
//!
//! ```text
//! NULL       01
//! -2         02 7e fe              7f less the length, then the bytes
//! 300        02 82 01 2c           80 plus the length, then the bytes
//! 'a\0'      02 61 00 ff 00 00     a zero byte is 00 ff, and the end is 00 00
//! [0, NULL]  02 02 80 01 00        the items, then 00
//! ```
//!
//! Invariant: everything here agrees with the order of [`Scalar`](super::Scalar), whatever the
//! columns' forms. Inside an array, map or struct NULL is the least value; at the top, a
//! [`SortOrder`] says where it goes.

use std::cmp::Ordering;

use arrow_buffer::{Buffer, ScalarBuffer};

use super::column::wrong_form;
use super::{
    Column, ColumnData, SortOrder, StringView, Texts, TextsBuilder, compare_floats, float_order,
};

/// Compares rows of one batch's keys with rows of another's. Making one resolves the forms and
/// copies no values.
pub struct RowComparator {
    keys: Vec<(KeyPair, SortOrder)>,
}

/// One key's column on the left and on the right.
enum KeyPair {
    Ints(ScalarBuffer<i64>, ScalarBuffer<i64>),
    Texts(Texts, Texts),
    /// Any other forms, and any with NULLs.
    Other(Column, Column),
}

impl RowComparator {
    pub fn new(left: &[Column], right: &[Column], orders: &[SortOrder]) -> Self {
        let pair = |(left, right): (&Column, &Column)| {
            let has_nulls = left.nulls().is_some() || right.nulls().is_some();
            match (left.data(), right.data()) {
                (ColumnData::Int(left), ColumnData::Int(right)) if !has_nulls => {
                    KeyPair::Ints(left.clone(), right.clone())
                }
                (ColumnData::Text(left), ColumnData::Text(right)) if !has_nulls => {
                    KeyPair::Texts(left.clone(), right.clone())
                }
                _ => KeyPair::Other(left.clone(), right.clone()),
            }
        };
        debug_assert!(left.len() == right.len() && left.len() == orders.len());
        Self { keys: left.iter().zip(right).map(pair).zip(orders.iter().copied()).collect() }
    }

    /// `Less` if the left row sorts first. NULL equals NULL.
    #[inline]
    pub fn compare(&self, left_row: usize, right_row: usize) -> Ordering {
        for (pair, order) in &self.keys {
            let ordering = match pair {
                KeyPair::Ints(left, right) => {
                    directed(left[left_row].cmp(&right[right_row]), *order)
                }
                KeyPair::Texts(left, right) => {
                    directed(compare_texts(left, left_row, right, right_row), *order)
                }
                KeyPair::Other(left, right) => {
                    compare_values(left, left_row, right, right_row, *order)
                }
            };
            if ordering.is_ne() {
                return ordering;
            }
        }
        Ordering::Equal
    }
}

#[inline(always)]
fn directed(ascending: Ordering, order: SortOrder) -> Ordering {
    if order.descending { ascending.reverse() } else { ascending }
}

/// Compares two values of one type, in columns of any form. `Less` if the left one sorts first.
pub fn compare_values(
    left: &Column,
    left_row: usize,
    right: &Column,
    right_row: usize,
    order: SortOrder,
) -> Ordering {
    let left_null = left.is_null(left_row);
    let right_null = right.is_null(right_row);
    // Where NULL goes does not depend on the direction.
    if left_null || right_null {
        return if order.nulls_first {
            right_null.cmp(&left_null)
        } else {
            left_null.cmp(&right_null)
        };
    }
    let (left, i) = left.locate(left_row);
    let (right, j) = right.locate(right_row);
    // Nested values are compared ascending with NULL least. The direction is applied last.
    let inner = SortOrder::ASCENDING;
    let ascending = match (left.data(), right.data()) {
        (ColumnData::Int(a), ColumnData::Int(b)) => a[i].cmp(&b[j]),
        (ColumnData::Text(a), ColumnData::Text(b)) => compare_texts(a, i, b, j),
        (ColumnData::Float(a), ColumnData::Float(b)) => compare_floats(a[i], b[j]),
        (ColumnData::Bool(a), ColumnData::Bool(b)) => a.value(i).cmp(&b.value(j)),
        (ColumnData::Wide(a), ColumnData::Wide(b)) => a[i].cmp(&b[j]),
        (ColumnData::Wide(a), ColumnData::Int(b)) => a[i].cmp(&b[j].into()),
        (ColumnData::Int(a), ColumnData::Wide(b)) => i128::from(a[i]).cmp(&b[j]),
        (ColumnData::List(a), ColumnData::List(b)) => {
            // The first items that differ decide. If none do, the shorter list is less.
            let mut items = a
                .range(i)
                .zip(b.range(j))
                .map(|(i, j)| compare_values(&a.items, i, &b.items, j, inner));
            items.find(|item| item.is_ne()).unwrap_or(a.range(i).len().cmp(&b.range(j).len()))
        }
        (ColumnData::Struct(a), ColumnData::Struct(b)) => {
            let mut fields = a.iter().zip(b.iter()).map(|(a, b)| compare_values(a, i, b, j, inner));
            fields.find(|field| field.is_ne()).unwrap_or(Ordering::Equal)
        }
        (_, other) => wrong_form("the same as the column it is compared with", other),
    };
    directed(ascending, order)
}

/// Compares strings by their bytes, and reads the buffers only if the views do not settle it.
#[inline(always)]
pub fn compare_texts(left: &Texts, left_row: usize, right: &Texts, right_row: usize) -> Ordering {
    let (a, b) = (&left.views()[left_row], &right.views()[right_row]);
    if a.is_inline() && b.is_inline() {
        // A view is a length of four bytes, and then the text, padded with zeros. Swapping the
        // bytes makes earlier text outrank later, and rotating moves the length last, to break
        // ties.
        return a.0.swap_bytes().rotate_left(32).cmp(&b.0.swap_bytes().rotate_left(32));
    }
    text_prefix(*a)
        .cmp(&text_prefix(*b))
        .then_with(|| a.bytes(left.buffers()).cmp(b.bytes(right.buffers())))
}

/// The first four bytes, padded with zeros, as a number that orders as they do.
#[inline(always)]
pub fn text_prefix(view: StringView) -> u32 {
    ((view.0 >> 32) as u32).swap_bytes()
}

/// The eight bytes from `offset`, padded with zeros, as a number that orders as they do.
#[inline(always)]
pub fn text_word(view: &StringView, buffers: &[Buffer], offset: usize) -> u64 {
    if offset >= view.len() {
        return 0;
    }
    if view.is_inline() {
        return ((view.0 >> (32 + 8 * offset)) as u64).swap_bytes();
    }
    // Near its end, the string's last eight bytes are read and shifted. It has more than twelve,
    // since it is not inline.
    let bytes = view.bytes(buffers);
    let start = offset.min(bytes.len() - 8);
    u64::from_be_bytes(bytes[start..start + 8].try_into().expect("eight bytes"))
        << (8 * (offset - start))
}

/// For each value, bytes that order as it does ascending. They are equal exactly when the values
/// are.
pub fn encode(column: &Column) -> Texts {
    let mut keys = TextsBuilder::with_capacity(column.len());
    for row in 0..column.len() {
        keys.push_with(|key| encode_value(column, row, key));
    }
    keys.finish()
}

/// For each row, bytes that order as the rows do under the keys.
pub fn encode_rows(keys: &[(&Column, SortOrder)], rows: usize) -> Texts {
    let mut encoded = TextsBuilder::with_capacity(rows);
    for row in 0..rows {
        encoded.push_with(|key| {
            for (column, order) in keys {
                // A first byte is 0 for whichever sorts first, NULL or a value. It is not inverted
                // with the rest.
                key.push(u8::from(column.is_null(row) != order.nulls_first));
                let start = key.len();
                encode_value(column, row, key);
                // Inverting the bytes reverses their order.
                if order.descending {
                    for byte in &mut key[start..] {
                        *byte = !*byte;
                    }
                }
            }
        });
    }
    encoded.finish()
}

/// No value's encoding is a prefix of another's, so encodings can be joined end to end.
fn encode_value(column: &Column, row: usize, key: &mut Vec<u8>) {
    const END_OF_LIST: u8 = 0;
    const NULL: u8 = 1;
    const VALUE: u8 = 2;
    if column.is_null(row) {
        return key.push(NULL);
    }
    key.push(VALUE);
    let (column, row) = column.locate(row);
    match column.data() {
        ColumnData::Bool(values) => key.push(values.value(row).into()),
        ColumnData::Int(values) => encode_integer(values[row].into(), key),
        ColumnData::Wide(values) => encode_integer(values[row], key),
        ColumnData::Float(values) => encode_integer(float_order(values[row]).into(), key),
        ColumnData::Text(values) => {
            // Zero bytes are escaped, so that the end of a string is less than any byte.
            for (index, piece) in values.get(row).split(|&byte| byte == 0).enumerate() {
                key.extend_from_slice(if index == 0 { &[] } else { &[0, 255] });
                key.extend_from_slice(piece);
            }
            key.extend([0, 0]);
        }
        ColumnData::List(lists) => {
            for item in lists.range(row) {
                encode_value(&lists.items, item, key);
            }
            key.push(END_OF_LIST);
        }
        ColumnData::Struct(fields) => {
            for field in fields.iter() {
                encode_value(field, row, key);
            }
        }
        other => wrong_form("flat", other),
    }
}

/// A byte for the sign and the length, then the big-endian bytes without those that only extend the
/// sign. A longer positive number is greater, and a longer negative one is less.
fn encode_integer(value: i128, key: &mut Vec<u8>) {
    let length = 16 - (value ^ (value >> 127)).leading_zeros() as usize / 8;
    key.push(if value < 0 { 127 - length } else { 128 + length } as u8);
    key.extend_from_slice(&value.to_be_bytes()[16 - length..]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::arbitrary;

    #[test]
    fn comparing_in_place_and_comparing_encodings_give_the_order_of_scalars() {
        for seed in 0..40 {
            let rng = &mut arbitrary::seeded(seed);
            for data_type in arbitrary::data_types() {
                let values = arbitrary::values(rng, &data_type, 16);
                let order = arbitrary::sort_order(rng);
                let [left, right] = [(); 2].map(|()| [arbitrary::column(rng, &data_type, &values)]);
                let comparator = RowComparator::new(&left, &right, &[order]);
                let [left_keys, right_keys] =
                    [&left, &right].map(|[column]| encode_rows(&[(column, order)], 16));
                for (i, j) in (0..16).flat_map(|i| (0..16).map(move |j| (i, j))) {
                    let expected = arbitrary::compare(&values[i], &values[j], order);
                    assert_eq!(
                        comparator.compare(i, j),
                        expected,
                        "{:?} and {:?}",
                        values[i],
                        values[j]
                    );
                    assert_eq!(
                        left_keys.get(i).cmp(right_keys.get(j)),
                        expected,
                        "{:?} and {:?}",
                        values[i],
                        values[j]
                    );
                }
            }
        }
    }
}

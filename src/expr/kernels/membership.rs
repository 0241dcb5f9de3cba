//! IN with a list of constants: a few comparisons for a short list, and a set for a long one.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};
use hashbrown::HashSet;

use super::compare::{equal_to, equal_to_text, ordered};
use super::lanes::{self, Lanes};
use crate::types::filter::KeyBitmap;
use crate::types::{Column, ColumnData, Scalar, StringView, float_order};

/// Up to this many members, a vectorized pass for each beats a look-up for each row.
const MAX_COMPARED_MEMBERS: usize = 8;
const MAX_BITMAP_BITS: u64 = 1 << 20;

/// The constants of an IN list, ready to be searched.
pub struct ValueSet {
    /// Ascending, without NULL.
    members: Vec<Scalar>,
    has_null: bool,
    index: MemberIndex,
}

/// How to find a value among the members. Floating-point numbers count as integers of the same
/// order.
enum MemberIndex {
    /// Compare the column with each.
    FewInts(Vec<i64>),
    /// A bit for each number in a narrow range.
    DenseInts(KeyBitmap),
    Ints(HashSet<i64>),
    /// Compare the column with each.
    FewTexts,
    /// A short string is found by its view alone.
    Texts {
        inline: HashSet<u128>,
        long: HashSet<Arc<[u8]>>,
    },
    /// Search the sorted members.
    None,
}

impl ValueSet {
    pub fn new(list: &[Scalar]) -> Self {
        let members: Vec<_> = list.iter().filter(|member| !member.is_null()).cloned().collect();
        let index = match members.first() {
            Some(Scalar::Int(_) | Scalar::Float(_)) => index_numbers(&members),
            Some(Scalar::Text(_)) if members.len() <= MAX_COMPARED_MEMBERS => MemberIndex::FewTexts,
            Some(Scalar::Text(_)) => {
                let texts = members.iter().filter_map(Scalar::as_bytes);
                let (inline, long): (Vec<_>, Vec<_>) =
                    texts.partition(|text| text.len() <= StringView::MAX_INLINE);
                let inline = inline
                    .into_iter()
                    .map(|text| StringView::of(text, 0, 0, text.len()).0)
                    .collect();
                MemberIndex::Texts { inline, long: long.into_iter().map(Arc::from).collect() }
            }
            _ => MemberIndex::None,
        };
        Self { has_null: members.len() < list.len(), members, index }
    }

    pub fn test(&self, column: &Column) -> Column {
        let found = self.find(&column.flatten());
        // With a NULL in the list, a value that is not found gives NULL and not FALSE.
        let nulls = self.has_null.then(|| NullBuffer::new(found.clone()));
        Column::new(ColumnData::Bool(found), nulls).with_more_nulls(column.nulls())
    }

    fn find(&self, column: &Column) -> BooleanBuffer {
        let rows = column.len();
        let union = |tests: &mut dyn Iterator<Item = BooleanBuffer>| {
            tests.reduce(|a, b| &a | &b).unwrap_or_else(|| BooleanBuffer::new_unset(rows))
        };
        let numbers = matches!(column.data(), ColumnData::Int(_) | ColumnData::Float(_))
            .then(|| ordered(column));
        match (&self.index, column.data(), &numbers) {
            (MemberIndex::FewInts(keys), _, Some(Lanes::Each(values))) => {
                union(&mut keys.iter().map(|&key| equal_to(values, key)))
            }
            (MemberIndex::DenseInts(keys), _, Some(Lanes::Each(values))) => {
                lanes::test(values, |value| keys.contains(value))
            }
            (MemberIndex::Ints(keys), _, Some(Lanes::Each(values))) => {
                BooleanBuffer::collect_bool(rows, |row| keys.contains(&values[row]))
            }
            (MemberIndex::FewTexts, ColumnData::Text(values), _) => union(
                &mut self
                    .members
                    .iter()
                    .filter_map(Scalar::as_bytes)
                    .map(|text| equal_to_text(values, text)),
            ),
            (MemberIndex::Texts { inline, long }, ColumnData::Text(values), _) => {
                BooleanBuffer::collect_bool(rows, |row| {
                    let view = values.views()[row];
                    if view.is_inline() {
                        inline.contains(&view.0)
                    } else {
                        long.contains(values.get(row))
                    }
                })
            }
            _ => BooleanBuffer::collect_bool(rows, |row| {
                self.members.binary_search(&column.scalar(row)).is_ok()
            }),
        }
    }
}

/// A member that needs more than 64 bits is left out: it cannot be in an `Int` column.
fn index_numbers(members: &[Scalar]) -> MemberIndex {
    let key = |member: &Scalar| {
        member.as_float().map(float_order).or_else(|| member.as_int()?.try_into().ok())
    };
    let keys: Vec<i64> = members.iter().filter_map(key).collect();
    match keys[..] {
        [least, .., greatest]
            if keys.len() > MAX_COMPARED_MEMBERS && greatest.abs_diff(least) < MAX_BITMAP_BITS =>
        {
            let mut bitmap = KeyBitmap::new(least, greatest);
            for &key in &keys {
                bitmap.insert(key);
            }
            MemberIndex::DenseInts(bitmap)
        }
        _ if keys.len() > MAX_COMPARED_MEMBERS => MemberIndex::Ints(keys.into_iter().collect()),
        _ => MemberIndex::FewInts(keys),
    }
}

//! IN with a list of constants: a few comparisons for a short list, and a set for a long one.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};
use hashbrown::HashSet;

use super::compare::{equal_to, equal_to_text, ordered};
use super::lanes::{self, Lanes};
use crate::types::filter::KeyBitmap;
use crate::types::{Column, Data, Scalar, View, float_order};

/// Up to this many members, a vectorized pass for each beats a look-up for each row.
const FEW: usize = 8;
const MAX_BITMAP_BITS: u64 = 1 << 20;

pub struct ValueSet {
    /// Ascending, without NULL.
    members: Vec<Scalar>,
    has_null: bool,
    index: Index,
}

enum Index {
    FewInts(Vec<i64>),
    CloseInts(KeyBitmap),
    Ints(HashSet<i64>),
    FewTexts,
    Texts { inline: HashSet<u128>, long: HashSet<Arc<[u8]>> },
    None,
}

impl ValueSet {
    pub fn new(list: &[Scalar]) -> Self {
        let members: Vec<_> = list.iter().filter(|member| !member.is_null()).cloned().collect();
        let index = match members.first() {
            Some(Scalar::Int(_) | Scalar::Float(_)) => index_numbers(&members),
            Some(Scalar::Text(_)) if members.len() <= FEW => Index::FewTexts,
            Some(Scalar::Text(_)) => {
                let texts = members.iter().filter_map(Scalar::as_bytes);
                let (inline, long): (Vec<_>, Vec<_>) =
                    texts.partition(|text| text.len() <= View::MAX_INLINE);
                let inline =
                    inline.into_iter().map(|text| View::of(text, 0, 0, text.len()).0).collect();
                Index::Texts { inline, long: long.into_iter().map(Arc::from).collect() }
            }
            _ => Index::None,
        };
        Self { has_null: members.len() < list.len(), members, index }
    }

    pub fn test(&self, column: &Column) -> Column {
        let found = self.find(&column.flatten());
        let nulls = self.has_null.then(|| NullBuffer::new(found.clone()));
        Column::new(Data::Bool(found), nulls).with_more_nulls(column.nulls())
    }

    fn find(&self, column: &Column) -> BooleanBuffer {
        let rows = column.len();
        let union = |tests: &mut dyn Iterator<Item = BooleanBuffer>| {
            tests.reduce(|a, b| &a | &b).unwrap_or_else(|| BooleanBuffer::new_unset(rows))
        };
        let numbers =
            matches!(column.data(), Data::Int(_) | Data::Float(_)).then(|| ordered(column));
        match (&self.index, column.data(), &numbers) {
            (Index::FewInts(keys), _, Some(Lanes::Each(values))) => {
                union(&mut keys.iter().map(|&key| equal_to(values, key)))
            }
            (Index::CloseInts(keys), _, Some(Lanes::Each(values))) => {
                lanes::test(values, |value| keys.contains(value))
            }
            (Index::Ints(keys), _, Some(Lanes::Each(values))) => {
                BooleanBuffer::collect_bool(rows, |row| keys.contains(&values[row]))
            }
            (Index::FewTexts, Data::Text(values), _) => union(
                &mut self
                    .members
                    .iter()
                    .filter_map(Scalar::as_bytes)
                    .map(|text| equal_to_text(values, text)),
            ),
            (Index::Texts { inline, long }, Data::Text(values), _) => {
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
fn index_numbers(members: &[Scalar]) -> Index {
    let key = |member: &Scalar| {
        member.as_float().map(float_order).or_else(|| member.as_int()?.try_into().ok())
    };
    let keys: Vec<i64> = members.iter().filter_map(key).collect();
    match keys[..] {
        [least, .., greatest] if keys.len() > FEW && greatest.abs_diff(least) < MAX_BITMAP_BITS => {
            let mut bitmap = KeyBitmap::new(least, greatest);
            keys.iter().for_each(|&key| bitmap.insert(key));
            Index::CloseInts(bitmap)
        }
        _ if keys.len() > FEW => Index::Ints(keys.into_iter().collect()),
        _ => Index::FewInts(keys),
    }
}

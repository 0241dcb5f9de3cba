//! The hash of keys within one process, for hash tables, shuffles and Bloom filters. It is never
//! stored.
//!
//! Invariant: equal values hash alike whatever their form: `Int` or `Wide`, flat or dictionary, 0.0
//! or -0.0.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use foldhash::quality::FixedState;

use super::simd::{prefetch_start, simd};
use super::{Column, ColumnData, StringView, Texts, float_order};

const PREFETCH_ROWS: usize = 12;

const NULL_HASH: u64 = 0x5851_f42d_4c95_7f2d;

/// Mixes every bit of `value` into every bit of the result. No two values have the same hash.
#[inline(always)]
pub fn hash_int(value: i64) -> u64 {
    let mixed = (value as u64 ^ value as u64 >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    mixed ^ mixed >> 32
}

/// Adds one more value's hash to a row's.
#[inline(always)]
pub fn combine(row: u64, value: u64) -> u64 {
    (row.rotate_left(23) ^ row >> 7).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(value)
}

/// Picks one of many hash functions.
#[derive(Clone, Copy)]
pub struct Seed(u64);

impl Seed {
    /// For hashes that can be seen in a result, such as in an estimate or in the order of shuffled
    /// rows.
    pub const FIXED: Self = Self(0);

    /// For hash tables: nobody can prepare keys that collide under a seed that they do not know.
    pub fn secret() -> Self {
        static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));
        Self(*SEED)
    }

    /// No two values have the same hash.
    #[inline(always)]
    pub fn int(self, value: i64) -> u64 {
        hash_int(value ^ self.0 as i64)
    }

    #[inline(always)]
    fn wide(self, value: i128) -> u64 {
        // `excess` is zero for a value that fits 64 bits. The two inner hashes then cancel, and the
        // value hashes as it does in the `Int` form.
        let excess = (value >> 64) as i64 ^ (value as i64 >> 63);
        self.int(value as i64 ^ (self.int(excess) ^ self.int(0)) as i64)
    }

    #[inline(always)]
    fn text(self, view: &StringView, texts: &Texts) -> u64 {
        // An inline view holds the whole string, so hash its two halves as integers.
        if view.is_inline() {
            hash_int((view.head() ^ self.int((view.0 >> 64) as i64)) as i64)
        } else {
            FixedState::with_seed(self.0).hash_one(view.bytes(texts.buffers()))
        }
    }

    fn texts(self, texts: &Texts) -> Vec<u64> {
        let views = texts.views();
        if texts.buffers().is_empty() {
            return views.iter().map(|view| self.text(view, texts)).collect();
        }
        // After a shuffle or a join, the bytes are scattered.
        let hash = |(row, view): (usize, &StringView)| {
            if let Some(ahead) = views.get(row + PREFETCH_ROWS) {
                prefetch_start(ahead.bytes(texts.buffers()));
            }
            self.text(view, texts)
        };
        views.iter().enumerate().map(hash).collect()
    }

    /// The hash of each value of `column`.
    pub fn column(self, column: &Column) -> Vec<u64> {
        let mut hashes: Vec<u64> = match column.data() {
            ColumnData::Bool(values) => values.iter().map(|value| self.int(value.into())).collect(),
            ColumnData::Int(values) => map_to_hashes(values, move |value| self.int(value)),
            ColumnData::Wide(values) => values.iter().map(|&value| self.wide(value)).collect(),
            ColumnData::Float(values) => {
                map_to_hashes(values, move |value| self.int(float_order(value)))
            }
            ColumnData::Text(texts) => self.texts(texts),
            ColumnData::List(lists) => {
                let first = lists.offsets[0] as usize;
                let end = lists.offsets[column.len()] as usize;
                let items = self.column(&lists.items.slice(first, end - first));
                let hash_row = |row| {
                    lists
                        .range(row)
                        .fold(self.int(1), |hash, item| combine(hash, items[item - first]))
                };
                (0..column.len()).map(hash_row).collect()
            }
            // Mix once more, or a struct of one NULL field would have the hash of NULL itself.
            ColumnData::Struct(fields) => self
                .rows(fields, column.len())
                .into_iter()
                .map(|hash| self.int(hash as i64))
                .collect(),
            ColumnData::Constant { value, rows } => vec![self.column(value)[0]; *rows],
            // Hash each value of a dictionary once, unless it has more values than rows.
            ColumnData::Dictionary { codes, values } if values.len() <= codes.len() => {
                let by_code = self.column(values);
                codes.iter().map(|&code| by_code[code as usize]).collect()
            }
            ColumnData::Dictionary { .. } => return self.column(&column.flatten()),
        };
        if let Some(nulls) = column.nulls() {
            for row in (!nulls.inner()).set_indices() {
                hashes[row] = NULL_HASH;
            }
        }
        hashes
    }

    /// The hash of each row of `columns`. For one column it is [`Self::column`].
    pub fn rows(self, columns: &[Column], rows: usize) -> Vec<u64> {
        let Some((first, others)) = columns.split_first() else { return vec![0; rows] };
        let mut hashes = self.column(first);
        for column in others {
            let more = self.column(column);
            simd!(
                hashes.iter_mut().zip(&more).for_each(|(hash, &more)| *hash = combine(*hash, more))
            );
        }
        hashes
    }
}

/// The hash of each value, under this process's secret seed.
pub fn hash_column(column: &Column) -> Vec<u64> {
    Seed::secret().column(column)
}

/// The hash of each row, under this process's secret seed.
pub fn hash_rows(columns: &[Column], rows: usize) -> Vec<u64> {
    Seed::secret().rows(columns, rows)
}

fn map_to_hashes<T: Copy>(values: &[T], hash: impl Fn(T) -> u64) -> Vec<u64> {
    let mut hashes = vec![0; values.len()];
    simd!(hashes.iter_mut().zip(values).for_each(|(slot, &value)| *slot = hash(value)));
    hashes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{DataType, Scalar, StructField};

    #[test]
    fn keys_that_collide_under_the_fixed_seed_do_not_in_a_hash_table() {
        // Each step of `hash_int` can be undone, so a second column can cancel the first.
        let unhash = |hash: u64| {
            let factor = 0xd6e8_feb8_6659_fd93u64;
            let inverse = (0..6)
                .fold(factor, |x, _| x.wrapping_mul(2u64.wrapping_sub(factor.wrapping_mul(x))));
            let mixed = (0..2).fold(hash, |mixed, _| (mixed ^ mixed >> 32).wrapping_mul(inverse));
            (mixed ^ mixed >> 32) as i64
        };
        let first: Vec<i64> = (0..1000).collect();
        let second: Vec<i64> =
            first.iter().map(|&key| unhash(combine(hash_int(key), 0).wrapping_neg())).collect();
        let keys = [first.into(), second.into()];
        let different =
            |hashes: Vec<u64>| hashes.into_iter().collect::<std::collections::HashSet<_>>().len();
        assert_eq!(different(Seed::FIXED.rows(&keys, 1000)), 1);
        assert!(different(hash_rows(&keys, 1000)) > 990);
    }

    #[test]
    fn a_null_struct_and_a_struct_of_null_hash_apart() {
        let of =
            DataType::Struct([StructField { name: "a".into(), data_type: DataType::Int }].into());
        let hashes = hash_column(&Column::from_scalars(
            &of,
            &[Scalar::Null, Scalar::Struct([Scalar::Null].into())],
        ));
        assert_ne!(hashes[0], hashes[1]);
    }
}

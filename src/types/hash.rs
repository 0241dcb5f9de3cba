//! The hash of keys within one process, for hash tables, shuffles and Bloom filters. It is never stored.
//!
//! Invariant: equal values hash alike whatever their form: `Int` or `Wide`, flat or dictionary, 0.0 or -0.0.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::simd::simd;
use super::{Column, Data, Texts, View, float_order};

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

#[inline(always)]
fn hash_wide(value: i128) -> u64 {
    // The second term is zero for a value that fits 64 bits.
    let excess = (value >> 64) as i64 ^ (value as i64 >> 63);
    hash_int(value as i64 ^ hash_int(excess) as i64)
}

#[inline(always)]
fn hash_text(view: &View, texts: &Texts) -> u64 {
    if view.is_inline() {
        hash_int((view.head() ^ hash_int((view.0 >> 64) as i64)) as i64)
    } else {
        FixedState::default().hash_one(view.bytes(texts.buffers()))
    }
}

pub fn hash_column(column: &Column) -> Vec<u64> {
    let mut hashes: Vec<u64> = match column.data() {
        Data::Bool(values) => values.iter().map(|value| hash_int(value.into())).collect(),
        Data::Int(values) => map_to_hashes(values, hash_int),
        Data::Wide(values) => values.iter().map(|&value| hash_wide(value)).collect(),
        Data::Float(values) => map_to_hashes(values, |value| hash_int(float_order(value))),
        Data::Text(texts) => texts.views().iter().map(|view| hash_text(view, texts)).collect(),
        Data::List(lists) => {
            let first = lists.offsets[0] as usize;
            let items = hash_column(&lists.items.slice(first, lists.offsets[column.len()] as usize - first));
            let hash_row = |row| lists.range(row).fold(1, |hash, item| combine(hash, items[item - first]));
            (0..column.len()).map(hash_row).collect()
        }
        Data::Struct(fields) => hash_rows(fields, column.len()),
        Data::Constant { value, rows } => vec![hash_column(value)[0]; *rows],
        Data::Dictionary { codes, values } if values.len() <= codes.len() => {
            let by_code = hash_column(values);
            codes.iter().map(|&code| by_code[code as usize]).collect()
        }
        Data::Dictionary { .. } => return hash_column(&column.flatten()),
    };
    if let Some(nulls) = column.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| hashes[row] = NULL_HASH);
    }
    hashes
}

/// The hash of each row of `columns`. For one column it is [`hash_column`].
pub fn hash_rows(columns: &[Column], rows: usize) -> Vec<u64> {
    let Some((first, others)) = columns.split_first() else { return vec![0; rows] };
    let mut hashes = hash_column(first);
    for column in others {
        let more = hash_column(column);
        simd!(hashes.iter_mut().zip(&more).for_each(|(hash, &more)| *hash = combine(*hash, more)));
    }
    hashes
}

fn map_to_hashes<T: Copy>(values: &[T], hash: impl Fn(T) -> u64) -> Vec<u64> {
    let mut hashes = vec![0; values.len()];
    simd!(hashes.iter_mut().zip(values).for_each(|(slot, &value)| *slot = hash(value)));
    hashes
}

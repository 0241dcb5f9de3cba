//! Data that gets each encoding, and filters to try on it, for the tests and the fuzzer.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;
use std::sync::Arc;

use arrow_buffer::Buffer;
use fastrand::Rng;

use super::{ChunkEncoder, ChunkFilter, ColumnChunk, DictionaryPlacement};
use crate::base::error::Result;
use crate::storage::columnar::{ScanFilter, SelectedRows};
use crate::types::filter::{BloomFilter, ColumnFilter, KeyBitmap, KeyFilter, KeyMembers};
use crate::types::hash::hash_column;
use crate::types::{Column, DataType, Scalar, StructField};

/// A kind of data, and the encodings that a long enough column of it gets.
pub struct SampleColumn {
    pub data_type: DataType,
    #[cfg_attr(not(test), expect(dead_code))]
    pub encodings: &'static [&'static str],
    pub value: fn(&mut Rng, usize) -> Scalar,
}

fn words(random: &mut Rng, count: usize) -> Scalar {
    const WORDS: [&str; 8] =
        ["honey ", "comb ", "queen ", "naïve ", "swarm ", "\0", "drone ", "日本"];
    let word = |random: &mut Rng| match random.u8(..) {
        0 => random.char(..).to_string(),
        _ => WORDS[random.usize(..WORDS.len())].to_string(),
    };
    Scalar::text((0..count).map(|_| word(random)).collect::<String>())
}

pub fn shapes() -> Vec<SampleColumn> {
    use DataType::*;
    let shape = |data_type, encodings, value| SampleColumn { data_type, encodings, value };
    let field = |name: &str, data_type| StructField { name: name.into(), data_type };
    let wide = Decimal { precision: 38, scale: 0 };
    vec![
        shape(Int, &["null"], |_, _| Scalar::Null),
        shape(Int, &["constant"], |_, _| (-7).into()),
        shape(Boolean, &["packed"], |r, _| r.bool().into()),
        shape(Boolean, &["runs"], |_, row| (row / 300 % 2 == 0).into()),
        shape(Int, &["packed"], |r, _| r.i64(-500..9000).into()),
        shape(BigInt, &["packed"], |r, _| (r.i64(-20..50) * 300 + 7).into()),
        shape(BigInt, &["packed"], |r, _| i64::from(r.i32(..)).into()),
        shape(BigInt, &["packed"], |r, _| r.i64(0..1 << 50).into()),
        shape(BigInt, &["packed"], |r, row| {
            [i64::MIN, i64::MAX].get(row).copied().unwrap_or(r.i64(..)).into()
        }),
        shape(BigInt, &["sloped"], |_, row| (1000 - 3 * row as i64).into()),
        shape(BigInt, &["sloped"], |r, row| (row as i64 * 5 + r.i64(0..4)).into()),
        shape(BigInt, &["sloped"], |r, row| {
            (i64::MIN + ((row as i64) << 40) + r.i64(0..1 << 30)).into()
        }),
        shape(Date, &["runs"], |_, row| ((row as i64 / 97 * 7919) % 1000).into()),
        shape(BigInt, &["dictionary", "packed"], |r, _| {
            [i64::MIN, -1, 0, 77, i64::MAX][r.usize(..5)].into()
        }),
        shape(Timestamp, &["packed"], |r, _| (r.i64(0..86_400) * 1_000_000_000).into()),
        shape(wide.clone(), &["wide", "packed"], |r, _| Scalar::Int(r.i128(..) / 2)),
        shape(wide, &["dictionary", "packed"], |r, _| {
            Scalar::Int([-1 << 100, -1, 5, 1 << 63][r.usize(..4)])
        }),
        shape(Double, &["decimal", "packed"], |r, _| {
            (r.i64(-99_999..99_999) as f64 / 100.0).into()
        }),
        shape(Float, &["decimal", "packed"], |r, _| {
            f64::from(r.i32(0..99_999) as f32 / 10.0).into()
        }),
        shape(Double, &["bits", "packed"], |r, _| f64::from_bits(r.u64(..)).into()),
        shape(Float, &["bits", "packed"], |r, _| f64::from(r.f32() * 1e20).into()),
        shape(Double, &["dictionary", "packed"], |r, _| {
            [0.0, -0.0, f64::NAN, f64::INFINITY, -1.5][r.usize(..5)].into()
        }),
        shape(String, &["dictionary", "packed"], |r, _| words(r, 2)),
        shape(String, &["fsst"], |r, row| words(r, row % 19)),
        shape(Binary, &["plain"], |r, row| {
            Scalar::text((0..row % 30).map(|_| r.u8(..)).collect::<Vec<_>>())
        }),
        shape(String, &["lz4"], |r, row| {
            Scalar::text(format!("{:x}", r.u128(..)).repeat(row % 50))
        }),
        shape(Array(Int.into()), &["packed"], |r, _| {
            Scalar::List(
                (0..r.usize(..4)).map(|_| r.bool().then(|| r.i64(0..999)).into()).collect(),
            )
        }),
        shape(
            Map(String.into(), Array(Double.into()).into()),
            &["dictionary", "packed", "null"],
            |r, _| {
                Scalar::List(
                    (0..r.usize(..3))
                        .map(|_| Scalar::Struct([words(r, 1), Scalar::List([].into())].into()))
                        .collect(),
                )
            },
        ),
        shape(
            Struct([field("a", Int), field("b", String)].into()),
            &["sloped", "plain"],
            |r, row| {
                Scalar::Struct(
                    [(row as i64).into(), Scalar::text([r.u8(32..127), r.u8(32..127)])].into(),
                )
            },
        ),
    ]
}

impl SampleColumn {
    pub fn values(&self, rows: usize, nulls: bool, random: &mut Rng) -> Vec<Scalar> {
        (0..rows)
            .map(|row| {
                if nulls && random.u8(..4) == 0 { Scalar::Null } else { (self.value)(random, row) }
            })
            .collect()
    }

    pub fn encode(&self, values: &[Scalar]) -> Vec<u8> {
        let mut bytes = Vec::new();
        ChunkEncoder::new(&Column::from_scalars(&self.data_type, values), &self.data_type)
            .write(&mut bytes, DictionaryPlacement::InChunk)
            .unwrap();
        bytes
    }

    pub fn open(&self, bytes: Vec<u8>, rows: usize) -> Result<ColumnChunk> {
        ColumnChunk::open(Buffer::from_vec(bytes), rows, &self.data_type, None)
    }
}

/// Every row, a span, and lists from dense to sparse.
pub fn selections(rows: usize, random: &mut Rng) -> Vec<Vec<u32>> {
    let rows = rows as u32;
    let start = random.u32(..rows);
    let mut selections = vec![(0..rows).collect(), (start..random.u32(start..=rows)).collect()];
    selections.extend(
        [2, 12, 100].map(|one_in| (0..rows).filter(|_| random.u32(..one_in) == 0).collect()),
    );
    selections
}

/// Filters around values that occur and values that may not.
pub fn filters(shape: &SampleColumn, values: &[Scalar], random: &mut Rng) -> Vec<ColumnFilter> {
    let mut keys: Vec<_> = (0..6).map(|_| values[random.usize(..values.len())].clone()).collect();
    keys.extend(shape.values(2, false, random));
    keys.extend(keys[0].as_int().map(|key| Scalar::Int(key ^ 1)));
    keys.retain(|key| !key.is_null());
    keys.sort();
    keys.dedup();
    let mut filters =
        vec![ColumnFilter::IsNull, ColumnFilter::NotNull, ColumnFilter::OneOf([].into())];
    if keys.is_empty() || shape.data_type.is_nested() {
        return filters;
    }
    let (low, high) = (|| keys[keys.len() / 3].clone(), || keys[keys.len() * 2 / 3].clone());
    filters.extend([
        ColumnFilter::Range(Included(low()), Included(low())),
        ColumnFilter::Range(Included(low()), Excluded(high())),
        ColumnFilter::Range(Included(high()), Excluded(low())),
        ColumnFilter::Range(Excluded(low()), Unbounded),
        ColumnFilter::Range(Unbounded, Included(high())),
        ColumnFilter::Except(low()),
        ColumnFilter::Except(keys[0].clone()),
        ColumnFilter::OneOf(keys.clone().into()),
    ]);
    let mut bloom = BloomFilter::for_keys(keys.len());
    for hash in hash_column(&Column::from_scalars(&shape.data_type, &keys)) {
        bloom.insert(hash);
    }
    let mut members = vec![KeyMembers::Bloom(bloom)];
    if let Some(least) = low().as_int().and_then(|key| i64::try_from(key).ok()) {
        let mut bitmap = KeyBitmap::new(least, least.saturating_add(5000));
        for offset in 0..=5000 {
            if random.bool() {
                bitmap.insert(least.saturating_add(offset));
            }
        }
        members.push(KeyMembers::Bitmap(bitmap.into()));
    }
    filters.extend(
        members
            .into_iter()
            .map(|members| ColumnFilter::Keys(Arc::new(KeyFilter { bounds: None, members }))),
    );
    filters
}

/// The reference answer: whether a value, whose hash is given, passes the filter.
pub fn passes(filter: &ColumnFilter, value: &Scalar, hash: u64) -> bool {
    match filter {
        ColumnFilter::IsNull => value.is_null(),
        _ if value.is_null() => false,
        ColumnFilter::NotNull => true,
        ColumnFilter::Range(lower, upper) => (lower.as_ref(), upper.as_ref()).contains(value),
        ColumnFilter::Except(other) => value != other,
        ColumnFilter::OneOf(listed) => listed.contains(value),
        ColumnFilter::Keys(keys) => match &keys.members {
            KeyMembers::Bitmap(bitmap) => {
                i64::try_from(value.as_int().unwrap()).is_ok_and(|key| bitmap.contains(key))
            }
            KeyMembers::Bloom(bloom) => bloom.contains(hash),
            KeyMembers::Unknown => true,
        },
    }
}

pub fn select(
    chunk: &ColumnChunk,
    filter: &ColumnFilter,
    data_type: &DataType,
    rows: SelectedRows,
) -> Result<Vec<u32>> {
    let mut encoded = ChunkFilter::new(Arc::new(ScanFilter::new(filter.clone(), data_type)));
    encoded.prepare(chunk);
    encoded.select(chunk, rows)
}

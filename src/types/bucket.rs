//! The hashes that place rows in buckets: Spark's, by which tables are stored, and Hive's two, for
//! `hash()` and TABLESAMPLE.
//!
//! Invariant: Spark's hash is part of the file format, so it never changes. It depends on the type
//! as well as the value: equal INT and BIGINT values hash apart.

use super::parse::character_count;
use super::simd::simd;
use super::{Column, ColumnData, DataType};

const SPARK_SEED: u32 = 42;
const HIVE_SEED: u32 = 104_729;
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// The bucket, among `count`, that stores each row.
pub fn bucket_numbers(columns: &[Column], types: &[DataType], rows: usize, count: u32) -> Vec<u32> {
    let hashes = spark_hash(columns, types, rows).into_iter();
    match i32::try_from(count) {
        // A mask gives the same non-negative remainder, without a division.
        _ if count.is_power_of_two() => hashes.map(|hash| hash as u32 & (count - 1)).collect(),
        Ok(count) => hashes.map(|hash| hash.rem_euclid(count.max(1)) as u32).collect(),
        Err(_) => hashes.map(|hash| i64::from(hash).rem_euclid(count.into()) as u32).collect(),
    }
}

/// Spark's `hash(columns...)` of each row.
pub fn spark_hash(columns: &[Column], types: &[DataType], rows: usize) -> Vec<i32> {
    let mut hashes = vec![SPARK_SEED; rows];
    for (column, data_type) in columns.iter().zip(types) {
        spark_add(&mut hashes, column, data_type);
    }
    hashes.into_iter().map(|hash| hash as i32).collect()
}

/// Hashes each row's value with the row's hash so far as the seed. NULL leaves it unchanged.
fn spark_add(hashes: &mut [u32], column: &Column, data_type: &DataType) {
    let column = column.flatten();
    // Every row is hashed, so that the loops have no branch. NULL rows get their seeds back after.
    let seeds = column.nulls().map(|nulls| (nulls, hashes.to_vec()));
    match (column.data(), data_type) {
        (ColumnData::Bool(values), _) => {
            update(hashes, values.iter(), |value, seed| spark_int(value.into(), seed))
        }
        // Adding 0.0 turns -0.0 into 0.0.
        (ColumnData::Float(values), DataType::Float) => {
            update(hashes, values.iter(), |value, seed| spark_int(float_bits(value + 0.0), seed));
        }
        (ColumnData::Float(values), _) => {
            update(hashes, values.iter(), |value, seed| spark_long(double_bits(value + 0.0), seed));
        }
        // Spark hashes a CHAR with its padding, which a column does not hold.
        (ColumnData::Text(values), DataType::Char(length)) => {
            update(hashes, values.iter(), |value, seed| {
                let characters = character_count(value);
                let mut padded = value.to_vec();
                padded.resize(value.len() + (*length as usize).saturating_sub(characters), b' ');
                spark_bytes(&padded, seed)
            })
        }
        (ColumnData::Text(values), _) => update(hashes, values.iter(), spark_bytes),
        (ColumnData::List(lists), _) => {
            let item_type = data_type.list_item().expect("a list column has a list type");
            for (row, hash) in hashes.iter_mut().enumerate() {
                for item in lists.range(row) {
                    spark_add(std::slice::from_mut(hash), &lists.items.slice(item, 1), &item_type);
                }
            }
        }
        (ColumnData::Struct(values), DataType::Struct(fields)) => {
            for (values, field) in values.iter().zip(fields.iter()) {
                spark_add(hashes, values, &field.data_type);
            }
        }
        // Spark counts microseconds.
        (_, DataType::Timestamp | DataType::IntervalDayTime) => {
            update(hashes, column.wides().iter(), |nanos, seed| {
                spark_long(nanos.div_euclid(1000) as u64, seed)
            });
        }
        // The fewest big-endian bytes that keep a sign bit, as Java's `BigInteger.toByteArray`
        // gives.
        (_, DataType::Decimal { precision: 19.., .. }) => {
            update(hashes, column.wides().iter(), |value, seed| {
                let sign_bits = (value ^ value >> 127).leading_zeros() as usize;
                spark_bytes(&value.to_be_bytes()[(sign_bits - 1) / 8..], seed)
            })
        }
        // The type is narrow but the column is `Wide`: a join has equated a wider column with the
        // bucket key, and it is hashed as the key would be.
        (ColumnData::Wide(values), DataType::BigInt | DataType::Decimal { .. }) => {
            update(hashes, values.iter(), |&value, seed| spark_long(value as u64, seed));
        }
        (_, DataType::BigInt | DataType::Decimal { .. }) => {
            let values = column.ints();
            simd!(update(hashes, values.iter(), |&value, seed| spark_long(value as u64, seed)));
        }
        _ => {
            let values = column.ints();
            simd!(update(hashes, values.iter(), |&value, seed| spark_int(value as u32, seed)));
        }
    }
    if let Some((nulls, seeds)) = seeds {
        for row in (!nulls.inner()).set_indices() {
            hashes[row] = seeds[row];
        }
    }
}

/// Replaces each hash with `step(value, hash)`.
#[inline(always)]
fn update<T>(hashes: &mut [u32], values: impl Iterator<Item = T>, step: impl Fn(T, u32) -> u32) {
    hashes.iter_mut().zip(values).for_each(|(hash, value)| *hash = step(value, *hash));
}

#[inline(always)]
fn spark_int(value: u32, seed: u32) -> u32 {
    murmur_finish(murmur_block(seed, value), 4)
}

#[inline(always)]
fn spark_long(value: u64, seed: u32) -> u32 {
    murmur_finish(murmur_block(murmur_block(seed, value as u32), (value >> 32) as u32), 8)
}

/// Murmur3, except that each leftover byte is sign-extended and mixed as a block of its own.
fn spark_bytes(bytes: &[u8], seed: u32) -> u32 {
    let (blocks, tail) = bytes.as_chunks();
    let words = blocks
        .iter()
        .map(|&block| u32::from_le_bytes(block))
        .chain(tail.iter().map(|&byte| signed(byte)));
    murmur_finish(words.fold(seed, murmur_block), bytes.len())
}

/// Hive's `bucketing_version`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HiveVersion {
    /// Java's hash codes, which `hash()` gives in every version of Hive.
    V1,
    /// Murmur3, by which Hive 3 and later place rows. For DECIMAL and TIMESTAMP, where Hive hashes
    /// its own internal buffers, the values here spread as well as Hive's but are not the same.
    V2,
}

/// Hive's hash of each row. Its bucket among `n` is `(hash & i32::MAX) % n`.
pub fn hive_hash(
    columns: &[Column],
    types: &[DataType],
    rows: usize,
    version: HiveVersion,
) -> Vec<i32> {
    let mut hashes = vec![0; rows];
    for (column, data_type) in columns.iter().zip(types) {
        update(&mut hashes, hive_column(column, data_type, version).into_iter(), |value, hash| {
            times_31(hash, value)
        });
    }
    hashes.into_iter().map(|hash| hash as i32).collect()
}

/// Hive's hash of each value of one column. That of NULL is 0.
fn hive_column(column: &Column, data_type: &DataType, version: HiveVersion) -> Vec<u32> {
    let column = column.flatten();
    let rows = column.len();
    let mut hashes: Vec<u32> = match (column.data(), data_type) {
        (ColumnData::Bool(values), _) => values.iter().map(u32::from).collect(),
        (ColumnData::Float(values), _) => {
            values.iter().map(|&value| hive_float(value, data_type, version)).collect()
        }
        (ColumnData::Text(values), _) if version == HiveVersion::V2 => {
            values.iter().map(hive_murmur).collect()
        }
        (ColumnData::Text(values), _) => {
            // Hive starts from 0 for a STRING, and from 1 for the other types of text.
            let start = u32::from(*data_type != DataType::String);
            values
                .iter()
                .map(|value| value.iter().fold(start, |hash, &byte| times_31(hash, signed(byte))))
                .collect()
        }
        (ColumnData::List(lists), DataType::Map(key_type, value_type)) => {
            let entries = lists.items.fields();
            let keys = hive_column(&entries[0], key_type, version);
            let values = hive_column(&entries[1], value_type, version);
            let hash_row = |row| {
                lists.range(row).fold(0, |hash: u32, at| hash.wrapping_add(keys[at] ^ values[at]))
            };
            (0..rows).map(hash_row).collect()
        }
        (ColumnData::List(lists), DataType::Array(item_type)) => {
            let items = hive_column(&lists.items, item_type, version);
            (0..rows).map(|row| items[lists.range(row)].iter().copied().fold(0, times_31)).collect()
        }
        (ColumnData::Struct(values), DataType::Struct(fields)) => {
            let types: Vec<_> = fields.iter().map(|field| field.data_type.clone()).collect();
            hive_hash(values, &types, rows, version).into_iter().map(|hash| hash as u32).collect()
        }
        _ => column.wides().iter().map(|&value| hive_integer(value, data_type, version)).collect(),
    };
    if let Some(nulls) = column.nulls() {
        for row in (!nulls.inner()).set_indices() {
            hashes[row] = 0;
        }
    }
    hashes
}

fn hive_float(value: f64, data_type: &DataType, version: HiveVersion) -> u32 {
    // Version 2 converts the bits back to a float as if they were a number.
    match (data_type, version) {
        (DataType::Float, HiveVersion::V1) => float_bits(value),
        (DataType::Float, HiveVersion::V2) => {
            hive_murmur(&(float_bits(value) as i32 as f32).to_be_bytes())
        }
        (_, HiveVersion::V1) => fold_halves(double_bits(value)),
        (_, HiveVersion::V2) => hive_murmur(&(double_bits(value) as i64 as f64).to_be_bytes()),
    }
}

/// Hive's hash of a value of any type whose form is `Int` or `Wide`.
fn hive_integer(value: i128, data_type: &DataType, version: HiveVersion) -> u32 {
    let murmur = version == HiveVersion::V2;
    // Version 2 is Murmur3 of version 1's code, except for the types that return early.
    let code = match data_type {
        DataType::TinyInt => return value as u32,
        DataType::SmallInt if murmur => return hive_murmur(&(value as i16).to_be_bytes()),
        DataType::BigInt if murmur => return hive_murmur(&(value as i64).to_be_bytes()),
        DataType::BigInt => fold_halves(value as u64),
        DataType::Decimal { scale, .. } => hive_decimal(value, u32::from(*scale)),
        DataType::Timestamp | DataType::IntervalDayTime => {
            let seconds = value.div_euclid(NANOS_PER_SECOND) as u64;
            let nanos = value.rem_euclid(NANOS_PER_SECOND) as u64;
            fold_halves(seconds << 30 | nanos)
        }
        _ => value as u32,
    };
    if murmur { hive_murmur(&code.to_be_bytes()) } else { code }
}

/// Java's `BigDecimal.hashCode` of the value without its trailing fraction zeros.
fn hive_decimal(mut value: i128, mut scale: u32) -> u32 {
    while scale > 0 && value % 10 == 0 {
        value /= 10;
        scale -= 1;
    }
    let words = [96, 64, 32, 0].map(|shift| (value.unsigned_abs() >> shift) as u32);
    let magnitude = words.into_iter().fold(0, times_31);
    times_31(if value < 0 { magnitude.wrapping_neg() } else { magnitude }, scale)
}

/// Murmur3, except that the leftover bytes are sign-extended before they are combined.
fn hive_murmur(bytes: &[u8]) -> u32 {
    let (blocks, tail) = bytes.as_chunks();
    let hash = blocks.iter().map(|&block| u32::from_le_bytes(block)).fold(HIVE_SEED, murmur_block);
    let tail =
        tail.iter().enumerate().fold(0, |word, (index, &byte)| word ^ signed(byte) << (8 * index));
    murmur_finish(hash ^ murmur_scramble(tail), bytes.len())
}

/// The step by which Java combines hash codes.
fn times_31(hash: u32, value: u32) -> u32 {
    hash.wrapping_mul(31).wrapping_add(value)
}

/// Java's `Long.hashCode`.
fn fold_halves(value: u64) -> u32 {
    (value >> 32 ^ value) as u32
}

/// A byte as Java widens it, with its sign extended.
fn signed(byte: u8) -> u32 {
    byte as i8 as u32
}

/// Java's `floatToIntBits`, which has one NaN.
fn float_bits(value: f64) -> u32 {
    if value.is_nan() { 0x7fc0_0000 } else { (value as f32).to_bits() }
}

/// Java's `doubleToLongBits`, which has one NaN.
fn double_bits(value: f64) -> u64 {
    if value.is_nan() { 0x7ff8_0000_0000_0000 } else { value.to_bits() }
}

#[inline(always)]
fn murmur_scramble(word: u32) -> u32 {
    word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593)
}

/// Mixes four more bytes into a 32-bit Murmur3 hash.
#[inline(always)]
fn murmur_block(hash: u32, word: u32) -> u32 {
    (hash ^ murmur_scramble(word)).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
}

/// The 32-bit Murmur3 hash of whole words.
pub fn murmur_of_words(words: &[u32], seed: u32) -> u32 {
    murmur_finish(words.iter().fold(seed, |hash, &word| murmur_block(hash, word)), 4 * words.len())
}

/// Murmur3's last step, for an input of `bytes` bytes.
#[inline(always)]
fn murmur_finish(hash: u32, bytes: usize) -> u32 {
    let hash = hash ^ bytes as u32;
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::Scalar;

    fn column(value: impl Into<Scalar>, data_type: &DataType) -> Column {
        Column::from_scalars(data_type, [&value.into()])
    }

    fn spark(value: impl Into<Scalar>, data_type: DataType) -> i32 {
        spark_hash(&[column(value, &data_type)], &[data_type], 1)[0]
    }

    fn hive(value: impl Into<Scalar>, data_type: DataType, version: HiveVersion) -> i32 {
        hive_hash(&[column(value, &data_type)], &[data_type], 1, version)[0]
    }

    #[test]
    fn sparks_hash_depends_on_the_type_and_not_on_the_spelling() {
        assert_eq!(
            (spark(1, DataType::Int), spark(1, DataType::BigInt)),
            (-559_580_957, -1_712_319_331)
        );
        assert_eq!(spark(Scalar::Null, DataType::Int), 42);
        assert_eq!(spark(-0.0, DataType::Double), spark(0, DataType::BigInt));
        assert_eq!(spark("é", DataType::Char(3)), spark("é  ", DataType::String));
        assert_eq!(spark(-1, DataType::Timestamp), spark(-1, DataType::BigInt));
        let wide = DataType::Decimal { precision: 20, scale: 0 };
        assert_eq!(spark(128, wide), spark(Scalar::text([0, 128]), DataType::Binary));
    }

    #[test]
    fn a_bucket_number_is_the_remainder_made_positive() {
        let bucket =
            |count| bucket_numbers(&[column(1, &DataType::Int)], &[DataType::Int], 1, count)[0];
        assert_eq!(
            [1, 7, 8].map(bucket),
            [1, 7, 8].map(|count| (-559_580_957i32).rem_euclid(count) as u32)
        );
    }

    #[test]
    fn hives_hashes() {
        assert_eq!(hive("ab", DataType::String, HiveVersion::V1), 97 * 31 + 98);
        assert_eq!(
            hive(250, DataType::Decimal { precision: 5, scale: 2 }, HiveVersion::V1),
            25 * 31 + 1
        );
        assert_eq!(hive(1, DataType::Int, HiveVersion::V2), 1_321_152_925);
        let strings = ["", "abc", "é"].map(|text| hive(text, DataType::String, HiveVersion::V2));
        assert_eq!(strings, [-965_378_730, -885_266_671, -527_561_221]);
    }
}

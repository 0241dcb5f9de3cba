//! Round trips, filters and damage, for each encoding.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use fastrand::Rng;

use super::kernels::{Kernels, LaneTest};
use super::packed::Packed;
use super::*;
use crate::storage::columnar::Filter;
use crate::types::filter::{BloomFilter, ColumnFilter, KeyBitmap, KeyFilter, KeyMembers};
use crate::types::hash::hash_column;
use crate::types::{Scalar, StructField};

fn seeded() -> Rng {
    let seed = std::env::var("SKEP_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1);
    println!("SKEP_SEED={seed}");
    Rng::with_seed(seed)
}

/// A kind of data, and the encodings that a long enough column of it gets.
struct Shape {
    data_type: DataType,
    encodings: &'static [&'static str],
    value: fn(&mut Rng, usize) -> Scalar,
}

fn words(random: &mut Rng, count: usize) -> Scalar {
    const WORDS: [&str; 8] = ["honey ", "comb ", "queen ", "naïve ", "swarm ", "\0", "drone ", "日本"];
    let word = |random: &mut Rng| match random.u8(..) {
        0 => random.char(..).to_string(),
        _ => WORDS[random.usize(..WORDS.len())].to_string(),
    };
    Scalar::text((0..count).map(|_| word(random)).collect::<String>())
}

fn shapes() -> Vec<Shape> {
    use DataType::*;
    let shape = |data_type, encodings, value| Shape { data_type, encodings, value };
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
        shape(BigInt, &["packed"], |r, row| [i64::MIN, i64::MAX].get(row).copied().unwrap_or(r.i64(..)).into()),
        shape(BigInt, &["sloped"], |_, row| (1000 - 3 * row as i64).into()),
        shape(BigInt, &["sloped"], |r, row| (row as i64 * 5 + r.i64(0..4)).into()),
        shape(BigInt, &["sloped"], |r, row| (i64::MIN + ((row as i64) << 40) + r.i64(0..1 << 30)).into()),
        shape(Date, &["runs"], |_, row| ((row as i64 / 97 * 7919) % 1000).into()),
        shape(BigInt, &["dictionary", "packed"], |r, _| [i64::MIN, -1, 0, 77, i64::MAX][r.usize(..5)].into()),
        shape(Timestamp, &["packed"], |r, _| (r.i64(0..86_400) * 1_000_000_000).into()),
        shape(wide.clone(), &["wide", "packed"], |r, _| Scalar::Int(r.i128(..) / 2)),
        shape(wide, &["dictionary", "packed"], |r, _| Scalar::Int([-1 << 100, -1, 5, 1 << 63][r.usize(..4)])),
        shape(Double, &["decimal", "packed"], |r, _| (r.i64(-99_999..99_999) as f64 / 100.0).into()),
        shape(Float, &["decimal", "packed"], |r, _| f64::from(r.i32(0..99_999) as f32 / 10.0).into()),
        shape(Double, &["bits", "packed"], |r, _| f64::from_bits(r.u64(..)).into()),
        shape(Float, &["bits", "packed"], |r, _| f64::from(r.f32() * 1e20).into()),
        shape(Double, &["dictionary", "packed"], |r, _| {
            [0.0, -0.0, f64::NAN, f64::INFINITY, -1.5][r.usize(..5)].into()
        }),
        shape(String, &["dictionary", "packed"], |r, _| words(r, 2)),
        shape(String, &["fsst"], |r, row| words(r, row % 19)),
        shape(Binary, &["plain"], |r, row| Scalar::text((0..row % 30).map(|_| r.u8(..)).collect::<Vec<_>>())),
        shape(String, &["lz4"], |r, row| Scalar::text(format!("{:x}", r.u128(..)).repeat(row % 50))),
        shape(Array(Int.into()), &["packed"], |r, _| {
            Scalar::List((0..r.usize(..4)).map(|_| r.bool().then(|| r.i64(0..999)).into()).collect())
        }),
        shape(Map(String.into(), Array(Double.into()).into()), &["dictionary", "packed", "null"], |r, _| {
            Scalar::List(
                (0..r.usize(..3)).map(|_| Scalar::Struct([words(r, 1), Scalar::List([].into())].into())).collect(),
            )
        }),
        shape(Struct([field("a", Int), field("b", String)].into()), &["sloped", "plain"], |r, row| {
            Scalar::Struct([(row as i64).into(), Scalar::text([r.u8(32..127), r.u8(32..127)])].into())
        }),
    ]
}

impl Shape {
    fn values(&self, rows: usize, nulls: bool, random: &mut Rng) -> Vec<Scalar> {
        (0..rows)
            .map(|row| if nulls && random.u8(..4) == 0 { Scalar::Null } else { (self.value)(random, row) })
            .collect()
    }

    fn encode(&self, values: &[Scalar]) -> Vec<u8> {
        let mut bytes = Vec::new();
        Encoder::new(&Column::from_scalars(&self.data_type, values), &self.data_type).write(&mut bytes, false).unwrap();
        bytes
    }

    fn open(&self, bytes: Vec<u8>, rows: usize) -> Result<Chunk> {
        Chunk::open(Buffer::from_vec(bytes), rows, &self.data_type, None)
    }
}

/// Every row, a span, and lists from dense to sparse.
fn selections(rows: usize, random: &mut Rng) -> Vec<Vec<u32>> {
    let (rows, start) = (rows as u32, random.u32(..rows as u32));
    let mut selections = vec![(0..rows).collect(), (start..random.u32(start..=rows)).collect()];
    selections.extend([2, 12, 100].map(|one_in| (0..rows).filter(|_| random.u32(..one_in) == 0).collect()));
    selections
}

#[test]
fn each_kind_of_data_gets_its_encoding() {
    let mut random = seeded();
    for (number, shape) in shapes().iter().enumerate() {
        let bytes = shape.encode(&shape.values(2000, false, &mut random));
        assert_eq!(shape.open(bytes, 2000).unwrap().encodings(), shape.encodings, "shape {number}");
    }
}

#[test]
fn any_rows_decode_to_what_was_written() {
    let mut random = seeded();
    for (number, shape) in shapes().iter().enumerate() {
        for (rows, nulls) in [(1, false), (2, true), (17, false), (65, true), (1999, false), (1500, true)] {
            let values = shape.values(rows, nulls, &mut random);
            let chunk = shape.open(shape.encode(&values), rows).unwrap();
            for selection in selections(rows, &mut random) {
                let decoded = chunk.decode(Rows::of(&selection)).unwrap();
                assert_eq!(decoded.len(), selection.len());
                for (place, &row) in selection.iter().enumerate() {
                    let (found, written) = (decoded.scalar(place), &values[row as usize]);
                    assert!(
                        found.is_identical(written),
                        "shape {number}, row {row} of {rows}: {found:?}, not {written:?}"
                    );
                }
            }
        }
    }
}

/// Filters around values that occur and values that may not.
fn filters(shape: &Shape, values: &[Scalar], random: &mut Rng) -> Vec<ColumnFilter> {
    let mut keys: Vec<_> = (0..6).map(|_| values[random.usize(..values.len())].clone()).collect();
    keys.extend(shape.values(2, false, random));
    keys.extend(keys[0].as_int().map(|key| Scalar::Int(key ^ 1)));
    keys.retain(|key| !key.is_null());
    keys.sort();
    keys.dedup();
    let mut filters = vec![ColumnFilter::IsNull, ColumnFilter::NotNull, ColumnFilter::OneOf([].into())];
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
        ColumnFilter::OneOf(keys.clone().into()),
    ]);
    let mut bloom = BloomFilter::for_keys(keys.len());
    hash_column(&Column::from_scalars(&shape.data_type, &keys)).into_iter().for_each(|hash| bloom.insert(hash));
    let mut members = vec![KeyMembers::Bloom(bloom)];
    if let Some(least) = low().as_int().and_then(|key| i64::try_from(key).ok()) {
        let mut bitmap = KeyBitmap::new(least, least.saturating_add(5000));
        (0..=5000).filter(|_| random.bool()).for_each(|offset| bitmap.insert(least.saturating_add(offset)));
        members.push(KeyMembers::Bitmap(bitmap));
    }
    filters
        .extend(members.into_iter().map(|members| ColumnFilter::Keys(Arc::new(KeyFilter { bounds: None, members }))));
    filters
}

fn passes(filter: &ColumnFilter, value: &Scalar, hash: u64) -> bool {
    match filter {
        ColumnFilter::IsNull => value.is_null(),
        _ if value.is_null() => false,
        ColumnFilter::NotNull => true,
        ColumnFilter::Range(lower, upper) => (lower.as_ref(), upper.as_ref()).contains(value),
        ColumnFilter::OneOf(listed) => listed.contains(value),
        ColumnFilter::Keys(keys) => match &keys.members {
            KeyMembers::Bitmap(bitmap) => i64::try_from(value.as_int().unwrap()).is_ok_and(|key| bitmap.contains(key)),
            KeyMembers::Bloom(bloom) => bloom.contains(hash),
            KeyMembers::Unknown => true,
        },
    }
}

fn select(chunk: &Chunk, filter: &ColumnFilter, data_type: &DataType, rows: Rows) -> Result<Vec<u32>> {
    let mut encoded = ChunkFilter::new(Arc::new(Filter::new(filter.clone(), data_type)));
    encoded.prepare(chunk);
    encoded.select(chunk, rows)
}

#[test]
fn filters_on_codes_agree_with_filters_on_values() {
    let mut random = seeded();
    for (number, shape) in shapes().iter().enumerate() {
        for (rows, nulls) in [(3, false), (1300, false), (1300, true)] {
            let values = shape.values(rows, nulls, &mut random);
            let hashes = hash_column(&Column::from_scalars(&shape.data_type, &values));
            let chunk = shape.open(shape.encode(&values), rows).unwrap();
            for filter in filters(shape, &values, &mut random) {
                for mut selection in selections(rows, &mut random) {
                    let found = select(&chunk, &filter, &shape.data_type, Rows::of(&selection)).unwrap();
                    selection.retain(|&row| passes(&filter, &values[row as usize], hashes[row as usize]));
                    assert_eq!(found, selection, "shape {number}, {rows} rows, {filter:?}");
                }
            }
        }
    }
}

#[test]
fn malformed_bytes_give_an_error_or_a_sound_column() {
    let (mut random, mut errors) = (seeded(), 0);
    for shape in shapes() {
        let rows = if shape.encodings == ["lz4"] { 80 } else { 400 };
        let values = shape.values(rows, shape.encodings != ["fsst"] && random.bool(), &mut random);
        let (bytes, filters) = (shape.encode(&values), filters(&shape, &values, &mut random));
        assert!(shape.open(bytes[..bytes.len() - 1].to_vec(), rows).is_err());
        for attempt in 0..150 {
            // The headers come first, or after the bitmap of NULLs.
            let mut damaged = bytes.clone();
            for _ in 0..1 + attempt % 3 {
                damaged[random.usize(..bytes.len().min([12, 70, usize::MAX][attempt / 50]))] = random.u8(..);
            }
            let selection = selections(rows, &mut random).swap_remove(attempt % 4);
            let outcome = shape.open(damaged, rows).and_then(|chunk| {
                select(&chunk, &filters[attempt % filters.len()], &shape.data_type, Rows::of(&selection))?;
                chunk.decode(Rows::of(&selection))
            });
            match outcome {
                Ok(column) => assert_eq!(hash_column(&column).len(), selection.len()),
                Err(error) => errors += usize::from(error.kind() == crate::ErrorKind::Corrupt),
            }
        }
    }
    assert!(errors > 500, "only {errors} were noticed");
}

#[test]
fn every_instruction_set_unpacks_every_width() {
    let mut random = seeded();
    for width in 1..=56 {
        let values: Vec<_> = (0..1700 + width).map(|_| random.u64(..) >> (64 - width)).collect();
        let mut bytes = Vec::new();
        Packed::write(&mut bytes, &values, u64::MAX >> (64 - width));
        for selection in selections(values.len(), &mut random) {
            let expected: Vec<_> = selection.iter().map(|&row| values[row as usize] as u32).collect();
            for kernels in Kernels::available() {
                assert_eq!(kernels.unpack(&bytes[1..], width, Rows::of(&selection)), expected, "{kernels:?}, {width}");
            }
        }
    }
}

#[test]
fn every_instruction_set_selects_the_same_rows() {
    let mut random = seeded();
    for (number, selection) in selections(1000, &mut random).into_iter().enumerate() {
        let mut lanes: Vec<_> =
            selection.iter().map(|_| if random.u8(..9) == 0 { random.u32(..) } else { random.u32(..900) }).collect();
        if number % 2 == 0 {
            lanes.sort();
        }
        let words: Vec<_> = (0..30).map(|_| random.u32(..)).chain([0]).collect();
        let range = LaneTest::Range { least: 100, span: 300 };
        let bitmaps = [(0, &words[20..]), (50u32.wrapping_neg(), &words[..])];
        for test in bitmaps.map(|(offset, words)| LaneTest::Bitmap { offset, words }).into_iter().chain([range]) {
            let passes = |lane: u32| match test {
                LaneTest::Range { .. } => (100..=400).contains(&lane),
                LaneTest::Bitmap { offset, words } => {
                    let bit = lane.wrapping_add(offset);
                    words.get(bit as usize / 32).is_some_and(|word| word >> (bit % 32) & 1 == 1)
                }
            };
            let expected: Vec<_> =
                selection.iter().zip(&lanes).filter(|(_, lane)| passes(**lane)).map(|(&row, _)| row).collect();
            for kernels in Kernels::available() {
                assert_eq!(kernels.select(&lanes, Rows::of(&selection), test), expected, "{kernels:?}, {test:?}");
            }
        }
    }
}

#[test]
fn the_example_in_the_format_is_what_is_written() {
    let shape = Shape { data_type: DataType::Int, encodings: &[], value: |_, _| Scalar::Null };
    let values = [Some(10), Some(30), None, Some(20)].map(Scalar::from);
    assert_eq!(shape.encode(&values), [0x04, 0x0b, 0x00, 0x14, 0x0a, 0x02, 0x00, 0x02, 0x68]);
}

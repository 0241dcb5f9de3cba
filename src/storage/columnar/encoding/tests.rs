//! Round trips, filters and damage, for each encoding.

use fastrand::Rng;

use super::ColumnChunk;
use super::packed::Packed;
use super::samples::*;
use crate::storage::columnar::kernels::{Kernels, LaneTest};
use crate::storage::columnar::rows::SelectedRows;
use crate::types::hash::hash_column;
use crate::types::{Column, DataType, Scalar};

fn seeded() -> Rng {
    let seed = std::env::var("SKEP_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1);
    println!("SKEP_SEED={seed}");
    Rng::with_seed(seed)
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
        for (rows, nulls) in
            [(1, false), (2, true), (17, false), (65, true), (1999, false), (1500, true)]
        {
            let values = shape.values(rows, nulls, &mut random);
            let chunk = shape.open(shape.encode(&values), rows).unwrap();
            chunk.check(rows).unwrap();
            for selection in selections(rows, &mut random) {
                let decoded = chunk.decode(SelectedRows::of(&selection)).unwrap();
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
                    let found =
                        select(&chunk, &filter, &shape.data_type, SelectedRows::of(&selection))
                            .unwrap();
                    selection.retain(|&row| {
                        passes(&filter, &values[row as usize], hashes[row as usize])
                    });
                    assert_eq!(found, selection, "shape {number}, {rows} rows, {filter:?}");
                }
            }
        }
    }
}

#[test]
fn malformed_bytes_give_an_error_or_a_sound_column() {
    let mut random = seeded();
    let mut errors = 0;
    for shape in shapes() {
        let rows = if shape.encodings == ["lz4"] { 80 } else { 400 };
        let values = shape.values(rows, shape.encodings != ["fsst"] && random.bool(), &mut random);
        let bytes = shape.encode(&values);
        let filters = filters(&shape, &values, &mut random);
        assert!(shape.open(bytes[..bytes.len() - 1].to_vec(), rows).is_err());
        for attempt in 0..150 {
            // The headers come first, or after the bitmap of NULLs.
            let mut damaged = bytes.clone();
            for _ in 0..1 + attempt % 3 {
                damaged[random.usize(..bytes.len().min([12, 70, usize::MAX][attempt / 50]))] =
                    random.u8(..);
            }
            let selection = selections(rows, &mut random).swap_remove(attempt % 4);
            let outcome = shape.open(damaged, rows).and_then(|chunk| {
                select(
                    &chunk,
                    &filters[attempt % filters.len()],
                    &shape.data_type,
                    SelectedRows::of(&selection),
                )?;
                chunk.decode(SelectedRows::of(&selection))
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
            let expected: Vec<_> =
                selection.iter().map(|&row| values[row as usize] as u32).collect();
            for kernels in Kernels::available() {
                assert_eq!(
                    kernels.unpack(&bytes[1..], width, SelectedRows::of(&selection)),
                    expected,
                    "{kernels:?}, {width}"
                );
            }
        }
    }
}

#[test]
fn every_instruction_set_selects_the_same_rows() {
    let mut random = seeded();
    for (number, selection) in selections(1000, &mut random).into_iter().enumerate() {
        let mut lanes: Vec<_> = selection
            .iter()
            .map(|_| if random.u8(..9) == 0 { random.u32(..) } else { random.u32(..900) })
            .collect();
        if number % 2 == 0 {
            lanes.sort();
        }
        let words: Vec<_> = (0..30).map(|_| random.u32(..)).chain([0]).collect();
        let range = LaneTest::Range { least: 100, span: 300 };
        let bitmaps = [(0, &words[25..]), (0, &words[20..]), (50u32.wrapping_neg(), &words[..])];
        for test in bitmaps
            .map(|(offset, words)| LaneTest::Bitmap { offset, words })
            .into_iter()
            .chain([range])
        {
            let passes = |lane: u32| match test {
                LaneTest::Range { .. } => (100..=400).contains(&lane),
                LaneTest::Bitmap { offset, words } => {
                    let bit = lane.wrapping_add(offset);
                    words.get(bit as usize / 32).is_some_and(|word| word >> (bit % 32) & 1 == 1)
                }
            };
            let expected: Vec<_> = selection
                .iter()
                .zip(&lanes)
                .filter(|(_, lane)| passes(**lane))
                .map(|(&row, _)| row)
                .collect();
            for kernels in Kernels::available() {
                assert_eq!(
                    kernels.select(&lanes, SelectedRows::of(&selection), test),
                    expected,
                    "{kernels:?}, {test:?}"
                );
            }
        }
    }
}

#[test]
fn the_example_in_the_format_is_what_is_written() {
    let shape =
        SampleColumn { data_type: DataType::Int, encodings: &[], value: |_, _| Scalar::Null };
    let values = [Some(10), Some(30), None, Some(20)].map(Scalar::from);
    assert_eq!(shape.encode(&values), [0x04, 0x0b, 0x00, 0x14, 0x0a, 0x02, 0x00, 0x02, 0x68]);
}

#[test]
fn a_check_finds_codes_that_a_filter_would_misjudge() {
    let check =
        |bytes: &[u8]| ColumnChunk::open(bytes.into(), 4, &DataType::Int, None).unwrap().check(4);
    assert!(check(&[0x00, 0x14, 0x0a, 0x02, 0x00, 0x02, 0x68]).is_ok());
    assert!(check(&[0x00, 0x14, 0x0a, 0x01, 0x00, 0x02, 0x68]).is_err());
    let wrapping_step =
        [[0x00, 0x14].as_slice(), &[0x80; 9], &[0x01, 0x02, 0x00, 0x02, 0x68]].concat();
    assert!(check(&wrapping_step).is_err());
}

#[test]
fn a_check_finds_a_string_that_ends_within_an_escape() {
    // FSST with no symbols, and one string of two codes.
    let header = [0x00u8, 0x01, 0x00, 0x00, 0x02, 0x01, 0x00, 0x01, 0x02, 0x02];
    for (codes, is_sound) in [([255, 255], true), ([255, 7], true), ([7, 255], false)] {
        let chunk =
            ColumnChunk::open([&header[..], &codes].concat().into(), 1, &DataType::Binary, None)
                .unwrap();
        assert_eq!(chunk.check(1).is_ok(), is_sound, "{codes:?}");
    }
}

#[test]
fn a_search_finds_the_rows_that_a_scan_finds() {
    let mut random = seeded();
    let mut searched = std::collections::BTreeSet::new();
    for _ in 0..400 {
        let descending = random.bool();
        let spread = i64::MAX >> random.u32(..63);
        let mut values: Vec<_> =
            (0..random.usize(1..3000)).map(|_| random.i64(-spread..=spread)).collect();
        let mut keys: Vec<_> = (0..20).map(|_| values[random.usize(..values.len())]).collect();
        keys.extend([i64::MIN, i64::MAX, random.i64(-spread..=spread)]);
        for sorted in [&mut values, &mut keys] {
            sorted.sort_by(|a, b| if descending { b.cmp(a) } else { a.cmp(b) });
        }
        keys.dedup();
        let mut bytes = vec![super::chunk::tag::FLAT];
        super::integers::Integers::write(&mut bytes, &values);
        let chunk = ColumnChunk::open(bytes.into(), values.len(), &DataType::BigInt, None).unwrap();
        let start = random.u32(..values.len() as u32);
        let rows = start..random.u32(start..=values.len() as u32);
        let Some(found) = chunk.equal_ranges(rows.clone(), &keys, descending) else { continue };
        searched.extend(chunk.encodings());
        for (key, found) in keys.iter().zip(found) {
            let expected = rows.clone().filter(|&row| values[row as usize] == *key);
            assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{key}");
        }
    }
    assert!(searched.contains("packed") && searched.contains("sloped"), "{searched:?}");
}

//! The fuzz target for column chunks. An input is a byte that chooses the type, two for the rows,
//! and the chunk.
//!
//! Any bytes must be safe to decode and to filter. A chunk that passes its check must give the same
//! values however it is read, and so must the chunk that the encoder makes of those values.

use fastrand::Rng;

use super::chunk::{ChunkValues, ColumnChunk};
use super::samples::{SampleColumn, filters, passes, select, selections, shapes};
use crate::storage::columnar::rows::SelectedRows;
use crate::types::hash::hash_column;
use crate::types::{Column, Scalar};

/// A few bytes can stand for millions of equal items, which take long to compare and show nothing
/// more.
const MAX_ROWS: usize = 2048;

/// Panics if the input shows a fault. Says whether the chunk passed its check.
pub fn run(input: &[u8]) -> bool {
    let [kind, low, high, bytes @ ..] = input else { return false };
    let shapes = shapes();
    let mut random = Rng::with_seed(input.len() as u64);
    let shape = &shapes[usize::from(*kind) % shapes.len()];
    let rows = usize::from(u16::from_le_bytes([*low, *high])) % MAX_ROWS + 1;
    let Some(chunk) = shape.open(bytes.to_vec(), rows).ok().filter(is_small) else { return false };
    let Ok((column, ())) = chunk
        .decode(SelectedRows::span(0, rows))
        .and_then(|column| Ok((column, chunk.check(rows)?)))
    else {
        // The chunk is malformed. Reading it may give anything, but must not panic.
        let filters = filters(shape, &shape.values(4, false, &mut random), &mut random);
        for selection in selections(rows, &mut random) {
            _ = chunk.decode(SelectedRows::of(&selection)).map(|column| hash_column(&column));
            _ = select(
                &chunk,
                random.choice(&filters).unwrap(),
                &shape.data_type,
                SelectedRows::of(&selection),
            );
        }
        return false;
    };
    let values: Vec<_> = (0..rows).map(|row| column.scalar(row)).collect();
    let encoded = shape.open(shape.encode(&values), rows).unwrap();
    encoded.check(rows).unwrap();
    assert_holds(&chunk, shape, &values, &mut random);
    assert_holds(&encoded, shape, &values, &mut random);
    true
}

fn is_small(chunk: &ColumnChunk) -> bool {
    match &chunk.values {
        ChunkValues::List { count, items, .. } => *count <= 8 * MAX_ROWS && is_small(items),
        ChunkValues::Struct(fields) => fields.iter().all(is_small),
        _ => true,
    }
}

fn assert_holds(chunk: &ColumnChunk, shape: &SampleColumn, values: &[Scalar], random: &mut Rng) {
    let hashes = hash_column(&Column::from_scalars(&shape.data_type, values));
    let filters = filters(shape, values, random);
    for selection in selections(values.len(), random) {
        let decoded = chunk.decode(SelectedRows::of(&selection)).unwrap();
        assert_eq!(decoded.len(), selection.len());
        assert!(
            selection
                .iter()
                .enumerate()
                .all(|(place, &row)| decoded.scalar(place).is_identical(&values[row as usize]))
        );
        let filter = random.choice(&filters).unwrap();
        let passing = selection
            .iter()
            .copied()
            .filter(|&row| passes(filter, &values[row as usize], hashes[row as usize]));
        let found = select(chunk, filter, &shape.data_type, SelectedRows::of(&selection)).unwrap();
        assert_eq!(found, passing.collect::<Vec<_>>(), "{filter:?}");
    }
}

/// Chunks in every encoding, with and without NULLs.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    let mut random = Rng::with_seed(1);
    for (kind, shape) in (0..).zip(shapes()) {
        for (rows, nulls) in [(3u16, true), (40, false), (300, false), (300, true)] {
            let chunk = shape.encode(&shape.values(rows.into(), nulls, &mut random));
            seeds.push([&[kind][..], &(rows - 1).to_le_bytes(), &chunk].concat());
        }
    }
    seeds
}

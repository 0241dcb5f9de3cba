//! Merges two sorted runs of integer keys, which is the inner loop of most merge joins.
//!
//! A step of a merge cannot begin until the step before has ended. So the probe keys are divided
//! into stretches, and the processor is given one step of each in turn, which it can overlap.

use arrow_buffer::BooleanBuffer;

use super::pairs::RowPairs;
use crate::types::simd::simd;
use crate::types::{SortOrder, set_positions};

/// One side of a merge is sparse if the other has this many times its rows.
const SPARSE_RATIO: usize = 16;

const STRETCHES: usize = 4;
/// The build keys that one step looks at.
const WINDOW: usize = 8;

/// Pairs each probe row with the first build row that has its key, from `build[*position]` on. It
/// leaves `position` at the first build row that a later probe key could match.
pub fn merge_ints(
    probe: &[i64],
    build: &[i64],
    order: SortOrder,
    position: &mut usize,
) -> RowPairs {
    if order.descending {
        merge_by(probe, build, position, |a, b| a > b)
    } else {
        merge_by(probe, build, position, |a, b| a < b)
    }
}

#[inline(always)]
fn merge_by(
    probe: &[i64],
    build: &[i64],
    position: &mut usize,
    is_before: impl Fn(i64, i64) -> bool + Copy,
) -> RowPairs {
    let start = *position;
    let (Some(&last_probe), Some(&last_build)) = (probe.last(), build[start..].last()) else {
        return RowPairs::default();
    };
    let search = |keys: &[i64], key: i64| keys.partition_point(|&other| is_before(other, key));
    *position += search(&build[start..], last_probe);

    // Leave out the keys of each side that are past the end of the other.
    let probe = &probe[..probe.partition_point(|&key| !is_before(last_build, key))];
    let build = &build[start..build.len().min(*position + 1)];

    // For each probe row, the first build row that is not before it.
    let mut places = vec![0; probe.len()];
    if build.len() > SPARSE_RATIO * probe.len() {
        for (place, &key) in places.iter_mut().zip(probe) {
            *place = search(build, key) as u32;
        }
    } else if probe.len() > SPARSE_RATIO * build.len() {
        let mut row = 0;
        for (place, &key) in build.iter().enumerate() {
            let end = row + probe[row..].partition_point(|&other| !is_before(key, other));
            places[row..end].fill(place as u32);
            row = end;
        }
    } else if !probe.is_empty() {
        walk(probe, build, &mut places, is_before);
    }

    let is_equal = |row: usize| build[places[row] as usize] == probe[row];
    let matched = set_positions(&BooleanBuffer::collect_bool(probe.len(), is_equal));
    let build_rows = matched.iter().map(|&row| start as u32 + places[row as usize]).collect();
    RowPairs { probe: matched, build: build_rows }
}

/// Fills `places`, comparing each probe key with several build keys at once.
#[inline(always)]
fn walk(probe: &[i64], build: &[i64], places: &mut [u32], is_before: impl Fn(i64, i64) -> bool) {
    let search = |from: usize, key: i64| {
        from + build[from..].partition_point(|&other| is_before(other, key))
    };
    let length = probe.len() / STRETCHES;
    let mut build_rows: [usize; STRETCHES] =
        std::array::from_fn(|stretch| search(0, probe[stretch * length]));
    simd!(for offset in 0..length {
        for (stretch, build_row) in build_rows.iter_mut().enumerate() {
            let row = stretch * length + offset;
            let key = probe[row];
            let passed = build[*build_row..]
                .first_chunk::<WINDOW>()
                .map(|window| window.iter().map(|&other| usize::from(is_before(other, key))).sum());
            *build_row = match passed {
                Some(passed @ ..WINDOW) => *build_row + passed,
                _ => search(*build_row, key),
            };
            places[row] = *build_row as u32;
        }
    });
    for row in STRETCHES * length..probe.len() {
        places[row] = search(0, probe[row]) as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_search_of_every_row_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let order = SortOrder::stored(random.bool());
            let values = 1 << random.u32(1..10);
            let [probe, build] = [0, 1].map(|_| {
                let rows = 1 << random.u32(0..9);
                let mut keys: Vec<_> = (0..rows).map(|_| random.i64(-values..values)).collect();
                keys.sort_by_key(|&key| if order.descending { -key } else { key });
                keys
            });
            let mut position = 0;
            for batch in probe.chunks(random.usize(1..300)) {
                let pairs = merge_ints(batch, &build, order, &mut position);
                let first_match = |(row, key): (u32, &i64)| {
                    Some((row, build.iter().position(|other| other == key)? as u32))
                };
                let expected: (Vec<_>, Vec<_>) = (0..).zip(batch).filter_map(first_match).unzip();
                assert_eq!((pairs.probe, pairs.build), expected);
            }
        }
    }
}

//! The range of some integers.

use arrow_buffer::NullBuffer;

use super::simd::simd;

/// The least and greatest of the values that are not NULL.
pub fn int_bounds(values: &[i64], nulls: Option<&NullBuffer>) -> Option<(i64, i64)> {
    // The range starts upside down, and stays so only if there are no values.
    let empty = (i64::MAX, i64::MIN);
    let widen = |(least, greatest): (i64, i64), value: i64| (least.min(value), greatest.max(value));
    let (least, greatest) = match nulls {
        None => simd!(values.iter().copied().fold(empty, widen)),
        Some(nulls) => nulls.valid_indices().map(|row| values[row]).fold(empty, widen),
    };
    (least <= greatest).then_some((least, greatest))
}

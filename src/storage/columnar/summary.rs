//! The row count, NULL count and bounds of a chunk or a run, and what follows from several of them.

use crate::types::Scalar;

/// What is known of some values without reading them.
#[derive(Clone, Copy, Debug)]
pub struct Summary<'a> {
    pub rows: u64,
    pub nulls: u64,
    /// No value is below the first or above the second. `None` is unknown.
    pub bounds: Option<(&'a Scalar, &'a Scalar)>,
}

/// Bounds that hold for all the values, if each part that has a value has bounds.
pub fn bounds_of_all<'a>(parts: impl Iterator<Item = Summary<'a>>) -> Option<(Scalar, Scalar)> {
    let mut parts = parts.filter(|part| part.nulls < part.rows);
    let (mut least, mut greatest) = parts.next()?.bounds?;
    for part in parts {
        let (part_least, part_greatest) = part.bounds?;
        least = least.min(part_least);
        greatest = greatest.max(part_greatest);
    }
    Some((least.clone(), greatest.clone()))
}

/// Whether no value can be in two of the parts.
pub fn are_disjoint<'a>(parts: impl Iterator<Item = Summary<'a>>) -> bool {
    let mut bounds: Vec<_> =
        parts.filter(|part| part.nulls < part.rows).map(|part| part.bounds).collect();
    bounds.sort();
    // Each part must end before the next starts. One without bounds may overlap any other.
    bounds.is_sorted_by(|earlier, later| match (earlier, later) {
        (Some((_, end)), Some((start, _))) => end < start,
        _ => false,
    })
}

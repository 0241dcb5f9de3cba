//! The row count, NULL count and bounds of a chunk or a run, and what follows from several of them.

use crate::types::Scalar;

/// What is known of some values without reading them.
#[derive(Clone, Copy, Debug)]
pub struct Summary<'a> {
    pub rows: u64,
    pub nulls: u64,
    pub bounds: Option<(&'a Scalar, &'a Scalar)>,
}

/// Bounds that hold for all the values, if each part that has a value has bounds.
pub fn bounds_of_all<'a>(parts: impl Iterator<Item = Summary<'a>>) -> Option<(Scalar, Scalar)> {
    let bounds = parts.filter(|part| part.nulls < part.rows).map(|part| part.bounds);
    let (least, greatest) =
        bounds.reduce(|a, b| a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))))??;
    Some((least.clone(), greatest.clone()))
}

/// Whether no value can be in two of the parts.
pub fn are_disjoint<'a>(parts: impl Iterator<Item = Summary<'a>>) -> bool {
    let mut bounds: Vec<_> =
        parts.filter(|part| part.nulls < part.rows).map(|part| part.bounds).collect();
    bounds.sort();
    bounds.is_sorted_by(|a, b| a.zip(*b).is_some_and(|(a, b)| a.1 < b.0))
}

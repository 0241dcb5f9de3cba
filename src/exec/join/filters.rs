//! Filters made from a join's built keys, which let the scans under its streamed input drop rows early.

use std::sync::Arc;

use super::built::Built;
use super::shape::Shape;
use crate::error::Result;
use crate::exec::pipeline::JoinFilters;
use crate::plan::{JoinKey, PhysicalJoin};
use crate::types::filter::{BloomFilter, ColumnFilter, KeyBitmap, KeyFilter, KeyMembers};
use crate::types::hash::hash_column;
use crate::types::{BATCH_ROWS, Column, Data, Scalar, int_bounds};

/// A filter for each key, if a streamed row without a match is of no use.
pub fn from_built(shape: &Shape, join: &PhysicalJoin, built: &Built) -> Result<JoinFilters> {
    let mut filters = Vec::new();
    for (key, values) in join.keys.iter().zip(built.keys(shape)) {
        shape.context.check_cancel()?;
        let drops_no_match = !shape.keeps_unmatched_streamed() && !(key.null_safe && values.nulls().is_some());
        if drops_no_match && let Some(filter) = key_filter(key, &values, built.chains.is_none() && join.keys.len() == 1)
        {
            filters.push((key.streamed.id, ColumnFilter::Keys(Arc::new(filter))));
        }
    }
    Ok(filters)
}

fn key_filter(key: &JoinKey, values: &Column, distinct: bool) -> Option<KeyFilter> {
    let rows = values.len() - values.null_count();
    let selective = (rows as f64) < 0.7 * key.streamed_distinct;
    let Data::Int(ints) = values.data() else {
        return (selective && !key.built.data_type.is_nested())
            .then(|| KeyFilter { bounds: None, members: bloom(values) });
    };
    let (least, greatest) = int_bounds(ints, values.nulls())?;
    let span = greatest.abs_diff(least);
    let members = if distinct && (span < rows as u64 || !selective) {
        KeyMembers::Unknown
    } else if span <= (256 * rows as u64).max(1 << 23) {
        let mut bitmap = KeyBitmap::new(least, greatest);
        (0..ints.len()).filter(|&row| !values.is_null(row)).for_each(|row| bitmap.insert(ints[row]));
        KeyMembers::Bitmap(bitmap)
    } else if selective {
        bloom(values)
    } else {
        KeyMembers::Unknown
    };
    Some(KeyFilter { bounds: Some((Scalar::from(least), Scalar::from(greatest))), members })
}

fn bloom(values: &Column) -> KeyMembers {
    let mut filter = BloomFilter::for_keys(values.len());
    for start in (0..values.len()).step_by(BATCH_ROWS) {
        let hashes = hash_column(&values.slice(start, BATCH_ROWS.min(values.len() - start)));
        hashes.into_iter().for_each(|hash| filter.insert(hash));
    }
    KeyMembers::Bloom(filter)
}

/// The filters from above, each also applied to the key that its column must equal.
///
/// That is safe for every join type: a row dropped this way could only have paired with rows, or
/// been padded into a row, that the filter rejects.
pub fn across_keys(filters: &JoinFilters, join: &PhysicalJoin) -> JoinFilters {
    let mut all = filters.clone();
    for (column, filter) in filters {
        for key in &join.keys {
            let partners = [(key.streamed.id, key.built.id), (key.built.id, key.streamed.id)];
            all.extend(partners.iter().filter(|(own, _)| own == column).map(|(_, other)| (*other, filter.clone())));
        }
    }
    all
}

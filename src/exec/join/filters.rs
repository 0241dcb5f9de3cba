//! Filters made from a join's build keys, which let the scans under its probe side drop rows early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::dense::DenseKeys;
use super::index::JoinTable;
use super::spec::JoinSpec;
use crate::base::error::Result;
use crate::exec::Context;
use crate::exec::adapters::with_opened_parts;
use crate::exec::parallel::map_in_parallel;
use crate::exec::source::{Cursor, JoinFilters, SourceRef};
use crate::exec::store::Held;
use crate::plan::{JoinKey, PhysicalJoin, PhysicalOperator, PhysicalPlan};
use crate::types::filter::{BloomFilter, ColumnFilter, KeyFilter, KeyMembers};
use crate::types::hash::hash_column;
use crate::types::{BATCH_ROWS, Column, Data, Scalar};

/// A build side is worth reading ahead if it has at most this share of the probe side's rows.
const READ_AHEAD_SHARE: f64 = 0.125;

/// A probe side with fewer rows than this is not worth reading ahead for.
const MIN_PROBE_ROWS: f64 = 50_000.0;

/// A filter for each key, if a probe row without a match is of no use. `table` has these keys, if
/// they have been put into one.
pub fn from_keys(
    spec: &JoinSpec,
    join: &PhysicalJoin,
    keys: &[Column],
    table: Option<&JoinTable>,
) -> Result<JoinFilters> {
    let mut filters = Vec::new();
    for (key, values) in
        join.keys.iter().zip(keys).filter(|_| !spec.preserves_unmatched_probe_rows())
    {
        spec.context.check_cancel()?;
        let matches_null = key.null_safe && values.nulls().is_some();
        if !matches_null
            && let Some(filter) = key_filter(spec, key, values, table.filter(|_| keys.len() == 1))?
        {
            filters.push((key.probe.id, ColumnFilter::Keys(Arc::new(filter))));
        }
    }
    Ok(filters)
}

/// For a join that goes part by part: reads the build side ahead, and if that turns out to be small, makes
/// filters of its keys. The source returned still has every row.
pub fn read_ahead(
    spec: &JoinSpec,
    join: &PhysicalJoin,
    inputs: &[PhysicalPlan],
    build: SourceRef,
) -> Result<(SourceRef, JoinFilters)> {
    let (context, parts, probe_rows) = (&spec.context, build.parts(), inputs[0].estimated_rows);
    if spec.preserves_unmatched_probe_rows() || probe_rows < MIN_PROBE_ROWS {
        return Ok((build, Vec::new()));
    }
    // A shuffle's parts can be read twice, so only their keys need be held.
    let reads_twice = matches!(inputs[1].operator, PhysicalOperator::Shuffle(_));
    let held_columns: Vec<_> =
        if reads_twice { spec.build.keys.clone() } else { (0..spec.build.types.len()).collect() };
    let (max_rows, max_bytes) =
        ((probe_rows * READ_AHEAD_SHARE) as usize / parts, context.memory_per_thread() / parts);
    let too_large = AtomicBool::new(false);
    let read = map_in_parallel(context, (0..parts).collect(), |part| {
        if too_large.load(Relaxed) {
            return Ok(None);
        }
        let (mut held, mut rest) = (Held::new(context), build.open(part)?);
        for batch in rest.by_ref() {
            context.check_cancel()?;
            held.push(batch?.project(&held_columns));
            if held.rows > max_rows
                || held.bytes > max_bytes
                || !context.may_hold(&mut held.reservation, held.bytes)
            {
                too_large.store(true, Relaxed);
                return Ok(Some((part, held, Some(rest))));
            }
        }
        Ok(Some((part, held, None)))
    })?;
    let mut filters = Vec::new();
    if !too_large.into_inner() {
        let batches = read.iter().flatten().flat_map(|(_, held, _)| &held.batches);
        let column = |(index, &key): (usize, &usize)| {
            let position = if reads_twice { index } else { key };
            Column::splice(
                &spec.build.types[key],
                batches.clone().map(move |batch| &batch.columns[position]),
            )
        };
        filters = from_keys(
            spec,
            join,
            &spec.build.keys.iter().enumerate().map(column).collect::<Vec<_>>(),
            None,
        )?;
    }
    if reads_twice {
        // The join will read these rows again, and EXPLAIN ANALYZE should count them once.
        context.measurements.inputs[1].rows.store(0, Relaxed);
        return Ok((build, filters));
    }
    let opened = read.into_iter().flatten();
    let opened = opened.map(|(part, held, rest)| {
        (part, Box::new(held.into_cursor().chain(rest.into_iter().flatten())) as Cursor)
    });
    Ok((with_opened_parts(build, opened.collect()), filters))
}

fn key_filter(
    spec: &JoinSpec,
    key: &JoinKey,
    values: &Column,
    table: Option<&JoinTable>,
) -> Result<Option<KeyFilter>> {
    let rows = values.len() - values.null_count();
    let selective = (rows as f64) < 0.7 * key.probe_distinct;
    let Data::Int(ints) = values.data() else {
        let pays = selective && !key.build.data_type.is_nested();
        return pays
            .then(|| Ok(KeyFilter { bounds: None, members: bloom(values, &spec.context)? }))
            .transpose();
    };
    if rows == 0 {
        return Ok(None);
    }
    let keys = DenseKeys::new(ints, values.nulls(), true, &spec.context)?;
    let (span, distinct) = (keys.span(), table.is_some_and(|table| table.build.chains.is_none()));
    // A bitmap is exact and needs no hashing, so it is worth a few bits for each key that it will be asked about.
    let worthwhile_bits = (256 * rows as u64).max((8.0 * key.probe_distinct) as u64).max(1 << 23);
    let members = if distinct && (span < rows as u64 || !selective) {
        KeyMembers::Unknown
    } else if let Some(bitmap) = table.and_then(JoinTable::bitmap) {
        KeyMembers::Bitmap(bitmap.clone())
    } else if span <= worthwhile_bits.min(2 * spec.context.memory_per_thread() as u64) {
        KeyMembers::Bitmap(keys.bitmap()?.into())
    } else if selective {
        bloom(values, &spec.context)?
    } else {
        KeyMembers::Unknown
    };
    Ok(Some(KeyFilter {
        bounds: Some((Scalar::from(keys.least), Scalar::from(keys.greatest))),
        members,
    }))
}

/// Each of a few threads fills a filter from its share of the keys.
fn bloom(values: &Column, context: &Context) -> Result<KeyMembers> {
    const MAX_FILTERS: usize = 8;
    const ROWS_PER_FILTER: usize = 1 << 15;
    let (rows, threads) = (values.len(), context.threads().min(MAX_FILTERS));
    let filters = (rows / ROWS_PER_FILTER).clamp(1, threads);
    let mut filled = map_in_parallel(context, (0..filters).collect(), |share| {
        let mut filter = BloomFilter::for_keys(rows);
        for start in (share * BATCH_ROWS..rows).step_by(filters * BATCH_ROWS) {
            let hashes = hash_column(&values.slice(start, BATCH_ROWS.min(rows - start)));
            hashes.into_iter().for_each(|hash| filter.insert(hash));
        }
        Ok(filter)
    })?;
    let mut all = filled.swap_remove(0);
    filled.iter().for_each(|other| all.insert_all(other));
    Ok(KeyMembers::Bloom(all))
}

/// The filters from above, each also applied to the key that its column must equal.
///
/// That is safe for every join type: a row dropped this way could only have paired with rows, or
/// been padded into a row, that the filter rejects.
pub fn across_keys(filters: &JoinFilters, join: &PhysicalJoin) -> JoinFilters {
    let mut all = filters.clone();
    for (column, filter) in filters {
        for key in &join.keys {
            let partners = [(key.probe.id, key.build.id), (key.build.id, key.probe.id)];
            all.extend(
                partners
                    .iter()
                    .filter(|(own, _)| own == column)
                    .map(|(_, other)| (*other, filter.clone())),
            );
        }
    }
    all
}

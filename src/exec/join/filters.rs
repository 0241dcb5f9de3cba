//! Runtime filters: made from a join's build keys, they let the scans under its probe side drop
//! rows that cannot match.
//!
//! A filter has the keys' bounds if they are integers, and a bitmap or a Bloom filter of them if
//! that is worth its cost. It may let through rows that have no match, since the join tests them
//! again, but it never drops one that has.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::build_table::TableScope;
use super::dense::DenseKeys;
use super::spec::JoinSpec;
use super::table::JoinTable;
use crate::base::error::Result;
use crate::exec::OperatorContext;
use crate::exec::adapters::with_opened_parts;
use crate::exec::parallel::map_in_parallel;
use crate::exec::source::{Cursor, JoinFilters, Source, SourceRef};
use crate::exec::store::BatchBuffer;
use crate::plan::{JoinKey, PhysicalJoin, PhysicalOperator, PhysicalPlan};
use crate::types::filter::{BloomFilter, ColumnFilter, KeyFilter, KeyMembers};
use crate::types::hash::hash_column;
use crate::types::{BATCH_ROWS, Column, ColumnData, Scalar};

/// A build side is worth reading ahead if it has at most this share of the probe side's rows.
const READ_AHEAD_SHARE: f64 = 0.125;

/// A probe side with fewer rows than this is not worth reading ahead for.
const MIN_PROBE_ROWS: f64 = 50_000.0;

/// With fewer build rows than this share of the probe side's distinct keys, a filter is expected to
/// drop enough rows to pay for hashing.
const SELECTIVE_SHARE: f64 = 0.7;

/// A filter for each key that is worth one. `keys` are all the build side's, and `table` is the
/// table of them, if one has been built.
pub fn from_keys(
    spec: &JoinSpec,
    join: &PhysicalJoin,
    keys: &[Column],
    table: Option<&JoinTable>,
) -> Result<JoinFilters> {
    let mut filters = Vec::new();
    if spec.probe.outputs_unmatched() {
        return Ok(filters);
    }
    // A table's index and chains describe one key column only if that is the whole key.
    let table = table.filter(|_| keys.len() == 1);
    for (key, values) in join.keys.iter().zip(keys) {
        spec.context.check_cancel()?;
        // A filter would drop the probe side's NULLs.
        let matches_null = key.null_safe && values.nulls().is_some();
        if !matches_null && let Some(filter) = key_filter(spec, key, values, table)? {
            filters.push((key.probe.id, ColumnFilter::Keys(Arc::new(filter))));
        }
    }
    Ok(filters)
}

/// What has been read ahead of one part of the build side.
struct PartPrefix {
    part: usize,
    buffer: BatchBuffer,
    /// The rows that are still unread, unless the part has ended.
    rest: Option<Cursor>,
}

/// For a join that goes part by part: reads the build side ahead, and if that turns out to be
/// small, makes filters of its keys. The source that is returned still has every build row.
pub fn read_ahead(
    spec: &JoinSpec,
    join: &PhysicalJoin,
    inputs: &[PhysicalPlan],
    build: SourceRef,
) -> Result<(SourceRef, JoinFilters)> {
    let probe_rows = inputs[0].estimated_rows;
    if spec.probe.outputs_unmatched() || probe_rows < MIN_PROBE_ROWS {
        return Ok((build, Vec::new()));
    }
    // A shuffle's parts can be read twice, so only their keys need be buffered.
    let can_reread = matches!(inputs[1].operator, PhysicalOperator::Shuffle(_));
    let buffered_columns: Vec<_> =
        if can_reread { spec.build.keys.clone() } else { (0..spec.build.types.len()).collect() };
    let max_rows = (probe_rows * READ_AHEAD_SHARE) as usize;
    let prefixes = read_prefixes(&*build, &buffered_columns, max_rows, &spec.context)?;

    // A filter that lacked some of the keys would drop rows that match.
    let has_all_keys = prefixes.iter().all(|prefix| prefix.rest.is_none());
    let mut filters = Vec::new();
    if has_all_keys {
        let batches = prefixes.iter().flat_map(|prefix| &prefix.buffer.batches);
        let mut keys = Vec::new();
        for (index, &key) in spec.build.keys.iter().enumerate() {
            let position = if can_reread { index } else { key };
            let pieces = batches.clone().map(move |batch| &batch.columns[position]);
            keys.push(Column::splice(&spec.build.types[key], pieces));
        }
        filters = from_keys(spec, join, &keys, None)?;
    }

    if can_reread {
        // The join will read these rows again, and EXPLAIN ANALYZE should count them once.
        spec.context.measurements.inputs[1].rows.store(0, Relaxed);
        return Ok((build, filters));
    }
    // A part cannot be opened again, so its buffered rows are put back in front of the rest.
    let mut opened = Vec::new();
    for PartPrefix { part, buffer, rest } in prefixes {
        let whole: Cursor = Box::new(buffer.into_cursor().chain(rest.into_iter().flatten()));
        opened.push((part, whole));
    }
    Ok((with_opened_parts(build, opened), filters))
}

/// Buffers some columns of each part, on all threads. A part that exceeds its share of `max_rows`
/// or of memory is left unfinished, and then no more parts are begun.
fn read_prefixes(
    build: &dyn Source,
    columns: &[usize],
    max_rows: usize,
    context: &OperatorContext,
) -> Result<Vec<PartPrefix>> {
    let parts = build.parts();
    let max_part_rows = max_rows / parts;
    let max_part_bytes = context.memory_per_thread() / parts;
    let too_large = AtomicBool::new(false);
    let prefixes = map_in_parallel(context, (0..parts).collect(), |part| {
        if too_large.load(Relaxed) {
            return Ok(None);
        }
        let mut buffer = BatchBuffer::new(context);
        let mut rest = build.open(part)?;
        for batch in rest.by_ref() {
            context.check_cancel()?;
            buffer.push(batch?.project(columns));
            if buffer.rows > max_part_rows
                || buffer.bytes > max_part_bytes
                || !context.may_hold(&mut buffer.reservation, buffer.bytes)
            {
                too_large.store(true, Relaxed);
                return Ok(Some(PartPrefix { part, buffer, rest: Some(rest) }));
            }
        }
        Ok(Some(PartPrefix { part, buffer, rest: None }))
    })?;
    Ok(prefixes.into_iter().flatten().collect())
}

/// The filter for one key column, unless none would pay.
fn key_filter(
    spec: &JoinSpec,
    key: &JoinKey,
    values: &Column,
    table: Option<&JoinTable>,
) -> Result<Option<KeyFilter>> {
    let rows = values.len() - values.null_count();
    let is_selective = (rows as f64) < SELECTIVE_SHARE * key.probe_distinct;
    let ColumnData::Int(ints) = values.data() else {
        if !is_selective || key.build.data_type.is_nested() {
            return Ok(None);
        }
        return Ok(Some(KeyFilter { bounds: None, members: bloom_filter(values, &spec.context)? }));
    };
    if rows == 0 {
        return Ok(None);
    }

    let keys = DenseKeys::new(ints, values.nulls(), TableScope::Shared, &spec.context)?;
    let span = keys.span();
    let is_unique = table.is_some_and(|table| table.build.chains.is_none());
    // A bitmap is exact and needs no hashing, so it is worth a few bits for each key that it will
    // be asked about.
    let worthwhile_bits = (256 * rows as u64).max((8.0 * key.probe_distinct) as u64).max(1 << 23);
    let max_bitmap_bits = worthwhile_bits.min(2 * spec.context.memory_per_thread() as u64);
    let members = if is_unique && (span < rows as u64 || !is_selective) {
        // The keys fill their range, or are most of the probe side's: the bounds are enough.
        KeyMembers::Unknown
    } else if let Some(bitmap) = table.and_then(JoinTable::bitmap) {
        KeyMembers::Bitmap(bitmap.clone())
    } else if span <= max_bitmap_bits {
        KeyMembers::Bitmap(keys.bitmap()?.into())
    } else if is_selective {
        bloom_filter(values, &spec.context)?
    } else {
        KeyMembers::Unknown
    };
    let bounds = Some((Scalar::from(keys.least), Scalar::from(keys.greatest)));
    Ok(Some(KeyFilter { bounds, members }))
}

/// Each of a few threads fills a filter from its share of the keys, and the filters are then
/// united.
fn bloom_filter(values: &Column, context: &OperatorContext) -> Result<KeyMembers> {
    const MAX_FILTERS: usize = 8;
    const ROWS_PER_FILTER: usize = 1 << 15;
    let rows = values.len();
    let threads = context.threads().min(MAX_FILTERS);
    let filters = (rows / ROWS_PER_FILTER).clamp(1, threads);
    let mut filled = map_in_parallel(context, (0..filters).collect(), |share| {
        let mut filter = BloomFilter::for_keys(rows);
        for start in (share * BATCH_ROWS..rows).step_by(filters * BATCH_ROWS) {
            let hashes = hash_column(&values.slice(start, BATCH_ROWS.min(rows - start)));
            for hash in hashes {
                filter.insert(hash);
            }
        }
        Ok(filter)
    })?;
    let mut all = filled.swap_remove(0);
    for other in filled.iter() {
        all.insert_all(other);
    }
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
            if key.probe.id == *column {
                all.push((key.build.id, filter.clone()));
            }
            if key.build.id == *column {
                all.push((key.probe.id, filter.clone()));
            }
        }
    }
    all
}

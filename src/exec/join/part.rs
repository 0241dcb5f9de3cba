//! The partitioned hash join: joins a bucket with its partner, or a part of a shuffle with its
//! partner, on one thread.
//!
//! If the build rows do not fit in the thread's share of memory, both inputs are shuffled into
//! smaller parts, and each pair of those is joined in the same way. This is the Grace hash join. A
//! shuffle cannot divide the rows of a single key, so those are left to [`blocks`].

use std::sync::Arc;

use super::blocks;
use super::build_table::TableScope;
use super::spec::{JoinSpec, SideSpec};
use super::table::{BuildBlock, JoinTable};
use crate::base::error::{Result, bail};
use crate::exec::adapters::{flat_map_cursor, source_from};
use crate::exec::shuffle::{Partitioner, Shuffled};
use crate::exec::source::{Cursor, SourceRef};
use crate::exec::store::BatchBuffer;
use crate::plan::PhysicalPlan;
use crate::types::{Batch, equal_rows};

/// A part that outgrows memory is split this many ways.
const SPLIT_PARTS: usize = 64;

/// A part that is still too large after this many shuffles is taken to hold only a few keys.
const MAX_LEVEL: u32 = 4;

/// Joins each part of one input with the same part of the other.
pub fn pair_parts(
    probe: SourceRef,
    build: SourceRef,
    join: impl Fn(Cursor, Cursor) -> Result<Cursor> + Send + Sync + 'static,
) -> Result<SourceRef> {
    if probe.parts() != build.parts() {
        bail!(Internal, "a join's inputs have {} and {} parts", probe.parts(), build.parts());
    }
    Ok(source_from(probe.parts(), move |part| join(probe.open(part)?, build.open(part)?)))
}

/// Joins one pair of parts. `level` is the number of shuffles that the rows have been through.
pub fn join(spec: &Arc<JoinSpec>, probe: Cursor, mut build: Cursor, level: u32) -> Result<Cursor> {
    let BuildBlock { buffer, reached_end: fits } = BuildBlock::read(spec, &mut build)?;
    let forced_to_split = level == 0 && spec.context.settings().force_spill;
    if fits && (buffer.rows == 0 || !forced_to_split) {
        return join_in_memory(spec, probe, buffer);
    }

    let hot_key = if fits { None } else { dominant_key(spec, &buffer) };
    // Either fallback needs all the build rows, so put back those that were read.
    let build: Cursor = Box::new(buffer.into_cursor().chain(build));
    if hot_key.is_some() || level >= MAX_LEVEL {
        let what = hot_key.map_or("a few keys".into(), |key| format!("hot key {key}"));
        spec.context.note(format!(
            "the built rows of {what} outgrew memory, and were joined a block at a time"
        ));
        return blocks::join(spec, probe, build);
    }

    spec.context.note("a part outgrew memory, and was split".into());
    // Rows that fit are split only because of `force_spill`, for which two parts are enough.
    let parts = if fits { 2 } else { SPLIT_PARTS };
    let shuffle = |rows, side: &SideSpec| {
        Shuffled::of_cursor(rows, &side.partitioner(parts, level), &side.types, &spec.context)
    };
    let build = shuffle(build, &spec.build)?;
    let probe = shuffle(probe, &spec.probe)?;
    let spec = spec.clone();
    Ok(flat_map_cursor((0..parts).map(Ok), move |part| {
        join(&spec, probe.read(part), build.read(part), level + 1)
    }))
}

/// The bucket map join for a probe side that has several times the build side's buckets.
///
/// A bucket is a hash modulo the count. So with 2 and 6 buckets, build bucket 1 holds the keys of
/// probe buckets 1, 3 and 5. It is divided as they are, and each piece is joined with its partner.
pub fn join_finer_buckets(
    spec: &Arc<JoinSpec>,
    probe: SourceRef,
    build: SourceRef,
    build_plan: &PhysicalPlan,
) -> Result<SourceRef> {
    let spec = spec.clone();
    let build_buckets = build.parts();
    let probe_buckets = probe.parts();
    let bucketing = match &build_plan.properties.partitioning {
        Some(bucketing) if probe_buckets.is_multiple_of(build_buckets) => bucketing,
        _ => bail!(Internal, "a join's inputs have {probe_buckets} and {build_buckets} buckets"),
    };
    let as_probe_side = Partitioner {
        parts: probe_buckets,
        ..Partitioner::matching(bucketing, &build_plan.fields)?
    };
    spec.context
        .note(format!("each built bucket was divided in {}", probe_buckets / build_buckets));
    Ok(source_from(build_buckets, move |build_bucket| {
        let rows = build.open(build_bucket)?;
        let divided = Shuffled::of_cursor(rows, &as_probe_side, &spec.build.types, &spec.context)?;
        let partners = (build_bucket..probe_buckets).step_by(build_buckets);
        let spec = spec.clone();
        let probe = probe.clone();
        Ok(flat_map_cursor(partners.map(Ok), move |bucket| {
            join(&spec, probe.open(bucket)?, divided.read(bucket), 0)
        }))
    }))
}

fn join_in_memory(spec: &Arc<JoinSpec>, probe: Cursor, build: BatchBuffer) -> Result<Cursor> {
    if build.rows == 0 && !spec.probe.outputs_unmatched() {
        return Ok(Box::new(std::iter::empty()));
    }
    let table = JoinTable::build(spec, vec![build], TableScope::Local)?;
    let probed = table.probe(spec, probe);
    Ok(Box::new(probed.chain(table.build.preserved_rows(spec))))
}

/// The key, spelt out, that 99% of the build rows have, if there is one.
fn dominant_key(spec: &JoinSpec, buffer: &BatchBuffer) -> Option<String> {
    // Almost any row would have such a key, so only the middle row's is tried.
    let middle = buffer.batches[buffer.batches.len() / 2].project(&spec.build.keys);
    let row = middle.rows / 2;
    let rows_with_key = |batch: &Batch| {
        let key: Vec<_> = middle.columns.iter().map(|key| key.repeat(row, batch.rows)).collect();
        equal_rows(&key, &batch.project(&spec.build.keys).columns, batch.rows).count_set_bits()
    };
    let count: usize = buffer.batches.iter().map(rows_with_key).sum();
    (count >= buffer.rows / 100 * 99).then(|| spec.describe_key(&middle.columns, row))
}

//! Joins one part on one thread: a bucket with its partner, or a part of a shuffle.
//!
//! If the build rows do not fit in the thread's share of memory, both inputs are shuffled into smaller parts.
//! That cannot divide a single key, which is left to [`blocks`](super::blocks).

use std::sync::Arc;

use super::blocks;
use super::index::{JoinTable, hold};
use super::spec::{JoinSpec, SideSpec};
use crate::base::error::{Result, bail};
use crate::exec::adapters::{flat_map_cursor, source_from};
use crate::exec::shuffle::{Partitioner, Shuffled};
use crate::exec::source::{Cursor, SourceRef};
use crate::exec::store::Held;
use crate::plan::PhysicalPlan;
use crate::types::{Batch, equal_rows};

const SPLIT_PARTS: usize = 64;

/// Past this many splits, a part that is still too large owes it to a few keys.
const MAX_LEVEL: u32 = 4;

/// `level` is the number of shuffles that the rows have been through.
pub fn join(spec: &Arc<JoinSpec>, probe: Cursor, mut build: Cursor, level: u32) -> Result<Cursor> {
    let (held, is_whole) = hold(spec, &mut build)?;
    let forced_to_split = level == 0 && spec.context.settings().force_spill;
    if is_whole && (held.rows == 0 || !forced_to_split) {
        return join_held(spec, probe, held);
    }
    let hot_key = if is_whole { None } else { only_key(spec, &held) };
    let build: Cursor = Box::new(held.into_cursor().chain(build));
    if hot_key.is_some() || level >= MAX_LEVEL {
        let what = hot_key.map_or("a few keys".into(), |key| format!("hot key {key}"));
        spec.context.note(format!(
            "the built rows of {what} outgrew memory, and were joined a block at a time"
        ));
        return blocks::join(spec, probe, build);
    }
    spec.context.note("a part outgrew memory, and was split".into());
    let parts = if is_whole { 2 } else { SPLIT_PARTS };
    let shuffle = |rows, input: &SideSpec| {
        Shuffled::of_cursor(
            rows,
            &Partitioner::by_hash(input.keys.clone(), parts, level),
            &input.types,
            &spec.context,
        )
    };
    let build = shuffle(build, &spec.build)?;
    let (probe, spec) = (shuffle(probe, &spec.probe)?, spec.clone());
    Ok(flat_map_cursor((0..parts).map(Ok), move |part| {
        join(&spec, probe.read(part), build.read(part), level + 1)
    }))
}

/// Joins buckets with probe ones that are several times as many. Each build bucket is first divided as they are.
pub fn join_divided(
    spec: &Arc<JoinSpec>,
    probe: SourceRef,
    build: SourceRef,
    of: &PhysicalPlan,
) -> Result<SourceRef> {
    let (spec, parts, finer) = (spec.clone(), build.parts(), probe.parts());
    let Some(buckets) = of.properties.partitioning.as_ref().filter(|_| finer.is_multiple_of(parts))
    else {
        bail!(Internal, "a join's inputs have {finer} and {parts} buckets");
    };
    let by_bucket = Partitioner { parts: finer, ..Partitioner::matching(buckets, &of.fields)? };
    spec.context.note(format!("each built bucket was divided in {}", finer / parts));
    Ok(source_from(parts, move |part| {
        let divided =
            Shuffled::of_cursor(build.open(part)?, &by_bucket, &spec.build.types, &spec.context)?;
        let (spec, probe, buckets) =
            (spec.clone(), probe.clone(), (part..finer).step_by(parts).map(Ok));
        Ok(flat_map_cursor(buckets, move |bucket| {
            join(&spec, probe.open(bucket)?, divided.read(bucket), 0)
        }))
    }))
}

fn join_held(spec: &Arc<JoinSpec>, probe: Cursor, held: Held) -> Result<Cursor> {
    if held.rows == 0 && !spec.preserves_unmatched_probe_rows() {
        return Ok(Box::new(std::iter::empty()));
    }
    let table = JoinTable::build(spec, vec![held], false)?;
    Ok(Box::new(
        table
            .probe(spec, probe)
            .chain(table.build.preserved_rows(spec, 0..table.build.rows_to_check())),
    ))
}

/// The key, spelt out, if nearly all of the rows have the same one.
fn only_key(spec: &JoinSpec, held: &Held) -> Option<String> {
    let middle = held.batches[held.batches.len() / 2].project(&spec.build.keys);
    let rows_with_key = |batch: &Batch| {
        let key: Vec<_> =
            middle.columns.iter().map(|key| key.repeat(middle.rows / 2, batch.rows)).collect();
        equal_rows(&key, &batch.project(&spec.build.keys).columns, batch.rows).count_set_bits()
    };
    let count: usize = held.batches.iter().map(rows_with_key).sum();
    (count >= held.rows / 100 * 99).then(|| spec.describe_key(&middle.columns, middle.rows / 2))
}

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

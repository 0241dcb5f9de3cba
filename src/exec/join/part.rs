//! Joins one part on one thread: a bucket with its partner, or a part of a shuffle.
//!
//! If the built rows do not fit in the thread's share of memory, both inputs are shuffled into smaller parts.
//! That cannot divide a single key, which is left to [`blocks`](super::blocks).

use std::sync::Arc;

use super::blocks;
use super::index::{Table, table_bytes};
use super::shape::{Input, Shape};
use crate::error::{Result, bail};
use crate::exec::shuffle::{Partitioner, Shuffled};
use crate::exec::source::{Cursor, SourceRef, flat_map_cursor, source_from};
use crate::exec::store::Held;
use crate::plan::PhysicalPlan;
use crate::types::{Batch, equal_rows};

const SPLIT_PARTS: usize = 64;

/// Past this many splits, a part that is still too large owes it to a few keys.
const MAX_LEVEL: u32 = 4;

/// `level` is the number of shuffles that the rows have been through.
pub fn join(shape: &Arc<Shape>, streamed: Cursor, mut built: Cursor, level: u32) -> Result<Cursor> {
    let (held, is_whole) = hold(shape, &mut built)?;
    let forced_to_split = level == 0 && shape.context.settings().force_spill;
    if is_whole && (held.rows == 0 || !forced_to_split) {
        return join_held(shape, streamed, held);
    }
    let hot_key = if is_whole { None } else { only_key(shape, &held) };
    let built: Cursor = Box::new(held.into_cursor().chain(built));
    if hot_key.is_some() || level >= MAX_LEVEL {
        let what = hot_key.map_or("a few keys".into(), |key| format!("hot key {key}"));
        shape.context.note(format!("the built rows of {what} outgrew memory, and were joined a block at a time"));
        return blocks::join(shape, streamed, built);
    }
    shape.context.note("a part outgrew memory, and was split".into());
    let parts = if is_whole { 2 } else { SPLIT_PARTS };
    let shuffle = |rows, input: &Input| {
        Shuffled::of_cursor(rows, &Partitioner::by_hash(input.keys.clone(), parts, level), &input.types, &shape.context)
    };
    let built = shuffle(built, &shape.built)?;
    let (streamed, shape) = (shuffle(streamed, &shape.streamed)?, shape.clone());
    Ok(flat_map_cursor((0..parts).map(Ok), move |part| join(&shape, streamed.read(part), built.read(part), level + 1)))
}

/// Joins buckets with streamed ones that are several times as many. Each built bucket is first divided as they are.
pub fn join_divided(shape: &Arc<Shape>, streamed: SourceRef, built: SourceRef, of: &PhysicalPlan) -> Result<SourceRef> {
    let (shape, parts, finer) = (shape.clone(), built.parts(), streamed.parts());
    let Some(buckets) = of.arrangement.partitioning.as_ref().filter(|_| finer.is_multiple_of(parts)) else {
        bail!(Internal, "a join's inputs have {finer} and {parts} buckets");
    };
    let by_bucket = Partitioner { parts: finer, ..Partitioner::matching(buckets, &of.fields)? };
    shape.context.note(format!("each built bucket was divided in {}", finer / parts));
    Ok(source_from(parts, move |part| {
        let divided = Shuffled::of_cursor(built.open(part)?, &by_bucket, &shape.built.types, &shape.context)?;
        let (shape, streamed, buckets) = (shape.clone(), streamed.clone(), (part..finer).step_by(parts).map(Ok));
        Ok(flat_map_cursor(buckets, move |bucket| join(&shape, streamed.open(bucket)?, divided.read(bucket), 0)))
    }))
}

/// Reads built rows until they end, which it reports, or until a table of them would be too large.
pub fn hold(shape: &Shape, built: &mut Cursor) -> Result<(Held, bool)> {
    let mut held = Held::new(&shape.context);
    for batch in built {
        shape.context.check_cancel()?;
        held.push(batch?);
        let bytes = table_bytes(&held);
        if !shape.context.may_work_on(&mut held.reservation, bytes) {
            return Ok((held, false));
        }
    }
    Ok((held, true))
}

fn join_held(shape: &Arc<Shape>, streamed: Cursor, held: Held) -> Result<Cursor> {
    if held.rows == 0 && !shape.keeps_unmatched_streamed() {
        return Ok(Box::new(std::iter::empty()));
    }
    let table = Table::build(shape, vec![held], false)?;
    Ok(Box::new(table.probe(shape, streamed).chain(table.built.kept(shape, 0..table.built.rows_to_review()))))
}

/// The key, spelt out, if nearly all of the rows have the same one.
fn only_key(shape: &Shape, held: &Held) -> Option<String> {
    let middle = held.batches[held.batches.len() / 2].project(&shape.built.keys);
    let rows_with_key = |batch: &Batch| {
        let key: Vec<_> = middle.columns.iter().map(|key| key.repeat(middle.rows / 2, batch.rows)).collect();
        equal_rows(&key, &batch.project(&shape.built.keys).columns, batch.rows).count_set_bits()
    };
    let count: usize = held.batches.iter().map(rows_with_key).sum();
    (count >= held.rows / 100 * 99).then(|| shape.describe_key(&middle.columns, middle.rows / 2))
}

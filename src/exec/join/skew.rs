//! The skew join: rows with hot keys bypass the shuffle, and the rest are shuffled.
//!
//! The built rows with hot keys go into one shared table. As the streamed input is read, each thread joins its
//! hot rows there and then, and shuffles the others, which are joined part by part afterwards.
//!
//! Invariant: whether a row is hot depends only on its key's hash, so it meets all its matches in one place.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use arrow_buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::index::{Table, table_bytes};
use super::shape::{Input, Shape};
use super::{map, part};
use crate::error::Result;
use crate::exec::parallel::{drain, map_in_parallel, waves};
use crate::exec::shuffle::{Partitioner, ShuffleWriter, Shuffled};
use crate::exec::source::{Cursor, SourceRef, chain, cursor_from, map_parts, source_from, with_opened_parts};
use crate::exec::store::Held;
use crate::plan::HotKeys;
use crate::types::filter::KeyBitmap;
use crate::types::hash::Seed;
use crate::types::{Batch, Column, Scalar, set_positions};

/// Keys are counted in the first batch of this many parts per thread, spread over the input.
const SAMPLED_PARTS_PER_THREAD: usize = 8;

const MAX_COUNTED_KEYS: usize = 16;

/// `streamed` comes with its estimated number of rows.
pub fn start(
    shape: Arc<Shape>,
    hot_keys: &HotKeys,
    parts: usize,
    (mut streamed, streamed_rows): (SourceRef, f64),
    built: SourceRef,
) -> Result<SourceRef> {
    let context = shape.context.clone();
    let mut keys: Vec<_> = hot_keys.known.iter().map(|key| key_columns(&shape, key)).collect();
    if let Some(threshold) = hot_keys.counted_above {
        let sample;
        (streamed, sample) = take_sample(&shape, streamed)?;
        keys.extend(count_keys(&sample, streamed_rows, threshold));
    }
    let mut hot = HotSet::new(&shape, &keys);

    let writer = move |input: &Input, shape: &Shape| {
        ShuffleWriter::new(&Partitioner::by_hash(input.keys.clone(), parts, 0), &input.types, &shape.context)
    };
    let new_state = || (Held::new(&context), writer(&shape.built, &shape), false);
    let mut states = drain(&context, &*built, new_state, |(held, cold, overflowed), _, batch| {
        if *overflowed {
            return cold.push(&batch);
        }
        held.push(hot.divert(&batch, &shape.built, cold)?);
        let bytes = table_bytes(held);
        *overflowed = !context.may_work_on(&mut held.reservation, bytes);
        Ok(())
    })?;
    drop(built);
    if states.iter().any(|(_, _, overflowed)| *overflowed) {
        context.note("the built rows with hot keys outgrew memory: shuffled them with the rest".into());
        hot = HotSet::new(&shape, &[]);
        for (held, cold, _) in &mut states {
            held.take().into_iter().try_for_each(|batch| cold.push(&batch))?;
        }
    }
    let (held, cold_built): (Vec<_>, Vec<_>) = states.into_iter().map(|(held, cold, _)| (held, cold)).unzip();
    let (table, cold_built) = (Table::build(&shape, held, true)?, Shuffled::combine(cold_built, &context)?);

    // A cursor borrows a writer while it runs, so there are about as many writers as threads.
    let idle_writers = Arc::new(Mutex::new(vec![writer(&shape.streamed, &shape)]));
    let kept_hot = map::review(&table, &shape);
    let hot_pairs = map_parts(streamed, {
        let (shape, hot, idle_writers) = (shape.clone(), Arc::new(hot), idle_writers.clone());
        move |mut streamed| {
            let (own_shape, hot, idle_writers) = (shape.clone(), hot.clone(), idle_writers.clone());
            let mut cold = Some(idle_writers.lock().pop().unwrap_or_else(|| writer(&shape.streamed, &shape)));
            let hot_rows = cursor_from(move || match (streamed.next().transpose()?, &mut cold) {
                (Some(batch), Some(cold)) => {
                    own_shape.context.check_cancel()?;
                    hot.divert(&batch, &own_shape.streamed, cold).map(Some)
                }
                _ => {
                    idle_writers.lock().extend(cold.take());
                    Ok(None)
                }
            });
            Ok(table.probe(&shape, hot_rows))
        }
    });
    let cold_streamed = OnceLock::new();
    let cold_pairs = source_from(parts, move |index| {
        let streamed =
            cold_streamed.get_or_init(|| Shuffled::finish(std::mem::take(&mut idle_writers.lock()))).clone()?;
        part::join(&shape, streamed.read(index), cold_built.read(index), 1)
    });
    Ok(chain(vec![hot_pairs, chain(vec![kept_hot, cold_pairs], false)], true))
}

/// One key, as columns of one row.
fn key_columns(shape: &Shape, key: &[Scalar]) -> Vec<Column> {
    let types = shape.streamed.keys.iter().map(|&key| &shape.streamed.types[key]);
    key.iter().zip(types).map(|(value, data_type)| Column::from_scalars(data_type, [value])).collect()
}

/// The keys of the first batch of some parts, and a source that still has every row.
fn take_sample(shape: &Shape, streamed: SourceRef) -> Result<(SourceRef, Vec<Batch>)> {
    let candidates = waves(&*streamed).into_iter().next().unwrap_or(0..0);
    let step = candidates.len().div_ceil(SAMPLED_PARTS_PER_THREAD * shape.context.threads()).max(1);
    let sampled = map_in_parallel(&shape.context, candidates.step_by(step).collect(), |part| {
        let mut rest = streamed.open(part)?;
        let first = rest.next().transpose()?;
        let keys = first.as_ref().map(|batch| batch.project(&shape.streamed.keys));
        let whole: Cursor = match first {
            Some(batch) => Box::new(std::iter::once(Ok(batch)).chain(rest)),
            None => Box::new(std::iter::empty()),
        };
        Ok(((part, whole), keys))
    })?;
    let (opened, sample): (Vec<_>, Vec<_>) = sampled.into_iter().unzip();
    Ok((with_opened_parts(streamed, opened), sample.into_iter().flatten().collect()))
}

/// The commonest keys of the sample whose share of it makes more than `threshold` rows of the whole.
fn count_keys(sample: &[Batch], total_rows: f64, threshold: u64) -> Vec<Vec<Column>> {
    let mut counts = BTreeMap::new();
    for batch in sample {
        for (row, hash) in Seed::FIXED.rows(&batch.columns, batch.rows).into_iter().enumerate() {
            counts.entry(hash).or_insert((0u64, batch, row)).0 += 1;
        }
    }
    let sampled_rows: usize = sample.iter().map(|batch| batch.rows).sum();
    let scale = (total_rows / sampled_rows as f64).max(1.0);
    let mut hot: Vec<_> = counts.into_values().filter(|(count, ..)| *count as f64 * scale > threshold as f64).collect();
    hot.sort_by_key(|(count, ..)| std::cmp::Reverse(*count));
    hot.iter().take(MAX_COUNTED_KEYS).map(|(_, batch, row)| batch.slice(*row, 1).columns).collect()
}

/// The hot keys, by the low 16 bits of their hashes; the few others that share those bits are treated as hot too.
struct HotSet(KeyBitmap);

impl HotSet {
    fn new(shape: &Shape, keys: &[Vec<Column>]) -> Self {
        let (mut set, mut names) = (KeyBitmap::new(0, u16::MAX.into()), Vec::new());
        for key in keys {
            let bits = i64::from(Seed::FIXED.rows(key, 1)[0] as u16);
            names.extend((!set.contains(bits)).then(|| shape.describe_key(key, 0)));
            set.insert(bits);
        }
        if !names.is_empty() {
            shape.context.note(format!("hot keys: {}", names.join(", ")));
        }
        Self(set)
    }

    /// Shuffles the batch's cold rows, and returns the hot ones.
    fn divert(&self, batch: &Batch, input: &Input, cold: &mut ShuffleWriter) -> Result<Batch> {
        let hashes = Seed::FIXED.rows(&batch.project(&input.keys).columns, batch.rows);
        let is_hot = BooleanBuffer::collect_bool(batch.rows, |row| self.0.contains(i64::from(hashes[row] as u16)));
        cold.push(&batch.select(&set_positions(&!&is_hot)))?;
        Ok(batch.filter(&is_hot))
    }
}

//! The skew join: rows with hot keys bypass the shuffle, and the rest are shuffled.
//!
//! The build rows with hot keys go into one shared table. As the probe side is read, each thread joins its
//! hot rows there and then, and shuffles the others, which are joined part by part afterwards.
//!
//! Invariant: whether a row is hot depends only on its key's hash, so it meets all its matches in one place.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use arrow_buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::index::{JoinTable, table_bytes};
use super::spec::{JoinSpec, SideSpec};
use super::{map, part};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::exec::adapters::{chain, cursor_from, map_parts, source_from, with_opened_parts};
use crate::exec::parallel::{drain, map_in_parallel, waves};
use crate::exec::shuffle::{Partitioner, ShuffleWriter, Shuffled};
use crate::exec::source::{Cursor, SourceRef};
use crate::exec::store::Held;
use crate::plan::HotKeys;
use crate::types::filter::KeyBitmap;
use crate::types::hash::Seed;
use crate::types::{Batch, Column, Scalar, set_positions};

/// Keys are counted in the first batch of this many parts per thread, spread over the input.
const SAMPLED_PARTS_PER_THREAD: usize = 8;

const MAX_COUNTED_KEYS: usize = 16;

/// `probe` comes with its estimated number of rows.
pub fn start(
    spec: Arc<JoinSpec>,
    hot_keys: &HotKeys,
    parts: usize,
    (mut probe, probe_rows): (SourceRef, f64),
    build: SourceRef,
) -> Result<SourceRef> {
    let context = spec.context.clone();
    let mut keys: Vec<_> = hot_keys.known.iter().map(|key| key_columns(&spec, key)).collect();
    if let Some(threshold) = hot_keys.counted_above {
        let sample;
        (probe, sample) = take_sample(&spec, probe)?;
        keys.extend(count_keys(&sample, probe_rows, threshold));
    }
    let mut hot = HotSet::new(&spec, &keys);

    let writer = move |input: &SideSpec, spec: &JoinSpec| {
        ShuffleWriter::new(
            &Partitioner::by_hash(input.keys.clone(), parts, 0),
            &input.types,
            &spec.context,
        )
    };
    let new_state = || (Held::new(&context), writer(&spec.build, &spec), false);
    let mut states = drain(&context, &*build, new_state, |(held, cold, overflowed), _, batch| {
        if *overflowed {
            return cold.push(&batch);
        }
        held.push(hot.divert(&batch, &spec.build, cold)?);
        let bytes = table_bytes(held);
        *overflowed = !context.may_work_on(&mut held.reservation, bytes);
        Ok(())
    })?;
    drop(build);
    if states.iter().any(|(_, _, overflowed)| *overflowed) {
        context.note(
            "the built rows with hot keys outgrew memory: shuffled them with the rest".into(),
        );
        hot = HotSet::new(&spec, &[]);
        for (held, cold, _) in &mut states {
            held.take().into_iter().try_for_each(|batch| cold.push(&batch))?;
        }
    }
    let (held, cold_build): (Vec<_>, Vec<_>) =
        states.into_iter().map(|(held, cold, _)| (held, cold)).unzip();
    let (table, cold_build) =
        (JoinTable::build(&spec, held, true)?, Shuffled::combine(cold_build, &context)?);

    // A cursor borrows a writer while it runs, so there are about as many writers as threads.
    let idle_writers = Arc::new(Mutex::new(vec![writer(&spec.probe, &spec)]));
    let preserved_hot = map::preserved_source(&table, &spec);
    let hot_pairs = map_parts(probe, {
        let (spec, hot, idle_writers) = (spec.clone(), Arc::new(hot), idle_writers.clone());
        move |mut probe| {
            let (own_spec, hot, idle_writers) = (spec.clone(), hot.clone(), idle_writers.clone());
            let mut cold =
                Some(idle_writers.lock().pop().unwrap_or_else(|| writer(&spec.probe, &spec)));
            let hot_rows = cursor_from(move || match (probe.next().transpose()?, &mut cold) {
                (Some(batch), Some(cold)) => {
                    own_spec.context.check_cancel()?;
                    hot.divert(&batch, &own_spec.probe, cold).map(Some)
                }
                _ => {
                    idle_writers.lock().extend(cold.take());
                    Ok(None)
                }
            });
            Ok(table.probe(&spec, hot_rows))
        }
    });
    let cold_probe = OnceLock::new();
    let cold_pairs = source_from(parts, move |index| {
        let probe = cold_probe
            .get_or_init(|| Shuffled::finish(std::mem::take(&mut idle_writers.lock())))
            .clone()?;
        part::join(&spec, probe.read(index), cold_build.read(index), 1)
    });
    Ok(chain(vec![hot_pairs, chain(vec![preserved_hot, cold_pairs], false)], true))
}

/// One key, as columns of one row.
fn key_columns(spec: &JoinSpec, key: &[Scalar]) -> Vec<Column> {
    let types = spec.probe.keys.iter().map(|&key| &spec.probe.types[key]);
    key.iter()
        .zip(types)
        .map(|(value, data_type)| Column::from_scalars(data_type, [value]))
        .collect()
}

/// The keys of the first batch of some parts, and a source that still has every row.
fn take_sample(spec: &JoinSpec, probe: SourceRef) -> Result<(SourceRef, Vec<Batch>)> {
    let candidates = waves(&*probe).into_iter().next().unwrap_or(0..0);
    let step = candidates.len().div_ceil(SAMPLED_PARTS_PER_THREAD * spec.context.threads()).max(1);
    let sampled = map_in_parallel(&spec.context, candidates.step_by(step).collect(), |part| {
        let mut rest = probe.open(part)?;
        let first = rest.next().transpose()?;
        let keys = first.as_ref().map(|batch| batch.project(&spec.probe.keys));
        let whole: Cursor = match first {
            Some(batch) => Box::new(std::iter::once(Ok(batch)).chain(rest)),
            None => Box::new(std::iter::empty()),
        };
        Ok(((part, whole), keys))
    })?;
    let (opened, sample): (Vec<_>, Vec<_>) = sampled.into_iter().unzip();
    Ok((with_opened_parts(probe, opened), sample.into_iter().flatten().collect()))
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
    let mut hot: Vec<_> = counts
        .into_values()
        .filter(|(count, ..)| *count as f64 * scale > threshold as f64)
        .collect();
    hot.cold_sort_by_key(|(count, ..)| std::cmp::Reverse(*count));
    hot.iter().take(MAX_COUNTED_KEYS).map(|(_, batch, row)| batch.slice(*row, 1).columns).collect()
}

/// The hot keys, by the low 16 bits of their hashes; the few others that share those bits are treated as hot too.
struct HotSet(KeyBitmap);

impl HotSet {
    fn new(spec: &JoinSpec, keys: &[Vec<Column>]) -> Self {
        let (mut set, mut names) = (KeyBitmap::new(0, u16::MAX.into()), Vec::new());
        for key in keys {
            let bits = i64::from(Seed::FIXED.rows(key, 1)[0] as u16);
            names.extend((!set.contains(bits)).then(|| spec.describe_key(key, 0)));
            set.insert(bits);
        }
        if !names.is_empty() {
            spec.context.note(format!("hot keys: {}", names.join(", ")));
        }
        Self(set)
    }

    /// Shuffles the batch's cold rows, and returns the hot ones.
    fn divert(&self, batch: &Batch, input: &SideSpec, cold: &mut ShuffleWriter) -> Result<Batch> {
        let hashes = Seed::FIXED.rows(&batch.project(&input.keys).columns, batch.rows);
        let is_hot = BooleanBuffer::collect_bool(batch.rows, |row| {
            self.0.contains(i64::from(hashes[row] as u16))
        });
        cold.push(&batch.select(&set_positions(&!&is_hot)))?;
        Ok(batch.filter(&is_hot))
    }
}

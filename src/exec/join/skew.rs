//! The skew join: rows with hot keys bypass the shuffle, which would send them all to one thread.
//!
//! The build rows with hot keys go into one shared table. As the probe side is read, each thread
//! joins its hot rows at once, and shuffles the others, which are joined part by part afterwards.
//!
//! ```text
//! build ─┬─ hot ──► shared table ──┐
//!        └─ cold ─► shuffle ───────│──┐
//! probe ─┬─ hot ───────────────────┴──│──► 1. hot pairs, then 2. preserved hot build rows
//!        └─ cold ─► shuffle ──────────┴──► 2. cold rows, joined part by part
//! ```
//!
//! The outputs marked 2 wait behind a barrier until all the probe side has been read.
//!
//! Invariant: whether a row is hot depends only on its key's hash, so it meets all its matches in
//! one place.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use arrow_buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::build_table::TableScope;
use super::part;
use super::spec::{JoinSpec, SideSpec};
use super::table::{JoinTable, table_bytes};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::exec::adapters::{
    Chaining, chain, cursor_from, map_parts, source_from, with_opened_parts,
};
use crate::exec::parallel::{drain, map_in_parallel, waves};
use crate::exec::shuffle::{ShuffleWriter, Shuffled};
use crate::exec::source::{Cursor, SourceRef};
use crate::exec::store::BatchBuffer;
use crate::plan::HotKeys;
use crate::types::filter::KeyBitmap;
use crate::types::hash::Seed;
use crate::types::{Batch, Column, Scalar, set_positions};

/// Keys are counted in the first batch of this many parts per thread, spread over the input.
const SAMPLED_PARTS_PER_THREAD: usize = 8;

/// The most keys that the sample may add to those known to be hot.
const MAX_COUNTED_KEYS: usize = 16;

/// The shuffle writers of cold probe rows that no cursor is using. A cursor borrows one while it
/// runs, so there are about as many writers as threads.
type WriterPool = Arc<Mutex<Vec<ShuffleWriter>>>;

/// `parts` is the number of parts that the cold rows are shuffled into.
pub fn start(
    spec: Arc<JoinSpec>,
    hot_keys: &HotKeys,
    parts: usize,
    mut probe: SourceRef,
    estimated_probe_rows: f64,
    build: SourceRef,
) -> Result<SourceRef> {
    let mut keys: Vec<_> = hot_keys.known.iter().map(|key| key_columns(&spec, key)).collect();
    if let Some(threshold) = hot_keys.counted_above {
        let (whole_probe, sample) = take_sample(&spec, probe)?;
        probe = whole_probe;
        keys.extend(frequent_keys(&sample, estimated_probe_rows, threshold));
    }
    let mut hot = HotSet::new(&spec, &keys);
    let (hot_table, cold_build) = split_build_side(&spec, build, &mut hot, parts)?;

    // A shuffle needs at least one writer, even if the probe side has no parts.
    let writers = WriterPool::new(Mutex::new(vec![cold_writer(&spec, &spec.probe, parts)]));
    let preserved_hot = hot_table.preserved_source(&spec);
    let hot_pairs = map_parts(probe, {
        let spec = spec.clone();
        let hot = Arc::new(hot);
        let writers = writers.clone();
        move |probe| {
            let hot_rows = hot_probe_rows(probe, spec.clone(), hot.clone(), writers.clone(), parts);
            Ok(hot_table.probe(&spec, hot_rows))
        }
    });

    // Behind the barrier every writer is back in the pool. The first part to be opened ends the
    // shuffle for all of them.
    let cold_probe = OnceLock::new();
    let cold_pairs = source_from(parts, move |part| {
        let end_shuffle = || Shuffled::finish(std::mem::take(&mut writers.lock()));
        let probe = cold_probe.get_or_init(end_shuffle).clone()?;
        part::join(&spec, probe.read(part), cold_build.read(part), 1)
    });
    let after_probing = chain(vec![preserved_hot, cold_pairs], Chaining::Concurrent);
    Ok(chain(vec![hot_pairs, after_probing], Chaining::Sequential))
}

fn cold_writer(spec: &JoinSpec, side: &SideSpec, parts: usize) -> ShuffleWriter {
    ShuffleWriter::new(&side.partitioner(parts, 0), &side.types, &spec.context)
}

/// One thread's share of the build side.
struct BuildSplit {
    hot: BatchBuffer,
    cold: ShuffleWriter,
    /// Whether the hot rows have outgrown memory.
    overflowed: bool,
}

/// Reads the build side into a table of its hot rows and a shuffle of the others. If the hot rows
/// outgrow memory, `hot` is emptied, which makes this a plain shuffle join.
fn split_build_side(
    spec: &JoinSpec,
    build: SourceRef,
    hot: &mut HotSet,
    parts: usize,
) -> Result<(Arc<JoinTable>, Arc<Shuffled>)> {
    let context = &spec.context;
    let new_split = || BuildSplit {
        hot: BatchBuffer::new(context),
        cold: cold_writer(spec, &spec.build, parts),
        overflowed: false,
    };
    let mut splits = drain(context, &*build, new_split, |split, _, batch| {
        if split.overflowed {
            return split.cold.push(&batch);
        }
        split.hot.push(hot.split(&batch, &spec.build, &mut split.cold)?);
        let bytes = table_bytes(spec, &split.hot);
        split.overflowed = !context.may_work_on(&mut split.hot.reservation, bytes);
        Ok(())
    })?;
    drop(build);

    if splits.iter().any(|split| split.overflowed) {
        context.note(
            "the built rows with hot keys outgrew memory: shuffled them with the rest".into(),
        );
        *hot = HotSet::new(spec, &[]);
        for split in &mut splits {
            for batch in split.hot.take() {
                split.cold.push(&batch)?;
            }
        }
    }
    let (buffers, writers): (Vec<_>, Vec<_>) =
        splits.into_iter().map(|split| (split.hot, split.cold)).unzip();
    let table = JoinTable::build(spec, buffers, TableScope::Shared)?;
    Ok((table, Shuffled::combine(writers, context)?))
}

/// The hot rows of one probe part. Reading them shuffles the cold rows on the way.
fn hot_probe_rows(
    mut probe: Cursor,
    spec: Arc<JoinSpec>,
    hot: Arc<HotSet>,
    pool: WriterPool,
    parts: usize,
) -> Cursor {
    let idle = pool.lock().pop();
    let mut writer = Some(idle.unwrap_or_else(|| cold_writer(&spec, &spec.probe, parts)));
    cursor_from(move || {
        if let Some(batch) = probe.next().transpose()?
            && let Some(writer) = &mut writer
        {
            spec.context.check_cancel()?;
            return hot.split(&batch, &spec.probe, writer).map(Some);
        }
        // The part has ended, so its writer goes back to the pool.
        pool.lock().extend(writer.take());
        Ok(None)
    })
}

/// One key, as columns of one row.
fn key_columns(spec: &JoinSpec, key: &[Scalar]) -> Vec<Column> {
    let types = spec.probe.keys.iter().map(|&key| &spec.probe.types[key]);
    key.iter()
        .zip(types)
        .map(|(value, data_type)| Column::from_scalars(data_type, [value]))
        .collect()
}

/// A source that still has every probe row, and the key columns of the first batch of some parts.
fn take_sample(spec: &JoinSpec, probe: SourceRef) -> Result<(SourceRef, Vec<Batch>)> {
    // Only the parts before the first barrier may be opened yet.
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

/// How often a key occurs in the sample, and where it first does.
struct KeyCount<'a> {
    count: u64,
    batch: &'a Batch,
    row: usize,
}

/// The commonest keys of the sample that would have more than `threshold` of `total_rows` rows.
fn frequent_keys(sample: &[Batch], total_rows: f64, threshold: u64) -> Vec<Vec<Column>> {
    let mut by_hash = BTreeMap::new();
    for batch in sample {
        for (row, hash) in Seed::FIXED.rows(&batch.columns, batch.rows).into_iter().enumerate() {
            by_hash.entry(hash).or_insert(KeyCount { count: 0, batch, row }).count += 1;
        }
    }
    let sampled_rows: usize = sample.iter().map(|batch| batch.rows).sum();
    let scale = (total_rows / sampled_rows as f64).max(1.0);
    let mut hot: Vec<_> =
        by_hash.into_values().filter(|key| key.count as f64 * scale > threshold as f64).collect();
    hot.cold_sort_by_key(|key| std::cmp::Reverse(key.count));
    hot.iter().take(MAX_COUNTED_KEYS).map(|key| key.batch.slice(key.row, 1).columns).collect()
}

/// The hot keys, by the low 16 bits of their hashes; the few others that share those bits are
/// treated as hot too.
struct HotSet(KeyBitmap);

impl HotSet {
    fn new(spec: &JoinSpec, keys: &[Vec<Column>]) -> Self {
        let mut set = KeyBitmap::new(0, u16::MAX.into());
        let mut names = Vec::new();
        for key in keys {
            let bits = i64::from(Seed::FIXED.rows(key, 1)[0] as u16);
            if !set.contains(bits) {
                names.push(spec.describe_key(key, 0));
            }
            set.insert(bits);
        }
        if !names.is_empty() {
            spec.context.note(format!("hot keys: {}", names.join(", ")));
        }
        Self(set)
    }

    /// Shuffles the batch's cold rows, and returns the hot ones.
    fn split(&self, batch: &Batch, side: &SideSpec, cold: &mut ShuffleWriter) -> Result<Batch> {
        let hashes = Seed::FIXED.rows(&batch.project(&side.keys).columns, batch.rows);
        let is_hot = BooleanBuffer::collect_bool(batch.rows, |row| {
            self.0.contains(i64::from(hashes[row] as u16))
        });
        cold.push(&batch.select(&set_positions(&!&is_hot)))?;
        Ok(batch.filter(&is_hot))
    }
}

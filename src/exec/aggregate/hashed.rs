//! Hash aggregation, on all threads and within the memory budget.
//!
//! Each thread folds its rows into a table of its own. A table that grows too large is emptied into
//! a shuffle as partial rows, and if folding was not shrinking the data, raw rows follow them
//! unfolded for a while. Each part of the shuffle is then aggregated on its own, in the same way.
//!
//! ```text
//! raw rows ─┬─► table ── when full ──► shuffle of partial rows ─┬─► a table for each part
//!           └─► if folding saves little ─► shuffle of raw rows ─┘
//! ```
//!
//! If no table fills up and they are small, they are merged into one and nothing is shuffled.

use std::sync::Arc;

use super::groups::GroupTable;
use super::spec::{Accumulators, AggregateSpec, Stage};
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::adapters::{flat_map_cursor, source_from, source_of};
use crate::exec::parallel::{drain, map_in_parallel};
use crate::exec::shuffle::{Partitioner, ShuffleWriter, Shuffled};
use crate::exec::source::{Cursor, Source, SourceRef};
use crate::exec::store::with_reservation;
use crate::expr::aggregate::Groups;
use crate::plan::PhysicalPlan;
use crate::types::Batch;

/// The most groups in a table that stays in cache.
const CACHED_GROUPS: usize = 28_000;

/// With up to this many groups expected, each thread's table may hold them all.
const HELD_GROUPS: usize = 1 << 20;

/// Tables that together take up to this are merged on one thread.
const MERGED_BYTES: usize = 8 << 20;

/// A part that outgrows memory is split this many ways.
const SPLIT_PARTS: usize = 64;

/// Past this many splits, a part that is still too large is a few groups, which cannot be divided.
const MAX_LEVEL: u32 = 4;

/// The shuffles below an aggregate may have split its input on the same keys, so its own take other
/// levels.
const FIRST_SHUFFLE_LEVEL: u32 = 100;

/// Aggregates raw rows that are arranged in no useful way.
pub fn aggregate(
    spec: Arc<AggregateSpec>,
    input: &dyn Source,
    plan: &PhysicalPlan,
) -> Result<SourceRef> {
    let context = spec.context.clone();
    let expected_groups = plan.estimated_rows;
    let parts =
        (expected_groups as usize / (CACHED_GROUPS / 2)).min(1024).max(8 * context.threads());
    // Large tables have to be merged through the shuffle, so they pay only if each thread's shrinks
    // its rows.
    let shrinks =
        plan.inputs[0].estimated_rows >= 2.0 * expected_groups * (context.threads() - 1) as f64;
    let max_groups = if expected_groups as usize <= HELD_GROUPS && shrinks {
        2 * HELD_GROUPS
    } else {
        CACHED_GROUPS
    };
    let expects_many = expected_groups as usize > 8 * CACHED_GROUPS;
    let new_state = || Aggregator::new(&spec, parts, 0, max_groups);
    let mut all = drain(&context, input, new_state, |aggregator, _, batch| {
        if expects_many {
            aggregator.stay_in_cache_if_clustered();
        }
        aggregator.add(Stage::Raw, &batch)
    })?;

    // Small tables are merged into the first, which is cheaper than a shuffle. That may still make
    // it overflow.
    let others: usize = all[1..].iter().map(|aggregator| aggregator.groups.len()).sum();
    let bytes: usize = all[1..].iter().map(Aggregator::memory_bytes).sum();
    let are_small = others <= 2 * CACHED_GROUPS && bytes <= MERGED_BYTES;
    if are_small && all.iter().all(|aggregator| aggregator.overflow.is_none()) {
        for mut other in all.split_off(1) {
            all[0].add_all(Stage::Partial, other.take_rows(Stage::Partial))?;
        }
        if all[0].overflow.is_none() {
            return Ok(source_of(all, Aggregator::finish));
        }
    }
    let overflows = map_in_parallel(&context, all, Aggregator::into_overflow)?;
    let (partial, raw) =
        overflows.into_iter().map(|overflow| (overflow.partial, overflow.raw)).unzip();
    let partial = Shuffled::combine(partial, &context)?;
    let raw = Shuffled::combine(raw, &context)?;
    Ok(source_from(parts, move |part| aggregate_overflow(&spec, &partial, &raw, part, 1)))
}

/// Aggregates raw rows that hold whole groups, on this thread.
pub fn aggregate_part(
    spec: &Arc<AggregateSpec>,
    raw: Cursor,
    expected_groups: usize,
) -> Result<Cursor> {
    let mut aggregator = Aggregator::for_part(spec, 0, expected_groups);
    aggregator.add_all(Stage::Raw, raw)?;
    aggregator.finish()
}

/// Aggregates one part of what other tables had no room for. `level` counts the shuffles that it
/// has been through.
fn aggregate_overflow(
    spec: &Arc<AggregateSpec>,
    partial: &Arc<Shuffled>,
    raw: &Arc<Shuffled>,
    part: usize,
    level: u32,
) -> Result<Cursor> {
    let mut aggregator = Aggregator::for_part(spec, level, partial.rows(part) + raw.rows(part) / 2);
    aggregator.add_all(Stage::Partial, partial.read(part))?;
    aggregator.add_all(Stage::Raw, raw.read(part))?;
    aggregator.finish()
}

/// The shuffles of the rows that a table had no room for.
struct Overflow {
    partial: ShuffleWriter,
    raw: ShuffleWriter,
}

/// One hash table with its accumulators, on one thread.
struct Aggregator {
    spec: Arc<AggregateSpec>,
    groups: GroupTable,
    accumulators: Accumulators,
    max_groups: usize,
    /// The rows that have gone into the table.
    rows_folded: usize,
    /// The raw rows that are still to pass the table by.
    rows_to_bypass: usize,
    /// The shuffles of partial and of raw rows, once the table has been emptied.
    overflow: Option<Overflow>,
    partitioner: Partitioner,
    reservation: Reservation,
}

impl Aggregator {
    fn new(spec: &Arc<AggregateSpec>, parts: usize, level: u32, max_groups: usize) -> Self {
        Self {
            groups: GroupTable::new(spec.key_types(), 0),
            accumulators: Accumulators::new(spec),
            max_groups,
            rows_folded: 0,
            rows_to_bypass: 0,
            overflow: None,
            partitioner: Partitioner::by_hash(
                (0..spec.keys).collect(),
                parts,
                FIRST_SHUFFLE_LEVEL + level,
            ),
            reservation: spec.context.reservation(),
            spec: spec.clone(),
        }
    }

    fn for_part(spec: &Arc<AggregateSpec>, level: u32, expected_groups: usize) -> Self {
        let parts = if spec.context.settings().force_spill && level == 0 { 2 } else { SPLIT_PARTS };
        let expected_groups =
            expected_groups.min(4 * CACHED_GROUPS).min(spec.context.memory_per_thread() / 512);
        let groups = GroupTable::new(spec.key_types(), expected_groups);
        Self { groups, ..Self::new(spec, parts, level, u32::MAX as usize / 4) }
    }

    /// If a table that still fits the cache has folded several rows into each group, equal keys arrive
    /// close together. A larger table would then save little.
    fn stay_in_cache_if_clustered(&mut self) {
        let is_nearly_full = (CACHED_GROUPS * 3 / 4..CACHED_GROUPS).contains(&self.groups.len());
        if is_nearly_full && self.rows_folded >= 4 * self.groups.len() {
            self.max_groups = CACHED_GROUPS;
        }
    }

    fn add_all(&mut self, stage: Stage, batches: Cursor) -> Result<()> {
        for batch in batches {
            self.spec.context.check_cancel()?;
            self.add(stage, &batch?)?;
        }
        Ok(())
    }

    /// The number of times that this aggregation has shuffled the rows.
    fn level(&self) -> u32 {
        self.partitioner.level - FIRST_SHUFFLE_LEVEL
    }

    fn add(&mut self, stage: Stage, batch: &Batch) -> Result<()> {
        if stage == Stage::Raw
            && self.rows_to_bypass > 0
            && let Some(overflow) = &mut self.overflow
        {
            self.rows_to_bypass = self.rows_to_bypass.saturating_sub(batch.rows);
            return overflow.raw.push(batch);
        }
        let groups = self.groups.assign(&self.spec.keys_of(batch));
        self.accumulators.grow(self.groups.len());
        self.accumulators.fold(stage, batch, Groups::Each(&groups))?;
        self.rows_folded += batch.rows;
        if !self.has_room() {
            // If most rows made a group of their own, folding them was wasted work.
            let barely_shrinks = 3 * self.groups.len() > 2 * self.rows_folded;
            self.rows_to_bypass = if barely_shrinks { 32 * self.rows_folded } else { 0 };
            self.empty_table()?;
        }
        Ok(())
    }

    fn memory_bytes(&self) -> usize {
        self.groups.memory_bytes() + self.accumulators.memory_bytes()
    }

    fn has_room(&mut self) -> bool {
        let context = &self.spec.context;
        let bytes = self.memory_bytes();
        // Another shuffle would not divide these groups, so they stay whatever they take.
        if self.level() >= MAX_LEVEL || (self.level() > 0 && self.groups.len() == 1) {
            self.reservation.resize(bytes);
            return true;
        }
        let forced = self.level() == 0 && context.settings().force_spill;
        !forced
            && self.groups.len() <= self.max_groups
            && context.may_work_on(&mut self.reservation, bytes)
    }

    /// The rows for all groups. The table starts again, empty.
    fn take_rows(&mut self, stage: Stage) -> Cursor {
        let next = GroupTable::new(self.spec.key_types(), self.groups.len().min(CACHED_GROUPS));
        let groups = std::mem::replace(&mut self.groups, next);
        self.rows_folded = 0;
        std::mem::replace(&mut self.accumulators, Accumulators::new(&self.spec))
            .into_rows(stage, groups.into_keys())
    }

    /// Moves the groups into the shuffle, as partial rows.
    fn empty_table(&mut self) -> Result<&mut Overflow> {
        let mut rows = self.take_rows(Stage::Partial);
        let writer = |types| ShuffleWriter::new(&self.partitioner, types, &self.spec.context);
        let writers = self.overflow.get_or_insert_with(|| Overflow {
            partial: writer(&self.spec.partial_types),
            raw: writer(&self.spec.raw_types),
        });
        for batch in &mut rows {
            writers.partial.push(&batch?)?;
        }
        self.reservation.resize(0);
        Ok(writers)
    }

    fn into_overflow(mut self) -> Result<Overflow> {
        self.empty_table()?;
        Ok(self.overflow.expect("emptying the table starts the shuffles"))
    }

    /// The results, given that this aggregator has seen every row of its groups.
    fn finish(mut self) -> Result<Cursor> {
        if self.overflow.is_none() {
            return Ok(with_reservation(self.take_rows(Stage::Final), self.reservation));
        }
        let spec = self.spec.clone();
        let level = self.level();
        let Overflow { partial, raw } = self.into_overflow()?;
        let partial = Shuffled::finish(vec![partial])?;
        let raw = Shuffled::finish(vec![raw])?;
        Ok(flat_map_cursor((0..raw.parts()).map(Ok), move |part| {
            aggregate_overflow(&spec, &partial, &raw, part, level + 1)
        }))
    }
}

//! Hash aggregation, on all threads and within the memory budget.
//!
//! Each thread folds its rows into a table of its own. A table that grows too large is emptied into a shuffle as
//! partial rows, and if folding was not shrinking the data, raw rows follow them unfolded for a while. Each part
//! of the shuffle is then aggregated on its own, in the same way.

use std::sync::Arc;

use super::groups::GroupTable;
use super::layout::{Accumulators, Layout, Stage};
use crate::error::Result;
use crate::exec::parallel::{drain, map_in_parallel};
use crate::exec::shuffle::{Partitioner, ShuffleWriter, Shuffled};
use crate::exec::source::{Cursor, Source, SourceRef, cursor_from, flat_map_cursor, source_from, source_of};
use crate::expr::aggregate::Groups;
use crate::memory::Reservation;
use crate::types::Batch;

/// The most groups in a table that stays in cache.
const CACHED_GROUPS: usize = 1 << 15;

/// With up to this many groups expected, each thread's table may hold them all.
const HELD_GROUPS: usize = 1 << 20;

/// A part that outgrows memory is split this many ways.
const SPLIT_PARTS: usize = 64;

/// Past this many splits, a part that is still too large is a few groups, which cannot be divided.
const MAX_LEVEL: u32 = 4;

/// Aggregates raw rows that are arranged in no useful way.
pub fn aggregate(layout: Arc<Layout>, input: &dyn Source, expected_groups: f64) -> Result<SourceRef> {
    let context = layout.context.clone();
    let parts = ((expected_groups as usize / CACHED_GROUPS).next_power_of_two())
        .clamp(8 * context.threads(), 1024.max(8 * context.threads()));
    let max_groups = if expected_groups as usize <= HELD_GROUPS { 2 * HELD_GROUPS } else { CACHED_GROUPS };
    let new_state = || Aggregator::new(&layout, parts, 0, max_groups);
    let mut all = drain(&context, input, new_state, |aggregator, _, batch| aggregator.add(Stage::Raw, &batch))?;

    let others: usize = all[1..].iter().map(|aggregator| aggregator.groups.len()).sum();
    if others <= CACHED_GROUPS && all.iter().all(|aggregator| aggregator.overflow.is_none()) {
        for mut other in all.split_off(1) {
            other.take_rows(Stage::Partial).try_for_each(|batch| all[0].add(Stage::Partial, &batch?))?;
        }
        if all[0].overflow.is_none() {
            return Ok(source_of(all, Aggregator::finish));
        }
    }
    let (partial, raw) = map_in_parallel(&context, all, Aggregator::into_overflow)?.into_iter().unzip();
    let (partial, raw) = (Shuffled::combine(partial, &context)?, Shuffled::combine(raw, &context)?);
    Ok(source_from(parts, move |part| {
        aggregate_part(&layout, [(Stage::Partial, partial.read(part)), (Stage::Raw, raw.read(part))], 1)
    }))
}

/// Aggregates rows that hold whole groups, on this thread. `level` is the number of shuffles they have been through.
pub fn aggregate_part(
    layout: &Arc<Layout>,
    inputs: impl IntoIterator<Item = (Stage, Cursor)>,
    level: u32,
) -> Result<Cursor> {
    let parts = if layout.context.settings().force_spill && level == 0 { 2 } else { SPLIT_PARTS };
    let mut aggregator = Aggregator::new(layout, parts, level, u32::MAX as usize / 4);
    for (stage, batches) in inputs {
        for batch in batches {
            layout.context.check_cancel()?;
            aggregator.add(stage, &batch?)?;
        }
    }
    aggregator.finish()
}

struct Aggregator {
    layout: Arc<Layout>,
    groups: GroupTable,
    accumulators: Accumulators,
    max_groups: usize,
    /// The rows that have gone into the table.
    rows_folded: usize,
    /// The raw rows that are still to pass the table by.
    rows_to_bypass: usize,
    /// The shuffles of partial and of raw rows, once the table has been emptied.
    overflow: Option<(ShuffleWriter, ShuffleWriter)>,
    partitioner: Partitioner,
    reservation: Reservation,
}

impl Aggregator {
    fn new(layout: &Arc<Layout>, parts: usize, level: u32, max_groups: usize) -> Self {
        Self {
            groups: GroupTable::new(layout.key_types()),
            accumulators: Accumulators::new(layout),
            max_groups,
            rows_folded: 0,
            rows_to_bypass: 0,
            overflow: None,
            // A join's levels are kept apart from these, since its part may have been split on the same keys.
            partitioner: Partitioner::by_hash((0..layout.keys).collect(), parts, 100 + level),
            reservation: layout.context.reservation(),
            layout: layout.clone(),
        }
    }

    fn level(&self) -> u32 {
        self.partitioner.level - 100
    }

    fn add(&mut self, stage: Stage, batch: &Batch) -> Result<()> {
        if let (Stage::Raw, 1.., Some((_, raw))) = (stage, self.rows_to_bypass, &mut self.overflow) {
            self.rows_to_bypass = self.rows_to_bypass.saturating_sub(batch.rows);
            return raw.push(batch);
        }
        let groups = self.groups.assign(&self.layout.keys_of(batch));
        self.accumulators.grow(self.groups.len());
        self.accumulators.fold(stage, batch, Groups::Each(&groups))?;
        self.rows_folded += batch.rows;
        if !self.has_room() {
            let barely_shrinks = 3 * self.groups.len() > 2 * self.rows_folded;
            self.rows_to_bypass = if barely_shrinks { 32 * self.rows_folded } else { 0 };
            self.empty_table()?;
        }
        Ok(())
    }

    fn has_room(&mut self) -> bool {
        let (context, bytes) = (&self.layout.context, self.groups.memory_bytes() + self.accumulators.memory_bytes());
        if self.level() >= MAX_LEVEL || (self.level() > 0 && self.groups.len() == 1) {
            self.reservation.resize(bytes);
            return true;
        }
        let forced = self.level() == 0 && context.settings().force_spill;
        !forced && self.groups.len() <= self.max_groups && context.may_work_on(&mut self.reservation, bytes)
    }

    fn take_rows(&mut self, stage: Stage) -> Cursor {
        let groups = std::mem::replace(&mut self.groups, GroupTable::new(self.layout.key_types()));
        self.rows_folded = 0;
        std::mem::replace(&mut self.accumulators, Accumulators::new(&self.layout)).into_rows(stage, groups.into_keys())
    }

    fn empty_table(&mut self) -> Result<&mut (ShuffleWriter, ShuffleWriter)> {
        let mut rows = self.take_rows(Stage::Partial);
        let writer = |types| ShuffleWriter::new(&self.partitioner, types, &self.layout.context);
        let writers =
            self.overflow.get_or_insert_with(|| (writer(&self.layout.partial_types), writer(&self.layout.raw_types)));
        rows.try_for_each(|batch| writers.0.push(&batch?))?;
        self.reservation.resize(0);
        Ok(writers)
    }

    fn into_overflow(mut self) -> Result<(ShuffleWriter, ShuffleWriter)> {
        self.empty_table()?;
        Ok(self.overflow.expect("emptying the table starts the shuffles"))
    }

    /// The results, given that this aggregator has seen every row of its groups.
    fn finish(mut self) -> Result<Cursor> {
        if self.overflow.is_none() {
            let mut rows = self.take_rows(Stage::Final);
            return Ok(cursor_from(move || {
                let _paid_for = &self.reservation;
                rows.next().transpose()
            }));
        }
        let (layout, level) = (self.layout.clone(), self.level());
        let (partial, raw) = self.into_overflow()?;
        let (partial, raw) = (Shuffled::finish(vec![partial])?, Shuffled::finish(vec![raw])?);
        Ok(flat_map_cursor((0..raw.parts()).map(Ok), move |part| {
            aggregate_part(&layout, [(Stage::Partial, partial.read(part)), (Stage::Raw, raw.read(part))], level + 1)
        }))
    }
}

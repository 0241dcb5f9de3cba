//! Puts rows in the order in which they are stored, by an external sort: by partition, bucket and
//! sort columns.
//!
//! Partition and bucket travel as one extra integer column. Where a layout has no sort columns,
//! that integer also holds the input's part, so that rows keep their order and whatever clustering
//! they came with.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::groups::BucketSlot;
use super::input::WriteInput;
use super::layout::{bucket_columns, sort_columns};
use super::partitions::{KnownTargets, TargetPartition, TargetPartitions};
use super::store::RunStore;
use crate::base::error::Result;
use crate::catalog::{Layout, Table};
use crate::exec::OperatorContext;
use crate::exec::parallel::drain;
use crate::exec::sort::{KeyColumn, Sorter};
use crate::storage::columnar::Run;
use crate::types::bucket::bucket_numbers;
use crate::types::{Batch, Column, DataType, SortOrder};

/// One thread's sorter for the partitions that have one layout. Nearly always all have the same.
struct LayoutSorter {
    layout: Layout,
    coding: SlotCoding,
    sorter: Sorter,
}

#[derive(Default)]
struct ArrangeWorker {
    sorters_by_layout: BTreeMap<usize, LayoutSorter>,
    known: KnownTargets,
    /// The rows that this thread has seen of each partition.
    rows: Vec<u64>,
}

/// Packs a partition, a bucket and a part of the input into one integer that sorts by them:
/// `(partition * buckets + bucket) * parts + part`.
#[derive(Clone, Copy)]
struct SlotCoding {
    buckets: i64,
    parts: i64,
}

impl SlotCoding {
    fn new(layout: &Layout, parts: usize) -> Self {
        let buckets = layout.bucketing.as_ref().map_or(1, |bucketing| bucketing.count.into());
        let keeps_order =
            layout.sorted_by.is_empty() && (parts as i64).saturating_mul(buckets) < 1 << 32;
        Self { buckets, parts: if keeps_order { parts.max(1) as i64 } else { 1 } }
    }

    /// Splits a sorted batch where its last column changes slot, and drops that column.
    fn divide(self, mut batch: Batch) -> Vec<(BucketSlot, Batch)> {
        let codes = batch.columns.pop().expect("the slots are the last column").ints();
        let mut pieces = Vec::new();
        let mut start = 0;
        while let Some(code) = codes.get(start) {
            let slot = code / self.parts;
            let rows = codes[start..].partition_point(|&code| code < (slot + 1) * self.parts);
            let slot = BucketSlot {
                partition: (slot / self.buckets) as usize,
                bucket: (slot % self.buckets) as u32,
            };
            pieces.push((slot, batch.slice(start, rows)));
            start += rows;
        }
        pieces
    }
}

/// Sorts and stores the input, and returns each partition's run.
pub fn sort_and_store(
    input: &WriteInput,
    targets: &TargetPartitions,
    context: &OperatorContext,
) -> Result<BTreeMap<usize, Run>> {
    let workers = drain(context, &*input.source, ArrangeWorker::default, |worker, part, batch| {
        worker.push(input, targets, part, &batch, context)
    })?;
    // Add up the threads' counts, and bring together their sorters for each layout.
    let mut rows = vec![0; workers.iter().map(|worker| worker.rows.len()).max().unwrap_or(0)];
    let mut by_layout = BTreeMap::new();
    for worker in workers {
        for (total, rows) in rows.iter_mut().zip(worker.rows) {
            *total += rows;
        }
        for (number, LayoutSorter { layout, coding, sorter }) in worker.sorters_by_layout {
            let (_, _, sorters) = by_layout.entry(number).or_insert((layout, coding, Vec::new()));
            sorters.push(sorter);
        }
    }
    let mut runs = BTreeMap::new();
    for (layout, coding, sorters) in by_layout.into_values() {
        let sorted = Sorter::finish_all(sorters, context)?.into_source(0)?;
        let store = RunStore::new(input.table, &layout, &rows, context)?;
        runs.extend(store.run(&*sorted, &|_, batch| Ok(coding.divide(batch)))?);
    }
    Ok(runs)
}

impl ArrangeWorker {
    fn push(
        &mut self,
        input: &WriteInput,
        targets: &TargetPartitions,
        part: usize,
        batch: &Batch,
        context: &OperatorContext,
    ) -> Result<()> {
        let stored = input.columns.checked(batch)?;
        let found =
            self.known.of_rows(&batch.project(&input.dynamic).columns, batch.rows, targets)?;
        self.rows.resize(
            found.iter().map(|target| target.number + 1).fold(self.rows.len(), usize::max),
            0,
        );
        for same in found.chunk_by(|a, b| a.number == b.number) {
            self.rows[same[0].number] += same.len() as u64;
        }
        // Each layout has its own sorter, which gets the rows of the partitions that have it.
        let layouts: BTreeSet<_> =
            found.chunk_by(|a, b| a.layout == b.layout).map(|same| same[0].layout).collect();
        for &layout in &layouts {
            let layout_sorter = match self.sorters_by_layout.entry(layout) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    entry.insert(LayoutSorter::new(input, targets.layout(layout), context)?)
                }
            };
            let mut rows = layout_sorter.with_slots(input.table, stored.clone(), &found, part)?;
            if layouts.len() > 1 {
                let has_layout = |&row: &u32| found[row as usize].layout == layout;
                rows = rows.gather(&(0..batch.rows as u32).filter(has_layout).collect::<Vec<_>>());
            }
            layout_sorter.sorter.push(rows)?;
        }
        Ok(())
    }
}

impl LayoutSorter {
    fn new(input: &WriteInput, layout: Layout, context: &OperatorContext) -> Result<Self> {
        let table = input.table;
        let mut keys =
            vec![KeyColumn { position: table.columns.len(), order: SortOrder::ASCENDING }];
        keys.extend(sort_columns(table, &layout)?);
        let types = table
            .columns
            .iter()
            .map(|column| column.data_type.clone())
            .chain([DataType::BigInt])
            .collect();
        let coding = SlotCoding::new(&layout, input.source.parts());
        Ok(Self { layout, coding, sorter: Sorter::new(types, keys, context) })
    }

    /// Appends the column of slot codes.
    fn with_slots(
        &self,
        table: &Table,
        mut batch: Batch,
        targets: &[TargetPartition],
        part: usize,
    ) -> Result<Batch> {
        let buckets = match &self.layout.bucketing {
            Some(bucketing) => {
                let (positions, types) = bucket_columns(table, &self.layout)?;
                bucket_numbers(
                    &batch.project(&positions).columns,
                    &types,
                    batch.rows,
                    bucketing.count,
                )
            }
            None => vec![0; batch.rows],
        };
        let SlotCoding { buckets: count, parts } = self.coding;
        let part = part as i64 % self.coding.parts;
        let code = |(target, bucket): (&TargetPartition, u32)| {
            (target.number as i64 * count + i64::from(bucket)) * parts + part
        };
        batch.columns.push(Column::from(targets.iter().zip(buckets).map(code).collect::<Vec<_>>()));
        Ok(batch)
    }
}

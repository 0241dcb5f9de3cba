//! Stores many rows into the buckets of one partition: shuffles them by bucket, and sorts each
//! bucket on its own.
//!
//! That moves each row once and sorts it at most once, where [`arrange`](super::arrange) sorts it
//! into a run and again in the merge. But a bucket too large to sort in cache would be sorted twice
//! all the same, and might spill twice.

use std::collections::BTreeMap;

use super::groups::BucketSlot;
use super::input::WriteInput;
use super::layout::{bucket_columns, sort_columns};
use super::store::RunStore;
use crate::base::error::Result;
use crate::catalog::Layout;
use crate::exec::OperatorContext;
use crate::exec::adapters::{map_batches, map_parts};
use crate::exec::shuffle::{Partitioner, Shuffled};
use crate::exec::sort::Sorter;
use crate::plan::Scheme;
use crate::storage::columnar::Run;

/// With fewer rows, sorting costs little, and keeps exactly the order in which they came.
const MIN_ROWS: f64 = 500_000.0;

/// With more, a shuffle's writes are too scattered for the cache.
const MAX_BUCKETS: u32 = 4096;

/// What can be sorted in one piece at about the speed of the cache.
const MAX_SORTED_BUCKET_BYTES: usize = 12 << 20;

/// Whether scattering is likely to be quicker than one sort of all the rows.
pub fn suits(input: &WriteInput, layout: &Layout, context: &OperatorContext) -> bool {
    let Some(buckets) = layout.bucketing.as_ref().map(|bucketing| bucketing.count) else {
        return false;
    };
    let bucket_bytes = (input.estimated_bytes / u64::from(buckets)) as usize;
    input.estimated_rows >= MIN_ROWS
        && (2 * context.threads() as u32..=MAX_BUCKETS).contains(&buckets)
        && (layout.sorted_by.is_empty()
            || bucket_bytes <= MAX_SORTED_BUCKET_BYTES.min(context.memory_per_thread() / 4))
}

/// Returns the partition's run, as partition 0's.
pub fn scatter_and_store(
    input: &WriteInput,
    layout: &Layout,
    context: &OperatorContext,
) -> Result<BTreeMap<usize, Run>> {
    let types: Vec<_> = input.table.columns.iter().map(|column| column.data_type.clone()).collect();
    let (keys, key_types) = bucket_columns(input.table, layout)?;
    let parts = layout.bucketing.as_ref().map_or(1, |bucketing| bucketing.count as usize);
    let by_bucket = Partitioner { keys, scheme: Scheme::Buckets(key_types), parts, level: 0 };
    let columns = input.columns.clone();
    let rows = map_batches(input.source.clone(), move |batch| columns.checked(&batch));
    let mut buckets = Shuffled::of(&*rows, &by_bucket, &types, context)?.into_source();

    let order = sort_columns(input.table, layout)?;
    let sorting = context.clone();
    if !order.is_empty() {
        buckets = map_parts(buckets, move |rows| {
            Sorter::new(types.clone(), order.clone(), &sorting).with_long_runs().sort(rows)
        });
    }
    let slot = |bucket| BucketSlot { partition: 0, bucket: bucket as u32 };
    RunStore::new(input.table, layout, &[], context)?
        .run(&*buckets, &|bucket, batch| Ok(vec![(slot(bucket), batch)]))
}

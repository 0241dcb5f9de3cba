//! Divides sorted buckets by ranges of their first sort column, so that several threads can merge
//! one bucket.

use std::sync::Arc;

use super::group::RowGroup;
use super::scanner::Scanner;
use super::segments::Segment;
use super::tested::TestedColumns;
use crate::base::error::Result;
use crate::base::search::try_partition_point;
use crate::exec::OperatorContext;
use crate::exec::key_ranges::KeyRanges;
use crate::plan::Scan;
use crate::storage::columnar::{RunIndex, SelectedRows};
use crate::types::sort_key::compare_values;
use crate::types::{Column, SortOrder};

/// A range has at least this many rows of a bucket, to pay for finding its ends.
const MIN_RANGE_ROWS: u64 = 1 << 17;
/// The ranges of all buckets together, for each thread.
const PARTS_PER_THREAD: usize = 8;

/// Ranges that divide the rows of a scan about evenly, unless its `buckets` are enough as they are.
/// They are judged from the bounds of its row groups.
pub fn choose(scan: &Scan, buckets: usize, context: &OperatorContext) -> Result<Option<KeyRanges>> {
    let rows: u64 = scan.partitions.iter().map(|partition| partition.rows()).sum();
    let min_rows = if context.settings().force_spill { 1 } else { MIN_RANGE_ROWS };
    let wanted = (PARTS_PER_THREAD * context.threads()).div_ceil(buckets);
    let count = wanted.min((rows / min_rows) as usize / buckets);
    let key = scan.partitions.iter().find_map(|partition| partition.layout.sorted_by.first());
    let Some(key) = key.filter(|_| count > 1 && context.threads() > 1) else { return Ok(None) };
    let Some(column) = scan.table.column_by_id(key.column) else { return Ok(None) };

    let reader = context.execution.snapshot.reader(&scan.table);
    let mut bounds = Vec::new();
    for run in scan.partitions.iter().flat_map(|partition| &partition.runs) {
        let index = RunIndex::of(run, &reader)?;
        let stored = index.column(key.column, &reader)?;
        if let Some(stored) = stored.filter(|stored| stored.data_type == column.data_type) {
            let of_groups = (0..index.groups()).filter_map(|group| stored.summary(group).bounds);
            bounds
                .extend(of_groups.flat_map(|(least, greatest)| [least.clone(), greatest.clone()]));
        }
    }
    bounds.sort();
    if key.descending {
        bounds.reverse();
    }
    let mut splitters: Vec<_> =
        (1..count).filter_map(|range| bounds.get(range * bounds.len() / count)).collect();
    splitters.dedup();
    let splitters = Column::from_scalars(&column.data_type, splitters);
    Ok(Some(KeyRanges { splitters, order: SortOrder::stored(key.descending) }))
}

/// The rows of a sorted stream that are in one range. `column` is the scan's first sort column.
pub fn cut(
    scanner: &Arc<Scanner>,
    stream: &[Segment],
    column: usize,
    ranges: &KeyRanges,
    range: usize,
) -> Result<Vec<Segment>> {
    // Where the rows after a splitter begin: a segment, and a row of its group.
    let end_of = |splitter: usize| -> Result<(usize, usize)> {
        let is_within = |group: &mut RowGroup, row: usize| {
            let key = group.column(column, SelectedRows::span(row, 1))?;
            Ok(compare_values(&key, 0, &ranges.splitters, splitter, ranges.order).is_le())
        };
        let place = try_partition_point(0..stream.len(), |place| {
            is_within(&mut RowGroup::new(scanner, &stream[place]), stream[place].rows.end - 1)
        })?;
        let Some(segment) = stream.get(place) else { return Ok((place, 0)) };
        let mut group = RowGroup::new(scanner, segment);
        Ok((place, try_partition_point(segment.rows.clone(), |row| is_within(&mut group, row))?))
    };
    let start = if range == 0 { (0, 0) } else { end_of(range - 1)? };
    let end = if range + 1 == ranges.count() { (stream.len(), 0) } else { end_of(range)? };

    let mut within = Vec::new();
    for (place, segment) in stream.iter().enumerate().take(end.0 + 1).skip(start.0) {
        let first = (place, segment.rows.start).max(start).1;
        let last = (place, segment.rows.end).min(end).1;
        if first < last {
            within.push(Segment { rows: first..last, ..segment.clone() });
        }
    }
    Ok(within)
}

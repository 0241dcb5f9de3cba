//! Finds the rows of a partition that have given values, where few row groups can hold them.
//!
//! The bucket and the bounds say which groups those are. Within one, a binary search finds the rows
//! if the column is in order, and otherwise its encoded values are tested.

use std::ops::Bound::Included;
use std::ops::Range;
use std::sync::Arc;

use crate::base::error::Result;
use crate::base::search::try_partition_point;
use crate::catalog::{Layout, Partition, SortColumn};
use crate::expr::Field;
use crate::plan::ScanColumn;
use crate::storage::ExtentReader;
use crate::storage::columnar::{
    ChunkFilter, ColumnChunk, Deletes, Run, RunColumn, RunIndex, ScanFilter, SelectedRows,
};
use crate::types::bucket::bucket_numbers;
use crate::types::filter::ColumnFilter;
use crate::types::{Batch, Column, DataType, Scalar};

/// Past these, a scan does better: it runs on all threads, and keeps to the memory limit.
const MAX_RUNS: usize = 1000;
const MAX_GROUPS: usize = 8;
const MAX_SORTED_GROUPS: usize = 100;
const MAX_ROWS: usize = 256;
const MAX_BYTES: usize = 1 << 20;

/// A stored column, and the value that it must have. That is not NULL.
pub struct SoughtKey<'a> {
    pub column: u32,
    pub data_type: &'a DataType,
    pub value: &'a Scalar,
}

/// Some rows of one row group.
struct Candidate {
    /// The run's place in its partition.
    run: usize,
    index: Arc<RunIndex>,
    /// One for each key.
    columns: Vec<Arc<RunColumn>>,
    group: usize,
    rows: Range<u32>,
    /// Whether they are all in one bucket, and so in the partition's order.
    is_sorted: bool,
}

/// The rows that have all the `keys`, as `fields`, whose values come from `sources`. `None` if
/// there are too many to look at.
pub fn seek(
    partition: &Partition,
    keys: &[SoughtKey],
    fields: &[Field],
    sources: &[ScanColumn],
    reader: &ExtentReader,
) -> Result<Option<Vec<Batch>>> {
    let Some(candidates) = candidates(partition, keys, reader)? else { return Ok(None) };
    let mut batches = Vec::new();
    for candidate in &candidates {
        let rows = candidate.matches(partition, keys, reader)?;
        if rows.is_empty() {
            continue;
        }
        if rows.len() > MAX_ROWS {
            return Ok(None);
        }
        let mut columns = Vec::with_capacity(fields.len());
        for (field, source) in fields.iter().zip(sources) {
            let constant =
                |value| Column::from_scalars(&field.data_type, [value]).repeat(0, rows.len());
            columns.push(match *source {
                ScanColumn::Partition(place) => constant(&partition.key[place]),
                ScanColumn::Stored(id)
                    if let Some(key) = keys.iter().find(|it| it.column == id) =>
                {
                    constant(key.value)
                }
                ScanColumn::Stored(id) => match candidate.index.column(id, reader)? {
                    // The column is younger than the run.
                    None => Column::all_null(&field.data_type, rows.len()),
                    Some(stored) if is_readable(&stored, &field.data_type, rows.len()) => {
                        stored.chunk(candidate.group, reader)?.decode(SelectedRows::of(&rows))?
                    }
                    Some(_) => return Ok(None),
                },
                ScanColumn::RowId | ScanColumn::Linked { .. } => return Ok(None),
            });
        }
        batches.push(Batch::new(columns, rows.len()));
    }
    Ok(Some(batches))
}

fn is_readable(stored: &RunColumn, data_type: &DataType, rows: usize) -> bool {
    stored.data_type.widens_in_storage_to(data_type) && stored.mean_bytes() * rows <= MAX_BYTES
}

/// The row groups that may have the keys, unless they are too many.
fn candidates(
    partition: &Partition,
    keys: &[SoughtKey],
    reader: &ExtentReader,
) -> Result<Option<Vec<Candidate>>> {
    if keys.is_empty() || partition.runs.len() > MAX_RUNS {
        return Ok(None);
    }
    let bucket = bucket_of(keys, &partition.layout);
    let is_sorted = bucket.is_some() || partition.layout.bucketing.is_none();
    let first = partition.layout.sorted_by.first().map(|sort| sort.column);
    let is_searched = is_sorted && keys.iter().any(|key| Some(key.column) == first);
    let max_groups = if is_searched { MAX_SORTED_GROUPS } else { MAX_GROUPS };
    let mut candidates = Vec::new();
    for (place, run) in partition.runs.iter().enumerate() {
        let index = RunIndex::of(run, reader)?;
        let mut columns = Vec::with_capacity(keys.len());
        for key in keys {
            match index.column(key.column, reader)? {
                Some(stored) if is_readable(&stored, key.data_type, 1) => columns.push(stored),
                _ => return Ok(None),
            }
        }
        let rows = match bucket {
            Some(bucket) => index.rows_of_bucket(bucket),
            None => 0..run.rows,
        };
        if rows.is_empty() {
            continue;
        }
        let mut groups = index.group_of(rows.start)..index.group_of(rows.end - 1) + 1;
        for (column, key) in columns.iter().zip(keys) {
            groups = column.narrow_groups(groups, key.value);
        }
        for group in groups {
            if !columns.iter().zip(keys).all(|(column, key)| column.may_have(group, key.value)) {
                continue;
            }
            if candidates.len() == max_groups {
                return Ok(None);
            }
            let Range { start, end } = index.group_rows(group);
            candidates.push(Candidate {
                run: place,
                index: index.clone(),
                columns: columns.clone(),
                group,
                rows: (rows.start.max(start) - start) as u32..(rows.end.min(end) - start) as u32,
                is_sorted,
            });
        }
    }
    Ok(Some(candidates))
}

/// The one bucket that can have the keys, if they include every bucket column.
fn bucket_of(keys: &[SoughtKey], layout: &Layout) -> Option<u32> {
    let bucketing = layout.bucketing.as_ref()?;
    let mut values = Vec::new();
    let mut types = Vec::new();
    for id in &bucketing.columns {
        let key = keys.iter().find(|key| key.column == *id)?;
        values.push(Column::from_scalars(key.data_type, [key.value]));
        types.push(key.data_type.clone());
    }
    bucket_numbers(&values, &types, 1, bucketing.count).pop()
}

impl Candidate {
    /// Those of its rows that have the keys, and are not deleted.
    fn matches(
        &self,
        partition: &Partition,
        keys: &[SoughtKey],
        reader: &ExtentReader,
    ) -> Result<Vec<u32>> {
        // Each sort column in turn is in order among the rows that agree on those before it.
        let mut span = self.rows.clone();
        let mut untested: Vec<usize> = (0..keys.len()).collect();
        for SortColumn { column, descending } in &partition.layout.sorted_by {
            let found = untested.iter().position(|&key| keys[key].column == *column);
            let Some(place) = found.filter(|_| self.is_sorted) else { break };
            let key = untested.remove(place);
            let chunk = self.columns[key].chunk(self.group, reader)?;
            span = equal_range(&chunk, span, keys[key].value, *descending)?;
        }

        let mut rows: Option<Vec<u32>> = None;
        for key in untested {
            let within = SelectedRows::span(span.start as usize, span.len());
            let within = rows.as_deref().map_or(within, SelectedRows::of);
            if within.len() == 0 {
                return Ok(Vec::new());
            }
            rows = Some(self.select(key, &keys[key], within, reader)?);
        }
        let rows = rows.unwrap_or_else(|| span.collect());
        self.without_deleted(rows, &partition.runs[self.run], reader)
    }

    /// Those of the rows that have one key, whose place among the keys is `place`.
    fn select(
        &self,
        place: usize,
        key: &SoughtKey,
        rows: SelectedRows,
        reader: &ExtentReader,
    ) -> Result<Vec<u32>> {
        let column = &self.columns[place];
        let chunk = column.chunk(self.group, reader)?;
        // Most columns that are known to be unique ascend. If this one does not, the search can only
        // miss the value.
        if column.is_unique()
            && let SelectedRows::Span { start, len } = rows
        {
            let row =
                first_row(start..start + len, |row| Ok(value_at(&chunk, row)? >= *key.value))?;
            if row < start + len && value_at(&chunk, row)? == *key.value {
                return Ok(vec![row]);
            }
        }
        let equal = ColumnFilter::Range(Included(key.value.clone()), Included(key.value.clone()));
        let mut filter = ChunkFilter::new(Arc::new(ScanFilter::new(equal, key.data_type)));
        filter.prepare(&chunk);
        filter.select(&chunk, rows)
    }

    fn without_deleted(
        &self,
        mut rows: Vec<u32>,
        run: &Run,
        reader: &ExtentReader,
    ) -> Result<Vec<u32>> {
        let Range { start, end } = self.index.group_rows(self.group);
        if !rows.is_empty()
            && let Some(deletes) = Deletes::of(run, reader)?
            && let Some(deleted) = deletes.in_group(self.group, (end - start) as usize)?
        {
            rows.retain(|&row| deleted[row as usize / 64] >> (row % 64) & 1 == 0);
        }
        Ok(rows)
    }
}

/// Those of the rows, which are in order, that have the value.
pub(super) fn equal_range(
    chunk: &ColumnChunk,
    rows: Range<u32>,
    value: &Scalar,
    descending: bool,
) -> Result<Range<u32>> {
    let order = |row| -> Result<_> {
        let order = value_at(chunk, row)?.cmp(value);
        Ok(if descending { order.reverse() } else { order })
    };
    let start = first_row(rows.clone(), |row| Ok(order(row)?.is_ge()))?;
    // Few rows are expected, so the end is sought close by first.
    let mut reach = 1;
    while start + reach < rows.end && order(start + reach)?.is_eq() {
        reach *= 2;
    }
    let end = first_row(start..rows.end.min(start + reach), |row| Ok(order(row)?.is_gt()))?;
    Ok(start..end)
}

/// The first of the rows from which on `is_reached` holds, or their end.
fn first_row(rows: Range<u32>, is_reached: impl Fn(u32) -> Result<bool>) -> Result<u32> {
    let is_before = |row: usize| is_reached(row as u32).map(|reached| !reached);
    let row = try_partition_point(rows.start as usize..rows.end as usize, is_before)?;
    Ok(row as u32)
}

fn value_at(chunk: &ColumnChunk, row: u32) -> Result<Scalar> {
    Ok(chunk.decode(SelectedRows::span(row as usize, 1))?.scalar(0))
}

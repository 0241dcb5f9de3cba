//! Decides which rows a scan has to look at. Partitions, runs and row groups are skipped by their
//! bounds, and buckets by the values that the filters allow in the bucket columns.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, Range};
use std::sync::Arc;

use super::row_tests::ScanTest;
use super::scanner::Scanner;
use crate::base::error::{Result, bail};
use crate::catalog::{Bucketing, Partition};
use crate::expr::Field;
use crate::plan::{Scan, ScanColumn, ScanParts};
use crate::storage::columnar::{
    Deletes, FilterVerdict, Run, RunColumn, RunIndex, ScanFilter, SelectedRows,
};
use crate::types::bucket::bucket_numbers;
use crate::types::filter::ColumnFilter;
use crate::types::{Column, Scalar};

/// With more keys than this, nearly every bucket has one.
const MAX_KEYS_TO_HASH: usize = 1 << 16;

/// A run, with what the scan needs of it.
pub struct ScannedRun {
    pub index: Arc<RunIndex>,
    pub deletes: Option<Arc<Deletes>>,
    /// One for each of the scan's columns.
    pub sources: Vec<ColumnSource>,
}

/// Where a column's values come from.
#[derive(Clone)]
pub enum ColumnSource {
    Stored(Arc<RunColumn>),
    /// Stored in a type that the column no longer has, so that nothing known of the stored values
    /// holds.
    Retyped(Arc<RunColumn>),
    /// One row: a partition's value, or NULL for a column that is younger than the run.
    Constant(Column),
    /// The id of the run's first row.
    RowId(u64),
}

impl ColumnSource {
    /// What the bounds say of the filter, for one row group or, with `None`, for the whole run.
    pub fn judge(&self, filter: &ScanFilter, group: Option<usize>) -> FilterVerdict {
        match self {
            Self::Stored(column) => {
                filter.judge(&group.map_or(column.summary_of_run(), |group| column.summary(group)))
            }
            Self::Constant(value) if filter.select(value, SelectedRows::span(0, 1)).is_empty() => {
                FilterVerdict::NoRow
            }
            Self::Constant(_) => FilterVerdict::EveryRow,
            Self::Retyped(_) | Self::RowId(_) => FilterVerdict::SomeRows,
        }
    }
}

/// Consecutive rows of one row group.
#[derive(Clone)]
pub struct Segment {
    pub run: Arc<ScannedRun>,
    pub group: usize,
    pub rows: Range<usize>,
}

/// The segments of one bucket of one run, in order.
pub struct Stream {
    pub bucket: u32,
    pub segments: Vec<Segment>,
}

impl Scanner {
    /// The rows that the scan has to look at, in all its partitions.
    pub fn streams(&self, scan: &Scan, parts: ScanParts) -> Result<Vec<Stream>> {
        // Row ids count through the whole table, including the partitions that are not scanned.
        let needs_ids = self.columns.iter().any(|(_, column)| *column == ScanColumn::RowId);
        let all = if needs_ids {
            self.context.execution.snapshot.partitions(&self.table)?
        } else {
            Vec::new()
        };
        let first_ids = first_row_ids(&all);
        let mut streams = Vec::new();
        for partition in &scan.partitions {
            self.context.check_cancel()?;
            let first_id = first_ids.get(&partition.key[..]).copied().unwrap_or(0);
            streams.extend(self.streams_of(partition, first_id, parts)?);
        }
        Ok(streams)
    }

    /// What is left of a partition after skipping. In a scan by morsels, a stream may have several
    /// buckets.
    fn streams_of(
        &self,
        partition: &Partition,
        mut row_id: u64,
        parts: ScanParts,
    ) -> Result<Vec<Stream>> {
        // First try the partition columns alone. Until a run is opened, every other column stands
        // as a row id, which rules nothing out.
        let constant = |(field, column): &(Field, ScanColumn)| match column {
            ScanColumn::Partition(place) => ColumnSource::Constant(Column::from_scalars(
                &field.data_type,
                [&partition.key[*place]],
            )),
            _ => ColumnSource::RowId(0),
        };
        let sources: Vec<_> = self.columns.iter().map(constant).collect();
        let mut streams = Vec::new();
        if self.rules_out(&sources, None) {
            return Ok(streams);
        }
        let wanted = partition
            .layout
            .bucketing
            .as_ref()
            .and_then(|bucketing| self.wanted_buckets(bucketing));
        for run in &partition.runs {
            let open = Arc::new(self.open_run(run, sources.clone(), row_id)?);
            row_id += run.rows;
            // A run of one group has that group's bounds, which are tested below anyway.
            if open.index.groups() > 1 && self.rules_out(&open.sources, None) {
                continue;
            }
            if parts == ScanParts::Morsels && wanted.is_none() {
                streams.push(Stream { bucket: 0, segments: self.segments_of(&open, 0..run.rows) });
                continue;
            }
            for (bucket, rows) in open.index.buckets() {
                if wanted.as_ref().is_none_or(|wanted| wanted.contains(&bucket)) {
                    streams.push(Stream { bucket, segments: self.segments_of(&open, rows) });
                }
            }
        }
        streams.retain(|stream| !stream.segments.is_empty());
        Ok(streams)
    }

    fn open_run(
        &self,
        run: &Run,
        mut sources: Vec<ColumnSource>,
        first_row_id: u64,
    ) -> Result<ScannedRun> {
        let index = RunIndex::of(run, &self.reader)?;
        for (source, (field, column)) in sources.iter_mut().zip(&self.columns) {
            *source = match column {
                ScanColumn::Partition(_) => continue,
                ScanColumn::Linked { .. } => {
                    bail!(Internal, "a dimension's column is sought in a view's own rows")
                }
                ScanColumn::RowId => ColumnSource::RowId(first_row_id),
                ScanColumn::Stored(id) => match index.column(*id, &self.reader)? {
                    Some(stored) if stored.data_type.widens_in_storage_to(&field.data_type) => {
                        ColumnSource::Stored(stored)
                    }
                    Some(stored) => ColumnSource::Retyped(stored),
                    None => ColumnSource::Constant(Column::all_null(&field.data_type, 1)),
                },
            };
        }
        Ok(ScannedRun { index, deletes: Deletes::of(run, &self.reader)?, sources })
    }

    /// Cuts some rows of a run at its row groups, and leaves out the groups that are ruled out.
    fn segments_of(&self, run: &Arc<ScannedRun>, rows: Range<u64>) -> Vec<Segment> {
        let groups = if rows.is_empty() {
            0..0
        } else {
            run.index.group_of(rows.start)..run.index.group_of(rows.end - 1) + 1
        };
        let segment = |group| {
            let Range { start, end } = run.index.group_rows(group);
            let rows =
                (rows.start.max(start) - start) as usize..(rows.end.min(end) - start) as usize;
            Segment { run: run.clone(), group, rows }
        };
        groups.filter(|&group| !self.rules_out(&run.sources, Some(group))).map(segment).collect()
    }

    fn filters(&self) -> impl Iterator<Item = (usize, &ScanFilter)> {
        self.tests.iter().filter_map(|test| match test {
            ScanTest::Filter { column, filter, .. } => Some((*column, &**filter)),
            _ => None,
        })
    }

    /// Whether some filter can pass no row of the group or, with `None`, of the run.
    fn rules_out(&self, sources: &[ColumnSource], group: Option<usize>) -> bool {
        self.filters()
            .any(|(column, filter)| sources[column].judge(filter, group) == FilterVerdict::NoRow)
    }

    /// The buckets that can have a passing row, if the filters list the values of every bucket
    /// column.
    fn wanted_buckets(&self, bucketing: &Bucketing) -> Option<BTreeSet<u32>> {
        let mut keys = Vec::<Column>::new();
        let mut types = Vec::new();
        let mut count = 1usize;
        for &id in &bucketing.columns {
            let position =
                self.columns.iter().position(|(_, column)| *column == ScanColumn::Stored(id))?;
            let lists = self
                .filters()
                .filter(|(column, _)| *column == position)
                .filter_map(|(_, filter)| listed(filter));
            let data_type = &self.columns[position].0.data_type;
            let fits = |value: &&Scalar| {
                data_type.may_be_wide()
                    || value.as_int().is_none_or(|int| i64::try_from(int).is_ok())
            };
            let values = Column::from_scalars(
                data_type,
                lists.min_by_key(|list| list.len())?.iter().filter(fits),
            );
            count = count.checked_mul(values.len()).filter(|&count| count <= MAX_KEYS_TO_HASH)?;
            // Every combination of the earlier columns' values with this one's.
            let (earlier, own): (Vec<_>, Vec<_>) = (0..count)
                .map(|key| ((key / values.len()) as u32, (key % values.len()) as u32))
                .unzip();
            keys =
                keys.iter().map(|key| key.gather(&earlier)).chain([values.gather(&own)]).collect();
            types.push(data_type.clone());
        }
        Some(bucket_numbers(&keys, &types, count, bucketing.count).into_iter().collect())
    }
}

/// All the values that the filter accepts, if it names them.
fn listed(filter: &ScanFilter) -> Option<&[Scalar]> {
    match filter.source() {
        ColumnFilter::IsNull => Some(&[Scalar::Null]),
        ColumnFilter::OneOf(values) => Some(values),
        ColumnFilter::Range(Bound::Included(least), Bound::Included(greatest))
            if least == greatest =>
        {
            Some(std::slice::from_ref(least))
        }
        ColumnFilter::Keys(keys) => keys
            .bounds
            .as_ref()
            .filter(|(least, greatest)| least == greatest)
            .map(|(key, _)| std::slice::from_ref(key)),
        _ => None,
    }
}

/// The id of each partition's first row, by the partition's key.
fn first_row_ids(partitions: &[Arc<Partition>]) -> BTreeMap<&[Scalar], u64> {
    let mut next = 0;
    let mut take_ids = |partition: &Partition| {
        let first = next;
        next += partition.runs.iter().map(|run| run.rows).sum::<u64>();
        first
    };
    partitions.iter().map(|partition| (&partition.key[..], take_ids(partition))).collect()
}

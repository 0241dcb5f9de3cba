//! Decides which rows a scan has to look at. Partitions, runs and row groups are skipped by their
//! bounds, and buckets by the values that the filters allow in the bucket columns.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::row_tests::ScanTest;
use super::scanner::Scanner;
use super::sought::{GroupKeys, SoughtKeys, fits, listed};
use crate::base::error::{Result, bail};
use crate::catalog::{Bucketing, Partition, rows_in};
use crate::expr::Field;
use crate::plan::{Scan, ScanColumn, ScanParts};
use crate::storage::columnar::{
    Deletes, FilterVerdict, RowBitmaps, Run, RunColumn, RunIndex, ScanFilter, SelectedRows,
};
use crate::types::Column;
use crate::types::bucket::bucket_numbers;

/// With more keys than this, nearly every bucket has one.
const MAX_KEYS_TO_HASH: usize = 1 << 16;

/// A run, with what the scan needs of it.
pub struct ScannedRun {
    pub index: Arc<RunIndex>,
    pub deletes: Option<Arc<Deletes>>,
    /// The only rows to read, unless it is all of them.
    pub picked: Option<Arc<RowBitmaps>>,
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
    /// If the rows are in the order of a column, and only those with a few keys can pass.
    pub sought: Option<Arc<GroupKeys>>,
}

impl Segment {
    /// Notes the keys to search for. Says whether it may have any.
    fn narrow_to(&mut self, sought: &SoughtKeys, bucket: u32) -> bool {
        let ColumnSource::Stored(column) = &self.run.sources[sought.column()] else { return true };
        self.sought = sought.within(bucket, column.summary(self.group));
        self.sought.is_some()
    }
}

/// The segments of one bucket of one run, in order.
pub struct Stream {
    pub bucket: u32,
    pub segments: Vec<Segment>,
}

impl Scanner {
    /// The rows that the scan has to look at, in all its partitions.
    pub fn streams(&self, scan: &Scan, parts: ScanParts) -> Result<Vec<Stream>> {
        let mut streams = Vec::new();
        let sought = self.sought_keys(scan);
        for partition in scan.partitions.iter() {
            self.context.check_cancel()?;
            let sought = sought.as_ref().filter(|_| partition.layout == scan.table.layout);
            streams.extend(self.streams_of(partition, parts, sought)?);
        }
        Ok(streams)
    }

    fn sought_keys(&self, scan: &Scan) -> Option<SoughtKeys> {
        let layout = &scan.table.layout;
        let first = ScanColumn::Stored(layout.sorted_by.first()?.column);
        let place = self.columns.iter().position(|(_, column)| *column == first)?;
        let column = (place, &self.columns[place].0.data_type);
        let rows = rows_in(&scan.partitions) as usize;
        let mut filters = self.filters().filter(|(column, _)| *column == place);
        filters.find_map(|(_, filter)| SoughtKeys::of(filter, column, layout, rows))
    }

    /// What is left of a partition after skipping. In a scan by morsels, a stream may have several
    /// buckets.
    fn streams_of(
        &self,
        partition: &Arc<Partition>,
        parts: ScanParts,
        sought: Option<&SoughtKeys>,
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
            let open = Arc::new(self.open_run(partition, run, sources.clone())?);
            // A run of one group has that group's bounds, which are tested below anyway.
            if open.index.groups() > 1 && self.rules_out(&open.sources, None) {
                continue;
            }
            if parts == ScanParts::Morsels && wanted.is_none() && sought.is_none() {
                streams.push(Stream { bucket: 0, segments: self.segments_of(&open, 0..run.rows) });
                continue;
            }
            for (bucket, rows) in open.index.buckets() {
                if wanted.as_ref().is_none_or(|wanted| wanted.contains(&bucket)) {
                    let mut segments = self.segments_of(&open, rows);
                    if let Some(sought) = sought {
                        segments.retain_mut(|segment| segment.narrow_to(sought, bucket));
                    }
                    streams.push(Stream { bucket, segments });
                }
            }
        }
        streams.retain(|stream| !stream.segments.is_empty());
        Ok(streams)
    }

    fn open_run(
        &self,
        partition: &Arc<Partition>,
        run: &Run,
        mut sources: Vec<ColumnSource>,
    ) -> Result<ScannedRun> {
        let index = RunIndex::of(run, &self.reader)?;
        for (source, (field, column)) in sources.iter_mut().zip(&self.columns) {
            *source = match column {
                ScanColumn::Partition(_) => continue,
                ScanColumn::Linked { .. } => {
                    bail!(Internal, "a dimension's column is sought in a view's own rows")
                }
                ScanColumn::RowId => ColumnSource::RowId(self.context.row_ids.first_id(
                    self.table.id,
                    partition,
                    run,
                )),
                ScanColumn::Stored(id) => match index.column(*id, &self.reader)? {
                    Some(stored) if stored.data_type.widens_in_storage_to(&field.data_type) => {
                        ColumnSource::Stored(stored)
                    }
                    Some(stored) => ColumnSource::Retyped(stored),
                    None => ColumnSource::Constant(Column::all_null(&field.data_type, 1)),
                },
            };
        }
        let picked = partition.picked.get(&run.index).cloned();
        Ok(ScannedRun { index, deletes: Deletes::of(run, &self.reader)?, picked, sources })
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
            Segment { run: run.clone(), group, rows, sought: None }
        };
        let is_wanted = |group: &usize| {
            run.picked.as_ref().is_none_or(|picked| picked.contains_key(group))
                && !self.rules_out(&run.sources, Some(*group))
        };
        groups.filter(is_wanted).map(segment).collect()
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
            let values = Column::from_scalars(
                data_type,
                lists.min_by_key(|list| list.len())?.iter().filter(|value| fits(value, data_type)),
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

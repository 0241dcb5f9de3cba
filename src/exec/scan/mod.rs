//! Reads a stored table.
//!
//! A scan does as little as it can, in this order: it skips whatever bounds and buckets rule out (`segments`), tests
//! the remaining rows on their encoded columns (`conditions`, `steps`), and decodes the output columns only for the
//! rows that pass (`cursor`). For an indexed view, `indexed` does the same with its dimensions.

mod conditions;
mod cursor;
mod dimension;
mod group;
mod indexed;
mod segments;
mod steps;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::Context;
use super::sort::{self, SortColumn, Sorter};
use super::source::{Cursor, SourceRef, map_batches, source_of};
use crate::base::error::{Error, ErrorKind, Result, error};
use crate::catalog::{Partition, Table};
use crate::expr::{ColumnId, Field};
use crate::plan::{Scan, ScanColumn, ScanParts};
use crate::storage::ExtentReader;
use crate::storage::columnar::{Filter, GROUP_ROWS};
use crate::types::filter::ColumnFilter;
use crate::types::{BATCH_ROWS, Scalar, SortOrder};
use conditions::Conditions;
use segments::{Origin, Segment, Stream};
use steps::{Role, Steps, Test};

/// A small table is cut into this many parts for each thread, so that they finish together.
const PARTS_PER_THREAD: usize = 8;
const MIN_PART_ROWS: usize = 2 * BATCH_ROWS;

/// Where merging would need smaller batches than this to fit in memory, the rows are sorted instead.
const MIN_MERGE_BATCH_ROWS: usize = 256;

/// What the cursors of one scan share. Columns are named by their place in `columns`.
struct Scanner {
    table: Arc<Table>,
    reader: ExtentReader,
    columns: Vec<(Field, ScanColumn)>,
    output: Vec<usize>,
    tests: Vec<Test>,
    idle_steps: Mutex<Vec<Steps>>,
    context: Context,
}

/// Outputs `output`, a subset of the scan's columns. `join_filters` come from the build sides of joins above.
pub fn start(
    scan: &Scan,
    parts: ScanParts,
    output: &[Field],
    join_filters: &Filters,
    context: &Context,
) -> Result<SourceRef> {
    if scan.columns.iter().any(|(_, column)| matches!(column, ScanColumn::Linked { .. })) {
        return indexed::start(scan, parts, output, join_filters, context);
    }
    start_stored(scan, parts, output, (&[], join_filters), context)
}

type Filters = [(ColumnId, ColumnFilter)];

/// Besides the scan's own conditions there are filters that every row must meet, and those of joins.
fn start_stored(
    scan: &Scan,
    parts: ScanParts,
    output: &[Field],
    filters: (&Filters, &Filters),
    context: &Context,
) -> Result<SourceRef> {
    let mut scanner = Scanner::new(scan, output, filters, context)?;
    let streams =
        scanner.streams(scan, parts != ScanParts::Morsels).map_err(|error| scanner.blame(error))?;
    let rows: usize =
        streams.iter().flat_map(|stream| &stream.segments).map(|segment| segment.rows.len()).sum();
    context.execution.report.rows_to_scan.fetch_add(rows as u64, Relaxed);
    let stored: u64 =
        scan.partitions.iter().flat_map(|partition| &partition.runs).map(|run| run.rows).sum();
    if (rows as u64) < stored {
        context.note(format!("skipped {} of {stored} rows unread", stored - rows as u64));
    }
    let ScanParts::Buckets { count, sorted } = parts else {
        let (scanner, part_rows) =
            (Arc::new(scanner), rows / (PARTS_PER_THREAD * context.threads()));
        return Ok(source_of(morsels(streams, part_rows), move |segments| {
            Ok(scanner.read_in_turn(segments))
        }));
    };
    let mut parts = vec![Vec::new(); count as usize];
    streams
        .into_iter()
        .for_each(|stream| parts[(stream.bucket % count) as usize].push(stream.segments));
    let keys = match scan.partitions.iter().find(|partition| !partition.runs.is_empty()) {
        Some(partition) if parts.iter().any(|streams| streams.len() > 1) => {
            scanner.output_sort_keys(partition, sorted)?
        }
        _ => Vec::new(),
    };
    let (width, widened, scanner) =
        (output.len(), scanner.output.len() > output.len(), Arc::new(scanner));
    let source = source_of(parts, move |streams| scanner.read_merged(streams, &keys));
    if !widened {
        return Ok(source);
    }
    Ok(map_batches(source, move |mut batch| {
        batch.columns.truncate(width);
        Ok(batch)
    }))
}

/// Cuts large segments and joins small ones, into parts of about `part_rows` rows.
fn morsels(streams: Vec<Stream>, part_rows: usize) -> Vec<Vec<Segment>> {
    let part_rows = part_rows.clamp(MIN_PART_ROWS, GROUP_ROWS).next_power_of_two();
    let (mut parts, mut rows_in_last) = (Vec::<Vec<Segment>>::new(), 0);
    for segment in streams.into_iter().flat_map(|stream| stream.segments) {
        for start in segment.rows.clone().step_by(part_rows) {
            let piece =
                Segment { rows: start..segment.rows.end.min(start + part_rows), ..segment.clone() };
            // Opening a segment costs as much as reading some hundreds of rows.
            let rows = piece.rows.len().max(256);
            match parts.last_mut() {
                Some(part) if rows_in_last + rows <= part_rows => {
                    part.push(piece);
                    rows_in_last += rows;
                }
                _ => {
                    parts.push(vec![piece]);
                    rows_in_last = rows;
                }
            }
        }
    }
    parts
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

impl Scanner {
    fn new(
        scan: &Scan,
        output: &[Field],
        (required, join_filters): (&Filters, &Filters),
        context: &Context,
    ) -> Result<Self> {
        let places: BTreeMap<_, _> =
            scan.columns.iter().enumerate().map(|(place, (field, _))| (field.id, place)).collect();
        let place = |id: ColumnId| {
            places.get(&id).copied().ok_or_else(|| error!(Internal, "a scan lacks a column"))
        };
        let Conditions { filters, predicates, implied } = Conditions::new(&scan.filters);
        let mut tests = Vec::new();
        for (filters, role) in [
            (&filters[..], Role::Required),
            (required, Role::Required),
            (join_filters, Role::Optional),
            (&implied, Role::Pruning),
        ] {
            for (id, filter) in filters {
                let column = place(*id)?;
                let filter =
                    Arc::new(Filter::new(filter.clone(), &scan.columns[column].0.data_type));
                tests.push(Test::Filter { column, filter, role });
            }
        }
        for condition in predicates {
            let columns = condition.columns().into_iter().map(place).collect::<Result<Vec<_>>>()?;
            let fields: Vec<_> =
                columns.iter().map(|&column| scan.columns[column].0.clone()).collect();
            let (predicate, nodes) = (
                context.predicate(&condition, &fields)?,
                condition.nodes().take(1000).count() as u32,
            );
            tests.push(Test::Predicate { columns, predicate, nodes });
        }
        Ok(Self {
            table: scan.table.clone(),
            reader: context.execution.snapshot.reader(&scan.table),
            columns: scan.columns.clone(),
            output: output.iter().map(|field| place(field.id)).collect::<Result<_>>()?,
            tests,
            idle_steps: Mutex::default(),
            context: context.clone(),
        })
    }

    fn blame(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Corrupt {
            error.context(format_args!("table {}", self.table.name))
        } else {
            error
        }
    }

    fn streams(&self, scan: &Scan, by_bucket: bool) -> Result<Vec<Stream>> {
        let needs_ids = self.columns.iter().any(|(_, column)| *column == ScanColumn::RowId);
        let all = if needs_ids {
            self.context.execution.snapshot.partitions(&self.table)?
        } else {
            Vec::new()
        };
        let (first_ids, mut streams) = (first_row_ids(&all), Vec::new());
        for partition in &scan.partitions {
            self.context.check_cancel()?;
            streams.extend(self.streams_of(
                partition,
                first_ids.get(&partition.key[..]).copied().unwrap_or(0),
                by_bucket,
            )?);
        }
        Ok(streams)
    }

    /// The leading sort columns as places in the output, which gains any that it lacks.
    fn output_sort_keys(&mut self, partition: &Partition, count: usize) -> Result<Vec<SortColumn>> {
        let mut keys = Vec::new();
        for key in partition.layout.sorted_by.iter().take(count) {
            let column = self
                .columns
                .iter()
                .position(|(_, column)| *column == ScanColumn::Stored(key.column));
            let column = column
                .ok_or_else(|| error!(Internal, "a scan lacks a column that it merges on"))?;
            let position =
                self.output.iter().position(|&output| output == column).unwrap_or_else(|| {
                    self.output.push(column);
                    self.output.len() - 1
                });
            keys.push(SortColumn { position, order: SortOrder::stored(key.descending) });
        }
        Ok(keys)
    }

    /// The rows that a batch may have if `cursors` cursors like this segment's are open at once.
    fn batch_rows(&self, segment: Option<&Segment>, cursors: usize) -> usize {
        let width = |origin: &Origin| match origin {
            Origin::Stored(column) | Origin::Retyped(column) => column.mean_bytes(),
            Origin::Constant(_) | Origin::RowId(_) => 8,
        };
        let row_bytes = segment.map_or(0, |segment| segment.run.origins.iter().map(width).sum());
        (self.context.memory_per_thread() / (4 * cursors * row_bytes.max(1))).clamp(1, BATCH_ROWS)
    }

    fn read_in_turn(self: &Arc<Self>, segments: Vec<Segment>) -> Cursor {
        let batch_rows = self.batch_rows(segments.first(), 1).max(16);
        cursor::read(self, segments, batch_rows)
    }

    /// Each stream is in the order of `keys`, and so is the result.
    fn read_merged(
        self: &Arc<Self>,
        streams: Vec<Vec<Segment>>,
        keys: &[SortColumn],
    ) -> Result<Cursor> {
        if keys.is_empty() || streams.len() <= 1 {
            return Ok(self.read_in_turn(streams.concat()));
        }
        let types =
            self.output.iter().map(|&column| self.columns[column].0.data_type.clone()).collect();
        let batch_rows = self.batch_rows(streams[0].first(), streams.len());
        if batch_rows >= MIN_MERGE_BATCH_ROWS {
            let cursors =
                streams.into_iter().map(|segments| cursor::read(self, segments, batch_rows));
            return Ok(sort::merge(cursors.collect(), types, keys.to_vec()));
        }
        let mut sorter = Sorter::new(types, keys.to_vec(), &self.context);
        self.read_in_turn(streams.concat()).try_for_each(|batch| sorter.push(batch?))?;
        sorter.finish()?.into_cursor()
    }
}

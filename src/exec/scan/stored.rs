//! Starts the scan of a table's own rows, and divides them into parts: morsels or buckets.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use super::cursor::SegmentReader;
use super::key_ranges;
use super::row_tests::ExtraFilters;
use super::scanner::Scanner;
use super::segments::{ColumnSource, Segment, Stream};
use crate::base::error::{Result, error};
use crate::exec::OperatorContext;
use crate::exec::adapters::{map_batches, source_from, source_of};
use crate::exec::source::SourceRef;
use crate::exec::top_rows::Ranking;
use crate::expr::Field;
use crate::plan::{Scan, ScanParts};
use crate::storage::columnar::GROUP_ROWS;
use crate::types::{BATCH_ROWS, SortOrder};

/// A small table is cut into this many parts for each thread, so that they finish together.
const PARTS_PER_THREAD: usize = 8;

const MIN_PART_ROWS: usize = 2 * BATCH_ROWS;

/// Starts a scan that reads no dimension of a view.
pub fn start_stored(
    scan: &Scan,
    parts: ScanParts,
    output: &[Field],
    filters: ExtraFilters,
    ranking: Option<&Ranking>,
    context: &OperatorContext,
) -> Result<SourceRef> {
    let mut scanner = Scanner::new(scan, output, filters, context)?;
    if let Some(ranking) = ranking {
        scanner.rank(ranking, output)?;
    }
    let streams = scanner.streams(scan, parts).map_err(|error| scanner.with_location(error))?;

    let segments = streams.iter().flat_map(|stream| &stream.segments);
    let rows: usize = segments.map(|segment| segment.rows.len()).sum();
    context.execution.report.rows_to_scan.fetch_add(rows as u64, Relaxed);
    let stored: u64 =
        scan.partitions.iter().flat_map(|partition| &partition.runs).map(|run| run.rows).sum();
    if (rows as u64) < stored {
        context.note(format!("skipped {} of {stored} rows unread", stored - rows as u64));
    }

    match parts {
        ScanParts::Morsels => {
            let mut segments: Vec<_> =
                streams.into_iter().flat_map(|stream| stream.segments).collect();
            let fields = scan.columns.iter().map(|(field, _)| field);
            if let Some((column, cutoff)) = context.top_rows.cutoff_among(fields) {
                put_best_first(&mut segments, column, cutoff.order);
            }
            let reader = SegmentReader::new(scanner);
            let morsels = morsels(segments, rows / (PARTS_PER_THREAD * context.threads()));
            Ok(source_of(morsels, move |segments| Ok(reader.read_in_turn(segments))))
        }
        ScanParts::Buckets { count, sorted } => by_bucket(scan, scanner, streams, count, sorted),
    }
}

/// One part for each of `count` buckets, in the order of the first `sorted` sort columns. If the
/// context has key ranges, each bucket has a part for each of them.
fn by_bucket(
    scan: &Scan,
    mut scanner: Scanner,
    streams: Vec<Stream>,
    count: u32,
    sorted: usize,
) -> Result<SourceRef> {
    // The table may have a multiple of `count` buckets, of which several then make one part.
    let mut parts = vec![Vec::new(); count as usize];
    for stream in streams {
        parts[(stream.bucket % count) as usize].push(stream.segments);
    }

    // Each stream is sorted, but several have to be merged. That needs the sort columns, which are
    // added to the output if it lacks them, and dropped again afterwards.
    let wanted_columns = scanner.output.len();
    let needs_merge = parts.iter().any(|streams| streams.len() > 1);
    let keys = match scan.partitions.iter().find(|partition| !partition.runs.is_empty()) {
        Some(partition) if needs_merge => scanner.output_sort_keys(partition, sorted)?,
        _ => Vec::new(),
    };
    let has_added_columns = scanner.output.len() > wanted_columns;
    let ranges = scanner.context.key_ranges.clone();
    let first_key = scanner.first_sort_column(scan);
    let reader = SegmentReader::new(scanner);
    let source = match ranges {
        None => source_of(parts, move |streams| reader.read_merged(streams, &keys)),
        Some(ranges) => source_from(parts.len() * ranges.count(), move |part| {
            let within = |stream: &Vec<Segment>| {
                let column = first_key
                    .ok_or_else(|| error!(Internal, "a scan lacks a column that it merges on"))?;
                key_ranges::cut(&reader.scanner, stream, column, &ranges, part % ranges.count())
            };
            let streams = parts[part / ranges.count()].iter().map(within).collect::<Result<_>>()?;
            reader.read_merged(streams, &keys)
        }),
    };
    if !has_added_columns {
        return Ok(source);
    }
    Ok(map_batches(source, move |mut batch| {
        batch.columns.truncate(wanted_columns);
        Ok(batch)
    }))
}

/// Orders segments by the best value that each may have in a column, so that a top-N soon has a
/// cutoff that rules out the rest.
fn put_best_first(segments: &mut [Segment], column: usize, order: SortOrder) {
    let best = |segment: &Segment| match &segment.run.sources[column] {
        ColumnSource::Stored(stored) => {
            let (least, greatest) = stored.summary(segment.group).bounds?;
            Some(if order.descending { greatest.clone() } else { least.clone() })
        }
        ColumnSource::Constant(value) => Some(value.scalar(0)),
        ColumnSource::Retyped(_) | ColumnSource::RowId(_) => None,
    };
    if order.descending {
        segments.sort_by_cached_key(|segment| Reverse(best(segment)));
    } else {
        segments.sort_by_cached_key(best);
    }
}

/// Cuts large segments and joins small ones, into parts of about `part_rows` rows.
fn morsels(segments: Vec<Segment>, part_rows: usize) -> Vec<Vec<Segment>> {
    let part_rows = part_rows.clamp(MIN_PART_ROWS, GROUP_ROWS).next_power_of_two();
    let mut parts = Vec::<Vec<Segment>>::new();
    let mut rows_in_last = 0;
    for segment in segments {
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

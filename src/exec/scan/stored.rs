//! Starts the scan of a table's own rows, and divides them into parts: morsels or buckets.

use super::cursor::SegmentReader;
use super::row_tests::ExtraFilters;
use super::scanner::Scanner;
use super::segments::{Segment, Stream};
use crate::base::error::Result;
use crate::exec::OperatorContext;
use crate::exec::adapters::{map_batches, source_of};
use crate::exec::source::SourceRef;
use crate::expr::Field;
use crate::plan::{Scan, ScanParts};
use crate::storage::columnar::GROUP_ROWS;
use crate::types::BATCH_ROWS;
use std::sync::atomic::Ordering::Relaxed;

/// A small table is cut into this many parts for each thread, so that they finish together.
const PARTS_PER_THREAD: usize = 8;

const MIN_PART_ROWS: usize = 2 * BATCH_ROWS;

/// Starts a scan that reads no dimension of a view.
pub fn start_stored(
    scan: &Scan,
    parts: ScanParts,
    output: &[Field],
    filters: ExtraFilters,
    context: &OperatorContext,
) -> Result<SourceRef> {
    let scanner = Scanner::new(scan, output, filters, context)?;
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
            let reader = SegmentReader::new(scanner);
            let morsels = morsels(streams, rows / (PARTS_PER_THREAD * context.threads()));
            Ok(source_of(morsels, move |segments| Ok(reader.read_in_turn(segments))))
        }
        ScanParts::Buckets { count, sorted } => by_bucket(scan, scanner, streams, count, sorted),
    }
}

/// One part for each of `count` buckets, in the order of the first `sorted` sort columns.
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
    let reader = SegmentReader::new(scanner);
    let source = source_of(parts, move |streams| reader.read_merged(streams, &keys));
    if !has_added_columns {
        return Ok(source);
    }
    Ok(map_batches(source, move |mut batch| {
        batch.columns.truncate(wanted_columns);
        Ok(batch)
    }))
}

/// Cuts large segments and joins small ones, into parts of about `part_rows` rows.
fn morsels(streams: Vec<Stream>, part_rows: usize) -> Vec<Vec<Segment>> {
    let part_rows = part_rows.clamp(MIN_PART_ROWS, GROUP_ROWS).next_power_of_two();
    let mut parts = Vec::<Vec<Segment>>::new();
    let mut rows_in_last = 0;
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

//! Reads segments into batches: tests a window of rows, collects the survivors' positions until they would fill a
//! batch, and only then decodes the output columns, for those rows alone.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::group::Group;
use super::scanner::Scanner;
use super::segments::{Origin, Segment};
use super::steps::Steps;
use crate::base::error::Result;
use crate::exec::adapters::cursor_from;
use crate::exec::sort::{self, SortColumn, Sorter};
use crate::exec::source::Cursor;
use crate::storage::columnar::Rows;
use crate::types::{BATCH_ROWS, Batch};

/// Where merging would need smaller batches than this to fit in memory, the rows are sorted instead.
const MIN_MERGE_BATCH_ROWS: usize = 256;

/// Opens the cursors of one scan.
pub struct SegmentReader {
    scanner: Arc<Scanner>,
    /// The tests of finished segments. They are used again, so that their measured pass rates last.
    idle_steps: Mutex<Vec<Steps>>,
}

impl SegmentReader {
    pub fn new(scanner: Scanner) -> Arc<Self> {
        Arc::new(Self { scanner: Arc::new(scanner), idle_steps: Mutex::default() })
    }

    /// The rows that a batch may have if `cursors` cursors like this segment's are open at once.
    fn batch_rows(&self, segment: Option<&Segment>, cursors: usize) -> usize {
        let width = |origin: &Origin| match origin {
            Origin::Stored(column) | Origin::Retyped(column) => column.mean_bytes(),
            Origin::Constant(_) | Origin::RowId(_) => 8,
        };
        let row_bytes = segment.map_or(0, |segment| segment.run.origins.iter().map(width).sum());
        (self.scanner.context.memory_per_thread() / (4 * cursors * row_bytes.max(1)))
            .clamp(1, BATCH_ROWS)
    }

    pub fn read_in_turn(self: &Arc<Self>, segments: Vec<Segment>) -> Cursor {
        let batch_rows = self.batch_rows(segments.first(), 1).max(16);
        self.read(segments, batch_rows)
    }

    /// Each stream is in the order of `keys`, and so is the result.
    pub fn read_merged(
        self: &Arc<Self>,
        streams: Vec<Vec<Segment>>,
        keys: &[SortColumn],
    ) -> Result<Cursor> {
        if keys.is_empty() || streams.len() <= 1 {
            return Ok(self.read_in_turn(streams.concat()));
        }
        let types = self
            .scanner
            .output
            .iter()
            .map(|&column| self.scanner.columns[column].0.data_type.clone())
            .collect();
        let batch_rows = self.batch_rows(streams[0].first(), streams.len());
        if batch_rows >= MIN_MERGE_BATCH_ROWS {
            let cursors = streams.into_iter().map(|segments| self.read(segments, batch_rows));
            return Ok(sort::merge(cursors.collect(), types, keys.to_vec()));
        }
        // Too many streams to hold a batch of each: read them one after another, and sort.
        let sorter = Sorter::new(types, keys.to_vec(), &self.scanner.context);
        sorter.sort(self.read_in_turn(streams.concat()))
    }

    /// A cursor over the segments, whose batches have about `batch_rows` rows.
    fn read(self: &Arc<Self>, segments: Vec<Segment>, batch_rows: usize) -> Cursor {
        let reader = self.clone();
        let mut segments = segments.into_iter();
        let mut current = None::<Reading>;
        cursor_from(move || {
            loop {
                if let Some(reading) = &mut current
                    && let Some(batch) = reading.next(&reader.scanner, batch_rows)?
                {
                    return Ok(Some(batch));
                }
                reader.idle_steps.lock().extend(current.take().map(|finished| finished.steps));
                let Some(segment) = segments.next() else { return Ok(None) };
                current = Some(Reading::new(&reader, segment)?);
            }
        })
    }
}

struct Reading {
    group: Group,
    steps: Steps,
    deleted: Option<Vec<u64>>,
    untested: Range<usize>,
    /// Rows that have passed and are not yet output.
    passed: Vec<u32>,
}

impl Reading {
    fn new(reader: &SegmentReader, segment: Segment) -> Result<Self> {
        let scanner = &reader.scanner;
        scanner.context.execution.report.rows_scanned.fetch_add(segment.rows.len() as u64, Relaxed);
        let idle = reader.idle_steps.lock().pop();
        let (group, mut steps) =
            (Group::new(scanner, &segment), idle.unwrap_or_else(|| Steps::new(&scanner.tests)));
        steps.begin(&group);
        Ok(Self {
            deleted: group.deleted()?,
            group,
            steps,
            untested: segment.rows,
            passed: Vec::new(),
        })
    }

    fn next(&mut self, scanner: &Scanner, batch_rows: usize) -> Result<Option<Batch>> {
        while self.passed.len() < batch_rows * 2 / 3 && !self.untested.is_empty() {
            scanner.context.check_cancel()?;
            if self.steps.is_idle() && self.deleted.is_none() && self.passed.is_empty() {
                let rows = self.take_window(batch_rows);
                return self.group.batch(&scanner.output, rows).map(Some);
            }
            let window = self.take_window(if self.steps.pass_rate() < 0.4 {
                2 * batch_rows
            } else {
                batch_rows
            });
            let mut passed = self.steps.run(&mut self.group, window)?;
            if let Some(deleted) = &self.deleted {
                passed =
                    Rows::List(&passed).keep_where(|row| deleted[row / 64] >> (row % 64) & 1 == 0);
            }
            if self.passed.is_empty() {
                self.passed = passed;
            } else {
                self.passed.extend(passed);
            }
        }
        let count =
            if self.passed.len() > batch_rows * 3 / 2 { batch_rows } else { self.passed.len() };
        let batch =
            (count > 0).then(|| self.group.batch(&scanner.output, Rows::of(&self.passed[..count])));
        self.passed.drain(..count);
        batch.transpose()
    }

    fn take_window(&mut self, rows: usize) -> Rows<'static> {
        let window = Rows::span(self.untested.start, rows.min(self.untested.len()));
        self.untested.start += window.len();
        window
    }
}

//! Reads segments into batches: tests a window of rows, collects the survivors' positions until
//! they would fill a batch, and only then decodes the output columns, for those rows alone.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_buffer::bit_iterator::BitIndexIterator;
use parking_lot::Mutex;

use super::group::RowGroup;
use super::scanner::Scanner;
use super::segments::{ColumnSource, Segment};
use super::sought::GroupKeys;
use super::steps::AdaptiveTests;
use super::tested::TestedColumns;
use crate::base::error::Result;
use crate::exec::adapters::cursor_from;
use crate::exec::sort::{self, KeyColumn, Sorter};
use crate::exec::source::Cursor;
use crate::storage::columnar::SelectedRows;
use crate::types::{BATCH_ROWS, Batch};

/// Where merging would need smaller batches than this to fit in memory, the rows are sorted
/// instead.
const MIN_MERGE_BATCH_ROWS: usize = 256;

/// Opens the cursors of one scan.
pub struct SegmentReader {
    pub scanner: Arc<Scanner>,
    /// The tests of finished segments. They are used again, so that their measured pass rates last.
    idle_tests: Mutex<Vec<AdaptiveTests>>,
}

impl SegmentReader {
    pub fn new(scanner: Scanner) -> Arc<Self> {
        Arc::new(Self { scanner: Arc::new(scanner), idle_tests: Mutex::default() })
    }

    /// The rows that a batch may have if `cursors` cursors like this segment's are open at once.
    fn batch_rows(&self, segment: Option<&Segment>, cursors: usize) -> usize {
        let width = |source: &ColumnSource| match source {
            ColumnSource::Stored(column) | ColumnSource::Retyped(column) => column.mean_bytes(),
            ColumnSource::Constant(_) | ColumnSource::RowId(_) => 8,
        };
        let row_bytes = segment.map_or(0, |segment| segment.run.sources.iter().map(width).sum());
        (self.scanner.context.memory_per_thread() / (4 * cursors * row_bytes.max(1)))
            .clamp(1, BATCH_ROWS)
    }

    /// Reads the segments one after another.
    pub fn read_in_turn(self: &Arc<Self>, segments: Vec<Segment>) -> Cursor {
        let batch_rows = self.batch_rows(segments.first(), 1).max(16);
        self.read(segments, batch_rows)
    }

    /// Each stream is in the order of `keys`, and so is the result.
    pub fn read_merged(
        self: &Arc<Self>,
        streams: Vec<Vec<Segment>>,
        keys: &[KeyColumn],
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
        let mut current = None::<SegmentScan>;
        cursor_from(move || {
            loop {
                if let Some(reading) = &mut current
                    && let Some(batch) = reading.next(&reader.scanner, batch_rows)?
                {
                    return Ok(Some(batch));
                }
                reader.idle_tests.lock().extend(current.take().map(|finished| finished.steps));
                let Some(segment) = segments.next() else { return Ok(None) };
                current = Some(SegmentScan::new(&reader, segment)?);
            }
        })
    }
}

/// The scan of one segment.
struct SegmentScan {
    group: RowGroup,
    steps: AdaptiveTests,
    /// A set bit for each deleted row of the group, unless there is none.
    deleted: Option<Vec<u64>>,
    untested: Range<usize>,
    /// Other rows to test after those, the last first.
    later: Vec<Range<usize>>,
    /// Rows that have passed and are not yet output.
    passed: Vec<u32>,
}

impl SegmentScan {
    fn new(reader: &SegmentReader, segment: Segment) -> Result<Self> {
        let scanner = &reader.scanner;
        scanner.context.execution.report.rows_scanned.fetch_add(segment.rows.len() as u64, Relaxed);
        let idle = reader.idle_tests.lock().pop();
        let group = RowGroup::new(scanner, &segment);
        let mut steps = idle.unwrap_or_else(|| AdaptiveTests::new(&scanner.tests));
        steps.begin(&group);
        let untested = if steps.is_past_cutoff(&group) { 0..0 } else { segment.rows };
        let deleted = group.deleted()?;
        let mut scan =
            Self { deleted, group, steps, untested, later: Vec::new(), passed: Vec::new() };
        if let Some(words) = segment.run.picked.as_ref().and_then(|it| it.get(&segment.group)) {
            scan.test_only(words)?;
        } else if let Some(sought) = &segment.sought {
            scan.narrow_to(sought, scanner)?;
        }
        Ok(scan)
    }

    /// Leaves only the rows that have the keys to be tested.
    fn narrow_to(&mut self, sought: &GroupKeys, scanner: &Scanner) -> Result<()> {
        let Some(chunk) = self.group.encoded(sought.column)? else { return Ok(()) };
        let rows = self.untested.start as u32..self.untested.end as u32;
        let found = sought.find(chunk, rows).map_err(|error| scanner.with_location(error))?;
        let Some(found) = found else { return Ok(()) };
        let found = found.into_iter().filter(|rows| !rows.is_empty());
        self.later = found.map(|rows| rows.start as usize..rows.end as usize).collect();
        self.later.reverse();
        self.untested = self.later.pop().unwrap_or_default();
        Ok(())
    }

    /// Tests the rows whose bits are set, and leaves the others out.
    fn test_only(&mut self, words: &[u64]) -> Result<()> {
        let rows = std::mem::take(&mut self.untested);
        let set = BitIndexIterator::new(bytemuck::cast_slice(words), rows.start, rows.len());
        let picked: Vec<u32> = set.map(|row| (rows.start + row) as u32).collect();
        for window in picked.chunks(BATCH_ROWS) {
            self.passed.extend(self.steps.run(&mut self.group, SelectedRows::of(window))?);
        }
        Ok(())
    }

    fn next(&mut self, scanner: &Scanner, batch_rows: usize) -> Result<Option<Batch>> {
        // A ranker chooses among all the rows of the segment that pass.
        let ranker = scanner.ranker.as_ref().filter(|_| !self.untested.is_empty());
        let enough_rows = if ranker.is_some() { usize::MAX } else { batch_rows * 2 / 3 };
        let mut listed = Vec::new();
        while self.passed.len() < enough_rows && !self.untested.is_empty() {
            scanner.context.check_cancel()?;
            // With nothing to test, the rows go straight out, with no list of their positions.
            if self.steps.is_idle()
                && self.deleted.is_none()
                && self.passed.is_empty()
                && ranker.is_none()
            {
                let rows = self.take_window(batch_rows, &mut listed);
                return self.group.batch(&scanner.output, rows).map(Some);
            }
            // When few rows pass, a wider window spreads the fixed cost of each test over more of
            // them.
            let window_rows =
                if self.steps.pass_rate() < 0.4 { 2 * batch_rows } else { batch_rows };
            let window = self.take_window(window_rows, &mut listed);
            let mut passed = self.steps.run(&mut self.group, window)?;
            if let Some(deleted) = &self.deleted {
                passed = SelectedRows::List(&passed)
                    .keep_where(|row| deleted[row / 64] >> (row % 64) & 1 == 0);
            }
            if self.passed.is_empty() {
                self.passed = passed;
            } else {
                self.passed.extend(passed);
            }
        }
        if let Some(ranker) = ranker {
            ranker.keep_best(&mut self.group, &mut self.passed, batch_rows)?;
        }
        if self.passed.is_empty() {
            return Ok(None);
        }
        // A batch may be somewhat over its size, rather than leave a few rows behind.
        let count =
            if self.passed.len() > batch_rows * 3 / 2 { batch_rows } else { self.passed.len() };
        let batch = self.group.batch(&scanner.output, SelectedRows::of(&self.passed[..count]));
        self.passed.drain(..count);
        batch.map(Some)
    }

    /// The next rows, up to `most`. Those of several short ranges are put in `listed`.
    fn take_window<'a>(&mut self, most: usize, listed: &'a mut Vec<u32>) -> SelectedRows<'a> {
        if self.later.is_empty() || self.untested.len() >= most {
            return self.take_span(most);
        }
        listed.clear();
        while listed.len() < most && !self.untested.is_empty() {
            let span = self.take_span(most - listed.len());
            listed.extend((0..span.len()).map(|place| span.get(place)));
        }
        SelectedRows::of(listed)
    }

    fn take_span(&mut self, rows: usize) -> SelectedRows<'static> {
        let window = SelectedRows::span(self.untested.start, rows.min(self.untested.len()));
        self.untested.start += window.len();
        if self.untested.is_empty() {
            self.untested = self.later.pop().unwrap_or_default();
        }
        window
    }
}

//! Reads segments into batches: tests a window of rows, collects the survivors' positions until they would fill a
//! batch, and only then decodes the output columns, for those rows alone.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Scanner;
use super::group::Group;
use super::segments::Segment;
use super::steps::Steps;
use crate::base::error::Result;
use crate::exec::source::{Cursor, cursor_from};
use crate::storage::columnar::Rows;
use crate::types::Batch;

/// A cursor over the segments, whose batches have about `batch_rows` rows.
pub fn read(scanner: &Arc<Scanner>, segments: Vec<Segment>, batch_rows: usize) -> Cursor {
    let (scanner, mut segments, mut current) =
        (scanner.clone(), segments.into_iter(), None::<Reading>);
    cursor_from(move || {
        loop {
            if let Some(reading) = &mut current
                && let Some(batch) = reading.next(&scanner, batch_rows)?
            {
                return Ok(Some(batch));
            }
            scanner.idle_steps.lock().extend(current.take().map(|finished| finished.steps));
            let Some(segment) = segments.next() else { return Ok(None) };
            current = Some(Reading::new(&scanner, segment)?);
        }
    })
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
    fn new(scanner: &Arc<Scanner>, segment: Segment) -> Result<Self> {
        scanner.context.execution.report.rows_scanned.fetch_add(segment.rows.len() as u64, Relaxed);
        let idle = scanner.idle_steps.lock().pop();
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

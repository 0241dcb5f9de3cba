//! Scans a set of files: a part for each piece that the filters cannot rule out.
//!
//! Within a piece, a window of rows is passed over if its bounds rule it out. Otherwise the tests
//! ask for one column after another, until no row is left.

use std::ops::Bound::Included;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::prune::{may_be_true, may_pass};
use super::row_tests::{ColumnPlaces, ExtraFilters, Filters, ScanTest};
use super::steps::AdaptiveTests;
use super::tested::TestedColumns;
use crate::base::error::Result;
use crate::exec::OperatorContext;
use crate::exec::adapters::{cursor_from, source_of};
use crate::exec::source::{Cursor, SourceRef};
use crate::expr::{Expr, Field};
use crate::files::{Bounds, FaultTally, FilePiece, PieceReader};
use crate::plan::FileScan;
use crate::storage::columnar::SelectedRows;
use crate::types::filter::ColumnFilter;
use crate::types::{Batch, Column, ColumnData};

/// Outputs `output`, a subset of the scan's columns. `join_filters` come from the build sides of
/// joins above.
pub fn start_on_files(
    scan: &FileScan,
    output: &[Field],
    join_filters: &Filters,
    context: &OperatorContext,
) -> Result<SourceRef> {
    let places = ColumnPlaces::new(scan.columns.iter().map(|(field, _)| field));
    let extra = ExtraFilters { required: &[], optional: join_filters };
    let mut scanner = FileScanner {
        fields: scan.columns.iter().map(|(field, _)| field.clone()).collect(),
        conditions: scan.filters.clone(),
        tests: ScanTest::compile(&scan.filters, extra, &places, context)?,
        idle_tests: Mutex::default(),
        output: places.of_all(output)?,
        block_bytes: (context.memory_per_thread() / 8).clamp(256 << 10, 8 << 20),
        unfinished: AtomicUsize::default(),
        tally: FaultTally::default(),
        context: context.clone(),
    };
    let memory_bytes = context.max_item_bytes();
    let columns: Vec<_> = scan.columns.iter().map(|&(_, column)| column).collect();
    let pruner = |bounds: &dyn Fn(usize) -> Option<Bounds>| scanner.may_match(bounds);
    let filters: Vec<_> = scanner.filters().collect();
    let pieces = scan.files.scan(
        &columns,
        &filters,
        &pruner,
        scanner.block_bytes,
        memory_bytes,
        &scanner.tally,
    );
    scanner.unfinished = pieces.len().into();

    for warning in scan.files.warnings().iter() {
        warn_once(context, warning.clone());
    }
    let estimated_rows = pieces.iter().map(|piece| piece.estimated_rows).sum();
    context.execution.report.rows_to_scan.fetch_add(estimated_rows, Relaxed);
    let scanner = Arc::new(scanner);
    Ok(source_of(pieces, move |piece| scanner.clone().read(piece)))
}

/// One file may be scanned several times in a statement.
fn warn_once(context: &OperatorContext, warning: String) {
    if !context.execution.report.warnings.lock().contains(&warning) {
        context.warn(warning);
    }
}

/// What the cursors of one scan share. Columns are named by their place in `fields`.
struct FileScanner {
    fields: Vec<Field>,
    conditions: Vec<Expr>,
    tests: Vec<ScanTest>,
    /// The tests of finished pieces. They are used again, so that their measured pass rates last.
    idle_tests: Mutex<Vec<AdaptiveTests>>,
    output: Vec<usize>,
    block_bytes: usize,
    /// The pieces that have not been read to their end.
    unfinished: AtomicUsize,
    tally: FaultTally,
    context: OperatorContext,
}

impl FileScanner {
    /// Each filter on one column, with that column.
    fn filters(&self) -> impl Iterator<Item = (usize, &ColumnFilter)> {
        self.tests.iter().filter_map(|test| match test {
            ScanTest::Filter { column, filter, .. } => Some((*column, filter.source())),
            _ => None,
        })
    }

    /// Given the bounds of each column in some rows, whether any of the rows may be wanted.
    fn may_match(&self, bounds: &dyn Fn(usize) -> Option<Bounds>) -> bool {
        let of_field = |field: &Field| bounds(self.fields.iter().position(|it| it == field)?);
        self.filters()
            .all(|(column, filter)| bounds(column).is_none_or(|bounds| may_pass(filter, &bounds)))
            && self.conditions.iter().all(|condition| may_be_true(condition, &of_field))
    }

    /// Whether the piece may have the values that the filters name.
    fn may_hold_values(&self, reader: &mut dyn PieceReader) -> bool {
        self.filters().all(|(column, filter)| match filter {
            ColumnFilter::OneOf(values) => reader.may_hold(column, values),
            ColumnFilter::Range(Included(least), Included(greatest)) if least == greatest => {
                reader.may_hold(column, std::slice::from_ref(least))
            }
            _ => true,
        })
    }

    fn read(self: Arc<Self>, piece: FilePiece) -> Result<Cursor> {
        let mut reservation = self.context.reservation();
        reservation.resize(self.block_bytes);
        let mut reader = (piece.open)()?;
        let has_no_match = !self.may_hold_values(&mut *reader);
        let idle = self.idle_tests.lock().pop();
        let mut tests = idle.unwrap_or_else(|| AdaptiveTests::new(&self.tests));
        tests.begin(&reader);
        let mut tests = Some(tests);
        let mut unreported = piece.estimated_rows;
        Ok(cursor_from(move || {
            let _held = &reservation;
            while let Some(running) = &mut tests {
                self.context.check_cancel()?;
                let rows = if has_no_match { None } else { reader.advance()? };
                // The progress bar was promised the piece's estimate, so exactly that many rows are
                // reported in all.
                let passed = rows.map_or(unreported, |rows| unreported.min(rows as u64));
                unreported -= passed;
                self.context.execution.report.rows_scanned.fetch_add(passed, Relaxed);
                match rows {
                    None => self.finish_piece(tests.take()),
                    Some(rows) => {
                        if let Some(batch) = self.wanted_rows(&mut reader, rows, running)? {
                            return Ok(Some(batch));
                        }
                    }
                }
            }
            Ok(None)
        }))
    }

    /// The output's columns of the rows that pass the tests, if the reader's window has any.
    fn wanted_rows(
        &self,
        reader: &mut Box<dyn PieceReader>,
        rows: usize,
        tests: &mut AdaptiveTests,
    ) -> Result<Option<Batch>> {
        let is_ruled_out = |(column, filter)| {
            reader.bounds(column).is_some_and(|bounds| !may_pass(filter, &bounds))
        };
        if rows == 0 || self.filters().any(is_ruled_out) {
            return Ok(None);
        }
        let window = SelectedRows::span(0, rows);
        let passed = if tests.is_idle() { None } else { Some(tests.run(reader, window)?) };
        let rows = passed.as_deref().map_or(window, SelectedRows::of);
        if rows.len() == 0 {
            return Ok(None);
        }
        let output = reader.batch(&self.output, rows)?;
        // Codes pay for strings. For numbers, they were only a way to decode nothing that the
        // filters drop.
        let decoded = |column: Column| match column.data() {
            ColumnData::Dictionary { values, .. }
                if !matches!(values.data(), ColumnData::Text(_)) =>
            {
                column.flatten()
            }
            _ => column,
        };
        Ok(Some(Batch::new(output.columns.into_iter().map(decoded).collect(), output.rows)))
    }

    fn finish_piece(&self, tests: Option<AdaptiveTests>) {
        self.idle_tests.lock().extend(tests);
        if self.unfinished.fetch_sub(1, Relaxed) == 1 {
            self.give_warnings();
        }
    }

    fn give_warnings(&self) {
        for warning in self.tally.take_warnings() {
            warn_once(&self.context, warning);
        }
    }
}

/// A scan that a LIMIT stops early still tells what it met.
impl Drop for FileScanner {
    fn drop(&mut self) {
        self.give_warnings();
    }
}

impl TestedColumns for Box<dyn PieceReader> {
    /// The column has been decoded whole, and may well be codes.
    const FILTER_COST: u32 = 8;

    fn column(&mut self, column: usize, rows: SelectedRows) -> Result<Column> {
        self.select(column, rows)
    }
}

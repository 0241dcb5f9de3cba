//! The columns of one row group, as the scan's plan sees them. A chunk is opened only when a row of
//! it is wanted.

use std::sync::Arc;

use super::scanner::Scanner;
use super::segments::{ColumnSource, ScannedRun, Segment};
use super::tested::TestedColumns;
use crate::base::error::{Error, Result};
use crate::expr::cast;
use crate::storage::columnar::{ColumnChunk, FilterVerdict, ScanFilter, SelectedRows};
use crate::types::{Column, ColumnData};

pub struct RowGroup {
    scanner: Arc<Scanner>,
    run: Arc<ScannedRun>,
    number: usize,
    chunks: Vec<Option<ColumnChunk>>,
    /// The strings that a test has decoded last, since the output may want them too.
    tested: Vec<TestedStrings>,
}

struct TestedStrings {
    column: usize,
    first_row: u32,
    values: Column,
}

impl TestedStrings {
    /// Their values, if these are most of the rows at hand. A few would keep all the bytes alive.
    fn pick(&self, rows: SelectedRows) -> Option<Column> {
        let last = rows.get(rows.len().checked_sub(1)?).checked_sub(self.first_row)?;
        let first = rows.get(0).checked_sub(self.first_row)?;
        if last as usize >= self.values.len() || 2 * rows.len() < self.values.len() {
            return None;
        }
        Some(match rows {
            SelectedRows::Span { .. } => self.values.slice(first as usize, rows.len()),
            SelectedRows::List(rows) => {
                self.values.gather(&rows.iter().map(|row| row - self.first_row).collect::<Vec<_>>())
            }
        })
    }
}

impl RowGroup {
    pub fn new(scanner: &Arc<Scanner>, segment: &Segment) -> Self {
        let chunks = scanner.columns.iter().map(|_| None).collect();
        let run = segment.run.clone();
        Self { scanner: scanner.clone(), run, number: segment.group, chunks, tested: Vec::new() }
    }

    /// A set bit for each deleted row, unless there is none.
    pub fn deleted(&self) -> Result<Option<Vec<u64>>> {
        let rows = self.run.index.group_rows(self.number);
        let Some(deletes) = &self.run.deletes else { return Ok(None) };
        deletes
            .in_group(self.number, (rows.end - rows.start) as usize)
            .map_err(|error| self.scanner.with_location(error))
    }

    fn open(&mut self, column: usize) -> Result<()> {
        if self.chunks[column].is_none()
            && let ColumnSource::Stored(stored) | ColumnSource::Retyped(stored) =
                &self.run.sources[column]
        {
            let chunk = stored.chunk(self.number, &self.scanner.reader);
            self.chunks[column] = Some(chunk.map_err(|error| self.with_location(column, error))?);
        }
        Ok(())
    }
}

impl TestedColumns for RowGroup {
    const FILTER_COST: u32 = 40;

    fn judge(&self, column: usize, filter: &ScanFilter) -> FilterVerdict {
        self.run.sources[column].judge(filter, Some(self.number))
    }

    fn encoded(&mut self, column: usize) -> Result<Option<&ColumnChunk>> {
        self.open(column)?;
        Ok(self.chunks[column]
            .as_ref()
            .filter(|_| matches!(self.run.sources[column], ColumnSource::Stored(_))))
    }

    fn note_tested(&mut self, column: usize, rows: SelectedRows, values: &Column) {
        if let (SelectedRows::Span { start, .. }, ColumnData::Text(_)) = (rows, values.data()) {
            self.tested.retain(|tested| tested.column != column);
            self.tested.push(TestedStrings { column, first_row: start, values: values.clone() });
        }
    }

    fn column(&mut self, column: usize, rows: SelectedRows) -> Result<Column> {
        let tested = self.tested.iter().find(|tested| tested.column == column);
        if let Some(values) = tested.and_then(|tested| tested.pick(rows)) {
            return Ok(values);
        }
        self.open(column)?;
        let decode = || {
            let chunk =
                self.chunks[column].as_ref().expect("a stored column's chunk was just opened");
            chunk.decode(rows).map_err(|error| self.with_location(column, error))
        };
        match &self.run.sources[column] {
            ColumnSource::Stored(_) => decode(),
            ColumnSource::Retyped(stored) => {
                cast(&decode()?, &stored.data_type, &self.scanner.columns[column].0.data_type)
            }
            ColumnSource::Constant(value) => Ok(value.repeat(0, rows.len())),
            ColumnSource::RowId(first) => {
                let first = (first + self.run.index.group_rows(self.number).start) as i64;
                Ok(rows
                    .to_vec()
                    .into_iter()
                    .map(|row| first + i64::from(row))
                    .collect::<Vec<_>>()
                    .into())
            }
        }
    }

    fn with_location(&self, column: usize, error: Error) -> Error {
        let name = &self.scanner.columns[column].0.name;
        error.context(format_args!("column {name} of table {}", self.scanner.table.name))
    }
}

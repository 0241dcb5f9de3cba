//! A statement's result, row by row.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::headings::headings;
use super::running::RunningStatement;
use super::unwind::guarded;
use super::{FromValue, Type, Value};
use crate::base::error::{Result, error};
use crate::statement::{Batches, Output};
use crate::types::{Batch, DataType, Scalar, format};

/// Reading ahead stops at this much, however few rows that is.
const READ_AHEAD_BYTES: usize = 16 << 20;

/// A column of a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    name: String,
    public_type: Type,
    pub(super) data_type: DataType,
}

impl Column {
    pub(super) fn new((name, data_type): (String, DataType)) -> Self {
        Self { name, public_type: Type::of(&data_type), data_type }
    }

    /// The column's name. Two columns may have the same one.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The column's SQL type.
    pub fn data_type(&self) -> &Type {
        &self.public_type
    }
}

/// The rows of a statement, computed as they are read, in flat memory.
///
/// They come from one snapshot, whatever the connection does meanwhile. Reading to the end, or
/// dropping them, ends the statement and frees its locks. Nothing follows an error.
///
/// ```
/// let connection = skep::Database::open_in_memory()?.connect();
/// for row in connection.query("SELECT 7 AS n, array('a', NULL) AS tags", ())? {
///     let row = row?;
///     assert_eq!(row.get::<i32>("n")?, 7);
///     assert_eq!(row.get::<Vec<Option<String>>>(1)?, [Some("a".to_owned()), None]);
///     assert_eq!(row.text(1)?, r#"["a",null]"#);
/// }
/// # Ok::<(), skep::Error>(())
/// ```
pub struct Rows {
    columns: Arc<[Column]>,
    rows_changed: u64,
    /// `None` once the statement has ended.
    source: Option<RowSource>,
    /// The next row to hand out, if its batch has been computed.
    next: Option<Row>,
    /// The batches that have been computed after that one.
    ahead: VecDeque<Batch>,
    /// The most threads that the statement may use.
    threads: usize,
    recording: Option<Recording>,
}

/// A copy of some [`Rows`], which grows as they are read.
#[derive(Clone)]
pub struct Recording {
    columns: Arc<[Column]>,
    /// `None` once it has grown too large.
    state: Arc<Mutex<Option<Recorded>>>,
}

struct Recorded {
    batches: VecDeque<Batch>,
    room_bytes: usize,
    is_whole: bool,
}

impl Recording {
    /// The same rows again. `None` if they were too many, or were not read to their end.
    pub fn replay(&self) -> Option<Rows> {
        let ahead =
            self.state.lock().as_ref().filter(|recorded| recorded.is_whole)?.batches.clone();
        let columns = self.columns.clone();
        Some(Rows {
            columns,
            rows_changed: 0,
            source: None,
            next: None,
            ahead,
            threads: 1,
            recording: None,
        })
    }

    /// `None` is the end of the rows.
    fn add(&self, batch: Option<&Batch>) {
        let mut state = self.state.lock();
        *state = state.take().and_then(|mut recorded| {
            recorded.room_bytes =
                recorded.room_bytes.checked_sub(batch.map_or(0, Batch::flat_bytes))?;
            recorded.batches.extend(batch.cloned());
            recorded.is_whole = batch.is_none();
            Some(recorded)
        });
    }
}

/// A query that is still running.
struct RowSource {
    batches: Batches,
    /// Dropped after the batches, when the query can give no more warnings.
    running: RunningStatement,
}

impl Rows {
    pub(super) fn new(output: Output, running: RunningStatement, threads: usize) -> Self {
        let columns: Arc<[Column]> = output.columns.into_iter().map(Column::new).collect();
        let rows_changed = running.report.rows_changed.load(Relaxed);
        let source = RowSource { batches: output.batches, running };
        // A statement without columns has done all of its work, and ends here.
        let source = (!columns.is_empty()).then_some(source);
        Self {
            columns,
            rows_changed,
            source,
            next: None,
            ahead: VecDeque::new(),
            threads,
            recording: None,
        }
    }

    /// The columns. A statement that is not a query has none.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The rows that the statement inserted, updated, deleted or exported.
    pub fn rows_changed(&self) -> u64 {
        self.rows_changed
    }

    /// Computes rows until at least `count` are [ready](Self::ready), or 16 MB of them, or the
    /// statement ends. So a short result shows its errors and warnings, and frees its locks, at once.
    pub fn read_ahead(&mut self, count: usize) -> Result<()> {
        let mut ready = self.ready();
        let mut bytes: usize = self.ahead.iter().map(Batch::flat_bytes).sum();
        while ready < count && bytes < READ_AHEAD_BYTES {
            let batch = self.compute_batch().inspect_err(|_| {
                self.next = None;
                self.ahead.clear();
            });
            let Some(batch) = batch? else { break };
            ready += batch.rows;
            bytes += batch.flat_bytes();
            self.ahead.push_back(batch);
        }
        Ok(())
    }

    /// How many rows can be had without computing any.
    pub fn ready(&self) -> usize {
        let current = self.next.as_ref().map_or(0, |row| row.shared.batch.rows - row.index);
        current + self.ahead.iter().map(|batch| batch.rows).sum::<usize>()
    }

    /// Whether the statement has ended, so that the rows that are ready are all that is left.
    pub fn is_complete(&self) -> bool {
        self.source.is_none()
    }

    /// The rows that are ready, without using them up.
    pub fn peek(&self) -> Rows {
        let (next, ahead) = (self.next.clone(), self.ahead.clone());
        Self { columns: self.columns.clone(), source: None, next, ahead, recording: None, ..*self }
    }

    /// Keeps a copy of the rows that are computed from now on, unless they pass `max_bytes`.
    pub fn record(&mut self, max_bytes: usize) -> Recording {
        let recorded =
            Recorded { batches: VecDeque::new(), room_bytes: max_bytes, is_whole: false };
        let recording = Recording {
            columns: self.columns.clone(),
            state: Arc::new(Mutex::new(Some(recorded))),
        };
        self.recording.insert(recording).clone()
    }

    /// Names each column such as `_c1` by its expression in `sql`, the query that gave these rows.
    /// Call it before reading any.
    pub fn with_headings(mut self, sql: &str) -> Self {
        let is_unnamed = |column: &Column| {
            column.name.strip_prefix("_c").is_some_and(|rest| rest.parse::<usize>().is_ok())
        };
        if self.columns.iter().any(is_unnamed) {
            let headed = |(column, heading): (&Column, Option<String>)| match heading {
                Some(name) if is_unnamed(column) => Column { name, ..column.clone() },
                _ => column.clone(),
            };
            self.columns =
                self.columns.iter().zip(headings(sql, self.columns.len())).map(headed).collect();
        }
        self
    }

    /// Passes each row through `map`.
    pub fn mapped<T, F: FnMut(&Row) -> Result<T>>(self, map: F) -> MappedRows<F> {
        MappedRows { rows: self, map }
    }

    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    /// The rest of the current batch, or else the next one. It is never empty.
    pub(super) fn next_batch(&mut self) -> Result<Option<Batch>> {
        if let Some(Row { shared, index }) = self.next.take() {
            return Ok(Some(shared.batch.slice(index, shared.batch.rows - index)));
        }
        self.ahead.pop_front().map_or_else(|| self.compute_batch(), |batch| Ok(Some(batch)))
    }

    fn compute_batch(&mut self) -> Result<Option<Batch>> {
        let Some(RowSource { batches, running }) = &mut self.source else { return Ok(None) };
        let is_empty = |batch: &Result<Batch>| batch.as_ref().is_ok_and(|batch| batch.rows == 0);
        let batch = guarded(|| batches.find(|batch| !is_empty(batch)).transpose());
        let batch = batch.map_err(|error| running.explained(error));
        if let (Some(recording), Ok(batch)) = (&self.recording, &batch) {
            recording.add(batch.as_ref());
        }
        // The end, or an error, ends the statement and frees its locks.
        if !matches!(batch, Ok(Some(_))) {
            self.source = None;
        }
        batch
    }

    /// Computes and discards the remaining rows, and returns the number of rows changed.
    pub(super) fn finish(mut self) -> Result<u64> {
        while self.next_batch()?.is_some() {}
        Ok(self.rows_changed)
    }

    pub(super) fn first(mut self) -> Result<Row> {
        self.next().unwrap_or_else(|| Err(error!(NotFound, "the query returned no rows")))
    }
}

impl Iterator for Rows {
    type Item = Result<Row>;

    #[inline]
    fn next(&mut self) -> Option<Result<Row>> {
        let row = match self.next.take() {
            Some(row) => row,
            None => match self.next_batch().transpose()? {
                Ok(batch) => Row {
                    shared: Arc::new(SharedBatch { batch, columns: self.columns.clone() }),
                    index: 0,
                },
                Err(error) => return Some(Err(error)),
            },
        };
        if row.index + 1 < row.shared.batch.rows {
            self.next = Some(Row { shared: row.shared.clone(), index: row.index + 1 });
        }
        Some(Ok(row))
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("columns", &self.columns).finish_non_exhaustive()
    }
}

/// The rows of a statement, each passed through a function.
pub struct MappedRows<F> {
    rows: Rows,
    map: F,
}

impl<T, F: FnMut(&Row) -> Result<T>> Iterator for MappedRows<F> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        Some(self.rows.next()?.and_then(|row| (self.map)(&row)))
    }
}

impl<F> fmt::Debug for MappedRows<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rows.fmt(f)
    }
}

/// A batch, shared by the rows that are handed out from it.
struct SharedBatch {
    batch: Batch,
    columns: Arc<[Column]>,
}

/// One row of a result. It keeps its whole batch in memory, so to keep a few values for long,
/// [`get`](Self::get) them.
#[derive(Clone)]
pub struct Row {
    shared: Arc<SharedBatch>,
    index: usize,
}

impl Row {
    /// The columns.
    pub fn columns(&self) -> &[Column] {
        &self.shared.columns
    }

    /// A value, by its column's name or number from 0. One that `T` cannot hold is an error; NULL
    /// needs an `Option`.
    pub fn get<T: FromValue>(&self, column: impl ColumnIndex) -> Result<T> {
        let column = column.find(self.columns())?;
        T::from_value(self.value(column))
            .map_err(|error| error.context(format!("column {}", self.columns()[column].name)))
    }

    /// All the values.
    pub fn values(&self) -> Vec<Value> {
        (0..self.columns().len()).map(|column| self.value(column)).collect()
    }

    /// Whether a value is NULL.
    pub fn is_null(&self, column: impl ColumnIndex) -> Result<bool> {
        Ok(self.shared.batch.columns[column.find(self.columns())?].is_null(self.index))
    }

    /// A value as Hive prints it.
    pub fn text(&self, column: impl ColumnIndex) -> Result<String> {
        let mut text = Vec::new();
        self.write_text(column, &mut text)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// Appends a value as Hive prints it, without allocating. Only BINARY values give bytes that
    /// may not be UTF-8.
    pub fn write_text(&self, column: impl ColumnIndex, out: &mut Vec<u8>) -> Result<()> {
        let column = column.find(self.columns())?;
        format::write_value(
            out,
            &self.shared.batch.columns[column],
            self.index,
            &self.columns()[column].data_type,
        );
        Ok(())
    }

    /// Appends a value as JSON, as `COPY ... TO` writes it. A value of a type that JSON lacks
    /// becomes a string.
    pub fn write_json(&self, column: impl ColumnIndex, out: &mut Vec<u8>) -> Result<()> {
        let column = column.find(self.columns())?;
        format::write_json(
            out,
            &self.shared.batch.columns[column],
            self.index,
            &self.columns()[column].data_type,
        );
        Ok(())
    }

    /// A value as SQL that reads back exactly, for writing scripts.
    pub fn literal(&self, column: impl ColumnIndex) -> Result<String> {
        let column = column.find(self.columns())?;
        let literal = match self.shared.batch.columns[column].scalar(self.index) {
            Scalar::Null => return Ok("NULL".into()),
            value => format::literal(&value, &self.columns()[column].data_type),
        };
        // Only a string can hold `${`, and there an escape keeps it from being taken for a
        // variable.
        Ok(literal.replace("${", "\\u0024{"))
    }

    fn value(&self, column: usize) -> Value {
        Value::from_scalar(
            &self.shared.batch.columns[column].scalar(self.index),
            &self.columns()[column].data_type,
        )
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.columns().iter().map(Column::name).zip(self.values())).finish()
    }
}

/// Picks a column: a `usize` counts from 0, and a `&str` is a name, in any case.
pub trait ColumnIndex: sealed::Find {}

impl ColumnIndex for usize {}
impl ColumnIndex for &str {}

mod sealed {
    use super::{Column, Result, error};

    pub trait Find {
        fn find(self, columns: &[Column]) -> Result<usize>;
    }

    impl Find for usize {
        #[inline]
        fn find(self, columns: &[Column]) -> Result<usize> {
            if self >= columns.len() {
                return Err(error!(
                    Misuse,
                    "there is no column {self}: the row has {}",
                    columns.len()
                ));
            }
            Ok(self)
        }
    }

    impl Find for &str {
        fn find(self, columns: &[Column]) -> Result<usize> {
            let names = || columns.iter().map(Column::name);
            let missing =
                || error!(Misuse, "the row has no column {self}").suggesting(self, names());
            names().position(|name| name.eq_ignore_ascii_case(self)).ok_or_else(missing)
        }
    }
}

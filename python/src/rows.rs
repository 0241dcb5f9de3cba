//! A statement's result: as tuples, as Arrow's batches, or as text to show.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, Schema};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyList;
use skep::arrow59::{self, Batches, Options};

use crate::arrow::ArrowStream;
use crate::errors::{bad_data, exception, misuse};
use crate::link::Link;
use crate::values::tuple_of;

/// How many rows are computed for each wait. A result that is no longer is complete at once.
pub const ROWS_AHEAD: usize = 10_000;

#[pyclass(frozen, module = "skepdb._native")]
pub struct Rows {
    /// `None` while they are being read, and once they have been given away or have failed.
    rows: Mutex<Option<skep::Rows>>,
    link: Arc<Link>,
    columns: Vec<skep::Column>,
    /// -1 for a statement that does not count rows.
    #[pyo3(get)]
    rows_changed: i64,
}

impl Rows {
    pub fn new(rows: skep::Rows, rows_changed: i64, link: Arc<Link>) -> Self {
        let columns = rows.columns().to_vec();
        Self { rows: Mutex::new(Some(rows)), link, columns, rows_changed }
    }

    fn take(&self) -> PyResult<skep::Rows> {
        self.link.refuse_inherited()?;
        let rows = self.rows.lock().take();
        rows.ok_or_else(|| misuse("the result has failed, or is being read by another thread"))
    }

    /// Takes the rows for good, and leaves a result that is at its end.
    fn take_all(&self) -> PyResult<skep::Rows> {
        let rows = self.take()?;
        let mut ended = rows.peek();
        ended.by_ref().for_each(drop);
        *self.rows.lock() = Some(ended);
        Ok(rows)
    }
}

#[pymethods]
impl Rows {
    /// Each column's name and type.
    #[getter]
    fn columns(&self) -> Vec<(&str, String)> {
        let sql_type = |column: &skep::Column| column.data_type().to_string().to_ascii_uppercase();
        self.columns.iter().map(|column| (column.name(), sql_type(column))).collect()
    }

    /// Whether the statement gives rows.
    #[getter]
    fn is_query(&self) -> bool {
        !self.columns.is_empty()
    }

    /// The next `count` rows, or fewer at the end.
    fn fetch<'py>(&self, py: Python<'py>, count: usize) -> PyResult<Bound<'py, PyList>> {
        let mut rows = self.take()?;
        let tuples = PyList::empty(py);
        let mut wanted = count;
        while wanted > 0 {
            if rows.ready() == 0 && !rows.is_complete() {
                py.check_signals()?;
                rows = self.link.run(py, move || rows.read_ahead(ROWS_AHEAD).map(|()| rows))?;
            }
            let ready = rows.ready().min(wanted);
            if ready == 0 {
                break;
            }
            for row in rows.by_ref().take(ready) {
                tuples.append(tuple_of(py, row.map_err(exception)?.values())?)?;
            }
            wanted -= ready;
        }
        *self.rows.lock() = Some(rows);
        Ok(tuples)
    }

    /// The text of up to `count` of the next rows, which stay to be fetched, and how many rows are
    /// left if that is known.
    #[allow(clippy::type_complexity)]
    fn preview(&self, count: usize) -> PyResult<(Vec<Vec<Option<String>>>, Option<usize>)> {
        let rows = self.take()?;
        let left = rows.is_complete().then(|| rows.ready());
        let shown = rows.peek().take(count);
        *self.rows.lock() = Some(rows);
        let texts = |row: skep::Result<skep::Row>| {
            let row = row?;
            let text =
                |column| if row.is_null(column)? { Ok(None) } else { row.text(column).map(Some) };
            (0..self.columns.len()).map(text).collect()
        };
        Ok((shown.map(texts).collect::<skep::Result<_>>().map_err(exception)?, left))
    }

    /// All the rows that are left, in columns of these names.
    fn collect(&self, py: Python, names: Vec<String>, string_views: bool) -> PyResult<ArrowStream> {
        let rows = self.take_all()?;
        let options = Options::new().string_views(string_views);
        let (schema, batches) = self.link.run(py, move || arrow59::collect(rows, options))?;
        let fields = schema.fields().iter().zip(names);
        let fields = fields.map(|(field, name)| field.as_ref().clone().with_name(name));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let renamed =
            |batch: &RecordBatch| RecordBatch::try_new(schema.clone(), batch.columns().to_vec());
        let batches = batches.iter().map(renamed).collect::<Result<_, _>>().map_err(bad_data)?;
        Ok(ArrowStream::of(schema, batches))
    }

    /// The rows that are left, computed as the stream is read.
    fn stream(&self, nanoseconds: bool) -> PyResult<ArrowStream> {
        let batches = arrow59::batches(self.take_all()?, Options::new().nanoseconds(nanoseconds));
        let schema = batches.schema();
        let stream = LiveStream { batches: Some(batches), link: self.link.clone() };
        Ok(ArrowStream::new(RecordBatchIterator::new(stream, schema)))
    }

    /// Ends the statement, and frees its locks.
    fn close(&self, py: Python) {
        if !self.link.is_inherited() {
            let rows = self.rows.lock().take();
            py.detach(|| drop(rows));
        }
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        if self.link.is_inherited() {
            std::mem::forget(self.rows.get_mut().take());
        }
    }
}

/// Batches for a consumer that may ask for them on any thread, with the GIL or without it.
struct LiveStream {
    batches: Option<Batches>,
    link: Arc<Link>,
}

impl Iterator for LiveStream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut batches = self.batches.take()?;
        let outcome = Python::try_attach(|py| {
            let next = py.check_signals().and_then(|()| {
                self.link.run(py, move || Ok((batches.next().transpose()?, batches)))
            });
            // Only text can cross Arrow's interface, and a zero byte would end it.
            next.map_err(|raised| raised.to_string().replace('\0', "\\0"))
        });
        match outcome.unwrap_or_else(|| Err("Python is exiting".into())) {
            Ok((batch, rest)) => {
                self.batches = Some(rest);
                batch.map(Ok)
            }
            Err(message) => Some(Err(ArrowError::ExternalError(message.into()))),
        }
    }
}

impl Drop for LiveStream {
    fn drop(&mut self) {
        if self.link.is_inherited() {
            std::mem::forget(self.batches.take());
        }
    }
}

//! Python's frames as tables. `skepdb/frames.py` chooses the kind of source for each.

use std::ops::Bound as Limit;

use arrow_schema::SchemaRef;
use parking_lot::Mutex;
use pyo3::prelude::*;
use skep::arrow59::{Filter, SourceRows, TableSource, Test};
use skep::{Error, ErrorKind, Value};

use crate::arrow::ImportedStream;
use crate::errors::call_python;
use crate::values::ToPython;

/// A stream that gives its rows once.
pub struct OneShotSource {
    name: String,
    schema: SchemaRef,
    stream: Mutex<Option<ImportedStream>>,
}

impl OneShotSource {
    pub fn new(name: &str, stream: ImportedStream) -> Self {
        Self { name: name.into(), schema: stream.schema(), stream: Mutex::new(Some(stream)) }
    }
}

impl TableSource for OneShotSource {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, columns: &[usize], _: &[Filter]) -> skep::Result<SourceRows> {
        let Some(stream) = self.stream.lock().take() else {
            let message = format!(
                "{} is a stream, and has been read already; to read it twice, copy it with CREATE \
                 TEMPORARY TABLE ... AS SELECT",
                self.name
            );
            return Err(Error::new(ErrorKind::Misuse, message));
        };
        let columns = at_least_one(columns);
        Ok(SourceRows::Streamed(Box::new(stream.map(move |batch| {
            batch?.project(&columns).map_err(|cause| Error::new(ErrorKind::Data, cause.to_string()))
        }))))
    }
}

/// An object with the methods of `frames.Scanner`.
pub struct ScannerSource {
    scanner: Py<PyAny>,
    schema: SchemaRef,
    rows: Option<u64>,
    is_streamed: bool,
}

impl ScannerSource {
    pub fn new(scanner: Bound<PyAny>) -> PyResult<Self> {
        Ok(Self {
            schema: ImportedStream::of(&scanner.call_method0("no_rows")?)?.schema(),
            rows: scanner.getattr("rows")?.extract()?,
            is_streamed: scanner.getattr("is_streamed")?.extract()?,
            scanner: scanner.unbind(),
        })
    }
}

impl TableSource for ScannerSource {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.rows
    }

    fn scan(&self, columns: &[usize], filters: &[Filter]) -> skep::Result<SourceRows> {
        let stream = call_python(|py| {
            // A filter whose value Python lacks, such as the year 0, is left to the engine.
            let conditions = filters.iter().flat_map(conditions_of);
            let conditions: Vec<_> = conditions
                .filter_map(|(column, test, value)| {
                    Some((column, test, ToPython(value).into_pyobject(py).ok()?))
                })
                .collect();
            let arguments = (at_least_one(columns), conditions);
            ImportedStream::of(&self.scanner.bind(py).call_method1("scan", arguments)?)
        })?;
        if self.is_streamed {
            return Ok(SourceRows::Streamed(Box::new(stream)));
        }
        stream.collect::<skep::Result<_>>().map(SourceRows::Held)
    }
}

/// Not every library keeps the number of rows when it has no columns.
fn at_least_one(columns: &[usize]) -> Vec<usize> {
    if columns.is_empty() { vec![0] } else { columns.to_vec() }
}

/// A filter as `frames.Condition`s.
fn conditions_of(filter: &Filter) -> Vec<(usize, &'static str, Value)> {
    let end = |limit: &Limit<Value>, included, excluded| match limit {
        Limit::Included(value) => Some((included, value.clone())),
        Limit::Excluded(value) => Some((excluded, value.clone())),
        Limit::Unbounded => None,
    };
    let tests = match &filter.test {
        Test::IsNull => vec![("is null", Value::Null)],
        Test::IsNotNull => vec![("is not null", Value::Null)],
        Test::NotEqual(value) => vec![("!=", value.clone())],
        Test::OneOf(values) => vec![("in", Value::Array(values.clone()))],
        Test::Within(low, high) => {
            [end(low, ">=", ">"), end(high, "<=", "<")].into_iter().flatten().collect()
        }
        _ => Vec::new(),
    };
    tests.into_iter().map(|(test, value)| (filter.column, test, value)).collect()
}

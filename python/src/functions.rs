//! Python functions for SQL to call. `skepdb/functions.py` gives each the shape that is called here.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema};
use pyo3::prelude::*;
use pyo3::types::PyList;
use skep::arrow59::{self, Options};
use skep::{AggregateFunction, Error, ErrorKind, ScalarFunction, TableFunction, Type, Value};

use crate::arrow::{ArrowStream, ImportedStream};
use crate::errors::{bad_data, call_python};
use crate::link::Link;
use crate::values::{tuple_of, value_of, values_in};

/// What all kinds of function are made from.
pub struct Definition {
    pub name: String,
    pub callable: Py<PyAny>,
    pub parameters: Vec<Type>,
    /// Whether it takes or gives Arrow's batches in place of Python's values.
    pub uses_arrow: bool,
}

impl Definition {
    /// `callable(*arguments)` gives a value. With Arrow, `callable(batch)` gives a batch of one
    /// column.
    pub fn scalar(self, returns: Type, link: Arc<Link>) -> ScalarFunction {
        let Self { name, callable, parameters, uses_arrow } = self;
        if uses_arrow {
            let body = move |arguments: &[ArrayRef], rows| {
                let results = call_python(|py| {
                    ImportedStream::of(&callable.bind(py).call1((stream_of(arguments, rows)?,))?)
                });
                let batch = results?.next().transpose()?;
                let array = batch.and_then(|batch| batch.columns().first().cloned());
                array.ok_or_else(|| Error::new(ErrorKind::Misuse, "it gave no values"))
            };
            return arrow59::scalar_function(&name, parameters, returns, Options::new(), body);
        }
        ScalarFunction::batched(&name, parameters, returns, move |calls| {
            let interruptions = link.interruptions();
            let count = calls.len();
            let results = call_python(|py| {
                let wanted =
                    calls.into_iter().take_while(|_| link.interruptions() == interruptions);
                let call =
                    |arguments| value_of(&callable.bind(py).call1(tuple_of(py, arguments)?)?);
                wanted.map(call).collect::<PyResult<Vec<_>>>()
            })?;
            if results.len() < count {
                return Err(Error::new(ErrorKind::Cancelled, "the statement was cancelled"));
            }
            Ok(results)
        })
    }

    /// `callable(rows)` gives a group's value. The rows are a list of tuples, or a batch.
    pub fn aggregate(self, returns: Type) -> AggregateFunction {
        let Self { name, callable, parameters, uses_arrow } = self;
        if uses_arrow {
            let body = move |arguments: &[ArrayRef]| {
                let rows = arguments.first().map_or(0, |array| array.len());
                call_python(|py| {
                    value_of(&callable.bind(py).call1((stream_of(arguments, rows)?,))?)
                })
            };
            return arrow59::aggregate_function(&name, parameters, returns, Options::new(), body);
        }
        AggregateFunction::new(&name, parameters, returns, move |rows| {
            call_python(|py| {
                let rows = rows.iter().map(|row| tuple_of(py, row.clone()));
                let rows = PyList::new(py, rows.collect::<PyResult<Vec<_>>>()?)?;
                value_of(&callable.bind(py).call1((rows,))?)
            })
        })
    }

    /// `callable(*arguments)` gives tuples, or with Arrow, objects that have streams.
    pub fn table(self, columns: &[(String, Type)]) -> TableFunction {
        let Self { name, callable, parameters, uses_arrow } = self;
        let columns = columns.iter().map(|(name, of)| (name.as_str(), of.clone()));
        if uses_arrow {
            return arrow59::table_function(&name, parameters, columns, move |arguments| {
                let streams = each_result(&callable, arguments, ImportedStream::of)?;
                streams.into_iter().flatten().collect()
            });
        }
        TableFunction::new(&name, parameters, columns, move |arguments| {
            each_result(&callable, arguments, values_in)
        })
    }
}

/// Calls a function that gives an iterable, and converts each item of that.
fn each_result<T>(
    callable: &Py<PyAny>,
    arguments: &[Value],
    convert: impl Fn(&Bound<PyAny>) -> PyResult<T>,
) -> skep::Result<Vec<T>> {
    call_python(|py| {
        let results = callable.bind(py).call1(tuple_of(py, arguments.to_vec())?)?;
        results.try_iter()?.map(|result| convert(&result?)).collect()
    })
}

fn stream_of(arrays: &[ArrayRef], rows: usize) -> PyResult<ArrowStream> {
    let field = |(index, array): (usize, &ArrayRef)| {
        Field::new(format!("_c{index}"), array.data_type().clone(), true)
    };
    let schema = Arc::new(Schema::new(arrays.iter().enumerate().map(field).collect::<Vec<_>>()));
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let batch = RecordBatch::try_new_with_options(schema.clone(), arrays.to_vec(), &options);
    Ok(ArrowStream::of(schema, vec![batch.map_err(bad_data)?]))
}

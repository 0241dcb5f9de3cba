//! skep's errors as Python's exceptions, and the reverse.

use std::error::Error as _;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use skep::{Error, ErrorKind};

/// The exception for an error. One that a Python function raised becomes its cause.
pub fn exception(error: Error) -> PyErr {
    Python::attach(|py| {
        let cause = error.source().and_then(|source| source.downcast_ref::<PyErr>());
        let cause = cause.map(|cause| cause.clone_ref(py));
        // KeyboardInterrupt, SystemExit and pytest's outcomes are not errors of the statement.
        if let Some(cause) = cause.as_ref().filter(|cause| !cause.is_instance_of::<PyException>(py))
        {
            return cause.clone_ref(py);
        }
        let kind = format!("{:?}", error.kind());
        let position = error.position().map(|position| (position.line, position.column));
        let arguments =
            (error.to_string(), kind, error.sqlstate(), position, error.hint(), cause.is_some());
        let made = py
            .import("skepdb.errors")
            .and_then(|errors| errors.call_method1("_from_engine", arguments));
        let raised = made.map_or_else(|failure| failure, PyErr::from_value);
        if cause.is_some() {
            raised.set_cause(py, cause);
        }
        raised
    })
}

pub fn misuse(message: impl Into<String>) -> PyErr {
    exception(Error::new(ErrorKind::Misuse, message))
}

pub fn bad_data(message: impl ToString) -> PyErr {
    exception(Error::new(ErrorKind::Data, message.to_string()))
}

/// Runs Python code from one of the engine's threads. An exception is carried through the engine
/// with its traceback.
pub fn call_python<T>(work: impl FnOnce(Python) -> PyResult<T>) -> skep::Result<T> {
    let outcome = Python::try_attach(|py| {
        work(py).map_err(|raised| Error::new(ErrorKind::Data, raised.to_string()).caused_by(raised))
    });
    outcome.unwrap_or_else(|| Err(Error::new(ErrorKind::Cancelled, "Python is exiting")))
}

//! Databases and connections.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator, PyList, PyMapping, PyString, PyTuple};
use skep::{Params, Statement, Type, arrow59};

use crate::arrow::ImportedStream;
use crate::errors::{exception, misuse};
use crate::functions::Definition;
use crate::link::Link;
use crate::rows::{ROWS_AHEAD, Rows};
use crate::sources::{OneShotSource, ScannerSource};
use crate::values::{value_of, values_in};
use crate::waiting::Waiter;

/// How many rows of parameters are converted before the engine gets them.
const PARAMETER_ROWS: usize = 1 << 17;

#[pyclass(frozen, module = "skepdb._native")]
pub struct Database(skep::Database);

#[pymethods]
impl Database {
    /// In memory if there is no path.
    #[new]
    #[pyo3(signature = (path, *, copy, read_only, file_access, allow_scripts))]
    fn new(
        py: Python,
        path: Option<PathBuf>,
        copy: bool,
        read_only: bool,
        file_access: bool,
        allow_scripts: bool,
    ) -> PyResult<Self> {
        let mut options = skep::OpenOptions::new();
        options.read_only(read_only).file_access(file_access).allow_scripts(allow_scripts);
        let opened = py.detach(|| match path {
            None => options.open_in_memory(),
            Some(path) if copy => options.open_copy(path),
            Some(path) => options.open(path),
        });
        opened.map(Self).map_err(exception)
    }

    fn connect(&self) -> Connection {
        let connection = self.0.connect();
        let link = Link::new(connection.cancel_handle());
        Connection { connection: Mutex::new(Some(connection.into())), link }
    }
}

#[pyclass(frozen, module = "skepdb._native")]
pub struct Connection {
    /// `None` once it is closed. The mutex is held only to clone it.
    connection: Mutex<Option<Arc<skep::Connection>>>,
    link: Arc<Link>,
}

impl Connection {
    fn open(&self) -> PyResult<Arc<skep::Connection>> {
        self.link.refuse_inherited()?;
        let connection = self.connection.lock().clone();
        connection.ok_or_else(|| misuse("the connection is closed"))
    }

    /// Does work that is quick, unless it has to wait for another thread's statement.
    fn quickly<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&skep::Connection) -> skep::Result<T> + Send,
    ) -> PyResult<T> {
        let connection = self.open()?;
        py.detach(move || work(&connection)).map_err(exception)
    }

    /// The same for a method that cannot fail, and so would unwind if a function called it.
    fn inspect<T: Send>(
        &self,
        py: Python,
        look: impl FnOnce(&skep::Connection) -> T + Send,
    ) -> PyResult<T> {
        self.quickly(py, |connection| connection.substitute("").map(|_| look(connection)))
    }

    fn run_many(&self, py: Python, statement: &Arc<Statement>, rows: Vec<Params>) -> PyResult<u64> {
        let statement = statement.clone();
        self.link.run(py, move || statement.execute_many(rows))
    }
}

#[pymethods]
impl Connection {
    fn execute(&self, py: Python, sql: &str, parameters: &Bound<PyAny>) -> PyResult<Rows> {
        let statement = self.quickly(py, |connection| connection.prepare_cached(sql))?;
        let params = params_for(&statement, parameters)?;
        let counts_rows = statement.counts_rows();
        let rows = self.link.run(py, move || {
            let mut rows = statement.query(params)?;
            rows.read_ahead(ROWS_AHEAD)?;
            Ok(rows)
        })?;
        let changed = if counts_rows { rows.rows_changed() as i64 } else { -1 };
        Ok(Rows::new(rows, changed, self.link.clone()))
    }

    /// Runs the statement for all of the rows or for none, and returns how many rows it changed.
    fn execute_many(&self, py: Python, sql: &str, rows: &Bound<PyAny>) -> PyResult<u64> {
        let statement = Arc::new(self.quickly(py, |connection| connection.prepare(sql))?);
        let rows = rows.try_iter()?;
        let mut chunk = next_chunk(&statement, &rows)?;
        if chunk.len() < PARAMETER_ROWS {
            return self.run_many(py, &statement, chunk);
        }
        // The iterator stays on this thread, for it may be a cursor that is bound to one.
        let rows = rows.unbind();
        let run_chunks = move |py: Python| {
            let mut changed = 0;
            while !chunk.is_empty() {
                changed += self.run_many(py, &statement, chunk)?;
                chunk = next_chunk(&statement, rows.bind(py))?;
            }
            PyResult::Ok(changed)
        };
        let mut raised = None;
        let outcome = self.quickly(py, |connection| {
            connection.atomically(|_| {
                Python::attach(run_chunks).map_err(|failure| {
                    raised = Some(failure);
                    skep::Error::new(skep::ErrorKind::Cancelled, "Python raised an exception")
                })
            })
        });
        raised.map_or(outcome, Err)
    }

    fn execute_script(&self, py: Python, script: String) -> PyResult<()> {
        let connection = self.open()?;
        self.link.run(py, move || connection.execute_batch(&script))
    }

    fn in_transaction(&self, py: Python) -> PyResult<bool> {
        self.inspect(py, skep::Connection::in_transaction)
    }

    fn set_implicit_transactions(&self, py: Python, is_on: bool) -> PyResult<()> {
        self.quickly(py, |connection| connection.set_implicit_transactions(is_on))
    }

    fn set(&self, py: Python, name: &str, value: &str) -> PyResult<()> {
        self.quickly(py, |connection| connection.set(name, value))
    }

    fn setting(&self, py: Python, name: &str) -> PyResult<Option<String>> {
        self.inspect(py, |connection| connection.setting(name))
    }

    fn substitute(&self, py: Python, text: &str) -> PyResult<String> {
        self.quickly(py, |connection| connection.substitute(text))
    }

    fn take_warnings(&self) -> Vec<String> {
        if self.link.is_inherited() {
            return Vec::new();
        }
        let connection = self.connection.lock().clone();
        connection.map(|connection| connection.take_warnings()).unwrap_or_default()
    }

    /// Has the main thread call `show(seconds, rows_scanned, rows_to_scan)` while it waits.
    fn set_progress(&self, show: Py<PyAny>) -> PyResult<()> {
        let link = self.link.clone();
        self.open()?.set_progress_handler(move |progress| *link.progress.lock() = Some(progress));
        *self.link.show_progress.lock() = Some(show.into());
        Ok(())
    }

    /// Takes all the batches of `data` now, without copying them.
    fn register_held(&self, py: Python, name: &str, data: &Bound<PyAny>) -> PyResult<()> {
        let stream = ImportedStream::of(data)?;
        self.quickly(py, |connection| {
            let schema = stream.schema();
            arrow59::register(connection, name, schema, stream.collect::<skep::Result<_>>()?)
        })
    }

    fn register_stream(&self, py: Python, name: &str, data: &Bound<PyAny>) -> PyResult<()> {
        let source = OneShotSource::new(name, ImportedStream::of(data)?);
        self.quickly(py, |connection| arrow59::register_source(connection, name, source))
    }

    fn register_scanner(&self, py: Python, name: &str, scanner: Bound<PyAny>) -> PyResult<()> {
        let source = ScannerSource::new(scanner)?;
        self.quickly(py, |connection| arrow59::register_source(connection, name, source))
    }

    fn unregister(&self, py: Python, name: &str) -> PyResult<bool> {
        self.quickly(py, |connection| arrow59::unregister(connection, name))
    }

    fn create_function(
        &self,
        py: Python,
        function: Bound<PyAny>,
        returns: &str,
        deterministic: bool,
    ) -> PyResult<()> {
        let function = definition_of(&function)?.scalar(type_of(returns)?, self.link.clone());
        let function = if deterministic { function } else { function.volatile() };
        self.quickly(py, |connection| connection.create_function(function))
    }

    fn create_aggregate(&self, py: Python, function: Bound<PyAny>, returns: &str) -> PyResult<()> {
        let function = definition_of(&function)?.aggregate(type_of(returns)?);
        self.quickly(py, |connection| connection.create_aggregate(function))
    }

    fn create_table_function(
        &self,
        py: Python,
        function: Bound<PyAny>,
        columns: Vec<(String, String)>,
    ) -> PyResult<()> {
        let columns = columns.into_iter().map(|(name, of)| Ok((name, type_of(&of)?)));
        let function = definition_of(&function)?.table(&columns.collect::<PyResult<Vec<_>>>()?);
        self.quickly(py, |connection| connection.create_table_function(function))
    }

    fn interrupt(&self) -> PyResult<()> {
        self.open().map(|_| self.link.interrupt())
    }

    /// Whether some thread is waiting for one of its statements.
    fn is_busy(&self) -> bool {
        !self.link.is_inherited() && self.link.is_busy()
    }

    fn is_open(&self) -> bool {
        !self.link.is_inherited() && self.connection.lock().is_some()
    }

    /// Stops what is running, and rolls back.
    fn close(&self, py: Python) {
        if self.link.is_inherited() {
            return;
        }
        let connection = self.connection.lock().take();
        py.detach(|| {
            self.link.shut_down();
            drop(connection);
        });
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let connection = self.connection.get_mut().take();
        // A rollback in a child of `fork` would undo what is the parent's.
        if self.link.is_inherited() {
            std::mem::forget(connection);
        } else {
            Python::try_attach(|py| py.detach(|| drop(connection)));
        }
    }
}

fn type_of(sql: &str) -> PyResult<Type> {
    sql.parse().map_err(exception)
}

/// Reads a `functions.Definition`.
fn definition_of(function: &Bound<PyAny>) -> PyResult<Definition> {
    let parameters: Vec<String> = function.getattr("parameters")?.extract()?;
    Ok(Definition {
        name: function.getattr("name")?.extract()?,
        callable: function.getattr("body")?.unbind(),
        parameters: parameters.iter().map(|of| type_of(of)).collect::<PyResult<_>>()?,
        uses_arrow: function.getattr("uses_arrow")?.extract()?,
    })
}

fn next_chunk(statement: &Statement, rows: &Bound<PyIterator>) -> PyResult<Vec<Params>> {
    rows.py().check_signals()?;
    rows.clone().take(PARAMETER_ROWS).map(|row| params_for(statement, &row?)).collect()
}

/// A sequence gives the values in order. A mapping gives them by name, and may hold others too.
fn params_for(statement: &Statement, parameters: &Bound<PyAny>) -> PyResult<Params> {
    if parameters.is_instance_of::<PyTuple>() || parameters.is_instance_of::<PyList>() {
        return Ok(values_in(parameters)?.into());
    }
    let Ok(mapping) = parameters.cast::<PyMapping>() else {
        let is_text =
            parameters.is_instance_of::<PyString>() || parameters.is_instance_of::<PyBytes>();
        if is_text || !parameters.hasattr("__getitem__")? {
            let class = parameters.get_type().name()?;
            return Err(misuse(format!(
                "parameters must be a sequence or a mapping, not {class}; for one value, write (value,)"
            )));
        }
        return Ok(values_in(parameters)?.into());
    };
    let value = |index| {
        let Some(name) = statement.parameter_name(index) else {
            return Err(misuse("the parameters have no names, so give their values as a sequence"));
        };
        if mapping.contains(name)? {
            return value_of(&mapping.get_item(name)?);
        }
        // SQL's names have no case.
        let is_name = |key: &Bound<PyAny>| key.to_string().to_lowercase() == name.to_lowercase();
        let key = mapping.keys()?.iter().find(is_name);
        value_of(
            &mapping
                .get_item(key.ok_or_else(|| misuse(format!("no value was given for :{name}")))?)?,
        )
    };
    (0..statement.parameter_count()).map(value).collect()
}

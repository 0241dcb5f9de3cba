//! Batches to and from other libraries, by Arrow's PyCapsule interface. Nothing is copied.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use skep::{Error, ErrorKind};

use crate::errors::{bad_data, misuse};

const CAPSULE_NAME: &CStr = c"arrow_array_stream";

/// Batches that another library can take, once.
#[pyclass(frozen, module = "skepdb._native")]
pub struct ArrowStream(Mutex<Option<Box<dyn RecordBatchReader + Send>>>);

impl ArrowStream {
    pub fn new(reader: impl RecordBatchReader + Send + 'static) -> Self {
        Self(Mutex::new(Some(Box::new(reader))))
    }

    pub fn of(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        Self::new(RecordBatchIterator::new(batches.into_iter().map(Ok), schema))
    }
}

#[pymethods]
impl ArrowStream {
    /// The interface lets a producer ignore the schema that is asked for.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let reader = self.0.lock().take();
        let reader = reader.ok_or_else(|| misuse("the stream has been read already"))?;
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(reader), CAPSULE_NAME)
    }
}

/// Another library's batches. Read them without the GIL, which it may need.
pub struct ImportedStream(ArrowArrayStreamReader);

impl ImportedStream {
    /// Takes the stream of an object that has `__arrow_c_stream__`.
    pub fn of(object: &Bound<PyAny>) -> PyResult<Self> {
        let capsule = object.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
        let pointer = capsule.pointer_checked(Some(CAPSULE_NAME))?;
        // SAFETY: a capsule of this name holds an `ArrowArrayStream`. This moves it out and marks it
        // as released, as the interface says that a consumer must.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
        let reader = object.py().detach(|| ArrowArrayStreamReader::try_new(stream));
        reader.map(Self).map_err(bad_data)
    }

    pub fn schema(&self) -> SchemaRef {
        self.0.schema()
    }
}

impl Iterator for ImportedStream {
    type Item = skep::Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let unreadable = |cause: &dyn ToString| {
            Error::new(ErrorKind::Data, format!("Arrow: {}", cause.to_string()))
        };
        // Arrow panics as it imports some sliced arrays.
        match catch_unwind(AssertUnwindSafe(|| self.0.next())) {
            Ok(batch) => batch.map(|batch| batch.map_err(|cause| unreadable(&cause))),
            Err(_) => {
                Some(Err(unreadable(&"it cannot be imported; try a copy that is not a slice")))
            }
        }
    }
}

//! The driver's C entry points.
//!
//! They are adbc_ffi's, but for one. When a caller asks for a result stream, as Python always does,
//! that crate reports -1 rows affected, whatever the statement did. So its function is wrapped.

#![allow(missing_docs, unsafe_code, clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

use adbc_core::error::AdbcStatusCode;
use adbc_ffi::{FFI_AdbcDriver, FFI_AdbcError, FFI_AdbcStatement, FFIDriver};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;

use super::database::Driver;
use super::statement::ROWS_AFFECTED;

adbc_ffi::export_driver!(AdbcDriverSkepInit, CountingDriver);

struct CountingDriver;

impl FFIDriver for CountingDriver {
    fn ffi_driver() -> FFI_AdbcDriver {
        let mut functions = Driver::ffi_driver();
        functions.StatementExecuteQuery = Some(execute_query);
        functions
    }
}

unsafe extern "C" fn execute_query(
    statement: *mut FFI_AdbcStatement,
    out: *mut FFI_ArrowArrayStream,
    rows_affected: *mut i64,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    let Some(wrapped) = Driver::ffi_driver().StatementExecuteQuery else {
        return adbc_core::constants::ADBC_STATUS_NOT_IMPLEMENTED;
    };
    // SAFETY: the caller's pointers are passed on as they came.
    let status = unsafe { wrapped(statement, out, rows_affected, error) };
    if let Some(count) = ROWS_AFFECTED.take()
        && !rows_affected.is_null()
    {
        // SAFETY: ADBC requires the pointer to be null, or to be good for a write.
        unsafe { rows_affected.write_unaligned(count) };
    }
    status
}

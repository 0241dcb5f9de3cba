//! Keeps a panic in the engine from reaching the caller.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::base::error::{Result, error};

/// Turns a panic into an `Internal` error.
pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| panic.downcast_ref::<&str>().copied());
        Err(error!(Internal, "internal error: {}", text.unwrap_or("a panic")))
    })
}

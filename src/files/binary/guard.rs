//! Turns a panic in another crate's decoder into an error: those crates trust their input more than
//! we may.
//!
//! The panic hook is the program's, so it sees such a panic too.

use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use crate::base::error::{Error, Result, error};

/// Whatever `decode` was changing must not be used again after an error.
pub fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    result.unwrap_or_else(|panic| {
        // A panic's message is a `String` if it was formatted, and otherwise a `&str`.
        let message = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(damaged(
            message.and_then(|message| message.lines().next()).unwrap_or("it cannot be decoded"),
        ))
    })
}

pub fn damaged(detail: impl Display) -> Error {
    // The detail may quote the file's bytes, so it is made short and safe for a terminal.
    let detail: String = detail.to_string().chars().filter(|c| !c.is_control()).take(200).collect();
    error!(Data, "the file is damaged ({detail})")
}

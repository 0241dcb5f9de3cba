//! Turns a panic in another crate's decoder into an error: those crates trust their input more than we may.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::error::{Error, Result, error};

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Whatever `decode` was changing must not be used again after an error.
pub fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    // A caught panic would still print. Every other one goes on to the hook that was there before.
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !GUARDED.get() {
                earlier(panic);
            }
        }));
    });
    let outer = GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    GUARDED.set(outer);
    result.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(damaged(message.and_then(|message| message.lines().next()).unwrap_or("it cannot be decoded")))
    })
}

pub fn damaged(detail: impl Display) -> Error {
    let detail: String = detail.to_string().chars().filter(|c| !c.is_control()).take(200).collect();
    error!(Data, "the file is damaged ({detail})")
}

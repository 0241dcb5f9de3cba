//! All that is public.
//!
//! Invariants:
//! - No internal type appears in a public signature, so the engine can change freely.
//! - Every call into the engine goes through [`guarded`], so no panic reaches the caller.

mod appender;
pub mod arrow59;
mod callback;
mod connection;
mod convert;
mod database;
mod function;
mod params;
mod progress;
mod rows;
mod scalars;
mod script;
mod statement;
mod value;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use appender::Appender;
pub use connection::{CancelHandle, Connection, Transaction};
pub use convert::FromValue;
pub use database::{CheckReport, Database, OpenOptions, SalvageReport};
pub use function::ScalarFunction;
pub use params::Params;
pub use progress::Progress;
pub use rows::{Column, ColumnIndex, Row, Rows};
pub use scalars::{Date, Decimal, Timestamp};
pub use script::{Lexeme, Script, lexemes, quote_name, quote_string};
pub use statement::Statement;
pub use value::{Type, Value};

use crate::base::error::{Result, error};

/// Turns a panic into an `Internal` error.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| panic.downcast_ref::<&str>().copied());
        Err(error!(Internal, "internal error: {}", text.unwrap_or("a panic")))
    })
}

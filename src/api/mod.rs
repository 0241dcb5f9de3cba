//! All that is public.
//!
//! Invariants:
//! - No internal type appears in a public signature, so the engine can change freely.
//! - Every call into the engine goes through [`unwind::guarded`], so no panic reaches the caller.

mod appender;
pub mod arrow59;
mod callback;
mod cancel;
mod connection;
mod convert;
mod database;
mod foreign;
mod function;
mod group_function;
mod headings;
mod many;
mod params;
mod progress;
mod rows;
mod running;
mod scalars;
mod script;
#[cfg(feature = "serde")]
mod serde;
mod sql_type;
mod state;
mod statement;
mod unwind;
mod value;

pub use appender::Appender;
pub use cancel::CancelHandle;
pub use connection::{Connection, Transaction};
pub use convert::FromValue;
pub use database::{CheckReport, Database, OpenOptions, SalvageReport};
pub use function::ScalarFunction;
pub use group_function::{AggregateFunction, TableFunction};
pub use params::Params;
pub use progress::Progress;
pub use rows::{Column, ColumnIndex, MappedRows, Recording, Row, Rows};
pub use scalars::{Date, Decimal, Timestamp};
pub use script::{Lexeme, Script, lexemes, quote_name, quote_string};
pub use sql_type::Type;
pub use statement::Statement;
pub use value::Value;

//! A Hive warehouse in one file: an embedded analytical database that speaks HiveQL.
//!
//! ```
//! let connection = skep::Database::open_in_memory()?.connect();
//! connection.execute_batch(
//!     "CREATE TABLE visits (user_id BIGINT, page STRING) PARTITIONED BY (ds STRING)
//!      CLUSTERED BY (user_id) SORTED BY (user_id) INTO 8 BUCKETS;
//!      INSERT INTO visits PARTITION (ds = '2025-03-01') VALUES (1, '/'), (2, '/'), (1, '/about')",
//! )?;
//! let row = connection.query_row("SELECT count(DISTINCT user_id) FROM visits WHERE page = ?", ["/"])?;
//! assert_eq!(row.get::<i64>(0)?, 2);
//! # Ok::<(), skep::Error>(())
//! ```
//!
//! Open a [`Database`], and give each thread a [`Connection`]. A query gives [`Rows`], which
//! [`arrow59`] can turn into Arrow batches. An [`Appender`] loads rows in bulk, and a
//! [`Transaction`] groups statements.

#![warn(missing_docs)]
// docs/reliability.md lists the modules that are allowed it.
#![deny(unsafe_code)]

#[cfg(feature = "adbc")]
mod adbc;
mod advisor;
mod api;
mod base;
mod binder;
mod catalog;
mod commands;
mod exec;
mod expr;
mod files;
mod lock;
mod optimizer;
mod plan;
#[cfg(feature = "server")]
mod server;
mod session;
#[cfg(feature = "shell")]
#[doc(hidden)]
pub mod shell;
mod sql;
mod statement;
mod storage;
mod transaction;
mod types;
mod views;

pub use api::*;
pub use base::error::{Error, ErrorKind, Position, Result};
#[cfg(all(feature = "fuzzing", feature = "server"))]
#[doc(hidden)]
pub use server::fuzzing as request_fuzzing;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use storage::columnar::fuzzing;

/// The examples in the manual are tests too.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

//! A Hive warehouse in one file.

#![allow(dead_code, unused_imports, unused_variables)]

mod api;
mod binder;
mod cancel;
mod catalog;
mod error;
mod exec;
mod expr;
mod files;
mod lock;
mod memory;
mod optimizer;
mod plan;
mod session;
mod settings;
mod sql;
mod storage;
mod types;

pub use api::*;
pub use error::{Error, ErrorKind, Position, Result};

/// The examples in the manual are tests too.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

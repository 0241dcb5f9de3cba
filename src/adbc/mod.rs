//! The ADBC driver, through which other languages use skep. It stands on the public API alone.

mod catalog;
mod connection;
mod database;
mod entry;
mod errors;
mod options;
mod shared;
mod statement;

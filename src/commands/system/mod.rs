//! The tables of `information_schema` and `sys`. They are not stored, but made from the statement's
//! snapshot each time that they are read.

mod cells;
mod constraints;
mod stored;
mod tables;

pub use stored::{materialized_views, statistics};
pub use tables::{USER_DEFINED, system_table, system_tables_in, usage};

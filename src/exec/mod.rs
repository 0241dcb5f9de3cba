//! Runs a physical plan.
//!
//! Read [`source`] first: it says what operators give each other. [`pipeline`] turns a plan into sources,
//! [`parallel`] and [`results`] read them on all threads, and the rest are operators.

mod adapters;
mod aggregate;
mod context;
mod execute;
mod fields;
mod files;
mod join;
mod limit;
mod measure;
mod parallel;
mod pipeline;
mod results;
mod rowwise;
mod scan;
mod shared;
mod shuffle;
mod sort;
mod source;
mod spill;
mod store;
mod window;
mod write;

pub use context::{Context, Execution, Report};
pub use execute::{analyze, execute};
pub use results::Results;
pub use write::{check_layout, check_partition_key, compact, merge_runs};

//! Runs a physical plan.
//!
//! Read [`source`] first: it has the trait that every operator implements. [`pipeline`] is the one
//! place that builds operators from a plan, and no operator imports it.
//!
//! | files | job |
//! |---|---|
//! | [`source`], [`adapters`] | what operators give each other, and helpers that make it |
//! | [`execute`](mod@execute), [`pipeline`] | run a plan, and start its operators |
//! | [`parallel`], [`results`] | read a source on all threads: in any order, or in its own |
//! | [`context`], [`measure`] | a statement's memory budget and settings; counters for EXPLAIN |
//! | [`store`], [`spill`], [`shuffle`] | keep rows, in memory or on disk |
//! | the others | the operators |

mod adapters;
mod aggregate;
mod context;
mod cutoff;
mod execute;
mod fields;
mod files;
mod join;
mod key_ranges;
mod limit;
mod measure;
mod numbers;
mod parallel;
mod pieces;
mod pipeline;
mod portions;
mod recursion;
mod results;
mod row_ids;
mod rowwise;
mod scan;
mod script;
mod shared;
mod shuffle;
mod sort;
mod source;
mod spill;
mod stages;
mod store;
mod top_rows;
mod window;
mod write;

pub use context::{Execution, OperatorContext, StatementReport};
pub use execute::{analyze, execute, pick_rows};
pub use results::OrderedReader;
pub use scan::{SoughtKey, seek};
pub use write::{check_layout, check_partition_key, compact, merge_runs};

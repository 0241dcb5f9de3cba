//! The statements that are not queries, a file for each kind, and the system tables.

mod alter;
mod analyze;
mod change;
mod columns;
mod create;
mod define;
mod dependents;
mod describe;
mod explain;
mod export;
mod import;
mod lock;
mod partitions;
mod repair;
mod rewrite;
mod runner;
mod show;
mod spark;
mod summarize;
mod system;
mod vacuum;

pub use analyze::analyze;
pub use change::{append, change_rows, copy_with_rejects, rejects_table};
pub use define::define;
pub use describe::describe;
pub use explain::{EXPLAIN_COLUMN, ExplainOptions, explain};
pub use export::{export_database, export_table};
pub use import::import_database;
pub use lock::{lock_target, unlock};
pub use repair::{REPAIR_COLUMN, RepairActions, repair};
pub use runner::SqlRunner;
pub use show::show;
pub use summarize::{SUMMARY_COLUMNS, summarize};
pub use system::{system_table, system_tables_in};
pub use vacuum::{vacuum, vacuum_into};

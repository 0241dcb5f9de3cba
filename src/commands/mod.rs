//! The statements that are not queries, a file for each kind, and the system tables.

mod alter;
mod columns;
mod create;
mod define;
mod dependents;
mod describe;
mod explain;
mod export;
mod lock;
mod partitions;
mod rewrite;
mod show;
mod summarize;
mod system;
mod vacuum;

pub use define::define;
pub use describe::describe;
pub use explain::{EXPLAIN_COLUMN, explain};
pub use export::{export_database, export_table, folder_of, full_name};
pub use lock::{lock_target, unlock};
pub use partitions::{REPAIR_COLUMN, repair};
pub use show::show;
pub use summarize::{SUMMARY_COLUMNS, summarize};
pub use system::{system_table, system_tables_in};
pub use vacuum::{vacuum, vacuum_into};

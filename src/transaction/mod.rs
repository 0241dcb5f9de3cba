//! Transactions: what a connection holds between statements, and what each statement may see and
//! change.
//!
//! A transaction is a snapshot and a list of logical changes. A statement outside `BEGIN` is a
//! transaction of its own.
//!
//! ```text
//! Transactor::run        one for each connection; calls the body, again after a conflict
//!   Attempt              what the body gets: a snapshot, and a way to lock and record changes
//!   StatementAccess      behind every attempt: takes locks and writers, and gathers the Effects
//!   PendingTransaction   adds up the effects of its statements, and commits them
//!   Committer            checks keys and maintains views again, if others have committed meanwhile
//!   Compactor            merges the runs of the partitions written, in a commit of its own
//! ```
//!
//! There are two kinds of lock. The *write lock* lets one process at a time write to the file; that
//! process's transactions share it, and each holds it through an `ExtentWriter`. Locks on tables
//! and partitions order the transactions within a process.
//!
//! Invariants:
//! 1. A statement that fails leaves no change and no lock behind.
//! 2. A transaction takes the write lock before any lock on a table, and keeps both to its end.
//! 3. A statement outside `BEGIN` never reports a conflict that it could outlast: it starts again
//!    from a new snapshot, keeping its locks, so that the second try cannot be overtaken in the
//!    same place.

mod access;
mod attempt;
mod check;
mod compaction;
mod connection;
mod copy;
mod effects;
#[cfg(test)]
mod faults;
mod keys;
mod listing;
mod new_file;
mod pending;
mod policy;
mod rebase;
mod request;
mod salvage;
mod transactor;
mod vacuum;
mod warehouse;

pub use attempt::{Attempt, NO_UPKEEP};
pub use listing::Listing;
pub use pending::HasCommitted;
pub use policy::{Intent, LockTarget};
pub use request::StatementRequest;
pub use salvage::salvage;
pub use transactor::{ReadGuard, Transactor, atomically};
pub use warehouse::{OpenMode, Warehouse};

//! Transactions: what a connection holds between statements, and what each statement may see and change.
//!
//! A transaction is a snapshot and a list of logical changes. A statement outside `BEGIN` is a transaction of its own.
//!
//! Invariants:
//! 1. A statement that fails leaves no change and no lock behind.
//! 2. A transaction takes the process's turn to write before any lock on a table, and keeps both to its end.
//! 3. A statement outside `BEGIN` never reports a conflict that it could outlast: it starts again from a new
//!    snapshot, keeping its locks, so that the second try cannot be overtaken in the same place.

mod access;
mod attempt;
mod check;
mod compaction;
mod connection;
mod copy;
mod effects;
#[cfg(test)]
mod faults;
mod listing;
mod new_file;
mod policy;
mod request;
mod salvage;
mod transactor;
mod vacuum;
mod warehouse;
mod work;

pub use attempt::Attempt;
pub use listing::Listing;
pub use policy::{Intent, LockTarget};
pub use request::Request;
pub use salvage::salvage;
pub use transactor::{ReadGuard, Transactor, atomically};
pub use warehouse::{OpenMode, Warehouse};
pub use work::{HasCommitted, Savepoint};

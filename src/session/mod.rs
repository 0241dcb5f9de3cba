//! Runs one statement: settings, transaction and locks, then plan and execute.
//!
//! Invariants:
//! - Whatever changes the database does so inside `Transactor::run`, so a statement takes effect
//!   whole or not at all.
//! - What runs there may be run again, and so changes nothing outside its attempt.

mod dispatch;
mod import;
mod state;
mod variables;

pub use dispatch::{Prepared, Session};
pub use state::{Control, Rights};

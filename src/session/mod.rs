//! One connection: its settings and variables, and the running of one statement at a time. The
//! session parses a statement, and hands it to `commands/` unless it is a query or is about the
//! connection itself.
//!
//! Invariants:
//! - Whatever changes the database does so inside `Transactor::run`, so a statement takes effect
//!   whole or not at all.
//! - What runs there may be run again, and so changes nothing outside its attempt.

mod advice;
mod dispatch;
mod positions;
mod state;
mod variables;

pub use dispatch::{Prepared, Session};
pub use state::{Control, Rights};

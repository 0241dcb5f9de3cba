//! `skep serve`: HiveServer2's protocol, TCLIService, on the public API.
//!
//! ```text
//! listener     a thread for each connection, whose first byte says what it speaks
//! binary, http the transports: they check the password, and cut the bytes into requests
//! wire         a request's bytes as a tree of values, and the reverse
//! service      the calls. `metadata`, `results` and `errors` say things in Hive's terms
//! sessions     who has which session; `session` has a thread that runs its `operation`s in turn
//! ```
//!
//! Invariants:
//! - Until it has given the password, a client can do nothing but send one small request.
//! - No lock that another client needs is held while a socket is read or written.

mod binary;
mod errors;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod handle;
mod http;
mod limits;
mod listener;
mod metadata;
mod operation;
mod password;
mod results;
mod service;
mod session;
mod sessions;
mod socket;
mod wire;

pub use limits::DEFAULT_IDLE_TIME;
pub use listener::{Server, ServerOptions};
pub use password::Password;

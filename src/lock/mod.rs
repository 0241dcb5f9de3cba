//! The lock manager: makes the connections of one process wait for each other.
//!
//! Locks decide who waits, and nothing else. Snapshots and the checks at commit keep the data right
//! whatever locks are held, which is why connections that lock by different policies are safe
//! together.

mod claim;
mod manager;
#[cfg(test)]
mod model;
mod table;

pub use claim::{Claim, Holder, Lock, LockMode, LockObject};
pub use manager::LockManager;

//! Transactions and locks.

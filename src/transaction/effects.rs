//! What a statement needs before it runs, and what it hands to its transaction afterwards.

use std::collections::BTreeSet;

use crate::catalog::{Change, TableId};
use crate::lock::Claim;
use crate::storage::ExtentWriter;

/// What a statement must have before it runs.
#[derive(Default)]
pub(super) struct RequiredLocks {
    /// Whether it needs the write lock on the database file.
    pub write_lock: bool,
    /// The locks that it needs on tables and partitions.
    pub claims: Vec<Claim>,
}

impl RequiredLocks {
    /// The write lock, and then these locks on tables and partitions.
    pub fn to_write(claims: Vec<Claim>) -> Self {
        Self { write_lock: true, claims }
    }
}

/// What a statement has done.
#[derive(Default)]
pub(super) struct Effects {
    pub changes: Vec<Change>,
    /// The tables that it has read.
    pub read: BTreeSet<TableId>,
    /// Tables whose partitions it overwrites regardless of others' writes, provided that it has not
    /// read them.
    pub winning_overwrites: BTreeSet<TableId>,
    pub writers: TableWriters,
    /// What it must wait for before its next attempt.
    pub unmet: RequiredLocks,
}

impl Effects {
    pub fn only_reads(&self) -> bool {
        self.changes.is_empty() && self.writers.stored.is_none()
    }
}

/// A writer for each store that has been written to: the database file, and the connection's
/// temporary tables. Holding `stored` holds the write lock.
#[derive(Clone, Default)]
pub(super) struct TableWriters {
    pub stored: Option<ExtentWriter>,
    pub temporary: Option<ExtentWriter>,
}

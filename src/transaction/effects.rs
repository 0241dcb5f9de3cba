//! What a statement needs before it runs, and what it hands to its transaction afterwards.

use std::collections::BTreeSet;

use crate::catalog::{Change, TableId};
use crate::lock::Claim;
use crate::storage::ExtentWriter;

/// What a statement must have before it runs.
#[derive(Default)]
pub(super) struct Needs {
    /// The right to write to the database file.
    pub turn: bool,
    pub claims: Vec<Claim>,
}

/// What a statement has done.
#[derive(Default)]
pub(super) struct Effects {
    pub changes: Vec<Change>,
    pub read: BTreeSet<TableId>,
    /// Tables whose partitions it overwrites regardless of others' writes, provided that it has not read them.
    pub overwritten: BTreeSet<TableId>,
    pub writers: Writers,
    /// What it must wait for before its next attempt.
    pub unmet: Needs,
}

impl Effects {
    pub fn only_reads(&self) -> bool {
        self.changes.is_empty() && self.writers.stored.is_none()
    }
}

#[derive(Clone, Default)]
pub(super) struct Writers {
    pub stored: Option<ExtentWriter>,
    pub temporary: Option<ExtentWriter>,
}

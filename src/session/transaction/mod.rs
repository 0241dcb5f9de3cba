//! Transactions: what a connection holds between statements, and what each statement may see and change.

use std::path::Path;
use std::sync::Arc;

use crate::cancel::Cancel;
use crate::catalog::{Change, Snapshot, Table, TableId, TableName};
use crate::error::Result;
use crate::exec::{Execution, Report};
use crate::memory::MemoryBudget;
use crate::plan::Plan;
use crate::settings::Settings;
use crate::types::Scalar;

/// One database, shared by all of its connections in this process.
pub struct Warehouse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    Create,
    ReadWrite,
    ReadOnly,
}

/// What `check` found.
#[derive(Clone, Debug, Default)]
pub struct CheckReport {
    pub problems: Vec<String>,
    pub tables: u64,
    pub rows: u64,
    pub used_bytes: u64,
    pub free_bytes: u64,
}

impl Warehouse {
    pub fn open(path: &Path, mode: OpenMode) -> Result<Arc<Self>> {
        todo!()
    }
    pub fn in_memory() -> Arc<Self> {
        todo!()
    }
    pub fn copy_into_memory(path: &Path) -> Result<Arc<Self>> {
        todo!()
    }
    pub fn memory(&self) -> &Arc<MemoryBudget> {
        todo!()
    }
    pub fn check(&self, cancel: &Cancel) -> Result<CheckReport> {
        todo!()
    }
}

/// A statement, as far as transactions and locks care.
#[derive(Clone)]
pub struct Request {
    pub sql: Arc<str>,
    pub settings: Arc<Settings>,
    pub cancel: Cancel,
    pub report: Arc<Report>,
}

/// One connection's transaction, locks and temporary tables.
pub struct Transactor;

/// Holds the locks of a query until its rows are dropped.
pub struct ReadGuard;

/// What a DDL statement is about to do.
#[derive(Clone, Copy, Debug)]
pub enum Intent<'a> {
    ChangeDatabase(&'a str),
    ChangeTable(&'a TableName),
    ChangeFileFormat(&'a TableName),
    ChangePartitions(&'a Table, &'a [Scalar]),
}

#[derive(Clone, Debug)]
pub struct LockTarget {
    pub table: Arc<Table>,
    pub partition: Vec<Scalar>,
}

/// Rows of text for a SHOW statement.
pub struct Listing {
    pub columns: &'static [&'static str],
    pub rows: Vec<Vec<Option<String>>>,
}

impl Transactor {
    pub fn new(warehouse: Arc<Warehouse>, read_only: bool) -> Self {
        todo!()
    }
    pub fn in_transaction(&self) -> bool {
        todo!()
    }
    pub fn begin(&mut self, request: &Request) -> Result<()> {
        todo!()
    }
    pub fn commit(&mut self, request: &Request) -> Result<()> {
        todo!()
    }
    pub fn rollback(&mut self) -> Result<()> {
        todo!()
    }
    pub fn snapshot(&self) -> Result<Snapshot> {
        todo!()
    }
    pub fn run<T>(&mut self, request: &Request, body: impl FnMut(&Attempt) -> Result<T>) -> Result<(T, ReadGuard)> {
        todo!()
    }
    pub fn lock_table(&mut self, request: &Request, target: &LockTarget, exclusive: bool) -> Result<()> {
        todo!()
    }
    pub fn unlock_table(&mut self, target: &LockTarget) -> Result<()> {
        todo!()
    }
    pub fn show_locks(&self, target: Option<&LockTarget>, extended: bool) -> Listing {
        todo!()
    }
    pub fn show_transactions(&self) -> Listing {
        todo!()
    }
    pub fn vacuum(&mut self, request: &Request) -> Result<()> {
        todo!()
    }
    pub fn vacuum_into(&mut self, request: &Request, path: &Path) -> Result<()> {
        todo!()
    }
}

/// One try at running a statement.
pub struct Attempt;

impl Attempt {
    pub fn snapshot(&self) -> &Snapshot {
        todo!()
    }
    pub fn lock_plan(&self, plan: &Plan) -> Result<()> {
        todo!()
    }
    pub fn lock(&self, intent: Intent) -> Result<()> {
        todo!()
    }
    pub fn new_table_id(&self, temporary: bool) -> Result<TableId> {
        todo!()
    }
    pub fn record(&self, change: Change) {
        todo!()
    }
    pub fn execution(&self) -> Arc<Execution> {
        todo!()
    }
}

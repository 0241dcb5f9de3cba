//! Signatures that other layers are written against. The owner moves each into a real file and deletes this one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::*;
use crate::error::Result;
use crate::storage::columnar::Run;
use crate::storage::{ExtentReader, ExtentWriter};
use crate::types::Scalar;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DatabaseDefinition {
    pub name: String,
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
}

/// What one statement sees: a commit, its transaction's own changes, and its connection's temporary tables. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Snapshot;

impl Snapshot {
    /// `default` always exists.
    pub fn databases(&self) -> Result<Vec<DatabaseDefinition>> {
        todo!()
    }
    /// Tables and views, by name.
    pub fn tables(&self, database: &str) -> Result<Vec<Arc<Table>>> {
        todo!()
    }
    pub fn table(&self, name: &TableName) -> Result<Option<Arc<Table>>> {
        todo!()
    }
    /// Ascending by key.
    pub fn partitions(&self, table: &Table) -> Result<Vec<Arc<Partition>>> {
        todo!()
    }
    pub fn partition(&self, table: &Table, key: &[Scalar]) -> Result<Option<Arc<Partition>>> {
        todo!()
    }
    /// Reads the table's runs.
    pub fn reader(&self, table: &Table) -> ExtentReader {
        todo!()
    }
}

/// One logical change. A transaction is a list of them, applied at commit to the newest root.
#[derive(Clone, Debug)]
pub enum Change {
    /// Creates or alters.
    PutDatabase(DatabaseDefinition),
    DropDatabase(String),
    /// The id comes from `Transaction::new_table_id`.
    CreateTable(Arc<Table>),
    /// Replaces the definition with the same id; the name may differ.
    AlterTable(Arc<Table>),
    DropTable(Arc<Table>),
    /// Adds runs, creating the partition if need be. Appends commute with each other.
    Append {
        table: Arc<Table>,
        partition: Partition,
    },
    /// Creates the partition or replaces all of it.
    Overwrite {
        table: Arc<Table>,
        partition: Partition,
    },
    /// Swaps some runs for others, as DELETE does with a new delete vector. It conflicts if an old run is gone.
    ReplaceRuns {
        table: Arc<Table>,
        key: Vec<Scalar>,
        old: Vec<Run>,
        new: Vec<Run>,
    },
    DropPartition {
        table: Arc<Table>,
        key: Vec<Scalar>,
    },
    RenamePartition {
        table: Arc<Table>,
        from: Vec<Scalar>,
        to: Vec<Scalar>,
    },
}

/// What a running statement needs from its transaction in order to write.
pub trait WriteAccess: Send + Sync {
    fn writer(&self, table: &Table) -> Result<ExtentWriter>;
    /// Called before the first row of a partition is written or deleted, to take its lock. It may wait.
    fn lock_partition(&self, table: &Table, key: &[Scalar], exclusive: bool) -> Result<()>;
    /// Records a change, which takes effect only if the whole statement succeeds.
    fn record(&self, change: Change);
}

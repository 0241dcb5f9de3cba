//! The logical changes that a transaction is made of.
//!
//! The same changes are applied twice: to the transaction's own view as its statements succeed, and
//! at commit to whatever catalog is newest by then.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::database::DatabaseDefinition;
use super::table::{Partition, Table, TableId, live_rows};
use crate::base::error::Result;
use crate::storage::ExtentWriter;
use crate::storage::columnar::Run;
use crate::types::Scalar;
use crate::types::format::partition_name;

/// One logical change.
#[derive(Clone, Debug)]
pub enum Change {
    /// Creates or alters.
    PutDatabase(DatabaseDefinition),
    /// The database must be empty.
    DropDatabase(String),
    /// The id comes from `Attempt::new_table_id`.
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
    /// An overwrite with the rows that the partition had, so that no materialized view goes stale.
    Rearrange {
        table: Arc<Table>,
        partition: Partition,
    },
    /// Swaps some runs for others: the same rows when compacting, and fewer when deleting.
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
    /// Sets a partition's [`undeclared_columns`](Partition::undeclared_columns).
    DeclareColumns {
        table: Arc<Table>,
        key: Vec<Scalar>,
        undeclared: Vec<u32>,
    },
    /// Says that the changes before this one have filled a materialized view from `sources`.
    Build {
        view: Arc<Table>,
        sources: Sources,
    },
    /// Drops a star view's rows from one partition of its fact table, whoever wrote them.
    DropDerived {
        view: Arc<Table>,
        fact_key: Vec<Scalar>,
    },
    /// Says that the changes before this one have kept a fresh star view in step with its tables.
    Maintain {
        view: Arc<Table>,
        uneven: BTreeSet<usize>,
        /// Whether they hold whatever else happens to the fact table meanwhile.
        commutes: bool,
    },
}

/// What a materialized view's query read.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// Tables and views of every kind but temporary, ascending.
    pub tables: Vec<TableId>,
    /// It also read files or system tables, which have no versions.
    pub has_unversioned: bool,
    /// The tables have changed since, as they may have for a view that is being copied.
    pub is_outdated: bool,
    /// The members of its star that have dropped or repeated a row.
    pub uneven: BTreeSet<usize>,
}

/// What a statement does to a partition, which decides the lock that it needs.
#[derive(Clone, Copy)]
pub enum PartitionWrite {
    Append,
    /// It overwrites the partition, or deletes from it.
    RemoveRows,
}

/// What a running statement needs from its transaction in order to write.
pub trait WriteAccess: Send + Sync {
    fn writer(&self, table: &Table) -> Result<ExtentWriter>;
    /// Called before the first row of a partition is written or deleted, to take its lock. It may
    /// wait.
    fn lock_partition(&self, table: &Table, key: &[Scalar], write: PartitionWrite) -> Result<()>;
    /// Records a change, which takes effect only if the whole statement succeeds.
    fn record(&self, change: Change);
}

impl Change {
    /// The table or view that it acts on, unless it acts on a database.
    pub fn table(&self) -> Option<&Arc<Table>> {
        match self {
            Self::PutDatabase(_) | Self::DropDatabase(_) => None,
            Self::CreateTable(table)
            | Self::AlterTable(table)
            | Self::DropTable(table)
            | Self::Append { table, .. }
            | Self::Overwrite { table, .. }
            | Self::Rearrange { table, .. }
            | Self::ReplaceRuns { table, .. }
            | Self::DropPartition { table, .. }
            | Self::DeclareColumns { table, .. }
            | Self::RenamePartition { table, .. } => Some(table),
            Self::Build { view, .. }
            | Self::DropDerived { view, .. }
            | Self::Maintain { view, .. } => Some(view),
        }
    }

    pub fn built_view(&self) -> Option<TableId> {
        if let Self::Build { view, .. } = self { Some(view.id) } else { None }
    }

    pub fn maintained_view(&self) -> Option<&Arc<Table>> {
        if let Self::Maintain { view, .. } = self { Some(view) } else { None }
    }

    /// The table whose rows or set of partitions this changes, if there is one.
    pub fn changed_table(&self) -> Option<TableId> {
        match self {
            Self::ReplaceRuns { table, old, new, .. } => {
                // Compaction keeps the number of rows, and a deletion lowers it.
                (live_rows(old) != live_rows(new)).then_some(table.id)
            }
            Self::Append { table, .. }
            | Self::Overwrite { table, .. }
            | Self::DropPartition { table, .. }
            | Self::DeclareColumns { table, .. }
            | Self::RenamePartition { table, .. } => Some(table.id),
            Self::DropDerived { view, .. } => Some(view.id),
            Self::PutDatabase(_)
            | Self::DropDatabase(_)
            | Self::CreateTable(_)
            | Self::AlterTable(_)
            | Self::DropTable(_)
            | Self::Rearrange { .. }
            | Self::Build { .. }
            | Self::Maintain { .. } => None,
        }
    }

    /// Whether this makes the database larger, as dropping, emptying, deleting and compacting do
    /// not.
    pub(super) fn adds_data(&self) -> bool {
        match self {
            Self::CreateTable(_) | Self::Append { .. } => true,
            Self::Overwrite { partition, .. } | Self::Rearrange { partition, .. } => {
                !partition.runs.is_empty()
            }
            _ => false,
        }
    }

    /// The partition to which this gives new runs, if there is one.
    pub fn written_partition(&self) -> Option<(&Arc<Table>, &[Scalar])> {
        match self {
            Self::Append { table, partition }
            | Self::Overwrite { table, partition }
            | Self::Rearrange { table, partition } => Some((table, &partition.key)),
            Self::ReplaceRuns { table, key, .. } => Some((table, key)),
            _ => None,
        }
    }
}

/// Names a table or one of its partitions in a message.
pub fn describe(table: &Table, key: &[Scalar]) -> String {
    let parts = table
        .partition_columns
        .iter()
        .zip(key)
        .map(|(column, value)| (&*column.name, value, &column.data_type));
    match key {
        [] => format!("table {}", table.name),
        _ => format!("partition {} of table {}", partition_name(parts), table.name),
    }
}

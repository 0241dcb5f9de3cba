//! Compacts the partitions that a transaction wrote to, right after its commit and in a commit of
//! its own.
//!
//! Invariant: it never fails a user's commit. Not the one before it, which is already durable; and
//! not a later one, because it merges runs only in a way that such a commit can undo (see
//! `catalog::commit`).

use std::collections::BTreeSet;
use std::sync::Arc;

use super::connection::ConnectionContext;
use super::request::StatementRequest;
use crate::base::error::{ErrorKind, Result};
use crate::catalog::{
    self, Catalog, Change, ConflictPolicy, Partition, PartitionWrite, Snapshot, Table, TableId,
    WriteAccess,
};
use crate::exec::{self, Execution};
use crate::sql::CompactionKind;
use crate::storage::ExtentWriter;
use crate::storage::columnar::Run;
use crate::types::Scalar;

/// Merges and rewrites runs, into the store of `writer`.
pub(super) struct Compactor<'a> {
    pub connection: &'a ConnectionContext,
    pub request: &'a StatementRequest,
    pub writer: &'a ExtentWriter,
}

pub(super) fn written_partitions(changes: &[Change]) -> BTreeSet<(TableId, Vec<Scalar>)> {
    changes
        .iter()
        .filter_map(Change::written_partition)
        .map(|(table, key)| (table.id, key.to_vec()))
        .collect()
}

impl Compactor<'_> {
    /// Compacts the partitions that `changes` wrote to. A failure is at most a warning.
    pub fn after_commit(&self, changes: &[Change]) {
        // Claim the partitions. One that another connection has claimed is left to it.
        let compacting = &self.connection.warehouse.compacting;
        let mut partitions = written_partitions(changes);
        partitions.retain(|partition| compacting.lock().insert(partition.clone()));
        let outcome = self.compact(&partitions);
        compacting.lock().retain(|partition| !partitions.contains(partition));
        if let Err(error) = outcome
            && !matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Cancelled)
        {
            self.request
                .warn(format!("the commit is safe, but the compaction after it failed: {error}"));
        }
    }

    fn compact(&self, partitions: &BTreeSet<(TableId, Vec<Scalar>)>) -> Result<()> {
        let store = self.writer.store();
        let catalog = Catalog::new(store.reader()?);
        // Runs are merged only within groups that each open snapshot sees wholly or not at all.
        let snapshots = Vec::from_iter(store.older_pins()?);
        let mut merges = Vec::new();
        for (id, key) in partitions {
            let Some(table) = catalog.table_by_id(*id)? else { continue };
            for group in catalog.runs_between(&table, key, &snapshots)? {
                merges.extend(self.merge(&catalog, &table, &group)?);
            }
        }
        self.commit(&catalog, &merges)
    }

    fn commit(&self, base: &Catalog, merges: &[Change]) -> Result<()> {
        if merges.is_empty() {
            return Ok(());
        }
        // If a user's transaction has changed these runs meanwhile, it wins.
        let policy = ConflictPolicy { yields: true, ..ConflictPolicy::default() };
        catalog::commit(self.writer, base, merges, &policy).map(drop)
    }

    /// The change that merges some of the group's runs, if the policy says so.
    pub fn merge(
        &self,
        catalog: &Catalog,
        table: &Arc<Table>,
        group: &Partition,
    ) -> Result<Option<Change>> {
        if group.runs.len() < 2 && group.runs.iter().all(|run| run.deleted_rows == 0) {
            return Ok(None);
        }
        exec::compact(table, group, CompactionKind::Minor, &self.execution(catalog))
    }

    /// Encodes the live rows of one of the partition's runs again, so that its dictionaries and
    /// statistics keep no trace of deleted values.
    pub fn rewrite(
        &self,
        catalog: &Catalog,
        table: &Arc<Table>,
        partition: &Partition,
        run: Run,
    ) -> Result<Option<Run>> {
        let alone = Partition {
            layout: partition.layout.clone(),
            runs: vec![run],
            ..Partition::empty(table, partition.key.clone())
        };
        exec::merge_runs(table, &alone, &self.execution(catalog))
    }

    fn execution(&self, catalog: &Catalog) -> Arc<Execution> {
        Arc::new(Execution {
            snapshot: Snapshot::new(catalog.clone(), catalog.clone()),
            settings: self.request.settings.clone(),
            memory: self.connection.warehouse.memory().clone(),
            cancel: self.request.cancel.clone(),
            write: Some(Arc::new(Unlocked(self.writer.clone()))),
            report: Arc::default(),
        })
    }
}

/// Compaction changes no rows, so it needs no locks; and it returns its change instead of recording
/// it.
struct Unlocked(ExtentWriter);

impl WriteAccess for Unlocked {
    fn writer(&self, _: &Table) -> Result<ExtentWriter> {
        Ok(self.0.clone())
    }

    fn lock_partition(&self, _: &Table, _: &[Scalar], _: PartitionWrite) -> Result<()> {
        Ok(())
    }

    fn record(&self, _: Change) {}
}

//! The rows that tables have gained and lost between two snapshots.
//!
//! Nothing is logged for this. Runs never change, so comparing a partition's runs and their delete
//! vectors tells the difference, and the result can be scanned like any other partitions.
//!
//! ```text
//! before    A  B   C
//! after     A  B'     D
//! removed      the rows that B' has deleted and B has not, and C
//! added        D
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::change::Change;
use super::snapshot::Snapshot;
use super::table::{Partition, Table, TableId};
use crate::base::error::Result;
use crate::storage::Extent;
use crate::storage::columnar::Run;
use crate::types::Scalar;

/// For each table whose rows have changed, the keys of the partitions in which they may have.
#[derive(Default)]
pub struct TouchedPartitions(BTreeMap<TableId, BTreeSet<Vec<Scalar>>>);

impl TouchedPartitions {
    pub fn by(changes: &[Change]) -> Self {
        let mut touched = Self::default();
        for change in changes {
            let Some(table) = change.changed_table() else { continue };
            let keys = touched.0.entry(table).or_default();
            match change {
                Change::Append { partition, .. } | Change::Overwrite { partition, .. } => {
                    keys.insert(partition.key.clone());
                }
                Change::ReplaceRuns { key, .. } | Change::DropPartition { key, .. } => {
                    keys.insert(key.clone());
                }
                Change::RenamePartition { from, to, .. } => keys.extend([from.clone(), to.clone()]),
                _ => {}
            }
        }
        touched
    }

    /// Adds every partition that the table has in the snapshot.
    pub(super) fn add_all(&mut self, table: &Table, snapshot: &Snapshot) -> Result<()> {
        let partitions = snapshot.partitions(table)?;
        let keys = partitions.iter().map(|partition| partition.key.clone());
        self.0.entry(table.id).or_default().extend(keys);
        Ok(())
    }

    pub fn has(&self, table: TableId) -> bool {
        self.0.contains_key(&table)
    }

    /// The keys, ascending.
    pub fn of(&self, table: TableId) -> impl Iterator<Item = &Vec<Scalar>> {
        self.0.get(&table).into_iter().flatten()
    }
}

/// How one table's rows differ. An updated row is among both the removed and the added, and so are
/// those of a run that was rewritten.
#[derive(Clone, Default)]
pub struct RowDelta {
    pub added: Vec<Arc<Partition>>,
    pub removed: Vec<Arc<Partition>>,
    /// The keys of the partitions that have lost every row that they had.
    pub emptied: BTreeSet<Vec<Scalar>>,
}

impl RowDelta {
    pub fn between(
        before: &Snapshot,
        after: &Snapshot,
        table: &Table,
        touched: &TouchedPartitions,
    ) -> Result<Self> {
        let mut delta = Self::default();
        for key in touched.of(table.id) {
            let or_empty = |partition: Option<Arc<Partition>>| {
                partition.unwrap_or_else(|| Arc::new(Partition::empty(table, key.clone())))
            };
            let old = or_empty(before.partition(table, key)?);
            let new = or_empty(after.partition(table, key)?);
            delta.add_difference(&old, &new, after, table)?;
        }
        Ok(delta)
    }

    fn add_difference(
        &mut self,
        old: &Partition,
        new: &Partition,
        after: &Snapshot,
        table: &Table,
    ) -> Result<()> {
        let mut unpaired: BTreeMap<Extent, &Run> =
            new.runs.iter().map(|run| (run.index, run)).collect();
        let mut removed = old.without_rows();
        let mut has_survivors = false;
        for run in &old.runs {
            let Some(successor) = unpaired.remove(&run.index) else {
                removed.runs.push(run.clone());
                continue;
            };
            has_survivors = true;
            if successor.deletes != run.deletes {
                removed.pick(run, successor.deleted_since(run, &after.reader(table))?);
            }
        }
        let mut added = new.without_rows();
        added.runs.extend(new.runs.iter().filter(|run| unpaired.contains_key(&run.index)).cloned());

        if removed.rows() > 0 {
            if !has_survivors {
                self.emptied.insert(old.key.clone());
            }
            self.removed.push(Arc::new(removed));
        }
        if added.rows() > 0 {
            self.added.push(Arc::new(added));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    /// The rows of these partitions of the later snapshot that the earlier one has too.
    pub fn kept_among(&self, partitions: Vec<Arc<Partition>>) -> Vec<Arc<Partition>> {
        let added_runs = self.added.iter().flat_map(|partition| &partition.runs);
        let added: BTreeSet<Extent> = added_runs.map(|run| run.index).collect();
        let is_added = |run: &Run| added.contains(&run.index);
        let without_added = |mut partition: Arc<Partition>| {
            if partition.runs.iter().any(is_added) {
                Arc::make_mut(&mut partition).runs.retain(|run| !is_added(run));
            }
            (partition.rows() > 0).then_some(partition)
        };
        partitions.into_iter().filter_map(without_added).collect()
    }
}

/// The rows of all the partitions together.
pub fn rows_in(partitions: &[Arc<Partition>]) -> u64 {
    partitions.iter().map(|partition| partition.rows()).sum()
}

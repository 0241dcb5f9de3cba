//! Applies a transaction's changes to the newest catalog, unless another transaction got there
//! first.
//!
//! | a change that | conflicts if, since its snapshot, another has |
//! |---|---|
//! | touches a table | altered or dropped the table |
//! | alters or drops a table | changed any of its rows |
//! | overwrites, drops or renames a partition | changed the partition's rows |
//! | deletes rows | deleted from the same run, or replaced the partition |
//! | builds a materialized view | dropped or renamed one of its bases. Any other change to them leaves it behind |
//! | appends | nothing more |
//!
//! Compaction changes no rows, so it is never the other party. If it has merged away a run that a
//! transaction deleted from, the merge is undone: the transaction's snapshot has kept the old runs
//! intact.
//!
//! ```text
//! the snapshot has runs               A  B
//! the transaction deletes from A      A' B
//! meanwhile, others append C          A  B  C
//! and compaction merges A and B       AB    C
//! the commit undoes the merge         A  B  C
//! applies the deletion                A' B  C
//! and copies A' and B to new space, because the compaction freed theirs
//! ```
//!
//! Two merges cannot be undone, and are conflicts: one that also took in rows newer than the
//! snapshot, such as C, and one in a partition that the transaction renamed before it deleted.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::DatabaseDefinition;
use super::change::{Change, describe};
use super::ledger::Ledger;
use super::records::PartitionEntry;
use super::state::Catalog;
use super::table::{Table, TableId, live_rows};
use crate::base::error::{Error, ErrorKind, Result, error};
use crate::storage::columnar::Run;
use crate::storage::{Commit, Extent, ExtentWriter};
use crate::types::Scalar;

/// Who wins a clash, where that is not simply the first to commit.
#[derive(Clone, Debug, Default)]
pub struct ConflictPolicy {
    /// Tables whose partitions the transaction overwrites whoever wrote to them meanwhile.
    pub blind_overwrites: BTreeSet<TableId>,
    /// The transaction is housekeeping, and so does not undo another's compaction.
    pub yields: bool,
}

/// Commits `changes`, which were made on top of `base`. Returns the materialized views that this
/// made stale.
pub fn commit(
    writer: &ExtentWriter,
    base: &Catalog,
    changes: &[Change],
    policy: &ConflictPolicy,
) -> Result<Vec<Arc<Table>>> {
    let mut draft = Draft::begin(writer, base)?;
    draft.replay(changes, policy)?;
    draft.finish(changes)
}

/// A commit in the making. No other can begin until it is finished or dropped.
pub struct Draft<'a> {
    commit: Commit<'a>,
    writer: &'a ExtentWriter,
    /// The transaction's snapshot.
    base: &'a Catalog,
    /// The newest commit, as it is.
    before: Catalog,
    /// The same, with the changes so far.
    after: Catalog,
    ledger: Ledger,
}

impl<'a> Draft<'a> {
    pub fn begin(writer: &'a ExtentWriter, base: &'a Catalog) -> Result<Self> {
        let commit = Commit::begin(writer)?;
        let before = Catalog::new(commit.newest().clone());
        let after = before.clone();
        let draft = Self { commit, writer, base, before, after, ledger: Ledger::default() };
        if draft.is_overtaken() {
            base.reader().check_not_overwritten()?;
        }
        Ok(draft)
    }

    /// Whether others have committed since the transaction's snapshot.
    pub fn is_overtaken(&self) -> bool {
        self.base.reader().commit() != self.before.reader().commit()
    }

    pub fn before(&self) -> &Catalog {
        &self.before
    }

    pub fn after(&self) -> &Catalog {
        &self.after
    }

    /// Applies changes that were made on top of the transaction's snapshot, unless they conflict.
    pub fn replay(&mut self, changes: &[Change], policy: &ConflictPolicy) -> Result<()> {
        check_conflicts(self.base, &self.before, changes, policy)?;
        if !self.is_overtaken() {
            return self.extend(changes);
        }
        let restored = if policy.yields {
            Vec::new()
        } else {
            undo_compactions(self.base, &mut self.after, changes, &mut self.ledger)?
        };
        self.extend(changes).map_err(|error| match error.kind() {
            // The changes did apply to the transaction's own view, so another's commit is the cause.
            ErrorKind::NotFound | ErrorKind::AlreadyExists | ErrorKind::Invalid => {
                error!(Conflict, "another transaction committed first: {}", error.message())
            }
            _ => error,
        })?;
        for RestoredRuns { table, indexes } in restored {
            copy_restored_runs(&mut self.after, table, indexes, self.writer, &mut self.ledger)?;
        }
        self.after.invalidate_outdated_views(self.base, &self.before, changes)
    }

    /// Applies changes that were made on top of [`Self::after`].
    pub fn extend(&mut self, changes: &[Change]) -> Result<()> {
        if changes.iter().any(Change::adds_data) {
            // The reserve of free space is for the commits that make room on a full disk.
            self.commit.keep_reserve();
        }
        changes.iter().try_for_each(|change| self.after.apply(change, &mut self.ledger))
    }

    /// Commits. Returns the materialized views that `changes`, which are all that were applied, have
    /// made stale.
    pub fn finish(mut self, changes: &[Change]) -> Result<Vec<Arc<Table>>> {
        let stale = self.after.made_stale(&self.before, changes)?;
        self.ledger.settle(&mut self.commit)?;
        self.after.store(self.commit)?;
        Ok(stale)
    }
}

/// Commits VACUUM's replacements of runs, on top of the newest commit. It also moves the nodes that
/// start in `window`, and the free-space log.
pub fn commit_moves(writer: &ExtentWriter, moves: &[Change], window: &Range<u64>) -> Result<()> {
    let mut commit = Commit::begin(writer)?;
    let mut catalog = Catalog::new(commit.newest().clone());
    let mut ledger = Ledger::default();
    catalog.touch(window)?;
    for change in moves {
        catalog.apply(change, &mut ledger)?;
    }
    ledger.settle(&mut commit)?;
    commit.restart_log();
    catalog.store(commit)
}

/// Fails if a commit between `base` and `newest` clashes with one of `changes`.
pub fn check_conflicts(
    base: &Catalog,
    newest: &Catalog,
    changes: &[Change],
    policy: &ConflictPolicy,
) -> Result<()> {
    if base.reader().commit() == newest.reader().commit() {
        return Ok(());
    }
    let check = ConflictCheck { base, newest };
    for change in changes {
        check.same_table(change)?;
        match change {
            Change::PutDatabase(DatabaseDefinition { name, .. }) | Change::DropDatabase(name) => {
                check.same_database(name)?
            }
            Change::CreateTable(_)
            | Change::AlterTable(_)
            | Change::DropTable(_)
            | Change::Append { .. } => {}
            // These follow from changes to the view's tables, which are judged on their own.
            Change::DropDerived { .. } | Change::Maintain { .. } => {}
            Change::Overwrite { table, .. } if policy.blind_overwrites.contains(&table.id) => {}
            Change::Overwrite { table, partition } | Change::Rearrange { table, partition } => {
                check.same_rows(table, &partition.key)?
            }
            Change::Build { sources, .. } => {
                for table in &sources.tables {
                    check.same_name(*table)?;
                }
            }
            Change::DropPartition { table, key } | Change::DeclareColumns { table, key, .. } => {
                check.same_rows(table, key)?
            }
            Change::RenamePartition { table, from, to } => {
                check.same_rows(table, from).and(check.same_rows(table, to))?
            }
            Change::ReplaceRuns { table, key, old, .. } => {
                if let RunsFate::Rewritten = fate_of_runs(base, newest, table, key, old)? {
                    return Err(conflict(describe(table, key)));
                }
            }
        }
    }
    Ok(())
}

/// Compares a transaction's snapshot with the newest commit. Each method fails with a conflict if
/// the two differ in what it names.
struct ConflictCheck<'a> {
    base: &'a Catalog,
    newest: &'a Catalog,
}

impl ConflictCheck<'_> {
    /// The definition of the change's table, and its rows too if the change alters or drops it.
    fn same_table(&self, change: &Change) -> Result<()> {
        let Some(table) = change.table() else { return Ok(()) };
        let rows_matter = matches!(change, Change::AlterTable(_) | Change::DropTable(_));
        let version = |catalog: &Catalog| -> Result<_> {
            let contents = catalog.contents(table.id)?;
            Ok(contents.map(|contents| (contents.defined, rows_matter.then_some(contents.changed))))
        };
        if version(self.base)? != version(self.newest)? {
            return Err(conflict(describe(table, &[])));
        }
        Ok(())
    }

    fn same_database(&self, name: &str) -> Result<()> {
        if self.base.database(name)? != self.newest.database(name)? {
            return Err(conflict(format!("database {name}")));
        }
        Ok(())
    }

    fn same_rows(&self, table: &Table, key: &[Scalar]) -> Result<()> {
        let changed = |catalog: &Catalog| -> Result<_> {
            Ok(catalog.entry(table, key)?.map(|entry| entry.changed))
        };
        if changed(self.base)? != changed(self.newest)? {
            return Err(conflict(describe(table, key)));
        }
        Ok(())
    }

    /// A table that the snapshot lacks is the transaction's own, and passes.
    fn same_name(&self, table: TableId) -> Result<()> {
        let name = |catalog: &Catalog| -> Result<_> {
            Ok(catalog.contents(table)?.map(|contents| contents.table_name()))
        };
        match (name(self.base)?, name(self.newest)?) {
            (Some(old), new) if new.as_ref() != Some(&old) => Err(conflict(format!("table {old}"))),
            _ => Ok(()),
        }
    }
}

fn conflict(object: String) -> Error {
    error!(Conflict, "another transaction changed {object} first")
        .with_hint("run the transaction again")
}

/// What has become of some runs since a snapshot.
enum RunsFate {
    /// The partition still has them.
    Intact,
    /// Only compaction has touched them. This is the partition as it would be without it.
    Merged(PartitionEntry),
    /// They are gone, and cannot be brought back: a conflict.
    Rewritten,
}

fn fate_of_runs(
    base: &Catalog,
    newest: &Catalog,
    table: &Table,
    key: &[Scalar],
    runs: &[Run],
) -> Result<RunsFate> {
    let Some(before) = base.entry(table, key)? else { return Ok(RunsFate::Intact) };
    // A run that the snapshot lacks is the transaction's own.
    let mut needed = runs.iter().filter(|run| before.partition.runs.contains(run));
    let now = newest.entry(table, key)?;
    if needed.all(|run| now.as_ref().is_some_and(|now| now.partition.runs.contains(run))) {
        return Ok(RunsFate::Intact);
    }
    let Some(mut now) = now.map(Arc::unwrap_or_clone) else { return Ok(RunsFate::Rewritten) };
    // `rewritten` moves with any change but an append or a merge, and a merged run is as new as its
    // newest part. So with no rewrite since, the older runs hold only the snapshot's rows; if they
    // hold as many, they hold them all.
    let (older, appended): (Vec<_>, Vec<_>) =
        now.runs().partition(|(_, added)| *added <= base.reader().commit());
    if now.rewritten != before.rewritten
        || live_rows(older.iter().map(|(run, _)| run)) != before.partition.rows()
    {
        return Ok(RunsFate::Rewritten);
    }
    now.set_runs(before.runs().chain(appended).collect());
    Ok(RunsFate::Merged(now))
}

/// Runs that are back in a table, though a compaction has freed their space.
struct RestoredRuns<'a> {
    table: &'a Table,
    /// The index of each, which identifies a run whatever its delete vector.
    indexes: Vec<Extent>,
}

/// Undoes in `catalog` the compactions since `base` that merged away a run which `changes` replace.
fn undo_compactions<'a>(
    base: &Catalog,
    catalog: &mut Catalog,
    changes: &'a [Change],
    ledger: &mut Ledger,
) -> Result<Vec<RestoredRuns<'a>>> {
    let mut restored = Vec::new();
    for change in changes {
        let Change::ReplaceRuns { table, key, old, .. } = change else { continue };
        let RunsFate::Merged(entry) = fate_of_runs(base, catalog, table, key, old)? else {
            continue;
        };
        let live = catalog
            .partition(table, key)?
            .map(|partition| partition.runs.clone())
            .unwrap_or_default();
        let freed = entry.partition.runs.iter().filter(|run| !live.contains(run));
        restored.push(RestoredRuns { table, indexes: freed.map(|run| run.index).collect() });
        catalog.replace_entry(table, key, Some(entry), ledger)?;
    }
    Ok(restored)
}

/// The compaction freed the space of the runs that it merged, so those that come back need new
/// space.
fn copy_restored_runs(
    catalog: &mut Catalog,
    table: &Table,
    indexes: Vec<Extent>,
    writer: &ExtentWriter,
    ledger: &mut Ledger,
) -> Result<()> {
    // The transaction may have gone on to rename the partition, so all of them are searched.
    for partition in catalog.partitions(table)? {
        for run in partition.runs.iter().filter(|run| indexes.contains(&run.index)) {
            let copy = run.copy(catalog.reader(), writer)?;
            catalog.replace_runs(
                table,
                &partition.key,
                std::slice::from_ref(run),
                &[copy],
                ledger,
            )?;
        }
    }
    Ok(())
}

//! Applies a transaction's changes to the newest catalog, unless another transaction got there
//! first.
//!
//! | a change that | conflicts if, since its snapshot, another has |
//! |---|---|
//! | touches a table | altered or dropped the table |
//! | alters or drops a table | changed any of its rows |
//! | overwrites, drops or renames a partition | changed the partition's rows |
//! | deletes rows | deleted from the same run, or replaced the partition |
//! | builds a materialized view | dropped or renamed one of its bases. Any other change to them leaves it stale |
//! | maintains a materialized view | rebuilt or altered the view. A change to its other tables leaves it stale |
//! | appends | nothing more |
//!
//! Compaction changes no rows, so it is never the other party. If it has merged away a run that a
//! transaction deleted from, the merge is undone: the transaction's snapshot has kept the old runs
//! intact.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::DatabaseDefinition;
use super::change::{Change, describe, live_rows};
use super::ledger::Ledger;
use super::records::PartitionEntry;
use super::state::Catalog;
use super::table::{Table, TableId};
use crate::base::error::{Error, ErrorKind, Result, error};
use crate::storage::columnar::Run;
use crate::storage::{Commit, Extent, ExtentWriter};
use crate::types::Scalar;

/// Who wins a clash, where that is not simply the first to commit.
#[derive(Clone, Debug, Default)]
pub struct Precedence {
    /// Tables whose partitions the transaction overwrites whoever wrote to them meanwhile.
    pub blind_overwrites: BTreeSet<TableId>,
    /// The transaction is housekeeping, which undoes nobody's work.
    pub yields: bool,
}

/// Commits `changes`, which were made on top of `base`. Returns the materialized views that this
/// made stale.
pub fn commit(
    writer: &ExtentWriter,
    base: &Catalog,
    changes: &[Change],
    precedence: &Precedence,
) -> Result<Vec<Arc<Table>>> {
    let mut commit = Commit::begin(writer)?;
    let newest = Catalog::new(commit.newest().clone());
    let mut catalog = Catalog::new(commit.newest().clone());
    let mut ledger = Ledger::default();
    let overtaken = base.reader().commit() != catalog.reader().commit();
    if overtaken {
        base.reader().check_not_overwritten()?;
    }
    check_conflicts(base, &catalog, changes, precedence)?;
    if changes.iter().any(Change::adds_data) {
        commit.spare_reserve();
    }

    let mut restored = Vec::new();
    for change in changes.iter().filter(|_| overtaken && !precedence.yields) {
        if let Change::ReplaceRuns { table, key, old, .. } = change
            && let Merged::Undoable(entry) = find_merged(base, &catalog, table, key, old)?
        {
            let live = catalog
                .partition(table, key)?
                .map(|partition| partition.runs.clone())
                .unwrap_or_default();
            let freed = entry.partition.runs.iter().filter(|run| !live.contains(run));
            restored.push((table, freed.map(|run| run.index).collect()));
            catalog.replace_entry(table, key, Some(entry), &mut ledger)?;
        }
    }
    for change in changes {
        catalog.apply(change, &mut ledger).map_err(|error| match error.kind() {
            // The change did apply to the transaction's own view, so another's commit is the cause.
            ErrorKind::NotFound | ErrorKind::AlreadyExists | ErrorKind::Invalid if overtaken => {
                error!(Conflict, "another transaction committed first: {}", error.message())
            }
            _ => error,
        })?;
    }
    for (table, indexes) in restored {
        copy_restored_runs(&mut catalog, table, indexes, writer, &mut ledger)?;
    }
    if overtaken {
        catalog.follow_overtaking(base, &newest, changes)?;
    }
    let stale = catalog.made_stale(&newest, changes)?;
    ledger.settle(&mut commit)?;
    catalog.store(commit).map(|()| stale)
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
    precedence: &Precedence,
) -> Result<()> {
    if base.reader().commit() == newest.reader().commit() {
        return Ok(());
    }
    let same_database = |name: &str| {
        if base.database(name)? == newest.database(name)? {
            Ok(())
        } else {
            Err(conflict(format!("database {name}")))
        }
    };
    let same_rows = |table: &Table, key: &[Scalar]| {
        let changed = |catalog: &Catalog| {
            catalog.entry(table, key).map(|entry| entry.map(|entry| entry.changed))
        };
        if changed(base)? == changed(newest)? {
            Ok(())
        } else {
            Err(conflict(describe(table, key)))
        }
    };
    let same_name = |table: &TableId| {
        let name =
            |catalog: &Catalog| catalog.contents(*table).map(|it| it.map(|it| it.table_name()));
        match (name(base)?, name(newest)?) {
            (Some(old), new) if new.as_ref() != Some(&old) => Err(conflict(format!("table {old}"))),
            _ => Ok(()),
        }
    };
    for change in changes {
        if let Some(table) = change.table() {
            let whole_table = matches!(change, Change::AlterTable(_) | Change::DropTable(_));
            let version = |catalog: &Catalog| -> Result<_> {
                Ok(catalog
                    .contents(table.id)?
                    .map(|it| (it.defined, whole_table.then_some(it.changed))))
            };
            if version(base)? != version(newest)? {
                return Err(conflict(describe(table, &[])));
            }
        }
        match change {
            Change::PutDatabase(DatabaseDefinition { name, .. }) | Change::DropDatabase(name) => {
                same_database(name)?
            }
            Change::CreateTable(_)
            | Change::AlterTable(_)
            | Change::DropTable(_)
            | Change::Append { .. } => {}
            // What these do follows from the changes to the fact table, which are judged on their
            // own.
            Change::DropDerived { .. } | Change::Maintain { .. } => {}
            Change::Overwrite { table, .. } if precedence.blind_overwrites.contains(&table.id) => {}
            Change::Overwrite { table, partition } | Change::Rearrange { table, partition } => {
                same_rows(table, &partition.key)?
            }
            Change::Build { sources, .. } => sources.tables.iter().try_for_each(same_name)?,
            Change::DropPartition { table, key } => same_rows(table, key)?,
            Change::RenamePartition { table, from, to } => {
                same_rows(table, from).and(same_rows(table, to))?
            }
            Change::ReplaceRuns { table, key, old, .. } => {
                if let Merged::Lost = find_merged(base, newest, table, key, old)? {
                    return Err(conflict(describe(table, key)));
                }
            }
        }
    }
    Ok(())
}

fn conflict(object: String) -> Error {
    error!(Conflict, "another transaction changed {object} first")
        .with_hint("run the transaction again")
}

/// What has become of some runs since a snapshot.
enum Merged {
    No,
    /// Only compaction has touched them. This is the partition as it would be without it.
    Undoable(PartitionEntry),
    Lost,
}

fn find_merged(
    base: &Catalog,
    newest: &Catalog,
    table: &Table,
    key: &[Scalar],
    runs: &[Run],
) -> Result<Merged> {
    let Some(before) = base.entry(table, key)? else { return Ok(Merged::No) };
    // A run that the snapshot lacks is the transaction's own.
    let mut needed = runs.iter().filter(|run| before.partition.runs.contains(run));
    let now = newest.entry(table, key)?;
    if needed.all(|run| now.as_ref().is_some_and(|now| now.partition.runs.contains(run))) {
        return Ok(Merged::No);
    }
    let Some(mut now) = now.map(Arc::unwrap_or_clone) else { return Ok(Merged::Lost) };
    // With no rewrite since, the older runs hold only the snapshot's rows; if they hold as many,
    // they hold them all.
    let (older, appended): (Vec<_>, Vec<_>) =
        now.runs().partition(|(_, added)| *added <= base.reader().commit());
    if now.rewritten != before.rewritten
        || live_rows(older.iter().map(|(run, _)| run)) != before.partition.rows()
    {
        return Ok(Merged::Lost);
    }
    now.set_runs(before.runs().chain(appended).collect());
    Ok(Merged::Undoable(now))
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

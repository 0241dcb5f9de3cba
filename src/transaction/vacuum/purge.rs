//! Rewrites the runs that still hold deleted rows or dropped columns.
//!
//! A dropped column is removed by writing the run a new index. Deleted rows are removed when the
//! live ones are encoded again, which also makes new dictionaries, bounds and sketches. Where there
//! is no room for a whole run, a few row groups are split off at a time.
//!
//! Invariant: what is left of a split run keeps a deleted row, so it is still known to need
//! rewriting after a crash.
//!
//! With room for two row groups, and deleted rows in the groups marked `*`:
//!
//! ```text
//! before    [0* 1 2 3* 4]
//! step 1    [0 1] [2 3* 4]        the groups before the last marked one go first
//! step 2    [0 1] [2] [3* 4]
//! step 3    [0 1] [2] [3 4]
//! ```

use std::ops::Range;

use super::step::{NO_WINDOW, PlacedRun, StepOutcome, Vacuum};
use crate::base::error::Result;
use crate::catalog::{Catalog, Change, describe};
use crate::storage::columnar::{Deletes, Excerpt, GROUP_ROWS, Run, RunIndex};

/// Purges every run that needs it. If even one row group finds no room, it stops and returns the
/// name of that partition.
pub fn purge(vacuum: &Vacuum) -> Result<Option<String>> {
    // The bytes that one step may write. It is halved when the disk is full, and grows back slowly.
    let mut budget = u64::MAX;
    loop {
        // The runs that need the least room come first, since each one makes more.
        let mut runs = vacuum.survey()?.runs;
        runs.retain(|placed| placed.run.deleted_rows > 0 || !placed.dropped_columns.is_empty());
        runs.sort_by_key(|placed| {
            placed.bytes_to_write() / placed.run.rows.div_ceil(GROUP_ROWS as u64).max(1)
        });
        let Some(first) = runs.first() else { return Ok(None) };

        // Halve the work until it fits: to fewer runs, and then to fewer of the first run's row
        // groups.
        loop {
            let batch = plan_batch(vacuum, &runs, budget)?;
            let step = vacuum.step(NO_WINDOW, |catalog| {
                runs[..batch.runs]
                    .iter()
                    .map(|placed| purge_run(vacuum, placed, batch.groups, catalog))
                    .collect()
            })?;
            if step == StepOutcome::Committed {
                budget = budget.max(batch.bytes).saturating_add(batch.bytes / 4);
                break;
            }
            if batch.runs == 1 && batch.groups == 1 {
                return Ok(Some(describe(&first.table, &first.partition.key)));
            }
            budget = budget.min(batch.bytes) / 2;
        }
    }
}

/// The work that writes about `budget` bytes, and at least one row group. There is at least one
/// run.
fn plan_batch(vacuum: &Vacuum, runs: &[PlacedRun], budget: u64) -> Result<PurgeBatch> {
    let mut batch = PurgeBatch { runs: 0, groups: usize::MAX, bytes: 0 };
    for placed in runs {
        if batch.bytes + placed.bytes_to_write() > budget {
            break;
        }
        batch.runs += 1;
        batch.bytes += placed.bytes_to_write();
    }
    if batch.runs > 0 {
        return Ok(batch);
    }
    // Not even the first run fits, so take some of its row groups.
    let all_groups = RunIndex::of(&runs[0].run, vacuum.newest()?.reader())?.groups().max(1);
    let group_bytes = runs[0].bytes_to_write().div_ceil(all_groups as u64);
    let groups = (budget / group_bytes).max(1);
    Ok(PurgeBatch { runs: 1, groups: groups as usize, bytes: groups * group_bytes })
}

/// Drops the run's dropped columns if it has any, and otherwise the deleted rows of up to
/// `max_groups` row groups.
fn purge_run(
    vacuum: &Vacuum,
    placed: &PlacedRun,
    max_groups: usize,
    catalog: &Catalog,
) -> Result<Change> {
    vacuum.request.cancel.check()?;
    let new = if placed.dropped_columns.is_empty() {
        drop_deleted_rows(vacuum, placed, max_groups, catalog)
    } else {
        placed
            .run
            .without_columns(&placed.dropped_columns, catalog.reader(), vacuum.writer)
            .map(|run| vec![run])
    };
    let new = new.map_err(|error| error.context(describe(&placed.table, &placed.partition.key)))?;
    Ok(placed.replace_with(new))
}

fn drop_deleted_rows(
    vacuum: &Vacuum,
    placed: &PlacedRun,
    max_groups: usize,
    catalog: &Catalog,
) -> Result<Vec<Run>> {
    let PlacedRun { table, partition, run, .. } = placed;
    let reader = catalog.reader();
    let groups = RunIndex::of(run, reader)?.groups();
    if groups <= max_groups {
        let rewritten = vacuum.compactor.rewrite(catalog, table, partition, run.clone())?;
        return Ok(Vec::from_iter(rewritten));
    }

    // An excerpt is a run that refers to some of these row groups where they lie.
    let column_ids = run.column_ids(reader)?;
    let excerpt = |groups: Range<usize>| {
        Excerpt::new(run, &Vec::from_iter(groups), &column_ids, reader)?.write(vacuum.writer)
    };
    // An excerpt is not committed yet when it is read in order to be rewritten.
    let mut with_excerpts = catalog.clone();
    with_excerpts.include(vacuum.writer);
    let rewritten = |groups| match excerpt(groups)? {
        Some(piece) => vacuum.compactor.rewrite(&with_excerpts, table, partition, piece),
        None => Ok(None),
    };

    // The last group that has a deleted row is left to the end: first come those before it, and
    // then those after.
    let last_with_deletes =
        Deletes::of(run, reader)?.and_then(|deletes| deletes.last_group()).unwrap_or(0);
    let parts = if last_with_deletes > 0 {
        let split = max_groups.min(last_with_deletes);
        [rewritten(0..split)?, excerpt(split..groups)?]
    } else {
        let split = groups - max_groups;
        [excerpt(0..split)?, rewritten(split..groups)?]
    };
    Ok(parts.into_iter().flatten().collect())
}

/// The work of one commit: the first `runs` runs, and of each at most `groups` row groups.
struct PurgeBatch {
    runs: usize,
    groups: usize,
    /// An estimate of what it writes.
    bytes: u64,
}

impl PlacedRun {
    /// An estimate, which is never 0.
    fn bytes_to_write(&self) -> u64 {
        let live_share = 1.0 - self.run.deleted_rows as f64 / self.run.rows.max(1) as f64;
        let live_bytes = if self.dropped_columns.is_empty() {
            (self.run.bytes as f64 * live_share) as u64
        } else {
            0
        };
        live_bytes + u64::from(self.run.index.len) + 1
    }
}

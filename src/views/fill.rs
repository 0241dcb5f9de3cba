//! Writes all the rows of a star view.

use std::collections::BTreeSet;

use super::rows::{StarRows, Upkeep};
use super::{copies, grouped, joined};
use crate::base::error::Result;
use crate::catalog::{Change, Partition};

/// Fills a view that is empty, and its copies. Returns the members that are uneven.
pub fn fill_all(upkeep: Upkeep) -> Result<BTreeSet<usize>> {
    let emptied = upkeep.attempt.after_changes()?;
    let rows = StarRows::all(upkeep.star, emptied.snapshot())?;
    for member in 1..upkeep.star.members.len() {
        copies::extend(Upkeep { attempt: &emptied, ..upkeep }, member, rows.member(member))?;
    }
    // The view's rows link to the copies, so they are written in an attempt that sees those.
    let upkeep = Upkeep { attempt: &upkeep.attempt.after_changes()?, ..upkeep };
    match &upkeep.star.grouping {
        Some(grouping) => grouped::fill(upkeep, grouping, &rows)?,
        None => joined::add(upkeep, &rows)?,
    }
    let mut uneven = BTreeSet::new();
    upkeep.find_uneven(&rows, &mut uneven)?;
    Ok(uneven)
}

/// Like `fill_all`, for a view that has rows.
pub fn refill(upkeep: Upkeep) -> Result<BTreeSet<usize>> {
    let Upkeep { attempt, view, .. } = upkeep;
    let current = attempt.after_changes()?;
    for partition in current.snapshot().partitions(view)? {
        attempt.record(Change::DropPartition { table: view.clone(), key: partition.key.clone() });
    }
    for member in 1..upkeep.star.members.len() {
        if let Some((table, _)) = current.snapshot().dimension(view, member)? {
            let partition = Partition::empty(&table, Vec::new());
            attempt.record(Change::Overwrite { table, partition });
        }
    }
    fill_all(upkeep)
}

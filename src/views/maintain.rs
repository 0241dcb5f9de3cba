//! Keeps star views up to date, within the statement that changes one of their tables.
//!
//! Each partition of a view holds rows that come from only one partition of the fact table. So:
//!
//! | the statement | the view |
//! |---|---|
//! | appends facts | gains the rows of those facts, joined on their own |
//! | replaces or drops a fact partition | loses that partition's rows, and gains those of the new |
//! | appends to a dimension | keeps its rows, provided that no fact joins with a new row |
//! | does anything else | is left alone, and the catalog then finds it stale |

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::fill::{FillKind, StarFiller};
use super::rebind::star_of;
use crate::base::error::Result;
use crate::catalog::{Change, Freshness, Partition, Table, TableId};
use crate::statement::StatementContext;
use crate::transaction::Attempt;
use crate::types::Scalar;

/// What a statement has done to one table.
struct TableDelta {
    table: Arc<Table>,
    /// The keys of the partitions that have lost all their old rows.
    emptied: BTreeSet<Vec<Scalar>>,
    /// By key, partitions that hold only the appended runs.
    appended: BTreeMap<Vec<Scalar>, Partition>,
}

/// Called once the statement has made its own changes.
pub fn maintain(context: &StatementContext, attempt: &Attempt) -> Result<()> {
    if !attempt.has_changes() {
        return Ok(());
    }
    let views = attempt.snapshot().materialized_views()?;
    let changes = if views.is_empty() { Vec::new() } else { attempt.changes() };
    for (view, bases) in views {
        if let Some(star) = view.star()
            && let Some(delta) = TableDelta::of(&changes, &bases)
            && attempt.snapshot().freshness(&view)? == Freshness::Fresh
        {
            let members = star.members_of(delta.table.id);
            let during = format!("while maintaining the materialized view {}", view.name);
            follow(context, attempt, &view, &members, delta)
                .map_err(|error| error.context(during))?;
        }
    }
    Ok(())
}

impl TableDelta {
    /// `None` unless exactly one of `bases` has changed, and in a way that might be followed.
    fn of(changes: &[Change], bases: &[TableId]) -> Option<Self> {
        let mut changes = changes
            .iter()
            .filter(|change| change.table().is_some_and(|table| bases.contains(&table.id)))
            .peekable();
        let table = changes.peek()?.table()?.clone();
        let mut delta = Self { table, emptied: BTreeSet::new(), appended: BTreeMap::new() };
        for change in changes {
            match change {
                _ if change.table()?.id != delta.table.id => return None,
                Change::Append { partition, .. } => {
                    let empty = || Partition { runs: Vec::new(), ..partition.clone() };
                    delta
                        .appended
                        .entry(partition.key.clone())
                        .or_insert_with(empty)
                        .runs
                        .extend_from_slice(&partition.runs);
                }
                Change::Overwrite { partition: Partition { key, .. }, .. }
                | Change::DropPartition { key, .. } => {
                    delta.emptied.insert(key.clone());
                }
                Change::RenamePartition { from, to, .. } => {
                    delta.emptied.extend([from.clone(), to.clone()])
                }
                _ => return None,
            }
        }
        Some(delta)
    }
}

/// Applies `delta` to the view if it can. Unless it records `Change::Maintain`, the view goes
/// stale.
///
/// `members` are those of the view's star that read the changed table, in ascending order.
fn follow(
    context: &StatementContext,
    attempt: &Attempt,
    view: &Arc<Table>,
    members: &[usize],
    delta: TableDelta,
) -> Result<()> {
    let TableDelta { table, emptied, mut appended } = delta;
    // A table that is both is not followed, since a new fact may then change the rows of old ones.
    let is_fact = members == [0];
    let is_dimension = members.first().is_some_and(|&first| first > 0);
    let can_follow = is_fact || (is_dimension && emptied.is_empty());
    if !can_follow {
        return Ok(());
    }
    let Some(star) = star_of(context, attempt.snapshot(), view)? else { return Ok(()) };

    // The new rows are the appended runs, and all that an emptied partition holds now.
    let attempt = &attempt.after_changes()?;
    appended.retain(|key, _| !emptied.contains(key));
    let mut new_rows: Vec<_> = appended.into_values().map(Arc::new).collect();
    for key in emptied {
        new_rows.extend(attempt.snapshot().partition(&table, &key)?);
        attempt.record(Change::DropDerived { view: view.clone(), fact_key: key });
    }
    new_rows.retain(|partition| partition.rows() > 0);

    let filler = |facts| StarFiller { context, attempt, view, star: &star, facts };
    let mut uneven = attempt.snapshot().uneven(view)?;
    if is_fact && !new_rows.is_empty() {
        uneven = filler(new_rows).fill(FillKind::Maintain, uneven)?;
    } else if !new_rows.is_empty() {
        let all_facts = star.members[0].scan.partitions.clone();
        let is_followed = filler(all_facts).add_to_dimension(members, &new_rows)?;
        if !is_followed {
            return Ok(());
        }
    }
    attempt.record(Change::Maintain { view: view.clone(), base: table.id, uneven });
    Ok(())
}

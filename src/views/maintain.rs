//! Keeps star views up to date, within the statement that changes one of their tables.
//!
//! A view's partitions each hold the rows of one fact partition. So replacing a fact partition
//! drops those, and only the new facts are joined. New rows of a dimension change nothing as long
//! as no fact meets them yet. Any other change is left alone, and the catalog then finds the view
//! stale.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::fill::Filler;
use super::rebind::star_of;
use crate::base::error::Result;
use crate::catalog::{Change, Freshness, Partition, Table, TableId};
use crate::statement::StatementContext;
use crate::transaction::Attempt;
use crate::types::Scalar;

/// What a statement has done to one table.
struct Delta {
    table: Arc<Table>,
    /// The partitions that have lost all their old rows.
    emptied: BTreeSet<Vec<Scalar>>,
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
            && let Some(delta) = Delta::of(&changes, &bases)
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

impl Delta {
    /// `None` unless exactly one of `bases` has changed, and in a way that might be followed.
    fn of(changes: &[Change], bases: &[TableId]) -> Option<Self> {
        let mut changes = changes
            .iter()
            .filter(|it| it.table().is_some_and(|table| bases.contains(&table.id)))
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

/// `members` are those of the view's star that read the table.
fn follow(
    context: &StatementContext,
    attempt: &Attempt,
    view: &Arc<Table>,
    members: &[usize],
    delta: Delta,
) -> Result<()> {
    let Delta { table, emptied, mut appended } = delta;
    // If the fact table is a dimension too, a new fact may change the rows of old ones.
    let (is_fact, is_dimension) = (members == [0], members.first().is_some_and(|&first| first > 0));
    let can_follow = is_fact || (is_dimension && emptied.is_empty());
    let Some(star) =
        can_follow.then(|| star_of(context, attempt.snapshot(), view)).transpose()?.flatten()
    else {
        return Ok(());
    };
    let attempt = &attempt.after_changes()?;
    appended.retain(|key, _| !emptied.contains(key));
    let mut rows: Vec<_> = appended.into_values().map(Arc::new).collect();
    for key in emptied {
        rows.extend(attempt.snapshot().partition(&table, &key)?);
        attempt.record(Change::DropDerived { view: view.clone(), fact_key: key });
    }
    rows.retain(|partition| partition.rows() > 0);
    let filler = |facts| Filler { context, attempt, view, star: &star, facts };
    let mut uneven = attempt.snapshot().uneven(view)?;
    if is_fact && !rows.is_empty() {
        uneven = filler(rows).fill(false, uneven)?;
    } else if !rows.is_empty()
        && !filler(star.members[0].scan.partitions.clone()).add_to_dimension(members, &rows)?
    {
        return Ok(());
    }
    attempt.record(Change::Maintain { view: view.clone(), base: table.id, uneven });
    Ok(())
}

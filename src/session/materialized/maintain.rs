//! Keeps star views up to date with their fact tables, within the statement that changes one.
//!
//! A view's partitions each hold the rows of one fact partition. So replacing a fact partition drops those, and only
//! the new facts are joined. Any other change is left alone, and the catalog then finds the view stale.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::fill::Filler;
use super::star_of;
use crate::catalog::{Change, Freshness, Partition, Table, TableId};
use crate::error::Result;
use crate::session::Scope;
use crate::session::transaction::Attempt;
use crate::types::Scalar;

/// What a statement has done to a fact table.
#[derive(Default)]
struct Delta {
    /// The partitions that have lost all their old rows.
    emptied: BTreeSet<Vec<Scalar>>,
    appended: BTreeMap<Vec<Scalar>, Partition>,
}

/// Called once the statement has made its own changes.
pub fn maintain(scope: &Scope, attempt: &Attempt) -> Result<()> {
    if !attempt.has_changes() {
        return Ok(());
    }
    let views = attempt.snapshot().materialized_views()?;
    let changes = if views.is_empty() { Vec::new() } else { attempt.changes() };
    for (view, bases) in views {
        if let Some(fact) = view.star().and_then(|star| star.maintained_fact())
            && let Some(delta) = Delta::of(&changes, fact, &bases)
            && attempt.snapshot().freshness(&view)? == Freshness::Fresh
        {
            let context = format!("while maintaining the materialized view {}", view.name);
            follow(scope, attempt, &view, delta).map_err(|error| error.context(context))?;
        }
    }
    Ok(())
}

impl Delta {
    /// `None` if the fact table is unchanged, or if `bases` have changed in a way that cannot be followed.
    fn of(changes: &[Change], fact: TableId, bases: &[TableId]) -> Option<Self> {
        let mut delta = Self::default();
        for change in changes {
            match change {
                _ if change.table().is_none_or(|table| !bases.contains(&table.id)) => {}
                _ if change.table().is_some_and(|table| table.id != fact) => return None,
                Change::Append { partition, .. } => {
                    let empty = || Partition { runs: Vec::new(), ..partition.clone() };
                    delta
                        .appended
                        .entry(partition.key.clone())
                        .or_insert_with(empty)
                        .runs
                        .extend_from_slice(&partition.runs);
                }
                Change::Overwrite { partition: Partition { key, .. }, .. } | Change::DropPartition { key, .. } => {
                    delta.emptied.insert(key.clone());
                }
                Change::RenamePartition { from, to, .. } => delta.emptied.extend([from.clone(), to.clone()]),
                _ => return None,
            }
        }
        (!delta.emptied.is_empty() || !delta.appended.is_empty()).then_some(delta)
    }
}

fn follow(scope: &Scope, attempt: &Attempt, view: &Arc<Table>, Delta { emptied, mut appended }: Delta) -> Result<()> {
    let Some(star) = star_of(scope, attempt.snapshot(), view)? else { return Ok(()) };
    let (attempt, fact) = (attempt.after_changes()?, &star.members[0].scan.table);
    appended.retain(|key, _| !emptied.contains(key));
    let mut facts: Vec<_> = appended.into_values().map(Arc::new).collect();
    for key in emptied {
        facts.extend(attempt.snapshot().partition(fact, &key)?);
        attempt.record(Change::DropDerived { view: view.clone(), fact_key: key });
    }
    facts.retain(|partition| partition.rows() > 0);
    let mut uneven = attempt.snapshot().uneven(view)?;
    if !facts.is_empty() {
        uneven = Filler { scope, attempt: &attempt, view, star: &star, facts }.fill(false, uneven)?;
    }
    attempt.record(Change::Maintain { view: view.clone(), uneven });
    Ok(())
}

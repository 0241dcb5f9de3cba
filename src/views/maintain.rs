//! Brings a star view up to date with the changes to its tables, at a cost that follows them.
//!
//! Each joined row comes from one fact. So the view's rows change only for the facts that came or went,
//! and for those that join with a row which a dimension has gained or lost: the *affected* facts.
//!
//! ```text
//! old rows = (removed facts + affected facts) joined with the dimensions as they were
//! new rows = (added facts + affected facts) joined with the dimensions as they are
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::changes::{MemberChanges, affected_facts};
use super::fill::refill;
use super::rebind::star_of;
use super::rows::{StarRows, Upkeep, unless_failing};
use super::{copies, grouped, joined};
use crate::base::error::Result;
use crate::catalog::{Change, Lag, Partition, RowDelta, rows_in};
use crate::statement::StatementContext;
use crate::transaction::Attempt;

/// Taking out a row costs about as much as writing this many afresh.
const REMOVAL_COST: u64 = 2;

/// Fewer facts than this are taken out without asking whether starting afresh would be quicker.
const FEW_FACTS: u64 = 100_000;

/// Changes the view to match the attempt's snapshot. If this connection would give its query another
/// meaning, it does nothing, and the view goes stale.
pub fn catch_up(context: &StatementContext, attempt: &Attempt, lag: &Lag) -> Result<()> {
    let view = &lag.view;
    // The view's rows do not count as changed by the statement.
    let rows_changed = &context.request.report.rows_changed;
    let own_rows = rows_changed.load(Relaxed);
    let outcome = star_of(context, attempt.snapshot(), view).and_then(|star| match star {
        Some(star) => follow(Upkeep { context, attempt, view, star: &star }, lag),
        None => Ok(()),
    });
    rows_changed.store(own_rows, Relaxed);
    outcome.map_err(|error| {
        error.context(format!("while maintaining the materialized view {}", view.name))
    })
}

fn follow(upkeep: Upkeep, lag: &Lag) -> Result<()> {
    let Upkeep { attempt, view, star, .. } = upkeep;
    let mut deltas = Vec::new();
    for member in &star.members {
        deltas.push(RowDelta::between(
            &lag.before,
            attempt.snapshot(),
            &member.scan.table,
            &lag.touched,
        )?);
    }
    let mut changed = Vec::new();
    for (member, delta) in deltas.iter().enumerate() {
        let changes = MemberChanges { upkeep, member, delta };
        // A partition that is replaced loses the rows that other transactions have added to it too.
        let is_replaced = member == 0 && star.grouping.is_none() && !delta.emptied.is_empty();
        if !delta.is_empty() && (is_replaced || !changes.cancel_out()?) {
            changed.push(changes);
        }
    }
    let facts_changed = changed.first().is_some_and(|changes| changes.member == 0);
    let dimensions = &changed[usize::from(facts_changed)..];
    let unchanged = RowDelta::default();
    let facts = if facts_changed { &deltas[0] } else { &unchanged };

    let mut uneven = attempt.snapshot().uneven(view)?;
    let is_followed =
        changed.is_empty() || follow_rows(upkeep, lag, facts, dimensions, &mut uneven)?;
    if !is_followed {
        uneven = refill(upkeep)?;
    }
    let only_appends = |delta: &RowDelta| delta.removed.is_empty();
    let has_same_dimensions = star.members[1..].iter().all(|it| !lag.touched.has(it.scan.table.id));
    let commutes = is_followed
        && star.grouping.is_none()
        && has_same_dimensions
        && (only_appends(&deltas[0]) || only_replaces(attempt, upkeep));
    attempt.record(Change::Maintain { view: view.clone(), uneven, commutes });
    Ok(())
}

/// Whether the statement has taken facts out by whole partitions alone, which is a conflict for any
/// other that writes to those meanwhile.
fn only_replaces(attempt: &Attempt, upkeep: Upkeep) -> bool {
    let fact = upkeep.star.members[0].scan.table.id;
    !attempt.changes().iter().any(|change| {
        matches!(change, Change::ReplaceRuns { .. }) && change.changed_table() == Some(fact)
    })
}

/// Returns false if the view had better be filled afresh.
fn follow_rows(
    upkeep: Upkeep,
    lag: &Lag,
    facts: &RowDelta,
    dimensions: &[MemberChanges],
    uneven: &mut BTreeSet<usize>,
) -> Result<bool> {
    let Upkeep { attempt, view, star, .. } = upkeep;
    let kept = || Ok(facts.kept_among(attempt.snapshot().partitions(&star.members[0].scan.table)?));
    let affected = match dimensions {
        [] => Some(Vec::new()),
        _ => unless_failing(kept().and_then(|kept| affected_facts(upkeep, kept, dimensions)))?,
    };
    let Some(affected) = affected else { return Ok(false) };

    // Each partition of a view that does not group has the rows of one partition of the facts.
    let is_dropped = |facts_of: &Arc<Partition>| {
        star.grouping.is_none() && facts.emptied.contains(&facts_of.key)
    };
    let (dropped, mut old): (Vec<_>, Vec<_>) = facts.removed.iter().cloned().partition(is_dropped);
    old.extend(affected.iter().cloned());
    if rows_in(&old) > FEW_FACTS && REMOVAL_COST * rows_in(&old) > rows_in(&kept()?) {
        return Ok(false);
    }
    let old = StarRows::new(star, old, &lag.before)?;
    let new = StarRows::new(star, [&facts.added[..], &affected].concat(), attempt.snapshot())?;

    if let Some(grouping) = &star.grouping {
        if old.has_facts() || new.has_facts() {
            grouped::follow(upkeep, grouping, &old, &new)?;
        }
    } else {
        if old.has_facts() && !joined::remove(upkeep, &old)? {
            return Ok(false);
        }
        for partition in dropped {
            attempt.record(Change::DropDerived {
                view: view.clone(),
                fact_key: partition.key.clone(),
            });
        }
        for changes in dimensions.iter().filter(|changes| !changes.delta.added.is_empty()) {
            copies::extend(upkeep, changes.member, changes.gained()?)?;
        }
        if new.has_facts() {
            joined::add(Upkeep { attempt: &attempt.after_changes()?, ..upkeep }, &new)?;
        }
    }
    if new.has_facts() {
        upkeep.find_uneven(&new, uneven)?;
    }
    Ok(true)
}

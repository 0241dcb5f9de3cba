//! Finds the materialized views that the optimizer may try on a plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::rebind::star_of;
use crate::base::error::{ErrorKind, Result};
use crate::base::settings::keys::VIEW_REWRITING;
use crate::catalog::{Freshness, Snapshot, Table};
use crate::optimizer::{OfferedView, unused_view_note};
use crate::plan::{Operator, PartitionList, Plan};
use crate::statement::{StatementContext, ViewCandidates};

/// The views of the plan's tables that can be used, and for EXPLAIN, why each of the others cannot.
pub fn offer(
    context: &StatementContext,
    snapshot: &Snapshot,
    plan: &Plan,
) -> Result<ViewCandidates> {
    let tables = plan.nodes().filter_map(|node| match &node.operator {
        Operator::Scan(scan) => Some(scan.table.id),
        _ => None,
    });
    let scanned: BTreeSet<_> = tables.collect();
    let mut candidates = ViewCandidates::default();
    if scanned.is_empty() {
        return Ok(candidates);
    }
    for (table, bases) in snapshot.materialized_views()? {
        // A star view is of use only to a query that reads its fact table.
        let is_relevant = match table.star() {
            Some(star) => scanned.contains(&star.members[0].table),
            None => bases.iter().any(|base| scanned.contains(base)),
        };
        if !is_relevant {
            continue;
        }
        if let Some(reason) = reason_to_skip(context, snapshot, &table)? {
            candidates.notes.push(unused_view_note(&table, &reason));
            continue;
        }
        match open(context, snapshot, &table) {
            Ok(Some(view)) => candidates.usable.push(view),
            Ok(None) => {
                let reason =
                    "this connection's settings or functions change the meaning of its query";
                candidates.notes.push(unused_view_note(&table, reason));
            }
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            // The query can do without the view.
            Err(error) => candidates.notes.push(unused_view_note(&table, error.message())),
        }
    }
    Ok(candidates)
}

/// Why a view cannot be used, if that can be told without binding its query.
fn reason_to_skip(
    context: &StatementContext,
    snapshot: &Snapshot,
    table: &Arc<Table>,
) -> Result<Option<String>> {
    if !context.settings().value(VIEW_REWRITING) {
        return Ok(Some(format!("{VIEW_REWRITING} is false")));
    }
    let reason = match table.materialized() {
        Some(view) if !view.rewrite_enabled => "rewriting is disabled for it",
        Some(view) if view.star.is_none() => "it is not a star join, so it is read only by name",
        _ if snapshot.freshness(table)? != Freshness::Fresh => "it is stale",
        _ => return Ok(None),
    };
    Ok(Some(reason.into()))
}

/// The view as the optimizer needs it. `None` if its query means something else in this connection.
fn open(
    context: &StatementContext,
    snapshot: &Snapshot,
    table: &Arc<Table>,
) -> Result<Option<OfferedView>> {
    let Some(star) = star_of(context, snapshot, table)? else { return Ok(None) };
    let partitions = PartitionList::All;
    let uneven = snapshot.uneven(table)?;
    Ok(Some(OfferedView { table: table.clone(), partitions, star, uneven }))
}

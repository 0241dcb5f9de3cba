//! Finds the materialized views that the optimizer may try on a plan.

use std::collections::BTreeSet;

use super::rebind::star_of;
use crate::base::error::{ErrorKind, Result};
use crate::base::settings::keys::VIEW_REWRITING;
use crate::catalog::{Freshness, Snapshot};
use crate::optimizer::{View, unused};
use crate::plan::{Operator, Plan};
use crate::statement::StatementContext;

/// The views of the plan's tables that can be used, and for EXPLAIN, why each of the others cannot.
pub fn offer(
    context: &StatementContext,
    snapshot: &Snapshot,
    plan: &Plan,
) -> Result<(Vec<View>, Vec<String>)> {
    let tables = plan.nodes().filter_map(|node| match &node.operator {
        Operator::Scan(scan) => Some(scan.table.id),
        _ => None,
    });
    let (scanned, mut views, mut notes) = (tables.collect::<BTreeSet<_>>(), Vec::new(), Vec::new());
    if scanned.is_empty() {
        return Ok((views, notes));
    }
    for (table, bases) in snapshot.materialized_views()? {
        let is_relevant = match table.star() {
            Some(star) => scanned.contains(&star.members[0].table),
            None => bases.iter().any(|base| scanned.contains(base)),
        };
        let open = || {
            let Some(star) = star_of(context, snapshot, &table)? else { return Ok(None) };
            let (partitions, uneven) = (snapshot.partitions(&table)?, snapshot.uneven(&table)?);
            Result::<_>::Ok(Some(View { table: table.clone(), partitions, star, uneven }))
        };
        let reason = match table.materialized() {
            _ if !is_relevant => continue,
            _ if !context.settings().value(VIEW_REWRITING) => format!("{VIEW_REWRITING} is false"),
            Some(view) if !view.rewrite_enabled => "rewriting is disabled for it".into(),
            Some(view) if view.star.is_none() => {
                "it is not a star join, so it is read only by name".into()
            }
            _ if snapshot.freshness(&table)? != Freshness::Fresh => "it is stale".into(),
            _ => match open() {
                Ok(Some(view)) => {
                    views.push(view);
                    continue;
                }
                Ok(None) => {
                    "this connection's settings or functions change the meaning of its query".into()
                }
                Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
                // The query can do without it.
                Err(error) => error.message().into(),
            },
        };
        notes.push(unused(&table, &reason));
    }
    Ok((views, notes))
}

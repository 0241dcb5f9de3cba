//! Finds the materialized views that changes have left behind, and that can still catch up.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::change::Change;
use super::delta::TouchedPartitions;
use super::materialized::{Freshness, reads_alike};
use super::snapshot::Snapshot;
use super::table::{Table, TableId};
use crate::base::error::Result;

/// A star view that holds what its query gave in an earlier snapshot.
pub struct Lag {
    pub view: Arc<Table>,
    pub before: Snapshot,
    /// Where its tables have changed since.
    pub touched: Arc<TouchedPartitions>,
}

impl Lag {
    /// The views that were fresh until `changes` turned `before` into `after`. One that the changes
    /// build is not among them.
    pub fn after_changes(
        before: &Snapshot,
        after: &Snapshot,
        changes: &[Change],
    ) -> Result<Vec<Self>> {
        let built: BTreeSet<_> = changes.iter().filter_map(Change::built_view).collect();
        let touched = Arc::new(TouchedPartitions::by(changes));
        let declares_columns = |base: &TableId| {
            let is_one = |change: &Change| matches!(change, Change::DeclareColumns { .. });
            changes.iter().any(|change| is_one(change) && change.changed_table() == Some(*base))
        };
        let mut lags = Vec::new();
        for (view, bases) in after.materialized_views()? {
            if !built.contains(&view.id)
                && bases.iter().any(|base| touched.has(*base))
                && !bases.iter().any(declares_columns)
                && can_catch_up(&view, before, after)?
            {
                lags.push(Self { view, before: before.clone(), touched: touched.clone() });
            }
        }
        Ok(lags)
    }

    /// The views that a transaction has built in its snapshot `own`, while others changed their
    /// tables. `after` has the changes of all of them.
    pub fn of_builds(own: &Snapshot, after: &Snapshot, changes: &[Change]) -> Result<Vec<Self>> {
        let built: BTreeSet<_> = changes.iter().filter_map(Change::built_view).collect();
        let mut lags = Vec::new();
        for (view, _) in after.materialized_views()? {
            if !built.contains(&view.id) || !can_catch_up(&view, own, after)? {
                continue;
            }
            // What the others changed is not recorded, so every partition is compared.
            let mut touched = TouchedPartitions::default();
            for base in after.bases(&view)? {
                touched.add_all(&base, own)?;
                touched.add_all(&base, after)?;
            }
            lags.push(Self { view, before: own.clone(), touched: Arc::new(touched) });
        }
        Ok(lags)
    }
}

/// Whether the view has gone stale between the snapshots, and only through changes of rows.
fn can_catch_up(view: &Table, before: &Snapshot, after: &Snapshot) -> Result<bool> {
    if view.star().is_none()
        || before.freshness(view)? != Freshness::Fresh
        || after.freshness(view)? != Freshness::Stale
    {
        return Ok(false);
    }
    let (old, new) = (before.bases(view)?, after.bases(view)?);
    Ok(old.len() == new.len() && old.iter().zip(&new).all(|(old, new)| reads_alike(old, new)))
}

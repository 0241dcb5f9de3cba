//! The statements `VACUUM` and `VACUUM INTO`.
//!
//! A stale materialized view may be the last place in the file that holds a deleted value. Both statements therefore
//! rebuild such views, which takes SQL, and leave the rest of their work to the transaction layer.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::transaction::Transactor;
use super::{Scope, materialized};
use crate::catalog::Table;
use crate::error::Result;

pub fn vacuum(transactor: &mut Transactor, scope: &Scope) -> Result<()> {
    // This comes first, since it makes the room that rebuilding may need.
    transactor.vacuum(&scope.request)?;
    let views = transactor.views_with_deleted_values()?;
    rebuild_and_erase(transactor, scope, &views)
}

pub fn vacuum_into(transactor: &Transactor, scope: &Scope, path: &Path) -> Result<()> {
    scope.require_file_access()?;
    let write_copy = || -> Result<()> {
        let (mut copy, views) = transactor.copy_to(&scope.request, path)?;
        rebuild_and_erase(&mut copy.transactor, scope, &views)?;
        copy.publish()
    };
    write_copy().map_err(|error| error.context(format!("cannot VACUUM INTO {}", path.display())))
}

/// Rebuilds the views, and erases the rows that they had.
fn rebuild_and_erase(transactor: &mut Transactor, scope: &Scope, views: &[Arc<Table>]) -> Result<()> {
    if views.is_empty() {
        return Ok(());
    }
    for view in views {
        let name = &view.name;
        let rebuilt = scope.run(transactor, |attempt| match attempt.snapshot().stored_only().table(name)? {
            Some(current) if current.id == view.id => materialized::rebuild(scope, attempt, &current),
            // Another connection has dropped it meanwhile.
            _ => Ok(()),
        });
        rebuilt.map_err(|error| {
            let context = format!("the stale materialized view {name} may hold deleted values, and cannot be rebuilt");
            error.context(context).with_hint(format!("rebuild it, or DROP MATERIALIZED VIEW {name}, and try again"))
        })?;
        scope.warn(format!("the stale materialized view {name} was rebuilt, since it could hold deleted values"));
    }
    scope.request.report.rows_changed.store(0, Relaxed);
    transactor.vacuum(&scope.request)
}

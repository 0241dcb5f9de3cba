//! The statements `VACUUM` and `VACUUM INTO`.
//!
//! A stale materialized view, or an indexed one's copy of a dimension, may be the last place in the
//! file that holds a deleted value. Both statements therefore rebuild such views, which takes SQL, and leave the rest of their work to
//! the transaction layer.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::error::Result;
use crate::catalog::Table;
use crate::statement::StatementContext;
use crate::transaction::Transactor;
use crate::views;

pub fn vacuum(transactor: &mut Transactor, context: &StatementContext) -> Result<()> {
    // This comes first, since it makes the room that rebuilding may need.
    transactor.vacuum(&context.request)?;
    let views = transactor.views_with_deleted_values()?;
    rebuild_and_erase(transactor, context, &views)
}

pub fn vacuum_into(transactor: &Transactor, context: &StatementContext, path: &str) -> Result<()> {
    let path = context.paths()?.resolve_own(path)?;
    let path = Path::new(&path);
    let write_copy = || -> Result<()> {
        let (mut copy, views) = transactor.copy_to(&context.request, path)?;
        rebuild_and_erase(&mut copy.transactor, context, &views)?;
        copy.publish()
    };
    write_copy().map_err(|error| error.context(format!("cannot VACUUM INTO {}", path.display())))
}

/// Rebuilds the views, and erases the rows that they had.
fn rebuild_and_erase(
    transactor: &mut Transactor,
    context: &StatementContext,
    views: &[Arc<Table>],
) -> Result<()> {
    if views.is_empty() {
        return Ok(());
    }
    for view in views {
        let name = &view.name;
        let rebuilt = views::run_statement(context, transactor, |attempt| {
            match attempt.snapshot().stored_only().table(name)? {
                Some(current) if current.id == view.id => {
                    views::rebuild(context, attempt, &current)
                }
                // Another connection has dropped it meanwhile.
                _ => Ok(()),
            }
        });
        rebuilt.map_err(|error| {
            let during = format!(
                "the materialized view {name} may hold deleted values, and cannot be rebuilt"
            );
            error
                .context(during)
                .with_hint(format!("rebuild it, or DROP MATERIALIZED VIEW {name}, and try again"))
        })?;
        context.warn(format!(
            "the materialized view {name} was rebuilt, since it could hold deleted values"
        ));
    }
    context.request.report.rows_changed.store(0, Relaxed);
    transactor.vacuum(&context.request)
}

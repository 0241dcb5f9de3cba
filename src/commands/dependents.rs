//! Keeps a change to a table's columns from changing what a view means.
//!
//! A view is stored as text. A new column could capture a name that meant an outer query's column
//! or a select item, and a dropped one could leave its name to those.

use std::sync::Arc;

use crate::base::error::{Result, error};
use crate::catalog::{Change, Snapshot, Table, TableKind};
use crate::statement::StatementContext;

/// Refuses to give a table the definition `new` if some view would still be readable, but with
/// another meaning.
pub fn require_same_meaning(
    context: &StatementContext,
    before: &Snapshot,
    new: &Arc<Table>,
) -> Result<()> {
    // Only a view whose text mentions the table is worth binding. Some characters of a name may be
    // escaped there, so the search is for the part before the first of them.
    let name = new.name.name.split(['`', '$', '"']).next().unwrap_or_default();
    let may_read_it = |view: &Arc<Table>| match &view.kind {
        TableKind::View { sql, .. } => sql.to_lowercase().contains(name),
        _ => false,
    };
    let mut views = Vec::new();
    for database in before.databases()? {
        views.extend(before.tables(&database.name)?.into_iter().filter(may_read_it));
    }
    if views.is_empty() {
        return Ok(());
    }
    let after = before.with(&[Change::AlterTable(new.clone())], None)?;
    for view in views {
        let resolutions =
            |snapshot| context.bind_quietly(snapshot, |binder| Ok(binder.resolutions_in(&view)));
        if let (Some(old), Some(new)) = (resolutions(before)?, resolutions(&after)?)
            && old != new
        {
            let error =
                error!(Invalid, "this would change what a name in the view {} means", view.name);
            return Err(error.with_hint(
                "first make the view again with its columns written as table.column, or drop it",
            ));
        }
    }
    Ok(())
}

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
    // A name with a backtick in it is spelt otherwise.
    let name = new.name.name.split(['`', '$', '"']).next().unwrap_or_default();
    let may_read_it = |view: &Arc<Table>| matches!(&view.kind, TableKind::View { sql, .. } if sql.to_lowercase().contains(name));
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
        if resolutions(before)?
            .zip(resolutions(&after)?)
            .is_some_and(|(before, after)| before != after)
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

//! Views that last as long as their connection, and that no other sees.

use std::sync::Arc;

use crate::base::error::{Result, error};
use crate::binder::{Declarations, TEMPORARY};
use crate::catalog::Snapshot;
use crate::sql::{CreateView, ObjectName};
use crate::statement::StatementContext;

/// Adds the view to `declarations`, which are those of `context`.
pub fn create_temporary_view(
    declarations: &mut Arc<Declarations>,
    mut context: StatementContext,
    snapshot: &Snapshot,
    create: &CreateView,
) -> Result<()> {
    // The view that is replaced is hidden from the new one.
    let name = create.name.qualified(TEMPORARY);
    if Arc::make_mut(&mut context.declarations).views.remove(&name).is_some() && !create.or_replace
    {
        let error = error!(AlreadyExists, "the temporary view {} exists already", create.name);
        return if create.if_not_exists { Ok(()) } else { Err(error.at(create.name.position)) };
    }
    let view = context.bind(snapshot, |binder| binder.create_temporary_view(create))?;
    let declarations = Arc::make_mut(declarations);
    declarations.own_views.extend(view.query().map(|(text, _)| text.to_owned()));
    declarations.views.insert(name, view);
    Ok(())
}

pub fn drop_temporary_view(declarations: &mut Arc<Declarations>, name: &ObjectName) {
    Arc::make_mut(declarations).views.remove(&name.qualified(TEMPORARY));
}

/// CACHE, UNCACHE and REFRESH. skep caches by itself and lists files anew for each statement, so
/// they only check that their table exists.
pub fn check_cached(
    context: &StatementContext,
    snapshot: &Snapshot,
    name: Option<&ObjectName>,
) -> Result<()> {
    let is_declared = |name| {
        context.declarations.view(name).is_some() || context.declarations.frame(name).is_some()
    };
    match name {
        Some(name) if !is_declared(name) => context.table(snapshot, name).map(drop),
        _ => Ok(()),
    }
}

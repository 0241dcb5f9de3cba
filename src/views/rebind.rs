//! Finds the joins of a stored star view again, from its query.

use crate::base::error::Result;
use crate::catalog::{Snapshot, Table};
use crate::optimizer::StarJoin;
use crate::statement::StatementContext;

/// Binds the query of a fresh star view again. `None` if this session would give it another meaning
/// than it had.
pub fn star_of(
    context: &StatementContext,
    snapshot: &Snapshot,
    view: &Table,
) -> Result<Option<StarJoin>> {
    let Some(stored) = view.star() else { return Ok(None) };
    let bound = context.bind_quietly(&snapshot.stored_only(), |binder| binder.rebuild(view))?;
    let places: Vec<_> = stored.members.iter().map(|member| member.place).collect();
    let Some(star) = StarJoin::in_order(&bound.fill, &places) else { return Ok(None) };
    let has_same_columns = bound.view.all_columns().eq(stored.declared_columns(view));
    let tables = star.members.iter().map(|member| member.scan.table.id);
    let has_same_tables = tables.eq(stored.members.iter().map(|member| member.table));
    Ok((bound.is_repeatable && has_same_columns && has_same_tables).then_some(star))
}

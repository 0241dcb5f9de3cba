//! Finds the joins and the groups of a stored star view again, from its query.

use std::sync::Arc;

use crate::base::error::Result;
use crate::catalog::{Snapshot, Table};
use crate::optimizer::StarJoin;
use crate::statement::StatementContext;

/// The query of a fresh star view. `None` if this session would give it another meaning than it had.
pub fn star_of(
    context: &StatementContext,
    snapshot: &Snapshot,
    view: &Table,
) -> Result<Option<Arc<StarJoin>>> {
    let bind = || Ok(bind_again(context, snapshot, view)?.map(Arc::new));
    match context.binding_inputs(snapshot) {
        Some(inputs) => context.bound_views.get_or_bind(inputs, view.id, bind),
        None => bind(),
    }
}

fn bind_again(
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
    let hidden = view.columns.iter().skip(stored.columns.len());
    let has_same_states = star.grouping.is_none()
        || hidden
            .map(|column| (column.name.clone(), &column.data_type))
            .eq(star.hidden_states().map(|(field, name)| (name, &field.data_type)));
    Ok((bound.is_repeatable && has_same_columns && has_same_tables && has_same_states)
        .then_some(star))
}

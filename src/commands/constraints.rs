//! What ALTER TABLE does to constraints: those of the table itself, and the foreign keys that refer to
//! it. Whether the rows meet them is checked at the end of the statement, as for any other.

use std::sync::Arc;

use crate::base::error::{Result, error};
use crate::binder::can_refer;
use crate::catalog::{Change, Constraint, ConstraintKind, Snapshot, Table};
use crate::sql::Name;
use crate::statement::StatementContext;
use crate::transaction::Attempt;

/// `DROP CONSTRAINT`. The columns of a primary key stay NOT NULL.
pub fn drop_constraint(
    context: &StatementContext,
    table: &mut Table,
    name: &Name,
    if_exists: bool,
) -> Result<()> {
    let names = || table.constraints.iter().map(|constraint| &constraint.name);
    if let Some(place) = names().position(|own| *own == name.text) {
        table.constraints.remove(place);
        return Ok(());
    }
    let error = error!(NotFound, "{} has no constraint {}", table.name, name.text);
    let error = error.at(name.position).suggesting(&name.text, names());
    if if_exists { Ok(()) } else { context.forgive_missing(error) }
}

/// Makes `new`'s constraints, and the foreign keys of other tables, follow a change of the names or
/// the columns that `old` had.
pub fn follow_definition(attempt: &Attempt, old: &Table, new: &mut Table) -> Result<()> {
    drop_orphans(old, new)?;
    if old.name == new.name && old.all_columns().eq(new.all_columns()) {
        return Ok(());
    }
    for child in attempt.snapshot().children_of(old)? {
        if child.id == old.id {
            new.constraints = redirected(new, old, new)?;
            continue;
        }
        let constraints = redirected(&child, old, new)?;
        if constraints != child.constraints {
            attempt.lock_definition(&child)?;
            let child = Table { constraints, ..Table::clone(&child) };
            attempt.record(Change::AlterTable(Arc::new(child)));
        }
    }
    require_comparable_to_parents(attempt.snapshot(), new)
}

/// Drops the constraints that have lost a column, unless they are enforced.
fn drop_orphans(old: &Table, new: &mut Table) -> Result<()> {
    for constraint in std::mem::take(&mut new.constraints) {
        // A check is kept as text, in which its columns have their old names.
        let is_check = matches!(constraint.kind, ConstraintKind::Check { .. });
        let is_lost = |id: &u32| match (old.column_by_id(*id), new.column_by_id(*id)) {
            (Some(was), Some(now)) if is_check => was.name != now.name,
            (_, Some(now)) => constraint.is_enforced && !is_check && now.data_type.is_nested(),
            (_, None) => true,
        };
        match constraint.columns.iter().copied().find(is_lost) {
            None => new.constraints.push(constraint),
            Some(id) if constraint.is_enforced => {
                let (name, column) = (&constraint.name, old.column_names(&[id]).concat());
                let error =
                    error!(Invalid, "the constraint {name} needs the column {column} as it is");
                return Err(error.with_hint(format!("first DROP CONSTRAINT {name}")));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// The child's constraints, with those that refer to the table `old` referring to `new`.
fn redirected(child: &Table, old: &Table, new: &Table) -> Result<Vec<Constraint>> {
    let mut constraints = child.constraints.clone();
    for constraint in &mut constraints {
        let ConstraintKind::ForeignKey(reference) = &mut constraint.kind else { continue };
        if reference.parent != old.name {
            continue;
        }
        reference.parent.clone_from(&new.name);
        for name in &mut reference.columns {
            let was = old.all_columns().find(|column| column.name == *name);
            if let Some(now) = was.and_then(|was| new.column_by_id(was.id)) {
                name.clone_from(&now.name);
            }
        }
        require_comparable(child, constraint, new)?;
    }
    Ok(constraints)
}

fn require_comparable_to_parents(snapshot: &Snapshot, child: &Table) -> Result<()> {
    for constraint in child.enforced_constraints() {
        if let Some((parent, _)) = snapshot.parent_key(child, constraint)?
            && parent.id != child.id
        {
            require_comparable(child, constraint, &parent)?;
        }
    }
    Ok(())
}

fn require_comparable(child: &Table, key: &Constraint, parent: &Table) -> Result<()> {
    let Some(reference) = key.reference().filter(|_| key.is_enforced) else { return Ok(()) };
    for (id, name) in key.columns.iter().zip(&reference.columns) {
        let other = parent.all_columns().find(|column| column.name == *name);
        if let Some((own, other)) = child.column_by_id(*id).zip(other)
            && !can_refer(&own.data_type, &other.data_type)
        {
            let (from, to) = (&own.data_type, &other.data_type);
            let error =
                error!(Invalid, "{} of {} would refer from {from} to {to}", key.name, child.name);
            return Err(error.with_hint(format!("first DROP CONSTRAINT {}", key.name)));
        }
    }
    Ok(())
}

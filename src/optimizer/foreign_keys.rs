//! Drops a join with a table of which only the key is read, where a foreign key proves the match.
//!
//! ```text
//! Join orders.customer = customers.id     ==>     customer IS NOT NULL, customer AS id
//!   Scan orders                                     Scan orders
//!   Scan customers (id)
//! ```

use super::context::PassContext;
use crate::base::error::Result;
use crate::expr::{Expr, Field, Op};
use crate::plan::{Join, JoinKind, Operator, Plan, Scan, ScanColumn};
use crate::sql::Comparison;

/// This is safe because each row whose foreign key has no NULL meets exactly one row of the parent,
/// whose key has the same values.
pub fn drop_joins_with_parents(plan: Plan, _: &mut PassContext) -> Result<Plan> {
    Ok(plan.transform(&mut |mut plan| {
        let Operator::Join(Join { kind, condition }) = &plan.operator else { return plan };
        let parent_sides: &[usize] = match kind {
            JoinKind::Inner => &[1, 0],
            JoinKind::Semi => &[1],
            _ => &[],
        };
        for &side in parent_sides {
            let Some(key) =
                referring_columns(condition, &plan.inputs[side], &plan.inputs[1 - side])
            else {
                continue;
            };
            // The equalities now hold wherever the columns are not NULL.
            let restated = |term: &Expr| {
                let mut term = term.clone();
                let own = |field: &Field| key.iter().find(|(parents, _)| parents == field);
                term.substitute(&|field| own(field).map(|(_, value)| value.clone()));
                match (&term.op, &term.args[..]) {
                    (Op::Compare(Comparison::Equal), [a, b])
                        if let Some(own) = a.as_unchanged_column()
                            && b.as_unchanged_column() == Some(own) =>
                    {
                        own.expr().null_test().negated()
                    }
                    _ => term,
                }
            };
            let terms: Vec<Expr> = condition.iter().map(restated).collect();
            return plan.inputs.remove(1 - side).filter(terms).extend(key);
        }
        plan
    }))
}

/// If `parent` is a whole table of which only a key is read, and the condition equates that with a
/// foreign key of one table in `other`: each of its columns, with the child's.
fn referring_columns(
    condition: &[Expr],
    parent: &Plan,
    other: &Plan,
) -> Option<Vec<(Field, Expr)>> {
    let Operator::Scan(parent) = &parent.operator else { return None };
    if !parent.filters.is_empty()
        || !parent.partitions.meets_constraints()
        || parent.table.constraints.is_empty()
    {
        return None;
    }
    let is_equality = |term: &&Expr| term.op == Op::Compare(Comparison::Equal);
    let equalities = condition.iter().filter(is_equality);
    let equalities: Vec<_> = equalities
        .filter_map(|term| {
            term.args[0].as_unchanged_column().zip(term.args[1].as_unchanged_column())
        })
        .collect();
    let is_joined = |(key, own): &(&Field, &Field)| {
        // Equal floating-point numbers may differ in their signs.
        (key.data_type == own.data_type || own.data_type.widens_in_place_to(&key.data_type))
            && !key.data_type.is_floating()
            && equalities.iter().any(|pair| *pair == (key, own) || *pair == (own, key))
    };
    let mut children = other.nodes().filter_map(|node| match &node.operator {
        Operator::Scan(scan) if scan.partitions.meets_constraints() => Some(scan),
        _ => None,
    });
    let pairs = children
        .find_map(|child| foreign_keys(child, parent).find(|key| key.iter().all(is_joined)))?;
    Some(
        pairs
            .into_iter()
            .map(|(key, own)| (key.clone(), own.expr().cast(&key.data_type)))
            .collect(),
    )
}

/// For each foreign key of `child` that refers to all that `parent` reads: each of those columns,
/// with the child's.
fn foreign_keys<'s>(
    child: &'s Scan,
    parent: &'s Scan,
) -> impl Iterator<Item = Vec<(&'s Field, &'s Field)>> {
    let parents_field = |name: &String| {
        let column = parent.table.all_columns().find(|column| column.name == *name)?;
        parent.field_of(ScanColumn::of(&parent.table, column.id))
    };
    child.table.enforced_constraints().filter_map(move |key| {
        let reference = key.reference()?;
        let is_to_parent = reference.parent == parent.table.name
            && child.table.is_temporary() == parent.table.is_temporary()
            && reference.columns.len() == parent.columns.len();
        let referred: Vec<_> =
            reference.columns.iter().map(parents_field).collect::<Option<_>>()?;
        let own = child.fields_of(&key.columns)?;
        is_to_parent.then(|| referred.into_iter().zip(own).collect())
    })
}

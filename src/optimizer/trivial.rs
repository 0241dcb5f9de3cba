//! Removes operators that do nothing, and those whose output is known without running them.

use super::context::PassContext;
use super::keys::treats_equals_alike;
use crate::base::error::Result;
use crate::expr::{Expr, Field};
use crate::plan::{
    Aggregate, Join, JoinKind, Limit, Operator, Plan, Union, Values, has_at_most_one_row,
    has_one_row,
};
use crate::types::{Batch, Column};

/// Removes trivial operators. This is safe because each rule rests on what is certain from the plan
/// alone: a constant condition, an empty input, or one with at most one row.
pub fn remove_trivial_operators(plan: Plan, _: &mut PassContext) -> Result<Plan> {
    Ok(plan.transform(&mut reduced))
}

fn empty(fields: Vec<Field>) -> Plan {
    let columns = fields.iter().map(|field| Column::from_scalars(&field.data_type, [])).collect();
    Plan::new(Operator::Values(Values { rows: Batch::new(columns, 0), fields }), Vec::new())
}

fn is_empty(plan: &Plan) -> bool {
    matches!(&plan.operator, Operator::Values(values) if values.rows.rows == 0)
}

fn is_never_true(term: &Expr) -> bool {
    term.as_literal().is_some_and(|value| value.as_bool() != Some(true))
}

/// Simplifies an operator whose inputs are simplified already.
fn reduced(mut plan: Plan) -> Plan {
    match &plan.operator {
        Operator::Join(_) => join(plan),
        Operator::Union(_) => union(plan),
        // An overwrite with no rows still overwrites.
        Operator::With(_) | Operator::Write(_) | Operator::Delete(_) | Operator::Export(_) => plan,
        // It has a row even if its input has none.
        Operator::Aggregate(aggregate) if aggregate.keys.is_empty() => plan,
        _ if plan.inputs.is_empty() => plan,
        _ if is_empty(&plan.inputs[0]) => empty(plan.fields()),
        Operator::Limit(Limit { count: Some(0), .. }) => empty(plan.fields()),
        Operator::Filter(condition)
            if is_never_true(condition)
                || condition.clone().conjuncts().iter().any(is_never_true) =>
        {
            empty(plan.fields())
        }
        Operator::Filter(condition) if condition.as_literal().is_some() => plan.inputs.remove(0),
        Operator::Limit(Limit { offset: 0, count: None }) => plan.inputs.remove(0),
        Operator::Sort(_) if has_at_most_one_row(&plan.inputs[0]) => plan.inputs.remove(0),
        Operator::Aggregate(Aggregate { aggregates, .. })
            if aggregates.iter().all(|(_, call)| call.function.ignores_duplicates())
                && treats_equals_alike(&plan.operator) =>
        {
            plan.map_inputs(&mut with_repeats)
        }
        _ => plan,
    }
}

/// Drops a DISTINCT from the input of an operator to which repeats make no difference.
fn with_repeats(mut plan: Plan) -> Plan {
    match &plan.operator {
        Operator::Aggregate(Aggregate { keys, aggregates })
            if aggregates.is_empty() && !keys.is_empty() =>
        {
            plan.inputs.remove(0).project(keys.clone())
        }
        _ => plan,
    }
}

fn join(mut plan: Plan) -> Plan {
    let Operator::Join(Join { kind, condition }) = &plan.operator else { return plan };
    let never_matches = plan.inputs.iter().any(is_empty) || condition.iter().any(is_never_true);
    // A cross product with one row of no columns changes nothing.
    let is_unit = |input: &Plan| has_one_row(input) && input.fields().is_empty();
    let left_is_empty = is_empty(&plan.inputs[0]);
    let right_is_empty = is_empty(&plan.inputs[1]);
    match (kind, left_is_empty, right_is_empty) {
        (JoinKind::Inner | JoinKind::Semi, ..) if never_matches => empty(plan.fields()),
        (JoinKind::Anti, ..) if never_matches => plan.inputs.remove(0),
        (JoinKind::Mark(mark), ..) if never_matches => {
            reduced(plan.inputs.remove(0).extend([(mark.clone(), Expr::boolean(false))]))
        }
        (JoinKind::Left, true, _) | (JoinKind::Right, _, true) => empty(plan.fields()),
        (JoinKind::Left | JoinKind::Full, _, true) => padded(plan.inputs, 0),
        (JoinKind::Right | JoinKind::Full, true, _) => padded(plan.inputs, 1),
        _ if !condition.is_empty() => plan,
        (JoinKind::Inner, ..) if is_unit(&plan.inputs[0]) => plan.inputs.remove(1),
        (JoinKind::Inner | JoinKind::Left, ..) if is_unit(&plan.inputs[1]) => plan.inputs.remove(0),
        // One right row answers as well as all of them.
        (JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_), ..)
            if !has_at_most_one_row(&plan.inputs[1]) =>
        {
            plan.inputs[1] =
                plan.inputs[1].take().then(Operator::Limit(Limit { offset: 0, count: Some(1) }));
            plan
        }
        _ => plan,
    }
}

/// The input `kept`, with NULL for each column of the other.
fn padded(mut inputs: Vec<Plan>, kept: usize) -> Plan {
    let nulls = inputs[1 - kept]
        .fields()
        .into_iter()
        .map(|field| (field.clone(), Expr::null(field.data_type)));
    reduced(inputs.remove(kept).extend(nulls))
}

/// Drops empty branches, and takes in the branches of a union that is itself a branch.
fn union(plan: Plan) -> Plan {
    let Plan { operator: Operator::Union(Union { fields, branches }), inputs } = plan else {
        return plan;
    };
    let mut kept: Vec<(Plan, Vec<Field>)> = Vec::new();
    for (input, columns) in inputs.into_iter().zip(branches).filter(|(input, _)| !is_empty(input)) {
        match input.operator {
            Operator::Union(inner) if inner.fields == columns => {
                kept.extend(input.inputs.into_iter().zip(inner.branches))
            }
            _ => kept.push((input, columns)),
        }
    }
    match kept.len() {
        0 => empty(fields),
        1 if !fields.is_empty() => {
            let (input, columns) = kept.remove(0);
            input.project(fields.into_iter().zip(columns.iter().map(Field::expr)).collect())
        }
        _ => {
            let (inputs, branches) = kept.into_iter().unzip();
            Plan::new(Operator::Union(Union { fields, branches }), inputs)
        }
    }
}

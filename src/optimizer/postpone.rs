//! Moves a subquery that may fail above the joins that do not need its result, so that it sees only
//! the rows they keep.
//!
//! This is for a subquery in the select list of a view, or of another subquery in FROM.

use super::context::PassContext;
use super::estimate::Estimator;
use super::terms::{ids, reads_any};
use crate::base::error::Result;
use crate::expr::{Expr, Field};
use crate::plan::{JoinKind, Operator, Plan, Subquery};

/// Lifts fallible subqueries above joins. This is safe because a row's value is the same wherever
/// it is computed, unless it is random or an outer join would have padded it.
pub fn postpone_subqueries(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    if !plan.nodes().any(|node| matches!(node.operator, Operator::Subquery(_))) {
        return Ok(plan);
    }
    context.estimator.survey(&plan);
    Ok(plan.transform(&mut |plan| lift_above_join(plan, &context.estimator)))
}

fn lift_above_join(mut plan: Plan, estimator: &Estimator) -> Plan {
    let Operator::Join(join) = &mut plan.operator else { return plan };
    // An input that may be padded has to have all its columns before the join.
    let unpadded = match join.kind {
        JoinKind::Inner => 0..2,
        JoinKind::Right => 1..2,
        JoinKind::Full => 0..0,
        _ => 0..1,
    };
    let mut steps = Vec::new();
    for input in &mut plan.inputs[unpadded] {
        let Some((count, condition)) = liftable_steps(input, &join.condition, estimator) else {
            continue;
        };
        join.condition = condition;
        for _ in 0..count {
            let below = input.inputs.remove(0);
            steps.push(std::mem::replace(input, below));
        }
    }
    // Put them back above the join, lowest first. A projection must now pass the other input's
    // columns too.
    steps.into_iter().rfold(plan, |input, mut step| match step.operator {
        Operator::Project(project) => input.extend(project.into_computed()),
        _ => {
            step.inputs.insert(0, input);
            step
        }
    })
}

/// How many operators can leave the top of a join's input, down to a subquery that may fail, and
/// the join's condition in terms of what is left.
fn liftable_steps(
    mut input: &Plan,
    condition: &[Expr],
    estimator: &Estimator,
) -> Option<(usize, Vec<Expr>)> {
    let mut condition = condition.to_vec();
    let mut found = None;
    for count in 1.. {
        match &input.operator {
            Operator::Project(project) if !input.operator.expressions().any(Expr::is_random) => {
                // The condition may read a column under the new name that the projection gives it.
                let original = |field: &Field| {
                    let (_, definition) =
                        project.columns.iter().find(|(column, _)| column == field)?;
                    definition.as_column().map(Field::expr)
                };
                for term in &mut condition {
                    term.substitute(&original);
                }
            }
            Operator::Subquery(Subquery::Lateral(_)) => break,
            Operator::Subquery(_)
                if !input.operator.expressions().any(Expr::is_random)
                    && !input.inputs[1].is_random() => {}
            _ => break,
        }
        let computed = ids(input.operator.fields_introduced());
        if condition.iter().any(|term| reads_any(term, &computed)) {
            break;
        }
        if estimator.subquery_may_fail(input) {
            found = Some((count, condition.clone()));
        }
        input = &input.inputs[0];
    }
    found
}

//! What a plan's operators alone make certain about the number of its rows.

use super::logical::{Operator, Plan, Subquery};
use super::operators::Limit;

/// Whether each row of the operator's output comes from a row of its own in the first input.
pub fn only_drops_rows(operator: &Operator) -> bool {
    match operator {
        Operator::Join(join) => !join.kind.outputs_right(),
        Operator::Subquery(subquery) => !matches!(subquery, Subquery::Lateral(_)),
        Operator::Filter(_) | Operator::Limit(_) => true,
        operator => keeps_rows(operator),
    }
}

/// Whether the operator outputs exactly one row for each row of its input.
fn keeps_rows(operator: &Operator) -> bool {
    matches!(
        operator,
        Operator::Project(_) | Operator::Sort(_) | Operator::Window(_) | Operator::Hint(_)
    )
}

/// Whether the plan is certain to output exactly one row.
pub fn has_one_row(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Aggregate(aggregate) => aggregate.keys.is_empty(),
        Operator::Values(values) => values.rows.rows == 1,
        Operator::With(_) => has_one_row(&plan.inputs[1]),
        operator => keeps_rows(operator) && has_one_row(&plan.inputs[0]),
    }
}

/// Whether the plan is certain to output one row or none.
pub fn has_at_most_one_row(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Aggregate(aggregate) => aggregate.keys.is_empty(),
        Operator::Values(values) => values.rows.rows <= 1,
        Operator::Limit(Limit { count: Some(0 | 1), .. }) => true,
        Operator::With(_) => has_at_most_one_row(&plan.inputs[1]),
        operator => only_drops_rows(operator) && has_at_most_one_row(&plan.inputs[0]),
    }
}

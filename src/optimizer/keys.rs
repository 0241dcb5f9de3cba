//! What is certain about the number of a plan's rows, and about which columns tell them apart.

use super::terms::{equated, ids};
use crate::expr::{ColumnSet, Expr};
use crate::plan::{Join, JoinKind, Limit, Operator, Plan, Subquery};

/// Whether each row of the operator's output comes from a row of its own in the first input.
fn only_drops_rows(operator: &Operator) -> bool {
    match operator {
        Operator::Join(join) => !join.kind.outputs_right(),
        Operator::Subquery(subquery) => !matches!(subquery, Subquery::Lateral(_)),
        Operator::Filter(_) | Operator::Limit(_) => true,
        operator => keeps_rows(operator),
    }
}

fn keeps_rows(operator: &Operator) -> bool {
    matches!(operator, Operator::Project(_) | Operator::Sort(_) | Operator::Window(_) | Operator::Hint(_))
}

pub fn has_one_row(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Aggregate(aggregate) => aggregate.keys.is_empty(),
        Operator::Values(values) => values.rows.rows == 1,
        Operator::With(_) => has_one_row(&plan.inputs[1]),
        operator => keeps_rows(operator) && has_one_row(&plan.inputs[0]),
    }
}

pub fn has_at_most_one_row(plan: &Plan) -> bool {
    is_unique(plan, &ColumnSet::new())
}

/// Whether no two rows agree on all of `columns`, with NULL equal to NULL.
pub fn is_unique(plan: &Plan, columns: &ColumnSet) -> bool {
    match &plan.operator {
        Operator::Values(values) => values.rows.rows <= 1,
        Operator::Limit(Limit { count: Some(0 | 1), .. }) => true,
        Operator::Aggregate(aggregate) => ids(aggregate.keys.iter().map(|(field, _)| field)).is_subset(columns),
        Operator::With(_) => is_unique(&plan.inputs[1], columns),
        Operator::Join(Join { kind: kind @ (JoinKind::Inner | JoinKind::Left), condition }) => {
            let [left, right] = [&plan.inputs[0], &plan.inputs[1]];
            (matches_at_most_once(condition, right) && is_unique(left, columns))
                || (*kind == JoinKind::Inner && is_unique(right, columns) && matches_at_most_once(condition, left))
        }
        operator => only_drops_rows(operator) && is_unique(&plan.inputs[0], columns),
    }
}

/// Whether a row of a join's other input matches at most one row of `side`.
/// It looks no further than the side's first join, which keeps the search linear.
pub fn matches_at_most_once(condition: &[Expr], side: &Plan) -> bool {
    let mut source = side;
    while only_drops_rows(&source.operator) && !matches!(source.operator, Operator::Limit(_)) {
        source = &source.inputs[0];
    }
    if matches!(source.operator, Operator::Join(_) | Operator::Subquery(_)) {
        return false;
    }
    let columns = side.columns();
    is_unique(source, &ids(condition.iter().filter_map(|term| equated(term, &columns)?.1.as_column())))
}

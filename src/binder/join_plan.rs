//! Builds the plan of one join, whose ON may hold subqueries and whose right side may be LATERAL.
//!
//! A subquery is an operator, so it cannot run inside a join's condition. Where it goes instead
//! depends on the join, and on which sides it reads:
//!
//! ```text
//! inner join                  above the join, with the condition as a filter on the pairs
//! other joins, reads one side below the join, on that side
//! other joins, reads both     in the right side, which the condition then makes lateral:
//!
//!     a LEFT JOIN b ON f(a, b, (subquery))
//!  => a LEFT JOIN LATERAL (SELECT * FROM b WHERE f(a, b, (subquery))) ON true
//! ```

use super::pending::PendingOperators;
use crate::base::error::{Result, bail};
use crate::expr::{ColumnSet, Expr, Field};
use crate::plan::{Join, JoinKind, Operator, Plan, SharedScan, Subquery};
use crate::types::DataType;

/// Whether the right side of a join reads columns of the left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RightSide {
    Independent,
    Lateral,
}

/// Joins `left` and `right` on `condition`, which needs the operators in `pending`.
pub(super) fn join_plans(
    left: Plan,
    kind: JoinKind,
    right: Plan,
    condition: Expr,
    mut pending: PendingOperators,
    right_side: RightSide,
) -> Result<Plan> {
    let is_lateral = right_side == RightSide::Lateral;
    if kind == JoinKind::Inner && (is_lateral || !pending.is_empty()) {
        return pending.filter(all_pairs(left, right, right_side), condition);
    }
    let JoinSides { mut left, mut right, mut needs_pairs } =
        attach_to_sides(left, &kind, right, &condition, pending)?;
    if needs_pairs.is_empty() {
        return match right_side {
            RightSide::Independent => Ok(left.join(kind, right, condition.conjuncts())),
            RightSide::Lateral => lateral_join(left, kind, right, condition),
        };
    }

    // One side is about to become a subquery, which runs for each row of the other. Its random
    // values must be the same each time, so it is computed once and shared.
    let inner = if kind == JoinKind::Right { &mut left } else { &mut right };
    if !is_lateral && kind != JoinKind::Full && inner.is_random() {
        let id = Field::new("drawn", DataType::Null).id;
        let (definition, _) = inner.fresh_copy();
        let columns = inner.fields().into_iter().zip(definition.fields()).collect();
        *inner = Plan::new(Operator::SharedScan(SharedScan { id, columns }), Vec::new());
        let joined = join_plans(left, kind, right, condition, needs_pairs, right_side)?;
        return Ok(Plan::new(Operator::With(id), vec![definition, joined]));
    }
    // There is no lateral right join, so the sides change places.
    if kind == JoinKind::Right && !is_lateral {
        let matches = needs_pairs.filter(left, condition)?;
        return Ok(lateral(right, JoinKind::Left, matches, Expr::boolean(true)));
    }
    let matches = needs_pairs.filter(right, condition)?;
    lateral_join(left, kind, matches, Expr::boolean(true))
}

/// An inner join with no condition.
fn all_pairs(left: Plan, right: Plan, right_side: RightSide) -> Plan {
    if right_side == RightSide::Independent {
        return left.join(JoinKind::Inner, right, Vec::new());
    }
    // A table function with no input of its own can run directly on the left rows.
    let is_bare_function = matches!(right.operator, Operator::Generate(_))
        && right.inputs[0].inputs.is_empty()
        && right.inputs[0].fields().is_empty();
    if is_bare_function {
        left.then(right.operator)
    } else {
        lateral(left, JoinKind::Inner, right, Expr::boolean(true))
    }
}

/// The inputs of a join, and the operators of its condition that could go into neither.
struct JoinSides {
    left: Plan,
    right: Plan,
    needs_pairs: PendingOperators,
}

/// Attaches each operator that reads only one side to that side.
fn attach_to_sides(
    mut left: Plan,
    kind: &JoinKind,
    mut right: Plan,
    condition: &Expr,
    pending: PendingOperators,
) -> Result<JoinSides> {
    // A term that compares the sides may be keeping rows from a subquery that would fail on them.
    // Such a subquery waits for the pairs, except in a full join, which cannot be made lateral.
    let sides = [left.columns(), right.columns()];
    let reads_both = |term: &Expr| sides.iter().all(|side| !side.is_disjoint(&term.columns()));
    let is_guarded =
        *kind != JoinKind::Full && condition.clone().conjuncts().iter().any(reads_both);

    let mut needs_pairs = PendingOperators::default();
    for operator in pending.operators {
        let reads = operator.reads();
        let reads_from = |columns: ColumnSet| reads.iter().any(|field| columns.contains(&field.id));
        let reads_left = reads_from(left.columns());
        let reads_right = reads_from(right.columns());
        let must_wait = (reads_left && reads_right)
            || reads_from(needs_pairs.results())
            || (is_guarded && operator.subquery_can_fail());
        if must_wait {
            needs_pairs.operators.push(operator);
        } else if reads_right {
            right = PendingOperators { operators: vec![operator] }.attach(right)?;
        } else {
            left = PendingOperators { operators: vec![operator] }.attach(left)?;
        }
    }
    Ok(JoinSides { left, right, needs_pairs })
}

/// A join, other than an inner one, whose right side reads the left.
fn lateral_join(left: Plan, kind: JoinKind, right: Plan, condition: Expr) -> Result<Plan> {
    match kind {
        JoinKind::Left => Ok(lateral(left, kind, right, condition)),
        // These are EXISTS and NOT EXISTS.
        JoinKind::Semi | JoinKind::Anti => {
            let result = Field::new("exists", DataType::Boolean);
            let test = if kind == JoinKind::Semi { result.expr() } else { result.expr().negated() };
            let exists =
                Operator::Subquery(Subquery::Exists { result, guard: Expr::boolean(true) });
            Ok(Plan::new(exists, vec![left, right.filter([condition])]).filter([test]))
        }
        _ => bail!(
            Unsupported,
            "this join cannot be LATERAL, or have a subquery in ON that reads both of its sides"
        ),
    }
}

fn lateral(left: Plan, kind: JoinKind, right: Plan, condition: Expr) -> Plan {
    let join = Join { kind, condition: condition.conjuncts() };
    Plan::new(Operator::Subquery(Subquery::Lateral(join)), vec![left, right])
}

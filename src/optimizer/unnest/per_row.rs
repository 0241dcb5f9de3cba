//! Makes a correlated subquery be computed for each outer row, where equal outer values must not
//! share one result.
//!
//! That is so if it is random, or if it could tell 0.0 from -0.0 within an array, a map or a
//! struct. The outer rows get a unique number, and each operator that matters is made to read it,
//! so that the number is part of the domain.

use super::outer::OuterRows;
use crate::expr::{Expr, Field};
use crate::optimizer::keys::shows_sign_of_zero;
use crate::optimizer::terms::{ids, reads_any};
use crate::plan::{Operator, Plan};
use crate::types::DataType;

/// What one result of a subquery is computed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EvaluatedPer {
    /// Each distinct set of outer values.
    DistinctValues,
    /// Each outer row.
    Row,
}

/// Ties the correlated plan `right` to the outer rows if it has to be.
pub(super) fn tie_to_rows(outer: &mut OuterRows, right: &mut Plan) -> EvaluatedPer {
    // The outer columns in which the subquery could see the sign of a nested zero.
    let mut signed = right.outer_fields();
    signed.retain(|field| {
        field.data_type.is_nested() && holds_floats(&field.data_type) && shows_sign(right, field)
    });
    let signed = ids(&signed);

    let number = Field::new("outer_row", DataType::BigInt);
    let reads_number = number.expr().null_test().negated();
    if !tie(right, &reads_number, &|expr| expr.is_random() || reads_any(expr, &signed)) {
        return EvaluatedPer::DistinctValues;
    }
    outer.rewrite(|left| left.extend([(number, Expr::unique_number())]));
    EvaluatedPer::Row
}

fn holds_floats(data_type: &DataType) -> bool {
    match data_type {
        DataType::Array(element) => holds_floats(element),
        DataType::Map(key, value) => holds_floats(key) || holds_floats(value),
        DataType::Struct(fields) => fields.iter().any(|field| holds_floats(&field.data_type)),
        plain => plain.is_floating(),
    }
}

/// Whether the plan does more with the column than compare it.
pub(super) fn shows_sign(plan: &Plan, field: &Field) -> bool {
    let is_shown = |expr: &Expr| shows_sign_of_zero(expr, &|read| read == field);
    plan.nodes().any(|node| node.operator.expressions().any(is_shown))
}

/// Adds `term`, which is always true, to or below each operator with an expression that `matters`.
/// Says if there was one.
fn tie(plan: &mut Plan, term: &Expr, matters: &dyn Fn(&Expr) -> bool) -> bool {
    let mut is_needed = plan.operator.expressions().any(matters);
    // A nested subquery or a CTE that reads no outer column is computed once, whatever is in it.
    let is_correlated = |input: &Plan| !input.outer_fields().is_empty();
    let followed = match (&plan.operator, &plan.inputs[..]) {
        (Operator::Subquery(_), [_, nested]) => {
            is_needed |= is_correlated(nested)
                && nested.nodes().any(|node| node.operator.expressions().any(matters));
            0..1
        }
        (Operator::With(_), [definition, _]) if !is_correlated(definition) => 1..2,
        _ => 0..plan.inputs.len(),
    };
    let mut is_tied = is_needed;
    for input in &mut plan.inputs[followed] {
        is_tied |= tie(input, term, matters);
    }
    match &mut plan.operator {
        _ if !is_needed => {}
        Operator::Filter(condition) => *condition = Expr::all([term.clone(), condition.clone()]),
        Operator::Join(join) => join.condition.insert(0, term.clone()),
        _ => {
            if let Some(input) = plan.inputs.first_mut() {
                *input = input.take().filter([term.clone()]);
            }
        }
    }
    is_tied
}

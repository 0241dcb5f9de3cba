//! Turns a join on `array_contains(a.tags, b.tag)` into a hash join on the array's elements.
//!
//! ```text
//! Join array_contains(tags, tag)             Join element = tag
//!   Scan a                           ==>       explode(array_distinct(tags)) AS element: Scan a
//!   Scan b                                     Scan b
//! ```
//!
//! If the join also outputs the array's rows on their own, as an outer join does, those are numbered,
//! and joined by their number with the pairs.

use super::context::PassContext;
use super::estimate::Estimator;
use super::estimate::join::keys_leave_many_pairs;
use super::shared::SharedSubplan;
use super::terms::{is_constant, passed_through};
use crate::base::dialect::Dialect;
use crate::base::error::Result;
use crate::expr::{CallContext, Expr, Field, Generator, Op, call_builtin};
use crate::plan::{Generate, Join, JoinKind, Operator, Plan};
use crate::sql::Comparison;
use crate::types::DataType;

/// Exploding pays once the pairs to be tested outnumber the rows this many times.
const MIN_PAIRS_PER_ROW: f64 = 16.0;

/// A term of a join's condition that looks for a value of one input in an array of the other.
struct Membership {
    /// Its place among the terms.
    place: usize,
    /// The input that has the array.
    side: usize,
    array: Expr,
    sought: Expr,
}

/// This is safe because a value equals at most one of an array's distinct elements.
pub fn join_on_elements(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    context.estimator.survey(&plan);
    plan.try_transform(&mut |plan| {
        let Operator::Join(join) = &plan.operator else { return Ok(plan) };
        match find(join, &plan.inputs, &mut context.estimator) {
            Some(membership) => rewrite(join.clone(), membership, plan),
            None => Ok(plan),
        }
    })
}

fn find(join: &Join, inputs: &[Plan], estimator: &mut Estimator) -> Option<Membership> {
    let as_membership = |(place, term): (usize, &Expr)| {
        let (Op::Call(function), [array, sought]) = (&term.op, &term.args[..]) else { return None };
        let DataType::Array(element) = &array.data_type else { return None };
        let compares_alike = match &sought.data_type {
            integer if integer.is_integer() => element.is_integer(),
            other => *other == **element && !other.is_nested(),
        };
        if function.builtin_name() != Some("array_contains") || !compares_alike {
            return None;
        }
        let is_of = |expr: &Expr, side: usize| {
            !is_constant(expr) && expr.reads_only(&inputs[side].columns())
        };
        let side = (0..2).find(|&side| is_of(array, side) && is_of(sought, 1 - side))?;
        Some(Membership { place, side, array: array.clone(), sought: sought.clone() })
    };
    let membership = join.condition.iter().enumerate().find_map(as_membership)?;
    if join.condition.iter().any(|term| term.is_volatile() || estimator.may_fail(term)) {
        return None;
    }
    let [left, right] = [0, 1].map(|side| estimator.estimate_plan(&inputs[side]));
    let pays = keys_leave_many_pairs(&join.condition, &left, &right, MIN_PAIRS_PER_ROW);
    (pays && join.kind != JoinKind::Full).then_some(membership)
}

fn rewrite(join: Join, membership: Membership, plan: Plan) -> Result<Plan> {
    let output = plan.fields().iter().map(passed_through).collect();
    let Join { kind, mut condition } = join;
    let Membership { place, side, array, sought } = membership;
    let mut inputs = plan.inputs;
    let outputs_array_rows_alone = match kind {
        JoinKind::Inner => false,
        JoinKind::Right => side == 1,
        _ => side == 0,
    };
    if !outputs_array_rows_alone {
        (inputs[side], condition[place]) = exploded(inputs[side].take(), array, sought)?;
        return Ok(Plan::new(Operator::Join(Join { kind, condition }), inputs).project(output));
    }

    let number = Field::new("number", DataType::BigInt);
    let numbered = inputs[side].take().extend([(number.clone(), Expr::unique_number())]);
    let numbered = SharedSubplan::new(numbered);
    let (rows, renaming) = numbered.another_reader();
    let elements;
    (elements, condition[place]) = exploded(rows, array.renamed(&renaming), sought)?;
    let condition = condition.iter().map(|term| term.renamed(&renaming)).collect();
    inputs[1 - side] = elements.join(JoinKind::Inner, inputs[1 - side].take(), condition);
    inputs[side] = numbered.first_reader();
    let condition = vec![number.expr().compare(Comparison::Equal, renaming[&number.id].expr())];
    Ok(numbered.around(Plan::new(Operator::Join(Join { kind, condition }), inputs).project(output)))
}

/// The rows once for each distinct element, and the term that compares that with `sought`.
fn exploded(rows: Plan, array: Expr, sought: Expr) -> Result<(Plan, Expr)> {
    let dialect = Dialect::default();
    let distinct = call_builtin("array_distinct", vec![array], &CallContext::default(), dialect)?;
    let generator = Generator::bind("explode", vec![distinct], dialect)?;
    let element = Field::new("element", generator.columns[0].1.clone());
    let common =
        if element.data_type == sought.data_type { &element.data_type } else { &DataType::BigInt };
    let term = element.expr().cast(common).compare(Comparison::Equal, sought.cast(common));
    let generate = Generate { generator, fields: vec![element], outer: false };
    Ok((rows.then(Operator::Generate(generate)), term))
}

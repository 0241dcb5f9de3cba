//! Join keys that may fail, such as a string that is compared with a number.
//!
//! A key is computed for every row of its input. So one that may fail, and that other terms of the
//! join may be guarding, is tested on the pairs that pass those terms instead. Where that would be
//! far too many pairs, the join also gets a copy of the key that is NULL where it would fail, and
//! the rows in which it is NULL are checked on their own.

use super::context::PassContext;
use super::estimate::Estimator;
use super::estimate::join::matches;
use super::shared::SharedSubplan;
use super::terms::{join_key_sides, reads_any};
use crate::base::error::Result;
use crate::expr::{ColumnSet, Expr, Op};
use crate::plan::{JoinKind, Operator, Plan};
use crate::sql::Comparison;

/// Keeping and reading both inputs again pays once the pairs outnumber the rows this many times.
const MIN_PAIRS_PER_ROW: f64 = 16.0;
/// With fewer pairs than this, testing them all is cheap enough.
const MIN_PAIRS: f64 = 1e6;

/// Whether the term at `place` may fail for a row that the join's other terms keep from it. `right`
/// is the columns of the right input.
pub fn is_guarded_by_pairing(
    condition: &[Expr],
    place: usize,
    right: &ColumnSet,
    estimator: &Estimator,
) -> bool {
    let reads_both = |term: &Expr| reads_any(term, right) && !term.reads_only(right);
    let is_safe_key =
        |term: &Expr| join_key_sides(term, right).is_some() && !estimator.may_fail(term);
    estimator.may_fail(&condition[place])
        && (condition[..place].iter().any(reads_both) || condition.iter().any(is_safe_key))
}

/// Adds a *lenient* copy of each fallible key, which gives NULL in place of an error, for the join
/// to hash on. This is safe because the original term stays in the condition, the copy rejects no
/// pair that it accepts, and the rows for which the copy hides an error still meet the original in
/// a separate check.
pub fn hash_guarded_keys(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    context.estimator.survey(&plan);
    plan.try_transform(&mut |plan| with_lenient_keys(plan, &mut context.estimator))
}

fn with_lenient_keys(mut plan: Plan, estimator: &mut Estimator) -> Result<Plan> {
    let Operator::Join(join) = &mut plan.operator else { return Ok(plan) };
    let right = plan.inputs[1].columns();
    // The keys that the join can hash on as it is, and the two sides of each `=` that may fail.
    let mut hashed = Vec::new();
    let mut fallible = Vec::new();
    let mut has_guarded_key = false;
    for (place, term) in join.condition.iter().enumerate() {
        let Some((left_key, right_key)) = join_key_sides(term, &right) else { continue };
        let is_guarded = is_guarded_by_pairing(&join.condition, place, &right, estimator);
        if !is_guarded {
            hashed.push(term.clone());
        }
        if term.op == Op::Compare(Comparison::Equal) && estimator.may_fail(term) {
            fallible.push([left_key.clone(), right_key.clone()]);
            has_guarded_key |= is_guarded;
        }
    }
    if !has_guarded_key || join.condition.iter().any(Expr::is_volatile) {
        return Ok(plan);
    }
    let [left_rows, right_rows] = [0, 1].map(|side| estimator.estimate_plan(&plan.inputs[side]));
    let pairs = matches(&hashed, &left_rows, &right_rows).pairs;
    if pairs < MIN_PAIRS.max(MIN_PAIRS_PER_ROW * (left_rows.rows + right_rows.rows)) {
        return Ok(plan);
    }

    // Each input is now read by the join and by the checks.
    let shared = [0, 1].map(|side| SharedSubplan::new(plan.inputs[side].take()));
    for side in 0..2 {
        let mut input = shared[side].first_reader();
        let mut suspect_tests = Vec::new();
        for key in
            fallible.iter_mut().map(|keys| &mut keys[side]).filter(|key| estimator.may_fail(key))
        {
            let lenient = key.or_null_on_failure()?;
            suspect_tests.push(may_have_failed(key, &lenient));
            *key = lenient;
        }
        if !suspect_tests.is_empty() {
            let check = failure_check(
                &shared[side],
                Expr::any(suspect_tests),
                &shared[1 - side],
                &join.condition,
            );
            // The check outputs nothing, so this keeps every row. It only makes the check run.
            input = input.join(JoinKind::Anti, check, Vec::new());
        }
        plan.inputs[side] = input;
    }
    join.condition
        .extend(fallible.into_iter().map(|[left, right]| left.compare(Comparison::Equal, right)));
    let [left, right] = shared;
    Ok(left.around(right.around(plan)))
}

/// The test that `key` may have failed in a row. Where a NULL column explains its NULL, it has not.
fn may_have_failed(key: &Expr, lenient: &Expr) -> Expr {
    let mut terms = vec![lenient.clone().null_test()];
    let mut value = key;
    while value.is_cast() {
        value = &value.args[0];
    }
    if value.as_column().is_some() {
        terms.push(value.clone().null_test().negated());
    }
    Expr::all(terms)
}

/// A plan that tests the `suspect` rows of `own` against `other` by the join's condition. It fails
/// if one of them reaches a key that fails. It outputs nothing, since a key of each of those rows
/// is NULL if it does not fail.
fn failure_check(
    own: &SharedSubplan,
    suspect: Expr,
    other: &SharedSubplan,
    condition: &[Expr],
) -> Plan {
    let (own_rows, mut renaming) = own.another_reader();
    let (other_rows, other_columns) = other.another_reader();
    renaming.extend(other_columns);
    let condition = condition.iter().map(|term| term.renamed(&renaming)).collect();
    own_rows.filter([suspect.renamed(&renaming)]).join(JoinKind::Semi, other_rows, condition)
}

//! Aggregates rows before they are joined or copied, where that leaves far fewer of them (Yan and
//! Larson's eager aggregation).
//!
//! ```text
//! sum(s.price) by i.brand                 sum(p) by i.brand
//!   Join s.item = i.id            ==>       Join s.item = i.id
//!     Scan s                                  sum(s.price) AS p by s.item: Scan s
//!     Scan i                                  Scan i
//! ```

use super::aggregates::{in_two_phases, rewrite_aggregates};
use super::context::PassContext;
use super::estimate::join::matches;
use super::estimate::{Estimate, Estimator};

use super::keys::{
    Dependencies, is_unique, keeps_equals_equal, matches_at_most_once, treats_equals_alike,
};
use super::rollups::{cascade, grouping_sets};
use super::terms::{becomes_null, ids, passed_through, reads_any};
use crate::base::error::Result;
use crate::expr::aggregate::AggregateCall;
use crate::expr::{ColumnSet, Expr, Field};
use crate::plan::{Aggregate, Join, JoinKind, Operator, Plan};

/// An extra grouping ahead of a join pays only if it has at least this many rows for each group.
const MIN_ROWS_PER_GROUP: f64 = 6.0;
/// With fewer rows than this, an extra grouping is not worth considering.
const MIN_ROWS: f64 = 50_000.0;

/// Adds a first phase of aggregation below joins and grouping sets. This is safe because the first
/// phase groups by every column that anything above it reads, other than through the aggregates.
/// The rows of one such group would all have been joined and grouped alike, so their partial result
/// can take their place.
pub fn aggregate_early(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    context.estimator.survey(&plan);
    // Whoever forces a strategy means it for the tables as they are.
    let joins =
        if context.settings.join_strategy.is_none() { AtJoins::Descend } else { AtJoins::Stop };
    rewrite_aggregates(plan, &mut |aggregate, input| {
        push_aggregate_down(aggregate, input, joins, &mut context.estimator)
    })
}

/// What an aggregate does at a join.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AtJoins {
    Descend,
    Stop,
}

/// The aggregate over `input`, with a first phase below the input's top operator if that is safe
/// and pays.
fn push_aggregate_down(
    aggregate: Aggregate,
    mut input: Plan,
    joins: AtJoins,
    estimator: &mut Estimator,
) -> Result<Plan> {
    let operator = Operator::Aggregate(aggregate.clone());
    let is_volatile =
        operator.expressions().chain(input.operator.expressions()).any(Expr::is_volatile);
    // Grouping keeps one of each set of equal values, so nothing above may tell them apart.
    let ignores_sign_of_zero = aggregate.keys.iter().all(|(_, key)| keeps_equals_equal(key))
        && treats_equals_alike(&input.operator);
    let is_safe = !is_volatile && ignores_sign_of_zero;
    let target = match &input.operator {
        Operator::Expand(_) if is_safe && !aggregate.keys.is_empty() => {
            below_expand(&aggregate, &input, estimator)
        }
        Operator::Join(join) if is_safe && joins == AtJoins::Descend => {
            below_join(&aggregate, join, &input, estimator)
        }
        _ => None,
    };
    let Some(EarlyGrouping { side, keys, estimate }) = target else {
        return Ok(input.then(operator));
    };

    // Split the aggregates. One that cannot be split must not care that rows have been merged.
    let columns = input.inputs[side].columns();
    let mut first =
        Aggregate { keys: keys.iter().map(passed_through).collect(), aggregates: Vec::new() };
    let mut second = Aggregate { keys: aggregate.keys.clone(), aggregates: Vec::new() };
    let mut output: Vec<_> =
        aggregate.keys.iter().map(|(field, _)| passed_through(field)).collect();
    for (field, call) in aggregate.aggregates {
        if inputs_of(&call).all(|expr| expr.reads_only(&columns))
            && let Some(phases) = in_two_phases(&call, &estimate)?
        {
            first.aggregates.extend(phases.first);
            second.aggregates.extend(phases.second);
            output.push((field, phases.result));
        } else if call.function.ignores_duplicates()
            && !inputs_of(&call).any(|expr| reads_any(expr, &columns))
        {
            output.push(passed_through(&field));
            second.aggregates.push((field, call));
        } else {
            return Ok(input.then(operator));
        }
    }
    // Large grouping sets are computed one from another, with no `Expand`.
    let sets = match &input.operator {
        Operator::Expand(expand)
            if estimate.rows >= MIN_ROWS && first.aggregates.len() == second.aggregates.len() =>
        {
            grouping_sets(&second, expand)
        }
        _ => None,
    };
    // The first phase may in turn go further down.
    input.inputs[side] = push_aggregate_down(first, input.inputs[side].take(), joins, estimator)?;
    if let Some(sets) = sets {
        return Ok(cascade(input.inputs.remove(0), &keys, sets, &second).project(output));
    }
    Ok(input.then(Operator::Aggregate(second)).project(output))
}

/// The input to aggregate early, the columns to group it by, and its estimate.
struct EarlyGrouping {
    side: usize,
    keys: Vec<Field>,
    estimate: Estimate,
}

impl EarlyGrouping {
    fn new(aggregate: &Aggregate, over: &Plan, side: usize, estimate: Estimate) -> Self {
        let exprs = aggregate.keys.iter().map(|(_, key)| key).chain(over.operator.expressions());
        let read: ColumnSet = ids(exprs.flat_map(Expr::fields));
        Self {
            side,
            keys: over.inputs[side]
                .fields()
                .into_iter()
                .filter(|field| read.contains(&field.id))
                .collect(),
            estimate,
        }
    }

    fn groups(&self) -> f64 {
        self.estimate.groups(&self.keys.iter().map(Field::expr).collect::<Vec<_>>())
    }
}

fn inputs_of(call: &AggregateCall) -> impl Iterator<Item = &Expr> {
    call.args.iter().chain(&call.filter)
}

/// Every grouping set can be computed from the finest. With several sets, that costs little even if
/// no two rows merge.
fn below_expand(
    aggregate: &Aggregate,
    expand: &Plan,
    estimator: &mut Estimator,
) -> Option<EarlyGrouping> {
    let Operator::Expand(sets) = &expand.operator else { return None };
    let target =
        EarlyGrouping::new(aggregate, expand, 0, estimator.estimate_plan(&expand.inputs[0]));
    let is_only_distinct = aggregate.aggregates.is_empty();
    let pays = target.groups() * 2.0 <= target.estimate.rows
        || (sets.variants.len() > 2 && !is_only_distinct);
    if !pays || target.keys.is_empty() {
        return None;
    }
    let is_grouped_already = is_unique(&expand.inputs[0], &ids(&target.keys), estimator);
    (!is_grouped_already).then_some(target)
}

/// The input of the join to aggregate first, if that is safe and pays.
fn below_join(
    aggregate: &Aggregate,
    join: &Join,
    plan: &Plan,
    estimator: &mut Estimator,
) -> Option<EarlyGrouping> {
    let is_hinted = || plan.nodes().any(|node| matches!(node.operator, Operator::Hint(_)));
    let calls = || aggregate.aggregates.iter().map(|(_, call)| call);
    if !matches!(join.kind, JoinKind::Inner | JoinKind::Left)
        || is_hinted()
        || calls().flat_map(inputs_of).any(|expr| estimator.may_fail(expr))
    {
        return None;
    }
    let [left, right] = [0, 1].map(|side| estimator.estimate_plan(&plan.inputs[side]));
    let matches = matches(&join.condition, &left, &right);
    // With no keys there is no grouping to save, only the pairs.
    if aggregate.keys.is_empty() && matches.pairs < MIN_ROWS_PER_GROUP * (left.rows + right.rows) {
        return None;
    }
    // The side that is aggregated, or for want of aggregates the larger.
    let right_columns = plan.inputs[1].columns();
    let summed = calls()
        .filter(|call| !call.function.ignores_duplicates())
        .flat_map(inputs_of)
        .flat_map(Expr::fields)
        .next();
    let is_right =
        summed.map_or(right.rows >= left.rows, |field| right_columns.contains(&field.id));
    let (side, rows, other_rows, matched) = if is_right {
        (1, right, left.rows, matches.right_share)
    } else {
        (0, left, right.rows, matches.left_share)
    };
    if is_right
        && join.kind == JoinKind::Left
        && !calls().all(|call| ignores_padding(call, &right_columns))
    {
        return None;
    }
    let target = EarlyGrouping::new(aggregate, plan, side, rows);
    let rows = target.estimate.rows;
    let groups = target.groups();
    // A selective join thins its larger input at run time, as long as that stays the larger.
    let stays_filtered = matched > 0.3 || groups > 2.0 * other_rows;
    if rows < MIN_ROWS
        || !stays_filtered
        || target.keys.is_empty()
        || plan.inputs.iter().all(|input| is_bucketed_for(join, input))
    {
        return None;
    }
    // Grouping by cheaper keys than the final ones pays sooner.
    let narrows =
        key_cost(aggregate.keys.iter().map(|(field, _)| field)) >= 2 * key_cost(&target.keys);
    let least_rows_per_group = if narrows { MIN_ROWS_PER_GROUP / 2.0 } else { MIN_ROWS_PER_GROUP };
    // If the first phase makes the final groups there is no second, and the other side's columns
    // are spared the grouping.
    let mut is_only_phase = || {
        let keys = ids(aggregate.keys.iter().filter_map(|(_, key)| key.as_column()));
        matches_at_most_once(&join.condition, &plan.inputs[1 - side], estimator)
            && Dependencies::of(plan, keys.clone(), estimator)
                .closure(keys)
                .is_superset(&ids(&target.keys))
    };
    (groups * least_rows_per_group <= rows || (matched > 0.9 && is_only_phase())).then_some(target)
}

/// The cost of hashing and comparing keys, where that of one number is 1.
fn key_cost<'f>(keys: impl IntoIterator<Item = &'f Field>) -> usize {
    keys.into_iter().map(|key| if key.data_type.is_text() { 3 } else { 1 }).sum()
}

/// Tables that are bucketed by what they are joined on may be joined as they lie.
fn is_bucketed_for(join: &Join, input: &Plan) -> bool {
    let Operator::Scan(scan) = &input.operator else { return false };
    let read = ids(join.condition.iter().flat_map(Expr::fields));
    let columns = scan.table.layout.bucketing.as_ref().and_then(|it| scan.fields_of(&it.columns));
    columns.is_some_and(|columns| columns.iter().all(|field| read.contains(&field.id)))
}

/// Whether the call may be split although a left join pads the columns `padded`. A padded row
/// counts for nothing in the second phase, so it must have counted for nothing before.
fn ignores_padding(call: &AggregateCall, padded: &ColumnSet) -> bool {
    let skips_padded_rows =
        call.args.first().is_some_and(|arg| becomes_null(arg, &|id| padded.contains(&id)));
    skips_padded_rows
        || (call.function.ignores_duplicates()
            && !inputs_of(call).any(|expr| reads_any(expr, padded)))
}

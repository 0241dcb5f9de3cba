//! Turns DISTINCT aggregates into two groupings: the first removes the repeats, and the second
//! aggregates what is left.
//!
//! ```text
//! count(DISTINCT x), sum(y) by k     ==>     count(x), sum(s) by k
//!                                              sum(y) AS s by k, x
//! ```
//!
//! With several sets of DISTINCT arguments, each row is first copied once per set, with NULL in the
//! other sets' columns and a tag that says whose copy it is:
//!
//! ```text
//! count(DISTINCT x), count(DISTINCT y) by k
//!
//! count(x) FILTER (copy = 0), count(y) FILTER (copy = 1) by k
//!   group by k, x, y, copy
//!     Expand to (x, NULL, 0) and (NULL, y, 1)
//! ```

use super::aggregates::{self, TwoPhaseAggregate, or_result_of_no_rows};
use super::context::PassContext;
use super::estimate::Estimate;
use super::terms::{named, null_unless, passed_through};
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field};
use crate::plan::{Aggregate, Expand, Operator, Plan};
use crate::sql::Comparison;
use crate::types::DataType;

/// Rewrites each grouping that has a DISTINCT aggregate. This is safe because the first grouping
/// leaves exactly one row for each distinct value of the arguments within a group.
pub fn group_twice(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    plan.try_transform(&mut |mut plan| {
        let Operator::Aggregate(aggregate) = &mut plan.operator else { return Ok(plan) };
        for (_, call) in &mut aggregate.aggregates {
            call.distinct &= !call.function.ignores_duplicates();
        }
        if aggregate.aggregates.iter().all(|(_, call)| !call.distinct) {
            return Ok(plan);
        }
        let input = with_random_keys_computed(aggregate, plan.inputs.remove(0));
        let has_plain = aggregate.aggregates.iter().any(|(_, call)| !call.distinct);
        let estimate =
            if has_plain { context.estimator.estimate_plan(&input) } else { Estimate::default() };
        split(aggregate, input, &estimate)
    })
}

/// Computes the random keys ahead of the aggregate, so that all the copies of a row are in one
/// group.
fn with_random_keys_computed(aggregate: &mut Aggregate, input: Plan) -> Plan {
    let mut drawn = Vec::new();
    for (field, key) in aggregate.keys.iter_mut().filter(|(_, key)| key.is_random()) {
        let column = field.fresh_copy();
        drawn.push((column.clone(), std::mem::replace(key, column.expr())));
    }
    if drawn.is_empty() { input } else { input.extend(drawn) }
}

/// What makes two rows the same to a DISTINCT aggregate: its arguments, and whether they pass its
/// filter.
fn distinct_key(call: &AggregateCall) -> Vec<Expr> {
    let Some(filter) = &call.filter else { return call.args.clone() };
    let guarded =
        |arg: &Expr| null_unless(arg.as_literal().is_none().then(|| filter.clone()), arg.clone());
    call.args.iter().map(guarded).chain([filter.clone()]).collect()
}

/// Builds the two groupings. Without copies, the plain aggregates are computed in two phases. With
/// copies, they get one of their own, and the second grouping only picks up their results.
fn split(aggregate: &Aggregate, mut input: Plan, estimate: &Estimate) -> Result<Plan> {
    // The different sets of DISTINCT arguments, and the two phases of each plain aggregate.
    let mut sets: Vec<Vec<Expr>> = Vec::new();
    let mut phases: Vec<Option<TwoPhaseAggregate>> = Vec::new();
    for (_, call) in &aggregate.aggregates {
        if !call.distinct {
            phases.push(aggregates::in_two_phases(call, estimate)?);
        } else if !sets.contains(&distinct_key(call)) {
            sets.push(distinct_key(call));
        }
    }
    // Both groupings have the original keys.
    let fresh_key = |(field, key): &(Field, Expr)| named(&field.name, key.clone());
    let mut first =
        Aggregate { keys: aggregate.keys.iter().map(fresh_key).collect(), aggregates: Vec::new() };
    let regrouped = aggregate
        .keys
        .iter()
        .zip(&first.keys)
        .map(|((field, _), (key, _))| (field.clone(), key.expr()));
    let mut second = Aggregate { keys: regrouped.collect(), aggregates: Vec::new() };
    let mut output: Vec<_> =
        aggregate.keys.iter().map(|(field, _)| passed_through(field)).collect();

    // The first also groups by the DISTINCT arguments.
    let column_of = |value: &Expr| {
        Field::new(value.as_column().map_or("value", |field| &field.name), value.data_type.clone())
    };
    let columns: Vec<Vec<Field>> =
        sets.iter().map(|set| set.iter().map(column_of).collect()).collect();
    let needs_copies = sets.len() > 1 || phases.iter().any(Option::is_none);
    let tag = needs_copies.then(|| Field::new("copy", DataType::Int));
    if let Some(tag) = &tag {
        // The plain aggregates, if there are any, get one more copy.
        let expand = copies(&sets, &columns, tag, sets.len() + usize::from(!phases.is_empty()));
        first.keys.extend(expand.fields.iter().map(passed_through));
        input = input.then(Operator::Expand(expand));
    } else {
        first.keys.extend(columns[0].iter().cloned().zip(sets[0].iter().cloned()));
    }
    let is_copy = |copy: usize| {
        tag.as_ref().map(|tag| tag.expr().compare(Comparison::Equal, tag_value(copy)))
    };
    // The AND of two optional filters, unless that is always true.
    let both = |a: Option<Expr>, b: Option<Expr>| {
        Some(Expr::all(a.into_iter().chain(b)))
            .filter(|all| all.as_literal().is_none_or(|value| value.as_bool() != Some(true)))
    };

    let mut phases = phases.into_iter();
    for (field, call) in &aggregate.aggregates {
        if let Some(set) = sets.iter().position(|set| call.distinct && *set == distinct_key(call)) {
            // A constant argument, such as a percentile or a separator, has to stay one.
            let argument = |(arg, column): (&Expr, &Field)| {
                if arg.as_literal().is_some() { arg.clone() } else { column.expr() }
            };
            let args = call.args.iter().zip(&columns[set]).map(argument).collect();
            // The call's own filter, if it has one, is the column after its arguments.
            let filter = both(is_copy(set), columns[set].get(call.args.len()).map(Field::expr));
            second.aggregates.push((
                field.clone(),
                AggregateCall { args, distinct: false, filter, ..call.clone() },
            ));
            output.push(passed_through(field));
        } else if let Some(phases) = phases.next().flatten().filter(|_| tag.is_none()) {
            first.aggregates.extend(phases.first);
            second.aggregates.extend(phases.second);
            output.push((field.clone(), phases.result));
        } else {
            // The last copy has NULL in every set, so the first grouping computes the whole result.
            let partial = field.fresh_copy();
            let (picked, pick) =
                aggregates::call(AggregateFunction::AnyValue, vec![partial.expr()])?;
            let filter = both(is_copy(sets.len()), call.filter.clone());
            first.aggregates.push((partial, AggregateCall { filter, ..call.clone() }));
            output.push((field.clone(), or_result_of_no_rows(picked.expr(), call)?));
            second.aggregates.push((picked, AggregateCall { filter: is_copy(sets.len()), ..pick }));
        }
    }
    Ok(input.then(Operator::Aggregate(first)).then(Operator::Aggregate(second)).project(output))
}

fn tag_value(copy: usize) -> Expr {
    Expr::literal(copy as i64, DataType::Int)
}

/// The operator that makes `count` copies of each row. Copy `i` has the values of set `i`, if there
/// is one, and NULL for the others.
fn copies(sets: &[Vec<Expr>], columns: &[Vec<Field>], tag: &Field, count: usize) -> Expand {
    let variant = |copy: usize| {
        let value = |set, value: &Expr| {
            if set == copy { value.clone() } else { Expr::null(value.data_type.clone()) }
        };
        let values = sets
            .iter()
            .enumerate()
            .flat_map(|(set, values)| values.iter().map(move |each| value(set, each)));
        values.chain([tag_value(copy)]).collect()
    };
    Expand {
        fields: columns.iter().flatten().chain([tag]).cloned().collect(),
        variants: (0..count).map(variant).collect(),
    }
}

//! Turns DISTINCT aggregates into two groupings: the first removes the repeats, and the second
//! aggregates what is left.

use super::aggregates::{self, TwoSteps, ignores_repeats, or_result_of_no_rows};
use super::context::PassContext;
use super::estimate::Estimate;
use super::terms::{named, passed, when};
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field};
use crate::plan::{Aggregate, Expand, Operator, Plan};
use crate::sql::Comparison;
use crate::types::DataType;

pub fn group_twice(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    plan.try_transform(&mut |mut plan| {
        let Operator::Aggregate(aggregate) = &mut plan.operator else { return Ok(plan) };
        aggregate
            .aggregates
            .iter_mut()
            .for_each(|(_, call)| call.distinct &= !ignores_repeats(call));
        if aggregate.aggregates.iter().all(|(_, call)| !call.distinct) {
            return Ok(plan);
        }
        let input = with_keys_drawn(aggregate, plan.inputs.remove(0));
        let has_plain = aggregate.aggregates.iter().any(|(_, call)| !call.distinct);
        let facts =
            if has_plain { context.estimator.estimate_plan(&input) } else { Estimate::default() };
        split(aggregate, input, &facts)
    })
}

/// Computes the random keys ahead of the aggregate, so that all the copies of a row are in one
/// group.
fn with_keys_drawn(aggregate: &mut Aggregate, input: Plan) -> Plan {
    let mut drawn = Vec::new();
    for (field, key) in aggregate.keys.iter_mut().filter(|(_, key)| key.is_random()) {
        let column = field.fresh_copy();
        drawn.push((column.clone(), std::mem::replace(key, column.expr())));
    }
    if drawn.is_empty() { input } else { input.extend(drawn) }
}

/// What makes two rows the same to a DISTINCT aggregate: its arguments, and whether they pass its
/// filter.
fn identity(call: &AggregateCall) -> Vec<Expr> {
    let Some(filter) = &call.filter else { return call.args.clone() };
    let guarded =
        |arg: &Expr| when(arg.as_literal().is_none().then(|| filter.clone()), arg.clone());
    call.args.iter().map(guarded).chain([filter.clone()]).collect()
}

/// With one set of DISTINCT arguments, they join the keys of the first grouping, and the other
/// aggregates are computed in two steps. Otherwise each row is copied once per set, with NULL in
/// the other sets' columns and a tag that says whose copy it is, and once more for the plain
/// aggregates, whose results the second grouping only picks up.
fn split(aggregate: &Aggregate, mut input: Plan, facts: &Estimate) -> Result<Plan> {
    let mut sets: Vec<Vec<Expr>> = Vec::new();
    let mut steps: Vec<Option<TwoSteps>> = Vec::new();
    for (_, call) in &aggregate.aggregates {
        if !call.distinct {
            steps.push(aggregates::in_two_steps(call, facts)?);
        } else if !sets.contains(&identity(call)) {
            sets.push(identity(call));
        }
    }
    let fresh_key = |(field, key): &(Field, Expr)| named(&field.name, key.clone());
    let mut first =
        Aggregate { keys: aggregate.keys.iter().map(fresh_key).collect(), aggregates: Vec::new() };
    let regrouped = aggregate
        .keys
        .iter()
        .zip(&first.keys)
        .map(|((field, _), (key, _))| (field.clone(), key.expr()));
    let mut second = Aggregate { keys: regrouped.collect(), aggregates: Vec::new() };
    let mut output: Vec<_> = aggregate.keys.iter().map(|(field, _)| passed(field)).collect();

    let column_of = |value: &Expr| {
        Field::new(value.as_column().map_or("value", |field| &field.name), value.data_type.clone())
    };
    let columns: Vec<Vec<Field>> =
        sets.iter().map(|set| set.iter().map(column_of).collect()).collect();
    let tag = (sets.len() > 1 || steps.iter().any(Option::is_none))
        .then(|| Field::new("copy", DataType::Int));
    if let Some(tag) = &tag {
        let expand = copies(&sets, &columns, tag, !steps.is_empty());
        first.keys.extend(expand.fields.iter().map(passed));
        input = input.then(Operator::Expand(expand));
    } else {
        first.keys.extend(columns[0].iter().cloned().zip(sets[0].iter().cloned()));
    }
    let is_copy = |copy: usize| {
        tag.as_ref().map(|tag| tag.expr().compare(Comparison::Equal, tag_value(copy)))
    };
    let both = |a: Option<Expr>, b: Option<Expr>| {
        Some(Expr::all(a.into_iter().chain(b)))
            .filter(|all| all.as_literal().is_none_or(|value| value.as_bool() != Some(true)))
    };

    let mut steps = steps.into_iter();
    for (field, call) in &aggregate.aggregates {
        if let Some(set) = sets.iter().position(|set| call.distinct && *set == identity(call)) {
            // A constant argument, such as a percentile or a separator, has to stay one.
            let argument = |(arg, column): (&Expr, &Field)| {
                if arg.as_literal().is_some() { arg.clone() } else { column.expr() }
            };
            let args = call.args.iter().zip(&columns[set]).map(argument).collect();
            let filter = both(is_copy(set), columns[set].get(call.args.len()).map(Field::expr));
            second.aggregates.push((
                field.clone(),
                AggregateCall { args, distinct: false, filter, ..call.clone() },
            ));
            output.push(passed(field));
        } else if let Some(steps) = steps.next().flatten().filter(|_| tag.is_none()) {
            first.aggregates.extend(steps.first);
            second.aggregates.extend(steps.second);
            output.push((field.clone(), steps.result));
        } else {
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

fn copies(sets: &[Vec<Expr>], columns: &[Vec<Field>], tag: &Field, has_plain_copy: bool) -> Expand {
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
        variants: (0..sets.len() + usize::from(has_plain_copy)).map(variant).collect(),
    }
}

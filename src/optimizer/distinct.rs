//! Turns DISTINCT aggregates into two groupings: the first removes the repeats, and the second
//! aggregates what is left.
//!
//! ```text
//! count(DISTINCT x), sum(y) by k     ==>     count(x), sum(s) by k
//!                                              sum(y) AS s by k, x
//! ```
//!
//! Calls that differ only in which rows they count share their argument:
//!
//! ```text
//! count(DISTINCT CASE WHEN p THEN x END),     ==>     count(x) FILTER (a), count(x) FILTER (b)
//! count(DISTINCT CASE WHEN q THEN x END)                bool_or(p) AS a, bool_or(q) AS b by x
//! ```
//!
//! With several sets of DISTINCT arguments, each row is first copied once per set, with a tag that
//! says whose copy it is. Arguments of one type share a column, and one that a set has no use for is
//! NULL:
//!
//! ```text
//! count(DISTINCT x), count(DISTINCT y), count(DISTINCT text) by k
//!
//! count(n) FILTER (copy = 0), count(n) FILTER (copy = 1), count(s) FILTER (copy = 2) by k
//!   group by k, n, s, copy
//!     Expand to (x, NULL, 0), (y, NULL, 1) and (NULL, text, 2)
//! ```

use super::aggregates::{self, TwoPhaseAggregate, or_result_of_no_rows};
use super::context::PassContext;
use super::estimate::Estimate;
use super::terms::{named, null_unless, passed_through};
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field, Op};
use crate::plan::{Aggregate, Expand, Operator, Plan};
use crate::sql::Comparison;
use crate::types::{DataType, Scalar};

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
        let conditions = take_conditions(aggregate);
        let input = with_random_keys_computed(aggregate, plan.inputs.remove(0));
        let has_plain = aggregate.aggregates.iter().any(|(_, call)| !call.distinct);
        let estimate =
            if has_plain { context.estimator.estimate_plan(&input) } else { Estimate::default() };
        split(aggregate, conditions, input, &estimate)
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

/// Where DISTINCT calls differ only in which rows they count, makes them equal, and returns for each
/// the condition that it had.
fn take_conditions(aggregate: &mut Aggregate) -> Vec<Option<Expr>> {
    let bare: Vec<_> =
        aggregate.aggregates.iter().map(|(_, call)| without_condition(call)).collect();
    let is_shared =
        |value: &Expr| bare.iter().flatten().filter(|(other, _)| other == value).count() > 1;
    let take = |((_, call), bare): (&mut (Field, AggregateCall), &Option<(Expr, Expr)>)| {
        let (value, condition) = bare.clone().filter(|(value, _)| is_shared(value))?;
        call.args = vec![value];
        call.filter = None;
        Some(condition).filter(|condition| *condition != Expr::boolean(true))
    };
    aggregate.aggregates.iter_mut().zip(&bare).map(take).collect()
}

/// The one argument of a DISTINCT call, and the condition under which a row gives it a value, if
/// both can be computed for any row.
fn without_condition(call: &AggregateCall) -> Option<(Expr, Expr)> {
    let [argument] = &call.args[..] else { return None };
    let (value, condition) = match (&argument.op, &argument.args[..]) {
        (Op::Case, [condition, value, otherwise])
            if otherwise.as_literal() == Some(&Scalar::Null) =>
        {
            (value, Some(condition))
        }
        _ => (argument, None),
    };
    let condition = Expr::all(call.filter.iter().chain(condition).cloned());
    let is_safe = |expr: &Expr| !expr.can_fail() && !expr.is_volatile();
    let ignores_null = matches!(
        call.function,
        AggregateFunction::Count | AggregateFunction::Sum | AggregateFunction::Avg
    );
    (call.distinct && ignores_null && is_safe(value) && is_safe(&condition))
        .then(|| (value.clone(), condition))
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
fn split(
    aggregate: &Aggregate,
    conditions: Vec<Option<Expr>>,
    mut input: Plan,
    estimate: &Estimate,
) -> Result<Plan> {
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
    let (fields, columns) = shared_columns(&sets);
    let needs_copies = sets.len() > 1 || phases.iter().any(Option::is_none);
    let tag = needs_copies.then(|| Field::new("copy", DataType::Int));
    if let Some(tag) = &tag {
        // The plain aggregates, if there are any, get one more copy.
        let expand =
            copies(&sets, &columns, fields, tag, sets.len() + usize::from(!phases.is_empty()));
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
    for ((field, call), condition) in aggregate.aggregates.iter().zip(conditions) {
        if let Some(set) = sets.iter().position(|set| call.distinct && *set == distinct_key(call)) {
            // A constant argument, such as a percentile or a separator, has to stay one.
            let argument = |(arg, column): (&Expr, &Field)| {
                if arg.as_literal().is_some() { arg.clone() } else { column.expr() }
            };
            let args = call.args.iter().zip(&columns[set]).map(argument).collect();
            // The call's own filter, if it has one, is the column after its arguments.
            let mut counts = columns[set].get(call.args.len()).map(Field::expr);
            if let Some(condition) = condition {
                let (is_met, any) = aggregates::call(AggregateFunction::BoolOr, vec![condition])?;
                counts = Some(is_met.expr());
                first.aggregates.push((is_met, AggregateCall { filter: is_copy(set), ..any }));
            }
            let filter = both(is_copy(set), counts);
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

/// The fewest columns that can hold any one of the sets, and the column for each value of each set.
fn shared_columns(sets: &[Vec<Expr>]) -> (Vec<Field>, Vec<Vec<Field>>) {
    let mut fields: Vec<Field> = Vec::new();
    let mut columns = Vec::new();
    for set in sets {
        let mut taken = Vec::new();
        for value in set {
            let is_free =
                |field: &&Field| field.data_type == value.data_type && !taken.contains(*field);
            let field = fields.iter().find(is_free).cloned().unwrap_or_else(|| {
                let name = value.as_column().map_or("value", |field| &field.name);
                fields.push(Field::new(name, value.data_type.clone()));
                fields[fields.len() - 1].clone()
            });
            taken.push(field);
        }
        columns.push(taken);
    }
    (fields, columns)
}

/// The operator that makes `count` copies of each row. Copy `i` has the values of set `i`, if there
/// is one, and NULL in the other `fields`.
fn copies(
    sets: &[Vec<Expr>],
    columns: &[Vec<Field>],
    mut fields: Vec<Field>,
    tag: &Field,
    count: usize,
) -> Expand {
    let variant = |copy: usize| {
        let value = |field: &Field| {
            let place =
                columns.get(copy).and_then(|own| own.iter().position(|column| column == field));
            place.map_or(Expr::null(field.data_type.clone()), |place| sets[copy][place].clone())
        };
        fields.iter().map(value).chain([tag_value(copy)]).collect()
    };
    let variants = (0..count).map(variant).collect();
    fields.push(tag.clone());
    Expand { fields, variants }
}

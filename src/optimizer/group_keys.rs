//! Groups by fewer keys, or not at all where each row is a group of its own.

use super::aggregates::{self, grouped, rewrite_aggregates};
use super::context::PassContext;
use super::keys::{Dependencies, is_unique, keeps_equals_equal};
use super::simplify::simplify;
use super::terms::{ids, null_unless};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{ColumnSet, Expr, Field, Op};
use crate::plan::{Aggregate, Plan, Renaming};
use crate::sql::Arithmetic;

/// Looking for dependent keys takes time that grows with the square of their number.
const MAX_KEYS: usize = 64;

/// Drops redundant grouping keys. This is safe because a key that the other keys determine splits
/// no group, so any of its values in the group will do. And if the keys tell all rows apart, each
/// row is a group.
pub fn reduce_keys(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    rewrite_aggregates(plan, &mut |mut aggregate, input| {
        if aggregate.keys.is_empty() || aggregate.keys.len() > MAX_KEYS {
            return Ok(grouped(input, aggregate, Vec::new()));
        }
        let estimator = &mut context.estimator;
        let dependencies = Dependencies::of(&input, key_columns(&aggregate.keys), estimator);

        let without_grouping = |(field, call): &(Field, AggregateCall)| {
            Some((field.clone(), simplify(of_one_row(call)?)))
        };
        let values: Option<Vec<_>> = aggregate.aggregates.iter().map(without_grouping).collect();
        if let Some(values) = values
            && is_unique(&input, &dependencies.closure(key_columns(&aggregate.keys)), estimator)
        {
            return Ok(input.project([aggregate.keys, values].concat()));
        }

        let dropped = take_dependent_keys(&mut aggregate, &dependencies);
        with_keys_restored(input, aggregate, dropped)
    })
}

/// The input columns that are keys as they are.
fn key_columns(keys: &[(Field, Expr)]) -> ColumnSet {
    ids(keys.iter().filter_map(|(_, key)| key.as_column()))
}

/// Takes out the keys that the remaining ones determine, the most expensive to hash first. One key
/// always remains, since an aggregate without keys has a row even for an empty input.
fn take_dependent_keys(
    aggregate: &mut Aggregate,
    dependencies: &Dependencies,
) -> Vec<(Field, Expr)> {
    let mut cheapest_first = aggregate.keys.clone();
    cheapest_first.cold_sort_by_key(|(field, key)| {
        (key.as_column().is_none(), !field.data_type.is_integer(), field.data_type.is_text())
    });
    let mut dropped = Vec::new();
    for (field, key) in cheapest_first.into_iter().rev() {
        let others: Vec<_> =
            aggregate.keys.iter().filter(|(other, _)| *other != field).cloned().collect();
        if !others.is_empty()
            && keeps_equals_equal(&key)
            && key.reads_only(&dependencies.closure(key_columns(&others)))
        {
            aggregate.keys = others;
            dropped.push((field, key));
        }
    }
    dropped
}

/// The aggregate, outputting the `dropped` keys too. Each is computed from the remaining keys if it
/// can be, and is otherwise picked from the group by `any_value`.
fn with_keys_restored(
    mut input: Plan,
    mut aggregate: Aggregate,
    dropped: Vec<(Field, Expr)>,
) -> Result<Plan> {
    let available =
        &key_columns(&aggregate.keys) & &ids(aggregate.keys.iter().map(|(field, _)| field));
    let (computed, picked): (Vec<_>, Vec<_>) =
        dropped.into_iter().partition(|(_, key)| key.reads_only(&available));

    // A key that passed through has its input's id, which an aggregate's result may not share. So
    // the input's column gets a new one.
    let unchanged = picked.iter().filter(|(field, key)| key.as_column() == Some(field));
    let renaming: Renaming = unchanged.map(|(field, _)| (field.id, field.fresh_copy())).collect();
    for (field, key) in picked {
        let (_, any_value) = aggregates::call(AggregateFunction::AnyValue, vec![key])?;
        aggregate.aggregates.push((field, any_value));
    }
    input.rename(&renaming);
    for (_, call) in &mut aggregate.aggregates {
        for expr in call.args.iter_mut().chain(&mut call.filter) {
            expr.rename(&renaming);
        }
    }
    for (_, key) in &mut aggregate.keys {
        key.rename(&renaming);
    }
    Ok(grouped(input, aggregate, computed))
}

/// The aggregate of a group that has one row.
pub fn of_one_row(call: &AggregateCall) -> Option<Expr> {
    let value = match call.function {
        AggregateFunction::Count => {
            let counts = call
                .filter
                .iter()
                .cloned()
                .chain(call.args.iter().map(|arg| arg.clone().null_test().negated()));
            let number = |number: i64| Expr::literal(number, call.data_type.clone());
            return Some(Expr::new(
                Op::Case,
                vec![Expr::all(counts), number(1), number(0)],
                call.data_type.clone(),
            ));
        }
        // A sum starts from 0.0, and so is never -0.0.
        AggregateFunction::Sum if call.data_type.is_floating() => {
            let terms = vec![
                call.args[0].clone().cast(&call.data_type),
                Expr::literal(0.0, call.data_type.clone()),
            ];
            Expr::new(Op::Arithmetic(Arithmetic::Add), terms, call.data_type.clone())
        }
        AggregateFunction::Sum
        | AggregateFunction::Min
        | AggregateFunction::Max
        | AggregateFunction::AnyValue => call.args[0].clone().cast(&call.data_type),
        _ => return None,
    };
    Some(null_unless(call.filter.clone(), value))
}

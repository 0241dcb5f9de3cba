//! Groups by fewer keys, or not at all where each row is a group of its own.

use super::aggregates::{self, grouped, rewrite_aggregates};
use super::context::PassContext;
use super::keys::{Dependencies, is_determined, is_unique};
use super::simplify::simplify;
use super::terms::{ids, when};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field, Op};
use crate::plan::{Plan, Renaming};
use crate::sql::Arithmetic;

/// Looking for dependent keys takes time that grows with the square of their number.
const MOST_KEYS: usize = 64;

/// A key that the other keys determine splits no group, so any of its values in the group will do.
/// And if the keys tell all rows apart, each row is a group.
pub fn reduce_keys(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    rewrite_aggregates(plan, &mut |mut aggregate, mut input| {
        let plain =
            |keys: &[(Field, Expr)]| ids(keys.iter().filter_map(|(_, key)| key.as_column()));
        if aggregate.keys.is_empty() || aggregate.keys.len() > MOST_KEYS {
            return Ok(grouped(input, aggregate, Vec::new()));
        }
        let dependencies = Dependencies::of(&input, plain(&aggregate.keys), &mut context.estimator);
        let of_one_row = |(field, call): &(Field, AggregateCall)| {
            Some((field.clone(), simplify(of_one_row(call)?)))
        };
        if let Some(values) =
            aggregate.aggregates.iter().map(of_one_row).collect::<Option<Vec<_>>>()
            && is_unique(
                &input,
                &dependencies.closure(plain(&aggregate.keys)),
                &mut context.estimator,
            )
        {
            return Ok(input.project([aggregate.keys, values].concat()));
        }

        let mut dearest_first = aggregate.keys.clone();
        dearest_first.cold_sort_by_key(|(field, key)| {
            (key.as_column().is_none(), !field.data_type.is_integer(), field.data_type.is_text())
        });
        let mut dropped = Vec::new();
        for (field, key) in dearest_first.into_iter().rev() {
            let others: Vec<_> =
                aggregate.keys.iter().filter(|(other, _)| *other != field).cloned().collect();
            let is_function = key.as_column().is_some() || is_determined(&key);
            if !others.is_empty()
                && is_function
                && key.reads_only(&dependencies.closure(plain(&others)))
            {
                aggregate.keys = others;
                dropped.push((field, key));
            }
        }
        let kept = &plain(&aggregate.keys) & &ids(aggregate.keys.iter().map(|(field, _)| field));
        let (computed, picked): (Vec<_>, Vec<_>) =
            dropped.into_iter().partition(|(_, key)| key.reads_only(&kept));
        // A key that passed through has its input's id, which an aggregate's result may not share.
        let passed = picked.iter().filter(|(field, key)| key.as_column() == Some(field));
        let renaming: Renaming = passed.map(|(field, _)| (field.id, field.fresh_copy())).collect();
        for (field, key) in picked {
            aggregate
                .aggregates
                .push((field, aggregates::call(AggregateFunction::AnyValue, vec![key])?.1));
        }
        input.rename(&renaming);
        let inputs = aggregate
            .aggregates
            .iter_mut()
            .flat_map(|(_, call)| call.args.iter_mut().chain(&mut call.filter));
        inputs
            .chain(aggregate.keys.iter_mut().map(|(_, key)| key))
            .for_each(|expr| expr.rename(&renaming));
        Ok(grouped(input, aggregate, computed))
    })
}

/// The aggregate of a group that has one row.
fn of_one_row(call: &AggregateCall) -> Option<Expr> {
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
    Some(when(call.filter.clone(), value))
}

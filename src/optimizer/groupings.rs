//! Makes groupings cheaper: fewer keys to hash, fewer aggregates to keep, or no grouping at all.

use super::Context;
use super::aggregates::{self, ignores_repeats, mean_from_sum};
use super::estimate::Estimate;
use super::keys::{Dependencies, is_determined, is_unique};
use super::simplify::simplify;
use super::terms::{ids, when};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::base::settings::keys::ANSWER_FROM_STATISTICS;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field, Op};
use crate::plan::{Aggregate, Operator, Plan, Renaming, Scan, ScanColumn, Values};
use crate::sql::Arithmetic;
use crate::types::{Batch, Column, DataType, Scalar};

/// Looking for dependent keys takes time that grows with the square of their number.
const MOST_KEYS: usize = 64;

/// Applies `rewrite` to each aggregate and its input, lowest first. It gives the plan that takes their place.
pub fn rewrite_aggregates(
    plan: Plan,
    rewrite: &mut dyn FnMut(Aggregate, Plan) -> Result<Plan>,
) -> Result<Plan> {
    plan.try_transform(&mut |mut plan| match plan.operator {
        Operator::Aggregate(aggregate) => rewrite(aggregate, plan.inputs.remove(0)),
        _ => Ok(plan),
    })
}

/// The aggregate, with columns computed from its output if there are any.
fn grouped(input: Plan, aggregate: Aggregate, computed: Vec<(Field, Expr)>) -> Plan {
    let plan = input.then(Operator::Aggregate(aggregate));
    if computed.is_empty() { plan } else { plan.extend(computed) }
}

/// A key that the other keys determine splits no group, so any of its values in the group will do.
/// And if the keys tell all rows apart, each row is a group.
pub fn reduce_keys(plan: Plan, context: &mut Context) -> Result<Plan> {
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

/// Computes nothing twice: a mean is a sum that is there already over a count, and counting a column that is never NULL is
/// counting rows.
pub fn share_aggregates(plan: Plan, context: &mut Context) -> Result<Plan> {
    rewrite_aggregates(plan, &mut |Aggregate { keys, aggregates: calls }, input| {
        let needs_facts = calls.iter().any(|(_, call)| {
            matches!(call.function, AggregateFunction::Count | AggregateFunction::Avg)
                && !call.args.is_empty()
        });
        let facts =
            if needs_facts { context.estimator.estimate_plan(&input) } else { Estimate::default() };
        let (mut kept, mut computed) = (Kept::default(), Vec::new());
        for (field, call) in &calls {
            let is_its_sum = |other: &AggregateCall| {
                other.function == AggregateFunction::Sum
                    && other.args == call.args
                    && other.filter == call.filter
            };
            let sum = (call.function == AggregateFunction::Avg)
                .then(|| calls.iter().find(|(_, other)| is_its_sum(other)))
                .flatten();
            let value = match sum
                .filter(|(_, sum)| facts.can_sum(sum) && !sum.args[0].is_volatile())
            {
                Some((sum_field, sum)) => {
                    let (count_field, count) =
                        aggregates::call(AggregateFunction::Count, call.args.clone())?;
                    let count = kept.add(
                        &count_field,
                        AggregateCall { filter: call.filter.clone(), ..count },
                        &facts,
                    );
                    mean_from_sum(kept.add(sum_field, sum.clone(), &facts), count, &call.data_type)
                }
                None => kept.add(field, call.clone(), &facts),
            };
            if value.as_column() != Some(field) {
                computed.push((field.clone(), value));
            }
        }
        Ok(grouped(input, Aggregate { keys, aggregates: kept.calls }, computed))
    })
}

/// Aggregates, none of them twice.
#[derive(Default)]
struct Kept {
    calls: Vec<(Field, AggregateCall)>,
    columns: hashbrown::HashMap<AggregateCall, Field>,
}

impl Kept {
    /// The column that holds the call's result, which is `field` unless an earlier call is the same.
    fn add(&mut self, field: &Field, mut call: AggregateCall, facts: &Estimate) -> Expr {
        if call.function == AggregateFunction::Count {
            call.args.retain(|arg| arg.can_fail() || facts.may_be_null(arg));
        }
        let is_volatile = call.args.iter().chain(&call.filter).any(Expr::is_volatile);
        if let Some(same) = self.columns.get(&call).filter(|_| !is_volatile) {
            return same.expr();
        }
        self.columns.insert(call.clone(), field.clone());
        self.calls.push((field.clone(), call));
        field.expr()
    }
}

/// The catalog knows each partition's key and its number of rows, which answers `count(*)`, `max(day)` and the like
/// without a scan.
pub fn answer_from_catalog(plan: Plan, context: &mut Context) -> Result<Plan> {
    if !context.settings.value(ANSWER_FROM_STATISTICS) {
        return Ok(plan);
    }
    rewrite_aggregates(plan, &mut |mut aggregate, input| {
        let is_answerable = |(_, call): &(Field, AggregateCall)| {
            ignores_repeats(call)
                || (call.function == AggregateFunction::Count && call.args.is_empty())
        };
        let operator = Operator::Aggregate(aggregate.clone());
        let rows = Field::new("rows", DataType::BigInt);
        let partitions = match &input.operator {
            Operator::Scan(scan) if aggregate.aggregates.iter().all(is_answerable) => {
                partition_list(scan, &rows)
            }
            _ => None,
        };
        let Some(partitions) =
            partitions.filter(|_| !operator.expressions().any(Expr::is_volatile))
        else {
            return Ok(input.then(operator));
        };
        let mut computed = Vec::new();
        for (field, call) in aggregate
            .aggregates
            .iter_mut()
            .filter(|(_, call)| call.function == AggregateFunction::Count)
        {
            let (total, sum) = aggregates::call(AggregateFunction::Sum, vec![rows.expr()])?;
            let count = aggregates::or_result_of_no_rows(total.expr(), call)?;
            computed.push((std::mem::replace(field, total), count));
            *call = AggregateCall { filter: call.filter.take(), ..sum };
        }
        Ok(grouped(Plan::new(Operator::Values(partitions), Vec::new()), aggregate, computed))
    })
}

/// For a scan of nothing but partition columns: one row for each partition that has any, with their number in `rows`.
fn partition_list(scan: &Scan, rows: &Field) -> Option<Values> {
    if !scan.filters.is_empty() {
        return None;
    }
    let partitions: Vec<_> =
        scan.partitions.iter().filter(|partition| partition.rows() > 0).collect();
    let mut values = Values { fields: Vec::new(), rows: Batch::new(Vec::new(), partitions.len()) };
    for (field, column) in &scan.columns {
        let ScanColumn::Partition(place) = *column else { return None };
        values.fields.push(field.clone());
        values.rows.columns.push(Column::from_scalars(
            &field.data_type,
            partitions.iter().map(|partition| &partition.key[place]),
        ));
    }
    let counts: Vec<_> =
        partitions.iter().map(|partition| Scalar::Int(partition.rows().into())).collect();
    values.fields.push(rows.clone());
    values.rows.columns.push(Column::from_scalars(&rows.data_type, &counts));
    Some(values)
}

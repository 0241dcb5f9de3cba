//! Finds several percentiles of one value together, and finds an exact percentile by sorting where
//! the values of one group might not fit in memory.
//!
//! ```text
//! median(x), percentile(x, 0.9)     ==>     p[0], p[1]
//!                                             percentile(x, array(0.5, 0.9)) AS p
//!
//! median(x) by k     ==>     any_value(m) by k
//!                              median(x) AS m, over each whole partition by k in the order of x
//! ```
//!
//! A sort and a window can spill. The aggregate is quicker, but holds a group's values.

use super::aggregates::{self, grouped, rewrite_aggregates};
use super::context::PassContext;
use super::estimate::Estimate;
use super::terms::null_unless;
use crate::base::dialect::Dialect;
use crate::base::error::Result;
use crate::expr::aggregate::{
    AggregateCall, AggregateFunction, MIN_COUNTED_VALUES, Percentiles, WindowCall, WindowFunction,
};
use crate::expr::coercion::subscript;
use crate::expr::{Expr, Field};
use crate::plan::{Aggregate, FrameSpec, Operator, Plan, SortKey, Window};
use crate::types::{DataType, Scalar, SortOrder};

/// What the aggregate takes for a value, with room to grow and a copy for merging.
const BYTES_PER_VALUE: f64 = 32.0;
/// Groups differ in size, so the largest is taken to have this many times the mean.
const SKEW: f64 = 8.0;

/// Replaces the calls that differ only in their fraction with one that is given all the fractions.
pub fn merge_calls(plan: Plan, _: &mut PassContext) -> Result<Plan> {
    rewrite_aggregates(plan, &mut |Aggregate { keys, aggregates: mut calls }, input| {
        let mut aggregates = Vec::new();
        let mut computed = Vec::new();
        while let Some((_, first)) = calls.first() {
            let shared = without_fraction(first).map(|(shared, _)| shared);
            let is_alike = |(_, call): &mut (Field, AggregateCall)| {
                without_fraction(call).is_some_and(|(other, _)| Some(other) == shared)
            };
            let alike: Vec<_> = calls.extract_if(.., is_alike).collect();
            match shared {
                None => aggregates.push(calls.remove(0)),
                Some(_) if alike.len() == 1 => aggregates.extend(alike),
                Some(mut merged) => {
                    let fractions = alike.iter().filter_map(|(_, call)| without_fraction(call));
                    let fractions = Scalar::List(fractions.map(|(_, fraction)| fraction).collect());
                    merged.data_type = DataType::Array(DataType::Double.into());
                    merged.args.insert(1, Expr::literal(fractions, merged.data_type.clone()));
                    let results = Field::new("percentiles", merged.data_type.clone());
                    for (place, (field, _)) in alike.into_iter().enumerate() {
                        let place = Expr::literal(place as i64, DataType::Int);
                        computed
                            .push((field, subscript(results.expr(), place, Dialect::default())?));
                    }
                    aggregates.push((results, merged));
                }
            }
        }
        Ok(grouped(input, Aggregate { keys, aggregates }, computed))
    })
}

/// For a call that gives one percentile: the call without its fraction, and that fraction.
fn without_fraction(call: &AggregateCall) -> Option<(AggregateCall, Scalar)> {
    use AggregateFunction::{Median, Percentile, PercentileApprox, PercentileCont, PercentileDisc};
    let function = match call.function {
        Median | Percentile | PercentileCont => Percentile,
        PercentileApprox | PercentileDisc => call.function,
        _ => return None,
    };
    if call.data_type != DataType::Double
        || call.args.iter().chain(&call.filter).any(Expr::is_volatile)
    {
        return None;
    }
    let mut shared = AggregateCall { function, ..call.clone() };
    let fraction = match call.function {
        Median => Scalar::Float(0.5),
        _ => shared.args.remove(1).as_literal()?.clone(),
    };
    Some((shared, fraction))
}

/// This is safe because a window's partitions are the groups, and every row of one gets its result.
pub fn sort_large_groups(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    rewrite_aggregates(plan, &mut |mut aggregate, mut input| {
        let is_exact = |call: &AggregateCall| Percentiles::exact(call).is_some();
        let keys: Vec<_> = aggregate.keys.iter().map(|(_, key)| key.clone()).collect();
        if !aggregate.aggregates.iter().any(|(_, call)| is_exact(call))
            || keys.iter().any(Expr::is_volatile)
        {
            return Ok(input.then(Operator::Aggregate(aggregate)));
        }
        let estimate = context.estimator.estimate_plan(&input);
        let group_rows = largest_group(&aggregate, &estimate);

        let mut windows: Vec<Window> = Vec::new();
        for (field, call) in aggregate.aggregates.iter_mut().filter(|(_, call)| is_exact(call)) {
            // Past a certain number, equal values are held once, with a count.
            let counted = MIN_COUNTED_VALUES as f64 + 2.0 * estimate.groups(&call.args[..1]);
            let values = group_rows.min(counted);
            let fits = values * BYTES_PER_VALUE < context.memory_limit as f64 / 3.0;
            let value = null_unless(call.filter.clone(), call.args[0].clone());
            if (fits && !context.settings.force_spill) || value.is_volatile() {
                continue;
            }
            let order_by = vec![SortKey { expr: value.clone(), order: SortOrder::ASCENDING }];
            let result = field.fresh_copy();
            let function = (result.clone(), over_partition(call, value), WHOLE_PARTITION);
            match windows.iter_mut().find(|window| window.order_by == order_by) {
                Some(window) => window.functions.push(function),
                None => windows.push(Window {
                    partition_by: keys.clone(),
                    order_by,
                    functions: vec![function],
                    top: None,
                }),
            }
            (_, *call) = aggregates::call(AggregateFunction::AnyValue, vec![result.expr()])?;
        }
        for window in windows {
            input = input.then(Operator::Window(window));
        }
        Ok(input.then(Operator::Aggregate(aggregate)))
    })
}

const WHOLE_PARTITION: FrameSpec = FrameSpec::WHOLE;

fn largest_group(aggregate: &Aggregate, input: &Estimate) -> f64 {
    let keys = || aggregate.keys.iter().map(|(_, key)| key);
    let commonest = |key: &Expr| {
        let common = key.as_column().map_or(Vec::new(), |column| input.heavy_hitters(column.id));
        common.into_iter().map(|(_, share)| share).fold(0.0, f64::max)
    };
    let known_share = keys().map(commonest).fold(1.0, f64::min);
    input.rows * known_share.max(SKEW / input.groups(keys())).min(1.0)
}

fn over_partition(call: &AggregateCall, value: Expr) -> WindowCall {
    WindowCall {
        function: WindowFunction::Aggregate(call.function),
        args: [value].into_iter().chain(call.args[1..].iter().cloned()).collect(),
        distinct: false,
        ignore_nulls: false,
        filter: None,
        data_type: call.data_type.clone(),
        on_loss: call.on_loss,
    }
}

//! Computes an aggregate once where a grouping asks for it several times.

use super::aggregates::{self, grouped, mean_from_sum, rewrite_aggregates};
use super::context::PassContext;
use super::estimate::Estimate;
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field};
use crate::plan::{Aggregate, Plan};

/// Drops repeated aggregates. This is safe because equal calls give equal results unless they are
/// volatile, a mean is its sum over its count, and counting a column that is never NULL is counting
/// rows.
pub fn share_aggregates(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    rewrite_aggregates(plan, &mut |Aggregate { keys, aggregates: calls }, input| {
        let needs_estimate = calls.iter().any(|(_, call)| {
            matches!(call.function, AggregateFunction::Count | AggregateFunction::Avg)
                && !call.args.is_empty()
        });
        let estimate = if needs_estimate {
            context.estimator.estimate_plan(&input)
        } else {
            Estimate::default()
        };
        let mut unique = UniqueCalls::default();
        let mut computed = Vec::new();
        for (field, call) in &calls {
            let value = match reusable_sum(call, &calls, &estimate) {
                Some((sum_field, sum)) => {
                    let (count_field, count) =
                        aggregates::call(AggregateFunction::Count, call.args.clone())?;
                    let count = unique.add(
                        &count_field,
                        AggregateCall { filter: call.filter.clone(), ..count },
                        &estimate,
                    );
                    mean_from_sum(
                        unique.add(sum_field, sum.clone(), &estimate),
                        count,
                        &call.data_type,
                    )
                }
                None => unique.add(field, call.clone(), &estimate),
            };
            if value.as_column() != Some(field) {
                computed.push((field.clone(), value));
            }
        }
        Ok(grouped(input, Aggregate { keys, aggregates: unique.calls }, computed))
    })
}

/// Aggregates, none of them twice.
#[derive(Default)]
struct UniqueCalls {
    calls: Vec<(Field, AggregateCall)>,
    columns: hashbrown::HashMap<AggregateCall, Field>,
}

impl UniqueCalls {
    /// The column that holds the call's result, which is `field` unless an earlier call is the
    /// same.
    fn add(&mut self, field: &Field, mut call: AggregateCall, estimate: &Estimate) -> Expr {
        if call.function == AggregateFunction::Count {
            call.args.retain(|arg| arg.can_fail() || estimate.may_be_null(arg));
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

/// If `mean` is an `avg`, the sum of the same values among `calls`, provided that it cannot
/// overflow.
fn reusable_sum<'c>(
    mean: &AggregateCall,
    calls: &'c [(Field, AggregateCall)],
    estimate: &Estimate,
) -> Option<&'c (Field, AggregateCall)> {
    if mean.function != AggregateFunction::Avg {
        return None;
    }
    let is_its_sum = |other: &AggregateCall| {
        other.function == AggregateFunction::Sum
            && other.args == mean.args
            && other.filter == mean.filter
    };
    calls
        .iter()
        .find(|(_, other)| is_its_sum(other))
        .filter(|(_, sum)| estimate.can_sum(sum) && !sum.args[0].is_volatile())
}

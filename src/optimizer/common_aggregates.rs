//! Computes an aggregate once where a grouping asks for it several times.

use super::aggregates::{self, grouped, mean_from_sum, rewrite_aggregates};
use super::context::PassContext;
use super::estimate::Estimate;
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field};
use crate::plan::{Aggregate, Plan};

/// Computes nothing twice: a mean is a sum that is there already over a count, and counting a
/// column that is never NULL is counting rows.
pub fn share_aggregates(plan: Plan, context: &mut PassContext) -> Result<Plan> {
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
    /// The column that holds the call's result, which is `field` unless an earlier call is the
    /// same.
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

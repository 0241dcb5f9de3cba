//! Moves constants out of sums, so that they are applied once for each group and not for each row.
//!
//! ```text
//! sum(x + 1), sum(2 * x)     ==>     sum(x) + 1 * count(x), 2 * sum(x)
//! ```
//!
//! The sums and counts that are left are often the same, and are then computed once.

use super::aggregates::{grouped, rewrite_aggregates};
use super::context::PassContext;
use super::estimate::Estimate;
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field, Op};
use crate::plan::{Aggregate, Plan};
use crate::sql::Arithmetic;
use crate::types::DataType;

/// This is safe for integers, which are not rounded, where the statistics show that nothing
/// overflows in either form.
pub fn move_constants_out(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    context.estimator.survey(&plan);
    rewrite_aggregates(plan, &mut |Aggregate { keys, aggregates: calls }, input| {
        let mut estimate = None;
        let mut aggregates = Vec::new();
        let mut computed = Vec::new();
        for (field, call) in calls {
            let is_linear = call.function == AggregateFunction::Sum
                && call.data_type == DataType::BigInt
                && has_constant_operand(&call.args[0])
                && !call.args.iter().chain(&call.filter).any(Expr::is_volatile)
                && !context.estimator.may_fail(&call.args[0]);
            if is_linear {
                let estimate =
                    estimate.get_or_insert_with(|| context.estimator.estimate_plan(&input));
                if let Some(value) = without_constant(&call, estimate, &mut aggregates)? {
                    computed.push((field, value));
                    continue;
                }
            }
            aggregates.push((field, call));
        }
        Ok(grouped(input, Aggregate { keys, aggregates }, computed))
    })
}

fn is_integer_constant(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(|value| !value.is_null())
}

fn has_constant_operand(expr: &Expr) -> bool {
    matches!(expr.op, Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply))
        && expr.args.iter().filter(|operand| is_integer_constant(operand)).count() == 1
}

/// The value of `sum`, from simpler aggregates that it adds to `aggregates`.
fn without_constant(
    sum: &AggregateCall,
    input: &Estimate,
    aggregates: &mut Vec<(Field, AggregateCall)>,
) -> Result<Option<Expr>> {
    let Expr { op, args: operands, .. } = &sum.args[0];
    let place = usize::from(is_integer_constant(&operands[0]));
    // A cast to a wider integer changes no sum, and would keep equal sums apart.
    let variable =
        operands[place].as_unchanged_column().map_or(operands[place].clone(), Field::expr);
    let constant = operands[1 - place].clone().cast(&DataType::BigInt).folded();
    let of_variable = |function| -> Result<_> {
        let call = AggregateCall::bind(function, vec![variable.clone()])?;
        Ok(AggregateCall { filter: sum.filter.clone(), ..call })
    };
    let plain_sum = of_variable(AggregateFunction::Sum)?;
    if !input.can_sum(sum) || !input.can_sum(&plain_sum) {
        return Ok(None);
    }

    let mut add = |call: AggregateCall| {
        let field = Field::new(call.function.name(), call.data_type.clone());
        aggregates.push((field.clone(), call));
        field.expr()
    };
    let total = add(plain_sum);
    let multiply = Op::Arithmetic(Arithmetic::Multiply);
    // A constant that is added comes once for each value.
    let constants = if *op == multiply {
        constant
    } else {
        let count = add(of_variable(AggregateFunction::Count)?);
        Expr::new(multiply, vec![constant, count], DataType::BigInt)
    };
    let operands = if place == 0 { vec![total, constants] } else { vec![constants, total] };
    Ok(Some(Expr::new(op.clone(), operands, DataType::BigInt)))
}

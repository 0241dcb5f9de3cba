//! Binds a call of an aggregate or window function by its name.

use super::registry::check;
use super::{AggregateCall, AggregateFunction, WindowCall, WindowFunction, collect, signature};
use crate::base::dialect::values::{IntegerOverflow, TextInMeans};
use crate::base::dialect::{Dialect, OnLoss};
use crate::base::error::{Result, bail};
use crate::expr::Expr;
use crate::types::{DataType, SortOrder};

impl AggregateCall {
    /// Checks and coerces the arguments, in the default dialect. Those that must be constant become
    /// literals, and must stay so.
    pub fn bind(function: AggregateFunction, args: Vec<Expr>) -> Result<Self> {
        bind_aggregate(function.name(), args, false, Dialect::default())
    }

    /// Binds `name(args) WITHIN GROUP (ORDER BY keys)`, or `name(args ORDER BY keys)`.
    ///
    /// The keys become further arguments, so that a rewrite of the plan sees them as it sees any
    /// other.
    pub fn bind_ordered(
        name: &str,
        args: Vec<Expr>,
        distinct: bool,
        keys: Vec<(Expr, SortOrder)>,
        dialect: Dialect,
    ) -> Result<AggregateCall> {
        use AggregateFunction::{
            CollectList, CollectSet, PercentileCont, PercentileDisc, StringAgg,
        };
        use WindowFunction::Aggregate;

        match (WindowFunction::named(name), &keys[..]) {
            (None, _) | (_, []) => bind_aggregate(name, args, distinct, dialect),
            (Some(Aggregate(PercentileCont | PercentileDisc)), [(key, order)])
                if args.len() == 1 =>
            {
                // `percentile_cont(p) WITHIN GROUP (ORDER BY x)` is `percentile_cont(x, p)`. A
                // third argument marks a descending order.
                let args = [key.clone()].into_iter().chain(args).collect();
                let mut call = bind_aggregate(name, args, distinct, dialect)?;
                if order.descending {
                    call.args.push(Expr::boolean(true));
                }
                Ok(call)
            }
            (Some(Aggregate(PercentileCont | PercentileDisc)), _) => {
                bail!(Invalid, "{name} takes one fraction, and one key in WITHIN GROUP")
            }
            (Some(Aggregate(CollectList | CollectSet | StringAgg)), _) => {
                let value = args.first().cloned();
                let mut call = bind_aggregate(name, args, distinct, dialect)?;
                let drops_duplicates = distinct || call.function == CollectSet;
                if drops_duplicates && keys.iter().any(|(key, _)| Some(key) != value.as_ref()) {
                    bail!(Invalid, "{name} of distinct values can be ordered only by those values");
                }
                call.args.extend(
                    keys.into_iter().flat_map(|(key, order)| [key, collect::order_argument(order)]),
                );
                Ok(call)
            }
            _ => bail!(Unsupported, "{name} does not take ORDER BY or WITHIN GROUP"),
        }
    }
}

impl WindowCall {
    pub fn bind(
        name: &str,
        mut args: Vec<Expr>,
        distinct: bool,
        mut ignore_nulls: bool,
        dialect: Dialect,
    ) -> Result<WindowCall> {
        use WindowFunction::{Aggregate, FirstValue, Lag, LastValue, Lead, NthValue};

        let (function, data_type) = check(name, &mut args, distinct, dialect)?;
        let name = function.name();
        match function {
            // Hive's second argument is another way to write IGNORE NULLS.
            FirstValue | LastValue if args.len() == 2 => {
                ignore_nulls |= signature::constant_flag(&args.remove(1))
                    .map_err(|error| error.context(name))?;
            }
            FirstValue | LastValue | NthValue | Lag | Lead | Aggregate(_) => {}
            _ if ignore_nulls => bail!(Invalid, "{name} does not take IGNORE NULLS"),
            _ => {}
        }
        let aggregate = function.as_aggregate();
        let on_loss =
            aggregate.map_or(OnLoss::Fail, |aggregate| on_overflow(aggregate, &data_type, dialect));
        let distinct = distinct && !aggregate.is_some_and(AggregateFunction::ignores_duplicates);
        Ok(WindowCall { function, args, distinct, ignore_nulls, filter: None, data_type, on_loss })
    }

    /// The aggregate, over each frame.
    pub fn of_aggregate(call: AggregateCall) -> Self {
        let AggregateCall { function, args, distinct, filter, data_type, on_loss } = call;
        let function = WindowFunction::Aggregate(function);
        Self { function, args, distinct, ignore_nulls: false, filter, data_type, on_loss }
    }

    /// `row_number()`, for the rewrites that number rows.
    pub fn row_number() -> Result<Self> {
        Self::bind(WindowFunction::RowNumber.name(), Vec::new(), false, false, Dialect::default())
    }
}

fn bind_aggregate(
    name: &str,
    mut args: Vec<Expr>,
    distinct: bool,
    dialect: Dialect,
) -> Result<AggregateCall> {
    // Outside a window, Hive 4's planner turns a mean into a sum over a count. So text that is no
    // number counts as zero, as it does in a sum.
    if AggregateFunction::named(name) == Some(AggregateFunction::Avg)
        && let [text] = &mut args[..]
        && text.data_type.is_string()
        && dialect.values.text_in_means == TextInMeans::Zero
    {
        signature::number_or_zero(text, dialect)?;
    }
    let (function, data_type) = check(name, &mut args, distinct, dialect)?;
    let Some(function) = function.as_aggregate() else {
        bail!(Invalid, "{} is a window function and needs an OVER clause", function.name());
    };
    let on_loss = on_overflow(function, &data_type, dialect);
    let distinct = distinct && !function.ignores_duplicates();
    Ok(AggregateCall { function, args, distinct, filter: None, data_type, on_loss })
}

/// Only a total of decimals or integers depends on the dialect. Any other call is the same in all of them.
fn on_overflow(function: AggregateFunction, result: &DataType, dialect: Dialect) -> OnLoss {
    match (function, result) {
        (AggregateFunction::Sum | AggregateFunction::Avg, DataType::Decimal { .. }) => {
            dialect.on_loss
        }
        (AggregateFunction::Sum, DataType::BigInt)
            if dialect.values.integer_overflow == IntegerOverflow::Wrap =>
        {
            dialect.on_loss
        }
        _ => OnLoss::Fail,
    }
}

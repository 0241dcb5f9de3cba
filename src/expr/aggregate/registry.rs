//! The list of aggregate and window functions, with the rule that types each.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::choose::{AnyValue, Best};
use super::count::Count;
use super::fold::{Fold, Operation};
use super::signature::{self, Rule};
use super::sum::{Average, Sum};
use super::{Accumulator, AggregateCall, WindowCall};
use crate::error::{Result, bail, error};
use crate::expr::{Expr, FunctionInfo, FunctionKind};
use crate::types::DataType;

type NewAccumulator = fn(&AggregateCall) -> Box<dyn Accumulator>;

struct Definition {
    info: FunctionInfo,
    arguments: RangeInclusive<usize>,
    rule: Rule,
    /// `None` for a function that only a window can compute.
    accumulator: Option<NewAccumulator>,
}

const fn aggregate(
    (names, usage, summary): (&'static [&'static str], &'static str, &'static str),
    arguments: RangeInclusive<usize>,
    rule: Rule,
    accumulator: NewAccumulator,
) -> Definition {
    let info = FunctionInfo { names, kind: FunctionKind::Aggregate, usage, summary };
    Definition { info, arguments, rule, accumulator: Some(accumulator) }
}

const fn window(
    (names, usage, summary): (&'static [&'static str], &'static str, &'static str),
    arguments: RangeInclusive<usize>,
    rule: Rule,
) -> Definition {
    Definition {
        info: FunctionInfo { names, kind: FunctionKind::Window, usage, summary },
        arguments,
        rule,
        accumulator: None,
    }
}

const ANY_NUMBER: RangeInclusive<usize> = 0..=usize::MAX;

#[rustfmt::skip]
static DEFINITIONS: &[Definition] = &[
    aggregate((&["count"], "count(* | x, ...)", "The number of rows, or of rows in which no argument is NULL."),
        ANY_NUMBER, |_| Ok(DataType::BigInt), |_| Box::new(Count::default())),
    aggregate((&["count_if"], "count_if(condition)", "The number of rows for which the condition is true."),
        1..=1, signature::count_if, |_| Box::new(Count::default())),
    aggregate((&["sum"], "sum(x)", "The total: BIGINT for integers, ten more digits for a DECIMAL, otherwise DOUBLE."),
        1..=1, signature::sum, |call| Box::new(Sum::new(call))),
    aggregate((&["avg", "mean"], "avg(x)", "The mean: four more decimal places for a DECIMAL, otherwise DOUBLE."),
        1..=1, signature::average, |call| Box::new(Average::new(call))),
    aggregate((&["min"], "min(x)", "The least value."),
        1..=1, signature::as_first, |call| extreme(call, Operation::Min, Ordering::Less)),
    aggregate((&["max"], "max(x)", "The greatest value."),
        1..=1, signature::as_first, |call| extreme(call, Operation::Max, Ordering::Greater)),
    aggregate((&["min_by", "arg_min"], "min_by(x, key)", "The value of x in the row with the least key."),
        2..=2, signature::as_first, |call| Box::new(Best::new(call, Ordering::Less))),
    aggregate((&["max_by", "arg_max"], "max_by(x, key)", "The value of x in the row with the greatest key."),
        2..=2, signature::as_first, |call| Box::new(Best::new(call, Ordering::Greater))),
    aggregate((&["any_value"], "any_value(x)", "One of the values that are not NULL."),
        1..=1, signature::as_first, |call| Box::new(AnyValue::new(call))),
    aggregate((&["bool_and", "every"], "bool_and(condition)", "Whether every value is true."),
        1..=1, signature::boolean, |call| Box::new(Fold::new(Operation::Min, &call.data_type))),
    aggregate((&["bool_or"], "bool_or(condition)", "Whether any value is true."),
        1..=1, signature::boolean, |call| Box::new(Fold::new(Operation::Max, &call.data_type))),
    aggregate((&["bit_and"], "bit_and(n)", "The bits that are set in every integer."),
        1..=1, signature::integer, |call| Box::new(Fold::new(Operation::And, &call.data_type))),
    aggregate((&["bit_or"], "bit_or(n)", "The bits that are set in any integer."),
        1..=1, signature::integer, |call| Box::new(Fold::new(Operation::Or, &call.data_type))),
    aggregate((&["bit_xor"], "bit_xor(n)", "The bits that are set in an odd number of the integers."),
        1..=1, signature::integer, |call| Box::new(Fold::new(Operation::Xor, &call.data_type))),

    window((&["row_number"], "row_number()", "The row's place in its partition, from 1."),
        0..=0, |_| Ok(DataType::Int)),
    window((&["rank"], "rank()", "One more than the number of rows that sort before this one."),
        ANY_NUMBER, |args| signature::ranking(args, DataType::Int)),
    window((&["dense_rank"], "dense_rank()", "One more than the number of distinct keys that sort before this row's."),
        ANY_NUMBER, |args| signature::ranking(args, DataType::Int)),
    window((&["percent_rank"], "percent_rank()", "(rank - 1) / (rows in the partition - 1), or 0 for a lone row."),
        ANY_NUMBER, |args| signature::ranking(args, DataType::Double)),
    window((&["cume_dist"], "cume_dist()", "The share of the partition's rows that do not sort after this one."),
        ANY_NUMBER, |args| signature::ranking(args, DataType::Double)),
    window((&["ntile"], "ntile(n)", "Which of n nearly equal parts of the partition the row is in, from 1."),
        1..=1, signature::ntile),
    window((&["lag"], "lag(x[, offset[, default]])", "The value of x one row, or offset rows, earlier."),
        1..=3, signature::shift),
    window((&["lead"], "lead(x[, offset[, default]])", "The value of x one row, or offset rows, later."),
        1..=3, signature::shift),
    window((&["first_value"], "first_value(x[, ignore_nulls])", "The value of x in the frame's first row."),
        1..=2, signature::as_first),
    window((&["last_value"], "last_value(x[, ignore_nulls])", "The value of x in the frame's last row."),
        1..=2, signature::as_first),
    window((&["nth_value"], "nth_value(x, n)", "The value of x in the frame's nth row, from 1."),
        2..=2, signature::nth_value),
];

fn extreme(call: &AggregateCall, operation: Operation, better: Ordering) -> Box<dyn Accumulator> {
    if call.data_type.is_text() || call.data_type.is_nested() {
        return Box::new(Best::new(call, better));
    }
    Box::new(Fold::new(operation, &call.data_type))
}

/// The aggregate and window functions' part of the registry.
pub fn functions() -> Vec<FunctionInfo> {
    DEFINITIONS.iter().map(|definition| definition.info).collect()
}

fn find(name: &str) -> Option<&'static Definition> {
    DEFINITIONS.iter().find(|definition| definition.info.names.contains(&name))
}

pub fn is_aggregate(name: &str) -> bool {
    find(name).is_some_and(|definition| definition.accumulator.is_some())
}

pub fn accumulator(call: &AggregateCall) -> Box<dyn Accumulator> {
    find(call.name).and_then(|definition| definition.accumulator).expect("a bound call names an aggregate")(call)
}

/// The canonical name and the result's type.
fn check(name: &str, args: &mut Vec<Expr>, distinct: bool) -> Result<(&'static str, DataType)> {
    let names = DEFINITIONS.iter().flat_map(|definition| definition.info.names);
    let unknown = || error!(NotFound, "no aggregate or window function \"{name}\"").suggesting(name, names);
    let Definition { info, arguments, rule, accumulator } = find(name).ok_or_else(unknown)?;
    let usage = || format!("write {}", info.usage);
    if !arguments.contains(&args.len()) {
        let plural = if args.len() == 1 { "" } else { "s" };
        return Err(error!(Invalid, "{name} cannot take {} argument{plural}", args.len()).with_hint(usage()));
    }
    if distinct && (accumulator.is_none() || args.is_empty()) {
        return Err(error!(Invalid, "DISTINCT has no meaning in this call of {name}").with_hint(usage()));
    }
    let data_type = rule(args).map_err(|error| error.context(name).with_hint(usage()))?;
    Ok((info.names[0], data_type))
}

pub fn bind_aggregate(name: &str, mut args: Vec<Expr>, distinct: bool) -> Result<AggregateCall> {
    let (name, data_type) = check(name, &mut args, distinct)?;
    if !is_aggregate(name) {
        bail!(Invalid, "{name} is a window function and needs an OVER clause");
    }
    Ok(AggregateCall { name, args, distinct, filter: None, data_type })
}

pub fn bind_window(name: &str, mut args: Vec<Expr>, distinct: bool, mut ignore_nulls: bool) -> Result<WindowCall> {
    let (name, data_type) = check(name, &mut args, distinct)?;
    match name {
        "first_value" | "last_value" if args.len() == 2 => {
            ignore_nulls |= signature::constant_flag(&args.remove(1)).map_err(|error| error.context(name))?;
        }
        "first_value" | "last_value" | "nth_value" | "lag" | "lead" => {}
        _ if ignore_nulls && !is_aggregate(name) => bail!(Invalid, "{name} does not take IGNORE NULLS"),
        _ => {}
    }
    Ok(WindowCall { name, args, distinct, ignore_nulls, filter: None, data_type })
}

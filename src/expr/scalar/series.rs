//! Arrays of numbers or times at equal steps.

use super::time_parts::TimeUnit;
use super::{Builtin, function};
use crate::base::dialect::Library;
use crate::base::error::{Result, bail};
use crate::expr::binding::Parameter::{Any, Integer, Timestamp};
use crate::expr::binding::ScalarCall;
use crate::expr::coercion::temporal::DAY;
use crate::expr::coercion::unify_args;
use crate::expr::function::any_null;
use crate::expr::{Allowance, Expr};
use crate::types::{Column, ColumnData, DataType, Lists, Scalar};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["sequence"],
        "sequence(first, last[, step])",
        "The integers, dates or timestamps from `first` to `last`. The step is by default 1 or a day, in the direction of `last`.",
        sequence,
    ),
    function(
        &["generate_series"],
        "generate_series([first, ]last[, step])",
        "Like `sequence`, by default from 0 and upwards. Dates become timestamps. In FROM, it gives rows.",
        |call| ascending(call, End::Included),
    ),
    function(
        &["range"],
        "range([first, ]end[, step])",
        "Like `generate_series`, without `end`.",
        |call| ascending(call, End::Excluded),
    ),
];

/// The longest array that a series makes.
const MAX_ELEMENTS: i128 = 1 << 24;

#[derive(Clone, Copy, PartialEq)]
enum End {
    Included,
    Excluded,
}

fn is_time(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date | DataType::Timestamp)
}

fn sequence(mut call: ScalarCall) -> Result<Expr> {
    if !is_time(call.type_of(0)) && !is_time(call.type_of(1)) {
        call = call.takes_some(2, &[Integer; 3])?;
        let element = unify_args(&mut call, "the arguments of sequence")?;
        return series(call, element, End::Included);
    }
    let has_dates = ![0, 1].iter().any(|&arg| *call.type_of(arg) == DataType::Timestamp);
    series(
        of_times(call)?,
        if has_dates { DataType::Date } else { DataType::Timestamp },
        End::Included,
    )
}

fn ascending(mut call: ScalarCall, end: End) -> Result<Expr> {
    let has_interval =
        matches!(call.type_of(2), DataType::IntervalDayTime | DataType::IntervalYearMonth);
    if has_interval || is_time(call.type_of(0)) {
        if call.args.len() == 2 {
            call.args.push(Expr::literal(Scalar::Int(DAY), DataType::IntervalDayTime));
        }
        return series(of_times(call)?, DataType::Timestamp, end);
    }
    if call.args.len() == 1 {
        call.args.insert(0, Expr::literal(0i64, DataType::BigInt));
    }
    if call.args.len() == 2 {
        call.args.push(Expr::literal(1i64, DataType::BigInt));
    }
    series(call.takes(&[Integer; 3])?, DataType::BigInt, end)
}

fn of_times(call: ScalarCall) -> Result<ScalarCall> {
    let call = call.takes_some(2, &[Timestamp, Timestamp, Any])?;
    match call.type_of(2) {
        DataType::IntervalDayTime | DataType::IntervalYearMonth | DataType::Null => Ok(call),
        _ => Err(call.expected(2, "an interval")),
    }
}

/// The bounds are integers or timestamps. If `element` is DATE, each timestamp gives its date.
fn series(mut call: ScalarCall, element: DataType, end: End) -> Result<Expr> {
    let step_type = call.type_of(2).clone();
    let allowance = call.context.allowance;
    let must_reach = call.dialect.library == Library::Spark;
    call.rules();
    call.fallible().allocating().columns(DataType::Array(element.clone().into()), move |args| {
        let nulls = any_null(&args.columns);
        let mut items = Vec::new();
        let mut offsets = vec![0];
        let has_values = nulls.as_ref().is_none_or(|nulls| nulls.null_count() < args.rows);
        let numbers: Vec<_> = args.columns.iter().filter(|_| has_values).map(Column::wides).collect();
        for row in 0..args.rows {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                let [first, last] = [0, 1].map(|arg| numbers[arg][row]);
                let direction = if last < first { -1 } else { 1 };
                let step = numbers.get(2).map_or(direction * if is_time(&element) { DAY } else { 1 }, |steps| steps[row]);
                if (step == 0 && !(must_reach && first == last)) || (must_reach && first != last && step.signum() != direction) {
                    bail!(Data, "the step of a sequence cannot be 0, or under emulate=spark lead away from its end");
                }
                let last = if end == End::Excluded { last - step.signum() } else { last };
                add_series(&mut items, first, last, TimeUnit::of_interval(step, &step_type), allowance)?;
            }
            offsets.push(items.len() as u32);
        }
        if element == DataType::Date {
            items.iter_mut().for_each(|time| *time = time.div_euclid(DAY));
        }
        let items = if items.is_empty() { Column::from_scalars(&element, []) } else { Column::from_wides(items) };
        Ok(Column::new(ColumnData::List(Lists { offsets: offsets.into(), items: items.into() }), nulls))
    })
}

/// A step that is no interval of months counts in the units of the bounds.
fn add_series(
    items: &mut Vec<i128>,
    first: i128,
    last: i128,
    step: TimeUnit,
    allowance: Allowance,
) -> Result<()> {
    match step {
        TimeUnit::Nanos(step) => {
            let steps =
                if step == 0 { 0 } else { ((last - first) * step.signum()).div_euclid(step.abs()) };
            if steps >= MAX_ELEMENTS {
                bail!(Limit, "a sequence may have at most {MAX_ELEMENTS} elements");
            }
            let count = (steps + 1).max(0) as usize;
            allowance.check_batch((items.len() + count) * size_of::<i64>())?;
            items.extend((0..count).map(|at| first + at as i128 * step));
        }
        TimeUnit::Months(0) => items.push(first),
        TimeUnit::Months(months) => {
            let is_within = |time: &i128| if months > 0 { *time <= last } else { *time >= last };
            items.extend((0..).map_while(|count| step.add(first, count).filter(is_within)));
            allowance.check_batch(items.len() * size_of::<i64>())?;
        }
    }
    Ok(())
}

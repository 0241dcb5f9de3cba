//! Intervals, and the operators on dates, timestamps and intervals.

use arrow_buffer::i256;

use super::call::Parameter::{Integer, Number, Text};
use super::date::{add_days, add_months, in_calendar};
use super::rows::Row;
use super::{Builtin, Call, function};
use crate::base::dialect::Dialect;
use crate::base::error::{Result, error};
use crate::expr::Expr;
use crate::expr::decimal::{divide_long, power_of_ten, precision_and_scale};
use crate::sql::Arithmetic;
use crate::types::DataType;
use crate::types::parse::{NANOS_PER_DAY, NANOS_PER_SECOND, TIMESTAMP_RANGE, split_timestamp};

const DAY: i128 = NANOS_PER_DAY as i128;
const SECOND: i128 = NANOS_PER_SECOND as i128;

/// The places kept of a floating-point factor.
const FLOAT_FACTOR_SCALE: u8 = 19;

pub const FUNCTIONS: &[Builtin] = &[
    function(&["to_years"], "to_years(n)", "`INTERVAL (n) YEAR`.", |call| {
        units(call, 12, DataType::IntervalYearMonth)
    }),
    function(&["to_months"], "to_months(n)", "`INTERVAL (n) MONTH`.", |call| {
        units(call, 1, DataType::IntervalYearMonth)
    }),
    function(&["to_weeks"], "to_weeks(n)", "`INTERVAL (n) WEEK`.", |call| {
        units(call, 7 * DAY, DataType::IntervalDayTime)
    }),
    function(&["to_days"], "to_days(n)", "`INTERVAL (n) DAY`.", |call| {
        units(call, DAY, DataType::IntervalDayTime)
    }),
    function(&["to_hours"], "to_hours(n)", "`INTERVAL (n) HOUR`.", |call| {
        units(call, 3600 * SECOND, DataType::IntervalDayTime)
    }),
    function(&["to_minutes"], "to_minutes(n)", "`INTERVAL (n) MINUTE`.", |call| {
        units(call, 60 * SECOND, DataType::IntervalDayTime)
    }),
    function(
        &["to_seconds"],
        "to_seconds(n)",
        "`INTERVAL (n) SECOND`, where `n` may have a fraction.",
        |call| {
            let call = if call.type_of(0).is_string() {
                call.takes(&[Text])
            } else {
                call.takes(&[Number])
            }?;
            let call = call.casting(0, &DataType::Decimal { precision: 30, scale: 9 });
            interval(call, DataType::IntervalDayTime, |row| Some(row.wide(0)))
        },
    ),
    function(
        &["interval_year_month"],
        "interval_year_month(s)",
        "The interval that `'1-2'` spells.",
        |call| {
            Ok(call.takes(&[Text])?.casting_openly(0, &DataType::IntervalYearMonth).args.remove(0))
        },
    ),
    function(
        &["interval_day_time"],
        "interval_day_time(s)",
        "The interval that `'1 02:03:04.5'` spells.",
        |call| {
            Ok(call.takes(&[Text])?.casting_openly(0, &DataType::IntervalDayTime).args.remove(0))
        },
    ),
];

fn units(call: Call, unit: i128, result: DataType) -> Result<Expr> {
    interval(call.takes(&[Integer])?, result, move |row| Some(row.wide(0) * unit))
}

/// An interval has at most as many months, or days, as an INT can count.
fn interval(
    call: Call,
    result: DataType,
    compute: impl Fn(Row) -> Option<i128> + Send + Sync + 'static,
) -> Result<Expr> {
    let limit = i128::from(i32::MAX) * if result == DataType::IntervalDayTime { DAY } else { 1 };
    call.lossy().wides(result, move |row| {
        let length = Some(compute(row)?).filter(|length| (-limit..=limit).contains(length));
        row.or_lose(length, || error!(Data, "the interval is too long"))
    })
}

/// `None` if the operator means nothing for these types.
pub fn temporal_arithmetic(
    op: Arithmetic,
    left: Expr,
    right: Expr,
    dialect: Dialect,
) -> Result<Option<Expr>> {
    use DataType::{Date, IntervalDayTime, IntervalYearMonth, Null, Timestamp};
    let is_interval = |value: &Expr| matches!(value.data_type, IntervalYearMonth | IntervalDayTime);
    let is_time =
        |value: &Expr| matches!(value.data_type, Date | Timestamp) || value.data_type.is_string();
    let swaps = match op {
        Arithmetic::Add => is_time(&right) && !is_time(&left),
        Arithmetic::Multiply => is_interval(&right),
        _ => false,
    };
    let (left, right) = if swaps { (right, left) } else { (left, right) };
    let (left_type, right_type) = (left.data_type.clone(), right.data_type.clone());
    let (starts_at_time, ends_at_time) = (is_time(&left), is_time(&right));
    let whole_days =
        right.as_literal().and_then(|value| value.as_int()).filter(|nanos| nanos % DAY == 0);
    let sign = if op == Arithmetic::Subtract { -1 } else { 1 };
    let mut call = Call::operator(op.symbol(), vec![left, right], dialect);
    Ok(Some(match (op, &left_type, &right_type) {
        (
            Arithmetic::Multiply | Arithmetic::Divide,
            IntervalYearMonth | IntervalDayTime,
            factor,
        ) if factor.is_numeric() => {
            let scale = precision_and_scale(factor).map_or(FLOAT_FACTOR_SCALE, |(_, scale)| scale);
            let call =
                call.casting(1, &DataType::Decimal { precision: DataType::MAX_PRECISION, scale });
            interval(call, left_type, move |row| {
                let [length, factor, one] =
                    [row.wide(0), row.wide(1), power_of_ten(scale)].map(i256::from_i128);
                let (times, over) =
                    if op == Arithmetic::Multiply { (factor, one) } else { (one, factor) };
                let over = Some(over).filter(|over| *over != i256::ZERO)?;
                Some(divide_long(length.checked_mul(times)?, over).unwrap_or(i128::MAX))
            })?
        }
        _ if !matches!(op, Arithmetic::Add | Arithmetic::Subtract) => return Ok(None),
        (_, Null, other) | (_, other, Null) if !other.is_nested() => Expr::null(other.clone()),
        (_, IntervalYearMonth, IntervalYearMonth) | (_, IntervalDayTime, IntervalDayTime) => {
            interval(call, left_type, move |row| Some(row.wide(0) + row.wide(1) * sign))?
        }
        (_, Date, days) if days.is_integer() => add_days(call, sign as i64)?,
        // The result is a TIMESTAMP, but a comparison can see that it is only a date.
        (_, Date, IntervalDayTime) if let Some(nanos) = whole_days => {
            call.args[1] = Expr::literal((nanos / DAY) as i64, DataType::BigInt);
            add_days(call, sign as i64)?.folded().cast(&Timestamp).folded()
        }
        (_, Date, IntervalYearMonth) => call.lossy().ints(Date, move |row| {
            in_calendar(row, add_months(row.int(0), row.int(1) * sign as i64))
        })?,
        (_, _, IntervalYearMonth) if starts_at_time => {
            call.casting(0, &Timestamp).lossy().wides(Timestamp, move |row| {
                let (days, nanos) = split_timestamp(row.wide(0));
                let later = in_calendar(row, add_months(days, row.int(1) * sign as i64))?;
                Some(i128::from(later) * DAY + i128::from(nanos))
            })?
        }
        (_, _, IntervalDayTime) if starts_at_time => {
            call.casting(0, &Timestamp).lossy().wides(Timestamp, move |row| {
                in_calendar(
                    row,
                    Some(row.wide(0) + row.wide(1) * sign)
                        .filter(|nanos| TIMESTAMP_RANGE.contains(nanos)),
                )
            })?
        }
        (Arithmetic::Subtract, ..) if starts_at_time && ends_at_time => {
            interval(call.casting(0, &Timestamp).casting(1, &Timestamp), IntervalDayTime, |row| {
                Some(row.wide(0) - row.wide(1))
            })?
        }
        _ => return Ok(None),
    }))
}

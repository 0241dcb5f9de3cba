//! The operators on dates, timestamps and intervals. Each is bound as a call with its own kernel.

use arrow_buffer::i256;

use crate::base::dialect::Dialect;
use crate::base::error::{Error, Result, error};
use crate::expr::Expr;
use crate::expr::binding::{Call, Parameter, Row};
use crate::expr::calendar::add_months;
use crate::expr::decimal::{divide_long, power_of_ten, precision_and_scale};
use crate::expr::function::any_null;
use crate::expr::kernels::lanes;
use crate::sql::Arithmetic;
use crate::types::parse::{DATE_RANGE, NANOS_PER_DAY, TIMESTAMP_RANGE, split_timestamp};
use crate::types::{Column, Data, DataType};

/// In nanoseconds, which is the unit of a timestamp and of a day-time interval.
pub const DAY: i128 = NANOS_PER_DAY as i128;

/// The places kept of a floating-point factor.
const FLOAT_FACTOR_SCALE: u8 = 19;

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

/// An interval has at most as many months, or days, as an INT can count.
pub fn interval(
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

/// `sign` is 1 or -1.
pub fn add_days(call: Call, sign: i64) -> Result<Expr> {
    let on_loss = call.dialect.on_loss;
    call.takes(&[Parameter::Date, Parameter::Integer])?.lossy_columns(
        DataType::Date,
        move |args, tally| {
            let [dates, days] = [0, 1].map(|arg| {
                lanes::ints(&args.columns[arg]).expect("the argument is a date or an integer")
            });
            let (dates, ()) = lanes::zip(&dates, &days, args.rows, move |_, date, days| {
                date.wrapping_add(days.wrapping_mul(sign))
            });
            let in_range = lanes::test(&dates, |date| DATE_RANGE.contains(&date));
            let outside = Column::new(Data::Bool(!&in_range), any_null(&args.columns));
            tally.lose(on_loss, outside.trues().count_set_bits(), outside_calendar)?;
            Ok(Column::new(Data::Int(dates.into()), Some(in_range.into())))
        },
    )
}

/// The result of a lossy call, which is lost if there is none.
#[inline]
pub fn in_calendar<T>(row: Row, time: Option<T>) -> Option<T> {
    row.or_lose(time, outside_calendar)
}

fn outside_calendar() -> Error {
    error!(Data, "a date would be outside the years 0 to 9999")
}

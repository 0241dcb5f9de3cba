//! The operators on dates, timestamps and intervals. Each is bound as a call with its own kernel.

use crate::base::dialect::values::DaysAfterDate;
use arrow_buffer::i256;

use crate::base::dialect::Dialect;
use crate::base::dialect::Library;
use crate::base::error::{Error, Result, error};
use crate::expr::Expr;
use crate::expr::binding::{ArgRow, Parameter, ScalarCall};
use crate::expr::calendar::{add_months, timestamp_at};
use crate::expr::decimal::{divide_long, power_of_ten, precision_and_scale};
use crate::expr::function::any_null;
use crate::expr::kernels::lanes;
use crate::sql::Arithmetic;
use crate::types::parse::{DATE_RANGE, NANOS_PER_DAY, TIMESTAMP_RANGE, split_timestamp};
use crate::types::{Column, ColumnData, DataType};

/// In nanoseconds, which is the unit of a timestamp and of a day-time interval.
pub const DAY: i128 = NANOS_PER_DAY as i128;

/// The places kept of a floating-point factor.
const FLOAT_FACTOR_SCALE: u8 = 19;

/// Binds `left op right`, where some operand is no number. `None` if the operator means nothing for
/// these types.
pub fn temporal_arithmetic(
    op: Arithmetic,
    mut left: Expr,
    mut right: Expr,
    dialect: Dialect,
) -> Result<Option<Expr>> {
    use DataType::{Date, IntervalDayTime, IntervalYearMonth, Null, Timestamp};

    // Operators that commute are put in one order: `time + amount`, and `interval * factor`.
    let swaps = match op {
        Arithmetic::Add => is_time(&right.data_type) && !is_time(&left.data_type),
        Arithmetic::Multiply => is_interval(&right.data_type),
        _ => false,
    };
    if swaps {
        std::mem::swap(&mut left, &mut right);
    }
    let left_type = left.data_type.clone();
    let right_type = right.data_type.clone();
    let whole_days =
        right.as_literal().and_then(|value| value.as_int()).filter(|nanos| nanos % DAY == 0);
    let mut call = ScalarCall::operator(op.symbol(), vec![left, right], dialect);

    let sign = match op {
        Arithmetic::Add => 1,
        Arithmetic::Subtract => -1,
        Arithmetic::Multiply | Arithmetic::Divide
            if is_interval(&left_type) && right_type.is_numeric() =>
        {
            return scale_interval(call, op).map(Some);
        }
        _ => return Ok(None),
    };
    Ok(Some(match (&left_type, &right_type) {
        (Null, other) | (other, Null) if !other.is_nested() => Expr::null(other.clone()),
        (IntervalYearMonth, IntervalYearMonth) | (IntervalDayTime, IntervalDayTime) => {
            interval(call, left_type, move |row| Some(row.wide(0) + row.wide(1) * sign))?
        }
        (Date, days) if days.is_integer() => add_days(call, sign as i64)?,
        // The result is a TIMESTAMP, but a comparison can see that it is only a date.
        (Date, IntervalDayTime) if let Some(nanos) = whole_days => {
            call.args[1] = Expr::literal((nanos / DAY) as i64, DataType::BigInt);
            let date = add_days(call, sign as i64)?.folded();
            match dialect.values.days_after_date {
                DaysAfterDate::Timestamp => date.cast(&Timestamp).folded(),
                DaysAfterDate::Date => date,
            }
        }
        (Date, IntervalYearMonth) => call.lossy().ints(Date, move |row| {
            in_calendar(row, add_months(row.int(0), row.int(1) * sign as i64))
        })?,
        (time, IntervalYearMonth) if is_time(time) => {
            call.casting(0, &Timestamp).lossy().wides(Timestamp, move |row| {
                let (days, nanos) = split_timestamp(row.wide(0));
                let later = in_calendar(row, add_months(days, row.int(1) * sign as i64))?;
                Some(timestamp_at(later, nanos))
            })?
        }
        (time, IntervalDayTime) if is_time(time) => {
            call.casting(0, &Timestamp).lossy().wides(Timestamp, move |row| {
                let later = row.wide(0) + row.wide(1) * sign;
                in_calendar(row, TIMESTAMP_RANGE.contains(&later).then_some(later))
            })?
        }
        (end, start) if op == Arithmetic::Subtract && is_time(end) && is_time(start) => {
            let call = call.casting(0, &Timestamp).casting(1, &Timestamp);
            interval(call, IntervalDayTime, |row| Some(row.wide(0) - row.wide(1)))?
        }
        _ => return Ok(None),
    }))
}

fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::IntervalYearMonth | DataType::IntervalDayTime)
}

/// Whether it is a point in time, or a string, which is read as one.
fn is_time(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date | DataType::Timestamp) || data_type.is_string()
}

/// `interval * factor` or `interval / factor`. The factor becomes a decimal, so that the arithmetic
/// is exact.
fn scale_interval(call: ScalarCall, op: Arithmetic) -> Result<Expr> {
    let result = call.type_of(0).clone();
    let scale = precision_and_scale(call.type_of(1)).map_or(FLOAT_FACTOR_SCALE, |(_, scale)| scale);
    let call = call.casting(1, &DataType::Decimal { precision: DataType::MAX_PRECISION, scale });
    let fails_on_zero = call.dialect.library == Library::Spark;
    let call = if fails_on_zero { call.fallible() } else { call };
    interval(call, result, move |row| {
        let [length, factor, one] =
            [row.wide(0), row.wide(1), power_of_ten(scale)].map(i256::from_i128);
        let (numerator, denominator) =
            if op == Arithmetic::Multiply { (factor, one) } else { (one, factor) };
        if denominator == i256::ZERO {
            return if fails_on_zero { row.fail(error!(Data, "division by zero")) } else { None };
        }
        // A length that overflows becomes one that `interval` reports as too long.
        Some(divide_long(length.checked_mul(numerator)?, denominator).unwrap_or(i128::MAX))
    })
}

/// Finishes a call whose result is an interval. One with more months, or days, than an INT can
/// count is lost.
pub fn interval(
    call: ScalarCall,
    result: DataType,
    compute: impl Fn(ArgRow) -> Option<i128> + Send + Sync + 'static,
) -> Result<Expr> {
    let limit = i128::from(i32::MAX) * if result == DataType::IntervalDayTime { DAY } else { 1 };
    call.lossy().wides(result, move |row| {
        let length = Some(compute(row)?).filter(|length| (-limit..=limit).contains(length));
        row.or_lose(length, || error!(Data, "the interval is too long"))
    })
}

/// Finishes a call with a date and a number of days, which are added if `sign` is 1 and subtracted
/// if it is -1.
pub fn add_days(call: ScalarCall, sign: i64) -> Result<Expr> {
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
            // A row in which an argument is NULL loses nothing, whatever lies in its slot.
            let outside = Column::new(ColumnData::Bool(!&in_range), any_null(&args.columns));
            tally.lose(on_loss, outside.trues().count_set_bits(), outside_calendar)?;
            Ok(Column::new(ColumnData::Int(dates.into()), Some(in_range.into())))
        },
    )
}

/// Passes on a date or a timestamp, in a lossy call. `None` means that it fell outside the
/// calendar, which is reported as a loss.
#[inline]
pub fn in_calendar<T>(row: ArgRow, time: Option<T>) -> Option<T> {
    row.or_lose(time, outside_calendar)
}

fn outside_calendar() -> Error {
    error!(Data, "a date would be outside the years 0 to 9999")
}

//! Functions that make intervals.

use super::{Builtin, defined, function};
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Integer, Number, Text};
use crate::expr::binding::ScalarCall;
use crate::expr::coercion::temporal::{DAY, interval};
use crate::types::DataType;
use crate::types::parse::NANOS_PER_SECOND;

const SECOND: i128 = NANOS_PER_SECOND as i128;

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
        to_seconds,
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
    defined(
        &["make_ym_interval"],
        "make_ym_interval([years[, months]])",
        "An interval of years and months.",
        &["=> to_months(0)", "y => to_years(y)", "y, m => to_years(y) + to_months(m)"],
    ),
    defined(
        &["make_dt_interval"],
        "make_dt_interval([days[, hours[, minutes[, seconds]]]])",
        "An interval of days and a time.",
        &[
            "=> to_days(0)",
            "d => to_days(d)",
            "d, h => to_days(d) + to_hours(h)",
            "d, h, m => make_dt_interval(d, h) + to_minutes(m)",
            "d, h, m, s => make_dt_interval(d, h, m) + to_seconds(s)",
        ],
    ),
];

fn to_seconds(call: ScalarCall) -> Result<Expr> {
    let call =
        if call.type_of(0).is_string() { call.takes(&[Text]) } else { call.takes(&[Number]) }?;
    let call = call.casting(0, &DataType::Decimal { precision: 30, scale: 9 });
    interval(call, DataType::IntervalDayTime, |row| Some(row.wide(0)))
}

fn units(call: ScalarCall, unit: i128, result: DataType) -> Result<Expr> {
    interval(call.takes(&[Integer])?, result, move |row| Some(row.wide(0) * unit))
}

//! Spark's functions on dates and timestamps.

use super::entry::{bound_by, differing, own};
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Text, Timestamp};
use crate::expr::binding::{PreparedArg, ScalarCall};
use crate::expr::scalar::time_parts::TimeUnit;
use crate::expr::scalar::{Builtin, date};
use crate::types::DataType;
use crate::types::parse::NANOS_PER_SECOND;

pub const FUNCTIONS: &[Builtin] = &[
    differing(
        &["add_months"],
        "A DATE, on the same day of the month if there is one.",
        &["d date, n int => d + to_months(n)"],
    ),
    differing(&["last_day"], "A DATE.", &["d => date(last_day(d))"]),
    differing(
        &["next_day"],
        "A DATE.",
        &[
            "d date, day string => reject_if(NOT regexp_full_match(day, '(?i)su(n|nday)?|mo(n|nday)?|tu(e|esday)?|we(d|dnesday)?|th(u|ursday)?|fr(i|iday)?|sa(t|turday)?') AND d IS NOT NULL, concat(quote(day), ' is not a day of the week'), date(next_day(d, if(regexp_full_match(day, '(?i)(su|mo|tu|we|th|fr|sa).*'), left(day, 2), NULL))))",
        ],
    ),
    differing(
        &["trunc"],
        "A DATE, also of a week; NULL for any other unit.",
        &[
            "d date, unit string => CASE WHEN upper(unit) = 'WEEK' THEN floor_week(d) WHEN upper(unit) IN ('YEAR', 'YYYY', 'YY') THEN floor_year(d) WHEN upper(unit) = 'QUARTER' THEN floor_quarter(d) WHEN upper(unit) IN ('MONTH', 'MON', 'MM') THEN floor_month(d) END",
        ],
    ),
    bound_by(
        &["date_trunc"],
        "Always a TIMESTAMP; NULL for a unit that it does not know.",
        date_trunc,
    ),
    bound_by(&["date_part", "datepart", "extract"], "The seconds have their fraction.", date_part),
    differing(&["dayname"], "Three letters.", &["d => left(dayname(d), 3)"]),
    differing(&["monthname"], "Three letters.", &["d => left(monthname(d), 3)"]),
    differing(&["hour"], "A string is read as a timestamp.", &["t:text => hour(timestamp(t))"]),
    differing(&["minute"], "A string is read as a timestamp.", &["t:text => minute(timestamp(t))"]),
    differing(&["second"], "A string is read as a timestamp.", &["t:text => second(timestamp(t))"]),
    differing(
        &["datediff", "date_diff"],
        "With a unit, `timestampdiff`.",
        &["unit, a, b => timestampdiff(unit, a, b)"],
    ),
    differing(
        &["make_date"],
        "A date that does not exist is an error in ANSI mode.",
        &[
            "y, m, d => reject_if(make_date(y, m, d) IS NULL AND y IS NOT NULL AND m IS NOT NULL AND d IS NOT NULL, 'there is no such date', make_date(y, m, d))",
        ],
    ),
    differing(
        &["make_timestamp", "make_timestamp_ntz", "make_timestamp_ltz"],
        "Likewise.",
        &[
            "y int, mo int, d int, h int, mi int, s => reject_if(y + mo + d + h + mi + s IS NOT NULL AND (h NOT BETWEEN 0 AND 23 OR mi NOT BETWEEN 0 AND 59 OR s NOT BETWEEN 0 AND 60 OR try(make_date(y, mo, d)) IS NULL), 'there is no such time', timestamp(try(make_date(y, mo, d))) + make_dt_interval(0, h, mi, cast(s AS decimal(16, 6))))",
        ],
    ),
    differing(
        &["to_date"],
        "Text that does not match is an error in ANSI mode.",
        &[
            "t:time => date(t)",
            "s string => date(s)",
            "s, pattern => date(to_timestamp(s, pattern))",
        ],
    ),
    differing(
        &["to_timestamp", "to_timestamp_ltz"],
        "Likewise.",
        &[
            "n:number => timestamp(n)",
            "t:time => timestamp(t)",
            "s string => timestamp(s)",
            "t:time, pattern => timestamp(t)",
            "s, pattern => reject_if(to_timestamp(s, pattern) IS NULL AND s IS NOT NULL AND pattern IS NOT NULL, concat(quote(s), ' does not match ', quote(pattern)), to_timestamp(s, pattern))",
        ],
    ),
    differing(
        &["to_timestamp_ntz"],
        "Likewise.",
        &[
            "t:time => timestamp(t)",
            "s string => timestamp(s)",
            "s, pattern => to_timestamp(s, pattern)",
        ],
    ),
    differing(
        &["unix_timestamp", "to_unix_timestamp"],
        "Likewise.",
        &[
            "s:text => unix_seconds(to_timestamp(s, 'yyyy-MM-dd HH:mm:ss'))",
            "s:text, pattern => unix_seconds(to_timestamp(s, pattern))",
        ],
    ),
    differing(
        &["time_bucket"],
        "Buckets count from 1970.",
        &["width, t => time_bucket(width, timestamp(t), TIMESTAMP '1970-01-01')"],
    ),
];

fn date_trunc(call: ScalarCall) -> Result<Expr> {
    const UNITS: &str =
        "year yyyy yy quarter month mm mon week day dd hour minute second millisecond microsecond";
    let mut call = call.takes(&[Text, Timestamp])?;
    let unit = PreparedArg::new(&mut call, 0, |name| {
        Ok(TimeUnit::named(name)
            .filter(|_| UNITS.split(' ').any(|known| known.eq_ignore_ascii_case(name))))
    })?;
    call.wides(DataType::Timestamp, move |row| {
        unit.with(row, |unit| unit.as_ref()?.start_of(row.wide(1)))
    })
}

fn date_part(call: ScalarCall) -> Result<Expr> {
    const MINUTE: i128 = 60 * NANOS_PER_SECOND as i128;
    let mut call = call.takes(&[Text, Any])?;
    let Some(field) = call.constant(0)?.as_str().map(str::to_lowercase) else {
        return Ok(Expr::null(DataType::Double));
    };
    let name = match field.as_str() {
        "y" | "yr" | "yrs" => "year",
        "qtr" => "quarter",
        "mon" | "mons" => "month",
        "w" => "week",
        "d" => "day",
        "h" | "hr" | "hrs" => "hour",
        "m" | "min" | "mins" => "minute",
        "s" | "sec" | "secs" | "second" | "seconds" => {
            let is_interval = *call.type_of(1) == DataType::IntervalDayTime;
            let call = if is_interval { call } else { call.takes(&[Text, Timestamp])? };
            return call.wides(DataType::Decimal { precision: 8, scale: 6 }, move |row| {
                Some(
                    if is_interval { row.wide(1) % MINUTE } else { row.wide(1).rem_euclid(MINUTE) }
                        / 1000,
                )
            });
        }
        other => other,
    };
    call.args[0] = Expr::literal(name, DataType::String);
    own(date::FUNCTIONS, "date_part", call)
}

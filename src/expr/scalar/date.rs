//! The fields of dates and timestamps, and counting in the calendar.

use super::{Builtin, clock, function, time_parts};
use crate::base::dialect::values::{DateUnits, MissingClock};
use crate::base::error::{Result, error};
use crate::expr::binding::Parameter::{Any, Boolean, Date, Integer, Text, Timestamp};
use crate::expr::binding::{ArgRow, ScalarCall};
use crate::expr::calendar::{
    MONTHS, WEEKDAYS, day_of_year, first_day, last_day, timestamp_at, weekday,
};
use crate::expr::casting::convert_in_style;
use crate::expr::coercion::temporal::{add_days, in_calendar};
use crate::expr::java::calendar::CalendarDate;
use crate::expr::java::time_text::{take_clock, take_date};
use crate::expr::kernels::cast::text_to_timestamp;
use crate::expr::kernels::lanes;
use crate::expr::{CastKind, CastStyle, Expr};
use crate::types::format::write_date;
use crate::types::parse::{
    DATE_RANGE, NANOS_PER_DAY, NANOS_PER_SECOND, checked_days_from_civil, civil_from_days,
    split_timestamp, take_time,
};
use crate::types::{DataType, Scalar};

const NANOS_PER_MINUTE: i64 = 60 * NANOS_PER_SECOND;
const NANOS_PER_HOUR: i64 = 60 * NANOS_PER_MINUTE;

pub const FUNCTIONS: &[Builtin] = &[
    function(&["year"], "year(date)", "The year, or an interval's years.", year),
    function(&["quarter"], "quarter(date)", "The quarter, from 1 to 4.", |call| {
        date_field(call, |days| {
            lanes::map(days, |days| i64::from((civil_from_days(days).1 as u32).div_ceil(3)))
        })
    }),
    function(&["month"], "month(date)", "The month, from 1 to 12, or an interval's months.", month),
    function(
        &["day", "dayofmonth"],
        "day(date)",
        "The day of the month, or an interval's days.",
        day,
    ),
    function(
        &["dayofweek"],
        "dayofweek(date)",
        "The day of the week, from 1 for Sunday.",
        |call| {
            date_field(call, |days| days.iter().map(|&days| (weekday(days) + 1) % 7 + 1).collect())
        },
    ),
    function(&["dayofyear"], "dayofyear(date)", "The day of the year, from 1.", |call| {
        call.takes(&[Date])?.ints(DataType::Int, |row| Some(day_of_year(row.int(0))))
    }),
    function(
        &["weekofyear", "week"],
        "weekofyear(date)",
        "The ISO week, which starts on a Monday.",
        weekofyear,
    ),
    function(&["dayname"], "dayname(date)", "The English name of the day of the week.", |call| {
        name(call, |days| WEEKDAYS[weekday(days) as usize])
    }),
    function(&["monthname"], "monthname(date)", "The English name of the month.", |call| {
        name(call, |days| MONTHS[civil_from_days(days).1 as usize - 1])
    }),
    function(
        &["hour"],
        "hour(time)",
        "The hour of a timestamp, a time of day or an interval.",
        |call| time_field(call, NANOS_PER_HOUR, 24),
    ),
    function(&["minute"], "minute(time)", "The minute.", |call| {
        time_field(call, NANOS_PER_MINUTE, 60)
    }),
    function(&["second"], "second(time)", "The whole second.", |call| {
        time_field(call, NANOS_PER_SECOND, 60)
    }),
    function(
        &["date_part", "datepart", "extract"],
        "date_part(field, time)",
        "`EXTRACT(field FROM time)`: one of the fields above.",
        date_part,
    ),
    function(
        &["to_date"],
        "to_date(time[, pattern])",
        "The date of a timestamp or a string.",
        to_date,
    )
    .or_defined(&["s, pattern => date(to_timestamp(s, pattern))"]),
    function(
        &["make_date"],
        "make_date(year, month, day)",
        "That date, or NULL if there is none.",
        |call| {
            call.takes(&[Integer; 3])?.ints(DataType::Date, |row| {
                checked_days_from_civil(row.int(0), row.int(1), row.int(2))
            })
        },
    ),
    function(
        &["datetime_legacy_hybrid_calendar"],
        "datetime_legacy_hybrid_calendar(time)",
        "The same day as Hive 2 named it, which before 1582 is in the Julian calendar.",
        in_hybrid_calendar,
    ),
    function(
        &["date_add", "dateadd"],
        "date_add(date, days), date_add(time, interval)",
        "The date some days later. With three arguments, `timestampadd`.",
        |call| add_days(call, 1),
    )
    .or_defined(&[
        "t, n:months => t + n",
        "t, n:duration => t + n",
        "unit, n, t => timestampadd(unit, n, t)",
    ]),
    function(&["date_sub"], "date_sub(date, days)", "The date some days earlier.", |call| {
        add_days(call, -1)
    })
    .or_defined(&[
        "t, n:months => t - n",
        "t, n:duration => t - n",
        "unit, a, b => timestampdiff(unit, a, b)",
    ]),
    function(
        &["datediff", "date_diff"],
        "datediff(end, start)",
        "The days from `start` to `end`. With three arguments, `boundaries_between`.",
        datediff,
    )
    .or_defined(&["unit, a, b => boundaries_between(unit, a, b)"]),
    function(
        &["months_between"],
        "months_between(end, start[, round])",
        "The months from `start` to `end`, with 31 days to a part month, to 8 digits unless `round` is false.",
        months_between,
    ),
    function(&["last_day"], "last_day(date)", "The last day of the month, as a string.", |call| {
        date_string(call.takes(&[Date])?, |row| Some(last_day(row.int(0))))
    }),
    function(
        &["next_day"],
        "next_day(date, weekday)",
        "The first later `'MO'`, `'TUE'` or `'Friday'`, as a string.",
        next_day,
    ),
    function(
        &["date_trunc"],
        "date_trunc(unit, time)",
        "The start of the `'year'`, `'week'`, `'hour'` and so on.",
        date_trunc,
    ),
    function(&["floor_year"], "floor_year(time)", "`FLOOR(time TO YEAR)`.", |call| {
        floor(call, |days| first_day(days, 12), 0)
    }),
    function(&["floor_quarter"], "floor_quarter(time)", "`FLOOR(time TO QUARTER)`.", |call| {
        floor(call, |days| first_day(days, 3), 0)
    }),
    function(&["floor_month"], "floor_month(time)", "`FLOOR(time TO MONTH)`.", |call| {
        floor(call, |days| first_day(days, 1), 0)
    }),
    function(&["floor_week"], "floor_week(time)", "`FLOOR(time TO WEEK)`: a Monday.", |call| {
        floor(call, |days| days - weekday(days), 0)
    }),
    function(&["floor_day"], "floor_day(time)", "`FLOOR(time TO DAY)`.", |call| {
        floor(call, |days| days, 0)
    }),
    function(&["floor_hour"], "floor_hour(time)", "`FLOOR(time TO HOUR)`.", |call| {
        floor(call, |days| days, NANOS_PER_HOUR)
    }),
    function(&["floor_minute"], "floor_minute(time)", "`FLOOR(time TO MINUTE)`.", |call| {
        floor(call, |days| days, NANOS_PER_MINUTE)
    }),
    function(&["floor_second"], "floor_second(time)", "`FLOOR(time TO SECOND)`.", |call| {
        floor(call, |days| days, NANOS_PER_SECOND)
    }),
];

/// Reading a string is what the function is for, so one that spells no date is NULL and no loss.
fn to_date(call: ScalarCall) -> Result<Expr> {
    if !call.type_of(0).is_string() {
        return call.converting(Date);
    }
    let dialect = call.dialect;
    let [text] = call.takes(&[Text])?.into_args();
    let style = CastStyle::of_date_argument(dialect.values);
    Ok(convert_in_style(text, &DataType::Date, CastKind::Written, style, dialect))
}

fn in_hybrid_calendar(call: ScalarCall) -> Result<Expr> {
    let renamed = |row: ArgRow, days| in_calendar(row, CalendarDate::of_day_number(days).to_date());
    if *call.type_of(0) == DataType::Date {
        return call
            .takes(&[Date])?
            .lossy()
            .ints(DataType::Date, move |row| renamed(row, row.int(0)));
    }
    call.takes(&[Timestamp])?.lossy().wides(DataType::Timestamp, move |row| {
        let (days, nanos) = split_timestamp(row.wide(0));
        Some(timestamp_at(renamed(row, days)?, nanos))
    })
}

fn year(call: ScalarCall) -> Result<Expr> {
    match call.type_of(0) {
        DataType::IntervalYearMonth => interval_field(call, 12, i64::MAX),
        _ => date_field(call, |days| lanes::map(days, |days| civil_from_days(days).0)),
    }
}

fn month(call: ScalarCall) -> Result<Expr> {
    match call.type_of(0) {
        DataType::IntervalYearMonth => interval_field(call, 1, 12),
        _ => date_field(call, |days| lanes::map(days, |days| civil_from_days(days).1)),
    }
}

fn day(call: ScalarCall) -> Result<Expr> {
    match call.type_of(0) {
        DataType::IntervalDayTime => interval_field(call, NANOS_PER_DAY, i64::MAX),
        _ => date_field(call, |days| lanes::map(days, |days| civil_from_days(days).2)),
    }
}

fn weekofyear(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Date])?.ints(DataType::Int, |row| {
        // An ISO week is numbered by the place of its Thursday in the year.
        Some((day_of_year(row.int(0) - weekday(row.int(0)) + 3) + 6) / 7)
    })
}

fn date_part(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Text, Any])?;
    let field = call.constant(0)?.as_str().unwrap_or_default().to_lowercase();
    let name = match field.strip_suffix('s').unwrap_or(&field) {
        "dow" | "dayofweek" => "dayofweek",
        "doy" | "dayofyear" => "dayofyear",
        "epoch" => "unix_timestamp",
        name @ ("year" | "quarter" | "month" | "week" | "day" | "hour" | "minute" | "second") => {
            name
        }
        _ => return time_parts::further_field(&field, call.with_args_from(1)),
    };
    let builtin = time_function(name).expect("every field has a function");
    builtin.call(call.with_args_from(1))
}

fn datediff(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Date; 2])?.columns(DataType::Int, |args| {
        let [end, start] =
            [0, 1].map(|arg| lanes::ints(&args.columns[arg]).expect("the argument is a date"));
        Ok(lanes::zip(&end, &start, args.rows, |(), end, start| end.wrapping_sub(start)).0.into())
    })
}

fn next_day(call: ScalarCall) -> Result<Expr> {
    date_string(call.takes(&[Date, Text])?.lossy(), |row| {
        let is_named = |day: &&str| {
            [&day[..2], &day[..3], day].iter().any(|name| name.eq_ignore_ascii_case(row.text(1)))
        };
        let unknown = || error!(Data, "'{}' is not a day of the week", row.text(1));
        let wanted = row.or_lose(WEEKDAYS.iter().position(is_named), unknown)? as i64;
        Some(row.int(0) + (wanted - weekday(row.int(0)) + 6) % 7 + 1)
    })
}

fn date_trunc(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Text, Any])?;
    let unit = call.constant(0)?.as_str().unwrap_or_default().to_lowercase();
    let singular = unit.strip_suffix('s').unwrap_or(&unit);
    match time_function(&format!("floor_{singular}")) {
        Some(builtin) => builtin.call(call.with_args_from(1)),
        None => time_parts::truncate(&unit, call.with_args_from(1)),
    }
}

/// The function of this name in this family or in `clock`. `date_part` and `date_trunc` stand for
/// such a function.
fn time_function(name: &str) -> Option<&'static Builtin> {
    FUNCTIONS.iter().chain(clock::FUNCTIONS).find(|builtin| builtin.info.names.contains(&name))
}
fn date_field(call: ScalarCall, field: fn(&[i64]) -> Vec<i64>) -> Result<Expr> {
    call.takes(&[Date])?
        .columns(DataType::Int, move |args| Ok(field(&args.columns[0].ints()).into()))
}

fn name(call: ScalarCall, of_date: fn(i64) -> &'static str) -> Result<Expr> {
    call.takes(&[Date])?.strings(move |row, out| {
        out.extend_from_slice(of_date(row.int(0)).as_bytes());
        Some(())
    })
}

/// How many whole `unit`s an interval has, beyond those that make up the next larger unit.
fn interval_field(call: ScalarCall, unit: i64, units_in_next: i64) -> Result<Expr> {
    call.takes(&[Any])?.ints(DataType::Int, move |row| {
        Some((row.wide(0) / i128::from(unit)) as i64 % units_in_next)
    })
}

fn time_field(mut call: ScalarCall, unit: i64, units_in_next: i64) -> Result<Expr> {
    let field = move |nanos: i128| split_timestamp(nanos).1 / unit % units_in_next;
    let needs_clock = call.rules().missing_clock == MissingClock::Null;
    match call.type_of(0) {
        DataType::IntervalDayTime => interval_field(call, unit, units_in_next),
        other
            if needs_clock
                && !matches!(other, DataType::Timestamp | DataType::IntervalYearMonth) =>
        {
            call.takes(&[Text])?.lossy().ints(DataType::Int, move |row| {
                let time = lenient_clock(row.text(0))
                    .map(|seconds| i128::from(seconds) * i128::from(NANOS_PER_SECOND));
                row.or_lose(time.map(field), || {
                    error!(Data, "'{}' has no time of day", row.text(0))
                })
            })
        }
        string if string.is_string() => {
            call.takes(&[Text])?.lossy().ints(DataType::Int, move |row| {
                let mut text = row.bytes(0).trim_ascii();
                let time = text_to_timestamp(text)
                    .or_else(|| take_time(&mut text).filter(|_| text.is_empty()).map(i128::from));
                row.or_lose(time.map(field), || {
                    error!(Data, "'{}' is not a valid time", row.text(0))
                })
            })
        }
        _ => call.takes(&[Timestamp])?.ints(DataType::Int, move |row| Some(field(row.wide(0)))),
    }
}

/// The seconds of the `H:m:s` that begins the text, or that follows a date and a space there.
fn lenient_clock(mut text: &str) -> Option<i64> {
    let mut rest = text;
    let after_date = take_date(&mut rest).and_then(|_| take_clock(&mut rest.strip_prefix(' ')?));
    after_date.or_else(|| take_clock(&mut text))
}

/// Several of Hive's functions give a date as a string.
fn date_string(
    call: ScalarCall,
    date: impl Fn(ArgRow) -> Option<i64> + Send + Sync + 'static,
) -> Result<Expr> {
    call.strings(move |row, out| {
        let days = Some(date(row)?).filter(|days| DATE_RANGE.contains(days));
        in_calendar(row, days).map(|days| write_date(out, days))
    })
}

pub fn truncate_date(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes(&[Date, Text])?;
    let units = call.rules().date_units;
    let months_in = move |unit: &str| match units {
        DateUnits::AnyCase => months_in(&unit.to_uppercase()),
        DateUnits::Capitals => months_in(unit),
    };
    let has_known_unit = call.literal(1).and_then(Scalar::as_str).and_then(months_in).is_some();
    date_string(if has_known_unit { call } else { call.lossy() }, move |row| {
        let unknown = || {
            error!(Data, "trunc has no unit '{}'", row.text(1))
                .with_hint("write 'YEAR', 'QUARTER' or 'MONTH', or use date_trunc")
        };
        Some(first_day(row.int(0), row.or_lose(months_in(row.text(1)), unknown)?))
    })
}

fn months_in(unit: &str) -> Option<i64> {
    match unit {
        "YEAR" | "YYYY" | "YY" => Some(12),
        "QUARTER" | "Q" => Some(3),
        "MONTH" | "MON" | "MM" => Some(1),
        _ => None,
    }
}

/// Moves the date by `day`, and rounds the time down to a whole `unit` of nanoseconds, or to
/// midnight if that is 0. A DATE stays a DATE.
fn floor(call: ScalarCall, day: fn(i64) -> i64, unit: i64) -> Result<Expr> {
    if *call.type_of(0) == DataType::Date {
        return call.takes(&[Date])?.ints(DataType::Date, move |row| {
            Some(day(row.int(0))).filter(|days| DATE_RANGE.contains(days))
        });
    }
    call.takes(&[Timestamp])?.wides(DataType::Timestamp, move |row| {
        let (days, nanos) = split_timestamp(row.wide(0));
        let days = day(days);
        let time_of_day = nanos - nanos.checked_rem(unit).unwrap_or(nanos);
        DATE_RANGE.contains(&days).then(|| timestamp_at(days, time_of_day))
    })
}

/// A timestamp, as `months_between` sees it.
struct MonthPosition {
    /// Counted from the year 0.
    month: i64,
    day: i64,
    is_last_day: bool,
    /// The day of the month and the time of day, together.
    seconds: i64,
}

impl MonthPosition {
    fn of(timestamp: i128) -> Self {
        let (days, nanos) = split_timestamp(timestamp);
        let (year, month, day) = civil_from_days(days);
        Self {
            month: year * 12 + month,
            day,
            is_last_day: days == last_day(days),
            seconds: day * 86_400 + nanos / NANOS_PER_SECOND,
        }
    }
}

fn months_between(call: ScalarCall) -> Result<Expr> {
    let call = clock::as_timestamp(clock::as_timestamp(call, 0)?, 1)?;
    call.takes_some(2, &[Timestamp, Timestamp, Boolean])?.floats(DataType::Double, |row| {
        let end = MonthPosition::of(row.wide(0));
        let start = MonthPosition::of(row.wide(1));
        // On the same day of the month, or on two last days, the time of day does not count.
        let is_whole = end.day == start.day || end.is_last_day && start.is_last_day;
        let fraction =
            if is_whole { 0.0 } else { (end.seconds - start.seconds) as f64 / (31.0 * 86_400.0) };
        let months = (end.month - start.month) as f64 + fraction;
        let rounds = row.with(2).is_none_or(|row| row.scalar(2).as_bool() == Some(true));
        Some(if rounds { (months * 1e8).round() / 1e8 } else { months })
    })
}

//! Counting time in any unit, and making times of their parts.

use super::{Builtin, defined, function};
use crate::base::error::{Result, error};
use crate::expr::binding::Parameter::{Any, Integer, Text, Timestamp};
use crate::expr::binding::ScalarCall;
use crate::expr::calendar::{add_months, first_day, timestamp_at, weekday};
use crate::expr::coercion::cast;
use crate::expr::coercion::temporal::{DAY, in_calendar};
use crate::expr::{CastKind, Expr};
use crate::types::DataType;
use crate::types::parse::{NANOS_PER_SECOND, TIMESTAMP_RANGE, civil_from_days, split_timestamp};

pub const FUNCTIONS: &[Builtin] = &[
    defined(
        &["weekday"],
        "weekday(date)",
        "The day of the week, from 0 for Monday.",
        &["d => (dayofweek(d) + 5) % 7"],
    ),
    defined(
        &["isodow"],
        "isodow(date)",
        "The day of the week, from 1 for Monday.",
        &["d => date_part('isodow', d)"],
    ),
    defined(
        &["isoyear"],
        "isoyear(date)",
        "The year that the ISO week belongs to.",
        &["d => date_part('isoyear', d)"],
    ),
    defined(
        &["yearweek"],
        "yearweek(date)",
        "The ISO year and week, as in 202501.",
        &["d => 100 * isoyear(d) + weekofyear(d)"],
    ),
    function(
        &["timestampadd"],
        "timestampadd(unit, n, time)",
        "The time `n` units later. A unit is `'year'`, `'week'`, `'second'` and so on.",
        timestampadd,
    ),
    function(
        &["timestampdiff", "timediff"],
        "timestampdiff(unit, start, end)",
        "The whole units from `start` to `end`.",
        |call| difference(call, whole_units),
    ),
    function(
        &["boundaries_between"],
        "boundaries_between(unit, start, end)",
        "How many units begin after `start` and by `end`: 1 year from 31 December to 1 January.",
        |call| difference(call, boundaries),
    ),
    function(
        &["time_bucket"],
        "time_bucket(width, time[, origin])",
        "The start of the bucket that a time is in. Buckets count from 2000, or from its first Monday if they are not months.",
        time_bucket,
    ),
    defined(
        &["make_timestamp", "make_timestamp_ntz", "make_timestamp_ltz"],
        "make_timestamp(year, month, day, hour, minute, second[, zone])",
        "That time, or NULL if there is none.",
        &[
            "micros:integer => timestampadd('microsecond', micros, TIMESTAMP '1970-01-01')",
            "d:date => timestamp(d)",
            "y, mo, d, h, mi, s => if(h BETWEEN 0 AND 23 AND mi BETWEEN 0 AND 59 AND s BETWEEN 0 AND 60, timestamp(make_date(y, mo, d)) + make_dt_interval(0, h, mi, s), NULL)",
            "y, mo, d, h, mi, s, zone => from_zone(make_timestamp(y, mo, d, h, mi, s), zone)",
        ],
    ),
    defined(
        &["unix_date"],
        "unix_date(date)",
        "The days since 1970.",
        &["d => datediff(d, DATE '1970-01-01')"],
    ),
    defined(
        &["date_from_unix_date"],
        "date_from_unix_date(days)",
        "The date that many days after 1 January 1970.",
        &["n => date_add(DATE '1970-01-01', int(n))"],
    ),
    defined(
        &["unix_seconds"],
        "unix_seconds(time)",
        "The seconds since 1970.",
        &["t timestamp => boundaries_between('second', TIMESTAMP '1970-01-01', to_zone(t, 'UTC'))"],
    ),
    defined(
        &["unix_millis"],
        "unix_millis(time)",
        "The milliseconds since 1970.",
        &[
            "t timestamp => boundaries_between('millisecond', TIMESTAMP '1970-01-01', to_zone(t, 'UTC'))",
        ],
    ),
    defined(
        &["unix_micros", "epoch_us"],
        "unix_micros(time)",
        "The microseconds since 1970.",
        &[
            "t timestamp => boundaries_between('microsecond', TIMESTAMP '1970-01-01', to_zone(t, 'UTC'))",
        ],
    ),
    defined(
        &["timestamp_seconds"],
        "timestamp_seconds(n)",
        "The time `n` seconds after 1970 began.",
        &[
            "n:number => from_zone(TIMESTAMP '1970-01-01' + to_seconds(n), 'UTC')",
            "n:null => timestamp(n)",
        ],
    ),
    defined(
        &["timestamp_millis"],
        "timestamp_millis(n)",
        "The time `n` milliseconds after 1970 began.",
        &["n => from_zone(timestampadd('millisecond', n, TIMESTAMP '1970-01-01'), 'UTC')"],
    ),
    defined(
        &["timestamp_micros"],
        "timestamp_micros(n)",
        "The time `n` microseconds after 1970 began.",
        &["n => from_zone(timestampadd('microsecond', n, TIMESTAMP '1970-01-01'), 'UTC')"],
    ),
];

/// A length of time that the calendar counts in.
#[derive(Clone, Copy, PartialEq)]
pub enum TimeUnit {
    Months(i64),
    Nanos(i128),
}

const WEEK: TimeUnit = TimeUnit::Nanos(7 * DAY);

impl TimeUnit {
    pub fn named(name: &str) -> Option<Self> {
        const SECOND: i128 = NANOS_PER_SECOND as i128;
        Some(match name.to_lowercase().as_str() {
            "decade" | "decades" => Self::Months(120),
            "year" | "years" | "y" | "yr" | "yrs" | "yy" | "yyyy" => Self::Months(12),
            "quarter" | "quarters" | "qtr" => Self::Months(3),
            "month" | "months" | "mon" | "mons" | "mm" => Self::Months(1),
            "week" | "weeks" | "w" => WEEK,
            "day" | "days" | "d" | "dd" | "dayofyear" => Self::Nanos(DAY),
            "hour" | "hours" | "h" | "hr" | "hrs" => Self::Nanos(3600 * SECOND),
            "minute" | "minutes" | "m" | "min" | "mins" => Self::Nanos(60 * SECOND),
            "second" | "seconds" | "s" | "sec" | "secs" => Self::Nanos(SECOND),
            "millisecond" | "milliseconds" | "ms" => Self::Nanos(1_000_000),
            "microsecond" | "microseconds" | "us" => Self::Nanos(1000),
            _ => return None,
        })
    }

    fn required(name: &str) -> Result<Self> {
        Self::named(name).ok_or_else(|| error!(Invalid, "a date has no unit '{name}'"))
    }

    /// The length of an interval of this type.
    pub fn of_interval(length: i128, data_type: &DataType) -> Self {
        if *data_type == DataType::IntervalYearMonth {
            Self::Months(length as i64)
        } else {
            Self::Nanos(length)
        }
    }

    /// The time `count` of these later, if that is within the calendar.
    pub fn add(self, time: i128, count: i64) -> Option<i128> {
        let later = match self {
            Self::Nanos(nanos) => time.checked_add(nanos.checked_mul(count.into())?)?,
            Self::Months(months) => {
                let (days, nanos) = split_timestamp(time);
                timestamp_at(add_months(days, months.checked_mul(count)?)?, nanos)
            }
        };
        TIMESTAMP_RANGE.contains(&later).then_some(later)
    }

    /// The number of the unit that a time is in, where the one that has `origin` is 0.
    fn number(self, time: i128, origin: i128) -> i64 {
        match self {
            Self::Nanos(nanos) => (time - origin).div_euclid(nanos) as i64,
            Self::Months(months) => (month_number(time) - month_number(origin)).div_euclid(months),
        }
    }

    /// A time at which one of these begins: a Monday, or the start of the year 0.
    fn origin(self) -> i128 {
        match self {
            Self::Months(_) => *TIMESTAMP_RANGE.start(),
            Self::Nanos(_) => 4 * DAY,
        }
    }

    pub fn start_of(self, time: i128) -> Option<i128> {
        self.add(self.origin(), self.number(time, self.origin()))
    }
}

fn month_number(time: i128) -> i64 {
    let (year, month, _) = civil_from_days(split_timestamp(time).0);
    12 * year + month - 1
}

fn unit_argument(call: &ScalarCall) -> Result<TimeUnit> {
    TimeUnit::required(call.constant(0)?.as_str().unwrap_or_default())
}

fn timestampadd(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Text, Integer, Timestamp])?.lossy();
    let unit = unit_argument(&call)?;
    call.wides(DataType::Timestamp, move |row| in_calendar(row, unit.add(row.wide(2), row.int(1))))
}

fn difference(call: ScalarCall, count: fn(TimeUnit, i128, i128) -> i64) -> Result<Expr> {
    let call = call.takes(&[Text, Timestamp, Timestamp])?;
    let unit = unit_argument(&call)?;
    call.ints(DataType::BigInt, move |row| Some(count(unit, row.wide(1), row.wide(2))))
}

fn boundaries(unit: TimeUnit, start: i128, end: i128) -> i64 {
    // As in DuckDB, weeks are counted as sevens of days.
    if unit == WEEK {
        return boundaries(TimeUnit::Nanos(DAY), start, end) / 7;
    }
    unit.number(end, unit.origin()) - unit.number(start, unit.origin())
}

fn whole_units(unit: TimeUnit, start: i128, end: i128) -> i64 {
    match unit {
        TimeUnit::Nanos(nanos) => ((end - start) / nanos) as i64,
        TimeUnit::Months(per_unit) => {
            let within_month =
                |time: i128| time - timestamp_at(first_day(split_timestamp(time).0, 1), 0);
            let months = month_number(end) - month_number(start);
            // The last month does not count until its day and time have been reached.
            let is_short =
                (within_month(end) - within_month(start)).signum() as i64 == -months.signum();
            (months - i64::from(is_short) * months.signum()) / per_unit
        }
    }
}

fn time_bucket(call: ScalarCall) -> Result<Expr> {
    const START_OF_2000: i128 = 10_957 * DAY;
    let given = call.type_of(1).clone();
    let dialect = call.dialect;
    let call = call.takes_some(2, &[Any, Timestamp, Timestamp])?.fallible();
    let width = call.type_of(0).clone();
    let default_origin = match width {
        DataType::IntervalYearMonth => START_OF_2000,
        DataType::IntervalDayTime => START_OF_2000 + 2 * DAY,
        _ => return Err(call.expected(0, "an interval")),
    };
    let start = call.wides(DataType::Timestamp, move |row| {
        if row.wide(0) <= 0 {
            return row.fail(error!(Data, "the width of a bucket must be positive"));
        }
        let unit = TimeUnit::of_interval(row.wide(0), &width);
        let origin = if row.count() == 3 { row.wide(2) } else { default_origin };
        let number = unit.number(row.wide(1), origin);
        unit.add(origin, number)
            .filter(|start| *start <= row.wide(1))
            .or_else(|| unit.add(origin, number - 1))
    })?;
    if given == DataType::Date {
        cast(start.folded(), &given, CastKind::Written, dialect)
    } else {
        Ok(start)
    }
}

/// `date_trunc`, for a unit that has no `floor_` function.
pub fn truncate(unit: &str, mut call: ScalarCall) -> Result<Expr> {
    let given = call.type_of(0).clone();
    let parsed = TimeUnit::required(unit)?;
    let dialect = call.dialect;
    call.args.push(Expr::literal(unit, DataType::String));
    let start = call
        .takes(&[Timestamp, Text])?
        .wides(DataType::Timestamp, move |row| parsed.start_of(row.wide(0)))?;
    if given == DataType::Date {
        cast(start.folded(), &given, CastKind::Written, dialect)
    } else {
        Ok(start)
    }
}

/// `date_part`, for a field that has no function of its own.
pub fn further_field(field: &str, mut call: ScalarCall) -> Result<Expr> {
    fn year(days: i64) -> i64 {
        civil_from_days(days).0
    }
    let of: fn(i64, i64) -> i64 = match field {
        "isodow" | "dow_iso" | "dayofweek_iso" => |days, _| weekday(days) + 1,
        "isoyear" | "yearofweek" => |days, _| year(days - weekday(days) + 3),
        "decade" | "decades" => |days, _| year(days) / 10,
        "century" | "centuries" => |days, _| (year(days) + 99) / 100,
        "millennium" => |days, _| (year(days) + 999) / 1000,
        // As in PostgreSQL, these have the seconds too.
        "millisecond" | "milliseconds" => |_, nanos| nanos / 1_000_000 % 60_000,
        "microsecond" | "microseconds" => |_, nanos| nanos / 1000 % 60_000_000,
        _ => return Err(error!(Invalid, "a date has no field '{field}'")),
    };
    // The field is an argument, so that calls for different ones are not taken for equal.
    call.args.push(Expr::literal(field, DataType::String));
    call.takes(&[Timestamp, Text])?.ints(DataType::Int, move |row| {
        let (days, nanos) = split_timestamp(row.wide(0));
        Some(of(days, nanos))
    })
}

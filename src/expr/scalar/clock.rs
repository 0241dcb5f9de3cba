//! The current time, Unix times, time zones, and times written by a pattern.

use super::pattern_slips::check_time_pattern;
use super::time_pattern::TimePattern;
use super::zone::Zone;
use super::{Builtin, function};
use crate::base::dialect::{OnAmbiguity, OnLoss};
use crate::base::error::{Result, error};
use crate::base::settings::keys::FIXED_TIME;
use crate::expr::binding::Parameter::{Any, Integer, Text, Timestamp};
use crate::expr::binding::{ArgRow, PreparedArg, ScalarCall};
use crate::expr::casting::convert;
use crate::expr::coercion::temporal::in_calendar;
use crate::expr::{CastKind, Expr, Op, calendar, with_emulate_hint};
use crate::types::parse::{self, NANOS_PER_SECOND, TIMESTAMP_RANGE, split_timestamp};
use crate::types::{DataType, Scalar};

const SECOND: i128 = NANOS_PER_SECOND as i128;

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["current_timestamp", "now"],
        "current_timestamp()",
        "When the statement began, to the millisecond.",
        |call| now(&call.takes(&[])?),
    ),
    function(
        &["current_date", "today"],
        "current_date()",
        "The day on which the statement began.",
        |call| Ok(now(&call.takes(&[])?)?.cast(&DataType::Date).folded()),
    ),
    function(
        &["unix_timestamp", "to_unix_timestamp", "epoch"],
        "unix_timestamp([time[, pattern]])",
        "The seconds since 1970 of a time, by default now. NULL if a string does not match.",
        unix_timestamp,
    ),
    function(
        &["from_unixtime"],
        "from_unixtime(seconds[, pattern])",
        "A Unix time as a string.",
        from_unixtime,
    ),
    function(&["date_format"], "date_format(time, pattern)", "A time as a string.", |call| {
        let zone = Zone::of_session(call.context)?;
        let (call, pattern) = with_pattern(as_timestamp(call.takes(&[Any, Text])?)?, 1, "")?;
        call.strings(move |row, out| write_time(row, out, &pattern, row.wide(0), None, zone))
    }),
    function(
        &["to_timestamp"],
        "to_timestamp(s[, pattern])",
        "The timestamp that a string spells, or NULL.",
        to_timestamp,
    ),
    function(
        &["add_months"],
        "add_months(date, n[, pattern])",
        "The date `n` months later, as a string. The last day of a month stays the last day.",
        add_months,
    ),
    function(
        &["from_utc_timestamp"],
        "from_utc_timestamp(time, zone)",
        "A UTC time as the clocks of a zone show it.",
        |call| shift(call, Zone::local_time),
    ),
    function(
        &["to_utc_timestamp"],
        "to_utc_timestamp(time, zone)",
        "A time in a zone as UTC.",
        |call| shift(call, Zone::instant),
    ),
    function(
        &["tumbling_window"],
        "tumbling_window(time, length[, origin])",
        "The start of the window that a time is in. Windows count from 1970, or from the origin.",
        tumbling_window,
    ),
    function(
        &["to_epoch_milli", "epoch_ms"],
        "to_epoch_milli(time)",
        "The milliseconds since 1970 of a UTC time.",
        |call| {
            call.takes(&[Timestamp])?
                .ints(DataType::BigInt, |row| Some(row.wide(0).div_euclid(1_000_000) as i64))
        },
    ),
];

fn from_unixtime(call: ScalarCall) -> Result<Expr> {
    let zone = Zone::of_session(call.context)?;
    let (call, pattern) =
        with_pattern(call.takes_some(1, &[Integer, Text])?, 1, "yyyy-MM-dd HH:mm:ss")?;
    call.lossy().strings(move |row, out| {
        let too_far = || {
            error!(Data, "{} seconds from 1970 is outside the years 0 to 9999", row.int(0))
                .with_hint("if it counts milliseconds, write DIV 1000 after it")
        };
        let instant = row.or_lose(in_range(row.wide(0) * SECOND), too_far)?;
        write_time(row, out, &pattern, zone.local_time(instant), Some(instant), zone)
    })
}

fn to_timestamp(call: ScalarCall) -> Result<Expr> {
    if call.args.len() < 2 {
        return call.converting(Timestamp);
    }
    let zone = Zone::of_session(call.context)?;
    let (call, pattern) = with_pattern(call.takes(&[Text; 2])?, 1, "")?;
    call.wides(DataType::Timestamp, move |row| match read_time(row, &pattern)? {
        (time, Some(named_zone)) => in_range(zone.local_time(named_zone.instant(time))),
        (time, None) => Some(time),
    })
}

fn add_months(call: ScalarCall) -> Result<Expr> {
    let zone = Zone::of_session(call.context)?;
    let call = as_timestamp(call)?.takes_some(2, &[Timestamp, Integer, Text])?;
    let (call, pattern) = with_pattern(call, 2, "yyyy-MM-dd")?;
    call.lossy().strings(move |row, out| {
        let (days, nanos) = split_timestamp(row.wide(0));
        let later = in_calendar(row, calendar::add_months(days, row.int(1)))?;
        let later =
            if days == calendar::last_day(days) { calendar::last_day(later) } else { later };
        write_time(row, out, &pattern, calendar::timestamp_at(later, nanos), None, zone)
    })
}

fn tumbling_window(call: ScalarCall) -> Result<Expr> {
    let call = call.takes_some(2, &[Timestamp, Any, Timestamp])?;
    if *call.type_of(1) != DataType::IntervalDayTime {
        return Err(call.expected(1, "an interval of days, hours, minutes or seconds"));
    }
    call.wides(DataType::Timestamp, |row| {
        let since_origin = row.wide(0) - row.with(2).map_or(0, |row| row.wide(2));
        in_range(row.wide(0) - since_origin.checked_rem_euclid(row.wide(1))?)
    })
}

fn in_range(time: i128) -> Option<i128> {
    TIMESTAMP_RANGE.contains(&time).then_some(time)
}

/// When the statement began, or the time that the settings fix, as a literal.
fn now(call: &ScalarCall) -> Result<Expr> {
    let time = match call.context.mark_context_dependent().settings.value(FIXED_TIME) {
        "" => Zone::of_session(call.context)?
            .local_time(call.context.now - call.context.now % 1_000_000),
        text => parse::parse_timestamp(text.as_bytes())
            .ok_or_else(|| error!(Invalid, "{FIXED_TIME} is not a timestamp"))?,
    };
    Ok(Expr::literal(Scalar::Int(time), DataType::Timestamp))
}

/// Makes the first argument a TIMESTAMP. In Hive, a string whose time is malformed still gives its
/// date.
fn as_timestamp(mut call: ScalarCall) -> Result<ScalarCall> {
    match call.type_of(0) {
        string if string.is_string() && call.dialect.on_loss == OnLoss::Count => {
            let text = call.args.remove(0);
            let reading = ScalarCall::operator("timestamp", vec![text], call.dialect)
                .repeating_first(|args, dialect| {
                    let time =
                        convert(args[0].clone(), &DataType::Timestamp, CastKind::Written, dialect);
                    let date =
                        convert(args[0].clone(), &DataType::Date, CastKind::Argument, dialect);
                    Ok(Expr::new(
                        Op::Coalesce,
                        vec![time, date.cast(&DataType::Timestamp).folded()],
                        DataType::Timestamp,
                    ))
                });
            call.args.insert(0, reading?.folded());
            Ok(call)
        }
        _ if call.args.is_empty() => Ok(call),
        DataType::Null | DataType::Date | DataType::Timestamp => {
            Ok(call.casting(0, &DataType::Timestamp))
        }
        string if string.is_string() => Ok(call.casting(0, &DataType::Timestamp)),
        _ => Err(call.expected(0, "a date or a timestamp")),
    }
}

/// A date pattern, which is `None` if it is not valid.
type PreparedPattern = PreparedArg<Option<TimePattern>>;

/// Prepares argument `arg` as a date pattern. If it is left out, it is `default`.
fn with_pattern<'a>(
    mut call: ScalarCall<'a>,
    arg: usize,
    default: &str,
) -> Result<(ScalarCall<'a>, PreparedPattern)> {
    if call.args.len() == arg {
        call.args.push(Expr::literal(default, DataType::String));
    }
    let prepare = match call.dialect.on_ambiguity {
        OnAmbiguity::Refuse => checked_pattern,
        // In Hive, a pattern that is not valid makes every result NULL.
        OnAmbiguity::Accept => |pattern: &str| Ok(TimePattern::new(pattern)),
    };
    let pattern = PreparedArg::new(&mut call, arg, prepare)?;
    Ok((call, pattern))
}

fn checked_pattern(text: &str) -> Result<Option<TimePattern>> {
    check_time_pattern(text)?;
    let invalid = || {
        let error = error!(Invalid, "'{text}' is not a valid date pattern");
        with_emulate_hint(error.with_hint(
            "use Java's letters, as in 'yyyy-MM-dd HH:mm:ss', and put other letters in quotes",
        ))
    };
    TimePattern::new(text).map(Some).ok_or_else(invalid)
}

fn write_time(
    row: ArgRow,
    out: &mut Vec<u8>,
    pattern: &PreparedPattern,
    time: i128,
    instant: Option<i128>,
    zone: Zone,
) -> Option<()> {
    let time = in_range(time)?;
    pattern.with(row, |pattern| {
        pattern.as_ref().map(|pattern| pattern.write(out, time, instant, zone))
    })
}

fn read_time(row: ArgRow, pattern: &PreparedPattern) -> Option<(i128, Option<Zone>)> {
    pattern.with(row, |pattern| pattern.as_ref()?.read(row.bytes(0)))
}

fn unix_timestamp(mut call: ScalarCall) -> Result<Expr> {
    let zone = Zone::of_session(call.context)?;
    let seconds = move |time, named_zone: Option<Zone>| {
        named_zone.unwrap_or(zone).instant(time).div_euclid(SECOND) as i64
    };
    if call.args.is_empty() && call.context.settings.value(FIXED_TIME).is_empty() {
        // The local time would not say which of a repeated hour's two it is.
        return Ok(Expr::literal(
            Scalar::Int(call.context.now.div_euclid(SECOND)),
            DataType::BigInt,
        ));
    } else if call.args.is_empty() {
        call.args.push(now(&call)?);
    }
    if call.args.len() == 2 && call.type_of(0).is_string() {
        let (call, pattern) = with_pattern(call.takes(&[Text; 2])?, 1, "")?;
        return call.ints(DataType::BigInt, move |row| {
            read_time(row, &pattern).map(|(time, named_zone)| seconds(time, named_zone))
        });
    }
    // Reading a string is what the function is for, so one that spells no time is NULL.
    let call = if call.type_of(0).is_string() {
        call.casting_openly(0, &DataType::Timestamp)
    } else {
        call
    };
    call.takes_some(1, &[Timestamp, Text])?
        .ints(DataType::BigInt, move |row| Some(seconds(row.wide(0), None)))
}

/// Moves a timestamp between UTC and a zone, in the direction of `shifted`.
fn shift(call: ScalarCall, shifted: fn(Zone, i128) -> i128) -> Result<Expr> {
    let call = if call.type_of(0).is_numeric() {
        call.casting_openly(0, &DataType::Timestamp)
    } else {
        call
    };
    let mut call = call.takes(&[Timestamp, Text])?;
    let zone = PreparedArg::new(&mut call, 1, Zone::parse)?;
    call.lossy().wides(DataType::Timestamp, move |row| {
        zone.with(row, |&zone| in_calendar(row, in_range(shifted(zone, row.wide(0)))))
    })
}

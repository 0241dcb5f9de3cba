//! The current time, Unix times, time zones, and times written by a pattern.

use super::pattern_slips::check_time_pattern;
use super::time_pattern::TimePattern;
use super::zone::Zone;
use super::{Builtin, defined, function};
use crate::base::dialect::values::{Casts, DateArguments, DatePatterns, ZoneNames};
use crate::base::dialect::{Dialect, OnAmbiguity, OnLoss};
use crate::base::error::{Error, Result, error};
use crate::base::settings::keys::{DATETIME_FORMATTER, FIXED_TIME};
use crate::expr::binding::Parameter::{Any, Integer, Text, Timestamp};
use crate::expr::binding::{ArgRow, PreparedArg, ScalarCall};
use crate::expr::casting::convert;
use crate::expr::coercion::temporal::in_calendar;
use crate::expr::{CastKind, Expr, Op, calendar, with_emulate_hint};
use crate::types::parse::{self, NANOS_PER_SECOND, TIMESTAMP_RANGE, split_timestamp};
use crate::types::{DataType, Scalar};

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

const SECOND: i128 = NANOS_PER_SECOND as i128;

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["current_timestamp", "now", "localtimestamp", "get_current_timestamp"],
        "current_timestamp()",
        "When the statement began, to the millisecond.",
        |call| now(&call.takes(&[])?),
    ),
    function(
        &["current_date", "today", "curdate"],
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
    function(&["date_format"], "date_format(time, pattern)", "A time as a string.", date_format),
    function(
        &["to_timestamp", "to_timestamp_ntz", "to_timestamp_ltz"],
        "to_timestamp(s[, pattern])",
        "The timestamp that a string spells, or NULL. A number is a Unix time.",
        to_timestamp,
    )
    .or_defined(&["n:number => timestamp_seconds(n)"]),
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
    )
    .or_defined(&["n:integer => timestamp_millis(n)"]),
    function(
        &["current_timezone"],
        "current_timezone()",
        "The zone of the clock and of Unix times.",
        |call| {
            Ok(Expr::literal(
                Zone::of_session(call.takes(&[])?.context)?.name().as_str(),
                DataType::String,
            ))
        },
    ),
    defined(
        &["convert_timezone"],
        "convert_timezone([from, ]to, time)",
        "A time in one zone as the clocks of another show it.",
        &[
            "a, b, t => from_utc_timestamp(to_utc_timestamp(t, a), b)",
            "zone, t => to_zone(t, zone)",
        ],
    ),
    defined(
        &["to_zone"],
        "to_zone(time, zone)",
        "A time on this connection's clock as a zone shows it: `now() AT TIME ZONE zone`.",
        &["t, zone => convert_timezone(current_timezone(), zone, t)"],
    ),
    defined(
        &["from_zone"],
        "from_zone(time, zone)",
        "A time in a zone as this connection's clock shows it: `time AT TIME ZONE zone`.",
        &["t, zone => convert_timezone(zone, current_timezone(), t)"],
    ),
];

fn date_format(call: ScalarCall) -> Result<Expr> {
    let mut call = as_timestamp(call.takes(&[Any, Text])?, 0)?;
    let rules = pattern_rules(call.rules().date_format_patterns, &call);
    let literal = call.literal(1).and_then(Scalar::as_str);
    let known = literal.and_then(|text| TimePattern::new(text, rules));
    let names_a_day = known.as_ref().is_some_and(TimePattern::names_a_day);
    // A view cannot be maintained if its values depend on the session's zone.
    let shows_zone = known.as_ref().is_none_or(TimePattern::shows_zone);
    let zone = if shows_zone { Zone::of_session(call.context)? } else { Zone::Fixed(0) };
    let (mut call, pattern) = with_pattern(call, 1, "", rules, InvalidPattern::Null)?;
    if !names_a_day {
        return call
            .strings(move |row, out| write_timestamp(row, out, &pattern, row.wide(0), zone));
    }
    // A batch has few dates, and each is then written once.
    call = call.casting(0, &DataType::Date);
    call.strings(move |row, out| {
        write_timestamp(row, out, &pattern, calendar::timestamp_at(row.int(0), 0), zone)
    })
}

fn from_unixtime(call: ScalarCall) -> Result<Expr> {
    let zone = Zone::of_session(call.context)?;
    let mut call = call.takes_some(1, &[Integer, Text])?;
    let rules = pattern_rules(call.rules().date_patterns, &call);
    let (call, pattern) = with_pattern(call, 1, DEFAULT_PATTERN, rules, InvalidPattern::Null)?;
    // Hive fails for a pattern that is not valid, but only once it has a time to write.
    let call = if rules == DatePatterns::Blended { call } else { call.fallible() };
    call.lossy().strings(move |row, out| {
        let too_far = || {
            error!(Data, "{} seconds from 1970 is outside the years 0 to 9999", row.int(0))
                .with_hint("if it counts milliseconds, write DIV 1000 after it")
        };
        let mut instant = row.wide(0) * SECOND;
        if in_range(instant).is_none() {
            row.lose(too_far)?;
            // Java's older calendar goes on for as long as 64 bits count its milliseconds.
            let wrapped = i128::from(row.int(0).wrapping_mul(1000)) * 1_000_000;
            instant = Some(wrapped).filter(|_| rules == DatePatterns::SimpleDateFormat)?;
        }
        let local = zone.local_time(instant);
        let local = if rules == DatePatterns::SimpleDateFormat { local } else { in_range(local)? };
        pattern.with(row, |pattern| {
            let pattern = pattern.as_ref().or_else(|| row.fail(invalid_pattern(row.text(1))))?;
            pattern.write(out, local, Some(instant), zone);
            Some(())
        })
    })
}

fn to_timestamp(call: ScalarCall) -> Result<Expr> {
    if call.args.len() < 2 {
        return call.converting(Timestamp);
    }
    let zone = Zone::of_session(call.context)?;
    let this_year = this_year(&call);
    let call = call.takes(&[Text; 2])?;
    let rules = match call.dialect.values.date_patterns {
        DatePatterns::Spark => DatePatterns::Spark,
        _ => DatePatterns::Blended,
    };
    let (call, pattern) = with_pattern(call, 1, "", rules, InvalidPattern::Null)?;
    call.wides(DataType::Timestamp, move |row| match read_time(row, &pattern, this_year)? {
        (time, Some(named_zone)) => in_range(zone.local_time(named_zone.instant(time))),
        (time, None) => Some(time),
    })
}

fn add_months(call: ScalarCall) -> Result<Expr> {
    let zone = Zone::of_session(call.context)?;
    let reads_only_date = call.dialect.values.date_arguments == DateArguments::LeadingFields;
    let call = if reads_only_date && call.type_of(0).is_string() {
        call.casting(0, &DataType::Date)
    } else {
        call
    };
    let call = as_timestamp(call, 0)?.takes_some(2, &[Timestamp, Integer, Text])?;
    let (call, pattern) =
        with_pattern(call, 2, "yyyy-MM-dd", DatePatterns::Blended, InvalidPattern::Null)?;
    call.lossy().strings(move |row, out| {
        let (days, nanos) = split_timestamp(row.wide(0));
        let later = in_calendar(row, calendar::add_months(days, row.int(1)))?;
        let later =
            if days == calendar::last_day(days) { calendar::last_day(later) } else { later };
        write_timestamp(row, out, &pattern, calendar::timestamp_at(later, nanos), zone)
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

/// Makes an argument a TIMESTAMP, if it is there. In Hive, a string whose time is malformed still
/// gives its date.
pub fn as_timestamp(mut call: ScalarCall, arg: usize) -> Result<ScalarCall> {
    match call.type_of(arg) {
        string
            if string.is_string()
                && call.dialect.on_loss == OnLoss::Count
                && call.dialect.values.casts == Casts::Own =>
        {
            let text = call.args.remove(arg);
            let reading = ScalarCall::operator("timestamp", vec![text], call.dialect);
            call.args.insert(arg, reading.repeating_first(time_or_date)?.folded());
            Ok(call)
        }
        _ if arg >= call.args.len() => Ok(call),
        DataType::Null | DataType::Date | DataType::Timestamp => {
            Ok(call.casting(arg, &DataType::Timestamp))
        }
        string if string.is_string() => Ok(call.casting(arg, &DataType::Timestamp)),
        _ => Err(call.expected(arg, "a date or a timestamp")),
    }
}

/// The time that a string spells in full, with its seconds, or else the midnight of its date.
fn time_or_date(mut args: Vec<Expr>, dialect: Dialect) -> Result<Expr> {
    let text = args.remove(0);
    let has_seconds = ScalarCall::operator("has_seconds", vec![text.clone()], dialect)
        .bools(|row| Some(memchr::memchr_iter(b':', row.bytes(0)).count() >= 2))?;
    let time = convert(text.clone(), &DataType::Timestamp, CastKind::Written, dialect);
    let branches = vec![has_seconds.folded(), time, Expr::null(DataType::Timestamp)];
    let full_time = Expr::new(Op::Case, branches, DataType::Timestamp).folded();
    let date = convert(text, &DataType::Date, CastKind::Argument, dialect);
    let midnight = date.cast(&DataType::Timestamp).folded();
    Ok(Expr::new(Op::Coalesce, vec![full_time, midnight], DataType::Timestamp))
}

/// A date pattern, which is `None` if it is not valid.
type PreparedPattern = PreparedArg<Option<TimePattern>>;

/// What a pattern that is not valid does in Hive. Outside `emulate` it is always an error.
#[derive(Clone, Copy, PartialEq)]
enum InvalidPattern {
    Null,
    Fail,
}

/// The class that reads patterns: `usual`, unless Hive 4's setting names one.
fn pattern_rules(usual: DatePatterns, call: &ScalarCall) -> DatePatterns {
    if call.dialect.values.date_patterns != DatePatterns::DateTimeFormatter {
        return usual;
    }
    match call.context.mark_context_dependent().settings.value(DATETIME_FORMATTER) {
        Some(name) if name.eq_ignore_ascii_case("simple") => DatePatterns::SimpleDateFormat,
        Some(name) if name.eq_ignore_ascii_case("datetime") => DatePatterns::DateTimeFormatter,
        _ => usual,
    }
}

/// Prepares argument `arg` as a date pattern. If it is left out, it is `default`.
fn with_pattern<'a>(
    mut call: ScalarCall<'a>,
    arg: usize,
    default: &str,
    rules: DatePatterns,
    on_invalid: InvalidPattern,
) -> Result<(ScalarCall<'a>, PreparedPattern)> {
    if call.args.len() == arg {
        call.args.push(Expr::literal(default, DataType::String));
    }
    let on_ambiguity = call.dialect.on_ambiguity;
    let prepare = move |text: &str| match (TimePattern::new(text, rules), on_invalid) {
        _ if on_ambiguity == OnAmbiguity::Refuse => checked_pattern(text),
        (None, InvalidPattern::Fail) => Err(invalid_pattern(text)),
        (None, _) if rules == DatePatterns::Spark => Err(invalid_pattern(text)),
        (pattern, _) => Ok(pattern),
    };
    let pattern = PreparedArg::new(&mut call, arg, prepare)?;
    Ok((call, pattern))
}

fn checked_pattern(text: &str) -> Result<Option<TimePattern>> {
    check_time_pattern(text)?;
    let pattern = TimePattern::new(text, DatePatterns::Blended);
    pattern.map(Some).ok_or_else(|| with_emulate_hint(invalid_pattern(text)))
}

fn invalid_pattern(text: &str) -> Error {
    error!(Invalid, "'{text}' is not a valid date pattern").with_hint(
        "use Java's letters, as in 'yyyy-MM-dd HH:mm:ss', and put other letters in quotes",
    )
}

fn write_timestamp(
    row: ArgRow,
    out: &mut Vec<u8>,
    pattern: &PreparedPattern,
    time: i128,
    zone: Zone,
) -> Option<()> {
    let time = in_range(time)?;
    pattern.with(row, |pattern| {
        pattern.as_ref()?.write_timestamp(out, time, zone);
        Some(())
    })
}

fn read_time(
    row: ArgRow,
    pattern: &PreparedPattern,
    this_year: i64,
) -> Option<(i128, Option<Zone>)> {
    pattern.with(row, |pattern| pattern.as_ref()?.read(row.bytes(0), this_year))
}

fn this_year(call: &ScalarCall) -> i64 {
    parse::civil_from_days(split_timestamp(call.context.now).0).0
}

fn unix_timestamp(mut call: ScalarCall) -> Result<Expr> {
    let zone = Zone::of_session(call.context)?;
    let seconds = move |time, named_zone: Option<Zone>| {
        let (days, nanos) = split_timestamp(named_zone.unwrap_or(zone).instant(time));
        days * parse::SECONDS_PER_DAY + nanos / NANOS_PER_SECOND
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
    // Hive reads a string by its default pattern if it is given none, and skep as a cast does.
    let rules = pattern_rules(call.rules().date_patterns, &call);
    let has_pattern = call.args.len() == 2 || rules != DatePatterns::Blended;
    if has_pattern && call.type_of(0).is_string() {
        let this_year = this_year(&call);
        let call = call.takes_some(1, &[Text; 2])?;
        let (call, pattern) = with_pattern(call, 1, DEFAULT_PATTERN, rules, InvalidPattern::Fail)?;
        return call.ints(DataType::BigInt, move |row| {
            read_time(row, &pattern, this_year).map(|(time, named_zone)| seconds(time, named_zone))
        });
    }
    // Hive does not look at the pattern of a date or a timestamp, even if it is NULL.
    if rules != DatePatterns::Blended && call.args.len() == 2 {
        call.args.pop();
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
    let names = call.rules().zone_names;
    let zone = PreparedArg::new(&mut call, 1, move |name| match names {
        ZoneNames::Checked => Zone::parse(name).map(Some),
        ZoneNames::UtcIfUnknown => Ok(Zone::known_to_java(name)),
    })?;
    call.lossy().wides(DataType::Timestamp, move |row| {
        zone.with(row, |zone| {
            let unknown =
                || error!(Data, "Java knows no time zone '{}', and takes it for UTC", row.text(1));
            let zone = row.or_lose(*zone, unknown).unwrap_or(Zone::Fixed(0));
            in_calendar(row, in_range(shifted(zone, row.wide(0))))
        })
    })
}

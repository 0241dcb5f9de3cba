//! Dates and times as people and spreadsheets write them.

use super::numbers::{digit_pairs, digit_values, non_digits};
use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, Datelike};

use super::{DateOrder, Misfit, Spelling};
use crate::base::error::error;
use crate::files::limits::NANOS_PER_DAY;
use crate::types::parse::{
    NANOS_PER_SECOND, TIMESTAMP_RANGE, checked_days_from_civil, parse_offset, parse_timestamp,
    take_number, take_time,
};
use crate::types::parse::{parse_double, parse_int};

/// What some text means if the day comes before the month, and if after. Where order is no
/// question, both are equal.
#[derive(Clone, Copy)]
pub struct DateReadings {
    pub day_first: Option<i128>,
    pub month_first: Option<i128>,
    pub has_time: bool,
    pub has_short_year: bool,
    /// Whether the day and month are both numbers before the year.
    pub needs_order: bool,
}

/// A date or a time as nanoseconds since 1970. The user's patterns are tried first, then SQL's
/// spelling, then the rest.
pub fn read(text: &[u8], spelling: &Spelling) -> Result<i128, Misfit> {
    for pattern in &spelling.patterns {
        if let Some((nanos, _)) = by_pattern(text, std::slice::from_ref(pattern)) {
            return if pattern.contains("%y") {
                in_its_century(nanos, spelling.first_year)
            } else {
                Ok(nanos)
            };
        }
    }
    if let Some(nanos) =
        parse_timestamp(text).filter(|_| !has_digits_below_nanos(text)).or_else(|| compact(text))
    {
        return Ok(nanos);
    }
    let DateReadings { day_first, month_first, has_short_year, .. } =
        readings(text).ok_or(Misfit::Malformed)?;
    let nanos = match spelling.order {
        Some(DateOrder::DayFirst) => day_first.ok_or(Misfit::Malformed),
        Some(DateOrder::MonthFirst) => month_first.ok_or(Misfit::Malformed),
        None => day_first.filter(|_| day_first == month_first).ok_or(Misfit::AmbiguousDate),
    }?;
    if has_short_year { in_its_century(nanos, spelling.first_year) } else { Ok(nanos) }
}

/// Moves a time whose year of two digits was read as 1969 to 2068 into the hundred years from
/// `first_year`.
fn in_its_century(nanos: i128, first_year: Option<i32>) -> Result<i128, Misfit> {
    /// C reads `30` to `68` as these years, and spreadsheets a century earlier.
    const DISPUTED_YEARS: std::ops::RangeInclusive<i32> = 2030..=2068;
    let per_second = i128::from(NANOS_PER_SECOND);
    let time = DateTime::from_timestamp(nanos.div_euclid(per_second) as i64, 0)
        .ok_or(Misfit::Malformed)?;
    match first_year {
        None if DISPUTED_YEARS.contains(&time.year()) => Err(Misfit::AmbiguousYear),
        None => Ok(nanos),
        Some(first) => {
            let moved = time
                .with_year(first + (time.year() - first).rem_euclid(100))
                .ok_or(Misfit::Malformed)?;
            Ok(i128::from(moved.timestamp()) * per_second + nanos.rem_euclid(per_second))
        }
    }
}

fn has_digits_below_nanos(text: &[u8]) -> bool {
    let fraction = text.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    fraction.iter().take_while(|byte| byte.is_ascii_digit()).skip(9).any(|&digit| digit != b'0')
}

/// `20250304`, which is a date only in a column that is known to hold dates.
fn compact(mut text: &[u8]) -> Option<i128> {
    let digits = take_number(&mut text, 8, 8).filter(|_| text.is_empty())?;
    Some(
        i128::from(checked_days_from_civil(digits / 10_000, digits / 100 % 100, digits % 100)?)
            * NANOS_PER_DAY,
    )
}

/// The time, and whether the pattern has more than a date.
pub fn by_pattern(text: &[u8], patterns: &[String]) -> Option<(i128, bool)> {
    patterns.iter().find_map(|pattern| {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, str::from_utf8(text).ok()?, StrftimeItems::new(pattern))
            .ok()?;
        let has_time = parsed.hour_mod_12().is_some() || parsed.timestamp().is_some();
        let offset = parsed.offset().unwrap_or(0);
        let time = if has_time {
            parsed.to_naive_datetime_with_offset(offset).ok()?
        } else {
            parsed.to_naive_date().ok()?.into()
        };
        let seconds = time.and_utc().timestamp() - i64::from(offset);
        let nanos = i128::from(seconds) * i128::from(NANOS_PER_SECOND)
            + i128::from(time.and_utc().timestamp_subsec_nanos());
        TIMESTAMP_RANGE.contains(&nanos).then_some((nanos, has_time))
    })
}

/// A pattern in `strftime`'s or Java's notation, as the former, and the order of its day and month.
pub fn date_pattern(written: &str) -> Option<(String, Option<DateOrder>)> {
    let pattern = if written.contains('%') { written.into() } else { from_java(written)? };
    StrftimeItems::new(&pattern).parse().ok()?;
    // A pattern that begins with the year says nothing of dates that end with it.
    let places = pattern.find("%d").zip(pattern.find("%m")).filter(|_| !pattern.starts_with("%Y"));
    Some((
        pattern,
        places.map(
            |(day, month)| if day < month { DateOrder::DayFirst } else { DateOrder::MonthFirst },
        ),
    ))
}

/// Stands among patterns for a count of milliseconds since 1970.
const MILLIS: &str = "millis";

/// The patterns of a table's property `timestamp.formats`. Commas divide them, unless escaped.
pub fn timestamp_formats(property: &str) -> crate::base::error::Result<Vec<String>> {
    let divided = property.replace("\\,", "\0");
    let written = divided.split(',').map(|written| written.trim().replace('\0', ","));
    let pattern = |written: String| match date_pattern(&written) {
        _ if written.eq_ignore_ascii_case(MILLIS) => Ok(MILLIS.into()),
        Some((pattern, _)) => Ok(pattern),
        None => Err(error!(Unsupported, "skep cannot read {written:?} in timestamp.formats")),
    };
    written.filter(|written| !written.is_empty()).map(pattern).collect()
}

/// Reads a timestamp by the first of [`timestamp_formats`] that suits it.
pub fn by_timestamp_formats(text: &[u8], patterns: &[String]) -> Option<i128> {
    patterns.iter().find_map(|pattern| {
        if pattern != MILLIS {
            return Some(by_pattern(text, std::slice::from_ref(pattern))?.0);
        }
        // Hive drops a fraction of a millisecond.
        let whole =
            text.split(|&byte| byte == b'.').next().filter(|_| parse_double(text).is_some());
        Some(i128::from(parse_int(whole?)?) * 1_000_000)
            .filter(|nanos| TIMESTAMP_RANGE.contains(nanos))
    })
}

/// Translates `dd/MM/yyyy` to `%d/%m/%Y`, a run of equal letters at a time.
fn from_java(written: &str) -> Option<String> {
    let mut pattern = String::new();
    let mut is_quoted = false;
    for run in written.chars().collect::<Vec<_>>().chunk_by(|a, b| a == b) {
        match (run[0], run.len()) {
            ('\'', _) => is_quoted = !is_quoted,
            (letter, _) if is_quoted || !letter.is_ascii_alphabetic() => pattern.extend(run),
            // chrono's `%.f` includes the point.
            ('S', _) if pattern.ends_with('.') => pattern.replace_range(pattern.len() - 1.., "%.f"),
            ('S', 3) => pattern.push_str("%3f"),
            letters => pattern.push_str(match letters {
                ('y' | 'Y', 2) => "%y",
                ('y' | 'Y', _) => "%Y",
                ('M', 1 | 2) => "%m",
                ('M', _) => "%B",
                ('d' | 'D', _) => "%d",
                ('E', _) => "%A",
                ('H', _) => "%H",
                ('h', _) => "%I",
                ('m', _) => "%M",
                ('s', _) => "%S",
                ('a', _) => "%p",
                ('X' | 'Z', _) => "%#z",
                _ => return None,
            }),
        }
    }
    Some(pattern)
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Takes one of `names`, or at least three letters of one, and gives its number from 1.
fn take_name(text: &mut &[u8], names: &[&str]) -> Option<i64> {
    let (word, rest) =
        text.split_at(text.iter().take(10).take_while(|byte| byte.is_ascii_alphabetic()).count());
    let is_start = |name: &&str| {
        name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    if word.len() < 3 {
        return None;
    }
    let index = names.iter().position(is_start)?;
    *text = rest;
    Some(index as i64 + 1)
}

/// A day, a month or a year.
#[derive(Clone, Copy)]
enum DatePart {
    /// A value and how many digits it was written with.
    Number(i64, usize),
    Month(i64),
}

fn take_part(text: &mut &[u8]) -> Option<DatePart> {
    if let Some(month) = take_name(text, &MONTHS) {
        return Some(DatePart::Month(month));
    }
    let before = text.len();
    let number = DatePart::Number(take_number(text, 1, 4)?, before - text.len());
    // `4th`
    *text = [b"st", b"nd", b"rd", b"th"]
        .iter()
        .find_map(|ordinal| text.strip_prefix(&ordinal[..]))
        .unwrap_or(text);
    Some(number)
}

/// Takes the one or two separators between the parts of a date, if there are any.
fn take_gap<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let (gap, rest) =
        text.split_at(text.iter().take(2).take_while(|byte| b" ,-./".contains(byte)).count());
    *text = rest;
    gap
}

/// `2025/3/4`, `04.03.2025`, `3/4/25`, `4-Mar-25` or `Tue, March 4th, 2025`, perhaps with a time
/// after it.
pub fn readings(mut text: &[u8]) -> Option<DateReadings> {
    use DatePart::{Month, Number};
    let text = &mut text;
    if take_name(text, &WEEKDAYS).is_some() {
        take_gap(text);
    }
    let first = take_part(text)?;
    let gap = take_gap(text);
    let second = take_part(text)?;
    let next_gap = take_gap(text);
    let third = take_part(text)?;
    let is_numeric = gap == next_gap && matches!(gap, b"-" | b"/" | b".");
    // Two numbers before the year could be either way round, and are taken as day and month for
    // now.
    let mut needs_order = false;
    let (year, digits, month, day) = match (first, second, third) {
        (Number(year, 4), Number(month, ..=2), Number(day, ..=2)) if is_numeric => {
            (year, 4, month, day)
        }
        (Number(year, 4), Month(month), Number(day, ..=2)) => (year, 4, month, day),
        (Number(day, ..=2), Month(month), Number(year, digits @ (2 | 4)))
        | (Month(month), Number(day, ..=2), Number(year, digits @ (2 | 4))) => {
            (year, digits, month, day)
        }
        // Wherever dates are written with points, the day comes first. `1.2.10` is more likely a
        // version.
        (Number(day, 2), Number(month, 2), Number(year, digits @ 2))
        | (Number(day, ..=2), Number(month, ..=2), Number(year, digits @ 4))
            if is_numeric && gap == b"." && month <= 12 =>
        {
            (year, digits, month, day)
        }
        (Number(day, ..=2), Number(month, ..=2), Number(year, digits @ (2 | 4)))
            if is_numeric && (digits == 4 || gap == b"/") =>
        {
            needs_order = true;
            (year, digits, month, day)
        }
        _ => return None,
    };
    // Two digits are read as 1969 to 2068. `in_its_century` may move them afterwards.
    let year = match (digits, year) {
        (4, _) => year,
        (_, ..69) => 2000 + year,
        _ => 1900 + year,
    };
    let time = if text.is_empty() { 0 } else { time_of_day(text)? };
    let nanos = |month, day| {
        let nanos = i128::from(checked_days_from_civil(year, month, day)?) * NANOS_PER_DAY
            + i128::from(time);
        TIMESTAMP_RANGE.contains(&nanos).then_some(nanos)
    };
    let readings = DateReadings {
        day_first: nanos(month, day),
        month_first: if needs_order { nanos(day, month) } else { nanos(month, day) },
        has_time: !text.is_empty(),
        has_short_year: digits == 2,
        needs_order,
    };
    readings.day_first.or(readings.month_first).map(|_| readings)
}

/// What follows a date, such as `T14:30:05,25+01:00` or `, 2:30 PM`, as nanoseconds since midnight
/// in UTC.
fn time_of_day(text: &[u8]) -> Option<i64> {
    let start = text
        .iter()
        .position(u8::is_ascii_digit)
        .filter(|&start| matches!(&text[..start], b"T" | b" " | b"  " | b", "))?;
    let usual = String::from_utf8_lossy(&text[start..])
        .to_uppercase()
        .replace(',', ".")
        .replace(['\u{a0}', '\u{202f}'], " ");
    let mut rest = Some(usual.as_bytes()).filter(|usual| !has_digits_below_nanos(usual))?;
    let mut nanos = take_time(&mut rest)?;
    rest = rest.trim_ascii_start();
    if let [half @ (b'A' | b'P'), b'M', after @ ..] = rest {
        const HOUR: i64 = 3600 * NANOS_PER_SECOND;
        // On this clock the hours go from 1 to 12, and 12 is the first.
        if !(HOUR..13 * HOUR).contains(&nanos) {
            return None;
        }
        nanos %= 12 * HOUR;
        if *half == b'P' {
            nanos += 12 * HOUR;
        }
        rest = after.trim_ascii_start();
    }
    let offset_seconds = if rest.is_empty() { 0 } else { parse_offset(rest)? };
    Some(nanos - offset_seconds * NANOS_PER_SECOND)
}

/// `yyyy-mm-dd` exactly, as days since 1970.
#[inline(always)]
pub fn iso_date(text: &[u8]) -> Option<i64> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else { return None };
    let digits = digit_values([y0, y1, y2, y3, m0, m1, d0, d1]);
    if non_digits(digits) != 0 {
        return None;
    }
    let pair = |index: usize| (digit_pairs(digits) >> (16 * index) & 0xff) as i64;
    let year = pair(0) * 100 + pair(1);
    let month = pair(2);
    let day = pair(3);
    // A table in place of the calendar's branches, which dates in no order would mispredict.
    const USUAL_DAYS: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    match USUAL_DAYS.get(month as usize) {
        Some(&days) if (1..=days.into()).contains(&day) => {
            Some(crate::types::parse::days_from_civil(year, month, day))
        }
        _ => checked_days_from_civil(year, month, day),
    }
}

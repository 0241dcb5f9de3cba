//! Dates and times in text, as Java's lenient classes read them. A field that is out of range rolls
//! over into the next.

use super::calendar::CalendarDate;
use crate::expr::calendar::timestamp_at;
use crate::types::parse::{NANOS_PER_SECOND, POWERS_OF_TEN, SECONDS_PER_DAY};

/// Java's `String.trim`, which drops control characters too.
pub fn trimmed(text: &str) -> &str {
    text.trim_matches(|character| character <= ' ')
}

/// Takes a number off the front of `text`, as `SimpleDateFormat` does: blanks and a minus may come
/// first, and the value wraps to 32 bits.
pub fn take_field(text: &mut &str) -> Option<i64> {
    let signed = text.trim_start_matches([' ', '\t']);
    let unsigned = signed.strip_prefix('-').unwrap_or(signed);
    let (digits, rest) = unsigned.split_at(unsigned.bytes().take_while(u8::is_ascii_digit).count());
    let magnitude: i64 = digits.parse().ok()?;
    *text = rest;
    let value = if signed.starts_with('-') { -magnitude } else { magnitude };
    Some((value as i32).into())
}

/// Takes three numbers with `separator` between them.
fn take_three_fields(text: &mut &str, separator: char) -> Option<[i64; 3]> {
    let first = take_field(text)?;
    *text = text.strip_prefix(separator)?;
    let second = take_field(text)?;
    *text = text.strip_prefix(separator)?;
    Some([first, second, take_field(text)?])
}

/// Takes the pattern `yyyy-MM-dd` off the front of `text`.
pub fn take_date(text: &mut &str) -> Option<CalendarDate> {
    let [year, month, day] = take_three_fields(text, '-')?;
    Some(CalendarDate { year, month, day })
}

/// Takes the pattern `HH:mm:ss` off the front of `text`, as seconds.
pub fn take_clock(text: &mut &str) -> Option<i64> {
    let [hour, minute, second] = take_three_fields(text, ':')?;
    Some(hour * 3600 + minute * 60 + second)
}

/// `java.sql.Date.valueOf`: `yyyy-m-d`, in which any month may have 31 days.
fn sql_date(text: &str) -> Option<CalendarDate> {
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    if year.len() != 4 || month.len() > 2 || day.len() > 2 {
        return None;
    }
    Some(CalendarDate {
        year: year.parse().ok()?,
        month: month.parse().ok().filter(|month| (1..=12).contains(month))?,
        day: day.parse().ok().filter(|day| (1..=31).contains(day))?,
    })
}

/// `java.sql.Timestamp.valueOf`, as Hive 2.3 calls it: the time may be left out, and digits past the
/// ninth of a fraction are dropped.
pub fn sql_timestamp(text: &str) -> Option<i128> {
    let text = trimmed(text);
    let (date, time) = text.split_once(' ').unwrap_or((text, "0:0:0"));
    let (clock, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let mut seconds = 0;
    let mut fields = clock.splitn(3, ':');
    for _ in 0..3 {
        seconds = seconds * 60 + i64::from(fields.next()?.parse::<i32>().ok()?);
    }
    let fraction = fraction.get(..9).unwrap_or(fraction);
    if !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let nanos = fraction.parse::<i64>().ok()? * POWERS_OF_TEN[9 - fraction.len()] as i64;

    let mut date = sql_date(date)?;
    date.day += seconds.div_euclid(SECONDS_PER_DAY);
    let time_of_day = seconds.rem_euclid(SECONDS_PER_DAY) * NANOS_PER_SECOND + nanos;
    Some(timestamp_at(date.to_date()?, time_of_day))
}

//! Reads a time as a lenient `SimpleDateFormat` does.
//!
//! A field that is out of range rolls over, and text after the pattern is ignored. Where fields
//! contradict each other, as a day of the month and a week of the year may, the later ones win.

use super::pattern::{PatternItem, TimePattern};
use super::words::{take_name, take_zone_name};
use crate::expr::calendar::{MONTHS, WEEKDAYS, timestamp_at, weekday};
use crate::expr::java::calendar::CalendarDate;
use crate::expr::java::time_text::take_field;
use crate::expr::scalar::zone::Zone;
use crate::types::parse::{NANOS_PER_SECOND, take_number};

/// The fields of `java.util.Calendar`.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    /// 0 for BC.
    Era,
    Year,
    WeekYear,
    Month,
    WeekOfYear,
    WeekOfMonth,
    DayOfYear,
    DayOfMonth,
    /// From 0 for Sunday.
    Weekday,
    /// 2 for the second Tuesday, say, of the month.
    WeekdayInMonth,
    /// 1 for PM.
    HalfDay,
    HourOfHalfDay,
    HourOfDay,
    Minute,
    Second,
    Millisecond,
}

/// The fields that have been read, in the order of the text.
struct Fields(Vec<(Field, i64)>);

pub(super) fn read(
    pattern: &TimePattern,
    mut text: &str,
    this_year: i64,
) -> Option<(i128, Option<Zone>)> {
    let mut fields = Fields(Vec::with_capacity(pattern.items.len()));
    let mut zone = None;
    let length = text.len();
    for (index, &item) in pattern.items.iter().enumerate() {
        match item {
            PatternItem::Literal(character) => text = text.strip_prefix(character)?,
            PatternItem::Field(letter, count) if item.is_number() => {
                // Only its width can end a number that another follows at once.
                let number_follows = pattern.items.get(index + 1).is_some_and(|it| it.is_number());
                let written = if number_follows { text.get(..count)? } else { text };
                let mut rest = written;
                let value = take_field(&mut rest)?;
                let (digits, after) = text.split_at(written.len() - rest.len());
                text = after;
                let is_short_year =
                    "yY".contains(letter) && count <= 2 && value >= 0 && digits.trim().len() == 2;
                let value = if is_short_year { full_year(value, this_year) } else { value };
                fields.0.push(numbered_field(letter, value));
            }
            PatternItem::Field(letter, count) => {
                let mut rest = text.trim_start_matches([' ', '\t']).as_bytes();
                match letter {
                    'z' | 'Z' => zone = Some(take_general_zone(&mut rest)?),
                    'X' => zone = Some(take_iso_zone(&mut rest, count)?),
                    _ => fields.0.push(take_named_field(&mut rest, letter)?),
                }
                text = text.get(text.len() - rest.len()..)?;
            }
            PatternItem::OptionalStart | PatternItem::OptionalEnd => {}
        }
    }
    // Java takes a reading that consumed nothing for a failure.
    let has_read = text.len() < length;
    has_read.then(|| (timestamp_at(fields.day_number(), 0) + fields.nanos_since_midnight(), zone))
}

/// The year that ends in these two digits, from 80 years ago to 19 years ahead.
fn full_year(two_digits: i64, this_year: i64) -> i64 {
    let first = this_year - 80;
    first + (two_digits - first).rem_euclid(100)
}

fn numbered_field(letter: char, value: i64) -> (Field, i64) {
    match letter {
        'y' => (Field::Year, value),
        'Y' => (Field::WeekYear, value),
        'M' | 'L' => (Field::Month, value),
        'w' => (Field::WeekOfYear, value),
        'W' => (Field::WeekOfMonth, value),
        'D' => (Field::DayOfYear, value),
        'd' => (Field::DayOfMonth, value),
        'F' => (Field::WeekdayInMonth, value),
        // `u` counts from 1 for Monday. Outside the week, Java counts from 1 for Sunday.
        'u' if (1..=7).contains(&value) => (Field::Weekday, value % 7),
        'u' => (Field::Weekday, (value - 1).rem_euclid(7)),
        'k' if value == 24 => (Field::HourOfDay, 0),
        'H' | 'k' => (Field::HourOfDay, value),
        'h' if value == 12 => (Field::HourOfHalfDay, 0),
        'K' | 'h' => (Field::HourOfHalfDay, value),
        'm' => (Field::Minute, value),
        's' => (Field::Second, value),
        _ => (Field::Millisecond, value),
    }
}

fn take_named_field(text: &mut &[u8], letter: char) -> Option<(Field, i64)> {
    Some(match letter {
        'G' => (Field::Era, take_name(text, &["BC", "AD"])?),
        'a' => (Field::HalfDay, take_name(text, &["AM", "PM"])?),
        'E' => (Field::Weekday, (take_name(text, &WEEKDAYS)? + 1) % 7),
        _ => (Field::Month, take_name(text, &MONTHS)? + 1),
    })
}

/// `+0800`, `GMT+8:00` or a zone's name.
fn take_general_zone(text: &mut &[u8]) -> Option<Zone> {
    match text {
        [b'+' | b'-', ..] => take_offset(text, 1, Some(b"")),
        [b'G', b'M', b'T', b'+' | b'-', ..] => {
            *text = &text[3..];
            take_offset(text, 1, Some(b":"))
        }
        _ => take_zone_name(text),
    }
}

/// `Z`, or else `+08`, `+0800` or `+08:00`, for one, two or three `X`.
fn take_iso_zone(text: &mut &[u8], count: usize) -> Option<Zone> {
    if let Some(rest) = text.strip_prefix(b"Z") {
        *text = rest;
        return Some(Zone::Fixed(0));
    }
    match count {
        1 => take_offset(text, 2, None),
        2 => take_offset(text, 2, Some(b"")),
        _ => take_offset(text, 2, Some(b":")),
    }
}

/// A sign and hours, and then minutes if there is a separator to come before them.
fn take_offset(
    text: &mut &[u8],
    least_hour_digits: usize,
    separator: Option<&[u8]>,
) -> Option<Zone> {
    let sign = match text.split_off_first()? {
        b'+' => 1,
        b'-' => -1,
        _ => return None,
    };
    let hours = take_number(text, least_hour_digits, 2).filter(|hours| *hours < 24)?;
    let mut minutes = 0;
    if let Some(separator) = separator {
        *text = text.strip_prefix(separator)?;
        minutes = take_number(text, 2, 2).filter(|minutes| *minutes < 60)?;
    }
    Some(Zone::Fixed(sign * (hours * 3600 + minutes * 60)))
}

impl Fields {
    fn value(&self, field: Field) -> Option<i64> {
        self.place(field).map(|place| self.0[place].1)
    }

    /// Where the field was last read. `None` is less than every place.
    fn place(&self, field: Field) -> Option<usize> {
        self.0.iter().rposition(|(known, _)| *known == field)
    }

    /// Where the later of two fields was read, if both were.
    fn place_of_pair(&self, first: Field, second: Field) -> Option<usize> {
        Some(self.place(first)?.max(self.place(second)?))
    }

    fn day_number(&self) -> i64 {
        let weekday = self.value(Field::Weekday).unwrap_or(0);
        let value = |field| self.value(field).unwrap_or(1);
        // A week's year goes with a week and a day of the week. Any month or day is ignored.
        if self.place(Field::WeekYear) > self.place(Field::Year) {
            let new_year = CalendarDate { year: value(Field::WeekYear), month: 1, day: 1 };
            return day_in_week(new_year, value(Field::WeekOfYear), weekday);
        }
        let year = self.value(Field::Year).unwrap_or(1970);
        let year = if self.value(Field::Era) == Some(0) { 1 - year } else { year };
        let new_year = CalendarDate { year, month: 1, day: 1 };
        let first_of_month = CalendarDate { month: value(Field::Month), ..new_year };
        match self.deciding_field() {
            Field::DayOfYear => new_year.day_number() + value(Field::DayOfYear) - 1,
            Field::WeekOfYear => day_in_week(new_year, value(Field::WeekOfYear), weekday),
            Field::WeekOfMonth => day_in_week(first_of_month, value(Field::WeekOfMonth), weekday),
            Field::WeekdayInMonth => {
                // A negative count goes back from the end of the month.
                let count = value(Field::WeekdayInMonth);
                let next_month = CalendarDate { month: first_of_month.month + 1, ..first_of_month };
                let end = match count {
                    0.. => first_of_month.day_number() + 7 * count,
                    _ => next_month.day_number() + 7 * (count + 1),
                };
                on_or_before(end - 1, weekday)
            }
            _ => CalendarDate { day: value(Field::DayOfMonth), ..first_of_month }.day_number(),
        }
    }

    /// The field that names the day: the latest that is complete, or else the latest of any.
    fn deciding_field(&self) -> Field {
        let weeks = [Field::WeekOfYear, Field::WeekdayInMonth, Field::WeekOfMonth];
        let days = [Field::DayOfYear, Field::DayOfMonth].map(|day| (self.place(day), day));
        let complete = weeks.map(|week| (self.place_of_pair(week, Field::Weekday), week));
        let partial = weeks.map(|week| (self.place(week), week));
        let lone_weekday = (self.place(Field::Weekday), Field::WeekdayInMonth);
        let latest = |candidates: &[(Option<usize>, Field)]| {
            let (place, field) = candidates.iter().max_by_key(|(place, _)| *place)?;
            place.map(|_| *field)
        };
        latest(&[&complete[..], &days].concat())
            .or_else(|| latest(&[&partial[..], &[lone_weekday]].concat()))
            .unwrap_or(Field::DayOfMonth)
    }

    fn nanos_since_midnight(&self) -> i128 {
        let value = |field| i128::from(self.value(field).unwrap_or(0));
        let has_long_hour =
            self.place(Field::HourOfDay) > self.place_of_pair(Field::HourOfHalfDay, Field::HalfDay);
        let hour = if has_long_hour {
            value(Field::HourOfDay)
        } else if self.place(Field::HourOfHalfDay).is_some() || self.place(Field::HalfDay).is_some()
        {
            value(Field::HourOfHalfDay) + 12 * value(Field::HalfDay)
        } else {
            0
        };
        let seconds = hour * 3600 + value(Field::Minute) * 60 + value(Field::Second);
        seconds * i128::from(NANOS_PER_SECOND) + value(Field::Millisecond) * 1_000_000
    }
}

/// A day of a numbered week. Week 1 is the one that `first` is in, and weeks start on Sunday.
fn day_in_week(first: CalendarDate, week: i64, days_since_sunday: i64) -> i64 {
    on_or_before(first.day_number(), 0) + 7 * (week - 1) + days_since_sunday
}

fn on_or_before(day: i64, days_since_sunday: i64) -> i64 {
    day - (weekday(day) + 1 - days_since_sunday).rem_euclid(7)
}

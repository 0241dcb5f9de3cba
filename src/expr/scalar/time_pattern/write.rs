//! Writes a time by a date pattern.

use super::pattern::{PatternItem, TimePattern};
use super::words::long_zone_name;
use crate::base::dialect::values::DatePatterns;
use crate::expr::calendar::{MONTHS, WEEKDAYS, timestamp_at, weekday};
use crate::expr::java::calendar::CalendarDate;
use crate::expr::scalar::string::push_character;
use crate::expr::scalar::zone::Zone;
use crate::types::format::write_padded;
use crate::types::parse::{NANOS_PER_SECOND, days_from_civil, split_timestamp};

const QUARTERS: [&str; 4] = ["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"];
const NANOS_PER_MILLISECOND: i64 = 1_000_000;

/// A time that is being written.
struct Moment {
    rules: DatePatterns,
    /// Since 1970.
    days: i64,
    date: CalendarDate,
    /// Since midnight.
    nanos: i64,
}

impl TimePattern {
    /// Writes a TIMESTAMP, whose day keeps its name whichever calendar is used.
    pub fn write_timestamp(&self, out: &mut Vec<u8>, time: i128, zone: Zone) {
        let (mut days, nanos) = split_timestamp(time);
        if self.rules == DatePatterns::SimpleDateFormat {
            days = CalendarDate::of_date(days).day_number();
        }
        self.write(out, timestamp_at(days, nanos), None, zone);
    }

    /// Writes `local`, a time on the clocks of `zone`. Those show some times twice, so `instant`
    /// tells which is meant, if that is known. `SimpleDateFormat` names the day by Java's calendar.
    pub fn write(&self, out: &mut Vec<u8>, local: i128, instant: Option<i128>, zone: Zone) {
        let instant = || instant.unwrap_or_else(|| zone.instant(local));
        let (days, nanos) = split_timestamp(local);
        if self.layout.as_ref().is_some_and(|layout| layout.write(out, days, nanos).is_some()) {
            return;
        }
        let moment = Moment { rules: self.rules, days, date: date_named(days, self.rules), nanos };
        for &item in &self.items {
            match item {
                PatternItem::Literal(character) => push_character(out, character),
                PatternItem::OptionalStart | PatternItem::OptionalEnd => {}
                PatternItem::Field(letter @ ('z' | 'V' | 'O' | 'Z' | 'X' | 'x'), count) => {
                    write_zone(out, zone, instant(), (letter, count), self.rules);
                }
                PatternItem::Field('S', count) if moment.has_fraction_at(count) => {
                    // Nine digits, and then cut or extended to `count`.
                    write_padded(out, nanos % NANOS_PER_SECOND, 9);
                    out.resize(out.len() + count - 9, b'0');
                }
                PatternItem::Field(letter, count) if item.is_number() => {
                    write_padded(out, moment.number(letter, count), count);
                }
                PatternItem::Field(letter, count) => {
                    out.extend_from_slice(moment.name(letter, count).as_bytes());
                }
            }
        }
    }
}

fn date_named(days: i64, rules: DatePatterns) -> CalendarDate {
    match rules {
        DatePatterns::SimpleDateFormat => CalendarDate::of_day_number(days),
        _ => CalendarDate::of_date(days),
    }
}

impl Moment {
    /// Whether that many `S` are a fraction of a second, and not a count of milliseconds.
    fn has_fraction_at(&self, count: usize) -> bool {
        match self.rules {
            DatePatterns::SimpleDateFormat => false,
            DatePatterns::DateTimeFormatter | DatePatterns::Spark => true,
            DatePatterns::Blended => count > 3,
        }
    }

    fn hour(&self) -> i64 {
        self.nanos / NANOS_PER_SECOND / 3600
    }

    fn name(&self, letter: char, count: usize) -> &'static str {
        let is_newer = self.rules.is_newer();
        let quarter = (self.date.month - 1) as usize / 3;
        let name = match letter {
            'G' if is_newer && count == 4 && self.date.year > 0 => "Anno Domini",
            'G' if is_newer && count == 4 => "Before Christ",
            'G' if self.date.year > 0 => "AD",
            'G' => "BC",
            'a' if self.hour() < 12 => "AM",
            'a' => "PM",
            'Q' | 'q' if count == 3 => ["Q1", "Q2", "Q3", "Q4"][quarter],
            'Q' | 'q' => QUARTERS[quarter],
            'M' | 'L' => MONTHS[self.date.month as usize - 1],
            _ => WEEKDAYS[weekday(self.days) as usize],
        };
        match count {
            0..=3 => &name[..name.len().min(3)],
            5 if is_newer => &name[..1],
            _ => name,
        }
    }

    fn number(&self, letter: char, count: usize) -> i64 {
        let seconds = self.nanos / NANOS_PER_SECOND;
        // A week starts on Sunday, and belongs to the year that its Saturday is in.
        let days_since_sunday = (weekday(self.days) + 1) % 7;
        let saturday = self.days + 6 - days_since_sunday;
        match letter {
            'y' => self.year(self.date, count),
            'Y' => self.year(date_named(saturday, self.rules), count),
            'Q' | 'q' => (self.date.month + 2) / 3,
            'M' | 'L' => self.date.month,
            'w' => (self.day_of_year(saturday) + 6) / 7,
            'W' => (self.date.day + saturday - self.days + 6) / 7,
            'D' => self.day_of_year(self.days),
            'd' => self.date.day,
            'F' if self.rules == DatePatterns::Spark => (self.date.day - 1) % 7 + 1,
            'F' => (self.date.day + 6) / 7,
            'u' => weekday(self.days) + 1,
            'e' | 'c' => days_since_sunday + 1,
            'H' => self.hour(),
            'k' => (self.hour() + 23) % 24 + 1,
            'K' => self.hour() % 12,
            'h' => (self.hour() + 11) % 12 + 1,
            'm' => seconds / 60 % 60,
            's' => seconds % 60,
            'A' => self.nanos / NANOS_PER_MILLISECOND,
            'n' => self.nanos % NANOS_PER_SECOND,
            'N' => self.nanos,
            _ => self.nanos % NANOS_PER_SECOND / NANOS_PER_MILLISECOND,
        }
    }

    fn year(&self, date: CalendarDate, count: usize) -> i64 {
        let year = if self.rules == DatePatterns::Blended { date.year } else { date.year_of_era() };
        if count == 2 { year % 100 } else { year }
    }

    fn day_of_year(&self, days: i64) -> i64 {
        let year = date_named(days, self.rules).year;
        let first_day = match self.rules {
            DatePatterns::SimpleDateFormat => CalendarDate { year, month: 1, day: 1 }.day_number(),
            _ => days_from_civil(year, 1, 1),
        };
        days - first_day + 1
    }
}

fn write_zone(
    out: &mut Vec<u8>,
    zone: Zone,
    instant: i128,
    field: (char, usize),
    rules: DatePatterns,
) {
    let east = zone.offset_at(instant);
    let sign = if east < 0 { '-' } else { '+' };
    let hours = east.abs() / 3600;
    let minutes = east.abs() / 60 % 60;
    let is_newer = rules.is_newer();
    let text = match field {
        ('V', _) if let Zone::Named(zone) = zone => zone.name().into(),
        ('z', 4..) => long_zone_name(zone.abbreviation_at(instant), east),
        ('z' | 'V', _) => zone.abbreviation_at(instant),
        ('O', _) | ('Z', 4) if is_newer && east == 0 => "GMT".into(),
        ('O', 1) if minutes == 0 => format!("GMT{sign}{hours}"),
        ('O', 1) => format!("GMT{sign}{hours}:{minutes:02}"),
        ('O', _) | ('Z', 4) if is_newer => format!("GMT{sign}{hours:02}:{minutes:02}"),
        ('X', _) if east == 0 => "Z".into(),
        ('Z', 5) if is_newer && east == 0 => "Z".into(),
        ('Z', 5) if is_newer => format!("{sign}{hours:02}:{minutes:02}"),
        ('X' | 'x', 1) if minutes == 0 || !is_newer => format!("{sign}{hours:02}"),
        ('X' | 'x', 3 | 5) => format!("{sign}{hours:02}:{minutes:02}"),
        _ => format!("{sign}{hours:02}{minutes:02}"),
    };
    out.extend_from_slice(text.as_bytes());
}

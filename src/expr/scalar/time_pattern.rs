//! Java's date patterns, such as `yyyy-MM-dd HH:mm:ss`: those of `SimpleDateFormat`, in American
//! English.

use super::string::push_character;
use super::zone::Zone;
use crate::expr::calendar::{MONTHS, WEEKDAYS, day_of_year, timestamp_at, weekday};
use crate::types::format::write_padded;
use crate::types::parse::{
    NANOS_PER_SECOND, POWERS_OF_TEN, checked_days_from_civil, civil_from_days, split_timestamp,
    take_number,
};

pub struct TimePattern(Vec<PatternItem>);

#[derive(Clone, Copy)]
enum PatternItem {
    Literal(char),
    /// A letter, and how many times it is repeated.
    Field(char, usize),
}

impl PatternItem {
    /// Whether it is written in digits, and not as a name.
    fn is_number(self) -> bool {
        let Self::Field(letter, count) = self else { return false };
        let is_month_name = "ML".contains(letter) && count > 2;
        !("GEazZX".contains(letter) || is_month_name)
    }
}

impl TimePattern {
    /// `None` if a letter means nothing or a quote is left open.
    pub fn new(pattern: &str) -> Option<Self> {
        let mut items = Vec::new();
        let mut in_quotes = false;
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '\'' if characters.next_if_eq(&'\'').is_none() => in_quotes = !in_quotes,
                letter if letter.is_ascii_alphabetic() && !in_quotes => {
                    let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&letter)).count();
                    // `uuuu` is the year to Java's newer formatter, which Hive 4 uses.
                    let letter = if letter == 'u' && count > 1 { 'y' } else { letter };
                    if !"GyYMLwWDdFEuaHkKhmsSzZX".contains(letter) {
                        return None;
                    }
                    items.push(PatternItem::Field(letter, count));
                }
                other => items.push(PatternItem::Literal(other)),
            }
        }
        (!in_quotes).then_some(Self(items))
    }

    /// Writes `local`, a time on the clocks of `zone`. Those show some times twice, so `instant`
    /// tells which is meant, if that is known.
    pub fn write(&self, out: &mut Vec<u8>, local: i128, instant: Option<i128>, zone: Zone) {
        let instant = || instant.unwrap_or_else(|| zone.instant(local));
        let (days, nanos) = split_timestamp(local);
        let (year, month, day) = civil_from_days(days);
        let seconds = nanos / NANOS_PER_SECOND;
        let hour = seconds / 3600;
        // A week starts on Sunday, and belongs to the year that its Saturday is in.
        let saturday = days + 6 - (weekday(days) + 1) % 7;
        for &item in &self.0 {
            let (letter, count) = match item {
                PatternItem::Field(letter, count) => (letter, count),
                PatternItem::Literal(character) => {
                    push_character(out, character);
                    continue;
                }
            };
            let mut name =
                |name: &str| out.extend(name.bytes().take(if count < 4 { 3 } else { name.len() }));
            match letter {
                'G' => name(if year > 0 { "AD" } else { "BC" }),
                'a' => name(if hour < 12 { "AM" } else { "PM" }),
                'E' => name(WEEKDAYS[weekday(days) as usize]),
                'M' | 'L' if count > 2 => name(MONTHS[month as usize - 1]),
                'z' => out.extend(zone.abbreviation_at(instant()).bytes()),
                'Z' | 'X' => write_offset(out, zone.offset_at(instant()), letter, count),
                'S' if count > 3 => {
                    // Nine digits, and then cut or extended to `count`.
                    write_padded(out, nanos % NANOS_PER_SECOND, 9);
                    out.resize(out.len() + count - 9, b'0');
                }
                _ => {
                    let short_year = |year: i64| if count == 2 { year % 100 } else { year };
                    let value = match letter {
                        'y' => short_year(year),
                        'Y' => short_year(civil_from_days(saturday).0),
                        'M' | 'L' => month,
                        'w' => (day_of_year(saturday) + 6) / 7,
                        'W' => (day + saturday - days + 6) / 7,
                        'D' => day_of_year(days),
                        'd' => day,
                        'F' => (day + 6) / 7,
                        'u' => weekday(days) + 1,
                        'H' => hour,
                        'k' => (hour + 23) % 24 + 1,
                        'K' => hour % 12,
                        'h' => (hour + 11) % 12 + 1,
                        'm' => seconds / 60 % 60,
                        's' => seconds % 60,
                        _ => nanos % NANOS_PER_SECOND / 1_000_000,
                    };
                    write_padded(out, value, count);
                }
            }
        }
    }

    /// The time that the start of `text` spells, and its zone if it names one. A time that does not
    /// exist is `None`.
    pub fn read(&self, mut text: &[u8]) -> Option<(i128, Option<Zone>)> {
        let mut year = 1970;
        let mut month = None;
        let mut day = None;
        let mut day_in_year = None;
        let mut hour = 0;
        let mut minute = 0;
        let mut second = 0;
        let mut nanos = 0;
        let mut zone = None;
        let mut has_12_hour_field = false;
        let mut is_afternoon = false;
        for (index, &item) in self.0.iter().enumerate() {
            let (letter, count) = match item {
                PatternItem::Field(letter, count) => (letter, count),
                PatternItem::Literal(character) => {
                    text = text.strip_prefix(character.encode_utf8(&mut [0; 4]).as_bytes())?;
                    continue;
                }
            };
            text = text.trim_ascii_start();
            if !item.is_number() {
                match letter {
                    'G' => _ = take_name(&mut text, &["AD"])?,
                    'E' => _ = take_name(&mut text, &WEEKDAYS)?,
                    'a' => is_afternoon = take_name(&mut text, &["AM", "PM"])? == 1,
                    'M' | 'L' => month = Some(take_name(&mut text, &MONTHS)? + 1),
                    _ => zone = Some(take_zone(&mut text)?),
                }
                continue;
            }
            // Only its width can end a number that another follows at once.
            let number_follows = self.0.get(index + 1).is_some_and(|next| next.is_number());
            let before = text.len();
            let value = take_number(&mut text, 1, if number_follows { count.min(9) } else { 9 })?;
            let digits = before - text.len();
            has_12_hour_field |= matches!(letter, 'h' | 'K');
            match letter {
                'y' | 'Y' if count <= 2 && digits == 2 => {
                    // Two digits mean a year from 1969 to 2068.
                    year = 2000 + value - if value < 69 { 0 } else { 100 }
                }
                'y' | 'Y' => year = value,
                'M' | 'L' => month = Some(value),
                'd' => day = Some(value),
                'D' => day_in_year = Some(value),
                'H' if value < 24 => hour = value,
                'k' if value <= 24 => hour = value % 24,
                'h' | 'K' if value <= 12 => hour = value % 12,
                'm' if value < 60 => minute = value,
                's' if value < 60 => second = value,
                'S' => nanos = value * POWERS_OF_TEN[9 - digits] as i64,
                'u' | 'F' => {}
                _ => return None,
            }
        }
        let days = date_of(year, month, day, day_in_year)?;
        let seconds = (hour + 12 * i64::from(has_12_hour_field && is_afternoon)) * 3600
            + minute * 60
            + second;
        let time = timestamp_at(days, seconds * NANOS_PER_SECOND + nanos);
        Some((time, zone))
    }
}

/// The date that these fields of a written time name, if they agree with each other.
pub fn date_of(
    year: i64,
    month: Option<i64>,
    day: Option<i64>,
    day_in_year: Option<i64>,
) -> Option<i64> {
    let Some(day_in_year) = day_in_year else {
        return checked_days_from_civil(year, month.unwrap_or(1), day.unwrap_or(1));
    };
    if !(1..=366).contains(&day_in_year) {
        return None;
    }
    let days = checked_days_from_civil(year, 1, 1)? + day_in_year - 1;
    let (found_year, found_month, found_day) = civil_from_days(days);
    let agrees = found_year == year
        && month.is_none_or(|month| month == found_month)
        && day.is_none_or(|day| day == found_day);
    agrees.then_some(days)
}

fn write_offset(out: &mut Vec<u8>, east: i64, letter: char, count: usize) {
    if letter == 'X' && east == 0 {
        return out.push(b'Z');
    }
    out.push(if east < 0 { b'-' } else { b'+' });
    write_padded(out, east.abs() / 3600, 2);
    if letter == 'Z' || count > 1 {
        if letter == 'X' && count > 2 {
            out.push(b':');
        }
        write_padded(out, east.abs() / 60 % 60, 2);
    }
}

/// Takes one of the names, whole or as its first three letters, and gives its position.
pub fn take_name(text: &mut &[u8], names: &[&str]) -> Option<i64> {
    let spellings = (0..)
        .zip(names)
        .flat_map(|(position, name)| [(position, *name), (position, &name[..name.len().min(3)])]);
    let starts_with = |name: &str| {
        text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name.as_bytes()))
    };
    let (position, name) = spellings.into_iter().find(|(_, name)| starts_with(name))?;
    *text = &text[name.len()..];
    Some(position)
}

fn take_zone(text: &mut &[u8]) -> Option<Zone> {
    let length = text
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-:/_".contains(byte))
        .count();
    let (name, rest) = text.split_at(length);
    *text = rest;
    // In a written time an abbreviation says which half of the year is meant.
    const HOURS_EAST: [(&str, i64); 15] = [
        ("EDT", -4),
        ("EST", -5),
        ("CDT", -5),
        ("CST", -6),
        ("MDT", -6),
        ("MST", -7),
        ("PDT", -7),
        ("PST", -8),
        ("WET", 0),
        ("WEST", 1),
        ("BST", 1),
        ("CET", 1),
        ("CEST", 2),
        ("EET", 2),
        ("EEST", 3),
    ];
    match HOURS_EAST.iter().find(|(known, _)| known.as_bytes() == name) {
        Some((_, hours)) => Some(Zone::Fixed(3600 * hours)),
        None => Zone::parse(std::str::from_utf8(name).ok()?).ok(),
    }
}

//! The SQL standard's date templates, such as `YYYY-MM-DD HH24:MI`, for `CAST(... FORMAT ...)` and
//! `to_char`.

use super::time_pattern::{date_of, take_name};
use crate::base::error::{Result, bail, error};
use crate::expr::calendar::{MONTHS, WEEKDAYS, day_of_year, weekday};
use crate::types::format::write_padded;
use crate::types::parse::{
    NANOS_PER_DAY, NANOS_PER_SECOND, POWERS_OF_TEN, civil_from_days, split_timestamp, take_number,
};

/// Each field and its width. One that starts another comes after it.
#[rustfmt::skip]
const FIELDS: &[(&str, usize)] = &[
    ("YYYY", 4), ("YYY", 3), ("YY", 2), ("Y", 1), ("RRRR", 4), ("RR", 2), ("IYYY", 4), ("IYY", 3), ("IY", 2),
    ("IW", 2), ("ID", 1), ("I", 1), ("Q", 1), ("MONTH", 9), ("MON", 3), ("MM", 2), ("WW", 2), ("W", 1),
    ("DDD", 3), ("DD", 2), ("DAY", 9), ("DY", 3), ("D", 1), ("HH24", 2), ("HH12", 2), ("HH", 2), ("MI", 2),
    ("SSSSS", 5), ("SS", 2), ("FF", 9), ("AM", 2), ("PM", 2), ("A.M.", 4), ("P.M.", 4),
];

fn is_separator(character: char) -> bool {
    "-./,';: ".contains(character)
}

pub struct TimeTemplate {
    items: Vec<Item>,
    /// `FX`: separators and widths must match exactly.
    is_exact: bool,
}

enum Item {
    Separators(String),
    Text(String),
    /// A name is written in the case of `spelling`. `FM` before a field turns its padding off.
    Field {
        name: &'static str,
        width: usize,
        is_padded: bool,
        spelling: String,
    },
}

impl TimeTemplate {
    pub fn new(template: &str) -> Result<Self> {
        let (mut items, mut rest, mut is_exact, mut is_padded) =
            (Vec::new(), template, false, true);
        while !rest.is_empty() {
            let starts_with = |name: &str| {
                rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
            };
            let mut used = rest.find(|character| !is_separator(character)).unwrap_or(rest.len());
            if used > 0 {
                items.push(Item::Separators(rest[..used].into()));
            } else if let Some((text, _)) =
                rest.strip_prefix('"').and_then(|quoted| quoted.split_once('"'))
            {
                items.push(Item::Text(text.into()));
                used = text.len() + 2;
            } else if starts_with("FM") || starts_with("FX") {
                (is_padded, is_exact, used) =
                    (!starts_with("FM"), is_exact || starts_with("FX"), 2);
            } else if starts_with("T") || starts_with("Z") {
                items.push(Item::Text(rest[..1].to_uppercase()));
                used = 1;
            } else {
                let field = FIELDS.iter().find(|(name, _)| starts_with(name));
                let &(name, width) = field.ok_or_else(|| {
                    error!(Invalid, "the date format '{template}' means nothing at '{rest}'")
                })?;
                let digits = rest
                    .as_bytes()
                    .get(2)
                    .filter(|digit| name == "FF" && (b'1'..=b'9').contains(digit));
                let width = digits.map_or(width, |digit| usize::from(digit - b'0'));
                used = name.len() + usize::from(digits.is_some());
                items.push(Item::Field { name, width, is_padded, spelling: rest[..used].into() });
                is_padded = true;
            }
            rest = &rest[used..];
        }
        Ok(Self { items, is_exact })
    }

    /// A template that settles a date, and so can be read by.
    pub fn for_reading(template: &str) -> Result<Self> {
        let parsed = Self::new(template)?;
        let has = |starts: &[&str]| {
            parsed.items.iter().any(
                |item| matches!(item, Item::Field { name, .. } if starts.iter().any(|start| name.starts_with(start))),
            )
        };
        if !(has(&["Y", "R"]) && (has(&["DDD"]) || has(&["MM", "MON"]) && has(&["DD"])))
            || has(&["I", "Q", "W"])
        {
            bail!(
                Invalid,
                "to read a date, the format '{template}' needs a year, a month and a day, and no week or quarter"
            );
        }
        Ok(parsed)
    }

    pub fn write(&self, out: &mut Vec<u8>, time: i128) {
        let (days, nanos) = split_timestamp(time);
        let ((year, month, day), seconds) = (civil_from_days(days), nanos / NANOS_PER_SECOND);
        let thursday = days - weekday(days) + 3;
        for item in &self.items {
            let (name, width, is_padded, spelling) = match item {
                Item::Field { name, width, is_padded, spelling } => {
                    (*name, *width, *is_padded, spelling.as_bytes())
                }
                Item::Separators(text) | Item::Text(text) => {
                    out.extend_from_slice(text.as_bytes());
                    continue;
                }
            };
            let word = match name {
                "MONTH" | "MON" => MONTHS[month as usize - 1],
                "DAY" | "DY" => WEEKDAYS[weekday(days) as usize],
                "AM" | "PM" => ["AM", "PM"][seconds as usize / 43_200],
                "A.M." | "P.M." => ["A.M.", "P.M."][seconds as usize / 43_200],
                _ => "",
            };
            if !word.is_empty() {
                let letters = word
                    .bytes()
                    .chain(std::iter::repeat_n(b' ', if is_padded { width } else { 0 }))
                    .take(width);
                let is_small = |at: usize| {
                    spelling[0].is_ascii_lowercase() || at > 0 && spelling[1].is_ascii_lowercase()
                };
                let cased = |(at, letter): (usize, u8)| {
                    if is_small(at) {
                        letter.to_ascii_lowercase()
                    } else {
                        letter.to_ascii_uppercase()
                    }
                };
                out.extend(letters.enumerate().map(cased));
                continue;
            }
            let value = match name {
                "IW" => (day_of_year(thursday) + 6) / 7,
                "ID" => weekday(days) + 1,
                "IYYY" | "IYY" | "IY" | "I" => civil_from_days(thursday).0,
                "Q" => (month + 2) / 3,
                "MM" => month,
                "WW" => (day_of_year(days) + 6) / 7,
                "W" => (day + 6) / 7,
                "DDD" => day_of_year(days),
                "DD" => day,
                "D" => (weekday(days) + 1) % 7 + 1,
                "HH24" => seconds / 3600,
                "HH12" | "HH" => (seconds / 3600 + 11) % 12 + 1,
                "MI" => seconds / 60 % 60,
                "SSSSS" => seconds,
                "SS" => seconds % 60,
                "FF" => nanos % NANOS_PER_SECOND / POWERS_OF_TEN[9 - width] as i64,
                _ => year,
            };
            write_padded(
                out,
                value % POWERS_OF_TEN[width] as i64,
                if is_padded || name == "FF" { width } else { 0 },
            );
        }
    }

    /// The time that all of `text` spells. `this_year` supplies the digits that a short year lacks.
    pub fn read(&self, text: &[u8], this_year: i64) -> Option<i128> {
        let mut text = if self.is_exact { text } else { text.trim_ascii() };
        let (mut year, mut month, mut day, mut ordinal, mut seconds, mut nanos) =
            (0, None, None, None, 0, 0);
        for item in &self.items {
            let (name, width, is_padded) = match item {
                Item::Field { name, width, is_padded, .. } => (*name, *width, *is_padded),
                Item::Separators(_) if !self.is_exact => {
                    let count = text.iter().take_while(|&&byte| is_separator(byte.into())).count();
                    text = (count > 0).then(|| &text[count..])?;
                    continue;
                }
                Item::Separators(exact) | Item::Text(exact) => {
                    text = text
                        .split_at_checked(exact.len())
                        .filter(|(start, _)| start.eq_ignore_ascii_case(exact.as_bytes()))?
                        .1;
                    continue;
                }
            };
            let before = text.len();
            let value = match name {
                "MONTH" | "MON" => take_name(&mut text, &MONTHS)? + 1,
                "DAY" | "DY" => take_name(&mut text, &WEEKDAYS)?,
                "AM" | "PM" | "A.M." | "P.M." => {
                    take_name(&mut text, &["AM", "PM", "A.M.", "P.M."])? % 2
                }
                _ => take_number(
                    &mut text,
                    if self.is_exact && is_padded { width } else { 1 },
                    width,
                )?,
            };
            let unit = POWERS_OF_TEN[before - text.len()] as i64;
            match name {
                "RRRR" | "RR" if unit == 100 => {
                    year = this_year / 100 * 100 + value + 100 * (this_year % 100 / 50 - value / 50)
                }
                "YYYY" | "YYY" | "YY" | "Y" | "RRRR" | "RR" => {
                    year = this_year / unit * unit + value
                }
                "MONTH" | "MON" | "MM" => month = Some(value),
                "DD" => day = Some(value),
                "DDD" => ordinal = Some(value),
                "HH24" if value < 24 => seconds += value * 3600,
                "HH12" | "HH" if (1..=12).contains(&value) => seconds += value % 12 * 3600,
                "AM" | "PM" | "A.M." | "P.M." => seconds += value * 43_200,
                "MI" if value < 60 => seconds += value * 60,
                "SS" if value < 60 => seconds += value,
                "SSSSS" => seconds += value,
                "FF" => nanos = value * (NANOS_PER_SECOND / unit),
                "DAY" | "DY" | "D" => {}
                _ => return None,
            }
        }
        let days = date_of(year, month, day, ordinal)?;
        let exists = text.is_empty() && seconds < 86_400;
        exists.then(|| {
            i128::from(days) * i128::from(NANOS_PER_DAY)
                + i128::from(seconds * NANOS_PER_SECOND + nanos)
        })
    }
}

//! The SQL standard's date templates, such as `YYYY-MM-DD HH24:MI`, for `CAST(... FORMAT ...)` and
//! `to_char`.

use super::time_pattern::{date_of, take_name};
use crate::base::error::{Result, bail, error};
use crate::expr::calendar::{MONTHS, WEEKDAYS, day_of_year, timestamp_at, weekday};
use crate::types::format::write_padded;
use crate::types::parse::{
    NANOS_PER_SECOND, POWERS_OF_TEN, civil_from_days, split_timestamp, take_number,
};

/// Each field and its width. A name that is a prefix of another comes after it, so that the longest
/// matches.
#[rustfmt::skip]
const FIELDS: &[(&str, usize)] = &[
    ("YYYY", 4), ("YYY", 3), ("YY", 2), ("Y", 1), ("RRRR", 4), ("RR", 2), ("IYYY", 4), ("IYY", 3),
    ("IY", 2), ("IW", 2), ("ID", 1), ("I", 1), ("Q", 1), ("MONTH", 9), ("MON", 3), ("MM", 2),
    ("WW", 2), ("W", 1), ("DDD", 3), ("DD", 2), ("DAY", 9), ("DY", 3), ("D", 1), ("HH24", 2),
    ("HH12", 2), ("HH", 2), ("MI", 2), ("SSSSS", 5), ("SS", 2), ("FF", 9), ("AM", 2), ("PM", 2),
    ("A.M.", 4), ("P.M.", 4),
];

fn is_separator(character: char) -> bool {
    "-./,';: ".contains(character)
}

pub struct TimeTemplate {
    items: Vec<TemplateItem>,
    /// `FX`: separators and widths must match exactly.
    is_exact: bool,
}

enum TemplateItem {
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
        let mut items = Vec::new();
        let mut rest = template;
        let mut is_exact = false;
        let mut is_padded = true;
        while !rest.is_empty() {
            let starts_with = |name: &str| {
                rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
            };
            let mut length = rest.find(|character| !is_separator(character)).unwrap_or(rest.len());
            if length > 0 {
                items.push(TemplateItem::Separators(rest[..length].into()));
            } else if let Some((text, _)) =
                rest.strip_prefix('"').and_then(|quoted| quoted.split_once('"'))
            {
                items.push(TemplateItem::Text(text.into()));
                length = text.len() + 2;
            } else if starts_with("FM") || starts_with("FX") {
                is_padded = !starts_with("FM");
                is_exact |= starts_with("FX");
                length = 2;
            } else if starts_with("T") || starts_with("Z") {
                items.push(TemplateItem::Text(rest[..1].to_uppercase()));
                length = 1;
            } else {
                let field = FIELDS.iter().find(|(name, _)| starts_with(name));
                let &(name, width) = field.ok_or_else(|| {
                    error!(Invalid, "the date format '{template}' means nothing at '{rest}'")
                })?;
                // `FF3` is a fraction of three digits.
                let digits = rest
                    .as_bytes()
                    .get(2)
                    .filter(|digit| name == "FF" && (b'1'..=b'9').contains(digit));
                let width = digits.map_or(width, |digit| usize::from(digit - b'0'));
                length = name.len() + usize::from(digits.is_some());
                items.push(TemplateItem::Field {
                    name,
                    width,
                    is_padded,
                    spelling: rest[..length].into(),
                });
                is_padded = true;
            }
            rest = &rest[length..];
        }
        Ok(Self { items, is_exact })
    }

    /// Like `new`, for a template that text is read by. Its fields must determine a date.
    pub fn for_reading(template: &str) -> Result<Self> {
        let parsed = Self::new(template)?;
        let names = || {
            parsed.items.iter().filter_map(|item| match item {
                TemplateItem::Field { name, .. } => Some(*name),
                _ => None,
            })
        };
        let has = |prefixes: &[&str]| {
            names().any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        };
        let has_year = has(&["Y", "R"]);
        let has_day = has(&["DDD"]) || has(&["MM", "MON"]) && has(&["DD"]);
        let has_week_or_quarter = has(&["I", "Q", "W"]);
        if !has_year || !has_day || has_week_or_quarter {
            bail!(
                Invalid,
                "to read a date, the format '{template}' needs a year, a month and a day, \
                 and no week or quarter"
            );
        }
        Ok(parsed)
    }

    pub fn write(&self, out: &mut Vec<u8>, time: i128) {
        let (days, nanos) = split_timestamp(time);
        let (year, month, day) = civil_from_days(days);
        let seconds = nanos / NANOS_PER_SECOND;
        // An ISO week belongs to the year that its Thursday is in.
        let thursday = days - weekday(days) + 3;
        for item in &self.items {
            let (name, width, is_padded, spelling) = match item {
                TemplateItem::Field { name, width, is_padded, spelling } => {
                    (*name, *width, *is_padded, spelling.as_bytes())
                }
                TemplateItem::Separators(text) | TemplateItem::Text(text) => {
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
                write_name(out, word, width, if is_padded { width } else { 0 }, spelling);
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
        let mut year = 0;
        let mut month = None;
        let mut day = None;
        let mut day_in_year = None;
        let mut seconds = 0;
        let mut nanos = 0;
        for item in &self.items {
            let (name, width, is_padded) = match item {
                TemplateItem::Field { name, width, is_padded, .. } => (*name, *width, *is_padded),
                TemplateItem::Separators(_) if !self.is_exact => {
                    let count = text.iter().take_while(|&&byte| is_separator(byte.into())).count();
                    if count == 0 {
                        return None;
                    }
                    text = &text[count..];
                    continue;
                }
                TemplateItem::Separators(exact) | TemplateItem::Text(exact) => {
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
            // Ten to the number of characters that were read.
            let unit = POWERS_OF_TEN[before - text.len()] as i64;
            match name {
                // Two digits in the other half of a century than this year's are in the adjacent
                // century: in 2024, `99` is 1999.
                "RRRR" | "RR" if unit == 100 => {
                    year = this_year / 100 * 100 + value + 100 * (this_year % 100 / 50 - value / 50)
                }
                "YYYY" | "YYY" | "YY" | "Y" | "RRRR" | "RR" => {
                    year = this_year / unit * unit + value
                }
                "MONTH" | "MON" | "MM" => month = Some(value),
                "DD" => day = Some(value),
                "DDD" => day_in_year = Some(value),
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
        let days = date_of(year, month, day, day_in_year)?;
        let exists = text.is_empty() && seconds < 86_400;
        exists.then(|| timestamp_at(days, seconds * NANOS_PER_SECOND + nanos))
    }
}

/// Writes a name, followed by `padding` spaces and cut to `width`. Its case follows the field's
/// `spelling`: `MON` gives `JAN`, `Mon` gives `Jan`, and `mon` gives `jan`.
fn write_name(out: &mut Vec<u8>, name: &str, width: usize, padding: usize, spelling: &[u8]) {
    let letters = name.bytes().chain(std::iter::repeat_n(b' ', padding)).take(width);
    out.extend(letters.enumerate().map(|(at, letter)| {
        let is_lowercase =
            spelling[0].is_ascii_lowercase() || at > 0 && spelling[1].is_ascii_lowercase();
        if is_lowercase { letter.to_ascii_lowercase() } else { letter.to_ascii_uppercase() }
    }));
}

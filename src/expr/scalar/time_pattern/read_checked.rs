//! Reads a time by a date pattern, and gives none for a time that does not exist.
//!
//! `DateTimeFormatter` asks for more than the blended rules do: all of the text, a whole date, and
//! as many digits as the pattern has letters.

use super::pattern::{PatternItem, TimePattern};
use super::words::{take_any_zone, take_name};
use crate::base::dialect::values::DatePatterns;
use crate::expr::calendar::{MONTHS, WEEKDAYS, timestamp_at};
use crate::expr::scalar::zone::Zone;
use crate::types::parse::{
    NANOS_PER_SECOND, POWERS_OF_TEN, checked_days_from_civil, civil_from_days, days_in_month,
    take_number,
};

/// The most digits of one field.
const MAX_DIGITS: usize = 9;

/// The fields that have been read so far.
#[derive(Clone, Copy, Default)]
struct Fields {
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_in_year: Option<i64>,
    hour: i64,
    /// On a 12-hour clock, from 0.
    short_hour: Option<i64>,
    is_afternoon: Option<bool>,
    minute: i64,
    second: i64,
    nanos: i64,
    zone: Option<Zone>,
}

pub(super) fn read(pattern: &TimePattern, mut text: &[u8]) -> Option<(i128, Option<Zone>)> {
    let mut fields = Fields::default();
    // What had been read at the start of each optional part that is still open.
    let mut checkpoints = Vec::new();
    let mut index = 0;
    while let Some(&item) = pattern.items.get(index) {
        index += 1;
        let following = &pattern.items[index..];
        match item {
            PatternItem::OptionalStart => checkpoints.push((fields, text)),
            PatternItem::OptionalEnd => _ = checkpoints.pop(),
            _ if fields.take(&mut text, item, following, pattern.rules).is_some() => {}
            _ => {
                // An optional part that does not match is skipped whole.
                (fields, text) = checkpoints.pop()?;
                index += length_of_optional_part(following);
            }
        }
    }
    if pattern.rules == DatePatterns::DateTimeFormatter {
        fields = fields.completed().filter(|_| text.is_empty())?;
    }
    if pattern.rules == DatePatterns::Spark {
        let is_in_other_half =
            fields.short_hour.is_none() && fields.is_afternoon == Some(fields.hour < 12);
        if !text.is_empty() || fields.hour == 24 || is_in_other_half {
            return None;
        }
    }
    Some((fields.time()?, fields.zone))
}

/// How many of the items belong to the optional part that they begin in, with its end.
fn length_of_optional_part(items: &[PatternItem]) -> usize {
    let mut depth = 1;
    let closes_it = |item: &PatternItem| {
        depth += i32::from(*item == PatternItem::OptionalStart);
        depth -= i32::from(*item == PatternItem::OptionalEnd);
        depth == 0
    };
    items.iter().position(closes_it).map_or(items.len(), |end| end + 1)
}

impl Fields {
    /// Takes one item off the front of `text`.
    fn take(
        &mut self,
        text: &mut &[u8],
        item: PatternItem,
        following: &[PatternItem],
        rules: DatePatterns,
    ) -> Option<()> {
        let (letter, count) = match item {
            PatternItem::Field(letter, count) => (letter, count),
            PatternItem::Literal(character) => {
                *text = text.strip_prefix(character.encode_utf8(&mut [0; 4]).as_bytes())?;
                return Some(());
            }
            PatternItem::OptionalStart | PatternItem::OptionalEnd => return Some(()),
        };
        let is_newer = rules.is_newer();
        if !is_newer {
            *text = text.trim_ascii_start();
        }
        if !item.is_number() {
            return self.take_word(text, letter);
        }
        // Only its width can end a number that another follows at once.
        let number_follows = following.first().is_some_and(|next| next.is_number());
        let has_fixed_width = number_follows || is_newer && (count == 2 || letter == 'S');
        let most = if has_fixed_width { count.min(MAX_DIGITS) } else { MAX_DIGITS };
        let before = text.len();
        let value = take_number(text, if is_newer { count } else { 1 }, most)?;
        let digits = before - text.len();
        match letter {
            // A week's year makes no date without a week.
            'Y' if is_newer => {}
            'y' if is_newer && count == 2 => self.year = Some(2000 + value),
            // Two digits mean a year from 1969 to 2068.
            'y' | 'Y' if !is_newer && count <= 2 && digits == 2 => {
                self.year = Some(value + if value < 69 { 2000 } else { 1900 });
            }
            'y' | 'Y' => self.year = Some(value),
            'M' | 'L' => self.month = Some(value),
            'd' => self.day = Some(value),
            'D' => self.day_in_year = Some(value),
            'H' if value < 24 || is_newer && value == 24 => self.hour = value,
            'h' | 'k' if value == 0 && rules == DatePatterns::Spark => return None,
            'K' if value == 12 && rules == DatePatterns::Spark => return None,
            'h' | 'K' if value <= 12 => self.short_hour = Some(value % 12),
            'k' if value <= 24 => self.hour = value % 24,
            'm' if value < 60 => self.minute = value,
            's' if value < 60 => self.second = value,
            'S' => self.nanos = value * POWERS_OF_TEN[MAX_DIGITS - digits] as i64,
            'n' => self.nanos = value,
            'u' | 'F' | 'e' | 'c' | 'Q' | 'q' => {}
            _ => return None,
        }
        Some(())
    }

    fn take_word(&mut self, text: &mut &[u8], letter: char) -> Option<()> {
        match letter {
            'G' => _ = take_name(text, &["AD"])?,
            'E' | 'e' | 'c' => _ = take_name(text, &WEEKDAYS)?,
            'Q' | 'q' => _ = take_name(text, &["Q1", "Q2", "Q3", "Q4"])?,
            'a' => self.is_afternoon = Some(take_name(text, &["AM", "PM"])? == 1),
            'M' | 'L' => self.month = Some(take_name(text, &MONTHS)? + 1),
            _ => self.zone = Some(take_any_zone(text)?),
        }
        Some(())
    }

    /// The fields as `DateTimeFormatter` resolves them. `None` unless they name a whole date.
    fn completed(mut self) -> Option<Self> {
        let year = self.year?;
        if self.day_in_year.is_none() {
            // Any day up to the 31st is taken, and becomes the last of a shorter month.
            let day = self.day.filter(|day| *day <= 31)?;
            self.day = Some(day.min(days_in_month(year, self.month?)));
        }
        // An hour of a 12-hour clock is no time of day without AM or PM.
        if self.short_hour.is_some() && self.is_afternoon.is_none() {
            self = Self { short_hour: None, minute: 0, second: 0, nanos: 0, ..self };
        }
        let is_past_midnight = self.hour == 24 && self.minute + self.second + self.nanos > 0;
        (!is_past_midnight).then_some(self)
    }

    fn time(&self) -> Option<i128> {
        let days = date_of(self.year.unwrap_or(1970), self.month, self.day, self.day_in_year)?;
        let half_day = if self.is_afternoon == Some(true) { 12 } else { 0 };
        let hour = self.short_hour.map_or(self.hour, |hour| hour + half_day);
        let seconds = hour * 3600 + self.minute * 60 + self.second;
        Some(timestamp_at(days, seconds * NANOS_PER_SECOND + self.nanos))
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

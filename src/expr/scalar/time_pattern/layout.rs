//! The quick way with a pattern such as `dd/MM/yyyy HH:mm`, whose every field has a fixed place.
//!
//! It takes only the times on which all of Java's rules agree, and leaves the rest to the general
//! code.

use std::ops::RangeInclusive;

use crate::expr::calendar::timestamp_at;
use crate::types::parse::{NANOS_PER_SECOND, checked_days_from_civil, civil_from_days};

/// Earlier years may be in the Julian calendar, and later ones have more digits.
const YEARS: RangeInclusive<i64> = 1583..=9999;
/// The fields that it knows, each with its number of digits.
const FIELDS: [(char, usize); 6] = [('y', 4), ('M', 2), ('d', 2), ('H', 2), ('m', 2), ('s', 2)];

#[derive(Default)]
pub struct FixedLayout {
    /// The text of any time, with a zero for each digit.
    template: Vec<u8>,
    /// For each byte, how far above the template's it may be.
    slack: Vec<u8>,
    /// Where each of [`FIELDS`] starts, if the pattern has it.
    starts: [Option<usize>; 6],
}

impl FixedLayout {
    /// `None` if the text is one that could be taken for part of a number.
    pub fn with_literal(mut self, character: char) -> Option<Self> {
        self.template.extend(character.encode_utf8(&mut [0; 4]).bytes());
        self.slack.resize(self.template.len(), 0);
        (!character.is_numeric() && character != 'E').then_some(self)
    }

    /// `None` if the field has no fixed width, or is there already.
    pub fn with_field(mut self, letter: char, count: usize) -> Option<Self> {
        let field = FIELDS.iter().position(|&known| known == (letter, count))?;
        let earlier = self.starts[field].replace(self.template.len());
        self.template.resize(self.template.len() + count, b'0');
        self.slack.resize(self.template.len(), 9);
        earlier.is_none().then_some(self)
    }

    /// The time, if `text` has exactly this layout, with a whole date and every field in range.
    #[inline]
    pub fn read(&self, text: &[u8]) -> Option<i128> {
        let bytes = text.iter().zip(&self.template).zip(&self.slack);
        let fits = bytes.fold(true, |fits, ((byte, &least), &slack)| {
            fits & (byte.wrapping_sub(least) <= slack)
        });
        if !fits || text.len() != self.template.len() {
            return None;
        }
        let two_digits =
            |start: usize| i64::from(10 * (text[start] - b'0') + text[start + 1] - b'0');
        let [year, month, day, time @ ..] = self.starts;
        let year = 100 * two_digits(year?) + two_digits(year? + 2);
        let [hour, minute, second] = time.map(|start| start.map_or(0, two_digits));
        if !YEARS.contains(&year) || hour >= 24 || minute >= 60 || second >= 60 {
            return None;
        }
        let days = checked_days_from_civil(year, two_digits(month?), two_digits(day?))?;
        Some(timestamp_at(days, (3600 * hour + 60 * minute + second) * NANOS_PER_SECOND))
    }

    /// Writes a day and a time of day, or returns `None` and writes nothing.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, days: i64, nanos: i64) -> Option<()> {
        let (year, month, day) = civil_from_days(days);
        if !YEARS.contains(&year) {
            return None;
        }
        let seconds = nanos / NANOS_PER_SECOND;
        let values = [year, month, day, seconds / 3600, seconds / 60 % 60, seconds % 60];
        let first = out.len();
        out.extend_from_slice(&self.template);
        for ((start, (_, digits)), value) in self.starts.into_iter().zip(FIELDS).zip(values) {
            let Some(start) = start else { continue };
            let mut rest = value as u32;
            for digit in out[first + start..][..digits].iter_mut().rev() {
                *digit += (rest % 10) as u8;
                rest /= 10;
            }
        }
        Some(())
    }
}

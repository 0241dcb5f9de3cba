//! Numbers with a decimal point or a decimal comma, and with or without grouped digits.

use std::fmt::LowerExp;

use super::{DecimalMark, Misfit};
use crate::types::parse::{POWERS_OF_TEN, parse_decimal, parse_double, parse_float, parse_int};
use crate::types::{DataType, Scalar};

/// A well-formed number.
pub struct Number {
    /// As a program would write it: `-1234.5e6`.
    pub plain: Vec<u8>,
    /// Whether it is written as addresses, telephone numbers or footnotes also are.
    pub is_doubtful: bool,
}

/// What may stand between groups of digits, besides the mark that is not the decimal one.
const GROUP_MARKS: [&str; 5] = [" ", "\u{a0}", "\u{202f}", "'", "\u{2019}"];

impl Number {
    pub fn parse(text: &[u8], mark: DecimalMark) -> Option<Self> {
        // In UTF-8, every full-width character begins with this byte.
        if memchr::memchr(0xef, text).is_some() {
            return Self::parse(from_full_width(str::from_utf8(text).ok()?)?.as_bytes(), mark);
        }
        // The sign.
        let signed = text.strip_prefix(b"-").or(text.strip_prefix("\u{2212}".as_bytes()));
        // Accountants write a negative number in brackets, or with the sign after it.
        let negative = signed
            .or(text.strip_prefix(b"(").and_then(|text| text.strip_suffix(b")")))
            .or(text.strip_suffix(b"-"));
        let mut rest = negative.or(text.strip_prefix(b"+")).unwrap_or(text);
        let mut plain: Vec<u8> = if negative.is_some() { vec![b'-'] } else { Vec::new() };
        // The whole part, which may be in groups.
        let first = take_digits(&mut rest, &mut plain);
        let other_mark = if mark == DecimalMark::Point { "," } else { "." };
        let group = GROUP_MARKS
            .into_iter()
            .chain([other_mark])
            .find(|group| rest.starts_with(group.as_bytes()));
        if let Some(group) = group {
            // The first group has one to three digits, and no leading zero.
            if !(1..=3).contains(&first) || plain[plain.len() - first] == b'0' {
                return None;
            }
            take_groups(&mut rest, group, &mut plain)?;
        }
        // The fraction, and then nothing or an exponent.
        let mut fraction = 0;
        if let Some(after) = rest.strip_prefix(&[mark.byte()]) {
            rest = after;
            plain.push(b'.');
            fraction = take_digits(&mut rest, &mut plain);
        }
        let has_exponent =
            matches!(rest, [b'e' | b'E', exponent @ ..] if parse_int(exponent).is_some());
        plain.extend_from_slice(rest);
        let is_doubtful = fraction == 0 && (matches!(group, Some(" " | ".")) || negative != signed);
        (first + fraction > 0 && (rest.is_empty() || has_exponent))
            .then_some(Self { plain, is_doubtful })
    }

    /// Whether `value`, in the fewest digits that tell it apart, is this number.
    pub fn is_spelt_by(&self, value: impl LowerExp) -> bool {
        let shortest = Self::parse(format!("{value:e}").as_bytes(), DecimalMark::Point);
        shortest.is_some_and(|shortest| shortest.significant() == self.significant())
    }

    /// A floating-point column is declared to be approximate, but it still may not change a whole
    /// number.
    fn survives_as(&self, value: f64, data_type: &DataType) -> bool {
        if !is_whole(&self.plain) {
            return true;
        }
        let is_shortest_spelling = if *data_type == DataType::Float {
            self.is_spelt_by(value as f32)
        } else {
            self.is_spelt_by(value)
        };
        is_shortest_spelling || format!("{value:.0}").as_bytes() == self.plain
    }

    /// The digits without zeros at either end, and how many places the last is after the point.
    pub fn significant(&self) -> (Vec<u8>, i64) {
        let mut parts = self.plain.split(|byte| byte.eq_ignore_ascii_case(&b'e'));
        let mantissa = parts.next().unwrap_or_default();
        let exponent = parts.next().and_then(parse_int).unwrap_or(0);
        let fraction = mantissa
            .iter()
            .position(|&byte| byte == b'.')
            .map_or(0, |point| mantissa.len() - point - 1);
        let mut digits: Vec<_> = mantissa
            .iter()
            .copied()
            .filter(u8::is_ascii_digit)
            .skip_while(|&d| d == b'0')
            .collect();
        let zeros = digits.iter().rev().take_while(|&&digit| digit == b'0').count();
        digits.truncate(digits.len() - zeros);
        let places = if digits.is_empty() {
            0
        } else {
            (fraction as i64 - zeros as i64).saturating_sub(exponent)
        };
        (digits, places)
    }
}

/// East Asian keyboards type digits and signs in a form as wide as their own characters.
fn from_full_width(text: &str) -> Option<String> {
    let narrow = |c: char| {
        if c.is_ascii() { Some(c) } else { char::from_u32(u32::from(c).checked_sub(0xfee0)?) }
    };
    text.chars().map(|c| narrow(c).filter(char::is_ascii)).collect()
}

fn take_digits(text: &mut &[u8], into: &mut Vec<u8>) -> usize {
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    into.extend_from_slice(digits);
    *text = rest;
    digits.len()
}

/// Takes the groups of digits after the first, each with `mark` before it. `None` if one has the
/// wrong size.
fn take_groups(text: &mut &[u8], mark: &str, into: &mut Vec<u8>) -> Option<()> {
    let mut size = 3;
    while let Some(after) = text.strip_prefix(mark.as_bytes()) {
        *text = after;
        size = take_digits(text, into);
        // In India, groups before the last have two digits.
        if !(size == 3 || size == 2 && mark == ",") {
            return None;
        }
    }
    (size == 3).then_some(())
}

/// `007`: a code, which would lose something as a number.
#[inline(always)]
pub fn has_leading_zero(text: &[u8]) -> bool {
    // The bytes are tested before the length, which is much harder to predict.
    let unsigned = if let [b'-' | b'+', rest @ ..] = text { rest } else { text };
    unsigned.first() == Some(&b'0') && unsigned.get(1).is_some_and(u8::is_ascii_digit)
}

/// Whether a plain number has neither a fraction nor an exponent.
pub fn is_whole(plain: &[u8]) -> bool {
    !plain.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
}

/// Whether a plain number that is not zero was read as zero.
#[inline]
pub fn is_underflow(value: f64, plain: &[u8]) -> bool {
    let mut mantissa = plain.iter().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    value == 0.0 && mantissa.any(|byte| (b'1'..=b'9').contains(byte))
}

/// Whether a number such as `1.234` has one value if its point marks decimals, and another if it
/// marks thousands.
pub fn has_doubtful_point(text: &[u8]) -> bool {
    let as_written = |mark| Number::parse(text, mark).is_some();
    text.contains(&b'.') && as_written(DecimalMark::Point) && as_written(DecimalMark::Comma)
}

/// NaN and the infinities.
pub fn special(text: &[u8]) -> Option<f64> {
    text.last().filter(|last| last.is_ascii_alphabetic()).and_then(|_| parse_double(text))
}

/// With no `mark`, a point marks decimals and a comma that could do so is refused.
pub fn read(
    text: &[u8],
    data_type: &DataType,
    mark: Option<DecimalMark>,
) -> Result<Scalar, Misfit> {
    if mark.is_none() && text.contains(&b',') && Number::parse(text, DecimalMark::Comma).is_some() {
        return Err(Misfit::AmbiguousComma);
    }
    let Some(number) = Number::parse(text, mark.unwrap_or(DecimalMark::Point)) else {
        return special(text)
            .filter(|_| data_type.is_floating())
            .map(Scalar::Float)
            .ok_or(Misfit::Malformed);
    };
    let plain = &number.plain;
    let value = if let Some((least, greatest)) = data_type.value_range() {
        let scale = if let DataType::Decimal { scale, .. } = data_type { *scale } else { 0 };
        // Parsing rounds to the scale, so the places are counted in the text.
        let (_, places) = number.significant();
        let fits = |value: &i128| (least..=greatest).contains(value) && places <= scale.into();
        parse_decimal(plain, DataType::MAX_PRECISION, scale).filter(fits).map(Scalar::Int)
    } else {
        let value =
            if *data_type == DataType::Float { parse_float(plain) } else { parse_double(plain) };
        let fits = |&value: &f64| {
            value.is_finite() && !is_underflow(value, plain) && number.survives_as(value, data_type)
        };
        value.filter(fits).map(Scalar::Float)
    };
    value.ok_or(Misfit::Inexact)
}

/// The usual number, `-123.45`, if it has at most 18 digits: all of them as one integer, and how
/// many follow the mark.
#[inline(always)]
pub fn short(text: &[u8], mark: u8) -> Option<(i64, usize)> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let mut value = 0;
    let mut places = 0;
    for (position, &byte) in digits.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..=9 => value = value * 10 + i64::from(digit),
            _ if byte == mark && places == 0 && position + 1 < digits.len() => {
                places = digits.len() - position - 1
            }
            _ => return None,
        }
    }
    Some((if digits.len() < text.len() { -value } else { value }, places))
}

/// [`short`] for the text of `length` bytes at the start of `window`, without a loop if it is at
/// most eight long.
///
/// ```text
/// text       1 2 . 5
/// word       0 0 0 0 1 2 . 5    a byte for each digit's value, lowest byte first
/// closed     0 0 0 0 0 1 2 5    the digits before the mark move up over it
/// result     125, with 1 place
/// ```
#[inline(always)]
pub fn short_in(window: &[u8], length: usize, mark: u8) -> Option<(i64, usize)> {
    if let (Some(&bytes), 1..=8) = (window.first_chunk(), length) {
        // The digits go to the top of the word, which leaves leading zeros below them.
        let word = digit_values(bytes) << (64 - 8 * length);
        // Joins neighbouring pairs of digits into fours, and then into one number.
        let value = |word: u64| {
            let pairs = digit_pairs(word);
            let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
            ((fours & 0xffff) * 10_000 + (fours >> 32)) as i64
        };
        if non_digits(word) == 0 {
            return Some((value(word), 0));
        }
        // The first byte that is no digit may be the mark, if a digit follows it.
        let at = non_digits(word).trailing_zeros() - 7;
        if at < 56 && (word >> at) as u8 == mark ^ b'0' {
            let closed = (word >> (at + 8) << (at + 8)) | (word & ((1 << at) - 1)) << 8;
            if non_digits(closed) == 0 {
                return Some((value(closed), 7 - at as usize / 8));
            }
        }
    }
    short(&window[..length], mark)
}

const ONES: u64 = 0x0101_0101_0101_0101;

/// Eight bytes as a word, the first lowest, with its value in place of each digit.
#[inline(always)]
pub fn digit_values(bytes: [u8; 8]) -> u64 {
    u64::from_le_bytes(bytes) ^ (ONES * u64::from(b'0'))
}

/// Zero if the word has only the values of digits. Otherwise the lowest bit that is set is the top
/// one of the first byte above 9.
#[inline(always)]
pub fn non_digits(word: u64) -> u64 {
    (word | word.wrapping_add(ONES * 0x76)) & (ONES * 0x80)
}

/// Joins the values of eight digits into four numbers below 100, in 16 bits each.
#[inline(always)]
pub fn digit_pairs(word: u64) -> u64 {
    (word * 10 + (word >> 8)) & 0x00ff_00ff_00ff_00ff
}

/// A result of [`short`] in units of the given scale, if it has no more places than that, and fits.
#[inline(always)]
pub fn rescaled((digits, places): (i64, usize), scale: usize) -> Option<i64> {
    digits.checked_mul(*POWERS_OF_TEN[..19].get(scale.checked_sub(places)?)? as i64)
}

/// The quotient is rounded correctly because both its operands are exact.
#[inline(always)]
pub fn as_double((digits, places): (i64, usize)) -> Option<f64> {
    (digits.unsigned_abs() < 1 << 53).then(|| digits as f64 / POWERS_OF_TEN[places] as i64 as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_word_at_a_time_reader_agrees_with_the_loop() {
        let alphabet = b"09.-,/:\xff";
        for length in 1..=5u32 {
            for mut number in 0..alphabet.len().pow(length) {
                let mut text = vec![b'7'; 12];
                for byte in &mut text[..length as usize] {
                    *byte = alphabet[number % alphabet.len()];
                    number /= alphabet.len();
                }
                for length in [length as usize, 8, 9] {
                    assert_eq!(
                        short_in(&text, length, b'.'),
                        short(&text[..length], b'.'),
                        "{:?}",
                        &text[..length]
                    );
                }
            }
        }
    }
}

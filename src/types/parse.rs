//! Reading values from text.
//!
//! The parsers are strict: all of the text must be the value, with no space around it. What a CAST
//! forgives is added in `expr`.

pub use super::calendar::*;
use super::{DataType, Scalar};

/// A value of any type that is not nested, or `None` if the text is not one or does not fit the
/// type.
pub fn parse_scalar(text: &[u8], data_type: &DataType) -> Option<Scalar> {
    Some(match data_type {
        DataType::Boolean => parse_bool(text)?.into(),
        DataType::Float => parse_float(text)?.into(),
        DataType::Double => parse_double(text)?.into(),
        DataType::Decimal { precision, scale } => {
            Scalar::Int(parse_decimal(text, *precision, *scale)?)
        }
        DataType::Date => parse_date(text)?.into(),
        DataType::Timestamp => Scalar::Int(parse_timestamp(text)?),
        DataType::IntervalYearMonth => parse_year_month(text)?.into(),
        DataType::IntervalDayTime => Scalar::Int(parse_day_time(text)?),
        DataType::Binary => Scalar::text(text),
        string if string.is_string() => {
            Scalar::text(fit_string(std::str::from_utf8(text).ok()?.as_bytes(), string))
        }
        other => {
            let (least, greatest) = other.integer_range()?;
            parse_int(text).filter(|value| (least..=greatest).contains(value))?.into()
        }
    })
}

/// The start of UTF-8 `text` that a string type keeps: at most its length, and for CHAR no trailing
/// spaces.
#[inline]
pub fn fit_string<'a>(text: &'a [u8], data_type: &DataType) -> &'a [u8] {
    let (DataType::Varchar(length) | DataType::Char(length)) = *data_type else { return text };
    let mut kept = if text.len() > length as usize {
        &text[..character_offset(text, length as usize)]
    } else {
        text
    };
    while let (DataType::Char(_), [rest @ .., b' ']) = (data_type, kept) {
        kept = rest;
    }
    kept
}

/// Where the character numbered `index` from 0 starts in UTF-8 `text`, or the end if there are too
/// few.
#[inline]
pub fn character_offset(text: &[u8], index: usize) -> usize {
    // In ASCII, characters are bytes.
    if index >= text.len() || text[..=index].is_ascii() {
        return index.min(text.len());
    }
    (0..text.len())
        .filter(|&offset| starts_character(text[offset]))
        .nth(index)
        .unwrap_or(text.len())
}

#[inline]
pub fn character_count(text: &[u8]) -> usize {
    const LOWEST_BITS: u64 = u64::MAX / 255;
    // Count the bytes that continue a character, eight at a time. The product adds up their flags.
    let continuing = |&bytes: &[u8; 8]| {
        let word = u64::from_le_bytes(bytes);
        ((word >> 7 & !word >> 6 & LOWEST_BITS).wrapping_mul(LOWEST_BITS) >> 56) as usize
    };
    let (words, rest) = text.as_chunks();
    let in_words = 8 * words.len() - words.iter().map(continuing).sum::<usize>();
    in_words + rest.iter().filter(|&&byte| starts_character(byte)).count()
}

/// Whether a byte of UTF-8 begins a character. All do but those of the form `10xxxxxx`.
#[inline(always)]
pub fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

/// `true` or `false`, in any case.
pub fn parse_bool(text: &[u8]) -> Option<bool> {
    let is_true = text.eq_ignore_ascii_case(b"true");
    (is_true || text.eq_ignore_ascii_case(b"false")).then_some(is_true)
}

/// Whether `text` begins with a minus, and the text after any sign.
#[inline(always)]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

#[inline(always)]
fn digit(byte: u8) -> Option<u8> {
    byte.is_ascii_digit().then(|| byte - b'0')
}

/// Digits, with an optional sign.
#[inline]
pub fn parse_int(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    // Eighteen digits cannot overflow. Anything else is left to the standard library's checks.
    if !(1..=18).contains(&digits.len()) {
        return std::str::from_utf8(text).ok()?.parse().ok();
    }
    let value =
        digits.iter().try_fold(0, |value, &byte| Some(value * 10 + i64::from(digit(byte)?)))?;
    Some(if negative { -value } else { value })
}

/// The digits of a short number such as `12.50` as one integer, and how many follow the point.
#[inline(always)]
fn short_number(text: &[u8]) -> Option<(u64, usize)> {
    if text.len() > 18 {
        return None;
    }
    let mut value = 0;
    let mut point = None;
    for (position, &byte) in text.iter().enumerate() {
        match digit(byte) {
            Some(digit) => value = value * 10 + u64::from(digit),
            None if byte == b'.' && point.is_none() => point = Some(position),
            None => return None,
        }
    }
    let has_digits = text.len() > usize::from(point.is_some());
    has_digits.then(|| (value, point.map_or(0, |point| text.len() - point - 1)))
}

/// 10^0 to 10^38.
pub static POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// The value times 10^`scale`, with halves rounded away from zero. An exponent is allowed.
#[inline]
pub fn parse_decimal(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
    let (negative, digits) = split_sign(text);
    let value = match short_number(digits) {
        // Nothing needs rounding, and both factors fit 64 bits, so one multiplication does it.
        Some((value, fraction)) if (fraction..=fraction + 18).contains(&scale.into()) => {
            i128::from(value) * i128::from(POWERS_OF_TEN[usize::from(scale) - fraction] as u64)
        }
        _ => parse_long_decimal(digits, scale)?,
    };
    (value < POWERS_OF_TEN[usize::from(precision)]).then_some(if negative { -value } else { value })
}

/// The general case of [`parse_decimal`], for text without a sign. With a scale of 2:
///
/// ```text
/// 1.2351e1    digits 1235|1    four are kept, and the next rounds down:   1235
/// 1.2e3       digits 12____|   six are kept, so four zeros are added:   120000
/// ```
fn parse_long_decimal(text: &[u8], scale: u8) -> Option<i128> {
    let (mantissa, exponent) = match text.iter().position(|byte| byte.eq_ignore_ascii_case(&b'e')) {
        Some(position) => {
            // The clamp keeps the sums below from overflowing.
            (&text[..position], parse_int(&text[position + 1..])?.clamp(-1 << 40, 1 << 40))
        }
        None => (text, 0),
    };
    let (whole, fraction) = match memchr::memchr(b'.', mantissa) {
        Some(point) => (&mantissa[..point], &mantissa[point + 1..]),
        None => (mantissa, &[][..]),
    };
    let digit_count = (whole.len() + fraction.len()) as i64;

    // The result is the first `kept_digits` digits, rounded by the one after them. The others are
    // only checked.
    let kept_digits = whole.len() as i64 + exponent + i64::from(scale);
    let mut value = 0i128;
    let mut rounds_up = false;
    for (position, &byte) in (0..).zip(whole.iter().chain(fraction)) {
        let digit = digit(byte)?;
        if position < kept_digits {
            value = value.checked_mul(10)?.checked_add(digit.into())?;
        }
        rounds_up |= position == kept_digits && digit >= 5;
    }
    // If the text has too few digits, the rest are zeros.
    if value != 0 && kept_digits > digit_count {
        value = value.checked_mul(*POWERS_OF_TEN.get((kept_digits - digit_count) as usize)?)?;
    }
    value.checked_add(rounds_up.into()).filter(|_| digit_count > 0)
}

/// Also reads `NaN`, `Infinity` and `inf`, in any case.
#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    let (negative, digits) = split_sign(text);
    match short_number(digits) {
        // Both operands are exact, so the quotient is rounded correctly.
        Some((value, fraction)) if value < 1 << 53 => {
            let value = value as i64 as f64 / POWERS_OF_TEN[fraction] as i64 as f64;
            Some(if negative { -value } else { value })
        }
        _ => std::str::from_utf8(text).ok()?.parse().ok(),
    }
}

/// The nearest value that 32 bits hold.
pub fn parse_float(text: &[u8]) -> Option<f64> {
    std::str::from_utf8(text).ok()?.parse::<f32>().ok().map(f64::from)
}

/// Takes from `least` to `most` digits off the front of `text`.
#[inline(always)]
pub fn take_number(text: &mut &[u8], least: usize, most: usize) -> Option<i64> {
    let count = text.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
    let (digits, rest) = text.split_at(count);
    *text = rest;
    (count >= least)
        .then(|| digits.iter().fold(0, |value, byte| value * 10 + i64::from(byte - b'0')))
}

/// Takes `expected` off the front of `text`, if it is there.
#[inline(always)]
fn take_byte(text: &mut &[u8], expected: u8) -> Option<()> {
    *text = text.strip_prefix(&[expected])?;
    Some(())
}

/// `yyyy-m-d`, as days since 1970.
#[inline]
pub fn parse_date(mut text: &[u8]) -> Option<i64> {
    take_date(&mut text).filter(|_| text.is_empty())
}

/// Takes `yyyy-m-d` off the front of `text`.
#[inline]
pub fn take_date(text: &mut &[u8]) -> Option<i64> {
    let year = take_number(text, 4, 4)?;
    take_byte(text, b'-')?;
    let month = take_number(text, 1, 2)?;
    take_byte(text, b'-')?;
    checked_days_from_civil(year, month, take_number(text, 1, 2)?)
}

/// Takes `h:m[:s[.fraction]]` off the front of `text`, as nanoseconds since midnight.
pub fn take_time(text: &mut &[u8]) -> Option<i64> {
    let hour = take_number(text, 1, 2).filter(|&hour| hour < 24)?;
    take_byte(text, b':')?;
    let minute = take_number(text, 1, 2).filter(|&minute| minute < 60)?;
    let mut second = 0;
    let mut nanos = 0;
    if take_byte(text, b':').is_some() {
        second = take_number(text, 1, 2).filter(|&second| second < 60)?;
        if take_byte(text, b'.').is_some() {
            let length_before = text.len();
            let fraction = take_number(text, 0, 9)?;
            let fraction_digits = length_before - text.len();
            nanos = fraction * POWERS_OF_TEN[9 - fraction_digits] as i64;
            // Digits past the ninth are dropped.
            let excess = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
            *text = &text[excess..];
        }
    }
    Some((hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND + nanos)
}

/// Takes a date, and a time if one follows a space or a `T`, off the front of `text`.
pub fn take_timestamp(text: &mut &[u8]) -> Option<i128> {
    let midnight = i128::from(take_date(text)?) * i128::from(NANOS_PER_DAY);
    let [b' ' | b'T', b'0'..=b'9', ..] = **text else { return Some(midnight) };
    *text = &text[1..];
    Some(midnight + i128::from(take_time(text)?))
}

/// `yyyy-m-d[ h:m[:s[.fraction]]]`, as nanoseconds since 1970. A time with an offset is moved to
/// UTC.
pub fn parse_timestamp(mut text: &[u8]) -> Option<i128> {
    let local = take_timestamp(&mut text)?;
    if text.is_empty() {
        return Some(local);
    }
    let offset = parse_offset(text.trim_ascii_start())?;
    Some(local - i128::from(offset * NANOS_PER_SECOND))
        .filter(|nanos| TIMESTAMP_RANGE.contains(nanos))
}

/// `Z`, `UTC`, `+h`, `-hh:mm` or `GMT+hhmm`, as seconds east of Greenwich.
pub fn parse_offset(text: &[u8]) -> Option<i64> {
    if matches!(text, b"Z" | b"UTC" | b"GMT") {
        return Some(0);
    }
    let signed = text.strip_prefix(b"GMT").or(text.strip_prefix(b"UTC")).unwrap_or(text);
    if !matches!(signed, [b'+' | b'-', ..]) {
        return None;
    }
    let (negative, mut rest) = split_sign(signed);
    let hours = take_number(&mut rest, 1, 2).filter(|&hours| hours <= 18)?;
    let has_minutes = take_byte(&mut rest, b':').is_some() || !rest.is_empty();
    let minutes = if has_minutes {
        take_number(&mut rest, 2, 2).filter(|&minutes| minutes < 60)?
    } else {
        0
    };
    rest.is_empty().then_some((hours * 3600 + minutes * 60) * if negative { -1 } else { 1 })
}

/// `[-]years-months`, as months.
pub fn parse_year_month(text: &[u8]) -> Option<i64> {
    let (negative, mut rest) = split_sign(text);
    let years = take_number(&mut rest, 1, 9)?;
    take_byte(&mut rest, b'-')?;
    let months = years * 12 + take_number(&mut rest, 1, 2).filter(|&months| months < 12)?;
    if !rest.is_empty() || months > i32::MAX.into() {
        return None;
    }
    Some(if negative { -months } else { months })
}

/// `[-]days h:m:s[.fraction]`, as nanoseconds.
pub fn parse_day_time(text: &[u8]) -> Option<i128> {
    let (negative, mut rest) = split_sign(text);
    let days = take_number(&mut rest, 1, 10).filter(|&days| days < i32::MAX.into())?;
    take_byte(&mut rest, b' ')?;
    let nanos = i128::from(days) * i128::from(NANOS_PER_DAY) + i128::from(take_time(&mut rest)?);
    rest.is_empty().then_some(if negative { -nanos } else { nanos })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_round_and_refuse_what_does_not_fit() {
        let parse = |text: &str| parse_decimal(text.as_bytes(), 5, 2);
        for (text, expected) in
            [("1", 100), ("-.005", -1), ("999.994", 99999), ("12e-1", 120), ("0e999", 0)]
        {
            assert_eq!(parse(text), Some(expected), "{text}");
        }
        for text in ["", ".", "-", "1e", "e1", "999.995", "1e999", "1.2.3", " 1"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}

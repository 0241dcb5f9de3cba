//! Hiding the letters and digits of strings, integers and dates.

use std::ops::Range;

use super::string::push_character;
use super::{Builtin, function};
use crate::base::dialect::values::Masks;
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::Any;
use crate::expr::binding::ScalarCall;
use crate::types::format::scalar_text;
use crate::types::parse::{checked_days_from_civil, civil_from_days};
use crate::types::{DataType, Scalar};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["mask"],
        "mask(x[, upper, lower, digit, other, number, day, month, year])",
        "With `X`, `x` and `n` for the capitals, small letters and digits of a string, and `1` for the digits of an \
         integer. The options replace those, and the fields of a date; -1 keeps what is there.",
        |call| mask(call, MaskSignature::OptionsOnly, |length, _| 0..length),
    ),
    function(
        &["mask_first_n"],
        "mask_first_n(x[, n, ...])",
        "Masks the first `n` characters, by default 4.",
        |call| mask(call, MaskSignature::CountAndOptions, |_, n| 0..n),
    ),
    function(
        &["mask_last_n"],
        "mask_last_n(x[, n, ...])",
        "Masks the last `n` characters.",
        |call| {
            mask(call, MaskSignature::CountAndOptions, |length, n| length.saturating_sub(n)..length)
        },
    ),
    function(
        &["mask_show_first_n"],
        "mask_show_first_n(x[, n, ...])",
        "Masks all but the first `n` characters.",
        |call| mask(call, MaskSignature::CountAndOptions, |length, n| n..length),
    ),
    function(
        &["mask_show_last_n"],
        "mask_show_last_n(x[, n, ...])",
        "Masks all but the last `n` characters.",
        |call| mask(call, MaskSignature::CountAndOptions, |length, n| 0..length.saturating_sub(n)),
    ),
];

/// What follows the value among a function's arguments.
#[derive(Clone, Copy, PartialEq)]
enum MaskSignature {
    OptionsOnly,
    CountAndOptions,
}

/// The positions to hide, from the value's length and the count `n`.
type HiddenRange = fn(usize, usize) -> Range<usize>;

/// What replaces each kind of character, digit or field. `None`, or -1 for a field of a date, keeps
/// what is there.
struct Replacements {
    upper: Option<char>,
    lower: Option<char>,
    digit: Option<char>,
    other: Option<char>,
    /// For the digits of an integer.
    number: i64,
    day: i64,
    /// From 0 for January, as in Hive.
    month: i64,
    year: i64,
}

impl Replacements {
    const COUNT: usize = 8;

    /// Reads the options that start at argument `first`.
    fn read(call: &ScalarCall, first: usize) -> Result<Self> {
        let character = |option: usize, default: Option<char>| -> Result<Option<char>> {
            let given = call.type_of(first + option);
            Ok(match call.constant(first + option)? {
                Scalar::Null => default,
                Scalar::Int(code)
                    if matches!(given, DataType::SmallInt | DataType::Int | DataType::BigInt) =>
                {
                    code.try_into().ok().and_then(char::from_u32)
                }
                other => scalar_text(&other, given).chars().next().or(default),
            })
        };
        let number = |option: usize, default| constant_number(call, first + option, default);
        Ok(Self {
            upper: character(0, Some('X'))?,
            lower: character(1, Some('x'))?,
            digit: character(2, Some('n'))?,
            other: character(3, None)?,
            number: Some(number(4, 1)?).filter(|digit| (0..=9).contains(digit)).unwrap_or(1),
            day: number(5, 1)?,
            month: number(6, 0)?,
            year: number(7, 0)?,
        })
    }

    fn mask_character(&self, character: char) -> char {
        let replacement = match character {
            _ if character.is_uppercase() => self.upper,
            _ if character.is_lowercase() => self.lower,
            _ if character.is_numeric() => self.digit,
            _ => self.other,
        };
        replacement.unwrap_or(character)
    }

    /// `None` if the masked fields make no date.
    fn mask_date(&self, days: i64) -> Option<i64> {
        let (year, month, day) = civil_from_days(days);
        let year = if self.year == -1 { year } else { self.year };
        let month = if self.month == -1 { month } else { self.month.saturating_add(1) };
        let day = if self.day == -1 { day } else { self.day };
        checked_days_from_civil(year, month, day)
    }
}

/// A constant argument as an integer, or `default` if it is missing or is none.
fn constant_number(call: &ScalarCall, arg: usize, default: i64) -> Result<i64> {
    let value = call.constant(arg)?;
    if value.is_null() {
        return Ok(default);
    }
    Ok(scalar_text(&value, call.type_of(arg)).parse().unwrap_or(default))
}

fn mask(call: ScalarCall, signature: MaskSignature, hidden_range: HiddenRange) -> Result<Expr> {
    let has_count = signature == MaskSignature::CountAndOptions;
    let first_option = if has_count { 2 } else { 1 };
    let mut call =
        call.takes_some(1, &[Any; 10][..first_option + Replacements::COUNT])?.seeing_nulls();
    let n = if has_count { constant_number(&call, 1, 4)?.max(0) as usize } else { 0 };
    let mut replacements = Replacements::read(&call, first_option)?;
    let is_original = call.rules().masks == Masks::Original;
    // The year was first given to `java.sql.Date`, which counts from 1900.
    if is_original && replacements.year != -1 {
        replacements.year = replacements.year.saturating_add(1900);
    }

    let result = call.type_of(0).clone();
    match result.integer_range() {
        Some((_, greatest)) => call.ints(result, move |row| {
            let value = row.with(0)?.int(0);
            // The original loop over the digits finds none in 0.
            if is_original && value == 0 {
                return Some(0);
            }
            let digits = value.unsigned_abs().to_string();
            let hidden = hidden_range(digits.len(), n);
            let shown = digits.bytes().enumerate().map(|(at, digit)| {
                if hidden.contains(&at) { replacements.number } else { (digit - b'0').into() }
            });
            let magnitude =
                shown.fold(0i64, |value, digit| value.wrapping_mul(10).wrapping_add(digit));
            let masked = if value < 0 { magnitude.wrapping_neg() } else { magnitude };
            // The new digits may not fit the type, and then wrap.
            let unused_bits = greatest.leading_zeros() - 1;
            Some(masked << unused_bits >> unused_bits)
        }),
        None if result == DataType::Date => {
            call.ints(result, move |row| replacements.mask_date(row.with(0)?.int(0)))
        }
        None if result.is_string() => call.strings(move |row, out| {
            let text = row.with(0)?.text(0);
            let hidden = hidden_range(text.chars().count(), n);
            for (at, character) in text.chars().enumerate() {
                let shown = if hidden.contains(&at) {
                    replacements.mask_character(character)
                } else {
                    character
                };
                push_character(out, shown);
            }
            Some(())
        }),
        // As in Hive, a value that cannot be masked is hidden altogether.
        None => Ok(Expr::null(result)),
    }
}

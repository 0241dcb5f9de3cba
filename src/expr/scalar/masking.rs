//! Hiding the letters and digits of strings, integers and dates.

use std::ops::Range;

use super::string::push_character;
use super::{Builtin, function};
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Call;
use crate::expr::binding::Parameter::Any;
use crate::types::format::scalar_text;
use crate::types::parse::{checked_days_from_civil, civil_from_days};
use crate::types::{DataType, Scalar};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["mask"],
        "mask(x[, upper, lower, digit, other, number, day, month, year])",
        "With `X`, `x` and `n` for the capitals, small letters and digits of a string, and `1` for the digits of an \
         integer. The options replace those, and the fields of a date; -1 keeps what is there.",
        |call| mask(call, 1, |length, _| 0..length),
    ),
    function(
        &["mask_first_n"],
        "mask_first_n(x[, n, ...])",
        "Masks the first `n` characters, by default 4.",
        |call| mask(call, 2, |_, n| 0..n),
    ),
    function(
        &["mask_last_n"],
        "mask_last_n(x[, n, ...])",
        "Masks the last `n` characters.",
        |call| mask(call, 2, |length, n| length.saturating_sub(n)..length),
    ),
    function(
        &["mask_show_first_n"],
        "mask_show_first_n(x[, n, ...])",
        "Masks all but the first `n` characters.",
        |call| mask(call, 2, |length, n| n..length),
    ),
    function(
        &["mask_show_last_n"],
        "mask_show_last_n(x[, n, ...])",
        "Masks all but the last `n` characters.",
        |call| mask(call, 2, |length, n| 0..length.saturating_sub(n)),
    ),
];

/// The replacements start at argument `first`. `masked` gives the positions to hide from the length
/// and `n`.
fn mask(call: Call, first: usize, masked: fn(usize, usize) -> Range<usize>) -> Result<Expr> {
    let call = call.takes_some(1, &[Any; 10][..first + 8])?.seeing_nulls();
    let number = |arg, default: i64| -> Result<i64> {
        let value = call.constant(arg)?;
        Ok(if value.is_null() {
            default
        } else {
            scalar_text(&value, call.type_of(arg)).parse().unwrap_or(default)
        })
    };
    let character = |option: usize, default: Option<char>| -> Result<Option<char>> {
        Ok(match call.constant(first + option)? {
            Scalar::Int(code) => code.try_into().ok().and_then(char::from_u32),
            other => other.as_str().and_then(|text| text.chars().next()).or(default),
        })
    };
    let n = if first == 2 { number(1, 4)?.max(0) as usize } else { 0 };
    let [upper, lower, digit, other] = [
        character(0, Some('X'))?,
        character(1, Some('x'))?,
        character(2, Some('n'))?,
        character(3, None)?,
    ];
    let number_digit =
        Some(number(first + 4, 1)?).filter(|digit| (0..=9).contains(digit)).unwrap_or(1);
    let [day, month, year] = [number(first + 5, 1)?, number(first + 6, 0)?, number(first + 7, 0)?];
    let result = call.type_of(0).clone();
    match result.integer_range() {
        Some((_, greatest)) => call.ints(result, move |row| {
            let digits = row.with(0)?.int(0).unsigned_abs().to_string();
            let hidden = masked(digits.len(), n);
            let shown = digits.bytes().enumerate().map(|(at, digit)| {
                if hidden.contains(&at) { number_digit } else { (digit - b'0').into() }
            });
            let value = shown.fold(0i64, |value, digit| value.wrapping_mul(10).wrapping_add(digit));
            let unused = greatest.leading_zeros() - 1;
            Some((if row.int(0) < 0 { value.wrapping_neg() } else { value }) << unused >> unused)
        }),
        None if result == DataType::Date => call.ints(result, move |row| {
            let own = civil_from_days(row.with(0)?.int(0));
            let field = |replacement: i64, first, own| {
                if replacement == -1 { own } else { replacement.saturating_add(first) }
            };
            checked_days_from_civil(
                field(year, 0, own.0),
                field(month, 1, own.1),
                field(day, 0, own.2),
            )
        }),
        None if result.is_string() => call.strings(move |row, out| {
            let hidden = masked(row.with(0)?.text(0).chars().count(), n);
            for (at, character) in row.text(0).chars().enumerate() {
                let replacement = match character {
                    _ if !hidden.contains(&at) => None,
                    _ if character.is_uppercase() => upper,
                    _ if character.is_lowercase() => lower,
                    _ if character.is_numeric() => digit,
                    _ => other,
                };
                push_character(out, replacement.unwrap_or(character));
            }
            Some(())
        }),
        // As in Hive, a value that cannot be masked is hidden altogether.
        None => Ok(Expr::null(result)),
    }
}

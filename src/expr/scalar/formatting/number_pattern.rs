//! `format_number`, and the patterns of Java's `DecimalFormat`.

use std::ops::RangeInclusive;

use super::digits::{MAX_FRACTION, Magnitude, grouped};
use crate::base::error::{Result, bail, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Integer, Number, Text};
use crate::expr::binding::{PreparedArg, ScalarCall};
use crate::expr::scalar::rounding::RoundingMode;
use crate::types::{DataType, Scalar};

/// The text before and after a number's digits.
struct Affixes {
    prefix: String,
    suffix: String,
}

/// A pattern of Java's `DecimalFormat`, such as `$#,##0.0#;(#)`. The part after `;` gives only the
/// text around a negative number.
struct NumberPattern {
    positive: Affixes,
    negative: Affixes,
    min_whole_digits: usize,
    /// The digits between commas; 0 for no commas.
    group_size: usize,
    min_fraction_digits: usize,
    max_fraction_digits: usize,
    /// The power of ten that a per cent or per mille sign multiplies by.
    shift: i64,
    exponent: Option<Exponent>,
}

/// The `E00` of a pattern in scientific notation.
#[derive(Clone, Copy)]
struct Exponent {
    min_digits: usize,
    /// The number of `#` and `0` before the point. If some are `#`, the exponent is a multiple of it.
    max_whole_digits: usize,
}

/// One character of a pattern. In quotes, it has no special meaning.
#[derive(Clone, Copy, PartialEq)]
struct Symbol {
    character: char,
    is_quoted: bool,
}

impl Symbol {
    fn bare(character: char) -> Self {
        Self { character, is_quoted: false }
    }

    /// Whether it belongs to the part of a pattern that stands for the digits.
    fn is_numeric(&self) -> bool {
        !self.is_quoted && "#0,.".contains(self.character)
    }
}

/// A pattern without its quotes. Two quotes stand for one.
fn symbols(pattern: &str) -> Vec<Symbol> {
    let mut rest = pattern.chars().peekable();
    let mut is_quoted = false;
    let mut symbols = Vec::new();
    while let Some(character) = rest.next() {
        if character == '\'' && rest.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
        } else {
            symbols.push(Symbol { character, is_quoted });
        }
    }
    symbols
}

/// Splits the pattern for one sign into the text around its digits, and the digits' own pattern.
fn split_affixes(pattern: &[Symbol]) -> (Affixes, String) {
    let text = |part: &[Symbol]| part.iter().map(|symbol| symbol.character).collect::<String>();
    let prefix_length = pattern.iter().position(Symbol::is_numeric).unwrap_or(pattern.len());
    let (prefix, rest) = pattern.split_at(prefix_length);
    let is_numeric = |symbol: &&Symbol| symbol.is_numeric();
    let mut length = rest.iter().take_while(is_numeric).count();
    if rest[length..].starts_with(&[Symbol::bare('E'), Symbol::bare('0')]) {
        length += 1 + rest[length + 1..].iter().take_while(|it| **it == Symbol::bare('0')).count();
    }
    let (digits, suffix) = rest.split_at(length);
    (Affixes { prefix: text(prefix), suffix: text(suffix) }, text(digits))
}

/// How a double's exact magnitude compares with `digits`, which are those that it prints as.
fn compare_exact_with_printed(value: f64, digits: i128) -> std::cmp::Ordering {
    let places = digits.max(1).ilog10() as usize + 20;
    let exact = format!("{:.*e}", places, value.abs()).replace('.', "");
    let exact_digits = exact.split('e').next().unwrap_or_default().trim_end_matches('0');
    exact_digits.cmp(&digits.to_string())
}

impl NumberPattern {
    fn new(pattern: &str) -> Result<Self> {
        let symbols = symbols(pattern);
        let mut halves = symbols.splitn(2, |&symbol| symbol == Symbol::bare(';'));
        let for_positive = halves.next().unwrap_or_default();
        let (positive, digits) = split_affixes(for_positive);
        let (digits, exponent_digits) = digits.split_once('E').unwrap_or((&digits, ""));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let exponent = Exponent {
            min_digits: exponent_digits.len(),
            max_whole_digits: whole.matches(['#', '0']).count(),
        };

        let suffix = &for_positive[for_positive.len() - positive.suffix.chars().count()..];
        let has_digit_in_suffix =
            suffix.contains(&Symbol::bare('#')) || suffix.contains(&Symbol::bare('0'));
        if has_digit_in_suffix || fraction.contains(['.', ',']) || fraction.len() > MAX_FRACTION {
            bail!(Invalid, "'{pattern}' is not a number pattern that format_number supports");
        }

        let negative = match halves.next() {
            Some(for_negative) => split_affixes(for_negative).0,
            None => {
                Affixes { prefix: format!("-{}", positive.prefix), suffix: positive.suffix.clone() }
            }
        };
        // A pattern without any 0, such as `#.##`, still shows one digit before the point.
        let shows_one_digit = !digits.contains('0') && whole.contains('#');
        let multiplier = [('%', 2), ('‰', 3)]
            .into_iter()
            .find(|&(sign, _)| for_positive.contains(&Symbol::bare(sign)));
        Ok(Self {
            positive,
            negative,
            min_whole_digits: whole.matches('0').count().max(shows_one_digit.into()),
            group_size: whole.rsplit_once(',').map_or(0, |(_, group)| group.len()),
            min_fraction_digits: fraction.matches('0').count(),
            max_fraction_digits: fraction.len(),
            shift: multiplier.map_or(0, |(_, shift)| shift),
            exponent: Some(exponent).filter(|exponent| exponent.min_digits > 0),
        })
    }

    /// The pattern `#,##0.00`, with this many digits after the point.
    fn with_fraction(digits: usize) -> Self {
        let [positive, negative] =
            ["", "-"].map(|sign| Affixes { prefix: sign.into(), suffix: String::new() });
        Self {
            positive,
            negative,
            min_whole_digits: 1,
            group_size: 3,
            min_fraction_digits: digits,
            max_fraction_digits: digits,
            shift: 0,
            exponent: None,
        }
    }

    fn format(&self, value: &Scalar, data_type: &DataType) -> String {
        let Some((is_negative, mut number)) = Magnitude::of(value, data_type) else {
            return self.format_not_finite(value.as_float().unwrap_or(f64::NAN));
        };
        let Affixes { prefix, suffix } = if is_negative { &self.negative } else { &self.positive };
        number.scale -= self.shift;
        let digits = match self.exponent {
            Some(exponent) => self.scientific(number, exponent, value),
            None => self.fixed(number, self.min_fraction_digits..=self.max_fraction_digits, value),
        };
        format!("{prefix}{digits}{suffix}")
    }

    fn format_not_finite(&self, value: f64) -> String {
        let Affixes { prefix, suffix } = if value < 0.0 { &self.negative } else { &self.positive };
        if value.is_nan() { "NaN".into() } else { format!("{prefix}∞{suffix}") }
    }

    fn scientific(&self, number: Magnitude, exponent: Exponent, value: &Scalar) -> String {
        let Exponent { min_digits, max_whole_digits } = exponent;
        let significant = (max_whole_digits + self.max_fraction_digits).max(1);
        let first_digit = number.exponent(significant);
        let is_engineering = max_whole_digits > self.min_whole_digits.max(1);
        let power = match number.digits {
            0 => 0,
            _ if is_engineering => first_digit - first_digit.rem_euclid(max_whole_digits as i64),
            _ => first_digit + 1 - self.min_whole_digits as i64,
        };
        // The pattern counts significant digits, of which those before the point take their share.
        let fraction_of = |digits: usize| (digits as i64 - 1 - first_digit + power).max(0) as usize;
        let least = fraction_of(self.min_whole_digits + self.min_fraction_digits);
        let moved = Magnitude { scale: number.scale + power, ..number };
        let mantissa = self.fixed(moved, least..=fraction_of(significant), value);
        let sign = if power < 0 { "-" } else { "" };
        format!("{mantissa}E{sign}{:0min_digits$}", power.abs())
    }

    /// The digits of `number`, which is `value` without its sign and perhaps with its point moved.
    fn fixed(&self, number: Magnitude, fraction: RangeInclusive<usize>, value: &Scalar) -> String {
        let (least_digits, fraction_digits) = fraction.into_inner();
        // What prints as a half is seldom exactly one in binary, and Java goes by the exact value.
        let is_half = number.scale == fraction_digits as i64 + 1 && number.digits % 10 == 5;
        let printed_half = value.as_float().filter(|_| is_half);
        let mode = match printed_half.map(|value| compare_exact_with_printed(value, number.digits))
        {
            Some(std::cmp::Ordering::Less) => RoundingMode::Down,
            Some(std::cmp::Ordering::Greater) => RoundingMode::HalfUp,
            _ => RoundingMode::HalfEven,
        };
        let (whole, fraction) = number.fixed(fraction_digits, mode);
        let fraction = &fraction
            [..fraction.trim_end_matches('0').len().max(least_digits.min(fraction_digits))];
        // Without a fraction, there must be at least one digit.
        let zeros =
            self.min_whole_digits.max(fraction.is_empty().into()).saturating_sub(whole.len());
        let whole = grouped(
            &("0".repeat(zeros) + &whole),
            if self.group_size == 0 { usize::MAX } else { self.group_size },
        );
        format!("{whole}{}{fraction}", if fraction.is_empty() { "" } else { "." })
    }
}

pub fn format_number(call: ScalarCall) -> Result<Expr> {
    let has_pattern = call.type_of(1).is_string();
    let mut call = call.takes(&[Number, if has_pattern { Text } else { Integer }])?;
    let given = call.type_of(0).clone();
    if has_pattern {
        let pattern = PreparedArg::new(&mut call, 1, NumberPattern::new)?;
        return call.strings(move |row, out| {
            pattern
                .with(row, |pattern| Some(pattern.format(&row.scalar(0), &given)))
                .map(|text| out.extend(text.bytes()))
        });
    }
    call.fallible().strings(move |row, out| {
        let digits = row.check(
            usize::try_from(row.int(1))
                .map_err(|_| error!(Data, "format_number needs 0 or more digits")),
        )?;
        out.extend(
            NumberPattern::with_fraction(digits.min(MAX_FRACTION))
                .format(&row.scalar(0), &given)
                .bytes(),
        );
        Some(())
    })
}

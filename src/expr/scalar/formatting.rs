//! Numbers as text for people: Java's `DecimalFormat` and `printf`.

use super::rounding::{Mode, shortest_digits};
use super::{Builtin, function};
use crate::base::error::{Result, bail, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Integer, Number, Text};
use crate::expr::binding::{Call, Prepared, Row};
use crate::expr::decimal::precision_and_scale;
use crate::types::format::scalar_text;
use crate::types::{DataType, Scalar};

/// Java shows no more digits of a fraction than this.
const MAX_FRACTION: usize = 340;

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["format_number"],
        "format_number(x, digits), format_number(x, pattern)",
        "`x` with commas and that many digits after the point, or by a pattern such as `'#,##0.0#'`.",
        format_number,
    ),
    function(
        &["printf", "format_string"],
        "printf(format, a, ...)",
        "Java's `String.format`: `%s %d %x %o %f %e %g %b %c`, with position, flags, width and precision.",
        |call| {
            let mut call = call.takes_many(1, &[Text, Any])?.seeing_nulls().fallible();
            // Bytes become text by the usual conversion, which has the rule for those that are not
            // UTF-8.
            for index in 1..call.args.len() {
                if *call.type_of(index) == DataType::Binary {
                    call = call.casting(index, &DataType::String);
                }
            }
            let types: Vec<_> = call.args.iter().map(|arg| arg.data_type.clone()).collect();
            call.strings(move |row, out| row.check(printf(row.with(0)?, &types, out)))
        },
    ),
];

/// A finite number without its sign: `digits` / 10^`scale`.
#[derive(Clone, Copy)]
struct Magnitude {
    digits: i128,
    scale: i64,
}

impl Magnitude {
    /// Also says whether the number is negative.
    fn of(value: &Scalar, data_type: &DataType) -> Option<(bool, Self)> {
        let (is_negative, (digits, scale)) = match *value {
            Scalar::Float(value) => (value.is_sign_negative(), shortest_digits(value, false)?),
            _ => (value.as_int()? < 0, (value.as_int()?, precision_and_scale(data_type)?.1.into())),
        };
        Some((is_negative, Self { digits: digits.abs(), scale }))
    }

    /// The digits before the point, without leading zeros, and exactly `fraction` digits after it.
    fn fixed(self, fraction: usize, mode: Mode) -> (String, String) {
        let excess = self.scale - fraction as i64;
        let digits = if excess > 0 { mode.drop_digits(self.digits, excess) } else { self.digits };
        let mut whole =
            format!("{:0>fraction$}", digits.to_string() + &"0".repeat((-excess).max(0) as usize));
        let fraction = whole.split_off(whole.len() - fraction);
        (whole.trim_start_matches('0').into(), fraction)
    }

    /// The power of ten of the first digit, once the number is rounded to some significant digits.
    fn exponent(self, significant: usize) -> i64 {
        let Some(after_first) = self.digits.checked_ilog10().map(i64::from) else { return 0 };
        let excess = (after_first + 1 - significant as i64).max(0);
        i64::from(Mode::HalfUp.drop_digits(self.digits, excess).max(1).ilog10()) + excess
            - self.scale
    }
}

fn grouped(whole: &str, size: usize) -> String {
    let groups = whole.as_bytes().rchunks(size).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

struct NumberPattern {
    /// The text before and after a positive number, and then a negative one.
    affixes: [(String, String); 2],
    least_whole: usize,
    group: usize,
    least_fraction: usize,
    most_fraction: usize,
    /// The power of ten that a per cent or per mille sign multiplies by.
    shift: i64,
}

/// A pattern's characters, and whether each was quoted. Two quotes stand for one.
fn unquoted(pattern: &str) -> Vec<(char, bool)> {
    let (mut rest, mut is_quoted, mut characters) = (pattern.chars().peekable(), false, Vec::new());
    while let Some(character) = rest.next() {
        if character == '\'' && rest.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
        } else {
            characters.push((character, is_quoted));
        }
    }
    characters
}

impl NumberPattern {
    fn new(pattern: &str) -> Result<Self> {
        let is_digit =
            |&(character, is_quoted): &(char, bool)| !is_quoted && "#0,.".contains(character);
        let text =
            |part: &[(char, bool)]| part.iter().map(|(character, _)| character).collect::<String>();
        let split = |pattern: &[(char, bool)]| {
            let (prefix, rest) =
                pattern.split_at(pattern.iter().position(is_digit).unwrap_or(pattern.len()));
            let (digits, suffix) =
                rest.split_at(rest.iter().take_while(|&next| is_digit(next)).count());
            ((text(prefix), text(suffix)), text(digits))
        };
        let characters = unquoted(pattern);
        let mut halves = characters.splitn(2, |&next| next == (';', false));
        let (positive, negative) = (halves.next().unwrap_or_default(), halves.next());
        let (affixes, digits) = split(positive);
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let suffix = &positive[positive.len() - affixes.1.chars().count()..];
        let has_late_digit = suffix.contains(&('#', false)) || suffix.contains(&('0', false));
        if has_late_digit || fraction.contains(['.', ',']) || fraction.len() > MAX_FRACTION {
            bail!(Invalid, "'{pattern}' is not a number pattern that format_number supports");
        }
        let negative = negative.map_or_else(
            || (format!("-{}", affixes.0), affixes.1.clone()),
            |pattern| split(pattern).0,
        );
        Ok(Self {
            affixes: [affixes, negative],
            least_whole: whole
                .matches('0')
                .count()
                .max((!digits.contains('0') && whole.contains('#')).into()),
            group: whole.rsplit_once(',').map_or(0, |(_, group)| group.len()),
            least_fraction: fraction.matches('0').count(),
            most_fraction: fraction.len(),
            shift: [('%', 2), ('‰', 3)]
                .iter()
                .find(|(sign, _)| positive.contains(&(*sign, false)))
                .map_or(0, |sign| sign.1),
        })
    }

    fn with_fraction(digits: usize) -> Self {
        let affixes = ["", "-"].map(|sign| (sign.into(), String::new()));
        Self {
            affixes,
            least_whole: 1,
            group: 3,
            least_fraction: digits,
            most_fraction: digits,
            shift: 0,
        }
    }

    fn format(&self, value: &Scalar, data_type: &DataType) -> String {
        let Some((is_negative, mut number)) = Magnitude::of(value, data_type) else {
            return scalar_text(value, data_type);
        };
        let (prefix, suffix) = &self.affixes[usize::from(is_negative)];
        number.scale -= self.shift;
        // What prints as a half is seldom exactly one in binary, and Java goes by the exact value.
        let exact_side = |value: f64| {
            let exact = format!("{:.*e}", number.digits.max(1).ilog10() as usize + 20, value.abs())
                .replace('.', "");
            exact
                .split('e')
                .next()
                .unwrap_or_default()
                .trim_end_matches('0')
                .cmp(&number.digits.to_string())
        };
        let is_half = number.scale == self.most_fraction as i64 + 1 && number.digits % 10 == 5;
        let mode = match value.as_float().filter(|_| is_half).map(exact_side) {
            Some(std::cmp::Ordering::Less) => Mode::Down,
            Some(std::cmp::Ordering::Greater) => Mode::HalfUp,
            _ => Mode::HalfEven,
        };
        let (whole, fraction) = number.fixed(self.most_fraction, mode);
        let fraction = &fraction[..fraction.trim_end_matches('0').len().max(self.least_fraction)];
        let zeros = self.least_whole.max(fraction.is_empty().into()).saturating_sub(whole.len());
        let whole = grouped(
            &("0".repeat(zeros) + &whole),
            if self.group == 0 { usize::MAX } else { self.group },
        );
        format!("{prefix}{whole}{}{fraction}{suffix}", if fraction.is_empty() { "" } else { "." })
    }
}

fn format_number(call: Call) -> Result<Expr> {
    let has_pattern = call.type_of(1).is_string();
    let mut call = call.takes(&[Number, if has_pattern { Text } else { Integer }])?;
    let given = call.type_of(0).clone();
    if has_pattern {
        let pattern = Prepared::new(&mut call, 1, NumberPattern::new)?;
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

/// `%[position$][flags][width][.precision]conversion`
struct Specifier<'a> {
    position: Option<usize>,
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

impl<'a> Specifier<'a> {
    /// Takes what follows a `%` off the front of `format`.
    fn take(format: &mut &'a str) -> Option<Self> {
        let end =
            format.find(|character: char| character.is_ascii_alphabetic() || character == '%')?;
        let (options, conversion) = (&format[..end], format[end..].chars().next()?);
        *format = &format[end + 1..];
        let (position, options) = options
            .split_once('$')
            .map_or((None, options), |(position, rest)| (Some(position), rest));
        let (options, precision) =
            options.split_once('.').map_or((options, None), |(rest, digits)| (rest, Some(digits)));
        let width = options.trim_start_matches(['-', '#', '+', ' ', '0', ',', '(']);
        Some(Self {
            position: position.map(str::parse).transpose().ok()?,
            flags: &options[..options.len() - width.len()],
            width: if width.is_empty() { 0 } else { width.parse().ok()? },
            precision: precision.map(str::parse).transpose().ok()?,
            conversion,
        })
    }

    /// `None` if the conversion does not suit the type.
    fn format(&self, value: &Scalar, data_type: &DataType) -> Option<String> {
        let cut = |text: String| text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        let unsigned = |value: i128| {
            value as u64 & (data_type.integer_range().unwrap_or_default().1 as u64 * 2 + 1)
        };
        let radix_mark = |mark| if self.flags.contains('#') { mark } else { "" };
        Some(match (self.conversion.to_ascii_lowercase(), value) {
            ('b', _) => cut(value.as_bool().unwrap_or(!value.is_null()).to_string()),
            (_, Scalar::Null) => cut("null".into()),
            ('s', _) => cut(scalar_text(value, data_type)),
            ('c', Scalar::Int(code)) if data_type.is_integer() => {
                char::from_u32((*code).try_into().ok()?)?.into()
            }
            ('x', Scalar::Int(value)) if data_type.is_integer() => {
                self.filled(radix_mark("0x"), &format!("{:x}", unsigned(*value)), "")
            }
            ('o', Scalar::Int(value)) if data_type.is_integer() => {
                self.filled(radix_mark("0"), &format!("{:o}", unsigned(*value)), "")
            }
            ('d', _) if data_type.is_integer() => self.number(value, data_type),
            ('f' | 'e' | 'g', _) if data_type.is_numeric() => self.number(value, data_type),
            _ => return None,
        })
    }

    fn number(&self, value: &Scalar, data_type: &DataType) -> String {
        let Some((is_negative, number)) = Magnitude::of(value, data_type) else {
            return scalar_text(value, data_type);
        };
        let precision = self.precision.unwrap_or(6).min(MAX_FRACTION);
        let fixed = |number: Magnitude, fraction| {
            let (whole, fraction) = number.fixed(fraction, Mode::HalfUp);
            let whole = grouped(
                &format!("{whole:0>1}"),
                if self.flags.contains(',') { 3 } else { usize::MAX },
            );
            if fraction.is_empty() { whole } else { format!("{whole}.{fraction}") }
        };
        let scientific = |fraction: usize| {
            let exponent = number.exponent(fraction + 1);
            format!(
                "{}e{exponent:+03}",
                fixed(Magnitude { scale: number.scale + exponent, ..number }, fraction)
            )
        };
        let significant = precision.max(1) as i64;
        let digits =
            match (self.conversion.to_ascii_lowercase(), number.exponent(significant as usize)) {
                ('d', _) => fixed(number, 0),
                ('f', _) => fixed(number, precision),
                ('e', _) => scientific(precision),
                (_, exponent) if (-4..significant).contains(&exponent) => {
                    fixed(number, (significant - 1 - exponent) as usize)
                }
                _ => scientific(significant as usize - 1),
            };
        match is_negative {
            true if self.flags.contains('(') => self.filled("(", &digits, ")"),
            true => self.filled("-", &digits, ""),
            false => self.filled(
                ["+", " "].into_iter().find(|sign| self.flags.contains(sign)).unwrap_or_default(),
                &digits,
                "",
            ),
        }
    }

    /// The `0` flag fills the width between the sign and the digits.
    fn filled(&self, before: &str, digits: &str, after: &str) -> String {
        let zeros = if self.flags.contains('0') {
            self.width.saturating_sub(before.len() + digits.len() + after.len())
        } else {
            0
        };
        [before, &"0".repeat(zeros), digits, after].concat()
    }
}

fn printf(row: Row, types: &[DataType], out: &mut Vec<u8>) -> Result<()> {
    let (mut format, mut latest) = (row.text(0), 0);
    while let Some((before, after)) = format.split_once('%') {
        out.extend_from_slice(before.as_bytes());
        format = after;
        let specifier = Specifier::take(&mut format)
            .ok_or_else(|| error!(Data, "printf: malformed format '{}'", row.text(0)))?;
        row.allowance.check_string(out.len().saturating_add(specifier.width))?;
        let text = match specifier.conversion {
            '%' => "%".into(),
            'n' => "\n".into(),
            conversion => {
                latest += usize::from(specifier.position.is_none());
                let arg = specifier.position.unwrap_or(latest);
                let data_type = types
                    .get(arg)
                    .filter(|_| arg > 0)
                    .ok_or_else(|| error!(Data, "printf: no value for %{conversion}"))?;
                let text = specifier.format(&row.scalar(arg), data_type);
                let text = text.ok_or_else(|| {
                    error!(Data, "printf: %{conversion} cannot format {data_type}")
                })?;
                if conversion.is_ascii_uppercase() { text.to_uppercase() } else { text }
            }
        };
        let padding = " ".repeat(specifier.width.saturating_sub(text.chars().count()));
        out.extend(
            if specifier.flags.contains('-') { text + &padding } else { padding + &text }.bytes(),
        );
    }
    out.extend_from_slice(format.as_bytes());
    Ok(())
}

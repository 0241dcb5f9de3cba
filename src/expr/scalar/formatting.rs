//! Numbers as text for people: Java's `DecimalFormat` and `write_formatted`.

use super::rounding::{RoundingMode, shortest_digits};
use super::{Builtin, function};
use crate::base::error::{Result, bail, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Integer, Number, Text};
use crate::expr::binding::{ArgRow, PreparedArg, ScalarCall};
use crate::expr::decimal::precision_and_scale;
use crate::types::format::scalar_text;
use crate::types::{DataType, FloatWidth, Scalar};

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
        printf,
    ),
];

fn printf(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_many(1, &[Text, Any])?.seeing_nulls().fallible();
    // Bytes become text by the usual conversion, which has the rule for those that are not
    // UTF-8.
    for index in 1..call.args.len() {
        if *call.type_of(index) == DataType::Binary {
            call = call.casting(index, &DataType::String);
        }
    }
    let types: Vec<_> = call.args.iter().map(|arg| arg.data_type.clone()).collect();
    call.strings(move |row, out| row.check(write_formatted(row.with(0)?, &types, out)))
}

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
            Scalar::Float(value) => {
                (value.is_sign_negative(), shortest_digits(value, FloatWidth::Double)?)
            }
            _ => (value.as_int()? < 0, (value.as_int()?, precision_and_scale(data_type)?.1.into())),
        };
        Some((is_negative, Self { digits: digits.abs(), scale }))
    }

    /// The digits before the point, without leading zeros, and exactly `fraction` digits after it.
    fn fixed(self, fraction: usize, mode: RoundingMode) -> (String, String) {
        // Bring the number to a scale of `fraction`, by rounding or by appending zeros.
        let excess = self.scale - fraction as i64;
        let rounded = if excess > 0 { mode.drop_digits(self.digits, excess) } else { self.digits };
        let digits = rounded.to_string() + &"0".repeat((-excess).max(0) as usize);
        // A small number needs zeros after the point.
        let mut whole = format!("{digits:0>fraction$}");
        let fraction = whole.split_off(whole.len() - fraction);
        (whole.trim_start_matches('0').into(), fraction)
    }

    /// The power of ten of the first digit, once the number is rounded to some significant digits.
    fn exponent(self, significant: usize) -> i64 {
        let Some(after_first) = self.digits.checked_ilog10().map(i64::from) else { return 0 };
        let excess = (after_first + 1 - significant as i64).max(0);
        i64::from(RoundingMode::HalfUp.drop_digits(self.digits, excess).max(1).ilog10()) + excess
            - self.scale
    }
}

/// The digits, with a comma before every `size` of them from the right.
fn grouped(whole: &str, size: usize) -> String {
    let groups = whole.as_bytes().rchunks(size).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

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
    let (digits, suffix) =
        rest.split_at(rest.iter().take_while(|symbol| symbol.is_numeric()).count());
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
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));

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
        }
    }

    fn format(&self, value: &Scalar, data_type: &DataType) -> String {
        let Some((is_negative, mut number)) = Magnitude::of(value, data_type) else {
            return scalar_text(value, data_type);
        };
        let Affixes { prefix, suffix } = if is_negative { &self.negative } else { &self.positive };
        number.scale -= self.shift;
        // What prints as a half is seldom exactly one in binary, and Java goes by the exact value.
        let is_half =
            number.scale == self.max_fraction_digits as i64 + 1 && number.digits % 10 == 5;
        let printed_half = value.as_float().filter(|_| is_half);
        let mode = match printed_half.map(|value| compare_exact_with_printed(value, number.digits))
        {
            Some(std::cmp::Ordering::Less) => RoundingMode::Down,
            Some(std::cmp::Ordering::Greater) => RoundingMode::HalfUp,
            _ => RoundingMode::HalfEven,
        };
        let (whole, fraction) = number.fixed(self.max_fraction_digits, mode);
        let fraction =
            &fraction[..fraction.trim_end_matches('0').len().max(self.min_fraction_digits)];
        // Without a fraction, there must be at least one digit.
        let zeros =
            self.min_whole_digits.max(fraction.is_empty().into()).saturating_sub(whole.len());
        let whole = grouped(
            &("0".repeat(zeros) + &whole),
            if self.group_size == 0 { usize::MAX } else { self.group_size },
        );
        format!("{prefix}{whole}{}{fraction}{suffix}", if fraction.is_empty() { "" } else { "." })
    }
}

fn format_number(call: ScalarCall) -> Result<Expr> {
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
        let options = &format[..end];
        let conversion = format[end..].chars().next()?;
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
        // A negative integer shows its two's complement, at the width of its type.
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
                self.zero_filled(radix_mark("0x"), &format!("{:x}", unsigned(*value)), "")
            }
            ('o', Scalar::Int(value)) if data_type.is_integer() => {
                self.zero_filled(radix_mark("0"), &format!("{:o}", unsigned(*value)), "")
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
            let (whole, fraction) = number.fixed(fraction, RoundingMode::HalfUp);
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
                // `%g` is fixed unless the exponent is far from zero.
                (_, exponent) if (-4..significant).contains(&exponent) => {
                    fixed(number, (significant - 1 - exponent) as usize)
                }
                _ => scientific(significant as usize - 1),
            };
        if !is_negative {
            let sign = ["+", " "].into_iter().find(|sign| self.flags.contains(sign));
            self.zero_filled(sign.unwrap_or_default(), &digits, "")
        } else if self.flags.contains('(') {
            self.zero_filled("(", &digits, ")")
        } else {
            self.zero_filled("-", &digits, "")
        }
    }

    /// The `0` flag fills the width between the sign and the digits.
    fn zero_filled(&self, before: &str, digits: &str, after: &str) -> String {
        let zeros = if self.flags.contains('0') {
            self.width.saturating_sub(before.len() + digits.len() + after.len())
        } else {
            0
        };
        [before, &"0".repeat(zeros), digits, after].concat()
    }
}

fn write_formatted(row: ArgRow, types: &[DataType], out: &mut Vec<u8>) -> Result<()> {
    let mut format = row.text(0);
    let mut last_in_order = 0;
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
                // A specifier without a position takes the next argument.
                last_in_order += usize::from(specifier.position.is_none());
                let arg = specifier.position.unwrap_or(last_in_order);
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

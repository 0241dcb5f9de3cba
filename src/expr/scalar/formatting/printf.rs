//! Java's `String.format`.

use super::digits::{MAX_FRACTION, Magnitude, grouped};
use crate::base::dialect::values::MathArguments;
use crate::base::dialect::{Feature, Refusals};
use crate::base::error::{Result, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Text};
use crate::expr::binding::{ArgRow, ScalarCall};
use crate::expr::scalar::rounding::RoundingMode;
use crate::types::format::scalar_text;
use crate::types::{DataType, Scalar};

pub fn printf(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_many(1, &[Text, Any])?.seeing_nulls().fallible();
    // Bytes become text by the usual conversion, which has the rule for those that are not
    // UTF-8.
    for index in 1..call.args.len() {
        if *call.type_of(index) == DataType::Binary {
            call = call.casting(index, &DataType::String);
        }
        let through_double = call.dialect.values.math_arguments == MathArguments::ThroughDouble;
        if through_double && matches!(call.type_of(index), DataType::Decimal { .. }) {
            call = call.casting(index, &DataType::Double);
        }
    }
    let types: Vec<_> = call.args.iter().map(|arg| arg.data_type.clone()).collect();
    let refusals = call.dialect.refusals;
    call.strings(move |row, out| row.check(write_formatted(row.with(0)?, &types, refusals, out)))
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
            ('s' | 'c' | 'x' | 'o' | 'd' | 'f' | 'e' | 'g', Scalar::Null) => cut("null".into()),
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

fn write_formatted(
    row: ArgRow,
    types: &[DataType],
    refusals: Refusals,
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut format = row.text(0);
    let mut last_in_order = 0;
    while let Some((before, after)) = format.split_once('%') {
        out.extend_from_slice(before.as_bytes());
        format = after;
        let specifier = Specifier::take(&mut format)
            .ok_or_else(|| error!(Data, "printf: malformed format '{}'", row.text(0)))?;
        row.allowance.check_string(out.len().saturating_add(specifier.width))?;
        if specifier.width == 0 && specifier.flags.contains(['-', '0']) {
            refusals.check(Feature::Extension("the flag - or 0 without a width"))?;
        }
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
                if "feg".contains(conversion.to_ascii_lowercase())
                    && data_type.is_integer()
                    && row.with(arg).is_some()
                {
                    refusals.check(Feature::Extension("an integer for %f, %e or %g"))?;
                }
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

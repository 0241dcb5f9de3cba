//! Numbers by a template such as `$9,990.00MI`, as Spark's `to_number` and `to_char` have them.
//!
//! | in the template | in the text |
//! |---|---|
//! | `9`, `0` | a digit. From a `0` on, each is needed, and is written even if it is a leading zero |
//! | `,` or `G`; `.` or `D` | a comma between digits; the point |
//! | `$` | itself |
//! | `S`, `MI` | either sign; a minus or nothing. They may come first or last |
//! | `PR` | angle brackets around a negative number |

use crate::base::error::{Result, bail, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Number, Text};
use crate::expr::binding::ScalarCall;
use crate::expr::decimal::precision_and_scale;
use crate::types::format::write_decimal;
use crate::types::{DataType, parse};

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Absent,
    Either,
    MinusOnly,
    Brackets,
}

struct NumberTemplate {
    leading_sign: Sign,
    has_dollar: bool,
    /// The `9`s, `0`s and commas before the point.
    whole: String,
    has_point: bool,
    scale: usize,
    trailing_sign: Sign,
}

impl NumberTemplate {
    fn of(call: &ScalarCall) -> Result<Self> {
        let given = call.constant(1)?;
        let text = given.as_str().unwrap_or("9").to_uppercase().replace('G', ",").replace('D', ".");
        let signs = [("S", Sign::Either), ("MI", Sign::MinusOnly), ("PR", Sign::Brackets)];
        let leading =
            signs[..2].iter().find_map(|&(word, sign)| Some((text.strip_prefix(word)?, sign)));
        let (rest, leading_sign) = leading.unwrap_or((&text, Sign::Absent));
        let trailing =
            signs.iter().find_map(|&(word, sign)| Some((rest.strip_suffix(word)?, sign)));
        let (rest, trailing_sign) = trailing.unwrap_or((rest, Sign::Absent));
        let number = rest.strip_prefix('$').unwrap_or(rest);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let are_digits = |part: &str| part.bytes().all(|byte| matches!(byte, b'0' | b'9'));
        let has_groups = whole.is_empty()
            || whole.split(',').all(|group| !group.is_empty() && are_digits(group));
        let digits = whole.replace(',', "").len() + fraction.len();
        if !has_groups
            || !are_digits(fraction)
            || !(1..=DataType::MAX_PRECISION.into()).contains(&digits)
        {
            bail!(
                Invalid,
                "'{}' is not a template for a number",
                given.as_str().unwrap_or_default()
            );
        }
        let has_dollar = number.len() < rest.len();
        Ok(Self {
            leading_sign,
            has_dollar,
            whole: whole.into(),
            has_point: number.contains('.'),
            scale: fraction.len(),
            trailing_sign,
        })
    }

    fn precision(&self) -> u8 {
        (self.whole.replace(',', "").len() + self.scale) as u8
    }

    fn read(&self, text: &str) -> Option<i128> {
        let text = text.replace(char::is_whitespace, "");
        let mut rest = text.as_str();
        let mut is_negative = false;
        if self.trailing_sign == Sign::Brackets
            && let Some(inside) = rest.strip_prefix('<')
        {
            rest = inside.strip_suffix('>')?;
            is_negative = true;
        }
        let marks = |sign| match sign {
            Sign::Either => &['-', '+'][..],
            Sign::MinusOnly => &['-'],
            Sign::Absent | Sign::Brackets => &[],
        };
        is_negative ^= rest.contains('-');
        rest = rest.strip_prefix(marks(self.leading_sign)).unwrap_or(rest);
        rest = rest.strip_suffix(marks(self.trailing_sign)).unwrap_or(rest);
        if self.has_dollar {
            rest = rest.strip_prefix('$')?;
        }
        let (whole, fraction) =
            rest.split_once('.').filter(|_| self.has_point).unwrap_or((rest, ""));

        // The groups are paired from the point outwards.
        let mut groups = whole.rsplit(',');
        for wanted in self.whole.rsplit(',') {
            let given = groups.next().unwrap_or_default().len();
            if given > wanted.len() || (wanted.starts_with('0') && given < wanted.len()) {
                return None;
            }
        }
        let digits = format!("{}.{fraction}", whole.replace(',', ""));
        let is_valid = groups.next().is_none()
            && fraction.len() <= self.scale
            && digits.bytes().all(|it| it.is_ascii_digit() || it == b'.');
        let value = parse::parse_decimal(digits.as_bytes(), self.precision(), self.scale as u8)
            .filter(|_| is_valid)?;
        Some(if is_negative { -value } else { value })
    }

    /// A number that does not fit is written as `#`s.
    fn write(&self, value: i128, scale: u8, out: &mut Vec<u8>) {
        let mut digits = Vec::new();
        write_decimal(&mut digits, value.abs(), scale);
        let digits = String::from_utf8_lossy(&digits);
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let fraction = fraction.trim_end_matches('0');
        let whole = whole.trim_start_matches('0');
        let fits =
            whole.len() + self.scale <= self.precision().into() && fraction.len() <= self.scale;

        let first_zero = self.whole.find('0').unwrap_or(self.whole.len().saturating_sub(1));
        let mut unwritten = whole.chars().rev().peekable();
        let mut number = Vec::new();
        for (place, symbol) in self.whole.char_indices().rev() {
            let is_shown = unwritten.peek().is_some() || place >= first_zero;
            number.push(match symbol {
                _ if !fits => {
                    if symbol == ',' {
                        ' '
                    } else {
                        '#'
                    }
                }
                _ if !is_shown => ' ',
                ',' => ',',
                _ => unwritten.next().unwrap_or('0'),
            });
        }
        let mut number: String = number.into_iter().rev().collect();
        if self.has_point {
            let fraction =
                if fits { format!("{fraction:0<0$}", self.scale) } else { "#".repeat(self.scale) };
            number += &if self.scale == 0 { " ".into() } else { format!(".{fraction}") };
        }

        let is_negative = value < 0;
        let mark = |sign, bracket| match sign {
            Sign::Absent => "",
            Sign::Brackets if is_negative => bracket,
            Sign::Either if !is_negative => "+",
            _ if is_negative => "-",
            _ => " ",
        };
        let opening = if self.trailing_sign == Sign::Brackets && is_negative {
            "<"
        } else {
            mark(self.leading_sign, "")
        };
        let closing = if self.trailing_sign == Sign::Brackets && !is_negative {
            "  "
        } else {
            mark(self.trailing_sign, ">")
        };
        // A leading sign stands next to the digits, unless a dollar comes between.
        let padding = if self.has_dollar { 0 } else { number.len() - number.trim_start().len() };
        let (padding, number) = number.split_at(padding);
        out.extend(
            [padding, opening, if self.has_dollar { "$" } else { "" }, number, closing]
                .concat()
                .bytes(),
        );
    }
}

pub fn read(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Text; 2])?.fallible();
    let template = NumberTemplate::of(&call)?;
    let result = DataType::Decimal { precision: template.precision(), scale: template.scale as u8 };
    call.wides(result, move |row| {
        template.read(row.text(0)).or_else(|| {
            row.fail(error!(Data, "'{}' does not match '{}'", row.text(0), row.text(1)))
        })
    })
}

pub fn write(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Number, Text])?;
    let template = NumberTemplate::of(&call)?;
    let (precision, scale) = precision_and_scale(call.type_of(0)).unwrap_or((30, 15));
    call.casting_openly(0, &DataType::Decimal { precision, scale }).strings(move |row, out| {
        template.write(row.wide(0), scale, out);
        Some(())
    })
}

//! Literals, intervals and parameters.

use super::cursor::Parser;
use super::expression::Precedence;
use crate::base::dialect::Feature::Extension;
use crate::base::error::{Position, Result, error};
use crate::sql::escapes::add_string;
use crate::sql::tokens::{TokenKind, split_suffix};
use crate::sql::{AmbiguousString, Arithmetic, Expression, ExpressionKind, IntervalUnit, limits};
use crate::types::format::parse_hex_byte;
use crate::types::{DataType, Scalar, parse};

impl Parser<'_> {
    /// Whether the next word belongs to a literal, as in `DATE '2025-03-01'` and `_UTF-8 0xC3A9`.
    pub(super) fn is_literal_prefix(&self) -> bool {
        let is_text = |ahead| {
            matches!(
                self.peek(ahead).kind,
                TokenKind::String | TokenKind::DoubleQuoted | TokenKind::Hex
            )
        };
        match self.word(0) {
            "date" | "timestamp" | "timestamplocaltz" | "timestamp_ntz" | "timestamp_ltz" => {
                is_text(1)
            }
            "_utf" => self.word(1) == "-" && self.peek(2).value == "8" && is_text(3),
            "_utf8" => is_text(1),
            _ => false,
        }
    }

    /// A literal or a parameter. A number or a string with a unit after it is an interval.
    pub(super) fn literal(&mut self) -> Result<ExpressionKind> {
        let position = self.position();
        let kind = match (self.kind(), self.word(0)) {
            (TokenKind::Number, _) | (_, "-") => {
                let negative = self.eat("-");
                let text = self.take();
                number(&text, negative)
                    .ok_or_else(|| error!(Syntax, "{text} is not a valid number").at(position))?
            }
            (TokenKind::String | TokenKind::DoubleQuoted, _) => self.string_literal(),
            _ => return self.other_literal(),
        };
        self.interval_or_value(Expression { kind, position })
    }

    /// Strings side by side are one string.
    fn string_literal(&mut self) -> ExpressionKind {
        let kind = self.kind();
        let mut string = AmbiguousString::default();
        while self.is_string() {
            add_string(&mut string, &self.text[self.peek(0).start..self.peek(0).end]);
            self.skip(1);
        }
        match kind {
            _ if !string.doubtful.is_empty() => ExpressionKind::Escaped(Box::new(string)),
            TokenKind::DoubleQuoted => ExpressionKind::DoubleQuoted(string.value),
            _ => ExpressionKind::Literal(Scalar::text(string.value), DataType::String),
        }
    }

    fn other_literal(&mut self) -> Result<ExpressionKind> {
        match (self.kind(), self.word(0)) {
            (TokenKind::Parameter, _) | (_, ":") => self.parameter(),
            (TokenKind::Hex, _) => {
                Ok(ExpressionKind::Literal(Scalar::text(self.hex()?), DataType::Binary))
            }
            (_, "true" | "false") => {
                Ok(ExpressionKind::Literal(Scalar::Bool(self.take() == "true"), DataType::Boolean))
            }
            (_, "null") => {
                self.skip(1);
                Ok(ExpressionKind::Literal(Scalar::Null, DataType::Null))
            }
            (_, "date" | "timestamp" | "timestamplocaltz" | "timestamp_ntz" | "timestamp_ltz") => {
                let data_type = self.data_type()?;
                Ok(ExpressionKind::TypedString(self.string()?, data_type))
            }
            (_, prefix @ ("_utf" | "_utf8")) => {
                // `_UTF-8` is three tokens.
                self.skip(if prefix == "_utf" { 3 } else { 1 });
                let not_utf8 = error!(Syntax, "these bytes are not UTF-8").at(self.position());
                let text = if self.is_string() {
                    self.string()?
                } else {
                    String::from_utf8(self.hex()?).or(Err(not_utf8))?
                };
                Ok(ExpressionKind::Literal(Scalar::text(text), DataType::String))
            }
            _ => Err(self.expected("an expression")),
        }
    }

    fn hex(&mut self) -> Result<Vec<u8>> {
        let digits = self.peek(0).value.as_bytes();
        let byte = |pair: &[u8]| parse_hex_byte(pair).filter(|_| pair.len() == 2);
        let bytes = digits.chunks(2).map(byte).collect::<Option<Vec<u8>>>();
        let bytes = bytes.ok_or_else(|| self.expected("two hexadecimal digits for each byte"))?;
        self.skip(1);
        Ok(bytes)
    }

    /// `?`, `$1` or `:name`
    fn parameter(&mut self) -> Result<ExpressionKind> {
        let position = self.position();
        let text = self.peek(0).value.to_string();
        let style = text.chars().next();
        if self.parameter_style.is_some() && self.parameter_style != style {
            let error =
                error!(Syntax, "a statement can have only one of ?, $1 and :name as parameters");
            return Err(error.at(position));
        }
        self.parameter_style = style;

        let next_index = self.parameters.len();
        let (index, name) = match (text.as_str(), text[1..].parse::<usize>()) {
            ("?", _) => (next_index, None),
            (":", _) if self.peek(1).kind == TokenKind::Word => {
                self.skip(1);
                // Every use of a name, in any case, is the same parameter.
                let name = self.text[self.peek(0).start..self.peek(0).end].to_string();
                let place = self.parameter_places.entry(name.to_ascii_lowercase());
                (*place.or_insert(next_index), Some(name))
            }
            (_, Ok(number @ 1..)) => (number - 1, None),
            _ => return Err(self.expected("an expression")),
        };
        limits::check(index + 1, limits::PARAMETERS, "parameters")
            .map_err(|error| error.at(position))?;
        self.skip(1);
        // `$3` makes three parameters, whether or not the first two are used.
        if index >= self.parameters.len() {
            self.parameters.resize(index + 1, name);
        }
        Ok(ExpressionKind::Parameter(index))
    }

    /// Whether the INTERVAL that comes next is the keyword, and not a column.
    pub(super) fn is_interval(&self) -> bool {
        match self.peek(1).kind {
            TokenKind::String
            | TokenKind::DoubleQuoted
            | TokenKind::Number
            | TokenKind::Parameter => true,
            // `interval - 1` is a subtraction unless a unit follows.
            TokenKind::Symbol if matches!(self.word(1), "-" | "+" | ":") => {
                interval_unit(self.word(3)).is_some()
            }
            _ => {
                self.word(1) == "("
                    || (self.word(1) != "as" && interval_unit(self.word(2)).is_some())
            }
        }
    }

    pub(super) fn interval(&mut self) -> Result<ExpressionKind> {
        self.expect("interval")?;
        let amount = self.expression_above(Precedence::Sign)?;
        match amount.kind {
            // A literal or a parenthesis takes its unit with it, since Hive lets INTERVAL be left
            // out.
            _ if is_interval_sum(&amount) => self.further_parts(amount),
            ExpressionKind::Call(ref call)
                if call.name == "negative" && is_interval_sum(&call.args[0]) =>
            {
                Ok(amount.kind)
            }
            ExpressionKind::Literal(ref text, DataType::String) => {
                let wrong = || {
                    error!(Syntax, "an interval needs a unit, as in INTERVAL '3' DAY")
                        .at(amount.position)
                };
                spelt_interval(text.as_str().unwrap_or_default(), amount.position).ok_or_else(wrong)
            }
            _ => match self.interval_unit()? {
                Some(unit) => Ok(ExpressionKind::Interval(Box::new(amount), unit)),
                None => Err(self.expected("a unit, such as DAY")),
            },
        }
    }

    /// The sum of `first` and the parts that follow it, as in `INTERVAL 1 DAY 2 HOURS`.
    fn further_parts(&mut self, first: Expression) -> Result<ExpressionKind> {
        let mut sum = first;
        while matches!(self.kind(), TokenKind::Number | TokenKind::String)
            && interval_unit(self.word(1)).is_some()
        {
            self.note(Extension("an interval of several parts"));
            self.deepest += 1;
            self.check_depth()?;
            let position = self.position();
            let part = Expression { kind: self.literal()?, position };
            sum = Expression {
                kind: ExpressionKind::Arithmetic(Arithmetic::Add, Box::new([sum, part])),
                position,
            };
        }
        Ok(sum.kind)
    }

    /// An interval of `value` if a unit comes next, and otherwise just `value`.
    pub(super) fn interval_or_value(&mut self, value: Expression) -> Result<ExpressionKind> {
        Ok(match self.interval_unit()? {
            Some(unit) if self.is("to") && interval_unit(self.word(1)).is_some() => {
                self.partial_day_time(value, unit)?
            }
            Some(unit) => ExpressionKind::Interval(Box::new(value), unit),
            None => value.kind,
        })
    }

    /// The rest of `'1:30' HOUR TO MINUTE` and the like, as a sum of its fields.
    fn partial_day_time(
        &mut self,
        value: Expression,
        first: IntervalUnit,
    ) -> Result<ExpressionKind> {
        const FIELDS: [&str; 4] = ["day", "hour", "minute", "second"];
        self.note(Extension("an interval with these fields"));
        self.expect("to")?;
        let place = |unit| FIELDS.iter().position(|field| interval_unit(field) == unit);
        let fields = place(Some(first)).zip(place(interval_unit(&self.take())));
        let fields = fields.and_then(|(first, last)| FIELDS.get(first..=last)).unwrap_or_default();
        let text =
            if let ExpressionKind::Literal(text, _) = &value.kind { text.as_str() } else { None };
        let text = text.unwrap_or_default().trim();
        let sign = if text.starts_with('-') { "-" } else { "" };
        let amounts: Vec<_> = text.trim_start_matches(['-', '+']).split([' ', ':']).collect();
        let parts =
            amounts.iter().zip(fields).map(|(amount, unit)| format!("{sign}{amount} {unit} "));
        let sum = spelt_interval(&parts.collect::<String>(), value.position);
        let wrong = || error!(Syntax, "the interval does not have those fields").at(value.position);
        sum.filter(|_| amounts.len() == fields.len()).ok_or_else(wrong)
    }

    fn interval_unit(&mut self) -> Result<Option<IntervalUnit>> {
        let Some(unit) = interval_unit(self.word(0)) else { return Ok(None) };
        self.skip(1);
        // The standard's precision, as in `DAY (3)`, bounds the digits and does not change the
        // value.
        if self.is("(") {
            self.enclosed(|parser| parser.count(0, usize::MAX))?;
        }
        Ok(Some(match unit {
            IntervalUnit::Year if self.eat("to month") => IntervalUnit::YearToMonth,
            IntervalUnit::Day if self.eat("to second") => IntervalUnit::DayToSecond,
            unit => unit,
        }))
    }
}

fn interval_unit(word: &str) -> Option<IntervalUnit> {
    Some(match word.strip_suffix('s').unwrap_or(word) {
        "year" => IntervalUnit::Year,
        "quarter" => IntervalUnit::Quarter,
        "month" => IntervalUnit::Month,
        "week" => IntervalUnit::Week,
        "day" => IntervalUnit::Day,
        "hour" => IntervalUnit::Hour,
        "minute" => IntervalUnit::Minute,
        "second" => IntervalUnit::Second,
        "millisecond" => IntervalUnit::Millisecond,
        "microsecond" => IntervalUnit::Microsecond,
        _ => return None,
    })
}

/// `INTERVAL '1 day 2 hours'`: the sum of its parts, of which there are no more than there are
/// units.
fn spelt_interval(text: &str, position: Position) -> Option<ExpressionKind> {
    let text = text.to_lowercase();
    let words: Vec<&str> = text.split_whitespace().collect();
    let node = |kind| Expression { kind, position };
    let mut parts = Vec::new();
    for pair in words.chunks(2) {
        let [amount, unit] = pair else { return None };
        let amount = node(ExpressionKind::Literal(Scalar::text(amount), DataType::String));
        parts.push(ExpressionKind::Interval(Box::new(amount), interval_unit(unit)?));
    }
    // Each part makes the tree a level deeper.
    const MAX_PARTS: usize = 10;
    if parts.len() > MAX_PARTS {
        return None;
    }
    let add =
        |sum, part| ExpressionKind::Arithmetic(Arithmetic::Add, Box::new([node(sum), node(part)]));
    parts.into_iter().reduce(add)
}

/// A whole number is the first of INT, BIGINT and DECIMAL that holds it. One with a point is
/// DECIMAL, and one with an exponent, or with too many digits, is DOUBLE.
fn number(text: &str, negative: bool) -> Option<ExpressionKind> {
    let (digits, suffix) = split_suffix(text);
    let sign = if negative { -1 } else { 1 };
    let integer = |data_type: DataType| {
        let value = i64::try_from(digits.parse::<i128>().ok()? * sign).ok()?;
        let (least, most) = data_type.integer_range()?;
        (least..=most).contains(&value).then(|| ExpressionKind::Literal(value.into(), data_type))
    };
    let decimal = || {
        let (precision, scale) = decimal_size(digits)?;
        let value = parse::parse_decimal(digits.as_bytes(), precision, scale)?;
        let value = Scalar::Int(value * sign);
        let data_type = DataType::Decimal { precision, scale };
        let places = digits
            .split_once('.')
            .filter(|_| !digits.contains('e'))
            .map(|(_, fraction)| fraction.len());
        let room = usize::from(DataType::MAX_PRECISION - (precision - scale));
        Some(match places.filter(|&places| places > scale.into() && places <= room) {
            Some(places) => ExpressionKind::PaddedDecimal(value, data_type, places as u8),
            None => ExpressionKind::Literal(value, data_type),
        })
    };
    let floating = |value: Option<f64>, data_type| {
        Some(ExpressionKind::Literal((value? * sign as f64).into(), data_type))
    };
    let double = || floating(digits.parse().ok(), DataType::Double);
    match suffix {
        "y" => integer(DataType::TinyInt),
        "s" => integer(DataType::SmallInt),
        "l" => integer(DataType::BigInt),
        "f" => floating(parse::parse_float(digits.as_bytes()), DataType::Float),
        "d" => double(),
        "bd" => decimal(),
        "" if digits.contains('e') => double(),
        "" if digits.parse::<i32>().is_ok() => integer(DataType::Int),
        "" if negative && digits.parse() == Ok(i32::MIN.unsigned_abs()) => {
            Some(ExpressionKind::LeastInt)
        }
        "" => integer(DataType::BigInt).or_else(decimal).or_else(double),
        _ => None,
    }
}

/// The least precision and scale that hold a number. A fraction is rounded if that makes it fit.
fn decimal_size(number: &str) -> Option<(u8, u8)> {
    let (mantissa, exponent) = number.split_once('e').unwrap_or((number, "0"));
    let exponent = i64::from(exponent.parse::<i32>().ok()?);
    // How many of the digits are before the point, once the exponent has moved it.
    let point = mantissa.find('.').unwrap_or(mantissa.len()) as i64 + exponent;

    // Leading zeros and the fraction's trailing zeros need no room.
    let digits = mantissa.replace('.', "");
    let (Some(first), Some(last)) = (digits.find(|c| c != '0'), digits.rfind(|c| c != '0')) else {
        return Some((1, 0));
    };
    let whole_digits = u8::try_from((point - first as i64).max(0)).ok()?;
    let fraction_digits = last as i64 + 1 - point;
    let max_scale = DataType::MAX_PRECISION.checked_sub(whole_digits)?;
    let scale = fraction_digits.clamp(0, max_scale.into()) as u8;
    Some((whole_digits + scale, scale))
}

/// Whether it is an interval, or a sum whose last part is one.
fn is_interval_sum(value: &Expression) -> bool {
    match &value.kind {
        ExpressionKind::Arithmetic(Arithmetic::Add, parts) => is_interval_sum(&parts[1]),
        kind => matches!(kind, ExpressionKind::Interval(..)),
    }
}

//! Literals, intervals, parameters and type names.

use std::sync::Arc;

use super::cursor::Parser;
use super::expression::Level;
use crate::base::error::{Position, Result, error};
use crate::sql::escapes::add_string;
use crate::sql::limits;
use crate::sql::tokens::{Kind, split_suffix};
use crate::sql::{Arithmetic, Escaped, Expression, Form, IntervalUnit, Name};
use crate::types::format::parse_hex_byte;
use crate::types::{DataType, Scalar, StructField, parse};

impl Parser<'_> {
    /// Whether the next word belongs to a literal, as in `DATE '2025-03-01'` and `_UTF-8 0xC3A9`.
    pub(super) fn is_literal_prefix(&self) -> bool {
        let is_text =
            |ahead| matches!(self.peek(ahead).kind, Kind::String | Kind::DoubleQuoted | Kind::Hex);
        match self.word(0) {
            "date" | "timestamp" | "timestamplocaltz" => is_text(1),
            "_utf" => self.word(1) == "-" && self.peek(2).value == "8" && is_text(3),
            "_utf8" => is_text(1),
            _ => false,
        }
    }

    pub(super) fn literal(&mut self) -> Result<Form> {
        let position = self.position();
        let kind = match (self.kind(), self.word(0)) {
            (Kind::Number, _) | (_, "-") => {
                let negative = self.eat("-");
                let text = self.take();
                number(&text, negative)
                    .ok_or_else(|| error!(Syntax, "{text} is not a valid number").at(position))?
            }
            (Kind::String | Kind::DoubleQuoted, _) => self.string_literal(),
            _ => return self.other_literal(),
        };
        self.interval_or_value(Expression { kind, position })
    }

    /// Strings side by side are one string.
    fn string_literal(&mut self) -> Form {
        let kind = self.kind();
        let mut string = Escaped::default();
        while self.is_string() {
            add_string(&mut string, &self.text[self.peek(0).start..self.peek(0).end]);
            self.skip(1);
        }
        match kind {
            _ if !string.doubtful.is_empty() => Form::Escaped(Box::new(string)),
            Kind::DoubleQuoted => Form::DoubleQuoted(string.value),
            _ => Form::Literal(Scalar::text(string.value), DataType::String),
        }
    }

    fn other_literal(&mut self) -> Result<Form> {
        match (self.kind(), self.word(0)) {
            (Kind::Parameter, _) | (_, ":") => self.parameter(),
            (Kind::Hex, _) => Ok(Form::Literal(Scalar::text(self.hex()?), DataType::Binary)),
            (_, "true" | "false") => {
                Ok(Form::Literal(Scalar::Bool(self.take() == "true"), DataType::Boolean))
            }
            (_, "null") => {
                self.skip(1);
                Ok(Form::Literal(Scalar::Null, DataType::Null))
            }
            (_, "date" | "timestamp" | "timestamplocaltz") => {
                let data_type = self.data_type()?;
                Ok(Form::TypedString(self.string()?, data_type))
            }
            (_, prefix @ ("_utf" | "_utf8")) => {
                self.skip(if prefix == "_utf" { 3 } else { 1 });
                let not_utf8 = error!(Syntax, "these bytes are not UTF-8").at(self.position());
                let text = if self.is_string() {
                    self.string()?
                } else {
                    String::from_utf8(self.hex()?).or(Err(not_utf8))?
                };
                Ok(Form::Literal(Scalar::text(text), DataType::String))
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

    fn parameter(&mut self) -> Result<Form> {
        let (position, text) = (self.position(), self.peek(0).value.to_string());
        let style = text.chars().next();
        if self.parameter_style.is_some() && self.parameter_style != style {
            return Err(error!(
                Syntax,
                "a statement can have only one of ?, $1 and :name as parameters"
            )
            .at(position));
        }
        self.parameter_style = style;
        let (index, name) = match (text.as_str(), text[1..].parse::<usize>()) {
            ("?", _) => (self.parameters.len(), None),
            (":", _) if self.peek(1).kind == Kind::Word => {
                self.skip(1);
                let name = self.text[self.peek(0).start..self.peek(0).end].to_string();
                (
                    *self
                        .parameter_places
                        .entry(name.to_ascii_lowercase())
                        .or_insert(self.parameters.len()),
                    Some(name),
                )
            }
            (_, Ok(number @ 1..)) => (number - 1, None),
            _ => return Err(self.expected("an expression")),
        };
        limits::check(index + 1, limits::PARAMETERS, "parameters")
            .map_err(|error| error.at(position))?;
        self.skip(1);
        if index >= self.parameters.len() {
            self.parameters.resize(index + 1, name);
        }
        Ok(Form::Parameter(index))
    }

    /// Whether the INTERVAL that comes next is the keyword, and not a column.
    pub(super) fn is_interval(&self) -> bool {
        match self.peek(1).kind {
            Kind::String | Kind::DoubleQuoted | Kind::Number | Kind::Parameter => true,
            Kind::Symbol if matches!(self.word(1), "-" | "+" | ":") => {
                interval_unit(self.word(3)).is_some()
            }
            _ => {
                self.word(1) == "("
                    || (self.word(1) != "as" && interval_unit(self.word(2)).is_some())
            }
        }
    }

    pub(super) fn interval(&mut self) -> Result<Form> {
        self.expect("interval")?;
        let amount = self.expression_above(Level::Sign)?;
        match amount.kind {
            // A literal or a parenthesis takes its unit with it, since Hive lets INTERVAL be left out.
            Form::Interval(..) => Ok(amount.kind),
            Form::Literal(ref text, DataType::String) => {
                let wrong = || {
                    error!(Syntax, "an interval needs a unit, as in INTERVAL '3' DAY")
                        .at(amount.position)
                };
                spelt_interval(text.as_str().unwrap_or_default(), amount.position).ok_or_else(wrong)
            }
            _ => match self.interval_unit()? {
                Some(unit) => Ok(Form::Interval(Box::new(amount), unit)),
                None => Err(self.expected("a unit, such as DAY")),
            },
        }
    }

    pub(super) fn interval_or_value(&mut self, value: Expression) -> Result<Form> {
        Ok(match self.interval_unit()? {
            Some(unit) => Form::Interval(Box::new(value), unit),
            None => value.kind,
        })
    }

    fn interval_unit(&mut self) -> Result<Option<IntervalUnit>> {
        let Some(unit) = interval_unit(self.word(0)) else { return Ok(None) };
        self.skip(1);
        // The standard's precision, as in `DAY (3)`, bounds the digits and does not change the value.
        if self.is("(") {
            self.enclosed(|parser| parser.count(0, usize::MAX))?;
        }
        Ok(Some(match unit {
            IntervalUnit::Year if self.eat("to month") => IntervalUnit::YearToMonth,
            IntervalUnit::Day if self.eat("to second") => IntervalUnit::DayToSecond,
            unit => unit,
        }))
    }

    pub(super) fn data_type(&mut self) -> Result<DataType> {
        self.type_within(limits::TYPE_DEPTH)
    }

    fn type_within(&mut self, depth: usize) -> Result<DataType> {
        let Some(depth) = depth.checked_sub(1) else {
            return Err(error!(Limit, "types are nested more than {} deep", limits::TYPE_DEPTH)
                .at(self.position()));
        };
        self.refuse(&["uniontype", "timestamp with", "timestamplocaltz", "time"])?;
        let data_type = if self.eat("array <") {
            DataType::Array(self.type_within(depth)?.into())
        } else if self.eat("map <") {
            let (position, key) = (self.position(), self.type_within(depth)?);
            if key.is_nested() {
                return Err(
                    error!(Invalid, "the key of a map cannot be of type {key}").at(position)
                );
            }
            self.expect(",")?;
            DataType::Map(key.into(), self.type_within(depth)?.into())
        } else if self.eat("struct <") {
            DataType::Struct(self.struct_fields(depth)?)
        } else {
            return self.simple_type();
        };
        self.expect(">")?;
        Ok(data_type)
    }

    fn struct_fields(&mut self, depth: usize) -> Result<Arc<[StructField]>> {
        let mut seen = std::collections::HashSet::new();
        let fields = self.list(|parser| {
            let Name { text: name, position } = parser.any_name()?;
            if !seen.insert(name.clone()) {
                return Err(error!(Invalid, "the struct has two fields named {name}").at(position));
            }
            parser.eat(":");
            let data_type = parser.type_within(depth)?;
            parser.after("comment", Self::string)?;
            Ok(StructField { name, data_type })
        })?;
        Ok(fields.into())
    }

    fn simple_type(&mut self) -> Result<DataType> {
        const PLAIN: [(&[&str], DataType); 13] = [
            (&["int", "integer"], DataType::Int),
            (&["bigint", "long"], DataType::BigInt),
            (&["string", "text"], DataType::String),
            (&["double precision", "double"], DataType::Double),
            (&["boolean", "bool"], DataType::Boolean),
            (&["tinyint"], DataType::TinyInt),
            (&["smallint"], DataType::SmallInt),
            (&["float", "real"], DataType::Float),
            (&["binary", "blob"], DataType::Binary),
            (&["date"], DataType::Date),
            (
                &["timestamp without time zone", "timestamp", "timestamp_ntz", "datetime"],
                DataType::Timestamp,
            ),
            (&["interval year to month", "interval_year_month"], DataType::IntervalYearMonth),
            (&["interval day to second", "interval_day_time"], DataType::IntervalDayTime),
        ];
        if let Some((_, data_type)) = PLAIN.into_iter().find(|(names, _)| self.eat_any(names)) {
            return Ok(data_type);
        }
        let length = |parser: &mut Self, most| {
            parser.enclosed(|parser| parser.count(1, most)).map(|count| count as u32)
        };
        if self.eat_any(&["varchar", "character varying"]) {
            return Ok(if self.is("(") {
                DataType::Varchar(length(self, 65535)?)
            } else {
                DataType::String
            });
        }
        if self.eat_any(&["char", "character"]) {
            return Ok(DataType::Char(length(self, 255)?));
        }
        if !self.eat_any(&["decimal", "numeric", "dec"]) {
            return Err(self.expected("a type"));
        }
        let (mut precision, mut scale) = (10, 0);
        if self.eat("(") {
            precision = self.count(1, DataType::MAX_PRECISION.into())?;
            scale = self.after(",", |parser| parser.count(0, precision))?.unwrap_or(0);
            self.expect(")")?;
        }
        Ok(DataType::Decimal { precision: precision as u8, scale: scale as u8 })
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

/// `INTERVAL '1 day 2 hours'`: the sum of its parts, of which there are no more than there are units.
fn spelt_interval(text: &str, position: Position) -> Option<Form> {
    let text = text.to_lowercase();
    let words: Vec<&str> = text.split_whitespace().collect();
    let node = |kind| Expression { kind, position };
    let part = |pair: &[&str]| {
        let amount = node(Form::Literal(Scalar::text(pair[0]), DataType::String));
        Some(Form::Interval(Box::new(amount), interval_unit(pair.get(1)?)?))
    };
    let parts = words
        .chunks(2)
        .map(part)
        .collect::<Option<Vec<Form>>>()
        .filter(|parts| parts.len() <= 10)?;
    parts
        .into_iter()
        .reduce(|sum, part| Form::Arithmetic(Arithmetic::Add, Box::new([node(sum), node(part)])))
}

/// A whole number is the first of INT, BIGINT and DECIMAL that holds it. One with a point is DECIMAL, and one with an
/// exponent, or with too many digits, is DOUBLE.
fn number(text: &str, negative: bool) -> Option<Form> {
    let (digits, suffix) = split_suffix(text);
    let sign = if negative { -1 } else { 1 };
    let integer = |data_type: DataType| {
        let value = i64::try_from(digits.parse::<i128>().ok()? * sign).ok()?;
        let (least, most) = data_type.integer_range()?;
        (least..=most).contains(&value).then(|| Form::Literal(value.into(), data_type))
    };
    let decimal = || {
        let (precision, scale) = decimal_size(digits)?;
        let value = parse::parse_decimal(digits.as_bytes(), precision, scale)?;
        Some(Form::Literal(Scalar::Int(value * sign), DataType::Decimal { precision, scale }))
    };
    let floating = |value: Option<f64>, data_type| {
        Some(Form::Literal((value? * sign as f64).into(), data_type))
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
        "" => integer(DataType::BigInt).or_else(decimal).or_else(double),
        _ => None,
    }
}

/// The least precision and scale that hold a number. A fraction is rounded if that makes it fit.
fn decimal_size(number: &str) -> Option<(u8, u8)> {
    let (mantissa, exponent) = number.split_once('e').unwrap_or((number, "0"));
    let point = mantissa.find('.').unwrap_or(mantissa.len()) as i64
        + i64::from(exponent.parse::<i32>().ok()?);
    let digits = mantissa.replace('.', "");
    let (Some(first), Some(last)) = (digits.find(|c| c != '0'), digits.rfind(|c| c != '0')) else {
        return Some((1, 0));
    };
    let whole = u8::try_from((point - first as i64).max(0)).ok()?;
    let scale = (last as i64 + 1 - point)
        .clamp(0, DataType::MAX_PRECISION.checked_sub(whole)?.into()) as u8;
    Some((whole + scale, scale))
}

//! SQL's values as users see them, and their conversion to and from the engine's.

use std::fmt;
use std::sync::Arc;

use super::sql_type::struct_field;
use super::{Date, Decimal, Timestamp};
use crate::base::error::{Result, bail, error};
use crate::expr::coercion::unrounded_common_type;
use crate::sql::limits;
use crate::types::{DataType, Scalar, StructField, format, parse};

/// An SQL value. It displays as Hive prints it.
///
/// Rust's own values convert to it with `into`, and from it with [`FromValue`](super::FromValue).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Value {
    Null,
    Boolean(bool),
    TinyInt(i8),
    SmallInt(i16),
    Int(i32),
    BigInt(i64),
    Float(f32),
    Double(f64),
    Decimal(Decimal),
    /// A STRING or VARCHAR, or a CHAR without its padding.
    String(String),
    Binary(Vec<u8>),
    Date(Date),
    Timestamp(Timestamp),
    /// In months.
    IntervalYearMonth(i32),
    /// In nanoseconds.
    IntervalDayTime(i128),
    Array(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Struct(Vec<(String, Value)>),
}

impl Value {
    /// The engine's scalars have few forms, so it takes the type to tell which value one is.
    pub(super) fn from_scalar(scalar: &Scalar, data_type: &DataType) -> Self {
        match (scalar, data_type) {
            (Scalar::Bool(value), _) => Self::Boolean(*value),
            (&Scalar::Int(value), _) => match data_type {
                DataType::TinyInt => Self::TinyInt(value as i8),
                DataType::SmallInt => Self::SmallInt(value as i16),
                DataType::Int => Self::Int(value as i32),
                DataType::Decimal { scale, .. } => {
                    Self::Decimal(Decimal { unscaled: value, scale: *scale })
                }
                DataType::Date => Self::Date(Date(value as i32)),
                DataType::Timestamp => Self::Timestamp(Timestamp(value)),
                DataType::IntervalYearMonth => Self::IntervalYearMonth(value as i32),
                DataType::IntervalDayTime => Self::IntervalDayTime(value),
                _ => Self::BigInt(value as i64),
            },
            (Scalar::Float(value), DataType::Float) => Self::Float(*value as f32),
            (Scalar::Float(value), _) => Self::Double(*value),
            (Scalar::Text(bytes), DataType::Binary) => Self::Binary(bytes.to_vec()),
            (Scalar::Text(bytes), _) => Self::String(String::from_utf8_lossy(bytes).into_owned()),
            (Scalar::List(items), DataType::Array(of)) => {
                Self::Array(items.iter().map(|item| Self::from_scalar(item, of)).collect())
            }
            (Scalar::List(entries), DataType::Map(key, value)) => {
                let entry = |entry: &Scalar| match entry {
                    Scalar::Struct(pair) => {
                        (Self::from_scalar(&pair[0], key), Self::from_scalar(&pair[1], value))
                    }
                    _ => (Self::Null, Self::Null),
                };
                Self::Map(entries.iter().map(entry).collect())
            }
            (Scalar::Struct(values), DataType::Struct(fields)) => {
                let fields = fields.iter().zip(values.iter());
                Self::Struct(
                    fields
                        .map(|(f, value)| (f.name.clone(), Self::from_scalar(value, &f.data_type)))
                        .collect(),
                )
            }
            _ => Self::Null,
        }
    }

    /// The type that the value has as a parameter.
    pub(super) fn data_type(&self) -> Result<DataType> {
        self.type_at_depth(0)
    }

    fn type_at_depth(&self, depth: usize) -> Result<DataType> {
        limits::check(depth, limits::TYPE_DEPTH, "values within each other")?;
        // The one type that holds all the items of an array, or all the keys or values of a map.
        let common = |values: &mut dyn Iterator<Item = &Value>| {
            let mut common = DataType::Null;
            for value in values {
                let other = value.type_at_depth(depth + 1)?;
                let mixed =
                    || error!(Misuse, "an array or a map cannot hold both {common} and {other}");
                common = unrounded_common_type(&common, &other).ok_or_else(mixed)?;
            }
            Result::<_>::Ok(Arc::new(common))
        };
        Ok(match self {
            Self::Null => DataType::Null,
            Self::Boolean(_) => DataType::Boolean,
            Self::TinyInt(_) => DataType::TinyInt,
            Self::SmallInt(_) => DataType::SmallInt,
            Self::Int(_) => DataType::Int,
            Self::BigInt(_) => DataType::BigInt,
            Self::Float(_) => DataType::Float,
            Self::Double(_) => DataType::Double,
            Self::Decimal(value) => {
                DataType::Decimal { precision: value.precision(), scale: value.scale }
            }
            Self::String(_) => DataType::String,
            Self::Binary(_) => DataType::Binary,
            Self::Date(_) => DataType::Date,
            Self::Timestamp(_) => DataType::Timestamp,
            Self::IntervalYearMonth(_) => DataType::IntervalYearMonth,
            Self::IntervalDayTime(_) => DataType::IntervalDayTime,
            Self::Array(items) => DataType::Array(common(&mut items.iter())?),
            Self::Map(entries) => DataType::Map(
                common(&mut entries.iter().map(|(key, _)| key))?,
                common(&mut entries.iter().map(|(_, value)| value))?,
            ),
            Self::Struct(fields) if fields.is_empty() => {
                bail!(Misuse, "a struct needs at least one field")
            }
            Self::Struct(fields) => {
                let field = |(name, value): &(String, Value)| {
                    Ok(struct_field(name, value.type_at_depth(depth + 1)?))
                };
                DataType::Struct(fields.iter().map(field).collect::<Result<_>>()?)
            }
        })
    }

    /// An integer or a decimal, as a decimal.
    pub(super) fn as_exact(&self) -> Option<Decimal> {
        let unscaled = match *self {
            Self::Decimal(value) => return Some(value),
            Self::TinyInt(value) => value.into(),
            Self::SmallInt(value) => value.into(),
            Self::Int(value) => value.into(),
            Self::BigInt(value) => value.into(),
            _ => return None,
        };
        Some(Decimal { unscaled, scale: 0 })
    }

    /// Any number, as the nearest double.
    pub(super) fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Float(value) => Some(value.into()),
            Self::Double(value) => Some(value),
            _ => self
                .as_exact()
                .map(|value| crate::expr::decimal::to_double(value.unscaled, value.scale)),
        }
    }

    /// The value as one of type `to`. Only a conversion to FLOAT or DOUBLE may round; whatever else
    /// does not fit is an error.
    pub(super) fn to_scalar(&self, to: &DataType) -> Result<Scalar> {
        let scalar = match (self, to) {
            (Self::Null, _) => Some(Scalar::Null),
            (Self::Boolean(value), DataType::Boolean) => Some(Scalar::Bool(*value)),
            (_, DataType::Double) => self.as_double().map(Scalar::Float),
            (_, DataType::Float) => {
                // A finite number must not overflow to infinity.
                let fits = |value: &f64| (*value as f32).is_finite() == value.is_finite();
                self.as_double().filter(fits).map(|value| Scalar::Float((value as f32).into()))
            }
            (_, &DataType::Decimal { precision, scale }) => {
                let unscaled = self.as_exact().and_then(|value| value.at_scale(scale));
                unscaled
                    .filter(|&unscaled| Decimal { unscaled, scale }.precision() <= precision)
                    .map(Scalar::Int)
            }
            (Self::String(text), _) if to.is_string() => {
                // Fitting a string to CHAR or VARCHAR may cut off trailing blanks, but nothing
                // else.
                let kept = parse::fit_string(text.as_bytes(), to);
                (kept.len() >= text.trim_end_matches(' ').len()).then(|| Scalar::text(kept))
            }
            (Self::Binary(bytes), DataType::Binary) => Some(Scalar::text(bytes)),
            // Another crate's date or time may be outside SQL's range.
            (Self::Date(date), DataType::Date) => {
                Some(Scalar::Int(Date::from_days(date.0)?.0.into()))
            }
            (Self::Date(date), DataType::Timestamp) => {
                Some(Scalar::Int(Timestamp::from(Date::from_days(date.0)?).0))
            }
            (Self::Timestamp(time), DataType::Timestamp) => {
                Some(Scalar::Int(Timestamp::from_nanos(time.0)?.0))
            }
            (Self::IntervalYearMonth(months), DataType::IntervalYearMonth) => {
                Some(Scalar::Int((*months).into()))
            }
            (&Self::IntervalDayTime(nanos), DataType::IntervalDayTime) => {
                // An interval's days must fit in 32 bits.
                i32::try_from(nanos / i128::from(parse::NANOS_PER_DAY))
                    .is_ok()
                    .then_some(Scalar::Int(nanos))
            }
            (Self::Array(items), DataType::Array(of)) => Some(Scalar::List(
                items.iter().map(|item| item.to_scalar(of)).collect::<Result<_>>()?,
            )),
            (Self::Map(entries), DataType::Map(key_type, value_type)) => {
                Some(map_scalar(entries, key_type, value_type)?)
            }
            (Self::Struct(fields), DataType::Map(key_type, value_type)) => {
                let entries = fields.iter().map(|(name, value)| (name.into(), value.clone()));
                Some(map_scalar(&entries.collect::<Vec<_>>(), key_type, value_type)?)
            }
            (_, DataType::Struct(fields)) => {
                let values = self.named_fields().filter(|values| values.len() == fields.len());
                values.map(|values| struct_scalar(&values, fields)).transpose()?
            }
            // All that is left to fit is a whole number, into an integer type.
            _ => to.integer_range().and_then(|(least, greatest)| {
                let value = self.as_exact()?.at_scale(0)?;
                (i128::from(least)..=greatest.into()).contains(&value).then_some(Scalar::Int(value))
            }),
        };
        scalar.ok_or_else(|| self.does_not_fit(to))
    }

    /// The fields of a struct, or the entries of a map whose keys are strings.
    pub(super) fn named_fields(&self) -> Option<Vec<(&str, &Value)>> {
        match self {
            Self::Struct(fields) => {
                Some(fields.iter().map(|(name, value)| (name.as_str(), value)).collect())
            }
            Self::Map(entries) => entries
                .iter()
                .map(|(key, value)| match key {
                    Self::String(name) => Some((name.as_str(), value)),
                    _ => None,
                })
                .collect(),
            _ => None,
        }
    }

    pub(super) fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(_) | Self::Struct(_))
    }

    /// serde gives dates, times and decimals as text, and bytes as an array. This changes each back
    /// where `to` says that it was one.
    pub(super) fn reinterpret_as(&mut self, to: &DataType) {
        let meant = match (&mut *self, to) {
            (Self::String(text), DataType::Date) => text.parse().ok().map(Self::Date),
            (Self::String(text), DataType::Timestamp) => {
                // chrono ends a time in UTC with a Z. Any other zone is not dropped, but refused.
                let time = text.strip_suffix('Z').unwrap_or(text);
                let has_zone = time.get(10..).is_some_and(|clock| clock.contains(['+', '-']));
                time.parse().ok().filter(|_| !has_zone).map(Self::Timestamp)
            }
            (Self::String(text), DataType::Decimal { .. }) => text.parse().ok().map(Self::Decimal),
            (Self::Array(items), DataType::Binary) => {
                let byte = |item: &Self| item.as_exact()?.at_scale(0)?.try_into().ok();
                items.iter().map(byte).collect::<Option<_>>().map(Self::Binary)
            }
            (Self::Array(items), DataType::Array(of)) => {
                items.iter_mut().for_each(|item| item.reinterpret_as(of));
                None
            }
            (Self::Map(entries), DataType::Map(key_type, value_type)) => {
                for (key, value) in entries {
                    key.reinterpret_as(key_type);
                    value.reinterpret_as(value_type);
                }
                None
            }
            (Self::Struct(values), DataType::Struct(fields)) => {
                for (name, value) in values {
                    if let Some(field) = fields.iter().find(|it| it.name == name.to_lowercase()) {
                        value.reinterpret_as(&field.data_type);
                    }
                }
                None
            }
            _ => None,
        };
        if let Some(meant) = meant {
            *self = meant;
        }
    }

    pub(super) fn does_not_fit(&self, target: &dyn fmt::Display) -> crate::Error {
        error!(Data, "{:.80} does not fit {target}", format!("{self:?}"))
    }
}

/// Each field is found by its name.
fn struct_scalar(values: &[(&str, &Value)], fields: &[StructField]) -> Result<Scalar> {
    let field = |field: &StructField| {
        let found =
            values.iter().find(|(name, _)| name.to_lowercase() == field.name.to_lowercase());
        let (_, value) =
            found.ok_or_else(|| error!(Data, "the struct has no field {}", field.name))?;
        value.to_scalar(&field.data_type)
    };
    Ok(Scalar::Struct(fields.iter().map(field).collect::<Result<_>>()?))
}

/// The engine holds a map as a list of structs, each of a key and a value.
fn map_scalar(
    entries: &[(Value, Value)],
    key_type: &DataType,
    value_type: &DataType,
) -> Result<Scalar> {
    let mut keys = std::collections::BTreeSet::new();
    let entry = |(key, value): &(Value, Value)| {
        let scalar = key.to_scalar(key_type)?;
        if scalar.is_null() || !keys.insert(scalar.clone()) {
            bail!(Data, "a map's keys must be distinct and not NULL");
        }
        Ok(Scalar::Struct([scalar, value.to_scalar(value_type)?].into()))
    };
    Ok(Scalar::List(entries.iter().map(entry).collect::<Result<_>>()?))
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // For text, a precision such as `{:.2}` is a length to cut it to. So numbers format
        // themselves.
        match (self, f.precision()) {
            (Self::TinyInt(number), _) => return number.fmt(f),
            (Self::SmallInt(number), _) => return number.fmt(f),
            (Self::Int(number), _) => return number.fmt(f),
            (Self::BigInt(number), _) => return number.fmt(f),
            (Self::Decimal(number), _) => return number.fmt(f),
            (Self::Float(number), Some(_)) => return number.fmt(f),
            (Self::Double(number), Some(_)) => return number.fmt(f),
            _ => {}
        }
        match self.data_type().and_then(|of| Ok(format::scalar_text(&self.to_scalar(&of)?, &of))) {
            Ok(text) => f.pad(&text),
            // No SQL type holds it, as with an array of mixed values.
            Err(_) => write!(f, "{self:?}"),
        }
    }
}

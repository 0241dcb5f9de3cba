//! SQL's types as users see them, and their conversion to and from the engine's.

use std::fmt;
use std::str::FromStr;

use crate::base::error::Result;
use crate::types::{DataType, StructField};

/// An SQL type. It displays as SQL spells it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Type {
    /// The type of a bare `NULL`.
    Null,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Varchar(u32),
    Char(u32),
    Binary,
    Date,
    Timestamp,
    IntervalYearMonth,
    IntervalDayTime,
    Array(Box<Type>),
    /// The types of the keys and of the values.
    Map(Box<Type>, Box<Type>),
    Struct(Vec<(String, Type)>),
}

/// The types that have no parts, as users and as the engine know them.
const PLAIN_TYPES: [(Type, DataType); 14] = [
    (Type::Null, DataType::Null),
    (Type::Boolean, DataType::Boolean),
    (Type::TinyInt, DataType::TinyInt),
    (Type::SmallInt, DataType::SmallInt),
    (Type::Int, DataType::Int),
    (Type::BigInt, DataType::BigInt),
    (Type::Float, DataType::Float),
    (Type::Double, DataType::Double),
    (Type::String, DataType::String),
    (Type::Binary, DataType::Binary),
    (Type::Date, DataType::Date),
    (Type::Timestamp, DataType::Timestamp),
    (Type::IntervalYearMonth, DataType::IntervalYearMonth),
    (Type::IntervalDayTime, DataType::IntervalDayTime),
];

impl Type {
    /// Whether it is an integer, floating-point or decimal type.
    pub fn is_numeric(&self) -> bool {
        use Type::*;
        matches!(self, TinyInt | SmallInt | Int | BigInt | Float | Double | Decimal { .. })
    }

    pub(super) fn of(data_type: &DataType) -> Self {
        match data_type {
            &DataType::Decimal { precision, scale } => Self::Decimal { precision, scale },
            DataType::Varchar(length) => Self::Varchar(*length),
            DataType::Char(length) => Self::Char(*length),
            DataType::Array(item) => Self::Array(Self::of(item).into()),
            DataType::Map(key, value) => Self::Map(Self::of(key).into(), Self::of(value).into()),
            DataType::Struct(fields) => Self::Struct(
                fields
                    .iter()
                    .map(|field| (field.name.clone(), Self::of(&field.data_type)))
                    .collect(),
            ),
            plain => PLAIN_TYPES
                .into_iter()
                .find(|(_, internal)| internal == plain)
                .map_or(Self::Null, |(public, _)| public),
        }
    }

    pub(super) fn to_data_type(&self) -> DataType {
        match self {
            &Self::Decimal { precision, scale } => DataType::Decimal { precision, scale },
            Self::Varchar(length) => DataType::Varchar(*length),
            Self::Char(length) => DataType::Char(*length),
            Self::Array(item) => DataType::Array(item.to_data_type().into()),
            Self::Map(key, value) => {
                DataType::Map(key.to_data_type().into(), value.to_data_type().into())
            }
            Self::Struct(fields) => DataType::Struct(
                fields.iter().map(|(name, of)| struct_field(name, of.to_data_type())).collect(),
            ),
            plain => PLAIN_TYPES
                .into_iter()
                .find(|(public, _)| public == plain)
                .map_or(DataType::Null, |(_, internal)| internal),
        }
    }

    /// Whether SQL could declare the type.
    pub(super) fn is_valid(&self) -> bool {
        match self {
            Self::Decimal { precision, scale } => {
                (1..=DataType::MAX_PRECISION).contains(precision) && scale <= precision
            }
            Self::Varchar(length) => (1..=65535).contains(length),
            Self::Char(length) => (1..=255).contains(length),
            Self::Array(item) => item.is_valid(),
            Self::Map(key, value) => key.is_valid() && value.is_valid(),
            Self::Struct(fields) => {
                !fields.is_empty() && fields.iter().all(|(_, field)| field.is_valid())
            }
            _ => true,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&crate::binder::definition::type_name(&self.to_data_type()))
    }
}

/// Reads a type as SQL spells it, such as `map<string, decimal(9,2)>`.
impl FromStr for Type {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self> {
        crate::sql::parse_value_type(text).map(|data_type| Self::of(&data_type))
    }
}

pub(super) fn struct_field(name: &str, data_type: DataType) -> StructField {
    StructField { name: name.to_lowercase(), data_type }
}

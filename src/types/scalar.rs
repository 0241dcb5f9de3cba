//! A single value, for literals, statistics and other places that are not hot.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::DataType;

/// One value in its physical form. `Int` stands for both `Int` and `Wide` columns.
///
/// `==` and `Ord` are SQL's order of values, with NULL least: NaN equals NaN, and -0.0 equals 0.0.
#[derive(Clone, Debug)]
pub enum Scalar {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Arc<[u8]>),
    List(Arc<[Scalar]>),
    Struct(Arc<[Scalar]>),
}

impl Scalar {
    pub fn text(bytes: impl AsRef<[u8]>) -> Self {
        Self::Text(bytes.as_ref().into())
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        let heap_bytes = match self {
            Self::Text(text) => text.len(),
            Self::List(items) | Self::Struct(items) => items.iter().map(Self::bytes).sum(),
            _ => 0,
        };
        size_of::<Self>() + heap_bytes
    }

    /// The items of a list or the fields of a struct. Any other value has none.
    pub(super) fn children(&self) -> &[Scalar] {
        if let Self::List(children) | Self::Struct(children) = self { children } else { &[] }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether this has the form of `data_type` and is within its range. It is false for NULL and
    /// for nested values.
    pub fn suits(&self, data_type: &DataType) -> bool {
        match (self, data_type.value_range()) {
            (Self::Bool(_), _) => *data_type == DataType::Boolean,
            (Self::Int(value), Some((least, greatest))) => (least..=greatest).contains(value),
            (Self::Int(value), None) => {
                data_type.may_be_wide()
                    || (data_type.is_always_int() && i64::try_from(*value).is_ok())
            }
            (Self::Float(_), _) => data_type.is_floating(),
            (Self::Text(_), _) => data_type.is_text(),
            _ => false,
        }
    }

    /// Whether there is one value for each type, and it is NULL or of that type.
    pub fn are_of<'a>(values: &[Self], mut types: impl Iterator<Item = &'a DataType>) -> bool {
        values.iter().all(|value| types.next().is_some_and(|data_type| value.is_of(data_type)))
            && types.next().is_none()
    }

    fn is_of(&self, data_type: &DataType) -> bool {
        match (self, data_type) {
            (Self::List(items), _) => {
                data_type.list_item().is_some_and(|item| items.iter().all(|it| it.is_of(&item)))
            }
            (Self::Struct(values), DataType::Struct(fields)) => {
                Self::are_of(values, fields.iter().map(|it| &it.data_type))
            }
            _ => self.is_null() || self.suits(data_type),
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    pub fn as_int(&self) -> Option<i128> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(value) = self { Some(*value) } else { None }
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Text(bytes) = self { Some(bytes) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        std::str::from_utf8(self.as_bytes()?).ok()
    }

    /// Like `==`, but tells -0.0 from 0.0, so that one value can stand in for the other.
    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::List(a), Self::List(b)) | (Self::Struct(a), Self::Struct(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.is_identical(b))
            }
            _ => self == other,
        }
    }

    /// Orders values of different forms, which puts NULL first.
    fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(_) => 1,
            Self::Int(_) => 2,
            Self::Float(_) => 3,
            Self::Text(_) => 4,
            Self::List(_) => 5,
            Self::Struct(_) => 6,
        }
    }
}

/// An integer that orders as the float does in SQL: both zeros are one value, and NaN is above
/// infinity.
#[inline(always)]
pub fn float_order(value: f64) -> i64 {
    // Adding 0.0 turns -0.0 into 0.0 and changes nothing else.
    let bits = if value.is_nan() { i64::MAX } else { (value + 0.0).to_bits() as i64 };
    // A negative float's bits grow with its magnitude, so flip all of them but the sign.
    bits ^ (((bits >> 63) as u64) >> 1) as i64
}

#[inline(always)]
pub fn compare_floats(a: f64, b: f64) -> Ordering {
    float_order(a).cmp(&float_order(b))
}

impl Ord for Scalar {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => compare_floats(*a, *b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::List(a), Self::List(b)) | (Self::Struct(a), Self::Struct(b)) => a.cmp(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Scalar {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => state.write_u8(0),
            Self::Bool(value) => value.hash(state),
            Self::Int(value) => value.hash(state),
            Self::Float(value) => float_order(*value).hash(state),
            Self::Text(bytes) => bytes.hash(state),
            Self::List(items) | Self::Struct(items) => items.hash(state),
        }
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Scalar {
    fn from(value: i64) -> Self {
        Self::Int(value.into())
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl From<&str> for Scalar {
    fn from(value: &str) -> Self {
        Self::text(value)
    }
}

impl<T: Into<Scalar>> From<Option<T>> for Scalar {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

//! Conversions between Rust's values and [`Value`].

use std::any::type_name;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use super::{Date, Decimal, Timestamp, Value};
use crate::base::error::{Result, bail};

/// A Rust type that [`Row::get`](super::Row::get) can return.
///
/// An integer type takes any whole number in its range, and `f64` any number. An ARRAY becomes a
/// `Vec`, a MAP a `BTreeMap` or a `HashMap`, and BINARY a `Vec<u8>`.
pub trait FromValue: Sized {
    /// Converts the value, or says why it cannot.
    fn from_value(value: Value) -> Result<Self>;
}

pub(super) fn mismatch<T>(value: &Value) -> Result<T> {
    match value {
        Value::Null => {
            bail!(Data, "the value is NULL, so {} must be in an Option", type_name::<T>())
        }
        _ => Err(value.does_not_fit(&type_name::<T>())),
    }
}

impl FromValue for Value {
    fn from_value(value: Value) -> Result<Self> {
        Ok(value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Result<Self> {
        if matches!(value, Value::Null) { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

macro_rules! into_variant {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

into_variant! {
    bool => Boolean,
    i8 => TinyInt,
    i16 => SmallInt,
    i32 => Int,
    i64 => BigInt,
    u16 => Int,
    u32 => BigInt
}
into_variant! {
    f32 => Float,
    f64 => Double,
    Decimal => Decimal,
    Date => Date,
    Timestamp => Timestamp
}
into_variant! {
    String => String,
    &String => String,
    &str => String,
    Vec<u8> => Binary,
    &[u8] => Binary
}

/// A BIGINT if it fits, otherwise a DECIMAL.
impl From<u64> for Value {
    fn from(value: u64) -> Self {
        value
            .try_into()
            .map_or(Self::Decimal(Decimal { unscaled: value.into(), scale: 0 }), Self::BigInt)
    }
}

macro_rules! from_variant {
    ($($variant:ident => $to:ty),*) => {$(
        impl FromValue for $to {
            fn from_value(value: Value) -> Result<Self> {
                if let Value::$variant(inner) = value { Ok(inner) } else { mismatch(&value) }
            }
        }
    )*};
}

from_variant! {
    Boolean => bool,
    Float => f32,
    String => String,
    Binary => Vec<u8>,
    Date => Date,
    Timestamp => Timestamp
}

macro_rules! from_whole_number {
    ($($to:ty),*) => {$(
        impl FromValue for $to {
            fn from_value(value: Value) -> Result<Self> {
                let whole = value.as_exact().and_then(|exact| exact.at_scale(0)?.try_into().ok());
                whole.map_or_else(|| mismatch(&value), Ok)
            }
        }
    )*};
}

from_whole_number!(i8, i16, i32, i64, i128, u16, u32, u64, usize);

impl FromValue for f64 {
    fn from_value(value: Value) -> Result<Self> {
        value.as_double().map_or_else(|| mismatch(&value), Ok)
    }
}

impl FromValue for Decimal {
    fn from_value(value: Value) -> Result<Self> {
        value.as_exact().map_or_else(|| mismatch(&value), Ok)
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: Value) -> Result<Self> {
        if let Value::Array(items) = value {
            items.into_iter().map(T::from_value).collect()
        } else {
            mismatch(&value)
        }
    }
}

impl<T> From<Vec<T>> for Value
where
    Value: From<T>,
{
    fn from(items: Vec<T>) -> Self {
        Self::Array(items.into_iter().map(Self::from).collect())
    }
}

fn entries<K: FromValue, V: FromValue, M: FromIterator<(K, V)>>(value: Value) -> Result<M> {
    let Value::Map(entries) = value else { return mismatch(&value) };
    entries
        .into_iter()
        .map(|(key, value)| Ok((K::from_value(key)?, V::from_value(value)?)))
        .collect()
}

impl<K: FromValue + Ord, V: FromValue> FromValue for BTreeMap<K, V> {
    fn from_value(value: Value) -> Result<Self> {
        entries(value)
    }
}

impl<K: FromValue + Eq + Hash, V: FromValue, S: BuildHasher + Default> FromValue
    for HashMap<K, V, S>
{
    fn from_value(value: Value) -> Result<Self> {
        entries(value)
    }
}

impl<K: Into<Value>, V: Into<Value>> From<BTreeMap<K, V>> for Value {
    fn from(entries: BTreeMap<K, V>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

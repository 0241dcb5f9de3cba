//! Rows into and from a program's own types, by serde.
//!
//! serde has no dates, times or decimals. They pass as text, as chrono and rust_decimal expect.

use std::fmt;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, forward_to_deserialize_any};
use serde_content::{Data, Number, Value as Content};

use super::{Date, Decimal, FromValue, Params, Row, Timestamp, Value};
use crate::base::error::{Error, Result, bail, error};

impl Row {
    /// The row as a struct, whose fields are found by name in any case, or as a tuple or a map.
    ///
    /// ```
    /// #[derive(serde::Serialize, serde::Deserialize, PartialEq, Debug)]
    /// struct Hive { name: String, frames: Option<u8> }
    ///
    /// let hive = Hive { name: "east".into(), frames: Some(8) };
    /// let connection = skep::Database::open_in_memory()?.connect();
    /// let params = skep::Params::serialized(&hive)?;
    /// let row = connection.query_row("SELECT :name AS name, :frames AS frames", params)?;
    /// assert_eq!(row.deserialize::<Hive>()?, hive);
    /// # Ok::<(), skep::Error>(())
    /// ```
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        let names = self.columns().iter().map(|column| column.name().to_owned());
        T::deserialize(ValueReader(Value::Struct(names.zip(self.values()).collect())))
    }
}

impl Params {
    /// The fields of a struct or a map by name, or those of a tuple by position. A statement
    /// ignores the fields that it does not name.
    pub fn serialized(row: &impl Serialize) -> Result<Self> {
        let content = serde_content::Serializer::new().human_readable().serialize(row);
        let content = content.map_err(|cause| error!(Data, "{cause}"))?;
        let mut params = match value_of(content)? {
            Value::Array(values) => values.into(),
            other => {
                let Some(fields) = other.named_fields() else {
                    bail!(Misuse, "a row must be a struct, a tuple or a map with names for keys");
                };
                let add =
                    |params: Self, (name, value): (&str, &Value)| params.named(name, value.clone());
                fields.into_iter().fold(Self::new(), add)
            }
        };
        params.is_serialized = true;
        Ok(params)
    }
}

fn value_of(content: Content) -> Result<Value> {
    let array = |items: Vec<Content>| {
        items.into_iter().map(value_of).collect::<Result<_>>().map(Value::Array)
    };
    Ok(match content {
        Content::Unit | Content::Option(None) => Value::Null,
        Content::Option(Some(inner)) => value_of(*inner)?,
        Content::Bool(value) => value.into(),
        Content::Number(number) => number_of(number)?,
        Content::Char(character) => character.to_string().into(),
        Content::String(text) => text.into_owned().into(),
        Content::Bytes(bytes) => bytes.into_owned().into(),
        Content::Seq(items) | Content::Tuple(items) => array(items)?,
        Content::Map(entries) => {
            let entry = |(key, value)| Ok((value_of(key)?, value_of(value)?));
            Value::Map(entries.into_iter().map(entry).collect::<Result<_>>()?)
        }
        Content::Struct(record) => match record.data {
            Data::Unit => Value::Null,
            Data::NewType { value } => value_of(value)?,
            Data::Tuple { values } => array(values)?,
            Data::Struct { fields } => {
                let fields = fields.into_iter();
                let fields = fields.map(|(name, value)| Ok((name.into_owned(), value_of(value)?)));
                Value::Struct(fields.collect::<Result<_>>()?)
            }
        },
        Content::Enum(choice) if choice.data == Data::Unit => choice.variant.into_owned().into(),
        Content::Enum(choice) => {
            bail!(Unsupported, "SQL has no type for {}, an enum with data", choice.name)
        }
    })
}

fn number_of(number: Number) -> Result<Value> {
    let whole = |number: Option<i128>| match number.map(i64::try_from) {
        Some(Ok(small)) => Ok(small.into()),
        _ => Decimal::new(number.unwrap_or(i128::MAX), 0).map(Value::Decimal),
    };
    Ok(match number {
        Number::I8(number) => number.into(),
        Number::U8(number) => i16::from(number).into(),
        Number::I16(number) => number.into(),
        Number::U16(number) => number.into(),
        Number::I32(number) => number.into(),
        Number::U32(number) => number.into(),
        Number::I64(number) => number.into(),
        Number::U64(number) => number.into(),
        Number::I128(number) => whole(Some(number))?,
        Number::U128(number) => whole(number.try_into().ok())?,
        Number::F32(number) => number.into(),
        Number::F64(number) => number.into(),
        other => bail!(Unsupported, "SQL has no type for {other:?}"),
    })
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        error!(Data, "{message}")
    }
}

/// Hands one value to serde.
struct ValueReader(Value);

impl IntoDeserializer<'_, Error> for ValueReader {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Reads any number that the Rust type can hold, as [`Row::get`] does.
macro_rules! numbers {
    ($($method:ident => $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(FromValue::from_value(self.0)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for ValueReader {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Boolean(value) => visitor.visit_bool(value),
            Value::TinyInt(number) => visitor.visit_i8(number),
            Value::SmallInt(number) => visitor.visit_i16(number),
            Value::Int(number) | Value::IntervalYearMonth(number) => visitor.visit_i32(number),
            Value::BigInt(number) => visitor.visit_i64(number),
            Value::IntervalDayTime(nanos) => visitor.visit_i128(nanos),
            Value::Float(number) => visitor.visit_f32(number),
            Value::Double(number) => visitor.visit_f64(number),
            Value::String(text) => visitor.visit_string(text),
            Value::Binary(bytes) => visitor.visit_byte_buf(bytes),
            Value::Decimal(number) => visitor.visit_string(number.to_string()),
            Value::Date(date) => visitor.visit_string(date.to_string()),
            Value::Timestamp(time) => visitor.visit_string(time.to_string().replace(' ', "T")),
            Value::Array(items) => {
                SeqDeserializer::new(items.into_iter().map(Self)).deserialize_any(visitor)
            }
            Value::Map(entries) => {
                let entries = entries.into_iter().map(|(key, value)| (Self(key), Self(value)));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
            Value::Struct(fields) => {
                visitor.visit_map(FieldReader { fields: fields.into_iter(), current: None })
            }
        }
    }

    numbers! {
        deserialize_i8 => visit_i8, deserialize_i16 => visit_i16, deserialize_i32 => visit_i32,
        deserialize_i64 => visit_i64, deserialize_u8 => visit_u16, deserialize_u16 => visit_u16,
        deserialize_u32 => visit_u32, deserialize_u64 => visit_u64,
        deserialize_f32 => visit_f64, deserialize_f64 => visit_f64
    }

    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::IntervalDayTime(nanos) => visitor.visit_i128(nanos),
            other => visitor.visit_i128(FromValue::from_value(other)?),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0 == Value::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let items = match self.0 {
            Value::Struct(fields) => fields.into_iter().map(|(_, value)| value).collect(),
            Value::Binary(bytes) => bytes.into_iter().map(|byte| u16::from(byte).into()).collect(),
            _ => return self.deserialize_any(visitor),
        };
        Self(Value::Array(items)).deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        _: &str,
        wanted: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        // SQL's names have no case, so each takes the spelling of the struct's field.
        if let Value::Struct(fields) = &mut self.0 {
            for (name, _) in fields {
                if let Some(spelling) = wanted.iter().find(|it| it.eq_ignore_ascii_case(name)) {
                    *name = spelling.to_string();
                }
            }
        }
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(String::from_value(self.0)?.into_deserializer())
    }

    forward_to_deserialize_any! {
        bool char str string bytes byte_buf unit unit_struct map identifier ignored_any
    }
}

/// Hands a row's or a struct's fields to serde, and names the one that an error is about.
struct FieldReader {
    fields: std::vec::IntoIter<(String, Value)>,
    current: Option<(String, Value)>,
}

impl<'de> de::MapAccess<'de> for FieldReader {
    type Error = Error;

    fn next_key_seed<K: de::DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.current = self.fields.next();
        let Some((name, _)) = &self.current else { return Ok(None) };
        seed.deserialize(name.as_str().into_deserializer()).map(Some)
    }

    fn next_value_seed<V: de::DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let Some((name, value)) = self.current.take() else {
            bail!(Misuse, "a value was asked for before its name");
        };
        seed.deserialize(ValueReader(value)).map_err(|error| error.context(name))
    }
}

/// Lets a struct have fields of skep's own types.
macro_rules! as_text {
    ($($of:ty),*) => {$(
        impl Serialize for $of {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $of {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

as_text!(Date, Decimal, Timestamp);

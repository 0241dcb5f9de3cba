//! A stand-in for one Java method.

use crate::base::error::Result;
use crate::expr::JavaRegex;
use crate::expr::binding::ArgRow;
use crate::types::{DataType, Scalar};

/// The Java type of a parameter or a result.
#[derive(Clone, Copy, PartialEq)]
pub enum JavaType {
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Text,
    Bytes,
    /// Any value that is not nested.
    Object,
}

impl JavaType {
    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Byte => DataType::TinyInt,
            Self::Short => DataType::SmallInt,
            Self::Int => DataType::Int,
            Self::Long => DataType::BigInt,
            Self::Float => DataType::Float,
            Self::Double => DataType::Double,
            Self::Text | Self::Object => DataType::String,
            Self::Bytes => DataType::Binary,
        }
    }

    /// Hive picks a method by the exact types of its arguments, and widens none.
    pub fn accepts(self, given: &DataType) -> bool {
        match self {
            Self::Object => !given.is_nested(),
            _ => *given == self.data_type(),
        }
    }
}

/// The arguments of one call. Each accessor gives `None` for a NULL, on which most methods throw.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub row: ArgRow<'a>,
}

impl<'a> Arguments<'a> {
    pub fn text(self, index: usize) -> Option<&'a str> {
        Some(self.row.with(index)?.text(index))
    }

    pub fn bytes(self, index: usize) -> Option<&'a [u8]> {
        Some(self.row.with(index)?.bytes(index))
    }

    pub fn int(self, index: usize) -> Option<i64> {
        Some(self.row.with(index)?.int(index))
    }

    pub fn float(self, index: usize) -> Option<f64> {
        Some(self.row.with(index)?.float(index))
    }

    /// Compiles an argument. A pattern that is not valid makes the method throw.
    pub fn regex(self, index: usize, compile: fn(&str) -> Result<JavaRegex>) -> Option<JavaRegex> {
        compile(self.text(index)?).ok()
    }
}

/// Gives `None` where Java throws an exception, and `Scalar::Null` where it returns `null`.
pub type Body = fn(Arguments) -> Option<Scalar>;

pub struct Method {
    /// Every name that has this signature and body.
    pub names: &'static [&'static str],
    /// For a method of an object, the first is the object.
    pub parameters: &'static [JavaType],
    pub result: JavaType,
    pub body: Body,
}

pub const fn method(
    names: &'static [&'static str],
    parameters: &'static [JavaType],
    result: JavaType,
    body: Body,
) -> Method {
    Method { names, parameters, result, body }
}

pub fn returning(value: impl Into<Scalar>) -> Option<Scalar> {
    Some(value.into())
}

pub fn returning_text(text: impl AsRef<[u8]>) -> Option<Scalar> {
    Some(Scalar::text(text))
}

//! Turns records into bytes and back. This is the only module that calls bincode.
//!
//! The bytes are bincode 2's standard form, which `storage-format.md` spells out. A record is read
//! only after its checksum has passed, and even then its lengths and its nesting are bounded.

use std::sync::Arc;

use bincode::config::{self, Configuration, Limit, LittleEndian, Varint};
use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{BorrowDecode, Decode, Encode};

use crate::base::error::{Result, bail, error};
use crate::types::{DataType, Scalar, StructField};

/// The most memory that decoding one record may ask for.
const MAX_DECODED_BYTES: usize = 1 << 30;
const MAX_NESTING: usize = 128;

const CONFIG: Configuration<LittleEndian, Varint, Limit<MAX_DECODED_BYTES>> =
    config::standard().with_limit();

pub fn encode<T: Encode>(value: &T) -> Result<Vec<u8>> {
    let bytes = bincode::encode_to_vec(value, CONFIG)
        .map_err(|cause| error!(Limit, "cannot store a record: {cause}"))?;
    // The decoder counts a number at its full width, which is up to 16 times its stored size.
    if bytes.len() > MAX_DECODED_BYTES / 16 {
        bail!(Limit, "a metadata record of {} bytes is too large to store", bytes.len());
    }
    Ok(bytes)
}

/// Decodes a record. Bytes after it are ignored: that is where a later version adds fields that
/// this one may skip.
pub fn decode<T: Decode<()>>(bytes: &[u8]) -> Result<T> {
    decode_start(bytes).map(|(value, _)| value)
}

/// Decodes a record, and the fields that a later format version added after it. Those are `None` in
/// a record of the earlier version.
pub fn decode_extended<T: Decode<()>, Added: Decode<()>>(
    bytes: &[u8],
) -> Result<(T, Option<Added>)> {
    let (value, rest) = decode_start(bytes)?;
    let added = if rest.is_empty() { None } else { Some(decode(rest)?) };
    Ok((value, added))
}

/// A record, and the bytes after it.
pub fn decode_start<T: Decode<()>>(bytes: &[u8]) -> Result<(T, &[u8])> {
    match bincode::decode_from_slice(bytes, CONFIG) {
        Ok((value, length)) => Ok((value, &bytes[length..])),
        Err(cause) => bail!(Corrupt, "a metadata record is malformed: {cause}"),
    }
}

/// The value that `bytes` start with, if they do. It may borrow from them, and so costs no
/// allocation.
pub fn peek<'a, T: BorrowDecode<'a, ()>>(bytes: &'a [u8]) -> Option<T> {
    bincode::borrow_decode_from_slice(bytes, CONFIG).ok().map(|(value, _)| value)
}

/// The stored form of a [`Scalar`] or a [`DataType`], whose tags are fixed here and not by the
/// order of an enum.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored<T>(pub T);

impl Encode for Stored<Scalar> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        encode_scalar(&self.0, 0, encoder)
    }
}

impl<Context> Decode<Context> for Stored<Scalar> {
    fn decode<D: Decoder<Context = Context>>(decoder: &mut D) -> Result<Self, DecodeError> {
        decode_scalar(0, decoder).map(Self)
    }
}

impl Encode for Stored<DataType> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        encode_type(&self.0, 0, encoder)
    }
}

impl<Context> Decode<Context> for Stored<DataType> {
    fn decode<D: Decoder<Context = Context>>(decoder: &mut D) -> Result<Self, DecodeError> {
        decode_type(0, decoder).map(Self)
    }
}

bincode::impl_borrow_decode!(Stored<Scalar>);
bincode::impl_borrow_decode!(Stored<DataType>);

/// The first byte of a stored value.
mod value_tag {
    pub const NULL: u8 = 0;
    pub const BOOL: u8 = 1;
    pub const INT: u8 = 2;
    pub const FLOAT: u8 = 3;
    pub const TEXT: u8 = 4;
    pub const LIST: u8 = 5;
    pub const STRUCT: u8 = 6;
}

/// The first byte of a stored type that has parameters. [`PLAIN_TYPES`] has the others.
mod type_tag {
    pub const DECIMAL: u8 = 32;
    pub const VARCHAR: u8 = 33;
    pub const CHAR: u8 = 34;
    pub const ARRAY: u8 = 35;
    pub const MAP: u8 = 36;
    pub const STRUCT: u8 = 37;
}

const TOO_DEEP: &str = "it is nested too deeply";

fn encode_scalar<E: Encoder>(
    value: &Scalar,
    depth: usize,
    encoder: &mut E,
) -> Result<(), EncodeError> {
    if depth > MAX_NESTING {
        return Err(EncodeError::Other(TOO_DEEP));
    }
    match value {
        Scalar::Null => value_tag::NULL.encode(encoder),
        Scalar::Bool(value) => (value_tag::BOOL, value).encode(encoder),
        Scalar::Int(value) => (value_tag::INT, value).encode(encoder),
        Scalar::Float(value) => (value_tag::FLOAT, value).encode(encoder),
        Scalar::Text(bytes) => (value_tag::TEXT, &bytes[..]).encode(encoder),
        Scalar::List(items) | Scalar::Struct(items) => {
            let is_list = matches!(value, Scalar::List(_));
            let tag = if is_list { value_tag::LIST } else { value_tag::STRUCT };
            (tag, items.len()).encode(encoder)?;
            items.iter().try_for_each(|item| encode_scalar(item, depth + 1, encoder))
        }
    }
}

fn decode_scalar<D: Decoder>(depth: usize, decoder: &mut D) -> Result<Scalar, DecodeError> {
    if depth > MAX_NESTING {
        return Err(DecodeError::Other(TOO_DEEP));
    }
    Ok(match u8::decode(decoder)? {
        value_tag::NULL => Scalar::Null,
        value_tag::BOOL => Scalar::Bool(Decode::decode(decoder)?),
        value_tag::INT => Scalar::Int(Decode::decode(decoder)?),
        value_tag::FLOAT => Scalar::Float(Decode::decode(decoder)?),
        value_tag::TEXT => Scalar::Text(Vec::decode(decoder)?.into()),
        tag @ (value_tag::LIST | value_tag::STRUCT) => {
            let mut items = Vec::new();
            for _ in 0..u64::decode(decoder)? {
                items.push(decode_scalar(depth + 1, decoder)?);
            }
            if tag == value_tag::LIST {
                Scalar::List(items.into())
            } else {
                Scalar::Struct(items.into())
            }
        }
        _ => return Err(DecodeError::Other("a value has an unknown tag")),
    })
}

/// The types that have no parameters. Each one's tag is its place here.
const PLAIN_TYPES: [DataType; 14] = [
    DataType::Null,
    DataType::Boolean,
    DataType::TinyInt,
    DataType::SmallInt,
    DataType::Int,
    DataType::BigInt,
    DataType::Float,
    DataType::Double,
    DataType::String,
    DataType::Binary,
    DataType::Date,
    DataType::Timestamp,
    DataType::IntervalYearMonth,
    DataType::IntervalDayTime,
];

fn encode_type<E: Encoder>(
    data_type: &DataType,
    depth: usize,
    encoder: &mut E,
) -> Result<(), EncodeError> {
    if depth > MAX_NESTING {
        return Err(EncodeError::Other(TOO_DEEP));
    }
    match data_type {
        _ if !is_possible(data_type) => Err(EncodeError::Other(IMPOSSIBLE_TYPE)),
        DataType::Decimal { precision, scale } => {
            (type_tag::DECIMAL, precision, scale).encode(encoder)
        }
        DataType::Varchar(length) => (type_tag::VARCHAR, length).encode(encoder),
        DataType::Char(length) => (type_tag::CHAR, length).encode(encoder),
        DataType::Array(element) => {
            type_tag::ARRAY.encode(encoder)?;
            encode_type(element, depth + 1, encoder)
        }
        DataType::Map(key, value) => {
            type_tag::MAP.encode(encoder)?;
            encode_type(key, depth + 1, encoder)?;
            encode_type(value, depth + 1, encoder)
        }
        DataType::Struct(fields) => {
            (type_tag::STRUCT, fields.len()).encode(encoder)?;
            fields.iter().try_for_each(|field| {
                field.name.encode(encoder)?;
                encode_type(&field.data_type, depth + 1, encoder)
            })
        }
        plain => match PLAIN_TYPES.iter().position(|known| known == plain) {
            Some(tag) => (tag as u8).encode(encoder),
            None => Err(EncodeError::Other("its type has no stored form")),
        },
    }
}

fn decode_type<D: Decoder>(depth: usize, decoder: &mut D) -> Result<DataType, DecodeError> {
    if depth > MAX_NESTING {
        return Err(DecodeError::Other(TOO_DEEP));
    }
    let inner = |decoder: &mut D| decode_type(depth + 1, decoder);
    let data_type = match u8::decode(decoder)? {
        type_tag::DECIMAL => DataType::Decimal {
            precision: Decode::decode(decoder)?,
            scale: Decode::decode(decoder)?,
        },
        type_tag::VARCHAR => DataType::Varchar(Decode::decode(decoder)?),
        type_tag::CHAR => DataType::Char(Decode::decode(decoder)?),
        type_tag::ARRAY => DataType::Array(Arc::new(inner(decoder)?)),
        type_tag::MAP => DataType::Map(Arc::new(inner(decoder)?), Arc::new(inner(decoder)?)),
        type_tag::STRUCT => {
            let mut fields = Vec::new();
            for _ in 0..u64::decode(decoder)? {
                fields.push(StructField {
                    name: Decode::decode(decoder)?,
                    data_type: inner(decoder)?,
                });
            }
            DataType::Struct(fields.into())
        }
        tag => PLAIN_TYPES
            .get(usize::from(tag))
            .cloned()
            .ok_or(DecodeError::Other("a type has an unknown tag"))?,
    };
    if is_possible(&data_type) { Ok(data_type) } else { Err(DecodeError::Other(IMPOSSIBLE_TYPE)) }
}

const IMPOSSIBLE_TYPE: &str = "a type's size is out of range";

/// Whether the type's parameters are in range. It is tested on writing too, so that nothing is
/// stored which could not be read.
fn is_possible(data_type: &DataType) -> bool {
    match data_type {
        DataType::Decimal { precision, scale } => {
            (1..=DataType::MAX_PRECISION).contains(precision) && scale <= precision
        }
        DataType::Varchar(length) => (1..=65_535).contains(length),
        DataType::Char(length) => (1..=255).contains(length),
        DataType::Struct(fields) => !fields.is_empty(),
        _ => true,
    }
}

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

const FORM: Configuration<LittleEndian, Varint, Limit<MAX_DECODED_BYTES>> =
    config::standard().with_limit();

pub fn encode<T: Encode>(value: &T) -> Result<Vec<u8>> {
    let bytes = bincode::encode_to_vec(value, FORM)
        .map_err(|cause| error!(Limit, "cannot store a record: {cause}"))?;
    // The decoder counts a number at its full width, which is up to 16 times its stored size.
    if bytes.len() > MAX_DECODED_BYTES / 16 {
        bail!(Limit, "a metadata record of {} bytes is too large to store", bytes.len());
    }
    Ok(bytes)
}

/// Bytes after the record are ignored: that is where a later version adds fields that this one may
/// skip.
pub fn decode<T: Decode<()>>(bytes: &[u8]) -> Result<T> {
    decode_start(bytes).map(|(value, _)| value)
}

/// A record, and what a later version added after it, unless the record is older than that.
pub fn decode_extended<T: Decode<()>, Added: Decode<()>>(
    bytes: &[u8],
) -> Result<(T, Option<Added>)> {
    let (value, rest) = decode_start(bytes)?;
    let added = if rest.is_empty() { None } else { Some(decode(rest)?) };
    Ok((value, added))
}

/// A record, and the bytes after it.
fn decode_start<T: Decode<()>>(bytes: &[u8]) -> Result<(T, &[u8])> {
    match bincode::decode_from_slice(bytes, FORM) {
        Ok((value, length)) => Ok((value, &bytes[length..])),
        Err(cause) => bail!(Corrupt, "a metadata record is malformed: {cause}"),
    }
}

/// The value that `bytes` start with, if they do. It may borrow from them, and so costs no
/// allocation.
pub fn peek<'a, T: BorrowDecode<'a, ()>>(bytes: &'a [u8]) -> Option<T> {
    bincode::borrow_decode_from_slice(bytes, FORM).ok().map(|(value, _)| value)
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
        Scalar::Null => 0u8.encode(encoder),
        Scalar::Bool(value) => (1u8, value).encode(encoder),
        Scalar::Int(value) => (2u8, value).encode(encoder),
        Scalar::Float(value) => (3u8, value).encode(encoder),
        Scalar::Text(bytes) => (4u8, &bytes[..]).encode(encoder),
        Scalar::List(items) | Scalar::Struct(items) => {
            (if matches!(value, Scalar::List(_)) { 5u8 } else { 6 }, items.len())
                .encode(encoder)?;
            items.iter().try_for_each(|item| encode_scalar(item, depth + 1, encoder))
        }
    }
}

fn decode_scalar<D: Decoder>(depth: usize, decoder: &mut D) -> Result<Scalar, DecodeError> {
    if depth > MAX_NESTING {
        return Err(DecodeError::Other(TOO_DEEP));
    }
    Ok(match u8::decode(decoder)? {
        0 => Scalar::Null,
        1 => Scalar::Bool(Decode::decode(decoder)?),
        2 => Scalar::Int(Decode::decode(decoder)?),
        3 => Scalar::Float(Decode::decode(decoder)?),
        4 => Scalar::Text(Vec::decode(decoder)?.into()),
        tag @ (5 | 6) => {
            let mut items = Vec::new();
            for _ in 0..u64::decode(decoder)? {
                items.push(decode_scalar(depth + 1, decoder)?);
            }
            if tag == 5 { Scalar::List(items.into()) } else { Scalar::Struct(items.into()) }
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
        DataType::Decimal { precision, scale } => (32u8, precision, scale).encode(encoder),
        DataType::Varchar(length) => (33u8, length).encode(encoder),
        DataType::Char(length) => (34u8, length).encode(encoder),
        DataType::Array(element) => {
            35u8.encode(encoder)?;
            encode_type(element, depth + 1, encoder)
        }
        DataType::Map(key, value) => {
            36u8.encode(encoder)?;
            encode_type(key, depth + 1, encoder)?;
            encode_type(value, depth + 1, encoder)
        }
        DataType::Struct(fields) => {
            (37u8, fields.len()).encode(encoder)?;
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
        32 => DataType::Decimal {
            precision: Decode::decode(decoder)?,
            scale: Decode::decode(decoder)?,
        },
        33 => DataType::Varchar(Decode::decode(decoder)?),
        34 => DataType::Char(Decode::decode(decoder)?),
        35 => DataType::Array(Arc::new(inner(decoder)?)),
        36 => DataType::Map(Arc::new(inner(decoder)?), Arc::new(inner(decoder)?)),
        37 => {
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

/// Tested on writing too, so that nothing is stored which could not be read.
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

//! Decodes the cells of Hive's LazyBinaryColumnarSerDe.
//!
//! A cell of no bytes is NULL. A string or a nested value has its length before it only within
//! another value. There, NULLs are marked by bits, lowest first, that are set for the other values.
//!
//! ```text
//! array    a count, a bit for each item, the items
//! map      a count, two bits for each entry, keys and values in turn
//! struct   a byte of bits before each eight fields
//! union    the tag, the value
//! ```

use super::container::read_varint;
use crate::files::binary::bytes::big_endian;
use crate::files::binary::calendar::Calendar;
use crate::files::binary::scalars::{map_of, rescale, union_of};
use crate::files::values::{Misfit, Spelling, read_value};
use crate::types::parse::NANOS_PER_SECOND;
use crate::types::{DataType, Scalar};

/// A byte that is never UTF-8 by itself stands for the empty string.
const EMPTY_STRING: &[u8] = b"\xbf";

type Decoded<T> = Result<T, Misfit>;

pub fn read_cell(cell: &[u8], data_type: &DataType) -> Decoded<Scalar> {
    match cell {
        [] => Ok(Scalar::Null),
        EMPTY_STRING if data_type.is_string() => Ok(Scalar::text("")),
        _ if data_type.is_text() || data_type.is_nested() => unsized_value(cell, data_type),
        _ => {
            let mut rest = cell;
            let value = fixed_value(&mut rest, data_type)?;
            if rest.is_empty() { Ok(value) } else { Err(Misfit::Malformed) }
        }
    }
}

fn inner_value(bytes: &mut &[u8], data_type: &DataType) -> Decoded<Scalar> {
    let length = if data_type.is_text() {
        varint(bytes)?
    } else if data_type.is_nested() {
        i32::from_be_bytes(array(bytes)?).into()
    } else {
        return fixed_value(bytes, data_type);
    };
    unsized_value(take(bytes, length)?, data_type)
}

/// A value that takes all of `bytes`.
fn unsized_value(mut bytes: &[u8], data_type: &DataType) -> Decoded<Scalar> {
    match data_type {
        DataType::Array(item) => Ok(Scalar::List(items(bytes, &[item])?.into())),
        DataType::Map(key, value) => {
            let parts = items(bytes, &[key, value])?;
            Ok(map_of(parts.chunks(2).map(|entry| (entry[0].clone(), entry[1].clone()))))
        }
        _ if let Some(members) = data_type.union_members() => {
            let [tag] = array(&mut bytes)?;
            let member = members.get(usize::from(tag)).ok_or(Misfit::Malformed)?;
            let value =
                if bytes.is_empty() { Scalar::Null } else { inner_value(&mut bytes, member)? };
            Ok(union_of(tag.into(), value, members.len()))
        }
        DataType::Struct(fields) => {
            let mut values = Vec::with_capacity(fields.len());
            for eight in fields.chunks(8) {
                // Fields that were added after the value was written are NULL.
                let [present] = array(&mut bytes).unwrap_or([0]);
                for (bit, field) in eight.iter().enumerate() {
                    values.push(match present >> bit & 1 {
                        0 => Scalar::Null,
                        _ => inner_value(&mut bytes, &field.data_type)?,
                    });
                }
            }
            Ok(Scalar::Struct(values.into()))
        }
        DataType::Binary => Ok(Scalar::text(bytes)),
        _ if str::from_utf8(bytes).is_err() => Err(Misfit::Undecodable),
        DataType::String => Ok(Scalar::text(bytes)),
        _ => read_value(bytes, data_type, &Spelling::default()),
    }
}

/// The values in an array or a map, each of whose items has one of each of `types`.
fn items(mut bytes: &[u8], types: &[&DataType]) -> Decoded<Vec<Scalar>> {
    let count = u32::try_from(varint(&mut bytes)?).map_err(|_| Misfit::Malformed)?;
    let count = count as usize * types.len();
    let present = take(&mut bytes, count.div_ceil(8) as i64)?;
    let value = |index: usize| match present[index / 8] >> (index % 8) & 1 {
        0 => Ok(Scalar::Null),
        _ => inner_value(&mut bytes, types[index % types.len()]),
    };
    (0..count).map(value).collect()
}

/// A value that shows its own length.
fn fixed_value(bytes: &mut &[u8], data_type: &DataType) -> Decoded<Scalar> {
    let value = match data_type {
        DataType::Boolean => Scalar::Bool(array(bytes)? != [0]),
        DataType::TinyInt => i64::from(i8::from_be_bytes(array(bytes)?)).into(),
        DataType::SmallInt => i64::from(i16::from_be_bytes(array(bytes)?)).into(),
        DataType::Int | DataType::BigInt => varint(bytes)?.into(),
        DataType::Float => f64::from(f32::from_be_bytes(array(bytes)?)).into(),
        DataType::Double => f64::from_be_bytes(array(bytes)?).into(),
        DataType::Date => Calendar::Hybrid.read_day(varint(bytes)?).into(),
        DataType::Timestamp => Scalar::Int(Calendar::Hybrid.read_time(timestamp(bytes)?)),
        DataType::Decimal { scale, .. } => {
            let own_scale = varint(bytes)?;
            let length = varint(bytes)?;
            let digits = big_endian(take(bytes, length)?);
            Scalar::Int(rescale(digits, own_scale, *scale).ok_or(Misfit::Inexact)?)
        }
        _ => return Err(Misfit::Malformed),
    };
    if value.suits(data_type) { Ok(value) } else { Err(Misfit::OutOfRange) }
}

/// The low 31 bits of the seconds, under a bit that says whether more follows. Next are the
/// nanoseconds with their nine digits reversed, and negative if the seconds' high bits come last.
fn timestamp(bytes: &mut &[u8]) -> Decoded<i128> {
    let first = i32::from_be_bytes(array(bytes)?);
    let mut seconds = i128::from(first & i32::MAX);
    let mut reversed = if first < 0 { varint(bytes)? } else { 0 };
    if reversed < 0 {
        reversed = !reversed;
        seconds |= i128::from(varint(bytes)?) << 31;
    }
    let mut nanos = 0;
    for _ in 0..9 {
        nanos = 10 * nanos + reversed % 10;
        reversed /= 10;
    }
    Ok(seconds * i128::from(NANOS_PER_SECOND) + i128::from(nanos))
}

fn varint(bytes: &mut &[u8]) -> Decoded<i64> {
    read_varint(bytes).map_err(|_| Misfit::Malformed)
}

fn take<'a>(bytes: &mut &'a [u8], length: i64) -> Decoded<&'a [u8]> {
    usize::try_from(length)
        .ok()
        .and_then(|length| bytes.split_off(..length))
        .ok_or(Misfit::Malformed)
}

fn array<const N: usize>(bytes: &mut &[u8]) -> Decoded<[u8; N]> {
    take(bytes, N as i64)?.try_into().map_err(|_| Misfit::Malformed)
}

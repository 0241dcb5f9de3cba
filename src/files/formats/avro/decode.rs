//! Decodes Avro's binary form of a value.
//!
//! Integers and lengths are signed varints. An array or a map is a series of blocks, each with its
//! count, up to a count of zero. A negative count is followed by the block's size in bytes.

use super::types::{AvroType, BytesMeaning, Count, Kind, Record};
use crate::base::error::{Result, bail};
use crate::files::binary::allowance::Allowance;
use crate::files::binary::bytes::{big_endian, write_uuid};
use crate::files::binary::guard::damaged;
use crate::files::binary::scalars::{map_of, union_of};
use crate::files::binary::stored_time::StoredTime;
use crate::files::binary::varint::{byte, signed, take};
use crate::types::Scalar;

/// About what a value takes, first by itself and then in its column.
const VALUE_BYTES: usize = 2 * size_of::<Scalar>();

/// How a file's writer changed dates and instants.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileTimes {
    pub dates: StoredTime,
    pub instants: StoredTime,
}

pub struct Decoder<'a> {
    /// What is left of a block.
    pub bytes: &'a [u8],
    pub times: FileTimes,
    pub allowance: &'a mut Allowance,
}

impl<'a> Decoder<'a> {
    /// The value of each slot of a record. Those that are not `wanted` may be left as NULL.
    pub fn record(
        &mut self,
        record: &Record,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Scalar>> {
        self.allowance.spend(record.slots.len() as u64, VALUE_BYTES)?;
        let mut values: Vec<_> = record.slots.iter().map(|(_, default)| default.clone()).collect();
        for field in &record.fields {
            match field.slot.filter(|&slot| wanted(slot)) {
                Some(slot) => values[slot] = self.value(&field.value)?,
                None => self.skip(&field.value)?,
            }
        }
        Ok(values)
    }

    fn value(&mut self, avro: &AvroType) -> Result<Scalar> {
        Ok(match &avro.kind {
            Kind::Null => Scalar::Null,
            Kind::Boolean => match byte(&mut self.bytes)? {
                stored @ (0 | 1) => Scalar::Bool(stored == 1),
                _ => return Err(damaged("a boolean is neither true nor false")),
            },
            Kind::Integer(count) => {
                let stored = i128::from(signed(&mut self.bytes)?);
                let value = match *count {
                    Count::Itself => stored,
                    Count::Days => self.times.dates.read(stored),
                    Count::Instant(unit) => self.times.instants.read(stored * i128::from(unit)),
                    Count::Local(unit) => stored * i128::from(unit),
                };
                within_range(value, avro)?
            }
            Kind::Float => f64::from(f32::from_le_bytes(self.array()?)).into(),
            Kind::Double => f64::from_le_bytes(self.array()?).into(),
            Kind::Bytes { size, meaning } => {
                let bytes = self.sized(*size)?;
                match meaning {
                    BytesMeaning::Themselves => Scalar::text(bytes),
                    BytesMeaning::Utf8 => utf8(bytes)?,
                    BytesMeaning::Decimal => within_range(big_endian(bytes), avro)?,
                    BytesMeaning::Uuid => {
                        let mut uuid = Vec::new();
                        write_uuid(&mut uuid, bytes);
                        Scalar::text(uuid)
                    }
                }
            }
            Kind::Enum { symbols, .. } => {
                let symbol = self.choice(symbols)?;
                self.allowance.spend(1, symbol.bytes())?;
                symbol.clone()
            }
            Kind::Array(item) => Scalar::List(self.items(|decoder| decoder.value(item))?.into()),
            Kind::Map(value) => map_of(self.items(|decoder| {
                let key = utf8(decoder.sized(None)?)?;
                Ok((key, decoder.value(value)?))
            })?),
            Kind::Record(record) => Scalar::Struct(self.record(record, |_| true)?.into()),
            Kind::Union(branches) => {
                let branch = self.choice(branches)?;
                self.value(branch)?
            }
            Kind::Member { tag, members, value } => {
                self.allowance.spend(*members as u64, VALUE_BYTES)?;
                union_of(*tag, self.value(value)?, *members)
            }
        })
    }

    /// Passes over a value without copying or checking its strings and numbers.
    fn skip(&mut self, avro: &AvroType) -> Result<()> {
        match &avro.kind {
            Kind::Integer(_) => signed(&mut self.bytes).map(drop),
            Kind::Bytes { size, .. } => self.sized(*size).map(drop),
            Kind::Array(item) => self.items(|decoder| decoder.skip(item)).map(drop),
            Kind::Record(record) => self.record(record, |_| false).map(drop),
            Kind::Union(branches) => {
                let branch = self.choice(branches)?;
                self.skip(branch)
            }
            _ => self.value(avro).map(drop),
        }
    }

    fn items<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        loop {
            let count = signed(&mut self.bytes)?;
            if count == 0 {
                return Ok(items);
            }
            if count < 0 {
                let _size = signed(&mut self.bytes)?;
            }
            self.allowance.spend(count.unsigned_abs(), VALUE_BYTES)?;
            for _ in 0..count.unsigned_abs() {
                items.push(item(self)?);
            }
        }
    }

    /// The symbol of an enum, or the branch of a union, whose number comes next.
    fn choice<'c, T>(&mut self, choices: &'c [T]) -> Result<&'c T> {
        let index = usize::try_from(signed(&mut self.bytes)?).ok();
        let choice = index.and_then(|index| choices.get(index));
        choice.ok_or_else(|| damaged("a value is not among those of its enum or union"))
    }

    /// Without a fixed size, the length comes first.
    fn sized(&mut self, size: Option<usize>) -> Result<&'a [u8]> {
        let length = match size {
            Some(size) => size as u64,
            None => signed(&mut self.bytes)? as u64,
        };
        let bytes = take(&mut self.bytes, length)?;
        self.allowance.spend(length, 1)?;
        Ok(bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        take(&mut self.bytes, N as u64)?.try_into().map_err(damaged)
    }
}

fn utf8(bytes: &[u8]) -> Result<Scalar> {
    if simdutf8::basic::from_utf8(bytes).is_err() {
        bail!(Data, "a string is not valid UTF-8");
    }
    Ok(Scalar::text(bytes))
}

fn within_range(value: i128, avro: &AvroType) -> Result<Scalar> {
    let value = Scalar::Int(value);
    if !value.suits(&avro.data_type) {
        bail!(
            Data,
            "a value is outside the range of {}",
            avro.data_type.to_string().to_uppercase()
        );
    }
    Ok(value)
}

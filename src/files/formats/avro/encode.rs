//! Encodes a value in Avro's binary form, which [`decode`](super::decode) describes.

use super::container::{write_long, write_sized};
use super::types::{AvroType, BytesMeaning, Count, Kind};
use crate::base::error::{Result, bail, error};
use crate::files::binary::calendar::Calendar;
use crate::types::Scalar;
use crate::types::format::{parse_hex_byte, scalar_text};

pub struct Encoder {
    pub out: Vec<u8>,
    pub calendar: Calendar,
    /// Set on writing a value that will not read back as it is.
    pub loss: Option<Loss>,
}

#[derive(Clone, Copy)]
pub enum Loss {
    /// A time has digits that its unit lacks.
    Fraction,
    /// A union holds NULL, which Avro keeps without its tag.
    Tag,
}

impl Encoder {
    /// `value` has the SQL type of `avro`.
    pub fn value(&mut self, value: &Scalar, avro: &AvroType) -> Result<()> {
        match (&avro.kind, value) {
            (Kind::Union(branches), _) => return self.union(value, branches),
            (Kind::Null, _) => {}
            (_, Scalar::Null) => {
                bail!(Data, "a value is NULL, which the Avro schema does not allow")
            }
            (Kind::Boolean, Scalar::Bool(value)) => self.out.push(u8::from(*value)),
            (Kind::Integer(count), Scalar::Int(value)) => self.integer(*value, *count)?,
            (Kind::Float, Scalar::Float(value)) => self.out.extend((*value as f32).to_le_bytes()),
            (Kind::Double, Scalar::Float(value)) => self.out.extend(value.to_le_bytes()),
            (Kind::Bytes { size, meaning }, _) => {
                let bytes = stored_bytes(value, *size, *meaning).ok_or_else(|| {
                    let value = scalar_text(value, &avro.data_type);
                    error!(Data, "{value} does not fit the Avro type {}", avro.name)
                })?;
                match size {
                    Some(_) => self.out.extend(bytes),
                    None => write_sized(&mut self.out, &bytes),
                }
            }
            (Kind::Enum { symbols, .. }, _) => {
                let Some(index) = symbols.iter().position(|symbol| symbol == value) else {
                    let value = scalar_text(value, &avro.data_type);
                    bail!(Data, "{value:?} is not a symbol of the Avro enum {}", avro.name);
                };
                write_long(&mut self.out, index as i64);
            }
            (Kind::Array(item), Scalar::List(items)) => {
                self.items(items, |encoder, value| encoder.value(value, item))?;
            }
            (Kind::Map(item), Scalar::List(entries)) => self.items(entries, |encoder, entry| {
                let Scalar::Struct(parts) = entry else {
                    bail!(Internal, "a map's entry is no pair")
                };
                let key = parts[0].as_bytes();
                let key = key
                    .ok_or_else(|| error!(Data, "a map has a NULL key, which Avro cannot hold"))?;
                write_sized(&mut encoder.out, key);
                encoder.value(&parts[1], item)
            })?,
            (Kind::Record(record), Scalar::Struct(values)) => {
                for (field, value) in record.fields.iter().zip(values.iter()) {
                    self.value(value, &field.value)?;
                }
            }
            _ => bail!(Internal, "a value does not have the form of {}", avro.data_type),
        }
        Ok(())
    }

    fn union(&mut self, value: &Scalar, branches: &[AvroType]) -> Result<()> {
        for (index, branch) in branches.iter().enumerate() {
            let (inner, avro) = match (&branch.kind, value) {
                (Kind::Null, Scalar::Null) => (value, branch),
                (Kind::Null, _) | (_, Scalar::Null) => continue,
                (Kind::Member { tag, value: member, .. }, Scalar::Struct(fields)) => {
                    if fields[0].as_int() != Some(*tag as i128) {
                        continue;
                    }
                    (&fields[tag + 1], &**member)
                }
                _ => (value, branch),
            };
            if inner.is_null() && !value.is_null() {
                self.loss = Some(Loss::Tag);
                return self.union(inner, branches);
            }
            write_long(&mut self.out, index as i64);
            return self.value(inner, avro);
        }
        bail!(Data, "a value is NULL, which the Avro schema does not allow")
    }

    fn integer(&mut self, value: i128, count: Count) -> Result<()> {
        let (stored, unit) = match count {
            Count::Itself => (value, 1),
            Count::Days => (self.calendar.stored_day(value as i64).into(), 1),
            Count::Instant(unit) => (self.calendar.stored_time(value), unit.into()),
            Count::Local(unit) => (value, unit.into()),
        };
        if stored % unit != 0 {
            self.loss = Some(Loss::Fraction);
        }
        let Ok(ticks) = i64::try_from(stored.div_euclid(unit)) else {
            bail!(Data, "a time is outside the range of Avro's nanoseconds");
        };
        write_long(&mut self.out, ticks);
        Ok(())
    }

    /// Writes the items of an array or a map as one block.
    fn items(
        &mut self,
        items: &[Scalar],
        write: impl Fn(&mut Self, &Scalar) -> Result<()>,
    ) -> Result<()> {
        if !items.is_empty() {
            write_long(&mut self.out, items.len() as i64);
        }
        for item in items {
            write(self, item)?;
        }
        write_long(&mut self.out, 0);
        Ok(())
    }
}

/// `None` if the value cannot be had in `size` bytes.
fn stored_bytes(value: &Scalar, size: Option<usize>, meaning: BytesMeaning) -> Option<Vec<u8>> {
    let bytes = match meaning {
        BytesMeaning::Themselves | BytesMeaning::Utf8 => value.as_bytes()?.to_vec(),
        BytesMeaning::Uuid => {
            let digits = value.as_str()?.replace('-', "");
            let pairs = digits
                .as_bytes()
                .chunks(2)
                .map(|pair| parse_hex_byte(pair).filter(|_| pair.len() == 2));
            pairs.collect::<Option<_>>()?
        }
        // Two's complement, in the fewest bytes, and then extended by its sign.
        BytesMeaning::Decimal => {
            let digits = value.as_int()?;
            let sign = digits >> 127;
            let used = (128 - (digits ^ sign).leading_zeros() as usize) / 8 + 1;
            let mut bytes = vec![sign as u8; size.unwrap_or(used).saturating_sub(used)];
            bytes.extend(&digits.to_be_bytes()[size_of::<i128>() - used..]);
            bytes
        }
    };
    size.is_none_or(|size| size == bytes.len()).then_some(bytes)
}

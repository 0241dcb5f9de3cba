//! Decodes the streams of a column, and of those within it, a batch of rows at a time.
//!
//! A column's `Present` stream says which rows are not NULL. Its other streams, and its children,
//! hold nothing for the rest.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, Buffer};

use super::decode_runs::{BooleanReader, IntegerReader, RunEncoding, Sign};
use super::messages::{EncodingKind, StreamKind, TypeKind};
use super::schema::SchemaNode;
use super::streams::StreamReader;
use super::stripe::Stripe;
use super::timestamps::WriterClock;
use crate::base::error::{Result, bail, error};
use crate::files::binary::allowance::Allowance;
use crate::files::binary::calendar::Calendar;
use crate::files::binary::guard::damaged;
use crate::files::binary::scalars::rescale;
use crate::files::binary::sparse::spread;
use crate::files::binary::zone::{WriterZone, ZoneRules};
use crate::files::limits::check_range;
use crate::types::{Column, ColumnData, DataType, Lists, StringView, Texts};

/// About what a value takes while it is being decoded, apart from the bytes of a string.
const VALUE_BYTES: usize = 32;

/// How a file's writer counted time.
#[derive(Clone, Copy, Debug)]
pub struct TimeRules {
    pub calendar: Calendar,
    pub zones: ZoneRules,
}

pub struct ColumnReader {
    data_type: DataType,
    /// `None` if no value is NULL.
    present: Option<BooleanReader>,
    values: ValueReader,
    children: Vec<ColumnReader>,
}

enum ValueReader {
    Booleans(BooleanReader),
    Integers(IntegerReader),
    Microseconds(IntegerReader),
    Dates(IntegerReader, Calendar),
    Floats(StreamReader),
    Doubles(StreamReader),
    Strings { lengths: IntegerReader, bytes: StreamReader },
    Dictionary { codes: IntegerReader, entries: Arc<Column> },
    Decimals { digits: StreamReader, scales: IntegerReader, scale: u8 },
    Timestamps { seconds: IntegerReader, nanos: IntegerReader, clock: WriterClock },
    Lists { lengths: IntegerReader },
    Structs,
    Unions { tags: IntegerReader },
}

impl ColumnReader {
    /// Dictionaries are read now, out of `allowance`.
    pub fn new(
        node: &SchemaNode,
        stripe: &Stripe,
        time: TimeRules,
        allowance: &mut Allowance,
    ) -> Result<Self> {
        let present = if stripe.has_stream(node.column, StreamKind::Present) {
            Some(BooleanReader::new(stripe.stream(node.column, StreamKind::Present)?))
        } else {
            None
        };
        let values = ValueReader::new(node, stripe, time, allowance)?;
        let children = node.children.iter().map(|child| Self::new(child, stripe, time, allowance));
        Ok(Self {
            data_type: node.data_type.clone(),
            present,
            values,
            children: children.collect::<Result<_>>()?,
        })
    }

    pub fn read(&mut self, rows: usize, allowance: &mut Allowance) -> Result<Column> {
        allowance.spend(rows as u64, VALUE_BYTES)?;
        let Self { data_type, present, values, children } = self;
        let present = present.as_mut().map(|present| present.read(rows)).transpose()?;
        let count = present.as_ref().map_or(rows, |present| present.count_set_bits());
        let values = values.read(count, data_type, children, allowance)?;
        let values = check_range(values, data_type)?;
        Ok(match present {
            Some(present) => spread(values, present, data_type),
            None => values,
        })
    }
}

impl ValueReader {
    fn new(
        node: &SchemaNode,
        stripe: &Stripe,
        time: TimeRules,
        allowance: &mut Allowance,
    ) -> Result<Self> {
        let encoding = stripe.encoding(node.column)?;
        let Ok(encoding_kind) = EncodingKind::try_from(encoding.kind.unwrap_or(0)) else {
            bail!(Unsupported, "a column has an encoding that skep does not know");
        };
        let stream = |kind| stripe.stream(node.column, kind);
        let integers = |kind, sign| -> Result<_> {
            let runs = match encoding_kind {
                EncodingKind::Direct | EncodingKind::Dictionary => RunEncoding::V1(sign),
                EncodingKind::DirectV2 | EncodingKind::DictionaryV2 => RunEncoding::V2(sign),
            };
            Ok(IntegerReader::new(stream(kind)?, runs))
        };
        let bytes =
            || stream(StreamKind::Data).map(|data| IntegerReader::new(data, RunEncoding::Bytes));
        let signed_data = || integers(StreamKind::Data, Sign::Signed);
        let lengths = || integers(StreamKind::Length, Sign::Unsigned);
        let timestamps = |zone| -> Result<_> {
            Ok(Self::Timestamps {
                seconds: signed_data()?,
                nanos: integers(StreamKind::Secondary, Sign::Unsigned)?,
                clock: WriterClock::new(zone, time.zones, time.calendar),
            })
        };
        let has_dictionary =
            matches!(encoding_kind, EncodingKind::Dictionary | EncodingKind::DictionaryV2);

        Ok(match (node.kind, &node.data_type) {
            (TypeKind::Boolean, _) => Self::Booleans(BooleanReader::new(stream(StreamKind::Data)?)),
            (TypeKind::Byte, _) => Self::Integers(bytes()?),
            (TypeKind::Long, DataType::Timestamp | DataType::IntervalDayTime) => {
                Self::Microseconds(signed_data()?)
            }
            (TypeKind::Short | TypeKind::Int | TypeKind::Long, _) => Self::Integers(signed_data()?),
            (TypeKind::Date, _) => Self::Dates(signed_data()?, time.calendar),
            (TypeKind::Float, _) => Self::Floats(stream(StreamKind::Data)?),
            (TypeKind::Double, _) => Self::Doubles(stream(StreamKind::Data)?),
            (_, &DataType::Decimal { scale, .. }) => Self::Decimals {
                digits: stream(StreamKind::Data)?,
                scales: integers(StreamKind::Secondary, Sign::Signed)?,
                scale,
            },
            (TypeKind::Timestamp, _) => timestamps(WriterZone::parse(stripe.zone_name())?)?,
            (TypeKind::TimestampInstant, _) => timestamps(WriterZone::UTC)?,
            (TypeKind::List | TypeKind::Map, _) => Self::Lists { lengths: lengths()? },
            (TypeKind::Struct, _) => Self::Structs,
            (TypeKind::Union, _) => Self::Unions { tags: bytes()? },
            (_, text_type) if has_dictionary => {
                let count = encoding.dictionary_size() as usize;
                allowance.spend(count as u64, VALUE_BYTES)?;
                let mut bytes = stream(StreamKind::DictionaryData)?;
                let entries =
                    read_texts(&lengths()?.read(count)?, &mut bytes, text_type, allowance);
                let codes = integers(StreamKind::Data, Sign::Unsigned)?;
                Self::Dictionary { codes, entries: entries?.into() }
            }
            _ => Self::Strings { lengths: lengths()?, bytes: stream(StreamKind::Data)? },
        })
    }

    /// The next `count` values that are not NULL.
    fn read(
        &mut self,
        count: usize,
        data_type: &DataType,
        children: &mut [ColumnReader],
        allowance: &mut Allowance,
    ) -> Result<Column> {
        Ok(match self {
            Self::Booleans(values) => values.read(count)?.into(),
            Self::Integers(values) => values.read(count)?.into(),
            Self::Microseconds(values) => {
                let nanos = values.read(count)?.into_iter().map(|micros| i128::from(micros) * 1000);
                Column::from_wides(nanos.collect())
            }
            Self::Dates(days, calendar) => {
                let days = days.read(count)?.into_iter().map(|day| calendar.read_day(day));
                days.collect::<Vec<_>>().into()
            }
            Self::Floats(stream) => {
                let bytes = stream.bytes(4 * count)?;
                let floats = bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word));
                floats.map(f64::from).collect::<Vec<_>>().into()
            }
            Self::Doubles(stream) => {
                let bytes = stream.bytes(8 * count)?;
                let doubles = bytes.as_chunks().0.iter().map(|&word| f64::from_le_bytes(word));
                doubles.collect::<Vec<_>>().into()
            }
            Self::Strings { lengths, bytes } => {
                read_texts(&lengths.read(count)?, bytes, data_type, allowance)?
            }
            Self::Dictionary { codes, entries } => {
                let codes = codes.read(count)?;
                if codes.iter().any(|&code| code as u64 >= entries.len() as u64) {
                    return Err(damaged("a string is not in its dictionary"));
                }
                entries.gather(&codes.iter().map(|&code| code as u32).collect::<Vec<_>>())
            }
            Self::Decimals { digits, scales, scale } => {
                let decimal = |own_scale| read_decimal(digits, own_scale, *scale);
                let decimals = scales.read(count)?.into_iter().map(decimal);
                Column::from_wides(decimals.collect::<Result<_>>()?)
            }
            Self::Timestamps { seconds, nanos, clock } => {
                let parts = seconds.read(count)?.into_iter().zip(nanos.read(count)?);
                let times: Option<_> =
                    parts.map(|(seconds, nanos)| clock.decode(seconds, nanos)).collect();
                Column::from_wides(times.ok_or_else(|| damaged("a fraction exceeds a second"))?)
            }
            Self::Lists { lengths } => read_lists(&lengths.read(count)?, children, allowance)?,
            Self::Unions { tags } => read_unions(tags.read(count)?, children, allowance)?,
            Self::Structs => {
                let fields = children.iter_mut().map(|field| field.read(count, allowance));
                Column::new(ColumnData::Struct(fields.collect::<Result<_>>()?), None)
            }
        })
    }
}

/// Where each string or list begins, and where the last ends.
fn offsets_of(lengths: &[i64]) -> Result<Vec<u32>> {
    let mut offsets = Vec::with_capacity(lengths.len() + 1);
    let mut end = 0u32;
    offsets.push(end);
    for &length in lengths {
        let next = u32::try_from(length).ok().and_then(|length| end.checked_add(length));
        end = next.ok_or_else(|| damaged("a length is impossible"))?;
        offsets.push(end);
    }
    Ok(offsets)
}

fn read_texts(
    lengths: &[i64],
    stream: &mut StreamReader,
    data_type: &DataType,
    allowance: &mut Allowance,
) -> Result<Column> {
    let offsets = offsets_of(lengths)?;
    let total = offsets[lengths.len()];
    allowance.spend(total.into(), 1)?;
    let bytes = stream.bytes(total as usize)?;
    if data_type.is_string() {
        let is_utf8 = simdutf8::basic::from_utf8(&bytes)
            .is_ok_and(|text| offsets.iter().all(|&start| text.is_char_boundary(start as usize)));
        if !is_utf8 {
            bail!(Data, "a string is not valid UTF-8");
        }
    }
    let view =
        |ends: &[u32]| StringView::of(&bytes, 0, ends[0] as usize, (ends[1] - ends[0]) as usize);
    let views = offsets.windows(2).map(view).collect();
    Ok(Texts::new(views, [Buffer::from(bytes)]).into())
}

/// Reads a decimal's digits, and moves them from its own scale to that of its column.
fn read_decimal(stream: &mut StreamReader, own_scale: i64, scale: u8) -> Result<i128> {
    let stored = stream.varint()?;
    let digits = (stored >> 1) as i128 ^ -((stored & 1) as i128);
    rescale(digits, own_scale, scale)
        .ok_or_else(|| error!(Data, "a decimal has more digits than its type"))
}

/// Reads arrays, which have one child, or maps, which have two.
fn read_lists(
    lengths: &[i64],
    children: &mut [ColumnReader],
    allowance: &mut Allowance,
) -> Result<Column> {
    let offsets = offsets_of(lengths)?;
    let count = offsets[lengths.len()] as usize;
    let parts = children.iter_mut().map(|child| child.read(count, allowance));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let lists_of = |items: Column| Lists { offsets: offsets.into(), items: items.into() };
    let lists = match &parts[..] {
        [items] => lists_of(items.clone()),
        _ => lists_of(Column::new(ColumnData::Struct(parts.into()), None)).with_equal_keys_merged(),
    };
    Ok(Column::new(ColumnData::List(lists), None))
}

/// Each member holds values only for the rows that have its tag.
fn read_unions(
    tags: Vec<i64>,
    members: &mut [ColumnReader],
    allowance: &mut Allowance,
) -> Result<Column> {
    if tags.iter().any(|&tag| tag as u64 >= members.len() as u64) {
        return Err(damaged("a union's tag is not one of its members"));
    }
    let mut fields = Vec::with_capacity(members.len() + 1);
    for (tag, member) in members.iter_mut().enumerate() {
        allowance.spend(tags.len() as u64, VALUE_BYTES)?;
        let has_tag: BooleanBuffer = tags.iter().map(|&own| own == tag as i64).collect();
        let values = member.read(has_tag.count_set_bits(), allowance)?;
        fields.push(spread(values, has_tag, &member.data_type));
    }
    fields.insert(0, tags.into());
    Ok(Column::new(ColumnData::Struct(fields.into()), None))
}

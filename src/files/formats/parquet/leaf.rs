//! What the stored values of one Parquet column mean.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescriptor;

use super::times::FileTimes;
use crate::base::error::{Result, bail};
use crate::files::binary::bytes::{big_endian, write_uuid};
use crate::files::binary::stored_time::StoredTime;
use crate::files::bounds::Bounds;
use crate::files::limits::{NANOS_PER_DAY, check_range};
use crate::types::{Column, DataType, Scalar, Texts, TextsBuilder};

/// The Julian day number of 1970-01-01, from which INT96 counts.
pub const JULIAN_EPOCH: i64 = 2_440_588;

/// A column of scalars, at any depth of the schema.
#[derive(Clone, Debug)]
pub struct LeafColumn {
    /// The column chunk's place in a row group.
    pub index: usize,
    pub data_type: DataType,
    pub physical: Physical,
    /// The size of a FIXED_LEN_BYTE_ARRAY.
    pub width: usize,
    pub meaning: Meaning,
    stored_time: StoredTime,
}

/// How a stored value becomes one of the SQL type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Itself,
    Utf8,
    Unsigned,
    /// A count of units of this many nanoseconds.
    Ticks(i64),
    BigEndianDecimal,
    Uuid,
    HalfFloat,
}

impl LeafColumn {
    pub fn new(index: usize, column: &ColumnDescriptor, times: FileTimes) -> Result<Self> {
        let physical = column.physical_type();
        let is_bytes = matches!(physical, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
        let ticks = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => Meaning::Ticks(1_000_000),
            TimeUnit::MICROS => Meaning::Ticks(1000),
            TimeUnit::NANOS => Meaning::Ticks(1),
        };
        // Old writers give only a converted type. Some newer types have only a logical one.
        let (data_type, meaning) = match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(time)), _) => (DataType::Timestamp, ticks(&time.unit)),
            (Some(LogicalType::Time(time)), _) => (DataType::IntervalDayTime, ticks(&time.unit)),
            (Some(LogicalType::Uuid), _) => (DataType::String, Meaning::Uuid),
            (Some(LogicalType::Float16), _) => (DataType::Float, Meaning::HalfFloat),
            (Some(LogicalType::Unknown), _) => (DataType::Null, Meaning::Itself),
            (_, ConvertedType::DECIMAL) => {
                let precision = column.type_precision();
                let scale = column.type_scale();
                if scale > DataType::MAX_PRECISION.into() {
                    bail!(
                        Unsupported,
                        "column {} has more than 38 digits after the point",
                        column.name()
                    );
                }
                let precision = precision.min(DataType::MAX_PRECISION.into()) as u8;
                let meaning = if is_bytes { Meaning::BigEndianDecimal } else { Meaning::Itself };
                (DataType::Decimal { precision, scale: scale as u8 }, meaning)
            }
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) => {
                (DataType::String, Meaning::Utf8)
            }
            (_, ConvertedType::DATE) => (DataType::Date, Meaning::Itself),
            (_, ConvertedType::TIMESTAMP_MILLIS) => (DataType::Timestamp, ticks(&TimeUnit::MILLIS)),
            (_, ConvertedType::TIMESTAMP_MICROS) => (DataType::Timestamp, ticks(&TimeUnit::MICROS)),
            (_, ConvertedType::TIME_MILLIS) => {
                (DataType::IntervalDayTime, ticks(&TimeUnit::MILLIS))
            }
            (_, ConvertedType::TIME_MICROS) => {
                (DataType::IntervalDayTime, ticks(&TimeUnit::MICROS))
            }
            (_, ConvertedType::INT_8) => (DataType::TinyInt, Meaning::Itself),
            (_, ConvertedType::INT_16 | ConvertedType::UINT_8) => {
                (DataType::SmallInt, Meaning::Itself)
            }
            (_, ConvertedType::UINT_16) => (DataType::Int, Meaning::Itself),
            (_, ConvertedType::UINT_32) => (DataType::BigInt, Meaning::Unsigned),
            (_, ConvertedType::UINT_64) => {
                (DataType::Decimal { precision: 20, scale: 0 }, Meaning::Unsigned)
            }
            _ => (plain_type(physical), Meaning::Itself),
        };
        let is_local = matches!(
            column.logical_type_ref(),
            Some(LogicalType::Timestamp(time)) if !time.is_adjusted_to_u_t_c
        );
        let stored_time = match data_type {
            DataType::Date => times.dates,
            DataType::Timestamp if physical == Physical::INT96 => times.int96,
            DataType::Timestamp if !is_local => times.instants,
            _ => StoredTime::AsItIs,
        };
        Ok(Self {
            stored_time,
            index,
            data_type,
            physical,
            width: column.type_length().max(0) as usize,
            meaning,
        })
    }

    /// From stored values with no NULLs, in the form nearest their physical type, to values of the
    /// SQL type.
    pub fn interpret(&self, stored: Column) -> Result<Column> {
        let column = match self.meaning {
            _ if self.data_type == DataType::Null => {
                return Ok(Column::all_null(&self.data_type, stored.len()).flatten());
            }
            Meaning::Itself | Meaning::Utf8 | Meaning::Ticks(1) => stored,
            Meaning::Unsigned if self.physical == Physical::INT32 => stored
                .ints()
                .iter()
                .map(|&value| i64::from(value as u32))
                .collect::<Vec<_>>()
                .into(),
            Meaning::Unsigned => Column::from_wides(
                stored.ints().iter().map(|&value| (value as u64).into()).collect(),
            ),
            Meaning::Ticks(nanos) => {
                let ticks = stored.ints();
                let all_fit =
                    ticks.iter().all(|ticks| ticks.unsigned_abs() <= (i64::MAX / nanos) as u64);
                if all_fit {
                    ticks.iter().map(|ticks| ticks * nanos).collect::<Vec<_>>().into()
                } else {
                    Column::from_wides(
                        ticks.iter().map(|&ticks| i128::from(ticks) * i128::from(nanos)).collect(),
                    )
                }
            }
            Meaning::BigEndianDecimal => {
                Column::from_wides(stored.texts().iter().map(big_endian).collect())
            }
            Meaning::Uuid => uuids(&stored.texts()).into(),
            Meaning::HalfFloat => stored.texts().iter().map(half_float).collect::<Vec<_>>().into(),
        };
        check_range(self.stored_time.read_column(column), &self.data_type)
    }

    /// Whether [`Self::interpret`] changes no value.
    pub fn is_read_as_stored(&self) -> bool {
        matches!(self.meaning, Meaning::Itself | Meaning::Utf8)
            && matches!(self.stored_time, StoredTime::AsItIs)
    }

    /// What a chunk's statistics prove. A count of NULLs that is missing is taken to be every row.
    pub fn bounds(&self, chunk: &ColumnChunkMetaData, is_nullable: bool) -> Bounds {
        let statistics = chunk.statistics();
        let rows = chunk.num_values() as u64;
        let nulls =
            if is_nullable { statistics.and_then(Statistics::null_count_opt) } else { Some(0) };
        let (min, max) = statistics.map_or((None, None), |statistics| self.range(statistics));
        Bounds { min, max, nulls: nulls.unwrap_or(rows), only_nulls: nulls == Some(rows) }
    }

    /// The least and the greatest value, where the statistics can be trusted.
    pub fn range(&self, statistics: &Statistics) -> (Option<Scalar>, Option<Scalar>) {
        let (min, max) = self.read_range(statistics);
        // A time that is read as one just after 1900 may have been stored as one just before.
        let least = min.as_ref().and_then(Scalar::as_int).unwrap_or(i128::MIN);
        let keeps_order = self.stored_time.keeps_order(least.saturating_sub(NANOS_PER_DAY));
        if keeps_order { (min, max) } else { (None, None) }
    }

    fn read_range(&self, statistics: &Statistics) -> (Option<Scalar>, Option<Scalar>) {
        // The old fields for min and max were ordered as signed, whatever the type.
        let is_signed = matches!(statistics, Statistics::Int32(_) | Statistics::Int64(_))
            && self.meaning != Meaning::Unsigned;
        if statistics.is_min_max_deprecated() && !is_signed {
            return (None, None);
        }
        let value = |stored: Option<Column>| Some(self.interpret(stored?).ok()?.scalar(0));
        let int = |stored: Option<i64>| value(stored.map(|stored| vec![stored].into()));
        let bytes = |stored: Option<&[u8]>| {
            // A writer may have cut a long string within a character.
            let stored = stored
                .filter(|bytes| self.meaning != Meaning::Utf8 || str::from_utf8(bytes).is_ok());
            value(stored.map(|bytes| Texts::from_iter([bytes]).into()))
        };
        // NaN is SQL's greatest value, but statistics leave it out.
        let floats = |min: Option<f64>| (min.filter(|min| !min.is_nan()).map(Scalar::Float), None);
        match statistics {
            Statistics::Int32(ints) => {
                (int(ints.min_opt().map(|&v| v.into())), int(ints.max_opt().map(|&v| v.into())))
            }
            Statistics::Int64(ints) => (int(ints.min_opt().copied()), int(ints.max_opt().copied())),
            Statistics::Float(values) => floats(values.min_opt().map(|&min| min.into())),
            Statistics::Double(values) => floats(values.min_opt().copied()),
            Statistics::ByteArray(_) | Statistics::FixedLenByteArray(_)
                if matches!(self.meaning, Meaning::Utf8 | Meaning::BigEndianDecimal) =>
            {
                (bytes(statistics.min_bytes_opt()), bytes(statistics.max_bytes_opt()))
            }
            _ => (None, None),
        }
    }
}

fn plain_type(physical: Physical) -> DataType {
    match physical {
        Physical::BOOLEAN => DataType::Boolean,
        Physical::INT32 => DataType::Int,
        Physical::INT64 => DataType::BigInt,
        Physical::INT96 => DataType::Timestamp,
        Physical::FLOAT => DataType::Float,
        Physical::DOUBLE => DataType::Double,
        Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => DataType::Binary,
    }
}

pub fn int96_nanos(nanos_of_day: i64, julian_day: i32) -> i128 {
    i128::from(i64::from(julian_day) - JULIAN_EPOCH) * NANOS_PER_DAY + i128::from(nanos_of_day)
}

fn uuids(stored: &Texts) -> Texts {
    let mut texts = TextsBuilder::with_capacity(stored.len());
    for bytes in stored.iter() {
        texts.push_with(|out| write_uuid(out, bytes));
    }
    texts.finish()
}

/// IEEE 754 in 16 bits: a sign, five bits of exponent and ten of fraction.
fn half_float(bytes: &[u8]) -> f64 {
    let bits = bytes.first_chunk().map_or(0, |&pair| u16::from_le_bytes(pair));
    let fraction = f64::from(bits & 0x3ff) / 1024.0;
    let size = match bits >> 10 & 0x1f {
        0 => fraction * 2f64.powi(-14),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (1.0 + fraction) * 2f64.powi(i32::from(exponent) - 15),
    };
    if bits >> 15 == 1 { -size } else { size }
}

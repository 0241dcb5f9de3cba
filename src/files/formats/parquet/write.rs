//! Writes Parquet. A row group is encoded in memory, on any thread, and then copied into its file.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use parquet::basic::{Compression as Codec, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::{ByteArray, Int96};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::leaf::JULIAN_EPOCH;
use super::shred::{Shredded, shred};
use super::times::{hive_keys, spark_legacy_keys};
use crate::base::error::{Error, Result, error};
use crate::files::binary::bytes::decimal_width;
use crate::files::binary::calendar::Calendar;
use crate::files::binary::lost_days::{for_each_day, lost_days};
use crate::files::encoder::{
    Compression, EncodedRows, FileEncoder, FileSpec, FileWriter, Sink, unknown_write_option,
};
use crate::files::options::bad_value;
use crate::files::properties::declared_compression;
use crate::sql::FileFormat;
use crate::types::format::{plain_text, scalar_text};
use crate::types::parse::split_timestamp;
use crate::types::{Batch, Column, DataType};

#[derive(Debug)]
pub struct ParquetEncoder {
    row_group_rows: usize,
    timestamps: Timestamps,
    compression: Compression,
    audience: Audience,
    /// Set when encoding fails on a timestamp that the unit cannot hold.
    met_nanoseconds: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Timestamps {
    Micros,
    Nanos,
    Int96,
}

/// Who must be able to read the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Audience {
    /// Whatever follows today's specification.
    Anyone,
    /// Hive 2 as well, which knows only INT96, decimals as bytes, and the hybrid calendar.
    Hive,
}

impl Audience {
    fn calendar(self) -> Calendar {
        if self == Self::Hive { Calendar::Hybrid } else { Calendar::Proleptic }
    }
}

struct EncodedRowGroup {
    /// The encoded pages and the metadata of each column chunk.
    chunks: Vec<(Bytes, ColumnCloseResult)>,
    /// Whether the calendar changed any date.
    is_rebased: bool,
}

struct ParquetWriter {
    file: SerializedFileWriter<Sink>,
    is_rebased: bool,
}

impl FileWriter for ParquetWriter {
    fn append(&mut self, chunk: EncodedRows) -> io::Result<()> {
        let EncodedRowGroup { chunks, is_rebased } = chunk.into_encoded();
        self.is_rebased |= is_rebased;
        let mut writer = self.file.next_row_group().map_err(as_io)?;
        for (pages, metadata) in chunks {
            writer.append_column(&pages, metadata).map_err(as_io)?;
        }
        writer.close().map(drop).map_err(as_io)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if self.is_rebased {
            for pair in spark_legacy_keys() {
                self.file.append_key_value_metadata(pair);
            }
        }
        self.file.close().map(drop).map_err(as_io)
    }
}

/// Keeps the kind of a system error, so that a full disk is reported as one.
fn as_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(inner) => {
            inner.downcast().map_or_else(io::Error::other, |error| *error)
        }
        other => io::Error::other(other),
    }
}

fn failed(error: ParquetError) -> Error {
    Error::from(as_io(error)).context("cannot write Parquet")
}

fn properties(compression: Compression, statistics: EnabledStatistics) -> Arc<WriterProperties> {
    let codec = match compression {
        Compression::None => Codec::UNCOMPRESSED,
        Compression::Gzip => Codec::GZIP(Default::default()),
        Compression::Zstd => Codec::ZSTD(Default::default()),
        Compression::Snappy => Codec::SNAPPY,
        Compression::Lz4 => Codec::LZ4_RAW,
    };
    let builder =
        WriterProperties::builder().set_compression(codec).set_statistics_enabled(statistics);
    // A dictionary that grows past this saves little, and costs the time to hash every value.
    builder.set_dictionary_page_size_limit(256 << 10).build().into()
}

impl FileEncoder for ParquetEncoder {
    fn set_option(&mut self, name: &str, value: &str) -> Result<()> {
        match name {
            "row_group_size" => {
                let rows = value.parse().ok().filter(|&rows| rows > 0);
                self.row_group_rows =
                    rows.ok_or_else(|| bad_value(name, value, "a number of rows"))?;
            }
            "timestamp_unit" => {
                self.timestamps = match value.to_ascii_lowercase().as_str() {
                    "micros" => Timestamps::Micros,
                    "nanos" => Timestamps::Nanos,
                    "int96" => Timestamps::Int96,
                    _ => return Err(bad_value(name, value, "micros, nanos or int96")),
                };
            }
            _ => return Err(unknown_write_option(name, "row_group_size timestamp_unit")),
        }
        Ok(())
    }

    fn default_compression(&self) -> Compression {
        self.compression
    }

    fn supports(&self, _compression: Compression) -> bool {
        true
    }

    fn chunk_rows(&self) -> usize {
        self.row_group_rows
    }

    fn extension(&self, _compression: Compression) -> String {
        ".parquet".into()
    }

    fn create(&self, sink: Sink, spec: FileSpec) -> Result<Box<dyn FileWriter>> {
        let schema = self.schema(spec.columns)?;
        let properties = properties(spec.compression, EnabledStatistics::Chunk);
        let mut file = SerializedFileWriter::new(sink, schema, properties).map_err(failed)?;
        if self.audience == Audience::Hive {
            for pair in hive_keys() {
                file.append_key_value_metadata(pair);
            }
        }
        Ok(Box::new(ParquetWriter { file, is_rebased: false }))
    }

    fn encode(&self, rows: &Batch, spec: FileSpec) -> Result<EncodedRows> {
        let schema = SchemaDescriptor::new(self.schema(spec.columns)?);
        let calendar = self.audience.calendar();
        let mut is_rebased = false;
        let mut chunks = Vec::new();
        for (column, (name, data_type)) in rows.columns.iter().zip(spec.columns) {
            let in_column = |error: Error| error.context(format_args!("column {name}"));
            let leaves = shred(column, data_type, rows.rows).map_err(in_column)?;
            // Each leaf becomes a column chunk, in the order of the schema.
            for leaf in leaves {
                if calendar == Calendar::Hybrid {
                    for_each_day(&leaf.values, &leaf.data_type, &mut |day| {
                        is_rebased |= calendar.stored_day(day) != day;
                    });
                }
                // Readers disagree on where NaN falls in a range, so a chunk with one gives none.
                let has_nan = leaf.data_type.is_floating()
                    && leaf.values.floats().iter().any(|value| value.is_nan());
                let statistics =
                    if has_nan { EnabledStatistics::None } else { EnabledStatistics::Chunk };
                let properties = properties(spec.compression, statistics);
                let mut bytes = TrackedWrite::new(Vec::new());
                let pages = Box::new(SerializedPageWriter::new(&mut bytes));
                let mut writer = get_column_writer(schema.column(chunks.len()), properties, pages);
                self.write_leaf(&mut writer, &leaf).map_err(in_column)?;
                let chunk = writer.close().map_err(failed)?;
                chunks.push((bytes.into_inner().map_err(failed)?.into(), chunk));
            }
        }
        let lost = lost_days(rows, spec.columns, calendar);
        Ok(EncodedRows::new(EncodedRowGroup { chunks, is_rebased }, lost))
    }

    fn met_nanoseconds(&self) -> bool {
        self.met_nanoseconds.load(Relaxed)
    }
}

impl ParquetEncoder {
    pub fn new(declared: Option<&FileFormat>) -> Result<Self> {
        let compression = declared_compression(declared, "parquet.compression")?;
        Ok(Self {
            row_group_rows: 128 << 10,
            timestamps: if declared.is_some() { Timestamps::Int96 } else { Timestamps::Micros },
            // Hadoop frames LZ4 in a way of its own, and old readers have no other.
            compression: compression
                .filter(|&codec| codec != Compression::Lz4)
                .unwrap_or(Compression::Snappy),
            audience: if declared.is_some() { Audience::Hive } else { Audience::Anyone },
            met_nanoseconds: false.into(),
        })
    }

    /// The bytes of a decimal that is stored as bytes.
    fn decimal_bytes(&self, precision: u8) -> usize {
        if self.audience == Audience::Hive { decimal_width(precision) } else { size_of::<i128>() }
    }

    fn schema(&self, columns: &[(String, DataType)]) -> Result<TypePtr> {
        let fields = columns
            .iter()
            .map(|(name, data_type)| self.field(name, data_type, Repetition::OPTIONAL));
        Ok(Type::group_type_builder("schema")
            .with_fields(fields.collect::<Result<_>>()?)
            .build()
            .map_err(failed)?
            .into())
    }

    /// The Parquet type of a column, or of a field within one.
    fn field(&self, name: &str, data_type: &DataType, repetition: Repetition) -> Result<TypePtr> {
        let group = |name, repetition, logical, fields| {
            let builder = Type::group_type_builder(name)
                .with_repetition(repetition)
                .with_logical_type(logical);
            builder.with_fields(fields).build().map(Arc::new).map_err(failed)
        };
        let optional = |name: &str, data_type| self.field(name, data_type, Repetition::OPTIONAL);
        let (physical, logical) = match data_type {
            DataType::Array(element) => {
                let list =
                    group("list", Repetition::REPEATED, None, vec![optional("element", element)?])?;
                return group(name, repetition, Some(LogicalType::List), vec![list]);
            }
            DataType::Map(key, value) => {
                let parts =
                    vec![self.field("key", key, Repetition::REQUIRED)?, optional("value", value)?];
                return group(
                    name,
                    repetition,
                    Some(LogicalType::Map),
                    vec![group("key_value", Repetition::REPEATED, None, parts)?],
                );
            }
            DataType::Struct(fields) => {
                let fields = fields.iter().map(|field| optional(&field.name, &field.data_type));
                return group(name, repetition, None, fields.collect::<Result<_>>()?);
            }
            &DataType::Decimal { precision, scale } => {
                let physical = match precision {
                    _ if self.audience == Audience::Hive => Physical::FIXED_LEN_BYTE_ARRAY,
                    ..=9 => Physical::INT32,
                    10..=18 => Physical::INT64,
                    _ => Physical::FIXED_LEN_BYTE_ARRAY,
                };
                let is_bytes = physical == Physical::FIXED_LEN_BYTE_ARRAY;
                let length = if is_bytes { self.decimal_bytes(precision) as i32 } else { -1 };
                let precision = i32::from(precision);
                let scale = i32::from(scale);
                let builder = Type::primitive_type_builder(name, physical)
                    .with_logical_type(Some(LogicalType::decimal(scale, precision)));
                let builder =
                    builder.with_precision(precision).with_scale(scale).with_length(length);
                return builder.with_repetition(repetition).build().map(Arc::new).map_err(failed);
            }
            DataType::Boolean => (Physical::BOOLEAN, None),
            DataType::TinyInt => (Physical::INT32, Some(LogicalType::integer(8, true))),
            DataType::SmallInt => (Physical::INT32, Some(LogicalType::integer(16, true))),
            DataType::Int => (Physical::INT32, None),
            DataType::BigInt => (Physical::INT64, None),
            DataType::Float => (Physical::FLOAT, None),
            DataType::Double => (Physical::DOUBLE, None),
            DataType::Date => (Physical::INT32, Some(LogicalType::Date)),
            DataType::Timestamp => match self.timestamps {
                Timestamps::Micros => {
                    (Physical::INT64, Some(LogicalType::timestamp(false, TimeUnit::MICROS)))
                }
                Timestamps::Nanos => {
                    (Physical::INT64, Some(LogicalType::timestamp(false, TimeUnit::NANOS)))
                }
                Timestamps::Int96 => (Physical::INT96, None),
            },
            DataType::Binary => (Physical::BYTE_ARRAY, None),
            // Intervals too, for which Parquet has no type that is widely read.
            _ => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let builder = Type::primitive_type_builder(name, physical)
            .with_logical_type(logical)
            .with_repetition(repetition);
        builder.build().map(Arc::new).map_err(failed)
    }

    /// Writes one leaf's levels and values, in the physical type that [`Self::field`] chose.
    fn write_leaf(&self, writer: &mut ColumnWriter, leaf: &Shredded) -> Result<()> {
        let (definitions, repetitions): (Vec<_>, Vec<_>) =
            leaf.entries.iter().map(|entry| (entry.definition, entry.repetition)).unzip();
        let values = &leaf.values;
        let calendar = self.audience.calendar();
        macro_rules! write_all {
            ($writer:expr, $values:expr) => {
                $writer
                    .write_batch(
                        &$values.collect::<Vec<_>>(),
                        Some(&definitions),
                        Some(&repetitions),
                    )
                    .map(drop)
                    .map_err(failed)
            };
        }
        match writer {
            ColumnWriter::BoolColumnWriter(writer) => write_all!(writer, values.bools().iter()),
            ColumnWriter::Int32ColumnWriter(writer) if leaf.data_type == DataType::Date => {
                write_all!(writer, values.ints().iter().map(|&day| calendar.stored_day(day) as i32))
            }
            ColumnWriter::Int32ColumnWriter(writer) => {
                write_all!(writer, values.ints().iter().map(|&value| value as i32))
            }
            ColumnWriter::Int64ColumnWriter(writer) if leaf.data_type == DataType::Timestamp => {
                write_all!(writer, self.ticks(values)?.into_iter())
            }
            ColumnWriter::Int64ColumnWriter(writer) => {
                write_all!(writer, values.ints().iter().copied())
            }
            ColumnWriter::Int96ColumnWriter(writer) => {
                // The nanoseconds of the day in two words, and then the Julian day.
                let int96 = |(days, nanos): (i64, i64)| {
                    Int96::from(vec![
                        nanos as u32,
                        (nanos >> 32) as u32,
                        (days + JULIAN_EPOCH) as u32,
                    ])
                };
                write_all!(
                    writer,
                    values
                        .wides()
                        .iter()
                        .map(|&nanos| int96(split_timestamp(calendar.stored_time(nanos))))
                )
            }
            ColumnWriter::FloatColumnWriter(writer) => {
                write_all!(writer, values.floats().iter().map(|&value| value as f32))
            }
            ColumnWriter::DoubleColumnWriter(writer) => {
                write_all!(writer, values.floats().iter().copied())
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                // Printed as a STRING, BINARY gives its own bytes.
                let as_text = if leaf.data_type == DataType::Binary {
                    &DataType::String
                } else {
                    &leaf.data_type
                };
                write_all!(
                    writer,
                    byte_arrays(values.len(), |out, row| plain_text(out, values, row, as_text))
                )
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
                let wides = values.wides();
                let width = writer.get_descriptor().type_length() as usize;
                let write = |out: &mut Vec<u8>, row: usize| {
                    out.extend(&wides[row].to_be_bytes()[size_of::<i128>() - width..]);
                };
                write_all!(writer, byte_arrays(wides.len(), write).map(Into::into))
            }
        }
    }

    /// Timestamps in the chosen unit. One that the unit cannot hold exactly is an error.
    fn ticks(&self, values: &Column) -> Result<Vec<i64>> {
        let (unit, per_tick) = if self.timestamps == Timestamps::Micros {
            ("microseconds", 1000)
        } else {
            ("nanoseconds", 1)
        };
        let tick = |(row, &nanos): (usize, &i128)| match i64::try_from(nanos / per_tick) {
            Ok(ticks) if i128::from(ticks) * per_tick == nanos => Ok(ticks),
            _ => {
                self.met_nanoseconds.store(true, Relaxed);
                let value = scalar_text(&values.scalar(row), &DataType::Timestamp);
                let error = error!(Data, "{value} cannot be written in {unit}");
                Err(error.with_hint("the option TIMESTAMP_UNIT int96 holds every timestamp"))
            }
        };
        values.wides().iter().enumerate().map(tick).collect()
    }
}

/// The values share one allocation.
fn byte_arrays(
    count: usize,
    write: impl Fn(&mut Vec<u8>, usize),
) -> impl Iterator<Item = ByteArray> {
    let mut bytes = Vec::new();
    let mut offsets = vec![0];
    for row in 0..count {
        write(&mut bytes, row);
        offsets.push(bytes.len());
    }
    let bytes = Bytes::from(bytes);
    (0..count).map(move |row| bytes.slice(offsets[row]..offsets[row + 1]).into())
}

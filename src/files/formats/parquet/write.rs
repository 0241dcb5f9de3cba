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
use crate::base::error::{Error, Result, error};
use crate::files::encoder::{
    Compression, EncodedRows, FileEncoder, FileSpec, FileWriter, Sink, unknown_write_option,
};
use crate::files::options::bad_value;
use crate::types::format::{plain_text, scalar_text};
use crate::types::parse::split_timestamp;
use crate::types::{Batch, Column, DataType};

#[derive(Debug)]
pub struct ParquetEncoder {
    row_group_rows: usize,
    timestamps: Timestamps,
    /// Set when encoding fails on a timestamp that the unit cannot hold.
    met_nanoseconds: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Timestamps {
    Micros,
    Nanos,
    Int96,
}

impl Default for ParquetEncoder {
    fn default() -> Self {
        Self {
            row_group_rows: 128 << 10,
            timestamps: Timestamps::Micros,
            met_nanoseconds: false.into(),
        }
    }
}

/// The encoded pages and the metadata of each column chunk.
struct EncodedRowGroup(Vec<(Bytes, ColumnCloseResult)>);

struct ParquetWriter(SerializedFileWriter<Sink>);

impl FileWriter for ParquetWriter {
    fn append(&mut self, chunk: EncodedRows) -> io::Result<()> {
        let EncodedRowGroup(columns) = chunk.into_encoded();
        let mut writer = self.0.next_row_group().map_err(as_io)?;
        for (pages, metadata) in columns {
            writer.append_column(&pages, metadata).map_err(as_io)?;
        }
        writer.close().map(drop).map_err(as_io)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.0.close().map(drop).map_err(as_io)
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

fn properties(compression: Compression) -> Arc<WriterProperties> {
    let codec = match compression {
        Compression::None => Codec::UNCOMPRESSED,
        Compression::Gzip => Codec::GZIP(Default::default()),
        Compression::Zstd => Codec::ZSTD(Default::default()),
        Compression::Snappy => Codec::SNAPPY,
    };
    let builder = WriterProperties::builder()
        .set_compression(codec)
        .set_statistics_enabled(EnabledStatistics::Chunk);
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
        Compression::Snappy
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
        let writer = SerializedFileWriter::new(sink, schema, properties(spec.compression));
        Ok(Box::new(ParquetWriter(writer.map_err(failed)?)))
    }

    fn encode(&self, rows: &Batch, spec: FileSpec) -> Result<EncodedRows> {
        let schema = SchemaDescriptor::new(self.schema(spec.columns)?);
        let properties = properties(spec.compression);
        let mut chunks = Vec::new();
        for (column, (name, data_type)) in rows.columns.iter().zip(spec.columns) {
            let in_column = |error: Error| error.context(format_args!("column {name}"));
            let leaves = shred(column, data_type, rows.rows).map_err(in_column)?;
            // Each leaf becomes a column chunk, in the order of the schema.
            for leaf in leaves {
                let mut bytes = TrackedWrite::new(Vec::new());
                let pages = Box::new(SerializedPageWriter::new(&mut bytes));
                let mut writer =
                    get_column_writer(schema.column(chunks.len()), properties.clone(), pages);
                self.write_leaf(&mut writer, &leaf).map_err(in_column)?;
                let chunk = writer.close().map_err(failed)?;
                chunks.push((bytes.into_inner().map_err(failed)?.into(), chunk));
            }
        }
        Ok(EncodedRows::new(EncodedRowGroup(chunks), None))
    }

    fn met_nanoseconds(&self) -> bool {
        self.met_nanoseconds.load(Relaxed)
    }
}

impl ParquetEncoder {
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
                    ..=9 => Physical::INT32,
                    10..=18 => Physical::INT64,
                    _ => Physical::FIXED_LEN_BYTE_ARRAY,
                };
                let precision = i32::from(precision);
                let scale = i32::from(scale);
                let builder = Type::primitive_type_builder(name, physical)
                    .with_logical_type(Some(LogicalType::decimal(scale, precision)));
                let builder = builder
                    .with_precision(precision)
                    .with_scale(scale)
                    .with_length(if precision > 18 { 16 } else { -1 });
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
                    values.wides().iter().map(|&nanos| int96(split_timestamp(nanos)))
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
                write_all!(
                    writer,
                    byte_arrays(wides.len(), |out, row| out.extend(wides[row].to_be_bytes()))
                        .map(Into::into)
                )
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

//! From columns to Arrow arrays.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, BooleanArray, GenericByteArray, GenericByteViewArray, ListArray, MapArray,
    NullArray, PrimitiveArray, RecordBatch, RecordBatchOptions, StructArray,
};
use arrow_buffer::{OffsetBuffer, ScalarBuffer};
use arrow_schema::{
    DataType as ArrowType, Field, FieldRef, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit,
};

use crate::base::error::{Error, Result, bail, error};
use crate::types::{Batch, Column, DataType, StringView, StructField};

/// The choices that Arrow leaves open. The default suits the most consumers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArrowStyle {
    /// Strings are `Utf8View`, which costs no copy, rather than `Utf8`, which everything reads.
    pub string_views: bool,
    /// Times count nanoseconds, and so end in 2262, rather than microseconds. A value that the unit
    /// cannot hold exactly is an error.
    pub nanoseconds: bool,
}

impl ArrowStyle {
    pub fn data_type(self, data_type: &DataType) -> ArrowType {
        let unit = if self.nanoseconds { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        match data_type {
            DataType::Null => ArrowType::Null,
            DataType::Boolean => ArrowType::Boolean,
            DataType::TinyInt => ArrowType::Int8,
            DataType::SmallInt => ArrowType::Int16,
            DataType::Int => ArrowType::Int32,
            DataType::BigInt => ArrowType::Int64,
            DataType::Float => ArrowType::Float32,
            DataType::Double => ArrowType::Float64,
            DataType::Decimal { precision, scale } => {
                ArrowType::Decimal128(*precision, *scale as i8)
            }
            DataType::Binary if self.string_views => ArrowType::BinaryView,
            DataType::Binary => ArrowType::Binary,
            DataType::String | DataType::Varchar(_) | DataType::Char(_) if self.string_views => {
                ArrowType::Utf8View
            }
            DataType::String | DataType::Varchar(_) | DataType::Char(_) => ArrowType::Utf8,
            DataType::Date => ArrowType::Date32,
            DataType::Timestamp => ArrowType::Timestamp(unit, None),
            DataType::IntervalYearMonth => ArrowType::Interval(IntervalUnit::MonthDayNano),
            DataType::IntervalDayTime => ArrowType::Duration(unit),
            DataType::Array(element) => ArrowType::List(self.field("item", element).into()),
            DataType::Map(key, value) => {
                ArrowType::Map(entries_field(self.entry_fields(key, value)), false)
            }
            DataType::Struct(fields) => ArrowType::Struct(self.struct_fields(fields)),
        }
    }

    pub fn schema<'a>(
        self,
        columns: impl IntoIterator<Item = (&'a str, &'a DataType)>,
    ) -> SchemaRef {
        let fields: Fields =
            columns.into_iter().map(|(name, data_type)| self.field(name, data_type)).collect();
        Arc::new(Schema::new(fields))
    }

    /// `schema` comes from [`ArrowStyle::schema`] for the same `types`.
    pub fn record_batch(
        self,
        batch: &Batch,
        types: &[DataType],
        schema: &SchemaRef,
    ) -> Result<RecordBatch> {
        let arrays = batch.columns.iter().zip(types).zip(schema.fields()).map(
            |((column, data_type), field)| {
                self.array(column, data_type)
                    .map_err(|error| error.context(format_args!("column {}", field.name())))
            },
        );
        let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
        RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_>>()?, &options)
            .map_err(invalid)
    }

    /// One array of the values of several columns.
    pub fn joined_array(self, pieces: &[Column], data_type: &DataType) -> Result<ArrayRef> {
        // Strings that will be copied anyway need not be here. Views must point at a copy, for
        // they could otherwise keep a snapshot of the database for as long as they are kept.
        let joined = match self.string_views {
            true => Column::concat(data_type, pieces.iter()),
            false => Column::splice(data_type, pieces.iter()),
        };
        self.array(&joined, data_type)
    }

    /// The array has passed Arrow's own validation.
    pub fn array(self, column: &Column, data_type: &DataType) -> Result<ArrayRef> {
        let column = &column.flatten();
        let nulls = column.nulls().cloned();
        Ok(match data_type {
            DataType::Null => Arc::new(NullArray::new(column.len())),
            DataType::Boolean => Arc::new(BooleanArray::new(column.bools(), nulls)),
            DataType::TinyInt => {
                primitive::<Int8Type>(narrowed(column, |value| value as i8), column)
            }
            DataType::SmallInt => {
                primitive::<Int16Type>(narrowed(column, |value| value as i16), column)
            }
            DataType::Int => primitive::<Int32Type>(narrowed(column, |value| value as i32), column),
            DataType::BigInt => primitive::<Int64Type>(column.ints(), column),
            DataType::Date => {
                primitive::<Date32Type>(narrowed(column, |value| value as i32), column)
            }
            DataType::Float => primitive::<Float32Type>(
                column.floats().iter().map(|&v| v as f32).collect(),
                column,
            ),
            DataType::Double => primitive::<Float64Type>(column.floats(), column),
            DataType::Decimal { .. } => {
                let array = PrimitiveArray::<Decimal128Type>::new(column.wides(), nulls);
                Arc::new(array.with_data_type(self.data_type(data_type)))
            }
            DataType::Binary if self.string_views => views::<BinaryViewType>(column)?,
            DataType::Binary => contiguous::<BinaryType>(column)?,
            DataType::String | DataType::Varchar(_) | DataType::Char(_) if self.string_views => {
                views::<StringViewType>(column)?
            }
            DataType::String | DataType::Varchar(_) | DataType::Char(_) => {
                contiguous::<Utf8Type>(column)?
            }
            DataType::Timestamp if self.nanoseconds => {
                primitive::<TimestampNanosecondType>(self.ticks(column)?, column)
            }
            DataType::Timestamp => {
                primitive::<TimestampMicrosecondType>(self.ticks(column)?, column)
            }
            DataType::IntervalDayTime if self.nanoseconds => {
                primitive::<DurationNanosecondType>(self.ticks(column)?, column)
            }
            DataType::IntervalDayTime => {
                primitive::<DurationMicrosecondType>(self.ticks(column)?, column)
            }
            // pyarrow has no class for Arrow's own year-month interval.
            DataType::IntervalYearMonth => {
                let intervals =
                    narrowed(column, |months| IntervalMonthDayNano::new(months as i32, 0, 0));
                primitive::<IntervalMonthDayNanoType>(intervals, column)
            }
            DataType::Array(element) => {
                let (offsets, items) = live_items(column)?;
                let field = self.field("item", element);
                let items = self.array(&items, element)?;
                Arc::new(ListArray::try_new(field.into(), offsets, items, nulls).map_err(invalid)?)
            }
            DataType::Map(key, value) => {
                let (offsets, entries) = live_items(column)?;
                let fields = self.entry_fields(key, value);
                let parts = entries.fields();
                if parts[0].null_count() > 0 {
                    bail!(Data, "a map has a NULL key, which Arrow cannot hold");
                }
                let parts = vec![self.array(&parts[0], key)?, self.array(&parts[1], value)?];
                let entries = StructArray::try_new(fields.clone(), parts, None).map_err(invalid)?;
                Arc::new(
                    MapArray::try_new(entries_field(fields), offsets, entries, nulls, false)
                        .map_err(invalid)?,
                )
            }
            DataType::Struct(fields) => {
                // Whatever is under a NULL struct is masked, so that it cannot fail a check.
                let child = |(child, field): (&Column, &StructField)| {
                    self.array(&child.clone().with_more_nulls(column.nulls()), &field.data_type)
                };
                let children =
                    column.fields().iter().zip(fields.iter()).map(child).collect::<Result<_>>()?;
                Arc::new(
                    StructArray::try_new(self.struct_fields(fields), children, nulls)
                        .map_err(invalid)?,
                )
            }
        })
    }

    fn field(self, name: &str, data_type: &DataType) -> Field {
        Field::new(name, self.data_type(data_type), true)
    }

    fn struct_fields(self, fields: &[StructField]) -> Fields {
        fields.iter().map(|field| self.field(&field.name, &field.data_type)).collect()
    }

    fn entry_fields(self, key: &DataType, value: &DataType) -> Fields {
        vec![self.field("key", key).with_nullable(false), self.field("value", value)].into()
    }

    /// Times in this style's unit.
    fn ticks(self, column: &Column) -> Result<ScalarBuffer<i64>> {
        let tick = |(row, &nanos): (usize, &i128)| {
            if column.is_null(row) {
                Ok(0)
            } else if self.nanoseconds {
                i64::try_from(nanos)
                    .map_err(|_| error!(Data, "a time is too large for Arrow's nanoseconds"))
            } else if nanos % 1000 != 0 {
                Err(error!(Data, "a time has digits finer than Arrow's microseconds"))
            } else {
                i64::try_from(nanos / 1000)
                    .map_err(|_| error!(Data, "a time is too large for Arrow"))
            }
        };
        let ticks: Result<Vec<_>> = column.wides().iter().enumerate().map(tick).collect();
        ticks.map(Into::into).map_err(|error| error.with_hint("cast it to STRING to keep it whole"))
    }
}

fn entries_field(fields: Fields) -> FieldRef {
    Field::new("entries", ArrowType::Struct(fields), false).into()
}

fn invalid(error: impl Display) -> Error {
    error!(Data, "the values are not valid in Arrow: {error}")
}

/// An array of `values`, with the NULLs of `column`.
fn primitive<T: ArrowPrimitiveType>(values: ScalarBuffer<T::Native>, column: &Column) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values, column.nulls().cloned()))
}

fn narrowed<T: arrow_buffer::ArrowNativeType>(
    column: &Column,
    narrow: impl Fn(i64) -> T,
) -> ScalarBuffer<T> {
    column.ints().iter().map(|&value| narrow(value)).collect()
}

/// Arrow validates the slots under NULLs too, so they are emptied.
fn live_views(column: &Column, views: &ScalarBuffer<u128>) -> ScalarBuffer<u128> {
    match column.nulls() {
        Some(nulls) => {
            views.iter().zip(nulls).map(|(&view, valid)| if valid { view } else { 0 }).collect()
        }
        None => views.clone(),
    }
}

fn views<T: ByteViewType>(column: &Column) -> Result<ArrayRef> {
    let texts = column.texts();
    let views = live_views(column, texts.raw_views());
    let nulls = column.nulls().cloned();
    Ok(Arc::new(
        GenericByteViewArray::<T>::try_new(views, texts.buffers().clone(), nulls)
            .map_err(invalid)?,
    ))
}

/// Copies strings into one buffer, with offsets.
fn contiguous<T: ByteArrayType<Offset = i32>>(column: &Column) -> Result<ArrayRef> {
    let texts = column.texts();
    let views = live_views(column, texts.raw_views());
    let views: &[StringView] = bytemuck::cast_slice(&views);
    let total: usize = views.iter().map(|view| view.len()).sum();
    if total > i32::MAX as usize {
        bail!(Limit, "one batch has more than the 2 GB of text that an Arrow array holds");
    }
    let mut bytes = Vec::with_capacity(total);
    for view in views {
        bytes.extend_from_slice(view.bytes(texts.buffers()));
    }
    let offsets = OffsetBuffer::from_lengths(views.iter().map(|view| view.len()));
    let array = GenericByteArray::<T>::try_new(offsets, bytes.into(), column.nulls().cloned());
    Ok(Arc::new(array.map_err(invalid)?) as Arc<dyn Array>)
}

/// The items of the lists that are not NULL, and offsets into them.
fn live_items(column: &Column) -> Result<(OffsetBuffer<i32>, Column)> {
    let lists = column.lists();
    let first = lists.offsets[0] as usize;
    let last = lists.offsets[column.len()] as usize;
    if last - first > i32::MAX as usize {
        bail!(Limit, "one batch has more list items than an Arrow array holds");
    }
    let ranges =
        (0..column.len()).map(|row| if column.is_null(row) { 0..0 } else { lists.range(row) });
    let items = match column.nulls() {
        Some(_) => lists
            .items
            .gather(&ranges.clone().flatten().map(|item| item as u32).collect::<Vec<_>>()),
        None => lists.items.slice(first, last - first),
    };
    Ok((OffsetBuffer::from_lengths(ranges.map(|range| range.len())), items))
}

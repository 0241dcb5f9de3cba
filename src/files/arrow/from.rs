//! From Arrow arrays to columns. Every value is checked against the range of its SQL type.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    AnyDictionaryArray, Array, GenericByteArray, GenericByteViewArray, OffsetSizeTrait,
    RecordBatch, RunArray,
};
use arrow_buffer::{ArrowNativeType, Buffer};
use arrow_schema::{DataType as ArrowType, IntervalUnit, Schema, TimeUnit};

use crate::base::error::{Result, bail, error};
use crate::files::limits::{MAX_DEPTH, NANOS_PER_DAY, check_range};
use crate::types::{Batch, Column, ColumnData, DataType, Lists, StringView, StructField, Texts};

/// The SQL type that holds every value of an Arrow type. A timestamp with a zone becomes its time
/// in UTC.
pub fn from_type(arrow_type: &ArrowType) -> Result<DataType> {
    type_at_depth(arrow_type, 0)
}

fn type_at_depth(arrow_type: &ArrowType, depth: usize) -> Result<DataType> {
    if depth > MAX_DEPTH {
        bail!(Limit, "a type is nested more than {MAX_DEPTH} deep");
    }
    let inner = |inner: &ArrowType| type_at_depth(inner, depth + 1);
    let unsupported = || error!(Unsupported, "skep has no type for Arrow's {arrow_type}");
    Ok(match arrow_type {
        ArrowType::Null => DataType::Null,
        ArrowType::Boolean => DataType::Boolean,
        ArrowType::Int8 => DataType::TinyInt,
        ArrowType::Int16 | ArrowType::UInt8 => DataType::SmallInt,
        ArrowType::Int32 | ArrowType::UInt16 => DataType::Int,
        ArrowType::Int64 | ArrowType::UInt32 => DataType::BigInt,
        ArrowType::UInt64 => DataType::Decimal { precision: 20, scale: 0 },
        ArrowType::Float16 | ArrowType::Float32 => DataType::Float,
        ArrowType::Float64 => DataType::Double,
        ArrowType::Decimal32(precision, scale)
        | ArrowType::Decimal64(precision, scale)
        | ArrowType::Decimal128(precision, scale)
        | ArrowType::Decimal256(precision, scale) => {
            let scale = u8::try_from(*scale).ok().filter(|&scale| scale <= DataType::MAX_PRECISION);
            let scale = scale.ok_or_else(unsupported)?;
            DataType::Decimal {
                precision: (*precision).clamp(scale.max(1), DataType::MAX_PRECISION),
                scale,
            }
        }
        ArrowType::Utf8 | ArrowType::LargeUtf8 | ArrowType::Utf8View => DataType::String,
        ArrowType::Binary
        | ArrowType::LargeBinary
        | ArrowType::BinaryView
        | ArrowType::FixedSizeBinary(_) => DataType::Binary,
        ArrowType::Date32 | ArrowType::Date64 => DataType::Date,
        ArrowType::Timestamp(..) => DataType::Timestamp,
        ArrowType::Interval(IntervalUnit::YearMonth | IntervalUnit::MonthDayNano) => {
            DataType::IntervalYearMonth
        }
        ArrowType::Duration(_)
        | ArrowType::Time32(_)
        | ArrowType::Time64(_)
        | ArrowType::Interval(_) => DataType::IntervalDayTime,
        ArrowType::List(item)
        | ArrowType::LargeList(item)
        | ArrowType::ListView(item)
        | ArrowType::LargeListView(item)
        | ArrowType::FixedSizeList(item, _) => DataType::Array(inner(item.data_type())?.into()),
        ArrowType::Map(entries, _) => match entries.data_type() {
            ArrowType::Struct(parts) if parts.len() == 2 => DataType::Map(
                inner(parts[0].data_type())?.into(),
                inner(parts[1].data_type())?.into(),
            ),
            _ => return Err(unsupported()),
        },
        ArrowType::Struct(fields) if !fields.is_empty() => {
            let fields = fields.iter().map(|field| {
                Ok(StructField {
                    name: field.name().to_lowercase(),
                    data_type: inner(field.data_type())?,
                })
            });
            DataType::Struct(fields.collect::<Result<_>>()?)
        }
        ArrowType::Dictionary(_, values) => inner(values)?,
        ArrowType::RunEndEncoded(_, values) => inner(values.data_type())?,
        ArrowType::Struct(_) | ArrowType::Union(..) => return Err(unsupported()),
    })
}

pub fn from_schema(schema: &Schema) -> Result<Vec<(String, DataType)>> {
    let columns = schema.fields().iter().map(|field| match from_type(field.data_type()) {
        Ok(data_type) => Ok((field.name().clone(), data_type)),
        Err(error) => Err(error.context(format_args!("column {}", field.name()))),
    });
    columns.collect()
}

/// The columns have the types of [`from_schema`].
pub fn from_record_batch(batch: &RecordBatch) -> Result<Batch> {
    let columns = batch.columns().iter().zip(batch.schema_ref().fields()).map(|(array, field)| {
        from_array(array).map_err(|error| error.context(format_args!("column {}", field.name())))
    });
    Ok(Batch::new(columns.collect::<Result<_>>()?, batch.num_rows()))
}

/// The column has the type of [`from_type`].
pub fn from_array(array: &dyn Array) -> Result<Column> {
    let data_type = from_type(array.data_type())?;
    let column = values(array, &data_type)?.with_more_nulls(array.nulls());
    check_range(column, &data_type)
}

/// An array's values, before its NULLs are applied and its range is checked.
fn values(array: &dyn Array, data_type: &DataType) -> Result<Column> {
    let flat = |data| Column::new(data, None);
    Ok(match array.data_type() {
        ArrowType::Null => Column::all_null(data_type, array.len()),
        ArrowType::Boolean => array.as_boolean().values().clone().into(),
        ArrowType::Int8 => ints::<Int8Type>(array, i64::from),
        ArrowType::Int16 => ints::<Int16Type>(array, i64::from),
        ArrowType::Int32 => ints::<Int32Type>(array, i64::from),
        ArrowType::Int64 => {
            flat(ColumnData::Int(array.as_primitive::<Int64Type>().values().clone()))
        }
        ArrowType::UInt8 => ints::<UInt8Type>(array, i64::from),
        ArrowType::UInt16 => ints::<UInt16Type>(array, i64::from),
        ArrowType::UInt32 => ints::<UInt32Type>(array, i64::from),
        ArrowType::UInt64 => wides::<UInt64Type>(array, i128::from),
        ArrowType::Float16 => mapped::<Float16Type, _>(array, f64::from).into(),
        ArrowType::Float32 => mapped::<Float32Type, _>(array, f64::from).into(),
        ArrowType::Float64 => {
            flat(ColumnData::Float(array.as_primitive::<Float64Type>().values().clone()))
        }
        ArrowType::Decimal32(..) => ints::<Decimal32Type>(array, i64::from),
        ArrowType::Decimal64(..) => {
            flat(ColumnData::Int(array.as_primitive::<Decimal64Type>().values().clone()))
        }
        ArrowType::Decimal128(..) => wides::<Decimal128Type>(array, |value| value),
        ArrowType::Decimal256(..) => {
            // What 128 bits cannot hold becomes a value that the check of the range refuses.
            wides::<Decimal256Type>(array, |value| value.to_i128().unwrap_or(i128::MAX))
        }
        ArrowType::Utf8 => contiguous(array.as_string::<i32>()),
        ArrowType::LargeUtf8 => contiguous(array.as_string::<i64>()),
        ArrowType::Binary => contiguous(array.as_binary::<i32>()),
        ArrowType::LargeBinary => contiguous(array.as_binary::<i64>()),
        ArrowType::Utf8View => viewed(array.as_string_view()),
        ArrowType::BinaryView => viewed(array.as_binary_view()),
        ArrowType::FixedSizeBinary(_) => array
            .as_fixed_size_binary()
            .iter()
            .map(Option::unwrap_or_default)
            .collect::<Texts>()
            .into(),
        ArrowType::Date32 => ints::<Date32Type>(array, i64::from),
        ArrowType::Date64 => ints::<Date64Type>(array, |millis| millis.div_euclid(86_400_000)),
        ArrowType::Timestamp(unit, _) | ArrowType::Duration(unit) | ArrowType::Time64(unit) => {
            nanoseconds::<i64>(array, unit)
        }
        ArrowType::Time32(unit) => nanoseconds::<i32>(array, unit),
        ArrowType::Interval(IntervalUnit::YearMonth) => {
            ints::<IntervalYearMonthType>(array, i64::from)
        }
        ArrowType::Interval(IntervalUnit::DayTime) => {
            wides::<IntervalDayTimeType>(array, |interval| {
                i128::from(interval.days) * NANOS_PER_DAY
                    + i128::from(interval.milliseconds) * 1_000_000
            })
        }
        ArrowType::Interval(IntervalUnit::MonthDayNano) => {
            let mut intervals = array.as_primitive::<IntervalMonthDayNanoType>().iter().flatten();
            if intervals.any(|interval| interval.days != 0 || interval.nanoseconds != 0) {
                bail!(
                    Unsupported,
                    "an Arrow month-day-nanosecond interval may have only months; use a duration"
                );
            }
            ints::<IntervalMonthDayNanoType>(array, |interval| interval.months.into())
        }
        ArrowType::List(_) => {
            lists(array.as_list::<i32>().offsets(), array.as_list::<i32>().values())?
        }
        ArrowType::LargeList(_) => {
            lists(array.as_list::<i64>().offsets(), array.as_list::<i64>().values())?
        }
        ArrowType::ListView(_) => list_views::<i32>(array)?,
        ArrowType::LargeListView(_) => list_views::<i64>(array)?,
        ArrowType::FixedSizeList(_, size) => {
            let offsets: Vec<_> =
                (0..=array.len() as i64).map(|row| row * i64::from(*size)).collect();
            lists(&offsets, array.as_fixed_size_list().values())?
        }
        ArrowType::Map(..) => flat(ColumnData::List(
            lists(array.as_map().offsets(), array.as_map().entries())?
                .lists()
                .with_equal_keys_merged(),
        )),
        ArrowType::Struct(_) => {
            let fields = array.as_struct().columns().iter().map(|field| from_array(field));
            flat(ColumnData::Struct(fields.collect::<Result<_>>()?))
        }
        ArrowType::Dictionary(..) => match array.as_any_dictionary() {
            dictionary if dictionary.values().is_empty() => {
                Column::all_null(data_type, array.len())
            }
            dictionary => from_dictionary(dictionary, &from_array(dictionary.values())?.into()),
        },
        ArrowType::RunEndEncoded(ends, _) => match ends.data_type() {
            ArrowType::Int16 => runs(array.as_run::<Int16Type>())?,
            ArrowType::Int32 => runs(array.as_run::<Int32Type>())?,
            _ => runs(array.as_run::<Int64Type>())?,
        },
        ArrowType::Union(..) => bail!(Unsupported, "skep has no union type"),
    })
}

/// `values` are those of the dictionary, of which there is at least one.
pub fn from_dictionary(dictionary: &dyn AnyDictionaryArray, values: &Arc<Column>) -> Column {
    let codes = dictionary.normalized_keys().into_iter().map(|code| code as u32).collect();
    Column::dictionary(codes, values).with_more_nulls(dictionary.nulls())
}

fn mapped<T: ArrowPrimitiveType, U>(array: &dyn Array, map: impl Fn(T::Native) -> U) -> Vec<U> {
    array.as_primitive::<T>().values().iter().map(|&value| map(value)).collect()
}

fn ints<T: ArrowPrimitiveType>(array: &dyn Array, map: impl Fn(T::Native) -> i64) -> Column {
    mapped::<T, _>(array, map).into()
}

fn wides<T: ArrowPrimitiveType>(array: &dyn Array, map: impl Fn(T::Native) -> i128) -> Column {
    Column::from_wides(mapped::<T, _>(array, map))
}

fn nanoseconds<T: ArrowNativeType + Into<i128>>(array: &dyn Array, unit: &TimeUnit) -> Column {
    let nanos_per_tick = match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    };
    let data = array.to_data();
    Column::from_wides(
        data.buffer::<T>(0)[..array.len()]
            .iter()
            .map(|&ticks| ticks.into() * nanos_per_tick)
            .collect(),
    )
}

fn contiguous<T: ByteArrayType>(array: &GenericByteArray<T>) -> Column {
    let bytes: &Buffer = array.values();
    let ranges = array.offsets().windows(2).map(|ends| ends[0].as_usize()..ends[1].as_usize());
    // A view cannot point so far into a buffer, so the strings are copied.
    if bytes.len() > i32::MAX as usize {
        return ranges.map(|range| &bytes[range]).collect::<Texts>().into();
    }
    Texts::new(
        ranges.map(|range| StringView::of(bytes, 0, range.start, range.len())).collect(),
        [bytes.clone()],
    )
    .into()
}

fn viewed<T: ByteViewType>(array: &GenericByteViewArray<T>) -> Column {
    // Other producers may leave anything in the view under a NULL.
    let views = match array.nulls() {
        Some(nulls) => array
            .views()
            .iter()
            .zip(nulls)
            .map(|(&view, valid)| if valid { view } else { 0 })
            .collect(),
        None => array.views().clone(),
    };
    Texts::from_raw(views, array.data_buffers().iter().cloned().collect()).into()
}

/// An array may be a slice of a longer one, so only the items within its offsets are converted.
fn lists<T: OffsetSizeTrait>(offsets: &[T], items: &dyn Array) -> Result<Column> {
    let first = offsets[0].as_usize();
    let last = offsets[offsets.len() - 1].as_usize();
    if last - first > u32::MAX as usize {
        bail!(Limit, "an array has more than 2^32 list items");
    }
    let offsets = offsets.iter().map(|offset| (offset.as_usize() - first) as u32).collect();
    Ok(Column::new(
        ColumnData::List(Lists {
            offsets,
            items: from_array(&items.slice(first, last - first))?.into(),
        }),
        None,
    ))
}

/// These lists may overlap, or be out of order, so their items are gathered.
fn list_views<T: OffsetSizeTrait>(array: &dyn Array) -> Result<Column> {
    let array = array.as_list_view::<T>();
    let mut offsets = vec![0];
    let mut items = Vec::new();
    for (start, size) in array.offsets().iter().zip(array.sizes()) {
        items.extend(start.as_usize() as u32..(start.as_usize() + size.as_usize()) as u32);
        offsets.push(items.len() as u32);
    }
    let items = Arc::new(from_array(array.values())?.gather(&items));
    Ok(Column::new(ColumnData::List(Lists { offsets: offsets.into(), items }), None))
}

/// A run-end encoded array is a dictionary whose codes are the numbers of the runs.
fn runs<T: RunEndIndexType>(array: &RunArray<T>) -> Result<Column> {
    let codes = (0..array.len()).map(|row| array.get_physical_index(row) as u32).collect();
    Ok(Column::dictionary(codes, &from_array(array.values())?.into()))
}

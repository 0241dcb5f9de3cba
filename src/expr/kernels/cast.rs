//! Hive's CAST: a value that cannot be converted becomes NULL, and a narrowed integer wraps.
//!
//! Expressions reach it through `conversion`, which finds the rows whose values are lost in those
//! ways.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::arithmetic::{divide_rounded, round_to_float, scale_up};
use super::lanes::{self, Lanes, each_valid, wrap};
use crate::base::error::{Result, bail};
use crate::expr::decimal::{self, fits_precision, power_of_ten, precision_and_scale};
use crate::types::parse::{self, NANOS_PER_DAY, NANOS_PER_SECOND, TIMESTAMP_RANGE};
use crate::types::{
    Column, ColumnData, DataType, FloatWidth, Lists, StringView, Texts, TextsBuilder, format,
};

/// Whether Hive allows the cast.
pub fn can_cast(from: &DataType, to: &DataType) -> bool {
    use DataType::{Array, Binary, Boolean, Date, Map, Null, Struct, Timestamp};
    let is_number =
        |data_type: &DataType| data_type.is_numeric() || matches!(data_type, Boolean | Timestamp);
    match (from, to) {
        (Null, _) | (Date, Timestamp) | (Timestamp, Date) => true,
        (Array(from), Array(to)) => can_cast(from, to),
        (Map(from_key, from), Map(to_key, to)) => can_cast(from_key, to_key) && can_cast(from, to),
        (Struct(from), Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to.iter()).all(|(a, b)| can_cast(&a.data_type, &b.data_type))
        }
        (_, Binary) => from.is_text(),
        (Date, _) if is_number(to) => true,
        _ if from.is_string() => !to.is_nested() && *to != Null,
        _ => from == to || to.is_string() || is_number(from) && is_number(to),
    }
}

/// Whether every value stays exactly as it is in memory.
pub fn is_free(from: &DataType, to: &DataType) -> bool {
    match *to {
        DataType::Binary if from.is_string() => true,
        // An integer is held as a decimal without a fraction is.
        DataType::Decimal { precision, scale: 0 } if from.is_integer() => {
            precision_and_scale(from).is_some_and(|(digits, _)| digits <= precision)
        }
        _ => from.widens_in_place_to(to),
    }
}

/// Converts a column of any form. A constant or a small dictionary is converted without being
/// expanded.
pub fn cast(column: &Column, from: &DataType, to: &DataType) -> Result<Column> {
    if is_free(from, to) {
        return Ok(column.clone());
    }
    if !can_cast(from, to) {
        bail!(Invalid, "cannot cast {from} to {to}");
    }
    let rows = column.len();
    let converted = match column.data() {
        // Hive lets a date be cast to a number, and the result is always NULL.
        _ if *from == DataType::Null
            || *from == DataType::Date && (to.is_numeric() || *to == DataType::Boolean) =>
        {
            return Ok(Column::all_null(to, rows));
        }
        ColumnData::Constant { value, .. } => cast(value, from, to)?.repeat(0, rows),
        ColumnData::Dictionary { codes, values } if values.len() < rows => {
            Column::dictionary(codes.clone(), &Arc::new(cast(values, from, to)?))
        }
        _ => cast_flat(&column.flatten(), from, to)?,
    };
    Ok(converted.with_more_nulls(column.nulls()))
}

/// A cast in which a number that is too large for a decimal type becomes one just beyond its range,
/// and not NULL. It then still compares rightly with the other operand, which has that scale
/// already.
pub fn cast_to_compare(column: &Column, from: &DataType, to: &DataType) -> Result<Column> {
    if from == to {
        return Ok(column.clone());
    }
    let data = if let (DataType::Struct(from), DataType::Struct(to)) = (from, to) {
        let fields = column.fields();
        let field = |index: usize| {
            cast_to_compare(&fields[index], &from[index].data_type, &to[index].data_type)
        };
        ColumnData::Struct((0..fields.len()).map(field).collect::<Result<_>>()?)
    } else if let Some((from, to)) = from.list_item().zip(to.list_item()) {
        let lists = own_items(&column.lists());
        ColumnData::List(Lists {
            items: cast_to_compare(&lists.items, &from, &to)?.into(),
            ..lists
        })
    } else {
        return cast_clamping(column, from, to);
    };
    Ok(Column::new(data, None).with_more_nulls(column.nulls()))
}

/// [`cast_to_compare`] for values that are not nested.
fn cast_clamping(column: &Column, from: &DataType, to: &DataType) -> Result<Column> {
    let fitted = cast(column, from, to)?;
    match (precision_and_scale(from), to) {
        // New NULLs mean that some number did not fit.
        (Some((_, from_scale)), &DataType::Decimal { precision, scale })
            if from_scale <= scale && fitted.null_count() > column.null_count() =>
        {
            let factor = power_of_ten(scale - from_scale);
            let limit = power_of_ten(precision);
            let clamp = |value: &i128| value.saturating_mul(factor).clamp(-limit, limit);
            let clamped = Column::from_wides(column.wides().iter().map(clamp).collect());
            Ok(clamped.with_more_nulls(column.nulls()))
        }
        _ => Ok(fitted),
    }
}

/// Whether the cast is between maps, and may make two different keys equal.
pub fn keys_may_collide(from: &DataType, to: &DataType) -> bool {
    matches!((from, to), (DataType::Map(from, _), DataType::Map(to, _)) if !is_free(from, to))
}

/// A string type of any length. A CHAR stays one, so that its trailing spaces are still dropped.
pub fn without_length_limit(string: &DataType) -> DataType {
    if let DataType::Char(_) = string { DataType::Char(u32::MAX) } else { DataType::String }
}

/// Converts a flat column. The caller puts its NULLs back.
fn cast_flat(column: &Column, from: &DataType, to: &DataType) -> Result<Column> {
    Ok(match (column.data(), from, to) {
        (_, _, to) if to.is_text() => to_text(column, from, to).into(),
        (ColumnData::List(lists), ..) => {
            let merges_keys = keys_may_collide(from, to);
            let (from, to) =
                from.list_item().zip(to.list_item()).expect("only a list converts to a list");
            let lists = own_items(lists);
            let lists = Lists { items: cast(&lists.items, &from, &to)?.into(), ..lists };
            Column::new(
                ColumnData::List(if merges_keys { lists.with_equal_keys_merged() } else { lists }),
                None,
            )
        }
        (ColumnData::Struct(fields), DataType::Struct(from), DataType::Struct(to)) => {
            let field =
                |index: usize| cast(&fields[index], &from[index].data_type, &to[index].data_type);
            Column::new(
                ColumnData::Struct((0..fields.len()).map(field).collect::<Result<_>>()?),
                None,
            )
        }
        (ColumnData::Text(texts), ..) => from_text(texts, column.nulls(), to),
        (ColumnData::Bool(bits), ..) => {
            cast(&bits.iter().map(i64::from).collect::<Vec<_>>().into(), &DataType::TinyInt, to)?
        }
        (ColumnData::Float(values), ..) => from_floats(values, column.nulls(), from, to),
        (_, DataType::Date, _) => dates_to_timestamps(&column.ints()),
        (ColumnData::Int(nanos), _, DataType::Date) => {
            lanes::map(nanos, |nanos| nanos.div_euclid(NANOS_PER_DAY)).into()
        }
        (ColumnData::Wide(nanos), _, DataType::Date) => {
            nanos.iter().map(|&nanos| parse::split_timestamp(nanos).0).collect::<Vec<_>>().into()
        }
        _ => from_exact(column, from, to),
    })
}

/// The same lists, with only the items that they use. A slice of a list column still has the items
/// of all its rows.
pub fn own_items(lists: &Lists) -> Lists {
    let first = lists.offsets[0];
    let end = lists.offsets[lists.offsets.len() - 1];
    let items = lists.items.slice(first as usize, (end - first) as usize);
    Lists {
        offsets: lists.offsets.iter().map(|offset| offset - first).collect(),
        items: items.into(),
    }
}

fn dates_to_timestamps(days: &[i64]) -> Column {
    // Nanoseconds fit 64 bits only within about 292 years of 1970.
    let farthest = days.iter().fold(0, |farthest, days| days.unsigned_abs().max(farthest));
    if farthest < (i64::MAX / NANOS_PER_DAY) as u64 {
        return lanes::map(days, |days| days * NANOS_PER_DAY).into();
    }
    Column::from_wides(
        days.iter().map(|&days| i128::from(days) * i128::from(NANOS_PER_DAY)).collect(),
    )
}

fn int_column((values, nulls): (Vec<i64>, Option<NullBuffer>)) -> Column {
    Column::new(ColumnData::Int(values.into()), nulls)
}

fn wide_column((values, nulls): (Vec<i128>, Option<NullBuffer>)) -> Column {
    Column::from_wides(values).with_nulls(nulls)
}

fn float_column(mut values: Vec<f64>, to: &DataType) -> Column {
    if *to == DataType::Float {
        round_to_float(&mut values);
    }
    values.into()
}

/// From an integer, a decimal, or a timestamp, which counts as seconds with nine digits of
/// fraction.
fn from_exact(column: &Column, from: &DataType, to: &DataType) -> Column {
    let (digits, scale) = precision_and_scale(from).unwrap_or((21, 9));
    match *to {
        DataType::Boolean => {
            column.wides().iter().map(|&value| value != 0).collect::<BooleanBuffer>().into()
        }
        DataType::Float | DataType::Double => float_column(exact_to_doubles(column, scale), to),
        DataType::Decimal { precision, scale: to_scale } => {
            // Any 64-bit result fits 19 digits. Otherwise, rounding up may add a whole digit.
            let always_fits = precision > 18
                || precision - to_scale >= digits - scale + u8::from(to_scale < scale);
            if always_fits && let Some(rescaled) = rescale_in_64_bits(column, scale, to_scale) {
                return rescaled;
            }
            convert_each(column, &|value| {
                decimal::rescale(value, scale, to_scale)
                    .filter(|&value| fits_precision(value, precision))
            })
        }
        // Hive reads an integer as milliseconds, and any other number as seconds.
        DataType::Timestamp => {
            let scale = if from.is_integer() { 3 } else { scale };
            convert_each(column, &|value| {
                decimal::rescale(value, scale, 9).filter(|nanos| TIMESTAMP_RANGE.contains(nanos))
            })
        }
        // Only integer types are left. An integer wraps, and any other value is NULL if it is too
        // large.
        _ if from.is_integer() => wrap(&column.ints(), to).into(),
        _ => {
            let (least, greatest) = to.integer_range().unwrap_or_default();
            let whole = |value: i128| match from {
                DataType::Timestamp => value.div_euclid(NANOS_PER_SECOND.into()),
                _ => value / power_of_ten(scale),
            };
            convert_each(column, &|value| {
                Some(whole(value)).filter(|whole| (least.into()..=greatest.into()).contains(whole))
            })
        }
    }
}

/// Converts exact values row by row, in 128 bits. `None` is NULL.
#[inline]
fn convert_each(column: &Column, convert: &dyn Fn(i128) -> Option<i128>) -> Column {
    let values = column.wides();
    wide_column(each_valid(values.len(), column.nulls(), |row| convert(values[row])))
}

fn exact_to_doubles(column: &Column, scale: u8) -> Vec<f64> {
    let fit_mantissa =
        |values: &[i64]| values.iter().fold(0, |seen, value| seen | value.unsigned_abs()) < 1 << 53;
    let divisor = power_of_ten(scale) as f64;
    match column.data() {
        ColumnData::Int(values) if scale == 0 => lanes::map(values, |value| value as f64),
        // A quotient of two exact doubles is rounded correctly.
        ColumnData::Int(values) if scale <= 18 && fit_mantissa(values) => {
            lanes::map(values, move |value| value as f64 / divisor)
        }
        _ => column.wides().iter().map(|&value| decimal::to_double(value, scale)).collect(),
    }
}

/// The values at another scale, by a vectorized loop. `None` unless all fit 64 bits, before and
/// after.
fn rescale_in_64_bits(column: &Column, from_scale: u8, to_scale: u8) -> Option<Column> {
    let ColumnData::Int(values) = column.data() else { return None };
    let values = Lanes::Each(values.clone());
    let rescaled = if to_scale >= from_scale {
        let Lanes::Each(scaled) = scale_up(values, to_scale - from_scale)? else { return None };
        scaled
    } else {
        let unit = Lanes::Same(power_of_ten(from_scale - to_scale).try_into().ok()?);
        divide_rounded(&values, &unit, column.len())?.into()
    };
    Some(Column::new(ColumnData::Int(rescaled), None))
}

fn from_floats(
    values: &[f64],
    nulls: Option<&NullBuffer>,
    from: &DataType,
    to: &DataType,
) -> Column {
    let mut text = Vec::new();
    let mut to_decimal = |row: usize, precision, scale| {
        float_to_decimal(values[row], from, precision, scale, &mut text)
    };
    match *to {
        DataType::Boolean => lanes::test(values, |value| value != 0.0).into(),
        DataType::Float | DataType::Double => float_column(values.to_vec(), to),
        DataType::Decimal { precision, scale } => {
            wide_column(each_valid(values.len(), nulls, |row| to_decimal(row, precision, scale)))
        }
        DataType::Timestamp => wide_column(each_valid(values.len(), nulls, |row| {
            to_decimal(row, 38, 9).filter(|nanos| TIMESTAMP_RANGE.contains(nanos))
        })),
        DataType::BigInt => lanes::map(values, |value| value as i64).into(),
        // As in Java, the value saturates at an INT's bounds and wraps from there.
        _ => wrap(&lanes::map(values, |value| i64::from(value as i32)), to).into(),
    }
}

/// Rounds the digits that the value prints as, so that 1.005 becomes 1.01. `text` is scratch space.
pub fn float_to_decimal(
    value: f64,
    from: &DataType,
    precision: u8,
    scale: u8,
    text: &mut Vec<u8>,
) -> Option<i128> {
    let scaled = value * 10f64.powi(scale.into());
    // Printing is slow, and only matters near a half. Elsewhere plain rounding gives the same
    // digits.
    let is_far_from_half = (scaled.abs().fract() - 0.5).abs() > 0.01;
    if *from == DataType::Double && scaled.abs() < 1e12 && is_far_from_half {
        return Some(i128::from(scaled.round() as i64))
            .filter(|&value| fits_precision(value, precision));
    }
    text.clear();
    format::write_scalar(text, &value.into(), from);
    parse::parse_decimal(text, precision, scale)
}

fn from_text(texts: &Texts, nulls: Option<&NullBuffer>, to: &DataType) -> Column {
    let ints = |parse: &dyn Fn(&[u8]) -> Option<i64>| {
        int_column(each_valid(texts.len(), nulls, |row| parse(texts.get(row))))
    };
    let wides = |parse: &dyn Fn(&[u8]) -> Option<i128>| {
        wide_column(each_valid(texts.len(), nulls, |row| parse(texts.get(row).trim_ascii())))
    };
    match *to {
        DataType::Boolean => {
            let is_false = |text: &[u8]| {
                ["", "false", "no", "off", "0"]
                    .iter()
                    .any(|no| text.eq_ignore_ascii_case(no.as_bytes()))
            };
            texts.iter().map(|text| !is_false(text)).collect::<BooleanBuffer>().into()
        }
        DataType::Float | DataType::Double => {
            let width = FloatWidth::of(to);
            let read = |row| text_to_float(texts.get(row).trim_ascii(), width);
            let (values, nulls) = each_valid(texts.len(), nulls, read);
            Column::new(ColumnData::Float(values.into()), nulls)
        }
        DataType::Decimal { precision, scale } => {
            wides(&|text| parse::parse_decimal(text, precision, scale))
        }
        // A time may follow the date, and is ignored.
        DataType::Date => ints(&|text| {
            let mut rest = text.trim_ascii();
            parse::take_date(&mut rest).filter(|_| matches!(rest, [] | [b' ' | b'T', ..]))
        }),
        DataType::Timestamp => wides(&text_to_timestamp),
        DataType::IntervalYearMonth => ints(&|text| parse::parse_year_month(text.trim_ascii())),
        DataType::IntervalDayTime => wides(&parse::parse_day_time),
        _ => {
            let (least, greatest) = to.integer_range().unwrap_or_default();
            ints(&|text| text_to_int(text).filter(|value| (least..=greatest).contains(value)))
        }
    }
}

/// A number in one of Java's spellings, with no space around it.
#[inline]
pub fn text_to_float(text: &[u8], width: FloatWidth) -> Option<f64> {
    let number = match text {
        // Java allows a type suffix, as in `1.5d`.
        [.., b'0'..=b'9' | b'.', b'd' | b'D' | b'f' | b'F'] => &text[..text.len() - 1],
        // Only Java's spellings of NaN and infinity, although the parser knows others.
        [.., b'0'..=b'9' | b'.'] | b"NaN" | b"Infinity" | b"+Infinity" | b"-Infinity" => text,
        _ => return None,
    };
    match width {
        FloatWidth::Single => parse::parse_float(number),
        FloatWidth::Double => parse::parse_double(number),
    }
}

/// An integer, perhaps with a fraction, which is dropped.
#[inline]
fn text_to_int(text: &[u8]) -> Option<i64> {
    if let Some(value) = parse::parse_int(text) {
        return Some(value);
    }
    let point = memchr::memchr(b'.', text)?;
    let whole = &text[..point];
    let fraction = &text[point + 1..];
    if !fraction.iter().all(u8::is_ascii_digit) {
        return None;
    }
    // `.5` is 0, but a lone point is no number.
    let is_only_fraction = matches!(whole, b"" | b"-" | b"+") && !fraction.is_empty();
    if is_only_fraction { Some(0) } else { parse::parse_int(whole) }
}

/// A time zone after the time is allowed and, as in Hive, dropped.
pub fn text_to_timestamp(mut text: &[u8]) -> Option<i128> {
    let nanos = parse::take_timestamp(&mut text)?;
    let zone = text.trim_ascii();
    let is_named =
        || std::str::from_utf8(zone).is_ok_and(|name| name.parse::<chrono_tz::Tz>().is_ok());
    (zone.is_empty() || parse::parse_offset(zone).is_some() || is_named()).then_some(nanos)
}

fn to_text(column: &Column, from: &DataType, to: &DataType) -> Texts {
    let texts = match column.data() {
        ColumnData::Text(texts) if *from != DataType::Binary => texts.clone(),
        ColumnData::Text(bytes) => {
            bytes.iter().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).collect()
        }
        ColumnData::Bool(bits) => {
            bits.iter().map(|bit| if bit { "TRUE" } else { "FALSE" }).collect()
        }
        _ => {
            let mut texts = TextsBuilder::with_capacity(column.len());
            for row in 0..column.len() {
                texts.push_with(|out| format::write_value(out, column, row, from));
            }
            texts.finish()
        }
    };
    if *to == DataType::String {
        return texts;
    }
    // Cutting a string to its type's length changes only its view.
    let fit = |view: &StringView| {
        let length = parse::fit_string(view.bytes(texts.buffers()), to).len();
        if length == view.len() { *view } else { part_of(view, &texts, 0, length) }
    };
    texts.with_views(texts.views().iter().map(fit).collect())
}

/// The view of `len` bytes from `start` of a string in `texts`, without copying.
#[inline(always)]
pub fn part_of(view: &StringView, texts: &Texts, start: usize, len: usize) -> StringView {
    if view.is_inline() {
        // An inline view is its length in 32 bits and then its bytes, so the part is a shift and a
        // mask.
        return StringView(
            (view.0 >> 32 >> (8 * start) & ((1 << (8 * len)) - 1)) << 32 | len as u128,
        );
    }
    let (index, offset) = view.location();
    StringView::of(&texts.buffers()[index], index as u32, offset + start, len)
}

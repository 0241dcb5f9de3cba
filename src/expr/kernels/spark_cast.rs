//! Spark's CAST, for the pairs of types in which it is not Hive's.
//!
//! Each value that becomes NULL or wraps counts as lost, which in ANSI mode is an error.

use arrow_buffer::BooleanBuffer;

use super::cast::{cast, text_to_float};
use super::lanes::{each_valid, wrap};
use crate::base::error::Result;
use crate::expr::CastStyle;
use crate::expr::decimal::{power_of_ten, precision_and_scale};
use crate::types::format::{write_int, write_padded, write_scalar};
use crate::types::parse::{self, NANOS_PER_DAY, NANOS_PER_SECOND, TIMESTAMP_RANGE, take_number};
use crate::types::{Column, ColumnData, DataType, FloatWidth, Scalar, TextsBuilder};

const SECOND: i128 = NANOS_PER_SECOND as i128;

pub fn differs(from: &DataType, to: &DataType) -> bool {
    use DataType::{Boolean, Date, Decimal, IntervalDayTime, IntervalYearMonth, Struct, Timestamp};
    match (from, to) {
        _ if from == to || *from == DataType::Null => false,
        (Struct(from), Struct(to)) => {
            from.iter().zip(to.iter()).any(|(a, b)| differs(&a.data_type, &b.data_type))
        }
        _ if let Some((from, to)) = from.list_item().zip(to.list_item()) => differs(&from, &to),
        _ if to.is_string() => {
            from.is_nested() || matches!(from, Boolean | IntervalDayTime | IntervalYearMonth)
        }
        _ if from.is_string() => to.is_numeric() || matches!(to, Boolean | Date | Timestamp),
        (_, Timestamp) => *from != Date,
        (Decimal { .. } | Timestamp, _) => to.is_integer(),
        _ => false,
    }
}

/// Converts a flat column to a type that is not nested, and gives the rows that are lost.
pub fn convert(
    column: &Column,
    from: &DataType,
    to: &DataType,
    style: CastStyle,
) -> Result<(Column, BooleanBuffer)> {
    let rows = column.len();
    let values = if to.is_string() {
        let mut texts = TextsBuilder::with_capacity(rows);
        for row in 0..rows {
            texts.push_with(|out| write(out, &column.scalar(row), from));
        }
        cast(&texts.finish().into(), &DataType::String, to)?
    } else if from.is_string() {
        from_text(column, to, style)
    } else if *to == DataType::Timestamp {
        from_seconds(column, from)?
    } else {
        return Ok(to_integer(column, from, to));
    };
    let lost = BooleanBuffer::collect_bool(rows, |row| values.is_null(row));
    Ok((values, lost))
}

fn exact(column: &Column, convert: &dyn Fn(usize) -> Option<i128>) -> Column {
    let (values, nulls) = each_valid(column.len(), column.nulls(), convert);
    Column::from_wides(values).with_nulls(nulls)
}

fn from_seconds(column: &Column, from: &DataType) -> Result<Column> {
    let in_range = |micros: i128| {
        Some(micros.checked_mul(1000)?).filter(|nanos| TIMESTAMP_RANGE.contains(nanos))
    };
    Ok(match (column.data(), precision_and_scale(from)) {
        (ColumnData::Bool(bits), _) => exact(column, &|row| in_range(bits.value(row).into())),
        (_, Some((_, scale))) => {
            let values = column.wides();
            exact(column, &|row| match scale.checked_sub(6) {
                Some(extra) => in_range(values[row] / power_of_ten(extra)),
                None => in_range(values[row].checked_mul(power_of_ten(6 - scale))?),
            })
        }
        _ => {
            let seconds = cast(column, from, &DataType::Double)?.floats();
            exact(column, &|row| {
                in_range((seconds[row] * 1e6) as i128).filter(|_| seconds[row].is_finite())
            })
        }
    })
}

/// A decimal that is too large wraps. The seconds of a timestamp become NULL.
fn to_integer(column: &Column, from: &DataType, to: &DataType) -> (Column, BooleanBuffer) {
    let (least, greatest) = to.integer_range().unwrap_or_default();
    let whole = |&value: &i128| match precision_and_scale(from) {
        Some((_, scale)) => value / power_of_ten(scale),
        None => value.div_euclid(SECOND),
    };
    let wholes: Vec<i128> = column.wides().iter().map(whole).collect();
    let lost: BooleanBuffer =
        wholes.iter().map(|whole| !(least.into()..=greatest.into()).contains(whole)).collect();
    let wrapped =
        Column::from(wrap(&wholes.iter().map(|&whole| whole as i64).collect::<Vec<_>>(), to));
    (wrapped.with_nulls((*from == DataType::Timestamp).then(|| (!&lost).into())), lost)
}

fn from_text(column: &Column, to: &DataType, style: CastStyle) -> Column {
    let texts = column.texts();
    let text = |row: usize| trimmed(texts.get(row));
    match *to {
        DataType::Boolean => {
            let (values, nulls) = each_valid(column.len(), column.nulls(), |row| truth(text(row)));
            Column::new(ColumnData::Bool(values.into()), nulls)
        }
        DataType::Float | DataType::Double => {
            let (values, nulls) = each_valid(column.len(), column.nulls(), |row| {
                floating(text(row), FloatWidth::of(to))
            });
            Column::new(ColumnData::Float(values.into()), nulls)
        }
        DataType::Decimal { precision, scale } => {
            exact(column, &|row| parse::parse_decimal(text(row), precision, scale))
        }
        DataType::Date => exact(column, &|row| date(&mut text(row)).map(i128::from)),
        DataType::Timestamp => exact(column, &|row| timestamp(text(row))),
        _ => {
            let (least, greatest) = to.integer_range().unwrap_or_default();
            exact(column, &|row| {
                integer(text(row), style)
                    .filter(|it| (least..=greatest).contains(it))
                    .map(i128::from)
            })
        }
    }
}

/// Without spaces and control characters at either end.
fn trimmed(text: &[u8]) -> &[u8] {
    let is_kept = |byte: &u8| *byte > b' ' && *byte != 0x7f;
    let start = text.iter().position(is_kept).unwrap_or(text.len());
    &text[start..text.iter().rposition(is_kept).map_or(start, |last| last + 1)]
}

fn is_among(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

fn truth(text: &[u8]) -> Option<bool> {
    let is_true = is_among(text, &["t", "true", "y", "yes", "1"]);
    (is_true || is_among(text, &["f", "false", "n", "no", "0"])).then_some(is_true)
}

fn floating(text: &[u8], width: FloatWidth) -> Option<f64> {
    text_to_float(text, width).or_else(|| match text {
        _ if is_among(text, &["inf", "+inf", "infinity", "+infinity"]) => Some(f64::INFINITY),
        _ if is_among(text, &["-inf", "-infinity"]) => Some(f64::NEG_INFINITY),
        _ => is_among(text, &["nan"]).then_some(f64::NAN),
    })
}

/// Outside ANSI mode a fraction is dropped.
fn integer(text: &[u8], style: CastStyle) -> Option<i64> {
    let point = memchr::memchr(b'.', text).filter(|_| style == CastStyle::Spark);
    let Some((whole, fraction)) = point.map(|point| (&text[..point], &text[point + 1..])) else {
        return parse::parse_int(text);
    };
    let value = if matches!(whole, b"" | b"-" | b"+") { Some(0) } else { parse::parse_int(whole) };
    value.filter(|_| fraction.iter().all(u8::is_ascii_digit))
}

fn take_byte(text: &mut &[u8], wanted: &[u8]) -> bool {
    text.split_first()
        .filter(|(first, _)| wanted.contains(first))
        .map(|(_, rest)| *text = rest)
        .is_some()
}

/// Takes `yyyy[-m[-d]]`. After a day, it also takes the space or the `T` that must precede any more.
fn date(text: &mut &[u8]) -> Option<i64> {
    take_byte(text, b"+");
    let mut fields = [take_number(text, 4, 7)?, 1, 1];
    for field in &mut fields[1..] {
        if !take_byte(text, b"-") {
            return parse::checked_days_from_civil(fields[0], fields[1], 1)
                .filter(|_| text.is_empty());
        }
        *field = take_number(text, 1, 2)?;
    }
    let ends = text.is_empty() || take_byte(text, b" T");
    parse::checked_days_from_civil(fields[0], fields[1], fields[2]).filter(|_| ends)
}

/// A date and `h[:m[:s[.fraction][zone]]]`, to the microsecond, in UTC.
fn timestamp(mut text: &[u8]) -> Option<i128> {
    let has_bare_separator = text.ends_with(b"T");
    let rest = &mut text;
    let mut nanos =
        i128::from(date(rest).filter(|_| !has_bare_separator)?) * i128::from(NANOS_PER_DAY);
    for (unit, limit) in [(3600, 24), (60, 60), (1, 60)] {
        if rest.is_empty() {
            return Some(nanos);
        }
        if unit != 3600 && !take_byte(rest, b":") {
            return None;
        }
        nanos +=
            i128::from(take_number(rest, 1, 2).filter(|field| *field < limit)? * unit) * SECOND;
    }
    if take_byte(rest, b".") {
        let digits;
        (digits, *rest) =
            rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let micros = digits
            .iter()
            .chain(b"000000")
            .take(6)
            .fold(0, |sum, digit| 10 * sum + i128::from(digit - b'0'));
        nanos += 1000 * micros;
    }
    let offset = match rest.trim_ascii() {
        [] => 0,
        zone => parse::parse_offset(zone).or_else(|| offset_of_named(zone, nanos))?,
    };
    Some(nanos - i128::from(offset) * SECOND).filter(|nanos| TIMESTAMP_RANGE.contains(nanos))
}

/// The seconds by which a zone is ahead of UTC when its clocks show `local`.
fn offset_of_named(name: &[u8], local: i128) -> Option<i64> {
    use chrono::{Offset, TimeZone};
    let zone: chrono_tz::Tz = str::from_utf8(name).ok()?.parse().ok()?;
    let time = chrono::DateTime::from_timestamp(local.div_euclid(SECOND) as i64, 0)?.naive_utc();
    let offset = zone.offset_from_local_datetime(&time).earliest();
    let day_before = || zone.offset_from_utc_datetime(&(time - chrono::Days::new(1)));
    Some(offset.unwrap_or_else(day_before).fix().local_minus_utc().into())
}

/// Writes a value as `[1, null]`, `{a -> 1}`, `{1, a}` or `INTERVAL '1-2' YEAR TO MONTH`.
fn write(out: &mut Vec<u8>, value: &Scalar, data_type: &DataType) {
    let mut enclosed =
        |[open, close]: [u8; 2], count: usize, item: &dyn Fn(&mut Vec<u8>, usize)| {
            out.push(open);
            for index in 0..count {
                out.extend_from_slice(if index == 0 { b"" } else { b", " });
                item(out, index);
            }
            out.push(close);
        };
    match (value, data_type) {
        (Scalar::Null, _) => out.extend_from_slice(b"null"),
        (Scalar::List(items), DataType::Array(item)) => {
            enclosed(*b"[]", items.len(), &|out, at| write(out, &items[at], item))
        }
        (Scalar::List(entries), DataType::Map(key, of_value)) => {
            enclosed(*b"{}", entries.len(), &|out, at| {
                if let Scalar::Struct(entry) = &entries[at] {
                    write(out, &entry[0], key);
                    out.extend_from_slice(b" -> ");
                    write(out, &entry[1], of_value);
                }
            })
        }
        (Scalar::Struct(values), DataType::Struct(fields)) => {
            enclosed(*b"{}", values.len(), &|out, at| {
                write(out, &values[at], &fields[at].data_type)
            })
        }
        (Scalar::Int(length), DataType::IntervalYearMonth | DataType::IntervalDayTime) => {
            out.extend_from_slice(if *length < 0 { b"INTERVAL '-" } else { b"INTERVAL '" });
            write_interval_fields(out, length.abs(), data_type);
        }
        _ => write_scalar(out, value, data_type),
    }
}

fn write_interval_fields(out: &mut Vec<u8>, length: i128, data_type: &DataType) {
    if *data_type == DataType::IntervalYearMonth {
        out.extend(format!("{}-{}' YEAR TO MONTH", length / 12, length % 12).bytes());
        return;
    }
    let seconds = (length / SECOND) as i64;
    write_int(out, seconds / 86_400);
    for (separator, field) in
        [(b' ', seconds / 3600 % 24), (b':', seconds / 60 % 60), (b':', seconds % 60)]
    {
        out.push(separator);
        write_padded(out, field, 2);
    }
    out.extend(
        format!(".{:09}", length % SECOND).trim_end_matches('0').trim_end_matches('.').bytes(),
    );
    out.extend_from_slice(b"' DAY TO SECOND");
}

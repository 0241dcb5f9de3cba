//! Changes a column's type without changing a value: what does not fit is reported, never rounded
//! or cut.

use arrow_buffer::NullBuffer;

use super::limits::{all_within, unbounded};
use super::names::shown;
use super::values::{Misfit, Spelling, read_value};
use crate::base::error::{Result, bail, error};
use crate::expr::{cast, decimal};
use crate::types::format::scalar_text;
use crate::types::parse::{character_count, fit_string};
use crate::types::{
    Column, ColumnBuilder, ColumnData, DataType, Lists, Scalar, StructField, Texts,
};

/// Is told of each row whose value cannot be converted whole, and why.
type ReportRow<'a> = &'a mut dyn FnMut(usize, Misfit);

/// An error names the first value that does not fit.
pub fn convert(column: &Column, from: &DataType, to: &DataType) -> Result<Column> {
    let mut misfits = Vec::new();
    let converted = convert_or_null(column, from, to, &mut |row, _| misfits.push(row))?;
    match misfits.into_iter().min() {
        Some(row) => Err(error!(
            Data,
            "{} {}",
            shown(&scalar_text(&column.scalar(row), from)),
            Misfit::Inexact.reason(to)
        )),
        None => Ok(converted),
    }
}

/// A value that does not fit becomes NULL, and its row is passed to `report`.
pub fn convert_or_null(
    column: &Column,
    from: &DataType,
    to: &DataType,
    report: ReportRow,
) -> Result<Column> {
    if from == to || from.is_string() && matches!(to, DataType::String | DataType::Binary) {
        return Ok(column.clone());
    }
    if column.null_count() == column.len() || *from == DataType::Null {
        return Ok(Column::all_null(to, column.len()));
    }
    // A dictionary is converted once for all its rows. If some value does not fit, the rows that
    // have it must be found, which takes the flat form.
    if let ColumnData::Dictionary { codes, values } = column.data()
        && values.len() <= column.len()
    {
        let mut all_fit = true;
        let values = convert_or_null(values, from, to, &mut |_, _| all_fit = false)?;
        if all_fit {
            return Ok(
                Column::dictionary(codes.clone(), &values.into()).with_more_nulls(column.nulls())
            );
        }
    }
    let column = &column.flatten();
    let converted = match (from, to) {
        (DataType::Struct(from), DataType::Struct(to)) => {
            convert_structs(column, from, to, report)?
        }
        (DataType::Array(_), DataType::Array(_)) | (DataType::Map(..), DataType::Map(..)) => {
            convert_lists(column, from, to, report)?
        }
        (_, DataType::String) if from.is_nested() => (0..column.len())
            .map(|row| scalar_text(&column.scalar(row), from))
            .collect::<Texts>()
            .into(),
        _ if from.is_nested() || to.is_nested() => {
            bail!(Data, "a value of type {from} cannot be read as {to}")
        }
        _ => {
            let converted = convert_scalars(column, from, to)?.with_more_nulls(column.nulls());
            // The new NULLs are the values that did not fit.
            if converted.null_count() > column.null_count() {
                let misfit = if from.is_integer() && to.is_integer() {
                    Misfit::OutOfRange
                } else {
                    Misfit::Inexact
                };
                for row in
                    (0..column.len()).filter(|&row| converted.is_null(row) && !column.is_null(row))
                {
                    report(row, misfit);
                }
            }
            converted
        }
    };
    Ok(converted.with_more_nulls(column.nulls()))
}

/// The digits after the point, if the type is an integer or a DECIMAL.
fn exact_scale(data_type: &DataType) -> Option<u8> {
    if let DataType::Decimal { scale, .. } = data_type {
        Some(*scale)
    } else {
        data_type.is_integer().then_some(0)
    }
}

/// Makes NULL of the rows for which `keep` is false.
fn null_unless(column: Column, keep: impl FnMut(usize) -> bool) -> Column {
    let kept = NullBuffer::new(arrow_buffer::BooleanBuffer::collect_bool(column.len(), keep));
    column.with_more_nulls(Some(&kept))
}

/// Converts a flat column that is not nested. A value that would change becomes NULL.
fn convert_scalars(column: &Column, from: &DataType, to: &DataType) -> Result<Column> {
    if let (Some(from_scale), Some(to_scale), Some(range)) =
        (exact_scale(from), exact_scale(to), to.value_range())
    {
        return Ok(rescaled(column, from_scale, to_scale, range));
    }
    if from.is_text() {
        return Ok(if to.is_text() {
            convert_strings(column, from, to)
        } else {
            parse_strings(column, to)
        });
    }
    if to.is_text() {
        return Ok(convert_strings(&cast(column, from, &DataType::String)?, &DataType::String, to));
    }
    let is_time = |data_type: &DataType| matches!(data_type, DataType::Date | DataType::Timestamp);
    let is_number =
        |data_type: &DataType| data_type.is_numeric() || *data_type == DataType::Boolean;
    if !(is_time(from) && is_time(to) || is_number(from) && is_number(to)) {
        bail!(Data, "a value of type {from} cannot be read as {to}");
    }
    let converted = cast(column, from, to)?;
    // A floating-point column is declared to be approximate, but it still may not change a whole
    // number.
    if to.is_floating() && exact_scale(from) != Some(0) {
        let values = converted.floats();
        let source = from.is_floating().then(|| column.floats());
        // Nor may a value be so large that it becomes infinite, or so small that it becomes zero.
        return Ok(null_unless(converted, |row| match &source {
            Some(source) => {
                values[row].is_finite() == source[row].is_finite()
                    && (values[row] == 0.0) == (source[row] == 0.0)
            }
            None => values[row].is_finite(),
        }));
    }
    // A value was converted exactly if converting it back gives it again.
    let back = cast(&converted, to, from)?;
    Ok(null_unless(converted, |row| back.scalar(row) == column.scalar(row)))
}

/// Moves exact numbers from one scale to another. One that would lose a digit, or fall outside
/// `range`, becomes NULL.
fn rescaled(column: &Column, from: u8, to: u8, range: (i128, i128)) -> Column {
    let needs_narrowing = matches!(column.data(), ColumnData::Wide(_));
    if from == to && !needs_narrowing && all_within(column, range) {
        return column.clone();
    }
    let factor = decimal::power_of_ten(from.abs_diff(to));
    let rescale = |&value: &i128| {
        let value = if to >= from {
            value.checked_mul(factor)
        } else {
            (value % factor == 0).then(|| value / factor)
        };
        value.filter(|value| (range.0..=range.1).contains(value))
    };
    let values: Vec<_> = column.wides().iter().map(rescale).collect();
    null_unless(
        Column::from_wides(values.iter().map(|value| value.unwrap_or(0)).collect()),
        |row| values[row].is_some(),
    )
}

/// Text that is not UTF-8, or is too long for `to`, becomes NULL.
fn convert_strings(column: &Column, from: &DataType, to: &DataType) -> Column {
    let mut column = column.flatten();
    if *from == DataType::Binary {
        let texts = column.texts();
        let valid: Texts =
            texts.iter().map(|text| simdutf8::basic::from_utf8(text).unwrap_or_default()).collect();
        column =
            null_unless(valid.clone().into(), |row| valid.get(row).len() == texts.get(row).len());
    }
    let (DataType::Varchar(length) | DataType::Char(length)) = *to else { return column };
    let texts = column.texts();
    let is_padded = |text: &[u8]| matches!(to, DataType::Char(_)) && text.ends_with(b" ");
    if texts.iter().all(|text| text.len() <= length as usize && !is_padded(text)) {
        return column;
    }
    let fitted: Texts = texts.iter().map(|text| fit_string(text, to)).collect();
    let fits = |row| character_count(fit_string(texts.get(row), &unbounded(to))) <= length as usize;
    null_unless(Column::from(fitted).with_more_nulls(column.nulls()), fits)
}

/// Text that does not spell a value of `to` exactly becomes NULL.
fn parse_strings(column: &Column, to: &DataType) -> Column {
    let mut builder = ColumnBuilder::new(to);
    for text in column.texts().iter() {
        builder
            .push(&read_value(text.trim_ascii(), to, &Spelling::default()).unwrap_or(Scalar::Null));
    }
    builder.finish()
}

/// Fields match by name, or by position if no name is shared.
fn convert_structs(
    column: &Column,
    from: &[StructField],
    to: &[StructField],
    report: ReportRow,
) -> Result<Column> {
    let by_name: Vec<_> =
        to.iter().map(|to| from.iter().position(|from| from.name == to.name)).collect();
    let by_position = by_name.iter().all(Option::is_none) && from.len() == to.len();
    let sources: Vec<_> = if by_position { (0..to.len()).map(Some).collect() } else { by_name };
    let fields: Vec<_> =
        column.fields().iter().map(|field| field.clone().with_more_nulls(column.nulls())).collect();
    // A field that has no place in the new type is a misfit wherever it has a value.
    for (_, dropped) in
        fields.iter().enumerate().filter(|(index, _)| !sources.contains(&Some(*index)))
    {
        for row in (0..column.len()).filter(|&row| !dropped.is_null(row)) {
            report(row, Misfit::Extra);
        }
    }
    let converted = to.iter().zip(sources).map(|(to, source)| match source {
        Some(source) => {
            convert_or_null(&fields[source], &from[source].data_type, &to.data_type, report)
        }
        None => Ok(Column::all_null(&to.data_type, column.len())),
    });
    Ok(Column::new(ColumnData::Struct(converted.collect::<Result<_>>()?), None))
}

/// Converts arrays or maps. A misfit among the items is reported for the row that holds it.
fn convert_lists(
    column: &Column,
    from: &DataType,
    to: &DataType,
    report: ReportRow,
) -> Result<Column> {
    let Lists { offsets, items } = column.lists();
    // Keys that differ in one type may be equal in another, as `"1"` and `"01"` are as numbers.
    let keys_may_collide =
        matches!((from, to), (DataType::Map(a, _), DataType::Map(b, _)) if a != b);
    let from = from.list_item().unwrap_or(DataType::Null);
    let to = to.list_item().unwrap_or(DataType::Null);
    let items = convert_or_null(&items, &from, &to, &mut |item, misfit| {
        // An item may belong to no row, or to a row that is NULL.
        let after = offsets.partition_point(|&offset| offset as usize <= item);
        if (1..offsets.len()).contains(&after) && !column.is_null(after - 1) {
            report(after - 1, misfit);
        }
    })?;
    let given = Lists { offsets, items: items.into() };
    let kept =
        if keys_may_collide { given.clone().with_equal_keys_merged() } else { given.clone() };
    for row in (0..column.len())
        .filter(|&row| kept.range(row).len() < given.range(row).len() && !column.is_null(row))
    {
        report(row, Misfit::Inexact);
    }
    Ok(Column::new(ColumnData::List(kept), None))
}

/// The narrowest type that holds the values of both. Where nothing else does, that is STRING.
pub fn unite(a: &DataType, b: &DataType) -> DataType {
    let digits = |data_type| {
        decimal::precision_and_scale(data_type).filter(|_| exact_scale(data_type).is_some())
    };
    match (a, b) {
        _ if a == b => a.clone(),
        (DataType::Null, other) | (other, DataType::Null) => other.clone(),
        (DataType::Array(a), DataType::Array(b)) => DataType::Array(unite(a, b).into()),
        (DataType::Map(a_key, a_value), DataType::Map(b_key, b_value)) => {
            DataType::Map(unite(a_key, b_key).into(), unite(a_value, b_value).into())
        }
        (DataType::Struct(a), DataType::Struct(b)) => {
            let mut fields = a.to_vec();
            for field in b.iter() {
                match fields.iter_mut().find(|known| known.name == field.name) {
                    Some(known) => known.data_type = unite(&known.data_type, &field.data_type),
                    None => fields.push(field.clone()),
                }
            }
            DataType::Struct(fields.into())
        }
        (DataType::Date, DataType::Timestamp) | (DataType::Timestamp, DataType::Date) => {
            DataType::Timestamp
        }
        _ if a.is_integer() && b.is_integer() => {
            // The wider type has the lower least value.
            if a.value_range() < b.value_range() { a.clone() } else { b.clone() }
        }
        _ if a.is_numeric() && b.is_numeric() => match digits(a).zip(digits(b)) {
            Some(((a_precision, a_scale), (b_precision, b_scale))) => {
                let whole_digits = (a_precision - a_scale).max(b_precision - b_scale);
                let scale = a_scale.max(b_scale);
                DataType::Decimal {
                    precision: (whole_digits + scale).min(DataType::MAX_PRECISION),
                    scale,
                }
            }
            None => DataType::Double,
        },
        (DataType::Binary, other) | (other, DataType::Binary) if other.is_text() => {
            DataType::Binary
        }
        _ => DataType::String,
    }
}

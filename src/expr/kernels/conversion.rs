//! Casts that know which values they lose.
//!
//! [`cast`] gives Hive's value for each row, which may be wrapped, cut or NULL. This file finds the
//! rows for which that is a loss, and then fails, counts them or makes them NULL. What is a loss
//! depends on who asked for the cast:
//!
//! | value | written `CAST` | implicit |
//! |---|---|---|
//! | `300` to TINYINT, `'abcd'` to VARCHAR(3) | lost | lost |
//! | `'n/a'` to INT | NULL | lost |
//! | `1.5` to INT, a time of day to DATE | cut | lost |
//! | `1.005` to DECIMAL(3,2), a long integer to DOUBLE | rounded | rounded |

use super::spark_cast;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::cast::{cast, is_free, keys_may_collide, own_items, without_length_limit};
use super::java_cast::cast_in_style;
use super::lanes::{self, each_valid, null_rows};
use super::number_text::place;
use crate::base::dialect::OnLoss;
use crate::base::error::{Error, Result, error};
use crate::expr::LossTally;
use crate::expr::decimal::{power_of_ten, precision_and_scale};
use crate::expr::tree::{CastKind, CastStyle, Conversion};
use crate::types::format::{literal, scalar_text};
use crate::types::parse::{self, NANOS_PER_DAY};
use crate::types::{Column, ColumnData, DataType, Lists, Scalar, Texts};

/// Whether the cast may lose some value of type `from`.
pub fn can_lose(from: &DataType, to: &DataType, kind: &CastKind) -> bool {
    use DataType::{Array, Boolean, Date, Double, Float, Map, Null, String, Struct, Timestamp};
    let is_implicit = kind.is_implicit();
    match (from, to) {
        _ if *from == Null || is_free(from, to) => false,
        (Array(from), Array(to)) => can_lose(from, to, kind),
        (Map(from_key, from), Map(to_key, to)) => {
            // Two keys that become equal lose an entry.
            let may_lose_entry = is_implicit && !is_free(from_key, to_key);
            may_lose_entry || can_lose(from_key, to_key, kind) || can_lose(from, to, kind)
        }
        (Struct(from), Struct(to)) => from
            .iter()
            .zip(to.iter())
            .any(|(from, to)| can_lose(&from.data_type, &to.data_type, kind)),
        (_, String) => holds_binary(from),
        // CHAR and VARCHAR have a length.
        _ if to.is_string() => true,
        // A written cast makes nonsense NULL, so it loses only a number that is too large.
        _ if from.is_string() => is_implicit || to.is_numeric(),
        (Date, _) => *to != Timestamp,
        (Timestamp, Date) => is_implicit && *kind != CastKind::Argument,
        (Timestamp, Double | Float | Boolean) | (_, Boolean) => is_implicit,
        (_, Timestamp) | (Timestamp, _) => true,
        (_, Float) => *from == Double,
        (_, Double) => false,
        (Float | Double, _) => true,
        _ => exact_number_can_lose(from, to, kind),
    }
}

fn holds_binary(data_type: &DataType) -> bool {
    match data_type {
        DataType::Array(item) => holds_binary(item),
        DataType::Map(key, value) => holds_binary(key) || holds_binary(value),
        DataType::Struct(fields) => fields.iter().any(|field| holds_binary(&field.data_type)),
        other => *other == DataType::Binary,
    }
}

/// Whether all the bytes in a value are UTF-8, as those of a BINARY need not be.
fn is_utf8(value: &Scalar) -> bool {
    match value {
        Scalar::Text(bytes) => str::from_utf8(bytes).is_ok(),
        Scalar::List(parts) | Scalar::Struct(parts) => parts.iter().all(is_utf8),
        _ => true,
    }
}

/// Between booleans, integers and decimals.
fn exact_number_can_lose(from: &DataType, to: &DataType, kind: &CastKind) -> bool {
    let (from_digits, from_scale) = precision_and_scale(from).unwrap_or((1, 0));
    let (to_digits, to_scale) = precision_and_scale(to).unwrap_or((1, 0));
    let whole_digits = from_digits - from_scale;
    if to.is_integer() {
        // An integer type holds only some of the numbers that have as many digits as its greatest.
        return whole_digits >= to_digits || (from_scale > 0 && kind.is_implicit());
    }
    // Rounding up may add a whole digit.
    whole_digits + u8::from(to_scale < from_scale) > to_digits - to_scale
}

/// Converts a column. `source` is what to call it in an error, unless the conversion has a name of
/// its own.
pub fn convert(
    column: &Column,
    [from, to]: [&DataType; 2],
    conversion: &Conversion,
    source: Option<&str>,
    tally: &mut LossTally,
) -> Result<Column> {
    let Converted { values, lost } = convert_any(column, from, to, conversion)?;
    let Some(lost) = lost else { return Ok(values) };
    if conversion.kind == CastKind::Try {
        return Ok(values.with_more_nulls(Some(&NullBuffer::new(!&lost))));
    }
    let first_error = || {
        let row = lost.set_indices().next().unwrap_or_default();
        let error = describe(&column.scalar(row), from, to, &conversion.kind);
        match (&conversion.kind, source) {
            (CastKind::Stored { column }, _) => error.context(format!("column {column}")),
            (_, Some(source)) => error.context(source),
            _ => error,
        }
    };
    tally.lose(conversion.on_loss, lost.count_set_bits(), first_error)?;
    Ok(values)
}

struct Converted {
    values: Column,
    /// The rows whose values were lost, if there are any. None of them was NULL.
    lost: Option<BooleanBuffer>,
}

/// Converts a column of any form, and finds the rows that are lost.
fn convert_any(
    column: &Column,
    from: &DataType,
    to: &DataType,
    conversion: &Conversion,
) -> Result<Converted> {
    // Even a cast of text to BOOLEAN that loses nothing reads its words by the dialect.
    let reads_words = from.is_string() && *to == DataType::Boolean;
    if !can_lose(from, to, &conversion.kind) && !reads_words && conversion.style == CastStyle::Own {
        return Ok(Converted { values: cast(column, from, to)?, lost: None });
    }
    let rows = column.len();
    let converted = match column.data() {
        ColumnData::Constant { value, .. } => {
            let one = convert_any(value, from, to, conversion)?;
            Converted {
                values: one.values.repeat(0, rows),
                lost: one.lost.map(|_| BooleanBuffer::new_set(rows)),
            }
        }
        // An entry that no row uses loses nothing.
        ColumnData::Dictionary { codes, values } if values.len() < rows => {
            let entries = convert_any(values, from, to, conversion)?;
            let lost = entries.lost.map(|lost| lanes::look_up_bits(&lost, codes));
            Converted { values: Column::dictionary(codes.clone(), &Arc::new(entries.values)), lost }
        }
        _ => convert_flat(&column.flatten(), from, to, conversion)?,
    };
    // The slot under a NULL holds no value, so it cannot be lost.
    let lost = match (converted.lost, column.nulls()) {
        (Some(lost), Some(nulls)) => Some(&lost & nulls.inner()),
        (lost, _) => lost,
    };
    let values = converted.values.with_more_nulls(column.nulls());
    Ok(Converted { values, lost: lost.filter(|lost| lost.count_set_bits() > 0) })
}

fn convert_flat(
    column: &Column,
    from: &DataType,
    to: &DataType,
    conversion: &Conversion,
) -> Result<Converted> {
    if is_free(from, to) {
        return Ok(Converted { values: column.clone(), lost: None });
    }
    let kind = &conversion.kind;
    let is_sparks = matches!(conversion.style, CastStyle::Spark | CastStyle::SparkAnsi);
    let (values, lost) = match (column.data(), from, to) {
        _ if is_sparks && !to.is_nested() && spark_cast::differs(from, to) => {
            spark_cast::convert(column, from, to, conversion.style)?
        }
        _ if !is_sparks && conversion.style != CastStyle::Own => {
            in_style(column, from, to, conversion)?
        }
        _ if to.is_string() => to_string(column, from, to)?,
        (ColumnData::List(lists), ..) => return convert_lists(lists, from, to, conversion),
        (ColumnData::Struct(fields), DataType::Struct(from), DataType::Struct(to)) => {
            let mut lost = BooleanBuffer::new_unset(column.len());
            let mut converted = Vec::new();
            for ((field, from), to) in fields.iter().zip(from.iter()).zip(to.iter()) {
                let field = convert_any(field, &from.data_type, &to.data_type, conversion)?;
                if let Some(lost_in_field) = &field.lost {
                    lost = &lost | lost_in_field;
                }
                converted.push(field.values);
            }
            (Column::new(ColumnData::Struct(converted.into()), None), lost)
        }
        (ColumnData::Text(texts), ..) => {
            // The dialects that count losses imitate Hive, and so read text as it does.
            let values = match conversion.on_loss {
                OnLoss::Fail => read_text(column, texts, to)?,
                OnLoss::Count => cast(column, from, to)?,
            };
            let lost = lost_text(texts, &values, to, kind);
            (values, lost)
        }
        _ => {
            let values = cast(column, from, to)?;
            let lost = &null_rows(&values) | &changed_rows(column, &values, from, to, kind);
            (values, lost)
        }
    };
    Ok(Converted { values, lost: Some(lost) })
}

/// The values of an imitated engine's cast, and the rows that it loses.
fn in_style(
    column: &Column,
    from: &DataType,
    to: &DataType,
    conversion: &Conversion,
) -> Result<(Column, BooleanBuffer)> {
    let values = cast_in_style(conversion.style, column, from, to)?;
    let own_values = || cast(column, from, to);
    let lost = match column.data() {
        _ if to.is_string() => return to_string(&values, &DataType::String, to),
        // Text that skep would not read counts as lost, even where the engine makes something of it.
        ColumnData::Text(texts) if !matches!(to, DataType::Date | DataType::Timestamp) => {
            lost_text(texts, &values, to, &conversion.kind)
        }
        ColumnData::Text(texts) => lost_text(texts, &own_values()?, to, &conversion.kind),
        _ => {
            &null_rows(&own_values()?) | &changed_rows(column, &values, from, to, &conversion.kind)
        }
    };
    Ok((values, lost))
}

/// A list is lost if any of its items is.
fn convert_lists(
    lists: &Lists,
    from: &DataType,
    to: &DataType,
    conversion: &Conversion,
) -> Result<Converted> {
    let (from_item, to_item) =
        from.list_item().zip(to.list_item()).expect("only a list converts to a list");
    let before = own_items(lists);
    let items = convert_any(&before.items, &from_item, &to_item, conversion)?;
    let mut after = Lists { offsets: before.offsets.clone(), items: items.values.into() };
    if keys_may_collide(from, to) {
        after = after.with_equal_keys_merged();
    }
    let is_lost = |row: usize| {
        let has_lost_item =
            items.lost.as_ref().is_some_and(|lost| before.range(row).any(|item| lost.value(item)));
        has_lost_item
            || (conversion.kind.is_implicit() && after.range(row).len() < before.range(row).len())
    };
    let lost = BooleanBuffer::collect_bool(before.offsets.len() - 1, is_lost);
    Ok(Converted { values: Column::new(ColumnData::List(after), None), lost: Some(lost) })
}

/// The strings, and the rows that were too long or were not UTF-8.
fn to_string(column: &Column, from: &DataType, to: &DataType) -> Result<(Column, BooleanBuffer)> {
    let whole = cast(column, from, &DataType::String)?;
    let ColumnData::Text(texts) = whole.data() else {
        return Err(error!(Internal, "a flat column did not become text"));
    };
    // A CHAR's padding is no part of its value.
    let unbounded = without_length_limit(to);
    let may_garble = holds_binary(from);
    let is_lost = |row: usize| {
        let text = texts.get(row);
        let is_garbled = may_garble && !is_utf8(&column.scalar(row));
        is_garbled || parse::fit_string(text, to).len() < parse::fit_string(text, &unbounded).len()
    };
    let lost = BooleanBuffer::collect_bool(column.len(), is_lost);
    Ok((cast(&whole, &DataType::String, to)?, lost))
}

/// Like [`cast`], but it reads what Hive misreads: `' 12 '` and `'1e2'` are integers, and `'f'` is
/// false.
fn read_text(column: &Column, texts: &Texts, to: &DataType) -> Result<Column> {
    if *to == DataType::Boolean {
        let truths = texts.iter().map(|text| parse_truth(text).unwrap_or(!text.is_empty()));
        return Ok(truths.collect::<BooleanBuffer>().into());
    }
    let Some((least, greatest)) = to.integer_range() else {
        return cast(column, &DataType::String, to);
    };
    let (values, nulls) = each_valid(texts.len(), column.nulls(), |row| {
        let whole = i64::try_from(place(texts.get(row), 0)?.toward_zero()).ok()?;
        (least..=greatest).contains(&whole).then_some(whole)
    });
    Ok(Column::new(ColumnData::Int(values.into()), nulls))
}

/// The boolean that a word such as `yes` or `f` spells, if it spells one.
fn parse_truth(text: &[u8]) -> Option<bool> {
    let is_among = |words: [&str; 6]| {
        words.iter().any(|word| text.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
    };
    let is_true = is_among(["true", "t", "yes", "y", "on", "1"]);
    (is_true || is_among(["false", "f", "no", "n", "off", "0"])).then_some(is_true)
}

/// The rows in which `values`, read from `texts`, is not what the text spells.
fn lost_text(texts: &Texts, values: &Column, to: &DataType, kind: &CastKind) -> BooleanBuffer {
    let rows_where = |is_lost: &dyn Fn(usize, &[u8]) -> bool| {
        BooleanBuffer::collect_bool(texts.len(), |row| is_lost(row, texts.get(row)))
    };
    if to.is_floating() {
        let floats = values.floats();
        return rows_where(&|row, text| {
            if values.is_null(row) {
                return kind.is_implicit();
            }
            let last = text.trim_ascii().last().copied().unwrap_or_default();
            // Java reads `12d` and `5f` as numbers. Without a written CAST, that cannot be what was
            // meant.
            let has_suffix = b"dDfF".contains(&last);
            // An infinity is an overflow, unless the text is `Infinity`.
            let overflows = floats[row].is_infinite() && last != b'y';
            (has_suffix && kind.is_implicit()) || overflows
        });
    }
    if !kind.is_implicit() {
        // Text that spells no value is NULL. Only a number that is too large is lost.
        return rows_where(&|row, text| values.is_null(row) && spells_too_large(text, to));
    }
    // An implicit cast loses whatever became NULL, and whatever was read only in part.
    let is_cut: &dyn Fn(usize, &[u8]) -> bool = match to {
        DataType::Boolean => &|row, text| parse_truth(text) != values.scalar(row).as_bool(),
        DataType::Date if *kind != CastKind::Argument => {
            &|_, text| time_in_utc(text).is_none_or(|time| time % i128::from(NANOS_PER_DAY) != 0)
        }
        DataType::Timestamp => &|_, text| time_in_utc(text).is_none(),
        _ if to.is_integer() => &|_, text| place(text, 0).is_none_or(|number| !number.is_exact),
        _ => &|_, _| false,
    };
    rows_where(&|row, text| values.is_null(row) || is_cut(row, text))
}

/// For text that a cast to `to` made NULL: whether that is because it spells too large a number.
fn spells_too_large(text: &[u8], to: &DataType) -> bool {
    let Some(number) = place(text, 0) else { return false };
    match to.integer_range() {
        Some((least, greatest)) => {
            !(least.into()..=greatest.into()).contains(&number.toward_zero())
        }
        None => to.is_numeric(),
    }
}

/// The time that the text spells, unless it names a zone other than UTC, which a cast would drop.
fn time_in_utc(text: &[u8]) -> Option<i128> {
    let mut rest = text.trim_ascii();
    let time = parse::take_timestamp(&mut rest)?;
    (rest.is_empty() || parse::parse_offset(rest.trim_ascii()) == Some(0)).then_some(time)
}

/// The rows in which a number, a boolean or a time became some other value, as opposed to NULL.
fn changed_rows(
    column: &Column,
    values: &Column,
    from: &DataType,
    to: &DataType,
    kind: &CastKind,
) -> BooleanBuffer {
    let rows = column.len();
    let is_implicit = kind.is_implicit();
    let has_remainder = |unit: i128| column.wides().iter().map(|value| value % unit != 0).collect();
    // How the number 1 is held in `from`.
    let unit = power_of_ten(precision_and_scale(from).map_or(0, |(_, scale)| scale));
    match (from, to) {
        (DataType::Timestamp, DataType::Date) => has_remainder(NANOS_PER_DAY.into()),
        // A number may count seconds or milliseconds, so only a written CAST makes a time of it, or
        // the reverse.
        (DataType::Timestamp, _) | (_, DataType::Timestamp) if is_implicit => {
            BooleanBuffer::new_set(rows)
        }
        (DataType::Boolean | DataType::Date | DataType::Timestamp, _) => {
            BooleanBuffer::new_unset(rows)
        }
        // Only 0 and 1 are booleans.
        (_, DataType::Boolean) if from.is_floating() => {
            lanes::test(&column.floats(), |x| x != 0.0 && x != 1.0)
        }
        (_, DataType::Boolean) => {
            column.wides().iter().map(|&value| value != 0 && value != unit).collect()
        }
        (_, DataType::Float) => {
            lanes::test_pairs(&column.floats(), &values.floats(), |old, new| {
                old.is_finite() && new.is_infinite()
            })
        }
        _ => match to.integer_range() {
            Some(_) if from.is_integer() => {
                lanes::test_pairs(&column.ints(), &values.ints(), |old, new| old != new)
            }
            Some((least, _)) if from.is_floating() => {
                // The least integer is minus a power of two, which a double holds exactly, unlike
                // the greatest.
                let bound = -(least as f64);
                let fits = move |x: f64| {
                    x.trunc() >= -bound && x < bound && (!is_implicit || x.trunc() == x)
                };
                lanes::test(&column.floats(), move |x| !fits(x))
            }
            Some(_) if is_implicit => has_remainder(unit),
            _ => BooleanBuffer::new_unset(rows),
        },
    }
}

/// Says why a value is lost, and what to write instead.
fn describe(value: &Scalar, from: &DataType, to: &DataType, kind: &CastKind) -> Error {
    const MAX_SHOWN_BYTES: usize = 60;
    let mut shown = if from.is_numeric() { scalar_text(value, from) } else { literal(value, from) };
    if shown.len() > MAX_SHOWN_BYTES {
        shown = format!("{}...", &shown[..shown.floor_char_boundary(MAX_SHOWN_BYTES)]);
    }
    // What a written CAST makes of the value tells which kind of loss this is.
    let written = Conversion { kind: CastKind::Written, ..Conversion::TRY };
    let cast = convert_any(&Column::constant(value, from, 1), from, to, &written);
    let name = to.to_string().to_uppercase();
    match cast {
        // A written CAST would give NULL, or would guess at a word: the text spells no such value.
        Ok(Converted { values, lost: None })
            if values.is_null(0) || *to == DataType::Boolean && from.is_string() =>
        {
            let hint = match to {
                DataType::Boolean => "compare it with a string".into(),
                _ => format!("TRY_CAST(... AS {name}) makes it NULL"),
            };
            error!(Data, "{shown} is not a valid {to}").with_hint(hint)
        }
        // A written CAST would cut the value and accept that.
        Ok(Converted { values, lost: None }) if kind.is_implicit() => {
            let result = scalar_text(&values.scalar(0), to);
            error!(Data, "{shown} would become {result} as {to}")
                .with_hint(format!("if that is meant, write CAST(... AS {name})"))
        }
        _ if !is_utf8(value) => {
            error!(Data, "{shown} is not UTF-8").with_hint("use decode, base64 or hex")
        }
        _ if to.is_string() => error!(Data, "{shown} does not fit {to}")
            .with_hint("use a longer type, or cut it with substr"),
        _ => error!(Data, "{shown} does not fit {to}")
            .with_hint(format!("use a wider type, or TRY_CAST(... AS {name}) to make it NULL")),
    }
}

//! Wraps an expression in a cast, and records on it what becomes of a value that does not fit.

use super::kernels::cast::can_cast;
use super::kernels::conversion::can_lose;
use super::kernels::spark_cast;
use super::{CastKind, CastStyle, Conversion, Expr, Op, with_emulate_hint};
use crate::base::dialect::values::{Casts, MathArguments};
use crate::base::dialect::{Dialect, OnAmbiguity, OnLoss};
use crate::base::error::{Result, bail, error};
use crate::types::{DataType, Scalar};

/// A cast that the statement does not spell out. An error if no value of the type could convert.
pub fn implicit_cast(value: Expr, to: &DataType, dialect: Dialect) -> Result<Expr> {
    cast(value, to, CastKind::Implicit, dialect)
}

/// A cast of any kind. An error if no value of the type could convert.
pub fn cast(value: Expr, to: &DataType, kind: CastKind, dialect: Dialect) -> Result<Expr> {
    // An empty array is an array of any type, and likewise a map.
    if is_empty_collection(&value)
        && std::mem::discriminant(&value.data_type) == std::mem::discriminant(to)
    {
        return Ok(Expr { data_type: to.clone(), ..value });
    }
    if !can_cast(&value.data_type, to) {
        bail!(Invalid, "cannot cast {} to {to}", value.data_type);
    }
    // Structs convert by position, which is probably not meant if the names say otherwise.
    if kind.is_implicit()
        && dialect.on_ambiguity == OnAmbiguity::Refuse
        && let Some(name) = moved_field(&value.data_type, to)
    {
        let error = error!(
            Invalid,
            "the field {name} has one place in {} and another in {to}", value.data_type
        );
        return Err(with_emulate_hint(
            error.with_hint("give the fields in one order, or CAST to match them by position"),
        ));
    }
    Ok(convert(value, to, kind, dialect))
}

/// Like [`cast`], for a cast that is known to be legal.
pub(super) fn convert(value: Expr, to: &DataType, kind: CastKind, dialect: Dialect) -> Expr {
    if value.data_type == *to {
        return value;
    }
    if dialect.values.casts != Casts::Own {
        return convert_as_spark(value, to, kind, dialect);
    }
    let through_double = dialect.values.math_arguments == MathArguments::ThroughDouble;
    let value = match (&value.data_type, to) {
        (DataType::Float, DataType::Timestamp)
        | (DataType::Timestamp, DataType::Decimal { .. })
            if through_double =>
        {
            value.cast(&DataType::Double).folded()
        }
        _ => value,
    };
    let style = CastStyle::of(&value.data_type, to, &kind, dialect.values);
    convert_in_style(value, to, kind, style, dialect)
}

/// Spark has one cast, whoever asks for it. Into a table, and under TRY_CAST, it is the strict one.
fn convert_as_spark(value: Expr, to: &DataType, kind: CastKind, dialect: Dialect) -> Expr {
    let is_strict = matches!(kind, CastKind::Try | CastKind::Stored { .. })
        || dialect.values.casts == Casts::SparkAnsi;
    let on_loss = if is_strict { OnLoss::Fail } else { OnLoss::Count };
    let kind = if kind == CastKind::Try { kind } else { CastKind::Written };
    if !spark_cast::differs(&value.data_type, to) {
        return convert_in_style(value, to, kind, CastStyle::Own, Dialect { on_loss, ..dialect });
    }
    let style = if is_strict { CastStyle::SparkAnsi } else { CastStyle::Spark };
    Expr::new(Op::Cast(Conversion { kind, on_loss, style }), vec![value], to.clone()).folded()
}

pub(super) fn convert_in_style(
    value: Expr,
    to: &DataType,
    kind: CastKind,
    style: CastStyle,
    dialect: Dialect,
) -> Expr {
    // Hive reads some words as other booleans than skep does, so that cast keeps its dialect
    // although it loses nothing.
    let reads_words =
        value.data_type.is_string() && *to == DataType::Boolean && dialect.on_loss == OnLoss::Count;
    let needs_no_policy =
        kind == CastKind::Try || !(can_lose(&value.data_type, to, &kind) || reads_words);
    let conversion = if needs_no_policy {
        Conversion { style, ..Conversion::TRY }
    } else {
        Conversion { kind, on_loss: dialect.on_loss, style }
    };
    Expr::new(Op::Cast(conversion), vec![value], to.clone()).folded()
}

/// The name of a struct field that is in both types, but at different positions.
fn moved_field<'t>(from: &'t DataType, to: &DataType) -> Option<&'t str> {
    match (from, to) {
        (DataType::Array(from), DataType::Array(to))
        | (DataType::Map(_, from), DataType::Map(_, to)) => moved_field(from, to),
        (DataType::Struct(from), DataType::Struct(to)) => {
            from.iter().zip(to.iter()).find_map(|(source, target)| {
                let is_moved =
                    source.name != target.name && to.iter().any(|other| other.name == source.name);
                if is_moved {
                    Some(source.name.as_str())
                } else {
                    moved_field(&source.data_type, &target.data_type)
                }
            })
        }
        _ => None,
    }
}

/// Whether the value is `array()` or `map()`. Their item type is STRING only by default, so it
/// should not decide anything.
pub(super) fn is_empty_collection(value: &Expr) -> bool {
    matches!(value.as_literal(), Some(Scalar::List(items)) if items.is_empty())
}

//! Wraps an expression in a cast, and records on it what becomes of a value that does not fit.

use super::kernels::cast::can_cast;
use super::kernels::conversion::can_lose;
use super::{CastKind, Conversion, Expr, Op, or_emulate};
use crate::base::dialect::{Dialect, OnAmbiguity, OnLoss};
use crate::base::error::{Result, bail, error};
use crate::types::{DataType, Scalar};

/// A conversion that nobody wrote. An error if no value of the type could convert.
pub fn implicit_cast(value: Expr, to: &DataType, dialect: Dialect) -> Result<Expr> {
    cast(value, to, CastKind::Implicit, dialect)
}

/// An error if no value of the type could convert.
pub fn cast(value: Expr, to: &DataType, kind: CastKind, dialect: Dialect) -> Result<Expr> {
    if is_empty_collection(&value)
        && std::mem::discriminant(&value.data_type) == std::mem::discriminant(to)
    {
        return Ok(Expr { data_type: to.clone(), ..value });
    }
    if !can_cast(&value.data_type, to) {
        bail!(Invalid, "cannot cast {} to {to}", value.data_type);
    }
    if kind.is_implicit()
        && dialect.on_ambiguity == OnAmbiguity::Refuse
        && let Some(name) = moved_field(&value.data_type, to)
    {
        let error = error!(
            Invalid,
            "the field {name} has one place in {} and another in {to}", value.data_type
        );
        return Err(or_emulate(
            error.with_hint("give the fields in one order, or CAST to match them by position"),
        ));
    }
    Ok(convert(value, to, kind, dialect))
}

/// A cast that is known to be legal.
pub(super) fn convert(value: Expr, to: &DataType, kind: CastKind, dialect: Dialect) -> Expr {
    if value.data_type == *to {
        return value;
    }
    // Hive reads some words as other booleans than skep does, so that cast keeps its dialect
    // although it loses nothing.
    let reads_words =
        value.data_type.is_string() && *to == DataType::Boolean && dialect.on_loss == OnLoss::Count;
    let is_plain = kind == CastKind::Try || !(can_lose(&value.data_type, to, &kind) || reads_words);
    let conversion =
        if is_plain { Conversion::TRY } else { Conversion { kind, on_loss: dialect.on_loss } };
    Expr::new(Op::Cast(conversion), vec![value], to.clone()).folded()
}

/// A field that matching by position would put under another name, although both structs have its
/// own.
fn moved_field<'t>(from: &'t DataType, to: &DataType) -> Option<&'t str> {
    match (from, to) {
        (DataType::Array(from), DataType::Array(to))
        | (DataType::Map(_, from), DataType::Map(_, to)) => moved_field(from, to),
        (DataType::Struct(from), DataType::Struct(to)) => {
            from.iter().zip(to.iter()).find_map(|(own, opposite)| {
                let is_moved =
                    own.name != opposite.name && to.iter().any(|other| other.name == own.name);
                if is_moved {
                    Some(own.name.as_str())
                } else {
                    moved_field(&own.data_type, &opposite.data_type)
                }
            })
        }
        _ => None,
    }
}

/// `array()` and `map()` hold strings only for want of anything better.
pub(super) fn is_empty_collection(value: &Expr) -> bool {
    matches!(value.as_literal(), Some(Scalar::List(items)) if items.is_empty())
}

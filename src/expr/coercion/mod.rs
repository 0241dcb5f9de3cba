//! Hive's typing rules: constructors that check their operands and add the casts that are needed.
//!
//! Each gives a literal if all its operands are literals, so a constant is always seen for what it is.

mod arithmetic;
mod comparison;
mod number_and_text;

use std::sync::Arc;

pub use arithmetic::arithmetic;
pub use comparison::{compare, in_list};
pub(super) use number_and_text::as_number;

use super::decimal::precision_and_scale;
use super::kernels::cast::can_cast;
use super::kernels::conversion::can_lose;
pub use super::scalar::{cast_with_format, field_access, subscript};
use super::{CastKind, Conversion, Expr, Op, or_emulate};
use crate::base::dialect::{Dialect, MixedTypes, OnAmbiguity, OnLoss};
use crate::base::error::{Result, bail, error};
use crate::types::{DataType, Scalar, StructField};

/// The type of a UNION column, or of the branches of a CASE.
pub fn common_type(a: &DataType, b: &DataType, dialect: Dialect) -> Option<DataType> {
    match dialect.mixed_types {
        MixedTypes::Exact => unrounded_common_type(a, b),
        MixedTypes::Rounded => rounded_common_type(a, b),
    }
}

/// Hive's common type, which past 38 digits gives up a fraction rather than whole digits.
pub fn rounded_common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    united(a, b, common_number)
}

/// The common type that gives up whole digits rather than a fraction. A number that is too large for it is noticed,
/// whereas rounding would make unequal numbers equal without a word.
pub fn unrounded_common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    united(a, b, |a, b| {
        match (common_number(a, b), precision_and_scale(a).zip(precision_and_scale(b))) {
            (DataType::Decimal { precision, .. }, Some((a, b))) => {
                DataType::Decimal { precision, scale: a.1.max(b.1) }
            }
            (common, _) => common,
        }
    })
}

fn united(
    a: &DataType,
    b: &DataType,
    numbers: fn(&DataType, &DataType) -> DataType,
) -> Option<DataType> {
    use DataType::{Array, Char, Date, Map, Null, String, Struct, Timestamp, Varchar};
    let shared = |a: &DataType, b: &DataType| united(a, b, numbers).map(Arc::new);
    let prints = |other: &DataType| {
        other.is_string() || other.is_numeric() || matches!(other, Date | Timestamp)
    };
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Char(a), Char(b)) => Char(*a.max(b)),
        (Char(a) | Varchar(a), Char(b) | Varchar(b)) => Varchar(*a.max(b)),
        (Array(a), Array(b)) => Array(shared(a, b)?),
        (Map(a_key, a), Map(b_key, b)) => Map(shared(a_key, b_key)?, shared(a, b)?),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            let field = |(a, b): (&StructField, &StructField)| {
                Some(StructField {
                    name: a.name.clone(),
                    data_type: united(&a.data_type, &b.data_type, numbers)?,
                })
            };
            Struct(a.iter().zip(b.iter()).map(field).collect::<Option<_>>()?)
        }
        _ if a.is_numeric() && b.is_numeric() => numbers(a, b),
        _ if a.is_string() && prints(b) || b.is_string() && prints(a) => String,
        _ => return None,
    })
}

/// The later of two numeric types in Hive's order: the integers, DECIMAL, FLOAT, DOUBLE.
fn common_number(a: &DataType, b: &DataType) -> DataType {
    match precision_and_scale(a).zip(precision_and_scale(b)) {
        Some((first, second)) if a.is_integer() && b.is_integer() => {
            if first >= second { a } else { b }.clone()
        }
        Some((a, b)) => {
            let whole = (a.0 - a.1).max(b.0 - b.1);
            let scale = a.1.max(b.1).min(DataType::MAX_PRECISION - whole);
            DataType::Decimal { precision: whole + scale, scale }
        }
        None if [a, b].contains(&&DataType::Double) => DataType::Double,
        None => DataType::Float,
    }
}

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
    // Hive reads some words as other booleans than skep does, so that cast keeps its dialect although it loses nothing.
    let reads_words =
        value.data_type.is_string() && *to == DataType::Boolean && dialect.on_loss == OnLoss::Count;
    let is_plain = kind == CastKind::Try || !(can_lose(&value.data_type, to, &kind) || reads_words);
    let conversion =
        if is_plain { Conversion::TRY } else { Conversion { kind, on_loss: dialect.on_loss } };
    Expr::new(Op::Cast(conversion), vec![value], to.clone()).folded()
}

/// A field that matching by position would put under another name, although both structs have its own.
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
fn is_empty_collection(value: &Expr) -> bool {
    matches!(value.as_literal(), Some(Scalar::List(items)) if items.is_empty())
}

/// Casts `values` to their common type, which is returned too. `what` names them in an error.
pub(super) fn unify(
    values: Vec<Expr>,
    what: &str,
    dialect: Dialect,
) -> Result<(Vec<Expr>, DataType)> {
    let mut common = DataType::Null;
    for value in values.iter().filter(|value| !is_empty_collection(value)) {
        match common_type(&common, &value.data_type, dialect) {
            Some(wider) => common = wider,
            None => bail!(Invalid, "{what} have no common type: {common} and {}", value.data_type),
        }
    }
    if let (DataType::Null, Some(empty)) =
        (&common, values.iter().find(|value| is_empty_collection(value)))
    {
        common = empty.data_type.clone();
    }
    Ok((
        values
            .into_iter()
            .map(|value| implicit_cast(value, &common, dialect))
            .collect::<Result<_>>()?,
        common,
    ))
}

/// For WHERE, ON and the operands of AND, OR and NOT. As in Hive 4, a number or a string is cast.
pub fn condition(value: Expr, dialect: Dialect) -> Result<Expr> {
    let given = &value.data_type;
    if !(given.is_numeric()
        || given.is_string()
        || matches!(given, DataType::Boolean | DataType::Null))
    {
        bail!(Invalid, "a condition must be boolean, and {value} is {}", value.data_type);
    }
    // Any number but zero is true.
    let kind = if given.is_numeric() { CastKind::Written } else { CastKind::Implicit };
    Ok(convert(value, &DataType::Boolean, kind, dialect))
}

pub fn case(
    branches: Vec<(Expr, Expr)>,
    otherwise: Option<Expr>,
    dialect: Dialect,
) -> Result<Expr> {
    let (conditions, mut values): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
    values.push(otherwise.unwrap_or(Expr::null(DataType::Null)));
    let (values, data_type) = unify(values, "the branches of a conditional", dialect)?;
    let mut conditions = conditions.into_iter();
    let mut args = Vec::new();
    for value in values {
        args.extend(conditions.next().map(|next| condition(next, dialect)).transpose()?);
        args.push(value);
    }
    Ok(Expr::new(Op::Case, args, data_type).folded())
}

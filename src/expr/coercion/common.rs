//! The common type of several values, such as the branches of a CASE or the operands of `+`.

use std::sync::Arc;

use crate::base::dialect::{Dialect, MixedTypes};
use crate::base::error::{Result, bail};
use crate::expr::binding::ScalarCall;
use crate::expr::casting::{implicit_cast, is_empty_collection};
use crate::expr::decimal::precision_and_scale;
use crate::expr::{Expr, refusals};
use crate::types::{DataType, StructField};

/// The type of a UNION column, or of the branches of a CASE.
pub fn common_type(a: &DataType, b: &DataType, dialect: Dialect) -> Option<DataType> {
    let has_decimal = [a, b].iter().any(|it| matches!(it, DataType::Decimal { .. }));
    let [a, b] = [a, b].map(|it| if has_decimal { widened_as_decimal(it, dialect) } else { it });
    match dialect.mixed_types {
        MixedTypes::Exact => unrounded_common_type(a, b),
        MixedTypes::Rounded => rounded_common_type(a, b),
        MixedTypes::TowardStrings => {
            common_type_by(a, b, |a, b| of_numbers(a, b, without_float_beside_decimal))
        }
        MixedTypes::FromStrings => common_type_by(a, b, by_ansi_rules),
    }
}

/// Beside a decimal, Spark gives a BIGINT one more digit than it needs.
pub fn widened_as_decimal(data_type: &DataType, dialect: Dialect) -> &DataType {
    let is_spark =
        matches!(dialect.mixed_types, MixedTypes::TowardStrings | MixedTypes::FromStrings);
    if is_spark && *data_type == DataType::BigInt {
        &DataType::Decimal { precision: 20, scale: 0 }
    } else {
        data_type
    }
}

/// Hive's common type. Where a decimal would need more than 38 digits, it keeps the whole digits
/// and shortens the fraction.
pub fn rounded_common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    common_type_by(a, b, |a, b| of_numbers(a, b, common_number))
}

/// The common type that keeps the fraction of a decimal, and gives up whole digits instead. A
/// number that is too large for it is reported, whereas rounding would silently make unequal
/// numbers equal.
pub fn unrounded_common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    common_type_by(a, b, |a, b| of_numbers(a, b, unrounded_common_number))
}

fn unrounded_common_number(a: &DataType, b: &DataType) -> DataType {
    match (common_number(a, b), precision_and_scale(a), precision_and_scale(b)) {
        (DataType::Decimal { precision, .. }, Some((_, a_scale)), Some((_, b_scale))) => {
            DataType::Decimal { precision, scale: a_scale.max(b_scale) }
        }
        (common, ..) => common,
    }
}

fn of_numbers(
    a: &DataType,
    b: &DataType,
    common: fn(&DataType, &DataType) -> DataType,
) -> Option<DataType> {
    (a.is_numeric() && b.is_numeric()).then(|| common(a, b))
}

fn without_float_beside_decimal(a: &DataType, b: &DataType) -> DataType {
    let has_decimal = [a, b].iter().any(|it| matches!(it, DataType::Decimal { .. }));
    match common_number(a, b) {
        DataType::Float if has_decimal => DataType::Double,
        common => common,
    }
}

fn by_ansi_rules(a: &DataType, b: &DataType) -> Option<DataType> {
    let other = match (a.is_string(), b.is_string()) {
        (true, false) => b,
        (false, true) => a,
        _ => {
            return of_numbers(a, b, common_number)
                .map(|it| if it == DataType::Float { DataType::Double } else { it });
        }
    };
    match other {
        _ if other.is_integer() => Some(DataType::BigInt),
        _ if other.is_numeric() => Some(DataType::Double),
        _ => (!other.is_nested()).then(|| other.clone()),
    }
}

/// The common type of any two types, if there is one. `of_scalars` gives that of two numeric types,
/// and of any others that have a rule of their own, also inside arrays, maps and structs.
fn common_type_by(
    a: &DataType,
    b: &DataType,
    of_scalars: fn(&DataType, &DataType) -> Option<DataType>,
) -> Option<DataType> {
    use DataType::{Array, Char, Date, Map, Null, String, Struct, Timestamp, Varchar};
    let of_items = |a: &DataType, b: &DataType| common_type_by(a, b, of_scalars).map(Arc::new);
    let converts_to_string = |other: &DataType| {
        other.is_string() || other.is_numeric() || matches!(other, Date | Timestamp)
    };
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Char(a), Char(b)) => Char(*a.max(b)),
        (Char(a) | Varchar(a), Char(b) | Varchar(b)) => Varchar(*a.max(b)),
        (Array(a), Array(b)) => Array(of_items(a, b)?),
        (Map(a_key, a), Map(b_key, b)) => Map(of_items(a_key, b_key)?, of_items(a, b)?),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            // Fields are matched by position, and keep the names of the first struct.
            let field = |(a, b): (&StructField, &StructField)| {
                Some(StructField {
                    name: a.name.clone(),
                    data_type: common_type_by(&a.data_type, &b.data_type, of_scalars)?,
                })
            };
            Struct(a.iter().zip(b.iter()).map(field).collect::<Option<_>>()?)
        }
        _ if let Some(common) = of_scalars(a, b) => common,
        _ if a.is_string() && converts_to_string(b) || b.is_string() && converts_to_string(a) => {
            String
        }
        _ => return None,
    })
}

/// The later of two numeric types in Hive's order: the integers, DECIMAL, FLOAT, DOUBLE.
pub fn common_number(a: &DataType, b: &DataType) -> DataType {
    match precision_and_scale(a).zip(precision_and_scale(b)) {
        Some((first, second)) if a.is_integer() && b.is_integer() => {
            if first >= second { a } else { b }.clone()
        }
        Some(((a_precision, a_scale), (b_precision, b_scale))) => {
            let whole = (a_precision - a_scale).max(b_precision - b_scale);
            let scale = a_scale.max(b_scale).min(DataType::MAX_PRECISION - whole);
            DataType::Decimal { precision: whole + scale, scale }
        }
        None if [a, b].contains(&&DataType::Double) => DataType::Double,
        None => DataType::Float,
    }
}

/// Casts `values` to their common type, which is returned too. `what` names them in an error.
pub fn unify(values: Vec<Expr>, what: &str, dialect: Dialect) -> Result<(Vec<Expr>, DataType)> {
    // `array()` and `map()` fit any collection, so their type counts only if nothing else has one.
    let mut common = DataType::Null;
    for value in values.iter().filter(|value| !is_empty_collection(value)) {
        refusals::check_common_type(&common, &value.data_type, dialect)?;
        match common_type(&common, &value.data_type, dialect) {
            Some(wider) => common = wider,
            None => bail!(Invalid, "{what} have no common type: {common} and {}", value.data_type),
        }
    }
    if common == DataType::Null
        && let Some(empty) = values.iter().find(|value| is_empty_collection(value))
    {
        common = empty.data_type.clone();
    }
    let converted = values.into_iter().map(|value| implicit_cast(value, &common, dialect));
    Ok((converted.collect::<Result<_>>()?, common))
}

/// Like [`unify`], for all the arguments of a call.
pub fn unify_args(call: &mut ScalarCall, what: &str) -> Result<DataType> {
    let (args, common) = unify(std::mem::take(&mut call.args), what, call.dialect)?;
    call.args = args;
    Ok(common)
}

/// The type of a value that a loop carries from one turn to the next, given what it is now and what
/// a turn makes of it. A decimal keeps its scale, which a product would raise without end.
pub fn carried_type(now: &DataType, next: &DataType, dialect: Dialect) -> Option<DataType> {
    let common = common_type(now, next, dialect)?;
    Some(match (now, &common) {
        (DataType::Decimal { scale, .. }, DataType::Decimal { .. }) if common != *now => {
            DataType::Decimal { precision: DataType::MAX_PRECISION, scale: *scale }
        }
        _ => common,
    })
}

//! The common type of several values, such as the branches of a CASE or the operands of `+`.

use std::sync::Arc;

use crate::base::dialect::{Dialect, MixedTypes};
use crate::base::error::{Result, bail};
use crate::expr::Expr;
use crate::expr::casting::{implicit_cast, is_empty_collection};
use crate::expr::decimal::precision_and_scale;
use crate::types::{DataType, StructField};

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

/// The common type that gives up whole digits rather than a fraction. A number that is too large
/// for it is noticed, whereas rounding would make unequal numbers equal without a word.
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
pub fn common_number(a: &DataType, b: &DataType) -> DataType {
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

/// Casts `values` to their common type, which is returned too. `what` names them in an error.
pub fn unify(values: Vec<Expr>, what: &str, dialect: Dialect) -> Result<(Vec<Expr>, DataType)> {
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

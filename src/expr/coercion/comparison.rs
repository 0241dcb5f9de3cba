//! The types of comparisons.
//!
//! Wherever the answer is the same, a literal is converted to the other operand's type, so that a
//! column needs no cast and the filter can reach the scan. For an INT `n` and a DATE `d`:
//!
//! ```text
//! n < 2.5                                  n <= 2
//! n >= 2.5                                 n > 2
//! n = 2.5                                  both are cast: no INT means the same
//! d < TIMESTAMP '2024-05-01 12:00:00'      d <= DATE '2024-05-01'
//! ```

use super::common::common_type;
use super::{as_number, converting, rounded_common_type, unrounded_common_type};
use crate::base::dialect::values::Comparisons;
use crate::base::dialect::{Dialect, MixedTypes};
use crate::base::error::{Result, bail};
use crate::expr::binding::ScalarCall;
use crate::expr::casting::{cast, convert};
use crate::expr::decimal::{fits_precision, power_of_ten, precision_and_scale, rescale};
use crate::expr::kernels::cast::{cast_to_compare, without_length_limit};
use crate::expr::{CastKind, Expr, Op, refusals};
use crate::sql::Comparison;
use crate::types::parse::{self, NANOS_PER_DAY};
use crate::types::{DataType, Scalar};

/// Binds `left comparison right`.
pub fn compare(comparison: Comparison, left: Expr, right: Expr, dialect: Dialect) -> Result<Expr> {
    if let Some((lefts, rights)) = row_values(&left).zip(row_values(&right)) {
        return compare_rows(comparison, lefts, rights, dialect);
    }
    refusals::check_comparison(&left.data_type, &right.data_type, dialect)?;
    if dialect.values.comparisons == Comparisons::Converting {
        return compare_converting(comparison, left, right, dialect);
    }
    compare_values(comparison, left, right, dialect)
}

/// See [`converting`].
fn compare_converting(
    comparison: Comparison,
    left: Expr,
    right: Expr,
    dialect: Dialect,
) -> Result<Expr> {
    let common = converting::comparison_type(&left.data_type, &right.data_type);
    let may_become_null = left.data_type.is_string() != right.data_type.is_string();
    if comparison == Comparison::NullSafeEqual && may_become_null {
        // Only the operands' own NULLs are safe, and not those that a conversion makes.
        let is_null = [&left, &right].map(|operand| operand.clone().null_test().folded());
        let equal = compare_converting(Comparison::Equal, left, right, dialect)?;
        let branches =
            vec![Expr::any(is_null.clone()).folded(), Expr::all(is_null).folded(), equal];
        return Ok(Expr::new(Op::Case, branches, DataType::Boolean).folded());
    }
    // The standard rules are kept wherever they agree, since they leave a column without a cast.
    let has_own_type =
        |operand: &Expr| matches!(operand.data_type, DataType::Boolean | DataType::Date);
    if matches!(common, DataType::Double | DataType::String)
        && [&left, &right].into_iter().any(has_own_type)
    {
        let [left, right] =
            [left, right].map(|operand| cast(operand, &common, CastKind::Written, dialect));
        return Ok(left?.compare(comparison, right?).folded());
    }
    compare_values(comparison, left, right, dialect)
}

/// Compares two values that are not rows.
fn compare_values(
    comparison: Comparison,
    mut left: Expr,
    mut right: Expr,
    dialect: Dialect,
) -> Result<Expr> {
    if dialect.mixed_types == MixedTypes::Exact {
        right = without_rounding(right, comparison, &left.data_type, dialect)?;
        left = without_rounding(left, comparison.flipped(), &right.data_type, dialect)?;
    }
    if let Some(common) = type_for_spark(&left.data_type, &right.data_type, dialect) {
        left = convert(left, &common, CastKind::Implicit, dialect);
        right = convert(right, &common, CastKind::Implicit, dialect);
    }
    // Two midnights compare as their dates do, which takes the casts away.
    let (left, right) = match (as_date(&left), as_date(&right)) {
        (Some(left), Some(right)) => (left.clone(), right.clone()),
        _ => (left, right),
    };

    // Try to convert a literal on the right, and then one on the left. Of two literals, a CHAR
    // keeps its type, so that trailing spaces are ignored.
    let keeps_right = matches!(right.data_type, DataType::Char(_)) && left.as_literal().is_some();
    if let Some((comparison, literal)) = convert_literal(comparison, &left.data_type, &right)
        && !keeps_right
    {
        return Ok(left.compare(comparison, literal).folded());
    }
    if let Some((comparison, literal)) =
        convert_literal(comparison.flipped(), &right.data_type, &left)
    {
        return Ok(literal.compare(comparison.flipped(), right).folded());
    }

    let Some(common) = comparison_type(&left.data_type, &right.data_type) else {
        bail!(Invalid, "cannot compare {} with {}", left.data_type, right.data_type);
    };
    let left = comparable(left, &common, dialect)?;
    let right = comparable(right, &common, dialect)?;
    Ok(left.compare(comparison, right).folded())
}

/// The type in which Spark's rules compare a string or a FLOAT with another type, under those rules.
fn type_for_spark(a: &DataType, b: &DataType, dialect: Dialect) -> Option<DataType> {
    let has_one_string = a.is_string() != b.is_string() && ![a, b].contains(&&DataType::Null);
    let other = if a.is_string() { b } else { a };
    match dialect.mixed_types {
        MixedTypes::Exact | MixedTypes::Rounded => None,
        _ if a.is_nested() || b.is_nested() => None,
        MixedTypes::TowardStrings if has_one_string => match other {
            DataType::Decimal { .. } => Some(DataType::Double),
            other => Some(other.clone()),
        },
        _ if has_one_string || [a, b].contains(&&DataType::Float) => common_type(a, b, dialect),
        _ => None,
    }
}

/// The right operand of `comparison`, converted first wherever Hive's common type would round or
/// cut either one.
fn without_rounding(
    right: Expr,
    comparison: Comparison,
    left: &DataType,
    dialect: Dialect,
) -> Result<Expr> {
    let given = &right.data_type;
    let to = match left {
        _ if given.is_string() && precision_and_scale(left).is_some() => {
            return as_number(right, comparison, left, dialect);
        }
        DataType::Date if given.is_string() => DataType::Timestamp,
        DataType::Float if given.is_integer() => DataType::Double,
        _ => return Ok(right),
    };
    Ok(convert(right, &to, CastKind::Implicit, dialect))
}

/// Casts an operand to `to`, the type in which it is compared.
fn comparable(value: Expr, to: &DataType, dialect: Dialect) -> Result<Expr> {
    let from = value.data_type.clone();
    let to = to.clone();
    let becomes_decimal =
        precision_and_scale(&from).is_some() && matches!(to, DataType::Decimal { .. });
    let may_not_fit = (becomes_decimal || from.is_nested())
        && rounded_common_type(&to, &from).as_ref() != Some(&to);
    if !may_not_fit {
        // Beside a number, a timestamp counts seconds, which only a written cast does.
        let kind = if from == DataType::Timestamp { CastKind::Written } else { CastKind::Implicit };
        return Ok(convert(value, &to, kind, dialect));
    }
    // A number that is too large for `to` must still compare rightly, so it is clamped and not
    // lost.
    let call = ScalarCall::operator("comparable", vec![value], dialect);
    let clamped =
        call.columns(to.clone(), move |args| cast_to_compare(&args.columns[0], &from, &to))?;
    Ok(clamped.folded())
}

/// The value if it is a DATE, or the DATE under its cast to TIMESTAMP. A date plus an interval of
/// whole days is bound as such a cast.
fn as_date(value: &Expr) -> Option<&Expr> {
    let is_cast_to_timestamp = value.is_cast() && value.data_type == DataType::Timestamp;
    let source = if is_cast_to_timestamp { &value.args[0] } else { value };
    (source.data_type == DataType::Date).then_some(source)
}

/// The type in which Hive compares values of two types, if it does.
fn comparison_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Boolean, Double, Timestamp};
    // A string is read as a value of the other type, and beside a number as a DOUBLE.
    if a.is_string() != b.is_string() && ![a, b].contains(&&DataType::Null) {
        let other = if a.is_string() { b } else { a };
        return (!other.is_nested())
            .then(|| if other.is_numeric() { Double } else { other.clone() });
    }
    match (a, b) {
        (Boolean, number) | (number, Boolean) if number.is_numeric() => {
            rounded_common_type(number, &DataType::TinyInt)
        }
        (Timestamp, number) | (number, Timestamp) if number.is_numeric() => Some(Double),
        _ => unrounded_common_type(a, b),
    }
}

/// A comparison with a literal of type `to` that means the same as `comparison` with `literal`.
fn convert_literal(
    comparison: Comparison,
    to: &DataType,
    literal: &Expr,
) -> Option<(Comparison, Expr)> {
    let (floor, is_exact) = floor_in(literal.as_literal()?, &literal.data_type, to)?;
    let comparison = match comparison {
        _ if is_exact => comparison,
        // The literal lies strictly between `floor` and the next value of the type.
        Comparison::Less | Comparison::LessOrEqual => Comparison::LessOrEqual,
        Comparison::Greater | Comparison::GreaterOrEqual => Comparison::Greater,
        _ => return None,
    };
    Some((comparison, Expr::literal(floor, to.clone())))
}

/// The greatest value of type `to` that is not above `value`, and whether the two are equal.
fn floor_in(value: &Scalar, from: &DataType, to: &DataType) -> Option<(Scalar, bool)> {
    let divided = |value: i128, unit: i128| (value.div_euclid(unit), value % unit == 0);
    match value {
        Scalar::Text(text) if from.is_string() && to.is_string() => {
            // The literal is not cut to the type's length, or it could equal a shorter string.
            Some((Scalar::text(parse::fit_string(text, &without_length_limit(to))), true))
        }
        Scalar::Text(text) if from.is_string() && to.is_integer() => {
            Some((parse::parse_scalar(text, to)?, true))
        }
        Scalar::Float(value) if *to == DataType::Float => {
            (f64::from(*value as f32) == *value).then_some((Scalar::Float(*value), true))
        }
        Scalar::Int(nanos) if (from, to) == (&DataType::Timestamp, &DataType::Date) => {
            let (days, is_exact) = divided(*nanos, NANOS_PER_DAY.into());
            Some((Scalar::Int(days), is_exact))
        }
        Scalar::Int(value) => {
            let (_, scale) = precision_and_scale(from)?;
            let (precision, to_scale) = precision_and_scale(to)?;
            let (floor, is_exact) = match scale.checked_sub(to_scale) {
                Some(extra_places) => divided(*value, power_of_ten(extra_places)),
                None => (rescale(*value, scale, to_scale)?, true),
            };
            let in_range = to
                .integer_range()
                .is_none_or(|(least, most)| (least.into()..=most.into()).contains(&floor));
            (in_range && fits_precision(floor, precision)).then_some((Scalar::Int(floor), is_exact))
        }
        _ => None,
    }
}

/// The values of a row such as `(a, b)`.
pub(super) fn row_values(row: &Expr) -> Option<Vec<Expr>> {
    let DataType::Struct(fields) = &row.data_type else { return None };
    match (&row.op, row.as_literal()) {
        (Op::Call(function), _) if function.builtin_name() == Some("struct") => {
            Some(row.args.clone())
        }
        // What `struct` gives once it is folded, as opposed to `named_struct`.
        (_, Some(Scalar::Struct(values)))
            if fields.first().is_some_and(|field| field.name == "col1") =>
        {
            let literals = values
                .iter()
                .zip(fields.iter())
                .map(|(value, field)| Expr::literal(value.clone(), field.data_type.clone()));
            Some(literals.collect())
        }
        _ => None,
    }
}

/// Rows compare field by field, in three-valued logic: `(a, b) <= (x, y)` is
/// `a < x OR (a = x AND b <= y)`.
fn compare_rows(
    comparison: Comparison,
    lefts: Vec<Expr>,
    rights: Vec<Expr>,
    dialect: Dialect,
) -> Result<Expr> {
    if lefts.len() != rights.len() {
        bail!(
            Invalid,
            "cannot compare a row of {} values with a row of {}",
            lefts.len(),
            rights.len()
        );
    }
    let width = lefts.len();
    let compare_field = |index: usize, comparison| {
        compare(comparison, lefts[index].clone(), rights[index].clone(), dialect)
    };
    let compare_first = |count: usize, comparison| {
        (0..count).map(|index| compare_field(index, comparison)).collect::<Result<Vec<_>>>()
    };
    let strict = match comparison {
        Comparison::Equal | Comparison::NullSafeEqual => {
            return Ok(Expr::all(compare_first(width, comparison)?).folded());
        }
        Comparison::NotEqual => return Ok(Expr::any(compare_first(width, comparison)?).folded()),
        Comparison::Less | Comparison::LessOrEqual => Comparison::Less,
        Comparison::Greater | Comparison::GreaterOrEqual => Comparison::Greater,
    };
    // One alternative for each field that may be the first to differ.
    let mut alternatives = Vec::new();
    for index in 0..width {
        let is_last = index + 1 == width;
        let deciding = compare_field(index, if is_last { comparison } else { strict })?;
        let mut terms = compare_first(index, Comparison::Equal)?;
        terms.push(deciding);
        alternatives.push(Expr::all(terms).folded());
    }
    Ok(Expr::any(alternatives).folded())
}

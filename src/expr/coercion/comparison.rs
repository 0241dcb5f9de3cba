//! The types of comparisons and of IN.
//!
//! Wherever the answer is the same, a literal is moved to the other operand's type and that operand
//! is left bare, so that the filter reaches the scan.

use super::{as_number, rounded_common_type, unrounded_common_type};
use crate::base::dialect::{Dialect, MixedTypes};
use crate::base::error::{Result, bail};
use crate::expr::binding::Call;
use crate::expr::casting::convert;
use crate::expr::decimal::{fits_precision, power_of_ten, precision_and_scale, rescale};
use crate::expr::kernels::cast::cast_to_compare;
use crate::expr::{CastKind, Expr, Op};
use crate::sql::Comparison;
use crate::types::parse::{self, NANOS_PER_DAY};
use crate::types::{DataType, Scalar};

pub fn compare(comparison: Comparison, left: Expr, right: Expr, dialect: Dialect) -> Result<Expr> {
    if let Some((lefts, rights)) = row_values(&left).zip(row_values(&right)) {
        return compare_rows(comparison, lefts, rights, dialect);
    }
    let (mut left, mut right) = (left, right);
    if dialect.mixed_types == MixedTypes::Exact {
        right = without_rounding(right, comparison, &left.data_type, dialect)?;
        left = without_rounding(left, comparison.flipped(), &right.data_type, dialect)?;
    }
    let (left, right) = match (as_date(&left), as_date(&right)) {
        (Some(left), Some(right)) => (left.clone(), right.clone()),
        _ => (left, right),
    };
    // Between two constants, it is the one that is not a CHAR that gives way.
    let keeps_right = matches!(right.data_type, DataType::Char(_)) && left.as_literal().is_some();
    if let Some((comparison, literal)) =
        adopt_literal(comparison, &left.data_type, &right).filter(|_| !keeps_right)
    {
        return Ok(left.compare(comparison, literal).folded());
    }
    if let Some((comparison, literal)) =
        adopt_literal(comparison.flipped(), &right.data_type, &left)
    {
        return Ok(literal.compare(comparison.flipped(), right).folded());
    }
    let Some(common) = comparison_type(&left.data_type, &right.data_type) else {
        bail!(Invalid, "cannot compare {} with {}", left.data_type, right.data_type);
    };
    Ok(comparable(left, &common, dialect)?
        .compare(comparison, comparable(right, &common, dialect)?)
        .folded())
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

/// The value as type `to`, which may lack room for some of its numbers.
fn comparable(value: Expr, to: &DataType, dialect: Dialect) -> Result<Expr> {
    let (from, to) = (value.data_type.clone(), to.clone());
    let is_exact = precision_and_scale(&from).is_some() && matches!(to, DataType::Decimal { .. });
    if !(is_exact || from.is_nested()) || rounded_common_type(&to, &from).as_ref() == Some(&to) {
        // Beside a number, a timestamp counts seconds.
        let kind = if from == DataType::Timestamp { CastKind::Written } else { CastKind::Implicit };
        return Ok(convert(value, &to, kind, dialect));
    }
    let call = Call::operator("comparable", vec![value], dialect);
    Ok(call
        .columns(to.clone(), move |args| cast_to_compare(&args.columns[0], &from, &to))?
        .folded())
}

/// The DATE that a value is, or is the midnight of. A date plus whole days is such a TIMESTAMP.
fn as_date(value: &Expr) -> Option<&Expr> {
    let is_midnight = value.is_cast() && value.data_type == DataType::Timestamp;
    Some(if is_midnight { &value.args[0] } else { value })
        .filter(|date| date.data_type == DataType::Date)
}

fn comparison_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Boolean, Double, Timestamp};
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
fn adopt_literal(
    comparison: Comparison,
    to: &DataType,
    literal: &Expr,
) -> Option<(Comparison, Expr)> {
    let (floor, is_exact) = floor_in(literal.as_literal()?, &literal.data_type, to)?;
    let comparison = match comparison {
        _ if is_exact => comparison,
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
            let unbounded = if let DataType::Char(_) = to {
                DataType::Char(u32::MAX)
            } else {
                DataType::String
            };
            Some((Scalar::text(parse::fit_string(text, &unbounded)), true))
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
            let ((_, scale), (precision, to_scale)) =
                precision_and_scale(from).zip(precision_and_scale(to))?;
            let (floor, is_exact) = match scale.checked_sub(to_scale) {
                Some(excess) => divided(*value, power_of_ten(excess)),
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
fn row_values(row: &Expr) -> Option<Vec<Expr>> {
    let DataType::Struct(fields) = &row.data_type else { return None };
    match (&row.op, row.as_literal()) {
        (Op::Call(function), _) if function.builtin_name() == Some("struct") => {
            Some(row.args.clone())
        }
        // What `struct` gives once it is folded, as opposed to `named_struct`.
        (_, Some(Scalar::Struct(values)))
            if fields.first().is_some_and(|field| field.name == "col1") =>
        {
            Some(
                values
                    .iter()
                    .zip(fields.iter())
                    .map(|(v, field)| Expr::literal(v.clone(), field.data_type.clone()))
                    .collect(),
            )
        }
        _ => None,
    }
}

/// Rows compare field by field, in three-valued logic.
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
    let field = |index: usize, comparison| {
        compare(comparison, lefts[index].clone(), rights[index].clone(), dialect)
    };
    let fields = |count: usize, comparison| {
        (0..count).map(|index| field(index, comparison)).collect::<Result<Vec<_>>>()
    };
    let strictly = match comparison {
        Comparison::Equal | Comparison::NullSafeEqual => {
            return Ok(Expr::all(fields(lefts.len(), comparison)?).folded());
        }
        Comparison::NotEqual => return Ok(Expr::any(fields(lefts.len(), comparison)?).folded()),
        Comparison::Less | Comparison::LessOrEqual => Comparison::Less,
        Comparison::Greater | Comparison::GreaterOrEqual => Comparison::Greater,
    };
    let decided_at = |index: usize| {
        let decider = field(index, if index + 1 == lefts.len() { comparison } else { strictly })?;
        Ok(Expr::all(fields(index, Comparison::Equal)?.into_iter().chain([decider])).folded())
    };
    Ok(Expr::any((0..lefts.len()).map(decided_at).collect::<Result<Vec<_>>>()?).folded())
}

pub fn in_list(value: Expr, mut list: Vec<Expr>, dialect: Dialect) -> Result<Expr> {
    // A row must stay one, and not become a column.
    if row_values(&value).is_some() || list.iter().all(|item| item.as_literal().is_some()) {
        return equals_any(value, list, dialect);
    }
    list.insert(0, value);
    Call::operator("in", list, dialect)
        .repeating_first(|mut args, dialect| equals_any(args.remove(0), args, dialect))
}

/// The OR of an equality for each item. Those between one expression and constants are gathered
/// into a list.
fn equals_any(value: Expr, list: Vec<Expr>, dialect: Dialect) -> Result<Expr> {
    let mut lists: Vec<(Expr, Vec<Scalar>)> = Vec::new();
    let mut others = Vec::new();
    for item in list {
        let mut equality = compare(Comparison::Equal, value.clone(), item, dialect)?;
        let constant = equality.args.last().and_then(Expr::as_literal).cloned();
        let Some(constant) = constant.filter(|_| equality.op == Op::Compare(Comparison::Equal))
        else {
            others.push(equality);
            continue;
        };
        let tested = equality.args.swap_remove(0);
        match lists.iter_mut().find(|(known, _)| *known == tested) {
            Some((_, constants)) => constants.push(constant),
            None => lists.push((tested, vec![constant])),
        }
    }
    let membership = |(tested, mut constants): (Expr, Vec<Scalar>)| {
        constants.sort();
        constants.dedup();
        if let [only] = &constants[..] {
            let only = Expr::literal(only.clone(), tested.data_type.clone());
            return tested.compare(Comparison::Equal, only);
        }
        Expr::new(Op::In(constants.into()), vec![tested], DataType::Boolean)
    };
    Ok(Expr::any(lists.into_iter().map(membership).chain(others)).folded())
}

//! The types of IN and BETWEEN, which stand for several comparisons.

use super::comparison::{compare, row_values};
use super::unify;
use crate::base::dialect::values::Comparisons;
use crate::base::dialect::{Dialect, Library};
use crate::base::error::Result;
use crate::expr::binding::ScalarCall;
use crate::expr::decimal::precision_and_scale;
use crate::expr::{Expr, Op};
use crate::sql::Comparison;
use crate::types::{DataType, Scalar};

/// Binds `value IN (list)`.
pub fn in_list(mut value: Expr, mut list: Vec<Expr>, dialect: Dialect) -> Result<Expr> {
    let converts =
        dialect.values.comparisons == Comparisons::Converting || dialect.library == Library::Spark;
    if converts && row_values(&value).is_none() {
        list.insert(0, value);
        list = with_one_type(list, dialect)?;
        value = list.remove(0);
    }
    // `repeating_first` may replace the value by a column, and a row would then no longer be
    // compared field by field.
    if row_values(&value).is_some() || list.iter().all(|item| item.as_literal().is_some()) {
        return equals_any(value, list, dialect);
    }
    list.insert(0, value);
    ScalarCall::operator("in", list, dialect)
        .repeating_first(|mut args, dialect| equals_any(args.remove(0), args, dialect))
}

/// Converts a value and the items that it is sought among to their common type. Exact numbers are
/// left alone: they compare the same without, and a column then needs no cast.
fn with_one_type(values: Vec<Expr>, dialect: Dialect) -> Result<Vec<Expr>> {
    if values.iter().all(|value| precision_and_scale(&value.data_type).is_some()) {
        return Ok(values);
    }
    Ok(unify(values, "a value and the items of IN", dialect)?.0)
}

/// Binds `value BETWEEN low AND high`. The value is given twice, once for each bound.
pub fn between([value, copy]: [Expr; 2], low: Expr, high: Expr, dialect: Dialect) -> Result<Expr> {
    let above = compare(Comparison::GreaterOrEqual, value, low, dialect)?;
    let below = compare(Comparison::LessOrEqual, copy, high, dialect)?;
    // The rules differ only where the first comparison alone is NULL, which a constant rules out.
    let low_is_known =
        above.args.get(1).and_then(Expr::as_literal).is_some_and(|low| !low.is_null());
    let are_converted_alike = above.args.first() == below.args.first();
    if dialect.values.comparisons == Comparisons::Standard || low_is_known && are_converted_alike {
        return Ok(Expr::all([above, below]));
    }
    let branches = vec![
        above.clone().null_test().folded(),
        Expr::null(DataType::Boolean),
        Expr::all([above, below]).folded(),
    ];
    Ok(Expr::new(Op::Case, branches, DataType::Boolean).folded())
}

/// The OR of an equality for each item. Those between one expression and constants are gathered
/// into a list.
fn equals_any(value: Expr, list: Vec<Expr>, dialect: Dialect) -> Result<Expr> {
    // Items of different types may cast the value differently, so there is a list for each cast.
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
        // `Op::In` wants them ascending and distinct.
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

//! The types of conditions and of CASE.

use super::common::unify;
use crate::base::dialect::Dialect;
use crate::base::error::{Result, bail};
use crate::expr::casting::convert;
use crate::expr::{CastKind, Expr, Op, refusals};
use crate::types::DataType;

/// For WHERE, ON and the operands of AND, OR and NOT. As in Hive 4, a number or a string is cast.
pub fn condition(value: Expr, dialect: Dialect) -> Result<Expr> {
    let given = &value.data_type;
    let converts = given.is_numeric()
        || given.is_string()
        || matches!(given, DataType::Boolean | DataType::Null);
    if !converts {
        bail!(Invalid, "a condition must be boolean, and {value} is {}", value.data_type);
    }
    refusals::check_condition(given, dialect)?;
    // Any number but zero is true. An implicit cast would accept only 0 and 1.
    let kind = if given.is_numeric() { CastKind::Written } else { CastKind::Implicit };
    Ok(convert(value, &DataType::Boolean, kind, dialect))
}

/// `CASE WHEN condition THEN value ... ELSE otherwise END`, from pairs of a condition and a value.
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
        // The last value is the ELSE, which has no condition.
        if let Some(when) = conditions.next() {
            args.push(condition(when, dialect)?);
        }
        args.push(value);
    }
    Ok(Expr::new(Op::Case, args, data_type).folded())
}

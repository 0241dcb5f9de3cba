//! The types of `+ - * / % DIV`.

use super::common::common_number;
use super::temporal::temporal_arithmetic;
use crate::base::dialect::values::{DecimalConstants, IntegerOverflow, MathArguments};
use crate::base::dialect::{Dialect, OnLoss};
use crate::base::error::{Result, bail};
use crate::expr::binding::ScalarCall;
use crate::expr::casting::convert;
use crate::expr::decimal::{can_overflow, digits_needed, precision_and_scale, result_type};
use crate::expr::kernels;
use crate::expr::{CastKind, Expr, Op, refusals};
use crate::sql::Arithmetic;
use crate::types::{DataType, Scalar};

/// Binds `left op right`. The operands are numbers, or else dates, timestamps and intervals.
pub fn arithmetic(op: Arithmetic, left: Expr, right: Expr, dialect: Dialect) -> Result<Expr> {
    refusals::check_arithmetic(op, [&left.data_type, &right.data_type], dialect)?;
    let Some(common) = operand_type(&left.data_type, &right.data_type) else {
        let left_type = left.data_type.clone();
        let right_type = right.data_type.clone();
        match temporal_arithmetic(op, left, right, dialect)? {
            Some(expr) => return Ok(expr.folded()),
            None => bail!(Invalid, "cannot compute {left_type} {} {right_type}", op.symbol()),
        }
    };
    let has_bare_null = [&left, &right].iter().any(|operand| operand.data_type == DataType::Null);
    let null_is_double = dialect.values.math_arguments == MathArguments::ThroughDouble;
    let common = if has_bare_null && null_is_double { DataType::Double } else { common };
    let both_as = |data_type: &DataType, left, right, op| {
        let args =
            [left, right].map(|operand| convert(operand, data_type, CastKind::Implicit, dialect));
        Expr::new(Op::Arithmetic(op), args.into(), data_type.clone()).folded()
    };
    let result = match (op, &common) {
        (_, DataType::Decimal { .. }) => {
            on_decimals(op, as_decimal(left, dialect), as_decimal(right, dialect), dialect)?
        }
        (Arithmetic::IntegerDivide, _) if common.is_integer() => {
            both_as(&DataType::BigInt, left, right, op)
        }
        // As in Hive, `/` gives a DOUBLE even for integers.
        (Arithmetic::Divide | Arithmetic::IntegerDivide, _) => {
            both_as(&DataType::Double, left, right, Arithmetic::Divide)
        }
        (Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply, _)
            if common.is_integer() && dialect.values.integer_overflow == IntegerOverflow::Wrap =>
        {
            let widened = |operand| convert(operand, &common, CastKind::Implicit, dialect);
            counting_overflows(op, widened(left), widened(right), common.clone(), dialect)?
        }
        _ => both_as(&common, left, right, op),
    };
    if op == Arithmetic::IntegerDivide {
        // DIV itself asks for the fraction to be dropped.
        return Ok(convert(result, &DataType::BigInt, CastKind::Written, dialect));
    }
    Ok(result)
}

/// The numeric type in which to compute, or `None` if an operand is no number. A string is a
/// DOUBLE, and a bare NULL is whatever the other operand is.
fn operand_type(left: &DataType, right: &DataType) -> Option<DataType> {
    let as_number = |own: &DataType, other: &DataType| match own {
        DataType::Null if other.is_numeric() => Some(other.clone()),
        _ if own.is_string() || *own == DataType::Null => Some(DataType::Double),
        _ => own.is_numeric().then(|| own.clone()),
    };
    Some(common_number(&as_number(left, right)?, &as_number(right, left)?))
}

/// An integer or a decimal, as a decimal. An integer literal gets only the digits that it has, so
/// that `price * 2` is not given the ten more of an INT.
fn as_decimal(value: Expr, dialect: Dialect) -> Expr {
    let value = narrowed_constant(&value, dialect).unwrap_or(value);
    let (precision, scale) = match value.as_literal().and_then(|literal| literal.as_int()) {
        Some(number) if value.data_type.is_integer() => (digit_count(number), 0),
        _ => precision_and_scale(&value.data_type).unwrap_or((1, 0)),
    };
    value.cast(&DataType::Decimal { precision, scale }).folded()
}

/// A decimal constant in the least type that holds it, if the dialect narrows such constants.
pub fn narrowed_constant(value: &Expr, dialect: Dialect) -> Option<Expr> {
    let DataType::Decimal { mut scale, .. } = value.data_type else { return None };
    if dialect.values.decimal_constants == DecimalConstants::AsDeclared {
        return None;
    }
    let mut unscaled = value.as_literal()?.as_int()?;
    while scale > 0 && unscaled % 10 == 0 {
        unscaled /= 10;
        scale -= 1;
    }
    let precision = digit_count(unscaled).max(scale);
    Some(Expr::literal(Scalar::Int(unscaled), DataType::Decimal { precision, scale }))
}

fn digit_count(number: i128) -> u8 {
    number.unsigned_abs().max(1).ilog10() as u8 + 1
}

/// Decimal operands keep their own scales. The kernel aligns them.
fn on_decimals(op: Arithmetic, left: Expr, right: Expr, dialect: Dialect) -> Result<Expr> {
    let types = [left.data_type.clone(), right.data_type.clone()];
    let (whole, scale) = digits_needed(op, types.each_ref());
    let result = result_type(whole + scale, scale);
    if dialect.on_loss == OnLoss::Fail || !can_overflow(op, types.each_ref(), &result) {
        return Ok(Expr::new(Op::Arithmetic(op), vec![left, right], result).folded());
    }
    counting_overflows(op, left, right, result, dialect)
}

/// The operator fails on overflow, so a result that is to wrap or be NULL needs a function.
fn counting_overflows(
    op: Arithmetic,
    left: Expr,
    right: Expr,
    result: DataType,
    dialect: Dialect,
) -> Result<Expr> {
    let types = [left.data_type.clone(), right.data_type.clone()];
    let call = ScalarCall::operator(op.symbol(), vec![left, right], dialect);
    let value = call.lossy_columns(result.clone(), move |args, tally| {
        kernels::arithmetic::apply(
            op,
            &args.columns,
            types.each_ref(),
            &result,
            OnLoss::Count,
            tally,
        )
    });
    Ok(value?.folded())
}

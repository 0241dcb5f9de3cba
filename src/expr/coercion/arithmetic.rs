//! The types of `+ - * / % DIV`.

use super::common::{common_number, common_type, widened_as_decimal};
use super::temporal::temporal_arithmetic;
use crate::base::dialect::values::{DecimalConstants, IntegerOverflow, MathArguments, ZeroDivisor};
use crate::base::dialect::{Dialect, Library, MixedTypes, OnLoss};
use crate::base::error::{Result, bail, error};
use crate::expr::binding::ScalarCall;
use crate::expr::casting::convert;
use crate::expr::decimal::{can_overflow, digits_needed, precision_and_scale, result_type};
use crate::expr::{CastKind, Expr, Field, Op, kernels, refusals};
use crate::sql::{Arithmetic, Comparison};
use crate::types::{DataType, Scalar};

/// Binds `left op right`. The operands are numbers, or else dates, timestamps and intervals.
pub fn arithmetic(op: Arithmetic, left: Expr, right: Expr, dialect: Dialect) -> Result<Expr> {
    refusals::check_arithmetic(op, [&left.data_type, &right.data_type], dialect)?;
    let Some(common) = operand_type(&left.data_type, &right.data_type) else {
        let left_type = left.data_type.clone();
        let right_type = right.data_type.clone();
        match temporal_arithmetic(op, left, right, dialect)? {
            // In Spark, a string that is moved by an interval is a string again.
            Some(expr)
                if dialect.library == Library::Spark
                    && expr.data_type == DataType::Timestamp
                    && (left_type.is_string() || right_type.is_string()) =>
            {
                return Ok(convert(expr.folded(), &DataType::String, CastKind::Implicit, dialect));
            }
            Some(expr) => return Ok(expr.folded()),
            None => bail!(Invalid, "cannot compute {left_type} {} {right_type}", op.symbol()),
        }
    };
    let common = match dialect.mixed_types {
        MixedTypes::Exact | MixedTypes::Rounded => common,
        _ => common_type(&left.data_type, &right.data_type, dialect)
            .filter(DataType::is_numeric)
            .unwrap_or(common),
    };
    let has_bare_null = [&left, &right].iter().any(|operand| operand.data_type == DataType::Null);
    let null_is_double = dialect.values.math_arguments == MathArguments::ThroughDouble;
    let common = if has_bare_null && null_is_double { DataType::Double } else { common };
    let both_as = |data_type: &DataType, left, right, op| {
        let args =
            [left, right].map(|operand| convert(operand, data_type, CastKind::Implicit, dialect));
        Expr::new(Op::Arithmetic(op), args.into(), data_type.clone()).folded()
    };
    let divides = !matches!(op, Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply);
    let right = match dialect.values.zero_divisor {
        ZeroDivisor::Null if op == Arithmetic::IntegerDivide => {
            without_zeros(&left, right, &common, dialect)?
        }
        ZeroDivisor::Fails if divides => without_zeros(&left, right, &common, dialect)?,
        _ => right,
    };
    let result = match (op, &common) {
        (_, DataType::Decimal { .. }) => {
            let typed = |operand: Expr| match operand.data_type {
                DataType::Null if dialect.library == Library::Spark => Expr::null(common.clone()),
                _ => as_decimal(operand, dialect),
            };
            on_decimals(op, typed(left), typed(right), dialect)?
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

/// The divisor, in which a zero is NULL or fails, as the dialect says. A NULL dividend never fails.
fn without_zeros(
    dividend: &Expr,
    divisor: Expr,
    common: &DataType,
    dialect: Dialect,
) -> Result<Expr> {
    /// A dividend of more nodes is taken to be NULL only where a column of it is. Copies of it would
    /// double with each division.
    const MAX_COPIED_NODES: usize = 64;
    let divisor = match divisor.data_type.is_numeric() {
        true => divisor,
        false => convert(divisor, common, CastKind::Implicit, dialect),
    };
    let zero = Expr::literal(0i64, DataType::TinyInt).cast(&divisor.data_type).folded();
    if divisor.as_literal().is_some_and(|value| Some(value) != zero.as_literal()) {
        return Ok(divisor);
    }
    let is_copied = !dividend.is_volatile() && dividend.nodes().nth(MAX_COPIED_NODES).is_none();
    let tested = if is_copied {
        vec![dividend.clone()]
    } else {
        dividend.fields().map(Field::expr).collect()
    };
    let has_no_dividend = Expr::any(tested.into_iter().map(|it| it.null_test().folded()));
    let result = divisor.data_type.clone();
    let mut call =
        ScalarCall::operator("nonzero", vec![divisor, zero, has_no_dividend], dialect).fallible();
    let fails = call.rules().zero_divisor == ZeroDivisor::Fails;
    let checked = call.columns(result, move |args| {
        let is_zero =
            kernels::compare::compare(Comparison::Equal, &args.columns[0], &args.columns[1])
                .trues();
        if fails && (&is_zero & &!&args.columns[2].trues()).count_set_bits() > 0 {
            return Err(
                error!(Data, "division by zero").with_hint("try_divide and try_mod give NULL")
            );
        }
        Ok(args.columns[0].clone().with_more_nulls(Some(&(!&is_zero).into())))
    });
    Ok(checked?.folded())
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
    // Spark narrows every integer literal but a TINYINT.
    let keeps_digits = value.data_type == DataType::TinyInt && dialect.library == Library::Spark;
    let (precision, scale) = match value.as_literal().and_then(|literal| literal.as_int()) {
        Some(number) if value.data_type.is_integer() && !keeps_digits => (digit_count(number), 0),
        _ => precision_and_scale(widened_as_decimal(&value.data_type, dialect)).unwrap_or((1, 0)),
    };
    value.cast(&DataType::Decimal { precision, scale }).folded()
}

/// A decimal constant in the least type that holds it, if the dialect narrows such constants.
pub fn narrowed_constant(value: &Expr, dialect: Dialect) -> Option<Expr> {
    let DataType::Decimal { mut scale, .. } = value.data_type else { return None };
    if dialect.values.decimal_constants != DecimalConstants::Narrowed {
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

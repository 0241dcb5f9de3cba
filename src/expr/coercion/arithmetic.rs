//! The types of `+ - * / % DIV`.

use super::{common_number, convert};
use crate::error::{Result, bail};
use crate::expr::decimal::{precision_and_scale, result_type};
use crate::expr::scalar::temporal_arithmetic;
use crate::expr::{Arithmetic, Expr, Op};
use crate::types::DataType;

/// Numbers, and also dates, timestamps and intervals, which become calls.
pub fn arithmetic(op: Arithmetic, left: Expr, right: Expr) -> Result<Expr> {
    let Some(common) = operand_type(&left.data_type, &right.data_type) else {
        let (left_type, right_type) = (left.data_type.clone(), right.data_type.clone());
        match temporal_arithmetic(op, left, right)? {
            Some(expr) => return Ok(expr.folded()),
            None => bail!(Invalid, "cannot compute {left_type} {} {right_type}", op.symbol()),
        }
    };
    let both_as = |operands: &DataType, left, right, op| {
        Expr::new(Op::Arithmetic(op), vec![convert(left, operands), convert(right, operands)], operands.clone())
            .folded()
    };
    let result = match (op, &common) {
        (_, DataType::Decimal { .. }) => on_decimals(op, as_decimal(left), as_decimal(right)),
        (Arithmetic::IntegerDivide, _) if common.is_integer() => both_as(&DataType::BigInt, left, right, op),
        (Arithmetic::Divide | Arithmetic::IntegerDivide, _) => {
            both_as(&DataType::Double, left, right, Arithmetic::Divide)
        }
        _ => both_as(&common, left, right, op),
    };
    Ok(if op == Arithmetic::IntegerDivide { convert(result, &DataType::BigInt) } else { result })
}

/// A string is a DOUBLE, and a bare NULL is whatever the other operand is.
fn operand_type(left: &DataType, right: &DataType) -> Option<DataType> {
    let as_number = |own: &DataType, other: &DataType| match own {
        DataType::Null if other.is_numeric() => Some(other.clone()),
        _ if own.is_string() || *own == DataType::Null => Some(DataType::Double),
        _ => own.is_numeric().then(|| own.clone()),
    };
    Some(common_number(&as_number(left, right)?, &as_number(right, left)?))
}

/// An integer literal counts only the digits that it has.
fn as_decimal(value: Expr) -> Expr {
    let (precision, scale) = match value.as_literal().and_then(|literal| literal.as_int()) {
        Some(number) if value.data_type.is_integer() => (number.unsigned_abs().max(1).ilog10() as u8 + 1, 0),
        _ => precision_and_scale(&value.data_type).unwrap_or((1, 0)),
    };
    convert(value, &DataType::Decimal { precision, scale })
}

fn on_decimals(op: Arithmetic, left: Expr, right: Expr) -> Expr {
    let digits = |operand: &Expr| precision_and_scale(&operand.data_type).unwrap_or_default();
    let ((p1, s1), (p2, s2)) = (digits(&left), digits(&right));
    let (whole, scale) = match op {
        Arithmetic::Add | Arithmetic::Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        Arithmetic::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        Arithmetic::Divide => (p1 - s1 + s2, (s1 + p2 + 1).max(6)),
        Arithmetic::IntegerDivide => ((p1 - s1 + s2).max(1), 0),
        Arithmetic::Remainder => ((p1 - s1).min(p2 - s2), s1.max(s2)),
    };
    Expr::new(Op::Arithmetic(op), vec![left, right], result_type(whole + scale, scale)).folded()
}

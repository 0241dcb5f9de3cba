//! Hive's typing rules for aggregate and window functions.
//!
//! Invariant: applying a rule to arguments that it has already coerced gives the same call.

use crate::error::{Result, bail};
use crate::expr::{Expr, Op, coercion};
use crate::types::{DataType, Scalar};

/// Checks and coerces the arguments, whose number is right, and gives the result's type.
pub type Rule = fn(&mut Vec<Expr>) -> Result<DataType>;

fn convert(arg: &mut Expr, to: &DataType) -> Result<()> {
    *arg = coercion::cast(arg.clone(), to)?;
    Ok(())
}

/// As in Hive, text and timestamps count as numbers.
fn to_double(arg: &mut Expr) -> Result<()> {
    match &arg.data_type {
        DataType::Double => Ok(()),
        DataType::Null | DataType::Timestamp => convert(arg, &DataType::Double),
        other if other.is_numeric() || other.is_string() => convert(arg, &DataType::Double),
        other => bail!(Invalid, "expected a number, found {other}"),
    }
}

fn constant(arg: &Expr, what: &str) -> Result<Scalar> {
    if arg.fields().next().is_some() || arg.is_volatile() {
        bail!(Invalid, "{what} must be a constant");
    }
    arg.evaluate_constant()
}

/// Makes the argument a BIGINT literal, which must be at least `least`.
fn to_constant_integer(arg: &mut Expr, what: &str, least: i128) -> Result<()> {
    match constant(arg, what)?.as_int() {
        Some(value) if arg.data_type.is_integer() && value >= least => {
            *arg = Expr::literal(Scalar::Int(value), DataType::BigInt);
            Ok(())
        }
        _ => bail!(Invalid, "{what} must be an integer, at least {least}"),
    }
}

pub fn constant_flag(arg: &Expr) -> Result<bool> {
    match constant(arg, "the second argument")?.as_bool() {
        Some(flag) => Ok(flag),
        None => bail!(Invalid, "the second argument must be TRUE or FALSE"),
    }
}

#[expect(clippy::ptr_arg, reason = "a rule's signature")]
pub fn as_first(args: &mut Vec<Expr>) -> Result<DataType> {
    Ok(args[0].data_type.clone())
}

pub fn boolean(args: &mut Vec<Expr>) -> Result<DataType> {
    let condition = coercion::condition(args.remove(0))?;
    args.push(condition);
    Ok(DataType::Boolean)
}

/// Counts `CASE WHEN condition THEN TRUE END`.
pub fn count_if(args: &mut Vec<Expr>) -> Result<DataType> {
    boolean(args)?;
    let branches = vec![args.remove(0), Expr::boolean(true), Expr::null(DataType::Boolean)];
    args.push(Expr::new(Op::Case, branches, DataType::Boolean));
    Ok(DataType::BigInt)
}

pub fn integer(args: &mut Vec<Expr>) -> Result<DataType> {
    match &args[0].data_type {
        DataType::Null => convert(&mut args[0], &DataType::Int)?,
        other if !other.is_integer() => bail!(Invalid, "expected an integer, found {other}"),
        _ => {}
    }
    as_first(args)
}

pub fn sum(args: &mut Vec<Expr>) -> Result<DataType> {
    match args[0].data_type {
        DataType::Decimal { precision, scale } => {
            Ok(DataType::Decimal { precision: (precision + 10).min(DataType::MAX_PRECISION), scale })
        }
        ref other if other.is_integer() => Ok(DataType::BigInt),
        _ => to_double(&mut args[0]).map(|()| DataType::Double),
    }
}

pub fn average(args: &mut Vec<Expr>) -> Result<DataType> {
    let DataType::Decimal { precision, scale } = args[0].data_type else {
        return sum(args).map(|_| DataType::Double);
    };
    let whole_digits = precision - scale;
    let scale = (scale + 4).min(DataType::MAX_PRECISION - whole_digits);
    Ok(DataType::Decimal { precision: whole_digits + scale, scale })
}

/// Hive lets a ranking function repeat the window's sort keys as arguments, and they change nothing.
pub fn ranking(args: &mut Vec<Expr>, data_type: DataType) -> Result<DataType> {
    args.clear();
    Ok(data_type)
}

pub fn ntile(args: &mut Vec<Expr>) -> Result<DataType> {
    to_constant_integer(&mut args[0], "the number of parts", 1).map(|()| DataType::Int)
}

/// `lag` and `lead`, which are given all three arguments.
pub fn shift(args: &mut Vec<Expr>) -> Result<DataType> {
    let defaults = [Expr::literal(1, DataType::BigInt), Expr::null(args[0].data_type.clone())];
    args.extend(defaults.into_iter().skip(args.len() - 1));
    to_constant_integer(&mut args[1], "the offset", 0)?;
    let data_type = args[if args[0].data_type == DataType::Null { 2 } else { 0 }].data_type.clone();
    convert(&mut args[0], &data_type)?;
    convert(&mut args[2], &data_type)?;
    Ok(data_type)
}

pub fn nth_value(args: &mut Vec<Expr>) -> Result<DataType> {
    to_constant_integer(&mut args[1], "the row's number", 1)?;
    as_first(args)
}

//! Hive's typing rules for aggregate and window functions.

#![expect(
    clippy::ptr_arg,
    reason = "every rule has one signature, and some add or remove arguments"
)]

use super::groups::{array_of, struct_of};
use super::histogram::bins_type;
use crate::base::dialect::values::{Casts, LoneSample, MeanPlaces};
use crate::base::dialect::{Dialect, OnLoss};
use crate::base::error::{Result, bail};
use crate::expr::binding::ScalarCall;
use crate::expr::{CastKind, Expr, Op, coercion};
use crate::types::{DataType, Scalar};

/// Checks and coerces the arguments, whose number is right, and gives the result's type.
pub type Rule = fn(&mut Vec<Expr>, Dialect) -> Result<DataType>;

fn convert(arg: &mut Expr, to: &DataType, dialect: Dialect) -> Result<()> {
    *arg = coercion::implicit_cast(arg.clone(), to, dialect)?;
    Ok(())
}

/// As in Hive, text and timestamps count as numbers.
fn to_double(arg: &mut Expr, dialect: Dialect) -> Result<()> {
    match &arg.data_type {
        DataType::Double => Ok(()),
        DataType::Null | DataType::Timestamp => {
            *arg = coercion::cast(arg.clone(), &DataType::Double, CastKind::Written, dialect)?;
            Ok(())
        }
        other if other.is_numeric() || other.is_string() => {
            convert(arg, &DataType::Double, dialect)
        }
        other => bail!(Invalid, "expected a number, found {other}"),
    }
}

/// In Hive, a string that is not a number adds nothing to a sum, but makes it 0.0 rather than NULL.
pub fn number_or_zero(arg: &mut Expr, dialect: Dialect) -> Result<()> {
    if dialect.on_loss == OnLoss::Fail || dialect.values.casts != Casts::Own {
        return to_double(arg, dialect);
    }
    *arg = ScalarCall::operator("number_or_zero", vec![arg.clone()], dialect).repeating_first(
        |mut args, dialect| {
            // coalesce(CAST(s AS DOUBLE), CASE WHEN s IS NULL THEN NULL ELSE 0.0 END)
            let null = Expr::null(DataType::Double);
            let zero = Expr::literal(0.0, DataType::Double);
            let otherwise = Expr::new(
                Op::Case,
                vec![args[0].clone().null_test(), null, zero],
                DataType::Double,
            );
            to_double(&mut args[0], dialect)?;
            Ok(Expr::new(Op::Coalesce, vec![args.remove(0), otherwise], DataType::Double))
        },
    )?;
    Ok(())
}

/// The value of an argument that must be a constant. `what` names it in an error.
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

/// The result has the type of the first argument.
pub fn as_first(args: &mut Vec<Expr>, _: Dialect) -> Result<DataType> {
    Ok(args[0].data_type.clone())
}

pub fn boolean(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    let condition = coercion::condition(args.remove(0), dialect)?;
    args.push(condition);
    Ok(DataType::Boolean)
}

/// Counts `CASE WHEN condition THEN TRUE END`.
pub fn count_if(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    boolean(args, dialect)?;
    let branches = vec![args.remove(0), Expr::boolean(true), Expr::null(DataType::Boolean)];
    args.push(Expr::new(Op::Case, branches, DataType::Boolean));
    Ok(DataType::BigInt)
}

pub fn integer(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    match &args[0].data_type {
        DataType::Null => convert(&mut args[0], &DataType::Int, dialect)?,
        other if !other.is_integer() => bail!(Invalid, "expected an integer, found {other}"),
        _ => {}
    }
    as_first(args, dialect)
}

pub fn sum(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    match args[0].data_type {
        DataType::Decimal { precision, scale } => Ok(DataType::Decimal {
            precision: (precision + 10).min(DataType::MAX_PRECISION),
            scale,
        }),
        ref other if other.is_integer() => Ok(DataType::BigInt),
        ref other if other.is_string() => {
            number_or_zero(&mut args[0], dialect).map(|()| DataType::Double)
        }
        _ => doubles(args, dialect),
    }
}

pub fn average(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    let DataType::Decimal { precision, scale } = args[0].data_type else {
        return if args[0].data_type.is_integer() {
            Ok(DataType::Double)
        } else {
            doubles(args, dialect)
        };
    };
    if dialect.values.mean_places == MeanPlaces::FourMore {
        let [precision, scale] =
            [precision, scale].map(|digits| (digits + 4).min(DataType::MAX_PRECISION));
        return Ok(DataType::Decimal { precision, scale });
    }
    // Four more places, as far as 38 digits leave room for them.
    let whole_digits = precision - scale;
    let scale = (scale + 4).min(DataType::MAX_PRECISION - whole_digits);
    Ok(DataType::Decimal { precision: whole_digits + scale, scale })
}

/// Every argument becomes a DOUBLE, and so is the result.
pub fn doubles(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    for arg in args {
        to_double(arg, dialect)?;
    }
    Ok(DataType::Double)
}

/// Like [`doubles`], but a number that may have more digits than a DOUBLE keeps them.
pub fn moments(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    let is_long = |arg: &Expr| {
        matches!(arg.data_type, DataType::BigInt | DataType::Decimal { precision: 16.., .. })
    };
    for arg in args.iter_mut().filter(|arg| !is_long(arg)) {
        to_double(arg, dialect)?;
    }
    Ok(DataType::Double)
}

/// Like [`moments`], but adds the variance of a single value as an argument, if it has one.
pub fn sample_moments(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    if dialect.values.lone_sample == LoneSample::Zero {
        args.push(Expr::literal(0.0, DataType::Double));
    }
    moments(args, dialect)
}

pub fn percentile(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    to_double(&mut args[0], dialect)?;
    // An array of fractions gives an array of results.
    let (data_type, element) = match &args[1].data_type {
        DataType::Array(element) => (array_of(DataType::Double), &**element),
        other => (DataType::Double, other),
    };
    if !(element.is_numeric() || element.is_string() || *element == DataType::Null) {
        bail!(Invalid, "a percentile must be a number from 0 to 1, not {element}");
    }
    let fractions =
        constant(&coercion::implicit_cast(args[1].clone(), &data_type, dialect)?, "a percentile")?;
    let each =
        if let Scalar::List(each) = &fractions { each } else { std::slice::from_ref(&fractions) };
    let is_fraction =
        |value: &Scalar| value.as_float().is_some_and(|value| (0.0..=1.0).contains(&value));
    if !each.iter().all(is_fraction) {
        bail!(Invalid, "a percentile must be a number from 0 to 1");
    }
    args[1] = Expr::literal(fractions, data_type.clone());
    if let Some(bins) = args.get_mut(2) {
        to_constant_integer(bins, "the number of bins", 1)?;
    }
    Ok(data_type)
}

pub fn histogram(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    to_double(&mut args[0], dialect)?;
    to_constant_integer(&mut args[1], "the number of bins", 2).map(|()| bins_type())
}

pub fn collect(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    as_first(args, dialect).map(array_of)
}

pub fn string_agg(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    args.resize(2, Expr::literal("", DataType::String));
    for arg in args.iter_mut() {
        convert(arg, &DataType::String, dialect)?;
    }
    args[1] = Expr::literal(constant(&args[1], "the separator")?, DataType::String);
    Ok(DataType::String)
}

pub fn ngrams(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    to_constant_integer(&mut args[1], "n", 1)?;
    any_ngrams(args, dialect)
}

pub fn context_ngrams(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    let words = array_of(DataType::String);
    match constant(&coercion::implicit_cast(args[1].clone(), &words, dialect)?, "the context")? {
        Scalar::List(context) if context.contains(&Scalar::Null) => {
            args[1] = Expr::literal(Scalar::List(context), words)
        }
        _ => bail!(Invalid, "the context must be an array with a NULL for each word to find"),
    }
    any_ngrams(args, dialect)
}

fn any_ngrams(args: &mut [Expr], dialect: Dialect) -> Result<DataType> {
    let words = array_of(DataType::String);
    let text = match &args[0].data_type {
        DataType::Array(element) if matches!(**element, DataType::Array(_)) => {
            array_of(words.clone())
        }
        DataType::Array(_) => words.clone(),
        other => {
            bail!(Invalid, "expected an array of words or an array of sentences, found {other}")
        }
    };
    convert(&mut args[0], &text, dialect)?;
    to_constant_integer(&mut args[2], "k", 1)?;
    if let Some(precision) = args.get_mut(3) {
        to_constant_integer(precision, "the precision", 1)?;
    }
    Ok(array_of(struct_of([("ngram", words), ("estfrequency", DataType::Double)])))
}

/// Hive lets a ranking function repeat the window's sort keys as arguments, and they change
/// nothing.
pub fn ranking(args: &mut Vec<Expr>, data_type: DataType) -> Result<DataType> {
    args.clear();
    Ok(data_type)
}

pub fn ntile(args: &mut Vec<Expr>, _: Dialect) -> Result<DataType> {
    to_constant_integer(&mut args[0], "the number of parts", 1).map(|()| DataType::Int)
}

/// `lag` and `lead`. An offset or a default that is left out is filled in.
pub fn shift(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    let defaults = [Expr::literal(1, DataType::BigInt), Expr::null(args[0].data_type.clone())];
    args.extend(defaults.into_iter().skip(args.len() - 1));
    to_constant_integer(&mut args[1], "the offset", 0)?;
    // A bare NULL takes the type of the default.
    let typed = if args[0].data_type == DataType::Null { &args[2] } else { &args[0] };
    let data_type = typed.data_type.clone();
    convert(&mut args[0], &data_type, dialect)?;
    convert(&mut args[2], &data_type, dialect)?;
    Ok(data_type)
}

pub fn nth_value(args: &mut Vec<Expr>, dialect: Dialect) -> Result<DataType> {
    to_constant_integer(&mut args[1], "the row's number", 1)?;
    as_first(args, dialect)
}

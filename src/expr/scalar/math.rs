//! Mathematical and bitwise functions.

use std::f64::consts;
use std::sync::Arc;

use arrow_buffer::i256;

use super::reflect::power;
use super::{Builtin, function};
use crate::base::dialect::values::{IntegerOverflow, MathArguments, OutsideDomain};
use crate::base::error::{Result, error};
use crate::expr::binding::Parameter::{Any, Double, Integer, Number};
use crate::expr::binding::ScalarCall;
use crate::expr::coercion::{self, unify_args};
use crate::expr::kernels::lanes;
use crate::expr::{Expr, LossTally, decimal};
use crate::sql::Arithmetic;
use crate::types::{Batch, Column, ColumnData, DataType};

pub const FUNCTIONS: &[Builtin] = &[
    function(&["abs"], "abs(x)", "The absolute value.", abs),
    function(&["negative"], "negative(x)", "`-x`.", |call| change_sign(call, |x| -x, |x| -x)),
    function(&["positive"], "positive(x)", "`+x`, which is `x`.", |call| {
        // Hive 2.3 hands even a string back as it is.
        let keeps_text = call.dialect.values.math_arguments == MathArguments::ThroughDouble;
        let call = if keeps_text { call.takes(&[Any]) } else { signed(call) };
        Ok(call?.args.remove(0))
    }),
    function(
        &["sign", "signum"],
        "sign(x)",
        "-1, 0 or 1: an INT for a decimal, and otherwise a DOUBLE.",
        sign,
    ),
    function(&["mod"], "mod(a, b)", "`a % b`, which has the sign of `a`.", |call| {
        let dialect = call.dialect;
        let [a, b] = call.takes(&[Number; 2])?.into_args();
        coercion::arithmetic(Arithmetic::Remainder, a, b, dialect)
    }),
    function(
        &["pmod"],
        "pmod(a, b)",
        "The remainder that has the sign of `b`.",
        positive_remainder,
    ),
    function(&["sqrt"], "sqrt(x)", "The square root; NULL for a negative number.", |call| {
        on_domain(call, f64::sqrt, |x| x < 0.0)
    }),
    function(&["cbrt"], "cbrt(x)", "The cube root.", |call| of_double(call, f64::cbrt)),
    function(&["exp"], "exp(x)", "e to the power `x`.", |call| of_double(call, f64::exp)),
    function(&["power", "pow"], "power(x, p)", "`x` to the power `p`.", |call| {
        call.takes(&[Double; 2])?
            .floats(DataType::Double, |row| Some(power(row.float(0), row.float(1))))
    }),
    function(&["ln"], "ln(x)", "The natural logarithm; NULL unless `x` is positive.", |call| {
        on_domain(call, f64::ln, |x| x <= 0.0)
    }),
    function(&["log"], "log([base, ]x)", "The logarithm to a base above 1, by default e.", log),
    function(&["log10"], "log10(x)", "The logarithm to base 10.", |call| {
        on_domain(call, f64::log10, |x| x <= 0.0)
    }),
    function(&["log2"], "log2(x)", "The logarithm to base 2.", |call| {
        on_domain(call, f64::log2, |x| x <= 0.0)
    }),
    function(&["sin"], "sin(x)", "The sine of an angle in radians.", |call| {
        of_double(call, f64::sin)
    }),
    function(&["cos"], "cos(x)", "The cosine.", |call| of_double(call, f64::cos)),
    function(&["tan"], "tan(x)", "The tangent.", |call| of_double(call, f64::tan)),
    function(&["cot"], "cot(x)", "The cotangent.", |call| of_double(call, |x| 1.0 / x.tan())),
    function(&["asin"], "asin(x)", "The arc sine; NULL outside -1 to 1.", |call| {
        arc(call, f64::asin)
    }),
    function(&["acos"], "acos(x)", "The arc cosine.", |call| arc(call, f64::acos)),
    function(&["atan"], "atan(x)", "The arc tangent.", |call| of_double(call, f64::atan)),
    function(&["atan2"], "atan2(y, x)", "The angle of the point (`x`, `y`).", |call| {
        call.takes(&[Double; 2])?
            .floats(DataType::Double, |row| Some(row.float(0).atan2(row.float(1))))
    }),
    function(&["sinh"], "sinh(x)", "The hyperbolic sine.", |call| of_double(call, f64::sinh)),
    function(&["cosh"], "cosh(x)", "The hyperbolic cosine.", |call| of_double(call, f64::cosh)),
    function(&["tanh"], "tanh(x)", "The hyperbolic tangent.", |call| of_double(call, f64::tanh)),
    function(&["degrees"], "degrees(x)", "Radians as degrees.", |call| {
        of_double(call, |x| x * 180.0 / consts::PI)
    }),
    function(&["radians"], "radians(x)", "Degrees as radians.", |call| {
        of_double(call, |x| x / 180.0 * consts::PI)
    }),
    function(&["pi"], "pi()", "π.", |call| {
        call.takes(&[]).map(|_| Expr::literal(consts::PI, DataType::Double))
    }),
    function(&["e"], "e()", "e.", |call| {
        call.takes(&[]).map(|_| Expr::literal(consts::E, DataType::Double))
    }),
    function(&["isnan"], "isnan(x)", "Whether `x` is NaN.", |call| {
        call.takes(&[Double])?.bools(|row| Some(row.float(0).is_nan()))
    }),
    function(
        &["factorial"],
        "factorial(n)",
        "`n`!, for `n` up to 20; NULL if `n` is negative.",
        factorial,
    ),
    function(
        &["rand", "random"],
        "rand([seed])",
        "A random DOUBLE from 0 up to 1. A seed gives Java's sequence, dealt to rows in the order they are computed.",
        random,
    ),
    function(
        &["width_bucket"],
        "width_bucket(x, low, high, n)",
        "Which of `n` equal buckets `x` is in, from 1; 0 before `low`, and `n` + 1 from `high` on.",
        width_bucket,
    ),
    function(&["&"], "a & b", "Bitwise AND.", |call| bitwise(call, |a, b| a & b)),
    function(&["|"], "a | b", "Bitwise OR.", |call| bitwise(call, |a, b| a | b)),
    function(&["^", "xor"], "a ^ b", "Bitwise exclusive OR.", |call| bitwise(call, |a, b| a ^ b)),
    function(&["~"], "~a", "Bitwise NOT.", bitwise_not),
    function(
        &["shiftleft"],
        "shiftleft(a, n)",
        "`a` shifted left, as an INT unless it is a BIGINT.",
        |call| shift(call, |value, by, _| value << by),
    ),
    function(&["shiftright"], "shiftright(a, n)", "`a` shifted right, keeping its sign.", |call| {
        shift(call, |value, by, _| value >> by)
    }),
    function(
        &["shiftrightunsigned"],
        "shiftrightunsigned(a, n)",
        "`a` shifted right, with zeros shifted in.",
        |call| {
            shift(call, |value, by, bits| ((value as u64 & u64::MAX >> (64 - bits)) >> by) as i64)
        },
    ),
    function(
        &["bit_count"],
        "bit_count(a)",
        "The number of set bits in `a` as a BIGINT.",
        |call| {
            call.takes(&[Integer])?.ints(DataType::Int, |row| Some(row.int(0).count_ones().into()))
        },
    ),
];

fn abs(call: ScalarCall) -> Result<Expr> {
    let mut call = signed(call)?;
    if call.dialect.values.math_arguments == MathArguments::ThroughDouble {
        // There is only an `abs` of an INT, a BIGINT, a DOUBLE and a decimal.
        call = match call.type_of(0) {
            DataType::Float => call.casting(0, &DataType::Double),
            DataType::TinyInt | DataType::SmallInt => call.casting(0, &DataType::Int),
            _ => call,
        };
    }
    change_sign(call, f64::abs, i128::abs)
}

/// `asin` and `acos`.
fn arc(mut call: ScalarCall, compute: fn(f64) -> f64) -> Result<Expr> {
    match call.rules().outside_domain {
        OutsideDomain::Null => on_domain(call, compute, |x| x.abs() > 1.0),
        OutsideDomain::NotANumber => of_double(call, compute),
    }
}

fn sign(call: ScalarCall) -> Result<Expr> {
    if let DataType::Decimal { .. } = call.type_of(0) {
        return call.takes(&[Number])?.ints(DataType::Int, |row| Some(row.wide(0).signum() as i64));
    }
    of_double(call, |x| if x == 0.0 { 0.0 } else { x.signum() })
}

fn log(call: ScalarCall) -> Result<Expr> {
    call.takes_some(1, &[Double; 2])?.floats(DataType::Double, |row| {
        let x = row.float(row.count() - 1);
        let base = (row.count() == 2).then(|| row.float(0));
        // A NaN passes both tests, and makes the result NaN.
        if x <= 0.0 || base.is_some_and(|base| base <= 1.0) {
            return None;
        }
        Some(base.map_or(x.ln(), |base| x.ln() / base.ln()))
    })
}

fn factorial(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Integer])?.lossy().ints(DataType::BigInt, |row| {
        let n = Some(row.int(0)).filter(|n| *n >= 0)?;
        let product = (1..=n).try_fold(1, i64::checked_mul);
        row.or_lose(product, || error!(Data, "the factorial of {n} does not fit bigint"))
    })
}

fn bitwise_not(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Integer])?;
    let result = call.type_of(0).clone();
    call.columns(result, |args| {
        Ok(args.columns[0].ints().iter().map(|value| !value).collect::<Vec<_>>().into())
    })
}

fn map_floats(column: &Column, compute: fn(f64) -> f64) -> Column {
    column.floats().iter().map(|&value| compute(value)).collect::<Vec<_>>().into()
}

pub fn of_double(call: ScalarCall, compute: fn(f64) -> f64) -> Result<Expr> {
    call.takes(&[Double])?
        .columns(DataType::Double, move |args| Ok(map_floats(&args.columns[0], compute)))
}

/// The result is NULL for a value that `is_outside`.
pub fn on_domain(
    call: ScalarCall,
    compute: fn(f64) -> f64,
    is_outside: fn(f64) -> bool,
) -> Result<Expr> {
    call.takes(&[Double])?.columns(DataType::Double, move |args| {
        let inside = args.columns[0].floats().iter().map(|&value| !is_outside(value)).collect();
        Ok(map_floats(&args.columns[0], compute).with_nulls(Some(inside)))
    })
}

/// A call with one number or interval.
fn signed(call: ScalarCall) -> Result<ScalarCall> {
    let is_interval =
        matches!(call.type_of(0), DataType::IntervalYearMonth | DataType::IntervalDayTime);
    call.takes(if is_interval { &[Any] } else { &[Number] })
}

/// `abs` and `negative`. The least value of an integer type has no opposite, so it is lost.
fn change_sign(
    call: ScalarCall,
    of_float: fn(f64) -> f64,
    of_exact: fn(i128) -> i128,
) -> Result<Expr> {
    let call = signed(call)?;
    let result = call.type_of(0).clone();
    let least = result.integer_range().map(|(least, _)| least);
    let on_loss = call.dialect.on_loss;
    let call = if least.is_some() { call.lossy() } else { call };
    let returned = result.clone();
    let kernel = move |args: &Batch, tally: &mut LossTally| {
        let column = args.columns[0].flatten();
        let ColumnData::Int(values) = column.data() else {
            return Ok(match column.data() {
                // Only the slot under a NULL can hold `i128::MIN`, which would overflow.
                ColumnData::Wide(values) => Column::from_wides(
                    values.iter().map(|&v| of_exact(v.max(-i128::MAX))).collect(),
                ),
                _ => map_floats(&column, of_float),
            });
        };
        // A value stays as it is or is negated, depending on its sign.
        let if_negative = -of_exact(-1) as i64;
        let if_positive = of_exact(1) as i64;
        let without_opposite = least.unwrap_or(i64::MIN);
        let overflows = Column::new(
            ColumnData::Bool(lanes::test(values, move |v| v == without_opposite)),
            column.nulls().cloned(),
        );
        let overflow_count = overflows.trues().count_set_bits();
        // A decimal or an interval just moves to 128 bits.
        if overflow_count > 0 && least.is_none() {
            return Ok(Column::from_wides(values.iter().map(|&v| of_exact(v.into())).collect()));
        }
        tally.lose(on_loss, overflow_count, || {
            error!(
                Data,
                "integer overflow: the opposite of {without_opposite} does not fit {result}"
            )
        })?;
        let changed = lanes::map(values, move |v| {
            v.wrapping_mul(if v < 0 { if_negative } else { if_positive })
        });
        Ok(if overflow_count == 0 { changed } else { lanes::wrap(&changed, &result) }.into())
    };
    Ok(call.finish(returned, Arc::new(kernel)))
}

fn positive_remainder(mut call: ScalarCall) -> Result<Expr> {
    call = call.takes(&[Number; 2])?;
    let left = decimal::precision_and_scale(call.type_of(0));
    let right = decimal::precision_and_scale(call.type_of(1));
    if let Some(((a_digits, a_scale), (b_digits, b_scale))) = left.zip(right) {
        let whole_digits = (a_digits - a_scale).max(b_digits - b_scale);
        // If no type holds both arguments, a common one would round a fraction away.
        if whole_digits + a_scale.max(b_scale) > DataType::MAX_PRECISION {
            return positive_remainder_in_256_bits(call, a_scale, b_scale);
        }
    }
    let result = unify_args(&mut call, "the arguments of pmod")?;
    match result {
        DataType::Float => call.floats(result, |row| {
            let a = row.float(0) as f32;
            let b = row.float(1) as f32;
            (b != 0.0).then(|| ((a % b + b) % b).into())
        }),
        DataType::Double => call.floats(result, |row| {
            let a = row.float(0);
            let b = row.float(1);
            (b != 0.0).then(|| (a % b + b) % b)
        }),
        // Hive adds the divisor to every remainder, which may overflow.
        DataType::Int | DataType::BigInt
            if call.rules().integer_overflow == IntegerOverflow::Wrap =>
        {
            let is_int = result == DataType::Int;
            call.ints(result, move |row| {
                let divisor = Some(row.int(1)).filter(|divisor| *divisor != 0)?;
                let sum = row.int(0).wrapping_rem(divisor).wrapping_add(divisor);
                Some(if is_int { i64::from(sum as i32) } else { sum }.wrapping_rem(divisor))
            })
        }
        _ => call.wides(result, |row| {
            let remainder = row.wide(0).checked_rem(row.wide(1))?;
            let divisor = row.wide(1);
            Some(if remainder != 0 && (remainder < 0) != (divisor < 0) {
                remainder + divisor
            } else {
                remainder
            })
        }),
    }
}

fn positive_remainder_in_256_bits(call: ScalarCall, a_scale: u8, b_scale: u8) -> Result<Expr> {
    let precision = DataType::MAX_PRECISION;
    let scale = a_scale.max(b_scale);
    let aligned = move |value, own_scale: u8| {
        i256::from_i128(value).checked_mul(decimal::long_power_of_ten(scale - own_scale)?)
    };
    let result = DataType::Decimal { precision, scale };
    call.lossy().wides(result.clone(), move |row| {
        let a = aligned(row.wide(0), a_scale)?;
        let b = aligned(row.wide(1), b_scale)?;
        let remainder = (a.checked_rem(b)? + b).checked_rem(b)?.to_i128();
        let fitting = remainder.filter(|&remainder| decimal::fits_precision(remainder, precision));
        row.or_lose(fitting, || {
            error!(Data, "decimal overflow: the result of pmod does not fit {result}")
        })
    })
}

fn random(call: ScalarCall) -> Result<Expr> {
    const MULTIPLIER: u64 = 0x5_deec_e66d;
    let call = call.takes_some(0, &[Integer])?.volatile().seeing_nulls();
    if call.args.is_empty() {
        return call.columns(DataType::Double, |args| {
            Ok((0..args.rows).map(|_| fastrand::f64()).collect::<Vec<_>>().into())
        });
    }
    // The generator of java.util.Random, seeded from the first row as in Hive.
    let state = parking_lot::Mutex::new(None);
    call.stateful().columns(DataType::Double, move |args| {
        let mut state = state.lock();
        let state = state.get_or_insert_with(|| {
            args.columns[0].scalar(0).as_int().unwrap_or(0) as u64 ^ MULTIPLIER
        });
        let mut next = |bits: u32| {
            *state = state.wrapping_mul(MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
            *state >> (48 - bits)
        };
        Ok((0..args.rows)
            .map(|_| (next(26) << 27 | next(27)) as f64 / (1u64 << 53) as f64)
            .collect::<Vec<_>>()
            .into())
    })
}

fn width_bucket(mut call: ScalarCall) -> Result<Expr> {
    call = call.takes(&[Number, Number, Number, Integer])?.fallible();
    let count = call.args.remove(3);
    let common = unify_args(&mut call, "the arguments of width_bucket")?;
    call.args.push(count);
    call.ints(DataType::Int, move |row| {
        let count = row.int(3);
        if !(1..i32::MAX.into()).contains(&count) || row.scalar(1) == row.scalar(2) {
            return row.fail(error!(
                Data,
                "width_bucket needs bounds that differ and a positive number of buckets"
            ));
        }
        let buckets_before = if common.is_floating() {
            (count as f64 * (row.float(0) - row.float(1)) / (row.float(2) - row.float(1))).floor()
                as i128
        } else {
            let [x, low, high] = [0, 1, 2].map(|arg| i256::from_i128(row.wide(arg)));
            // Below `low` the quotient is negative, and any such will do.
            if x != low && (x < low) != (high < low) {
                -1
            } else {
                let buckets = (x - low) * i256::from_i128(count.into()) / (high - low);
                buckets.to_i128().unwrap_or(i128::MAX)
            }
        };
        Some(buckets_before.clamp(-1, count.into()) as i64 + 1)
    })
}

fn bitwise(mut call: ScalarCall, combine: fn(i64, i64) -> i64) -> Result<Expr> {
    call = call.takes(&[Integer; 2])?;
    let result = unify_args(&mut call, "the operands")?;
    // AND keeps the bits that both operands have, XOR those that differ, and OR both kinds. Two
    // masks express that, so one vectorized loop serves all three.
    let differing = combine(-1, 0);
    let shared = combine(-1, -1);
    call.columns(result, move |args| {
        let [a, b] =
            [0, 1].map(|arg| lanes::ints(&args.columns[arg]).expect("the argument is an integer"));
        Ok(lanes::zip(&a, &b, args.rows, move |(), a, b| (a ^ b) & differing | a & b & shared)
            .0
            .into())
    })
}

/// As in Java, the distance is taken modulo the width.
fn shift(call: ScalarCall, shifted: fn(i64, i64, i64) -> i64) -> Result<Expr> {
    let call = call.takes(&[Integer; 2])?;
    let (result, bits) = if *call.type_of(0) == DataType::BigInt {
        (DataType::BigInt, 64)
    } else {
        (DataType::Int, 32)
    };
    call.columns(result.clone(), move |args| {
        let values = args.columns[0].ints();
        let distances = args.columns[1].ints();
        let values: Vec<_> = values
            .iter()
            .zip(&distances)
            .map(|(&value, by)| shifted(value, by & (bits - 1), bits))
            .collect();
        Ok(lanes::wrap(&values, &result).into())
    })
}

//! Further functions on numbers, which Hive lacks.

use super::math::{of_double, on_domain};
use super::{Builtin, defined, function};
use crate::base::error::{Result, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Double, Integer};
use crate::expr::binding::ScalarCall;
use crate::types::DataType;

pub const FUNCTIONS: &[Builtin] = &[
    function(&["asinh"], "asinh(x)", "The inverse hyperbolic sine.", |call| {
        of_double(call, f64::asinh)
    }),
    function(&["acosh"], "acosh(x)", "The inverse hyperbolic cosine; NaN below 1.", |call| {
        of_double(call, f64::acosh)
    }),
    function(
        &["atanh"],
        "atanh(x)",
        "The inverse hyperbolic tangent; NaN outside -1 to 1.",
        |call| of_double(call, |x| 0.5 * (x.ln_1p() - (-x).ln_1p())),
    ),
    function(&["expm1"], "expm1(x)", "`exp(x) - 1`, exact also near 0.", |call| {
        of_double(call, f64::exp_m1)
    }),
    function(&["log1p"], "log1p(x)", "`ln(1 + x)`, exact also near 0.", |call| {
        on_domain(call, f64::ln_1p, |x| x <= -1.0)
    }),
    function(&["sec"], "sec(x)", "The secant.", |call| of_double(call, |x| 1.0 / x.cos())),
    function(&["csc"], "csc(x)", "The cosecant.", |call| of_double(call, |x| 1.0 / x.sin())),
    function(
        &["rint"],
        "rint(x)",
        "The nearest whole DOUBLE; halves go to the even one.",
        |call| of_double(call, f64::round_ties_even),
    ),
    function(&["hypot"], "hypot(a, b)", "The square root of `a * a + b * b`.", |call| {
        call.takes(&[Double; 2])?
            .floats(DataType::Double, |row| Some(row.float(0).hypot(row.float(1))))
    }),
    function(&["gcd"], "gcd(a, b)", "The greatest common divisor.", gcd),
    defined(
        &["lcm"],
        "lcm(a, b)",
        "The least common multiple.",
        &["a, b => if(a = 0 OR b = 0, 0L * a * b, abs(a DIV gcd(a, b) * b))"],
    ),
    defined(
        &["divide"],
        "a // b",
        "`a DIV b` for integers, but NULL if `b` is 0; otherwise `a / b`.",
        &["a:integer, b:integer => a DIV nullif(b, 0Y)", "a, b => a / b"],
    ),
    defined(
        &["isinf"],
        "isinf(x)",
        "Whether `x` is infinite.",
        &["x double => abs(x) = double('Infinity')"],
    ),
    defined(
        &["isfinite"],
        "isfinite(x)",
        "Whether `x` is neither infinite nor NaN.",
        &["x double => abs(x) < double('Infinity')"],
    ),
    function(
        &["bit_get", "getbit"],
        "bit_get(n, position)",
        "The bit at a position, counted from 0 for the lowest.",
        bit_get,
    ),
    defined(
        &["randn"],
        "randn([seed])",
        "A random DOUBLE from the normal distribution.",
        &[
            "=> sqrt(-2 * ln(1 - rand())) * cos(2 * pi() * rand())",
            "seed => sqrt(-2 * ln(1 - rand(seed))) * cos(2 * pi() * rand(~seed))",
        ],
    ),
    defined(
        &["uniform"],
        "uniform(low, high[, seed])",
        "A random number from `low` up to `high`.",
        &[
            "a:integer, b:integer => a + floor(rand() * (b - a))",
            "a, b => a + rand() * (b - a)",
            "a:integer, b:integer, seed => a + floor(rand(seed) * (b - a))",
            "a, b, seed => a + rand(seed) * (b - a)",
        ],
    ),
    defined(
        &["bitmap_bit_position"],
        "bitmap_bit_position(n)",
        "The place of a number in its bucket of Spark's bitmaps.",
        &["n bigint => if(n > 0, n - 1, -n) % 32768"],
    ),
    defined(
        &["bitmap_bucket_number"],
        "bitmap_bucket_number(n)",
        "The number of that bucket.",
        &["n bigint => if(n > 0, 1 + (n - 1) DIV 32768, n DIV 32768)"],
    ),
];

fn gcd(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Integer; 2])?.lossy().ints(DataType::BigInt, |row| {
        let mut pair = [row.int(0), row.int(1)].map(i64::unsigned_abs);
        while let [a, b @ (1..)] = pair {
            pair = [b, a % b];
        }
        row.or_lose(pair[0].try_into().ok(), || {
            error!(Data, "integer overflow: the divisor does not fit bigint")
        })
    })
}

fn bit_get(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Integer; 2])?.fallible();
    let bits = call
        .type_of(0)
        .integer_range()
        .map_or(64, |(_, greatest)| i64::from(greatest.count_ones()) + 1);
    call.ints(DataType::TinyInt, move |row| match row.int(1) {
        position if (0..bits).contains(&position) => Some(row.int(0) >> position & 1),
        position => row.fail(error!(Data, "a number of {bits} bits has no bit {position}")),
    })
}

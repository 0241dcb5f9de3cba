//! Spark's functions on numbers, its conditions, and its aggregates.

use super::entry::{bound_by, differing, own};
use super::xor_shift::{XorShift, random};
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::Any;
use crate::expr::binding::ScalarCall;
use crate::expr::coercion::{self, arithmetic, unify_args};
use crate::expr::kernels::compare::compare;
use crate::expr::scalar::conditional::checked;
use crate::expr::scalar::math::of_double;
use crate::expr::scalar::rounding::{self, RoundingMode};
use crate::expr::scalar::{Builtin, hashing};
use crate::sql::{Arithmetic, Comparison};
use crate::types::{Column, DataType};

pub const FUNCTIONS: &[Builtin] = &[
    bound_by(
        &["reject_if"],
        "For these definitions: `fail_if` in ANSI mode, and otherwise NULL in its place.",
        |call| {
            let rule = call.dialect.values.bad_arguments;
            checked(call, rule)
        },
    ),
    bound_by(&["greatest"], "Skips NULLs.", |call| extreme(call, Comparison::Greater)),
    bound_by(&["least"], "Skips NULLs.", |call| extreme(call, Comparison::Less)),
    differing(&["isnan"], "False for NULL.", &["x => coalesce(isnan(x), false)"]),
    bound_by(&["sign", "signum"], "Always a DOUBLE.", |call| {
        of_double(call, |x| if x == 0.0 { x } else { x.signum() })
    }),
    bound_by(&["sqrt"], "NaN for a negative number.", |call| of_double(call, f64::sqrt)),
    differing(
        &["log"],
        "Any positive base.",
        &[
            "base double, x double => if(base <= 0 OR x <= 0, NULL, if(base = 1, ln(x) * double('Infinity'), ln(x) / nullif(ln(base), 0)))",
        ],
    ),
    differing(&["mod"], "Strings are converted as by `%`.", &["a, b => a % b"]),
    differing(&["log2"], "As a quotient of logarithms.", &["x => ln(x) / ln(2)"]),
    differing(&["degrees"], "In one multiplication.", &["x double => x * (180 / pi())"]),
    differing(&["radians"], "Likewise.", &["x double => x * (pi() / 180)"]),
    differing(&["vector_inner_product"], "A FLOAT.", &["a, b => float(list_dot_product(a, b))"]),
    differing(
        &["vector_cosine_similarity"],
        "Likewise.",
        &["a, b => float(list_cosine_similarity(a, b))"],
    ),
    differing(&["vector_l2_distance"], "Likewise.", &["a, b => float(list_distance(a, b))"]),
    bound_by(&["rand", "random"], "With a seed, the numbers of Spark's first partition.", |call| {
        random(call, XorShift::uniform)
    }),
    bound_by(&["randn"], "Likewise.", |call| random(call, XorShift::normal)),
    differing(
        &["shiftleft"],
        "What is no integer becomes an INT.",
        &["n:integer, bits => shiftleft(n, bits)", "n int, bits => shiftleft(n, bits)"],
    ),
    differing(
        &["shiftright"],
        "Likewise.",
        &["n:integer, bits => shiftright(n, bits)", "n int, bits => shiftright(n, bits)"],
    ),
    differing(
        &["shiftrightunsigned"],
        "Likewise.",
        &[
            "n:integer, bits => shiftrightunsigned(n, bits)",
            "n int, bits => shiftrightunsigned(n, bits)",
        ],
    ),
    differing(&["regr_avgx"], "Has the type of `avg`.", &["y, x => avg(if(y IS NULL, NULL, x))"])
        .aggregate(),
    differing(&["regr_avgy"], "Likewise.", &["y, x => avg(if(x IS NULL, NULL, y))"]).aggregate(),
    bound_by(&["pmod"], "Only a negative remainder has the divisor added.", pmod),
    differing(
        &["factorial"],
        "NULL above 20.",
        &["n => factorial(if(int(n) <= 20, int(n), NULL))"],
    ),
    bound_by(
        &["round"],
        "A decimal has one more whole digit, and no more places than it had.",
        |call| round(call, RoundingMode::HalfUp),
    ),
    bound_by(&["bround"], "Likewise.", |call| round(call, RoundingMode::HalfEven)),
    differing(&["bit_count"], "Also of a boolean.", &["b:boolean => int(b)"]),
    differing(
        &["width_bucket"],
        "NULL where the buckets make no sense.",
        &[
            "x double, a double, b double, n bigint => width_bucket(x, a, if(a = b OR isnan(x) OR NOT isfinite(a) OR NOT isfinite(b), NULL, b), if(n > 0, n, NULL)) + 0L",
        ],
    ),
    bound_by(&["hash"], "`spark_hash`.", |call| own(hashing::FUNCTIONS, "spark_hash", call)),
    differing(&["current_catalog"], "`spark_catalog`.", &["=> 'spark_catalog'"]),
    differing(&["stddev", "std"], "Of a sample.", &["x => stddev_samp(x)"]).aggregate(),
    differing(&["variance"], "Of a sample.", &["x => var_samp(x)"]).aggregate(),
    differing(
        &["any_value"],
        "May be NULL.",
        &[
            "x => any_value(named_struct('v', x)).v",
            "x, skips => any_value(if(skips AND x IS NULL, NULL, named_struct('v', x))).v",
        ],
    )
    .aggregate(),
    differing(
        &["percentile_approx", "approx_percentile"],
        "One of the values, in their type. It is exact.",
        &[
            "x:text, p => quantile_disc(double(x), p)",
            "x, p => quantile_disc(x, p)",
            "x, p, accuracy => quantile_disc(x, p)",
        ],
    )
    .aggregate(),
    differing(
        &["approx_count_distinct"],
        "The second argument has no effect.",
        &["x, error => approx_count_distinct(x)"],
    )
    .aggregate(),
];

/// The best of the arguments that are not NULL. An argument replaces the best so far if it `beats` it.
fn extreme(call: ScalarCall, beats: Comparison) -> Result<Expr> {
    let mut call = call.takes_many(2, &[Any])?.seeing_nulls();
    let result = unify_args(&mut call, "the arguments")?;
    call.columns(result.clone(), move |args| {
        let better = |best: Column, next: &Column| {
            let beaten = compare(beats, next, &best).trues();
            let choice = |row: usize| {
                (row + usize::from(best.is_null(row) || beaten.value(row)) * args.rows) as u32
            };
            Column::splice(&result, [&best, next].into_iter())
                .gather(&(0..args.rows).map(choice).collect::<Vec<_>>())
        };
        Ok(args.columns[1..].iter().fold(args.columns[0].clone(), better))
    })
}

fn pmod(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Any; 2])?.repeating_first(|args, dialect| {
        let [dividend, divisor] = [args[0].clone(), args[1].clone()];
        let remainder = arithmetic(Arithmetic::Remainder, dividend, divisor.clone(), dialect)?;
        let is_negative = coercion::compare(
            Comparison::Less,
            remainder.clone(),
            Expr::literal(0i64, DataType::TinyInt),
            dialect,
        )?;
        let sum = arithmetic(Arithmetic::Add, remainder.clone(), divisor.clone(), dialect)?;
        let moved = arithmetic(Arithmetic::Remainder, sum, divisor, dialect)?
            .cast(&remainder.data_type)
            .folded();
        coercion::case(vec![(is_negative, moved)], Some(remainder), dialect)
    })
}

fn round(call: ScalarCall, mode: RoundingMode) -> Result<Expr> {
    match call.type_of(0) {
        DataType::Decimal { .. } => rounding::round_as_decimal(call, mode),
        _ => rounding::round(call, mode),
    }
}

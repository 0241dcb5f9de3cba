//! Functions that choose among their arguments or test them, and those that report on the session.

use crate::base::dialect::values::BadArguments;
use std::mem::discriminant;

use super::{Builtin, defined, function};
use crate::base::dialect::values::Comparisons;
use crate::base::dialect::{Dialect, MixedTypes};
use crate::base::error::{Result, error};
use crate::base::os;
use crate::base::settings::keys::USER_NAME;
use crate::expr::binding::Parameter::{Any, Boolean, Text};
use crate::expr::binding::ScalarCall;
use crate::expr::coercion::converting::comparison_type;
use crate::expr::coercion::{self, common_type, unify, unify_args};
use crate::expr::kernels::compare::compare;
use crate::expr::kernels::merge::{Branch, merge};
use crate::expr::{Expr, LossTally, Op};
use crate::sql::Comparison;
use crate::types::{Batch, Column, DataType};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["if"],
        "if(condition, a, b)",
        "`a` if the condition is true, and otherwise `b`.",
        |call| {
            let dialect = call.dialect;
            let [condition, a, b] = call.takes(&[Any; 3])?.into_args();
            coercion::case(vec![(condition, a)], Some(b), dialect)
        },
    ),
    function(
        &["coalesce", "nvl", "ifnull"],
        "coalesce(a, ...)",
        "The first argument that is not NULL.",
        |call| {
            let call = call.takes_many(1, &[Any])?;
            let (args, result) = unify(call.args, "the arguments of coalesce", call.dialect)?;
            Ok(Expr::new(Op::Coalesce, args, result))
        },
    ),
    function(&["nvl2"], "nvl2(x, a, b)", "`a` if `x` is not NULL, and otherwise `b`.", |call| {
        let dialect = call.dialect;
        let [tested, a, b] = call.takes(&[Any; 3])?.into_args();
        coercion::case(vec![(tested.null_test().folded(), b)], Some(a), dialect)
    }),
    function(&["nullif"], "nullif(a, b)", "NULL if `a` equals `b`, and otherwise `a`.", nullif),
    function(&["isnull"], "isnull(x)", "Whether `x` is NULL.", |call| {
        Ok(call.takes(&[Any])?.args.remove(0).null_test())
    }),
    function(&["isnotnull"], "isnotnull(x)", "Whether `x` is not NULL.", |call| {
        Ok(call.takes(&[Any])?.args.remove(0).null_test().folded().negated())
    }),
    function(&["istrue"], "istrue(x)", "`x IS TRUE`.", |call| is(call, true)),
    function(&["isnottrue"], "isnottrue(x)", "`x IS NOT TRUE`.", |call| {
        Ok(is(call, true)?.negated())
    }),
    function(&["isfalse"], "isfalse(x)", "`x IS FALSE`.", |call| is(call, false)),
    function(&["isnotfalse"], "isnotfalse(x)", "`x IS NOT FALSE`.", |call| {
        Ok(is(call, false)?.negated())
    }),
    function(
        &["greatest"],
        "greatest(a, ...)",
        "The greatest argument; NULL if any is NULL.",
        |call| extreme(call, Comparison::Greater),
    ),
    function(&["least"], "least(a, ...)", "The least argument; NULL if any is NULL.", |call| {
        extreme(call, Comparison::Less)
    }),
    function(
        &["field"],
        "field(x, a, ...)",
        "The position of `x` among the other arguments, or 0.",
        |call| call.takes_many(2, &[Any])?.repeating_first(field),
    ),
    function(
        &["assert_true"],
        "assert_true(condition[, message])",
        "NULL if the condition is true, and otherwise an error.",
        assert_true,
    ),
    function(
        &["raise_error", "error"],
        "raise_error(message)",
        "Fails the statement, if a row reaches it.",
        |call| Ok(raise_error(call.takes(&[Text])?, DataType::Null)),
    ),
    function(&["typeof"], "typeof(x)", "The name of the type of `x`.", |call| {
        Ok(text(&call.takes(&[Any])?.type_of(0).to_string()))
    }),
    function(
        &["current_database", "current_schema"],
        "current_database()",
        "The database in use.",
        |call| Ok(text(&call.takes(&[])?.context.mark_context_dependent().database)),
    ),
    function(
        &["current_user", "logged_in_user", "user", "session_user"],
        "current_user()",
        "The setting `user.name`, or else `$USER`.",
        current_user,
    ),
    function(&["current_catalog"], "current_catalog()", "`hive`, the only catalog.", |call| {
        call.takes(&[]).map(|_| text("hive"))
    }),
    function(&["version"], "version()", "The version of skep.", |call| {
        call.takes(&[]).map(|_| text(env!("CARGO_PKG_VERSION")))
    }),
    defined(&["nullifzero"], "nullifzero(x)", "NULL if `x` is 0.", &["x => nullif(x, 0Y)"]),
    defined(&["zeroifnull"], "zeroifnull(x)", "0 if `x` is NULL.", &["x => coalesce(x, 0)"]),
    defined(&["equal_null"], "equal_null(a, b)", "`a <=> b`.", &["a, b => a <=> b"]),
    defined(
        &["nanvl"],
        "nanvl(a, b)",
        "`b` if `a` is NaN.",
        &[
            "a:floating, b:floating => if(isnan(a), b, a)",
            "a double, b double => if(isnan(a), b, a)",
        ],
    ),
    function(
        &["fail_if"],
        "fail_if(condition, message, x)",
        "`x`, unless the condition is true, which fails the statement.",
        |call| checked(call, BadArguments::Fail),
    ),
    defined(
        &["input_file_name"],
        "input_file_name()",
        "The file of an external table's row.",
        &["=> input__file__name"],
    ),
    function(
        &["monotonically_increasing_id"],
        "monotonically_increasing_id()",
        "A number that no other row gets.",
        |call| call.takes(&[]).map(|_| Expr::unique_number()),
    ),
    defined(
        &["spark_partition_id"],
        "spark_partition_id()",
        "0, since there is one machine.",
        &["=> 0"],
    ),
];

fn nullif(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Any; 2])?.repeating_first(|mut args, dialect| {
        let equal = coercion::compare(Comparison::Equal, args[0].clone(), args.remove(1), dialect)?;
        coercion::case(vec![(equal, Expr::null(DataType::Null))], args.pop(), dialect)
    })
}

fn assert_true(call: ScalarCall) -> Result<Expr> {
    call.takes_some(1, &[Boolean, Text])?.seeing_nulls().fallible().columns(
        DataType::Null,
        |args| {
            let Some(row) = (!&args.columns[0].trues()).set_indices().next() else {
                return Ok(Column::all_null(&DataType::Null, args.rows));
            };
            let message = args.columns.get(1).map(|messages| messages.scalar(row));
            Err(error!(
                Data,
                "{}",
                message.as_ref().and_then(|it| it.as_str()).unwrap_or("assert_true failed")
            ))
        },
    )
}

/// Takes a condition, a message and a value. `rule` says what comes of the rows that meet the condition.
pub fn checked(call: ScalarCall, rule: BadArguments) -> Result<Expr> {
    let mut call = call.takes(&[Boolean, Text, Any])?.seeing_nulls();
    if call.literal(0).is_some_and(|is_bad| is_bad.as_bool() != Some(true)) {
        return Ok(call.args.remove(2));
    }
    let result = call.type_of(2).clone();
    let call = if rule == BadArguments::Fail { call.fallible() } else { call };
    call.columns(result, move |args| {
        let is_bad = args.columns[0].trues();
        if let Some(row) = is_bad.set_indices().next().filter(|_| rule == BadArguments::Fail) {
            return Err(error!(
                Data,
                "{}",
                args.columns[1].scalar(row).as_str().unwrap_or_default()
            ));
        }
        Ok(args.columns[2].clone().with_more_nulls(Some(&(!&is_bad).into())))
    })
}

fn current_user(call: ScalarCall) -> Result<Expr> {
    let named = call
        .takes(&[])?
        .context
        .mark_context_dependent()
        .settings
        .value(USER_NAME)
        .map(String::from);
    Ok(text(&named.or_else(os::user_name).unwrap_or_else(|| "anonymous".into())))
}

fn text(value: &str) -> Expr {
    Expr::literal(value, DataType::String)
}

/// `x IS TRUE` or `x IS FALSE`, which are never NULL.
fn is(call: ScalarCall, wanted: bool) -> Result<Expr> {
    let mut call = call.takes(&[Any])?;
    Ok(coercion::condition(call.args.remove(0), call.dialect)?
        .compare(Comparison::NullSafeEqual, Expr::boolean(wanted))
        .folded())
}

/// As in Hive, a string never equals a number here.
fn field(mut args: Vec<Expr>, dialect: Dialect) -> Result<Expr> {
    let sought = args.remove(0);
    let kind = |of: &DataType| (of.is_string(), of.is_numeric());
    let can_be_equal = |other: &DataType| match dialect.values.comparisons {
        Comparisons::Standard => kind(other) == kind(&sought.data_type),
        // Nothing is converted, so an INT never equals a BIGINT either.
        Comparisons::Converting => discriminant(other) == discriminant(&sought.data_type),
    };
    let comparable = (1i64..).zip(args).filter(|(_, arg)| can_be_equal(&arg.data_type));
    let branch = |(position, arg)| {
        Ok((
            coercion::compare(Comparison::Equal, sought.clone(), arg, dialect)?,
            Expr::literal(position, DataType::Int),
        ))
    };
    coercion::case(
        comparable.map(branch).collect::<Result<_>>()?,
        Some(Expr::literal(0, DataType::Int)),
        dialect,
    )
}

/// `greatest` and `least`. An argument replaces the best so far if it `beats` it.
fn extreme(mut call: ScalarCall, beats: Comparison) -> Result<Expr> {
    call = call.takes_many(1, &[Any])?;
    let dialect = call.dialect;
    if dialect.mixed_types == MixedTypes::Exact {
        call = strings_as_numbers(call);
    }
    if dialect.values.comparisons == Comparisons::Converting && !call.type_of(0).is_nested() {
        let types = call.args.iter().map(|arg| &arg.data_type);
        let common = types.fold(DataType::Null, |known, next| comparison_type(&known, next));
        let converted =
            call.args.into_iter().map(|arg| coercion::implicit_cast(arg, &common, dialect));
        call.args = converted.collect::<Result<_>>()?;
    }
    // Arguments that have no common type are compared as strings, if any is one.
    let common = |known: DataType, arg: &Expr| common_type(&known, &arg.data_type, dialect);
    if call.args.iter().try_fold(DataType::Null, common).is_none()
        && call.args.iter().any(|arg| arg.data_type.is_string())
    {
        call = call.takes_many(1, &[Text])?;
    }
    let what = format!("the arguments of {}", call.name);
    let result = unify_args(&mut call, &what)?;
    call.columns(result.clone(), move |args| {
        let better = |best: Column, next: &Column| {
            let wins = compare(beats, next, &best).bools();
            let piece = |rows, values: &Column| Branch {
                rows,
                values: values.with_nulls(None),
                positions: None,
            };
            merge(vec![piece(!&wins, &best), piece(wins.clone(), next)], &result)
        };
        Ok(args.columns[1..].iter().fold(args.columns[0].clone(), better))
    })
}

/// Beside a number, a string is read as one. As strings, 10 would be less than '9'.
fn strings_as_numbers(mut call: ScalarCall) -> ScalarCall {
    let numbers = call.args.iter().map(|arg| arg.data_type.clone()).filter(DataType::is_numeric);
    let to = match numbers
        .reduce(|known, next| common_type(&known, &next, call.dialect).unwrap_or(known))
    {
        None => return call,
        Some(integer) if integer.is_integer() => DataType::BigInt,
        // A decimal of the others' scale would round the string.
        Some(DataType::Decimal { precision, scale }) => {
            let whole_digits = (precision - scale).max(20);
            let scale = scale.max(DataType::MAX_PRECISION - whole_digits);
            DataType::Decimal { precision: DataType::MAX_PRECISION, scale }
        }
        Some(_) => DataType::Double,
    };
    for index in 0..call.args.len() {
        if call.type_of(index).is_string() {
            call = call.casting(index, &to);
        }
    }
    call
}

/// It is volatile so that nothing computes it early, or for a row that does not reach it.
fn raise_error(call: ScalarCall, result: DataType) -> Expr {
    let kernel = |args: &Batch, _: &mut LossTally| {
        Err(error!(
            Data,
            "{}",
            args.columns[0].scalar(0).as_str().unwrap_or("raise_error was called with NULL")
        ))
    };
    call.seeing_nulls().fallible().volatile().finish(result, std::sync::Arc::new(kernel))
}

impl Expr {
    /// An expression of any type that fails the statement if a row reaches it.
    pub fn raise_error(message: &str, data_type: DataType) -> Self {
        raise_error(
            ScalarCall::operator("raise_error", vec![text(message)], Dialect::default()),
            data_type,
        )
    }
}

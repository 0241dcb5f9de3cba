//! Finds functions of every kind by name, and binds the scalar ones.
//!
//! Each function is one entry in one table: that of its family in `scalar`, that of `aggregate`, or
//! that of `generator`. This file joins the three.

use std::sync::Arc;

use super::LambdaSource;
use super::binding::ScalarCall;
use super::form::choose_form;
use super::function::Traits;
use super::scalar::{Builtin, builtin, builtins, sparks_own};
use super::{
    BoundFunction, CallContext, Expr, FunctionInfo, FunctionKind, LossTally, Op, UserFunction,
    aggregate, coercion, foreign, generator, refusals,
};
use crate::base::dialect::{Dialect, Library};
use crate::base::error::{Error, Result, bail, error};
use crate::sql::Macro;
use crate::types::{Batch, Column};

/// Hive's functions that skep does not have, and why.
const REFUSED: &[(&[&str], &str)] = &[
    (&["current_groups", "current_authorizer"], "there are no users or roles"),
    (
        &["in_file", "get_splits", "get_sql_schema", "in_bloom_filter", "surrogate_key"],
        "it depends on Hive's runtime",
    ),
];

/// Every built-in function: the scalar ones, then the table functions, then aggregates and window
/// functions.
pub fn functions() -> Vec<FunctionInfo> {
    let others = generator::functions().chain(aggregate::functions());
    builtins().map(|builtin| builtin.info).chain(others).collect()
}

/// The first of the names of a built-in scalar function.
pub fn canonical_name(name: &str) -> Option<&'static str> {
    builtin(name).map(|builtin| builtin.info.names[0])
}

pub fn function_kind(name: &str) -> Option<FunctionKind> {
    // A refused function counts as scalar, so that binding it gives the reason.
    if REFUSED.iter().any(|(names, _)| names.contains(&name)) {
        return Some(FunctionKind::Scalar);
    }
    if let Some(builtin) = builtin(name) {
        return Some(builtin.info.kind);
    }
    let mut others = generator::functions().chain(aggregate::functions());
    others.find(|info| info.names.contains(&name)).map(|info| info.kind)
}

/// Binds a scalar function by its lower-case name. Operators without an `Op` are functions too,
/// such as `like`. A user's function hides a built-in one.
pub fn call(name: &str, args: Vec<Expr>, context: &CallContext, dialect: Dialect) -> Result<Expr> {
    // The latest registration wins. If none takes this many arguments, binding the latest reports
    // that.
    let overloads = || context.user_functions.iter().rev().filter(|function| function.name == name);
    let same_arity = overloads().find(|function| function.parameters.len() == args.len());
    if let Some(function) = same_arity.or(overloads().next()) {
        context.mark_context_dependent();
        return call_user_function(function, args, dialect);
    }
    call_builtin(name, args, context, dialect)
}

/// Like [`call`], but ignores the functions that the user has registered.
pub fn call_builtin(
    name: &str,
    args: Vec<Expr>,
    context: &CallContext,
    dialect: Dialect,
) -> Result<Expr> {
    bind_builtin(ScalarCall::new(name, args, context, dialect))
}

/// Like [`call_builtin`], for a call that may have lambdas besides `args`.
pub fn call_with_lambdas(
    name: &str,
    args: Vec<Expr>,
    lambdas: &dyn LambdaSource,
    context: &CallContext,
    dialect: Dialect,
) -> Result<Expr> {
    bind_builtin(ScalarCall::new(name, args, context, dialect).with_lambdas(lambdas))
}

/// What a name means in a dialect: Spark's function if it has its own, and then skep's.
fn meanings(name: &str, dialect: Dialect) -> impl Iterator<Item = (Library, &'static Builtin)> {
    let sparks = (dialect.library == Library::Spark).then(|| sparks_own(name)).flatten();
    sparks
        .map(|it| (Library::Spark, it))
        .into_iter()
        .chain(builtin(name).map(|it| (Library::Own, it)))
}

/// Whether some call of the function might be defined in SQL.
pub fn has_forms(name: &str, dialect: Dialect) -> bool {
    meanings(name, dialect).any(|(_, builtin)| !builtin.forms.is_empty())
}

/// The definition in SQL of a function for these arguments, if it has one, and whose function it is.
pub fn form_of(
    name: &str,
    args: &[Expr],
    dialect: Dialect,
) -> Result<Option<(Library, Arc<Macro>)>> {
    for (library, builtin) in meanings(name, dialect) {
        // The macro's name only has to be one that no user's can have.
        if let Some(form) = choose_form("`(form)`", builtin.forms, args)? {
            return Ok(Some((library, form)));
        }
        if builtin.bind.is_some() {
            break;
        }
    }
    Ok(None)
}

fn bind_builtin(mut call: ScalarCall) -> Result<Expr> {
    if let Some((Library::Spark, builtin)) = meanings(call.name, call.dialect).next()
        && (builtin.bind.is_some() || function_kind(call.name).is_none())
    {
        // That keeps it from being taken for skep's function of the same name.
        call.rules();
        return builtin.call(call);
    }
    let builtin = builtin(call.name).ok_or_else(|| unknown(call.name, call.context))?;
    refusals::check_arguments(call.name, &call.args, call.dialect)?;
    builtin.call(call)
}

/// The error for a name that no scalar function has.
fn unknown(name: &str, context: &CallContext) -> Error {
    if let Some((_, reason)) = REFUSED.iter().find(|(names, _)| names.contains(&name)) {
        return error!(Unsupported, "the function {name} is not supported: {reason}");
    }
    let error = error!(NotFound, "there is no function {name}");
    if let Some(advice) = foreign::advice(name) {
        return error.with_hint(advice);
    }
    // A name that is further from any than one slip is more likely another engine's function.
    let known = functions().into_iter().flat_map(|info| info.names).map(|name| -> &str { name });
    let users = context.user_functions.iter().map(|function| &function.name[..]);
    let bare = |name: &str| name.replace('_', "");
    let is_near = |other: &&str| {
        strsim::osa_distance(&bare(name), &bare(other)) <= usize::from(name.len() > 3)
    };
    match users.chain(known).filter(is_near).min_by_key(|other| strsim::osa_distance(name, other)) {
        Some(meant) => error.with_hint(format!("did you mean \"{meant}\"?")),
        None => error.with_hint("SHOW FUNCTIONS lists them"),
    }
}

fn call_user_function(function: &UserFunction, args: Vec<Expr>, dialect: Dialect) -> Result<Expr> {
    let UserFunction { name, parameters, returns, volatile, body, .. } = function.clone();
    if args.len() != parameters.len() {
        bail!(Invalid, "{name} takes {} arguments, not {}", parameters.len(), args.len());
    }
    let args = args
        .into_iter()
        .zip(&parameters)
        .map(|(arg, parameter)| coercion::implicit_cast(arg, parameter, dialect));
    let args = args.collect::<Result<_>>().map_err(|error| error.context(&name))?;
    // Operators rely on every column of a batch having the same length.
    let checked = move |args: &Batch, _: &mut LossTally| -> Result<Column> {
        let result = body(args)?;
        if result.len() != args.rows {
            bail!(Misuse, "{name} gave {} values for {} rows", result.len(), args.rows);
        }
        Ok(result)
    };
    let traits = Traits {
        sees_nulls: true,
        volatile,
        can_fail: true,
        is_registered: true,
        ..Traits::default()
    };
    let function = BoundFunction::new(&function.name[..], traits, Arc::new(checked));
    Ok(Expr::new(Op::Call(function), args, returns))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::settings::Emulation;
    use crate::types::{DataType, Scalar};

    #[test]
    fn no_name_has_two_meanings() {
        let mut seen = hashbrown::HashSet::new();
        for name in functions().into_iter().flat_map(|info| info.names) {
            assert!(seen.insert(name), "{name} is registered twice");
        }
    }

    /// Binding folds constants, so this runs the kernels too.
    #[test]
    fn any_arguments_give_a_value_of_the_stated_type_or_an_error() {
        let context = CallContext::default();
        let extremes =
            [i64::MIN, -1, 0, 2, i64::MAX].map(|value| Expr::literal(value, DataType::BigInt));
        let texts = ["", "é%s", "2024-02-29 23:59:59.5", "[1]"]
            .map(|text| Expr::literal(text, DataType::String));
        let mut samples = Vec::from([
            Expr::null(DataType::Null),
            Expr::literal(f64::NAN, DataType::Double),
            Expr::literal(-1e300, DataType::Double),
            Expr::literal(
                Scalar::Int(1 - 10i128.pow(38)),
                DataType::Decimal { precision: 38, scale: 38 },
            ),
            Expr::literal(
                Scalar::Int(10i128.pow(38) - 1),
                DataType::Decimal { precision: 38, scale: 0 },
            ),
            Expr::literal(*crate::types::parse::DATE_RANGE.start(), DataType::Date),
            Expr::literal(Scalar::text([0xff]), DataType::Binary),
        ]);
        samples.extend(
            ["array", "map", "struct"]
                .map(|name| call(name, texts.to_vec(), &context, Dialect::default()).unwrap()),
        );
        samples.extend(extremes.into_iter().chain(texts));
        let seed = fastrand::u64(..);
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        for name in builtins().map(|builtin| builtin.info.names[0]) {
            for attempt in 0..400 {
                let args: Vec<_> = (0..attempt % 5)
                    .map(|_| samples[random.usize(..samples.len())].clone())
                    .collect();
                let shown = format!(
                    "{name}({})",
                    args.iter().map(Expr::to_string).collect::<Vec<_>>().join(", ")
                );
                let dialect = Dialect::emulating(
                    [Emulation::Off, Emulation::Hive2, Emulation::Hive4, Emulation::Spark]
                        [attempt / 5 % 4],
                );
                let run = || {
                    call(name, args, &context, dialect).and_then(|expr| {
                        Ok(Column::constant(&expr.evaluate_constant()?, &expr.data_type, 1))
                    })
                };
                let outcome =
                    std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).expect(&shown);
                assert!(
                    outcome.err().is_none_or(|error| error.kind() != crate::ErrorKind::Internal),
                    "{shown}"
                );
            }
        }
    }
}

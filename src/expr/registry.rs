//! The list of all functions, and the binding of a scalar one by its name.

use std::sync::LazyLock;

use hashbrown::HashMap;

use super::function::Traits;
use super::scalar::{Builtin, Call, FAMILIES};
use super::{CallContext, Expr, Function, Op, UserFunction, aggregate, coercion, generator};
use crate::error::{Error, Result, bail, error};
use crate::types::{Batch, Column};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Scalar,
    Aggregate,
    Window,
    Table,
}

/// One line of the registry that drives binding, SHOW FUNCTIONS, DESCRIBE FUNCTION, completion and the reference page.
#[derive(Clone, Copy, Debug)]
pub struct FunctionInfo {
    /// The canonical name, then its synonyms.
    pub names: &'static [&'static str],
    pub kind: FunctionKind,
    /// Such as `substr(s, start[, length])`.
    pub usage: &'static str,
    pub summary: &'static str,
}

/// Hive's functions that skep does not have, and why.
const REFUSED: &[(&[&str], &str)] = &[
    (&["reflect", "reflect2", "java_method"], "it calls Java code"),
    (&["create_union", "extract_union"], "there is no UNIONTYPE"),
    (&["in_file", "get_splits", "get_sql_schema", "in_bloom_filter", "surrogate_key"], "it depends on Hive's runtime"),
];

fn builtins() -> impl Iterator<Item = &'static Builtin> {
    FAMILIES.iter().flat_map(|(_, builtins)| *builtins)
}

pub fn functions() -> Vec<FunctionInfo> {
    let others = generator::functions().chain(aggregate::functions());
    builtins().map(|builtin| builtin.info).chain(others).collect()
}

fn builtin(name: &str) -> Option<&'static Builtin> {
    static BY_NAME: LazyLock<HashMap<&str, &Builtin>> = LazyLock::new(|| {
        builtins().flat_map(|builtin| builtin.info.names.iter().map(move |&name| (name, builtin))).collect()
    });
    BY_NAME.get(name).copied()
}

pub fn function_kind(name: &str) -> Option<FunctionKind> {
    if builtin(name).is_some() || REFUSED.iter().any(|(names, _)| names.contains(&name)) {
        return Some(FunctionKind::Scalar);
    }
    let mut others = generator::functions().chain(aggregate::functions());
    others.find(|info| info.names.contains(&name)).map(|info| info.kind)
}

/// Binds a scalar function by its lower-case name. Operators without an `Op` are functions too, such as `like`.
/// A user's function hides a built-in one.
pub fn call(name: &str, args: Vec<Expr>, context: &CallContext) -> Result<Expr> {
    let overloads = || context.user_functions.iter().rev().filter(|function| function.name == name);
    if let Some(function) = overloads().find(|function| function.parameters.len() == args.len()).or(overloads().next())
    {
        return call_user_function(function, args);
    }
    let builtin = builtin(name).ok_or_else(|| unknown(name, context))?;
    let call = Call::new(builtin.info.names[0], args, context);
    match (builtin.bind)(call) {
        Ok(expr) => Ok(expr.folded()),
        Err(error) if error.hint().is_none() => Err(error.with_hint(format!("usage: {}", builtin.info.usage))),
        Err(error) => Err(error),
    }
}

fn unknown(name: &str, context: &CallContext) -> Error {
    if let Some((_, reason)) = REFUSED.iter().find(|(names, _)| names.contains(&name)) {
        return error!(Unsupported, "the function {name} is not supported: {reason}");
    }
    let known = functions().into_iter().flat_map(|info| info.names).copied();
    let users = context.user_functions.iter().map(|function| &function.name[..]);
    error!(NotFound, "there is no function {name}").suggesting(name, users.chain(known.map(|name| -> &str { name })))
}

fn call_user_function(function: &UserFunction, args: Vec<Expr>) -> Result<Expr> {
    let UserFunction { name, parameters, returns, volatile, body } = function.clone();
    if args.len() != parameters.len() {
        bail!(Invalid, "{name} takes {} arguments, not {}", parameters.len(), args.len());
    }
    let args = args.into_iter().zip(&parameters).map(|(arg, parameter)| coercion::cast(arg, parameter));
    let args = args.collect::<Result<_>>().map_err(|error| error.context(&name))?;
    let checked = move |args: &Batch| -> Result<Column> {
        let result = body(args)?;
        if result.len() != args.rows {
            bail!(Misuse, "{name} gave {} values for {} rows", result.len(), args.rows);
        }
        Ok(result)
    };
    let traits = Traits { sees_nulls: true, volatile, can_fail: true };
    let function = Function { name: function.name[..].into(), traits, kernel: std::sync::Arc::new(checked) };
    Ok(Expr::new(Op::Call(function), args, returns))
}

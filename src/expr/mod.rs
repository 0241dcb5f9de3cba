//! Vectorized expressions, and the scalar, aggregate and table functions.
//!
//! An expression is a typed [`Expr`] tree. [`coercion`] and [`call`] build it by Hive's typing
//! rules, and an [`Evaluator`] or a [`Predicate`] computes it a batch at a time, with the loops in
//! `kernels` for the operators and those in `scalar` for the functions.

pub mod aggregate;
mod allowance;
mod binding;
mod calendar;
mod casting;
pub mod coercion;
mod context;
pub mod decimal;
mod display;
mod evaluate;
mod foreign;
mod form;
mod function;
mod generator;
mod info;
mod internal;
mod java;
mod kernels;
mod lambda;
mod losses;
#[cfg(test)]
mod reference;
pub mod refusals;
mod registry;
mod scalar;
mod tree;

pub use allowance::Allowance;
pub use calendar::add_months;
pub use context::{CallContext, UserFunction};
pub use evaluate::{Evaluator, Predicate};
pub use generator::Generator;
pub use info::{FunctionInfo, FunctionKind};
pub use java::regex::JavaRegex;
pub use kernels::cast::cast;
pub use lambda::LambdaSource;
pub use losses::{EMULATE_ADVICE, LossTally, Losses, with_emulate_hint};
pub use registry::{
    call, call_builtin, call_with_lambdas, canonical_name, form_of, function_kind, functions,
    has_forms,
};
pub use scalar::MAX_SHARED_PATHS;
pub use tree::{
    BoundFunction, CastKind, CastStyle, ColumnId, ColumnSet, Conversion, Expr, Field, Lambda,
    Literal, Op,
};

//! One entry in the registry of scalar functions, or of aggregates that are defined by others.

use crate::base::error::{Result, error};
use crate::expr::binding::ScalarCall;
use crate::expr::{Expr, FunctionInfo, FunctionKind};

pub struct Builtin {
    pub info: FunctionInfo,
    /// Its definitions in SQL, which are tried first. `expr/form.rs` has their syntax.
    pub forms: &'static [&'static str],
    /// Checks the arguments of a call, and gives the expression that computes it.
    pub bind: Option<fn(ScalarCall) -> Result<Expr>>,
}

/// An entry. The first of `names` is the canonical one, and the others are synonyms.
pub const fn function(
    names: &'static [&'static str],
    usage: &'static str,
    summary: &'static str,
    bind: fn(ScalarCall) -> Result<Expr>,
) -> Builtin {
    Builtin { bind: Some(bind), ..defined(names, usage, summary, &[]) }
}

/// An entry that has only definitions in SQL.
pub const fn defined(
    names: &'static [&'static str],
    usage: &'static str,
    summary: &'static str,
    forms: &'static [&'static str],
) -> Builtin {
    Builtin {
        info: FunctionInfo { names, kind: FunctionKind::Scalar, usage, summary },
        forms,
        bind: None,
    }
}

impl Builtin {
    /// The same function, with these definitions for some kinds of argument.
    pub const fn or_defined(self, forms: &'static [&'static str]) -> Self {
        Self { forms, ..self }
    }

    /// For one whose definitions call aggregates.
    pub const fn aggregate(self) -> Self {
        Self { info: FunctionInfo { kind: FunctionKind::Aggregate, ..self.info }, ..self }
    }

    /// Binds a call that none of the forms takes. An error that has no hint is given the usage as one.
    pub fn call(&self, mut call: ScalarCall) -> Result<Expr> {
        call.name = self.info.names[0];
        let bound = match self.bind {
            Some(bind) => bind(call),
            None => {
                let given: Vec<_> = call.args.iter().map(|arg| arg.data_type.to_string()).collect();
                Err(error!(Invalid, "{} cannot take ({})", call.name, given.join(", ")))
            }
        };
        match bound {
            Ok(expr) => Ok(expr.folded()),
            Err(error) if error.hint().is_none() => {
                Err(error.with_hint(format!("usage: {}", self.info.usage)))
            }
            Err(error) => Err(error),
        }
    }
}

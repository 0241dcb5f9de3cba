//! One entry in the registry of scalar functions.

use crate::base::error::Result;
use crate::expr::binding::ScalarCall;
use crate::expr::{Expr, FunctionInfo, FunctionKind};

pub struct Builtin {
    pub info: FunctionInfo,
    /// Checks the arguments of a call, and gives the expression that computes it.
    bind: fn(ScalarCall) -> Result<Expr>,
}

/// An entry. The first of `names` is the canonical one, and the others are synonyms.
pub const fn function(
    names: &'static [&'static str],
    usage: &'static str,
    summary: &'static str,
    bind: fn(ScalarCall) -> Result<Expr>,
) -> Builtin {
    Builtin { info: FunctionInfo { names, kind: FunctionKind::Scalar, usage, summary }, bind }
}

impl Builtin {
    /// Binds a call of this function. An error that has no hint is given the usage as one.
    pub fn call(&self, mut call: ScalarCall) -> Result<Expr> {
        call.spelling = std::mem::replace(&mut call.name, self.info.names[0]);
        match (self.bind)(call) {
            Ok(expr) => Ok(expr.folded()),
            Err(error) if error.hint().is_none() => {
                Err(error.with_hint(format!("usage: {}", self.info.usage)))
            }
            Err(error) => Err(error),
        }
    }
}

//! One entry in the registry of scalar functions.

use crate::base::dialect::Dialect;
use crate::base::error::Result;
use crate::expr::binding::ScalarCall;
use crate::expr::{CallContext, Expr, FunctionInfo, FunctionKind};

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
    pub fn call(&self, args: Vec<Expr>, context: &CallContext, dialect: Dialect) -> Result<Expr> {
        let call = ScalarCall::new(self.info.names[0], args, context, dialect);
        match (self.bind)(call) {
            Ok(expr) => Ok(expr.folded()),
            Err(error) if error.hint().is_none() => {
                Err(error.with_hint(format!("usage: {}", self.info.usage)))
            }
            Err(error) => Err(error),
        }
    }
}

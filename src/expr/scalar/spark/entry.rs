//! The entries of Spark's tables. Each says how its function differs from skep's.

use crate::base::error::{Result, error};
use crate::expr::Expr;
use crate::expr::binding::ScalarCall;
use crate::expr::scalar::{Builtin, defined, function};

const USAGE: &str = "as in Spark";

pub const fn differing(
    names: &'static [&'static str],
    summary: &'static str,
    forms: &'static [&'static str],
) -> Builtin {
    defined(names, USAGE, summary, forms)
}

pub const fn bound_by(
    names: &'static [&'static str],
    summary: &'static str,
    bind: fn(ScalarCall) -> Result<Expr>,
) -> Builtin {
    function(names, USAGE, summary, bind)
}

/// Binds the call as one of skep's own function `name`, which is in `family`.
pub fn own(family: &[Builtin], name: &str, call: ScalarCall) -> Result<Expr> {
    let function = family.iter().find(|function| function.info.names[0] == name);
    function.ok_or_else(|| error!(Internal, "there is no function {name}"))?.call(call)
}

use super::transaction::*;
use super::*;
use crate::catalog::*;
use crate::sql::*;
pub fn summarize(t: &mut Transactor, s: &Scope, n: &Query) -> Result<Output> {
    bail!(Unsupported, "SUMMARIZE is not ready")
}

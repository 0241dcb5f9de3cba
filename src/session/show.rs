use super::transaction::*;
use super::*;
use crate::catalog::*;
use crate::sql::*;
pub fn show(t: &Transactor, s: &Scope, n: &Show) -> Result<Output> {
    bail!(Unsupported, "SHOW is not ready")
}

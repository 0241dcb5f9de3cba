use super::transaction::*;
use super::*;
use crate::catalog::*;
use crate::sql::*;
pub fn describe(s: &Scope, a: &Snapshot, n: &Describe) -> Result<Output> {
    bail!(Unsupported, "DESCRIBE is not ready")
}

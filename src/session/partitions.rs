use super::transaction::*;
use super::*;
use crate::catalog::*;
use crate::sql::*;
pub fn repair(s: &Scope, a: &Attempt, n: &ObjectName, x: bool, y: bool) -> Result<Output> {
    bail!(Unsupported, "MSCK is not ready")
}
pub fn truncate(s: &Scope, a: &Attempt, n: &ObjectName, p: &PartitionSpec) -> Result<()> {
    bail!(Unsupported, "TRUNCATE is not ready")
}

use super::transaction::*;
use super::*;
use crate::catalog::*;
use crate::sql::*;
pub fn alter(s: &Scope, a: &Attempt, n: &ObjectName, v: bool, p: &PartitionSpec, x: &AlterAction) -> Result<()> {
    bail!(Unsupported, "ALTER is not ready")
}

use super::transaction::*;
use super::*;
use crate::catalog::*;
use crate::sql::*;
pub const DATABASES: [&str; 2] = ["information_schema", "sys"];
pub fn table(s: &Scope, a: &Snapshot, n: &TableName) -> Result<Option<crate::plan::Values>> {
    Ok(None)
}

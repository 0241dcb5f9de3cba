//! ANALYZE TABLE. Statistics are gathered as rows are written, so there is nothing left to compute.

use super::partitions::with_values_only;
use crate::base::error::Result;
use crate::sql::{ObjectName, PartitionSpec};
use crate::statement::StatementContext;
use crate::transaction::Transactor;

/// Only checks that the table exists, and that `partition` suits it.
pub fn analyze(
    transactor: &Transactor,
    context: &StatementContext,
    table: &ObjectName,
    partition: &PartitionSpec,
) -> Result<()> {
    context.bind(&transactor.snapshot()?, |binder| {
        let table = binder.table(table)?;
        binder.partitions_in(&table, &with_values_only(partition))?;
        Ok(())
    })
}

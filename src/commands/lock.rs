//! LOCK TABLE and UNLOCK TABLE.

use crate::base::error::Result;
use crate::sql;
use crate::statement::StatementContext;
use crate::transaction::{LockTarget, Transactor};

pub fn unlock(
    transactor: &mut Transactor,
    context: &StatementContext,
    table: &sql::ObjectName,
    partition: &sql::PartitionSpec,
) -> Result<()> {
    // The table may have been dropped or renamed since it was locked.
    let name = context.qualified(table);
    if transactor.snapshot()?.table(&name)?.is_none() && transactor.unlock_dropped(&name) {
        return Ok(());
    }
    let target = lock_target(transactor, context, table, partition)?;
    transactor.unlock_table(&target)
}

/// The table, and the leading values of the partitions, that a statement about locks names.
pub fn lock_target(
    transactor: &Transactor,
    context: &StatementContext,
    name: &sql::ObjectName,
    spec: &sql::PartitionSpec,
) -> Result<LockTarget> {
    context.bind(&transactor.snapshot()?, |binder| {
        let table = binder.table(name)?;
        Ok(LockTarget { partition: binder.partition_prefix(&table, spec)?, table })
    })
}

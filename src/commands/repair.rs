//! MSCK REPAIR TABLE, which compares an external table's partitions with its folders.

use std::sync::Arc;

use super::partitions;
use crate::base::error::{Result, error};
use crate::catalog::{Change, Table, TableKind};
use crate::files;
use crate::sql::ObjectName;
use crate::statement::{Output, StatementContext};
use crate::transaction::{Attempt, Intent, NO_UPKEEP, Transactor};
use crate::types::Scalar;

pub const REPAIR_COLUMN: &str = "result";

/// Which differences to mend. With neither, the statement lists them.
#[derive(Clone, Copy)]
pub struct RepairActions {
    /// Add a partition for each folder that has none.
    pub add: bool,
    /// Drop each partition whose folder is gone.
    pub drop: bool,
}

impl RepairActions {
    fn changes_table(self) -> bool {
        self.add || self.drop
    }
}

pub fn repair(
    transactor: &mut Transactor,
    context: &StatementContext,
    name: &ObjectName,
    actions: RepairActions,
) -> Result<Output> {
    if actions.changes_table() {
        context.require_writable(transactor)?;
    }
    let (lines, _locks) = transactor.run(&context.request, NO_UPKEEP, |attempt| {
        let table = context.table(attempt.snapshot(), name)?;
        if table.is_view() {
            return Err(
                error!(Invalid, "{name} is a view, which has no partitions").at(name.position)
            );
        }
        let has_folders =
            matches!(table.kind, TableKind::External { .. }) && !table.partition_columns.is_empty();
        if has_folders { reconcile(context, attempt, &table, actions) } else { Ok(Vec::new()) }
    })?;
    Ok(if actions.changes_table() {
        Output::nothing()
    } else {
        Output::lines(REPAIR_COLUMN, lines)
    })
}

/// Mends the differences that `actions` asks for, and returns a line for each of the others.
fn reconcile(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Arc<Table>,
    actions: RepairActions,
) -> Result<Vec<String>> {
    let paths = context.paths()?;
    if actions.changes_table() {
        attempt.lock(Intent::ChangePartitions(table, &[]))?;
    }
    // Both lists are sorted by key.
    let (found, warnings) = files::find_partitions(table, &paths, context.dialect().on_loss)?;
    for warning in warnings {
        context.warn(warning);
    }
    let known = attempt.snapshot().partitions(table)?;

    let mut lines = Vec::new();
    let line = |fault: &str, key: &[Scalar]| {
        format!("{fault}:\t{}:{}", table.name, partitions::name(context, table, key))
    };
    for partition in &known {
        let is_gone = match &partition.location {
            // It may be outside the table's folder, where the search has not looked.
            Some(_) => files::partition_folder(table, partition, &paths)
                .is_ok_and(|folder| !folder.exists()),
            None => found.binary_search_by(|other| other.key.cmp(&partition.key)).is_err(),
        };
        if is_gone && actions.drop {
            attempt
                .record(Change::DropPartition { table: table.clone(), key: partition.key.clone() });
        } else if is_gone {
            lines.push(line("Partitions missing from filesystem", &partition.key));
        }
    }
    for partition in &found {
        let is_new = known.binary_search_by(|other| other.key.cmp(&partition.key)).is_err();
        if is_new && actions.add {
            attempt.record(Change::Append { table: table.clone(), partition: partition.clone() });
        } else if is_new {
            lines.push(line("Partitions not in metastore", &partition.key));
        }
    }
    Ok(lines)
}

//! `ALTER TABLE target EXCHANGE PARTITION (...) WITH TABLE source`, which moves partitions from the
//! source to the target.

use std::sync::Arc;

use super::partitions;
use crate::base::error::{Result, bail};
use crate::catalog::{Change, Partition, Table, TableColumn};
use crate::expr::Field;
use crate::plan::{Operator, PartitionValue, Plan, Scan, ScanColumn, Write, WriteRoute};
use crate::sql::{ObjectName, PartitionSpec};
use crate::statement::{self, NO_VIEWS, StatementContext};
use crate::transaction::{Attempt, Intent};

pub fn exchange(
    context: &StatementContext,
    attempt: &Attempt,
    target: &Arc<Table>,
    spec: &PartitionSpec,
    source: &ObjectName,
) -> Result<()> {
    let source = context.table(attempt.snapshot(), source)?;
    require_alike(&source, target)?;
    for partition in partitions::lock_named(context, attempt, &source, spec)? {
        let key = &partition.key;
        attempt.lock(Intent::ChangePartitions(target, key))?;
        if attempt.snapshot().partition(target, key)?.is_some() {
            return Err(partitions::partition_exists(context, target, key));
        }
        if source.is_external() {
            // The files stay where they are, and become the target's.
            let location = Some(partitions::whole_location(context, &source, &partition));
            let partition = Partition { location, ..Partition::empty(target, key.clone()) };
            attempt.record(Change::Append { table: target.clone(), partition });
        } else {
            copy_rows(context, attempt, &source, &partition, target)?;
        }
        attempt.record(Change::DropPartition { table: source.clone(), key: key.clone() });
    }
    Ok(())
}

fn require_alike(source: &Table, target: &Table) -> Result<()> {
    partitions::require_partitioned(target)?;
    let shape = |columns: &[TableColumn]| -> Vec<_> {
        columns.iter().map(|column| (column.name.clone(), column.data_type.clone())).collect()
    };
    let has_same_columns = shape(&source.columns) == shape(&target.columns)
        && shape(&source.partition_columns) == shape(&target.partition_columns);
    let has_same_files = source.is_external() == target.is_external()
        && (source.is_stored() || source.file_format == target.file_format);
    let (from, to) = (&source.name, &target.name);
    if source.query().is_some() || target.query().is_some() {
        bail!(Invalid, "a view cannot exchange partitions");
    } else if !has_same_columns {
        bail!(Invalid, "{from} and {to} need the same columns to exchange partitions");
    } else if !has_same_files {
        bail!(Invalid, "{from} and {to} must both be managed, or both external in one format");
    }
    Ok(())
}

/// The two tables may differ in their columns' ids and in their layouts, so the rows are rewritten.
fn copy_rows(
    context: &StatementContext,
    attempt: &Attempt,
    source: &Arc<Table>,
    partition: &Arc<Partition>,
    target: &Arc<Table>,
) -> Result<()> {
    let read = |column: &TableColumn| {
        (Field::new(column.name.as_str(), column.data_type.clone()), ScanColumn::Stored(column.id))
    };
    let columns: Vec<_> = source.columns.iter().map(read).collect();
    let write = Write {
        table: target.clone(),
        columns: columns.iter().map(|(field, _)| field.clone()).collect(),
        route: WriteRoute::Direct,
        partition: partition.key.iter().cloned().map(PartitionValue::Static).collect(),
        overwrite: false,
        drops_others: false,
        if_absent: true,
        counted: false,
    };
    let partitions = vec![partition.clone()].into();
    let scan = Scan { table: source.clone(), partitions, columns, filters: Vec::new() };
    let plan = Plan::new(Operator::Scan(scan), Vec::new()).then(Operator::Write(write));
    statement::start(context, attempt, plan, NO_VIEWS).map(drop)
}

//! Buckets, sorts, stores, deletes and compacts.
//!
//! A write adds one run to each partition that it has rows for. Rows for a single partition that has no layout go
//! straight to `store`; any others are first put in order by `scatter` where that is quicker, or by `arrange`.
//!
//! Invariants:
//! - Every run has the layout that is recorded with it, whichever statement wrote it.
//! - Changes are recorded only after every row is stored, so a write that fails changes nothing.

mod arrange;
mod compact;
mod delete;
mod groups;
mod partitions;
mod scatter;
mod store;
mod verify;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use compact::{compact, merge_runs};
pub use delete::run_delete;
pub use verify::check_layout;

use super::Context;
use super::sort::SortColumn;
use super::source::SourceRef;
use crate::base::error::{Error, Result, error};
use crate::catalog::{Change, Layout, Partition, Table, TableColumn};
use crate::expr::Field;
use crate::plan::{PartitionValue, PhysicalPlan, Write};
use crate::types::{Batch, DataType, Scalar, SortOrder};
use groups::Slot;
use partitions::Targets;
use store::Store;

/// The rows to write, and where in their batches the table's columns are.
struct Input<'a> {
    table: &'a Table,
    source: SourceRef,
    columns: StoredColumns,
    /// The partition columns whose values come from the rows.
    dynamic: Vec<usize>,
    estimated_rows: f64,
    estimated_bytes: u64,
}

#[derive(Clone)]
struct StoredColumns {
    table: Arc<Table>,
    positions: Vec<usize>,
}

pub fn run_write(
    write: &Write,
    source: SourceRef,
    from: &PhysicalPlan,
    context: &Context,
) -> Result<()> {
    let position = |field| input_position(&from.fields, field);
    let dynamic = write.partition.iter().filter_map(|value| match value {
        PartitionValue::Dynamic(field) => Some(position(field)),
        PartitionValue::Static(_) => None,
    });
    let positions = write.columns.iter().map(position).collect::<Result<_>>()?;
    let input = Input {
        table: &write.table,
        source,
        columns: StoredColumns { table: write.table.clone(), positions },
        dynamic: dynamic.collect::<Result<_>>()?,
        estimated_rows: from.estimated_rows,
        estimated_bytes: from.estimated_bytes,
    };

    let targets = Targets::new(write, context)?;
    // A wholly static partition is written, and so created or emptied, even if no row arrives.
    let only = input.dynamic.is_empty().then(|| targets.find(std::iter::empty())).transpose()?;
    let mut runs = match only.map(|only| targets.layout(only.layout)) {
        Some(layout) if layout == Layout::default() => {
            Store::new(input.table, &layout, &[], context)?.run(&*input.source, &|_, batch| {
                Ok(vec![(Slot::default(), input.columns.of(&batch)?)])
            })?
        }
        Some(layout) if scatter::suits(&input, &layout, context) => {
            scatter::scatter_and_store(&input, &layout, context)?
        }
        _ => arrange::sort_and_store(&input, &targets, context)?,
    };

    let found = targets.into_found();
    for (key, target) in found.partitions {
        let runs: Vec<_> = runs.remove(&target.number).into_iter().collect();
        let (table, layout) = (write.table.clone(), found.layouts[target.layout].clone());
        let partition = Partition { key, layout, runs, location: None };
        if write.counted {
            context.execution.report.rows_changed.fetch_add(partition.rows(), Relaxed);
        }
        if write.overwrite {
            context.write_access()?.record(Change::Overwrite { table, partition });
        } else if !partition.runs.is_empty()
            || context.execution.snapshot.partition(&table, &partition.key)?.is_none()
        {
            context.write_access()?.record(Change::Append { table, partition });
        }
    }
    Ok(())
}

impl StoredColumns {
    /// The table's stored columns, once they are seen to meet its constraints.
    fn of(&self, batch: &Batch) -> Result<Batch> {
        let batch = batch.project(&self.positions);
        let mut columns = self.table.columns.iter().zip(&batch.columns);
        match columns.find(|(column, values)| column.not_null && values.null_count() > 0) {
            Some((column, _)) => Err(null_refused(&self.table, column)),
            None => Ok(batch),
        }
    }
}

/// Refuses the default partition to a column that is NOT NULL.
pub fn check_partition_key(table: &Table, key: &[Scalar]) -> Result<()> {
    let refused = table
        .partition_columns
        .iter()
        .zip(key)
        .find(|(column, value)| column.not_null && value.is_null());
    refused.map_or(Ok(()), |(column, _)| Err(null_refused(table, column)))
}

fn null_refused(table: &Table, column: &TableColumn) -> Error {
    error!(
        Data,
        "column {} of table {} is NOT NULL, and a row has NULL in it", column.name, table.name
    )
}

fn input_position(fields: &[Field], field: &Field) -> Result<usize> {
    let position = fields.iter().position(|known| known == field);
    position.ok_or_else(|| error!(Internal, "the input of a write lacks column {}", field.name))
}

/// The places of a layout's bucket columns among the table's stored ones, and their types.
fn bucket_columns(table: &Table, layout: &Layout) -> Result<(Vec<usize>, Vec<DataType>)> {
    let ids = layout.bucketing.iter().flat_map(|bucketing| &bucketing.columns);
    ids.map(|&id| {
        position_of(table, id).map(|place| (place, table.columns[place].data_type.clone()))
    })
    .collect()
}

fn sort_columns(table: &Table, layout: &Layout) -> Result<Vec<SortColumn>> {
    let column = |id, order| Ok(SortColumn { position: position_of(table, id)?, order });
    layout
        .sorted_by
        .iter()
        .map(|key| column(key.column, SortOrder::stored(key.descending)))
        .collect()
}

/// The place among the table's stored columns of one that a layout names.
fn position_of(table: &Table, id: u32) -> Result<usize> {
    let position = table.columns.iter().position(|column| column.id == id);
    position.ok_or_else(|| {
        error!(
            Corrupt,
            "a partition of {} is arranged by a column that the table lacks", table.name
        )
    })
}

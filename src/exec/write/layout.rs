//! Finds the columns that a partition is bucketed and sorted by among the table's stored columns.

use crate::base::error::{Result, error};
use crate::catalog::{Layout, Table};
use crate::exec::sort::KeyColumn;
use crate::types::{DataType, SortOrder};

/// The places of a layout's bucket columns among the table's stored ones, and their types.
pub fn bucket_columns(table: &Table, layout: &Layout) -> Result<(Vec<usize>, Vec<DataType>)> {
    let ids = layout.bucketing.iter().flat_map(|bucketing| &bucketing.columns);
    ids.map(|&id| {
        position_of(table, id).map(|place| (place, table.columns[place].data_type.clone()))
    })
    .collect()
}

pub fn sort_columns(table: &Table, layout: &Layout) -> Result<Vec<KeyColumn>> {
    let column = |id, order| Ok(KeyColumn { position: position_of(table, id)?, order });
    layout
        .sorted_by
        .iter()
        .map(|key| column(key.column, SortOrder::stored(key.descending)))
        .collect()
}

/// The place among the table's stored columns of one that a layout names.
pub fn position_of(table: &Table, id: u32) -> Result<usize> {
    let position = table.columns.iter().position(|column| column.id == id);
    position.ok_or_else(|| {
        error!(
            Corrupt,
            "a partition of {} is arranged by a column that the table lacks", table.name
        )
    })
}

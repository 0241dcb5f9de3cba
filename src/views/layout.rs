//! Decides how a star view is stored: which of its columns are kept in copies of the dimensions,
//! and which hidden ones it needs. [`Star`] describes the result.

use std::sync::Arc;

use crate::base::error::Result;
use crate::catalog::{
    Layout, Star, StarMember, Table, TableColumn, TableId, TableKind, ViewLayout,
};
use crate::expr::Field;
use crate::optimizer::StarJoin;
use crate::plan::{Scan, ScanColumn};
use crate::sql::TableName;
use crate::types::DataType;

/// The view as it is stored, given the view as it was declared; and the copies of its dimensions.
pub fn design(
    declared: &Table,
    star: &StarJoin,
    new_table_id: &dyn Fn() -> Result<TableId>,
) -> Result<(Arc<Table>, Vec<Arc<Table>>)> {
    let mut view = declared.clone();
    let mut members: Vec<_> = star
        .members
        .iter()
        .map(|member| StarMember::new(member.place, member.scan.table.id))
        .collect();
    if declared.materialized().is_some_and(|view| view.layout == ViewLayout::Indexed) {
        // A column that only repeats a dimension's moves from the view into that dimension's copy.
        for (column, output) in declared.columns.iter().zip(&star.outputs) {
            // The columns that rows are bucketed and sorted by must stay in the rows.
            if declared.layout.columns().all(|id| id != column.id)
                && let Some((member, field)) = star.dimension_column(output)
                && let Some(source) = base_column(&star.members[member].scan, field)
            {
                members[member].columns.push((column.id, source.id));
                view.columns.retain(|stored| stored.id != column.id);
            }
        }
    }
    let mut copies = Vec::new();
    for (number, (stored, member)) in members.iter_mut().zip(&star.members).enumerate() {
        // New facts are joined to the copy, so it holds every column that the query reads.
        if !stored.columns.is_empty() {
            let read = star.columns_read(number);
            let columns = read.iter().filter_map(|field| base_column(&member.scan, field));
            let copy = copy_table(&view, new_table_id()?, &member.scan.table, columns);
            stored.copy = Some(copy.id);
            copies.push(Arc::new(copy));
        }
        // A link says which row of the copy was joined, or whether a left join found a row at all.
        if (member.is_optional && star.grouping.is_none()) || stored.copy.is_some() {
            let name = format!("{} row", member.scan.table.name.name);
            let link = hidden_column(&mut view, &name, DataType::BigInt);
            stored.link = Some(link.id);
            view.columns.push(link);
        }
    }
    for (state, name) in star.hidden_states() {
        let column = hidden_column(&mut view, &name, state.data_type.clone());
        view.columns.push(column);
    }
    let fact_partition =
        if star.grouping.is_none() { partition_by_fact(&mut view, star) } else { Vec::new() };
    if let TableKind::MaterializedView(materialized) = &mut view.kind {
        materialized.star = Some(Star {
            columns: declared.columns.clone(),
            declared_partition_columns: declared.partition_columns.len(),
            fact_partition,
            members,
        });
    }
    Ok((Arc::new(view), copies))
}

/// The column of the scan's table that a field holds.
pub fn base_column<'s>(scan: &'s Scan, field: &Field) -> Option<&'s TableColumn> {
    match scan.columns.iter().find(|(own, _)| own == field)?.1 {
        ScanColumn::Stored(id) => scan.table.column_by_id(id),
        ScanColumn::Partition(place) => scan.table.partition_columns.get(place),
        _ => None,
    }
}

/// Partitions the view by every partition column of the fact table, adding hidden columns for those
/// that it was not declared with. Returns the index of each among the view's partition columns.
fn partition_by_fact(view: &mut Table, star: &StarJoin) -> Vec<usize> {
    // The declared partition columns are the last of the query's outputs.
    let declared = &star.outputs[star.outputs.len() - view.partition_columns.len()..];
    let mut indexes = Vec::new();
    for (field, column) in &star.members[0].scan.columns {
        if !matches!(column, ScanColumn::Partition(_)) {
            continue;
        }
        match declared.iter().position(|output| output.as_column() == Some(field)) {
            Some(index) => indexes.push(index),
            None => {
                indexes.push(view.partition_columns.len());
                let hidden = hidden_column(view, &field.name, field.data_type.clone());
                view.partition_columns.push(hidden);
            }
        }
    }
    indexes
}

fn hidden_column(view: &mut Table, name: &str, data_type: DataType) -> TableColumn {
    let id = view.next_column_id;
    view.next_column_id += 1;
    TableColumn { id, name: name.into(), data_type, not_null: false, default: None, comment: None }
}

/// A table with these columns of `base`, under the same ids. It is in no database, so no statement
/// can name it.
fn copy_table<'c>(
    view: &Table,
    id: TableId,
    base: &Table,
    columns: impl Iterator<Item = &'c TableColumn>,
) -> Table {
    let plain = |column: &TableColumn| TableColumn {
        not_null: false,
        default: None,
        comment: None,
        ..column.clone()
    };
    Table {
        id,
        name: TableName {
            database: String::new(),
            name: format!("{} (copy {} of {})", view.name, id.0, base.name),
        },
        kind: TableKind::Dimension { view: view.id },
        columns: columns.map(plain).collect(),
        partition_columns: Vec::new(),
        next_column_id: base.next_column_id,
        layout: Layout::default(),
        skew: None,
        constraints: Vec::new(),
        file_format: Default::default(),
        comment: None,
        properties: Default::default(),
    }
}

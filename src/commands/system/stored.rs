//! The system tables that say how rows are stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::cells::{SystemRows, number, text, yes_or_no};
use crate::base::error::Result;
use crate::catalog::{Partition, Snapshot, Table, TableColumn};
use crate::commands::partitions;
use crate::sql;
use crate::statement::StatementContext;
use crate::storage::columnar::{ColumnStatistics, Run, column_statistics};
use crate::types::{Scalar, format};

/// A hot value has at least one in this many of the table's rows.
const HOT_SHARE: u64 = 100;
/// It also has at least this many times the rows of the average value.
const HOT_FACTOR: u64 = 5;

/// A hash that changes whenever a partition's stored rows do. A run's index holds the checksums of
/// all its data.
fn fingerprint(partition: &Partition) -> String {
    let extents = partition.runs.iter().flat_map(|run| [Some(run.index), run.deletes]).flatten();
    let numbers = extents.flat_map(|extent| [extent.offset, extent.len.into(), extent.crc.into()]);
    let bytes: Vec<u8> = numbers.flat_map(u64::to_le_bytes).collect();
    format!("{:016x}", twox_hash::XxHash64::oneshot(0, &bytes))
}

pub fn partitions(
    context: &StatementContext,
    snapshot: &Snapshot,
    table: &Table,
) -> Result<SystemRows> {
    let row = |partition: &Arc<Partition>| {
        let terms = table.partition_columns.iter().zip(&partition.key).map(|(column, value)| {
            format!(
                "{}={}",
                sql::quote_name(&column.name),
                format::literal(value, &column.data_type)
            )
        });
        let spec = terms.collect::<Vec<_>>().join(", ");
        let mut row = vec![
            text(partitions::name(context, table, &partition.key)),
            text(spec),
            partition.location.as_deref().into(),
        ];
        let deleted_rows = partition.runs.iter().map(|run| run.deleted_rows).sum();
        row.extend(
            [partition.rows(), deleted_rows, partition.bytes(), partition.runs.len() as u64]
                .map(number),
        );
        row.push(
            partition.layout.bucketing.as_ref().map(|bucketing| i64::from(bucketing.count)).into(),
        );
        row.push(if table.is_external() { Scalar::Null } else { text(fingerprint(partition)) });
        row
    };
    Ok(if table.is_view() {
        Vec::new()
    } else {
        snapshot.partitions(table)?.iter().map(row).collect()
    })
}

/// For a materialized view, one row: whether rewriting is enabled, its state, its rows and its
/// bytes.
pub fn materialized_views(snapshot: &Snapshot, table: &Table) -> Result<SystemRows> {
    let Some(view) = table.materialized() else { return Ok(Vec::new()) };
    let mut partitions = snapshot.partitions(table)?;
    let rows = partitions.iter().map(|partition| partition.rows()).sum();
    // The copies of its dimensions count towards its bytes, but not its rows.
    for member in 0..table.star().map_or(0, |star| star.members.len()) {
        partitions.extend(snapshot.dimension(table, member)?.map(|(_, copy)| copy));
    }
    let bytes = partitions.iter().map(|partition| partition.bytes()).sum();
    let state = text(snapshot.freshness(table)?.name());
    Ok(vec![vec![yes_or_no(view.rewrite_enabled), state, number(rows), number(bytes)]])
}

/// `None` for a column whose values are not in the table's own runs.
pub fn statistics(
    snapshot: &Snapshot,
    table: &Table,
    column: &TableColumn,
    partitions: &[Arc<Partition>],
) -> Result<Option<ColumnStatistics>> {
    if !table.is_stored() || !table.columns.contains(column) {
        return Ok(None);
    }
    let runs: Vec<&Run> = partitions.iter().flat_map(|partition| &partition.runs).collect();
    column_statistics(&snapshot.reader(table), &runs, column.id, &column.data_type).map(Some)
}

fn stored_partitions(snapshot: &Snapshot, table: &Table) -> Result<Vec<Arc<Partition>>> {
    if table.is_stored() { snapshot.partitions(table) } else { Ok(Vec::new()) }
}

/// The rows in each bucket, over the partitions that are bucketed as the table now is. Deleted rows
/// count until compacted.
pub fn buckets(snapshot: &Snapshot, table: &Table) -> Result<SystemRows> {
    let Some(bucketing) = table.layout.bucketing.as_ref().filter(|_| table.is_stored()) else {
        return Ok(Vec::new());
    };
    let reader = snapshot.reader(table);
    let mut totals = vec![0; bucketing.count as usize];
    for partition in snapshot
        .partitions(table)?
        .iter()
        .filter(|p| p.layout.bucketing.as_ref() == Some(bucketing))
    {
        for run in &partition.runs {
            for (bucket, rows) in run.bucket_rows(&reader)? {
                if let Some(total) = totals.get_mut(bucket as usize) {
                    *total += rows;
                }
            }
        }
    }
    Ok((0..).zip(totals).map(|(bucket, rows)| vec![number(bucket), number(rows)]).collect())
}

pub fn columns(snapshot: &Snapshot, table: &Table) -> Result<SystemRows> {
    let partitions = stored_partitions(snapshot, table)?;
    let mut rows = Vec::new();
    for column in &table.columns {
        let Some(statistics) = statistics(snapshot, table, column, &partitions)? else { continue };
        let reader = snapshot.reader(table);
        let mut bytes = 0;
        let mut encodings = BTreeSet::new();
        for run in partitions.iter().flat_map(|partition| &partition.runs) {
            let (more_bytes, names) = run.column_storage(&reader, column.id, &column.data_type)?;
            bytes += more_bytes;
            encodings.extend(names);
        }
        let bound =
            |bound: Option<Scalar>| bound.map_or(Scalar::Null, |value| value_text(&value, column));
        let mut row =
            vec![text(&column.name), number(bytes), text(Vec::from_iter(encodings).join(", "))];
        row.extend([
            number(statistics.nulls),
            number(statistics.distinct),
            bound(statistics.min),
            bound(statistics.max),
        ]);
        rows.push(row);
    }
    Ok(rows)
}

pub fn hot_keys(snapshot: &Snapshot, table: &Table) -> Result<SystemRows> {
    let partitions = stored_partitions(snapshot, table)?;
    let mut rows = Vec::new();
    let total: u64 = partitions.iter().map(|partition| partition.rows()).sum();
    for column in &table.columns {
        let Some(statistics) = statistics(snapshot, table, column, &partitions)? else { continue };
        let least = (total / HOT_SHARE).max(HOT_FACTOR * total / statistics.distinct.max(1));
        let hot = statistics.heavy_hitters.iter().filter(|(_, count)| *count >= least);
        rows.extend(hot.map(|(value, count)| {
            vec![text(&column.name), value_text(value, column), number(*count)]
        }));
    }
    Ok(rows)
}

fn value_text(value: &Scalar, column: &TableColumn) -> Scalar {
    text(format::scalar_text(value, &column.data_type))
}

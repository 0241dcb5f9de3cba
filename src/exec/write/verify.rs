//! Verifies, for `skep check`, that a partition's rows are in the buckets and the order that it
//! declares.

use super::layout::position_of;
use crate::base::error::{Result, bail};
use crate::catalog::{Partition, Table};
use crate::expr::cast;
use crate::storage::ExtentReader;
use crate::storage::columnar::RunIndex;
use crate::types::bucket::bucket_numbers;
use crate::types::sort_key::RowComparator;
use crate::types::{Column, DataType, SortOrder};

pub fn check_layout(table: &Table, partition: &Partition, reader: &ExtentReader) -> Result<()> {
    let layout = &partition.layout;
    let typed = |id: u32| Ok((id, &table.columns[position_of(table, id)?].data_type));
    let hashed = layout
        .bucketing
        .iter()
        .flat_map(|by| &by.columns)
        .map(|&id| typed(id))
        .collect::<Result<Vec<_>>>()?;
    let sorted =
        layout.sorted_by.iter().map(|key| typed(key.column)).collect::<Result<Vec<_>>>()?;
    let types: Vec<_> = hashed.iter().map(|&(_, data_type)| data_type.clone()).collect();
    let orders: Vec<_> =
        layout.sorted_by.iter().map(|key| SortOrder::stored(key.descending)).collect();
    if hashed.is_empty() && sorted.is_empty() {
        return Ok(());
    }
    for run in &partition.runs {
        let index = RunIndex::of(run, reader)?;
        let mut buckets_of_rows =
            index.buckets().flat_map(|(bucket, rows)| rows.map(move |_| bucket));
        // The bucket and sort columns of the last row of the group before.
        let mut previous: Option<(u32, Vec<Column>)> = None;
        for group in 0..index.groups() {
            let rows = index.group_rows(group).count();
            let buckets: Vec<_> = buckets_of_rows.by_ref().take(rows).collect();
            if let Some(bucketing) = &layout.bucketing
                && bucket_numbers(
                    &read(&index, group, &hashed, reader)?,
                    &types,
                    rows,
                    bucketing.count,
                ) != buckets
            {
                bail!(Corrupt, "a row is not in the bucket that its values hash to");
            }
            // Order matters only within a bucket, both inside the group and from the group before.
            let keys = read(&index, group, &sorted, reader)?;
            let within = RowComparator::new(&keys, &keys, &orders);
            let follows = |(bucket, last): (u32, Vec<Column>)| {
                bucket != buckets[0]
                    || RowComparator::new(&last, &keys, &orders).compare(0, 0).is_le()
            };
            let ascends = |row: usize| {
                buckets[row - 1] != buckets[row] || within.compare(row - 1, row).is_le()
            };
            if !(previous.is_none_or(follows) && (1..rows).all(ascends)) {
                bail!(Corrupt, "rows are not in the order of the sort columns");
            }
            previous =
                Some((buckets[rows - 1], keys.iter().map(|key| key.slice(rows - 1, 1)).collect()));
        }
    }
    Ok(())
}

/// The group's values in the given columns, as a scan would give them.
fn read(
    index: &RunIndex,
    group: usize,
    columns: &[(u32, &DataType)],
    reader: &ExtentReader,
) -> Result<Vec<Column>> {
    let read_column = |&(id, data_type): &(u32, &DataType)| match index.column(id, reader)? {
        Some(stored) if stored.data_type == *data_type => stored.decode(group, reader),
        Some(stored) => cast(&stored.decode(group, reader)?, &stored.data_type, data_type),
        None => Ok(Column::all_null(data_type, index.group_rows(group).count())),
    };
    columns.iter().map(read_column).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::*;
    use crate::sql::{FileFormat, TableName};
    use crate::storage::columnar::tests::Bench;

    /// Checks these groups as a run of a BIGINT column that is in two buckets and ascends.
    fn problem(groups: &[(u32, &[i64])]) -> Option<String> {
        let layout = Layout {
            bucketing: Some(Bucketing { columns: vec![0], count: 2, hash: BucketHash::Spark }),
            sorted_by: vec![SortColumn { column: 0, descending: false }],
        };
        let name = "k".into();
        let data_type = DataType::BigInt;
        let table = Table {
            id: TableId(1),
            name: TableName { database: "default".into(), name: "t".into() },
            kind: TableKind::Managed,
            columns: vec![TableColumn {
                id: 0,
                name,
                data_type,
                not_null: false,
                default: None,
                comment: None,
            }],
            partition_columns: Vec::new(),
            next_column_id: 1,
            layout: layout.clone(),
            skew: None,
            constraints: Vec::new(),
            file_format: FileFormat::default(),
            comment: None,
            properties: Default::default(),
        };
        let bench = Bench::new();
        let partition = Partition {
            key: Vec::new(),
            undeclared_columns: Vec::new(),
            layout,
            runs: vec![bench.integers(groups)],
            location: None,
            picked: Default::default(),
        };
        check_layout(&table, &partition, &bench.reader)
            .err()
            .map(|error| error.message().to_string())
    }

    #[test]
    fn a_row_out_of_its_bucket_or_out_of_order_is_found() {
        assert_eq!(problem(&[(0, &[2, 42]), (1, &[-1, 0]), (1, &[0, 1])]), None);
        assert!(problem(&[(0, &[1, 2])]).unwrap().contains("bucket"));
        assert!(problem(&[(0, &[42, 2])]).unwrap().contains("order"));
        assert!(problem(&[(1, &[-1, 1]), (1, &[0])]).unwrap().contains("order"));
    }
}
